import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegenie import config
from codegenie.errors import BadInput
from codegenie.models import endpoints, prices
from codegenie.models.bounds import RequestRefused, bound
from codegenie.models.gateway import identity, open_gateway
from codegenie.models.prices import Price, TokenCounts
from codegenie.models.usage import UsageReader
from tests.support.upstream import KEY, KEY_VARIABLE, MODEL

CHAT = "chat/completions"
LOOPBACK = config.ModelSettings(providers=dict.fromkeys(("openai", "anthropic"), config.Provider("http://127.0.0.1:0")))


def said(*blocks):
    return [{"role": "user", "content": list(blocks)}]


def published(model):
    return prices.find(endpoints.find(model, LOOPBACK), LOOPBACK)


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        (CHAT, {"n": 2}),
        (CHAT, {"n_predict": -1}),
        (CHAT, {"max_tokens": -1}),
        (CHAT, {"max_tokens": "5"}),
        (CHAT, {"web_search_options": {}}),
        (CHAT, {"service_tier": "priority"}),
        (CHAT, {"messages": said({"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}})}),
        (CHAT, {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}),
        (CHAT, {"messages": [7]}),
        ("responses", {"conversation": "c"}),
        ("responses", {"background": True}),
        ("responses", {"input": [{"id": "m"}]}),
        ("responses", {"input": [{"type": "reasoning", "id": "r", "summary": []}]}),
        ("responses", {"input": [{"type": "function_call_output", "output": [{"type": "input_file"}]}]}),
        ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}),
        ("responses", {"tools": [{"type": "tool_search"}]}),
        ("responses", {"tools": [{"type": "tool_search", "execution": "server"}]}),
        ("responses", {"input": [{"type": "additional_tools", "role": "developer", "tools": [{"type": "mcp"}]}]}),
        ("responses", {"input": [{"type": "tool_search_output", "tools": [{"type": "code_interpreter"}]}]}),
        ("responses", {"input": [{"type": "agent_message", "content": [{"type": "input_image", "file_id": "f"}]}]}),
        ("responses", {"reasoning": {"mode": "pro"}}),
        ("messages", {"tools": [{"type": "tool_search_tool_bm25_20251119"}]}),
        ("messages", {"messages": said({"type": "tool_addition", "tool": {"type": "tool_definition"}})}),
        ("messages", {"speed": "fast"}),
        ("messages", {"tools": [{"type": "web_fetch_20250910"}]}),
        ("messages", {"context_management": {"edits": [{"type": "compact_20260112"}]}}),
        ("messages", {"messages": said({"type": "document", "source": {"type": "base64"}})}),
        ("messages", {"messages": said({"type": "tool_result", "content": [{"type": "image", "source": {}}]})}),
    ],
)
def test_a_request_with_no_upper_bound_is_refused(route, fields):
    with pytest.raises(RequestRefused):
        bound(route, fields, "p", 50)


def test_a_conversation_with_the_agents_own_tools_is_sent_as_it_is():
    use = {"type": "tool_use", "id": "t", "name": "f", "input": {"type": "url", "content": [1]}}
    image = {"type": "image", "source": {"type": "base64", "data": "AA=="}}
    request = {
        "max_tokens": 64_000,
        "tools": [{"name": "f", "input_schema": {"type": "object"}}, {"type": "bash_20250124", "name": "bash"}],
        "messages": said(use, {"type": "tool_result", "content": [image]}),
    }
    bounded = bound("messages", request, "p", 50)
    assert (json.loads(bounded.body), bounded.most_output) == (request, 64_000)
    assert bounded.most_input > 58_000


@pytest.mark.parametrize(
    "reference",
    [
        {"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "f"}]},
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "f"}},
    ],
)
def test_each_reference_to_a_tool_counts_as_its_whole_definition(reference):
    tools = [{"name": "f", "description": "x" * 10_000, "defer_loading": True}, {"name": "g", "description": "y" * 500}]
    bounded = bound("messages", {"tools": tools, "messages": said(*[reference] * 5)}, "p", 50)
    assert 60_000 < bounded.most_input < 63_000


def test_a_message_from_one_of_codexs_agents_to_another_is_sent_as_it_is():
    content = [{"type": "input_text", "text": "Payload:"}, {"type": "encrypted_content", "encrypted_content": "AA=="}]
    request = {"input": [{"type": "agent_message", "author": "/root", "content": content}], "max_output_tokens": 9}
    assert json.loads(bound("responses", request, "p", 50).body) == request


def test_output_is_limited_in_the_field_that_the_provider_obeys():
    def sent(route, provider, **fields):
        return json.loads(bound(route, fields, provider, 50).body)

    assert sent(CHAT, "local", max_completion_tokens=7) == {"max_tokens": 7}
    assert sent(CHAT, "openai", max_tokens=None) == {"max_completion_tokens": 50, "service_tier": "default"}
    assert sent("responses", "local", background=False) == {"max_output_tokens": 50}


counts = st.builds(TokenCounts, *[st.integers(0, 1000)] * 5)


@given(counts, counts, counts, st.integers(0, 3000))
def test_no_usage_within_the_bounds_costs_more_than_the_worst_case(low, high, used, spare):
    price = Price([(0, low), (2500, high)])
    worst = price.worst(sum(used) - used.output + spare, used.output, long_cache=used.cache_write_1h > 0)
    assert price.cost(used) <= worst


def test_each_protocol_counts_cached_tokens_in_its_own_way():
    def read(route, **usage):
        reading = UsageReader(route)
        reading.whole(json.dumps({"usage": usage}))
        return reading.tokens(long_cache=False)

    cached = {"cached_tokens": 60, "cache_write_tokens": 30}
    assert read(CHAT, prompt_tokens=100, completion_tokens=5, prompt_tokens_details=cached) == (10, 5, 60, 30, 0)
    assert read("responses", input_tokens=100, output_tokens=5, input_tokens_details=cached) == (10, 5, 60, 30, 0)
    apart = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
    long = {"ephemeral_1h_input_tokens": 20}
    assert read("messages", input_tokens=10, output_tokens=5, cache_creation=long, **apart) == (10, 5, 60, 10, 20)
    for input_tokens in (0, -1, None, "7"):
        assert read("messages", input_tokens=input_tokens, output_tokens=5) is None


def test_published_prices_agree_with_their_source_in_every_tier():
    from genai_prices import Usage, calc_price

    for model in ("anthropic/claude-sonnet-4-5", "openai/gpt-5.4", "openai/gpt-4o"):
        provider, name = endpoints.split(model)
        for plain in (1000, 199_500, 199_501, 400_000):
            usage = Usage(input_tokens=plain + 500, output_tokens=70, cache_read_tokens=300, cache_write_tokens=200)
            expected = calc_price(usage, name, provider_id=provider).total_price
            assert published(model).cost(TokenCounts(plain, 70, 300, 200)) == expected * 10**9
    for model in ("openai/gpt-4o-search-preview", "openai/gpt-image-1", "anthropic/unheard-of"):
        with pytest.raises(BadInput, match="is not known"):
            published(model)


def test_what_live_calls_lack_is_named_before_anything_starts(upstream, monkeypatch):
    def refusal(model, cap=None):
        with pytest.raises(BadInput) as raised, open_gateway(model, "live", "run", cap, upstream.settings()):
            pass
        return str(raised.value)

    assert "PROVIDER/NAME" in refusal("small")
    assert '[models.providers."other"]\nurl =' in refusal("other/small")
    assert '[models.prices."scripted/large"]\ninput =' in refusal("scripted/large")
    assert "--max-cost-usd" in refusal(MODEL, float("nan"))
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\nmore")
    assert "the key alone" in refusal(MODEL)
    monkeypatch.delenv(KEY_VARIABLE)
    assert f"set ${KEY_VARIABLE}" in refusal(MODEL)
    assert identity(MODEL, upstream.settings()) == f"{MODEL} at {upstream.url}"


def test_only_the_user_sets_models(upstream, tmp_path):
    for file in (config.home() / "config.toml", tmp_path / config.REPO_CONFIG):
        file.parent.mkdir()
        file.write_text(upstream.config())
    assert config.load_user().models == upstream.settings()
    with pytest.raises(BadInput, match=r"a repository cannot set \[models\]"):
        config.load_repo(tmp_path)

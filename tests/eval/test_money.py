import pytest

from tests.support.benches import Bench, column
from tests.support.upstream import CALL_USD, KEY, KEY_VARIABLE, MODEL, Answer
from tests.support.world import run

AGENT = """
const question = require("fs").readFileSync("question", "utf8");
const messages = [{role: "user", content: question}];
const body = JSON.stringify({model: process.env.CODEGENIE_MODEL, max_tokens: 20, messages});
const headers = {"Authorization": "Bearer " + process.env.OPENAI_API_KEY, "Content-Type": "application/json"};
console.log(JSON.stringify({cost_usd: 0, env: process.env}));
fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {method: "POST", body, headers})
    .then((reply) => reply.json())
    .then((reply) => require("fs").writeFileSync("answer", reply.choices[0].message.content));
"""


@pytest.fixture
def upstream(upstream):
    upstream.answer = lambda body: Answer(body["messages"][0]["content"])
    return upstream


@pytest.fixture
def ask(tmp_path):
    (script := tmp_path / "agent.js").write_text(AGENT)
    return lambda bench, *flags: bench.run(f"node {script}", "--agent-mount", script, "--model", MODEL, *flags)


def test_calls_are_metered_recorded_and_replayed_without_the_key(tmp_path, upstream, ask, monkeypatch):
    bench = Bench(tmp_path, 2)
    assert (column(ask(bench), "status"), upstream.requests) == (["error", "error"], [])
    recorded = ask(bench, "--live", "--record")
    assert (recorded.code, recorded["cost_usd"]) == (0, pytest.approx(2 * CALL_USD))
    assert KEY not in bench.show()["stdout"]
    monkeypatch.delenv(KEY_VARIABLE)
    replayed = ask(bench, "--no-cache")
    assert (replayed.code, replayed["cost_usd"], len(upstream.requests)) == (0, 0, 2)
    bench.remove("cassettes/c1")
    assert column(ask(bench), "status", "agent_cached") == [("passed", True), ("error", False)]


def test_cap_and_outage_are_errors_that_do_not_count_against_the_agent(tmp_path, upstream, ask):
    bench = Bench(tmp_path)
    capped = ask(bench, "--live", "--max-cost-usd", "0.00001")
    assert (capped.code, column(capped, "status"), upstream.requests) == (4, ["error"], [])
    upstream.script.append(Answer(status=503))
    assert column(ask(bench, "--live"), "status") == ["error"]
    assert ask(bench, "--live").code == 0
    assert bench.verdict()["sufficient"]
    assert run("ledger", "verify").code == 0


REFUSED = {
    "another model": ("process.env.CODEGENIE_MODEL", '"dearer"', "only the model"),
    "a provider's tool": ("max_tokens: 20", 'max_tokens: 20, tools: [{type: "web_search"}]', "web_search"),
    "another route": ("/chat/completions", "/embeddings", "is not served"),
    "another method": ('"POST"', '"PUT"', "PUT"),
    "another key": ("process.env.OPENAI_API_KEY", '"own"', "the key is not this session's"),
}


@pytest.mark.parametrize(("old", "new", "cause"), REFUSED.values(), ids=REFUSED)
def test_request_that_the_gateway_refuses_is_an_error_that_nothing_rests_on(tmp_path, upstream, ask, old, new, cause):
    bench = Bench(tmp_path, 2)
    refused = AGENT.replace(old, new)
    (tmp_path / "agent.js").write_text(f'if (require("fs").existsSync("odd")) {{{refused}}} else {{{AGENT}}}')
    bench.write({"cases/c0/input/odd": ""})
    for is_cached in (False, True):
        result = ask(bench, "--live")
        rows = column(result, "status", "score", "agent_cached")
        assert (result.code, rows) == (3, [("error", None, False), ("passed", 1, is_cached)])
        assert cause in result["cases"][0]["detail"]
    verdict = bench.verdict()
    assert (verdict["sufficient"], verdict["count"], verdict["mean"], verdict["lower_bound_95"]) == (False, 1, 1, None)

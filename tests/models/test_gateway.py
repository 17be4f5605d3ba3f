import itertools
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from codegenie import config
from codegenie.errors import BadInput, OverBudget, Unavailable
from codegenie.ledger import spend
from codegenie.ledger.events import open_ledger
from codegenie.models import gateway as gateways
from codegenie.sandbox import bwrap
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits
from codegenie.sandbox.network import Address
from tests.support.calling import ROUTES, ask, send
from tests.support.upstream import CALL_USD, KEY, Answer

EVERY_FORM = list(itertools.product(ROUTES, (False, True)))
AGENT = """
import json, os, urllib.request as r
body = json.dumps({"model": os.environ["CODEGENIE_MODEL"], "input": "hi"}).encode()
login = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
print(r.urlopen(r.Request(os.environ["OPENAI_BASE_URL"] + "/responses", body, login)).read(), os.environ)
"""


def last_reserved():
    with open_ledger() as ledger:
        return ledger.of_run("run", spend.RESERVED)[-1].read(dict)["nano_usd"] / 1e9


def test_a_sandboxed_agent_is_metered_with_or_without_a_proxy(gateway_for, tape, server):
    with gateway_for() as gateway, open_sandbox("bwrap", Limits()) as box, box.view() as view:
        for proxied in ([], [Address("127.0.0.1", server.port)]):
            with gateway.session("case", tape) as session:
                run = box.run(session.extend(Job([str(bwrap.python()), "-c", AGENT], view, proxied=frozenset(proxied))))
            assert "hello" in run.output and "SCRIPTED" not in run.output
            assert (session.cost_usd, session.fault, session.upstream_failed) == (CALL_USD, None, None)
        assert spend.spent(gateway.ledger, "run") == 2 * CALL_USD
    assert not tape.exists()


def test_every_protocol_is_relayed_and_settled_on_its_usage(gateway_for, upstream, tape):
    upstream.answer = lambda body: Answer("a\u2028b")
    with gateway_for() as gateway:
        for route, stream in EVERY_FORM:
            with gateway.session("case", tape) as session:
                got = ask(session, route, stream=stream, headers={"anthropic-beta": "fast-mode-1,effort-1"})
            assert (got.status, got.cut, "a\u2028b" in got.text, session.cost_usd) == (200, False, True, CALL_USD)
            assert '"choices": []' not in got.text
            headers = upstream.requests[-1].headers
            assert KEY in str(headers) and session.env["OPENAI_API_KEY"] not in str(headers)
        assert headers["anthropic-beta"] == "effort-1"


def test_a_field_never_goes_without_the_beta_that_it_may_need(gateway_for, upstream, tape):
    headers = {"anthropic-beta": "effort-1, task-budgets-1", "x-other": "1"}
    scoped = [{"type": "text", "text": "hi", "cache_control": {"type": "ephemeral", "scope": "global"}}]
    needy = {
        "output_config.task_budget": {"output_config": {"task_budget": {}}},
        "system.cache_control.scope": {"system": scoped},
        "messages.content.cache_control.scope": {"messages": [{"role": "user", "content": scoped}]},
        "tools.novel": {"tools": [{"name": "f", "novel": True}]},
    }
    with gateway_for() as gateway, gateway.session("case", tape) as session:
        for name, fields in needy.items():
            got = ask(session, headers=headers, **fields)
            assert got.status == 400 and f"'{name}'" in got.text and "(task-budgets-1)" in got.text
        assert ask(session, headers=headers, output_config={"effort": "low"}).status == 200
    [sent] = upstream.requests
    assert sent.headers["anthropic-beta"] == "effort-1" and "x-other" not in sent.headers


def test_the_scripted_provider_rejects_a_field_without_its_beta(gateway_for, upstream, tape):
    with gateway_for() as gateway, gateway.session("case", tape) as session:
        assert ask(session, output_config={"effort": "low"}).status == 400
    assert upstream.rejected == ["output_config.effort needs the beta effort-"]


def test_a_request_may_come_in_chunks_as_from_node(gateway_for, upstream, tape):
    with gateway_for() as gateway, gateway.session("case", tape) as session:
        assert send(session, "POST", "responses", iter([b'{"model":"small",', b'"input":"hi"}'])).status == 200
        for damaged in (b"z\r\n", b"-1\r\n", b"2\r\nlong\r\n", b"fffffff\r\n"):
            assert send(session, "POST", "responses", damaged, {"Transfer-Encoding": "chunked"}).status == 400
    assert [request.body["input"] for request in upstream.requests] == ["hi"]


def test_a_rejected_call_is_free_and_a_doubtful_one_costs_its_worst_case(gateway_for, upstream, tape):
    cases = [  # the answer, whether it is free, and whether the provider is to blame
        (Answer(status=400), True, False),
        (Answer(status=401), True, True),
        (Answer(status=429), True, True),
        (Answer(status=500), False, True),
        (Answer(status=529), False, True),
        (Answer(cut=True), False, True),
        (Answer(usage={}), False, False),
    ]
    with gateway_for() as gateway:
        for (answer, free, failed), (route, stream) in itertools.product(cases, EVERY_FORM):
            upstream.script.append(answer)
            with gateway.session("case", tape) as session:
                got = ask(session, route, stream=stream)
            assert session.cost_usd == (0 if free else last_reserved())
            assert bool(session.upstream_failed) == failed
            assert "$SCRIPTED_KEY" in str(session.fault) if answer.status == 401 else session.fault is None
            assert (got.status, got.cut) == (502 if answer.cut and not stream else answer.status, answer.cut and stream)
            assert KEY not in f"{got.text} {session.upstream_failed}"
        upstream.script.append(Answer(status=429))
        with gateway.session("retried", tape) as session:
            assert [ask(session).status, ask(session).status] == [429, 200]
        assert session.upstream_failed is None
        assert KEY not in " ".join(psutil.Process(gateway.service.pid).cmdline())
        upstream.close()
        with gateway.session("unreachable", tape) as session:
            assert ask(session).status == 502
        assert session.cost_usd == 0 and "cannot be reached" in session.upstream_failed
    assert not any(KEY.encode() in file.read_bytes() for file in config.home().glob("ledger.db*"))


def test_what_cannot_be_metered_never_reaches_the_provider(gateway_for, upstream, tape):
    with gateway_for() as gateway:
        with gateway.session("case", tape) as session:
            other = ask(session, model="large")
            assert other.status == 400 and "'small'" in json.loads(other.text)["error"]["message"]
            assert ask(session, "responses", previous_response_id="r1").status == 400
            assert ask(session, "embeddings").status == 404
            assert ask(session, headers={"x-api-key": "other"}).status == 401
            for damaged in (
                b"{",
                b"[]",
                b'{"a":"\xff"}',
                b'{"model":"small","input":' + b"[" * 400 + b"]" * 400 + b"}",
            ):
                assert send(session, "POST", "responses", damaged).status == 400
            assert json.loads(send(session, "GET", "models").text)["data"][0]["id"] == "small"
            assert json.loads(ask(session, "messages/count_tokens?beta=true").text)["input_tokens"] > 0
            assert send(session, "HEAD", "").status == 200
        with suppress(ConnectionError):  # its port closes soon after the session
            assert ask(session).status == 401
    assert len(session.refused) == 8
    assert (upstream.requests, session.cost_usd, session.fault) == ([], 0, None)
    assert "previous_response_id" in session.refused[1]


def test_a_cap_stops_calls_but_not_those_that_fit_once_others_have_settled(gateway_for, upstream, tape):
    with gateway_for(cap=0.004) as gateway:  # room for one worst case at a time
        with gateway.session("case", tape) as session, ThreadPoolExecutor(6) as pool:
            assert set(pool.map(lambda _: ask(session).status, range(6))) == {200}
        with gateway.session("case", tape) as session:
            statuses = [ask(session).status for _ in range(6)]
        assert statuses[0] == 200 and statuses[-1] == 402
        assert isinstance(session.fault, OverBudget) and "--max-cost-usd" in str(session.fault)
        assert spend.spent(gateway.ledger, "run") == pytest.approx(len(upstream.requests) * CALL_USD)


def test_usage_above_the_worst_case_is_charged_and_stops_the_session(gateway_for, upstream, tape):
    upstream.script.append(Answer(usage={"input_tokens": 100, "output_tokens": 10_000}))
    with gateway_for() as gateway, gateway.session("case", tape) as session:
        assert [ask(session).status, ask(session).status] == [200, 402]
    assert session.cost_usd == 0.1001 and isinstance(session.fault, OverBudget)


@pytest.mark.parametrize("killed", [False, True])
def test_a_call_that_is_never_settled_stays_spent(gateway_for, upstream, tape, monkeypatch, killed):
    monkeypatch.setattr(gateways, "GRACE_SECONDS", 0.05)
    hold = threading.Event()
    upstream.script.append(Answer(hold=hold))
    with gateway_for() as gateway, ThreadPoolExecutor() as pool:
        with gateway.session("case", tape) as session:
            call = pool.submit(ask, session)
            upstream.arrived.acquire(timeout=30)
            if killed:
                os.kill(gateway.service.pid, signal.SIGKILL)
        hold.set()
        call.exception()
        assert session.cost_usd == last_reserved() == spend.spent(gateway.ledger, "run") > CALL_USD
        assert isinstance(session.fault, Unavailable) == killed


def test_a_replay_gives_what_the_recorded_agent_saw_without_key_price_or_provider(gateway_for, upstream, tape):
    def agent(session):
        calls = [ask(session, route, stream=stream, metadata={"id": str(session)}) for route, stream in EVERY_FORM]
        return [*calls, *(ask(session, text=str(session.env), stream=True) for _ in range(4))]

    upstream.script += [Answer(f"password='hunter{n}22' {KEY}\r\u2028") for n in range(6)]
    upstream.script += [Answer(status=429), Answer(cut=True), Answer("first"), Answer("second")]
    with gateway_for("record") as gateway, gateway.session("case", tape) as session:
        seen = agent(session)
    assert "hunter022" in seen[0].text and KEY not in str(seen) + tape.read_text()
    assert session.env["OPENAI_API_KEY"] not in tape.read_text()
    tape.write_bytes(b"\xef\xbb\xbf" + tape.read_bytes().replace(b"\n", b"\r\n"))
    with gateways.open_gateway("scripted/small", "replay", "again", 0, config.ModelSettings()) as gateway:
        for _ in range(2):
            with gateway.session("case", tape) as session:
                assert agent(session) == seen
            assert (session.cost_usd, session.fault, session.upstream_failed) == (0, None, None)
        for text in ("hi", "something new"):
            with gateway.session("case", tape) as session:
                ask(session, stream=False)
                missed = ask(session, text=text, stream=False)
            assert missed.status == 400 and str(tape) not in missed.text
            assert isinstance(session.fault, BadInput) and f"call 2, which ends '{text}'" in str(session.fault)
    assert len(upstream.requests) == len(seen)


def test_a_failed_recording_keeps_the_old_cassette(gateway_for, upstream, tape):
    tape.parent.mkdir()
    tape.write_text("old")
    upstream.script.append(Answer(status=503))
    with gateway_for("record") as gateway:
        with gateway.session("case", tape) as session:
            ask(session)
        assert isinstance(session.fault, Unavailable) and f"{tape} was not recorded" in str(session.fault)
        with gateway.session("an agent that cannot start", tape) as session:
            pass
        with gateway.session("an agent that is refused", tape) as session:
            assert [ask(session).status, ask(session, speed="fast").status] == [200, 400]
        with pytest.raises(KeyboardInterrupt), gateway.session("case", tape) as session:
            ask(session)
            raise KeyboardInterrupt
        with gateway.session("case", tape / "below-a-file") as session:
            ask(session)
    assert "cannot be written" in str(session.fault)
    assert [file.read_text() for file in tape.parent.iterdir()] == ["old"]


def test_an_unusable_cassette_is_named_with_the_cause(gateway_for, tape):
    header = '{"version":1,"model":"scripted/small"}\n'
    causes = {
        None: "does not exist",
        "": "damaged at line 1",
        header + '{"request":"a': "damaged at line 2",
        header + "<<<<<<< HEAD\n": "merge markers",
        '{"version":2}': "upgrade codegenie",
        header.replace("small", "large"): "recorded with scripted/large",
    }
    tape.parent.mkdir()
    with gateway_for("replay") as gateway:
        for text, cause in causes.items():
            if text is not None:
                tape.write_text(text)
            with gateway.session("an agent that calls no model", tape) as session:
                pass
            assert session.fault is None
            with gateway.session("case", tape) as session:
                assert ask(session).status == 400
            assert (
                isinstance(session.fault, BadInput) and cause in str(session.fault) and str(tape) in str(session.fault)
            )

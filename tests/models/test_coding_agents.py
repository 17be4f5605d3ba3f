"""The real Codex CLI and Claude Code, through the gateway. What each sends depends on the model's name."""

import json
import re

import pytest

from codegenie import config
from codegenie.agents.runner import INSIDE
from codegenie.environment import access
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits
from codegenie.sandbox.network import Address
from tests.support.benches import RIGHT, column
from tests.support.coding_agents import NAMES, PAGE, coding_agent, runs_in_shell
from tests.support.upstream import CALL_USD, MODEL, Answer, ToolCall

pytestmark = pytest.mark.slow

PATCH = "*** Begin Patch\n*** Add File: answer\n+c0\n*** End Patch\n"
WRITE = ToolCall("Write", {"file_path": "/case/work/answer", "content": "c0\n"})
LOAD_A_TOOL = ToolCall("ToolSearch", {"query": "select:NotebookEdit"})
DELEGATE = ToolCall("Agent", {"description": "Copy", "prompt": "Copy it", "model": "haiku", "run_in_background": False})


@pytest.mark.parametrize(
    ("name", "model", "calls", "sent"),
    [
        (
            "codex",
            "gpt-5.5",
            [ToolCall("tool_search", {"query": "goal"}), ToolCall("apply_patch", PATCH)],
            "tool_search_output",
        ),
        (
            "codex",
            "gpt-6.2-sol",
            [ToolCall("exec", f"await tools.apply_patch({json.dumps(PATCH)})")],
            "additional_tools",
        ),
        ("claude", "claude-sonnet-5-5", [LOAD_A_TOOL, WRITE], "tool_reference"),
        ("claude", "claude-sonnet-4-6", [DELEGATE, WRITE], "Copy it"),
    ],
)
def test_the_documented_script_solves_a_case_and_every_call_is_metered(bench, upstream, name, model, calls, sent):
    agent, model = coding_agent(name), f"scripted/{model}"
    (config.home() / "config.toml").write_text(upstream.config(model))
    bench.write({"instructions.md": "Copy the question to the answer."})
    upstream.script += [Answer(call=call) for call in calls]
    result = bench.run(agent.command, "--agent-mount", agent.mount, "--model", model, "--live")
    assert (result.code, column(result, "status"), upstream.rejected) == (0, ["passed"], [])
    bodies = [json.dumps(request.body) for request in upstream.requests]
    assert "Copy the question to the answer." in bodies[0]
    assert len(bodies) > len(calls) and f'"{sent}"' in bodies[1]
    assert result["cost_usd"] == pytest.approx(len(bodies) * CALL_USD)


def test_codex_with_web_search_on_is_refused(bench, upstream):
    agent = coding_agent("codex")
    command = agent.command.replace("-c web_search=disabled", "")
    bench.write({"instructions.md": "Copy the question to the answer."})
    result = bench.run(command, "--agent-mount", agent.mount, "--model", MODEL, "--live")
    assert (result.code, column(result, "status"), upstream.requests) == (3, ["error"], [])
    assert "the tool 'web_search'" in result.out


@pytest.mark.parametrize("name", NAMES)
def test_behind_a_proxy_the_agent_works_and_asks_for_no_other_host(gateway_for, upstream, tape, server, name):
    agent = coding_agent(name)
    upstream.script.append(runs_in_shell(name, RIGHT))
    with gateway_for() as gateway, open_sandbox("bwrap", Limits()) as box, box.view(shown_at=INSIDE) as view:
        (view.tree / "question").write_text("Copy this.")
        job = Job(
            ["/bin/sh", "-c", agent.command],
            view,
            env={"CODEGENIE_INSTRUCTIONS": "question"},
            readable=[agent.mount],
            proxied=frozenset([Address("127.0.0.1", server.port)]),
            seconds=60,
        )
        with gateway.session("case", tape) as session:
            run = box.run(session.extend(access.toolchains().extend(job)))
        assert (run.code, run.denied, session.refused) == (0, frozenset(), []), run.output
        assert (view.tree / "answer").read_text() == "Copy this."


def test_the_docs_name_the_releases_that_are_tested():
    pinned = re.findall(rf"^(?:{'|'.join(NAMES)}) +npm +(\S+)", (PAGE.parents[1] / "tests/tools.txt").read_text(), re.M)
    assert [release in PAGE.read_text() for release in pinned] == [True, True]

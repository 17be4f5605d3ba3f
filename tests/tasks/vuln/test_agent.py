"""`fix --agent-command` hands what is still broken to the user's own agent."""

import pytest

from tests.support.coding_agents import NAMES, coding_agent, runs_in_shell
from tests.support.upstream import MODEL
from tests.support.world import BRANCH
from tests.tasks.vuln.test_uses import upgrade

pytestmark = [pytest.mark.slow, pytest.mark.scripts_only]

APP = "const kit = require('kit');\nexports.a = () => kit.one();\n"
REPAIR = "sed -i 's/kit.one()/kit.count(1)/' app.js"


@pytest.fixture(autouse=True)
def broken(world, registry):
    test = "require('assert').equal(require('./app.js').a(), 1)"
    upgrade(
        world, registry, {"code": "exports.one = () => 1"}, {"code": "exports.count = (n) => n"}, {"app.js": APP}, test
    )


def test_the_agent_gets_the_failing_tests_the_uses_and_a_way_to_run_the_tests(world):
    told = "grep -q 'test.js: works' $CODEGENIE_INSTRUCTIONS && grep -q 'kit#one at app.js:2' $CODEGENIE_INSTRUCTIONS"
    result = world.fix("--agent-command", f"{told} && ! $CODEGENIE_TEST && {REPAIR} && touch notes.txt")
    assert (result.code, result["repairs"][0]["made_by"]) == (0, "agent"), result["remaining"]
    assert world.git("diff", "--name-only", "main", BRANCH).split() == ["app.js", "package-lock.json", "package.json"]


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("sed -i 's/equal/ok/; s/\\.a()//' test.js", 1, "test.js is not a source file that a repair may edit"),
        ("echo 'process.exit(0)' >> app.js", 1, "ends the process"),
        ("echo 'exports.a = () => 2' > app.js", 1, "The agent's change did not pass"),
        (f"{REPAIR}; echo 'exports.b = () => kit.uno()' >> app.js", 1, "`uno` at app.js:3 is new in the repair"),
        (f"{REPAIR}; touch compat.js; echo \"exports.b = () => require('./compat')\" >> app.js", 1, "file compat.js"),
        ("echo working; no-such-tool", 1, "The agent changed nothing"),
        ("no-such-agent", 2, "--agent-command did not start"),
    ],
)
def test_its_diff_meets_the_guard_and_the_gates(world, command, code, said):
    result = world.fix("--agent-command", command)
    assert (result.code, result["branch"], said in result.out) == (code, None, True), result.out


def test_an_agent_may_commit_its_work(world):
    result = world.fix(
        "--agent-command", f"{REPAIR} && git -c user.name=A -c user.email=a@example.com commit -am Adapt"
    )
    assert (result.code, "kit.count(1)" in world.git("show", f"{BRANCH}:app.js")) == (0, True)


@pytest.mark.parametrize("name", NAMES)
def test_a_real_coding_agent_repairs_through_the_gateway(world, upstream, name):
    agent = coding_agent(name)
    upstream.script.append(runs_in_shell(name, f"{REPAIR} && $CODEGENIE_TEST"))
    result = world.fix("--agent-command", agent.command, "--mount", agent.mount, "--model", MODEL)
    assert (result.code, result["warnings"], upstream.rejected) == (0, [], []), result["remaining"]
    assert "kit.count(1)" in world.git("show", f"{BRANCH}:app.js")
    assert "pass 1" in str(upstream.requests[-1].body)

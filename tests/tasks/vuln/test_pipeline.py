"""What the pipeline does when one of its parts misbehaves: a repairer, a project, or the step after the fix."""

from dataclasses import dataclass

import pytest

from codegenie.ecosystems.results import Observed
from codegenie.errors import OverBudget, Unavailable
from codegenie.forges import pulls
from codegenie.ledger import episodes
from codegenie.ledger.memory import open_memory
from codegenie.models import chat
from codegenie.repair import prompt
from codegenie.repair.contract import Repaired
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair
from codegenie.sandbox.job import Run
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.vuln import project
from tests.support.memory import MemoryResolver, MemoryRunner
from tests.support.world import BRANCH

pytestmark = pytest.mark.in_memory

SOURCE = "module.exports = require('kit').old;\n"
MENDED = "module.exports = require('kit').new;\n"


@pytest.fixture
def breaking(world, registry, monkeypatch):
    """Makes projects in which `leaf` upgrades cleanly, and `kit` only if index.js no longer uses `old`."""
    run_tests = MemoryRunner.run_tests

    def judged_by_the_source(runner, view, command, installed, watch):
        seen = run_tests(runner, view, command, installed, watch)
        uses_old = any(".old" in path.read_text() for path in view.tree.rglob("index.js"))
        is_upgraded = installed.pins["node_modules/kit"].version != "1.0.0"
        return Observed(Run(1, "TypeError in index.js\n", 0), None, seen.loaded) if uses_old and is_upgraded else seen

    monkeypatch.setattr(MemoryRunner, "run_tests", judged_by_the_source)

    def make(*folders):
        for name in ("kit", "leaf"):
            registry.publish(f"{name}@1.0.0")
        for folder in folders or ".":
            world.project({"kit": "^1.0.0", "leaf": "^1.0.0"}, folder=folder, files={f"{folder}/index.js": SOURCE})
        for name in ("kit", "leaf"):
            registry.publish(f"{name}@1.0.1")
            world.advise(name, name, "1.0.1")

    return make


@dataclass
class Untried:
    """A repairer that claims success, and tries nothing."""

    edits: dict[str, str]
    package: str = "kit"

    def repair(self, breakage, workspace, attempt):
        return Repaired([Repair(Upgrade(self.package, "1.0.0", "1.0.1"), lambda texts: self.edits, "model", "made-up")])


def on_branch(world):
    return set(world.git("diff", "--name-only", f"main..{BRANCH}").split())


@pytest.mark.parametrize(
    ("repairer", "objection"),
    [
        (Untried({"index.js": MENDED, "test.js": ""}), "test.js is not a source file"),
        (Untried({"index.js": MENDED, "package.json": "{}"}), "package.json is not a source file"),
        (Untried({"index.js": MENDED, "new.js": "1;\n"}), "new.js is not a source file"),
        (Untried({"index.js": MENDED, "../outside.js": "1;\n"}), "outside.js is not a source file"),
        (Untried({"index.js": MENDED + "("}), "would no longer parse"),
        (Untried({"index.js": SOURCE + "// no help\n"}), "TypeError"),
        (Untried({"test.js": ""}, package="leaf"), "test.js is not a source file"),
    ],
)
def test_a_bad_repair_reaches_no_branch_and_costs_no_other_fix(world, breaking, monkeypatch, repairer, objection):
    breaking()
    monkeypatch.setattr(project, "_repairers", lambda *_: [repairer])
    result = world.fix()
    assert (result.code, result.reasons, result["repairs"]) == (1, {"kit": "breaks-tests"}, [])
    assert objection in result["remaining"][0]["detail"]
    assert (on_branch(world), world.locked()) == ({"package-lock.json"}, {"kit": "1.0.0", "leaf": "1.0.1"})


def test_the_next_repairer_is_asked_after_a_false_claim(world, breaking, monkeypatch):
    breaking()
    monkeypatch.setattr(project, "_repairers", lambda *_: [Untried({"test.js": ""}), Untried({"index.js": MENDED})])
    result = world.fix()
    assert (result["proof"], on_branch(world)) == ("tested", {"package-lock.json", "index.js"})
    assert world.git("show", f"{BRANCH}:index.js") == MENDED.strip()


def test_a_repairer_cannot_change_the_texts_that_the_guard_compares_with(world, breaking, monkeypatch):
    class Careless(Untried):
        def repair(self, breakage, workspace, attempt):
            with pytest.raises(TypeError):
                workspace.texts()["test.js"] = "1;"
            return super().repair(breakage, workspace, attempt)

    breaking()
    monkeypatch.setattr(project, "_repairers", lambda *_: [Careless({"index.js": MENDED, "test.js": ""})])
    assert (world.fix().reasons, on_branch(world)) == ({"kit": "breaks-tests"}, {"package-lock.json"})


def test_an_error_in_planning_one_project_spares_the_next(world, breaking, monkeypatch):
    breaking("a", "b")
    untouched = MemoryResolver.untouched

    def unavailable_in_a(resolver):
        if "a/package.json" in resolver.original_files:
            raise Unavailable("the registry is down")
        return untouched(resolver)

    monkeypatch.setattr(MemoryResolver, "untouched", unavailable_in_a)
    result = world.fix("--package=leaf")
    assert (result.code, on_branch(world)) == (Unavailable.exit_code, {"b/package-lock.json"})
    assert [blocker["reason"] for blocker in result["blockers"]] == ["the registry is down"]


def test_a_spent_budget_is_reported_although_its_project_then_stops(world, breaking, monkeypatch):
    breaking("a", "b")
    questions = []

    class Spent:
        model = "made-up"

        def __init__(self, *_):
            self.close = lambda: None

        def ask(self, *question):
            questions.append(question)
            raise OverBudget("the budget is spent")

    def fail(*_):
        raise Unavailable("the build is broken")

    monkeypatch.setattr(chat, "Chat", Spent)
    monkeypatch.setattr(prompt, "sections", lambda *_: ({"upgrade": "kit"}, []))
    monkeypatch.setattr(project, "rebuild", fail)
    result = world.fix("--model=made-up")
    assert (result.code, len(questions)) == (OverBudget.exit_code, 1)
    assert "The model was asked no more: the budget is spent." in result["warnings"]


def test_what_a_fix_taught_is_kept_if_publishing_is_interrupted(world, breaking, monkeypatch):
    def interrupted(request, say):
        TASKS[request.options.task].run(request, say)
        raise KeyboardInterrupt

    breaking()
    monkeypatch.setattr(pulls, "fix_and_propose", interrupted)
    world.fix("--open-pr")
    with open_memory() as memory:
        assert [episode.broke for episode in episodes.recent(memory.ledger, "npm/kit")] == [True]

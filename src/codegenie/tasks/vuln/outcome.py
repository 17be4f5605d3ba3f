"""What came of the work on one project."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from codegenie.ecosystems.model import Inventory, Method, Pin
from codegenie.errors import Exit
from codegenie.proof import gates
from codegenie.proof.gates import Gates, Passed
from codegenie.repair.learned import Lessons
from codegenie.repo.files import Unchecked
from codegenie.repo.handoff import Revision
from codegenie.scan.findings import Finding, Remaining
from codegenie.tasks.report import Proof
from codegenie.tasks.vuln import lockdiff
from codegenie.tasks.vuln.policy import ReleaseRules
from codegenie.tasks.vuln.solver import Solution


class Change(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    package: str
    old: str | None
    new: str | None
    method: str
    exercised: bool | None
    file: str


class CodeChange(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    """Source files that a repair changed so that an upgrade passes."""

    package: str
    old: str
    new: str
    made_by: Literal["recipe", "model"]
    maker: str  # the recipe's id, or the model's name
    files: list[str]
    file: str

    @property
    def credit(self) -> str:
        return f"{self.made_by}-made ({self.maker})"


class Evidence(msgspec.Struct, frozen=True):
    """The gates that one project's final tree passed."""

    file: str
    proof: Proof
    untested_because: str | None
    gates: list[Passed]
    test_runs: int


@dataclass(frozen=True)
class Rescan:
    """What a scan of the final lockfile shows."""

    inventory: Inventory
    fixed: Sequence[Finding]
    remaining: Sequence[Remaining]
    offered: Sequence[Change]
    unchecked: Sequence[Unchecked]  # beyond what the first scan could not check
    checked: Sequence[Unchecked] = ()  # what the first scan could not check, and a mend has put right


@dataclass(frozen=True, kw_only=True)
class ProjectDone:
    """A project that was worked on to the end, whether or not anything could be changed."""

    inventory: Inventory  # as it was
    findings: Rescan
    changes: Sequence[Change]
    repairs: Sequence[CodeChange]
    rebuilt: Sequence[str]
    evidence: Evidence
    revisions: Sequence[Revision]
    lessons: Lessons
    warnings: Sequence[str]


@dataclass(frozen=True)
class ProjectStopped:
    """A project that could not be installed and checked before any change."""

    inventory: Inventory
    reason: str
    exit_code: Exit


def changes_of(solution: Solution) -> list[Change]:
    plan, loaded = solution.plan, solution.proof.loaded
    before, key = plan.start.inventory, plan.start.inventory.scheme.key

    def is_step(pin: Pin, old: str, new: str | None) -> bool:
        """Whether the pin is the old version, or one that an earlier round stopped at on the way to the new one."""
        return pin.version == old or bool(new and pin not in before.copies and key(old) < key(pin.version) < key(new))

    changes = []
    for name, old, new in lockdiff.version_changes(before, plan.tree.inventory):
        moves = [m for m in plan.moves if old and any(pin.name == name and is_step(pin, old, new) for pin in m.pins)]
        method = max(moves, key=lambda move: move.method.rank).method.value if moves else "follows"
        exercised = None if loaded is None else Pin(name, new or "") in loaded
        changes.append(Change(name, old, new, method, exercised, before.file))
    return changes


def evidence_of(solution: Solution, checks: Gates) -> Evidence:
    waived, why = {failure.gate for failure in solution.baseline.failures}, None
    if checks.test_command is None:
        why = "no tests were found, or only a placeholder; --test-command names them"
    elif gates.TESTS in waived:
        why = "its tests fail before any change, and --allow-untested left them out"
    elif solution.proof.found_no_tests:
        why = f"`{checks.test_command}` ran no tests"
    elif waived:
        why = f"its {min(waived)} gate fails before any change, and --allow-untested left it out"
    file = solution.plan.start.inventory.file
    return Evidence(file, "untested" if why else "tested", why, list(solution.proof.passed), checks.test_runs)


def warnings_of(solution: Solution, evidence: Evidence, rules: ReleaseRules, checks: Gates) -> Iterator[str]:
    file, plan, runtime = evidence.file, solution.plan, rules.ecosystem.runtime
    for failure in solution.baseline.failures:
        yield f"{file}: the {failure.gate} gate fails before any change, so it was left out. {failure}"
    if solution.baseline.flaky:
        yield f"{file}: the untouched commit failed once and then passed, so its checks are flaky."
    if plan.moves and evidence.proof == "tested" and solution.proof.loaded is None:
        yield f"{file}: the test command passed, but no {runtime} process was seen; check that it tests anything."
    if solution.flaky:
        yield f"{file}: a change failed once and then passed, so the checks are flaky."
    overridden = any(change.method == Method.OVERRIDE for move in plan.moves for change in move.out_of_range)
    for note in checks.runner.notes(not checks.configured.test, overridden):
        yield f"{file}: {note}"
    if names := rules.raising_oldest_runtime(plan.tree.inventory):
        allowed = f"`{rules.ecosystem.engines_field}` allows {runtime} {rules.oldest_runtime}"
        more = f" and {len(names) - 6} more" if len(names) > 6 else ""
        yield f"{file}: {allowed}, but these upgrades do not: {', '.join(names[:6])}{more}."

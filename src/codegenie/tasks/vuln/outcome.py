"""What came of the work on one project."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from codegenie.ecosystems.model import Inventory, Method, Pin
from codegenie.environment.model import Environment
from codegenie.environment.render import masked
from codegenie.errors import Exit
from codegenie.proof.compare import is_worth_repeating, listed
from codegenie.proof.gates import Gates
from codegenie.proof.trial import Passed
from codegenie.proof.verdict import FileCounts, TestCounts
from codegenie.repair.learned import Lessons
from codegenie.repair.workspace import MadeBy
from codegenie.repo.files import Unchecked
from codegenie.repo.handoff import Revision
from codegenie.scan.findings import Finding, Remaining
from codegenie.tasks.report import Proof
from codegenie.tasks.vuln import lockdiff
from codegenie.tasks.vuln.baseline import complaint
from codegenie.tasks.vuln.groups import Group, GroupName
from codegenie.tasks.vuln.moves import Move, OutOfRangeChange
from codegenie.tasks.vuln.policy import ReleaseRules
from codegenie.tasks.vuln.solver import Solution

_SIDE_FOLDER = re.compile(
    r"(?i)(^|/)([\w.]+[-_])?(examples?|samples?|demos?|docs?|documentation|website|benchmarks?|playground)/"
)


class Change(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    package: str
    old: str | None
    new: str | None
    method: str
    exercised: bool | None
    file: str
    by_uses: bool = False  # the tests never load it, and it was applied because its uses check out
    release_notes: str | None = None  # a URL, from the new release's own metadata


class CodeChange(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    """Source files that a repair changed so that an upgrade passes."""

    package: str
    old: str
    new: str
    made_by: MadeBy
    maker: str  # the recipe's id, the derived edits, or the name of the model or the agent
    files: list[str]
    file: str
    tests: list[str] = []  # the test files in whose imports and calls it made the same edit
    not_run: list[str] = []  # each edited line that no test was seen to run, as `path:line`

    @property
    def credit(self) -> str:
        return f"derived ({self.maker})" if self.made_by == "derived" else f"{self.made_by}-made ({self.maker})"


class CheckedUse(msgspec.Struct, frozen=True):
    name: str
    symbol: str
    path: str
    line: int
    ran: bool | None  # None if the tests could not be watched there
    checked: bool  # the new release was seen to offer what the use needs
    note: str


class PackageUses(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    """Where code uses one changed package."""

    package: str
    old: str
    new: str
    parent: str | None  # the package on which it is forced, if these are that one's uses
    uses: list[CheckedUse]
    file: str


class Evidence(msgspec.Struct, frozen=True):
    """The gates that one project's final tree passed."""

    file: str
    proof: Proof
    untested_because: str | None
    gates: list[Passed]
    test_runs: int
    installed: bool  # if not, only the lockfile was rescanned
    tests: TestCounts | None  # None where only exit codes are known
    test_files: FileCounts | None
    failed_before: list[str]  # the names of those tests
    flaky: list[str]
    still_failing: list[str]  # the commands that fail, or have a failing test, as they did before
    baseline_from: datetime | None  # if the results of an earlier run stood for the untouched commit
    environment: Environment


@dataclass(frozen=True)
class Rescan:
    """What a scan of the final lockfile shows."""

    inventory: Inventory
    fixed: Sequence[Finding]
    remaining: Sequence[Remaining]
    offered: Sequence[Change]
    unchecked: Sequence[Unchecked]  # beyond what the first scan could not check
    checked: Sequence[Unchecked] = ()  # what the first scan could not check, and a mend has put right
    offers: Mapping[Remaining, Move] = field(default_factory=dict)  # the move behind each of `offered`


@dataclass(frozen=True, kw_only=True)
class ProjectDone:
    """A project that was worked on to the end, whether or not anything could be changed."""

    inventory: Inventory  # as it was
    findings: Rescan
    changes: Sequence[Change]
    out_of_range: Sequence[OutOfRangeChange]
    uses: Sequence[PackageUses]
    repairs: Sequence[CodeChange]
    rebuilt: Sequence[str]
    evidence: Evidence
    revisions: Sequence[Revision]
    lessons: Lessons
    warnings: Sequence[str]
    runtime_notes: Sequence[str]  # those of the warnings that say so
    has_tests: bool
    groups: Sequence[Group] = ()  # for pull requests
    # The outcome of each group that was tried on its own. None if the project shares files, and so none was.
    parts: Mapping[GroupName, "ProjectDone | None"] | None = None

    @property
    def is_side_project_without_tests(self) -> bool:
        return not self.has_tests and bool(_SIDE_FOLDER.search(self.inventory.file))


@dataclass(frozen=True)
class ProjectStopped:
    """A project that could not be installed and checked before any change."""

    inventory: Inventory
    reason: str
    exit_code: Exit


def changes_of(solution: Solution, by_uses: Collection[Pin], notes_of: Callable[[Pin], str | None]) -> list[Change]:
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
        changes.append(
            Change(
                name,
                old,
                new,
                method,
                exercised,
                before.file,
                any(pin.name == name and is_step(pin, old or "", new) for pin in by_uses if old),
                notes_of(Pin(name, new)) if new else None,
            )
        )
    return changes


def evidence_of(solution: Solution, checks: Gates, environment: Environment) -> Evidence:
    proof, verdict = solution.proof, checks.verdict(solution.proof)
    latest = {step: old for step, old in checks.expected.items() if not is_worth_repeating(old)} | dict(proof.results)
    replaced = [checks.baseline.replaced.command or ""] if checks.baseline.replaced else []
    return Evidence(
        file=solution.plan.start.inventory.file,
        proof="untested" if verdict.untested_because else "tested",
        untested_because=verdict.untested_because,
        gates=list(proof.passed),
        test_runs=checks.steps.test_runs,
        installed=solution.baseline.ok,
        tests=verdict.tests,
        test_files=verdict.files,
        failed_before=list(map(str, verdict.failed_before)),
        flaky=list(map(str, verdict.flaky)),
        still_failing=[*replaced, *(result.command for result in latest.values() if not result.is_clean)],
        baseline_from=checks.baseline.taken,
        environment=masked(environment),
    )


def warnings_of(solution: Solution, evidence: Evidence, rules: ReleaseRules, checks: Gates) -> Iterator[str]:
    file, plan = evidence.file, solution.plan
    for failure in solution.baseline.failures:
        yield f"{file}: it does not install before any change, so only the lockfile was rescanned. {failure}"
    if replaced := checks.baseline.replaced:
        yield f"{file}: its tests were run with `{checks.test_command}`, since before any change {replaced}"
    for result in checks.expected.values():
        if not result.is_clean:
            yield f"{file}: {complaint(result)}"
    for suite in solution.proof.suites if evidence.proof == "tested" else ():
        if not (suite.cases or suite.failure or suite.notices_a_throw):
            yield f"{file}: `{suite.command}` reports no test and was not seen to fail, so it is no part of the proof."
    if evidence.flaky:
        flaky = listed([(name, "") for name in evidence.flaky])
        yield f"{file}: these tests are flaky, and were set aside:\n{flaky}"
    for results, when in ((checks.expected, "before any change"), (solution.proof.results, "after the changes")):
        for result in results.values() if results is checks.expected or plan.moves else ():
            if result.flaky:
                yield f"{file}: `{result.command}` failed once and passed once {when}, so it is flaky."
    for downgrade in dict.fromkeys(
        lockdiff.downgrades(plan.start.inventory, plan.tree.inventory, rules, asked_too=True)
    ):
        yield f"{file}: a new release gets an earlier dependency, which takes {downgrade}."
    overridden = any(change.method == Method.OVERRIDE for move in plan.moves for change in move.out_of_range)
    for note in checks.runner.notes(overridden):
        yield f"{file}: {note}"

"""Counts the tests, and decides whether they are enough to call a change tested."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from codegenie.ecosystems.results import CaseId
from codegenie.proof.trial import TESTS, Step, StepResult


class TestCounts(msgspec.Struct, frozen=True):
    passed: int  # both before and after
    failed_before: int
    skipped: int


class FileCounts(msgspec.Struct, frozen=True):
    loaded: int
    not_loaded: int


@dataclass(frozen=True)
class Verdict:
    untested_because: str | None
    tests: TestCounts | None = None  # None if only exit codes are known
    files: FileCounts | None = None
    failed_before: list[CaseId] = field(default_factory=list)
    flaky: list[CaseId] = field(default_factory=list)
    # Only an exit code is known, and it will count if the command fails when a changed package throws.
    awaits_a_change: bool = False

    @property
    def may_be_tested(self) -> bool:
        return self.untested_because is None or self.awaits_a_change


NOT_INSTALLED = Verdict("the untouched commit does not install, so only the lockfile was rescanned")


def _is_enough(part: int, whole: int) -> bool:
    return 5 * part >= 4 * whole


def verdict_on(before: Mapping[Step, StepResult], after: Mapping[Step, StepResult]) -> Verdict:
    """`before` is how each step went on the untouched commit. `after` lacks the steps that were not worth repeating."""
    suites = [(old, after.get(step)) for step, old in before.items() if step.gate == TESTS]
    if not suites:
        return Verdict("no tests were found, or only a placeholder; --test-command names them")
    passed = skipped = counted = loaded = 0
    failed: list[CaseId] = []
    flaky: list[CaseId] = []
    not_loaded = sum(1 for old, _ in suites if old.failure and not old.cases)
    for old, new in suites:
        if old.cases:
            is_repeated = new is not None and not old.stopped
            last = new.cases if new and new.cases else old.cases
            skipped += (both := len(old.cases.having("skipped") & last.having("skipped")))
            counted += len(old.cases.cases) - both
            passed += len(old.passed_cases & new.passed_cases) if new and is_repeated else 0
            failed += sorted(old.cases.having("failed"))
            flaky += sorted(old.flaky_cases | (new.flaky_cases if new else frozenset()))
            loaded += len(old.cases.files) - len(old.cases.unloaded)
            not_loaded += len(old.cases.unloaded)
    by_exit = [new for old, new in suites if new and not (old.cases or old.failure)]
    notice = sum(suite.notices_a_throw for suite in by_exit)

    first, why = suites[0][0], None
    if stopped := next((old for old, _ in suites if old.stopped), None) if not passed else None:
        why = f"`{stopped.command}` runs into a limit before any change"
    elif not _is_enough(passed, counted):
        why = f"four fifths of its tests must pass, and {passed:,} of {counted:,} did"
    elif not_loaded and not any(old.cases for old, _ in suites) and not _is_enough(notice, notice + not_loaded):
        why = f"`{next(old for old, _ in suites if old.failure).command}` fails before any change"
    elif not _is_enough(loaded + notice, loaded + notice + not_loaded):
        why = f"four fifths of its test files must load, and {loaded:,} of {loaded + not_loaded:,} did"
    awaits = False
    if not (why or passed or notice):
        awaits = any(suite.loaded for suite in by_exit)
        why = f"every test of `{first.command}` skips"
        if by_exit:
            why = (
                f"`{by_exit[0].command}` reports no test, and was not seen to fail when the project's code or a "
                "changed package throws"
            )
    if not any(old.cases for old, _ in suites):
        return Verdict(why, awaits_a_change=awaits)
    counts = TestCounts(passed, len(failed), skipped)
    return Verdict(why, counts, FileCounts(loaded, not_loaded), failed, flaky, awaits)

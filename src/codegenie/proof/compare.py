"""Says whether a step went worse than it did on the untouched commit."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from textwrap import indent

from msgspec import structs

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.results import CUT_SHORT, CaseId, CaseResults
from codegenie.proof.trial import TESTS, Failure, StepResult

_ERROR = re.compile(r"(?i)err(or|!)|fail|fatal|exception|cannot|not found|denied")
_NOT_AN_ERROR = re.compile(r"(?i)^\s*(at |(\S+ )?warn(ing)?[: ]|> |\$ )")
# Paths outside the checkout, hashes, and numbers such as lines, times and versions.
_VARYING = re.compile(r"(?<![\w.@])/[^\s'\"]+|\b[0-9a-f]{7,}\b|\d[\d.]*( ?m?s\b)?|(?<=rror)s\b")
# A time, a version or an id. A short number, as in `sha256`, tells one test from another.
_NUMBER = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{7,}|\d+([.:-]\d+)+|\d{5,}")
_LAST_LINES = 5
_MOST_EXPLAINED = 3
_MOST_NAMED = 10


def error_lines(output: str) -> tuple[str, ...]:
    """The lines by which one failure of a command is told from another."""
    lines = [line.strip()[:300] for line in output.splitlines() if line.strip() and not _NOT_AN_ERROR.match(line)]
    return tuple([line for line in lines if _ERROR.search(line)] or lines[-_LAST_LINES:])


def is_worth_repeating(before: StepResult) -> bool:
    """A step that ran into a limit, or a suite in which nothing passes, cannot show that a change does harm."""
    return not before.stopped and (before.step.gate != TESTS or before.is_clean or bool(before.passed_cases))


def regression(before: StepResult | None, after: StepResult, only: Collection[str] = ()) -> Failure | None:
    """What went worse, if anything did. With `only`, the run left out all other test files."""
    if before is None:
        return after.failure
    if before.cases or (after.cases and not after.is_clean):
        return _in_tests(before, before.cases or CaseResults([]), after, only)
    if not (before.failure and after.failure) or after.stopped:
        return after.failure
    known = Counter(_VARYING.sub("", line) for line in before.errors)
    new = []
    for line in after.errors:
        known[key := _VARYING.sub("", line)] -= 1
        if known[key] < 0:
            new.append(line)
    lines = "\n".join(["It failed before too, but not with:", *new[:_MOST_NAMED]])
    return replace(after.failure, lines=lines) if new else None


def _in_tests(before: StepResult, old: CaseResults, after: StepResult, only: Collection[str]) -> Failure | None:
    failure = after.failure or Failure(TESTS, after.excerpt, after.command)
    if after.cases is None:
        is_worse = bool(before.passed_cases) or (after.failure and not before.failure)
        return replace(failure, lines=failure.lines or "It no longer runs any test.") if is_worse else None
    new = after.cases
    worse = (before.passed_cases - after.passed_cases) | (new.having("failed") - old.having("failed"))
    worse = {
        case for case in worse - before.flaky_cases if case.file not in old.unloaded or case in before.passed_cases
    }
    unloaded = new.unloaded.keys() - old.unloaded.keys()
    if only:
        worse, unloaded = {case for case in worse if case.file in only}, unloaded.intersection(only)
    if worse or unloaded:
        files = frozenset({case.file for case in worse} | unloaded)
        lines = _describe(new, worse, unloaded, failure.lines)
        is_part = "" not in files and files < old.files
        return replace(failure, lines=lines, tests=frozenset(worse), files=files if is_part else frozenset())
    # A command may check more than its tests. With some files left out, a limit on coverage fails for that alone.
    is_flaky = new.having("failed") - old.having("failed") or after.flaky_cases
    is_explained = only or (is_flaky and not new.excused)
    return after.failure if after.stopped or not (before.failure or is_explained) else None


def _describe(results: CaseResults, worse: set[CaseId], unloaded: set[str], log: str) -> str:
    now = {case.id: case for case in results.cases}
    entries = [(f"{file or 'A test file'} no longer loads", results.unloaded[file]) for file in sorted(unloaded)]
    entries += [(f"{c.id} now fails", c.message) for c in results.cases if c.id in worse and c.outcome == "failed"]
    entries += [(f"{c.id} is now skipped", "") for c in results.cases if c.id in worse and c.outcome == "skipped"]
    entries += [(f"{case} is gone", "") for case in sorted(worse - now.keys()) if case.file not in unloaded]
    text = listed(entries)
    return text if any(message not in ("", CUT_SHORT) for _, message in entries) else f"{text}\n{log}".rstrip()


def listed(entries: list[tuple[str, str]]) -> str:
    """Some titles, of which the first few have their messages."""
    lines: list[str] = []
    shown: set[str] = set()
    for title, message in entries[:_MOST_NAMED]:
        lines.append(title)
        if message and message not in shown and len(shown) < _MOST_EXPLAINED:
            shown.add(message)
            lines.append(indent(message, "  "))
    if len(entries) > _MOST_NAMED:
        lines.append(f"and {len(entries) - _MOST_NAMED:,} more")
    return "\n".join(lines)


def aligned(before: StepResult | None, after: StepResult) -> StepResult:
    """`after`, with its earlier name for each test whose name holds a time, an id or a random value."""
    if not (before and before.cases and after.cases):
        return after

    def is_same(old: CaseId, new: CaseId) -> bool:
        return old in before.renamed_cases or _NUMBER.sub("0", old.name) == _NUMBER.sub("0", new.name)

    return structs.replace(after, cases=_with_names(after.cases, _renamed(before.cases, after.cases, is_same)))


def _renamed(old: CaseResults, new: CaseResults, is_same: Callable[[CaseId, CaseId], bool]) -> dict[CaseId, CaseId]:
    """Pairs, within each file and in order, the names that have appeared with those that have vanished."""
    had, has = ({case.id for case in results.cases} for results in (old, new))
    vanished = defaultdict(list)
    for case in old.cases:
        if case.id not in has:
            vanished[case.id.file].append(case.id)
    pairs = {}
    for name in (case.id for case in new.cases if case.id not in had):
        if earlier := next((each for each in vanished[name.file] if is_same(each, name)), None):
            vanished[name.file].remove(earlier)
            pairs[name] = earlier
    return pairs


def _with_names(results: CaseResults, names: Mapping[CaseId, CaseId]) -> CaseResults:
    return structs.replace(results, cases=[case._replace(id=names.get(case.id, case.id)) for case in results.cases])


def merged(first: StepResult, second: StepResult, only: Collection[str] = ()) -> StepResult:
    """Two tries of a step on one tree, as one. With `only`, the second left out all other test files."""
    if not first.cases or (second.is_clean and not (first.cases.cases or second.cases)):
        better = first if first.is_clean and not second.is_clean else second
        return structs.replace(better, flaky=first.flaky or first.is_clean != second.is_clean)
    if second.cases is None:
        return first
    renamed = _renamed(first.cases, second.cases, lambda old, new: True)
    new = _with_names(second.cases, renamed)
    passed = {case.id: case for case in new.cases if case.outcome == "passed" and (not only or case.id.file in only)}
    # A test that fails without the other files may only need them.
    mixed = passed.keys() - first.passed_cases if only else passed.keys() ^ first.passed_cases
    cases = {case.id: case for case in first.cases.cases} | passed
    loaded_now = {case.id.file for case in new.cases} - new.unloaded.keys()
    unloaded = {file: error for file, error in first.cases.unloaded.items() if file not in loaded_now}
    results = structs.replace(first.cases, cases=list(cases.values()), unloaded=unloaded)
    is_mended = not second.failure and (not only or not (results.having("failed") or unloaded))
    # The first try's exit code says nothing if its failing tests were excused.
    failure = first.failure or (second.failure if first.cases.excused and not only else None)
    return structs.replace(
        first,
        cases=results,
        failure=None if is_mended else failure,
        stopped=first.stopped and not is_mended,
        flaky_cases=first.flaky_cases | mixed,
        renamed_cases=first.renamed_cases.union(renamed.values()),
        flaky=first.flaky or (is_mended and bool(first.failure) and not mixed),
        loaded=_loaded_in_either(first, second, only),
    )


def _loaded_in_either(first: StepResult, second: StepResult, only: Collection[str]) -> frozenset[Pin] | None:
    if first.loaded is None:
        return None if only else second.loaded
    return first.loaded.union(second.loaded or ())

"""Says whether a step went worse than it did on the untouched commit."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from textwrap import indent

from msgspec import structs

from codegenie.ecosystems.results import CaseId, CaseResults
from codegenie.proof.trial import TESTS, Failure, StepResult

_ERROR = re.compile(r"(?i)err(or|!)|fail|fatal|exception|cannot|not found|denied")
_NOT_AN_ERROR = re.compile(r"(?i)^\s*(at |\S* ?warn|> |\$ )")
# Paths outside the checkout, hashes, and numbers such as lines, times and versions.
_VARYING = re.compile(r"(?<![\w.@])/[^\s'\"]+|\b[0-9a-f]{7,}\b|\d[\d.]*( ?m?s\b)?|(?<=rror)s\b")
_LAST_LINES = 5
_MOST_EXPLAINED = 3
_MOST_NAMED = 10


def error_lines(output: str) -> tuple[str, ...]:
    """The lines by which one failure of a command is told from another."""
    lines = [line.strip()[:300] for line in output.splitlines() if line.strip() and not _NOT_AN_ERROR.match(line)]
    return tuple([line for line in lines if _ERROR.search(line)] or lines[-_LAST_LINES:])


def is_worth_repeating(before: StepResult) -> bool:
    """A step that ran into a limit, or a suite in which nothing passes, cannot show that a change does harm."""
    return not before.stopped and (before.step.gate != TESTS or not before.failure or bool(before.passed_cases))


def regression(before: StepResult | None, after: StepResult, only: Collection[str] = ()) -> Failure | None:
    """What went worse, if anything did. With `only`, the run left out all other test files."""
    if before is None:
        return after.failure
    if before.cases:
        return _in_tests(before, before.cases, after, only)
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
    failure = after.failure or Failure(TESTS, "", after.command)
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
    is_explained = only or new.having("failed") or new.unloaded or after.flaky_cases
    return after.failure if after.stopped or not (before.failure or is_explained) else None


def _describe(results: CaseResults, worse: set[CaseId], unloaded: set[str], log: str) -> str:
    now = {case.id: case for case in results.cases}
    entries = [(f"{file} no longer loads", results.unloaded[file]) for file in sorted(unloaded)]
    entries += [(f"{c.id} now fails", c.message) for c in results.cases if c.id in worse and c.outcome == "failed"]
    entries += [(f"{c.id} is now skipped", "") for c in results.cases if c.id in worse and c.outcome == "skipped"]
    entries += [(f"{case} is gone", "") for case in sorted(worse - now.keys()) if case.file not in unloaded]
    text = listed(entries)
    return text if any(message for _, message in entries) else f"{text}\n{log}".rstrip()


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


def merged(first: StepResult, second: StepResult, only: Collection[str] = ()) -> StepResult:
    """Two tries of a step on one tree, as one. With `only`, the second left out all other test files."""
    if not first.cases:
        better = first if second.failure and not first.failure else second
        return structs.replace(better, flaky=first.flaky or bool(first.failure) != bool(second.failure))
    if (new := second.cases) is None:
        return first
    passed = {case.id: case for case in new.cases if case.outcome == "passed" and (not only or case.id.file in only)}
    # A test that fails without the other files may only need them.
    mixed = passed.keys() - first.passed_cases if only else passed.keys() ^ first.passed_cases
    cases = {case.id: case for case in first.cases.cases} | passed
    loaded_now = {case.id.file for case in new.cases} - new.unloaded.keys()
    unloaded = {file: error for file, error in first.cases.unloaded.items() if file not in loaded_now}
    results = structs.replace(first.cases, cases=list(cases.values()), unloaded=unloaded)
    is_mended = not second.failure and (not only or not (results.having("failed") or unloaded))
    return structs.replace(
        first,
        cases=results,
        failure=None if is_mended else first.failure,
        stopped=first.stopped and not is_mended,
        flaky_cases=first.flaky_cases | mixed,
        flaky=first.flaky or (is_mended and bool(first.failure) and not mixed),
        loaded=first.loaded | second.loaded if first.loaded and second.loaded else first.loaded,
    )

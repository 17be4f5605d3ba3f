"""Picks from a long log the lines that say why it failed."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from codegenie.ecosystems.supported import ECOSYSTEMS

_MOST_LINES = 24
_LAST_LINES = 3
_WIDTH = 300
_GAP = "[...]"

_LOGS = [ecosystem.logs for ecosystem in ECOSYSTEMS]


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(filter(None, patterns)))


# TAP and image builders also put a prefix before the lines of another program.
_PREFIX = re.compile(rf"^({_any_of(*(log.prefix for log in _LOGS)).pattern}|#(\d+ [\d.]+)?)(?= |$)")
_NOISE = _any_of(r"^\s*$|The storage 'driver' option must be set", *(log.noise for log in _LOGS))
# The sandbox's hints, when they stand before a log.
_HINT = re.compile(r"It (was stopped at|asked for|ran out of|tried to reach) ")
_PASSED = re.compile(r"^\s*([✓✔√]|ok \d|PASS\b|Subtest: )| \.\.\. ok$| PASSED\b")

# Where a test runner starts to report failures, the surest first. What the tests log before that is often expected.
_REPORTS = (
    _any_of(*(log.failures_heading for log in _LOGS)),
    _any_of(r"^\s*not ok\b(?!.*# (TODO|SKIP))", *(log.failed_test for log in _LOGS)),
)
_EXCEPTION = re.compile(
    r"^\s*([\w.]*(Error|Exception)( \[\w+\])?:|[a-z_][\w.]*\.[A-Z]\w+: |error: [|'\"]|'test failed'|expect\(.*\)\.)"
)
_FATAL = _any_of(r"^Segmentation fault|coverage.* (threshold|not reached)", *(log.fatal for log in _LOGS))
# A line that gives a cause, the surest first.
_CAUSES = (
    _any_of(*(log.marked_cause for log in _LOGS)),
    _any_of(
        r":\d+(:\d+)?: (fatal )?error:|undefined reference to|\bld: cannot find", *(log.compile_error for log in _LOGS)
    ),
    _EXCEPTION,
    _any_of(r": (command )?not found", *(log.install_error for log in _LOGS)),
    re.compile(r"^\s*(FAIL\b|✗|×)|\b\w*Error\b[:\] ]|\berror\b[: ]|ERR[!_]"),  # noqa: RUF001
)
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")


def failing_lines(output: str) -> str:
    """The first failure with its cause, or else the end of the log. A gap between the lines is marked."""
    lines = [line.rstrip()[:_WIDTH] for line in output.splitlines()]
    lines = [line for line in lines if not (_NOISE.search(line) or _NOISE.search(_PREFIX.sub("", line)))]
    chosen: set[int] = set()
    for number in _by_importance(lines):
        if 0 <= number < len(lines):
            chosen.add(number)
        if len(chosen) == _MOST_LINES:
            break
    shown: list[str] = []
    for number in sorted(chosen):
        if shown and number - 1 not in chosen:
            shown.append(_GAP)
        shown.append(lines[number])
    return "\n".join(shown)


def _by_importance(lines: list[str]) -> Iterator[int]:
    """The numbers of the lines to show, the most telling first. Some come twice, or are out of range."""
    yield from range(len(list(takewhile(_HINT.match, lines))))
    bare = ["" if _PASSED.search(text) else text for text in (_PREFIX.sub("", line) for line in lines)]
    report = _first(_REPORTS, bare, range(len(lines)))
    causes = _causes(bare, report)
    if report is not None:
        yield from range(report, report + 3)
    for cause in causes:
        yield from range(cause - 3, cause + 5)
    if report is None:
        yield from _ending(bare)
    start = next(iter(causes), None) if report is None else report
    if start is None:
        start = _first(_CAUSES, lines, range(len(lines)))
    start = len(lines) if start is None else start - 1
    yield from range(start, len(lines))
    yield from reversed(range(start))


def _ending(lines: list[str]) -> Iterator[int]:
    """Where no test runner reports a failure, the first error may be one that was logged before the fatal one."""
    for pattern in (_FATAL, _EXCEPTION):
        if (last := _first([pattern], lines, range(len(lines) - 1, -1, -1))) is not None:
            yield from (last, last + 1)
    yield from range(len(lines) - _LAST_LINES, len(lines))


def _causes(lines: list[str], report: int | None) -> list[int]:
    """The line that explains the first failure and, if that exception led to others, the last of those."""
    end = len(lines) if report is None else _next_failure(lines, report)
    first = _first(_CAUSES, lines, range(report or 0, end))
    if report is not None and (first is None or "'test failed'" in lines[first]):
        # When a test file crashes, its runner may say only that, some way after the crash's own output.
        earliest = _first(_REPORTS[1:], lines, range(report))
        first = _first(_CAUSES, lines, range((report if earliest is None else earliest), -1, -1))
    if first is None:
        return []
    chained = [number for number in range(first, end) if _CHAINED.search(lines[number])]
    last = _first(_CAUSES, lines, range(chained[-1], end)) if chained else None
    return [first] if last is None else [first, last]


def _next_failure(lines: list[str], report: int) -> int:
    """Where the report of the first failure ends. A heading for all failures may stand right above it."""
    following = _first(_REPORTS[1:], lines, range(report + 3, len(lines)))
    return len(lines) if following is None else following


def _first(patterns: Sequence[re.Pattern[str]], lines: list[str], numbers: range) -> int | None:
    """The first of these lines that matches the first pattern that any of them matches."""
    return next((number for pattern in patterns for number in numbers if pattern.search(lines[number])), None)

"""Picks from a long log the lines that say why it failed."""

import re

_MOST_LINES = 24
_FAILURE = re.compile(
    r"^\s*(FAIL\b|✗|×)|\b\w*Error\b[:\] ]|\berror\b[: ]|ERR!|: not found"  # noqa: RUF001
)
_SUMMARY = re.compile(r"^\s*(not ok\b|✖|● (?!Console)|\d+ failing|(FAIL|ERROR): \w+ \(|=+ short test summary)")
_NOISE = re.compile(
    r"^\s*$|^\s+at .*(node_modules/|observe\.cjs)|\bnode:[\w/]+:\d+:\d+\)?$|^npm (warn|WARN|notice)|Log files were not"
    r"|The storage 'driver' option must be set"
)


def failing_lines(output: str) -> str:
    lines = [line.rstrip()[:300] for line in output.splitlines() if not _NOISE.search(line[:300])]
    starts = (n for pattern in (_SUMMARY, _FAILURE) for n, line in enumerate(lines) if pattern.search(line))
    first = next(starts, len(lines))
    start = max(0, min(first - 1, len(lines) - _MOST_LINES))
    return "\n".join(lines[start : start + _MOST_LINES])

"""The number of open findings over time."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import NamedTuple

from codegenie.errors import Exit
from codegenie.fleet.packages import HISTORY
from codegenie.fleet.recorded import Run

_POINTS = 120
_PAUSE = 600  # seconds; first reads that lie closer together are those of one run

Counts = list[tuple[float, int]]
"""One repository's open findings from each time on, in the order of time."""


class Point(NamedTuple):
    time: datetime
    open: int
    repos: int  # those that had been read by then


def counted_by_runs(scans: Iterable[Run]) -> Counts:
    """A run that read only a part cannot show that a finding has gone."""
    counts: Counts = []
    for run in scans:
        is_partial = run.summary.excluded or (run.summary.exit_code == Exit.BAD_INPUT and run.summary.unchecked != 0)
        counts.append((run.started.timestamp(), max(run.open, counts[-1][1]) if is_partial and counts else run.open))
    return counts


def counted_by_packages(first: float, changes: Mapping[float, int], last: int) -> Counts:
    """From the first reading on. `changes` has how many findings came or went at each time, and ends at `last`."""
    times = sorted({first, *changes})
    totals = list(accumulate(changes.get(time, 0) for time in times))
    return [(time, total + last - totals[-1]) for time, total in zip(times, totals, strict=True)]


def summed(repos: Sequence[Counts], now: datetime) -> list[Point]:
    """At even steps, from the first reads or the start of what is remembered, up to now."""
    if not any(repos):
        return []
    end = now.timestamp()
    start = min(max(_start(repos), end - HISTORY.total_seconds()), end)
    times = [start + (end - start) * step / _POINTS for step in range(_POINTS + 1)]
    findings, read = [0] * len(times), [0] * len(times)
    for counts in repos:
        before = None
        for time, count in counts:
            step = min(bisect_left(times, time), _POINTS)
            findings[step] += count - (before or 0)
            read[step] += before is None
            before = count
    totals = zip(times, accumulate(findings), accumulate(read), strict=True)
    return [Point(datetime.fromtimestamp(time, UTC), open, number) for time, open, number in totals]


def _start(repos: Sequence[Counts]) -> float:
    """The end of the first run, during which the total rises only because repositories become known."""
    start, *firsts = sorted(counts[0][0] for counts in repos if counts)
    changes = (time for counts in repos for time, count in counts if count != counts[0][1])
    first_change = min(changes, default=float("inf"))
    for first in firsts:
        if first - start > _PAUSE or first >= first_change:
            break
        start = first
    return start

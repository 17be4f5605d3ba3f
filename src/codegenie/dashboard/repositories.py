"""The portfolio, a fleet's run, and one fix."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from codegenie.dashboard.page import ROWS, NotFound, Page, PageRequest
from codegenie.fleet import portfolio as fleet
from codegenie.fleet import results
from codegenie.fleet.run import Finished
from codegenie.fleet.state import Standing, State, standing_of
from codegenie.ledger.events import Event
from codegenie.tasks.record import FIX, Summary

_RUNS = 10


class _Line(NamedTuple):
    """One repository and task in a table."""

    repo: str
    event: Event
    task: str
    reason: str | None
    standing: Standing


def portfolio(visit: PageRequest) -> Page:
    names = list(islice(visit.ledger.subjects(FIX, visit.query.get("after", "")), ROWS + 1))
    runs = [(event, event.read(Finished)) for event in visit.ledger.newest(results.FINISHED, _RUNS)]
    values = {
        "fixes": [line for name in names[:ROWS] for line in _latest(visit, name)],
        "after": names[ROWS - 1] if names[ROWS:] else None,
        "runs": runs,
        "summary": _summary(visit, runs[0][1]) if runs else None,
    }
    return Page("portfolio", "Portfolio", values)


def fleet_run(visit: PageRequest, run: str) -> Page:
    if not (events := visit.ledger.of_run(run, results.FINISHED)):
        raise NotFound(f"No fleet run {run} has finished.")
    summary = _summary(visit, events[-1].read(Finished))
    return Page("fleet", f"Fleet run {run}", {"event": events[-1], "summary": summary})


def fix(visit: PageRequest, seq: str) -> Page:
    if not ((event := visit.ledger.at(int(seq))) and event.kind == FIX):
        raise NotFound(f"Event {seq} is not a run of fix.")
    summary = event.read(Summary)
    patch = visit.store.get(summary.patch or "")
    values = {
        "event": event,
        "fix": summary,
        "standing": standing_of(summary),
        "report": visit.stored(summary.report),
        "patch": patch and patch.decode(errors="replace"),
        "others": [_line(other) for other in visit.ledger.latest(FIX, event.subject, _RUNS) if other != event],
    }
    return Page("fix", event.subject, values)


def _summary(visit: PageRequest, run: Finished) -> fleet.Summary | None:
    """Each row's state comes from its event, as on the other pages."""
    if not (data := visit.store.get(run.summary)):
        return None
    summary = msgspec.json.decode(data, type=fleet.Summary)
    for number, row in enumerate(summary.repos):
        if fix := results.fix_at(visit.ledger, row.event):
            summary.repos[number] = row.with_fix(fix)
        elif row.status == "failed":
            row.state = State.FAILED
    return summary


def _latest(visit: PageRequest, name: str) -> Iterator[_Line]:
    """For each task that has been run on it lately. A fleet may since have passed it over."""
    lines = map(_line, reversed(visit.ledger.latest(FIX, name, _RUNS)))
    for line in {line.task: line for line in lines}.values():
        event = results.last(visit.ledger, line.task, name)
        if event and event.time > line.event.time and (result := event.read(results.Result)).status == "skipped":
            yield _Line(name, event, line.task, result.reason, Standing(state=State.PASSED_OVER))
        else:
            yield line


def _line(event: Event) -> _Line:
    summary = event.read(Summary)
    return _Line(event.subject, event, summary.task, summary.reason, standing_of(summary))

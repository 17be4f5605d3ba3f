"""The portfolio, a fleet's run, and one fix."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from codegenie.dashboard.page import ROWS, NotFound, PageRequest, render
from codegenie.fleet import portfolio as fleet
from codegenie.fleet import results
from codegenie.fleet.run import FinishedFleetRun
from codegenie.fleet.state import Standing, State, standing_of
from codegenie.ledger.events import Event
from codegenie.tasks.record import FIX, Summary

_RUNS = 10


class _FixLine(NamedTuple):
    """One repository and task in a table."""

    repo: str
    event: Event
    task: str
    reason: str | None
    standing: Standing


def portfolio(request: PageRequest) -> str:
    names = list(islice(request.ledger.subjects(FIX, request.query.get("after", "")), ROWS + 1))
    runs = [(event, event.read(FinishedFleetRun)) for event in request.ledger.newest(results.FINISHED, _RUNS)]
    fixes = [line for name in names[:ROWS] for line in _latest(request, name)]
    after = names[ROWS - 1] if len(names) > ROWS else None
    summary = _summary(request, runs[0][1]) if runs else None
    return render("portfolio", "Portfolio", fixes=fixes, after=after, runs=runs, summary=summary)


def fleet_run(request: PageRequest, run: str) -> str:
    if not (events := request.ledger.of_run(run, results.FINISHED)):
        raise NotFound(f"No fleet run {run} has finished.")
    summary = _summary(request, events[-1].read(FinishedFleetRun))
    return render("fleet", f"Fleet run {run}", event=events[-1], summary=summary)


def fix(request: PageRequest, seq: str) -> str:
    if not ((event := request.ledger.at(int(seq))) and event.kind == FIX):
        raise NotFound(f"Event {seq} is not a run of fix.")
    summary = event.read(Summary)
    patch, report = request.store.get(summary.patch or ""), request.store.get(summary.report or "")
    return render(
        "fix",
        event.subject,
        event=event,
        fix=summary,
        standing=standing_of(summary),
        report=msgspec.json.decode(report) if report else None,
        patch=patch and patch.decode(errors="replace"),
        others=[_line(other) for other in request.ledger.latest(FIX, event.subject, _RUNS) if other != event],
    )


def _summary(request: PageRequest, run: FinishedFleetRun) -> fleet.FleetSummary | None:
    """A fleet run's stored summary, with each row's state taken from its event, as on the other pages."""
    if not (data := request.store.get(run.summary)):
        return None
    summary = msgspec.json.decode(data, type=fleet.FleetSummary)

    def current(row: fleet.RepoRow) -> fleet.RepoRow:
        if fix := results.fix_at(request.ledger, row.event):
            return row.with_fix(fix)
        return msgspec.structs.replace(row, state=State.FAILED) if row.status == "failed" else row

    return msgspec.structs.replace(summary, repos=list(map(current, summary.repos)))


def _latest(request: PageRequest, name: str) -> Iterator[_FixLine]:
    """A repository's latest fix for each task, unless a fleet has since passed the repository over."""
    lines = map(_line, reversed(request.ledger.latest(FIX, name, _RUNS)))
    for line in {line.task: line for line in lines}.values():
        event = results.last(request.ledger, line.task, name)
        if event and event.time > line.event.time and (result := event.read(results.StoredResult)).status == "skipped":
            yield _FixLine(name, event, line.task, result.reason, Standing(state=State.PASSED_OVER))
        else:
            yield line


def _line(event: Event) -> _FixLine:
    summary = event.read(Summary)
    return _FixLine(event.subject, event, summary.task, summary.reason, standing_of(summary))

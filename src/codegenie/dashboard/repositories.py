"""The portfolio, a fleet's run, and one fix."""

from collections.abc import Iterable
from itertools import islice

from codegenie.dashboard.visit import ROWS, NotFound, Page, Visit
from codegenie.fleet import results
from codegenie.fleet.run import Finished
from codegenie.ledger.events import Event
from codegenie.tasks.record import FIX, Summary

_RUNS = 10


def portfolio(visit: Visit) -> Page:
    names = list(islice(visit.ledger.subjects(FIX, visit.query.get("after", "")), ROWS + 1))
    runs = [(event, event.read(Finished)) for event in visit.ledger.newest(results.FINISHED, _RUNS)]
    values = {
        "fixes": [fix for name in names[:ROWS] for fix in _latest(visit, name)],
        "after": names[ROWS - 1] if names[ROWS:] else None,
        "runs": runs,
        "summary": visit.stored(runs[0][1].summary) if runs else None,
    }
    return Page("portfolio", "Portfolio", values)


def fleet_run(visit: Visit, run: str) -> Page:
    if not (events := visit.ledger.of_run(run, results.FINISHED)):
        raise NotFound(f"No fleet run {run} has finished.")
    summary = visit.stored(events[-1].read(Finished).summary)
    return Page("fleet", f"Fleet run {run}", {"event": events[-1], "summary": summary})


def fix(visit: Visit, seq: str) -> Page:
    if not ((event := visit.ledger.at(int(seq))) and event.kind == FIX):
        raise NotFound(f"Event {seq} is not a run of fix.")
    summary = event.read(Summary)
    patch = visit.store.get(summary.patch or "")
    values = {
        "event": event,
        "fix": summary,
        "report": visit.stored(summary.report),
        "patch": patch and patch.decode(errors="replace"),
        "others": [_fix(other) for other in visit.ledger.latest(FIX, event.subject, _RUNS) if other != event],
    }
    return Page("fix", event.subject, values)


def _latest(visit: Visit, name: str) -> Iterable[tuple[Event, Summary]]:
    """For each task that has been run on it lately."""
    fixes = map(_fix, reversed(visit.ledger.latest(FIX, name, _RUNS)))
    return {summary.task: (event, summary) for event, summary in fixes}.values()


def _fix(event: Event) -> tuple[Event, Summary]:
    return event, event.read(Summary)

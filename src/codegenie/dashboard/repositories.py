"""What one run did: a fleet's, or a fix."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from codegenie.dashboard.page import NotFound, PageRequest
from codegenie.errors import BadInput
from codegenie.fleet import portfolio as fleet
from codegenie.fleet import results
from codegenie.fleet.recorded import read_sound
from codegenie.fleet.run import FinishedFleetRun
from codegenie.fleet.state import Standing, State, standing_of
from codegenie.ledger.events import Event, Ledger
from codegenie.tasks.record import FIX, Summary

_RUNS = 10


class FixLine(NamedTuple):
    """One run of `fix` in a table."""

    event: Event
    task: str
    reason: str | None
    standing: Standing


def fleet_run(request: PageRequest, run: str) -> str:
    if not (events := request.ledger.of_run(run, results.FINISHED)):
        raise NotFound(f"No fleet run {run} has finished.")
    summary = _summary(request, events[-1].read(FinishedFleetRun))
    return request.render(
        "fleet",
        f"Fleet run {run}",
        event=events[-1],
        summary=summary,
        repos=request.rows(summary.repos if summary else [], name="repositories"),
        advisories=request.rows(summary.advisories if summary else [], name="advisories"),
        fixes={row.repo: row.event for row in summary.repos} if summary else {},
    )


def fix(request: PageRequest, seq: str) -> str:
    if not ((event := request.ledger.at(int(seq))) and event.kind == FIX):
        raise NotFound(f"Event {seq} is not a run of fix.")
    summary = event.read(Summary)
    patch, report = request.store.get(summary.patch or ""), request.store.get(summary.report or "")
    repo = request.overview.by_subject.get(event.subject)
    others = [other for other in repo.events if other != event.seq] if repo else []
    return request.render(
        "fix",
        event.subject,
        event=event,
        fix=summary,
        standing=standing_of(summary),
        report=msgspec.json.decode(report) if report else None,
        patch=patch and patch.decode(errors="replace"),
        others=fix_lines(request.ledger, others[:_RUNS]),
        is_known=repo is not None,
        has_more=len(others) > _RUNS,
    )


def _summary(request: PageRequest, run: FinishedFleetRun) -> fleet.FleetSummary | None:
    """A fleet run's stored summary, with each row's state taken from its event, as on the other pages."""
    if not (data := request.store.get(run.summary)):
        return None
    summary = msgspec.json.decode(data, type=fleet.FleetSummary)

    def current(row: fleet.RepoRow) -> fleet.RepoRow:
        try:
            if fix := results.fix_at(request.ledger, row.event):
                return row.with_fix(fix)
        except BadInput as error:
            return msgspec.structs.replace(row, reason=str(error), event=None)
        return msgspec.structs.replace(row, state=State.FAILED) if row.status == "failed" else row

    return msgspec.structs.replace(summary, repos=list(map(current, summary.repos)))


def fix_lines(ledger: Ledger, events: Iterable[int]) -> list[FixLine]:
    lines = []
    for event in filter(None, map(ledger.at, events)):
        if sound := read_sound(event, Summary):
            lines.append(FixLine(event, sound[1].task, sound[1].reason, standing_of(sound[1])))
        else:
            lines.append(FixLine(event, "", f"event {event.seq} is damaged", Standing(state=State.FAILED)))
    return lines

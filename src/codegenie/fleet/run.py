"""Submits a run's jobs, a few at a time, and records each result as it comes."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

import msgspec

from codegenie.config import FixSettings
from codegenie.errors import Exit
from codegenie.fleet import feedback, render, results
from codegenie.fleet.job import Done, Job
from codegenie.fleet.listing import Listed, Listing
from codegenie.fleet.machine import Machine
from codegenie.fleet.portfolio import Portfolio, Row, Summary
from codegenie.fleet.results import Result
from codegenie.fleet.state import State
from codegenie.ledger import reviews
from codegenie.ledger.memory import Memory, digest
from codegenie.ledger.store import Store
from codegenie.sandbox.host import end_tools
from codegenie.tasks.options import Options

Submit = Callable[[Job], "Future[Done]"]

_UNCHANGED = "nothing has changed since its last run"


@dataclass(frozen=True)
class Request:
    listing: Listing
    flags: Options  # those for the machine are left at their defaults
    settings: FixSettings
    jobs: int
    force: bool
    push: bool


class Finished(msgspec.Struct):
    task: str
    counts: dict[str, int]
    summary: str  # its digest in the store


@contextmanager
def local_pool(machine: Machine) -> Iterator[Submit]:
    cancelled = threading.Event()
    try:
        yield lambda job: machine.start(job, cancelled)
    finally:
        cancelled.set()
        end_tools()


class Run:
    def __init__(self, memory: Memory, store: Store, request: Request, say: Callable[[str], None]) -> None:
        self._memory, self._store, self._request, self._say = memory, store, request, say
        self._ledger, self._task, self._portfolio = memory.ledger, request.flags.task, Portfolio()
        asked = [[each.subject for each in request.listing.repos], request.flags, request.force, request.push]
        self.id = results.start(self._ledger, digest(msgspec.json.encode(asked, order="sorted").decode())[:16])
        self._rows: dict[Listed, Row] = {}
        self._dry_jobs = 0
        self.results: dict[str, Result] = {}  # by a row's `repo`

    def carry_out(self, submit: Submit) -> Summary:
        request, running = self._request, dict[Future[Done], tuple[Listed, Job]]()
        waiting = iter(request.listing.repos)
        while True:
            for listed in islice(waiting, request.jobs - len(running)):
                job = self._job(listed)
                running[submit(job)] = listed, job
            if not running:
                break
            # A signal that the kernel gives to a job's thread does not wake this one, where Python handles it.
            for future in wait(running, timeout=0.25, return_when=FIRST_COMPLETED).done:
                self._record(*running.pop(future), future.result())
        rows = [self._rows[each] for each in request.listing.repos]
        dry_run = request.flags.dry_run or (bool(rows) and self._dry_jobs == len(rows))
        summary = self._portfolio.summary(self.id, self._task, dry_run, rows, request.listing)
        summary.warnings = [*summary.warnings, *self._not_pushed()]
        counts = {status: sum(row.status == status for row in rows) for status in ("done", "skipped", "failed")}
        finished = Finished(self._task, dict(counts), self._store.put(msgspec.json.encode(summary)))
        self._ledger.append(results.FINISHED, self.id, self._task, finished)
        return summary

    def _not_pushed(self) -> Iterator[str]:
        checkouts = sum(bool(row.branch) for listed, row in self._rows.items() if not listed.is_url)
        if checkouts and self._request.push and not self._request.flags.open_pr:
            yield (
                f"--push applies only to URLs, so the branch stays in {render.repositories(checkouts)} listed by path. "
                "Push it from there, or pass --open-pr."
            )

    def _job(self, listed: Listed) -> Job:
        request, event = self._request, results.last(self._ledger, self._task, listed.subject)
        last = event.read(Result) if event and (event.run == self.id or not request.force) else None
        return Job(
            run=self.id,
            repo=listed.repo,
            is_url=listed.is_url,
            flags=request.flags,
            push=request.push,
            settings=request.settings,
            live_set=self._memory.live_set(),
            follows=event.id if event else "",
            skip_at=(last.commit, last.basis) if last and last.stands(self._store, datetime.now(UTC)) else None,
            opted_out=bool(last and last.status == "skipped"),
            closed=last.closed if last else [],
            branches=last.branches if last else [],
            seen=reviews.seen(self._ledger, listed.subject) if request.flags.open_pr else [],
        )

    def _record(self, listed: Listed, job: Job, done: Done) -> None:
        if done.unchanged:
            result = self._ledger.with_id(job.follows).read(Result)
            notes = feedback.keep(self._memory, listed.subject, done.heard) if job.flags.open_pr else []
            reason = result.reason if result.event is None else "; ".join(filter(None, [_UNCHANGED, result.reason]))
            row = Row(repo=listed.name, status="skipped", reason=reason, exit_code=result.exit_code)
        else:
            result, notes = results.keep(self._memory, self._store, job, listed.subject, done)
            row = Row(repo=listed.name, status=done.status, reason=done.reason, exit_code=done.exit_code)
        report = self._store.get(result.report or "")
        if result.report and not report:
            row.status, row.state, row.exit_code = "failed", State.FAILED, Exit.UNAVAILABLE
            row.reason = "its result has left the cache; run again"
        elif fix := results.fix_at(self._ledger, result.event):
            row = row.with_fix(fix)
            row.event, row.needs_push = result.event, job.needs_push
        row.pushed = done.pushed
        if report:
            self._portfolio.add(row, report)
        if job.dry_run:
            self._dry_jobs += 1
        self._rows[listed], self.results[listed.name] = row, result
        self._say(f"{len(self._rows)}/{len(self._request.listing.repos)} {render.ending(row)}")
        for note in notes:
            self._say(note)

"""Submits a run's jobs, a few at a time, and records each result as it comes."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from codegenie.config import FixSettings
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import Exit
from codegenie.fleet import render, results
from codegenie.fleet.job import Job, JobResult
from codegenie.fleet.listing import ListedRepo, Listing, PassedOver
from codegenie.fleet.machine import Machine
from codegenie.fleet.packages import Fix, PackageStore
from codegenie.fleet.portfolio import Findings, FleetSummary, Portfolio, RepoRow
from codegenie.fleet.recorded import key_of
from codegenie.fleet.results import StoredResult
from codegenie.fleet.state import State
from codegenie.ledger import reviews
from codegenie.ledger.events import Ledger
from codegenie.ledger.memory import Memory, digest
from codegenie.ledger.store import Store
from codegenie.repo.branches import side_branch
from codegenie.sandbox.host import end_tools
from codegenie.scan.render import repositories
from codegenie.tasks.options import Options
from codegenie.tasks.vuln.moves import Reason

Submit = Callable[[Job], "Future[JobResult]"]

_UNCHANGED = "nothing has changed since its last run"


@dataclass(frozen=True)
class FleetRequest:
    listing: Listing
    options: Options  # those for the machine are left at their defaults
    settings: FixSettings
    jobs: int
    force: bool
    push: bool


class FinishedFleetRun(msgspec.Struct):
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


def run_fleet(
    request: FleetRequest,
    memory: Memory,
    store: Store,
    packages: PackageStore,
    submit: Submit,
    say: Callable[[str], None],
) -> tuple[FleetSummary, list[StoredResult]]:
    """Returns the run's summary, and the result behind each of its rows."""
    repos, task = request.listing.repos, request.options.task
    asked = [[each.subject for each in repos], request.options, request.force, request.push]
    run = results.start(memory.ledger, digest(msgspec.json.encode(asked, order="sorted").decode())[:16])
    if task == VULN_REMEDIATION.name:
        packages.note_unlisted(request.listing.unlisted)
    waiting, running = iter(repos), dict[Future[JobResult], tuple[ListedRepo, Job]]()
    portfolio, rows, stored, all_dry = Portfolio(), dict[ListedRepo, RepoRow](), {}, bool(repos)
    while len(rows) < len(repos):
        for listed in islice(waiting, request.jobs - len(running)):
            job = _job(request, run, listed, memory, store, packages)
            running[submit(job)] = listed, job
        # A signal that the kernel gives to a job's thread does not wake this one, where Python handles it.
        for future in wait(running, timeout=0.25, return_when=FIRST_COMPLETED).done:
            (listed, job), done = running.pop(future), future.result()
            stored[listed], notes = results.keep(memory, store, job, listed.subject, done)
            data = store.get(stored[listed].report or "")
            report = msgspec.json.decode(data, type=Findings) if data else None
            rows[listed] = _row(memory.ledger, listed, job, done, stored[listed], bool(report))
            if task == VULN_REMEDIATION.name:
                _store_packages(packages, listed, done, rows[listed], report)
            if report:
                rows[listed] = msgspec.structs.replace(rows[listed], waiting=report.waiting)
                portfolio.add(rows[listed], report)
            all_dry = all_dry and job.dry_run
            for line in (f"{len(rows)}/{len(repos)} {render.progress_line(rows[listed])}", *notes):
                say(line)
    summary = _summary(request, run, portfolio, [rows[each] for each in repos], request.options.dry_run or all_dry)
    counts = {status: sum(row.status == status for row in summary.repos) for status in ("done", "skipped", "failed")}
    finished = FinishedFleetRun(task, counts, store.put(msgspec.json.encode(summary)))
    memory.ledger.append(results.FINISHED, run, task, finished)
    return summary, [stored[each] for each in repos]


def _job(
    request: FleetRequest, run: str, listed: ListedRepo, memory: Memory, store: Store, packages: PackageStore
) -> Job:
    event = results.last(memory.ledger, request.options.task, listed.subject)
    last = event.read(StoredResult) if event and (event.run == run or not request.force) else None
    stored, has_findings = packages.repo(listed.subject), request.options.task == VULN_REMEDIATION.name
    if has_findings and last and last.status == "done" and (stored is None or stored.failure):
        last = msgspec.structs.replace(last, basis="")  # it must run, for `fleet find` to know its packages
    return Job(
        run=run,
        repo=listed.repo,
        is_url=listed.is_url,
        options=request.options,
        push=request.push,
        settings=request.settings,
        live_set=memory.live_set(),
        follows=event.id if event else "",
        skip_at=(last.commit, last.basis) if last and last.stands(store, datetime.now(UTC)) else None,
        opted_out=bool(last and last.status == "skipped"),
        closed=last.closed if last else [],
        branches=last.branches if last else [],
        seen=reviews.seen(memory.ledger, listed.subject) if request.options.open_pr else [],
    )


def _store_packages(
    packages: PackageStore, listed: ListedRepo, done: JobResult, row: RepoRow, findings: Findings | None
) -> None:
    if done.reading:
        packages.put(listed.subject, listed.name, done.reading, min(done.time, datetime.now(UTC)))
    if done.reading or done.unchanged:
        packages.note_side_branch(listed.subject, None if listed.is_url else side_branch(Path(listed.repo)))
    else:
        packages.fail(listed.subject, listed.name, done.reason or "its packages did not arrive from the worker")
    if findings and not row.dry_run:
        _store_fixes(packages, listed.subject, row, findings)


def _store_fixes(packages: PackageStore, subject: str, row: RepoRow, findings: Findings) -> None:
    left = [finding for finding in findings.remaining if finding.reason != Reason.NOT_SELECTED]
    keys = (list(map(key_of, each)) for each in (findings.fixed if row.fixed else [], left))
    packages.note_fixes(subject, Fix(row.branch, None), *keys)
    releases = {each.name for each in findings.release_branches}
    unfixed = set(map(key_of, left))
    for pull in reversed(findings.pull_requests):
        if pull.base not in releases and not pull.draft:
            fixed = [key for key in map(key_of, pull.findings) if key not in unfixed]
            packages.note_fixes(subject, Fix(pull.branch, pull.url), fixed, [])


def _row(
    ledger: Ledger, listed: ListedRepo, job: Job, done: JobResult, stored: StoredResult, has_report: bool
) -> RepoRow:
    row = partial(RepoRow, repo=listed.name, pushed=done.pushed)
    if stored.report and not has_report:
        lost = "its result has left the cache; run again"
        return row(status="failed", state=State.FAILED, reason=lost, exit_code=Exit.UNAVAILABLE)
    reason, exit_code = done.reason, done.exit_code
    if done.unchanged:
        reason = stored.reason if stored.event is None else "; ".join(filter(None, [_UNCHANGED, stored.reason]))
        exit_code = stored.exit_code
    row = partial(row, status=done.status, reason=reason, exit_code=exit_code)
    fix = results.fix_at(ledger, stored.event)
    return row(event=stored.event, needs_push=job.needs_push).with_fix(fix) if fix else row()


def _summary(request: FleetRequest, run: str, portfolio: Portfolio, rows: list[RepoRow], dry_run: bool) -> FleetSummary:
    listing, warnings = request.listing, list(request.listing.warnings)
    checkouts = sum(bool(row.branch) for listed, row in zip(listing.repos, rows, strict=True) if not listed.is_url)
    if checkouts and request.push and not request.options.open_pr:
        warnings.append(
            f"--push applies only to URLs, so the branch stays in {repositories(checkouts)} listed by path. "
            "Push it from there, or pass --open-pr."
        )
    skipped = [PassedOver(row.repo, str(row.reason)) for row in rows if row.state == State.PASSED_OVER]
    return FleetSummary(
        run_id=run,
        task=request.options.task,
        dry_run=dry_run,
        advisories=portfolio.advisories(dry_run),
        blocked=portfolio.blocked(),
        passed_over=listing.passed_over + skipped,
        warnings=warnings,
        exit_code=max([Exit.SOMETHING_LEFT if listing.hidden else Exit.DONE, *(row.exit_code for row in rows)]),
        repos=rows,
    )

"""A fleet's runs and results in the ledger. They are also what lets a repository be skipped."""

from datetime import UTC, datetime, timedelta

import msgspec

from codegenie.errors import Exit
from codegenie.fleet import feedback
from codegenie.fleet.job import Branch, Done, Gathered, Job, Status
from codegenie.ledger import episodes
from codegenie.ledger.events import Event, Ledger, new_run_id
from codegenie.ledger.memory import Memory
from codegenie.ledger.store import Store
from codegenie.secrets.redact import short
from codegenie.tasks import record

STARTED, RESULT, FINISHED = "fleet.started", "fleet.result", "fleet.finished"
_FRESH = timedelta(days=1)  # releases appear


class Result(msgspec.Struct, frozen=True):
    status: Status
    reason: str | None
    exit_code: Exit
    commit: str
    basis: str
    time: datetime
    report: str | None  # its digest in the store
    gathered: Gathered | None
    event: int | None  # the place of its `fix` event
    closed: list[int] = []
    branches: list[Branch] = []
    has_ignores: bool = False

    def stands(self, store: Store, now: datetime) -> bool:
        """As far as the ledger can tell. The machine that does the work looks at the repository."""
        if self.status == "failed" or not timedelta(0) <= now - self.time < _FRESH:
            return False
        if self.has_ignores and self.time.date() != now.date():  # an ignore lapses at the start of a day
            return False
        return self.report is None or store.get(self.report) is not None


def start(ledger: Ledger, request: str) -> str:
    """The id of a new run, or of the last one like it if that did not end, so that Temporal's work is found again."""
    with ledger.transaction():
        last = ledger.latest(STARTED, request, 1)
        is_recent = last and datetime.now(UTC) - datetime.fromisoformat(last[0].time) < _FRESH
        if is_recent and not ledger.of_run(last[0].run, FINISHED):
            return last[0].run
        return ledger.append(STARTED, new_run_id(), request, {}).run


def last(ledger: Ledger, task: str, repo: str) -> Event | None:
    return next(iter(ledger.latest(RESULT, f"{task} {repo}", 1)), None)


def fix_at(ledger: Ledger, seq: int | None) -> record.Summary | None:
    event = ledger.at(seq) if seq else None
    return event.read(record.Summary) if event and event.kind == record.FIX else None


def keep(memory: Memory, store: Store, job: Job, repo: str, done: Done) -> tuple[Result, list[str]]:
    """All in one transaction. Also returns what to tell the user."""
    run, task = job.run, job.flags.task
    ledger, reason = memory.ledger, done.reason and short(done.reason.partition("\n")[0], 400)
    summary = done.summary or record.Summary(
        outcome="failed", exit_code=done.exit_code, reason=reason, dry_run=job.dry_run, commit=done.commit,
        sandbox="", seconds=0, task=task,
    )  # fmt: skip
    summary = msgspec.structs.replace(
        summary,
        report=store.put(msgspec.json.encode(done.report)) if done.report else None,
        patch=store.put(done.patch.encode()) if done.patch else None,
    )
    time = min(done.time, datetime.now(UTC))  # a worker's clock may be ahead
    with ledger.transaction():
        if (event := last(ledger, task, repo)) and event.run == run and event.id != job.follows:
            return event.read(Result), []  # the same command, started twice, has just recorded it
        seq = None if done.status == "skipped" else ledger.append(record.FIX, run, repo, summary).seq
        result = Result(
            done.status,
            reason,
            done.exit_code,
            done.commit,
            done.basis,
            time,
            summary.report,
            done.gathered,
            seq,
            done.closed,
            done.branches,
            bool(summary.ignored),
        )
        ledger.append(RESULT, run, f"{task} {repo}", result)
        retired = [id for subject, episode in done.episodes for id in episodes.record(memory, subject, episode)]
        notes = feedback.keep(memory, repo, done.heard)
    return result, notes + [f"The recipe {id} has done harm again, and is now retired." for id in retired]

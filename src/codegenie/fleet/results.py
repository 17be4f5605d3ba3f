"""A fleet's runs and results in the ledger. A repository is skipped while its last result still stands."""

from datetime import UTC, datetime, timedelta

import msgspec

from codegenie.errors import Exit
from codegenie.fleet.job import GatherSummary, Job, JobResult, Status
from codegenie.forges.feedback import record_feedback
from codegenie.forges.remotes import Branch
from codegenie.ledger.events import Event, Ledger, new_run_id
from codegenie.ledger.memory import Memory
from codegenie.ledger.store import Store
from codegenie.repair.learned import record_episodes
from codegenie.secrets.redact import short
from codegenie.tasks import record

STARTED, RESULT, FINISHED = "fleet.started", "fleet.result", "fleet.finished"
_FRESH = timedelta(days=1)  # releases appear


class StoredResult(msgspec.Struct, frozen=True):
    status: Status
    reason: str | None
    exit_code: Exit
    commit: str
    basis: str
    time: datetime
    report: str | None  # its digest in the store
    gathered: GatherSummary | None
    event: int | None  # the place of its `fix` event
    closed: list[int] = []
    branches: list[Branch] = []
    has_ignores: bool = False

    def stands(self, store: Store, now: datetime) -> bool:
        """Whether the result still holds, as far as the ledger can tell. A worker checks the repository itself."""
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


def keep(memory: Memory, store: Store, job: Job, repo: str, done: JobResult) -> tuple[StoredResult, list[str]]:
    """Records a job's result in one transaction. Returns it as it is stored, and what to tell the user."""
    if done.unchanged:
        notes = record_feedback(memory, repo, done.feedback) if job.options.open_pr else []
        return memory.ledger.with_id(job.follows).read(StoredResult), notes
    run, task = job.run, job.options.task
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
            return event.read(StoredResult), []  # the same command, started twice, has just recorded it
        seq = None if done.status == "skipped" else ledger.append(record.FIX, run, repo, summary).seq
        result = StoredResult(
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
        retirements = record_episodes(memory, done.episodes)
        notes = record_feedback(memory, repo, done.feedback)
    return result, notes + retirements

"""What evaluation writes to the ledger, and how it is found again. The ledger is also the index of both caches."""

from typing import Literal

import msgspec

from codegenie.errors import BadInput, Exit
from codegenie.eval.digests import digest
from codegenie.eval.score import Score
from codegenie.eval.settings import Metric, Split
from codegenie.ledger.events import Ledger

STARTED, ATTEMPT, SCORE, FINISHED = "eval.started", "eval.attempt", "eval.score", "eval.finished"


class Identity(msgspec.Struct, frozen=True):
    id: str
    command: str | None
    mounts: list[str]
    model: str | None
    isolation: str
    parts: dict[str, str]

    def __str__(self) -> str:
        model = f" with {self.model}" if self.model else ""
        return f"{self.id[:10]} ({self.command or 'codegenie fix'}{model}, in {self.isolation})"


class Attempt(msgspec.Struct, frozen=True):
    case: str
    repeat: int
    agent: str
    isolation: str
    cassette: str  # its digest, or "" if none took part
    replayed: bool
    result: str  # this and `log` are in the store
    log: str
    seconds: float
    cost_usd: float


class Scored(msgspec.Struct, frozen=True):
    case: str
    scorer: str
    isolation: str
    score: Score
    reason: str | None
    log: str


class Try(msgspec.Struct, frozen=True):
    """Where the files of one repeat are in the store."""

    result: str
    agent_log: str
    score_log: str | None


class Row(msgspec.Struct, frozen=True):
    """One case in one run, over all its repeats."""

    id: str
    status: Literal["passed", "failed", "error"]
    score: float | None
    agent_cached: bool = False
    score_cached: bool = False
    split: Split | None = None
    tags: tuple[str, ...] = ()
    family: str | None = None
    breakdown: dict[str, float] = {}
    failure_modes: list[str] = []
    metrics: dict[str, float] = {}
    detail: str | None = None
    seconds: float = 0
    cost_usd: float = 0


class CaseState(msgspec.Struct, frozen=True):
    task: str
    answers: str
    split: Split
    family: str | None


class BenchState(msgspec.Struct, frozen=True):
    cases: dict[str, CaseState]
    rubric: str
    checks: str
    thresholds: str
    repeats: int
    metrics: dict[str, Metric]


class Finished(msgspec.Struct, frozen=True):
    run_id: str
    task_class: str
    agent: Identity
    bench: BenchState
    filtered: bool
    cases: list[Row]
    tries: dict[str, list[Try]]
    blocking: list[str]  # of the failure modes seen
    cost_usd: float
    warnings: list[str]
    disturbed: bool  # the agent or the bench changed while it ran
    exit_code: Exit

    @property
    def errors(self) -> list[str]:
        return [row.id for row in self.cases if row.status == "error"]

    @property
    def complete(self) -> bool:
        return not (self.filtered or self.errors or self.disturbed)


def attempt_key(agent: str, case: str, task: str, repeat: int) -> str:
    return digest(agent, case, task, repeat)


def score_key(attempt: Attempt, task: str) -> str:
    return digest(attempt.case, task, attempt.result, attempt.isolation)


def attempts(ledger: Ledger, key: str) -> list[Attempt]:
    return [event.read(Attempt) for event in ledger.about(ATTEMPT, key)]


def scores(ledger: Ledger, key: str) -> list[Scored]:
    return [event.read(Scored) for event in ledger.about(SCORE, key)]


def finished_run(ledger: Ledger, run: str) -> Finished:
    if events := ledger.of_run(run, FINISHED):
        return events[0].read(Finished)
    if ledger.of_run(run, STARTED):
        raise BadInput(f"the run {run} did not finish; run the same command again to resume it")
    raise BadInput(f"{ledger.path} has no run {run}; `codegenie ledger show` lists runs, and `import` brings others'")


def finished_ids(ledger: Ledger, task_class: str) -> list[str]:
    """The newest first."""
    return [e.run for e in reversed(ledger.about(STARTED, task_class)) if ledger.of_run(e.run, FINISHED)]

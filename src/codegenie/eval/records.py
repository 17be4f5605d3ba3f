"""What evaluation writes to the ledger, and how it is found again. The ledger is also the index of both caches."""

import os
import socket
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec

from codegenie.errors import BadInput, Exit
from codegenie.eval.bench import Bench, Case, some
from codegenie.eval.digests import digest
from codegenie.eval.settings import Metric, Name, Split
from codegenie.ledger.events import Ledger, new_run_id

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


class RunStart(msgspec.Struct, frozen=True):
    """The start of a run. A run has another each time that it is resumed."""

    agent: Identity
    request: str  # a digest of the filters and flags
    host: str
    pid: int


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
    programs: str | None = None  # the fingerprint of the system's programs that the agent's command names


class Score(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a rubric may return."""

    passed: bool
    score: Annotated[float, msgspec.Meta(ge=0, le=1)]
    breakdown: dict[str, float] = {}
    failure_modes: list[Name] = []
    metrics: dict[str, float] = {}


class ScoreRecord(msgspec.Struct, frozen=True):
    case: str
    scorer: str
    isolation: str
    score: Score
    reason: str | None
    log: str


class StoredFiles(msgspec.Struct, frozen=True):
    """The digests under which the store holds the files of one repeat."""

    result: str
    agent_log: str
    score_log: str | None


class CaseRow(msgspec.Struct, frozen=True):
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
    """A bench as it was in one run. Its methods say how a later state differs."""

    cases: dict[str, CaseState]
    rubric: str
    checks: str
    thresholds: str
    repeats: int
    metrics: dict[str, Metric]

    @classmethod
    def of(cls, bench: Bench, cases: list[Case]) -> "BenchState":
        states = {c.id: CaseState(c.task, c.answers, c.settings.split, c.settings.family) for c in cases}
        return cls(states, bench.rubric, bench.checks, bench.thresholds, bench.settings.repeats, bench.settings.metrics)

    @property
    def held_out(self) -> dict[str, CaseState]:
        return {name: case for name, case in self.cases.items() if case.split == "held-out"}

    def scoring_changes(self, now: "BenchState") -> Iterator[str]:
        if self.rubric != now.rubric:
            yield "the rubric changed"
        if self.checks != now.checks:
            yield "the checks or advisories changed"
        if self.metrics != now.metrics:
            yield "the metrics changed"
        if self.repeats != now.repeats:
            yield f"repeats went from {self.repeats} to {now.repeats}"

    def evidence_changes(self, now: "BenchState") -> list[str]:
        """The changes that keep an earlier run from counting as evidence for today's bench."""
        return [*_case_changes(self.held_out, now.held_out, "held-out cases"), *self.scoring_changes(now)]

    def all_changes(self, now: "BenchState") -> list[str]:
        thresholds = ["thresholds or severities changed"] if self.thresholds != now.thresholds else []
        return [*_case_changes(self.cases, now.cases, "cases"), *self.scoring_changes(now), *thresholds]


def _case_changes(then: dict[str, CaseState], now: dict[str, CaseState], noun: str) -> Iterator[str]:
    both = sorted(then.keys() & now.keys())
    kinds = {
        "added": sorted(now.keys() - then.keys()),
        "removed": sorted(then.keys() - now.keys()),
        "with another input, instructions or limits": [c for c in both if then[c].task != now[c].task],
        "with other expected files": [c for c in both if then[c].answers != now[c].answers],
        "in another split": [c for c in both if then[c].split != now[c].split],
        "in another family": [c for c in both if then[c].family != now[c].family],
    }
    return (f"{noun} {kind}: {some(names)}" for kind, names in kinds.items() if names)


class FinishedRun(msgspec.Struct, frozen=True):
    run_id: str
    task_class: str
    agent: Identity
    bench: BenchState
    filtered: bool
    cases: list[CaseRow]
    tries: dict[str, list[StoredFiles]]
    blocking: list[str]  # the blocking failure modes that were seen
    cost_usd: float
    warnings: list[str]
    exit_code: Exit
    bench_root: str | None = None  # where a case's input is, to show its diff

    @property
    def errors(self) -> list[str]:
        return [row.id for row in self.cases if row.status == "error"]

    @property
    def complete(self) -> bool:
        return not (self.filtered or self.errors)


def attempt_key(agent: str, case: str, task: str, repeat: int) -> str:
    return digest(agent, case, task, repeat)


def score_key(attempt: Attempt, task: str) -> str:
    return digest(attempt.case, task, attempt.result, attempt.isolation)


def attempts(ledger: Ledger, key: str, run: str | None = None) -> list[Attempt]:
    return [event.read(Attempt) for event in ledger.about(ATTEMPT, key) if run in (None, event.run)]


def scores(ledger: Ledger, key: str, run: str | None = None) -> list[ScoreRecord]:
    return [event.read(ScoreRecord) for event in ledger.about(SCORE, key) if run in (None, event.run)]


def runs(ledger: Ledger, task_class: str) -> dict[str, RunStart]:
    """A bench's runs by id, in order of their latest start, newest first."""
    found: dict[str, RunStart] = {}
    for event in reversed(ledger.about(STARTED, task_class)):
        found.setdefault(event.run, event.read(RunStart))
    return found


def start(ledger: Ledger, task_class: str, agent: Identity, request: str) -> str:
    """Records a start, and returns the run's id. A like run that was killed is resumed, with its work and spend."""
    with ledger.transaction():
        now, run_id = RunStart(agent, request, socket.gethostname(), os.getpid()), new_run_id()
        alike = (
            (run, s) for run, s in runs(ledger, task_class).items() if (s.agent.id, s.request) == (agent.id, request)
        )
        run, last = next(alike, ("", None))
        if last and last.host == now.host and not (ledger.of_run(run, FINISHED) or _is_alive(last.pid)):
            run_id = run
        ledger.append(STARTED, run_id, task_class, now)
    return run_id


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):  # the number may have passed to another user's process
        return False
    return pid != os.getpid()


def finished_run(ledger: Ledger, run: str) -> FinishedRun:
    if events := ledger.of_run(run, FINISHED):
        return events[0].read(FinishedRun)
    if ledger.of_run(run, STARTED):
        raise BadInput(f"the run {run} did not finish; run the same command again to resume it")
    raise BadInput(f"{ledger.path} has no run {run}; `codegenie ledger show` lists runs, and `import` brings others'")


def finished_ids(ledger: Ledger, task_class: str) -> list[str]:
    """The ids of a bench's finished runs, newest first."""
    return [run for run in runs(ledger, task_class) if ledger.of_run(run, FINISHED)]

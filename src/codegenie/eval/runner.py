"""Runs an agent over a bench, several cases at a time, and records the run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from statistics import fmean

from codegenie.config import UserConfig
from codegenie.errors import BadInput, Exit, explain
from codegenie.eval import records
from codegenie.eval.agents import Agent
from codegenie.eval.attempts import Attempts
from codegenie.eval.bench import Bench, Case, Malformed, well_formed
from codegenie.eval.digests import digest
from codegenie.eval.pace import QUICK_CASES_A_CORE, Crowded, Pace
from codegenie.eval.records import Attempt, BenchState, CaseRow, FinishedRun, ScoreRecord, StoredFiles
from codegenie.eval.stages import open_stages
from codegenie.eval.unseen import unseen_files
from codegenie.ledger import spend
from codegenie.ledger.events import open_ledger
from codegenie.ledger.store import open_store
from codegenie.models.control import Mode
from codegenie.models.gateway import account, open_gateway
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Cancelled
from codegenie.sandbox.workers import cores


@dataclass(frozen=True)
class RunRequest:
    bench: Bench
    agent: Agent
    user: UserConfig
    today: date
    jobs: int | None  # None for one a core, or more while the cases are quick
    globs: Sequence[str] = ()
    splits: Sequence[str] = ()
    cache: bool = True
    mode: Mode = "replay"
    max_cost_usd: float | None = None


@dataclass
class _CaseOutcome:
    row: CaseRow
    tries: list[StoredFiles] = field(default_factory=list)
    code: Exit = Exit.DONE


def run(request: RunRequest, progress: Callable[[CaseRow, int], None], say: Callable[[str], None]) -> FinishedRun:
    """Runs the bench. `progress` is called from any thread as each case ends, with its row and the number of cases."""
    bench, agent = request.bench, request.agent
    if missing := bench.missing():
        raise BadInput(missing[0])
    agent.check(bench)
    everything = bench.cases()
    chosen = bench.curated(select(bench, everything, request.globs, request.splits))
    unseen = list(unseen_files(agent.command or "", agent.readable(), well_formed(everything)))
    if not bench.settings.setup and (program := next((each for each in unseen if each.is_program), None)):
        raise BadInput(program.advice())
    identity = agent.identity(bench)
    if agent.model:
        account(agent.model, request.mode, request.max_cost_usd, request.user.models)  # raises before a run starts
    with ExitStack() as stack:
        ledger, store = stack.enter_context(open_ledger()), stack.enter_context(open_store())
        stages = stack.enter_context(open_stages(bench, request.user.sandbox, agent.isolation, say))
        flags = digest(request.globs, request.splits, request.cache, request.mode)
        run_id = records.start(ledger, bench.name, identity, flags)
        gateway = None
        if agent.model:
            opening = open_gateway(agent.model, request.mode, run_id, request.max_cost_usd, request.user.models)
            gateway = stack.enter_context(opening)
        jobs = request.jobs or cores()
        pace = Pace(jobs, jobs if request.jobs or agent.model else QUICK_CASES_A_CORE * jobs)
        attempts = Attempts(
            run_id, agent, identity.id, stages, ledger, store, gateway, request.mode, request.cache, pace
        )

        def work(case: Case | Malformed) -> _CaseOutcome:
            done = _run_case(attempts, case)
            progress(done.row, len(chosen))
            return done

        with workers(stages.box, pace.most) as pool:
            results = pace.run(pool, work, chosen, lambda done: bool(done.tries) and not done.row.agent_cached)
        rows = [done.row for done in results]
        hints = [f"{each.advice()}." for each in unseen] if any(row.status == "failed" for row in rows) else []
        finished = FinishedRun(
            run_id=run_id,
            task_class=bench.name,
            agent=identity,
            bench=BenchState.of(bench, well_formed(everything)),
            filtered=len(chosen) < len(everything),
            cases=rows,
            tries={done.row.id: done.tries for done in results},
            blocking=sorted(filter(bench.settings.blocks, {mode for row in rows for mode in row.failure_modes})),
            cost_usd=spend.spent(ledger, run_id),
            warnings=[*bench.stale(well_formed(chosen), request.today), *hints],
            exit_code=max(done.code for done in results),
            bench_root=str(bench.folder.parent.resolve()),
        )
        ledger.append(records.FINISHED, run_id, bench.name, finished)
        tries = (tried for done in results for tried in done.tries)
        store.touch([name for tried in tries for name in (tried.score_log or "", tried.agent_log, tried.result)])
        store.evict(int(request.user.eval.cache_mb * (1 << 20)))
    return finished


@contextmanager
def workers(box: Sandbox, jobs: int) -> Iterator[ThreadPoolExecutor]:
    """A pool of threads. On an interrupt, the sandbox's jobs are killed and not waited for."""
    with ThreadPoolExecutor(jobs) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            box.stop()
            raise


def select(
    bench: Bench, cases: list[Case | Malformed], globs: Sequence[str], splits: Sequence[str] = ()
) -> list[Case | Malformed]:
    chosen = [
        case
        for case in cases
        if (not globs or case.id in globs or any(fnmatchcase(case.id, glob) for glob in globs))
        and (not splits or isinstance(case, Malformed) or case.settings.split in splits)
    ]
    if cases and not chosen:
        raise BadInput(f"no case in {bench.folder / 'cases'} matches {' '.join([*globs, *splits])}; widen the filter")
    return chosen


def _run_case(attempts: Attempts, case: Case | Malformed) -> _CaseOutcome:
    if isinstance(case, Malformed):
        return _CaseOutcome(CaseRow(case.id, "error", None, detail="\n".join(case.problems)), code=Exit.BAD_INPUT)
    made: list[tuple[Attempt, bool]] = []
    judged: list[tuple[ScoreRecord, bool]] = []
    fault, code = None, Exit.DONE
    try:
        for repeat in range(1, attempts.stages.bench.settings.repeats + 1):
            attempt, left, cached = attempts.attempt(case, repeat)
            made.append((attempt, cached))
            judged.append(attempts.score(case, attempt, left))
            attempts.score_first(case, attempt)
    except (Cancelled, Crowded):
        raise
    except Exception as error:  # noqa: BLE001 (it becomes the case's error)
        fault, code = explain(error)
    scores = [] if fault else [scored.score for scored, _ in judged]
    passed = all(score.passed for score in scores)
    row = CaseRow(
        id=case.id,
        status="error" if fault else ("passed" if passed else "failed"),
        score=None if fault else fmean(score.score for score in scores),
        agent_cached=bool(made) and all(cached for _, cached in made),
        score_cached=not fault and all(cached for _, cached in judged),
        split=case.settings.split,
        tags=case.settings.tags,
        family=case.settings.family,
        breakdown=_means([score.breakdown for score in scores]),
        failure_modes=sorted({mode for score in scores for mode in score.failure_modes}),
        metrics=_means([score.metrics for score in scores]),
        detail=fault or next((scored.reason for scored, _ in judged if scored.reason), None),
        seconds=round(sum(attempt.seconds for attempt, _ in made), 2),
        cost_usd=sum(attempt.cost_usd for attempt, cached in made if not cached),
    )
    logs = [*(scored.log for scored, _ in judged), None]
    tries = [StoredFiles(attempt.result, attempt.log, log) for (attempt, _), log in zip(made, logs, strict=False)]
    return _CaseOutcome(row, tries, code if passed else Exit.SOMETHING_LEFT)


def _means(tables: Iterable[Mapping[str, float]]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for table in tables:
        for name, value in table.items():
            values.setdefault(name, []).append(value)
    return {name: sum(value / len(column) for value in column) for name, column in values.items()}

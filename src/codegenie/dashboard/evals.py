"""Each bench's bounds over time, one run, and one case."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from codegenie.dashboard.page import NotFound, PageRequest, Rows
from codegenie.errors import BadInput
from codegenie.eval import details, records
from codegenie.eval.bench import Bench
from codegenie.eval.records import FinishedRun
from codegenie.eval.summary import Slice, slice_of, summarise
from codegenie.fleet.recorded import read_sound
from codegenie.ledger.events import Event

_RUNS = 20


class _RunFigures(NamedTuple):
    run: str
    time: str
    agent: str
    complete: bool
    cost_usd: float
    whole: Slice
    held_out: Slice


class _BenchRuns(NamedTuple):
    runs: Rows[Event]
    points: list[_RunFigures]  # of those that are shown and not damaged


def overview(request: PageRequest) -> str:
    names = request.rows(list(request.ledger.subjects(records.FINISHED)), name="benches")
    benches = {name: _runs_of(request, name, f"runs-{names.start + at}") for at, name in enumerate(names.shown)}
    return request.render("evals", "Evaluations", names=names, benches=benches)


def _runs_of(request: PageRequest, bench: str, parameter: str) -> _BenchRuns:
    start = request.number(parameter) or 0
    events = request.ledger.latest(records.FINISHED, bench, start + _RUNS + 1)
    runs = request.rows(events, _RUNS, parameter)
    return _BenchRuns(runs, list(filter(None, map(_figures, runs.shown))))


@lru_cache(maxsize=10 * _RUNS)
def _figures(event: Event) -> _RunFigures | None:
    if not (sound := read_sound(event, FinishedRun)):
        return None
    run = sound[1]
    slices = slice_of("all", run.cases), slice_of("held-out", [r for r in run.cases if r.split in ("held-out", None)])
    return _RunFigures(run.run_id, event.time, str(run.agent), run.complete, run.cost_usd, *slices)


def run(request: PageRequest, id: str) -> str:
    finished = _finished(request, id)
    return request.render(
        "eval", f"{finished.task_class}: run {id}", run=summarise(finished), agent=str(finished.agent)
    )


def case(request: PageRequest, id: str, name: str) -> str:
    finished = _finished(request, id)
    if name not in finished.tries:
        raise NotFound(f"The run {id} has no case {name}.")
    try:
        bench, problem = Bench(request.bench_root or Path(finished.bench_root or "bench"), finished.task_class), None
    except BadInput as error:
        bench, problem = None, str(error)
    return request.render("case", name, found=details.inspect(finished, name, request.store, bench), problem=problem)


def _finished(request: PageRequest, id: str) -> FinishedRun:
    if not (events := request.ledger.of_run(id, records.FINISHED)):
        raise NotFound(f"No evaluation {id} has finished.")
    return events[0].read(FinishedRun)

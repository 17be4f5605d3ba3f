"""Each bench's bounds over time, one run, and one case."""

from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from codegenie.dashboard.page import ROWS, NotFound, PageRequest, render
from codegenie.errors import BadInput
from codegenie.eval import details, records
from codegenie.eval.bench import Bench
from codegenie.eval.records import FinishedRun
from codegenie.eval.summary import Slice, slice_of, summarise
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


def overview(request: PageRequest) -> str:
    names = islice(request.ledger.subjects(records.FINISHED), ROWS)
    benches = {name: list(map(_figures, request.ledger.latest(records.FINISHED, name, _RUNS))) for name in names}
    return render("evals", "Evaluations", benches=benches)


@lru_cache(maxsize=10 * _RUNS)
def _figures(event: Event) -> _RunFigures:
    run = event.read(FinishedRun)
    slices = slice_of("all", run.cases), slice_of("held-out", [r for r in run.cases if r.split in ("held-out", None)])
    return _RunFigures(run.run_id, event.time, str(run.agent), run.complete, run.cost_usd, *slices)


def run(request: PageRequest, id: str) -> str:
    finished = _finished(request, id)
    return render("eval", f"{finished.task_class}: run {id}", run=summarise(finished), agent=str(finished.agent))


def case(request: PageRequest, id: str, name: str) -> str:
    finished = _finished(request, id)
    if name not in finished.tries:
        raise NotFound(f"The run {id} has no case {name}.")
    try:
        bench, problem = Bench(request.bench_root or Path(finished.bench_root or "bench"), finished.task_class), None
    except BadInput as error:
        bench, problem = None, str(error)
    return render("case", name, found=details.inspect(finished, name, request.store, bench), problem=problem)


def _finished(request: PageRequest, id: str) -> FinishedRun:
    if not (events := request.ledger.of_run(id, records.FINISHED)):
        raise NotFound(f"No evaluation {id} has finished.")
    return events[0].read(FinishedRun)

"""Each bench's bounds over time, one run, and one case."""

from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from codegenie.dashboard.page import ROWS, NotFound, Page, PageRequest
from codegenie.errors import BadInput
from codegenie.eval import details, records
from codegenie.eval.bench import Bench
from codegenie.eval.records import FinishedRun
from codegenie.eval.summary import Slice, slice_of, summarise
from codegenie.ledger.events import Event

_RUNS = 20


class _Point(NamedTuple):
    run: str
    time: str
    agent: str
    complete: bool
    cost_usd: float
    whole: Slice
    held_out: Slice


def overview(visit: PageRequest) -> Page:
    names = islice(visit.ledger.subjects(records.FINISHED), ROWS)
    benches = {name: list(map(_point, visit.ledger.latest(records.FINISHED, name, _RUNS))) for name in names}
    return Page("evals", "Evaluations", {"benches": benches})


@lru_cache(maxsize=10 * _RUNS)
def _point(event: Event) -> _Point:
    run = event.read(FinishedRun)
    slices = slice_of("all", run.cases), slice_of("held-out", [r for r in run.cases if r.split in ("held-out", None)])
    return _Point(run.run_id, event.time, str(run.agent), run.complete, run.cost_usd, *slices)


def run(visit: PageRequest, id: str) -> Page:
    finished = _finished(visit, id)
    return Page("eval", f"{finished.task_class}: run {id}", {"run": summarise(finished), "agent": str(finished.agent)})


def case(visit: PageRequest, id: str, name: str) -> Page:
    finished = _finished(visit, id)
    if name not in finished.tries:
        raise NotFound(f"The run {id} has no case {name}.")
    try:
        bench, problem = Bench(visit.bench_root or Path(finished.bench_root or "bench"), finished.task_class), None
    except BadInput as error:
        bench, problem = None, str(error)
    return Page("case", name, {"found": details.inspect(finished, name, visit.store, bench), "problem": problem})


def _finished(visit: PageRequest, id: str) -> FinishedRun:
    if not (events := visit.ledger.of_run(id, records.FINISHED)):
        raise NotFound(f"No evaluation {id} has finished.")
    return events[0].read(FinishedRun)

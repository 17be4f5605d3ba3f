"""What an agent did with one case in one run, from the store."""

import msgspec

from codegenie.errors import BadInput
from codegenie.eval import result
from codegenie.eval.bench import Bench, Case, some
from codegenie.eval.records import CaseRow, FinishedRun
from codegenie.ledger.store import Store
from codegenie.sandbox.scratch import scratch_folder


class Repeat(msgspec.Struct):
    """A text is None once it has left the cache."""

    agent_log: str | None
    score_log: str | None
    exit_code: int | None = None
    declined: str | None = None
    stdout: str | None = None
    changed: list[str] | None = None
    diff: str | None = None  # also None if the case is no longer as it was


class Inspected(msgspec.Struct):
    run_id: str
    case: CaseRow
    repeats: list[Repeat]


def inspect(run: FinishedRun, name: str, store: Store, bench: Bench | None) -> Inspected:
    row = next((row for row in run.cases if row.id == name), None)
    if row is None:
        raise BadInput(f"the run {run.run_id} has no case {name}; choose from {some([row.id for row in run.cases])}")
    case = bench.case(bench.folder / "cases" / name) if bench else None
    repeats = []
    for tried in run.tries[name]:
        logs = (store.get(digest or "") for digest in (tried.agent_log, tried.score_log))
        agent_log, score_log = (None if log is None else log.decode() for log in logs)
        repeats.append(repeat := Repeat(agent_log, score_log))
        if stored := store.get(tried.result):
            left = result.Result.decode(stored)
            repeat.exit_code, repeat.declined = left.exit_code, left.declined
            repeat.stdout, repeat.changed = left.stdout.decode(errors="replace"), left.changed
            if isinstance(case, Case) and case.task == run.bench.cases[name].task:
                with scratch_folder() as scratch:
                    repeat.diff = result.diff(case.input, left, scratch)
    return Inspected(run.run_id, row, repeats)

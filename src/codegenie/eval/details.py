"""What an agent did with one case in one run, from the store."""

from pathlib import Path

import msgspec

from codegenie.agents import changes
from codegenie.agents.runner import AgentResult
from codegenie.errors import BadInput
from codegenie.eval.bench import Bench, Case, some
from codegenie.eval.records import CaseRow, FinishedRun, StoredFiles
from codegenie.ledger.store import Store
from codegenie.sandbox.scratch import scratch_folder


class RepeatDetails(msgspec.Struct):
    """One attempt at the case. A field is None once its text has left the cache."""

    agent_log: str | None
    score_log: str | None
    exit_code: int | None = None
    declined: str | None = None
    stdout: str | None = None
    changed: list[str] | None = None
    diff: str | None = None  # also None if the case is no longer as it was


class CaseDetails(msgspec.Struct):
    run_id: str
    case: CaseRow
    repeats: list[RepeatDetails]


def inspect(run: FinishedRun, name: str, store: Store, bench: Bench | None) -> CaseDetails:
    row = next((row for row in run.cases if row.id == name), None)
    if row is None:
        raise BadInput(f"the run {run.run_id} has no case {name}; choose from {some([row.id for row in run.cases])}")
    case = bench.case(bench.folder / "cases" / name) if bench else None
    then = run.bench.cases.get(name)
    source = case.input if isinstance(case, Case) and then and case.task == then.task else None
    return CaseDetails(run.run_id, row, [_repeat(tried, store, source) for tried in run.tries[name]])


def _repeat(tried: StoredFiles, store: Store, source: Path | None) -> RepeatDetails:
    logs = (store.get(digest or "") for digest in (tried.agent_log, tried.score_log))
    agent_log, score_log = (None if log is None else log.decode() for log in logs)
    if not (stored := store.get(tried.result)):
        return RepeatDetails(agent_log, score_log)
    result, diff = AgentResult.decode(stored), None
    if source:
        with scratch_folder() as scratch:
            diff = changes.diff(source, result.changes, scratch)
    stdout = result.stdout.decode(errors="replace")
    return RepeatDetails(agent_log, score_log, result.exit_code, result.declined, stdout, result.changed, diff)

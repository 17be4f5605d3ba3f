"""Reads the files, then runs each probe whose inputs have changed, in its own process, once those it needs are done."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from codegenie.config import UserConfig
from codegenie.errors import Exit, UserError
from codegenie.gather import outcome
from codegenie.gather.cache import CachedOutcome, CachedWork, digest
from codegenie.gather.contract import Inputs, Probe
from codegenie.gather.externals import Externals
from codegenie.gather.outcome import NOT_DEEP, Outcome
from codegenie.gather.outputs import FinishedRun
from codegenie.gather.reading import FileReader
from codegenie.gather.records import Skipped
from codegenie.gather.selection import Selector
from codegenie.gather.snapshot import Snapshot
from codegenie.gather.state import RunState
from codegenie.gather.view import MissingInput, RunView
from codegenie.sandbox.workers import ReportStep, TaskFailure, Workers, cores

_SLOWEST_FIRST = (
    "scip_typescript", "semgrep", "manifests", "workspaces", "imports", "dependencies", "definitions", "documents",
)  # fmt: skip
_NOT_DEEP = CachedOutcome(b"", b"", b"", NOT_DEEP)
_MOST_JOBS = 8  # each costs memory, and more do not shorten the run


class _Job(NamedTuple):
    probe: Probe[Any]
    inputs: bytes
    readings: bytes


def run(
    probes: Sequence[Probe[Any]], snapshot: Snapshot, externals: Externals, user: UserConfig, old: CachedWork
) -> tuple[FinishedRun, CachedWork]:
    """The finished run, and what to cache for the next."""
    jobs, listing = min(cores(), _MOST_JOBS), digest((list(snapshot.statuses), snapshot.paths))
    selector = Selector(snapshot, old.selections if old.listing == listing else {})
    reader = FileReader(selector, externals, probes, old.files)
    state = reader.read(jobs, user.gather.timeout_seconds)

    finished, cached = _run_probes(state, probes, old.probes, jobs, user)
    outcomes = {name: each.outcome for name, each in finished.items()}
    # A run without --deep keeps what the last one with it stored.
    kept = {probe.name: old.probes[probe.name] for probe in probes if probe.deep and probe.name in old.probes}
    kept |= {name: each for name, each in finished.items() if each.outcome.lasting and each.outcome is not NOT_DEEP}
    lasting = not reader.unsettled and all(each.lasting for each in outcomes.values())
    result = FinishedRun(probes, outcomes, externals.commit, len(snapshot.paths), snapshot.exclude, cached, lasting)
    return result, CachedWork(listing, selector.selections(), reader.for_cache(), kept)


def _run_probes(
    state: RunState, probes: Sequence[Probe[Any]], stored: dict[str, CachedOutcome], jobs: int, user: UserConfig
) -> tuple[dict[str, CachedOutcome], set[str]]:
    """Returns each probe's outcome, and the names of those that came from the cache."""
    weights = {name: rank - len(_SLOWEST_FIRST) for rank, name in enumerate(_SLOWEST_FIRST)}
    waiting = sorted(probes, key=lambda probe: weights.get(probe.name, 0))
    finished: dict[str, CachedOutcome] = {}
    cached: set[str] = set()
    queue: list[_Job] = []
    state = replace(state, finished=finished)
    with closing(Workers[_Job]()) as workers:
        while waiting or queue or workers:
            if queue and len(workers) < jobs:
                job = min(queue, key=lambda job: weights.get(job.probe.name, 0))
                queue.remove(job)
                seconds = user.gather.timeout_seconds + (10 * user.sandbox.timeout_seconds if job.probe.deep else 0)
                workers.start(job, partial(_run_one, state, job, stored.get(job.probe.name)), seconds)
            elif ready := next((p for p in waiting if all(n.name in finished for n in p.inputs.probes)), None):
                waiting.remove(ready)
                if ready.deep and state.externals.deep is None:
                    finished[ready.name] = _NOT_DEEP
                    if stored:
                        cached.add(ready.name)
                    continue
                job = _Job(ready, state.inputs_key(ready.inputs), state.readings_key(ready))
                if (old := stored.get(ready.name)) and (old.inputs, old.readings) == (job.inputs, job.readings):
                    finished[ready.name] = old
                    cached.add(ready.name)
                else:
                    queue.append(job)
            else:
                job, answer = workers.next()
                if isinstance(answer, TaskFailure):
                    result = outcome.failed(answer.cause, Exit.OWN_FAULT)
                else:
                    result = msgspec.msgpack.decode(answer, type=Outcome)
                contents = _content_keys(state, job.probe)
                finished[job.probe.name] = CachedOutcome(job.inputs, job.readings, digest(result), result, contents)
    return finished, cached


def _content_keys(state: RunState, probe: Probe[Any]) -> bytes:
    """The keys for `rows_by_file`. Empty unless each is sure to stay in its place and stand for the same reading."""
    if probe.per_file and probe.inputs.listing and probe.per_file.inputs == Inputs():
        return b"".join(state.content_keys(probe.per_file.files))
    return b""


def _run_one(state: RunState, job: _Job, old: CachedOutcome | None, report_step: ReportStep) -> bytes:
    probe = job.probe
    view = RunView(state, probe.inputs, probe, old if old and old.inputs == job.inputs else None)
    try:
        if probe.per_file and probe.per_file.needs and not state.selector.to_read(probe.per_file.files):
            raise MissingInput(f"there is no {probe.per_file.needs}")
        result = outcome.of(probe.run(view), view.gaps)
    except MissingInput as error:
        result = outcome.of(Skipped(str(error)), [])
    except UserError as error:
        result = outcome.failed(str(error), error.exit_code)
    return msgspec.msgpack.encode(result)

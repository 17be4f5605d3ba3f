"""Runs each probe whose inputs have changed, in a process of its own, as soon as those that it needs are done."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import msgspec

from codegenie.errors import Exit, UserError
from codegenie.gather import outcome
from codegenie.gather.cache import Stored
from codegenie.gather.contract import Inputs, Probe, Skipped
from codegenie.gather.outcome import Outcome
from codegenie.gather.view import Known, Missing, View, digest
from codegenie.sandbox.workers import Beat, Died, Workers

_HEAVIEST_FIRST = (
    "scip_typescript",
    "semgrep",
    "manifests",
    "workspaces",
    "imports",
    "dependencies",
    "definitions",
    "documents",
)
_NOT_DEEP = Stored(b"", b"", b"", outcome.NOT_DEEP)


class _Job(NamedTuple):
    probe: Probe[Any]
    inputs: bytes
    readings: bytes


def run_probes(
    known: Known,
    probes: Sequence[Probe[Any]],
    stored: dict[str, Stored],
    jobs: int,
    seconds: Callable[[Probe[Any]], float],
) -> tuple[dict[str, Stored], set[str]]:
    """Fills in `known.outcomes`. Returns what is worth storing, and which probes came from the cache."""
    weights = {name: rank - len(_HEAVIEST_FIRST) for rank, name in enumerate(_HEAVIEST_FIRST)}
    waiting = sorted(probes, key=lambda probe: weights.get(probe.name, 0))
    # A run without --deep keeps what the last one with it stored.
    kept = {probe.name: stored[probe.name] for probe in probes if probe.deep and probe.name in stored}
    cached: set[str] = set()
    queue: list[_Job] = []

    def finish(probe: Probe[Any], result: Stored, keep: bool) -> None:
        known.outcomes[probe.name], known.digests[probe.name] = result.outcome, result.digest
        if keep:
            kept[probe.name] = result

    with closing(Workers[_Job]()) as workers:
        while waiting or queue or workers:
            if queue and len(workers) < jobs:
                job = min(queue, key=lambda job: weights.get(job.probe.name, 0))
                queue.remove(job)
                workers.start(job, partial(_run, known, job, stored.get(job.probe.name)), seconds(job.probe))
            elif ready := next((p for p in waiting if all(n.name in known.outcomes for n in p.inputs.probes)), None):
                waiting.remove(ready)
                if ready.deep and known.tokens.deep is None:
                    finish(ready, _NOT_DEEP, False)
                    cached.update([ready.name] if stored else [])
                    continue
                job = _Job(ready, known.key(ready.inputs), known.readings_key(ready))
                if (old := stored.get(ready.name)) and (old.inputs, old.readings) == job[1:]:
                    finish(ready, old, True)
                    cached.add(ready.name)
                else:
                    queue.append(job)
            else:
                job, answer = workers.next()
                if isinstance(answer, Died):
                    result = outcome.failed(answer.cause, Exit.OWN_FAULT)
                else:
                    result = msgspec.msgpack.decode(answer, type=Outcome)
                finish(
                    job.probe,
                    Stored(job.inputs, job.readings, digest(result), result, _contents(known, job.probe)),
                    result.lasting,
                )
    return kept, cached


def _contents(known: Known, probe: Probe[Any]) -> bytes:
    """Empty unless each key is sure to stay in its place, and to stand for the same reading."""
    each = probe.each
    return b"".join(known.contents(each)) if each and probe.inputs.listing and each.inputs == Inputs() else b""


def _run(known: Known, job: _Job, old: Stored | None, beat: Beat) -> bytes:
    probe = job.probe
    earlier = (old.outcome.rows, old.contents) if old and old.inputs == job.inputs else (b"", b"")
    view = View(known, probe.inputs, probe, earlier)
    try:
        if probe.each and probe.each.needs and not known.read_by(probe.each):
            raise Missing(f"there is no {probe.each.needs}")
        result = outcome.of(probe.run(view), view.gaps)
    except Missing as error:
        result = outcome.of(Skipped(str(error)), [])
    except UserError as error:
        result = outcome.failed(str(error), error.exit_code)
    return msgspec.msgpack.encode(result)

"""Runs each probe whose inputs have changed, in a process of its own, as soon as those that it needs are done."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import msgspec

from codegenie.errors import Exit, UserError
from codegenie.gather import outcome
from codegenie.gather.cache import Stored
from codegenie.gather.contract import Probe, Skipped
from codegenie.gather.outcome import Outcome
from codegenie.gather.view import Known, Missing, View, digest
from codegenie.sandbox.workers import Beat, Died, Workers

_HEAVIEST_FIRST = ("scip_typescript", "semgrep", "manifests", "dependencies", "imports", "definitions", "documents")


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
    queue: list[tuple[Probe[Any], bytes]] = []

    def finish(probe: Probe[Any], result: Stored, keep: bool) -> None:
        known.outcomes[probe.name], known.digests[probe.name] = result.outcome, result.digest
        if keep:
            kept[probe.name] = result

    with closing(Workers[tuple[Probe[Any], bytes]]()) as workers:
        while waiting or queue or workers:
            if queue and len(workers) < jobs:
                probe, key = queue.pop(0)
                workers.start((probe, key), partial(_run, known, probe), seconds(probe))
            elif ready := next((p for p in waiting if all(n.name in known.outcomes for n in p.inputs.probes)), None):
                waiting.remove(ready)
                if ready.deep and known.tokens.deep is None:
                    finish(ready, _stored(b"", outcome.of(Skipped("it runs only with --deep"), [])), False)
                    cached.update([ready.name] if stored else [])
                    continue
                key = known.key(ready.inputs) + known.readings_key(ready)
                if (old := stored.get(ready.name)) and old.key == key:
                    finish(ready, old, True)
                    cached.add(ready.name)
                else:
                    queue.append((ready, key))
                    queue.sort(key=lambda entry: weights.get(entry[0].name, 0))
            else:
                (probe, key), answer = workers.next()
                if isinstance(answer, Died):
                    result = outcome.failed(answer.cause, Exit.OWN_FAULT)
                else:
                    result = msgspec.msgpack.decode(answer, type=Outcome)
                finish(probe, _stored(key, result), result.lasting)
    return kept, cached


def _stored(key: bytes, result: Outcome) -> Stored:
    return Stored(key, digest(result), result)


def _run(known: Known, probe: Probe[Any], beat: Beat) -> bytes:
    view = View(known, probe.inputs, probe)
    try:
        if probe.each and probe.each.needs and not known.read_by(probe.each):
            raise Missing(f"there is no {probe.each.needs}")
        result = outcome.of(probe.run(view), view.gaps)
    except Missing as error:
        result = outcome.of(Skipped(str(error)), [])
    except UserError as error:
        result = outcome.failed(str(error), error.exit_code)
    return msgspec.msgpack.encode(result)

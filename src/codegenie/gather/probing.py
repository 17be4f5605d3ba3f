"""Runs probes on a snapshot: first reads the files, and then runs each probe whose inputs have changed."""

from collections.abc import Sequence
from typing import Any

from codegenie.config import UserConfig
from codegenie.gather.cache import CachedWork, digest
from codegenie.gather.contract import Probe
from codegenie.gather.externals import Externals
from codegenie.gather.outcome import NOT_DEEP
from codegenie.gather.outputs import FinishedRun
from codegenie.gather.reading import FileReader
from codegenie.gather.schedule import run_probes
from codegenie.gather.selection import Selector
from codegenie.gather.snapshot import Snapshot
from codegenie.sandbox.workers import cores

_MOST_JOBS = 8  # each costs memory, and more do not shorten the run


def run(
    probes: Sequence[Probe[Any]], snapshot: Snapshot, externals: Externals, user: UserConfig, old: CachedWork
) -> tuple[FinishedRun, CachedWork]:
    """The finished run, and what to cache for the next."""
    jobs, listing = min(cores(), _MOST_JOBS), digest((list(snapshot.statuses), snapshot.paths))
    selector = Selector(snapshot, old.selections if old.listing == listing else {})
    reader = FileReader(selector, externals, probes, old.files)
    state = reader.read(jobs, user.gather.timeout_seconds)

    def seconds(probe: Probe[Any]) -> float:
        return user.gather.timeout_seconds + (10 * user.sandbox.timeout_seconds if probe.deep else 0)

    finished, cached = run_probes(state, probes, old.probes, jobs, seconds)
    outcomes = {name: each.outcome for name, each in finished.items()}
    # A run without --deep keeps what the last one with it stored.
    kept = {probe.name: old.probes[probe.name] for probe in probes if probe.deep and probe.name in old.probes}
    kept |= {name: each for name, each in finished.items() if each.outcome.lasting and each.outcome is not NOT_DEEP}
    lasting = not reader.unsettled and all(each.lasting for each in outcomes.values())
    result = FinishedRun(probes, outcomes, externals.commit, len(snapshot.paths), snapshot.exclude, cached, lasting)
    return result, CachedWork(listing, selector.selections(), reader.for_cache(), kept)

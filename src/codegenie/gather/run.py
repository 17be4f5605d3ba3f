"""Gathers a repository's facts and writes them down."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from codegenie import config
from codegenie.gather import externals
from codegenie.gather.cache import Cache, CachedWork, LastRun
from codegenie.gather.contract import Probe
from codegenie.gather.deep import DeepOptions
from codegenie.gather.outcome import NOT_DEEP, Outcome
from codegenie.gather.outputs import FinishedRun
from codegenie.gather.result import GatherResult
from codegenie.gather.selection import Selector
from codegenie.gather.snapshot import Snapshot
from codegenie.gather.state import digest
from codegenie.gather.writer import OutputFolder
from codegenie.sandbox.background import BackgroundCall

_MOST_JOBS = 8  # each costs memory, and more do not shorten the run


@dataclass(frozen=True)
class GatherOptions:
    out: Path | None = None
    use_cache: bool = True
    exclude: tuple[str, ...] = ()
    advisories: tuple[Path, ...] = ()
    deep: DeepOptions | None = None


Group = Literal["every", "imports", "names", "passages"]
"""The probes of `gather`, or the few that a quicker or rarer question needs. Each group has a cache of its own."""


class Gathering:
    """A repository as it is now, on which probes can be run."""

    def __init__(self, root: Path, options: GatherOptions = GatherOptions()) -> None:
        self.user, repo, self._options = config.load_user(), config.load_repo(root), options
        self.output, self._exclude = OutputFolder(root, options.out), repo.gather.exclude + options.exclude
        self.snapshot = taken = Snapshot(root, self._exclude, self.output.in_repository, self.output.kept)
        self.externals = externals.collect(taken, self.user, repo, options.advisories, options.deep)
        files = (taken.signatures, len(taken.paths), taken.links, taken.gaps, taken.by_git)
        self._inputs = digest((files, self.externals, self._exclude, not options.out))

    def write(self, cache: Cache, probes: Sequence[Probe[Any]] | None) -> GatherResult:
        """Runs the probes and writes their files, unless the last run had the same inputs and its files are intact."""
        inputs = self._inputs + "".join(probe.name for probe in probes or ()).encode()
        if (last := cache.last_run()) and last.inputs == inputs and last.written and self.output.holds(last.written):
            return last.result.from_cache()
        from codegenie.gather import files

        run, work = self._run(cache.work(), probes or _probes("every"))
        result, made = run.result(), files.of(run)
        if self.snapshot.paths and not self.snapshot.by_git and os.path.lexists(self.snapshot.root / ".git"):
            result.warnings.append(
                "git cannot read this repository, so it was taken as a plain folder; try `git status`"
            )
        written = self.output.digests(made)
        storing = BackgroundCall(lambda: _store(cache, LastRun(inputs, written, result) if run.lasting else None, work))
        self.output.write(made, written)
        return msgspec.structs.replace(result, warnings=result.warnings + storing.result())

    def outcomes(self, group: Group) -> Callable[[str], Outcome]:
        """Runs a group of probes, and returns a function from a probe's name to its outcome. It writes no output."""
        cache = Cache(self.snapshot.root, self._options.use_cache, group)
        if (last := cache.last_run()) and last.inputs == self._inputs:
            stored, states = cache.outcomes(), last.result.probes
            # For a probe of --deep, the cache has nothing or what an earlier run found.
            return lambda name: NOT_DEEP if states[name].reason == NOT_DEEP.overview.reason else stored(name)
        run, work = self._run(cache.work(), _probes(group))
        if self._options.use_cache:
            _store(cache, LastRun(self._inputs, {}, run.result()) if run.lasting else None, work)
        return run.outcomes.__getitem__

    def _run(self, old: CachedWork, probes: Sequence[Probe[Any]]) -> tuple[FinishedRun, CachedWork]:
        """Reads the files, and then runs the probes. Also returns what to cache for the next run."""
        from codegenie.gather.reading import FileReader
        from codegenie.gather.schedule import run_probes
        from codegenie.sandbox.workers import cores

        snapshot, user, jobs = self.snapshot, self.user, min(cores(), _MOST_JOBS)
        listing = digest((list(snapshot.statuses), snapshot.paths))
        selector = Selector(snapshot, old.selections if old.listing == listing else {})
        reader = FileReader(selector, self.externals, probes, old.files)
        state = reader.read(jobs, user.gather.timeout_seconds)

        def seconds(probe: Probe[Any]) -> float:
            return user.gather.timeout_seconds + (10 * user.sandbox.timeout_seconds if probe.deep else 0)

        finished, cached = run_probes(state, probes, old.probes, jobs, seconds)
        outcomes = {name: each.outcome for name, each in finished.items()}
        # A run without --deep keeps what the last one with it stored.
        kept = {probe.name: old.probes[probe.name] for probe in probes if probe.deep and probe.name in old.probes}
        kept |= {name: each for name, each in finished.items() if each.outcome.lasting and each.outcome is not NOT_DEEP}
        lasting = not reader.unsettled and all(each.lasting for each in outcomes.values())
        run = FinishedRun(probes, outcomes, self.externals.commit, len(snapshot.paths), self._exclude, cached, lasting)
        return run, CachedWork(listing, selector.selections(), reader.for_cache(), kept)


def gather(root: Path, options: GatherOptions, probes: Sequence[Probe[Any]] | None = None) -> GatherResult:
    # Reading and writing the cache is mostly waiting, so it goes on beside the walk and the writing of the output.
    opening = BackgroundCall(lambda: Cache(root.resolve(), options.use_cache, "every"))
    gathering = Gathering(root, options)
    gathering.output.check()
    return gathering.write(opening.result(), probes)


def _store(cache: Cache, last: LastRun | None, work: CachedWork) -> list[str]:
    """Writes the cache, and returns a warning if that fails."""
    try:
        cache.store(last, work)
    except OSError as error:
        return [f"the cache in {config.home()} cannot be written ({error.strerror}), so the next run is no quicker"]
    return []


def _probes(group: Group) -> Sequence[Probe[Any]]:
    if group == "imports":
        from codegenie.gather.probes.code import imports

        return with_needs([imports.PROBE])
    if group == "names":
        from codegenie.gather.probes.code import names

        return [names.PROBE]
    if group == "passages":
        from codegenie.gather.probes.organisation import passages

        return with_needs([passages.PROBE])
    from codegenie.gather.probes.every import PROBES

    return PROBES


def with_needs(probes: Iterable[Probe[Any]]) -> list[Probe[Any]]:
    """The probes, each after those that it needs."""
    return list(dict.fromkeys(each for probe in probes for each in (*with_needs(probe.inputs.probes), probe)))

"""Gathers a repository's facts and writes them down."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import msgspec

from codegenie import config
from codegenie.gather import externals
from codegenie.gather.cache import Cache, CachedWork, LastRun, digest
from codegenie.gather.contract import Probe
from codegenie.gather.deep import DeepOptions
from codegenie.gather.outcome import NOT_DEEP, GatherResult, Outcome
from codegenie.gather.ownership import REPORT
from codegenie.gather.snapshot import Snapshot
from codegenie.gather.writer import OutputFolder
from codegenie.sandbox.background import BackgroundCall


@dataclass(frozen=True)
class GatherOptions:
    out: Path | None = None
    use_cache: bool = True
    exclude: tuple[str, ...] = ()
    advisories: tuple[Path, ...] = ()
    deep: DeepOptions | None = None


Group = Literal["every", "imports", "names", "passages"]
"""The probes of `gather`, or the few that a quicker or rarer question needs. Each group has a cache of its own."""
_MODULES = {"every": "every", "imports": "code.imports", "names": "code.names", "passages": "organisation.passages"}


class Gathering:
    """A repository as it is now, on which probes can be run."""

    def __init__(self, root: Path, options: GatherOptions = GatherOptions()) -> None:
        self.user, repo, self._options = config.load_user(), config.load_repo(root), options
        self.output, exclude = OutputFolder(root, options.out), repo.gather.exclude + options.exclude
        self.snapshot = taken = Snapshot(root, exclude, self.output.in_repository, self.output.kept)
        self.externals = externals.collect(taken, self.user, repo, options.advisories, options.deep)
        files = (taken.signatures, len(taken.paths), taken.links, taken.gaps, taken.by_git)
        self._inputs = digest((files, self.externals, exclude, not options.out))

    def write(self, cache: Cache, probes: Sequence[Probe[Any]] | None) -> GatherResult:
        """Runs the probes and writes their files, unless the last run had the same inputs and its files are intact."""
        inputs = self._inputs + "".join(probe.name for probe in probes or ()).encode()
        if (last := cache.last_run()) and last.inputs == inputs and last.written and self.output.holds(last.written):
            return last.result.from_cache()
        from codegenie.gather import document, report, schedule

        run, work = schedule.run(probes or _probes("every"), self.snapshot, self.externals, self.user, cache.work())
        result, made = run.result(), document.with_data(run) | {REPORT: report.text(run)}
        if self.snapshot.paths and not self.snapshot.by_git and os.path.lexists(self.snapshot.root / ".git"):
            warning = "git cannot read this repository, so it was taken as a plain folder; try `git status`"
            result = msgspec.structs.replace(result, warnings=[*result.warnings, warning])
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
        from codegenie.gather import schedule

        run, work = schedule.run(_probes(group), self.snapshot, self.externals, self.user, cache.work())
        if self._options.use_cache:
            _store(cache, LastRun(self._inputs, {}, run.result()) if run.lasting else None, work)
        return run.outcomes.__getitem__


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
    module = import_module(f"codegenie.gather.probes.{_MODULES[group]}")
    return list(module.PROBES) if group == "every" else with_needs([module.PROBE])


def with_needs(probes: Iterable[Probe[Any]]) -> list[Probe[Any]]:
    """The probes, each after those that it needs."""
    return list(dict.fromkeys(each for probe in probes for each in (*with_needs(probe.inputs.probes), probe)))

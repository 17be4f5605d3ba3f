"""Gathers a repository's facts and writes them down."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from codegenie import config
from codegenie.gather import tokens
from codegenie.gather.cache import Cache, LastRun, Work
from codegenie.gather.contract import Probe
from codegenie.gather.deep import Options as DeepOptions
from codegenie.gather.outcome import NOT_DEEP, Outcome
from codegenie.gather.result import Result
from codegenie.gather.snapshot import Snapshot
from codegenie.gather.view import Known, digest
from codegenie.gather.writer import Output
from codegenie.sandbox.beside import Beside

if TYPE_CHECKING:
    from codegenie.gather.outputs import Run

_MOST_JOBS = 8  # each costs memory, and more do not shorten the run


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    use_cache: bool = True
    exclude: tuple[str, ...] = ()
    advisories: tuple[Path, ...] = ()
    deep: DeepOptions | None = None


Group = Literal["every", "imports", "names", "passages"]
"""The probes of `gather`, or the few that a quicker or rarer question needs. Each group has a cache of its own."""


class Gathering:
    """A repository as it is now."""

    def __init__(self, root: Path, options: Options = Options()) -> None:
        self.user, repo, self._options = config.load_user(), config.load_repo(root), options
        self.output, self._exclude = Output(root, options.out), repo.gather.exclude + options.exclude
        self.snapshot = taken = Snapshot(root, self._exclude, self.output.in_repository, self.output.kept)
        self.tokens = tokens.collect(taken, self.user, repo, options.advisories, options.deep)
        files = (taken.signatures, len(taken.paths), taken.links, taken.gaps, taken.by_git)
        self._inputs = digest((files, self.tokens, self._exclude, not options.out))

    def write(self, cache: Cache, probes: Sequence[Probe[Any]] | None) -> Result:
        inputs = self._inputs + "".join(probe.name for probe in probes or ()).encode()
        if (last := cache.last_run()) and last.inputs == inputs and last.written and self.output.holds(last.written):
            return last.result.from_cache()
        from codegenie.gather import files

        run, cached, work, lasting = self._run(cache.work(), probes or _probes("every"))
        result, made = run.result(cached), files.of(run)
        if self.snapshot.paths and not self.snapshot.by_git and os.path.lexists(self.snapshot.root / ".git"):
            result.warnings.append(
                "git cannot read this repository, so it was taken as a plain folder; try `git status`"
            )
        written = self.output.digests(made)
        storing = Beside(lambda: _store(cache, LastRun(inputs, written, result) if lasting else None, work))
        self.output.write(made, written)
        return msgspec.structs.replace(result, warnings=result.warnings + storing.result())

    def outcomes(self, group: Group) -> Callable[[str], Outcome]:
        """Gives a probe's outcome by its name. Nothing is written to the repository."""
        cache = Cache(self.snapshot.root, self._options.use_cache, group)
        if (last := cache.last_run()) and last.inputs == self._inputs:
            stored, states = cache.outcomes(), last.result.probes
            # For a probe of --deep, the cache has nothing or what an earlier run found.
            return lambda name: NOT_DEEP if states[name].reason == NOT_DEEP.head.reason else stored(name)
        run, cached, work, lasting = self._run(cache.work(), _probes(group))
        if self._options.use_cache:
            _store(cache, LastRun(self._inputs, {}, run.result(cached)) if lasting else None, work)
        return run.outcomes.__getitem__

    def _run(self, old: Work, probes: Sequence[Probe[Any]]) -> tuple["Run", set[str], Work, bool]:
        """Also gives the probes that were cached, and whether the same inputs are sure to give the same result."""
        from codegenie.gather import outputs, reading, schedule
        from codegenie.sandbox.workers import cores

        snapshot, user, jobs = self.snapshot, self.user, min(cores(), _MOST_JOBS)
        known, listing = Known(snapshot, self.tokens), digest((list(snapshot.statuses), snapshot.paths))
        selections = old.selections if old.listing == listing else {}
        snapshot.recall(selections)
        read = reading.read_files(known, probes, old.read, jobs, user.gather.timeout_seconds)

        def seconds(probe: Probe[Any]) -> float:
            return user.gather.timeout_seconds + (10 * user.sandbox.timeout_seconds if probe.deep else 0)

        stored, cached = schedule.run_probes(known, probes, old.probes, jobs, seconds)
        work = Work(listing, selections | snapshot.selections(), read, stored)
        run = outputs.Run(probes, known.outcomes, self.tokens.commit, len(snapshot.paths), self._exclude)
        return run, cached, work, not snapshot.unsettled and all(each.lasting for each in known.outcomes.values())


def gather(root: Path, options: Options, probes: Sequence[Probe[Any]] | None = None) -> Result:
    # Reading and writing the cache is mostly waiting, so it goes on beside the walk and the writing of the output.
    opening = Beside(lambda: Cache(root.resolve(), options.use_cache, "every"))
    gathering = Gathering(root, options)
    gathering.output.check()
    return gathering.write(opening.result(), probes)


def _store(cache: Cache, last: LastRun | None, work: Work) -> list[str]:
    """Returns any warning."""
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
    return list(dict.fromkeys(each for probe in probes for each in (*with_needs(probe.inputs.probes), probe)))

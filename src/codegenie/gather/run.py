"""Gathers a repository's facts and writes them down."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from codegenie import config
from codegenie.beside import Beside
from codegenie.gather import tokens
from codegenie.gather.cache import Cache, LastRun, Work
from codegenie.gather.contract import Probe
from codegenie.gather.deep import Options as DeepOptions
from codegenie.gather.result import Result
from codegenie.gather.snapshot import Snapshot
from codegenie.gather.view import Known, digest
from codegenie.gather.writer import Output
from codegenie.secretscan import RedactedBytes

_MOST_JOBS = 8  # each costs memory, and more do not shorten the run


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    use_cache: bool = True
    exclude: tuple[str, ...] = ()
    advisories: tuple[Path, ...] = ()
    deep: DeepOptions | None = None


def gather(root: Path, options: Options, probes: Sequence[Probe[Any]] | None = None) -> Result:
    user, repo = config.load_user(), config.load_repo(root)
    output, exclude = Output(root, options.out), repo.gather.exclude + options.exclude
    # Reading and writing the cache is mostly waiting, so it goes on beside the walk and the writing of the output.
    opening = Beside(lambda: Cache(root.resolve(), options.use_cache))
    snapshot = Snapshot(root, exclude, output.in_repository, output.kept)
    known = Known(snapshot, tokens.collect(snapshot, user, repo, options.advisories, options.deep))
    files = (snapshot.signatures, len(snapshot.paths), snapshot.links, snapshot.gaps, snapshot.by_git)
    inputs = digest((files, known.tokens, exclude, not options.out, [probe.name for probe in probes or ()]))
    cache = opening.result()
    if (last := cache.last_run()) and last.inputs == inputs and output.holds(last.written):
        return last.result.from_cache()
    result, made, work, lasting = _run(known, cache.work(), user, exclude, probes)
    if snapshot.paths and not snapshot.by_git and os.path.lexists(root / ".git"):
        result.warnings.append("git cannot read this repository, so it was taken as a plain folder; try `git status`")
    written = output.digests(made)
    storing = Beside(lambda: cache.store(LastRun(inputs, written, result) if lasting else None, work))
    output.write(made, written)
    try:
        storing.result()
    except OSError as error:
        warning = f"the cache in {config.home()} cannot be written ({error.strerror}), so the next run is no quicker"
        return msgspec.structs.replace(result, warnings=[*result.warnings, warning])
    return result


def _run(
    known: Known,
    old: Work,
    user: config.UserConfig,
    exclude: Sequence[str],
    probes: Sequence[Probe[Any]] | None,
) -> tuple[Result, dict[str, RedactedBytes], Work, bool]:
    """The last value says whether the same inputs are sure to give the same result."""
    from codegenie.gather import files, outputs, reading, schedule
    from codegenie.gather.probes import PROBES
    from codegenie.sandbox.workers import cores

    probes, snapshot, jobs = probes or PROBES, known.snapshot, min(cores(), _MOST_JOBS)
    listing = digest((list(snapshot.statuses), snapshot.paths))
    selections = old.selections if old.listing == listing else {}
    snapshot.recall(selections)
    read = reading.read_files(known, probes, old.read, jobs, user.gather.timeout_seconds)

    def seconds(probe: Probe[Any]) -> float:
        return user.gather.timeout_seconds + (10 * user.sandbox.timeout_seconds if probe.deep else 0)

    stored, cached = schedule.run_probes(known, probes, old.probes, jobs, seconds)
    work = Work(listing, selections | snapshot.selections(), read, stored)
    run = outputs.Run(probes, known.outcomes, known.tokens.commit, len(snapshot.paths), exclude)
    lasting = not snapshot.unsettled and all(each.lasting for each in known.outcomes.values())
    return run.result(cached), files.of(run), work, lasting

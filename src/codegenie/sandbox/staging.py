"""Lays out a job's files for a program that runs in bubblewrap and shows them to the job: runsc or QEMU."""

from pathlib import Path
from typing import NamedTuple

from codegenie.sandbox import bwrap
from codegenie.sandbox.bwrap import Cover, Mount
from codegenie.sandbox.job import Job


class Staged(NamedTuple):
    args: list[str]  # for bubblewrap
    mounts: dict[str, Mount]  # by where the program finds them, parents first
    covers: list[Cover]


def stage(job: Job, scratch: Path, system: str, fixed: str, changing: str) -> Staged:
    """Puts the system under `system`, and each other mount in a folder of its own under `fixed` or `changing`.

    They lie side by side, and not at their places, so that a link that a job has left in one cannot move another over
    the program.
    """
    layout = bwrap.mounts(job, scratch)
    *others, tree = (mount for mount in layout if isinstance(mount, Mount))
    shown = [*(mount for mount in others if not mount.inside.is_relative_to(tree.inside)), tree]
    mounts = {f"{changing if mount.writable else fixed}/{number}": mount for number, mount in enumerate(shown)}
    covers = [cover for cover in layout if isinstance(cover, Cover)]
    args = list(bwrap.system(system, bwrap.etc_for(job, bwrap.USER_ID, scratch)))
    for place, mount in mounts.items():
        args += mount.args(place)
    for cover in covers:
        args += cover.args(_staged_place(cover.inside, mounts, system))
    return Staged(args, mounts, covers)


def _staged_place(path: Path, mounts: dict[str, Mount], system: str) -> Path:
    """Where the program finds what a job sees at `path`: in the innermost mount around it, or else in the system."""
    for place, mount in reversed(mounts.items()):
        if path.is_relative_to(mount.inside):
            return Path(place, path.relative_to(mount.inside))
    return Path(f"{system}{path}")

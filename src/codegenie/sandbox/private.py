"""Finds the files that a job could read only because we run as root.

A job's user stands for the user who started it. When that is root, the job owns the system's files, so their modes
keep nothing from it, and the private ones must be covered instead.
"""

import os
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from codegenie.errors import Unavailable
from codegenie.sandbox import host
from codegenie.secrets.redact import short

# A search takes a few tenths of a second, which is too long to spend on every job.
_SEARCH_AGAIN_SECONDS = 60
_FOR_FOLDERS = stat.S_IROTH | stat.S_IXOTH
_PRIVATE = (
    "(", "-type", "d", "!", "-perm", f"-{_FOR_FOLDERS:03o}", "-prune", "-o", "!", "-perm", f"-{stat.S_IROTH:03o}", ")",
)  # fmt: skip


class _Search(NamedTuple):
    at: float
    found: list[Path]


_searches: dict[Path, _Search] = {}
_searching = threading.Lock()  # jobs that start together share one search


def is_private(path: Path) -> bool:
    """Whether we are root, and this file's or folder's own mode keeps other users from reading it."""
    if os.geteuid():
        return False
    mode = path.stat().st_mode
    needed = _FOR_FOLDERS if stat.S_ISDIR(mode) else stat.S_IROTH
    return mode & needed != needed


def is_out_of_reach(path: Path) -> bool:
    """Whether a path is private, or lies in a folder that is."""
    real = path.resolve()
    return any(map(is_private, (real, *real.parents)))


def inside(folders: Iterable[Path]) -> list[Path]:
    """The private files and folders in these folders, without the contents of the latter."""
    if os.geteuid():
        return []
    wanted = list(dict.fromkeys(folders))
    with _searching:
        now = time.monotonic()
        due = [f for f in wanted if f not in _searches or now - _searches[f].at > _SEARCH_AGAIN_SECONDS]
        for folder, found in _search(due).items():
            _searches[folder] = _Search(now, found)
    return sorted({path for folder in wanted for path in _searches[folder].found if path.exists()})


def _search(folders: list[Path]) -> dict[Path, list[Path]]:
    """Runs a `find` for each folder, all at once. It is several times as quick as a walk in Python."""
    with ExitStack() as stack:
        started = {}
        for folder in folders:
            listing = stack.enter_context(tempfile.TemporaryFile())
            argv = [str(host.find("find")), "-H", str(folder), "-mindepth", "1", *_PRIVATE, "-print0"]
            finder = subprocess.Popen(
                argv, env={"LC_ALL": "C"}, stdin=subprocess.DEVNULL, stdout=listing, stderr=subprocess.PIPE
            )
            stack.enter_context(finder)
            stack.callback(finder.kill)
            started[folder] = finder, listing
        found = {}
        for folder, (finder, listing) in started.items():
            errors = finder.communicate()[1].decode(errors="replace").splitlines()
            only_deleted = bool(errors) and all(line.endswith("No such file or directory") for line in errors)
            if finder.returncode and not only_deleted:
                cause = short(errors[0]) if errors else f"exit code {finder.returncode}"
                raise Unavailable(
                    f"{folder} cannot be searched for files that only root may read ({cause}); run as another user"
                )
            listing.seek(0)
            found[folder] = [Path(os.fsdecode(name)) for name in listing.read().split(b"\0")[:-1]]
        return found

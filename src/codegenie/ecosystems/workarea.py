"""The scratch checkout, sandbox and limits that `fix` gives a package manager to work with."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.model import Refused
from codegenie.repo.files import Files
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.text import textfile
from codegenie.text.textfile import TextFile


@dataclass(frozen=True)
class WorkArea:
    """Where one project is fixed. `files` are those at `prefix` in `checkout`."""

    box: Sandbox
    grants: Grants
    files: Files
    checkout: Path
    prefix: str
    origin: Path  # the user's repository
    now: datetime
    cutoff: datetime  # releases after it are never chosen
    shared: Collection[str]  # files to leave alone, because another lockfile or repository also covers them
    closing: ExitStack
    say: Callable[[str], None]

    def place(self, path: str) -> str:
        """Turns a path in `files` into one from the top of the checkout."""
        return posixpath.join(self.prefix, path).rstrip("/")

    def write(self, tree: Path, name: str, data: bytes) -> None:
        """Writes a file into a copy of the repository, as UTF-8, which is all that some managers read."""
        put(tree, self.place(name), textfile.decode(name, data).readable.encode())

    def check_out(self, files: Mapping[str, bytes]) -> None:
        """Writes files into the scratch checkout."""
        for name, data in files.items():
            self.write(self.checkout, name, data)

    def copy(self, tree: Path, names: Iterable[str]) -> None:
        """Copies these files from the checkout into `tree`, passing over those that are missing or lie outside it."""
        for name in names:
            relative = posixpath.normpath(self.place(name))
            path = Path(os.path.realpath(self.checkout / relative.replace("\0", "")))
            if path.is_relative_to(self.checkout) and not relative.startswith(("../", "/")) and os.path.isfile(path):  # noqa: PTH113 (never raises)
                put(tree, relative, path.read_bytes())

    def cache(self, name: str, runs_code: bool) -> Path:
        """A download cache's folder. If the repository's code can write to it, it serves that repository alone."""
        return cache_folder(f"{name}-{hashlib.sha256(bytes(self.origin)).hexdigest()[:16]}" if runs_code else name)

    def relocked(self, view: View, lockfile: str, run: Run) -> TextFile:
        """The lockfile that a manager left in a copy of the repository. Raises Refused if it failed."""
        written = read_left_behind(view.tree / self.place(lockfile), textfile.MAX_BYTES)
        if not run.ok or written is None:
            raise self.refusal(run)
        return textfile.decode(lockfile, written)

    def refusal(self, run: Run) -> Refused:
        hints = failure_hints(self.grants, run, self.box.isolated) if run.denied or run.stopped else []
        return Refused("\n".join([*hints, run.output.strip()]))

"""Puts a run's files in the output folder. It takes nothing that the redactor has not passed."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from blake3 import blake3

from codegenie.errors import BadInput, Unavailable
from codegenie.gather.snapshot import CONTEXT
from codegenie.secretscan import RedactedBytes

DOCUMENT, REPORT, SCHEMA, DATA = "repo-context.yaml", "CONTEXT_REPORT.md", "repo-context.schema.json", "context-data"
KEPT_INDEX = "scip-index.json"
"""Written by a run with --deep, and read by later runs."""


class Output:
    def __init__(self, root: Path, chosen: Path | None) -> None:
        self._root, self._default = root.resolve(), chosen is None
        self.folder = chosen.resolve() if chosen else self._root / CONTEXT

    def check(self) -> None:
        for place in (self.folder.parent, self.folder, self.folder / DATA):
            if place.is_symlink() or (place.exists() and not place.is_dir()):
                raise BadInput(f"{place} is a link or a file, and gather needs a folder; remove it, or pass --out DIR")

    @property
    def in_repository(self) -> list[str]:
        """The starts of the paths that are written, if they lie in the repository."""
        folder, root = f"{self.folder}/", f"{self._root}/"
        names = (DOCUMENT, REPORT, SCHEMA, f"{DATA}/")
        return [folder.removeprefix(root) + name for name in names] if folder.startswith(root) else []

    @property
    def kept(self) -> dict[str, Path]:
        place = self.folder / DATA / KEPT_INDEX
        return {f"{CONTEXT}/{KEPT_INDEX}": place} if place.resolve() == place else {}

    def holds(self, digests: Mapping[str, bytes]) -> bool:
        return all(_digest_of(self.folder / name) == digest for name, digest in digests.items())

    def _with_own(self, files: Mapping[str, RedactedBytes]) -> Mapping[str, RedactedBytes]:
        return {".gitignore": RedactedBytes(b"*\n"), **files} if self._default else files

    def digests(self, files: Mapping[str, RedactedBytes]) -> dict[str, bytes]:
        return {name: blake3(data).digest(16) for name, data in self._with_own(files).items()}

    def write(self, files: Mapping[str, RedactedBytes], digests: Mapping[str, bytes]) -> None:
        """A file that is already right is left alone."""
        files = self._with_own(files)
        try:
            (self.folder / DATA).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"{self.folder} cannot be written ({error.strerror}); pass --out DIR") from error
        with self._alone():
            for name, data in files.items():
                if _digest_of(self.folder / name) != digests[name]:
                    replace(self.folder / name, data)
            for old in (self.folder / DATA).iterdir():
                if f"{DATA}/{old.name}" not in files and old.name != KEPT_INDEX and not old.is_dir():
                    old.unlink()
            for name in (DOCUMENT, REPORT, SCHEMA):
                for left_by_a_kill in self.folder.glob(f"{name}.*.part"):
                    left_by_a_kill.unlink()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Two runs take turns, so the folder ends up with one run's files."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _digest_of(path: Path) -> bytes | None:
    return blake3(path.read_bytes()).digest(16) if path.is_file() and not path.is_symlink() else None


def replace(path: Path, *pieces: RedactedBytes) -> None:
    """A reader sees the old file or the new one. A link is replaced, not followed."""
    part = path.with_name(f"{path.name}.{os.urandom(6).hex()}.part")
    try:
        with part.open("xb") as file:
            file.writelines(pieces)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)

"""Puts a run's files in the output folder. It takes nothing that the redactor has not passed."""

import fcntl
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from blake3 import blake3

from codegenie.errors import BadInput, Unavailable
from codegenie.gather import ownership
from codegenie.gather.ownership import DATA, KEPT_INDEX, RECORD
from codegenie.gather.snapshot import CONTEXT
from codegenie.secrets.secretscan import RedactedBytes

_KEPT = f"{DATA}/{KEPT_INDEX}"
_PART = re.compile(r"(.+)\.[0-9a-f]{12}\.part")


class OutputFolder:
    def __init__(self, root: Path, chosen: Path | None) -> None:
        self._root, self._default = root.resolve(), chosen is None
        self.folder = chosen.resolve() if chosen else self._root / CONTEXT

    def check(self) -> None:
        for place in (self.folder.parent, self.folder, self.folder / DATA):
            if place.is_symlink() or (place.exists() and not place.is_dir()):
                raise BadInput(f"{place} is a link or a file, and gather needs a folder; remove it, or pass --out DIR")

    @property
    def in_repository(self) -> list[str]:
        """The prefixes of the paths that are written, if they lie in the repository."""
        folder, root = f"{self.folder}/", f"{self._root}/"
        if self._default or not folder.startswith(root):
            return []  # a snapshot never has the default folder
        return [folder.removeprefix(root) + name for name in sorted({RECORD, *ownership.written_in(self.folder)})]

    @property
    def kept(self) -> dict[str, Path]:
        place = self.folder / DATA / KEPT_INDEX
        return {f"{CONTEXT}/{KEPT_INDEX}": place} if place.resolve() == place else {}

    def holds(self, digests: Mapping[str, bytes]) -> bool:
        return all(_digest_of(self.folder / name) == digest for name, digest in digests.items())

    def _with_own(self, files: Mapping[str, RedactedBytes]) -> Mapping[str, RedactedBytes]:
        kept = [_KEPT] if _KEPT in ownership.written_in(self.folder) and (self.folder / _KEPT).exists() else []
        ignore = {".gitignore": RedactedBytes(b"*\n")} if self._default else {}
        return {**ignore, **files, RECORD: ownership.record([*files, *kept])}

    def digests(self, files: Mapping[str, RedactedBytes]) -> dict[str, bytes]:
        return {name: blake3(data).digest(16) for name, data in self._with_own(files).items()}

    def write(self, files: Mapping[str, RedactedBytes], digests: Mapping[str, bytes]) -> None:
        """Replaces and deletes only what gather wrote. A file that is already right is left alone."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"{self.folder} cannot be written ({error.strerror}); pass --out DIR") from error
        with self._locked():
            files, ours = self._with_own(files), ownership.written_in(self.folder)
            changed = [name for name in files if _digest_of(self.folder / name) != digests[name]]
            self._refuse_to_replace([name for name in changed if name not in ours or (self.folder / name).is_dir()])
            (self.folder / DATA).mkdir(exist_ok=True)
            # A name is recorded before its file is written, so a killed run leaves no file unaccounted for.
            if files.keys() - ours - {".gitignore"}:
                replace(self.folder / RECORD, ownership.record([*ours, *files]))
            for name in changed:
                if name != RECORD:
                    replace(self.folder / name, files[name])
            for name in ours - files.keys() - {_KEPT}:
                if (self.folder / name).is_file():
                    (self.folder / name).unlink()
            self._remove_parts({*ours, *files})
            if _digest_of(self.folder / RECORD) != digests[RECORD]:
                replace(self.folder / RECORD, files[RECORD])

    def _refuse_to_replace(self, names: list[str]) -> None:
        """Raises if someone else's file has an output's name. The default folder is gather's own, so it has none."""
        for name in names:
            if not self._default and os.path.lexists(self.folder / name):
                raise BadInput(
                    f"{self.folder / name} is in the way, and gather did not write it; "
                    "move it, or pass another folder to --out"
                )

    def _remove_parts(self, names: set[str]) -> None:
        """Deletes the half-written files that a killed run has left."""
        for path in [*self.folder.glob("*.part"), *(self.folder / DATA).glob("*.part")]:
            part = _PART.fullmatch(path.relative_to(self.folder).as_posix())
            if part and part[1] in names:
                path.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Makes two runs take turns, so that the folder ends up with one run's files."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _digest_of(path: Path) -> bytes | None:
    return blake3(path.read_bytes()).digest(16) if path.is_file() and not path.is_symlink() else None


def replace(path: Path, *pieces: RedactedBytes) -> None:
    """Writes a file so that a reader sees the old content or the new. A link is replaced, not followed."""
    part = path.with_name(f"{path.name}.{os.urandom(6).hex()}.part")
    try:
        with part.open("xb") as file:
            file.writelines(pieces)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)

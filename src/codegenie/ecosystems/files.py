"""A repository's files, as they lie in a folder or as a commit holds them."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from codegenie import textfile
from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox import host

_NEVER_PROJECTS = {"node_modules", ".git", "bower_components", "site-packages"}


class Files(Protocol):
    paths: Collection[str]
    closed: dict[str, str]
    """Folders that could not be listed, and why."""

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""


def _in_project(path: str) -> bool:
    return _NEVER_PROJECTS.isdisjoint(path.split("/"))


class Folder:
    """Leaves out what git ignores. Reads nothing outside the folder."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.closed: dict[str, str] = {}
        self.paths: Collection[str] = set(self._list(self._root))

    def read(self, path: str) -> bytes | None:
        place = self._root / path
        if "\0" in path or not os.path.lexists(place) or os.path.isdir(place):  # noqa: PTH112 (never raises)
            return None
        if not Path(os.path.realpath(place)).is_relative_to(self._root):
            raise BadInput(f"{path} links to a place outside the repository; replace the link with the file")
        return textfile.read_bytes(place, path)

    def _list(self, folder: Path) -> Iterator[str]:
        prefix = "" if folder == self._root else f"{folder.relative_to(self._root).as_posix()}/"
        names = []
        with suppress(Unavailable):  # without git, every file is listed
            ask = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=node_modules")
            names = host.try_git(folder, *ask).records
        for name in filter(_in_project, names or self._walk(folder)):
            place = f"{folder}/{name}"
            if name.strip("./") and os.path.exists(f"{place}/.git") and not os.path.islink(place):  # noqa: PTH110, PTH114
                yield from self._list(Path(place))  # a submodule or a nested repository
            else:
                yield prefix + name

    def _walk(self, folder: Path) -> Iterator[str]:
        def note(error: OSError) -> None:
            self.closed[os.path.relpath(error.filename, self._root)] = f"it cannot be listed ({error.strerror})"

        for parent, folders, names in os.walk(folder, onerror=note):
            folders[:] = filter(_in_project, folders)
            yield from (Path(parent, name).relative_to(folder).as_posix() for name in names)


class Commit:
    """The files that a commit holds at and below `folder`, exactly as stored."""

    def __init__(self, folder: Path, commit: str) -> None:
        self._folder = folder
        self._entries = {}
        self.closed: dict[str, str] = {}
        for record in host.git(folder, "ls-tree", "-r", "-z", commit).records:
            description, _, path = record.partition("\t")
            mode, kind, blob = description.split()
            if kind == "blob" and _in_project(path):
                self._entries[path] = (mode, blob)
        self.paths: Collection[str] = self._entries.keys()

    def read(self, path: str) -> bytes | None:
        if path not in self._entries:
            return None
        mode, blob = self._entries[path]
        if mode == "120000":
            raise BadInput(f"{path} is a symbolic link, which `fix` does not edit; replace it with the file")
        textfile.check_size(path, int(host.git(self._folder, "cat-file", "-s", blob).text))
        return host.git(self._folder, "cat-file", "blob", blob).data

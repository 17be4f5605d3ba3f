"""A repository's files, as they lie in a folder or as a commit holds them."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import msgspec

from codegenie.errors import BadInput, Unavailable
from codegenie.sandbox import host
from codegenie.sandbox.background import BackgroundCall
from codegenie.text import textfile

_SUBMODULE_MODE = "160000"
_MOST_LINKS = 40
_NOT_OPENED = re.compile(r"(?m)^warning: could not open directory '(.+)/': (.+)$")
NOT_OWN_FOLDERS = frozenset({".git", "node_modules", "bower_components", "site-packages"})
"""The names of the folders that hold installed packages or git's data, and never a project's own files."""


class Unchecked(msgspec.Struct, frozen=True):
    """A file or package that could not be checked. It is reported, so that unknown never reads as clean."""

    file: str
    package: str | None
    reason: str
    unreadable: bool = False


class Files(Protocol):
    paths: Collection[str]
    closed: list[Unchecked]
    """Folders that could not be listed."""

    def read(self, path: str) -> bytes | None:
        """A file's content. None if there is no such file."""

    def is_plain(self, path: str) -> bool:
        """Whether the path is a file and not a link."""

    def read_many(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        """Reads the paths that are plain files of at most `most_bytes`, and leaves out the others."""


def is_own_path(path: str) -> bool:
    return NOT_OWN_FOLDERS.isdisjoint(path.split("/"))


def _absent_submodule(path: str) -> Unchecked:
    return Unchecked(path, None, "this submodule is not checked out; run `git submodule update --init --recursive`")


def _is_submodule(folder: Path, name: str) -> bool:
    """Tells a submodule from a tracked file that has become a folder. One that is not checked out is empty."""
    with suppress(OSError):
        if not any((folder / name).iterdir()):
            return True
    return host.try_git(folder, "ls-files", "--stage", "--", name).text.startswith(_SUBMODULE_MODE)


def matcher(patterns: Sequence[str], lenient: bool = False) -> Callable[[str], bool]:
    """Tests paths against .gitignore patterns. With `lenient`, an invalid pattern matches nothing, as in git."""
    if not patterns:
        return lambda path: False
    import pathspec

    try:
        return pathspec.GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error) as error:
        if lenient:
            return matcher([pattern for pattern in patterns if _is_valid(pattern)])
        raise BadInput(f"an exclude pattern is not valid ({error}); write it as in .gitignore") from error


def _is_valid(pattern: str) -> bool:
    try:
        matcher([pattern])
    except BadInput:
        return False
    return True


class Folder:
    """The files in a folder, without those that git ignores. It reads nothing outside the folder."""

    def __init__(self, root: Path, vendored: bool = False) -> None:
        """With `vendored`, the installed packages that git tracks are listed too."""
        self._root, self._vendored = root.resolve(), vendored
        self.closed: list[Unchecked] = []
        self.by_git = False
        listed = dict(self._list(self._root))
        self.paths: Collection[str] = listed.keys()
        self.statuses = {path: status for path, status in listed.items() if status}
        """The status of each file that exists. `paths` also has the tracked files that were deleted."""

    def read(self, path: str) -> bytes | None:
        place = self._root / path
        if "\0" in path or not os.path.lexists(place) or os.path.isdir(place):  # noqa: PTH112 (never raises)
            return None
        if not Path(os.path.realpath(place)).is_relative_to(self._root):
            raise BadInput(f"{path} links to a place outside the repository; replace the link with the file")
        return textfile.read_bytes(place, path)

    def is_plain(self, path: str) -> bool:
        return (self._root / path).is_file() and not (self._root / path).is_symlink()

    def read_many(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        statuses = ((path, self.statuses.get(path)) for path in paths)
        small = [path for path, s in statuses if s and stat.S_ISREG(s.st_mode) and s.st_size <= most_bytes]
        return {path: self.read(path) or b"" for path in small if os.access(self._root / path, os.R_OK)}

    def _names(self, folder: Path) -> Iterator[str]:
        """Lists the tracked files first, so that the caller can look at them while git finds the untracked ones."""

        def listed(*which: str) -> list[str]:
            with suppress(Unavailable):  # without git, every file is listed
                answer = host.try_git(folder, "ls-files", "-z", *which, env={"LC_ALL": "C"})
                for name, why in _NOT_OPENED.findall(answer.error) if self._vendored else ():
                    top = host.try_git(folder, "rev-parse", "--show-toplevel").text
                    place = os.path.relpath(Path(top, name), self._root)
                    self.closed.append(Unchecked(place, None, f"it cannot be listed ({why})", unreadable=True))
                return answer.records
            return []

        search = BackgroundCall(lambda: listed("--others", "--exclude-standard", "--exclude=node_modules"))
        tracked = listed("--cached")
        yield from tracked if self._vendored else filter(is_own_path, tracked)
        others = search.result()
        self.by_git |= folder == self._root and bool(tracked or others)
        yield from filter(is_own_path, others if tracked or others else self._walk(folder))

    def _list(self, folder: Path) -> Iterator[tuple[str, os.stat_result | None]]:
        prefix = "" if folder == self._root else f"{folder.relative_to(self._root).as_posix()}/"
        start = f"{folder}/"
        for name in self._names(folder):
            try:
                status = os.lstat(start + name)
            except (FileNotFoundError, NotADirectoryError):
                status = None
            except OSError as error:
                status = None
                if self._vendored:
                    self.closed.append(Unchecked(prefix + name, None, f"it cannot be read ({error.strerror})"))
            if status is None or not stat.S_ISDIR(status.st_mode):
                yield prefix + name, status
            elif name.strip("./") and Path(folder, name, ".git").exists():  # a submodule or a nested repository
                yield from self._list(folder / name)
            elif _is_submodule(folder, name):
                self.closed.append(_absent_submodule(prefix + name))

    def _walk(self, folder: Path) -> Iterator[str]:
        def note(error: OSError) -> None:
            name = os.path.relpath(error.filename, self._root)
            self.closed.append(Unchecked(name, None, f"it cannot be listed ({error.strerror})", unreadable=True))

        for parent, folders, names in os.walk(folder, onerror=note):
            folders[:] = filter(is_own_path, folders)
            yield from (Path(parent, name).relative_to(folder).as_posix() for name in names)


class Commit:
    """The files that a commit holds at and below `folder`, exactly as stored, with its submodules'."""

    def __init__(self, folder: Path, commit: str) -> None:
        self._folder, self.id = folder, commit
        self._entries = {}
        self._blobs: dict[str, bytes] = {}
        self._submodules: dict[str, Commit] = {}
        self.closed: list[Unchecked] = []
        self.installed: list[str] = []
        """The files of installed packages that the commit holds. They are not among `paths`."""
        for record in host.git(folder, "ls-tree", "-r", "-z", commit).records:
            description, _, path = record.partition("\t")
            mode, kind, blob = description.split()
            if kind == "blob" and is_own_path(path):
                self._entries[path] = (mode, blob)
            elif kind == "blob":
                self.installed.append(path)
            elif kind == "commit" and host.holds_commit(folder / path, blob):
                self._submodules[path] = Commit(folder / path, blob)
            elif kind == "commit":
                self.closed.append(_absent_submodule(path))
        self._links = {path: blob for path, (mode, blob) in self._entries.items() if mode == "120000"}
        paths = set(self._entries)
        for place, submodule in self._submodules.items():
            paths |= {f"{place}/{path}" for path in submodule.paths}
            self.closed += [_absent_submodule(f"{place}/{entry.file}") for entry in submodule.closed]
        self.paths: Collection[str] = paths

    def is_plain(self, path: str) -> bool:
        return path in self._entries and self._entries[path][0] != "120000"

    def submodule_of(self, path: str) -> str | None:
        return next((place for place in self._submodules if path.startswith(f"{place}/")), None)

    def real_path(self, path: str) -> str:
        """Where a path leads through the commit's links. It starts with `../` or `/` if that is outside the folder."""
        if not self._links:
            return path
        reached: list[str] = []
        ahead, hops = path.split("/"), 0
        while ahead and hops <= _MOST_LINKS:
            step = ahead.pop(0)
            if (blob := self._links.get("/".join([*reached, step]))) is not None:
                if (target := os.fsdecode(self._blob(path, blob))).startswith("/"):
                    return target
                ahead, hops = [*target.split("/"), *ahead], hops + 1
            elif step == ".." and reached and reached[-1] != "..":
                reached.pop()
            elif step not in ("", "."):
                reached.append(step)
        return "/" if ahead else "/".join(reached)

    def read(self, path: str) -> bytes | None:
        if not path.startswith(("../", "/")) and (path := self._inside(path)) and (place := self.submodule_of(path)):
            return self._submodules[place].read(path[len(place) + 1 :])
        if path not in self._entries:
            return None
        return self._blob(path, self._entries[path][1])

    def _inside(self, path: str) -> str:
        if f"{(real := self.real_path(path))}/".startswith(("../", "/")) and real:
            raise BadInput(f"{path} links to a place outside the repository or PATH; replace the link with the file")
        return real

    def _blob(self, path: str, blob: str) -> bytes:
        if blob not in self._blobs:
            textfile.check_size(path, int(host.git(self._folder, "cat-file", "-s", blob).text))
            self._blobs[blob] = host.git(self._folder, "cat-file", "blob", blob).data
        return self._blobs[blob]

    def read_many(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        """As in `Files`, but also leaves out the files of submodules."""

        def ask(flag: str, blobs: Iterable[str]) -> bytes:
            return host.git(self._folder, "cat-file", flag, stdin="".join(f"{b}\n" for b in blobs).encode()).data

        wanted = {path: self._entries[path][1] for path in sorted(paths) if self.is_plain(path)}
        if not wanted:
            return {}
        listed = (line.split() for line in ask("--batch-check", set(wanted.values())).decode().splitlines())
        sizes = {line[0]: int(line[2]) for line in listed if line[1] == "blob" and int(line[2]) <= most_bytes}
        data, at = ask("--batch", sizes), 0
        for blob, size in sizes.items():
            at = data.index(b"\n", at) + 1
            self._blobs[blob], at = data[at : at + size], at + size + 1
        return {path: self._blobs[blob] for path, blob in wanted.items() if blob in sizes}


class Changed:
    """A view of `base` with some files replaced. A change of None removes the file."""

    def __init__(self, base: Files, changes: Mapping[str, bytes | None]) -> None:
        self._base, self._changes = base, changes
        self.paths, self.closed = base.paths, base.closed

    def is_plain(self, path: str) -> bool:
        return self._base.is_plain(path)

    def read(self, path: str) -> bytes | None:
        real = self._base.real_path(path) if path not in self._changes and isinstance(self._base, Commit) else path
        return self._changes[real] if real in self._changes else self._base.read(path)

    def read_many(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        found = self._base.read_many(paths, most_bytes)
        return {path: data for path, old in found.items() if (data := self._changes.get(path, old)) is not None}


class Given:
    """Files that are already in memory."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._contents = contents
        self.paths: Collection[str] = contents.keys()
        self.closed: list[Unchecked] = []

    def is_plain(self, path: str) -> bool:
        return path in self._contents

    def read(self, path: str) -> bytes | None:
        return self._contents.get(path)

    def read_many(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        found = ((path, self._contents.get(path)) for path in paths)
        return {path: data for path, data in found if data is not None and len(data) <= most_bytes}

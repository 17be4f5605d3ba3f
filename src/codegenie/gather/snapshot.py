"""One walk of a repository: which files there are, a signature of each, and the only way to read one."""

import os
import stat
import struct
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse, starmap
from pathlib import Path

from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.errors import BadInput
from codegenie.gather.records import Gap
from codegenie.repo.files import Folder, matcher
from codegenie.repo.paths import folder_of, inside, role_of
from codegenie.text import textfile
from codegenie.text.textfile import MAX_BYTES

OWN_FOLDER = ".codegenie/"
CONTEXT = ".codegenie/context"

SCIP_INDEXES = ("index.scip", ".codegenie/index.scip")
COVERAGE_REPORTS = (
    "coverage/coverage-final.json", "coverage/lcov.info", "lcov.info", "coverage.lcov",
    ".coverage", "coverage.json", "coverage.xml",
)  # fmt: skip
PROJECT_FILES = tuple(f"/{name}" for ecosystem in ECOSYSTEMS for name in ecosystem.project_files)

_OWN_ROLES = ("source", "example")
_SIGNATURE = struct.Struct("IQqqq")
_SECOND = 1_000_000_000


def signature(name: str, status: os.stat_result) -> bytes:
    """Bytes that change whenever the file does. They do not hold its name, which may itself be a secret."""
    return _SIGNATURE.pack(
        zlib.crc32(name.encode()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


def is_recent(changed: int, now: int) -> bool:
    """Whether a change is within one tick of the file system's clock, so that another could keep the signature."""
    return now - changed < (_SECOND // 50 if changed % _SECOND else 2 * _SECOND)


class Inaccessible(BadInput):
    """A read failed for a reason that may pass with no change to the file's signature, such as a permission."""


class Snapshot:
    """The files that git does not ignore, and also .codegenie/, indexes and coverage reports, which it often does."""

    def __init__(self, root: Path, exclude: Sequence[str], written: Sequence[str], kept: Mapping[str, Path]) -> None:
        """`written` has the prefixes of the paths that gather writes. `kept` names the outputs that it reads again."""
        self.root, self.exclude, self._taken = root.resolve(), exclude, time.time_ns()
        self._start = f"{self.root}/"
        self._places: dict[str, str] = {}  # where to open a file, if not at its own path
        self._inside: dict[str, bool] = {"": True}
        self.links: dict[str, str | None] = {}  # each with its target, if that is a file of the repository
        self.refused: dict[str, str] = {}
        folder, excluded = Folder(self.root, vendored=True), matcher(exclude)
        self.by_git = folder.by_git
        self.gaps = [
            Gap(shown(entry.file), entry.reason, "unchecked" if role_of(f"{entry.file}/") == "source" else "note")
            for entry in sorted(folder.closed, key=lambda entry: entry.file)
            if not excluded(f"{entry.file}/")
        ]
        found = folder.statuses if folder.by_git else _without_ignored(folder)
        unlisted = dict(self._read_though_ignored(found))
        every, outputs, nested = found | unlisted, (f"{CONTEXT}/", *written), f"/{CONTEXT}/"
        names = [name for name in sorted(every) if not name.startswith(outputs) and nested not in name]
        self.statuses = {name: every[name] for name in (filterfalse(excluded, names) if exclude else names)}
        odd = [
            name
            for name, status in self.statuses.items()
            if not (name.isascii() and stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES)
        ]
        for name in odd:
            self._add_unusual(name, self.statuses.pop(name), lambda target: target in every and not excluded(target))
        # Git still lists the files of a folder that has become a link.
        if linked := tuple(f"{path}/" for path, target in self.links.items() if target is None):
            self.statuses = {path: status for path, status in self.statuses.items() if not path.startswith(linked)}
            self.links = {path: target for path, target in self.links.items() if path in self.statuses}
        self.paths = sorted(filterfalse(unlisted.__contains__, self.statuses))
        for name, place in kept.items():
            if place.is_file() and not place.is_symlink():
                self.statuses[name], self._places[name] = place.stat(), str(place)
        self.ignored = [name for name in (*unlisted, *kept) if name in self.statuses]  # read, though not in `paths`
        self.signatures = dict(zip(self.statuses, starmap(signature, self.statuses.items()), strict=True))
        for path in self.ignored:  # more probes will read it if git stops ignoring it
            self.signatures[path] += b"!"

    def _add_unusual(self, name: str, status: os.stat_result, is_listed: Callable[[str], bool]) -> None:
        """Adds a link, a special or oversized file, or one whose name is not ASCII."""
        path = name if name.isascii() else shown(name)
        if path != name:
            self._places[path] = f"{self.root}/{name}"
        if stat.S_ISLNK(status.st_mode):
            self.links[path] = None
            target = Path(os.path.realpath(self.root / name))
            if not target.is_relative_to(self.root) or ".git" in target.relative_to(self.root).parts:
                self.refused[path] = "it links to a place outside the repository"
            elif not os.path.isfile(target):  # noqa: PTH113 (never raises)
                self.refused[path] = "it is a link that leads to no file"
            elif not is_listed(target.relative_to(self.root).as_posix()):
                self.refused[path] = "it links to a file that is ignored or excluded"
            else:
                status, self._places[path] = target.stat(), str(target)
                self.links[path] = shown(target.relative_to(self.root).as_posix())
        elif not stat.S_ISREG(status.st_mode):
            self.refused[path] = "it is not a regular file"
        if status.st_size > MAX_BYTES:
            self.refused[path] = f"it is over the limit of {MAX_BYTES >> 20} MB"
        self.statuses[path] = status

    def _read_though_ignored(self, listed: Mapping[str, object]) -> Iterator[tuple[str, os.stat_result]]:
        projects = {folder_of(path) for path in listed if path.endswith(PROJECT_FILES) and role_of(path) in _OWN_ROLES}
        names = [inside(folder, name) for folder in {"", *projects} for name in (*SCIP_INDEXES, *COVERAGE_REPORTS)]
        if self._is_inside(OWN_FOLDER.rstrip("/")):
            for parent, folders, files in os.walk(self.root / OWN_FOLDER):
                place = os.path.relpath(parent, self.root)
                folders[:] = [name for name in folders if f"{place}/{name}" != CONTEXT]
                names += [f"{place}/{name}" for name in files]
        for name in names:
            if name not in listed and os.access(place := self._start + name, os.F_OK) and not Path(place).is_dir():
                yield name, os.lstat(place)

    @cached_property
    def unsettled(self) -> set[str]:
        """The files that changed so recently that their signatures cannot be trusted."""
        taken, coarse = self._taken, self._taken - 2 * _SECOND
        return {path for path, s in self.statuses.items() if s.st_ctime_ns > coarse and is_recent(s.st_ctime_ns, taken)}

    def place_of(self, path: str) -> str:
        return self._places.get(path) or self._start + path

    def read(self, path: str) -> bytes:
        if path in self.refused:
            raise BadInput(self.refused[path])
        if path not in self._places and not self._is_inside(folder_of(path)):
            raise Inaccessible("its folder has become a link")
        try:
            descriptor = os.open(self.place_of(path), os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                data = os.read(descriptor, self.statuses[path].st_size + 1)
                if len(data) != self.statuses[path].st_size:  # it has changed since, or came in part
                    data += b"".join(iter(lambda: os.read(descriptor, 1 << 20), b""))
                return data
            finally:
                os.close(descriptor)
        except OSError as error:
            raise Inaccessible(f"it cannot be read ({error.strerror})") from error

    def _is_inside(self, folder: str) -> bool:
        if folder not in self._inside:
            linked = os.path.islink(self._start + folder)  # noqa: PTH114 (quicker than Path)
            self._inside[folder] = not linked and self._is_inside(folder_of(folder))
        return self._inside[folder]


def shown(name: str) -> str:
    """A file's name as text, with escapes for any bytes that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _without_ignored(folder: Folder) -> dict[str, os.stat_result]:
    """The files of a plain folder, less those that its .gitignore files name."""
    found = {path: status for path, status in folder.statuses.items() if "__pycache__/" not in path}
    for path in sorted((path for path in found if f"/{path}".endswith("/.gitignore")), key=len):
        if path in found and folder.is_plain(path):
            start = path.removesuffix(".gitignore")
            ignored = matcher(textfile.decode(path, folder.read(path) or b"").text.splitlines(), lenient=True)
            for other in [name for name in found if name.startswith(start) and ignored(name[len(start) :])]:
                del found[other]
    return found

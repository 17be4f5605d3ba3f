"""Holds a job to its disk limit, and stops it before it fills a file system."""

import os
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from codegenie.sandbox.background import alongside
from codegenie.sandbox.job import Job, Limits

SETTING = "--disk, or disk_mb under [sandbox] in your settings"
# What the kernel refuses lies this far past a limit, so that a job that meets it is seen to have passed the limit.
MARGIN_BYTES = 1 << 20

_RESERVED_BYTES = 1 << 30
_RESERVED_FILES = 10_000
_FASTEST_BYTES_A_SECOND = 8 << 30
_SHORTEST_WAIT, _LONGEST_WAIT = 0.001, 0.05
_COUNT_AGAIN_SECONDS = 30
_SMALLEST_FILE_BYTES = 4096
# The kernel stamps files from a clock that can be a tick behind.
_TICK_NS = 10_000_000


def places(job: Job) -> list[Path]:
    """Everything on disk that a job can write to."""
    view = job.view
    return [view.state / "upper" if view.overlay else view.tree, view.home, view.state / "tmp", *job.writable]


class _FileSystem:
    """A file system that a job writes to. The job must leave 1 GB free, or half of what was free if that is less."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        status = os.statvfs(folder)
        self.free = self.free_at_start = status.f_bavail * status.f_frsize
        self.taken = 0  # the sum of each fall in free space, whoever caused it
        self._reserved = min(_RESERVED_BYTES, self.free // 2)
        self._reserved_files = min(_RESERVED_FILES, status.f_favail // 2)

    @property
    def room(self) -> int:
        return self.free - self._reserved

    def measure(self) -> str | None:
        """Gives the reason to stop the job, if there is one."""
        status = self._status()
        before, self.free = self.free, status.f_bavail * status.f_frsize
        self.taken += max(0, before - self.free)
        if self.room <= 0:
            spare = f"{(self.free_at_start - self._reserved) >> 20} MB"
        elif status.f_favail < self._reserved_files:
            spare = "number of files"
        else:
            return None
        return f"the {spare} that the disk under {_mount_point(self.folder)} can spare; make room there, or set TMPDIR"

    def _status(self) -> os.statvfs_result:
        """Reads the free space. With no sandbox a job can remove the folder; the nearest parent then stands in."""
        for folder in (self.folder, *self.folder.parents[:-1]):
            with suppress(OSError):
                return os.statvfs(folder)
        return os.statvfs(self.folder.anchor)


class DiskGuard:
    """Holds one job to its limit. A thread watches free space, which is quick; files are counted when it falls."""

    def __init__(self, folders: Iterable[Path], limits: Limits) -> None:
        self._folders = [folder for folder in folders if folder.exists()]
        self._limit = limits.disk_mb << 20
        self._at_limit = f"the disk limit of {limits.disk_mb} MB ({SETTING})"
        by_device = {folder.stat().st_dev: folder for folder in self._folders if os.statvfs(folder).f_blocks}
        self._systems = list(map(_FileSystem, by_device.values()))
        self._in_memory: list[int] = []
        self._started_ns = time.time_ns() - _TICK_NS
        self._counted_at, self._written, self._taken_at_count = time.monotonic(), 0, 0
        self._short_of_room: str | None = None

    def largest_file(self) -> int:
        """The size limit on one file. The kernel must enforce it, since one call can reserve a whole disk."""
        return min([self._limit, *(system.room for system in self._systems)]) + MARGIN_BYTES

    @contextmanager
    def watching(self, halt: Callable[[], None]) -> Iterator[None]:
        """Calls `halt` as soon as a file system runs short."""
        try:
            with alongside(lambda done: self._watch(halt, done)):
                yield
        finally:
            while self._in_memory:
                os.close(self._in_memory.pop())

    def include(self, in_memory: Iterable[Path]) -> None:
        """Counts also these file systems, which the job has to itself. Call it while `watching`."""
        for folder in in_memory:
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):  # the job has ended already
                self._in_memory.append(os.open(folder, os.O_PATH | os.O_NOFOLLOW))

    def passed(self, pids: Callable[[], list[int]], code: int | None) -> str | None:
        """The limit that the job has passed, if any. `code` is its exit code, once it has ended."""
        if code is not None:
            self._measure()
        if self._short_of_room:
            return self._short_of_room
        in_memory = sum((s.f_blocks - s.f_bfree) * s.f_frsize for s in map(os.fstatvfs, self._in_memory))
        taken = sum(system.taken for system in self._systems)
        # What other programs free can hide some of what the job takes, so the count comes early, and from time to time.
        may_be_over = self._written + 2 * (taken - self._taken_at_count) + in_memory > self._limit
        if code or may_be_over or time.monotonic() - self._counted_at > _COUNT_AGAIN_SECONDS:
            self._written = self._count(pids())
            self._counted_at, self._taken_at_count = time.monotonic(), taken
        return self._at_limit if self._written + in_memory > self._limit else None

    def _watch(self, halt: Callable[[], None], done: threading.Event) -> None:
        while not self._measure():
            room = min((system.room for system in self._systems), default=_FASTEST_BYTES_A_SECOND)
            if done.wait(min(max(room / _FASTEST_BYTES_A_SECOND, _SHORTEST_WAIT), _LONGEST_WAIT)):
                return
        halt()

    def _measure(self) -> str | None:
        for system in self._systems:
            if reason := system.measure():
                self._short_of_room = f"{reason} (the disk limit is {self._limit >> 20} MB: {SETTING})"
        return self._short_of_room

    def _count(self, pids: list[int]) -> int:
        """The bytes in the files that have changed since the job started."""
        unreadable: list[OSError] = []
        deleted = (
            status for name, status in open_files(pids) if not status.st_nlink and not name.startswith("/memfd:")
        )
        sizes = {
            (status.st_dev, status.st_ino): max(status.st_blocks * 512, _SMALLEST_FILE_BYTES)
            for files in (_files(self._folders, unreadable), deleted)
            for status in files
            if status.st_ctime_ns >= self._started_ns
        }
        if unreadable:  # all that the disks have lost may be in there
            return max(sum(sizes.values()), sum(system.free_at_start - system.free for system in self._systems))
        return sum(sizes.values())


def _files(places: list[Path], unreadable: list[OSError]) -> Iterator[os.stat_result]:
    pending = [os.path.realpath(place) for place in places]
    while pending:
        try:
            status = os.lstat(path := pending.pop())
            yield status
            if stat.S_ISDIR(status.st_mode):
                with os.scandir(path) as entries:
                    pending += [entry.path for entry in entries]
        except (FileNotFoundError, NotADirectoryError):  # the job has removed it since
            continue
        except OSError as error:
            unreadable.append(error)


def open_files(pids: list[int]) -> Iterator[tuple[str, os.stat_result]]:
    """The name and status of each file that these processes have open."""
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):  # it has ended, or is ending
            for link in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):  # closed since, or its path is too long to read
                    yield str(link.readlink()), link.stat()


def _mount_point(folder: Path) -> Path:
    return next(place for place in (folder, *folder.parents) if place.is_mount())

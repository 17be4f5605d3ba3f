"""Keeps the overview up to date. For a large fleet that takes seconds, during which pages show the one before."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from datetime import UTC, datetime
from pathlib import Path

from codegenie.advisories.exploits import exploits_path
from codegenie.advisories.index import index_path
from codegenie.dashboard.overview import Overview
from codegenie.errors import UserError
from codegenie.fleet.packages import open_packages
from codegenie.ledger.events import Ledger, open_ledger
from codegenie.ledger.store import store_path

_PATIENCE = 3  # for how many seconds of an update a page waits for it


class Watch:
    def __init__(self, advisory_paths: Sequence[Path] = ()) -> None:
        self._paths, self._lock = advisory_paths, threading.Lock()
        self._shown: Overview | None = None
        self._next: Future[Overview] | None = None
        self._sources: object = None  # as they were when `_next` was begun
        self._begun = 0.0

    def prepare(self) -> None:
        """Begins the first overview. If the ledger cannot be opened, the first page says so."""
        try:
            with open_ledger(read_only=True) as ledger:
                self._begin(self._versions(ledger))
        except (UserError, OSError):
            self._next = None

    def latest(self, ledger: Ledger) -> tuple[Overview, bool]:
        """The newest overview that is ready, and whether it is up to date."""
        sources = self._versions(ledger)
        with self._lock:
            for _ in range(2):  # the one under way may have begun before the last change
                if self._next is None or (self._next.done() and (sources != self._sources or self._next.exception())):
                    self._begin(sources)
                assert self._next
                wait([self._next], max(self._begun + _PATIENCE - time.monotonic(), 0) if self._shown else None)
                if self._next.done():
                    self._shown = self._next.result()
                    if sources == self._sources:
                        return self._shown, True
            assert self._shown
            return self._shown, False

    def _begin(self, sources: object) -> None:
        future = self._next = Future[Overview]()
        self._sources, self._begun = sources, time.monotonic()

        def make() -> None:
            try:
                future.set_result(Overview(self._paths))
            except Exception as error:  # noqa: BLE001
                future.set_exception(error)

        threading.Thread(target=make, daemon=True).start()

    def _versions(self, ledger: Ledger) -> object:
        """Something that differs once any source has changed, and each hour, since ignores lapse."""
        try:
            with open_packages(read_only=True) as packages:
                revision = packages.revision()
        except UserError as error:
            revision = str(error)
        files = store_path(), exploits_path(), *(self._paths or [index_path()])
        return ledger.head(), revision, [_written(path) for path in files], f"{datetime.now(UTC):%F %H}"


def _written(path: Path) -> list[tuple[int, int]]:
    """SQLite writes to a log beside its file, which a mere reader leaves empty."""
    found = []
    for part in (path, Path(f"{path}-wal")):
        try:
            status = part.stat()
        except FileNotFoundError:
            continue
        if status.st_size:
            found.append((status.st_mtime_ns, status.st_size))
    return found

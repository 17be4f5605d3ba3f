"""Patches, agents' results and logs, by digest. Events name them, and lose no meaning when they are gone."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from blake3 import blake3

from codegenie import config
from codegenie.errors import BadInput, Unavailable
from codegenie.ledger.database import Database

# `used` is a counter and not a time, since CI caches and backups rewrite times and clocks jump.
_SCHEMA = [
    [
        "CREATE TABLE entries (digest TEXT PRIMARY KEY, size INTEGER NOT NULL, used INTEGER NOT NULL) WITHOUT ROWID",
        "CREATE INDEX entries_by_use ON entries (used)",
        "CREATE TABLE contents (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
    ],
]
_NEXT_USE = "(SELECT coalesce(max(used), 0) + 1 FROM entries)"
_AUTO_VACUUM_FULL = 1


def store_path() -> Path:
    return config.home() / "cache" / "store-v1.db"


def open_store(read_only: bool = False) -> closing["Store"]:
    return closing(Store(store_path(), read_only))


def purge() -> int:
    """Empties the store, and returns how many bytes of disk that freed."""
    path = store_path()
    files = [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]

    def size() -> int:
        return sum(file.stat().st_size for file in files if file.exists())

    if not (before := size()):
        return 0
    try:
        # Emptied in place, since a file that another process has open would outlive its removal.
        with open_store() as store:
            store.clear()
    except BadInput:  # damaged, so nothing can be using it
        for file in files:
            file.unlink(missing_ok=True)
    return max(before - size(), 0)


class Store(Database):
    def __init__(self, path: Path, read_only: bool = False) -> None:
        remedy = "delete it, since it is only a cache"
        super().__init__(path, _SCHEMA, durable=False, remedy=remedy, read_only=read_only)

    def put(self, data: bytes) -> str:
        digest = blake3(data).hexdigest()
        with self.transaction() as db:
            db.execute(f"INSERT OR REPLACE INTO entries VALUES (?, ?, {_NEXT_USE})", (digest, len(data)))
            db.execute("INSERT OR REPLACE INTO contents VALUES (?, ?)", (digest, data))
        return digest

    def get(self, digest: str) -> bytes | None:
        """The data with this digest, or None if it has been evicted or no longer matches the digest."""
        data: bytes | None = self.value("SELECT CAST(data AS BLOB) FROM contents WHERE digest = ?", digest)
        return data if data is not None and blake3(data).hexdigest() == digest else None

    def touch(self, digests: Collection[str]) -> None:
        with self.transaction() as db:
            db.executemany(f"UPDATE entries SET used = {_NEXT_USE} WHERE digest = ?", zip(digests))

    def evict(self, keep_bytes: int) -> int:
        """Removes what has been unused for longest, until the rest fits. Returns how many entries went."""
        with self.transaction() as db:
            running = "SELECT digest, sum(size) OVER (ORDER BY used DESC, digest) AS total FROM entries"
            old = db.execute(f"SELECT digest FROM ({running}) WHERE total > ?", (keep_bytes or -1,)).fetchall()
            for table in ("entries", "contents"):
                db.executemany(f"DELETE FROM {table} WHERE digest = ?", old)
        if old:
            self._shrink(rebuild=False)
        return len(old)

    def clear(self) -> None:
        """Empties the store, and leaves no trace of any content in its files."""
        with self.transaction() as db:
            db.execute("DELETE FROM entries")
            db.execute("DELETE FROM contents")
        if not self._shrink(rebuild=True):
            raise Unavailable(f"another process is reading {self.path}, so its content is still on disk; run again")

    def _shrink(self, rebuild: bool) -> bool:
        """Gives free pages back to the disk. False if a reader kept the old pages there."""
        with self.reading() as db:
            # SQLite takes up this setting in a rebuild. From then on it shortens the file at each commit.
            if rebuild or db.execute("PRAGMA auto_vacuum").fetchone()[0] != _AUTO_VACUUM_FULL:
                db.execute(f"PRAGMA auto_vacuum = {_AUTO_VACUUM_FULL}")
                db.execute("VACUUM")
            return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

"""Opens an SQLite file that only its owner can read, and that threads and processes share."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from codegenie.errors import BadInput, Unavailable

# Under load, SQLite can starve a writer for seconds.
_BUSY_SECONDS = 120


class Database:
    def __init__(
        self, path: Path, schema: Sequence[Sequence[str]], *, durable: bool, remedy: str, read_only: bool = False
    ) -> None:
        """`schema` has the statements that lead to each version from the one before. `remedy` is for a damaged file.

        With `read_only`, a missing file reads as empty, and all that is ever written is a migration.
        """
        self.path, self._remedy = path, remedy
        self._lock = threading.RLock()
        if not (read_only or path.exists()):
            path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        with self._explained():
            place = path if path.exists() else ":memory:"
            self._db = sqlite3.connect(place, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(schema, durable)
                self._db.execute(f"PRAGMA query_only = {int(read_only)}")
            except BaseException:
                self._db.close()
                raise

    def _prepare(self, schema: Sequence[Sequence[str]], durable: bool) -> None:
        if self._version(len(schema)) < len(schema):
            with self.transaction() as db:
                for step in schema[self._version(len(schema)) :]:
                    for statement in step:
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(schema)}")
        # Unlike other statements, a change of journal does not wait for a busy file. Another process then makes it.
        try:
            self._db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")

    def _version(self, newest: int) -> int:
        version: int = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > newest:
            raise BadInput(f"{self.path} has version {version} and this codegenie reads {newest}; upgrade codegenie")
        return version

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            yield self._db

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Changes all or nothing, with no other writer in between. Inside another transaction, it joins that one."""
        with self.reading() as db:
            if db.in_transaction:
                yield db
                return
            db.execute("BEGIN IMMEDIATE")
            with db:
                yield db

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.reading() as db:
            return db.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        return next((row[0] for row in self.rows(query, *values)), None)

    def change(self, statement: str, *values: object) -> int:
        """Runs one statement in a transaction, and returns the number of rows that it changed."""
        with self.transaction() as db:
            return db.execute(statement, values).rowcount

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError):
                raise
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT):
                raise BadInput(f"{self.path} is damaged ({error}); {self._remedy}") from error
            raise Unavailable(f"{self.path} cannot be used ({error}); check the disk and its permissions") from error

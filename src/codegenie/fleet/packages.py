"""The packages of every repository that a fleet has read, stored so that they can be found by name."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from codegenie import __version__, config
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.model import Inventory
from codegenie.ledger.database import Database
from codegenie.repo.files import Files, Unchecked
from codegenie.scan.ignores import OSV_SCANNER
from codegenie.scan.scanner import place_of
from codegenie.text import textfile

_SCHEMA = [
    [
        """CREATE TABLE repos (
            id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL UNIQUE, name TEXT NOT NULL, facts BLOB,
            read_at TEXT, failure TEXT
        )""",
        """CREATE TABLE packages (
            repo INTEGER NOT NULL, ecosystem TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL,
            file TEXT NOT NULL, dev INTEGER NOT NULL, path TEXT NOT NULL
        )""",
        "CREATE INDEX packages_by_name ON packages (name COLLATE NOCASE)",
        "CREATE INDEX packages_by_repo ON packages (repo)",
        """CREATE TABLE fixes (
            package TEXT, id TEXT, repo INTEGER, file TEXT, branch TEXT, pull_request TEXT,
            PRIMARY KEY (package, id, repo, file)
        ) WITHOUT ROWID""",
    ],
]
_STEP = "\n"


class Locked(NamedTuple):
    """One version of one package in one lockfile."""

    ecosystem: str
    name: str
    version: str
    file: str
    dev: bool
    path: tuple[str, ...]


class Facts(msgspec.Struct, frozen=True):
    """All that was read of a repository beside its packages."""

    commit: str
    ecosystems: list[str]
    count: int
    unchecked: list[Unchecked]
    ignores: tuple[config.Ignore, ...]
    ignore_files: dict[str, str]
    files: dict[str, str]  # the ecosystem of each lockfile and manifest
    unpinned: dict[str, list[str]]  # by ecosystem, the packages that are stored as a fresh install would have them
    codegenie: str = __version__

    def holds_for(self, commit: str) -> bool:
        return not (self.unchecked or self.unpinned) and (self.commit, self.codegenie) == (commit, __version__)


class Reading(msgspec.Struct, frozen=True):
    facts: Facts
    packages: list[Locked]


NOTHING = Reading(Facts("", [], 0, [], (), {}, {}, {}), [])
"""That of an empty repository."""


class StoredRepo(NamedTuple):
    id: int
    subject: str
    name: str
    facts: Facts | None  # None if it has never been read
    read_at: datetime | None  # when the facts were last seen to hold
    failure: str | None  # why the last try to read it gave nothing


class Fix(NamedTuple):
    """Where a finding's fix waits for a person."""

    branch: str | None
    pull_request: str | None


FindingKey = tuple[str, str, str]  # a package, an advisory and a lockfile


def read_packages(files: Files, commit: str, settings: config.RepoConfig, lookups: Lookups | None) -> Reading:
    """Runs none of the repository's code."""
    inventories, unchecked = discover(files, settings.exclude, lookups)
    found: dict[tuple[str, ...], Locked] = {}
    for locked in (locked for inventory in inventories for locked in _locked_in(inventory)):
        if locked[:4] not in found or not locked.dev:
            found[locked[:4]] = locked
    unpinned = defaultdict[str, set[str]](set)
    for inventory in inventories:
        for package in (each for each in inventory.packages.values() if each.unpinned):
            unpinned[inventory.ecosystem].add(package.name)
    if settings.exclude and not inventories:
        unchecked.append(Unchecked(config.REPO_CONFIG, None, "its `exclude` leaves no project"))
    paths = {posixpath.join(posixpath.dirname(locked.file), OSV_SCANNER) for locked in found.values()}
    texts = files.read_many(paths.intersection(files.paths), textfile.MAX_BYTES)
    facts = Facts(
        commit,
        sorted({inventory.ecosystem for inventory in inventories}),
        len(found),
        unchecked,
        settings.ignore,
        {path: textfile.decode(path, data).readable for path, data in texts.items()},
        {
            file: inventory.ecosystem
            for inventory in inventories
            for file in (*inventory.lockfiles, *inventory.manifests)
        },
        {ecosystem: sorted(names) for ecosystem, names in unpinned.items()},
    )
    return Reading(facts, list(found.values()))


def _locked_in(inventory: Inventory) -> Iterator[Locked]:
    for pin, copies in inventory.copies.items():
        in_production, path = place_of(inventory, pin)
        for file in copies[0].files or [inventory.file]:
            yield Locked(inventory.ecosystem, *pin, file, not in_production, path)


def open_packages(read_only: bool = False) -> closing["PackageStore"]:
    return closing(PackageStore(read_only))


class PackageStore(Database):
    def __init__(self, read_only: bool) -> None:
        remedy = "delete it, and run `codegenie fleet scan` again"
        super().__init__(config.home() / "packages-v1.db", _SCHEMA, durable=False, remedy=remedy, read_only=read_only)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Inside the block, no other process's change shows."""
        with self.reading() as db, db:
            db.execute("BEGIN")
            yield

    def spellings(self, ecosystem: str, name: str) -> list[str]:
        """The stored names that differ from this one at most in case."""
        query = "SELECT DISTINCT name FROM packages WHERE name = ? COLLATE NOCASE AND ecosystem = ?"
        return [stored for (stored,) in self.rows(query, name, ecosystem)]

    def repos(self) -> list[StoredRepo]:
        return list(map(_stored, self.rows("SELECT * FROM repos ORDER BY name")))

    def repo(self, subject: str) -> StoredRepo | None:
        return next(map(_stored, self.rows("SELECT * FROM repos WHERE subject = ?", subject)), None)

    def put(self, subject: str, name: str, reading: Reading, now: datetime) -> None:
        """A lockfile that has become unreadable keeps its packages, which are still the best that is known."""
        with self.transaction() as db:
            if (stored := self.repo(subject)) and stored.read_at and now < stored.read_at <= datetime.now(UTC):
                return  # a long run has ended after a later scan
            repo, damaged = self._id(subject, name), [e.file for e in reading.facts.unchecked if e.unreadable]
            db.execute("UPDATE repos SET facts = ? WHERE id = ?", (msgspec.json.encode(reading.facts), repo))
            kept = set(damaged) - {locked.file for locked in reading.packages}
            query = "DELETE FROM packages WHERE repo = ? AND file NOT IN (SELECT value FROM json_each(?))"
            db.execute(query, (repo, msgspec.json.encode(kept).decode()))
            rows = ((repo, *locked[:-1], _STEP.join(locked.path)) for locked in reading.packages)
            db.executemany("INSERT INTO packages VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self.confirm(subject, now)

    def confirm(self, subject: str, now: datetime) -> None:
        """Notes that what is stored still held at this time."""
        self.change("UPDATE repos SET read_at = ?, failure = NULL WHERE subject = ?", now.isoformat(), subject)

    def fail(self, subject: str, name: str, reason: str) -> None:
        """Keeps the earlier facts, which are still the best that is known."""
        with self.transaction() as db:
            db.execute("UPDATE repos SET failure = ? WHERE id = ?", (reason, self._id(subject, name)))

    def keep_only(self, subjects: Iterable[str]) -> list[str]:
        """Forgets all other repositories, and gives their names."""
        kept = set(subjects)
        with self.transaction() as db:
            gone = [repo for repo in self.repos() if repo.subject not in kept]
            for table, column in (("packages", "repo"), ("fixes", "repo"), ("repos", "id")):
                db.executemany(f"DELETE FROM {table} WHERE {column} = ?", [(repo.id,) for repo in gone])
        return [repo.name for repo in gone]

    def note_fixes(self, subject: str, fix: Fix, fixed: Sequence[FindingKey], left: Sequence[FindingKey]) -> None:
        """Findings that are in neither list keep what an earlier run noted."""
        with self.transaction() as db:
            repo = self.value("SELECT id FROM repos WHERE subject = ?", subject)
            rows = [(package, id, repo, file, *fix) for package, id, file in fixed if repo]
            db.executemany("INSERT OR REPLACE INTO fixes VALUES (?, ?, ?, ?, ?, ?)", rows)
            gone = [(*key, repo) for key in left]
            db.executemany("DELETE FROM fixes WHERE package = ? AND id = ? AND file = ? AND repo = ?", gone)

    def named(self, ecosystem: str, name: str) -> Iterator[tuple[int, Locked]]:
        """Every version of a package, each with its repository's id."""
        query = """SELECT repo, version, file, dev, path FROM packages
            WHERE name = ?1 COLLATE NOCASE AND name = ?1 AND ecosystem = ?2"""  # the first test uses the index
        for repo, version, file, dev, path in self.rows(query, name, ecosystem):
            yield repo, Locked(ecosystem, name, version, file, bool(dev), tuple(path.split(_STEP)))

    def fixes_for(self, package: str) -> dict[tuple[int, str, str], Fix]:
        """By the repository's id, the advisory and the lockfile."""
        rows = self.rows("SELECT repo, id, file, branch, pull_request FROM fixes WHERE package = ?", package)
        return {row[:3]: Fix(*row[3:]) for row in rows}

    def _id(self, subject: str, name: str) -> int:
        self.change("INSERT OR IGNORE INTO repos (subject, name) VALUES (?, ?)", subject, name)
        self.change("UPDATE repos SET name = ? WHERE subject = ?", name, subject)
        return int(self.value("SELECT id FROM repos WHERE subject = ?", subject))


def _stored(row: tuple[int, str, str, bytes | None, str | None, str | None]) -> StoredRepo:
    id, subject, name, facts, read_at, failure = row
    known = msgspec.json.decode(facts, type=Facts) if facts else None
    return StoredRepo(id, subject, name, known, datetime.fromisoformat(read_at) if read_at else None, failure)

"""The packages of every repository that a fleet has read, stored so that they can be found by name."""

import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from codegenie import __version__, config
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.model import Inventory
from codegenie.errors import BadInput
from codegenie.ledger.database import Database
from codegenie.repo.files import Files, Unchecked
from codegenie.scan.ignores import OSV_SCANNER
from codegenie.scan.scanner import place_of
from codegenie.text import textfile

HISTORY = timedelta(days=90)
"""For how long a package is remembered after it has left a repository."""

_SCHEMA = [
    [
        """CREATE TABLE repos (
            id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL UNIQUE, name TEXT NOT NULL, facts BLOB,
            first_read_at TEXT, read_at TEXT, failure TEXT, side_branch TEXT, branches BLOB
        )""",
        "CREATE TABLE names (id INTEGER PRIMARY KEY, ecosystem TEXT NOT NULL, name TEXT NOT NULL)",
        "CREATE UNIQUE INDEX names_by_name ON names (name COLLATE NOCASE, name, ecosystem)",
        """CREATE TABLE packages (
            repo INTEGER, name INTEGER, version TEXT, file TEXT, dev INTEGER NOT NULL, path TEXT NOT NULL,
            since REAL NOT NULL, PRIMARY KEY (repo, name, version, file)
        ) WITHOUT ROWID""",
        "CREATE INDEX packages_by_name ON packages (name)",
        """CREATE TABLE former (
            repo INTEGER NOT NULL, name INTEGER NOT NULL, version TEXT NOT NULL, file TEXT NOT NULL,
            dev INTEGER NOT NULL, since REAL NOT NULL, until REAL NOT NULL
        )""",
        "CREATE INDEX former_by_name ON former (name)",
        "CREATE INDEX former_by_repo ON former (repo)",
        """CREATE TABLE fixes (
            package TEXT, version TEXT, id TEXT, file TEXT, repo INTEGER, branch TEXT, pull_request TEXT,
            noted_at TEXT NOT NULL,
            PRIMARY KEY (package, version, id, file, repo)
        ) WITHOUT ROWID""",
        "CREATE INDEX fixes_by_repo ON fixes (repo)",
        "CREATE TABLE unlisted (organisation TEXT PRIMARY KEY, reason TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE store (revision TEXT, pruned_at TEXT)",
        "INSERT INTO store VALUES (NULL, NULL)",
    ],
]
_STEP = "\n"
_NAME_ID = "(SELECT id FROM names WHERE name = ?1 COLLATE NOCASE AND name = ?1 AND ecosystem = ?2)"
_ONE_PACKAGE = f"name = {_NAME_ID} AND version = ?3 AND file = ?4 AND repo = ?5"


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


class Branches(msgspec.Struct, frozen=True):
    """The branches that could hold a fix, as a scan saw them."""

    names: frozenset[str]
    has_remote: bool  # a pull request's branch is on the remote, which is not always asked about a checkout
    seen_at: datetime

    def lack(self, branch: str | None, pull_request: str | None) -> bool:
        return bool(branch and branch not in self.names and (self.has_remote or not pull_request))


class StoredRepo(NamedTuple):
    id: int
    subject: str
    name: str
    facts: Facts | None  # None if it has never been read
    first_read_at: datetime | None
    read_at: datetime | None  # when the facts were last seen to hold
    failure: str | None  # why the last try to read it gave nothing
    side_branch: str | None  # says so if the facts are not those of the default branch
    branches: Branches | None


class Stay(NamedTuple):
    """The time for which a repository has had a package, in seconds since 1970."""

    repo: int
    locked: Locked
    since: float
    until: float | None  # None while it is there


class Fix(NamedTuple):
    """Where a finding's fix waits for a person."""

    branch: str | None
    pull_request: str | None


FindingKey = tuple[str, str, str, str]  # a package, its version, an advisory and a lockfile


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

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with super().transaction() as db:
            before = db.total_changes
            yield db
            if db.total_changes != before:
                db.execute("UPDATE store SET revision = hex(randomblob(8))")

    def revision(self) -> str:
        """It is different after every change."""
        return str(self.value("SELECT revision FROM store")) if self.path.exists() else ""

    def pruned_at(self) -> datetime | None:
        return _time(self.value("SELECT pruned_at FROM store"))

    def spellings(self, ecosystem: str, name: str) -> list[str]:
        """The stored names that differ from this one at most in case."""
        query = """SELECT name FROM names WHERE name = ? COLLATE NOCASE AND ecosystem = ?
            AND EXISTS (SELECT 1 FROM packages WHERE packages.name = names.id)"""
        return [stored for (stored,) in self.rows(query, name, ecosystem)]

    def ending_in(self, ecosystem: str, ending: str) -> list[str]:
        query = """SELECT name FROM names WHERE ecosystem = ? AND substr(name, -?) = ? COLLATE NOCASE
            AND EXISTS (SELECT 1 FROM packages WHERE packages.name = names.id)"""
        return [stored for (stored,) in self.rows(query, ecosystem, len(ending), ending)]

    def names(self, without: Iterable[int] = ()) -> dict[tuple[str, str], int]:
        """Each ecosystem and name that has been stored, with the number of repositories that have it now."""
        query = """SELECT ecosystem, name, (
                SELECT count(DISTINCT repo) FROM packages
                WHERE name = names.id AND repo NOT IN (SELECT value FROM json_each(?))
            ) FROM names"""
        rows = self.rows(query, msgspec.json.encode(list(without)).decode())
        return {(ecosystem, name): number for ecosystem, name, number in rows}

    def repos(self) -> list[StoredRepo]:
        return list(map(self._stored, self.rows("SELECT * FROM repos ORDER BY name")))

    def repo(self, subject: str) -> StoredRepo | None:
        return next(map(self._stored, self.rows("SELECT * FROM repos WHERE subject = ?", subject)), None)

    def put(self, subject: str, name: str, reading: Reading, now: datetime) -> None:
        """A lockfile that has become unreadable keeps its packages, which are still the best that is known."""
        with self.transaction() as db:
            if (stored := self.repo(subject)) and stored.read_at and now < stored.read_at <= datetime.now(UTC):
                return  # a long run has ended after a later scan
            repo, damaged = self._id(subject, name), {e.file for e in reading.facts.unchecked if e.unreadable}
            query = "UPDATE repos SET facts = ?, first_read_at = coalesce(first_read_at, ?) WHERE id = ?"
            db.execute(query, (msgspec.json.encode(reading.facts), now.isoformat(), repo))
            self._replace(repo, reading.packages, damaged - {locked.file for locked in reading.packages}, now)
            self.confirm(subject, now)

    def _replace(self, repo: int, packages: Sequence[Locked], kept_files: set[str], now: datetime) -> None:
        query = """SELECT names.name, ecosystem, version, file FROM packages JOIN names ON names.id = packages.name
            WHERE repo = ?"""
        new = {(each.name, each.ecosystem, each.version, each.file): each for each in packages}
        gone = [(*key, repo) for key in self.rows(query, repo) if key not in new and key[3] not in kept_files]
        with self.transaction() as db:
            query = "INSERT INTO former SELECT repo, name, version, file, dev, since, ?6 FROM packages WHERE "
            db.executemany(query + _ONE_PACKAGE, [(*key, now.timestamp()) for key in gone])
            db.executemany(f"DELETE FROM packages WHERE {_ONE_PACKAGE}", gone)
            query = "DELETE FROM fixes WHERE (package, version, file, repo) = (?1, ?3, ?4, ?5)"
            db.executemany(query, gone)  # merging a branch again does nothing for a package that comes back
            db.execute("DELETE FROM former WHERE repo = ? AND until < ?", (repo, (now - HISTORY).timestamp()))
            db.executemany("INSERT OR IGNORE INTO names (name, ecosystem) VALUES (?, ?)", (key[:2] for key in new))
            db.executemany(
                f"""INSERT INTO packages VALUES (?5, {_NAME_ID}, ?3, ?4, ?6, ?7, ?8)
                ON CONFLICT (repo, name, version, file) DO UPDATE SET dev = ?6, path = ?7""",
                ((*key, repo, each.dev, _STEP.join(each.path), now.timestamp()) for key, each in new.items()),
            )

    def confirm(self, subject: str, now: datetime) -> None:
        """Notes that what is stored still held at this time."""
        self.change("UPDATE repos SET read_at = ?, failure = NULL WHERE subject = ?", now.isoformat(), subject)

    def fail(self, subject: str, name: str, reason: str) -> None:
        """Keeps the earlier facts, which are still the best that is known."""
        with self.transaction() as db:
            db.execute("UPDATE repos SET failure = ? WHERE id = ?", (reason, self._id(subject, name)))

    def note_side_branch(self, subject: str, side_branch: str | None) -> None:
        self.change("UPDATE repos SET side_branch = ? WHERE subject = ?", side_branch, subject)

    def note_branches(self, subject: str, branches: Branches) -> None:
        """Forgets each fix whose branch is gone, unless it was made after the branches were listed."""
        with self.transaction() as db:
            db.execute("UPDATE repos SET branches = ? WHERE subject = ?", (msgspec.json.encode(branches), subject))
            repo = self.value("SELECT id FROM repos WHERE subject = ?", subject)
            gone = {fix for fix in self.fixes_in(repo).values() if branches.lack(*fix)}
            query = "DELETE FROM fixes WHERE repo = ? AND noted_at < ? AND branch = ? AND pull_request IS ?"
            db.executemany(query, [(repo, branches.seen_at.isoformat(), *fix) for fix in gone])

    def note_unlisted(self, organisations: Mapping[str, str | None]) -> None:
        """Each organisation has the reason why not all of its repositories were listed, or None if they were."""
        with self.transaction() as db:
            db.executemany("DELETE FROM unlisted WHERE organisation = ?", zip(organisations))
            db.executemany("INSERT INTO unlisted VALUES (?, ?)", [each for each in organisations.items() if each[1]])

    def unlisted(self) -> dict[str, str]:
        return dict(self.rows("SELECT * FROM unlisted"))

    def keep_only(self, subjects: Iterable[str]) -> list[str]:
        """Forgets all other repositories, and gives their names. `subjects` must lack none for want of access."""
        kept = set(subjects)
        with self.transaction() as db:
            gone = [repo for repo in self.repos() if repo.subject not in kept]
            for table, column in (("packages", "repo"), ("former", "repo"), ("fixes", "repo"), ("repos", "id")):
                db.executemany(f"DELETE FROM {table} WHERE {column} = ?", [(repo.id,) for repo in gone])
            db.execute("DELETE FROM unlisted")
            db.execute("UPDATE store SET pruned_at = ?", (datetime.now(UTC).isoformat(),))
        return [repo.name for repo in gone]

    def note_fixes(self, subject: str, fix: Fix, fixed: Sequence[FindingKey], left: Sequence[FindingKey]) -> None:
        """`fixed` is all that the branch holds. Other findings that are not left keep what an earlier run noted."""
        with self.transaction() as db:
            repo = self.value("SELECT id FROM repos WHERE subject = ?", subject)
            if fixed:
                db.execute("DELETE FROM fixes WHERE repo = ? AND branch = ?", (repo, fix.branch))
            now = datetime.now(UTC).isoformat()
            rows = [(*key, repo, *fix, now) for key in fixed if repo]
            db.executemany("INSERT OR REPLACE INTO fixes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            gone = [(*key, repo) for key in left]
            db.executemany("DELETE FROM fixes WHERE (package, version, id, file, repo) = (?, ?, ?, ?, ?)", gone)

    def named(self, ecosystem: str, name: str) -> Iterator[tuple[int, Locked]]:
        """Every version of a package, each with its repository's id."""
        query = f"SELECT repo, version, file, dev, path FROM packages WHERE name = {_NAME_ID}"
        for repo, version, file, dev, path in self.rows(query, name, ecosystem):
            yield repo, Locked(ecosystem, name, version, file, bool(dev), tuple(path.split(_STEP)))

    def versions(self, ecosystem: str, name: str) -> list[str]:
        """Those that any repository has, or has had."""
        parts = (f"SELECT version FROM {table} WHERE name = {_NAME_ID}" for table in ("packages", "former"))
        return [version for (version,) in self.rows(" UNION ".join(parts), name, ecosystem)]

    def stays(self, ecosystem: str, name: str, version: str) -> Iterator[Stay]:
        chosen = f"WHERE name = {_NAME_ID} AND version = ?3"
        query = f"""SELECT repo, file, dev, path, since, NULL FROM packages {chosen}
            UNION ALL SELECT repo, file, dev, '', since, until FROM former {chosen}"""
        for repo, file, dev, path, since, until in self.rows(query, name, ecosystem, version):
            yield Stay(repo, Locked(ecosystem, name, version, file, bool(dev), tuple(path.split(_STEP))), since, until)

    def holds(self, repo: int, locked: Locked) -> bool:
        query = f"SELECT 1 FROM packages WHERE {_ONE_PACKAGE}"
        return bool(self.value(query, locked.name, locked.ecosystem, locked.version, locked.file, repo))

    def fixes_for(self, package: str) -> dict[tuple[int, str, str, str], Fix]:
        """By the repository's id, the version, the advisory and the lockfile."""
        rows = self.rows("SELECT repo, version, id, file, branch, pull_request FROM fixes WHERE package = ?", package)
        return {row[:4]: Fix(*row[4:]) for row in rows}

    def fixes_in(self, repo: int) -> dict[FindingKey, Fix]:
        rows = self.rows("SELECT package, version, id, file, branch, pull_request FROM fixes WHERE repo = ?", repo)
        return {row[:4]: Fix(*row[4:]) for row in rows}

    def _id(self, subject: str, name: str) -> int:
        self.change("INSERT OR IGNORE INTO repos (subject, name) VALUES (?, ?)", subject, name)
        self.change("UPDATE repos SET name = ? WHERE subject = ?", name, subject)
        return int(self.value("SELECT id FROM repos WHERE subject = ?", subject))

    def _stored(self, row: tuple[Any, ...]) -> StoredRepo:
        id, subject, name, facts, first_read_at, read_at, failure, side_branch, branches = row
        try:
            known = msgspec.json.decode(facts, type=Facts) if facts else None
            seen = msgspec.json.decode(branches, type=Branches) if branches else None
            return StoredRepo(
                id, subject, name, known, _time(first_read_at), _time(read_at), failure, side_branch, seen
            )
        except ValueError as error:
            raise BadInput(f"{self.path} is damaged ({error}); {self._remedy}") from error


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None

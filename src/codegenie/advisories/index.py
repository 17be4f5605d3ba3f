"""The advisory index: one SQLite file, looked up by package name and changed in whole transactions."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from codegenie import config
from codegenie.advisories.exploits import Exploits
from codegenie.advisories.matching import Vulnerability, merge_aliases
from codegenie.advisories.osv import OsvRecord
from codegenie.advisories.records import UNDATED, Advisory, believed
from codegenie.ecosystems.contract import Ecosystem
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ecosystem_named
from codegenie.errors import Unavailable

# Part of each index's file name, so that two releases of codegenie can share a home.
FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS record (id TEXT PRIMARY KEY, modified TEXT NOT NULL, dump TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS advisory (
    ecosystem TEXT, package TEXT, id TEXT, body BLOB NOT NULL, PRIMARY KEY (ecosystem, package, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS advisory_by_id ON advisory (id);
CREATE TABLE IF NOT EXISTS coverage (ecosystem TEXT PRIMARY KEY, body BLOB NOT NULL);
"""
# An index gets this table with its first withdrawn record that has an alias.
_WITHDRAWN = "CREATE TABLE IF NOT EXISTS withdrawn (alias TEXT, id TEXT, PRIMARY KEY (alias, id)) WITHOUT ROWID"
_DECODER = msgspec.json.Decoder(Advisory)


class Synced(msgspec.Struct, frozen=True):
    """When and from where an ecosystem's advisories were last downloaded."""

    source: str  # a digest of the URL, which may hold credentials
    at: datetime
    in_full_at: datetime
    through: str
    skipped: int = 0  # records of the dump that could not be read
    has_cwe_ids: bool = False  # without them malware is not known as such, so the whole dump is needed again

    def can_be_continued(self, now: datetime) -> bool:
        """Whether later changes are all that the index lacks. A sync dated in the future had a wrong clock."""
        return self.has_cwe_ids and self.at <= now


class Coverage(msgspec.Struct, frozen=True):
    """What the index holds for one ecosystem."""

    ecosystem: str
    records: int
    newest: str
    updated: datetime
    synced: Synced | None = None


def index_path() -> Path:
    return config.home() / f"advisories-v{FORMAT_VERSION}.db"


def _replaces(offered: str, stored: str, *, from_server: bool) -> bool:
    """Whether one copy of a record wins over another, by their times of change.

    A copy dated in the future loses to one whose date can be believed, unless it is what the server has now.
    """
    now = datetime.now(UTC)
    if from_server and believed(offered, now) != offered:
        return True
    return (believed(offered, now), offered) >= (believed(stored, now), stored)


class Index:
    def __init__(self, path: Path | None) -> None:
        """Opens or creates the index. With no path, it lives in memory."""
        self._path, self.exploits = path, Exploits()
        self._lock = threading.RLock()
        self._cache: dict[tuple[str, str], tuple[list[Vulnerability], list[Vulnerability]]] = {}
        self._named: dict[str, list[tuple[str, str]]] = {}
        self._spellings: dict[str, dict[str, list[str]]] = {}
        self._touched: dict[str, str] = {}  # each ecosystem that this transaction changes, with its newest record
        self._sole_ecosystems: set[str] = set()  # each that is the only ecosystem of some added record
        with self._guarded():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path or ":memory:", timeout=600, isolation_level=None, check_same_thread=False)
            if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'coverage'").fetchone():
                self._db.executescript(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")

    def close(self) -> None:
        self._db.close()
        self.exploits.close()

    def vulnerabilities(self, ecosystem: str, package: str) -> list[Vulnerability]:
        """All that is known of a package, whatever its version. `package` is the normalised name."""
        return self._known(ecosystem, package)[0]

    def notices(self, ecosystem: str, package: str) -> list[Vulnerability]:
        """The records that report no flaw, such as those that call a package unmaintained."""
        return self._known(ecosystem, package)[1]

    def _known(self, ecosystem: str, package: str) -> tuple[list[Vulnerability], list[Vulnerability]]:
        if (ecosystem, package) not in self._cache:
            with self._guarded():
                query = "SELECT body FROM advisory WHERE ecosystem = ? AND package = ?"
                rules = ecosystem_named(ecosystem)
                others = rules.other_names if rules.one_spelling else self._other_spellings(rules)
                names = [package, *others.get(package, ())]
                bodies = [body for name in names for (body,) in self._db.execute(query, (ecosystem, name))]
                records = list(map(_DECODER.decode, bodies))
                self._cache[ecosystem, package] = (
                    merge_aliases((each for each in records if not each.is_only_a_notice), rules.scheme),
                    merge_aliases((each for each in records if each.is_only_a_notice), rules.scheme),
                )
        return self._cache[ecosystem, package]

    def _other_spellings(self, ecosystem: Ecosystem) -> dict[str, list[str]]:
        """For each normalised name, the other spellings of it under which records are stored."""
        if ecosystem.name not in self._spellings:
            found = self._spellings[ecosystem.name] = {}
            query = "SELECT DISTINCT package FROM advisory WHERE ecosystem = ?"
            for (name,) in self._db.execute(query, (ecosystem.name,)):
                if (normal := ecosystem.normalise(name)) != name:
                    found.setdefault(normal, []).append(name)
        return self._spellings[ecosystem.name]

    def coverage(self) -> dict[str, Coverage]:
        with self._guarded():
            rows = self._db.execute("SELECT ecosystem, body FROM coverage ORDER BY ecosystem").fetchall()
            stored = (msgspec.json.decode(body, type=Coverage) for _, body in rows)
            return {coverage.ecosystem: self._without_future_dates(coverage) for coverage in stored}

    def _without_future_dates(self, coverage: Coverage) -> Coverage:
        """Corrects a newest date that lies in the future, which a wrong clock or an earlier release can leave."""
        limit = min(coverage.updated, datetime.now(UTC))
        if believed(coverage.newest, limit) == coverage.newest:
            return coverage
        query = "SELECT DISTINCT modified FROM record WHERE id IN (SELECT id FROM advisory WHERE ecosystem = ?)"
        dates = (believed(modified, limit) for (modified,) in self._db.execute(query, (coverage.ecosystem,)))
        return msgspec.structs.replace(coverage, newest=max(dates, default=UNDATED))

    def knows(self, advisory_id: str) -> bool:
        """Whether any record has this id or alias, in any letter case. A withdrawn record counts."""
        with self._guarded():
            query = "SELECT 1 FROM record WHERE upper(id) = ?"
            is_stored = advisory_id.isprintable() and self._db.execute(query, (advisory_id.upper(),)).fetchone()
        return bool(is_stored or self._named_by(advisory_id) or self._is_withdrawn_alias(advisory_id))

    def _is_withdrawn_alias(self, name: str) -> bool:
        with self._guarded():
            has_table = self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'withdrawn'").fetchone()
            query = "SELECT 1 FROM withdrawn JOIN record USING (id) WHERE alias = ?"
            return bool(has_table and name.isprintable() and self._db.execute(query, (name.upper(),)).fetchone())

    def ecosystems_of(self, advisory_id: str) -> set[str]:
        """Each ecosystem that has a record with this id or alias, whether or not we read it."""
        return {ecosystem for ecosystem, _ in self._named_by(advisory_id)}

    def packages_of(self, advisory_id: str) -> set[tuple[str, str]]:
        """Each package that has a record with this id or alias, if it is of an ecosystem that we read."""
        named = (each for each in self._named_by(advisory_id) if each[0] in ECOSYSTEM_NAMES)
        return {(ecosystem, ecosystem_named(ecosystem).normalise(name)) for ecosystem, name in named}

    def _named_by(self, advisory_id: str) -> list[tuple[str, str]]:
        wanted = advisory_id.upper()
        # SQLite can store no lone surrogate, which is what a byte that is not UTF-8 becomes in an argument.
        if not wanted.isprintable():
            return []
        if wanted in self._named:
            return self._named[wanted]
        with self._guarded():
            query = "SELECT ecosystem, package, body FROM advisory WHERE instr(upper(CAST(body AS TEXT)), ?)"
            rows = self._db.execute(query, (msgspec.json.encode(wanted).decode(),)).fetchall()
            records = ((ecosystem, name, _DECODER.decode(body)) for ecosystem, name, body in rows)
            named = [row[:2] for row in records if wanted in map(str.upper, (row[2].id, *row[2].aliases))]
        return self._named.setdefault(wanted, named)

    def digest(self) -> str:
        """A digest of the advisories' content, which a sync that brings nothing new does not change."""
        import hashlib  # slow to import, and no scan needs it

        found = hashlib.sha256()
        with self._guarded():
            for package, body in self._db.execute("SELECT package, body FROM advisory ORDER BY ecosystem, package, id"):
                found.update(package.encode() + body)
        return found.hexdigest()

    def modified(self, record_id: str) -> str:
        """When the stored copy of a record was last changed; empty if there is none."""
        with self._guarded():
            row = self._db.execute("SELECT modified FROM record WHERE id = ?", (record_id,)).fetchone()
        return row[0] if row else ""

    def lacks(self, record_id: str, modified: str) -> bool:
        """Whether the server's copy of a record, last changed at this time, would replace the stored one."""
        known = self.modified(record_id)
        return known != modified and _replaces(modified, known, from_server=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Groups changes, so that readers see all of them or none."""
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._touched, self._sole_ecosystems = {}, set()
            yield
            # A dump's few records that also name another ecosystem do not amount to data for that one.
            covered = {*self.coverage(), *(self._sole_ecosystems or self._touched)}
            for ecosystem in covered & self._touched.keys():
                self._recount(ecosystem, self._touched[ecosystem])
        self._cache.clear()
        self._named.clear()
        self._spellings.clear()

    def add(self, records: Iterable[OsvRecord], dump: str | None = None) -> tuple[int, str]:
        """Stores records. Returns how many were read, and the latest time of change among them.

        The newest copy of a record wins. A withdrawn one leaves its id behind, so that an older copy cannot bring it
        back. A date in the future does not count as the latest.
        """
        count, newest = 0, ""
        for record in records:
            modified = believed(record.modified, datetime.now(UTC))
            count, newest = count + 1, max(newest, modified)
            known = self.modified(record.id)
            if known and not _replaces(record.modified, known, from_server=dump is not None):
                continue
            if known:
                self._remove("id = ?", record.id)
            self._db.execute("INSERT INTO record VALUES (?, ?, ?)", (record.id, record.modified, dump))
            if record.withdrawn and record.aliases:
                self._db.execute(_WITHDRAWN)
                aliases = [(alias.upper(), record.id) for alias in record.aliases]
                self._db.executemany("INSERT OR IGNORE INTO withdrawn VALUES (?, ?)", aliases)
            advisories = record.by_package()
            if len(ecosystems := {ecosystem for ecosystem, _ in advisories}) == 1:
                self._sole_ecosystems |= ecosystems
            for (ecosystem, package), advisory in advisories.items():
                self._touched[ecosystem] = max(self._touched.get(ecosystem, ""), modified)
                if not record.withdrawn:
                    row = (ecosystem, package, record.id, msgspec.json.encode(advisory))
                    self._db.execute("INSERT INTO advisory VALUES (?, ?, ?, ?)", row)
        return count, newest

    def forget_dump(self, dump: str) -> None:
        self._remove("dump = ?", dump)

    def mark_synced(self, ecosystem: str, synced: Synced) -> None:
        self._recount(ecosystem, synced.through, synced)

    def _remove(self, condition: str, value: str) -> None:
        chosen = f"FROM advisory WHERE id IN (SELECT id FROM record WHERE {condition})"
        for (ecosystem,) in self._db.execute(f"SELECT DISTINCT ecosystem {chosen}", (value,)):
            self._touched.setdefault(ecosystem, "")
        self._db.execute(f"DELETE {chosen}", (value,))
        self._db.execute(f"DELETE FROM record WHERE {condition}", (value,))

    def _recount(self, ecosystem: str, newest: str, synced: Synced | None = None) -> None:
        query = "SELECT count(DISTINCT id) FROM advisory WHERE ecosystem = ?"
        (count,) = self._db.execute(query, (ecosystem,)).fetchone()
        if old := self.coverage().get(ecosystem):
            newest, synced = max(newest, old.newest), synced or old.synced
        body = msgspec.json.encode(Coverage(ecosystem, count, newest, datetime.now(UTC), synced))
        self._db.execute("INSERT OR REPLACE INTO coverage VALUES (?, ?)", (ecosystem, body))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, msgspec.DecodeError, OSError) as error:
            raise Unavailable(
                f"the advisory index {self._path} cannot be used ({error}); check the disk and its "
                "permissions, or delete the file and run `codegenie advisories sync`"
            ) from error

"""The chain of events. Each holds the hash of the one before, so none can change unseen."""

import getpass
import hashlib
import os
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from codegenie import config
from codegenie.errors import BadInput
from codegenie.ledger.database import Database
from codegenie.secrets.redact import redact, redact_values

GENESIS = "0" * 64

_SCHEMA = [
    [
        """CREATE TABLE events (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time TEXT NOT NULL, actor TEXT NOT NULL,
            kind TEXT NOT NULL, run TEXT NOT NULL, subject TEXT NOT NULL, data TEXT NOT NULL,
            prev TEXT NOT NULL, hash TEXT NOT NULL)""",
        "CREATE INDEX events_by_subject ON events (kind, subject, time)",
        "CREATE INDEX events_by_run ON events (run, kind)",
        """CREATE TABLE spend (
            scope TEXT NOT NULL, name TEXT NOT NULL, nano_usd INTEGER NOT NULL, PRIMARY KEY (scope, name)
        ) WITHOUT ROWID""",
    ],
    [
        "CREATE TABLE iterations (id TEXT PRIMARY KEY) WITHOUT ROWID",  # those that have not ended
        """CREATE TABLE entries (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, subject TEXT NOT NULL, name TEXT NOT NULL, state TEXT NOT NULL,
            iteration TEXT NOT NULL, hash TEXT NOT NULL, essence TEXT NOT NULL, origin TEXT NOT NULL,
            sources TEXT NOT NULL, content TEXT NOT NULL, signoff INTEGER, reason TEXT)""",
        "CREATE INDEX entries_by_state ON entries (state, subject)",
        "CREATE INDEX entries_by_iteration ON entries (iteration)",
        "CREATE INDEX entries_by_essence ON entries (essence)",
        """CREATE TRIGGER entries_start BEFORE INSERT ON entries
            WHEN new.state != 'candidate' OR EXISTS (SELECT 1 FROM entries WHERE id = new.id)
            BEGIN SELECT raise(ABORT, 'an entry starts as a new candidate'); END""",
        """CREATE TRIGGER entries_move BEFORE UPDATE OF state ON entries
            WHEN old.state || ' ' || new.state NOT IN (
                'candidate candidate', 'candidate verified', 'verified verified', 'verified candidate',
                'verified live', 'candidate retired', 'verified retired', 'live retired')
            BEGIN SELECT raise(ABORT, 'an entry cannot move between these states'); END""",
        """CREATE TRIGGER entries_stay BEFORE DELETE ON entries WHEN old.state IN ('live', 'retired')
            BEGIN SELECT raise(ABORT, 'a live or retired entry is never removed'); END""",
        """CREATE TRIGGER entries_settle BEFORE UPDATE ON entries
            WHEN old.state = 'retired' OR (old.state = 'live' AND new.state = 'live')
            BEGIN SELECT raise(ABORT, 'a live or retired entry never changes'); END""",
        "CREATE TABLE learning (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID",
        f"INSERT INTO learning VALUES ('live set', '{GENESIS}')",
        "CREATE TABLE examples (hash TEXT PRIMARY KEY, subject TEXT NOT NULL, content TEXT NOT NULL)",
        "CREATE INDEX examples_by_subject ON examples (subject)",
    ],
    ["CREATE INDEX events_by_kind ON events (kind, time)"],
]

# How each CI service names a job, by a variable that only that service sets.
_CI_JOBS = {
    "GITHUB_ACTIONS": "github:{GITHUB_REPOSITORY}/{GITHUB_RUN_ID}/{GITHUB_RUN_ATTEMPT}/{GITHUB_JOB}",
    "GITLAB_CI": "gitlab:{CI_PROJECT_PATH}/{CI_JOB_ID}",
    "BUILDKITE": "buildkite:{BUILDKITE_PIPELINE_SLUG}/{BUILDKITE_BUILD_NUMBER}/{BUILDKITE_JOB_ID}",
    "CIRCLECI": "circleci:{CIRCLE_PROJECT_USERNAME}/{CIRCLE_PROJECT_REPONAME}/{CIRCLE_BUILD_NUM}",
    "TF_BUILD": "azure:{SYSTEM_TEAMPROJECT}/{BUILD_BUILDID}/{SYSTEM_JOBID}",
}
_JENKINS = "jenkins:{JOB_NAME}/{BUILD_NUMBER}"

Data = TypeVar("Data")


class Event(NamedTuple):
    seq: int
    id: str  # the same in every ledger that has imported it
    time: str
    actor: str
    kind: str
    run: str
    subject: str  # what it is looked up by
    data: str  # JSON
    prev: str
    hash: str

    def expected_hash(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self[:-1])).hexdigest()

    def read(self, shape: type[Data]) -> Data:
        try:
            return msgspec.json.decode(self.data, type=shape)
        except msgspec.DecodeError as error:
            raise BadInput(
                f"event {self.seq} of the ledger is damaged ({error}); run `codegenie ledger verify`"
            ) from error


def actor(env: Mapping[str, str]) -> str:
    """Who is acting: a CI job or a user."""
    job = next((form for marker, form in _CI_JOBS.items() if env.get(marker, "").lower() == "true"), None)
    # People set JENKINS_URL for its command-line client, and a server that has no URL leaves it out.
    if job is None and env.get("BUILD_TAG", "").startswith("jenkins-"):
        job = _JENKINS
    if job:
        return "ci:" + job.format_map(defaultdict(lambda: "?", env))
    try:
        return f"user:{getpass.getuser()}"
    except (KeyError, OSError):  # a container may run as a number with no name
        return f"user:{os.getuid()}"


def ledger_path() -> Path:
    return config.home() / "ledger.db"


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def open_ledger(read_only: bool = False) -> closing["Ledger"]:
    return closing(Ledger(ledger_path(), read_only))


class Ledger(Database):
    def __init__(self, path: Path, read_only: bool = False) -> None:
        remedy = "restore it, or move it away and import an export"
        super().__init__(path, _SCHEMA, durable=True, remedy=remedy, read_only=read_only)
        self._actor = redact(actor(os.environ))

    def append(self, kind: str, run: str, subject: str, data: object) -> Event:
        """Adds a new event. `data` is anything that msgspec encodes, and its text passes the redactor."""
        text = msgspec.json.encode(redact_values(msgspec.to_builtins(data))).decode()
        with self.transaction():
            now = datetime.now(UTC).isoformat(timespec="microseconds")
            event = Event(0, secrets.token_hex(16), now, self._actor, kind, run, redact(subject), text, "", "")
            return self.link(event)

    def link(self, event: Event) -> Event:
        """Puts an event at the end of this chain, whatever place it had in another."""
        with self.transaction() as db:
            seq, prev = self.head()
            event = event._replace(seq=seq + 1, prev=prev)
            event = event._replace(hash=event.expected_hash())
            db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", event)
        return event

    def head(self) -> tuple[int, str]:
        return next(iter(self.rows("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")), (0, GENESIS))

    def about(self, kind: str, subject: str) -> list[Event]:
        """A subject's events of one kind, in the order in which they happened, on whichever machine."""
        return self._select("kind = ? AND subject = ? ORDER BY time, seq", kind, redact(subject))

    def latest(self, kind: str, subject: str, most: int) -> list[Event]:
        """A subject's last events of one kind, newest first."""
        return self._select(f"kind = ? AND subject = ? ORDER BY time DESC LIMIT {most}", kind, redact(subject))

    def newest(self, kind: str, most: int) -> list[Event]:
        return self._select(f"kind = ? ORDER BY time DESC LIMIT {most}", kind)

    def subjects(self, kind: str, after: str = "") -> Iterator[str]:
        """The subjects that have events of one kind, sorted. Each takes one look at the index, however many it has."""
        while found := self._select("kind = ? AND subject > ? ORDER BY subject LIMIT 1", kind, after):
            yield (after := found[0].subject)

    def with_id(self, id: str) -> Event:
        return self._select("id = ?", id)[0]

    def at(self, seq: int) -> Event | None:
        return next(iter(self._select("seq = ?", str(seq))), None)

    def of_run(self, run: str, kind: str) -> list[Event]:
        return self._select("run = ? AND kind = ? ORDER BY seq", run, kind)

    def _select(self, condition: str, *values: str) -> list[Event]:
        return list(map(Event._make, self.rows(f"SELECT * FROM events WHERE {condition}", *values)))

"""Learned entries, and the only ways in which their state moves. Each step is one transaction with its event."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import msgspec

from codegenie.errors import BadInput, Exit, UserError
from codegenie.ledger import switches
from codegenie.ledger.events import Ledger, open_ledger
from codegenie.secrets.redact import redact, short

EntryState = Literal["candidate", "verified", "live", "retired"]

CANDIDATE, REJECTED, SIGNED, PROMOTED, RETIRED, DISCARDED = (
    f"learn.{name}" for name in ("candidate", "rejected", "signed", "promoted", "retired", "discarded")
)


class EntryRefused(UserError):
    """The gate does not let an entry through."""

    exit_code = Exit.SOMETHING_LEFT


class SignOffOutdated(EntryRefused):
    """The live set is no longer the one that the entry was tested against."""


class EntryDraft(NamedTuple):
    kind: str
    subject: str
    name: str
    essence: str  # the same for two entries that do the same
    origin: str
    sources: str  # the hashes of its examples, with spaces between
    content: str


class MemoryEntry(NamedTuple):
    id: str
    kind: str
    subject: str
    name: str
    state: EntryState
    iteration: str
    hash: str
    essence: str
    origin: str
    sources: str
    content: str
    signoff: int | None  # the sign-off's place in the chain
    reason: str | None  # why it is in this state

    @property
    def intact(self) -> bool:
        return digest(self.content) == self.hash


class SignOff(msgspec.Struct, frozen=True):
    """The verifier's statement that an entry with this hash passed, against this live set."""

    hash: str
    live_set: str
    reason: str
    evidence: Sequence[object] = ()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def toggled(live_set: str, entry: MemoryEntry) -> str:
    """The live set's hash with an entry added or removed. It is an exclusive or, so it costs the same at any size."""
    return f"{int(live_set, 16) ^ int(digest(f'{entry.id} {entry.hash}'), 16):064x}"


@contextmanager
def open_memory() -> Iterator["Memory"]:
    with open_ledger() as ledger:
        yield Memory(ledger)


class Memory:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def select(self, condition: str = "1", *values: str) -> list[MemoryEntry]:
        rows = self.ledger.rows(f"SELECT * FROM entries WHERE {condition} ORDER BY rowid", *values)
        return list(map(MemoryEntry._make, rows))

    def page(self, state: str, before: int | None, most: int) -> list[tuple[int, MemoryEntry]]:
        """A page of entries, newest first, each with the row number from which the next page starts."""
        query = "SELECT rowid, * FROM entries WHERE rowid < ? AND ? IN ('', state) ORDER BY rowid DESC LIMIT ?"
        return [(at, MemoryEntry(*rest)) for at, *rest in self.ledger.rows(query, before or (1 << 63) - 1, state, most)]

    def get(self, id: str) -> MemoryEntry | None:
        return next(iter(self.select("id = ?", id)), None)

    def named(self, start: str) -> MemoryEntry:
        """The entry whose id starts so. Raises unless there is exactly one."""
        start = redact(start)
        found = self.select("id >= ? AND id < ?", start, f"{start}~") if start else []
        if len(found) != 1:
            problem = "several entries have an id that starts with" if found else "no entry has the id"
            raise BadInput(f"{problem} {short(start, 60)!r}; `codegenie learn list` shows the ids")
        return found[0]

    def live(self, subject: str) -> list[MemoryEntry]:
        return self.select("state = 'live' AND subject = ?", subject)

    def live_set(self) -> str:
        return switches.read(self.ledger, switches.LIVE_SET) or ""

    def fault(self, entry: MemoryEntry) -> str | None:
        """Why a live entry is not what the chain says was promoted."""
        promoted = [event.read(SignOff).hash for event in self.ledger.about(PROMOTED, entry.id)]
        if not (promoted and entry.intact and entry.hash in promoted):
            return f"the live entry {entry.id} is not what was promoted"
        return f"the entry {entry.id} is live after it was retired" if self.ledger.about(RETIRED, entry.id) else None

    def equivalent(self, essence: str) -> MemoryEntry | None:
        """The live or retired entry with this essence, if there is one."""
        return next(iter(self.select("essence = ? AND +state IN ('live', 'retired')", essence)), None)

    def add(self, iteration: str, draft: EntryDraft) -> MemoryEntry:
        """Adds a candidate, or returns the entry that already does the same.

        A candidate of another iteration that is under way does not count, since it may yet be discarded.
        """
        if redact(draft.content) != draft.content:
            raise BadInput(f"{draft.origin} holds a control code or what looks like a secret; take that out")
        with self.ledger.transaction() as db:
            if not db.execute("SELECT 1 FROM iterations WHERE id = ?", (iteration,)).fetchone():
                raise EntryRefused(f"the iteration {iteration} has ended; run again")
            same = "essence = ? AND name = ? AND iteration NOT IN (SELECT id FROM iterations WHERE id != ?)"
            waiting = self.select(same, draft.essence, draft.name, iteration)
            if known := self.equivalent(draft.essence) or next(iter(waiting), None):
                return known
            entry = MemoryEntry(
                **(draft._asdict() | {"origin": redact(draft.origin)}),
                id=secrets.token_hex(6),
                state="candidate",
                iteration=iteration,
                hash=digest(draft.content),
                signoff=None,
                reason=None,
            )
            db.execute(f"INSERT INTO entries VALUES ({', '.join('?' * len(entry))})", entry)
            said = {name: getattr(entry, name) for name in ("kind", "name", "hash", "origin")}
            self.ledger.append(CANDIDATE, iteration, entry.id, said)
        return entry

    def reject(self, id: str, run: str, reason: str, evidence: Sequence[object] = (), basis: str = "") -> None:
        """Records a failed verification. The entry stays a candidate, since other repositories may yet bear it out."""
        with self.ledger.transaction():
            if (entry := self.get(id)) and entry.state in ("candidate", "verified"):
                self.ledger.append(REJECTED, run, id, {"reason": reason, "basis": basis, "evidence": evidence})
                self._move(id, "candidate", None, reason)

    def sign_off(self, id: str, run: str, signed: SignOff) -> None:
        with self.ledger.transaction():
            entry = self._waiting(id)
            if digest(entry.content) != signed.hash or not entry.intact:
                raise EntryRefused(f"{id} has changed since it was tested")
            self._move(id, "verified", self.ledger.append(SIGNED, run, id, signed).seq, signed.reason)

    def promote(self, id: str, run: str, budget: switches.LearningBudget | None) -> None:
        """Makes an entry live. Raises EntryRefused or LearningHalted unless all is as it was at the sign-off."""
        with self.ledger.transaction():
            switches.check(self.ledger, budget)
            entry = self._waiting(id)
            event = self.ledger.at(entry.signoff) if entry.signoff and entry.state == "verified" else None
            if not (event and (event.kind, event.subject, event.hash) == (SIGNED, id, event.expected_hash())):
                raise EntryRefused(f"{id} has no sign-off")
            signed, base = event.read(SignOff), self.live_set()
            if not (entry.intact and entry.hash == signed.hash):
                raise EntryRefused(f"{id} has changed since its sign-off")
            if signed.live_set != base:
                raise SignOffOutdated(f"the live set has changed since {id} was signed off")
            retired = self.select("state = 'retired' AND subject = ?", entry.subject)
            if same := self.equivalent(entry.essence):
                raise EntryRefused(f"{id} does the same as {same.id}, which is {same.state}")
            if any(later.seq > event.seq for other in retired for later in self.ledger.about(RETIRED, other.id)):
                raise SignOffOutdated(f"an entry for the same package has been retired since {id} was signed off")
            switches.write(self.ledger, switches.LIVE_SET, toggled(base, entry))
            self._move(id, "live", event.seq, signed.reason)
            self.ledger.append(PROMOTED, run, id, SignOff(entry.hash, toggled(base, entry), f"signed in {event.id}"))

    def retire(self, id: str, run: str, reason: str) -> bool:
        """Retires an entry for good. False if it was retired already."""
        with self.ledger.transaction():
            if (entry := self.named(id)).state == "retired":
                return False
            if entry.state == "live":
                switches.write(self.ledger, switches.LIVE_SET, toggled(self.live_set(), entry))
            self._move(entry.id, "retired", entry.signoff, reason)
            self.ledger.append(RETIRED, run, entry.id, SignOff(entry.hash, self.live_set(), reason))
        return True

    def discard(self, id: str, run: str, reason: str) -> None:
        with self.ledger.transaction() as db:
            if db.execute("DELETE FROM entries WHERE id = ? AND state IN ('candidate', 'verified')", (id,)).rowcount:
                self.ledger.append(DISCARDED, run, id, {"reason": reason})

    def _waiting(self, id: str) -> MemoryEntry:
        if (entry := self.get(id)) is None or entry.state in ("live", "retired"):
            raise EntryRefused(f"{id} is {entry.state if entry else 'gone'}")
        return entry

    def _move(self, id: str, state: EntryState, signoff: int | None, reason: str) -> None:
        statement = "UPDATE entries SET state = ?, signoff = ?, reason = ? WHERE id = ?"
        self.ledger.change(statement, state, signoff, redact(reason), id)

"""Checks a chain of events, by itself and against a head that was saved earlier."""

import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from codegenie.errors import BadInput, Exit, UserError
from codegenie.ledger.events import GENESIS, Event, Ledger
from codegenie.secrets.redact import short
from codegenie.text import textfile

_HEAD = re.compile(r"([0-9]{1,18}):([0-9a-f]{64})")
_TEXTS = Event._fields[1:]
# As bytes, since sqlite3 raises on text that is not UTF-8 and would not say which row has it.
_ROWS = "SELECT seq, {} FROM events ORDER BY seq".format(
    ", ".join(f"CASE typeof({name}) WHEN 'text' THEN CAST({name} AS BLOB) END" for name in _TEXTS)
)


class ChainBroken(UserError):
    exit_code = Exit.SOMETHING_LEFT


class Head(msgspec.Struct, frozen=True):
    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


START = Head(0, GENESIS)


def read_head(given: str) -> Head:
    """Reads a saved head: what `ledger head` printed in either format, or the name of a file that holds it."""
    text = given
    if not _HEAD.fullmatch(given.strip()) and os.path.exists(given):  # noqa: PTH110  Path.exists raises on a long name
        try:
            with Path(given).open("rb") as file:
                text = textfile.decode(given, file.read(4096)).readable
        except OSError as error:
            raise BadInput(f"{given} cannot be read ({error.strerror}); give a file of `ledger head`'s") from error
    problem = f"{short(given, 100)!r} is not a head or a file that holds one; give what `codegenie ledger head` printed"
    if text.lstrip().startswith("{"):
        try:
            text = str(msgspec.json.decode(text.encode(errors="replace"), type=Head))
        except msgspec.DecodeError as error:
            raise BadInput(problem) from error
    if not (match := _HEAD.fullmatch(text.strip())):
        raise BadInput(problem)
    return Head(int(match[1]), match[2])


def first_break(ledger: Ledger) -> str | None:
    """What is wrong with the chain, or None if it is intact."""
    try:
        verify(ledger)
    except ChainBroken as error:
        return str(error)
    return None


def verify(ledger: Ledger, saved: Head = START) -> Head:
    """Returns the chain's head. Raises ChainBroken unless the chain is intact and leads through `saved`."""
    seq, last, at_saved = 0, GENESIS, GENESIS
    with verified_events(ledger) as events:
        for event in events:
            seq, last = event.seq, event.hash
            if seq == saved.seq:
                at_saved = last
    if seq < saved.seq:
        raise ChainBroken(f"it ends at event {seq} and the saved head is event {saved.seq}, so it has been cut short")
    if at_saved != saved.hash:
        raise ChainBroken(
            f"event {saved.seq} is not the saved head, so the chain has been rewritten or is another ledger's"
        )
    return Head(seq, last)


def require_intact(ledger: Ledger) -> Head:
    try:
        return verify(ledger)
    except ChainBroken as error:
        raise ChainBroken(
            f"the chain in {ledger.path} is broken: {error}; restore it from a copy or an export"
        ) from error


@contextmanager
def verified_events(ledger: Ledger) -> Iterator[Iterator[Event]]:
    """Gives every event in order, and raises ChainBroken at the first break in the chain."""
    with closing(_stored(ledger)) as events:
        yield linked(events)


def linked(events: Iterable[Event]) -> Iterator[Event]:
    """Passes events on, and raises ChainBroken at the first that does not follow from the one before."""
    seq, prev = 1, GENESIS
    for event in events:
        if event.seq != seq:
            raise ChainBroken(f"event {seq} has been deleted or moved")
        if event.hash != event.expected_hash():
            raise ChainBroken(f"event {seq} has been edited or moved")
        if event.prev != prev:
            raise ChainBroken(f"event {seq} does not follow from the one before, so one of them has been replaced")
        yield event
        seq, prev = seq + 1, event.hash


def _stored(ledger: Ledger) -> Generator[Event, None, None]:
    try:
        with ledger.reading() as db:
            columns = tuple(column[1] for column in db.execute("PRAGMA table_info(events)"))
            if columns != Event._fields:
                raise ChainBroken("the table of events has been altered or removed")
            with closing(db.execute(_ROWS)) as rows:
                for number, (seq, *texts) in enumerate(rows, 1):
                    if not isinstance(seq, int) or None in texts:
                        raise ChainBroken(f"event {number} has been edited: it has a value of the wrong type")
                    try:
                        event = Event(seq, *map(bytes.decode, texts))
                    except UnicodeDecodeError as error:
                        raise ChainBroken(f"event {number} has been edited: it has text that is not UTF-8") from error
                    yield event
            # Events are looked up through indexes, so one that is missing from an index is as good as deleted.
            if (fault := db.execute("PRAGMA integrity_check(events)").fetchone()[0]) != "ok":
                raise ChainBroken(f"the table of events is damaged ({fault})")
    except (BadInput, UnicodeDecodeError) as error:
        raise ChainBroken(f"the events cannot be read ({error.__cause__ or error})") from error

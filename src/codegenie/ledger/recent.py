"""Lists events for a person to read. It works on a broken chain too, which is when that is most needed."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from codegenie.ledger.events import Event, Ledger

_TEXTS = (f"CAST(coalesce({name}, '') AS BLOB)" for name in Event._fields[1:])
_COLUMNS = ", ".join(["CAST(coalesce(seq, 0) AS INTEGER)", *_TEXTS])


def recent(ledger: Ledger, limit: int, kind: str | None, run: str | None) -> tuple[list[Event], int]:
    """The last events that match, oldest first, and how many match in all. The kind `a` also matches `a.b`."""
    matching = (
        "FROM events WHERE (:kind IS NULL OR instr(kind || '.', :kind || '.') = 1) AND (:run IS NULL OR run = :run)"
    )
    values = {"kind": kind, "run": run, "limit": limit}
    with ledger.reading() as db:
        rows = db.execute(f"SELECT {_COLUMNS} {matching} ORDER BY seq DESC LIMIT :limit", values)
        return _events(rows)[::-1], db.execute(f"SELECT count(*) {matching}", values).fetchone()[0]


def before(ledger: Ledger, seq: int | None, limit: int) -> list[Event]:
    """A page of the events before `seq`, newest first."""
    query = f"SELECT {_COLUMNS} FROM events WHERE seq < ? ORDER BY seq DESC LIMIT ?"
    return _events(ledger.rows(query, seq or (1 << 63) - 1, limit))


def of_kind(ledger: Ledger, kind: str) -> Iterator[Event]:
    """All events of one kind, in the order in which they happened."""
    with ledger.reading() as db:
        rows = db.execute(f"SELECT {_COLUMNS} FROM events WHERE kind = ? ORDER BY events.time, events.seq", (kind,))
        while some := rows.fetchmany(1000):
            yield from _events(some)


def last_of_each_run(ledger: Ledger, kind: str, before: int | None, limit: int) -> list[Event]:
    """Each run's last event of one kind, newest first, from the one that follows the event `before` in that order."""
    query = f"""SELECT {_COLUMNS} FROM events AS own WHERE kind = ?1
        AND (own.time, own.seq) < (coalesce((SELECT time FROM events WHERE seq = ?2), '~'), coalesce(?2, 0))
        AND own.seq = (SELECT max(seq) FROM events WHERE run = own.run AND kind = ?1)
        ORDER BY own.time DESC, own.seq DESC LIMIT ?3"""
    return _events(ledger.rows(query, kind, before, limit))


def _events(rows: Iterable[tuple[Any, ...]]) -> list[Event]:
    return [Event(seq, *(text.decode(errors="replace") for text in texts)) for seq, *texts in rows]


def data_of(event: Event) -> object:
    """An event's data, decoded, or as text if it is no longer JSON."""
    try:
        return msgspec.json.decode(event.data)
    except (msgspec.DecodeError, RecursionError):
        return event.data

"""Checks the chain of events."""

from codegenie.ledger.events import GENESIS, Event, Ledger


def first_break(ledger: Ledger) -> str | None:
    """What is wrong with the chain, or None if it is intact."""
    seq, prev = 0, GENESIS
    with ledger.reading() as db:
        for event in map(Event._make, db.execute("SELECT * FROM events ORDER BY seq")):
            if (event.seq, event.prev, event.hash) != (seq + 1, prev, event.expected_hash()):
                return f"event {seq + 1} has been edited, moved or deleted"
            seq, prev = event.seq, event.hash
    return None

"""Checks the totals of spend, and the memory, against the events, which the chain protects."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

import msgspec

from codegenie.errors import BadInput
from codegenie.ledger.chain import ChainBroken
from codegenie.ledger.events import GENESIS, Event, Ledger
from codegenie.ledger.memory import Memory, toggled
from codegenie.ledger.spend import RESERVED, SETTLED
from codegenie.ledger.transfer import IMPORTED, ImportSummary


class _Call(msgspec.Struct):
    nano_usd: int
    day: str = ""
    session: str = ""
    reservation: str = ""


@contextmanager
def _snapshot(ledger: Ledger, what: str) -> Iterator[None]:
    """Makes every read in the block see the ledger as it was at one moment."""
    try:
        with ledger.reading() as db, db:
            db.execute("BEGIN")
            yield
    except BadInput as error:
        raise ChainBroken(f"the {what} cannot be read ({error.__cause__ or error})") from error


def verify_totals(ledger: Ledger) -> None:
    """Raises ChainBroken unless each total of spend is the sum of the calls that were made here, not imported."""
    with _snapshot(ledger, "spend"):
        stored = Counter({row[:2]: row[2] for row in ledger.rows("SELECT scope, name, nano_usd FROM spend")})
        summed = _summed(ledger)
    for key in (*summed, *stored):
        if stored[key] != summed[key]:
            raise ChainBroken(
                f"the spend of the {key[0]} {key[1]} is not the sum of its calls, so one has been changed"
            )


def verify_memory(ledger: Ledger) -> None:
    """Raises ChainBroken unless every entry is as it was written, and the live ones are those that were promoted."""
    memory = Memory(ledger)
    with _snapshot(ledger, "memory"):
        entries = memory.select()
        live = [entry for entry in entries if entry.state == "live"]
        faults = [*map(memory.fault, live), *(f"the entry {e.id} has been changed" for e in entries if not e.intact)]
        if reduce(toggled, live, GENESIS) != memory.live_set():
            faults.append("the live entries are not the set that was promoted")
    if fault := next(filter(None, faults), None):
        raise ChainBroken(fault)


def _summed(ledger: Ledger) -> Counter[tuple[str, str]]:
    totals: Counter[tuple[str, str]] = Counter()
    settled: dict[str, int] = {}
    imported = range(0)
    with ledger.reading() as db:
        query = "SELECT * FROM events WHERE kind IN (?, ?, ?) ORDER BY seq DESC"
        for event in map(Event._make, db.execute(query, (RESERVED, SETTLED, IMPORTED))):
            if event.seq in imported:
                continue
            if event.kind == IMPORTED:
                imported = range(event.seq - event.read(ImportSummary).added, event.seq)
                continue
            call = event.read(_Call)
            if event.kind == SETTLED:
                settled[call.reservation] = call.nano_usd
            else:
                keys = ("day", call.day), ("run", event.run), ("session", call.session)
                totals.update(dict.fromkeys(keys, settled.pop(event.id, call.nano_usd)))
    return totals

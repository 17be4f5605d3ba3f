"""Checks the totals of spend, and the memory, against the events, which the chain protects."""

from collections import Counter
from functools import reduce

import msgspec

from codegenie.errors import BadInput
from codegenie.ledger.chain import ChainBroken
from codegenie.ledger.events import GENESIS, Event, Ledger
from codegenie.ledger.memory import Memory, toggled
from codegenie.ledger.spend import RESERVED, SETTLED
from codegenie.ledger.transfer import IMPORTED, Imported


class _Call(msgspec.Struct):
    nano_usd: int
    day: str = ""
    session: str = ""
    reservation: str = ""


def verify_totals(ledger: Ledger) -> None:
    """Raises ChainBroken unless each total of spend is the sum of the calls that were made here, and not imported."""
    try:
        with ledger.reading() as db, db:
            db.execute("BEGIN")  # both are read as they were at one moment
            stored = Counter({row[:2]: row[2] for row in db.execute("SELECT scope, name, nano_usd FROM spend")})
            summed = _summed(ledger)
    except BadInput as error:
        raise ChainBroken(f"the spend cannot be read ({error.__cause__ or error})") from error
    for key in (*summed, *stored):
        if stored[key] != summed[key]:
            raise ChainBroken(
                f"the spend of the {key[0]} {key[1]} is not the sum of its calls, so one has been changed"
            )


def verify_memory(ledger: Ledger) -> None:
    """Raises ChainBroken unless every entry is as it was written, and the live ones are those that were promoted."""
    memory = Memory(ledger)
    try:
        with ledger.reading() as db, db:
            db.execute("BEGIN")
            entries = memory.select()
            live = [entry for entry in entries if entry.state == "live"]
            faults = [
                *map(memory.fault, live),
                *(f"the entry {e.id} has been changed" for e in entries if not e.intact),
            ]
            if reduce(toggled, live, GENESIS) != memory.live_set():
                faults.append("the live entries are not the set that was promoted")
    except BadInput as error:
        raise ChainBroken(f"the memory cannot be read ({error.__cause__ or error})") from error
    if fault := next(filter(None, faults), None):
        raise ChainBroken(fault)


def _summed(ledger: Ledger) -> Counter[tuple[str, str]]:
    totals: Counter[tuple[str, str]] = Counter()
    settled: dict[str, int] = {}
    imported = range(0)
    with ledger.reading() as db:
        rows = db.execute(
            "SELECT * FROM events WHERE kind IN (?, ?, ?) ORDER BY seq DESC", (RESERVED, SETTLED, IMPORTED)
        )
        for event in map(Event._make, rows):
            if event.seq in imported:
                continue
            if event.kind == IMPORTED:
                imported = range(event.seq - event.read(Imported).added, event.seq)
                continue
            call = event.read(_Call)
            if event.kind == SETTLED:
                settled[call.reservation] = call.nano_usd
            else:
                keys = ("day", call.day), ("run", event.run), ("session", call.session)
                totals.update(dict.fromkeys(keys, settled.pop(event.id, call.nano_usd)))
    return totals

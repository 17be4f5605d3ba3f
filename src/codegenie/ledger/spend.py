"""What calls to models have cost, in billionths of a dollar. A reservation counts as spent until it is settled."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal, NamedTuple

from codegenie.errors import OverBudget
from codegenie.ledger.events import Ledger

RESERVED, SETTLED = "call.reserved", "call.settled"
_PER_DOLLAR = 10**9

Scope = Literal["day", "run", "session"]


class Caps(NamedTuple):
    call: int
    run: int
    day: int


class Payer(NamedTuple):
    run: str
    session: str  # unique
    label: str
    model: str


class Reservation(NamedTuple):
    id: str
    payer: Payer
    day: str
    amount: int


def nano(usd: float) -> int:
    return int(Decimal(str(usd)) * _PER_DOLLAR)


def dollars(amount: int) -> str:
    whole, part = divmod(amount, _PER_DOLLAR)
    decimals = f"{part:09}"[: 4 if amount >= 10**6 else 9].rstrip("0")
    return f"${whole}.{decimals:0<2}"


def spent(ledger: Ledger, name: str, scope: Scope = "run") -> float:
    """The dollars that a run, a session or a day has spent."""
    return _total(ledger, scope, name) / _PER_DOLLAR


def check_call(amount: int, caps: Caps) -> None:
    if amount > caps.call:
        raise OverBudget(
            f"a call could cost {dollars(amount)}, and the cap for one call is {dollars(caps.call)}; "
            "raise max_call_usd under [models] in your config.toml"
        )


def reserve(ledger: Ledger, payer: Payer, amount: int, caps: Caps, now: datetime) -> Reservation:
    """Sets money aside for a call. Raises OverBudget, and changes nothing, unless it fits under every cap."""
    check_call(amount, caps)
    day = now.astimezone(UTC).date().isoformat()
    limits: list[tuple[Scope, str, int, str]] = [
        ("run", payer.run, caps.run, "raise --max-cost-usd"),
        ("day", day, caps.day, "wait for midnight UTC, or raise max_day_usd under [models] in your config.toml"),
    ]
    with ledger.transaction():
        for scope, name, cap, remedy in limits:
            total = _total(ledger, scope, name)
            if amount and total + amount > cap:
                raise OverBudget(
                    f"a call could cost {dollars(amount)}, and {dollars(total)} of the {scope}'s cap of "
                    f"{dollars(cap)} is spent; {remedy}"
                )
        data = {"model": payer.model, "session": payer.session, "day": day, "nano_usd": amount}
        reservation = Reservation(ledger.append(RESERVED, payer.run, payer.label, data).id, payer, day, amount)
        _add(ledger, reservation, amount)
    return reservation


def settle(ledger: Ledger, reservation: Reservation, amount: int, outcome: str, usage: Mapping[str, int]) -> None:
    """Replaces a reservation with the real cost, which stays with the reservation's day. Call it at most once."""
    data = {"reservation": reservation.id, "nano_usd": amount, "outcome": outcome, "usage": usage}
    with ledger.transaction():
        ledger.append(SETTLED, reservation.payer.run, reservation.payer.label, data)
        _add(ledger, reservation, amount - reservation.amount)


def _total(ledger: Ledger, scope: Scope, name: str) -> int:
    return int(ledger.value("SELECT nano_usd FROM spend WHERE scope = ? AND name = ?", scope, name) or 0)


def _add(ledger: Ledger, reservation: Reservation, change: int) -> None:
    names = {"day": reservation.day, "run": reservation.payer.run, "session": reservation.payer.session}
    with ledger.transaction() as db:
        db.executemany(
            "INSERT INTO spend VALUES (?, ?, ?) "
            "ON CONFLICT (scope, name) DO UPDATE SET nano_usd = nano_usd + excluded.nano_usd",
            [(scope, name, change) for scope, name in names.items()],
        )

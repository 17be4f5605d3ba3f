"""What lets learning go on: the stop switch and the day's budget. They are read inside a promotion's transaction."""

from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from codegenie.errors import Exit, UserError
from codegenie.ledger import spend
from codegenie.ledger.events import Ledger, new_run_id
from codegenie.secrets.redact import redact

LIVE_SET, HEARTBEAT, _STOPPED, _SPENT, _VERIFIED = "live set", "heartbeat", "stopped", "spent", "verifications"


class LearningHalted(UserError):
    exit_code = Exit.STOPPED


class LearningBudget(NamedTuple):
    usd: float
    verifications: int


def read(ledger: Ledger, name: str) -> str | None:
    value: str | None = ledger.value("SELECT value FROM learning WHERE name = ?", name)
    return value


def write(ledger: Ledger, name: str, value: str | None) -> None:
    ledger.change("INSERT OR REPLACE INTO learning VALUES (?, ?)", name, value)


def day_run() -> str:
    """The run that pays for all of today's learning, so that the gateway holds one cap across processes."""
    return f"learn-{datetime.now(UTC).date()}"


def stop(ledger: Ledger, reason: str | None) -> None:
    """Stops learning or, with no reason, resumes it."""
    with ledger.transaction():
        write(ledger, _STOPPED, reason and redact(reason))
        ledger.append("learn.stopped" if reason else "learn.resumed", new_run_id(), "", {"reason": reason})


def stopped(ledger: Ledger) -> str | None:
    return read(ledger, _STOPPED)


def verifications(ledger: Ledger) -> int:
    day, _, count = (read(ledger, _VERIFIED) or "").partition(" ")
    return int(count) if day == day_run() else 0


def is_budget_spent(ledger: Ledger, budget: LearningBudget) -> bool:
    """Whether today's money is gone, or something was refused today and neither limit has been raised since."""
    if 0 < spend.spent(ledger, day_run()) >= budget.usd:
        return True
    day, then = msgspec.json.decode(read(ledger, _SPENT) or '["", [0, 0]]', type=tuple[str, LearningBudget])
    return day == day_run() and budget.usd <= then.usd and budget.verifications <= then.verifications


def mark_spent(ledger: Ledger, budget: LearningBudget, cause: str) -> None:
    with ledger.transaction():
        write(ledger, _SPENT, msgspec.json.encode((day_run(), budget)).decode())
        ledger.append("learn.spent", day_run(), "", {"cause": cause, **budget._asdict()})


def check(ledger: Ledger, budget: LearningBudget | None) -> None:
    if reason := stopped(ledger):
        raise LearningHalted(f"learning is stopped ({reason}); `codegenie learn resume` starts it again")
    if budget and is_budget_spent(ledger, budget):
        raise LearningHalted(
            "today's budget for learning is spent; wait for midnight UTC, or raise max_day_usd or "
            "max_day_verifications under [learn] in your config.toml"
        )


def take_verification(ledger: Ledger, budget: LearningBudget) -> None:
    """Counts one verification against the day's budget, or raises LearningHalted."""
    with ledger.transaction():
        check(ledger, budget)
        if (done := verifications(ledger)) < budget.verifications:
            write(ledger, _VERIFIED, f"{day_run()} {done + 1}")
            return
        mark_spent(ledger, budget, "verifications")
    check(ledger, budget)

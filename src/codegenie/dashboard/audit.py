"""Checks the ledger in the background. That is slow for a long chain, so a page shows the last check's result."""

import threading
import time
from datetime import UTC, datetime
from typing import NamedTuple

from codegenie.errors import UserError
from codegenie.ledger import audit, chain
from codegenie.ledger.events import open_ledger

_REST = 30  # the pause after a check, in multiples of the time that it took


class AuditResult(NamedTuple):
    time: datetime
    through: int
    problem: str | None


class Auditor:
    def __init__(self) -> None:
        self._lock, self._head, self._due = threading.Lock(), chain.START, 0.0
        self._check()

    def latest(self) -> AuditResult:
        with self._lock:
            if time.monotonic() >= self._due:
                self._due = float("inf")
                (checking := threading.Thread(target=self._check, daemon=True)).start()
                checking.join(0.02)
        return self._checked

    def _check(self) -> None:
        """Checks the ledger, and that its chain still leads through the head that the last check saw."""
        started, problem = time.monotonic(), None
        try:
            with open_ledger(read_only=True) as ledger:
                self._head = chain.verify(ledger, self._head)
                audit.verify_totals(ledger)
                audit.verify_memory(ledger)
        except (UserError, OSError) as error:
            problem = str(error)
        self._checked = AuditResult(datetime.now(UTC), self._head.seq, problem)
        self._due = time.monotonic() + _REST * (time.monotonic() - started)

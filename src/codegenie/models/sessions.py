"""The gateway's record of one session: its calls, its faults and its cassette."""

import threading
from collections import defaultdict, deque
from functools import cached_property
from pathlib import Path

import msgspec

from codegenie.errors import BadInput, Unavailable, UserError
from codegenie.ledger.spend import Payer
from codegenie.models import cassette
from codegenie.models.cassette import Exchange
from codegenie.models.control import Mode, SessionState
from codegenie.models.wire import ModelCall, Reply
from codegenie.secrets.redact import short

_MOST_REFUSALS = 10


class SessionRecord:
    def __init__(self, payer: Payer, mode: Mode, path: Path) -> None:
        self.payer, self._mode, self._path = payer, mode, path
        self.lock = threading.RLock()
        self.closed = False  # its cost has been reported, and must not change
        self.fault: UserError | None = None
        self._under_way = self._begun = 0
        self._done: dict[int, Exchange] = {}
        self._refused: list[str] = []

    @cached_property
    def _recorded(self) -> dict[str, deque[Exchange]]:
        recorded: dict[str, deque[Exchange]] = defaultdict(deque)
        for exchange in cassette.read(self._path, self.payer.model):
            recorded[exchange.request].append(exchange)
        return recorded

    def begin(self) -> int:
        with self.lock:
            self._under_way += 1
            self._begun += 1
            return self._begun

    def end(self, number: int, exchange: Exchange | None) -> None:
        with self.lock:
            self._under_way -= 1
            if exchange:
                self._done[number] = exchange if self._mode == "record" else msgspec.structs.replace(exchange, body="")

    def note_refusal(self, reason: str) -> None:
        with self.lock:
            if len(self._refused) < _MOST_REFUSALS and short(reason) not in self._refused:
                self._refused.append(short(reason))

    def fail(self, error: UserError) -> None:
        with self.lock:
            self.fault = self.fault or error

    def replay(self, call: ModelCall, reply: Reply) -> Exchange:
        with self.lock:
            waiting = self._recorded[call.digest]
            if not waiting:
                cause = "has no answer to" if self._path.exists() else "does not exist, so nothing answers"
                raise BadInput(f"{self._path} {cause} call {self._begun}, which ends {call.asked!r}; {cassette.RECORD}")
            exchange = waiting.popleft()
        if exchange.stream:
            reply.begin_stream()
            reply.part(exchange.body)
            reply.end_stream(exchange.cut)
        else:
            reply.whole(exchange.status, exchange.body, {"retry-after-ms": "1"} if exchange.failure else {})
        return exchange

    def close(self, wait: bool, keep: bool) -> SessionState:
        with self.lock:
            if wait and self._under_way:
                return SessionState(busy=True)
            self.closed = True
            failure = self._done[max(self._done)].failure if self._done else None
            if self._mode == "record" and keep and self._done and not (self.fault or self._refused):
                try:
                    self._record(failure)
                except UserError as error:
                    self.fault = error
            fault = (int(self.fault.exit_code), str(self.fault)) if self.fault else None
            return SessionState(False, fault, failure, list(self._refused))

    def _record(self, last_failure: str | None) -> None:
        if last_failure:
            raise Unavailable(f"{self._path} was not recorded, since {last_failure}; run again later")
        cassette.write(self._path, self.payer.model, [self._done[key] for key in sorted(self._done)])

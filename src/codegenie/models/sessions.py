"""The gateway's record of one attempt at one case."""

import threading
from collections import defaultdict, deque
from functools import cached_property
from pathlib import Path

from codegenie.errors import BadInput, Unavailable, UserError
from codegenie.ledger.spend import Payer
from codegenie.models import cassette
from codegenie.models.cassette import Exchange
from codegenie.models.control import Mode, State
from codegenie.models.wire import Call, Reply
from codegenie.secrets.redact import short

_MOST_REFUSALS = 10


class Attempt:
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
                if self._mode != "record":
                    exchange.body = ""
                self._done[number] = exchange

    def note_refusal(self, reason: str) -> None:
        with self.lock:
            if len(self._refused) < _MOST_REFUSALS and short(reason) not in self._refused:
                self._refused.append(short(reason))

    def fail(self, error: UserError) -> None:
        with self.lock:
            self.fault = self.fault or error

    def replay(self, call: Call, reply: Reply) -> Exchange:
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

    def close(self, wait: bool, keep: bool) -> State:
        with self.lock:
            if wait and self._under_way:
                return State(busy=True)
            self.closed = True
            if self._mode == "record" and keep and self._done and not (self.fault or self._refused):
                try:
                    self._record()
                except UserError as error:
                    self.fault = error
            return self.state()

    def _record(self) -> None:
        if failure := self.state().upstream_failed:
            raise Unavailable(f"{self._path} was not recorded, since {failure}; run again later")
        cassette.write(self._path, self.payer.model, [self._done[key] for key in sorted(self._done)])

    def state(self) -> State:
        with self.lock:
            fault = (int(self.fault.exit_code), str(self.fault)) if self.fault else None
            failure = self._done[max(self._done)].failure if self._done else None
            return State(False, fault, failure, list(self._refused))

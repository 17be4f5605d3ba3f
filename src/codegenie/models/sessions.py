"""The gateway's record of one attempt at one case."""

import threading
from collections import defaultdict, deque
from pathlib import Path

from codegenie.errors import BadInput, UserError
from codegenie.ledger.spend import Payer
from codegenie.models import cassette
from codegenie.models.cassette import Exchange
from codegenie.models.control import Mode, State
from codegenie.models.wire import Call, Reply
from codegenie.redact import short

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
        self._recorded: dict[str, deque[Exchange]] = defaultdict(deque)
        try:
            for exchange in cassette.read(path, payer.model) if mode == "replay" else ():
                self._recorded[exchange.request].append(exchange)
        except BadInput as error:
            self.fault = error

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
                raise BadInput(
                    f"{self._path} {cause} call {self._begun}, which ends {call.asked!r}; record the case again"
                )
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
            if self._mode == "record" and keep and not self.fault and not self.state().upstream_failed:
                try:
                    cassette.write(self._path, self.payer.model, [self._done[key] for key in sorted(self._done)])
                except BadInput as error:
                    self.fault = error
            return self.state()

    def state(self) -> State:
        with self.lock:
            fault = (int(self.fault.exit_code), str(self.fault)) if self.fault else None
            failure = self._done[max(self._done)].failure if self._done else None
            return State(False, fault, failure, list(self._refused))

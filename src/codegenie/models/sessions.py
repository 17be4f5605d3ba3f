"""The gateway's record of one session: its calls and their replies, its faults and its cassette."""

import threading
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import msgspec

from codegenie.errors import BadInput, Unavailable, UserError
from codegenie.ledger.spend import Payer
from codegenie.models import cassette
from codegenie.models.bounds import ApiRoute, BoundedRequest, Json
from codegenie.models.cassette import Exchange
from codegenie.models.control import Mode, SessionState
from codegenie.secrets.redact import short

_MOST_REFUSALS = 10
_ERRORS = {401: "authentication_error", 402: "billing_error", 404: "not_found_error", 502: "api_error"}


@dataclass(frozen=True)
class ModelCall:
    route: ApiRoute
    request: Json
    bounded: BoundedRequest
    headers: dict[str, str]  # those of the agent's that are sent on
    digest: str
    asked: str


def error_body(status: int, message: str) -> str:
    """An error's JSON, in a shape that the clients of both protocols read."""
    kind = _ERRORS.get(status, "invalid_request_error")
    error = {"type": kind, "message": f"codegenie gateway: {message}", "param": None, "code": None}
    return msgspec.json.encode({"type": "error", "error": error}).decode()


class Reply:
    """Writes the answer to an agent. If the agent has hung up, the call is still read to its end, to learn its cost."""

    def __init__(self, handler: BaseHTTPRequestHandler) -> None:
        self._handler = handler
        self._begun = self._gone = False

    def whole(self, status: int, body: str, headers: Mapping[str, str] = {}) -> None:
        data = body.encode()
        self._head(status, {"Content-Type": "application/json", "Content-Length": str(len(data)), **headers})
        self._write(data)

    def refuse(self, status: int, message: str) -> None:
        if self._begun:
            return self.end_stream(cut=True)
        self.whole(status, error_body(status, message), {"x-should-retry": "false"})

    def begin_stream(self) -> None:
        self._head(200, {"Content-Type": "text/event-stream; charset=utf-8", "Transfer-Encoding": "chunked"})

    def part(self, text: str) -> None:
        if data := text.encode():
            self._write(b"%x\r\n%b\r\n" % (len(data), data))

    def end_stream(self, cut: bool) -> None:
        if cut:
            self._handler.close_connection = True
        else:
            self._write(b"0\r\n\r\n")

    def _head(self, status: int, headers: Mapping[str, str]) -> None:
        self._begun = True
        reason = self._handler.responses.get(status, ("Error",))[0]
        lines = [f"HTTP/1.1 {status} {reason}", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        self._write("\r\n".join(lines).encode())

    def _write(self, data: bytes) -> None:
        try:
            if not self._gone:
                self._handler.wfile.write(data)
        except OSError:
            self._gone = self._handler.close_connection = True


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

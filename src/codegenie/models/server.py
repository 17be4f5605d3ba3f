"""The gateway's process: serves agents on loopback ports, and its parent on standard input and output."""

import os
import socketserver
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, cast, get_args

import msgspec

from codegenie.errors import OverBudget, Unavailable, UserError
from codegenie.ledger.spend import Payer
from codegenie.models import betas, cassette, endpoints
from codegenie.models.bounds import ApiRoute, Json, RequestRefused, bound
from codegenie.models.control import CloseSession, GatewayStart, OpenSession, SessionState
from codegenie.models.sessions import ModelCall, Reply, SessionRecord
from codegenie.secrets.redact import short

_MOST_BYTES = 32 << 20
_COUNTERS = ("messages/count_tokens", "responses/input_tokens")

Answerer = Callable[[SessionRecord, ModelCall, Reply], cassette.Exchange]


class Server(socketserver.ThreadingTCPServer):
    """Serves one session. Each has a port of its own, so even a request with a wrong key has an owner."""

    daemon_threads = True
    request_queue_size = 512
    timeout = 1

    def __init__(self, start: GatewayStart, command: OpenSession, answer: Answerer) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.start, self.token, self.answer = start, command.token, answer
        self.provider, self.name = endpoints.split(start.model)
        payer = Payer(start.run, command.session, command.label, start.model)
        self.session = SessionRecord(payer, start.mode, Path(os.fsdecode(command.cassette)))
        self.port: int = self.server_address[1]

    def serve_until_closed(self) -> None:
        with self:
            while not self.session.closed:
                self.handle_request()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # the agent has hung up
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since the ledger records the calls."""

    def do_POST(self) -> None:
        reply, session = Reply(self), self.server.session
        try:
            body = self._body()
        except ValueError as error:
            self.close_connection = True
            return self._refuse(reply, 400, f"the request's body cannot be read ({error})")
        tokens = (self.headers.get("x-api-key", ""), self.headers.get("Authorization", "").rpartition(" ")[2])
        if self.server.token not in tokens or session.closed:
            return self._refuse(reply, 401, "the key is not this session's; use $OPENAI_API_KEY or $ANTHROPIC_API_KEY")
        number, exchange = session.begin(), None
        try:
            exchange = self._serve(session, body, reply)
        except RequestRefused as refusal:
            self._refuse(reply, 400, str(refusal))
        except UserError as error:
            session.fail(error)
            self._stopped(session, reply)
        except Exception as error:  # noqa: BLE001
            session.fail(Unavailable(f"the model gateway failed ({short(repr(error))}); please report this"))
            self._stopped(session, reply)
        finally:
            session.end(number, exchange)

    do_GET = do_POST

    def do_HEAD(self) -> None:
        """Answers with no key, since some clients check in this way that the address can be reached."""
        Reply(self).whole(200, "")

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """The base class calls this for a request that it cannot parse, or whose method has no handler."""
        self.close_connection = True
        self._refuse(Reply(self), code, f"the request cannot be served ({message or code})")

    def _refuse(self, reply: Reply, status: int, reason: str) -> None:
        self.server.session.note_refusal(reason)
        reply.refuse(status, reason)

    def _body(self) -> bytes:
        body = bytearray()

        def take(size: int) -> int:
            if not 0 <= size <= _MOST_BYTES - len(body):
                raise ValueError(f"its size must be from 0 to {_MOST_BYTES >> 20} MB")
            body.extend(self.rfile.read(size))
            return size

        if "Transfer-Encoding" not in self.headers:
            take(int(self.headers.get("Content-Length", "0")))
            return bytes(body)
        while True:
            size = take(int(self.rfile.readline(256).partition(b";")[0], 16))
            if self.rfile.read(2) != b"\r\n":
                raise ValueError("a chunk does not end where its size says")
            if not size:
                return bytes(body)

    def _serve(self, session: SessionRecord, body: bytes, reply: Reply) -> cassette.Exchange | None:
        route = self.path.partition("?")[0].removeprefix("/v1/").rstrip("/")
        name = self.server.name
        if self.command == "GET" and route in ("models", f"models/{name}"):
            reply.whole(200, msgspec.json.encode(_models(name, as_list=route == "models")).decode())
        elif self.command == "POST" and route in _COUNTERS:
            reply.whole(200, f'{{"input_tokens":{len(body) // 4 + 1}}}')
        elif self.command != "POST" or route not in get_args(ApiRoute):
            reason = f"{self.command} {self.path} is not served; use /v1/{', /v1/'.join(get_args(ApiRoute))}"
            self._refuse(reply, 404, reason)
        elif session.fault:
            self._stopped(session, reply)
        else:
            return self.server.answer(session, self._call(cast(ApiRoute, route), body), reply)
        return None

    def _call(self, route: ApiRoute, body: bytes) -> ModelCall:
        try:
            request = msgspec.json.decode(body, type=dict[str, Any])
            _check_depth(request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RequestRefused(f"the request is not a JSON object ({error})") from error
        server = self.server
        if request.get("model") != server.name:
            raise RequestRefused(
                f"only the model {server.name!r} ($CODEGENIE_MODEL) is served, not {request.get('model')!r}"
            )
        bounded = bound(route, request, server.provider, server.start.default_output_tokens)
        digest = cassette.digest(route, request, f"127.0.0.1:{self.server.port}")
        headers = betas.passed_headers(route, request, self.headers)
        return ModelCall(route, request, bounded, headers, digest, cassette.excerpt(request))

    @staticmethod
    def _stopped(session: SessionRecord, reply: Reply) -> None:
        """Refuses a call after a fault. The fault's own message names files that the agent must not learn of."""
        if isinstance(session.fault, OverBudget):
            return reply.refuse(402, "a spending cap has been reached")
        reply.refuse(400, "this call cannot be answered; codegenie's own output says why")


def _check_depth(request: Json) -> None:
    """Refuses a deeply nested request, since later steps walk it by recursion."""
    level: list[Any] = [request]
    for _ in range(100):
        inner = (value for outer in level for value in (outer.values() if isinstance(outer, dict) else outer))
        level = [value for value in inner if isinstance(value, dict | list)]
    if level:
        raise RequestRefused("the request is nested too deeply")


def _models(name: str, as_list: bool) -> Json:
    """The one model that is served, in a shape that the clients of both protocols read."""
    model: Json = {"id": name, "object": "model", "created": 0, "owned_by": "codegenie"}
    model |= {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    listing = {"object": "list", "data": [model], "has_more": False, "first_id": name, "last_id": name}
    return listing if as_list else model


def main() -> None:
    def say(state: SessionState) -> None:
        sys.stdout.buffer.write(msgspec.json.encode(state) + b"\n")
        sys.stdout.buffer.flush()

    start = msgspec.json.decode(sys.stdin.buffer.readline(), type=GatewayStart)
    answer: Answerer = SessionRecord.replay
    if start.account:
        from codegenie.models.upstream import Upstream  # httpx is slow to import

        answer = Upstream(start.account).call
    say(SessionState())
    servers: dict[str, Server] = {}  # by token
    for command in map(msgspec.json.Decoder(OpenSession | CloseSession).decode, sys.stdin.buffer):
        if isinstance(command, OpenSession):
            server = servers[command.token] = Server(start, command, answer)
            threading.Thread(target=server.serve_until_closed, daemon=True).start()
            state = SessionState(port=server.port)
        elif not (state := servers[command.token].session.close(command.wait, command.keep)).busy:
            del servers[command.token]
        say(state)
    os._exit(0)


if __name__ == "__main__":
    main()

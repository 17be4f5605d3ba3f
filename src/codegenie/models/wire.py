"""One call from an agent, and the way to answer it."""

from collections.abc import Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

import msgspec

from codegenie.models.bounds import ApiRoute, BoundedRequest, Json

_ERRORS = {401: "authentication_error", 402: "billing_error", 404: "not_found_error", 502: "api_error"}


@dataclass(frozen=True)
class ModelCall:
    route: ApiRoute
    request: Json
    bounded: BoundedRequest
    betas: str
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

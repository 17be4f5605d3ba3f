"""Serves the pages on loopback, to the browsers that have been let in."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from codegenie.dashboard import evals, oversight, portfolio, repositories, search
from codegenie.dashboard.access import Logins, user_of
from codegenie.dashboard.audit import Auditor
from codegenie.dashboard.page import NotFound, PageRequest, render, style
from codegenie.dashboard.watch import Watch
from codegenie.errors import Unavailable, UserError
from codegenie.ledger.events import open_ledger
from codegenie.ledger.store import open_store
from codegenie.sandbox.workers import explain_fault

_PAGES: dict[str, Callable[..., str]] = {
    "/": portfolio.portfolio,
    "/repos/([^/]+)": portfolio.repository,
    "/findings": portfolio.findings,
    "/search": search.search,
    "/advisories/([^/]+)": search.advisory,
    "/packages/([^/]+)/([^/]+)": search.package,
    "/fleet/([^/]+)": repositories.fleet_run,
    "/fix/([0-9]{1,18})": repositories.fix,
    "/evals": evals.overview,
    "/evals/([^/]+)": evals.run,
    "/evals/([^/]+)/([^/]+)": evals.case,
    "/memory": oversight.memory,
    "/memory/([^/]+)": oversight.entry,
    "/spend": oversight.spending,
    "/events": oversight.events,
}
# Any port, since a tunnel may have another. A page that rebinds its own name to loopback still sends that name.
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "Open the last address that `codegenie dashboard` printed. Each address works once.\n"


class Server(ThreadingHTTPServer):
    def __init__(
        self,
        port: int,
        bench_root: Path | None,
        advisory_paths: Sequence[Path],
        say: Callable[[str], None],
        offer: Callable[[str], None],
    ) -> None:
        """`offer` is given the next address, each time that one has been used."""
        self.access, self.auditor, self.bench_root, self.say, self.offer = Logins(), Auditor(), bench_root, say, offer
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise Unavailable(f"port {port} cannot be used ({error.strerror}); choose another with --port") from error
        self.watch = Watch(advisory_paths)
        self.watch.prepare()

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/?token={self.access.token}"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # the browser has gone on to another page
            super().handle()

    def do_GET(self) -> None:
        path, _, text = self.path.partition("?")
        hosts, query = self.headers.get_all("Host", []), dict(parse_qsl(text))
        self._own_headers: dict[str, str] = {}
        if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
            self._send(HTTPStatus.FORBIDDEN, "text/plain", "This dashboard answers only to localhost.\n")
        elif not self._is_let_in(hosts[0], query.pop("token", "")):
            self._send(HTTPStatus.FORBIDDEN, "text/plain", _NO_TOKEN)
        elif self.command not in ("GET", "HEAD"):
            self._send(HTTPStatus.METHOD_NOT_ALLOWED, "text/plain", "This dashboard changes nothing.\n")
        elif path == "/style.css":
            self._send(HTTPStatus.OK, "text/css", style())
        else:
            status, text = self._page(path, query)
            self._send(status, "text/html", text)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_TRACE = do_CONNECT = do_GET

    def _is_let_in(self, host: str, token: str) -> bool:
        access, user = self.server.access, user_of(self.connection)
        if self.command == "GET" and (session := access.exchange(token, user)):
            # Browsers do not keep cookies apart by port, so two dashboards need two names.
            name = "codegenie-" + re.sub(r"\W", "-", host)
            self._own_headers["Set-Cookie"] = f"{name}={session}; HttpOnly; SameSite=Strict; Path=/"
            if user not in (None, os.getuid()):
                self.server.say(
                    f"warning: the user with id {user} has opened the dashboard; stop it if that is not you"
                )
            self.server.offer(self.server.address)
            return True
        # Any server on this host may have set a cookie, of any name and form.
        cookies = ";".join(self.headers.get_all("Cookie", [])).split(";")
        return any(access.admits(cookie.partition("=")[2].strip(), user) for cookie in cookies)

    def _page(self, path: str, query: dict[str, str]) -> tuple[HTTPStatus, str]:
        try:
            for pattern, page in _PAGES.items():
                if found := re.fullmatch(pattern, path):
                    with open_ledger(read_only=True) as ledger, open_store(read_only=True) as store:
                        server = self.server
                        request = PageRequest(
                            ledger, store, query, server.auditor, server.watch, server.bench_root, path
                        )
                        return HTTPStatus.OK, page(request, *map(unquote, found.groups()))
            raise NotFound("There is no such page.")
        except NotFound as error:
            status, problem = HTTPStatus.NOT_FOUND, str(error)
        except (UserError, OSError) as error:
            status, problem = HTTPStatus.INTERNAL_SERVER_ERROR, str(error)
        except Exception as error:  # noqa: BLE001
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            self.server.say(problem := explain_fault(error))
        return status, render("problem", status.phrase, self.server.auditor, query={}, problem=problem)

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body)), "Allow": "GET, HEAD"}
        for name, value in (_HEADERS | own | self._own_headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing: a request's line is another program's text, and tells the user nothing."""

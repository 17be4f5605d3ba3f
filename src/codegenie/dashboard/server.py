"""Serves the pages to this machine's browsers alone."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from codegenie.dashboard import evals, markup, oversight, repositories
from codegenie.dashboard.audit import Auditor
from codegenie.dashboard.visit import NotFound, Page, Visit
from codegenie.errors import Unavailable, UserError
from codegenie.ledger.events import Ledger, ledger_path
from codegenie.ledger.store import Store, store_path
from codegenie.sandbox.workers import describe

_PAGES: dict[str, Callable[..., Page]] = {
    "/": repositories.portfolio,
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
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def listen(port: int, bench_root: Path | None, say: Callable[[str], None]) -> ThreadingHTTPServer:
    handler = partial(_Handler, Auditor(), bench_root, say)
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), handler)
    except OSError as error:
        raise Unavailable(f"port {port} cannot be used ({error.strerror}); choose another with --port") from error


class _Handler(BaseHTTPRequestHandler):
    timeout = 30

    def __init__(self, auditor: Auditor, bench_root: Path | None, say: Callable[[str], None], *args: Any) -> None:
        self._auditor, self._bench_root, self._say = auditor, bench_root, say
        with suppress(ConnectionError):  # the browser has gone on to another page
            super().__init__(*args)

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
            self._send(HTTPStatus.FORBIDDEN, "text/plain", "This dashboard answers only to localhost.\n")
        elif self.command not in ("GET", "HEAD"):
            self._send(HTTPStatus.METHOD_NOT_ALLOWED, "text/plain", "This dashboard changes nothing.\n")
        elif path == "/style.css":
            self._send(HTTPStatus.OK, "text/css", markup.style())
        else:
            status, text = self._page(path, dict(parse_qsl(query)))
            self._send(status, "text/html", text)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def _page(self, path: str, query: dict[str, str]) -> tuple[HTTPStatus, str]:
        try:
            for pattern, page in _PAGES.items():
                if found := re.fullmatch(pattern, path):
                    with closing(Ledger(ledger_path(), True)) as ledger, closing(Store(store_path(), True)) as store:
                        visit = Visit(ledger, store, query, self._auditor, self._bench_root)
                        return HTTPStatus.OK, markup.render(page(visit, *map(unquote, found.groups())))
            raise NotFound("There is no such page.")
        except NotFound as error:
            status, problem = HTTPStatus.NOT_FOUND, str(error)
        except (UserError, OSError) as error:
            status, problem = HTTPStatus.INTERNAL_SERVER_ERROR, str(error)
        except Exception as error:  # noqa: BLE001
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            self._say(problem := f"A fault in codegenie itself; please report it: {describe(error)}")
        return status, markup.render(Page("problem", status.phrase, {"problem": problem}))

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body)), "Allow": "GET, HEAD"}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line is another program's text, and tells the user nothing."""

"""Serves the user's repositories to a sandboxed Maven as one read-only mirror.

Plugins run in the process that downloads, so that process must never hold the user's logins. The relay adds them.
"""

import secrets
import shutil
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from codegenie.ecosystems.maven.repository import Missing, Repository
from codegenie.ecosystems.model import Refused
from codegenie.sandbox.network import Address


class Relay:
    def __init__(self, repository: Repository) -> None:
        self.problems: dict[str, None] = {}  # why files could not be had, other than that they do not exist
        # Other users of this machine can reach the port, but do not know the path.
        relay, prefix = self, f"/{secrets.token_hex(12)}/"

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with suppress(ConnectionError):  # Maven was stopped
                    super().handle()

            def do_GET(self) -> None:
                path = unquote(self.path.removeprefix(prefix)) if self.path.startswith(prefix) else ""
                with tempfile.TemporaryFile() as file:
                    status = 200
                    try:
                        repository.save(path, file)
                    except Missing:
                        status = 404
                    except Refused as refusal:
                        status, relay.problems[f"{path} {refusal}"] = 502, None
                    self.send_response(status)
                    self.send_header("Content-Length", str(file.tell() if status == 200 else 0))
                    self.end_headers()
                    if status == 200 and self.command == "GET":
                        file.seek(0)
                        shutil.copyfileobj(file, self.wfile)

            do_HEAD = do_GET

            def log_message(self, format: str, *args: object) -> None:
                """Maven reports what it could not get."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = Address("127.0.0.1", self._server.server_port)
        self.url = f"http://{self.address}{prefix}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

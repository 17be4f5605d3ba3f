"""Loopback servers: a web server with canned answers, and an npm registry built on it."""

import base64
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

LONG_AGO = "2020-01-01T00:00:00Z"


class Server:
    def __init__(self):
        self.files = {}
        self.cut_off = set()  # paths whose body stops halfway
        self.status = None  # answers every request with this
        self.token = None
        self.requests = []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = unquote(self.path)
                outer.requests.append(path)
                body = outer.files.get(path, b"{}")
                refused = outer.token and self.headers["Authorization"] != f"Bearer {outer.token}"
                self.send_response(outer.status or (401 if refused else 200 if path in outer.files else 404))
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body[: len(body) // 2] if path in outer.cut_off else body)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Registry(Server):
    def publish(self, spec, dependencies=None, *, code=None, files=None, date=LONG_AGO, **fields):
        """By default a package loads its dependencies and exports its version."""
        name, _, version = spec.rpartition("@")
        manifest = {"name": name, "version": version, "dependencies": dependencies or {}, **fields}
        loads = "".join(f"require('{dependency}');" for dependency in dependencies or ())
        contents = {"package.json": json.dumps(manifest), "index.js": code or f"{loads} exports.version = '{version}';"}
        archive = _tarball(contents | (files or {}))
        path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
        packument = json.loads(self.files.get(f"/{name}", b'{"versions": {}, "time": {}}'))
        packument["versions"][version] = manifest | {
            "dist": {"tarball": self.url + path, "integrity": f"sha512-{digest}"}
        }
        packument["time"][version] = date
        packument |= {"name": name, "dist-tags": {"latest": version}}
        self.files |= {path: archive, f"/{name}": json.dumps(packument).encode()}


def _tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()

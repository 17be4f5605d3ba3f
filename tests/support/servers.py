"""Loopback servers: a web server with canned answers, and an npm registry and a Python index built on it."""

import base64
import hashlib
import io
import json
import re
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

LONG_AGO = "2020-01-01T00:00:00Z"


class Listener(ThreadingHTTPServer):
    request_queue_size = 256  # at the default of 5, a manager's sixth connection waits a second to try again


class Server:
    def __init__(self):
        self.reset()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = unquote(self.path)
                outer.requests.append(path)
                body = outer.answer(path, self.headers["Accept"] or "")
                refused = outer.refuses(path, self.headers["Authorization"])
                if outer.ranges and (asked := re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers["Range"] or "")):
                    start = int(asked[1]) if asked[1] else max(len(body) - int(asked[2]), 0)
                    end = int(asked[2]) if asked[1] else len(body) - 1
                    self.send_response(206)
                    self.send_header("Content-Range", f"bytes {start}-{end}/{len(body)}")
                    body = body[start : end + 1]
                else:
                    self.send_response(outer.status or (401 if refused else 200 if path in outer.files else 404))
                outer.sent += len(body)
                self.send_header("Content-Type", outer.type_of(path, body))
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body[: len(body) // 2] if path in outer.cut_off else body)

            do_HEAD = do_GET

            def log_message(self, *args):
                pass

        self._server = Listener(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.files = {}
        self.cut_off = set()  # paths whose body stops halfway
        self.status = None  # answers every request with this
        self.token = None
        self.requests = []
        self.ranges = False  # answers requests for a part of a file
        self.sent = 0

    def answer(self, path, accept):
        return self.files.get(path, b"{}")

    def type_of(self, path, body):
        return "application/json" if body.startswith(b"{") else "application/octet-stream"

    def refuses(self, path, login):
        return self.token and login not in self.accepted()

    def accepted(self):
        return f"Bearer {self.token}", f"Basic {base64.b64encode(f'user:{self.token}'.encode()).decode()}"

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Registry(Server):
    def publish(self, spec, dependencies=None, *, code=None, files=None, date=LONG_AGO, archive=None, **fields):
        """By default a package loads its dependencies and exports its version."""
        name, _, version = spec.rpartition("@")
        manifest = {"name": name, "version": version, "dependencies": dependencies or {}, **fields}
        loads = "".join(f"require('{dependency}');" for dependency in dependencies or ())
        contents = {"package.json": json.dumps(manifest), "index.js": code or f"{loads} exports.version = '{version}';"}
        archive = archive or _tarball(contents | (files or {}))
        path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
        packument = json.loads(self.files.get(f"/{name}", b'{"versions": {}, "time": {}}'))
        packument["versions"][version] = manifest | {
            "dist": {
                "tarball": self.url + path,
                "integrity": f"sha512-{digest}",
                "shasum": hashlib.sha1(archive).hexdigest(),
            }
        }
        packument["time"][version] = date
        packument |= {"name": name, "dist-tags": {"latest": version}}
        self.files |= {path: archive, f"/{name}": json.dumps(packument).encode()}


class Index(Server):
    def publish(self, spec, requires=(), *, code=None, python=None, date=LONG_AGO, yanked=False, files=None):
        """By default a package imports what it always needs and has its version in `version`."""
        name, _, version = spec.rpartition("@")
        module = name.replace("-", "_")
        needed = [re.match(r"[\w-]+", line)[0].replace("-", "_") for line in requires if ";" not in line]
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        fields += [f"Requires-Dist: {line}" for line in requires]
        if python:
            fields.append(f"Requires-Python: {python}")
        fields += [f"Provides-Extra: {extra}" for extra in re.findall(r"extra == '(\w+)'", " ".join(requires))]
        about = f"{module}-{version}.dist-info"
        contents = {
            f"{module}.py": code or "".join(f"import {other}\n" for other in needed) + f"version = '{version}'\n",
            f"{about}/METADATA": "\n".join(fields) + "\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            **(files or {}),
        }
        contents[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*contents, f"{about}/RECORD"])
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as wheel:
            for path, text in contents.items():
                wheel.writestr(path, text)
        about = {"requires-python": python, "yanked": yanked} | ({"upload-time": date} if date else {})
        self.add_file(name, f"{module}-{version}-py3-none-any.whl", buffer.getvalue(), about)

    def add_file(self, name, filename, data, about=None):
        page = f"/simple/{name}/"
        listing = json.loads(self.files.get(page, b"{}")) or {"meta": {"api-version": "1.0"}, "name": name, "files": []}
        digest = {"sha256": hashlib.sha256(data).hexdigest()}
        listing["files"].append(
            {"filename": filename, "url": f"{self.url}/files/{filename}", "hashes": digest} | (about or {})
        )
        self.files |= {f"/files/{filename}": data, page: json.dumps(listing).encode()}

    def answer(self, path, accept):
        """Older clients read only HTML."""
        if not path.startswith("/simple/") or path not in self.files or "+json" in accept:
            return super().answer(path, accept)
        files = json.loads(self.files[path])["files"]
        return "".join(
            f'<a href="{f["url"]}#sha256={f["hashes"]["sha256"]}">{f["filename"]}</a>' for f in files
        ).encode()

    def type_of(self, path, body):
        page = "application/vnd.pypi.simple.v1+json" if body.startswith(b"{") else "text/html"
        return page if path.startswith("/simple/") else super().type_of(path, body)

    def digest(self, spec):
        name, _, version = spec.rpartition("@")
        return hashlib.sha256(self.files[f"/files/{name.replace('-', '_')}-{version}-py3-none-any.whl"]).hexdigest()


def _tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()

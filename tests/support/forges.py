"""Forges on loopback: a real Gitea, and a stand-in for GitHub that follows its REST documentation."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import httpx

from tests.support.servers import Listener
from tests.support.tools import program

VARIABLE = "THE_FORGES_KEY"
USER = "person"  # whose token it is; every other owner is an organisation


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.05)
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Forge:
    """What a person does there."""

    def config(self):
        return f'[[forges]]\nkind = "{self.kind}"\nurl = "{self.url}"\ntoken_variable = "{VARIABLE}"\n'

    def ask(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        response = httpx.request(method, self.api + path, json=body or None, headers=headers, timeout=60)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def host(self, project, name):
        """Pushes a World's repository there, as its `origin`, and gives the URL."""
        self.create(name)
        project.url = f"{self.url}/{name}.git"
        project.git("remote", "add", "origin", project.url)
        self.git(project, "push", "--quiet", "origin", "main")
        return project.url

    def git(self, project, *args):
        login = base64.b64encode(f"person:{self.token}".encode()).decode()
        return project.git("-c", f"http.extraHeader=Authorization: Basic {login}", *args)

    def pulls(self, name):
        return sorted(self.ask("GET", f"/repos/{name}/pulls?state=all&per_page=100"), key=lambda pull: pull["number"])

    def close_pull(self, name, number):
        self.ask("PATCH", f"/repos/{name}/pulls/{number}", state="closed")


class Gitea(_Forge):
    kind = "gitea"

    def __init__(self):
        self._folder, port = Path(tempfile.mkdtemp(prefix="gitea-", dir="/tmp")), free_port()
        self.url, self._owners = f"http://127.0.0.1:{port}", set()
        self.api = f"{self.url}/api/v1"
        # It does not run as root, and another user may not be able to read the checkout.
        binary, user = shutil.copy(program("gitea"), self._folder), "nobody" if os.geteuid() == 0 else None
        (self._folder / "app.ini").write_text(
            f"[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {self.url}/\nDISABLE_SSH = true\n"
            "OFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n"
            "[security]\nINSTALL_LOCK = true\n[api]\nMAX_RESPONSE_ITEMS = 2\n[oauth2]\nENABLED = false\n"
            "[cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n[log]\nLEVEL = Warn\n"
        )
        for path in (self._folder, self._folder / "app.ini") if user else ():
            shutil.chown(path, user)
        self._command = [binary, "--work-path", self._folder, "--config", self._folder / "app.ini"]
        env = {"HOME": str(self._folder), "PATH": os.environ["PATH"], "USER": user or os.environ.get("USER", "")}
        self._options = {"user": user, "env": env, "cwd": self._folder}
        self._run("migrate")
        login = ("--username", USER, "--password", "a-long-Passw0rd", "--email", "person@example.invalid")
        made = self._run("admin", "user", "create", *login, "--must-change-password=false", "--access-token")
        self.token = re.search(r"\b[0-9a-f]{40}\b", made)[0]
        self._process = subprocess.Popen([*self._command, "web"], stdout=subprocess.DEVNULL, **self._options)
        until(lambda: is_listening(port))

    def _run(self, *args):
        done = subprocess.run([*self._command, *args], capture_output=True, text=True, **self._options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def create(self, name, **fields):
        owner, _, own = name.partition("/")
        if owner != USER and owner not in self._owners:
            self._owners.add(owner)
            self.ask("POST", "/orgs", username=owner)
        path = "/user/repos" if owner == USER else f"/orgs/{owner}/repos"
        self.ask("POST", path, name=own, private=True, default_branch="main")
        if fields:
            self.ask("PATCH", f"/repos/{name}", **fields)

    def fork(self, name, owner):
        self.ask("POST", f"/repos/{name}/forks", organization=owner)

    def host(self, project, name):
        url = super().host(project, name)
        until(lambda: not self.ask("GET", f"/repos/{name}")["empty"])
        return url

    def pulls(self, name):
        pages = (self.ask("GET", f"/repos/{name}/pulls?state=all&page={page}") for page in (1, 2, 3))
        return sorted((pull for page in pages for pull in page), key=lambda pull: pull["number"])

    def merge(self, name, number):
        def merged():
            headers = {"Authorization": f"Bearer {self.token}"}
            url = f"{self.api}/repos/{name}/pulls/{number}/merge"
            return httpx.post(url, json={"Do": "squash"}, headers=headers, timeout=60).is_success

        until(merged)  # it refuses until it has looked for conflicts

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)


class GitHub(_Forge):
    """Its pages hold two items, whatever is asked for."""

    kind = "github"
    token = "stand-in" + "-0f3b9c41d7"

    def __init__(self, folder):
        self._folder, self._repos, self._pulls, self._lock = folder, {}, {}, threading.Lock()
        self.requests, self.refusals, self.early = [], [], 0  # a refusal is a status, headers and the time it ends
        self.before_opening, self._quiet_until = None, 0
        self.is_app = False  # whether the token is that of an app's installation, and not the user's
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                data = self.rfile.read(int(self.headers["Content-Length"] or 0))
                status, headers, body = outer._answer(self, data)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_PATCH = do_PUT = do_GET

            def log_message(self, *args):
                pass

        self._server = Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.api = f"{self.url}/api/v3"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def create(self, name, private=True, **fields):
        """With `hidden`, the token may not read it."""
        fields |= {"private": private}
        subprocess.run(["git", "init", "--quiet", "--bare", "-b", "main", self._folder / f"{name}.git"], check=True)
        self._repos[name], self._pulls[name] = {"id": len(self._repos) + 1, "full_name": name, **fields}, []

    def fork(self, name, owner):
        self.create(f"{owner}/{name.partition('/')[2]}", fork=True)

    def pulls(self, name):
        return [self._shown(name, pull) for pull in self._pulls[name]]

    def merge(self, name, number):
        pull = self.pulls(name)[number - 1]
        who = ("-c", "user.name=A", "-c", "user.email=a@example.invalid")
        squashed = self._git(name, *who, "commit-tree", "-p", "main", "-m", "Squash", pull["head"]["sha"] + "^{tree}")
        self._git(name, "update-ref", "refs/heads/main", squashed)
        pull |= {"state": "closed", "merged_at": "2020-01-01T00:00:00Z"}

    def _git(self, name, *args):
        done = subprocess.run(["git", *args], cwd=self._folder / f"{name}.git", capture_output=True, text=True)
        return done.stdout.strip() if done.returncode == 0 else None

    def _shown(self, name, pull):
        if pull["state"] == "open":
            pull["head"]["sha"] = self._git(name, "rev-parse", pull["head"]["ref"])
            self._git(name, "update-ref", f"refs/pull/{pull['number']}/head", pull["head"]["sha"])
        return pull

    def _answer(self, request, data):
        path, _, query = request.path.partition("?")
        if not path.startswith("/api/v3/"):
            return self._serve_git(request, path, query, data)
        if request.command == "POST" and (hook := self.before_opening):
            self.before_opening = None
            hook(json.loads(data))
        with self._lock:
            self.requests.append((request.command, path))
            if time.time() < self._quiet_until:
                self.early += 1
            if request.headers["Authorization"] != f"Bearer {self.token}":
                return 401, {}, {"message": "Bad credentials"}
            if self.refusals:
                status, headers, self._quiet_until = self.refusals.pop(0)()
                return status, headers, {"message": "API rate limit exceeded"}
            return self._route(request.command, path[7:], dict(parse_qsl(query)), json.loads(data or "{}"))

    def _route(self, method, path, query, body):
        if not path.startswith("/repos/"):
            return self._account(path.lower(), query)
        found = re.fullmatch(r"/repos/([^/]+/[^/]+)(/pulls(?:/(\d+))?)?", path)
        if not found or (name := found[1]) not in self._repos:
            return 404, {}, {"message": "Not Found"}
        if not found[2]:
            return 200, {}, self._repos[name]
        if len(body.get("body", "")) > 65536:
            return 422, {}, {"message": "Validation Failed"}
        pulls = self.pulls(name)
        if method == "PATCH":
            pulls[int(found[3]) - 1] |= body
            return 200, {}, pulls[int(found[3]) - 1]
        if method == "GET":
            fitting = [pull for pull in pulls[::-1] if query.get("state", "open") in ("all", pull["state"])]
            return self._page(path, query, [p for p in fitting if query.get("head") in (None, p["head"]["label"])])
        taken = any(pull["state"] == "open" and pull["head"]["ref"] == body["head"] for pull in pulls)
        if taken or not all(self._git(name, "rev-parse", "--verify", body[side]) for side in ("head", "base")):
            return 422, {}, {"message": "Validation Failed"}
        head = {"ref": body["head"], "label": f"{name.partition('/')[0]}:{body['head']}", "repo": self._repos[name]}
        number = len(pulls) + 1
        pull = {"number": number, "html_url": f"{self.url}/{name}/pull/{number}", "state": "open", "merged_at": None}
        self._pulls[name].append(pull | {"title": body["title"], "body": body["body"], "head": head})
        return 201, {}, self.pulls(name)[-1]

    def _account(self, path, query):
        kind, owner, listing = re.fullmatch(r"/(\w+)(?:/(?!repos$)([^/]+))?(/repos)?", path).groups()
        if kind == "installation":
            status, headers, items = self._page(path, query, self._readable(USER))
            return status, headers, {"total_count": len(self._readable(USER)), "repositories": items}
        if kind == "user" and self.is_app:
            return 403, {}, {"message": "Resource not accessible by integration"}
        if kind == "orgs" and owner == USER:
            return 404, {}, {"message": "Not Found"}
        owner = owner or USER
        if not listing:
            private = sum(repo["private"] for name, repo in self._repos.items() if name.startswith(f"{owner}/"))
            return 200, {}, {"login": owner, "owned_private_repos": private}
        return self._page(path, query, [r for r in self._readable(owner) if kind != "users" or not r["private"]])

    def _readable(self, owner):
        return [repo for name, repo in self._repos.items() if name.startswith(f"{owner}/") and not repo.get("hidden")]

    def _page(self, path, query, items):
        page = int(query.get("page", 1))
        link = {"Link": f'<{self.api}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        return 200, link if items[2 * page :] else {}, items[2 * page - 2 : 2 * page]

    def _serve_git(self, request, path, query, data):
        login = base64.b64decode((request.headers["Authorization"] or "").removeprefix("Basic ")).decode()
        if login.partition(":")[2] != self.token:
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self._folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "person",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
        }
        answer = subprocess.run(["git", "http-backend"], env=env, input=data, capture_output=True).stdout
        head, _, body = answer.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body

    def close(self):
        self._server.shutdown()
        self._server.server_close()

"""What the stand-ins share: real git over HTTP, and repositories and pull requests in GitHub's shape."""

import base64
import json
import os
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode

from tests.support.forges import REVIEWER, USER, Forge
from tests.support.servers import Listener

NOT_FOUND = 404, {}, {"message": "Not Found"}
_WHO = ("-c", "user.name=A", "-c", "user.email=a@example.invalid")


class StandIn(Forge):
    """Its pages hold two items, whatever is asked for. A subclass has `_route`, `api_path` and `pull_refs`."""

    token = "stand-in" + "-0f3b9c41d7"

    def __init__(self, folder):
        self._folder, self._repos, self._pulls, self._lock = folder, {}, {}, threading.Lock()
        self.requests, self.refusals, self.early = [], [], 0  # a refusal is a status, headers and the time it ends
        self.before_opening, self._quiet_until = None, 0
        self._users, self._teams, self._labels, self._writers = [USER], {}, {}, {}
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                data = self.rfile.read(int(self.headers["Content-Length"] or 0))
                status, headers, body = outer._answer(self, data)
                if not isinstance(body, bytes):
                    headers, body = {**headers, "Content-Type": "application/json"}, json.dumps(body).encode()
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
        self.api = self.url + self.api_path
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def create(self, name, private=True, **fields):
        """With `hidden`, the token may not read it."""
        fields |= {"private": private}
        subprocess.run(["git", "init", "--quiet", "--bare", "-b", "main", self._folder / f"{name}.git"], check=True)
        self._repos[name], self._pulls[name] = {"id": len(self._repos) + 1, "full_name": name, **fields}, []
        self._writers[name] = {USER}

    def fork(self, name, owner):
        self.create(copy := f"{owner}/{name.rpartition('/')[2]}", fork=True, origin=name)
        self._git(copy, "fetch", self._folder / f"{name}.git", "refs/heads/*:refs/heads/*")

    def pulls(self, name):
        for pull in self._pulls[name]:
            source, head = pull["head"]["repo"]["full_name"], pull["head"]
            if pull["state"] == "open" and (commit := self._commit(source, head["ref"])) not in (None, head["sha"]):
                head["sha"], ref = commit, f"{self.pull_refs}/{pull['number']}/head"
                self._git(name, "fetch", self._folder / f"{source}.git", f"+refs/heads/{head['ref']}:{ref}")
        return list(self._pulls[name])

    def open_pull(self, name, branch, title="Mine", fork=None):
        source = f"{fork}/{name.rpartition('/')[2]}" if fork else name
        return self._open(name, source, branch, "main", title, None)["number"]

    def _open(self, name, source, branch, base, title, body):
        number = len(self._pulls[name]) + 1
        head = {
            "ref": branch,
            "label": f"{source.partition('/')[0]}:{branch}",
            "sha": None,
            "repo": self._repos[source],
        }
        self._pulls[name].append(
            {"number": number, "html_url": f"{self.url}/{name}/pull/{number}", "node_id": f"{name}#{number}"}
            | {
                "state": "open",
                "merged_at": None,
                "title": title,
                "body": body,
                "draft": False,
                "user": {"login": USER},
            }
            | {"head": head, "base": {"ref": base, "sha": self._commit(name, base), "repo": self._repos[name]}}
            | {"labels": [], "requested_reviewers": [], "requested_teams": [], "reviews": []}
        )
        return self.pulls(name)[-1]

    def _is_proposed(self, name, branch, base):
        ends = (
            (p["state"], p["head"]["repo"]["full_name"], p["head"]["ref"], p["base"]["ref"]) for p in self._pulls[name]
        )
        return ("open", name, branch, base) in ends

    def edit_pull(self, name, number, **fields):
        self.pulls(name)[number - 1] |= fields

    def add_user(self, name, login=REVIEWER):
        """Makes a user, whose address is LOGIN@example.invalid. They may write to the repository, if one is named."""
        if login not in self._users:
            self._users.append(login)
        if name:
            self._writers[name].add(login)

    def add_team(self, name, team, members):
        self._teams[f"{name.partition('/')[0]}/{team}"] = members
        for login in members:
            self.add_user(name, login)

    def add_label(self, name, label):
        """To a repository, or to an organisation."""
        self._labels.setdefault(name, []).append(label)

    def labels(self, name):
        """The repository's own."""
        return sorted(self._labels.get(name, []))

    def _label(self, name, pull, labels):
        for label in labels:
            if label not in (*self.labels(name), *self.labels(name.partition("/")[0])):
                self.add_label(name, label)
            if {"name": label} not in pull["labels"]:
                pull["labels"].append({"name": label})

    def review(self, name, number, verdict, login=REVIEWER):
        """The verdict is `approve`, `reject` or `comment`."""
        self.add_user(name, login)
        state = {"approve": "APPROVED", "reject": "CHANGES_REQUESTED", "comment": "COMMENTED"}[verdict]
        reviews = self._pulls[name][number - 1]["reviews"]
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        reviews.append({"id": len(reviews) + 1, "state": state, "user": user})

    def dismiss_last_review(self, name, number):
        self._pulls[name][number - 1]["reviews"][-1]["state"] = "DISMISSED"

    def update_branch(self, name, number, rebase=False):
        pull = self.pulls(name)[number - 1]
        how = ["rebase"] if rebase else ["merge", "--no-ff", "--no-edit"]
        self._change(name, pull["head"]["ref"], [*how, f"origin/{pull['base']['ref']}"])

    def merge(self, name, number):
        pull = self.pulls(name)[number - 1]
        self._change(name, pull["base"]["ref"], ["merge", "--squash", pull["head"]["sha"]], ["commit", "-m", "Squash"])
        pull |= {"state": "closed", "merged_at": "2020-01-01T00:00:00Z"}

    def _change(self, name, branch, *commands):
        with tempfile.TemporaryDirectory() as clone:
            cloning = ["clone", "--branch", branch, self._folder / f"{name}.git", "."]
            for args in (cloning, *commands, ["push", "--force", "origin", branch]):
                done = subprocess.run(["git", *_WHO, *args], cwd=clone, capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr

    def _commit(self, name, branch):
        return self._git(name, "rev-parse", "--verify", f"refs/heads/{branch}")

    def _git(self, name, *args):
        done = subprocess.run(["git", *args], cwd=self._folder / f"{name}.git", capture_output=True, text=True)
        return done.stdout.strip() if done.returncode == 0 else None

    def _answer(self, request, data):
        path, _, query = request.path.partition("?")
        if not path.startswith("/api/"):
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
            path = path.removeprefix(self.api_path)
            return self._route(request.command, path, dict(parse_qsl(query)), json.loads(data or "{}"))

    def _page(self, path, query, items):
        page = int(query.get("page", 1))
        link = {"Link": f'<{self.api}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        return 200, link if items[2 * page :] else {}, items[2 * page - 2 : 2 * page]

    def _serve_git(self, request, path, query, data):
        login = base64.b64decode((request.headers["Authorization"] or "").removeprefix("Basic ")).decode()
        if login.partition(":")[2] != self.token:
            return 401, {"WWW-Authenticate": 'Basic realm="forge"'}, b""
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

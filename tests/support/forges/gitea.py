"""A real Gitea, whose pages hold two items."""

import os
import re
import shutil
import subprocess
import tempfile
from itertools import count, takewhile
from pathlib import Path

import httpx

from tests.support.forges import REVIEWER, USER, Forge, free_port, is_listening, until
from tests.support.tools import program


class Gitea(Forge):
    kind = "gitea"

    def __init__(self):
        self._folder, port = Path(tempfile.mkdtemp(prefix="gitea-", dir="/tmp")), free_port()
        self.url, self._owners, self._users = f"http://127.0.0.1:{port}", set(), {USER}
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
        self.token, self._admins_token = self._create_user(USER), self._create_user("keeper", "--admin")
        self._process = subprocess.Popen([*self._command, "web"], stdout=subprocess.DEVNULL, **self._options)
        until(lambda: is_listening(port))

    def _run(self, *args):
        done = subprocess.run([*self._command, *args], capture_output=True, text=True, **self._options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _create_user(self, login, *flags):
        account = ("--username", login, "--password", "a-long-Passw0rd", "--email", f"{login}@example.invalid")
        made = self._run("admin", "user", "create", *account, *flags, "--must-change-password=false", "--access-token")
        return re.search(r"\b[0-9a-f]{40}\b", made)[0]

    def _as(self, login, method, path, /, **body):
        headers = {"Authorization": f"Bearer {self._admins_token}", "Sudo": login}
        return httpx.request(method, self.api + path, json=body or None, headers=headers, timeout=60)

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
        pages = takewhile(bool, (self.ask("GET", f"/repos/{name}/pulls?state=all&page={page}") for page in count(1)))
        pulls = sorted((pull for page in pages for pull in page), key=lambda pull: pull["number"])
        for pull in pulls:
            pull["head"]["ref"] = pull["head"]["label"]
            pull["requested_reviewers"] = pull["requested_reviewers"] or []
            teams = self.ask("GET", f"/repos/{name}/pulls/{pull['number']}")["requested_reviewers_teams"]  # not listed
            pull["requested_teams"] = [{"slug": team["name"]} for team in teams or []]
        return pulls

    def open_pull(self, name, branch, title="Mine", fork=None):
        head = f"{fork}:{branch}" if fork else branch
        return self.ask("POST", f"/repos/{name}/pulls", head=head, base="main", title=title)["number"]

    def edit_pull(self, name, number, **fields):
        self.ask("PATCH", f"/repos/{name}/pulls/{number}", **fields)

    def add_user(self, name, login=REVIEWER):
        """Makes a user, whose address is LOGIN@example.invalid. They may write to the repository, if one is named."""
        if login not in self._users:
            self._users.add(login)
            account = {"username": login, "password": "a-long-Passw0rd", "email": f"{login}@example.invalid"}
            self._as("keeper", "POST", "/admin/users", **account, must_change_password=False).raise_for_status()
        if name:
            self.ask("PUT", f"/repos/{name}/collaborators/{login}", permission="write")

    def add_team(self, name, team, members):
        owner = name.partition("/")[0]
        units = {"repo.code": "write", "repo.pulls": "write"}
        made = self.ask("POST", f"/orgs/{owner}/teams", name=team, permission="write", units_map=units)
        self.ask("PUT", f"/teams/{made['id']}/repos/{name}")
        for login in members:
            self.add_user(None, login)
            self.ask("PUT", f"/teams/{made['id']}/members/{login}")

    def add_label(self, name, label):
        """To a repository, or to an organisation."""
        self.ask("POST", f"/{'repos' if '/' in name else 'orgs'}/{name}/labels", name=label, color="#000000")

    def labels(self, name):
        """The repository's own."""
        pages = takewhile(bool, (self.ask("GET", f"/repos/{name}/labels?page={page}") for page in count(1)))
        return sorted(label["name"] for page in pages for label in page)

    def review(self, name, number, verdict, login=REVIEWER):
        """The verdict is `approve`, `reject` or `comment`."""
        self.add_user(name, login)
        event = {"approve": "APPROVED", "reject": "REQUEST_CHANGES", "comment": "COMMENT"}[verdict]
        path = f"/repos/{name}/pulls/{number}/reviews"
        self._last_review = self._as(login, "POST", path, event=event, body="Seen").raise_for_status().json()["id"]

    def dismiss_last_review(self, name, number):
        self.ask("POST", f"/repos/{name}/pulls/{number}/reviews/{self._last_review}/dismissals", message="No")

    def update_branch(self, name, number, rebase=False):
        def commit():
            return self.ask("GET", f"/repos/{name}/git/refs/pull/{number}/head")[0]["object"]["sha"]

        before = commit()
        self.ask("POST", f"/repos/{name}/pulls/{number}/update?style={'rebase' if rebase else 'merge'}")
        until(lambda: commit() != before)

    def merge(self, name, number):
        # It refuses until it has looked for conflicts.
        until(lambda: self._as(USER, "POST", f"/repos/{name}/pulls/{number}/merge", Do="squash").is_success)

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

"""Forges on loopback: a real Gitea, and stand-ins for GitHub and GitLab.

Each has the same methods for what people do there, and its `pulls` are in GitHub's shape.
"""

import base64
import socket
import time

import httpx

VARIABLE = "THE_FORGES_KEY"
USER = "person"  # whose token it is; every other owner is an organisation
REVIEWER = "reviewer"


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


class Forge:
    """What a person does there."""

    def config(self):
        return f'[[forges]]\nkind = "{self.kind}"\nurl = "{self.url}"\ntoken_variable = "{VARIABLE}"\n'

    def ask(self, method, path, /, **body):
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

    def approve(self, name, number, login=REVIEWER):
        self.review(name, number, "approve", login)

    def close_pull(self, name, number):
        self.edit_pull(name, number, state="closed")

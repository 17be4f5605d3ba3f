"""The part of GitHub's API that Gitea and Forgejo follow."""

from collections.abc import Iterable

import msgspec

from codegenie.forges.contract import OwnedProjects, Project, Pull
from codegenie.forges.rest import Rejected, Rest


class _Head(msgspec.Struct, frozen=True):
    ref: str
    sha: str
    label: str | None = None
    repo: Project | None = None


class PullJson(msgspec.Struct, frozen=True):
    number: int
    html_url: str
    state: str
    title: str
    head: _Head
    body: str | None = None
    merged_at: str | None = None

    def as_pull(self) -> Pull:
        number, head, ref = self.number, self.head, f"refs/pull/{self.number}/head"
        pull = Pull(number, self.html_url, "open", self.title, self.body or "", head.ref, head.sha, ref)
        if self.merged_at:
            return pull._replace(state="merged")
        return pull if self.state == "open" else pull._replace(state="closed")


def not_from_forks(project: Project, pulls: Iterable[PullJson]) -> list[Pull]:
    own = {pull.number: pull for pull in pulls if pull.head.repo and pull.head.repo.id == project.id}
    return [own[number].as_pull() for number in sorted(own)]


class GitHubStyle:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    def owned_by(self, owner: str) -> OwnedProjects:
        try:
            return self._of_organisation(owner)
        except Rejected as error:
            if error.status != 404:
                raise
        return self._of_user(owner)

    def _of_organisation(self, name: str) -> OwnedProjects:
        return OwnedProjects(self._rest.items(f"/orgs/{name}/repos", Project), None)

    def _of_user(self, name: str) -> OwnedProjects:
        return OwnedProjects(self._rest.items(f"/users/{name}/repos", Project), None)

    def project(self, name: str) -> Project:
        return self._rest.ask("GET", f"/repos/{name}", Project)

    def open(self, project: Project, head: str, base: str, title: str, body: str) -> Pull:
        fields = {"head": head, "base": base, "title": title, "body": body}
        return self._rest.ask("POST", f"/repos/{project.full_name}/pulls", PullJson, fields).as_pull()

    def edit(self, project: Project, pull: Pull, body: str, title: str | None = None) -> None:
        self._patch(project, pull, {"body": body, "title": title} if title else {"body": body})

    def close(self, project: Project, pull: Pull, body: str) -> None:
        self._patch(project, pull, {"body": body, "state": "closed"})

    def _patch(self, project: Project, pull: Pull, fields: dict[str, str]) -> None:
        self._rest.ask("PATCH", f"/repos/{project.full_name}/pulls/{pull.number}", PullJson, fields)

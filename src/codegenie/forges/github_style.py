"""The part of GitHub's API that Gitea and Forgejo follow."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import msgspec

from codegenie.forges.contract import OwnedProjects, Project, Pull
from codegenie.forges.history import Listed, our_pulls
from codegenie.forges.rest import Rejected, Rest


class User(msgspec.Struct, frozen=True):
    login: str
    type: str = "User"
    email: str | None = None


class _End(msgspec.Struct, frozen=True):
    ref: str
    sha: str
    label: str | None = None
    repo: Project | None = None


class PullJson(msgspec.Struct, frozen=True):
    number: int
    html_url: str
    state: str
    title: str
    head: _End
    base: _End
    user: User | None = None
    body: str | None = None
    merged_at: str | None = None
    draft: bool = False
    node_id: str = ""


class _Review(msgspec.Struct, frozen=True):
    id: int
    state: str
    user: User | None = None
    dismissed: bool = False  # Gitea's; GitHub changes the state


_VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES", "DISMISSED")


class GitHubStyle(ABC):
    _DRAFT_PREFIX: ClassVar[str]  # that we write in a title
    _DRAFT_PREFIXES: ClassVar[re.Pattern[str]]  # that we read
    _NEWEST_FIRST: ClassVar[Mapping[str, str]]  # the query for that order

    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    @abstractmethod
    def _branch(self, pull: PullJson) -> str: ...

    @abstractmethod
    def _users_with(self, email: str) -> list[User]:
        """Those whom a search for the address finds, with their own addresses."""

    @abstractmethod
    def _ask_to_review(self, path: str, field: str, name: str) -> bool: ...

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

    def pulls(self, project: Project) -> list[Pull]:
        path = f"/repos/{project.full_name}/pulls"

        def listed(pull: PullJson) -> Listed:
            return Listed(self._as_pull(pull), not (pull.head.repo and pull.head.repo.id == project.id))

        def fetch(number: int) -> Listed | None:
            found = self._rest.find(f"{path}/{number}", PullJson)
            return listed(found) if found else None

        pages = self._rest.pages(path, list[PullJson], state="all", **self._NEWEST_FIRST)
        return our_pulls(self._rest.url, project, ([*map(listed, page)] for page in pages), fetch)

    def _as_pull(self, shown: PullJson) -> Pull:
        title = self._plain_title(shown)
        return Pull(
            number=shown.number,
            url=shown.html_url,
            state="merged" if shown.merged_at else "open" if shown.state == "open" else "closed",
            title=title,
            body=shown.body or "",
            branch=self._branch(shown),
            commit=shown.head.sha,
            ref=f"refs/pull/{shown.number}/head",
            base=shown.base.ref,
            draft=shown.draft or title != shown.title,
        )

    def _plain_title(self, shown: PullJson) -> str:
        prefix = self._DRAFT_PREFIXES.match(shown.title)
        return shown.title[prefix.end() :] if prefix else shown.title

    def _create(self, project: Project, **fields: object) -> Pull:
        return self._as_pull(self._rest.ask("POST", f"/repos/{project.full_name}/pulls", PullJson, fields))

    def edit(self, project: Project, pull: Pull, body: str, title: str | None = None) -> None:
        if not title:
            self._patch(project, pull, body=body)
            return
        shown = self._now(project, pull)
        self._patch(project, pull, body=body, title=shown.title.removesuffix(self._plain_title(shown)) + title)

    def close(self, project: Project, pull: Pull, body: str) -> None:
        self._patch(project, pull, body=body, state="closed")

    def _mark_title(self, project: Project, pull: Pull, shown: PullJson, draft: bool) -> None:
        plain = self._plain_title(shown)
        if draft != (plain != shown.title):
            self._patch(project, pull, title=self._DRAFT_PREFIX + plain if draft else plain)

    def is_approved(self, project: Project, pull: Pull) -> bool:
        reviews = self._rest.items(f"{_path(project, pull)}/reviews", _Review)
        latest = {
            review.user.login: review
            for review in sorted(reviews, key=lambda review: review.id)
            if review.state in _VERDICTS and review.user and review.user.type != "Bot"
        }
        return any(review.state == "APPROVED" and not review.dismissed for review in latest.values())

    def request_review(self, project: Project, pull: Pull, owners: Sequence[str]) -> list[str]:
        if not owners:
            return []
        author = self._now(project, pull).user
        return [owner for owner in dict.fromkeys(owners) if not self._request(project, pull, owner, author)]

    def _request(self, project: Project, pull: Pull, owner: str, author: User | None) -> bool:
        """Asks one owner at a time, since one who cannot review fails the whole request."""
        path = f"{_path(project, pull)}/requested_reviewers"
        organisation, _, name = owner.removeprefix("@").rpartition("/")
        try:
            if organisation:
                is_own = project.full_name.lower().startswith(f"{organisation.lower()}/")
                return is_own and self._ask_to_review(path, "team_reviewers", name)
            if not owner.startswith("@"):
                users = [user for user in self._users_with(owner) if (user.email or "").lower() == owner.lower()]
                if not users:
                    return False
                name = users[0].login
            is_author = author is not None and author.login.lower() == name.lower()
            return is_author or self._ask_to_review(path, "reviewers", name)
        except Rejected as error:
            if error.status not in (403, 404, 422):
                raise
            return False

    def _now(self, project: Project, pull: Pull) -> PullJson:
        return self._rest.ask("GET", _path(project, pull), PullJson)

    def _patch(self, project: Project, pull: Pull, **fields: str) -> None:
        self._rest.tell("PATCH", _path(project, pull), fields)


def _path(project: Project, pull: Pull) -> str:
    return f"/repos/{project.full_name}/pulls/{pull.number}"

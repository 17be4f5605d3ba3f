"""gitlab.com, and self-managed GitLab. Its merge requests are the contract's pull requests."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from codegenie.forges.contract import OwnedProjects, Project, Pull
from codegenie.forges.history import Listed, our_pulls
from codegenie.forges.rest import Dialect, Rejected, Rest

DIALECT = Dialect({"Accept": "application/json"}, {"per_page": "100"})

_DRAFT_PREFIXES = re.compile(r"(?i)((draft:|\[draft\]|\(draft\))\s*)+")
_QUICK_ACTION = r"(?=/[\w-]+(?:\s|$))"  # at the start of a line, GitLab runs it: /merge, /approve
_SHIELD = "\N{ZERO WIDTH SPACE}"
_BOT = re.compile(r"(project|group)_\d+_bot|service_account_")  # how GitLab names the users of tokens
_MOST_OF_A_GROUP = 10


class _Project(msgspec.Struct, frozen=True):
    """Without a token, a list has only the first two."""

    id: int
    path_with_namespace: str
    archived: bool | None = None
    mirror: bool | None = None
    forked_from_project: dict[str, object] | None = None
    visibility: str = "public"
    repository_access_level: str = "enabled"
    marked_for_deletion_on: str | None = None

    def as_project(self) -> Project:
        return Project(
            self.id,
            self.path_with_namespace,
            archived=bool(self.archived),
            disabled=self.repository_access_level == "disabled" or bool(self.marked_for_deletion_on),
            fork=bool(self.forked_from_project),
            mirror=bool(self.mirror),
            private=self.visibility != "public",
        )


class _User(msgspec.Struct, frozen=True):
    id: int
    username: str
    state: str = "active"


class _Approval(msgspec.Struct, frozen=True):
    user: _User


class _Approvals(msgspec.Struct, frozen=True):
    """Its `approved` is also true where no approval is required."""

    approved_by: list[_Approval]


class _MergeRequest(msgspec.Struct, frozen=True):
    iid: int
    web_url: str
    state: str  # `locked` while it is being merged
    title: str
    source_branch: str
    target_branch: str
    source_project_id: int | None = None
    description: str | None = None
    sha: str | None = None
    author: _User | None = None
    reviewers: list[_User] | None = None

    @property
    def plain_title(self) -> str:
        return self.title.removeprefix(self.draft_prefix)

    @property
    def draft_prefix(self) -> str:
        found = _DRAFT_PREFIXES.match(self.title)
        return found[0] if found else ""

    def as_pull(self) -> Pull:
        return Pull(
            number=self.iid,
            url=self.web_url,
            state="merged" if self.state == "merged" else "closed" if self.state == "closed" else "open",
            title=self.plain_title,
            body=re.sub(f"(?m)^{_SHIELD}{_QUICK_ACTION}", "", self.description or ""),
            branch=self.source_branch,
            commit=self.sha or "",
            ref=f"refs/merge-requests/{self.iid}/head",
            base=self.target_branch,
            draft=bool(self.draft_prefix),
        )


class GitLab:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    def owned_by(self, owner: str) -> OwnedProjects:
        """The projects of a group and its subgroups, or else of a user."""
        name, order = quote(owner, safe=""), {"order_by": "id", "sort": "asc"}
        try:
            path = f"/groups/{name}/projects"
            found = self._rest.items(path, _Project, include_subgroups="true", with_shared="false", **order)
        except Rejected as error:
            if error.status != 404 or "/" in owner:
                raise
            found = self._rest.items(f"/users/{name}/projects", _Project, **order)
        return OwnedProjects([project.as_project() for project in found], None)

    def project(self, name: str) -> Project:
        return self._rest.ask("GET", f"/projects/{quote(name, safe='')}", _Project).as_project()

    def pulls(self, project: Project) -> list[Pull]:
        def listed(request: _MergeRequest) -> Listed:
            return Listed(request.as_pull(), request.source_project_id != project.id)

        def fetch(number: int) -> Listed | None:
            found = self._rest.find(f"{_path(project)}/{number}", _MergeRequest)
            return listed(found) if found else None

        pages = self._rest.pages(_path(project), list[_MergeRequest], state="all", order_by="created_at", sort="desc")
        return our_pulls(self._rest.url, project, ([*map(listed, page)] for page in pages), fetch)

    def open(self, project: Project, head: str, base: str, title: str, body: str, draft: bool) -> Pull:
        fields = {
            "source_branch": head,
            "target_branch": base,
            "title": f"Draft: {title}" if draft else title,
            "description": _without_quick_actions(body),
        }
        return self._rest.ask("POST", _path(project), _MergeRequest, fields).as_pull()

    def edit(self, project: Project, pull: Pull, body: str, title: str | None = None) -> None:
        titled = {"title": self._now(project, pull).draft_prefix + title} if title else {}
        self._update(project, pull, description=_without_quick_actions(body), **titled)

    def close(self, project: Project, pull: Pull, body: str) -> None:
        self._update(project, pull, description=_without_quick_actions(body), state_event="close")

    def set_draft(self, project: Project, pull: Pull, draft: bool) -> None:
        now = self._now(project, pull)
        if draft != bool(now.draft_prefix):
            self._update(project, pull, title=f"Draft: {now.title}" if draft else now.plain_title)

    def is_approved(self, project: Project, pull: Pull) -> bool:
        approvals = self._rest.ask("GET", f"{_path(project)}/{pull.number}/approvals", _Approvals)
        return any(not _BOT.match(approval.user.username) for approval in approvals.approved_by)

    def add_labels(self, project: Project, pull: Pull, names: Sequence[str]) -> None:
        """GitLab creates those that are missing."""
        if names:
            self._update(project, pull, add_labels=[*names])

    def request_review(self, project: Project, pull: Pull, owners: Sequence[str]) -> list[str]:
        """A group counts as asked if one of its members is. GitLab Free keeps only the first reviewer."""
        if not owners:
            return []
        now, people = self._now(project, pull), {owner: self._members_for(project, owner) for owner in owners}
        author, asked = now.author.id if now.author else None, [user.id for user in now.reviewers or ()]
        wanted = {owner: [id for id in ids if id != author][:_MOST_OF_A_GROUP] for owner, ids in people.items()}
        if new := dict.fromkeys(id for ids in wanted.values() for id in ids if id not in asked):
            asked = [user.id for user in self._update(project, pull, reviewer_ids=[*asked, *new]).reviewers or ()]
        return [owner for owner in people if people[owner] != [author] and not {*wanted[owner]} & {*asked}]

    def _members_for(self, project: Project, owner: str) -> list[int]:
        """Those whom an owner stands for and who belong to the project. A public one would take any stranger."""
        try:
            if not (ids := [user.id for user in self._users_for(owner) if user.state == "active"]):
                return []
            path = f"/projects/{project.id}/members/all"
            return [user.id for user in self._rest.items(path, _User, user_ids=",".join(map(str, ids)))]
        except Rejected as error:
            if error.status not in (403, 404):
                raise
            return []

    def _users_for(self, owner: str) -> list[_User]:
        if not owner.startswith("@"):
            found = self._first_page("/users", search=owner)
            return found if len(found) == 1 else []
        if not re.fullmatch(r"\w[\w./-]*", name := owner[1:]):
            return []
        if "/" not in name and (found := self._first_page("/users", username=name)):
            return found
        members = self._first_page(f"/groups/{quote(name, safe='')}/members")
        return [user for user in members if not _BOT.match(user.username)]

    def _first_page(self, path: str, **query: str) -> list[_User]:
        return next(self._rest.pages(path, list[_User], **query))

    def _now(self, project: Project, pull: Pull) -> _MergeRequest:
        return self._rest.ask("GET", f"{_path(project)}/{pull.number}", _MergeRequest)

    def _update(self, project: Project, pull: Pull, **fields: object) -> _MergeRequest:
        return self._rest.ask("PUT", f"{_path(project)}/{pull.number}", _MergeRequest, fields)


def _path(project: Project) -> str:
    return f"/projects/{project.id}/merge_requests"


def _without_quick_actions(text: str) -> str:
    """GitLab deletes carriage returns before it looks, and its releases differ on what counts as code."""
    return re.sub(f"(?m)^{_QUICK_ACTION}", _SHIELD, text.replace("\r", ""))

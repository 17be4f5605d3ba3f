"""Gitea, and its fork Forgejo."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

import msgspec

from codegenie.forges.contract import Project, Pull
from codegenie.forges.github_style import GitHubStyle, PullJson, User
from codegenie.forges.rest import Dialect, Rejected

DIALECT = Dialect({"Accept": "application/json"}, {"limit": "50"})
_LABEL_COLOUR = "#ededed"


class _Label(msgspec.Struct, frozen=True):
    id: int
    name: str


class _Found(msgspec.Struct, frozen=True):
    data: list[User]


class Gitea(GitHubStyle):
    _DRAFT_PREFIX = "WIP: "
    _DRAFT_PREFIXES = re.compile(r"(?i)((WIP:|\[WIP\])\s*)+")
    _NEWEST_FIRST: ClassVar[Mapping[str, str]] = {}

    def _branch(self, pull: PullJson) -> str:
        """Only the label keeps a deleted branch's name."""
        return pull.head.label or pull.head.ref

    def open(self, project: Project, head: str, base: str, title: str, body: str, draft: bool) -> Pull:
        return self._create(
            project, head=head, base=base, title=self._DRAFT_PREFIX + title if draft else title, body=body
        )

    def set_draft(self, project: Project, pull: Pull, draft: bool) -> None:
        self._mark_title(project, pull, self._now(project, pull), draft)

    def add_labels(self, project: Project, pull: Pull, names: Sequence[str]) -> None:
        if not names:
            return
        path = f"/repos/{project.full_name}"
        labels = [*self._organisations_labels(project), *self._rest.items(f"{path}/labels", _Label)]
        ids = {label.name.lower(): label.id for label in labels}
        for name in names:
            if name.lower() not in ids:
                fields = {"name": name, "color": _LABEL_COLOUR}
                ids[name.lower()] = self._rest.ask("POST", f"{path}/labels", _Label, fields).id
        self._rest.tell("POST", f"{path}/issues/{pull.number}/labels", {"labels": [ids[n.lower()] for n in names]})

    def _organisations_labels(self, project: Project) -> list[_Label]:
        try:
            return self._rest.items(f"/orgs/{project.full_name.partition('/')[0]}/labels", _Label)
        except Rejected as error:
            if error.status not in (403, 404):  # the token may not read them, or the owner is a user
                raise
            return []

    def _users_with(self, email: str) -> list[User]:
        return next(self._rest.pages("/users/search", _Found, q=email)).data

    def _ask_to_review(self, path: str, field: str, name: str) -> bool:
        self._rest.tell("POST", path, {field: [name]})
        return True

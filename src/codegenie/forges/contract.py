"""What codegenie asks of a forge. There is no way to merge."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import msgspec


class Project(msgspec.Struct, frozen=True):
    """A repository on a forge."""

    id: int
    full_name: str  # with its owner
    archived: bool = False
    disabled: bool = False
    fork: bool = False
    mirror: bool = False
    private: bool = False

    @property
    def why_passed_over(self) -> str | None:
        """Why a fleet leaves the repository out. Git tells whether it is empty: GitHub does not, and Gitea lags."""
        if self.archived:
            return "it is archived"
        if self.disabled:
            return "it is disabled"
        if self.fork:
            return "it is a fork"
        return "it is a mirror" if self.mirror else None


class OwnedProjects(NamedTuple):
    projects: list[Project]
    hidden: int | None  # how many more there are that the token may not see, if the forge says


class Pull(NamedTuple):
    """A pull request from one of the repository's own branches."""

    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    title: str  # without a prefix that marks a draft
    body: str
    branch: str  # even once it is deleted
    commit: str  # the branch's last
    ref: str  # where git finds that commit, even once the branch is deleted
    base: str  # the branch to merge into
    draft: bool


class Forge(Protocol):
    def owned_by(self, owner: str) -> OwnedProjects:
        """The repositories of an organisation, or else of a user."""

    def project(self, name: str) -> Project: ...

    def pulls(self, project: Project) -> list[Pull]:
        """The pull requests, in any state and oldest first, from branches that start with one of `BRANCH_PREFIXES`.

        Anybody can open one from a fork, so those are left out.
        """

    def open(self, project: Project, head: str, base: str, title: str, body: str, draft: bool) -> Pull: ...

    def edit(self, project: Project, pull: Pull, body: str, title: str | None = None) -> None:
        """A draft stays a draft."""

    def close(self, project: Project, pull: Pull, body: str) -> None: ...

    def set_draft(self, project: Project, pull: Pull, draft: bool) -> None: ...

    def is_approved(self, project: Project, pull: Pull) -> bool:
        """Whether some person's latest verdict is an approval that was not dismissed, even of an earlier commit."""

    def add_labels(self, project: Project, pull: Pull, names: Sequence[str]) -> None:
        """Keeps the labels that are there, and creates any that neither the repository nor its organisation has."""

    def request_review(self, project: Project, pull: Pull, owners: Sequence[str]) -> list[str]:
        """Asks the owners, written as in CODEOWNERS, but not the author. Returns those who could not be asked."""

"""github.com, and GitHub Enterprise Server."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

import msgspec

from codegenie.forges.contract import OwnedProjects, Project, Pull
from codegenie.forges.github_style import GitHubStyle, PullJson, User
from codegenie.forges.rest import Dialect, Rejected
from codegenie.secrets.redact import short

DIALECT = Dialect({"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}, {"per_page": "100"})


class _Account(msgspec.Struct):
    login: str
    owned_private_repos: int | None = None  # told only to the account's owner


class _Installation(msgspec.Struct):
    repositories: list[Project]


class _Found(msgspec.Struct):
    items: list[User]


class _Team(msgspec.Struct):
    slug: str


class _Requested(msgspec.Struct):
    requested_reviewers: list[User] | None = None
    requested_teams: list[_Team] | None = None


class _Problem(msgspec.Struct):
    message: str


class _GraphAnswer(msgspec.Struct):
    errors: list[_Problem] = []


class GitHub(GitHubStyle):
    """Some plans have no drafts in private repositories. There, the title marks one."""

    _DRAFT_PREFIX = "Draft: "
    _DRAFT_PREFIXES = re.compile(r"(Draft: )+")
    _NEWEST_FIRST: ClassVar[Mapping[str, str]] = {"sort": "created", "direction": "desc"}

    def _branch(self, pull: PullJson) -> str:
        return pull.head.ref

    def open(self, project: Project, head: str, base: str, title: str, body: str, draft: bool) -> Pull:
        try:
            return self._create(project, head=head, base=base, title=title, body=body, draft=draft)
        except Rejected as error:
            if not (draft and error.status == 422 and "draft pull requests are not supported" in str(error).lower()):
                raise
        return self._create(project, head=head, base=base, title=self._DRAFT_PREFIX + title, body=body)

    def set_draft(self, project: Project, pull: Pull, draft: bool) -> None:
        shown = self._now(project, pull)
        if draft:
            if not self._as_pull(shown).draft and self._mutate("convertPullRequestToDraft", shown):
                self._mark_title(project, pull, shown, True)
            return
        if shown.draft and (problems := self._mutate("markPullRequestReadyForReview", shown)):
            raise Rejected(
                f"{pull.url} cannot be marked as ready ({short(problems[0].message, 200)}); do it there", 403
            )
        self._mark_title(project, pull, shown, False)

    def _mutate(self, mutation: str, pull: PullJson) -> list[_Problem]:
        """Only the GraphQL API changes whether a pull request is a draft. It refuses with a status of 200."""
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = self._rest.url.removesuffix("/v3") + "/graphql"
        return self._rest.ask("POST", url, _GraphAnswer, {"query": query, "variables": {"id": pull.node_id}}).errors

    def add_labels(self, project: Project, pull: Pull, names: Sequence[str]) -> None:
        """GitHub creates those that are missing."""
        if names:
            self._rest.tell("POST", f"/repos/{project.full_name}/issues/{pull.number}/labels", {"labels": [*names]})

    def _users_with(self, email: str) -> list[User]:
        found = next(self._rest.pages("/search/users", _Found, q=f"{email} in:email")).items
        return [self._rest.ask("GET", f"/users/{user.login}", User) for user in found[:3]]

    def _ask_to_review(self, path: str, field: str, name: str) -> bool:
        """The answer says who was asked: GitHub may drop a name that it does not know."""
        answer = self._rest.ask("POST", path, _Requested, {field: [name]})
        users = [user.login for user in answer.requested_reviewers or ()]
        teams = [team.slug for team in answer.requested_teams or ()]
        return name.lower() in map(str.lower, users if field == "reviewers" else teams)

    def _of_organisation(self, name: str) -> OwnedProjects:
        projects = super()._of_organisation(name).projects
        return OwnedProjects(projects, self._count_hidden(f"/orgs/{name}", name, projects))

    def _of_user(self, name: str) -> OwnedProjects:
        """`/users/NAME/repos` lists only public repositories, even for that user's own token."""
        projects = {project.id: project for project in super()._of_user(name).projects}
        if self._rest.has_token:
            projects |= {p.id: p for p in self._of_token() if p.full_name.lower().startswith(f"{name.lower()}/")}
        return OwnedProjects(list(projects.values()), self._count_hidden("/user", name, projects.values()))

    def _of_token(self) -> list[Project]:
        try:
            return self._rest.items("/user/repos", Project, affiliation="owner,collaborator")
        except Rejected as error:
            if error.status != 403:  # as an app's token gets, such as that of Actions
                raise
        pages = self._rest.pages("/installation/repositories", _Installation)
        return [project for page in pages for project in page.repositories]

    def _count_hidden(self, path: str, owner: str, seen: Collection[Project]) -> int | None:
        if not self._rest.has_token:
            return None
        try:
            account = self._rest.ask("GET", path, _Account)
        except Rejected as error:
            if error.status not in (403, 404):
                raise
            return None
        if account.login.lower() != owner.lower() or account.owned_private_repos is None:
            return None
        return max(account.owned_private_repos - sum(project.private for project in seen), 0)

"""github.com, and GitHub Enterprise Server."""

from collections.abc import Collection, Iterator

import msgspec

from codegenie.forges.contract import OwnedProjects, Project, Pull, is_in_series
from codegenie.forges.github_style import GitHubStyle, PullJson, not_from_forks
from codegenie.forges.rest import Dialect, Rejected

DIALECT = Dialect({"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}, {"per_page": "100"})


class _Account(msgspec.Struct):
    login: str
    owned_private_repos: int | None = None  # told only to the account's owner


class _Installation(msgspec.Struct):
    repositories: list[Project]


class GitHub(GitHubStyle):
    def pulls(self, project: Project, names: Iterator[str], branches: Collection[str]) -> list[Pull]:
        """Asks for each name until one was never used, and then for the later branches that exist."""
        owner, name = project.full_name.partition("/")[0], next(names)
        unasked = {branch for branch in branches if is_in_series(branch, name)}

        def ask(branch: str) -> list[PullJson]:
            path = f"/repos/{project.full_name}/pulls"
            return self._rest.items(path, PullJson, state="all", head=f"{owner}:{branch}")

        pulls = []
        while (found := ask(name)) or name in unasked:
            pulls += found
            unasked.discard(name)
            name = next(names)
        for name in sorted(unasked):
            pulls += ask(name)
        return not_from_forks(project, pulls)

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

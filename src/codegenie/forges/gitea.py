"""Gitea, and its fork Forgejo."""

from collections.abc import Collection, Iterator

from codegenie.forges.contract import Project, Pull, is_in_series
from codegenie.forges.github_style import GitHubStyle, PullJson, not_from_forks
from codegenie.forges.rest import Dialect

DIALECT = Dialect({"Accept": "application/json"}, {"limit": "50"})


class Gitea(GitHubStyle):
    def pulls(self, project: Project, names: Iterator[str], branches: Collection[str]) -> list[Pull]:
        """Reads them all, since Gitea cannot be asked by branch. Only the label keeps a deleted branch's name."""
        first = next(names)
        pulls = self._rest.items(f"/repos/{project.full_name}/pulls", PullJson, state="all", sort="oldest")
        return not_from_forks(project, (p for p in pulls if is_in_series(p.head.label or p.head.ref, first)))

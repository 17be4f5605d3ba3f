"""Where a result's fix is kept. The result stands only while those branches are as it left them."""

from collections.abc import Callable, Sequence

from codegenie.fleet.job import Branch
from codegenie.fleet.remotes import Refs
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import try_git


def local_branch(repo: Repo, name: str) -> Branch:
    """Its commit is empty if there is no such branch."""
    return Branch(name, try_git(repo.top, "rev-parse", "--verify", "--quiet", f"refs/heads/{name}").text, False)


def are_in_place(branches: Sequence[Branch], local: Repo | None, remote: Callable[[], Refs]) -> bool:
    for branch in branches:
        if branch.is_remote:
            commit = remote().branches.get(branch.name)
        else:
            commit = local_branch(local, branch.name).commit if local else None
        if not commit or commit != branch.commit:
            return False
    return True

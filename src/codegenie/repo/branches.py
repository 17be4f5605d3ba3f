"""What a checkout's branches say: which fixes are still there, and whether the default branch is checked out."""

from pathlib import Path

from codegenie.repo.handoff import is_ours
from codegenie.sandbox.host import git, try_git

_USUAL_DEFAULTS = ("refs/remotes/origin/main", "refs/remotes/origin/master", "refs/heads/main", "refs/heads/master")


def local_names(folder: Path) -> list[str]:
    """A checkout's branches that could hold a fix."""
    names = git(folder, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads").text.split()
    return [name for name in names if is_ours(name)]


def side_branch(folder: Path) -> str | None:
    """Says so if a checkout is away from its default branch, which is origin's, or else `main` or `master`."""
    if not folder.is_dir():
        return None
    shape = "--format=%(refname) %(objectname) %(symref)"
    listed = try_git(folder, "for-each-ref", shape, "refs/heads", "refs/remotes/origin").text.splitlines()
    refs = {name: (commit, target) for name, commit, target in (f"{line} ".split(" ")[:3] for line in listed)}
    _, default = refs.get("refs/remotes/origin/HEAD", ("", ""))
    names = [_short(ref) for ref in ([default] if default else _USUAL_DEFAULTS) if ref in refs]
    if not names:
        return None
    current = try_git(folder, "symbolic-ref", "--quiet", "HEAD").text.removeprefix("refs/heads/")
    commit = try_git(folder, "rev-parse", "--verify", "--quiet", "HEAD").text
    tips = {tip for ref, (tip, _) in refs.items() if _short(ref) == names[0]}
    if current in names or commit in tips:
        return None
    place = f"on the branch {current}" if current else f"at {commit[:10]}, on no branch"
    return f"the checkout was {place}, so its default branch, {names[0]}, was not read"


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/")

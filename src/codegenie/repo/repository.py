"""The user's repository, which is only ever read, and scratch checkouts of it."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from codegenie.errors import BadInput
from codegenie.sandbox.host import WITHOUT_USER_CONFIG, git, holds_commit, try_git

_OUR_MESSAGE = r"^  Fixes .+ in [^ ]+$|^Mend .+ so that it installs$|^Bring .+ in step$"
_LAST_SECOND = 1 << 37  # a commit may claim a date that Python cannot hold


@dataclass(frozen=True)
class Repo:
    top: Path
    prefix: str  # from `top` to the folder that the user named
    commit: str

    @classmethod
    def open(cls, folder: Path) -> "Repo":
        top = try_git(folder, "rev-parse", "--show-toplevel")
        if not top.ok:
            raise BadInput(
                f"{folder} is not in a git working tree that git will open; this works from a commit, so run "
                f"`git init` and commit, or deal with what git says:\n{top.error}"
            )
        head = try_git(folder, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")
        if not head.ok:
            raise BadInput(f"{top.text} has no commits; commit the project and run again")
        return cls(Path(top.text), git(folder, "rev-parse", "--show-prefix").text, head.text)

    @property
    def folder(self) -> Path:
        return self.top / self.prefix

    def path(self, name: str) -> str:
        return posixpath.join(self.prefix, name)

    def identity(self, folder: str) -> str:
        """Of the project in a folder. It is the same in every full clone, and at every later commit."""
        root = git(self.top, "rev-list", "--max-parents=0", "--first-parent", self.commit, "--").text
        return f"{root[:16]}:{posixpath.normpath(self.path(folder) or '.')}"

    def committed_at(self) -> datetime:
        stamp = git(self.top, "rev-list", "--max-count=1", "--timestamp", self.commit, "--").text.partition(" ")[0]
        return datetime.fromtimestamp(int(stamp), UTC)

    def changed_on(self, names: Sequence[str]) -> date | None:
        """The day of the last commit that touched one of these files. None if none has.

        The commits of `fix` do not count, since they move a few packages and leave the project as old as it was.
        """
        paths, not_ours = map(self.path, names), ("--extended-regexp", "--invert-grep", f"--grep={_OUR_MESSAGE}")
        stamp = try_git(self.top, "rev-list", "--max-count=1", "--timestamp", *not_ours, self.commit, "--", *paths).text
        return datetime.fromtimestamp(min(int(stamp.split()[0]), _LAST_SECOND), UTC).date() if stamp else None

    def check_out(self, parent: Path) -> Path:
        """A clone that shares no file with the user's, with the submodules that the user has."""
        _clone(self.top, self.commit, parent / self.top.name)
        return parent / self.top.name


def _clone(source: Path, commit: str, target: Path) -> None:
    local = {"GIT_ALLOW_PROTOCOL": "file"}
    flags = ("--quiet", "--no-checkout", "--no-hardlinks", "--dissociate", "--template=")
    git(source, "clone", *flags, "--", str(source), str(target), env=local)
    if not try_git(target, "cat-file", "-e", commit).ok:  # a shallow clone passes on only its branches
        git(target, "fetch", "--quiet", "--update-shallow", str(source), commit, env=local)
    git(target, "checkout", "--quiet", "--detach", commit, env=WITHOUT_USER_CONFIG)
    # In a partial clone, checkout passes over the files that it has no content for, and still succeeds.
    if absent := git(target, "ls-files", "-z", "--deleted", env=WITHOUT_USER_CONFIG).records:
        raise BadInput(
            f"{source} is a partial clone without the content of {absent[0]}, so its tests cannot be trusted; "
            "run `git sparse-checkout disable`, or use a full clone"
        )
    for record in git(target, "ls-tree", "-r", "-z", commit).records:
        description, _, path = record.partition("\t")
        _, kind, pinned = description.split()
        # The URL in .gitmodules is the repository's word, so only the user's own copy is used.
        if kind == "commit" and holds_commit(source / path, pinned):
            _clone(source / path, pinned, target / path)

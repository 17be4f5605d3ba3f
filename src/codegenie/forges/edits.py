"""Tells a person's work on a branch of ours from an update with its base, which is nobody's work."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path

from codegenie.repo import handoff
from codegenie.repo.handoff import CommitFacts
from codegenie.sandbox.host import WITHOUT_USER_CONFIG, ToolOutput, git, try_git


def change_between(clone: Path, start: str, end: str) -> str:
    """A digest of the lines that are added and removed. It stays the same when the commits are rebased."""
    flags = "-r", "-p", "--unified=0", "--binary", "--no-ext-diff", "--no-textconv"
    lines = git(clone, "diff-tree", *flags, start, end, env=WITHOUT_USER_CONFIG).data.split(b"\n")
    changed = (line for line in lines if not line.startswith((b"@@", b"index ")))
    return hashlib.sha256(b"\n".join(changed)).hexdigest()[:12]


def start_of(clone: Path, head: str, base: str) -> str | None:
    """The last commit of the base that the branch has. None if the two share no history."""
    return try_git(clone, "merge-base", head, base).text or None


def own_commits(clone: Path, head: str, *bases: str) -> tuple[str, ...]:
    """The first digits of a branch's commits that are no merges, the newest first."""
    listed = git(clone, "rev-list", "--no-merges", "--ignore-missing", head, "--not", *bases, "--").text
    return tuple(commit[:8] for commit in listed.split())


def has_persons_work(clone: Path, head: str, bases: list[str], change: str, steps: Collection[str]) -> bool:
    """`bases` are commits of the base branch, the present one first.

    `change` is the digest of what we pushed, and `steps` are its commits before the last.
    """
    own = handoff.commits(clone, "--ignore-missing", head, "--not", *bases)
    if all(commit.is_ours or is_plain_merge(clone, commit) for commit in own):
        return next(iter(own_commits(clone, head, *bases)), None) in steps  # a person has dropped the last
    if not all(commit.has_our_message or len(commit.parents) > 1 for commit in own):
        return True
    start = start_of(clone, head, bases[0])
    return start is None or change_between(clone, start, head) != change


def is_plain_merge(clone: Path, commit: CommitFacts) -> bool:
    """Whether git would make the same merge by itself. One before 2.38 cannot tell."""
    if len(commit.parents) != 2:
        return False
    merged = _merge(clone, *commit.parents)
    return merged.ok and merged.text == commit.tree


def conflicts(clone: Path, head: str, base: str) -> bool:
    """On a conflict git still prints a tree, which it does not if it fails or is too old."""
    merged = _merge(clone, head, base)
    return not merged.ok and bool(re.match(r"[0-9a-f]{40}", merged.text))


def _merge(clone: Path, *sides: str) -> ToolOutput:
    """The user's config may name merge drivers, which the repository's attributes could start."""
    return try_git(clone, "merge-tree", "--write-tree", *sides, env=WITHOUT_USER_CONFIG)

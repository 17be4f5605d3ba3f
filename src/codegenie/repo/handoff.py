"""Hands a change over as a branch or a patch, without touching the working tree, the index or HEAD."""

import hashlib
import itertools
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from codegenie.errors import BadInput
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git, try_git
from codegenie.secrets.redact import Redacted

# A commit that names its own tree and message is still as we made it. One that a person has amended does not.
_TRAILER, _WORDS, _FOLDER = "Codegenie-Tree", "Codegenie-Message", "Codegenie-Folder"
_TRAILERS = re.compile(rf"^({_TRAILER}|{_WORDS}|{_FOLDER}): (\w+)$", re.MULTILINE)
BRANCH_PREFIXES = ("codegenie/", "codegenie-")
BEFORE_TOPIC = "--"  # a folder's part of a branch name never has two dashes together
_FALLBACK_IDENTITY = {"NAME": "codegenie", "EMAIL": "codegenie@localhost"}


@dataclass(frozen=True)
class Revision:
    message: Redacted
    files: Mapping[str, bytes | None]  # None removes a file


def to_branch(
    repo: Repo, task: str, revisions: Sequence[Revision], scratch: Path, topic: str = "", made: str | None = None
) -> tuple[str, str]:
    """Reuses the task's branch, unless a person has worked on it or has it checked out.

    `made` is the last commit, if `to_commits` has made them. Returns the branch's name, and the commit that it has
    moved from, if any.
    """
    name, old = _choose_branch(repo, task, topic)
    if (tip := made) is None:
        trees = list(_trees(repo, revisions, {"GIT_INDEX_FILE": str(scratch / "index")}))
        if old:
            history = git(repo.top, "rev-list", f"--max-count={len(trees) + 1}", "--format=%T", old).text.split()
            if history[2::3][: len(trees)] == trees[::-1] and history[-2] == repo.commit:
                return name, ""
        tip = _commit(repo, revisions, trees)
    identity = _identity(repo)
    while True:
        try:
            git(repo.top, "update-ref", "-m", "codegenie fix", f"refs/heads/{name}", tip, old, env=identity)
        except BadInput:
            tried, (name, old) = (name, old), _choose_branch(repo, task, topic)
            if tried == (name, old):  # or else a run for another folder has just taken the name
                raise
        else:
            return name, old


def to_commits(repo: Repo, revisions: Sequence[Revision], scratch: Path) -> str:
    """Gives the last commit, which no branch has."""
    return _commit(repo, revisions, list(_trees(repo, revisions, {"GIT_INDEX_FILE": str(scratch / "index")})))


def _commit(repo: Repo, revisions: Sequence[Revision], trees: Sequence[str]) -> str:
    sign = ["-S"] if try_git(repo.top, "config", "--type=bool", "commit.gpgSign").text == "true" else []
    tip, identity = repo.commit, _identity(repo)
    for revision, tree in zip(revisions, trees, strict=True):
        own = {_FOLDER: _folder(repo), _WORDS: _digest(os.fsdecode(revision.message.encode())), _TRAILER: tree}
        message = f"{revision.message}\n\n" + "".join(f"{key}: {value}\n" for key, value in own.items() if value)
        command = ("commit-tree", *sign, "-p", tip, tree)
        tip = git(repo.top, "-c", "i18n.commitEncoding=UTF-8", *command, env=identity, stdin=message.encode()).text
    return tip


def _identity(repo: Repo) -> dict[str, str]:
    return {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        if not try_git(repo.top, "var", f"GIT_{role}_IDENT").ok
        for field, value in _FALLBACK_IDENTITY.items()
    }


def _folder(repo: Repo) -> str:
    """A digest of the folder, for the commit's trailer, since two folders' branches can have the same name."""
    return repo.prefix and hashlib.sha256(os.fsencode(repo.prefix)).hexdigest()[:8]


def to_patch(repo: Repo, files: Mapping[str, bytes | None], target: Path, scratch: Path) -> None:
    patch = diff(repo, files, scratch)
    try:
        target.write_bytes(patch)
    except OSError as error:
        raise BadInput(f"{target} cannot be written ({error.strerror}); choose another file") from error


def diff(repo: Repo, files: Mapping[str, bytes | None], scratch: Path) -> bytes:
    (scratch / "objects").mkdir()
    objects = repo.top / git(repo.top, "rev-parse", "--git-path", "objects").text
    (scratch / "objects/info").mkdir()
    (scratch / "objects/info/alternates").write_bytes(os.fsencode(objects))
    env = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_OBJECT_DIRECTORY": str(scratch / "objects")}
    tree = _write_tree(repo, repo.commit, files, env)
    # Lockfiles are often marked binary in .gitattributes, which would make the patch unreadable.
    form = "--binary" if any(b"\0" in data for data in files.values() if data) else "--text"
    return git(repo.top, "diff-tree", "-p", form, "--no-ext-diff", "--no-textconv", repo.commit, tree, env=env).data


def _trees(repo: Repo, revisions: Sequence[Revision], env: Mapping[str, str]) -> Iterator[str]:
    """The git tree of each revision. One is built on the last, unless it has put a changed file back."""
    tree = repo.commit
    held: Mapping[str, bytes | None] = {}
    for revision in revisions:
        if held.keys() - revision.files.keys():
            tree, held = repo.commit, {}
        changed = {name: data for name, data in revision.files.items() if name not in held or held[name] != data}
        tree, held = _write_tree(repo, tree, changed, env), revision.files
        yield tree


def _write_tree(repo: Repo, start: str, files: Mapping[str, bytes | None], env: Mapping[str, str]) -> str:
    git(repo.top, "read-tree", "--no-sparse-checkout", start, env=env)
    for name, data in files.items():
        if data is None:
            git(repo.top, "update-index", "--force-remove", "--", repo.path(name), env=env)
            continue
        mode = git(repo.top, "ls-tree", repo.commit, "--", repo.path(name)).text.partition(" ")[0] or "100644"
        blob = git(repo.top, "hash-object", "-w", "--no-filters", "--stdin", env=env, stdin=data).text
        git(repo.top, "update-index", "--add", "--cacheinfo", mode, blob, repo.path(name), env=env)
    return git(repo.top, "write-tree", env=env).text


def branch_names(task: str, prefix: str, existing: Container[str], topic: str = "") -> Iterator[str]:
    """An endless series of names for the task's branch, the preferred one first."""
    if prefix:  # so that fixing one folder does not replace the fix of another
        task += "-" + re.sub(r"\W+", "-", prefix).strip("-")
    if topic:
        task += BEFORE_TOPIC + re.sub(r"[^a-z0-9]+", "-", topic.lower())[:80].strip("-")
    # git cannot have both a branch `codegenie` and a folder of that name.
    yield (base := f"codegenie-{task}" if "codegenie" in existing else f"codegenie/{task}")
    yield from (f"{base}-{number}" for number in itertools.count(2))


def is_ours(branch: str) -> bool:
    return branch.startswith(BRANCH_PREFIXES)


def _choose_branch(repo: Repo, task: str, topic: str) -> tuple[str, str]:
    """The first branch name that is free or holds only our commits, and the commit that it points to, if any."""
    listing = git(repo.top, "for-each-ref", "--format=%(refname:strip=2) %(objectname) %(worktreepath)", "refs/heads")
    branches = {name: rest for name, *rest in (line.split(" ", 2) for line in listing.text.splitlines())}
    for name in branch_names(task, repo.prefix, branches, topic):
        tip, worktree = branches.get(name, ("", ""))
        if not tip or (not worktree and _only_ours(repo, name)):
            break
    return name, tip


def _only_ours(repo: Repo, branch: str) -> bool:
    """Whether every commit that would be lost by moving the branch is one of ours, for this folder."""
    ours = branch.rstrip("0123456789").removesuffix("-")
    elsewhere = ("--not", repo.commit, f"--exclude={ours}*", "--branches")
    made = commits(repo.top, f"refs/heads/{branch}", *elsewhere)
    return all(commit.is_ours and commit.folder in (None, _folder(repo)) for commit in made)


class CommitFacts(NamedTuple):
    tree: str
    parents: list[str]
    began_as_ours: bool
    has_our_message: bool
    is_ours: bool
    folder: str | None


def commits(top: Path, *revisions: str) -> list[CommitFacts]:
    """Reads commits and their trailers, the newest first."""
    found = []
    for record in git(top, "rev-list", "--encoding=UTF-8", "--format=%T %P%n%B%x00", *revisions, "--").records:
        _, names, message = record.lstrip("\n").split("\n", 2)
        tree, *parents = names.split()
        trailers = dict(_TRAILERS.findall(message))
        words = _digest(_TRAILERS.sub("", message))
        has_our_message = _TRAILER in trailers and trailers.get(_WORDS, words) == words  # older commits have no digest
        is_ours = has_our_message and trailers[_TRAILER] == tree
        folder = trailers.get(_FOLDER, "" if _WORDS in trailers else None)
        found.append(CommitFacts(tree, parents, _TRAILER in trailers, has_our_message, is_ours, folder))
    return found


def _digest(message: str) -> str:
    return hashlib.sha256(b"".join(os.fsencode(message).split())).hexdigest()[:12]

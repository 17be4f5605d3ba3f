"""Finds the commits in a git history that cleared a vulnerability, and copies a commit's files out."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from codegenie.advisories.matching import Vulnerability
from codegenie.advisories.source import Advisories
from codegenie.agents.trees import FileKind, write
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import MANAGERS
from codegenie.errors import BadInput
from codegenie.repo.files import Commit
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git

_MOST_BYTES = 50 << 20
_KINDS: dict[str, FileKind] = {"100755": "program", "120000": "link"}


@dataclass(frozen=True)
class LockfileCommit:
    commit: str
    parent: str
    day: date
    paths: list[str]


@dataclass(frozen=True)
class FixingCommit:
    step: LockfileCommit
    project: Inventory  # as it was before
    cleared: dict[str, list[Vulnerability]]  # by package
    avoided: dict[str, list[Vulnerability]]  # all that those packages do not have afterwards


def steps(repo: Repo) -> Iterator[LockfileCommit]:
    """The commits on the main line that touch a lockfile, newest first. A merge stands for its whole branch."""
    form = ("--first-parent", "--diff-merges=first-parent", "--no-renames", "--relative", "--name-only", "-z")
    quiet = ("--no-show-signature", "--no-notes", "--format=%x00%x00%H %ct %P")
    for entry in git(repo.folder, "log", *form, *quiet, repo.commit, "--", ".").text.split("\0\0")[1:]:
        head, *paths = entry.strip("\0").replace("\0\n", "\0", 1).split("\0")
        if len(fields := head.split()) > 2 and any(manager.claims(path) for path in paths for manager in MANAGERS):
            yield LockfileCommit(fields[0], fields[2], datetime.fromtimestamp(int(fields[1]), UTC).date(), paths)


def fix_in(repo: Repo, step: LockfileCommit, advisories: Advisories) -> FixingCommit | None:
    """What a commit fixed, in the project where it cleared the most vulnerabilities. None if it cleared none."""
    before, after = (discover(Commit(repo.folder, commit), ())[0] for commit in (step.parent, step.commit))
    now, fixes = {inventory.file: inventory for inventory in after}, []
    for old in before:
        if old.file not in now or set(old.lockfiles).isdisjoint(step.paths):
            continue
        advisories.require([old.ecosystem])
        cleared, avoided, kept = {}, {}, now[old.file].versions
        for name, versions in old.versions.items():
            if versions != kept.get(name):
                known = advisories.index.vulnerabilities(old.ecosystem, name)
                absent = [flaw for flaw in known if not any(map(flaw.matching, kept.get(name, ())))]
                if gone := [flaw for flaw in absent if any(map(flaw.matching, versions))]:
                    cleared[name], avoided[name] = gone, absent
        if cleared:
            fixes.append(FixingCommit(step, old, cleared, avoided))
    return max(fixes, key=lambda fix: sum(map(len, fix.cleared.values())), default=None)


def export(repo: Repo, commit: str, target: Path) -> None:
    """Writes a commit's files exactly as stored. `git archive` and a checkout would obey attributes and filters."""
    listed = [record.split("\t", 1) for record in git(repo.folder, "ls-tree", "-r", "-l", "-z", commit).records]
    entries = [(*description.split(), name) for description, name in listed if " blob " in description]
    if not all(size.isdigit() for *_, size, _ in entries):
        raise BadInput("this clone lacks some of its files")
    if sum(int(size) for *_, size, _ in entries) > _MOST_BYTES:
        raise BadInput(f"its files are over {_MOST_BYTES >> 20} MB")
    data = git(repo.folder, "cat-file", "--batch", stdin="".join(f"{e[2]}\n" for e in entries).encode()).data
    at = 0
    for mode, _, _, size, name in entries:
        at = data.index(b"\n", at) + 1
        path = target / name
        outside = not Path(os.path.realpath(path.parent)).is_relative_to(target) or os.path.lexists(path)
        if outside or {"..", ".git"} & set(name.lower().split("/")):
            raise BadInput(f"it has the path {name}, which git itself would not check out")
        write(path, _KINDS.get(mode, "file"), data[at : at + int(size)])
        at += int(size) + 1


def patch(repo: Repo, step: LockfileCommit, paths: list[str]) -> bytes:
    form = ("-p", "--binary", "--text", "--relative", "--no-renames", "--no-ext-diff", "--no-textconv")
    return git(repo.folder, "diff-tree", *form, step.parent, step.commit, "--", *paths).data

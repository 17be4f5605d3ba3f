"""Finds the commits in a git history that cleared a vulnerability, and copies a commit's files out."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from codegenie.advisories.index import Index
from codegenie.advisories.matching import Vulnerability
from codegenie.agents.trees import FileKind, write
from codegenie.ecosystems.contract import Manager
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.javascript.manifests import parse_manifest
from codegenie.ecosystems.javascript.npm import reader as npm
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import MANAGERS
from codegenie.errors import BadInput
from codegenie.repo.files import Commit
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import WITHOUT_USER_CONFIG, git, try_git
from codegenie.sandbox.network import Address

_MOST_BYTES = 50 << 20
_COMMITS_AT_ONCE = 500
_KINDS: dict[str, FileKind] = {"100755": "program", "120000": "link"}
_RESOLVED = re.compile(
    rb'"resolved"\s*:\s*"(https?://[^"#]*)[^"]*"\s*,\s*|,\s*"resolved"\s*:\s*"(https?://[^"#]*)[^"]*"(?=\s*})'
)


@dataclass(frozen=True)
class LockfileCommit:
    commit: str
    parent: str
    day: date
    paths: list[str]

    @property
    def managers(self) -> list[Manager]:
        """Those whose lockfiles the commit touches."""
        return [manager for manager in MANAGERS if any(map(manager.claims, self.paths))]


@dataclass(frozen=True)
class FixingCommit:
    step: LockfileCommit
    project: Inventory  # as it was before
    cleared: dict[str, list[Vulnerability]]  # by package
    avoided: dict[str, list[Vulnerability]]  # all that those packages do not have afterwards


def steps(repo: Repo) -> Iterator[LockfileCommit]:
    """The commits on the main line that touch a lockfile, newest first. A merge stands for its whole branch."""
    form = ("--first-parent", "--diff-merges=first-parent", "--no-renames", "--relative", "--name-only", "-z")
    quiet = ("--no-show-signature", "--no-notes", "--format=%x00%x00%H %ct %P", f"--max-count={_COMMITS_AT_ONCE}")
    start: str | None = repo.commit
    while start:
        entries, start = git(repo.folder, "log", *form, *quiet, start, "--", ".").text.split("\0\0")[1:], None
        for entry in entries:
            head, *paths = entry.strip("\0").replace("\0\n", "\0", 1).split("\0")
            commit, seconds, *parents = head.split()
            if start := next(iter(parents), None):
                step = LockfileCommit(commit, start, datetime.fromtimestamp(int(seconds), UTC).date(), paths)
                if step.managers:
                    yield step


def changed_projects(repo: Repo, step: LockfileCommit, managers: Collection[str]) -> list[tuple[Inventory, Inventory]]:
    """The projects of these managers that a commit changed, before and after. Raises if none could be read."""
    (before, unread), (after, unread_after) = (discover(Commit(repo.folder, c), ()) for c in (step.parent, step.commit))
    now = {inventory.file: inventory for inventory in after if inventory.manager in managers}
    pairs = [(old, now[old.file]) for old in before if old.file in now and set(old.lockfiles) & set(step.paths)]
    if not pairs:
        for when, entries in (("after", unread_after), ("before", unread)):
            if entry := next((entry for entry in entries if entry.unreadable and entry.file in step.paths), None):
                raise BadInput(f"{entry.file} cannot be read as it was {when} the commit: {entry.reason}")
    return pairs


def fix_in(step: LockfileCommit, old: Inventory, new: Inventory, index: Index) -> FixingCommit | None:
    """What a commit fixed in one project. None if it cleared no vulnerability."""
    cleared, avoided, kept = {}, {}, new.versions
    for name, versions in old.versions.items():
        if versions != kept.get(name):
            known = index.vulnerabilities(old.ecosystem, name)
            absent = [flaw for flaw in known if not any(map(flaw.matching, kept.get(name, ())))]
            if gone := [flaw for flaw in absent if any(map(flaw.matching, versions))]:
                cleared[name], avoided[name] = gone, absent
    return FixingCommit(step, old, cleared, avoided) if cleared else None


def lacks_npm_test(repo: Repo, fix: FixingCommit) -> bool:
    """Whether this is an npm project with no `test` script, or only the failing one that `npm init` writes."""
    if fix.project.manager != "npm":
        return False
    manifest = Commit(repo.folder, fix.step.parent).read(posixpath.join(fix.project.folder, "package.json"))
    scripts = parse_manifest(manifest or b"{}").get("scripts")
    script = scripts.get("test") if isinstance(scripts, dict) else None
    return script in (None, 'echo "Error: no test specified" && exit 1')


def npm_lock(repo: Repo, commit: str, path: str, hosts: Collection[Address]) -> bytes:
    """An npm lockfile without its URLs on other hosts, so that npm asks the user's registry for the same hashes.

    Lockfiles often name their author's private mirror. When a proxy refuses many downloads, npm 11 asks again for ever.
    """
    source = npm.load(Commit(repo.folder, commit), posixpath.dirname(path))
    if source is None:
        raise BadInput(f"{path} is missing from {commit[:10]}")
    hashed = {download.url for download in source.downloads() if download.integrity}
    dropped = set()
    for location, entry in source.entries.items():
        url = str(entry.get("resolved") or "").partition("#")[0]
        if entry.get("link") or entry.get("inBundle") or not url or url.startswith("file:") or _is_on(url, hosts):
            continue
        if url in hashed:
            dropped.add(url.encode())
        elif not entry.get("optional"):
            raise BadInput(
                f"{path} takes {location.rpartition('node_modules/')[2]} from git or from a host that is not one of "
                "your registries, and has no hash by which to take it from yours"
            )
    return _RESOLVED.sub(lambda found: b"" if (found[1] or found[2]) in dropped else found[0], source.lock.data)


def _is_on(url: str, hosts: Collection[Address]) -> bool:
    try:
        return Address.of_url(url) in hosts
    except ValueError:
        return False


def export(repo: Repo, commit: str, target: Path, only: Collection[str] = ()) -> None:
    """Writes a commit's files exactly as stored. `git archive` and a checkout would obey attributes and filters."""
    records = git(repo.folder, "ls-tree", "-r", "-l", "-z", commit, "--", *only).records
    listed = [record.split("\t", 1) for record in records if not only or record.partition("\t")[2] in only]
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


def patch(folder: Path) -> bytes:
    """The difference between the trees `a` and `b` in a folder, for `git apply`."""
    form = ("--no-index", "--no-prefix", "--binary", "--text", "--no-renames", "--no-ext-diff", "--no-textconv")
    answer = try_git(folder, "diff", *form, "a", "b", env={**WITHOUT_USER_CONFIG, "GIT_DIR": os.devnull})
    if not (answer.ok or answer.data):  # it exits with 1 when there is a difference
        raise BadInput(f"git cannot write its patch ({answer.error})")
    return answer.data

"""What git and the clock say has changed since an index or a coverage report was made.

Git is asked only about commits and trees: to compare the working tree, it would run the repository's filters.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from codegenie.errors import BadInput
from codegenie.gather.ownership import KEPT_INDEX
from codegenie.gather.snapshot import CONTEXT, COVERAGE_REPORTS, PROJECT_FILES, SCIP_INDEXES, Snapshot, shown
from codegenie.repo.files import NOT_OWN_FOLDERS
from codegenie.repo.paths import PROGRAMMING, inside, language_of, role_of
from codegenie.sandbox import host

KEPT = f"{CONTEXT}/{KEPT_INDEX}"
_NAMES = (*reversed(SCIP_INDEXES), *COVERAGE_REPORTS)  # each before any that it ends with
_MOST_COMMITS = "--max-count=1000"
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}  # a partial clone would fetch what it lacks


class ReportAge(msgspec.Struct, frozen=True):
    """What has changed since an index or a coverage report was made. Paths are of source files in `project`."""

    project: str
    by: Literal["commit", "shallow", "clock"]  # how it was dated; a shallow clone's first commit may be too late
    commits: tuple[tuple[str, ...], ...] = ()  # what each later commit touched
    later: tuple[str, ...] = ()  # the files that were written after it
    blobs: dict[str, str] = {}  # each file's blob in the commit that last touched the report
    unlisted: tuple[str, ...] = ()  # files that exist, but are ignored or excluded


def of(snapshot: Snapshot, commit: str | None) -> dict[str, ReportAge]:
    """The age of each index and coverage report in the snapshot, by its path."""
    found = {}
    for path in [path for path in snapshot.statuses if path.endswith(_NAMES)]:
        project = _project(snapshot, path)
        if project is not None and role_of(path) in ("source", "example"):
            found[path] = _age(snapshot, path, project, commit)
    if found:
        unlisted = sorted(_unlisted(snapshot))
        for path, age in found.items():
            found[path] = msgspec.structs.replace(age, unlisted=tuple(p for p in unlisted if within(age.project, p)))
    if KEPT in snapshot.statuses:
        made = re.match(rb'\{"commit":"([0-9a-f]{40,64})"', _content(snapshot, KEPT)) if commit else None
        later = _history(snapshot.root, "", f"^{made[1].decode()}") if made else []
        found[KEPT] = ReportAge("", "commit", tuple(tuple(blobs) for _, blobs in later))
    return found


def within(project: str, path: str) -> bool:
    return not project or path.startswith(f"{project}/")


def is_blob(data: bytes, blob: str) -> bool:
    """Whether `data` is the content of a git blob. Git may have turned LF into CRLF in the checkout."""
    import hashlib

    def named(content: bytes) -> bool:
        kind = "sha1" if len(blob) == 40 else "sha256"
        return hashlib.new(kind, b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest() == blob

    return named(data) or named(data.replace(b"\r\n", b"\n"))


def _project(snapshot: Snapshot, path: str) -> str | None:
    """The folder that an index or a report describes. Reports have common names, so only a project's root counts."""
    name = next((name for name in _NAMES if f"/{path}".endswith(f"/{name}")), None)
    project = path.removesuffix(name or "").rstrip("/")
    is_root = not project or name in SCIP_INDEXES or any(project + file in snapshot.statuses for file in PROJECT_FILES)
    return project if name and is_root else None


def _age(snapshot: Snapshot, path: str, project: str, commit: str | None) -> ReportAge:
    root, made = snapshot.root, snapshot.statuses[path].st_mtime_ns
    later = tuple(p for p, status in snapshot.statuses.items() if status.st_mtime_ns > made and _is_source(project, p))
    if not commit:
        return ReportAge(project, "clock", later=later)
    tracked = dict(_tree(root, "HEAD", path)).get(path)
    if tracked and is_blob(_content(snapshot, path), tracked):
        last = _git(root, "rev-list", "--max-count=1", "HEAD", "--", path).text
        if blobs := dict(_tree(root, last, project or ".")):
            parent = _git(root, "rev-parse", "--verify", "--quiet", f"{last}^").ok
            cut = not parent and _git(root, "rev-parse", "--is-shallow-repository").text == "true"
            commits = tuple(tuple(touched) for _, touched in _history(root, project, f"^{last}"))
            blobs = {name: blob for name, blob in blobs.items() if _is_source(project, name)}
            return ReportAge(project, "shallow" if cut else "commit", commits, later, blobs)
    # Commits are dated in whole seconds. A commit in the report's own second came after it if it holds a later file.
    second, written = made // 10**9, set(later)

    def is_later(name: str, blob: str) -> bool:
        return is_blob(_content(snapshot, name), blob) if name in written else name not in snapshot.statuses

    commits = tuple(
        tuple(name for name, blob in touched.items() if time > second or is_later(name, blob))
        for time, touched in _history(root, project, f"--max-age={max(second, 0)}")
    )
    return ReportAge(project, "clock", commits, later)


def _is_source(project: str, path: str) -> bool:
    return within(project, path) and language_of(path) in PROGRAMMING


def _content(snapshot: Snapshot, path: str) -> bytes:
    with suppress(BadInput):  # the probe will get the same error, and report it
        return snapshot.read(path)
    return b""


def _git(root: Path, *args: str, stdin: bytes = b"") -> host.ToolOutput:
    return host.try_git(root, *args, env=_NO_FETCH, stdin=stdin)


def _records(answer: host.ToolOutput) -> list[str]:
    return answer.data.decode(errors="backslashreplace").split("\0")[:-1]


def _tree(root: Path, commit: str, path: str) -> Iterator[tuple[str, str]]:
    for record in _records(_git(root, "ls-tree", "-r", "-z", commit, "--", path)):
        description, _, name = record.partition("\t")
        if description.startswith("100"):  # not a link or a submodule
            yield name, description.split()[2]


def _history(root: Path, project: str, since: str) -> list[tuple[int, dict[str, str]]]:
    """Each commit's time, and the source files that it changed, with their new blobs."""
    listed = _git(root, "rev-list", "--timestamp", _MOST_COMMITS, "HEAD", since, "--", project or ".").text
    times = {commit: int(time) for time, commit in map(str.split, listed.splitlines())}
    if not times:
        return []
    options = ("--stdin", "-r", "-z", "--root", "--raw", "--no-renames", "--relative")
    records = iter(_records(_git(root, "diff-tree", *options, stdin="".join(f"{c}\n" for c in times).encode())))
    found: list[tuple[int, dict[str, str]]] = []
    for record in records:
        if not record.startswith(":"):
            found.append((times[record], {}))
        elif _is_source(project, name := next(records)):
            found[-1][1][name] = record.split()[3]
    return found


def _unlisted(snapshot: Snapshot) -> Iterator[str]:
    start = len(os.fspath(snapshot.root)) + 1
    for parent, folders, names in os.walk(snapshot.root):
        folders[:] = [name for name in folders if name not in NOT_OWN_FOLDERS]
        for path in (inside(parent[start:], name) for name in names):
            if path not in snapshot.statuses and _is_source("", path):
                yield shown(path)

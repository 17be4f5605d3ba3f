"""The difference between a folder and an agent's copy of it, in a form that can be stored and applied again."""

import filecmp
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from codegenie.agents.trees import FileKind, PathFilter, content, copy, walk, write
from codegenie.sandbox import host
from codegenie.sandbox.scratch import remove

_MOST_BYTES = 32 << 20
_MOST_ENTRIES = 100_000


class FileChange(msgspec.Struct, frozen=True, array_like=True):
    path: bytes  # a file's name need not be text
    kind: FileKind | None  # None if it is deleted
    data: bytes = b""

    @property
    def name(self) -> str:
        return os.fsdecode(self.path)


class UnusableTree(Exception):
    """The agent left a tree that cannot be a result."""


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove(path)
    else:
        path.unlink(missing_ok=True)


def find(original: Path, work: Path, ignores: PathFilter) -> list[FileChange]:
    """Lists the changes in `work`, where nothing may still be running. Deletions come first, deepest first."""
    before = dict(walk(original, ignores))
    found: list[FileChange] = []
    size = 0
    try:
        work.chmod(0o700)
        for name, kind in walk(work, ignores):
            path = work / name
            if kind != "link":
                path.chmod(0o700)  # the agent may have locked us out
            was = before.pop(name, None)
            if was == kind and _is_same(path, original / name, kind):
                continue
            if kind == "link" and not _stays_inside(path, work):
                if was:
                    before[name] = was  # so that it counts as deleted
                continue
            size += 0 if kind == "folder" else path.lstat().st_size
            if size > _MOST_BYTES or len(found) >= _MOST_ENTRIES:
                raise UnusableTree(f"it changed more than {_MOST_BYTES >> 20} MB or {_MOST_ENTRIES:,} files")
            found.append(FileChange(os.fsencode(name), kind, content(path, kind)))
    except OSError as error:
        raise UnusableTree(f"it left files that cannot be read ({error.strerror})") from error
    return [*(FileChange(os.fsencode(name), None) for name in sorted(before, reverse=True)), *found]


def _is_same(one: Path, other: Path, kind: FileKind) -> bool:
    if kind in ("folder", "link"):
        return content(one, kind) == content(other, kind)
    return filecmp.cmp(one, other, shallow=False)


def _stays_inside(link: Path, root: Path) -> bool:
    """Whether a link leads to a place in the tree. One that led to hidden answers would pass for the agent's work."""
    return not link.readlink().is_absolute() and Path(os.path.realpath(link)).is_relative_to(root)


def rebuild(original: Path, changes: Sequence[FileChange], target: Path) -> None:
    """Builds the agent's tree again in `target`, an empty folder."""
    copy(original, target)
    for change in changes:
        _delete(target / change.name)
    for change in changes:
        if change.kind:
            write(target / change.name, change.kind, change.data)
    # A link may have stayed inside only by way of an ignored path, which is not rebuilt.
    links = [target / change.name for change in changes if change.kind == "link"]
    while outward := [link for link in links if link.is_symlink() and not _stays_inside(link, target)]:
        outward[0].unlink()


def restore(original: Path, target: Path, restores: PathFilter) -> None:
    """Makes the matching paths, and the folders that lead to them, as they are in `original`."""
    for name, kind in list(walk(target)):
        if restores(f"{name}/" if kind == "folder" else name) and os.path.lexists(target / name):
            _delete(target / name)
    kinds = dict(walk(original))
    matching = {name for name, kind in kinds.items() if restores(f"{name}/" if kind == "folder" else name)}
    needed = matching | {str(parent) for name in matching for parent in Path(name).parents[:-1]}
    for name in sorted(needed):
        if (target / name).is_symlink() or (target / name).is_dir() != (kinds[name] == "folder"):
            _delete(target / name)
    copy(original, target, lambda name: name.rstrip("/") not in needed)


def diff(original: Path, changes: Sequence[FileChange], scratch: Path) -> str:
    """The changes as a unified diff, written by git. `scratch` is an empty folder."""
    if not changes:
        return ""
    names = {change.name for change in changes}
    for side in ("a", "b"):
        (scratch / side).mkdir()
    for name, kind in walk(original):
        if name in names:
            write(scratch / "a" / name, kind, content(original / name, kind))
    for change in changes:
        if change.kind:
            write(scratch / "b" / change.name, change.kind, change.data)
    flags = ("--no-index", "--no-prefix", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    env = {**host.WITHOUT_USER_CONFIG, "GIT_DIR": os.devnull}
    answer = host.try_git(scratch, "-c", "core.quotePath=false", "diff", *flags, "a", "b", env=env)
    if not (answer.ok or answer.data):
        raise OSError(f"git cannot compare the result with its input ({answer.error})")
    return answer.data.decode(errors="replace")

"""What an agent left: the difference from its input, which can be stored and built again."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec

from codegenie.eval.digests import Kind, content, is_bytecode, of_entry, walk
from codegenie.sandbox import host
from codegenie.sandbox.scratch import remove

_MOST_BYTES = 32 << 20
_MOST_ENTRIES = 100_000


class Change(msgspec.Struct, frozen=True, array_like=True):
    path: bytes  # a file's name need not be text
    kind: Kind | None  # None if it is deleted
    data: bytes = b""

    @property
    def name(self) -> str:
        return os.fsdecode(self.path)


class Result(msgspec.Struct, frozen=True):
    exit_code: int
    stdout: bytes
    declined: str | None
    changes: list[Change]
    stopped: str | None  # why it did not end as it should

    @property
    def changed(self) -> list[str]:
        return sorted(change.name for change in self.changes if change.kind != "folder")

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> "Result":
        return msgspec.msgpack.decode(data, type=cls)


class Unusable(Exception):
    """The agent left a tree that cannot be a result."""


def copy(source: Path, target: Path, wanted: Callable[[str], bool] = lambda name: True) -> None:
    """Into a folder with no link on the way to what is `wanted`. The copy is writable, whatever the source is."""
    for name, kind in walk(source, is_bytecode):
        if wanted(f"{name}/" if kind == "folder" else name):
            if kind in ("folder", "link"):
                write(target / name, kind, content(source / name, kind))
            else:
                shutil.copyfile(source / name, target / name)
                (target / name).chmod(0o755 if kind == "program" else 0o644)


def write(path: Path, kind: Kind, data: bytes) -> None:
    if kind == "folder":
        path.mkdir(exist_ok=True)
    elif kind == "link":
        path.symlink_to(os.fsdecode(data))
    else:
        path.write_bytes(data)
        path.chmod(0o755 if kind == "program" else 0o644)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove(path)
    else:
        path.unlink(missing_ok=True)


def changes(original: Path, work: Path, ignores: Callable[[str], bool]) -> list[Change]:
    """Call once nothing runs in `work`. Deletions come first, children before their parents."""
    before = dict(walk(original, ignores))
    found: list[Change] = []
    size = 0
    try:
        work.chmod(0o700)
        for name, kind in walk(work, ignores):
            path = work / name
            if kind != "link":
                path.chmod(0o700)  # the agent may have locked us out
            was = before.pop(name, None)
            if was == kind and of_entry(path, kind) == of_entry(original / name, kind):
                continue
            if kind == "link" and not _stays_inside(path, work):
                before |= {name: was} if was else {}
                continue
            size += path.lstat().st_size * (kind != "folder")
            if size > _MOST_BYTES or len(found) >= _MOST_ENTRIES:
                raise Unusable(f"it changed more than {_MOST_BYTES >> 20} MB or {_MOST_ENTRIES:,} files")
            found.append(Change(os.fsencode(name), kind, content(path, kind)))
    except OSError as error:
        raise Unusable(f"it left files that cannot be read ({error.strerror})") from error
    return [*(Change(os.fsencode(name), None) for name in sorted(before, reverse=True)), *found]


def _stays_inside(link: Path, root: Path) -> bool:
    """A link to the expected files would otherwise pass for a right answer."""
    return not link.readlink().is_absolute() and Path(os.path.realpath(link)).is_relative_to(root)


def rebuild(original: Path, result: Result, target: Path) -> None:
    copy(original, target)
    for change in result.changes:
        _delete(target / change.name)
    for change in result.changes:
        if change.kind:
            write(target / change.name, change.kind, change.data)
    # A link may have stayed inside only by way of something that is no part of a result.
    links = [target / change.name for change in result.changes if change.kind == "link"]
    while outward := [link for link in links if link.is_symlink() and not _stays_inside(link, target)]:
        outward[0].unlink()


def restore(original: Path, target: Path, restores: Callable[[str], bool]) -> None:
    """Makes the matching paths, and the folders that lead to them, as they are in `original`."""
    for name, kind in list(walk(target, is_bytecode)):
        if restores(f"{name}/" if kind == "folder" else name) and os.path.lexists(target / name):
            _delete(target / name)
    kinds = dict(walk(original, is_bytecode))
    matching = {name for name, kind in kinds.items() if restores(f"{name}/" if kind == "folder" else name)}
    needed = matching | {str(parent) for name in matching for parent in Path(name).parents[:-1]}
    for name in sorted(needed):
        if (target / name).is_symlink() or (target / name).is_dir() != (kinds[name] == "folder"):
            _delete(target / name)
    copy(original, target, lambda name: name.rstrip("/") in needed)


def diff(original: Path, result: Result, scratch: Path) -> str:
    """As git writes it. `scratch` is an empty folder."""
    if not result.changes:
        return ""
    names = {change.name for change in result.changes}
    before = [(name, kind) for name, kind in walk(original, is_bytecode) if name in names]
    sides: dict[str, list[tuple[str, Kind, bytes]]] = {
        "a": [(name, kind, content(original / name, kind)) for name, kind in before],
        "b": [(change.name, change.kind, change.data) for change in result.changes if change.kind],
    }
    for side, entries in sides.items():
        (scratch / side).mkdir()
        for name, kind, data in entries:
            (scratch / side / name).parent.mkdir(parents=True, exist_ok=True)
            write(scratch / side / name, kind, data)
    flags = ("--no-index", "--no-prefix", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    env = {**host.WITHOUT_USER_CONFIG, "GIT_DIR": os.devnull}
    answer = host.try_git(scratch, "-c", "core.quotePath=false", "diff", *flags, "a", "b", env=env)
    if not (answer.ok or answer.data):
        raise OSError(f"git cannot compare the result with its input ({answer.error})")
    return answer.data.decode(errors="replace")

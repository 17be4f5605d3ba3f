"""Walks, copies and writes trees of files, never following a link."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

FileKind = Literal["folder", "file", "program", "link"]
PathFilter = Callable[[str], bool]
"""Takes a path from the top of a tree. A folder's path ends in a slash."""


def is_bytecode(name: str) -> bool:
    return name.endswith("__pycache__/")


def walk(root: Path, skip: PathFilter = is_bytecode) -> Iterator[tuple[str, FileKind]]:
    """Lists a tree, parents first. Pipes and devices are left out."""
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with os.scandir(os.path.join(root, folder)) as entries:  # noqa: PTH118 (several times quicker)
            found = sorted((folder + entry.name, entry.stat(follow_symlinks=False).st_mode) for entry in entries)
        for name, mode in found:
            if stat.S_ISDIR(mode) and not skip(f"{name}/"):
                yield name, "folder"
                waiting.append(f"{name}/")
            elif stat.S_ISLNK(mode) and not skip(name):
                yield name, "link"
            elif stat.S_ISREG(mode) and not skip(name):
                yield name, "program" if mode & stat.S_IXUSR else "file"


def content(path: Path, kind: FileKind) -> bytes:
    """A file's bytes, a link's exact target, or nothing for a folder."""
    if kind == "link":
        return os.readlink(bytes(path))  # noqa: PTH115 (Path would normalise it)
    return b"" if kind == "folder" else path.read_bytes()


def write(path: Path, kind: FileKind, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "folder":
        path.mkdir(exist_ok=True)
    elif kind == "link":
        path.symlink_to(os.fsdecode(data))
    else:
        path.write_bytes(data)
        path.chmod(0o755 if kind == "program" else 0o644)


def copy(source: Path, target: Path, skip: PathFilter = is_bytecode) -> None:
    """Makes a writable copy, whatever the source's modes. `target` must have no link on the way to what is copied."""
    for name, kind in walk(source, skip):
        if kind in ("folder", "link"):
            write(target / name, kind, content(source / name, kind))
        else:
            shutil.copyfile(source / name, target / name)
            (target / name).chmod(0o755 if kind == "program" else 0o644)

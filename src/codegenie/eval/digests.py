"""Names for content. Nothing here depends on a file's time, owner or place."""

import ast
import os
import stat
import time
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
from blake3 import blake3

from codegenie.errors import BadInput

Kind = Literal["folder", "file", "program", "link"]


def digest(*parts: object) -> str:
    return blake3(msgspec.json.encode(parts, order="sorted")).hexdigest(16)


def walk(root: Path, skip: Callable[[str], bool]) -> Iterator[tuple[str, Kind]]:
    """Parents come first. Links are not followed, and pipes and devices are left out. `skip` gets a folder as `a/`."""
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with os.scandir(os.path.join(root, folder)) as entries:  # noqa: PTH118 (several times quicker)
            found = sorted((folder + entry.name, entry.stat(follow_symlinks=False).st_mode) for entry in entries)
        for name, mode in found:
            if stat.S_ISDIR(mode):
                if not skip(f"{name}/"):
                    yield name, "folder"
                    waiting.append(f"{name}/")
            elif (stat.S_ISREG(mode) or stat.S_ISLNK(mode)) and not skip(name):
                yield name, "link" if stat.S_ISLNK(mode) else "program" if mode & stat.S_IXUSR else "file"


def content(path: Path, kind: Kind) -> bytes:
    return b"" if kind == "folder" else os.readlink(bytes(path)) if kind == "link" else path.read_bytes()  # noqa: PTH115 (exact)


def of_entry(path: Path, kind: Kind) -> str:
    if kind in ("folder", "link"):
        return blake3(content(path, kind)).hexdigest(16)
    status = path.stat()
    # An edit always moves ctime, unless the clock has not ticked since the last one.
    if status.st_size > 1 << 16 and time.time() - status.st_ctime > 2:
        return _of_unchanged_file(path, status.st_ino, status.st_ctime_ns)
    return _of_file(path)


@lru_cache(maxsize=1 << 14)  # mounts are looked at again after each attempt
def _of_unchanged_file(path: Path, inode: int, changed: int) -> str:
    return _of_file(path)


def _of_file(path: Path) -> str:
    hasher = blake3()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            hasher.update(block)
    return hasher.hexdigest(16)


def is_bytecode(name: str) -> bool:
    return name.endswith("__pycache__/")


def of_path(path: Path, skip: Callable[[str], bool] = is_bytecode, as_code: bool = False) -> str:
    """A file or a folder, or "" if it is absent. With `as_code`, Python's comments and docstrings do not count."""
    try:
        if not path.is_dir():
            return of_entry(path, "file") if path.is_file() else ""
        hasher = blake3()
        for name, kind in walk(path, skip):
            code = as_code and kind in ("file", "program") and name.endswith(".py")
            value = of_code((path / name).read_bytes()) if code else of_entry(path / name, kind)
            hasher.update(os.fsencode(f"{name}\0{kind}\0{value}\0"))
        return hasher.hexdigest(16)
    except OSError as error:
        raise BadInput(f"{error.filename or path} cannot be read ({error.strerror}); check its permissions") from error


@lru_cache(maxsize=1024)  # code is looked at again after each attempt
def of_code(source: bytes) -> str:
    """The source is parsed, and never run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        _drop_docstrings(tree)
        source = ast.unparse(tree).encode(errors="backslashreplace")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        source = b"unparsed\0" + source  # whatever runs it will say what is wrong
    return blake3(source).hexdigest(16)


def _drop_docstrings(node: ast.AST) -> None:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if statements := getattr(node, field, None):
            statements[:] = [
                s for s in statements if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
            for statement in statements:
                _drop_docstrings(statement)
            statements[:] = statements or [ast.Pass()]

"""Digests of files, folders and values. None depends on a file's time, owner or place."""

import ast
import os
import time
import warnings
from functools import lru_cache
from pathlib import Path

import msgspec
from blake3 import blake3

from codegenie.agents.trees import FileKind, PathFilter, content, is_bytecode, walk
from codegenie.errors import BadInput


def digest(*parts: object) -> str:
    return blake3(msgspec.json.encode(parts, order="sorted")).hexdigest(16)


def _of_entry(path: Path, kind: FileKind) -> str:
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


def of_path(path: Path, skip: PathFilter = is_bytecode, as_code: bool = False) -> str:
    """The digest of a file or folder, or "" if it is absent. With `as_code`, comments and docstrings do not count."""
    try:
        if not path.is_dir():
            return _of_entry(path, "file") if path.is_file() else ""
        hasher = blake3()
        for name, kind in walk(path, skip):
            code = as_code and kind in ("file", "program") and name.endswith(".py")
            value = of_code((path / name).read_bytes()) if code else _of_entry(path / name, kind)
            hasher.update(os.fsencode(f"{name}\0{kind}\0{value}\0"))
        return hasher.hexdigest(16)
    except OSError as error:
        raise BadInput(f"{error.filename or path} cannot be read ({error.strerror}); check its permissions") from error


@lru_cache(maxsize=1024)  # code is looked at again after each attempt
def of_code(source: bytes) -> str:
    """The digest of Python source without its comments and docstrings. The source is parsed, and never run."""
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
            kept = [s for s in statements if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
            for statement in kept:
                _drop_docstrings(statement)
            statements[:] = kept or [ast.Pass()]

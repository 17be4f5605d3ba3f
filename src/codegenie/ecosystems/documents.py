"""A project's files, parsed, with every failure tied to the file that caused it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec

from codegenie.errors import BadInput
from codegenie.repo.files import Files, Unchecked
from codegenie.secrets.redact import short
from codegenie.text import textfile
from codegenie.text.jsontext import Object
from codegenie.text.textfile import TextFile

Shape = TypeVar("Shape")


class Unreadable(BadInput):
    def __init__(self, file: str, message: str) -> None:
        super().__init__(message)
        self.file = file

    @property
    def unchecked(self) -> Unchecked:
        return Unchecked(self.file, None, str(self), unreadable=True)


class Document(msgspec.Struct, frozen=True):
    file: TextFile
    value: Object

    @property
    def data(self) -> bytes:
        return self.file.encode(self.file.text)


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Turns a BadInput into an Unreadable that names this file."""
    try:
        yield
    except Unreadable:
        raise
    except BadInput as error:
        raise Unreadable(path, str(error)) from error


@contextmanager
def noting(problems: list[Unchecked]) -> Iterator[None]:
    """Adds a file that cannot be read to `problems`, and goes on after the block."""
    try:
        yield
    except Unreadable as error:
        problems.append(error.unchecked)


def text(files: Files, path: str) -> TextFile | None:
    """A file's text. None if there is no such file, or it lies outside the folder that is scanned."""
    with blaming(path):
        data = None if path.startswith(("../", "/")) else files.read(path)
        return None if data is None else textfile.decode(path, data)


def document(files: Files, path: str, parse: Callable[[TextFile], Object]) -> Document | None:
    with blaming(path):
        file = text(files, path)
        return Document(file, parse(file)) if file else None


def required(files: Files, path: str, parse: Callable[[TextFile], Object]) -> Document:
    if found := document(files, path, parse):
        return found
    raise Unreadable(path, f"{path} has been deleted but git still tracks it; restore it, or commit its removal")


def shaped(name: str, value: object, shape: type[Shape]) -> Shape:
    """Converts parsed data to a type. Raises Unreadable if it does not fit."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise malformed(name, str(error)) from error


def malformed(name: str, cause: str) -> Unreadable:
    return Unreadable(
        name, f"{name} is malformed ({short(cause, 300)}); restore it, or have its package manager write it again"
    )


def unknown_version(name: str, version: object, known: str) -> Unreadable:
    return Unreadable(
        name,
        f"{name} has format version {short(str(version), 20)}, and codegenie reads {known}; "
        "upgrade codegenie or restore it",
    )

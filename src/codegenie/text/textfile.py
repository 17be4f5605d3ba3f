"""Users' files as text, remembering the encoding so that an edit is written back the same way."""

import codecs
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codegenie.errors import BadInput

MAX_BYTES = 128 << 20
MAX_VALUES = 5_000_000
MAX_DEPTH = 200

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_MERGE_MARKER = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class TextFile:
    """A decoded file. A byte that is not UTF-8, such as a Windows-1252 letter, is a surrogate escape in `text`."""

    name: str
    text: str
    mark: bytes = b""

    @cached_property
    def readable(self) -> str:
        """The text for parsers and people. Each stray byte is U+FFFD, so positions are those of `text`."""
        return self.text if self.text.isascii() else _STRAY_BYTE.sub("\ufffd", self.text)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(_MARKS.get(self.mark, "utf-8"), "surrogateescape")

    def in_own_form(self, text: str) -> bytes:
        """Gives text that a program wrote afresh this file's encoding and line ends."""
        text = text.replace("\r\n", "\n")
        text = text if self.text.endswith("\n") else text.rstrip("\n")
        return self.encode(text.replace("\n", "\r\n") if self.text.count("\r\n") * 2 > self.text.count("\n") else text)

    def check_values(self, separators: str) -> None:
        """Refuses a file with too many values, each of which costs far more memory parsed than as text."""
        if sum(map(self.text.count, separators)) > MAX_VALUES:
            raise self.too_many_values()

    def too_many_values(self) -> BadInput:
        return BadInput(f"{self.name} is over the limit of {MAX_VALUES:,} values; check that it is the right file")

    def too_deep(self) -> BadInput:
        return BadInput(f"{self.name} is nested too deeply (the limit is {MAX_DEPTH}); check that it is the right file")

    def check_merged(self) -> None:
        if _MERGE_MARKER.search(self.text):
            raise self.syntax_error("", "")

    def syntax_error(self, language: str, cause: object) -> BadInput:
        if marker := _MERGE_MARKER.search(self.text):
            line = self.text.count("\n", 0, marker.start()) + 1
            return BadInput(f"{self.name} has merge markers at line {line}; resolve them and run again")
        return BadInput(f"{self.name} is not valid {language} ({cause}); repair or restore it and run again")


def decode(name: str, data: bytes) -> TextFile:
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    try:
        return TextFile(name, data[len(mark) :].decode(_MARKS.get(mark, "utf-8"), "surrogateescape"), mark)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is broken UTF-16 at offset {error.start}; restore it, or save it as UTF-8") from error


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"{name} is over the limit of {MAX_BYTES >> 20} MB; check that it is the right file")


def read_bytes(path: Path, name: str) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{name} is not a regular file; replace it with one")
        check_size(name, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"{name} cannot be read ({error.strerror}); check its path and permissions") from error


def read(path: Path) -> TextFile:
    return decode(str(path), read_bytes(path, str(path)))

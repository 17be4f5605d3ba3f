"""Reads SCIP's protobuf encoding (scip.proto), and the form in which a --deep run keeps an index."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from codegenie.errors import BadInput

Range = tuple[int, int, int, int]
"""A line and column where it starts, and where it ends, from 0."""

Mention = tuple[str, int, bool]
"""A symbol, a line from 1, and whether it is defined there."""

_ENCODINGS = {1: "utf-8", 2: "utf-16-le", 3: "utf-32-le"}


class Occurrence(NamedTuple):
    symbol: str
    at: Range
    defines: bool
    enclosing: Range | None


@dataclass
class Document:
    path: str = ""
    occurrences: list[Occurrence] = field(default_factory=list)
    text: bytes = b""
    encoding: str | None = None  # whose code units the columns count

    def mentions(self) -> list[Mention]:
        """Without local names and parameters, and without names in quotes, which are a file's own strings."""
        wanted = {symbol: _shortened(symbol) for symbol in {each.symbol for each in self.occurrences}}
        return sorted({(name, at[0] + 1, defines) for s, at, defines, _ in self.occurrences if (name := wanted[s])})


@dataclass
class Index:
    tool: str = ""
    root: str = ""
    documents: list[Document] = field(default_factory=list)


class Kept(msgspec.Struct, frozen=True):
    commit: str | None  # first, where `ages` looks for it
    digests: dict[str, str]
    symbols: list[str]
    documents: dict[str, list[tuple[int, int, bool]]]  # mentions, with the symbol's place in `symbols`


def _shortened(symbol: str) -> str:
    """Its package and descriptors, without the scheme, manager and version."""
    parts = symbol.replace("  ", "\0").split(" ", 4)
    if len(parts) < 5 or symbol.endswith((")", "]")) or "'" in symbol or '"' in symbol:
        return ""
    return f"{parts[2]} {parts[4]}".replace("\0", " ")


def read(data: bytes) -> Index:
    index = Index()
    try:
        for number, value in _messages(data):
            if number == 1:
                metadata = dict(_messages(value))
                index.tool = dict(_messages(metadata.get(2, b""))).get(1, b"").decode()
                index.root = metadata.get(3, b"").decode()
            elif number == 2:
                index.documents.append(_document(value))
    except (IndexError, ValueError) as error:
        raise BadInput("it is cut short, or is not a SCIP index") from error
    if not any(document.occurrences for document in index.documents):
        raise BadInput("it is empty")
    return index


def _document(data: bytes) -> Document:
    document, symbols = Document(), dict[bytes, str]()
    for number, value in _fields(data):
        if isinstance(value, int):
            document.encoding = _ENCODINGS.get(value) if number == 6 else document.encoding
        elif number == 2:
            document.occurrences.append(_occurrence(value, symbols))
        elif number == 1:
            document.path = value.decode().replace("\\", "/")
        elif number == 5:
            document.text = value
    if not document.path:
        raise ValueError("a document has no path")
    return document


def _occurrence(data: bytes, symbols: dict[bytes, str]) -> Occurrence:
    symbol, roles = "", 0
    plain: dict[int, list[int]] = {1: [], 7: []}
    typed: dict[int, list[int]] = {}
    for number, value in _fields(data):
        if number in plain:
            plain[number] += [value] if isinstance(value, int) else value if value.isascii() else _packed(value)
        elif isinstance(value, int):
            roles = value if number == 3 else roles
        elif number == 2:
            symbol = symbols.get(value) or symbols.setdefault(value, value.decode())
        elif 8 <= number <= 11:  # a range and an enclosing range, each of one line or of several
            members = {key: member for key, member in _fields(value) if isinstance(member, int)}
            typed[1 if number < 10 else 7] = [members.get(key, 0) for key in range(1, 4 + number % 2)]
    at, enclosing = (plain | typed).values()
    return Occurrence(symbol, _range(at), bool(roles & 1), _range(enclosing) if enclosing else None)


def _range(numbers: list[int]) -> Range:
    if len(numbers) == 3:
        return numbers[0], numbers[1], numbers[0], numbers[2]
    line, column, last, end = numbers
    return line, column, last, end


def _messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, value) for number, value in _fields(data) if isinstance(value, bytes))


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at, end = 0, len(data)
    while at < end:
        tag, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
        if tag < 8 or (kind := tag & 7) not in (0, 1, 2, 5):
            raise ValueError("not a field")
        if kind & 1:
            value = 8 if kind == 1 else 4
        else:
            value, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
        if kind == 0:
            yield tag >> 3, value
        elif (at := at + value) > end:
            raise ValueError("a field is cut short")
        elif kind == 2:
            yield tag >> 3, data[at - value : at]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return value & (1 << 63) - 1, at
    raise ValueError("a number is too long")


def _packed(data: bytes) -> list[int]:
    numbers, at = [], 0
    while at < len(data):
        number, at = _varint(data, at)
        numbers.append(number)
    return numbers

"""Reads SCIP's protobuf encoding (scip.proto), and the form in which a --deep run keeps an index."""

import sys
from functools import cache
from typing import Any, NamedTuple

import msgspec

from codegenie.errors import BadInput

Range = tuple[int, int, int, int]
"""A line and column where it starts, and where it ends, from 0."""

Mention = tuple[str, int, bool]
"""A symbol, a line from 1, and whether it is defined there."""

_ENCODINGS = {1: "utf-8", 2: "utf-16-le", 3: "utf-32-le"}
# The fields of scip.proto that are read: each one's number and type, with `*` if it repeats.
_MESSAGES = {
    "Index": {"metadata": (1, "Metadata"), "documents": (2, "Document*")},
    "Metadata": {"tool": (2, "Tool"), "root": (3, "string")},
    "Tool": {"name": (1, "string")},
    "Document": {
        "path": (1, "string"), "occurrences": (2, "Occurrence*"), "text": (5, "bytes"), "encoding": (6, "uint64"),
    },
    "Occurrence": {
        "range": (1, "uint64*"), "symbol": (2, "string"), "roles": (3, "uint64"), "enclosing": (7, "uint64*"),
        "range_line": (8, "Line"), "range_lines": (9, "Lines"),
        "enclosing_line": (10, "Line"), "enclosing_lines": (11, "Lines"),
    },
    "Line": {"line": (1, "uint64"), "start": (2, "uint64"), "end": (3, "uint64")},
    "Lines": {"line": (1, "uint64"), "start": (2, "uint64"), "last": (3, "uint64"), "end": (4, "uint64")},
}  # fmt: skip


class Occurrence(NamedTuple):
    symbol: str
    at: Range
    defines: bool
    enclosing: Range | None


class ScipDocument(NamedTuple):
    path: str
    occurrences: list[Occurrence]
    text: bytes
    encoding: str | None  # whose code units the columns count

    def mentions(self) -> list[Mention]:
        """The mentions of shared symbols: not locals, parameters, or quoted names, which are a file's own strings."""
        wanted = {symbol: _shortened(symbol) for symbol in {each.symbol for each in self.occurrences}}
        return sorted({(name, at[0] + 1, defines) for s, at, defines, _ in self.occurrences if (name := wanted[s])})


class ScipIndex(NamedTuple):
    tool: str
    root: str
    documents: list[ScipDocument]


class KeptIndex(msgspec.Struct, frozen=True):
    commit: str | None  # first, where `ages` looks for it
    digests: dict[str, str]
    symbols: list[str]
    documents: dict[str, list[tuple[int, int, bool]]]  # mentions, with the symbol's place in `symbols`


def _shortened(symbol: str) -> str:
    """A symbol's package and descriptors, without the scheme, manager and version. Empty for one that is left out."""
    parts = symbol.replace("  ", "\0").split(" ", 4)
    if len(parts) < 5 or symbol.endswith((")", "]")) or "'" in symbol or '"' in symbol:
        return ""
    return f"{parts[2]} {parts[4]}".replace("\0", " ")


@cache
def _index_message() -> Any:
    """The class of SCIP's Index. It is built here, since generated code would tie us to one release of protobuf."""
    from google.protobuf import descriptor_pb2, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    scalars = {"string": field.TYPE_STRING, "bytes": field.TYPE_BYTES, "uint64": field.TYPE_UINT64}
    file = descriptor_pb2.FileDescriptorProto(name="scip.proto", syntax="proto3")
    for message, members in _MESSAGES.items():
        fields = file.message_type.add(name=message).field
        for name, (number, written) in members.items():
            kind, label = written.rstrip("*"), field.LABEL_REPEATED if "*" in written else field.LABEL_OPTIONAL
            if kind in scalars:
                fields.add(name=name, number=number, label=label, type=scalars[kind])
            else:
                fields.add(name=name, number=number, label=label, type=field.TYPE_MESSAGE, type_name=f".{kind}")
    return message_factory.GetMessages([file])["Index"]


def read(data: bytes) -> ScipIndex:
    from google.protobuf.message import DecodeError

    try:
        index = _index_message().FromString(data)
        documents = list(map(_document, index.documents))
    except (DecodeError, ValueError) as error:
        raise BadInput("it is cut short, or is not a SCIP index") from error
    if not any(document.occurrences for document in documents):
        raise BadInput("it is empty")
    return ScipIndex(index.metadata.tool.name, index.metadata.root, documents)


def _document(message: Any) -> ScipDocument:
    if not message.path:
        raise ValueError("a document has no path")
    occurrences = []
    for each in message.occurrences:
        if (at := _range(each, "range")) is None:
            raise ValueError("an occurrence has no range")
        occurrences.append(Occurrence(sys.intern(each.symbol), at, bool(each.roles & 1), _range(each, "enclosing")))
    return ScipDocument(message.path.replace("\\", "/"), occurrences, message.text, _ENCODINGS.get(message.encoding))


def _range(occurrence: Any, name: str) -> Range | None:
    """Newer indexers give a range as a message of one line or of several, and older ones as three or four numbers."""
    if occurrence.HasField(f"{name}_line"):
        one = getattr(occurrence, f"{name}_line")
        return one.line, one.start, one.line, one.end
    if occurrence.HasField(f"{name}_lines"):
        several = getattr(occurrence, f"{name}_lines")
        return several.line, several.start, several.last, several.end
    numbers = getattr(occurrence, name)[:]
    if len(numbers) == 3:
        return numbers[0], numbers[1], numbers[0], numbers[2]
    if not numbers:
        return None
    line, column, last, end = numbers
    return line, column, last, end

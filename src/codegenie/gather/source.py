"""One file's content, decoded, masked and parsed at most once, however many probes read it."""

import re
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from codegenie.errors import BadInput
from codegenie.repo.paths import COMPONENTS, PROGRAMMING
from codegenie.secrets import secretscan
from codegenie.secrets.rules import TextKind
from codegenie.text import textfile
from codegenie.text.textfile import TextFile

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_PARSED_BYTES = 2 << 20
"""A syntax tree takes tens of times the memory of its text."""

_GRAMMARS = {
    "JavaScript": ("tree_sitter_javascript", "language"),
    "TypeScript": ("tree_sitter_typescript", "language_typescript"),
    "TSX": ("tree_sitter_typescript", "language_tsx"),
    "Python": ("tree_sitter_python", "language"),
}
_MARKUP = {"HTML", "CSS", "Sass", "Less", "Protocol Buffers", "GraphQL"}
_TEXT_KINDS: dict[str, TextKind] = {
    **dict.fromkeys((*PROGRAMMING, *_MARKUP), "code"),
    **dict.fromkeys(("Shell", "Batch", "Make", "Dockerfile"), "script"),  # unlike code, they need not quote a value
    **dict.fromkeys(("Markdown", "reStructuredText", "AsciiDoc"), "prose"),
}
_SCRIPT = rb"""(?s)\A---\n(.*?)\n---|<script\b(?:[^<>"]|"[^"]{0,999}"){0,999}>(.*?)(?:</script>|\Z)"""
_SNIFFED = 8000


@cache
def parser(language: str) -> "Parser":
    from tree_sitter import Language, Parser

    module, function = _GRAMMARS[language]
    return Parser(Language(getattr(import_module(module), function)()))


def _scripts(component: bytes) -> bytes:
    """A component with all but its scripts blanked, so that positions stay the same."""
    kept = bytearray(re.sub(rb"[^\n]", b" ", component))
    for script in re.finditer(_SCRIPT, component):
        start, end = script.span(script.lastindex or 0)
        kept[start:end] = component[start:end]
    return bytes(kept)


def _decodes(data: bytes) -> bool:
    try:
        textfile.decode("it", data)
    except BadInput:
        return False
    return True


class SourceText:
    """A file's content. It has no path, so that what is read from it holds for every copy of the file."""

    def __init__(self, raw: bytes, language: str) -> None:
        self.raw, self.language = raw, language

    @cached_property
    def binary(self) -> bool:
        """Whether it is binary, by git's test, except that UTF-16 is text and source code may hold a NUL."""
        start = self.raw[:_SNIFFED]
        if b"\0" not in start:
            return False
        if textfile.decode("it", start[:2]).mark:  # only UTF-16 has a mark of two bytes
            return not self.language and not _decodes(self.raw)
        return not self.language or "\ufffd" in textfile.decode("it", start).readable[:-3]

    @cached_property
    def unmasked(self) -> bytes:
        """The text as UTF-8 with LF line ends; empty for a binary file. Raises BadInput for broken UTF-16."""
        if self.binary:
            return b""
        data = self.raw if self.raw.isascii() else textfile.decode("it", self.raw).readable.encode()
        return data.replace(b"\r\n", b"\n") if b"\r" in data else data

    @cached_property
    def secrets(self) -> list[secretscan.Secret]:
        return secretscan.find(self.unmasked, _TEXT_KINDS.get(self.language, "settings"))

    @cached_property
    def data(self) -> bytes:
        """`unmasked` without its secrets. Facts are drawn from this."""
        return secretscan.masked(self.unmasked, self.secrets) if self.secrets else self.unmasked

    @cached_property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    @property
    def file(self) -> TextFile:
        """The masked text for the readers of JSON, TOML and YAML. It is named "it", so their errors begin so."""
        return TextFile("it", self.text)

    @cached_property
    def tree(self) -> "Node":
        if self.language in COMPONENTS:
            return parser("TypeScript").parse(_scripts(self._parseable())).root_node
        return parser(self.language).parse(self._parseable()).root_node

    @cached_property
    def yaml(self) -> list[Any]:
        """The YAML documents. Every key and scalar is a string that knows its line; see `nested.line`."""
        from codegenie.text import yamltext

        self._parseable()
        return yamltext.load_with_lines(self.file)

    def line_at(self, offset: int) -> int:
        """The number of the line that holds a position in `text`."""
        return self.text.count("\n", 0, offset) + 1

    def _parseable(self) -> bytes:
        if len(self.data) > MAX_PARSED_BYTES:
            raise BadInput(f"it is over {MAX_PARSED_BYTES >> 20} MB, so it is not parsed")
        return self.data

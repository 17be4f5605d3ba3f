"""Reads YAML files with every scalar as text, and sets one value without touching the rest.

Values are built from the parser's events, so that limits apply before memory is spent, and so that a
version such as `1.10` is not mistaken for a number.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from codegenie.errors import BadInput
from codegenie.text.jsontext import Object
from codegenie.text.textfile import MAX_DEPTH, MAX_VALUES, TextFile

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN = re.compile(r"[A-Za-z^~][\w.^~/@>-]*(:[\w@][\w.^~/@-]*)?|\d+\.\d+\.\d[\w.+-]*")


@dataclass
class _OpenCollection:
    value: Any
    anchor: str | None
    counted_before: int
    key: str | None = None
    merged: list[Any] = field(default_factory=list)


def load_all(file: TextFile) -> list[Object]:
    """Every document that is not empty. Each must be a table."""
    documents = _build(file)
    if not all(isinstance(document, dict) for document in documents):
        raise file.syntax_error("YAML", "it does not hold a table")
    return documents


class TextWithLine(str):
    """A key or scalar that knows its line in the file."""

    line: int

    @classmethod
    def of(cls, scalar: Any) -> "TextWithLine":
        text, first = cls(scalar.value), scalar.start_mark.line + 1
        text.line = first + 1 if scalar.style in ("|", ">") else first  # a block starts below its sign
        return text


def load_with_lines(file: TextFile) -> list[Any]:
    """Every document that is not empty, whatever it holds, with each key and scalar a TextWithLine."""
    return _build(file, with_lines=True)


def load(file: TextFile) -> Object:
    return next(iter(load_all(file)), {})


def load_only(file: TextFile) -> Object:
    """Loads one of our own files, refusing a second document or a repeated key, which would be lost unseen."""
    if len(documents := _build(file, unique=True)) > 1:
        raise BadInput(f"{file.name} holds {len(documents)} YAML documents; put each in a file of its own")
    return load(file)


def _events(file: TextFile) -> Iterator[Any]:
    try:
        yield from yaml.parse(file.readable, _LOADER)
    except yaml.YAMLError as error:
        if "nesting depth" in str(error):  # the parser reads ahead, and has a limit of its own
            raise file.too_deep() from error
        mark = getattr(error, "problem_mark", None)
        raise file.syntax_error("YAML", f"{error.problem} at line {mark.line + 1}" if mark else error) from error  # type: ignore[attr-defined]


def _build(file: TextFile, with_lines: bool = False, unique: bool = False) -> list[Any]:
    documents: list[Any] = []
    stack = [_OpenCollection(documents, None, 0)]
    anchors: dict[str, tuple[Any, int]] = {}
    count = 0  # of values, as if each alias were written out
    for event in _events(file):
        kind, before = type(event), count
        if kind is yaml.ScalarEvent:
            value: Any = TextWithLine.of(event) if with_lines else event.value
            anchor, count = event.anchor, count + 1
        elif kind in (yaml.MappingStartEvent, yaml.SequenceStartEvent):
            stack.append(_OpenCollection({} if kind is yaml.MappingStartEvent else [], event.anchor, count))
            count += 1
            if len(stack) > MAX_DEPTH:
                raise file.too_deep()
            continue
        elif kind in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
            closed = stack.pop()
            value, anchor, before = closed.value, closed.anchor, closed.counted_before
            for table in closed.merged:
                value = {**table, **value} if isinstance(table, dict) else value
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise file.syntax_error("YAML", f"the alias at line {event.start_mark.line + 1} has no anchor")
            (value, size), anchor = anchors[event.anchor], None
            count += size
        else:
            continue
        if count > MAX_VALUES:
            raise file.too_many_values()
        if anchor:
            anchors[anchor] = value, count - before
        if unique and isinstance(stack[-1].value, dict) and stack[-1].key in stack[-1].value:
            raise BadInput(f"{file.name} has the key {stack[-1].key!r} twice in one table; join the two")
        _attach(stack[-1], value, file)
    return [document for document in documents if document != ""]


def _attach(parent: _OpenCollection, value: Any, file: TextFile) -> None:
    if isinstance(parent.value, list):
        parent.value.append(value)
    elif parent.key is None:
        if not isinstance(value, str):
            raise file.syntax_error("YAML", "a key is not text")
        parent.key = value
    else:
        if parent.key == "<<":
            parent.merged += value if isinstance(value, list) else [value]
        else:
            parent.value[parent.key] = value
        parent.key = None


def with_value(file: TextFile, path: tuple[str, ...], value: str) -> str:
    """The text with the scalar at `path` replaced, in its own quotes, or added with the tables above it."""
    load_all(file)  # applies the limits
    text, depth = file.text, 0
    node: Any = yaml.compose(file.readable, yaml.SafeLoader)
    while depth < len(path) and (child := _member(node, path[depth])):
        node, depth = child, depth + 1
    if depth == len(path):
        if not isinstance(node, yaml.ScalarNode):
            raise BadInput(f"{file.name}: {'.'.join(path)} is not a version range; correct it")
        start, end = node.start_mark.index, node.end_mark.index
        anchor = re.match(r"(&\S+\s+)?", text[start:end])
        return text[:start] + (anchor[0] if anchor else "") + _scalar(value, node.style) + text[end:]
    newline = "\r\n" if "\r\n" in text else "\n"
    keys = [_scalar(key, None) for key in path[depth:]]
    if isinstance(node, yaml.MappingNode) and node.flow_style:
        member = ": {".join(keys) + f": {_scalar(value, chr(39))}" + "}" * (len(keys) - 1)
        at = node.start_mark.index + text[node.start_mark.index :].index("{") + 1
        return text[:at] + member + (", " if node.value else "") + text[at:]
    if depth and isinstance(node, yaml.ScalarNode) and node.value in ("null", "~"):
        emptied = text[: node.start_mark.index].rstrip(" ") + text[node.end_mark.index :]
        return with_value(TextFile(file.name, emptied), path, value)
    at, margin = len(text), 0
    if depth:  # before the first member, or in place of an empty value
        first = node.value[0][0] if isinstance(node, yaml.MappingNode) else None
        margin = first.start_mark.column if first else 2 * depth
        at = _above_comments(text, first.start_mark.index) if first else _line_after(text, node.end_mark.index)
    block = newline.join(f"{' ' * (margin + 2 * n)}{key}:" for n, key in enumerate(keys)) + f" {_scalar(value, None)}"
    if text[:at] and text[at - 1] != "\n":
        return text + newline + block
    return text[:at] + block + newline + text[at:]


def _above_comments(text: str, index: int) -> int:
    """The start of this line, or of the comments that introduce it."""
    start = text.rfind("\n", 0, index) + 1
    while start and text[(above := text.rfind("\n", 0, start - 1) + 1) : start].lstrip().startswith("#"):
        start = above
    return start


def _line_after(text: str, index: int) -> int:
    return text.find("\n", index) + 1 or len(text)


def _member(node: Any, key: str) -> Any:
    members = node.value if isinstance(node, yaml.MappingNode) else []
    merged = (value for name, value in members if name.value == "<<")
    tables = [table for value in merged for table in (value.value if isinstance(value.value, list) else []) or [value]]
    own = [value for name, value in members if name.value == key]
    return own[-1] if own else next(filter(None, (_member(table, key) for table in tables)), None)


def _scalar(value: str, style: str | None) -> str:
    if style == '"':
        return json.dumps(value, ensure_ascii=False)
    return value if not style and _PLAIN.fullmatch(value) else "'" + value.replace("'", "''") + "'"

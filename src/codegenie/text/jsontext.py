"""Reads JSON files, and rewrites them so that whatever did not change keeps its exact text."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from codegenie.errors import BadInput
from codegenie.text.textfile import MAX_DEPTH, TextFile

Object = dict[str, Any]

_DECODER = json.JSONDecoder()
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[][{}\n]')
_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = rf"(?s)({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)"
_LAST_COMMA = rf"({_STRING})|,(?=\s*+[\]}}])"


def load(file: TextFile) -> Object:
    file.check_values(",[{")
    try:
        value = json.loads(file.readable)
    except ValueError as error:
        raise file.syntax_error("JSON", error) from error
    except RecursionError as error:
        raise file.too_deep() from error
    if not isinstance(value, dict):
        raise BadInput(f"{file.name} does not hold a JSON object; repair or restore it and run again")
    if _depth(value) > MAX_DEPTH:
        raise file.too_deep()
    return value


def without_comments(text: str) -> str:
    """Removes comments and trailing commas, so that the text is plain JSON. Every line keeps its number."""
    return re.sub(_LAST_COMMA, r"\1", re.sub(_COMMENT, lambda match: match[1] or "\n" * match[0].count("\n"), text))


def load_with_comments(file: TextFile) -> Object:
    try:
        return load(file)
    except BadInput:
        return load(TextFile(file.name, without_comments(file.text)))


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level:
        members = (member for item in level for member in (item.values() if type(item) is dict else item))
        depth, level = depth + 1, [member for member in members if type(member) in (dict, list)]
    return depth


def key_lines(text: str) -> Iterator[tuple[tuple[str, ...], int]]:
    """The path and line of each key of a valid document. An array adds an empty step to the path."""
    path: list[str] = []
    line = 1
    for token in _TOKEN.finditer(text):
        if token[2]:
            path[-1] = json.loads(token[1])
            yield tuple(path), line
        elif token[0] in "{[":
            path.append("")
        elif token[0] in "]}":
            path.pop()
        line += token[0].count("\n")


def rewrite(file: TextFile, value: Object) -> bytes:
    """The file with `value` as its content. New members follow the file's own layout."""
    text = file.text
    start = _skip(text, 0)
    end = len(text.rstrip())
    first = re.match(r"\{[ \t]*(\r?\n)(?:[ \t]*\r?\n)*([ \t]*)", text[start : start + 200])
    layout = _Layout(first[1], first[2]) if first else _Layout("", "")
    return file.encode(text[:start] + _object(file, start, end, value, layout, 0) + text[end:])


class _Layout(msgspec.Struct, frozen=True):
    newline: str
    indent: str

    def line(self, depth: int) -> str:
        return self.newline + self.indent * depth

    def dump(self, value: Any, depth: int) -> str:
        if self.newline:
            text = json.dumps(value, ensure_ascii=False, indent=self.indent).replace("\n", self.line(depth))
        else:
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        # Half of a surrogate pair, which JSON can hold, has no UTF-8 form but its escape.
        return text.encode(errors="backslashreplace").decode()


class _Member(msgspec.Struct, frozen=True):
    before: str
    label: str  # the key, the colon and the space around it
    value: Any
    start: int
    end: int
    after: str  # space before the comma


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    assert space
    return space.end()


def _members(file: TextFile, start: int) -> dict[str, _Member]:
    text, members = file.text, {}
    at = start + 1
    while text[key_at := _skip(text, at)] != "}":
        key, key_end = _DECODER.raw_decode(file.readable, key_at)
        value_at = _skip(text, _skip(text, key_end) + 1)
        value, end = _DECODER.raw_decode(file.readable, value_at)
        comma = _skip(text, end)
        last = text[comma] == "}"
        after = "" if last else text[end:comma]
        members[key] = _Member(text[at:key_at], text[key_at:value_at], value, value_at, end, after)
        if last:
            break
        at = comma + 1
    return members


def _object(file: TextFile, start: int, end: int, value: Object, layout: _Layout, depth: int) -> str:
    text, old = file.text, _members(file, start)
    if not old or not value:
        return text[start:end] if not old and not value else layout.dump(value, depth)
    model = next(reversed(old.values()))
    colon = model.label[model.label.rindex('"') + 1 :]
    gap = layout.line(depth + 1) if "\n" in model.before else model.before
    parts = []
    for key, new in value.items():
        member = old.get(key)
        if member is None:
            parts.append(gap + layout.dump(key, 0) + colon + layout.dump(new, depth + 1))
            continue
        if member.value == new:
            body = text[member.start : member.end]
        elif isinstance(member.value, dict) and isinstance(new, dict):
            body = _object(file, member.start, member.end, new, layout, depth + 1)
        else:
            body = layout.dump(new, depth + 1)
        parts.append(member.before + member.label + body + member.after)
    closing = text[start : end - 1]
    return "{" + ",".join(parts) + closing[len(closing.rstrip()) :] + "}"

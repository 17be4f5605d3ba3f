"""Splits a Dockerfile into instructions by BuildKit's rules, with the span of each, and expands their words.

tree-sitter-containerfile loses a CMD that has a comment between its continuation lines.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from codegenie.errors import BadInput

_KEYWORDS = {
    "ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL", "MAINTAINER",
    "ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR",
}  # fmt: skip
_LONGEST_VALUE = 4000  # `ENV A=$A$A`, repeated, doubles each time
_VARIABLE = r"\$(?:(\w+)|\{(\w+)(?:(:?[-+?])((?:[^${}]|\$(?!\{)|\$\{\w+\})*+))?\})"


class Heredoc(NamedTuple):
    name: str
    text: str
    line: int  # the first of `text`


class Instruction(NamedTuple):
    keyword: str  # in upper case
    flags: tuple[str, ...]
    arguments: str  # what follows the flags, as one line without comments
    heredocs: tuple[Heredoc, ...]
    line: int
    start: int  # of the keyword
    end: int  # of the last line, heredocs included, before its line end

    def flag(self, name: str) -> str | None:
        return next((flag.partition("=")[2] for flag in self.flags if flag.partition("=")[0] == f"--{name}"), None)

    @property
    def script(self) -> str:
        """The shell script that a RUN instruction runs."""
        if (array := json_array(self.arguments)) is not None:
            import shlex

            return shlex.join(array)
        if self.heredocs and re.fullmatch(r"(?:\S*sh(?:\s+-\S+)*\s+)?<<-?\s*\S+(?:\s+\S*sh\b.*)?", self.arguments):
            body = self.heredocs[0].text
            return body if re.match(r"(?!#!)|.*sh\b", body) else ""
        return self.arguments


class Dockerfile(NamedTuple):
    instructions: tuple[Instruction, ...]
    escape: str


class _Line(NamedTuple):
    number: int
    start: int
    text: str


def parse(text: str) -> Dockerfile:
    """Splits a Dockerfile. Positions are those of `text`, which may have CRLF. Raises BadInput where Docker would."""
    escape, lines, found = _escape(text), _lines(text), []
    for first in lines:
        if _is_blank(first):
            continue
        joined, last = _joined(first, lines, escape)
        if not joined:
            continue
        word, rest = first_word(joined)
        if (keyword := word.upper()) not in _KEYWORDS:
            cause = "a merge marker" if word == "<" * 7 else "not a Dockerfile instruction"
            raise BadInput(f"its line {first.number} is {cause}; correct it, unless the file is a template")
        flags = re.match(r"""(?:--(?:[^\s"']|"[^"]*"|'[^']*')++\s*)*+""", rest)
        assert flags
        rest, heredocs = rest[flags.end() :], []
        trigger = first_word(rest)[0].upper() if keyword == "ONBUILD" else keyword
        if trigger in ("RUN", "COPY", "ADD") and "<<" in rest and json_array(rest) is None:
            for marker in split(re.sub(r"(?<!\S)(\d?<<-?)[ \t]+", r"\1", rest), "\\"):
                if opened := re.fullmatch(r"\d*<<(-?)([^<]+)", marker):
                    heredoc, last = _heredoc(expand(opened[2], {}, "\\"), bool(opened[1]), last, lines)
                    heredocs.append(heredoc)
        span = first.start + len(first.text) - len(first.text.lstrip()), last.start + len(last.text)
        found.append(Instruction(keyword, tuple(split(flags[0], escape)), rest, tuple(heredocs), first.number, *span))
    return Dockerfile(tuple(found), escape)


def _lines(text: str) -> Iterator[_Line]:
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        yield _Line(number, start, line.removesuffix("\r"))
        start += len(line) + 1


def _is_blank(line: _Line) -> bool:
    return line.text.lstrip()[:1] in ("", "#")


def _escape(text: str) -> str:
    """The escape character that the directives set. Directives end at the first line that is not one."""
    for line in _lines(text):
        if not (directive := re.match(r"(?i)\s*#\s*(syntax|escape|check)\s*=\s*(\S+)", line.text)):
            break
        if directive[1].lower() == "escape" and directive[2] == "`":
            return "`"
    return "\\"


def _joined(line: _Line, lines: Iterator[_Line], escape: str) -> tuple[str, _Line]:
    parts = []
    while (text := line.text.rstrip(" \t")).endswith(escape) and not text.endswith(escape * 2):
        parts.append(text[:-1])
        if (following := next((each for each in lines if not _is_blank(each)), None)) is None:
            return "".join(parts).strip(), line
        line = following
    return "".join([*parts, text]).strip(), line


def _heredoc(name: str, strips_tabs: bool, opening: _Line, lines: Iterator[_Line]) -> tuple[Heredoc, _Line]:
    body: list[str] = []
    for line in lines:
        text = line.text.lstrip("\t") if strips_tabs else line.text
        if text == name:
            return Heredoc(name, "".join(body), opening.number + 1), line
        body.append(f"{text}\n")
    raise BadInput(f"its heredoc at line {opening.number} never ends; add the closing line")


def first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = *text.split(None, 1), "", ""
    return first, rest


def json_array(arguments: str) -> list[str] | None:
    """The words of the exec form. None for the shell form, which is anything but a JSON array of strings."""
    if not re.match(r'\[\s*["\]]', arguments):
        return None
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return value if all(isinstance(item, str) for item in value) else None


def split(arguments: str, escape: str) -> list[str]:
    """An instruction's words, still in their quotes."""
    mark = re.escape(escape)
    return re.findall(rf"""(?:{mark}.?|"(?:{mark}.|[^"])*+"?|'[^']*+'?|\S)++""", arguments)


def expand(word: str, variables: Mapping[str, str], escape: str) -> str:
    """A word with its variables expanded, and no quotes or escapes. A variable with no known value stays as written."""
    parts, quote = [], ""
    for piece in re.finditer(rf"{_VARIABLE}|{re.escape(escape)}[^']|(?s:.)", word):
        text = piece[0]
        if text in ("'", '"') and quote in ("", text):
            quote, text = ("" if quote else text), ""
        elif quote != "'" and (piece[1] or piece[2]):
            text = _value(piece, variables, escape)
        elif quote != "'" and len(text) == 2 and (not quote or text[1] in f'"${escape}'):
            text = text[1]
        parts.append(text)
    return "".join(parts) if sum(map(len, parts)) <= _LONGEST_VALUE else word


def _value(use: re.Match[str], variables: Mapping[str, str], escape: str) -> str:
    value, operator = variables.get(use[1] or use[2]), use[3] or ""
    is_set = bool(value) if operator.startswith(":") else value is not None
    if operator.endswith("+"):
        return expand(use[4], variables, escape) if is_set else ""
    if operator.endswith("-") and not is_set:
        return expand(use[4], variables, escape)
    return use[0] if value is None else value

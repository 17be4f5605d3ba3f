"""Changes pins in the text of a requirements file, and nothing else in it."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from codegenie.ecosystems.python.pip import lines
from codegenie.ecosystems.python.pip.indexes import gives_way
from codegenie.ecosystems.python.pip.lines import HASH, Line, Requirements
from codegenie.text.textfile import TextFile

Span = tuple[int, int, str]
Digests = Callable[[], Sequence[str]]


def spliced(text: str, spans: Iterable[Span]) -> str:
    parts, at = [], 0
    for start, end, new in sorted(spans):
        parts += [text[at:start], new]
        at = max(at, end)
    return "".join([*parts, text[at:]])


def with_requirement(file: TextFile, name: str, ordinal: int, value: str) -> str:
    """The text with one requirement changed to `value`. Only the part that differs is written, so the layout stays."""
    parsed = lines.parse(file)
    line = parsed.lines[parsed.places[name][ordinal]]
    old = line.need.written if line.need else ""
    head = len(os.path.commonprefix([old, value]))  # noqa: RUF071 (text, and not paths)
    tail = len(os.path.commonprefix([old[head:][::-1], value[head:][::-1]]))  # noqa: RUF071
    return spliced(file.text, [(line.start + head, line.start + len(old) - tail, value[head : len(value) - tail])])


def repin(file: Requirements, line: Line, version: str, digests: Digests) -> list[Span]:
    pin, hashes = line.pin, list(HASH.finditer(line.code))
    assert pin
    spans = [(line.start + pin.start(1), line.start + pin.end(1), version)]
    if hashes:
        text, first = file.file.text[line.start : line.end], hashes[0]
        gap = text[len(line.code[: first.start()].rstrip()) : first.start()]
        between = text[first.end() : hashes[1].start()] if hashes[1:] else gap
        flag = re.match(r"--hash[=\s]\s*", first[0])
        new = between.join(f"{flag[0] if flag else ''}sha256:{digest}" for digest in digests())
        spans.append((line.start + first.start(), line.start + hashes[-1].end(), new))
    return spans


def removal(file: Requirements, place: int) -> Span:
    """The span that removes a line, with the indented comments under it."""
    line = file.lines[place]
    comments = re.compile(r"(?:[ \t]+#.*(?:\n|\Z))*").match(file.file.text, line.end)
    return line.start, comments.end() if comments else line.end, ""


def addition(file: Requirements, name: str, version: str, parents: Sequence[str], digests: Digests) -> Span:
    """The span that adds a pin in alphabetical order, laid out as pip-compile would."""
    text = file.file.text
    newline = "\r\n" if "\r\n" in text else "\n"
    hashes = [f"    --hash=sha256:{digest}" for digest in digests()] if file.hashed else []
    block = [f" \\{newline}".join([f"{name}=={version}", *hashes])]
    if re.search(r"#\s+via\b", text):
        block += [f"    # via {parents[0]}"] if len(parents) == 1 else ["    # via", *(f"    #   {p}" for p in parents)]
    pinned = [(place, line) for place, line in enumerate(file.lines) if line.pin]
    after = [place for place, line in pinned if line.need and line.need.name < name]
    at = removal(file, after[-1])[1] if after else pinned[0][1].start
    if text[at - 1 : at] not in ("\n", "\r", ""):
        return at, at, newline + newline.join(block)
    return at, at, newline.join(block) + newline


def without(file: Requirements, left_out: Iterable[Line]) -> bytes:
    return spliced(file.file.readable, [(line.start, line.end, "") for line in left_out]).encode()


def default_index_lines(file: Requirements) -> list[Line]:
    return [line for line in file.lines if gives_way(file, line.option, line.value)]


def cycles(files: Mapping[str, Requirements], roots: Sequence[str]) -> dict[str, list[Line]]:
    """The includes that close a cycle, by file."""
    found: dict[str, list[Line]] = {}
    seen = set()
    stack: list[tuple[str, tuple[str, ...]]] = [(root, (root,)) for root in roots]
    while stack:
        path, above = stack.pop()
        if path in files and path not in seen:
            seen.add(path)
            for line, target in files[path].includes:
                if target in above:
                    found.setdefault(path, []).append(line)
                stack.append((target, (*above, target)))
    return found

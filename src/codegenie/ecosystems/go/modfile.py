"""Reads go.mod and go.work, and edits them without touching any other byte."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from codegenie.ecosystems.go import versions
from codegenie.text.textfile import TextFile

_TOKEN = re.compile(r"""//.*|"(?:[^"\\]|\\.)*"|`[^`]*`|=>|[()\[\],]|(?:(?!//|=>)[^\s()\[\],"`])+|\S""")
_IGNORED = ("godebug", "ignore")
_FIRST_PRUNED = (1, 17)


class Word(NamedTuple):
    text: str
    start: int
    end: int


class Statement(NamedTuple):
    """One directive, or one line of a block of them."""

    verb: str
    words: list[Word]
    comment: str
    line: int
    start: int
    end: int  # after its line end
    in_block: bool


class Require(NamedTuple):
    name: str
    version: str
    indirect: bool
    at: Statement


class Replace(NamedTuple):
    name: str
    version: str  # empty if every version is replaced
    new_name: str  # or a folder
    new_version: str  # empty for a folder
    at: Statement


@dataclass
class ModFile:
    file: TextFile
    module: str = ""
    go: str = ""  # as a version, like `toolchain`; empty if there is no such line
    go_name: str = ""  # as it is written
    toolchain: str = ""
    requires: dict[str, Require] = field(default_factory=dict)
    replaces: dict[tuple[str, str], Replace] = field(default_factory=dict)
    excludes: set[tuple[str, str]] = field(default_factory=set)
    retracted: list[tuple[str, str]] = field(default_factory=list)  # intervals, with both ends
    uses: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)

    @property
    def is_pruned(self) -> bool:
        """Whether it lists every module that gives a package to its build and its tests."""
        return versions.key(self.go)[:2] >= _FIRST_PRUNED

    @property
    def stdlib(self) -> str:
        """The oldest release of Go that the go command would pick for it."""
        return max(self.go, self.toolchain, key=versions.key)

    def first(self, verb: str) -> Statement | None:
        return next((each for each in self.statements if each.verb == verb), None)


def parse(file: TextFile, lenient: bool = False) -> ModFile:
    """Raises BadInput. Like the go command, it is `lenient` with a dependency's file, and skips what it cannot read."""
    file.check_merged()
    file.check_values("\n ")
    found = ModFile(file)
    for statement in _statements(file, lenient):
        if _add(found, statement):
            found.statements.append(statement)
        elif not lenient:
            raise file.syntax_error("for Go", f"line {statement.line} cannot be read as `{statement.verb[:40]}`")
    return found


def _statements(file: TextFile, lenient: bool) -> Iterator[Statement]:
    block, end = "", 0
    for number, text in enumerate(file.readable.split("\n"), 1):
        start, end = end, end + len(text) + 1
        words = [Word(each[0], start + each.start(), start + each.end()) for each in _TOKEN.finditer(text)]
        comment = words.pop().text[2:].strip() if words and words[-1].text.startswith("//") else ""
        texts = [word.text for word in words]
        if not texts or (not block and texts[1:] == ["(", ")"]):
            continue
        if block and texts == [")"]:
            block = ""
        elif not block and texts[1:] == ["("]:
            block = texts[0]
        else:
            own = [word._replace(text=word.text.strip('"`')) for word in (words if block else words[1:])]
            yield Statement(block or texts[0], own, comment, number, start, end, bool(block))
    if block and not lenient:
        raise file.syntax_error("for Go", f"its last `{block[:40]}` block is not closed")


def _version(text: str) -> str:
    return text[1:] if text.startswith("v") and versions.parse(text) else ""


def _add(found: ModFile, at: Statement) -> bool:
    """False if the statement has no known form."""
    match at.verb, [word.text for word in at.words]:
        case "module", [name]:
            found.module = name
        case "go", [name] if version := versions.of_go(name):
            found.go, found.go_name = version, name
        case "toolchain", [name] if name == "default" or versions.of_go(name):
            found.toolchain = versions.of_go(name) or ""
        case "require", [name, text] if name and text:
            # The go command turns a branch or a commit into a version the next time that it may write the file.
            version, earlier = _version(text) or text, found.requires.get(name)
            if not earlier or versions.key(earlier.version) < versions.key(version):
                found.requires[name] = Require(name, version, at.comment.partition(";")[0].strip() == "indirect", at)
        case "exclude", [name, text] if _version(text):
            found.excludes.add((name, _version(text)))
        case "replace", [name, "=>", *new] if 1 <= len(new) <= 2:
            return _add_replace(found, name, "", new, at)
        case "replace", [name, old, "=>", *new] if 1 <= len(new) <= 2 and _version(old):
            return _add_replace(found, name, _version(old), new, at)
        case "retract", [text] if _version(text):
            found.retracted.append((_version(text), _version(text)))
        case "retract", ["[", low, ",", high, "]"] if _version(low) and _version(high):
            found.retracted.append((_version(low), _version(high)))
        case "use", [folder]:
            found.uses.append(folder.replace("\\", "/"))
        case "tool", [package]:
            found.tools.append(package)
        case _:
            return at.verb in _IGNORED
    return True


def _add_replace(found: ModFile, name: str, version: str, new: list[str], at: Statement) -> bool:
    target = new[0].replace("\\", "/")
    is_folder = bool(re.match(r"\.\.?(/|$)|/|[A-Za-z]:", target))
    new_version = (_version(new[1]) or new[1]) if new[1:] else ""
    found.replaces[name, version] = Replace(name, version, target, new_version, at)
    return is_folder != bool(new_version)


def _spliced(mod: ModFile, start: int, end: int, text: str) -> ModFile:
    old = mod.file.text
    text = text.replace("\n", "\r\n") if "\r\n" in old else text
    return parse(replace(mod.file, text=old[:start] + text + old[end:]))


def with_last_word(mod: ModFile, at: Statement, text: str) -> ModFile:
    return _spliced(mod, at.words[-1].start, at.words[-1].end, text)


def _with_line_after(mod: ModFile, at: Statement, text: str) -> ModFile:
    is_last = at.end > len(mod.file.text)
    return _spliced(mod, at.end, at.end, f"\n{text}" if is_last else f"{text}\n")


def with_go(mod: ModFile, name: str) -> ModFile:
    """Raises the `go` line, if it is lower."""
    if versions.go_key(name) <= versions.go_key(mod.go_name):
        return mod
    if at := mod.first("go"):
        return with_last_word(mod, at, name)
    return _with_line_after(mod, mod.first("module") or mod.statements[-1], f"\ngo {name}")


def with_toolchain(mod: ModFile, version: str) -> ModFile:
    """Sets the `toolchain` line. The go command refuses one that the `go` line has caught up with, so that goes."""
    at, go = mod.first("toolchain"), mod.first("go")
    if versions.go_key(versions.go_name(version) if version else "") <= versions.go_key(mod.go_name):
        if not (at and mod.toolchain):
            return mod
        blank = re.search(r"(?<=\n)\r?\n\Z", mod.file.text[: at.start])
        return _spliced(mod, blank.start() if blank else at.start, at.end, "")
    if at:
        return mod if mod.toolchain == version else with_last_word(mod, at, f"go{versions.go_name(version)}")
    return _with_line_after(mod, go or mod.statements[0], f"\ntoolchain go{versions.go_name(version)}")


def with_requires(mod: ModFile, wanted: Mapping[str, Require]) -> ModFile:
    """Gives each requirement its wanted version, and adds those that are new."""
    for name, new in wanted.items():
        if old := mod.requires.get(name):
            mod = mod if old.version == new.version else with_last_word(mod, old.at, f"v{new.version}")
            continue
        text = f"{name} v{new.version}{' // indirect' if new.indirect else ''}"
        blocks = [each for each in mod.requires.values() if each.at.in_block]
        alike = [each for each in blocks if each.indirect == new.indirect] or blocks
        if not alike:
            last = max((each.at for each in mod.requires.values()), key=lambda at: at.end, default=None)
            end = len(mod.file.text)
            mod = (
                _with_line_after(mod, last, f"require {text}")
                if last
                else _spliced(mod, end, end, f"\nrequire {text}\n")
            )
            continue
        near = next((each for each in reversed(alike) if each.name < name), None)
        at = (near or alike[0]).at
        place, margin = at.end if near else at.start, mod.file.text[at.start : at.words[0].start]
        mod = _spliced(mod, place, place, f"{margin}{text}\n")
    return mod

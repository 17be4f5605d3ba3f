"""Sets one version in a POM, and leaves every other character as it is."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from codegenie.ecosystems.maven import markup, pom
from codegenie.ecosystems.maven.markup import Element
from codegenie.ecosystems.maven.pom import DEPENDENCIES, MANAGEMENT, PROPERTIES
from codegenie.text.textfile import TextFile

_New: TypeAlias = "tuple[str, str | Sequence[_New]]"  # a tag, and its text or its children

_COMMENT, _WHY_DECLARED = "!--", "Declared so that those who depend on this module also get the fixed release"
# A new section goes before the first of these that is there, as Maven's own conventions order them.
_ORDER = (PROPERTIES, MANAGEMENT, DEPENDENCIES, "repositories", "pluginRepositories", "build", "reporting", "profiles")


def get_value(file: TextFile, path: Sequence[str]) -> str:
    found = _find(markup.parse(file), path)
    return found.text if found else ""


def set_value(file: TextFile, path: Sequence[str], value: str) -> TextFile:
    """Writes a version, and whatever is missing on the way to it.

    `path` is `("parent",)`, `("properties", NAME)`, or a section of dependencies and a dependency's key, which the
    scope and the exclusions for a new entry may follow. Each may come after `("profiles", NUMBER)`. With no `value`,
    a new entry gets no version.
    """
    root, text = markup.parse(file), file.text
    if not value and _entry(root, path):
        return file
    if found := _find(root, path):
        start, end = found.opened(text), found.close
        if text[start - 2] == "/":
            text = f"{text[: found.start]}<{found.tag}>{value}</{found.tag}>{text[start:]}"
        else:
            text = text[:start] + _replaced(text[start:end], value) + text[end:]
    else:
        text = _Writer(text, root).add(path, value)
    return TextFile(file.name, text, file.mark)


def _replaced(inner: str, value: str) -> str:
    """Keeps the spaces and comments round a value."""
    around = re.fullmatch(r"(?s)((?:\s|<!--.*?-->)*+).*?((?:\s|<!--.*?-->)*)", inner)
    assert around, "every text matches"
    return around[1] + value + around[2]


def _within_profile(root: Element, path: Sequence[str]) -> tuple[Element, Sequence[str]]:
    return (root.within("profiles")[int(path[1])], path[2:]) if path[0] == "profiles" else (root, path)


def _section(name: str) -> tuple[str, ...]:
    return (MANAGEMENT, DEPENDENCIES) if name == MANAGEMENT else (name,)


def _entry(owner: Element, path: Sequence[str]) -> Element | None:
    """Of two entries for one artifact, Maven takes the last."""
    entries = reversed(owner.within(*_section(path[0])))
    return next((each for each in entries if pom.dependency(each).key == path[1]), None)


def _find(root: Element, path: Sequence[str]) -> Element | None:
    owner, path = _within_profile(root, path)
    if path[0] == PROPERTIES:
        return next((each for each in reversed(owner.within(PROPERTIES)) if each.tag == path[1]), None)
    entry = owner.find("parent") if path[0] == "parent" else _entry(owner, path)
    return entry and entry.find("version")


class _Writer:
    """Adds elements with the file's own indentation and line ends."""

    def __init__(self, text: str, root: Element) -> None:
        self._text, self._root = text, root
        self._end = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        self._step = self._margin(root.children[-1]).removeprefix(self._margin(root))

    def add(self, path: Sequence[str], value: str) -> str:
        owner, path = _within_profile(self._root, path)
        if path[0] == "parent":
            return self._append(owner.find("parent") or owner, ("version", value))
        if path[0] != PROPERTIES and (entry := _entry(owner, path)):
            return self._after(entry.find("artifactId") or entry.children[-1], ("version", value))
        new: _New = (path[1], value) if path[0] == PROPERTIES else _dependency(path[0], value, *path[1:])
        section = _section(path[0])
        while section and not owner.find(*section):
            new, section = (section[-1], [new]), section[:-1]
        parent = owner.find(*section) or owner
        if not section:
            later = [each for each in owner.children if each.tag in _ORDER[_ORDER.index(new[0]) :]]
            return self._before(parent, later[0], new) if later else self._append(parent, new)
        # Of two BOMs that manage one artifact, the first wins.
        imports = [each for each in parent.children if each.value("scope") == "import" and "import" in path[2:]]
        return self._before(parent, imports[0], new) if imports else self._append(parent, new)

    def _margin(self, element: Element) -> str:
        start = self._text[self._text.rfind("\n", 0, element.start) + 1 : element.start]
        return start[: len(start) - len(start.lstrip(" \t"))]

    def _lines(self, new: _New, margin: str) -> str:
        """Starts with a line end."""
        tag, content = new
        if tag == _COMMENT:
            return f"{self._end}{margin}<!-- {content} -->"
        if not isinstance(content, str):
            content = "".join(self._lines(each, margin + self._step) for each in content) + self._end + margin
        return f"{self._end}{margin}<{tag}>{content}</{tag}>"

    def _end_of(self, element: Element) -> int:
        """Past a comment on the same line, which belongs to the element."""
        opened = element.opened(self._text)
        end = opened if self._text[opened - 2] == "/" else self._text.index(">", element.close) + 1
        rest = re.compile(r"(?:[ \t]*<!--[^\n]*?-->)*[ \t]*(?=\r?\n)").match(self._text, end)
        return rest.end() if rest else end

    def _insert(self, at: int, text: str) -> str:
        return self._text[:at] + text + self._text[at:]

    def _after(self, sibling: Element, new: _New) -> str:
        return self._insert(self._end_of(sibling), self._lines(new, self._margin(sibling)))

    def _before(self, parent: Element, sibling: Element, new: _New) -> str:
        """Goes above the comments that introduce the sibling, and repeats a blank line there."""
        position = parent.children.index(sibling)
        at = self._end_of(parent.children[position - 1]) if position else parent.opened(self._text)
        blank = self._end if re.compile(r"\r?\n[ \t]*\r?\n").match(self._text, at) else ""
        return self._insert(at, blank + self._lines(new, self._margin(sibling)))

    def _append(self, parent: Element, new: _New) -> str:
        if parent.children:
            return self._after(parent.children[-1], new)
        opened, margin = parent.opened(self._text), self._margin(parent)
        lines = self._lines(new, margin + self._step)
        if self._text[opened - 2] == "/":
            whole = f"<{parent.tag}>{lines}{self._end}{margin}</{parent.tag}>"
            return self._text[: parent.start] + whole + self._text[opened:]
        return self._insert(opened, lines + ("" if "\n" in self._text[opened : parent.close] else self._end + margin))


def _dependency(section: str, version: str, key: str, scope: str = "", *excluded: str) -> _New:
    def written(fields: dict[str, str]) -> list[_New]:
        return [(tag, text.replace("&", "&amp;").replace("<", "&lt;")) for tag, text in fields.items() if text]

    group, artifact, type, classifier = key.split(":")
    fields = {"groupId": group, "artifactId": artifact, "version": version, "type": "" if type == "jar" else type}
    children = written(fields | {"classifier": classifier, "scope": "" if scope == "compile" else scope})
    if names := [name.partition(":") for name in excluded]:
        children.append(("exclusions", [("exclusion", written({"groupId": g, "artifactId": a})) for g, _, a in names]))
    return "dependency", [(_COMMENT, _WHY_DECLARED), *children] if section == DEPENDENCIES else children

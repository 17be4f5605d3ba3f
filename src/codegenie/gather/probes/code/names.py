"""Where each name occurs in the code, and its aliases. Only `query refs` needs it, so `gather` does not run it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from codegenie.gather.contract import PerFile, Probe, View
from codegenie.gather.freshness import uncovered
from codegenie.gather.probes.code.syntax import CODE, Node, first_child, line, text, words
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText

DEFAULT = "default"
"""The name of a default export, and of what `module.exports` is set to."""


class Alias(NamedTuple):
    old: str
    new: str
    line: int  # for an import, the line that the import graph has for it
    exported: bool = False  # other files can import `new`


def _aliases(source: SourceText) -> list[Alias]:
    """The other names that a file's imports and exports give to a symbol."""
    if source.language == "Python":
        return list(_python(source))
    return [alias for alias in (*_modules(source), *_required(source), *_exports(source)) if alias.old and alias.new]


def _field(node: "Node | None", name: str) -> "Node | None":
    return node.child_by_field_name(name) if node else None


def _children(node: "Node | None", kind: str) -> list[Node]:
    return [child for child in node.named_children if child.type == kind] if node else []


def _name(node: "Node | None") -> str:
    """The name of a variable, a member or a definition. Empty for any other expression."""
    if node is None or "identifier" in node.type:
        return text(node)
    if node.type in ("as_expression", "satisfies_expression"):
        return _name(first_child(node))
    return text(_field(node, "name") or _field(node, "property"))


def _python(source: SourceText) -> Iterator[Alias]:
    for word in words(source, "as"):
        if (node := word.parent) and node.type == "aliased_import":
            yield Alias(text(_field(node, "name")).rpartition(".")[2], text(_field(node, "alias")), line(node), True)


def _modules(source: SourceText) -> Iterator[Alias]:
    for word in words(source, "import"):
        for clause in _children(word.parent, "import_clause"):
            yield from (Alias(DEFAULT, text(name), line(word)) for name in _children(clause, "identifier"))
            for names in _children(clause, "named_imports"):
                for each in _children(names, "import_specifier"):
                    yield Alias(_name(each), text(_field(each, "alias")), line(word))
    for word in words(source, "export"):
        if not (statement := word.parent) or statement.type != "export_statement":
            continue
        if any(child.type in (DEFAULT, "=") for child in statement.children):
            yield Alias(_name(statement.named_children[-1]), DEFAULT, line(word), True)
        for names in _children(statement, "export_clause"):
            for each in _children(names, "export_specifier"):
                yield Alias(_name(each), text(_field(each, "alias")) or _name(each), line(statement), True)


def _required(source: SourceText) -> Iterator[Alias]:
    for word in (*words(source, "require", r"\s*\("), *words(source, "import", r"\s*\(")):
        node, taken = word.parent, DEFAULT
        while node and node.type in ("import", "call_expression", "await_expression", "parenthesized_expression"):
            node = node.parent
        if node and node.type == "member_expression":
            node, taken = node.parent, _name(node)
        if node is None:
            continue
        if node.type == "import_require_clause":
            yield Alias(DEFAULT, text(first_child(node)), line(word))
        elif node.type == "assignment_expression":
            yield Alias(taken, _exported_as(_field(node, "left")), line(word), True)
        elif node.type == "variable_declarator" and (target := _field(node, "name")):
            if target.type == "identifier":
                yield Alias(taken, text(target), line(word))
            for pair in _children(target, "pair_pattern"):
                value = _field(pair, "value")
                yield Alias(text(_field(pair, "key")), _name(_field(value, "left") or value), line(word))


def _exported_as(target: "Node | None") -> str:
    if text(target) == "module.exports":
        return DEFAULT
    return _name(target) if text(_field(target, "object")) in ("exports", "module.exports") else ""


def _exports(source: SourceText) -> Iterator[Alias]:
    for word in words(source, "exports", r"(?:\.[\w$]+)?\s*=[^=]"):
        node = word.parent
        while node and node.type == "member_expression":
            node = node.parent
        if node is None or node.type != "assignment_expression":
            continue
        value = _field(node, "right")
        yield Alias(_name(value), _exported_as(_field(node, "left")), line(word), True)
        for pair in _children(value, "pair"):
            yield Alias(_name(_field(pair, "value")), text(_field(pair, "key")), line(pair), True)
        for name in _children(value, "shorthand_property_identifier"):
            yield Alias(text(name), text(name), line(name), True)


class Names(Record, frozen=True):
    file: str
    lines: dict[str, list[int]]
    aliases: list[Alias]


def _read(source: SourceText) -> tuple[dict[str, list[int]], list[Alias]]:
    """The lines on which each identifier occurs, and the file's aliases. Words in comments and strings do not count."""
    found: dict[str, list[int]] = defaultdict(list)
    for word in re.finditer(rb"(?<![\w$\x80-\xff])[A-Za-z_$\x80-\xff][\w$\x80-\xff]{0,199}+", source.data):
        node = source.tree.descendant_for_byte_range(*word.span())
        if node and "identifier" in node.type:
            lines, number = found[word[0].decode(errors="replace")], line(node)
            if lines[-1:] != [number]:
                lines.append(number)
    return found, _aliases(source)


_PER_FILE = PerFile(CODE, tuple[dict[str, list[int]], list[Alias]], lambda view: _read)


def _run(view: View) -> Facts[Names]:
    rows = [Names(path, *reading) for path, reading in view.readings(_PER_FILE).items()]
    return Facts(rows, [], freshness=uncovered([gap.file for gap in in_source(view.gaps)]))


PROBE = Probe("names", "code", _run, Names, per_file=_PER_FILE)

"""Renames, removes and adds the named arguments of a package's calls."""

import re
from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode

from codegenie.recipes import syntax
from codegenie.recipes.languages import PYTHON
from codegenie.recipes.model import OptionChange
from codegenie.recipes.policy import RewritePolicy, kind_of
from codegenie.recipes.resolve import SourceFile
from codegenie.recipes.rules import Placeholder, fill, is_loose, stands_for
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import Edit, NamedValue, parts, span

_COPIERS = ("dict", "Object.assign", "Object.freeze")
_CONTAINERS = {*syntax.MAPPINGS, "argument_list"}


def edits(source: SourceFile, option: OptionChange, placeholder: Placeholder, policy: RewritePolicy) -> Iterator[Edit]:
    """The edits for one option. A bold pass also guesses that a rename holds for the package's other functions."""
    placeholders = {name: placeholder(symbol) for name, symbol in option.uses.items()}
    package = Symbol.parse(option.of).package(source.language)
    is_rename = option.old and option.new and option.old != option.new
    for call in source.scopes.calls:
        listed, called, given = call.field("arguments"), source.called(call), syntax.positional(call)
        if not (listed and called):
            continue
        made: list[Edit] = []
        if stands_for(source, called, option.of):
            top = listed if option.argument is None else next(iter(given[option.argument :]), None)
            if option.old is None:
                made += _additions(source, option, listed, given, top, fill(option.value or "", placeholders, set()))
            elif top:
                made += _changes(source, option, top, placeholders)
        yield from made
        if not made and policy.bold and is_rename and called.package(source.language) == package:
            places = [listed] if option.argument is None else given
            guessed = [edit for place in places for edit in _changes(source, option, place, placeholders)]
            if guessed and policy.allows_guess(f"{option.old} {option.new}", called):
                yield from guessed


def container(source: SourceFile, node: SgNode) -> SgNode | None:
    found = node if node.kind() in _CONTAINERS else source.literal(node)
    return found if found and found.kind() in _CONTAINERS else None


def members(source: SourceFile, holder: SgNode, depth: int = 0) -> list[NamedValue]:
    """The entries of an object or a call, with those that are spread into it from elsewhere in the file."""
    spread = [parts(node)[0] for node in parts(holder) if node.kind() in ("spread_element", "dictionary_splat")]
    inner = [found for node in spread if depth < 5 and (found := container(source, node))]
    return [*syntax.entries(holder), *(entry for each in inner for entry in members(source, each, depth + 1))]


def _entries_at(source: SourceFile, top: SgNode, path: Sequence[str]) -> list[NamedValue]:
    holder = container(source, top)
    found = [entry for entry in members(source, holder) if entry.name == path[0]] if holder else []
    return [inner for entry in found for inner in _entries_at(source, entry.value, path[1:])] if path[1:] else found


def _changes(source: SourceFile, option: OptionChange, top: SgNode, placeholders: dict[str, str]) -> Iterator[Edit]:
    old, new = (option.old or "").split("."), (option.new or "").split(".")
    for entry in _entries_at(source, top, old):
        if _serves_others(source, entry.node, option):
            continue
        constant = source.literal(entry.value) or entry.value
        if option.when and syntax.plain(constant.text()) != syntax.plain(option.when):
            continue
        if not _is_of_its_kind(source, option, entry.value):
            continue
        if option.new is None:
            yield _removal(entry.node)
        elif old != new and _entries_at(source, top, new):
            continue
        elif old[:-1] == new[:-1] and option.value is None and entry.key != entry.value:
            yield syntax.replacing(entry.key, entry.key.text().replace(entry.name, new[-1], 1))
        elif entry.node.kind() != "method_definition":
            loose = {"VALUE"} if is_loose(entry.value) else set()
            value = fill(option.value or "$VALUE", {**placeholders, "VALUE": entry.value.text()}, loose)
            holder, rest = _deepest(source, top, new)
            depth = len(old) - 1
            if old[:-1] == new[:depth] and (len(rest) == len(new) - depth or old[-1] == new[depth]):
                yield syntax.replacing(entry.node, _entry_text(source, entry.node.parent(), new[depth:], value))
            elif holder:
                yield _removal(entry.node)
                yield _insertion(source, holder, _entry_text(source, holder, rest, value))


def _is_of_its_kind(source: SourceFile, option: OptionChange, value: SgNode) -> bool:
    """Whether a value is of the example's kind. That must be seen if it is wrapped or nested, not if only renamed."""
    if not option.kinds:
        return True
    if kind := kind_of(source, value):
        return kind in option.kinds
    return option.value is None and not (option.new or "").startswith(f"{option.old}.")


def _serves_others(source: SourceFile, entry: SgNode, option: OptionChange) -> bool:
    """Whether the object that holds this entry is also read for it, or given to something else."""
    holders, package = set(entry.ancestors()), Symbol.parse(option.of).package(source.language)
    for use in source.scopes.uses:
        if source.literal(use) not in holders or not (above := use.parent()):
            continue
        if above.kind() in ("subscript", "subscript_expression") or syntax.member(above):
            if (option.old or "").partition(".")[0] in syntax.words(above.text())[1:]:
                return True
        elif (call := syntax.nearest(use, syntax.CALLS)) and {use, above} & set(syntax.arguments(call)):
            called, name = source.called(call), (syntax.callee(call) or call).text()
            if not (called and called.package(source.language) == package) and name not in _COPIERS:
                return True
    return False


def _additions(
    source: SourceFile, option: OptionChange, listed: SgNode, given: list[SgNode], top: SgNode | None, value: str
) -> Iterator[Edit]:
    path = (option.new or "").split(".")
    if listed.kind() not in ("arguments", "argument_list") or (option.after is not None and len(given) > option.after):
        return
    if top is None:
        if len(given) == option.argument and not (given and given[-1].kind() in syntax.SPREADS):
            yield _insertion(source, listed, _mapping(source, path, value))
    elif top.kind() in syntax.FUNCTIONS:  # a callback comes after the options
        yield Edit(span(top)[0], span(top)[0], f"{_mapping(source, path, value)}, ")
    elif not _entries_at(source, top, path):
        holder, rest = _deepest(source, top, path)
        if holder:
            yield _insertion(source, holder, _entry_text(source, holder, rest, value))
        elif rest == path and not (source.language is PYTHON or source.literal(top) or top.kind() in syntax.SPREADS):
            yield syntax.replacing(top, f"{{ {_entry_text(source, None, path, value)}, ...{top.text()} }}")


def _deepest(source: SourceFile, top: SgNode, path: list[str]) -> tuple[SgNode | None, list[str]]:
    """The innermost container that exists on a path, and the rest of the path. It is None if it cannot be seen into."""
    found = _entries_at(source, top, path[:1]) if path[1:] else []
    return _deepest(source, found[0].value, path[1:]) if found else (container(source, top), path)


def _mapping(source: SourceFile, path: Sequence[str], value: str) -> str:
    inner = _entry_text(source, None, path, value)
    return f"{{{inner}}}" if source.language is PYTHON else f"{{ {inner} }}"


def _entry_text(source: SourceFile, holder: SgNode | None, path: Sequence[str], value: str) -> str:
    value = _mapping(source, path[1:], value) if path[1:] else value
    if holder and holder.kind() == "argument_list":
        return f"{path[0]}={value}"
    is_quoted = source.language is PYTHON or not re.fullmatch(r"[\w$]+", path[0])
    return f'"{path[0]}": {value}' if is_quoted else f"{path[0]}: {value}"


def _insertion(source: SourceFile, holder: SgNode, text: str) -> Edit:
    """An edit that adds an entry. It goes before any spread, which may then override it."""
    items = parts(holder)
    if not items:
        padding = " " if holder.kind() == "object" else ""
        return Edit(span(holder)[0] + 1, span(holder)[0] + 1, padding + text + padding)
    spread = next((item for item in items if item.kind() in ("spread_element", "dictionary_splat")), None)
    start, end = span(spread or items[-1])
    indent = syntax.indent_at(source.text, start)
    gap = " " if indent is None else syntax.newline_of(source.text) + indent
    return Edit(start, start, f"{text},{gap}") if spread else Edit(end, end, f",{gap}{text}")


def _removal(node: SgNode) -> Edit:
    holder = node.parent()
    assert holder
    items = parts(holder)
    at = items.index(node)
    if at + 1 < len(items):
        return Edit(span(node)[0], span(items[at + 1])[0], "")
    if at:
        return Edit(span(items[at - 1])[1], span(node)[1], "")
    return Edit(span(holder)[0] + 1, span(holder)[1] - 1, "")

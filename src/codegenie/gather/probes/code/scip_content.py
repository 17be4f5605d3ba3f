"""Compares what a SCIP document claims with the file as it is now."""

import re
from collections.abc import Iterator
from functools import cache

from codegenie.gather.probes.code.scip_format import ScipDocument
from codegenie.gather.probes.code.syntax import Node
from codegenie.gather.source import MAX_PARSED_BYTES, SourceText
from codegenie.repo.paths import JAVASCRIPT, PARSED

_UNITS = {"utf-8": 1, "utf-16-le": 2, "utf-32-le": 4}
_DECLARATIONS = {
    "function_declaration", "generator_function_declaration", "class_declaration", "abstract_class_declaration",
    "interface_declaration", "type_alias_declaration", "enum_declaration", "variable_declarator",
    "function_definition", "class_definition",
}  # fmt: skip
_WRAPPERS = {"export_statement", "lexical_declaration", "variable_declaration", "decorated_definition"}


def disagreement(document: ScipDocument, source: SourceText, tool: str) -> str | None:
    """The first sign that the document was made from another text."""
    if document.text:
        return None if SourceText(document.text, source.language).unmasked == source.unmasked else "its text differs"
    text = source.unmasked.decode()
    lines = re.split("[\n\r\u2028\u2029]", text) if tool == "scip-typescript" else text.split("\n")
    # Older indexers do not say how they count columns.
    encodings = [document.encoding] if document.encoding else ["utf-16-le", "utf-8", "utf-32-le"]
    signs = []
    for encoding in encodings[:1] if text.isascii() else encodings:
        if not (sign := next(_misplaced(document, lines, encoding, source.language, tool), None)):
            parseable = source.language in PARSED and len(source.raw) <= MAX_PARSED_BYTES
            same_lines = len(lines) == text.count("\n") + 1
            return next(_unindexed(document, source.tree), None) if parseable and same_lines else None
        signs.append(sign)
    return signs[0]


def _misplaced(document: ScipDocument, lines: list[str], encoding: str, language: str, tool: str) -> Iterator[str]:
    """Signs that the document's ranges do not fit the file's lines."""

    @cache
    def columns(number: int) -> dict[int, int]:
        """The place in the text of each column."""
        found, column = {0: 0}, 0
        for place, character in enumerate(lines[number], 1):
            column += len(character.encode(encoding)) // _UNITS[encoding]
            found[column] = place
        return found

    def place(number: int, column: int) -> int | None:
        if number >= len(lines):
            return None
        if lines[number].isascii():
            return column if column <= len(lines[number]) else None
        return columns(number).get(column)

    named = cache(_name)
    aliases: dict[tuple[str, str], int] = {}
    for symbol, (number, column, last, end_column), defines, enclosing in document.occurrences:
        start, end = place(number, column), place(last, end_column)
        if start is None or end is None:
            yield f"line {number + 1} is shorter than it was"
            continue
        if enclosing:
            close = place(*enclosing[2:])
            is_file = tool == "scip-typescript" and (number, column, last, end_column) == (0, 0, 0, 0)
            if close is None or (is_file and (enclosing[2], close) != (len(lines) - 1, len(lines[-1]))):
                yield f"{'the file' if is_file else f'the definition at line {number + 1}'} ends elsewhere"
        if number != last or start == end:
            continue
        line, name = lines[number], named(symbol)
        word = line[start:end]
        if language in JAVASCRIPT and not _is_token(line, start, end):
            yield f"a name at line {number + 1} has moved"
        elif name and name != word and word.isidentifier() and language in PARSED and not defines:
            # A module may export a thing under any name, and scip-python may give an attribute its owner's symbol.
            is_loose = language == "Python" or symbol.rpartition(name)[0].endswith("/")
            if not (is_loose and line[start - 1 : start] == "."):
                aliases.setdefault((name, word), number)
        elif name and defines and name not in (word, word.strip("'\"#")):
            yield f"a definition at line {number + 1} has another name, or has moved"
    if aliases:
        text = "\n".join(lines)
        given, imports = _given_names(text), _import_lines(text)
        strange = (number for (_, word), number in aliases.items() if word not in given and number not in imports)
        yield from (f"line {number + 1} names something else" for number in strange)


def _is_token(line: str, start: int, end: int) -> bool:
    word, before, after = line[start:end], line[start - 1 : start], line[end : end + 1]
    if word[0] in "'\"`":
        return len(word) > 1 and word[-1] == word[0]
    is_name = word.lstrip("#").replace("$", "_").replace("-", "_").replace("\\", "_").isidentifier()
    return is_name and not any(edge.isalnum() or edge in ("_", "$") for edge in (before, after))


def _name(symbol: str) -> str:
    """The name of a symbol's type, function, variable or parameter. Empty if the symbol does not spell it out."""
    backwards = re.match(r"(?:\.\)[\w+$-]*\(|[#.)\]])([\w$]+)[ /#.:(\[]", symbol[:-400:-1])
    return backwards[1][::-1] if backwards and not symbol.startswith("local ") else ""


def _given_names(text: str) -> set[str]:
    """The names in a file that may stand for a symbol of another name."""
    patterns = (
        r"\b(?:as|import|import type|new)\s+([\w$]+)",
        r"(?<![\w$])([\w$]+)\s*=\s*(?:require|module\.exports|exports)\b",
        r":\s*([\w$]+)\s*[,}]",
    )
    return {name for pattern in patterns for name in re.findall(pattern, text)} | {"default", "exports", "module"}


def _import_lines(text: str) -> set[int]:
    """The lines of imports and exports, where a symbol may have been renamed on its way."""
    found: set[int] = set()
    number = counted = 0
    for match in re.finditer(r"\b(?:im|ex)port\b[\w$, ]{0,80}(?:\{[^{}]*\}|\([^()]*\)|$)|\brequire\(", text, re.M):
        number, counted = number + text.count("\n", counted, match.start()), match.start()
        found.update(range(number, number + match[0].count("\n") + 1))
    return found


def _unindexed(document: ScipDocument, tree: Node) -> Iterator[str]:
    """Top-level definitions that the document lacks, or that end on another line."""
    if tree.has_error:
        return
    mentioned = {each.at[0] for each in document.occurrences if each.at[1::2] != (0, 0)}
    ends: dict[int, set[int]] = {}
    for each in document.occurrences:
        if each.defines and each.enclosing and each.at[1::2] != (0, 0):
            ends.setdefault(each.at[0], set()).add(each.enclosing[2])
    for node in _declarations(tree):
        if (name := node.child_by_field_name("name")) and name.type.endswith("identifier"):
            number = name.start_point[0]
            if number not in mentioned:
                yield f"the definition at line {number + 1} is new"
            elif number in ends and node.type != "variable_declarator" and _last_line(node) not in ends[number]:
                yield f"the definition at line {number + 1} ends elsewhere"


def _declarations(parent: Node) -> Iterator[Node]:
    for node in parent.named_children:
        if node.type in _WRAPPERS:
            yield from _declarations(node)
        elif node.type in _DECLARATIONS:
            yield node


def _last_line(node: Node) -> int:
    """The last line of a definition's code. The grammar counts a comment after a Python block as a part of it."""
    while code := [child for child in node.children if child.type != "comment" and child.end_byte > child.start_byte]:
        node = code[-1]
    return node.end_point[0]

"""Finds places in a syntax tree by searching the text first, which is far quicker than visiting every node."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from codegenie.gather.contract import PerFile, Select
from codegenie.gather.source import SourceText
from codegenie.repo.paths import PARSED

if TYPE_CHECKING:
    import tree_sitter

Node: TypeAlias = "tree_sitter.Node"
Item = TypeVar("Item")
CODE, NEEDS = Select(languages=PARSED), "JavaScript, TypeScript or Python file"

_STRINGS = ("string", "template_string")
_INTERPOLATIONS = ("template_substitution", "interpolation")


def per_file(
    shape: type[list[Item]],
    javascript: Callable[[SourceText], Iterator[Item]],
    python: Callable[[SourceText], Iterator[Item]],
) -> PerFile[list[Item]]:
    """A PerFile that reads code with the function for its language. Items are tuples that start with their line."""

    def read(source: SourceText) -> list[Item]:
        found = list((python if source.language == "Python" else javascript)(source))
        return sorted(dict.fromkeys(found), key=lambda item: item[0]) if len(found) > 1 else found  # type: ignore[index]

    return PerFile(CODE, shape, lambda view: read, needs=NEEDS)


@cache
def _pattern(word: str, then: str) -> re.Pattern[bytes]:
    # With the word first, the search runs at the speed of a plain one.
    return re.compile(rf"{word}(?<![\w$]{word})(?![\w$])(?={then})".encode())


def words(source: SourceText, word: str, then: str = "") -> Iterator[Node]:
    """Each token that is this word and is followed by `then`. A word in a comment or a string is no token."""
    for match in _pattern(word, then).finditer(source.data):
        node = source.tree.descendant_for_byte_range(*match.span())
        if node and node.byte_range == match.span() and not node.type.startswith("string"):
            yield node


def calls(source: SourceText, name: str) -> Iterator[tuple[Node, str]]:
    """Each call of a function or method of this name, and the text of what it is called on."""
    for node in words(source, name, r"\s*\("):
        callee, owner = node, ""
        if (parent := node.parent) and parent.type in ("member_expression", "attribute"):
            callee, owner = parent, text(parent.child_by_field_name("object"))
        if (call := callee.parent) and call.type in ("call_expression", "call", "new_expression"):
            yield call, owner


def arguments(call: Node) -> list[Node]:
    given = call.child_by_field_name("arguments")
    return [node for node in given.named_children if node.type != "comment"] if given else []


def argument(call: Node, number: int = 0) -> "Node | None":
    return next(iter(arguments(call)[number:]), None)


def first_child(node: Node) -> "Node | None":
    return node.named_child(0) if node.named_child_count else None


def text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line(node: Node) -> int:
    return node.start_point[0] + 1


def literal(node: "Node | None") -> str | None:
    """The value of a string that has nothing computed in it."""
    if node is None or node.type not in _STRINGS:
        return None
    written = text(node)
    if "{" in written and any(child.type in _INTERPOLATIONS for child in node.children):
        return None
    if written[0] not in "\"'`" or written[:3] in ('"""', "'''"):
        return "".join(text(child) for child in node.children if child.type == "string_content")
    return written[1:-1]

"""Source files as ast-grep trees, with one vocabulary for JavaScript, TypeScript and Python."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ast_grep_py import SgNode, SgRoot

NAMES = {"identifier", "type_identifier", "shorthand_property_identifier"}
CALLS = {"call", "call_expression", "new_expression"}
DECLARATIONS = {"lexical_declaration", "variable_declaration"}
MAPPINGS = {"object", "dictionary"}
SPREADS = {"spread_element", "list_splat", "dictionary_splat"}
FUNCTIONS = {
    "function_declaration", "function_expression", "arrow_function", "method_definition", "generator_function",
    "generator_function_declaration", "function_definition", "lambda",
}  # fmt: skip
CLASSES = {"class_declaration", "abstract_class_declaration", "class", "class_definition"}
WRAPPERS = {
    "parenthesized_expression", "await", "await_expression", "as_expression", "non_null_expression",
    "satisfies_expression",
}  # fmt: skip
RESERVED = {
    "await", "break", "case", "catch", "class", "const", "continue", "debugger", "default", "delete", "do", "else",
    "enum", "export", "extends", "false", "finally", "for", "function", "if", "import", "in", "instanceof", "let",
    "new", "null", "return", "static", "super", "switch", "this", "throw", "true", "try", "typeof", "var", "void",
    "while", "with", "yield",
}  # fmt: skip
"""The words that can name a JavaScript export, and no variable."""
STRAY_BYTE = re.compile("[\udc80-\udcff]")
NOTHING = {"none", "null", "undefined"}
_SCALARS = {"number", "integer", "float", "true", "false", *NOTHING}
_TEXTS = {"string", "template_string", "concatenated_string", "regex"}
ValueKind = Literal["text", "number", "boolean", "list", "mapping", "function"]
_SORTS: dict[ValueKind, set[str]] = {
    "text": _TEXTS,
    "number": {"number", "integer", "float"},
    "boolean": {"true", "false"},
    "list": {"array", "list", "tuple"},
    "mapping": MAPPINGS,
    "function": FUNCTIONS,
}
_MEMBERS = {
    "member_expression": ("object", "property"),
    "nested_identifier": ("object", "property"),
    "nested_type_identifier": ("module", "name"),
    "attribute": ("object", "attribute"),
}


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def parse(text: str, grammar: str) -> SgNode:
    """Parses a file. A byte that is not UTF-8 is read as U+FFFD, so positions are those of `text`."""
    return SgRoot(STRAY_BYTE.sub("\ufffd", text), grammar).root()


def errors(root: SgNode) -> int:
    """Counts the syntax errors, and the tokens of no width that the parser made up to recover from one."""
    return sum(node.kind() == "ERROR" or (not node.text() and node != root) for node in walk(root))


def span(node: SgNode) -> tuple[int, int]:
    found = node.range()
    return found.start.index, found.end.index


def replacing(node: SgNode, text: str) -> Edit:
    return Edit(*span(node), text)


def splice(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]`, with the edits that lie in it made. Of two that overlap, the outer one is made."""
    end = len(text) if end is None else end
    pieces = []
    for edit in sorted(dict.fromkeys(edits), key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if start <= edit.start and edit.end <= end:
            pieces += [text[start : edit.start], edit.text]
            start = edit.end
    return "".join([*pieces, text[start:end]])


def walk(node: SgNode) -> Iterator[SgNode]:
    """Every node under this one, in the order of the text, each before its children."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += node.children()[::-1]


def parts(node: SgNode | None) -> list[SgNode]:
    return [child for child in node.children() if child.is_named() and child.kind() != "comment"] if node else []


def nearest(node: SgNode, kinds: Iterable[str]) -> SgNode | None:
    return next((above for above in node.ancestors() if above.kind() in kinds), None)


def bare(node: SgNode) -> SgNode:
    """An expression without the parentheses, casts and `await` around it."""
    while node.kind() in WRAPPERS and (inner := parts(node)):
        node = inner[0]
    return node


def string_value(node: SgNode | None) -> str | None:
    found = node and node.kind() in ("string", "template_string") and re.fullmatch(r"([\"'`])([^\\{]*)\1", node.text())
    return found[2] if found else None


def is_literal(node: SgNode) -> bool:
    if node.kind() in ("array", "list", "tuple"):
        return all(map(is_literal, parts(node)))
    if node.kind() in _TEXTS:
        return not any(inner.kind() in ("interpolation", "template_substitution") for inner in walk(node))
    return node.kind() in _SCALARS


def sort_of(node: SgNode) -> ValueKind | None:
    """What kind of value an expression writes out."""
    return next((sort for sort, kinds in _SORTS.items() if node.kind() in kinds), None)


def plain(text: str) -> str:
    """Code in a form for comparing, whatever its quotes, spaces and trailing commas."""
    return re.sub(r",(?=[])}])", "", re.sub(r"\s+", "", text)).replace('"', "'")


def member(node: SgNode) -> tuple[SgNode, str] | None:
    """The owner and the name of a member access: `a.b`, or JavaScript's `a['b']`."""
    if fields := _MEMBERS.get(node.kind()):
        owner, name = node.field(fields[0]), node.field(fields[1])
        return (owner, name.text()) if owner and name else None
    if node.kind() == "subscript_expression" and (owner := node.field("object")):
        key = string_value(node.field("index"))
        return (owner, key) if key and key.isidentifier() else None
    return None


def callee(node: SgNode) -> SgNode | None:
    return node.field("function") or node.field("constructor") if node.kind() in CALLS else None


def arguments(call: SgNode) -> list[SgNode]:
    listed = call.field("arguments")
    return [listed] if listed and listed.kind() not in ("arguments", "argument_list") else parts(listed)


def positional(call: SgNode) -> list[SgNode]:
    return [node for node in arguments(call) if node.kind() not in ("keyword_argument", "dictionary_splat")]


def parameter_name(node: SgNode) -> SgNode:
    """A parameter's name or pattern, without its type and default."""
    name = node.field("pattern") or node.field("name") or node.field("left")
    return name or (parts(node)[0] if node.kind() == "typed_parameter" else node)


class NamedValue(NamedTuple):
    """A keyword argument, or a member of an object or dictionary."""

    node: SgNode
    key: SgNode
    value: SgNode

    @property
    def name(self) -> str:
        return string_value(self.key) or self.key.text()


def entries(container: SgNode) -> Iterator[NamedValue]:
    for node in parts(container):
        if node.kind() == "shorthand_property_identifier":
            yield NamedValue(node, node, node)
        elif node.kind() == "method_definition" and (key := node.field("name")):
            yield NamedValue(node, key, node)
        elif node.kind() in ("pair", "keyword_argument"):
            key, value = node.field("key") or node.field("name"), node.field("value")
            if key and value and (container.kind() != "dictionary" or string_value(key)):
                yield NamedValue(node, key, value)


def indent_at(text: str, index: int) -> str | None:
    """The spaces before this place, if there is nothing else on its line so far."""
    before = text[text.rfind("\n", 0, index) + 1 : index]
    return None if before.strip() else before


def newline_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text)

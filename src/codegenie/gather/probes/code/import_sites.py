"""The imports of one file, as they are written."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from codegenie.gather.probes.code import syntax
from codegenie.gather.probes.code.syntax import argument, calls, line, literal, text, words
from codegenie.gather.source import SourceText

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["static", "type", "dynamic", "require", "resolve"]
Site = tuple[int, str, Kind, tuple[str, ...]]
"""A line, a specifier, how it is imported, and the names that Python takes from it, which may be modules."""

_IN_TYPES = ("type_query", "type_annotation", "type_arguments", "type_alias_declaration", "generic_type", "union_type")


def _javascript(source: SourceText) -> Iterator[Site]:
    data, typed = source.data, source.language != "JavaScript"
    for word in words(source, "from", r"\s*['\"]"):
        statement = word.parent
        if statement and (specifier := literal(word.next_named_sibling)):
            is_type = typed and data[statement.start_byte + 6 :][:7].lstrip().startswith((b"type ", b"type{"))
            yield line(statement if statement.type != "ERROR" else word), specifier, "type" if is_type else "static", ()
    for word in words(source, "import", r"\s*['\"]"):
        if specifier := literal(word.next_named_sibling):
            yield line(word), specifier, "static", ()
    for word in words(source, "import", r"\s*\("):
        call = word.parent if word.type == "import" and word.is_named else word.parent and word.parent.parent
        if call and (specifier := literal(argument(call))):
            yield line(call), specifier, "type" if typed and _is_in_type(call) else "dynamic", ()
    for word in words(source, "require", r"\s*\(|\.resolve\("):
        if word.type == "property_identifier" or not (call := word.parent):
            continue
        if call.type == "import_require_clause":
            yield line(word), literal(call.child_by_field_name("source")) or "", "require", ()
        elif call.type == "call_expression" and (specifier := literal(argument(call))):
            yield line(word), specifier, "require", ()
        elif call.type == "member_expression" and call.parent and (specifier := literal(argument(call.parent))):
            yield line(word), specifier, "resolve", ()


def _is_in_type(call: "Node") -> bool:
    outer = call.parent
    while outer and outer.type == "member_expression":
        outer = outer.parent
    return bool(outer and outer.type in _IN_TYPES)


def _python(source: SourceText) -> Iterator[Site]:
    has_typing_only = b"TYPE_CHECKING" in source.data
    for word in words(source, "import"):
        if not (statement := word.parent):
            continue
        kind: Kind = "type" if has_typing_only and _is_typing_only(statement) else "static"
        names = tuple(
            _dotted(name.child_by_field_name("name") or name) for name in statement.children_by_field_name("name")
        )
        if statement.type == "import_statement":
            yield from ((line(statement), name, kind, ()) for name in names)
        elif statement.type == "future_import_statement":
            yield line(statement), "__future__", kind, ()
        elif statement.type == "import_from_statement":
            yield line(statement), _dotted(statement.child_by_field_name("module_name")), kind, names
    for function in ("import_module", "__import__"):
        for call, _ in calls(source, function):
            if name := literal(argument(call)):
                yield line(call), name, "dynamic", ()


def _dotted(node: "Node | None") -> str:
    return "".join(text(node).replace("\\", "").split())


def _is_typing_only(node: "Node") -> bool:
    while (parent := node.parent) is not None:
        is_first_branch = parent.type == "if_statement" and node.type == "block"
        if is_first_branch and text(parent.child_by_field_name("condition")).rpartition(".")[2] == "TYPE_CHECKING":
            return True
        node = parent
    return False


PER_FILE = syntax.per_file(list[Site], _javascript, _python)

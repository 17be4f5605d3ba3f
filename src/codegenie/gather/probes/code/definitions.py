"""The functions, classes, methods, types and variables that each module defines at its top level."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from codegenie.gather.contract import PerFile, Probe, View
from codegenie.gather.probes.code.syntax import CODE, NEEDS, Node, first_child, line, text
from codegenie.gather.records import Facts, Gap, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, plural, tally, with_details
from codegenie.repo.paths import role_of

Kind = Literal["function", "class", "method", "interface", "type", "enum", "namespace", "variable"]

_DECLARATIONS: dict[str, Kind] = {
    "function_declaration": "function", "generator_function_declaration": "function", "function_signature": "function",
    "class_declaration": "class", "abstract_class_declaration": "class", "interface_declaration": "interface",
    "type_alias_declaration": "type", "enum_declaration": "enum", "internal_module": "namespace", "module": "namespace",
}  # fmt: skip
_VALUES: dict[str, Kind] = {
    "arrow_function": "function", "function_expression": "function", "generator_function": "function", "class": "class",
}  # fmt: skip
_METHODS = ("method_definition", "method_signature", "abstract_method_signature")
_PYTHON_BLOCKS = {
    "if_statement", "elif_clause", "else_clause", "try_statement", "except_clause", "finally_clause", "block",
    "with_statement",
}  # fmt: skip
_LONGEST_NAME, _DEEPEST = 200, 20


class Definition(Record, frozen=True):
    file: str
    line: int
    end_line: int
    name: str  # a method's is `Class.method`
    kind: Kind
    exported: bool = False


class Totals(Record, frozen=True):
    in_source: dict[str, int]


class _Defined(NamedTuple):
    line: int
    end_line: int
    name: str
    kind: Kind
    exported: bool


def _defined(node: Node, name: str, kind: Kind, exported: bool) -> _Defined:
    return _Defined(node.start_point[0] + 1, node.end_point[0] + 1, name, kind, exported)


def _named(node: Node, name: str, kind: Kind, exported: bool, value: "Node | None" = None) -> Iterator[_Defined]:
    yield _defined(node, name, kind, exported)
    if kind != "class" or not (body := (value or node).child_by_field_name("body")):
        return
    for member in body.named_children:
        own = member.child_by_field_name("name") or member.child_by_field_name("property")
        held = member.child_by_field_name("value")
        if own and (member.type in _METHODS or (held and held.type in _VALUES)):
            yield _defined(member, f"{name}.{text(own)}", "method", False)


def _statement(node: Node, exported: bool, public: set[str]) -> Iterator[_Defined]:
    """What a top-level statement defines. `public` collects the names that are exported separately."""
    kind = node.type
    if kind == "expression_statement":
        inner = first_child(node)
        if inner and inner.type == "assignment_expression":
            yield from _assignment(inner, public)
        elif inner and inner.type == "internal_module":
            yield from _statement(inner, exported, public)
    elif kind in ("lexical_declaration", "variable_declaration"):
        for declarator in node.named_children:
            name, value = declarator.child_by_field_name("name"), declarator.child_by_field_name("value")
            if name is None or (value and (value.text or b"").startswith(b"require(")):
                continue
            if name.type == "identifier":
                held = _VALUES.get(value.type, "variable") if value else "variable"
                yield from _named(declarator, text(name), held, exported, value)
            elif exported:
                bound = (each.child_by_field_name("value") or each for each in name.named_children)
                yield from (_defined(each, text(each), "variable", True) for each in bound if "identifier" in each.type)
    elif kind in _DECLARATIONS:
        yield from _named(node, text(node.child_by_field_name("name")).strip("'\""), _DECLARATIONS[kind], exported)
    elif kind == "ambient_declaration":
        for inner in node.named_children:
            yield from _statement(inner, exported, public)
    elif kind == "export_statement":
        if declaration := node.child_by_field_name("declaration"):
            yield from _statement(declaration, True, public)
        elif (value := node.child_by_field_name("value")) and value.type != "identifier":
            yield from _named(value, "default", _VALUES.get(value.type, "variable"), True)
        elif not node.child_by_field_name("source"):
            for part in node.named_children:
                names = [each.child_by_field_name("name") for each in part.named_children]
                public.update(map(text, names or [part]))


def _assignment(node: Node, public: set[str]) -> Iterator[_Defined]:
    """What an assignment defines: CommonJS exports, and methods that are added to an object or a prototype."""
    targets, value = [], node
    while value.type == "assignment_expression" and (right := value.child_by_field_name("right")):
        targets.append(text(value.child_by_field_name("left")).replace("module.exports", "exports"))
        value = right
    kind = _VALUES.get(value.type)
    for target in targets:
        owner, _, name = target.replace(".prototype.", ".").rpartition(".")
        if target == "exports" and kind:
            yield from _named(node, text(value.child_by_field_name("name")) or "default", kind, True, value)
        elif target == "exports" and value.type == "object":
            for member in value.named_children:
                held, key = member.child_by_field_name("value") or member, first_child(member)
                if held.type in _VALUES or held.type == "method_definition":
                    yield _defined(member, text(key).strip("'\""), _VALUES.get(held.type, "function"), True)
                elif "identifier" in held.type:
                    public.add(text(held))
        elif "exports" in (target, owner) and value.type == "identifier":
            public.add(text(value))
        elif owner == "exports":
            yield from _named(node, name, kind or "variable", True, value)
        elif owner and kind == "function" and "[" not in target and "(" not in target:
            yield _defined(node, f"{owner}.{name}", "method", False)


def _javascript(root: Node) -> list[_Defined]:
    public: set[str] = set()
    found = [each for node in root.named_children for each in _statement(node, False, public)]
    return [each._replace(exported=True) if each.name in public else each for each in found] if public else found


def _python(block: Node, owner: str = "", depth: int = 0) -> Iterator[_Defined]:
    """What a block defines. A name without a leading underscore counts as exported."""
    if depth >= _DEEPEST:
        return
    for node in block.named_children:
        node = node.child_by_field_name("definition") or node
        if node.type in ("function_definition", "class_definition"):
            name, is_class = text(node.child_by_field_name("name")), node.type == "class_definition"
            kind: Kind = "method" if owner else "function"
            yield _defined(node, owner + name, "class" if is_class else kind, not owner and not name.startswith("_"))
            if is_class and (body := node.child_by_field_name("body")):
                yield from _python(body, f"{owner}{name}.", depth + 1)
        elif node.type in _PYTHON_BLOCKS and b"__main__" not in (node.text or b"")[:40]:
            yield from _python(node, owner, depth + 1)
        elif not owner and node.type in ("expression_statement", "type_alias_statement"):
            is_alias = node.type == "type_alias_statement"
            inner = node if is_alias else first_child(node)
            left = inner.child_by_field_name("left") if inner and (is_alias or inner.type == "assignment") else None
            for target in left.named_children if left and left.type in ("pattern_list", "tuple_pattern") else [left]:
                if (name := text(target).partition("[")[0] if is_alias else text(target)).isidentifier():
                    yield _defined(node, name, "type" if is_alias else "variable", not name.startswith("_"))


def _first_error(node: Node) -> int:
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return line(node)


def _read(source: SourceText) -> tuple[list[_Defined], int] | None:
    """A file's definitions, and the line of its first syntax error or 0."""
    root = source.tree
    found = _python(root) if source.language == "Python" else _javascript(root)
    kept = [each for each in found if 0 < len(each.name) <= _LONGEST_NAME]
    return (kept, _first_error(root) if root.has_error else 0) if kept or root.has_error else None


_PER_FILE = PerFile(CODE, tuple[list[_Defined], int], lambda view: _read, needs=NEEDS)


def _run(view: View) -> Facts[Definition]:
    readings = view.readings(_PER_FILE)
    rows = [Definition(path, *each) for path, (found, _) in readings.items() for each in found]
    gaps = [
        Gap(path, f"the grammar does not accept line {error}, so facts near it may be missing")
        for path, (_, error) in readings.items()
        if error
    ]
    kinds = tally(each.kind for path, (found, _) in readings.items() if role_of(path) == "source" for each in found)
    own = sum(kinds.values())
    parts = joined((plural(count, kind, "classes" if kind == "class" else "") for kind, count in kinds.items()), 8)
    rest = f" Tests, examples and vendored code have {len(rows) - own:,} more." if len(rows) > own else ""
    headline = with_details(f"{plural(own, 'definition')} in the source", parts)
    return Facts(rows, [f"{headline}.{rest}"], Totals(kinds), gaps=gaps)


PROBE = Probe("definitions", "code", _run, Definition, Totals, per_file=_PER_FILE)

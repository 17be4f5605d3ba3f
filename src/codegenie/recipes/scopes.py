"""Where each name in a file is declared, and what is assigned to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ast_grep_py import SgNode

from codegenie.recipes import imports, syntax
from codegenie.recipes.imports import ImportedName, Statement
from codegenie.recipes.languages import PYTHON, Language
from codegenie.recipes.syntax import CLASSES, FUNCTIONS, nearest, parts

_COMPREHENSIONS = {"list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression"}
_PYTHON_SCOPES = FUNCTIONS | CLASSES | _COMPREHENSIONS
_BLOCKS = FUNCTIONS | {"statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body"}
_DECLARED = {"identifier", "shorthand_property_identifier_pattern"}


@dataclass(eq=False)
class Variable:
    imported: list[tuple[Statement, ImportedName]] = field(default_factory=list)
    values: list[tuple[SgNode, tuple[str, ...]]] = field(default_factory=list)  # each with the members taken from it
    types: list[SgNode] = field(default_factory=list)
    parameter: tuple[SgNode, int] | None = None
    opaque: bool = False  # it is also given something that cannot be followed


class Scopes:
    def __init__(self, root: SgNode, language: Language) -> None:
        self.root, self._language = root, language
        self.statements: list[Statement] = []
        self.uses: list[SgNode] = []
        self.calls: list[SgNode] = []
        self.keys: list[tuple[SgNode, SgNode]] = []
        """Each key of an object pattern, with the value that it is taken from."""
        self.fields: dict[tuple[SgNode, str], Variable] = defaultdict(Variable)  # by class
        self.assigned: list[tuple[SgNode, SgNode]] = []
        self._tables: dict[SgNode, dict[str, Variable]] = defaultdict(dict)
        self._sites: set[SgNode] = set()
        self._outer: set[tuple[SgNode, str]] = set()
        stack = [root]
        while stack:
            node = stack.pop()
            if statement := imports.read(node, language):
                self._import(statement)
            elif node.is_named() and node.kind() not in ("import_statement", "import_from_statement"):
                self._visit(node)
                stack += node.children()[::-1]
        for target, value in self.assigned:
            self._assign(target, value)

    def find(self, node: SgNode, name: str) -> Variable | None:
        """The variable that a name stands for at a node."""
        inside_function = False
        for scope in node.ancestors():
            hidden = self._language is PYTHON and inside_function and scope.kind() in CLASSES
            if not hidden and name in self._tables.get(scope, ()):
                return self._tables[scope][name]
            inside_function |= scope.kind() in FUNCTIONS
        return None

    def top(self, name: str) -> Variable | None:
        return self._tables[self.root].get(name)

    def declares(self, name: str) -> bool:
        return any(name in table for table in self._tables.values())

    def owner(self, node: SgNode) -> SgNode | None:
        """The enclosing class, if the node is `this` or `self`."""
        return nearest(node, CLASSES) if node.text() in self._language.self_names else None

    def scope_of(self, node: SgNode, hoisted: bool = False) -> SgNode:
        blocks = FUNCTIONS if hoisted else _BLOCKS
        return nearest(node, _PYTHON_SCOPES if self._language is PYTHON else blocks) or self.root

    def _variable(self, scope: SgNode, name: str) -> Variable:
        return self._tables[self.root if (scope, name) in self._outer else scope].setdefault(name, Variable())

    def _import(self, statement: Statement) -> None:
        self.statements.append(statement)
        declaration = statement.node.parent()
        scope = self.scope_of(statement.node, bool(declaration and declaration.kind() == "variable_declaration"))
        for name in () if statement.form.startswith("export") else statement.names:
            self._variable(scope, name.local.partition(".")[0]).imported.append((statement, name))

    def _visit(self, node: SgNode) -> None:
        kind = node.kind()
        if (kind in syntax.NAMES or kind == "this") and node not in self._sites:
            self.uses.append(node)
        elif kind in syntax.CALLS:
            self.calls.append(node)
        elif kind in FUNCTIONS or kind in CLASSES:
            self._definition(node)
        elif kind in ("attribute", "keyword_argument", "export_specifier", "nested_type_identifier"):
            label = node.field("attribute") or node.field("alias" if kind == "export_specifier" else "name")
            self._sites.update([label] if label else [])
        elif kind in ("global_statement", "nonlocal_statement"):
            self._sites.update(parts(node))
            self._outer.update((self.scope_of(node), name.text()) for name in parts(node) if kind == "global_statement")
        elif kind == "variable_declarator":
            declaration = node.parent()
            scope = self.scope_of(node, bool(declaration and declaration.kind() == "variable_declaration"))
            self._declare(scope, node.field("name"), node.field("value"), node.field("type"))
        elif kind in ("assignment", "assignment_expression", "named_expression"):
            target, value = node.field("left") or node.field("name"), node.field("right") or node.field("value")
            if self._language is PYTHON and target and not syntax.member(target):
                self._declare(self.scope_of(node), target, value, node.field("type"))
            elif target and value:
                self.assigned.append((target, value))
        elif kind in ("field_definition", "public_field_definition") and (owner := nearest(node, CLASSES)):
            name = node.field("property") or node.field("name")
            _give(self.fields[owner, name.text() if name else ""], node.field("value"), node.field("type"))
        elif kind == "as_pattern" and (alias := node.field("alias")) and parts(alias):
            entered = parts(node)[0] if (above := node.parent()) and above.kind() == "with_item" else None
            self._declare(self.scope_of(node), parts(alias)[0], entered, None, opaque=not entered)
        elif kind in ("for_statement", "for_in_statement", "for_in_clause", "catch_clause"):
            target = node.field("left") or node.field("parameter")
            self._declare(self.scope_of(node) if self._language is PYTHON else node, target, None, None, opaque=True)

    def _definition(self, node: SgNode) -> None:
        if (name := node.field("name")) and node.kind() != "method_definition":
            self._sites.add(name)
            self._variable(self.scope_of(node), name.text()).values.append((node, ()))
        elif name and (owner := nearest(node, CLASSES)):
            self.fields[owner, name.text()].values.append((node, ()))
        single = node.field("parameter")
        for index, parameter in enumerate([single] if single else parts(node.field("parameters"))):
            target = syntax.parameter_name(parameter)
            default = parameter.field("value") or parameter.field("right")
            self._declare(node, target, default, parameter.field("type"), opaque=target.kind() != "identifier")
            if target.kind() == "identifier":
                variable = self._variable(node, target.text())
                variable.parameter = node, index
                is_field = any(child.kind() in ("accessibility_modifier", "readonly") for child in parameter.children())
                if is_field and (owner := nearest(node, CLASSES)):
                    self.fields[owner, target.text()] = variable

    def _declare(
        self, scope: SgNode, target: SgNode | None, value: SgNode | None, type: SgNode | None, opaque: bool = False
    ) -> None:
        for name, path in _targets(target, ()) if target else ():
            self._sites.add(name)
            variable = self._variable(scope, name.text())
            variable.opaque |= opaque or path is None
            if path == ():
                _give(variable, value, type)
            elif path and value:
                variable.values.append((value, path))
        if target and value and target.kind() == "object_pattern":
            self.keys += [(item.field("key") or item, value) for item in parts(target)]

    def _assign(self, target: SgNode, value: SgNode) -> None:
        if target.kind() == "identifier" and (variable := self.find(target, target.text())):
            self._sites.add(target)
            variable.values.append((value, ()))
        elif (found := syntax.member(target)) and (owner := self.owner(found[0])):
            self.fields[owner, found[1]].values.append((value, ()))

    def field(self, owner: SgNode, name: str) -> Variable | None:
        return self.fields.get((owner, name)) or self._tables.get(owner, {}).get(name)

    def is_site(self, node: SgNode) -> bool:
        """Whether a name is declared or assigned at this node, and not used."""
        return node in self._sites


def _give(variable: Variable, value: SgNode | None, type: SgNode | None) -> None:
    if value:
        variable.values.append((value, ()))
    variable.types += parts(type)[:1]


def _targets(node: SgNode, path: tuple[str, ...] | None) -> Iterator[tuple[SgNode, tuple[str, ...] | None]]:
    """The names in a pattern, each with the members that lead to it, where those are known."""
    kind = node.kind()
    if kind in _DECLARED:
        yield node, path
    elif kind == "object_pattern":
        for item in parts(node):
            key = item.field("key") or item.field("left") or item
            inner = item.field("value") or item.field("left") or item
            yield from _targets(inner, None if path is None or not key.text().isidentifier() else (*path, key.text()))
    elif kind == "assignment_pattern":
        yield from _targets(parts(node)[0], path)
    elif kind.endswith("_pattern") or kind in ("pattern_list", "tuple", "list"):
        for item in parts(node):
            yield from _targets(item, None)

"""Finds which expressions in a project's files stand for something of a package."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode

from codegenie.recipes import imports, syntax
from codegenie.recipes.imports import ImportedName, Statement
from codegenie.recipes.languages import LANGUAGES, PYTHON, grammar_of
from codegenie.recipes.scopes import Scopes, Variable
from codegenie.recipes.symbols import CALLED, Symbol, starts
from codegenie.recipes.syntax import CLASSES, FUNCTIONS, parts
from codegenie.repo.paths import upwards

_SUFFIXES = (".js", ".ts", ".mjs", ".cjs", ".jsx", ".tsx", ".mts", ".cts")
_OF_ANY_FUNCTION = ("call", "apply", "bind")
_DEEPEST = 40


@dataclass(frozen=True)
class OwnValue:
    """A module, function, class, instance or literal of the project's own. A module's node is its root."""

    source: "SourceFile"
    node: SgNode
    instance: bool = False


Value = Symbol | OwnValue | None


@dataclass(frozen=True)
class Reference:
    """An expression that is `root` and then the members in `tail`."""

    node: SgNode
    root: SgNode
    base: Symbol  # what `root` stands for
    tail: tuple[str, ...]
    via: tuple[Statement, ImportedName] | None  # if `root` is an imported name

    @property
    def symbol(self) -> Symbol:
        return self.base.then(*self.tail)


class ParsedProject:
    """A project's files, each parsed when it is first needed."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._sources: dict[str, SourceFile] = {}

    def source(self, path: str) -> "SourceFile":
        if path not in self._sources:
            self._sources[path] = SourceFile(self, path)
        return self._sources[path]

    def own_module(self, importer: str, module: str) -> str | None:
        folder = posixpath.dirname(importer)
        if not importer.endswith(".py"):
            place = posixpath.normpath(posixpath.join(folder, module))
            stems = (place, posixpath.splitext(place)[0], posixpath.normpath(f"{place}/index"))
            tries = [place, *(stem + end for stem in stems for end in _SUFFIXES)] if module.startswith(".") else []
        else:
            dots, rest = len(module) - len(module.lstrip(".")), module.lstrip(".").replace(".", "/")
            roots = (each for each in upwards(folder) if f"{each}/__init__.py" not in self.texts)
            above = [folder + "/.." * (dots - 1)] if dots else ["", "src", *roots]
            places = [posixpath.normpath(posixpath.join(start, rest)) for start in above]
            tries = [posixpath.normpath(place + end) for place in places for end in (".py", "/__init__.py")]
        return next((path for path in tries if path in self.texts and path != importer), None)


class SourceFile:
    def __init__(self, project: ParsedProject, path: str) -> None:
        self.project, self.path, self.text = project, path, project.texts[path]
        self.grammar = grammar_of(path) or ""
        self.language = next(language for language in LANGUAGES.values() if language.owns(path))
        self.root = syntax.parse(self.text, self.grammar)
        self.scopes = Scopes(self.root, self.language)
        self._values: dict[SgNode, Value] = {}
        self._depth = 0

    def symbol(self, node: SgNode | None) -> Symbol | None:
        value = node and self.value(node)
        return value if isinstance(value, Symbol) else None

    def called(self, call: SgNode) -> Symbol | None:
        """What a call runs, also by way of a subclass or `super`."""
        function = syntax.callee(call)
        if function and function.text() in ("super", "super().__init__"):
            owner = syntax.nearest(call, CLASSES)
            return self.base(owner) if owner and function.kind() != "identifier" else None
        value = function and self.value(function)
        if isinstance(value, OwnValue) and value.node.kind() in CLASSES and not value.instance:
            own = any(value.source.scopes.field(value.node, name) for name in ("constructor", "__init__"))
            return None if own else value.source.base(value.node)
        return value if isinstance(value, Symbol) else None

    def literal(self, node: SgNode) -> SgNode | None:
        """The object, dictionary or constant in this file that an expression stands for."""
        value = self.value(node)
        is_own = isinstance(value, OwnValue) and value.source is self and not value.instance
        return value.node if isinstance(value, OwnValue) and is_own and _is_data(value.node) else None

    def value(self, node: SgNode) -> Value:
        if node not in self._values and self._depth < _DEEPEST:
            self._values[node] = None  # a value that depends on itself is unknown
            self._depth += 1
            self._values[node] = self._evaluate(syntax.bare(node))
            self._depth -= 1
        return self._values.get(node)

    @cached_property
    def references(self) -> dict[SgNode, Reference]:
        """The file's uses of packages, each by its whole chain of members. A call's bare result is not one."""
        found = {}
        for root in [*self.scopes.uses, *self.scopes.calls]:
            if self.scopes.is_site(root):
                continue
            subclass = None
            while isinstance(holder := self.value(root), OwnValue) and (above := _member_of(root)):
                inherits = holder.node.kind() in CLASSES and not holder.source.scopes.field(holder.node, above[1])
                subclass, root = root if inherits else None, above[0]
            if base := self.symbol(root):
                root, base = (subclass, Symbol(base.module, base.path[:-1])) if subclass else (root, base)
                node, tail = root, list[str]()
                while (above := _member_of(node)) and above[1] not in _OF_ANY_FUNCTION:
                    node, tail = above[0], [*tail, above[1]]
                if tail or root.kind() not in syntax.CALLS or imports.loaded(root):
                    found[node] = Reference(node, root, base, tuple(tail), self._via(root, base.then(*tail)))
        return dict(sorted(found.items(), key=lambda item: syntax.span(item[0])))

    def _via(self, root: SgNode, symbol: Symbol) -> tuple[Statement, ImportedName] | None:
        variable = self.scopes.find(root, root.text()) if root.kind() in syntax.NAMES else None
        known = [pair for pair in variable.imported if not self.is_own(pair[1])] if variable else []
        steps = symbol.steps(self.language)

        def fit(pair: tuple[Statement, ImportedName]) -> int:
            own = pair[1].symbol.steps(self.language)
            return len(own) if starts(steps, own) else 0

        return max(known, key=fit, default=None)

    def is_own(self, name: ImportedName) -> bool:
        return name.symbol.module.startswith(".") or bool(self.project.own_module(self.path, name.symbol.module))

    def _evaluate(self, node: SgNode) -> Value:
        kind = node.kind()
        if owner := self.scopes.owner(node):
            return OwnValue(self, owner, instance=True)
        if kind in syntax.NAMES:
            return self._variable(self.scopes.find(node, node.text()))
        if found := syntax.member(node):
            return _member(self.value(found[0]), found[1])
        if module := imports.loaded(node):
            return self._module(Symbol(module))
        if function := syntax.callee(node):
            return self._result(node, function)
        if kind == "generic_type":
            return self.value(parts(node)[0])
        if kind in ("binary_expression", "boolean_operator") and node.children()[1].text() in ("||", "??", "or"):
            return self.symbol(parts(node)[-1])
        return OwnValue(self, node) if kind in FUNCTIONS or kind in CLASSES or _is_data(node) else None

    def _result(self, call: SgNode, function: SgNode) -> Value:
        given = syntax.arguments(call)
        if function.text() == "Object.freeze" and given:
            return self.value(given[0])
        if function.text() == "dict" and self.language is PYTHON and (listed := call.field("arguments")):
            return OwnValue(self, listed)
        value = self.value(function)
        if isinstance(value, Symbol):
            if value.path[-1:] == ("bind",):
                return Symbol(value.module, value.path[:-1]) if len(given) == 1 else None
            return value.then(CALLED)
        if value and value.node.kind() in CLASSES:
            return None if value.instance else OwnValue(value.source, value.node, instance=True)
        return value.source._returned(value.node) if value and value.node.kind() in FUNCTIONS else None

    def _returned(self, function: SgNode) -> Value:
        if not (body := function.field("body")):
            return None
        if body.kind() not in ("block", "statement_block"):
            return self.value(body)
        own = [n for n in body.find_all(kind="return_statement") if syntax.nearest(n, FUNCTIONS) == function]
        return _agreed([self.value(value) for node in own for value in parts(node)[:1] if not _is_nothing(value)])

    def _variable(self, variable: Variable | None) -> Value:
        if variable is None or variable.opaque:
            return None
        if variable.imported:
            if not all(_is_nothing(node) for node, _ in variable.values):
                return None
            name = variable.imported[0][1]
            return self._module(Symbol(name.local.partition(".")[0]) if "." in name.local else name.symbol)
        if declared := next(filter(None, map(self.symbol, variable.types)), None):
            return declared.then(CALLED)
        values = [_member(self.value(node), *path) for node, path in variable.values if not _is_nothing(node)]
        return _agreed(values + (self._passed(*variable.parameter) if variable.parameter else []))

    def _passed(self, function: SgNode, index: int) -> list[Value]:
        """What this file's calls give a parameter, or the package that takes the function as a callback."""
        call = syntax.nearest(function, syntax.CALLS)
        if call and index < 10 and function in syntax.positional(call) and (taker := self.called(call)):
            return [taker.then(f"{{{index}}}")]
        return [self.value(given[index]) for given in self._arguments.get(function, ()) if index < len(given)]

    @cached_property
    def _arguments(self) -> dict[SgNode, list[list[SgNode]]]:
        """For each function of this file, the positional arguments of each call that names it."""
        found: dict[SgNode, list[list[SgNode]]] = {}
        for call in self.scopes.calls:
            runs = syntax.callee(call)
            target = self.scopes.find(runs, runs.text()) if runs and runs.kind() == "identifier" else None
            for function, path in target.values if target else ():
                if not path:
                    found.setdefault(function, []).append(syntax.positional(call))
        return found

    def _module(self, symbol: Symbol) -> Value:
        steps = [symbol.module.removesuffix(".") + "." + name for name in symbol.path if self.language.dotted_modules]
        if inner := next(filter(None, (self.project.own_module(self.path, module) for module in steps)), None):
            return OwnValue(source := self.project.source(inner), source.root)
        if not (path := self.project.own_module(self.path, symbol.module)):
            return None if symbol.module.startswith(".") else symbol
        source = self.project.source(path)
        if symbol.path == ("default",):
            return source._exported("default") or source._whole()
        return _member(source._whole(), *symbol.path)

    def _whole(self) -> Value:
        given = [value for target, value in self.scopes.assigned if target.text() == "module.exports"]
        return self.value(given[-1]) if given else OwnValue(self, self.root)

    def _exported(self, name: str) -> Value:
        for target, value in self.scopes.assigned:
            if target.text() in (f"exports.{name}", f"module.exports.{name}"):
                return self.value(value)
        for statement in self.scopes.statements:
            for each in statement.names if statement.form == "export" else ():
                if each.local == name:
                    return self._module(each.symbol)
        if name == "default" and self.language.default_exports:
            given = (node.field("value") for node in parts(self.root) if node.kind() == "export_statement")
            return next((self.value(value) for value in given if value), None)
        return self._variable(self.scopes.top(name))

    def base(self, owner: SgNode) -> Symbol | None:
        listed = owner.field("superclasses") or next((n for n in parts(owner) if n.kind() == "class_heritage"), None)
        bases = (node.field("value") or node for node in parts(listed))
        return next(filter(None, map(self.symbol, bases)), None)

    def member_of(self, holder: OwnValue, name: str) -> Value:
        node = holder.node
        if node == self.root:
            return self._exported(name)
        if node.kind() in CLASSES:
            if own := self.scopes.field(node, name):
                return self._variable(own)
            base = self.base(node)
            return base and (base.then(CALLED, name) if holder.instance else base.then(name))
        found = [entry.value for entry in syntax.entries(node) if entry.name == name and node.kind() == "object"]
        return self.value(found[-1]) if found else None


def _member(value: Value, *names: str) -> Value:
    for name in names:
        value = value.source.member_of(value, name) if isinstance(value, OwnValue) else value and value.then(name)
    return value


def _member_of(node: SgNode) -> tuple[SgNode, str] | None:
    """The expression that takes a member of this one, and the member's name."""
    above = node.parent()
    while above and above.kind() in syntax.WRAPPERS and parts(above)[0] == node:
        node, above = above, above.parent()
    found = above and syntax.member(above)
    return (above, found[1]) if above and found and found[0] == node else None


def _agreed(values: list[Value]) -> Value:
    return values[0] if len(set(values)) == 1 else None


def _is_nothing(node: SgNode) -> bool:
    return node.kind() in syntax.NOTHING


def _is_data(node: SgNode) -> bool:
    return node.kind() in (*syntax.MAPPINGS, "argument_list") or syntax.is_literal(node)

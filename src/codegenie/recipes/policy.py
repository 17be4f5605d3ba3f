"""Decides which calls a move or a rule may rewrite.

Where the new release has dropped a function, every use of it must change. Where it may still work, the change can be
about some arguments only: Express 5 wants `res.sendStatus(404)` for `res.send(404)`, and keeps `res.send('hello')`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ast_grep_py import SgNode

from codegenie.recipes import syntax
from codegenie.recipes.languages import Language
from codegenie.recipes.model import CallShape
from codegenie.recipes.resolve import SourceFile
from codegenie.recipes.symbols import CALLED, Symbol

_DEEPEST = 20


class SymbolUse(NamedTuple):
    """One place where a project uses a symbol."""

    path: str
    start: int
    is_call: bool
    shape: CallShape | None  # None if it is no call, or its arguments cannot be counted
    by_keyword: bool = False  # no argument is positional, so `shape` is of the keyword arguments


class CallChange(NamedTuple):
    """What a move or a rule does to the calls of a symbol."""

    name: str  # the same for all the parts that make one change
    calls: Sequence[CallShape]  # those that the example's author changed; empty if the recipe does not say
    lives_on: bool  # the new release is seen to have it, or it is a method, which no import shows
    keeps_name: bool = False


def kind_of(source: SourceFile, node: SgNode) -> syntax.ValueKind | None:
    """The kind of an expression's value, also by way of a constant in the same file."""
    node = syntax.bare(node)
    if (literal := source.literal(node)) and not _may_vary(source, node):
        node = literal
    inner = syntax.parts(node)
    if node.kind() in ("binary_expression", "binary_operator") and node.children()[1].text() == "+":
        return "text" if "text" in map(syntax.sort_of, inner) else None
    if node.kind() in ("unary_expression", "unary_operator") and node.text().startswith("-"):
        return "number"
    return syntax.sort_of(node)


def _may_vary(source: SourceFile, node: SgNode, depth: int = 0) -> bool:
    """Whether an expression can hold more than this file shows, as a parameter or what is changed in place can."""
    if depth > _DEEPEST:
        return True
    if member := syntax.member(node):
        is_assigned = any(target.text() == node.text() for target, _ in source.scopes.assigned)
        is_own_field = source.scopes.owner(member[0]) is not None
        return is_assigned or (not is_own_field and _may_vary(source, syntax.bare(member[0]), depth + 1))
    if node.kind() not in syntax.NAMES or not (variable := source.scopes.find(node, node.text())):
        return False
    if variable.parameter or re.search(rf"(?<![\w$.]){re.escape(node.text())}\s*(?:\+|\|\||\?\?|&&)=", source.text):
        return True
    return any(_may_vary(source, syntax.bare(value), depth + 1) for value, _ in variable.values)


def shape_of(source: SourceFile, call: SgNode) -> CallShape | None:
    """The kinds of the positional arguments or, if there are none, of the keyword arguments."""
    given = syntax.positional(call)
    if any(node.kind() in syntax.SPREADS for node in given):
        return None
    given = given or [node.field("value") or node for node in syntax.arguments(call)]
    return tuple(kind_of(source, node) or "unknown" for node in given)


def call_of(node: SgNode) -> SgNode | None:
    """The call that runs this expression."""
    above = node.parent()
    while above and above.kind() in syntax.WRAPPERS:
        node, above = above, above.parent()
    return above if above and syntax.callee(above) == node else None


def use_at(source: SourceFile, node: SgNode, call: SgNode | None) -> SymbolUse:
    start = syntax.span(node)[0]
    if call is None:
        return SymbolUse(source.path, start, False, None)
    return SymbolUse(source.path, start, True, shape_of(source, call), not syntax.positional(call))


def on_class(method: Symbol, language: Language) -> Symbol | None:
    """Where an import finds a method, if what was called to make its object is a class."""
    owner = Symbol(method.module, method.path[:-2])
    if method.path[-2:-1] != (CALLED,) or not owner.static:
        return None
    return owner.then(*language.class_to_method, method.path[-1])


class RewritePolicy:
    """Decides for one pass over a project, and notes the doubts that a further pass could settle."""

    def __init__(self, seen: Mapping[Symbol, bool], bold: bool, accepted: Collection[str] = ()) -> None:
        """`seen` says what the new release has. `accepted` names the changes whose doubtful uses are rewritten too."""
        self.bold = bold
        self.unknown: set[Symbol] = set()
        self._seen, self._accepted = seen, accepted
        self._doubtful: dict[str, set[SymbolUse]] = defaultdict(set)
        self._changes: dict[str, CallChange] = {}
        self._guessed: dict[str, set[Symbol]] = defaultdict(set)

    def exists(self, symbol: Symbol) -> bool | None:
        if symbol not in self._seen:
            self.unknown.add(symbol)
        return self._seen.get(symbol)

    def allows(self, change: CallChange, use: SymbolUse) -> bool:
        """Whether to rewrite this use of a symbol that may still work in the new release."""
        if not (use.is_call or change.calls):
            return True  # a constant or a field has no arguments that the change could depend on
        if use.shape is not None:
            fits = any(_fits(shown, use.shape, change) for shown in change.calls)
            if fits or (use.by_keyword and () in change.calls):
                return True
            if change.calls and all(_conflict(shown, use.shape) for shown in change.calls):
                return False
        self._doubtful[change.name].add(use)
        self._changes[change.name] = change
        return change.name in self._accepted

    def allows_guess(self, name: str, function: Symbol) -> bool:
        """Whether to make a change that the example showed only for another function."""
        self._guessed[name].add(function)
        return name in self._accepted

    def doubted(self) -> set[str]:
        return set(self._doubtful)

    def acceptable(self) -> set[str]:
        """The changes whose doubtful uses are so alike that a test of one speaks for the rest."""
        alike = {name for name, uses in self._doubtful.items() if self._are_alike(self._changes[name], uses)}
        return alike | {name for name, functions in self._guessed.items() if len(functions) == 1}

    def _are_alike(self, change: CallChange, uses: set[SymbolUse]) -> bool:
        shapes = {use.shape for use in uses}
        if not change.calls and not change.lives_on:
            counted = [shape for shape in shapes if shape is not None]
            return not any(_conflict(one, other) for one in counted for other in counted)
        # A bold attempt is kept only if the tests fail without these edits and pass with them.
        if not self.bold or len(shapes) > 1:
            return False
        (shape,) = shapes
        return len(uses) == 1 or (shape is not None and "unknown" not in shape)


def _fits(shown: CallShape, shape: CallShape, change: CallChange) -> bool:
    if len(shown) != len(shape):
        return False
    if change.keeps_name or not shown or set(shown) != {"unknown"}:
        return all(one in ("unknown", other) for one, other in zip(shown, shape, strict=True))
    # Nothing is known of what the example passed, and `res.send(code)` looks the same as `res.send(user)`.
    return shown == shape and not change.lives_on


def _conflict(one: CallShape, other: CallShape) -> bool:
    """Whether two calls are seen to differ in the kind of an argument."""
    return any(a != b and "unknown" not in (a, b) for a, b in zip(one, other, strict=False))

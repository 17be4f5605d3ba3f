"""Turns one rewritten expression into a rule, with variables for what the rewrite carried over."""

import builtins
from collections.abc import Iterator, Mapping

from ast_grep_py import SgNode

from codegenie.learn.align import Alignment, likeness, spine, tokens
from codegenie.recipes import syntax
from codegenie.recipes.model import VARIABLE, PatternRule
from codegenie.recipes.policy import shape_of
from codegenie.recipes.resolve import SourceFile
from codegenie.recipes.symbols import DEFAULT, Symbol
from codegenie.recipes.syntax import Edit, parts, span

_GLOBALS = {
    *dir(builtins), "undefined", "Object", "Array", "String", "Number", "Boolean", "Buffer", "JSON", "Math", "Date",
    "Promise", "Map", "Set", "URL", "URLSearchParams", "RegExp", "Error", "Uint8Array", "Infinity", "NaN",
}  # fmt: skip
_NOT_VALUES = {"keyword_argument", "pair", "property_identifier", "arguments", "argument_list", *syntax.SPREADS}
_SIMILAR = 0.6


class ProjectSpecific(Exception):
    """The new code depends on something that only this project has."""


def written(source: SourceFile, symbol: Symbol) -> str:
    """A symbol as a recipe writes it, which is the same for a default export and a whole module."""
    is_default = source.language.default_exports and symbol.path[:1] == DEFAULT
    return str(Symbol(symbol.module, symbol.path[1:]) if is_default else symbol)


class Template:
    """New code, in which carried expressions and imported symbols are variables."""

    def __init__(self, source: SourceFile, known: Mapping[SgNode, str]) -> None:
        self._source, self._known = source, known
        self.uses: dict[str, str] = {}

    def of(self, node: SgNode) -> str:
        return _text(self._source, node, list(self._edits(node, node)))

    def _edits(self, node: SgNode, whole: SgNode) -> Iterator[Edit]:
        source, reference = self._source, self._source.references.get(node)
        if node in self._known:
            yield _as(node, self._known[node])
        elif reference and reference.symbol.static:
            text = written(source, reference.symbol)
            name = next((name for name, used in self.uses.items() if used == text), f"USE{len(self.uses) + 1}")
            self.uses[name] = text
            yield _as(node, f"${name}")
        elif node in source.scopes.uses:
            variable = source.scopes.find(node, node.text())
            function = variable.parameter[0] if variable and variable.parameter else None
            is_own_parameter = function and whole in (function, *function.ancestors())
            if (constant := source.literal(node)) and syntax.is_literal(constant):
                yield _as(node, constant.text())
            elif not is_own_parameter and (variable or node.text() not in _GLOBALS):
                raise ProjectSpecific
        elif node.is_leaf() and VARIABLE.search(node.text()):
            raise ProjectSpecific
        else:
            for part in parts(node):
                yield from self._edits(part, whole)


def _as(node: SgNode, text: str) -> Edit:
    shorthand = node.kind() == "shorthand_property_identifier"
    return syntax.replacing(node, f"{node.text()}: {text}" if shorthand else text)


def _text(source: SourceFile, node: SgNode, edits: list[Edit]) -> str:
    comments = [syntax.replacing(inner, "") for inner in syntax.walk(node) if inner.kind() == "comment"]
    lines = syntax.splice(source.text, [*edits, *comments], *span(node)).splitlines()
    return " ".join(line.strip() for line in lines)


def is_value(node: SgNode) -> bool:
    above = node.parent()
    is_label = above and node in (above.field("key"), above.field("name"), above.field("attribute"))
    in_string = above and above.kind() == "string"
    return node.is_named() and node.kind() not in _NOT_VALUES and not is_label and not in_string


class Generalisation:
    """Makes the rules for one old expression and the new one that took its place."""

    def __init__(self, aligned: Alignment, old: SgNode, new: SgNode) -> None:
        self._aligned, self._old, self._new = aligned, old, new
        self._carried: list[tuple[SgNode, SgNode]] = []
        self._pattern: dict[SgNode, str] = {}
        self._known: dict[SgNode, str] = {}
        self._bind: dict[str, str] = {}
        self._equals: dict[str, str] = {}
        self._kinds: dict[str, syntax.ValueKind] = {}
        self._dropped = False

    def rules(self) -> tuple[list[PatternRule], list[tuple[SgNode, SgNode]]]:
        """The rules, and the values that the new expression has kept. Raises ProjectSpecific."""
        old, new = self._old, self._new
        self._bind_head()
        given, listed = syntax.arguments(old), old.field("arguments")
        twin = next((n for n in syntax.walk(new) if n.kind() in syntax.CALLS and self._same_arguments(n)), None)
        if twin and twin != new and syntax.callee(new) in self._known and twin not in spine(new):
            twin = None  # the call stays, and its argument is wrapped
        is_unwrapped = new in self._known and all(map(syntax.is_literal, given))
        if listed and ((twin and given) or is_unwrapped):
            self._pattern[listed] = "($$$ARGS)"
            if twin and (theirs := twin.field("arguments")) and not is_unwrapped:
                self._known[theirs] = "($$$ARGS)"
                self._carried += zip(given, syntax.arguments(twin), strict=True)
        else:
            for argument in given:
                self._carry(argument)
        template = Template(self._aligned.new, self._known)
        fix = template.of(new)
        match = _text(self._aligned.old, old, [_as(node, text) for node, text in self._pattern.items()])
        if self._is_doubtful(fix, template):
            raise ProjectSpecific
        shape = shape_of(self._aligned.old, old) if old.kind() in syntax.CALLS and not is_unwrapped else None
        calls = () if shape is None else (shape,)
        found = [PatternRule(match, fix, self._bind, self._equals, template.uses, self._kinds, calls)]
        if given and "$$$" not in match and new.kind() in syntax.CALLS and syntax.arguments(new):
            match, fix = (text.removesuffix(")").rstrip(", ") + ", $$$REST)" for text in (match, fix))
            if self._ends_alike():
                found.append(PatternRule(match, fix, self._bind, self._equals, template.uses, self._kinds, calls))
        return found, self._carried

    def _is_doubtful(self, fix: str, template: Template) -> bool:
        """Whether the two expressions are more likely unrelated, or alike only in this project."""
        old, new = self._old, self._new
        own = (node for node in syntax.walk(new) if self._known.keys().isdisjoint([node, *node.ancestors()]))
        if self._dropped and any(syntax.is_literal(node) and syntax.sort_of(node) == "text" for node in own):
            return True  # a text in place of something else
        if old in self._pattern and not Symbol.parse(next(iter(self._bind.values()))).static:
            return True  # it would match every mention of such a value
        vanishes = not template.uses and self._bind.keys().isdisjoint(VARIABLE.findall(fix))
        return vanishes and len({above.kind() for node in (old, new) if (above := node.parent())}) > 1

    def _ends_alike(self) -> bool:
        """Whether further arguments can follow: not if the rewrite has gathered the last ones into something else."""
        last = syntax.arguments(self._new)[-1]
        return depth(self._new) == depth(self._old) and (last in self._known or last.kind() == "keyword_argument")

    def _bind_head(self) -> None:
        """Binds what is called, or the package's value whose member is used."""
        source, other = self._aligned.old, self._aligned.new
        head = syntax.callee(self._old) or self._old
        if not ((reference := source.references.get(syntax.bare(head))) and source.symbol(reference.root)):
            reference = None
        node = reference.root if reference and reference.tail and not reference.base.static else head
        if not (symbol := source.symbol(node)):
            raise ProjectSpecific
        name = "VALUE" if node != head else "IT"
        self._pattern[node], self._bind[name] = f"${name}", written(source, symbol)
        for inner in syntax.walk(self._new):
            same = (found := other.symbol(inner)) and found.key(other.language) == symbol.key(source.language)
            if is_value(inner) and (same or (not symbol.static and self._resembles(node, inner))):
                if symbol.static and inner not in other.references:
                    continue
                self._known[inner] = f"${name}"
                if not symbol.static:
                    self._carried.append((node, inner))
                break

    def _same_arguments(self, call: SgNode) -> bool:
        ours, theirs = syntax.arguments(self._old), syntax.arguments(call)
        return len(ours) == len(theirs) and all(map(self._resembles, ours, theirs))

    def _resembles(self, old: SgNode, new: SgNode) -> bool:
        """Whether two nodes are the same, but for other uses of the package inside them."""
        if tokens(old) == tokens(new):
            return True
        return self._aligned.holds(old) and old.kind() == new.kind() and likeness(old, new) >= _SIMILAR

    def _carry(self, node: SgNode) -> None:
        """Makes a variable of an old argument, and finds where the new expression has kept it."""
        name = f"A{len(self._pattern)}"
        free = [n for n in syntax.walk(self._new) if is_value(n) and self._known.keys().isdisjoint([n, *n.ancestors()])]
        kept = [n for n in free if tokens(n) == tokens(node)] or [n for n in free if self._resembles(node, n)][:1]
        if is_value(node) and kept:
            self._pattern[node] = f"${name}"
            self._known |= dict.fromkeys(kept[:1] if syntax.is_literal(node) else kept, f"${name}")
            self._carried.append((node, kept[0]))
            wrapper = syntax.nearest(kept[0], syntax.CALLS)
            if (sort := syntax.sort_of(node)) and wrapper and wrapper not in spine(self._new):
                self._kinds[name] = sort
        elif node.kind() in ("keyword_argument", "pair") and (value := node.field("value")):
            self._carry(value)
        elif node.kind() in (*syntax.MAPPINGS, *syntax.SPREADS):
            for part in parts(node):
                self._carry(part)
        else:
            self._pattern[node] = f"${name}"
            symbol = self._aligned.old.symbol(node)
            if symbol and symbol.static and self._aligned.ours(symbol):
                self._bind[name] = written(self._aligned.old, symbol)
            elif syntax.is_literal(node):
                self._equals[name] = node.text()
            else:
                self._dropped = True


def depth(node: SgNode) -> int:
    """How many calls lead to a node: two for `a(b).c(d)`."""
    return sum(step.kind() in syntax.CALLS for step in spine(node))

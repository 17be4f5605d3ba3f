"""Pairs each use of a package in a file with what stands in its place after an edit."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from ast_grep_py import SgNode

from codegenie.recipes import overrides, syntax
from codegenie.recipes.resolve import SourceFile
from codegenie.recipes.symbols import Symbol
from codegenie.recipes.syntax import parts

Pair = tuple[SgNode, SgNode]

_ALIKE = 0.3
_RENAMED = 0.5
_KEYWORDS = {"def", "function", "return", "async", "await", "const", "self", "this", "exports", "module"}
_MOST_COMPARISONS = 2500


@lru_cache(4096)
def tokens(node: SgNode) -> tuple[str, ...]:
    """A node's tokens, without comments, commas and semicolons, and with one kind of quote."""
    leaves = (leaf for leaf in syntax.walk(node) if leaf.is_leaf() and leaf.kind() != "comment")
    return tuple(text for leaf in leaves if (text := leaf.text().replace('"', "'")) not in ",;")


def likeness(one: SgNode, other: SgNode) -> float:
    first, second = Counter(tokens(one)), Counter(tokens(other))
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


def paired(old: Sequence[SgNode], new: Sequence[SgNode]) -> Iterator[Pair]:
    """Pairs old nodes with new: equal ones first, then those that moved, then the most alike, then the rest."""
    blocks = SequenceMatcher(None, list(map(tokens, old)), list(map(tokens, new)), autojunk=False).get_matching_blocks()
    chosen = {a + step: b + step for a, b, size in blocks for step in range(size)}
    left = [a for a in range(len(old)) if a not in chosen]
    right = sorted(set(range(len(new))) - set(chosen.values()))
    if len(left) * len(right) <= _MOST_COMPARISONS:
        scored = sorted((-likeness(old[a], new[b]), abs(a - b), a, b) for a in left for b in right)
        for score, _, a, b in scored:
            if -score >= _ALIKE and a in left and b in right:
                chosen[a] = b
                left.remove(a)
                right.remove(b)
    if len(left) == len(right):
        chosen.update(zip(left, right, strict=True))
    return ((old[a], new[b]) for a, b in sorted(chosen.items()))


def unwrapped(node: SgNode) -> SgNode:
    while node.kind() == "parenthesized_expression" and parts(node):
        node = parts(node)[0]
    return node


def spine(node: SgNode) -> list[SgNode]:
    """A node, and what it is called on or is a member of. For `a.b(c).d`: itself, `a.b(c)`, `a.b` and `a`."""
    found = [node]
    while inner := syntax.callee(found[-1]) or (syntax.member(found[-1]) or (None,))[0]:
        found.append(syntax.bare(inner))
    return found


def _same_but_options(old: SgNode, new: SgNode) -> bool:
    return tokens(old) == tokens(new) or {old.kind(), new.kind()} <= syntax.MAPPINGS


class Alignment:
    """One file before and after an edit. A site is a place where it uses the package."""

    def __init__(self, old: SourceFile, new: SourceFile, modules: Collection[str]) -> None:
        self.old, self.new, self._modules = old, new, modules
        self.methods: list[Pair] = []  # those that override the package's, as `sites` comes across them
        self._imports = {statement.node for source in (old, new) for statement in source.scopes.statements}
        sites = [node for node in (*old.references, *old.scopes.calls) if self.is_site(node)]
        self._holders = {above for node in sites for above in (node, *node.ancestors())}
        for node in syntax.walk(old.root):
            if self.ours(overrides.overridden(old, node)):
                self._holders.update([node, *node.ancestors()])

    def ours(self, symbol: Symbol | None) -> bool:
        """Whether a symbol is the package's."""
        return symbol is not None and symbol.package(self.old.language) in self._modules

    def is_site(self, node: SgNode) -> bool:
        """Whether an old node refers to the package, or calls something of it."""
        if node in self.old.references:
            return self.ours(self.old.references[node].symbol)
        return node.kind() in syntax.CALLS and self.ours(self.old.called(node))

    def holds(self, node: SgNode) -> bool:
        """Whether an old node is a site or an overriding method, or contains one."""
        return node in self._holders

    def sites(self, old: SgNode, new: SgNode) -> Iterator[Pair]:
        """The outermost sites in `old`, each with what stands in its place in `new`."""
        old, new = unwrapped(old), unwrapped(new)
        if not self.holds(old):
            return
        if self.is_site(old):
            yield old, self._counterpart(old, new)
        elif self._is_replaced(old, new):
            return
        elif old.kind() == new.kind() or {old.kind(), new.kind()} <= syntax.FUNCTIONS:
            if self.ours(overrides.overridden(self.old, old)):
                self.methods.append((old, new))
            for one, other in paired(self._without_imports(old), self._without_imports(new)):
                yield from self.sites(one, other)
        else:
            inner = [(likeness(a, new), a, new) for a in parts(old) if self.holds(a)]
            inner += [(likeness(old, b), old, b) for b in parts(new)]
            score, one, other = max(inner, key=lambda each: each[0], default=(0, old, new))
            if score >= _ALIKE:
                yield from self.sites(one, other)

    def calls_in(self, new: SgNode) -> list[SgNode]:
        return [node for node in syntax.walk(new) if node.kind() in syntax.CALLS and self.ours(self.new.called(node))]

    def strays(self, found: Sequence[Pair]) -> Iterator[Pair]:
        """Calls that have no counterpart in their place, each with one elsewhere that has its name or its arguments."""
        taken = {node for old, new in found if (calls := self.calls_in(new)) for node in (old, *calls)}
        left = [call for call in self.calls_in(self.new.root) if call not in taken]
        for old in self.old.scopes.calls:
            if self.is_site(old) and taken.isdisjoint([old, *old.ancestors()]):
                fitting = [new for new in left if self._fits(old, new)]
                if len(fitting) == 1:
                    yield old, fitting[0]

    def _fits(self, old: SgNode, new: SgNode) -> bool:
        holders = [syntax.nearest(node, syntax.FUNCTIONS) for node in (old, new)]
        names = {(name := holder and holder.field("name")) and name.text() for holder in holders}
        given = syntax.arguments(old), syntax.arguments(new)
        ours, theirs = (list(map(tokens, arguments)) for arguments in given)
        if len(names) > 1:
            return False
        if self.old.called(old) == self.new.called(new):
            return True
        return bool(ours) and len(ours) == len(theirs) and ours[0] == theirs[0] and all(map(_same_but_options, *given))

    def _is_replaced(self, old: SgNode, new: SgNode) -> bool:
        """Whether a function or class was deleted, and an unrelated one written in its place."""
        names = [node.field("name") or node.field("left") for node in (old, new)]
        if not (names[0] and names[1] and tokens(names[0]) != tokens(names[1])):
            return False
        value = old.field("value") or old.field("right") or old
        if value.kind() not in (*syntax.FUNCTIONS, *syntax.CLASSES) or overrides.overridden(self.old, old):
            return False
        first, second = ({token for token in tokens(node) if token.isidentifier()} - _KEYWORDS for node in (old, new))
        return len(first & second) < _RENAMED * len(first | second)

    def _counterpart(self, old: SgNode, new: SgNode) -> SgNode:
        """What `old` has become: `new` or, if that is a statement, the expression in it that is most like `old`."""
        if not new.kind().endswith(("statement", "block", "declaration")):
            return new
        inner = (node for node in syntax.walk(new) if node.kind() in syntax.CALLS or node in self.new.references)
        return max(inner, key=lambda node: likeness(old, node), default=new)

    def _without_imports(self, node: SgNode) -> list[SgNode]:
        return [part for part in parts(node) if not self._is_import(part)]

    def _is_import(self, node: SgNode) -> bool:
        declarators = parts(node) if node.kind() in syntax.DECLARATIONS else []
        return node in self._imports or (len(declarators) == 1 and declarators[0] in self._imports)

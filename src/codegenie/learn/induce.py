"""Builds a recipe from an example, with no model and no knowledge of any package."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import msgspec
from ast_grep_py import SgNode

from codegenie.learn import faithful
from codegenie.learn.align import Alignment, Pair, paired, unwrapped
from codegenie.learn.arguments import ArgumentChanges
from codegenie.learn.guesses import guesses
from codegenie.learn.templates import Generalisation, ProjectSpecific, Template, depth, written
from codegenie.recipes import imports, overrides, syntax
from codegenie.recipes.apply import apply
from codegenie.recipes.example import Example
from codegenie.recipes.languages import JAVASCRIPT
from codegenie.recipes.model import (
    CallShape,
    OptionChange,
    OverrideChange,
    Parameter,
    PatternRule,
    Recipe,
    RecipePart,
    SymbolMove,
)
from codegenie.recipes.policy import call_of, shape_of
from codegenie.recipes.resolve import ParsedProject, Reference, SourceFile
from codegenie.recipes.symbols import DEFAULT, Symbol


class Induced(NamedTuple):
    recipe: Recipe | None
    missed: list[str]  # the lines that the author changed and the recipe does not


class _Sighting(NamedTuple):
    """One use of a symbol in the example, and what became of it."""

    move: SymbolMove | None  # None where the symbol stayed
    aligned: Alignment
    call: Pair | None
    shape: CallShape | None  # of the old call


def induce(example: Example) -> Induced:
    before, after = ParsedProject(example.before), ParsedProject({**example.before, **example.after})
    inducer, empty = _Inducer(), Recipe(example.ecosystem, example.package, example.old, example.new)
    for path in example.before:
        with suppress(RecursionError):  # code that is nested so deep is reported among the missed lines
            inducer.read(Alignment(before.source(path), after.source(path), example.modules))
    parts: list[RecipePart] = []
    for part in inducer.parts():
        if part not in parts and _is_valid(empty, part) and not faithful.overreach(empty.having([part]), example):
            parts.append(part)
    recipe = empty.having(parts)
    made = apply(recipe, example.before, whole=True)
    return Induced(recipe if made else None, list(faithful.missed(made, example)))


def _is_valid(empty: Recipe, part: RecipePart) -> bool:
    """Whether the format allows a part. An example can have a name or a size that it does not."""
    try:
        msgspec.convert(msgspec.to_builtins(empty.having([part])), Recipe)
    except ValueError:
        return False
    return True


class _Inducer:
    def __init__(self) -> None:
        self._parts: list[RecipePart] = []
        self._paired: list[Pair] = []
        self._sightings: dict[tuple[str, ...], list[_Sighting]] = defaultdict(list)
        self._rebound: list[tuple[Symbol, Symbol]] = []  # imports that moved under all their members

    def read(self, aligned: Alignment) -> None:
        self._within(aligned, [(aligned.old.root, aligned.new.root)])
        self._within(aligned, list(aligned.strays(self._paired)))
        self._unused_imports(aligned)
        self._rebound += _rebound_modules(aligned)
        for old, new in aligned.methods:
            with suppress(ProjectSpecific):
                self._parts += _override(aligned, old, new)

    def parts(self) -> Iterator[RecipePart]:
        """A symbol that went to one place is a move. One that went to several has a rule for each shape of call."""
        for sightings in list(self._sightings.values()):
            move, aligned = sightings[0].move, sightings[0].aligned
            if move and all(sighting.move == move for sighting in sightings):
                calls = tuple(sorted({sighting.shape for sighting in sightings if sighting.shape is not None}))
                yield msgspec.structs.replace(move, calls=calls)
                old, new, called = Symbol.parse(move.old), Symbol.parse(move.new), any(s.call for s in sightings)
                with suppress(ValueError):
                    yield from guesses(old, new, aligned.old.language, called, calls)
            else:
                for sighting in [sighting for sighting in sightings if sighting.move and sighting.call]:
                    self._rule(sighting.aligned, *sighting.call or ())
        for old, new in self._rebound:
            if old.key(JAVASCRIPT) not in self._sightings:  # what was done to a use of the module itself says more
                yield SymbolMove(str(old), str(new))
        yield from _joined(self._parts)

    def _within(self, aligned: Alignment, pairs: Iterable[Pair]) -> None:
        for pair in pairs:
            for old, new in aligned.sites(*pair):
                self._site(aligned, old, new)

    def _site(self, aligned: Alignment, old: SgNode, new: SgNode) -> None:
        self._paired.append((old, new))
        if old in aligned.old.references:
            if not self._reference(aligned, old, new, None):
                self._rule(aligned, old, new)
            return
        arguments, callees = ArgumentChanges(aligned, old, new), (syntax.callee(old), syntax.callee(new))
        same_shape = old.kind() == new.kind() and depth(old) == depth(new) and arguments.in_place()
        if same_shape and callees[0] and callees[1] and self._callee(aligned, callees[0], callees[1], (old, new)):
            changes, carried = arguments.options()
            self._parts += changes
            self._within(aligned, carried)
        else:
            self._rule(aligned, old, new)
            self._plain_move(aligned, old, new)

    def _plain_move(self, aligned: Alignment, old: SgNode, new: SgNode) -> None:
        """Also notes a move for a call that is renamed and wrapped. The gate finds out if the wrapping is needed."""
        given = syntax.arguments(old)
        for call in aligned.calls_in(new)[:1]:
            before, after, now = aligned.old.called(old), aligned.new.called(call), syntax.arguments(call)
            in_order = len(given) == len(now) and all(a.text() in b.text() for a, b in zip(given, now, strict=True))
            same_form = old.kind() == call.kind() and depth(old) == depth(call)
            is_renamed = before and after and before.key(aligned.old.language) != after.key(aligned.old.language)
            if is_renamed and in_order and same_form and (one := syntax.callee(old)) and (other := syntax.callee(call)):
                self._callee(aligned, one, other, None)

    def _callee(self, aligned: Alignment, old: SgNode, new: SgNode, call: Pair | None) -> bool:
        old, new = unwrapped(old), unwrapped(new)
        if old in aligned.old.references:
            return self._reference(aligned, old, new, call)
        self._within(aligned, [(old, new)])  # a subclass, `super`, or what another call returned
        return bool(call and aligned.new.called(call[1]))

    def _reference(self, aligned: Alignment, old: SgNode, new: SgNode, call: Pair | None) -> bool:
        """Notes what became of a reference. False if it is not one name in place of another."""
        before, after = aligned.old.references[old], aligned.new.references.get(new)
        if not after or before.symbol.static != after.symbol.static:
            return False
        if before.root.kind() in syntax.CALLS and not imports.loaded(before.root):
            self._within(aligned, [(before.root, after.root)])
        if before.symbol.static and _is_imported(before):
            self._sight(aligned, before.symbol, after.symbol, call, old, _form(before, after))
        elif before.tail and after.tail:
            self._sight(aligned, before.symbol, before.base.then(*after.tail), call, old)
        else:
            return before.tail == after.tail
        return True

    def _sight(
        self, aligned: Alignment, old: Symbol, new: Symbol, call: Pair | None, node: SgNode | None, form: str = ""
    ) -> None:
        source, move = aligned.old, None
        if old.key(source.language) != new.key(source.language):
            keeps_default = form == "require" and new.path[:1] == DEFAULT
            move = SymbolMove(written(source, old), str(new) if keeps_default else written(source, new))
        elif source.language.default_exports and form == "require" and new.path[:1] == DEFAULT != old.path[:1]:
            move = SymbolMove(str(old), str(new))
        elif source.language.default_exports and form == "import" and old.path[:1] == DEFAULT != new.path[:1]:
            self._parts.append(SymbolMove(str(Symbol(old.module, DEFAULT)), str(Symbol(new.module))))
        running = call_of(node) if node else None
        shape = shape_of(source, running) if running else None
        self._sightings[old.key(source.language)].append(_Sighting(move, aligned, call, shape))

    def _rule(self, aligned: Alignment, old: SgNode, new: SgNode) -> None:
        try:
            rules, carried = Generalisation(aligned, old, new).rules()
        except ProjectSpecific:  # there may still be something to learn inside it
            self._within(aligned, paired(syntax.arguments(old), syntax.arguments(new)))
        else:
            self._parts += [rule for rule in rules if syntax.plain(rule.match) != syntax.plain(rule.fix)]
            self._within(aligned, [pair for pair in carried if pair[0] != old])

    def _unused_imports(self, aligned: Alignment) -> None:
        """Notes the moves of imports that a file never uses, as when it only passes them on. Local names pair them."""
        used = {reference.via[1] for reference in aligned.old.references.values() if reference.via}
        now = {name.local: name.symbol for statement in aligned.new.scopes.statements for name in statement.names}
        for statement in aligned.old.scopes.statements:
            for name in statement.names:
                if aligned.ours(name.symbol) and name not in used and now.get(name.local, name.symbol) != name.symbol:
                    self._sight(aligned, name.symbol, now[name.local], None, None)


def _rebound_modules(aligned: Alignment) -> Iterator[tuple[Symbol, Symbol]]:
    """Each JavaScript module whose variable now holds an export with the same members, and that export."""
    if aligned.old.language is not JAVASCRIPT:
        return
    before, after = _members_read(aligned.old), _members_read(aligned.new)
    for (old, tails), (new, new_tails) in product(before.items(), after.items()):
        was_module = aligned.ours(old.symbol) and old.symbol.path in ((), DEFAULT)
        is_export = aligned.ours(new.symbol) and new.symbol.path not in ((), DEFAULT)
        if was_module and is_export and old.local == new.local and tails == new_tails:
            yield Symbol(old.symbol.module), new.symbol


def _members_read(source: SourceFile) -> dict[imports.ImportedName, set[tuple[str, ...]]]:
    found = defaultdict(set)
    for reference in source.references.values():
        if reference.via:
            found[reference.via[1]].add(reference.tail)
    return found


def _joined(parts: list[RecipePart]) -> list[RecipePart]:
    """The same rule or option, seen with several kinds of argument, is one part that lists them all."""
    joined: dict[str, RecipePart] = {}
    for part in parts:
        if isinstance(part, PatternRule):
            key = repr(msgspec.structs.replace(part, calls=()))
            if isinstance(earlier := joined.get(key), PatternRule):
                part = msgspec.structs.replace(part, calls=tuple(sorted({*earlier.calls, *part.calls})))
        elif isinstance(part, OptionChange):
            key = repr(msgspec.structs.replace(part, kinds=()))
            if isinstance(earlier := joined.get(key), OptionChange):
                kinds = sorted({*earlier.kinds, *part.kinds}) if earlier.kinds and part.kinds else []
                part = msgspec.structs.replace(part, kinds=tuple(kinds))
        else:
            key = repr(part)
        joined[key] = part
    return list(joined.values())


def _is_imported(reference: Reference) -> bool:
    """Whether a reference comes straight from an import. A variable's own value would show the move."""
    return bool(reference.via or imports.loaded(reference.root) or (reference.tail and not reference.base.path))


def _form(*references: Reference) -> str:
    """How the references are imported, if that is the same for all."""
    forms = {reference.via[0].form if reference.via else "require" for reference in references}
    return forms.pop() if len(forms) == 1 else ""


def _override(aligned: Alignment, old: SgNode, new: SgNode) -> list[OverrideChange]:
    symbol, successor = overrides.overridden(aligned.old, old), overrides.overridden(aligned.new, new)
    before, after = overrides.parameters(aligned.old, old), overrides.parameters(aligned.new, new)
    if not (symbol and successor):
        return []
    of, name = written(aligned.old, symbol), successor.path[-1] if successor.path[-1] != symbol.path[-1] else None
    olds, news = ([label.text() for _, label in listed or ()] for listed in (before, after))
    if before is None or after is None or olds == news:
        return [OverrideChange(of, name)] if name else []
    places = {label: olds.index(label) for label in news if label in olds}
    gone, added = [at for at, label in enumerate(olds) if label not in news], [n for n in news if n not in olds]
    if len(gone) == len(added):
        places.update(zip(added, gone, strict=True))
    template = Template(aligned.new, {})
    values = [node.field("value") or node.field("right") for node, _ in after]
    defaults = [template.of(value) if value else None for value in values]
    if template.uses:
        raise ProjectSpecific
    listed = tuple(Parameter(label, places.get(label), default) for label, default in zip(news, defaults, strict=True))
    return [OverrideChange(of, name, len(olds), listed)]

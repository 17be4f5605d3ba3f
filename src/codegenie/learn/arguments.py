"""Finds how the named arguments of a call changed."""

from collections.abc import Iterator

from ast_grep_py import SgNode

from codegenie.learn.align import Alignment, Pair, tokens
from codegenie.learn.templates import ProjectSpecific, Template, is_value, written
from codegenie.recipes import options, syntax
from codegenie.recipes.model import OptionChange
from codegenie.recipes.policy import kind_of
from codegenie.recipes.resolve import SourceFile

Flat = dict[str, SgNode]


def flattened(source: SourceFile, node: SgNode | None, depth: int = 0) -> Flat:
    """The values in an options object or a list of arguments, by their dotted names."""
    holder = node and options.container(source, node)
    found: Flat = {}
    for entry in options.members(source, holder) if holder else ():
        inner = flattened(source, entry.value, depth + 1) if depth < 3 else {}
        found |= {f"{entry.name}.{name}": value for name, value in inner.items()} or {entry.name: entry.value}
    return found


class ArgumentChanges:
    def __init__(self, aligned: Alignment, old: SgNode, new: SgNode) -> None:
        self._aligned, self._old, self._new = aligned, old, new
        self._given = syntax.positional(old), syntax.positional(new)
        self._carried: list[Pair] = []

    def in_place(self) -> bool:
        """Whether only named arguments changed, so that the call keeps its shape."""
        (old, new), sources = self._given, (self._aligned.old, self._aligned.new)
        shared = min(len(old), len(new))
        longer, source = (old, sources[0]) if len(old) > shared else (new, sources[1])
        if len(longer) > shared + 1 or not all(options.container(source, extra) for extra in longer[shared:]):
            return False
        return all(map(self._stays, old, new)) and not any(map(self._gathered, old[shared:]))

    def _stays(self, old: SgNode, new: SgNode) -> bool:
        if tokens(old) == tokens(new):
            return True
        holders = options.container(self._aligned.old, old), options.container(self._aligned.new, new)
        if any(holders) or syntax.is_literal(old):
            return all(holders)
        return not self._gathered(old)  # otherwise it was changed for some other reason

    def _gathered(self, argument: SgNode) -> bool:
        """Whether an old argument has gone elsewhere in the new call."""
        inner = (node for given in syntax.arguments(self._new) for node in syntax.walk(given))
        return any(tokens(node) == tokens(argument) for node in inner if is_value(node))

    def options(self) -> tuple[list[OptionChange], list[Pair]]:
        """The changes to the named arguments, and the values that the new call has kept."""
        old, new = self._given
        self._carried += [(a, b) for a, b in zip(old, new, strict=False) if not options.container(self._aligned.old, a)]
        places: list[tuple[int | None, SgNode | None, SgNode | None]] = [
            (at, next(iter(old[at:]), None), next(iter(new[at:]), None)) for at in range(max(len(old), len(new)))
        ]
        if self._aligned.old.language.keyword_arguments:
            places.append((None, self._old.field("arguments"), self._new.field("arguments")))
        changes: list[OptionChange] = []
        for at, before, after in places:
            changes += self._changes(at, flattened(self._aligned.old, before), flattened(self._aligned.new, after))
        return changes, self._carried

    def _changes(self, at: int | None, before: Flat, after: Flat) -> Iterator[OptionChange]:
        added = {name: value for name, value in after.items() if name not in before}
        gone = [name for name in before if name not in after]
        new_name_of = {name: name for name in before if name in after}
        for exact in (True, False):
            for name in (name for name in gone if name not in new_name_of):
                fitting = [n for n in added if n not in new_name_of.values() and _inside(before[name], added[n], exact)]
                if fitting:
                    new_name_of[name] = max(fitting, key=lambda other: len({*other} & {*name}))
        lost, new_names = [n for n in gone if n not in new_name_of], [n for n in added if n not in new_name_of.values()]
        if len(lost) == len(new_names) == 1 and syntax.is_literal(before[lost[0]]):
            new_name_of[lost[0]] = new_names[0]
        changes = [(name, new_name_of.get(name)) for name in before]
        for old, new in [*changes, *((None, name) for name in added if name not in new_name_of.values())]:
            try:
                yield from self._option(at, old, new, before.get(old or ""), after.get(new or ""))
            except ProjectSpecific:
                continue  # it is reported with the other edits that the recipe does not make

    def _option(
        self, at: int | None, old: str | None, new: str | None, before: SgNode | None, after: SgNode | None
    ) -> Iterator[OptionChange]:
        source = self._aligned.old
        called = source.called(self._old)
        assert called
        of = written(source, called)
        kind = kind_of(source, before) if before else None
        kinds = (kind,) if kind else ()
        if after is None:
            constant = before and (source.literal(before) or before)
            if constant and syntax.is_literal(constant):
                yield OptionChange(of, old, when=constant.text(), argument=at)
            else:
                yield OptionChange(of, old, argument=at, kinds=kinds)
        elif before is None:
            template = Template(self._aligned.new, {})
            given = len(self._given[0]) if at is None else None
            yield OptionChange(of, None, new, value=template.of(after), argument=at, after=given, uses=template.uses)
        elif tokens(before) == tokens(after) or (self._aligned.holds(before) and not _inside(before, after, False)):
            self._carried.append((before, after))
            if old != new:
                yield OptionChange(of, old, new, argument=at, kinds=kinds)
        else:
            known = {node: "$VALUE" for node in syntax.walk(after) if is_value(node) and tokens(node) == tokens(before)}
            if not (known or syntax.is_literal(before)):
                raise ProjectSpecific
            template = Template(self._aligned.new, known)
            value = template.of(after)
            if known:
                yield OptionChange(of, old, new, None, value, at, uses=template.uses, kinds=kinds)
            else:
                yield OptionChange(of, old, new, before.text(), value, at, uses=template.uses)


def _inside(old: SgNode, new: SgNode, exact: bool) -> bool:
    return any(tokens(node) == tokens(old) for node in ([new] if exact else filter(is_value, syntax.walk(new))))

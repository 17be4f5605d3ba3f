"""Works out the edits that may mend a broken use, from what the old and the new release offer."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codegenie.ecosystems.project import Tree
from codegenie.recipes.model import OptionChange, PatternRule, RecipePart, SymbolMove
from codegenie.recipes.symbols import DEFAULT, Symbol
from codegenie.repair import leads
from codegenie.repair.leads import Address, Lead
from codegenie.repair.workspace import Workspace
from codegenie.uses import judge
from codegenie.uses.api import Described, Question
from codegenie.uses.find import Arguments, Use

_CALLABLE = ("function", "class")
_MOST_LEADS = 24
_MOST_ARGUMENTS = 6


class Mending(NamedTuple):
    parts: tuple[RecipePart, ...]
    is_guess: bool = False


class _Seen(NamedTuple):
    """A symbol in both releases, with what holds it."""

    old: Described
    new: Described
    old_holder: Described
    new_holder: Described


class Deriver:
    def __init__(self, workspace: Workspace, tree: Tree, uses: Sequence[Use]) -> None:
        """`uses` are broken in `tree`. Each release is asked about all of them at once, since each takes an install."""
        self._api, self._tree, self._language = workspace.api, tree, workspace.language
        first = self._api.ask(tree, [self._question(use, use.symbol) for use in uses])
        self._gone = {use: self._what_broke(use, first[self._question(use, use.symbol)]) for use in uses}
        starts = [
            (use, Symbol(use.symbol.module, use.symbol.path[:cut]))
            for use in uses
            for cut in range(len(self._gone[use].path), len(use.symbol.path) + 1)
        ]
        asked = [self._question(use, each) for use, symbol in starts for each in (symbol, self._holder(symbol))]
        self._new = self._api.ask(tree, asked, detail=True)
        self._old = self._api.ask(workspace.start, asked, detail=True)

    def mendings(self, use: Use) -> list[Mending]:
        """The ways to mend one use, the likeliest first."""
        symbol = self._gone[use]
        while self._language.dotted_modules and self._seen(use, symbol).old.kind == "module" and symbol != use.symbol:
            symbol = Symbol(symbol.module, use.symbol.path[: len(symbol.path) + 1])  # its members may have scattered
        seen = self._seen(use, symbol)
        if not symbol.static and seen.new.exists is not True:
            found = self._renamed_member(use, seen)
        elif seen.new.exists is False or (seen.new.kind == "module" and seen.old.kind in _CALLABLE):
            found = self._moved(use, symbol, seen)
        else:
            found = self._called_otherwise(use, seen)
        distinct: dict[str, Mending] = {}
        for mending in sorted(found, key=lambda each: each.is_guess):
            distinct.setdefault(repr(mending.parts), mending)
        return list(distinct.values())

    def _what_broke(self, use: Use, new: Described) -> Symbol:
        """The start of a use's symbol, up to the first step that is missing."""
        own = len(Symbol(use.symbol.module).steps(self._language))
        if new.exists is False and use.symbol.static:
            return Symbol(use.symbol.module, use.symbol.path[: max(0, new.missing_at + 1 - own)])
        return use.symbol

    def _moved(self, use: Use, symbol: Symbol, seen: _Seen) -> Iterator[Mending]:
        gone = symbol.key(self._language)
        if symbol.path == DEFAULT and use.symbol != symbol and self._language.default_exports:
            member = use.symbol.key(self._language)
            if self._ask_new(use, [member])[member].exists:  # the default export held what the module itself now does
                yield Mending((SymbolMove(str(symbol), str(Symbol(symbol.module))),))
            return
        found = list(leads.for_symbol(gone, seen.old, seen.new, self._language))
        gained = [name for name in seen.new_holder.members if name not in seen.old_holder.members]
        found += [Lead((*gone[:-1], name), guess) for name, guess in leads.among(gone[-1], gained) if len(gone) > 1]
        if seen.old.kind in _CALLABLE and len(gone) == 1:
            modules = [lead.address for lead in found if len(lead.address) == 1]
            exports = [lead for module in (gone, *modules) for lead in self._exports_for(use, module, seen.old)]
            found = exports + found
        tail = use.symbol.key(self._language)[len(gone) :]
        chosen = [lead for lead in dict.fromkeys(found) if lead.address != gone][:_MOST_LEADS]
        answers = self._ask_new(use, [(*lead.address, *tail) for lead in chosen] + [lead.address for lead in chosen])
        for address, is_guess in chosen:
            new, whole = answers[address], answers[(*address, *tail)]
            is_alike = (
                (new.kind in _CALLABLE) == (seen.old.kind in _CALLABLE) or not seen.old.kind or "builtins" in address
            )
            is_alike = is_alike and (new.kind == "module") == (seen.old.kind == "module")
            is_alike = is_alike and (new.constant == seen.old.constant or not (new.constant and seen.old.constant))
            if whole.exists and is_alike and not judge.fault(use, whole):
                yield Mending((self._move(symbol, seen.old, address, new),), is_guess)

    def _exports_for(self, use: Use, module: Address, old: Described) -> Iterator[Lead]:
        """The export that stands for a module which was a function: one of the same name, or the default."""
        members = self._ask_new(use, [module], detail=True)[module].members
        names = [old.name, posixpath.basename(use.symbol.module), posixpath.basename(module[0])]
        yield from (
            Lead((*module, each)) for name in names for each in members if leads.loose(each) == leads.loose(name)
        )
        yield from (Lead((*module, each)) for each in members if (each,) == DEFAULT)
        yield from (Lead((*module, each), True) for each in members if len(members) <= 3 and each[0].islower())

    def _move(self, symbol: Symbol, old: Described, address: Address, new: Described) -> RecipePart:
        source = self._symbol(symbol.key(self._language), old.modules)
        if address[0] == "builtins" and self._language.dotted_modules:
            return PatternRule("$IT", address[-1], {"IT": str(source)})
        return SymbolMove(str(source), str(self._symbol(address, new.modules)))

    def _renamed_member(self, use: Use, seen: _Seen) -> Iterator[Mending]:
        name, steps = use.symbol.path[-1], use.symbol.steps(self._language)
        gained = [each for each in seen.new.members if each not in seen.old.members]
        names = [(each.rpartition(".")[2], False) for each in leads.named_in(seen.old.advice)]
        names += leads.among(name, gained)
        answers = self._ask_new(use, [(*steps[:-1], each) for each, _ in names if each.isidentifier()])
        for other, is_guess in names:
            if (found := answers.get((*steps[:-1], other))) and found.exists and not judge.fault(use, found):
                new = Symbol(use.symbol.module, (*use.symbol.path[:-1], other))
                yield Mending((SymbolMove(str(use.symbol), str(new)),), is_guess)

    def _called_otherwise(self, use: Use, seen: _Seen) -> Iterator[Mending]:
        """Renames the options that are gone or, if the call lacks an argument, turns to a function that supplies it."""
        given = use.arguments.keywords if use.arguments else ()
        now = [parameter.name for parameter in seen.new.parameters or ()]
        is_closed = judge.fault(use, seen.new) is not None
        lost = judge.lost_options(use, seen.new, seen.old)
        if gone := [name for name in given if name not in now and (is_closed or name in lost)]:
            changes = [next(self._options_for(use, name, seen), None) for name in gone]
            if all(changes):
                own = [each for each in changes if each]
                yield Mending(tuple(part for each in own for part in each.parts), any(each.is_guess for each in own))
        elif use.arguments and not given and use.arguments.positional <= _MOST_ARGUMENTS and use.symbol.static:
            yield from self._by_wrapper(use, use.arguments.positional, seen)
        elif use.kind == "value" and use.symbol.static:  # whoever calls it gives what the old release required
            count = sum(parameter.required for parameter in seen.old.parameters or ())
            yield from self._by_wrapper(use._replace(arguments=Arguments(count, (), False, False)), count, seen)

    def _options_for(self, use: Use, name: str, seen: _Seen) -> Iterator[Mending]:
        then, now = ([parameter.name for parameter in side.parameters or ()] for side in (seen.old, seen.new))
        gained = [each for each in now if each not in then]
        advice = [
            part for text in seen.old.advice for part in re.split(r"(?<=[.;])\s+(?!Use|Please)", text) if name in part
        ]
        others = [(each, False) for each in leads.named_in(advice) if each in now]
        others += leads.among(name, gained)
        others += [(each, True) for each in now[then.index(name) :][:1] if each in gained] if name in then else []
        if not self._language.keyword_arguments:
            spellings = (
                re.sub(r"[A-Z]", lambda m: f"_{m[0].lower()}", name),
                re.sub(r"_(\w)", lambda m: m[1].upper(), name),
            )
            synonyms = (other for word, other in seen.old.synonyms if word == name)
            question = self._question(use, use.symbol)._replace(words=(*synonyms, *spellings))
            others += [(each, False) for each in self._api.ask(self._tree, [question])[question].own_words]
        places = [None] if self._language.keyword_arguments else range(use.arguments.positional if use.arguments else 0)
        for other, is_guess in others:
            yield Mending(tuple(OptionChange(str(use.symbol), name, other, argument=at) for at in places), is_guess)
        if advice and self._language.keyword_arguments:  # it was deprecated, and nothing takes its place
            yield Mending((OptionChange(str(use.symbol), name),), is_guess=True)

    def _by_wrapper(self, use: Use, count: int, seen: _Seen) -> Iterator[Mending]:
        """Of the functions beside it that have its name in theirs, one that calls itself safe comes first."""
        *holder, name = use.symbol.key(self._language)
        near = [each for each in seen.new_holder.members if re.fullmatch(rf"[a-z]+_{re.escape(name)}", each)]
        near = sorted((each for each in near if "unsafe" not in each), key=lambda each: "safe" not in each)
        answers = self._ask_new(use, [(*holder, each) for each in near])
        listed = ", ".join(f"$A{at}" for at in range(count))
        for address, found in answers.items():
            if found.parameters is not None and not judge.fault(use, found):
                new = str(self._symbol(address, found.modules))
                rule = PatternRule(f"$IT({listed})", f"$NEW({listed})", {"IT": str(use.symbol)}, uses={"NEW": new})
                yield Mending((SymbolMove(str(use.symbol), new) if use.kind == "value" else rule,), is_guess=True)

    def _seen(self, use: Use, symbol: Symbol) -> _Seen:
        own, holder = self._question(use, symbol), self._question(use, self._holder(symbol))
        return _Seen(self._old[own], self._new[own], self._old[holder], self._new[holder])

    def _ask_new(self, use: Use, addresses: Sequence[Address], detail: bool = False) -> dict[Address, Described]:
        questions = {each: Question(Symbol(each[0], each[1:]), form=use.form) for each in addresses}
        answers = self._api.ask(self._tree, questions.values(), detail)
        return {address: answers[question] for address, question in questions.items()}

    def _symbol(self, address: Address, modules: int) -> Symbol:
        cut = max(1, min(modules, len(address))) if self._language.dotted_modules else 1
        return Symbol(".".join(address[:cut]), address[cut:])

    @staticmethod
    def _holder(symbol: Symbol) -> Symbol:
        return Symbol(symbol.module, symbol.path[:-1]) if symbol.static else symbol

    @staticmethod
    def _question(use: Use, symbol: Symbol) -> Question:
        return Question(symbol, form=use.form, words=judge.words_of(use, deep=True))

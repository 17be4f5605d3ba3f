"""Decides what each symbol becomes under a recipe's moves."""

import re
from collections.abc import Iterator, Sequence

from codegenie.recipes.languages import Language
from codegenie.recipes.model import SymbolMove
from codegenie.recipes.policy import CallChange, RewritePolicy, SymbolUse, on_class
from codegenie.recipes.symbols import DEFAULT, Symbol


class Moves:
    def __init__(self, moves: Sequence[SymbolMove], language: Language, policy: RewritePolicy) -> None:
        self._language, self._policy = language, policy
        self._moves = sorted(moves, key=lambda move: (move.guess, -len(Symbol.parse(move.old).key(language))))

    def target(self, symbol: Symbol, use: SymbolUse, settled: int = 0, cautious: bool = False) -> Symbol:
        """What a symbol becomes. Its first `settled` steps are moved elsewhere. `cautious` moves only what is gone."""
        if not symbol.static:
            return self._member(symbol, use, settled)
        chosen = None
        for move, new, certain in self._candidates(symbol, settled):
            there, arrived = self._policy.exists(symbol), self._policy.exists(new)
            if chosen:
                continue  # the release is still asked about the others, in case this one is not there
            if not certain or cautious:
                applies = there is False and bool(arrived)
            else:
                applies = not (there and arrived is False) and self._may_move_function(move, symbol, new, use)
            if applies:
                chosen = new
        return chosen or symbol

    def _may_move_function(self, move: SymbolMove, old: Symbol, new: Symbol, use: SymbolUse) -> bool:
        there = self._policy.exists(old)
        if self._language.default_exports and old.path in ((), DEFAULT):
            # A module that is still there is still a function only if it has a function's `call`.
            may_work = old.module == new.module and use.is_call and self._policy.exists(old.then("call"))
        elif there is None:
            may_work = old.steps(self._language)[-1] != new.steps(self._language)[-1]
        else:
            may_work = there
        return not may_work or self._policy.allows(CallChange(f"{move.old} {move.new}", move.calls, bool(there)), use)

    def _member(self, symbol: Symbol, use: SymbolUse, settled: int) -> Symbol:
        """What a member of a value that the package made becomes. In a guess, `*()` stands for any such value."""
        key = symbol.key(self._language)
        for move in self._moves:
            old, new = Symbol.parse(move.old), Symbol.parse(move.new)
            own = old.key(self._language)
            if old.static or (move.guess and not self._policy.bold):
                continue
            if move.guess:
                same = old.package(self._language) == symbol.package(self._language) and old.path[-1] == key[-1]
                if not (same and settled < len(key)):
                    continue
                moved = Symbol(symbol.module, (*symbol.path[:-1], new.path[-1]))
            elif settled < len(own) and key[: len(own)] == own:
                moved = new.then(*key[len(own) :])
            else:
                continue
            if self._may_move_member(move, symbol, moved, use):
                return moved
        return symbol

    def _may_move_member(self, move: SymbolMove, old: Symbol, new: Symbol, use: SymbolUse) -> bool:
        name, new_name = old.path[-1], new.path[-1]
        places = [(on_class(old, self._language), on_class(new, self._language))]
        for other in self._moves:  # a package that drops a function's name drops it for its methods too
            function, successor = Symbol.parse(other.old), Symbol.parse(other.new)
            is_same_rename = (function.path[-1:], successor.path[-1:]) == ((name,), (new_name,))
            if is_same_rename and function.static and not other.guess:
                places.append((function, successor))
        seen = [(self._policy.exists(one), self._policy.exists(other)) for one, other in places if one and other]
        if (False, True) in seen and not any(there for there, _ in seen):
            return True
        return self._policy.allows(CallChange(f"{name} {new_name}", move.calls, True), use)

    def _candidates(self, symbol: Symbol, settled: int) -> Iterator[tuple[SymbolMove, Symbol, bool]]:
        """Each move that may apply, its result, and whether it is certain. That members follow a symbol is a guess."""
        key, by_default = symbol.key(self._language), self._language.default_exports and symbol.path[:1] == DEFAULT
        for move in self._moves:
            source = Symbol.parse(move.old)
            old, of_default = source.key(self._language), self._language.default_exports and source.path == DEFAULT
            if not (source.static and settled < len(old) <= len(key)) or (of_default and not by_default):
                continue
            form = re.escape("\n".join(old)).replace(r"\*", "(.+)")
            if not (found := re.fullmatch(form, "\n".join(key[: len(old)]))):
                continue
            for text in _filled(move.new, found[1]) if found.groups() else [move.new]:
                new = Symbol.parse(text)
                if str(new) != text:
                    continue
                stays_inside = not new.path or (len(old) > 1 and new.module == symbol.module)
                if by_default and stays_inside and not of_default and new.path[:1] != DEFAULT:
                    new = Symbol(new.module, (*DEFAULT, *new.path))
                yield move, new.then(*key[len(old) :]), (len(old) == len(key) or of_default) and not move.guess
        for move in self._moves:  # a package often offers one thing from several of its modules
            source = Symbol.parse(move.old)
            same = source.path and source.path[-1:] == symbol.path[-1:] and source.static and settled < len(key)
            if same and source.package(self._language) == symbol.package(self._language) and "*" not in move.new:
                yield move, Symbol.parse(move.new), False


def _filled(form: str, word: str) -> list[str]:
    """Puts a word in for `*`, in both cases, since one that comes to the front of a name or leaves it may change."""
    spellings = (word, word[0].swapcase() + word[1:])
    return [form.replace("*", spelling) for spelling in dict.fromkeys(spellings)]

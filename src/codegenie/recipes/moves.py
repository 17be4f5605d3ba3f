"""Decides what each symbol becomes under a recipe's moves."""

import re
from collections.abc import Iterator, Mapping, Sequence

from codegenie.recipes.model import Move
from codegenie.recipes.symbols import DEFAULT, Symbol


class Moves:
    def __init__(self, moves: Sequence[Move], python: bool, exists: Mapping[Symbol, bool], bold: bool) -> None:
        """`exists` is what has been seen of the new release. What more would help is noted in `unknown`."""
        self.unknown: set[Symbol] = set()
        self._python, self._exists, self._bold = python, exists, bold
        self._moves = sorted(moves, key=lambda move: (move.guess, -len(Symbol.parse(move.old).key(python))))

    def target(self, symbol: Symbol, settled: int = 0, cautious: bool = False) -> Symbol:
        """The first `settled` steps are moved elsewhere. With `cautious`, only what is gone is moved."""
        if not symbol.static:
            return self._member(symbol, settled)
        chosen = None
        for new, certain in self._candidates(symbol, settled):
            self.unknown |= {one for one in (symbol, new) if one not in self._exists}
            there, arrived = self._exists.get(symbol), self._exists.get(new)
            if (not (there and arrived is False)) if certain and not cautious else (there is False and arrived):
                chosen = chosen or new
        return chosen or symbol

    def _member(self, symbol: Symbol, settled: int) -> Symbol:
        """Of a value that the package has made. In a guess, `*()` stands for any such value."""
        key = symbol.key(self._python)
        for move in self._moves:
            old, new = Symbol.parse(move.old), Symbol.parse(move.new)
            own = old.key(self._python)
            if old.static or (move.guess and not self._bold):
                continue
            if move.guess:
                same = old.package(self._python) == symbol.package(self._python) and old.path[-1] == key[-1]
                if same and settled < len(key):
                    return Symbol(symbol.module, (*symbol.path[:-1], new.path[-1]))
            elif settled < len(own) and key[: len(own)] == own:
                return new.then(*key[len(own) :])
        return symbol

    def _candidates(self, symbol: Symbol, settled: int) -> Iterator[tuple[Symbol, bool]]:
        """A move of a whole symbol is certain. That its members go with it is a guess."""
        key, by_default = symbol.key(self._python), not self._python and symbol.path[:1] == DEFAULT
        for move in self._moves:
            source = Symbol.parse(move.old)
            old, of_default = source.key(self._python), not self._python and source.path == DEFAULT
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
                yield new.then(*key[len(old) :]), (len(old) == len(key) or of_default) and not move.guess
        for move in self._moves:  # a package often offers one thing from several of its modules
            source = Symbol.parse(move.old)
            same = source.path and source.path[-1:] == symbol.path[-1:] and source.static and settled < len(key)
            if same and source.package(self._python) == symbol.package(self._python) and "*" not in move.new:
                yield Symbol.parse(move.new), False


def _filled(form: str, word: str) -> list[str]:
    """A word that comes to the front of a name, or leaves it, may change its case."""
    spellings = (word, word[0].swapcase() + word[1:])
    return [form.replace("*", spelling) for spelling in dict.fromkeys(spellings)]

"""From one moved symbol, guesses where its neighbours went. `fix` checks each against the new release."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from codegenie.recipes.languages import Language
from codegenie.recipes.model import Calls, SymbolMove
from codegenie.recipes.symbols import CALLED, Symbol

_WORDS = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])")


def guesses(old: Symbol, new: Symbol, language: Language, called: bool, calls: Calls) -> Iterator[SymbolMove]:
    renamed = old.path and new.path and old.path[:-1] == new.path[:-1] and old.module == new.module
    if renamed and called:
        anything = Symbol(old.package(language), ("*", CALLED))
        yield SymbolMove(str(anything.then(old.path[-1])), str(anything.then(new.path[-1])), guess=True, calls=calls)
    if not old.static:
        return
    if language.default_exports and not old.path and len(new.path) == 1 and old.module == old.package(language):
        # A package that turns to named exports often drops the files that offered them one by one.
        yield SymbolMove(f"{old.module}/*#", f"{new.module}#*", guess=True)
    (before, name), (after, new_name) = _split(old, language), _split(new, language)
    if not name or not new_name:
        return
    if shared := _shared(name, new_name):
        yield from _guess(before + shared[0], after + shared[1], old, new)
    if before != after:
        yield from _guess(f"{before}*", f"{after}*", old, new)


def _split(symbol: Symbol, language: Language) -> tuple[str, str]:
    """What comes before a symbol's last name, and that name. For a whole module, it is the end of its subpath."""
    text = str(symbol).removesuffix("#")
    if symbol.path:
        return text.removesuffix(symbol.path[-1]), symbol.path[-1]
    folder, slash, name = text.rpartition("/")
    return (folder + slash, name) if folder and symbol.package(language) != text else (text, "")


def _guess(old: str, new: str, source: Symbol, target: Symbol) -> Iterator[SymbolMove]:
    if old != new:
        yield SymbolMove(old if source.path else f"{old}#", new if target.path else f"{new}#", guess=True)


def _shared(old: str, new: str) -> tuple[str, str] | None:
    """The two names, with `*` for the whole words of the old one that the new one keeps."""
    found = SequenceMatcher(None, old.lower(), new.lower(), autojunk=False).find_longest_match()
    words = [word for word in _WORDS.finditer(old) if found.a <= word.start() and word.end() <= found.a + found.size]
    if not words:
        return None
    start, end = words[0].start(), words[-1].end()
    shift = found.b - found.a
    if new[end + shift :][:1].islower() and end == len(old):  # the word itself has changed
        return None
    return f"{old[:start]}*{old[end:]}", f"{new[: start + shift]}*{new[end + shift :]}"

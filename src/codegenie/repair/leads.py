"""Where a symbol that a release has dropped may have gone, going by the two releases alone."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from codegenie.recipes.languages import Language
from codegenie.uses.api import Described

Address = tuple[str, ...]
"""A symbol's steps: in JavaScript a module and its members, and in Python each part of the dotted name."""

_NAME = r"(?::\w+:)*[`'\"~]*([A-Za-z_$@][\w$@./-]*)(?:\(\))?([`'\"]?)"
_KINDS = r"(?:the |a |an )?(?:new |built-?in |function |method |class |keyword |argument |parameter |option )*"
_POINTERS = re.compile(
    rf"(?i)\b(?:use|using|call|prefer|try|alias (?:for|of)|in favou?r of|did you mean:?|import(?:(?:ed| it)? from)?"
    rf"|(?:renamed|moved|replaced|superseded)(?: \S+)? (?:to|by|with|as))\s+{_KINDS}{_NAME}( instead)?"
)
_WARNS_AGAINST = re.compile(r"(?i)(?:\bnot|n't|\bnever|\bno longer|\bavoid|\bstop)\s+(?:use|using|call|import|try)\b")
_NEGATIONS = ("un", "de", "dis", "non", "not", "no", "in", "im")
_IMPORT = re.compile(r"from ([\w.]+) import (\w+)")
_ALIKE = 0.75


class Lead(NamedTuple):
    address: Address
    is_guess: bool = False  # only its name speaks for it


def named_in(texts: Iterable[str]) -> Iterator[str]:
    """The replacements that messages name. A plain English word counts only before "instead"."""
    for text in texts:
        yield from (f"{module}.{name}" for module, name in _IMPORT.findall(text))
        for name, quoted, instead in _POINTERS.findall(_WARNS_AGAINST.sub("", text)):
            name = name.rstrip("./-")
            if quoted or instead or re.search(r"[._/A-Z\d]", name):
                yield name


def for_symbol(gone: Address, old: Described, new: Described, language: Language) -> Iterator[Lead]:
    """The best first: what the new release says, what the old one shows and says, and what has the same name."""
    yield from _from_messages(gone, [new.error], language)
    same = [_steps(address, language) for address in old.same]
    yield from (Lead(each) for address in same for each in _exported(address, language))
    yield from _from_messages(gone, old.advice, language)
    namesakes = [_steps(address, language) for address in new.namesakes]
    for address in sorted(namesakes, key=lambda each: -difflib.SequenceMatcher(None, each, gone).ratio()):
        # Functions often share a name with another that does something else, and classes seldom do.
        is_sure = len(set(namesakes)) == 1 and (old.kind == "class" or len(gone) == 1)
        yield from (Lead(each, not is_sure) for each in _exported(address, language))


def among(name: str, gained: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """The new names that may stand for an old one, each with whether it is more than another spelling."""
    yield from ((other, False) for other in gained if loose(other) == loose(name))
    near = [other for other in gained if len(name) > 3 and (loose(name) in loose(other))]
    near += difflib.get_close_matches(name, gained, 2, _ALIKE)
    near = [other for other in near if not _are_opposites(loose(name), loose(other))]
    yield from ((other, True) for other in sorted(dict.fromkeys(near), key=len)[:2] if loose(other) != loose(name))


def _are_opposites(one: str, other: str) -> bool:
    stems = {one.removeprefix("en"), other.removeprefix("en"), one, other}
    return any(prefix + stem in (one, other) for prefix in _NEGATIONS for stem in stems)


def loose(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _from_messages(gone: Address, texts: Sequence[str], language: Language) -> Iterator[Lead]:
    """A message may give a name in full, from the package's usual alias, or on its own."""
    for name in named_in(texts):
        parts = tuple(name.split("."))
        places = [(*gone[:-1], *parts), (*gone[:-1], parts[-1]), (gone[0], *parts), (gone[0], *parts[1:])]
        if language.dotted_modules:
            places = [parts, (*parts, gone[-1]), *places] if len(parts) > 1 else [*places[:-1], (*parts, gone[-1])]
            places += [("builtins", name)] if any(re.search(r"(?i)built-?in", text) for text in texts) else []
        elif "/" in name:
            places = [(name, *gone[1:])]
        yield from (Lead(place) for place in places if len(place) > 1 or "/" in name)


def _steps(address: Address, language: Language) -> Address:
    return (*address[0].split("."), *address[1:]) if language.dotted_modules else address


def _exported(address: Address, language: Language) -> Iterator[Address]:
    """A Python package may offer a name from any of the packages above its module. The shortest way comes first."""
    ends = range(1, len(address)) if language.dotted_modules else ()
    for each in [(*address[:end], address[-1]) for end in ends] or [address]:
        if not any(step.startswith("_") for step in each[1:-1]):
            yield each

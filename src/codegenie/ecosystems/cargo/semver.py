"""Version order and requirements, as Cargo reads them.

In a manifest a bare version stands for a caret requirement. Everywhere else, as in a person's question, it means that
very version. So these functions take it as exact, and `explicit` spells out what a manifest has.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from codegenie.ecosystems.precedence import NO_VERSION, Key, Labels, caret_line, key_of, labels

Prerelease = tuple[bool, Labels]  # the end of a Key

_NUMBER = r"0|[1-9]\d{0,19}"
_WORD = r"(?:0|[1-9]\d{0,99}|\d*[A-Za-z-][0-9A-Za-z-]*)"
_SUFFIXES = rf"(?:-({_WORD}(?:\.{_WORD})*))?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
_VERSION = re.compile(rf"(\d{{1,20}})(?:\.(\d{{1,20}}))?(?:\.(\d{{1,20}}))?{_SUFFIXES}", re.ASCII)
_COMPARATOR = re.compile(
    rf" *(>=|<=|[<>=~^]|) *v?({_NUMBER})"
    rf"(?:\.(?:({_NUMBER})(?:\.(?:({_NUMBER}){_SUFFIXES}|[*xX]))?|[*xX](?:\.[*xX])?))? *",
    re.ASCII,
)
_ANY = ("*", "x", "X")
_LONGEST = 500
_MOST_COMPARATORS = 32
_STABLE: Prerelease = (True, ())


class _Comparator(NamedTuple):
    operator: str
    numbers: tuple[int, ...]  # one to three
    prerelease: Prerelease

    def matches(self, version: Key) -> bool:
        theirs, prerelease = version[: len(self.numbers)], version[3:]
        is_level, is_whole = theirs == self.numbers, len(self.numbers) == 3
        equal = is_level and prerelease == self.prerelease
        greater = is_whole and prerelease > self.prerelease if is_level else theirs > self.numbers
        less = is_whole and prerelease < self.prerelease if is_level else theirs < self.numbers
        if self.operator == "~":
            return theirs[:2] == self.numbers[:2] and (equal or greater)
        if self.operator == "^":
            shared = next((at + 1 for at, number in enumerate(self.numbers) if number), len(self.numbers))
            return theirs[:shared] == self.numbers[:shared] and not less
        return (equal and "=" in self.operator) or (greater and ">" in self.operator) or (less and "<" in self.operator)


def _prerelease(text: str | None) -> Prerelease:
    return not text, labels(text)


@lru_cache(maxsize=1 << 16)
def parse(version: str) -> Key | None:
    """A sort key, or None for text that is no version. Advisories and `rust-version` write `1.2` for 1.2.0."""
    if len(version) > _LONGEST or not (match := _VERSION.fullmatch(version.strip())):
        return None
    return key_of(*match.groups())


def key(version: str) -> Key:
    return parse(version) or NO_VERSION


def is_stable(version: str) -> bool:
    return key(version)[3]


def line(version: str) -> tuple[int, ...]:
    """A lockfile holds one version of a crate for each line."""
    return caret_line(key(version))


@lru_cache(maxsize=1 << 14)
def _comparators(spec: str) -> tuple[_Comparator, ...] | None:
    if spec.strip() in _ANY:
        return ()
    parts = spec.split(",")
    matches = [_COMPARATOR.fullmatch(part) for part in parts if len(part) <= _LONGEST]
    found = tuple(
        _Comparator(match[1] or "=", tuple(map(int, filter(None, match.group(2, 3, 4)))), _prerelease(match[5]))
        for match in matches
        if match
    )
    return found if len(found) == len(parts) <= _MOST_COMPARATORS else None


def explicit(requirement: str) -> str:
    """A manifest's requirement with the caret that Cargo implies."""
    parts = (part.strip() for part in requirement.split(","))
    return ", ".join(f"^{part}" if re.fullmatch(r"\d+(\.\d+){0,2}([-+].*)?", part) else part for part in parts)


def is_range(spec: str) -> bool:
    return _comparators(spec) is not None


@lru_cache(maxsize=1 << 18)
def satisfies(version: str, spec: str) -> bool:
    comparators, at = _comparators(spec), parse(version)
    if comparators is None or at is None or not all(each.matches(at) for each in comparators):
        return False
    # A pre-release counts only where the requirement names one of the same version.
    return at[3] or any(each.numbers == at[:3] and each.prerelease != _STABLE for each in comparators)


def accepts(spec: str, version: str) -> bool:
    """Whether a locked version may stay. The lockfile does not say what a crate asks for, and that spec is empty."""
    return not is_range(spec) or satisfies(version, spec)


def runs_on(runtime: str, engines: str) -> bool:
    return satisfies(runtime.partition("-")[0], engines)  # Cargo takes a nightly for the release that it leads to


def corners(*specs: str) -> list[str]:
    """Versions at and just past each bound. Where ranges overlap, one of these is in the overlap."""
    found = {"0.0.0"}
    for each in (comparator for spec in specs for comparator in _comparators(spec) or ()):
        following = (*each.numbers[:-1], each.numbers[-1] + 1)
        at, past = (".".join(map(str, (*numbers, 0, 0)[:3])) for numbers in (each.numbers, following))
        words = ".".join(word or str(number) for _, number, word in each.prerelease[1])
        found |= {at, past, f"{at}-{words}".removesuffix("-") if words else at}
    return sorted(found, key=key)


def lowest(spec: str) -> str:
    return next((version for version in corners(spec) if satisfies(version, spec)), "")


def raised(spec: str, version: str) -> str:
    """A manifest's requirement that starts at `version`, with the operator that it had."""
    version = version.partition("+")[0]  # Cargo warns of build metadata in a requirement
    if operator := re.fullmatch(r"([=~^] *)[^,]*", spec.strip()):
        return operator[1] + version
    return f"~{version}" if re.fullmatch(r"\d+\.\d+\.[*xX]", spec.strip()) else version

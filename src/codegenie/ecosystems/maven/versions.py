"""Version order and ranges, as Maven reads them. `javascript.semver` documents each function.

A range is in Maven's brackets, such as `[1.2,2)`, or is a list of comparisons, such as `>=1.2 <2`. A bare version
stands for itself.
"""

import re
from functools import lru_cache, total_ordering
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

_Item: TypeAlias = "int | str | tuple[_Item, ...]"

_TEXT = r"\w[\w.+~-]{0,127}"
_VERSION = re.compile(_TEXT, re.ASCII)
_QUALIFIERS = ("alpha", "beta", "milestone", "rc", "snapshot", "", "sp")
_ALIASES = {"ga": "", "final": "", "release": "", "cr": "rc"}
_INITIALS = {"a": "alpha", "b": "beta", "m": "milestone"}
_KINDS = {str: 0, tuple: 1, int: 2}
_UNSTABLE = re.compile(
    r"(?i)(?<![a-z])(?:alpha|beta|milestone|rc|cr|snapshot|preview|pre|pr|ea|dev|nightly|[abm](?=\d))(?![a-z])"
)
_BRACKETS = re.compile(rf"([\[(])({_TEXT})?(,)?({_TEXT})?([\])]),?", re.ASCII)
_COMPARISON = re.compile(r"(>=|<=|>|<|==?|)\s*(\d[\w.+~-]{0,127}?)(\.[*x])?(?:[\s,]+|$)", re.ASCII)


@total_ordering
class Version:
    """A sort key. Maven pads the shorter version with nulls, which no order of tuples does."""

    __slots__ = ("items",)

    def __init__(self, items: tuple[_Item, ...] | None) -> None:
        self.items = items  # None for text that is no version, which comes first

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and self.items == other.items

    def __hash__(self) -> int:
        return hash(self.items)

    def __lt__(self, other: "Version") -> bool:
        if self.items is None or other.items is None:
            return self.items is None and other.items is not None
        return _compare(self.items, other.items) < 0


def _rank(qualifier: str) -> tuple[int, str]:
    return (_QUALIFIERS.index(qualifier), "") if qualifier in _QUALIFIERS else (len(_QUALIFIERS), qualifier)


def _compare(left: "_Item | None", right: "_Item | None") -> int:
    if left is None:
        return 0 if right is None else -_compare(right, None)
    if right is None:
        right = type(left)()
    if isinstance(left, int) and isinstance(right, int):
        return left - right
    if isinstance(left, str) and isinstance(right, str):
        return (_rank(left) > _rank(right)) - (_rank(left) < _rank(right))
    if isinstance(left, tuple) and isinstance(right, tuple):
        return next(filter(None, (_compare(*pair) for pair in zip_longest(left, right))), 0)
    return _KINDS[type(left)] - _KINDS[type(right)]


@lru_cache(maxsize=1 << 16)
def parse(version: str) -> Version | None:
    """A hyphen, or a step between digits and letters, starts a list within the one before."""
    if not _VERSION.fullmatch(version):
        return None
    lists: list[list[_Item]] = [[]]
    tokens = re.findall(r"\d+|[.-]|[^\d.-]+", version.lower())
    for before, token, after in zip([".", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in ".-":
            if before in ".-":
                lists[-1].append(0)
            if token == "-":
                lists.append([])
            continue
        if before not in ".-" or (not token.isdigit() and lists[-1] and after not in (".", "-")):
            lists.append([])
        word = _INITIALS.get(token, token) if after.isdigit() else token
        lists[-1].append(int(token) if token.isdigit() else _ALIASES.get(word, word))
    inner: tuple[_Item, ...] = ()
    for items in reversed(lists):
        while items and not items[-1]:
            items.pop()
        inner = (*items, inner) if inner else tuple(items)
    return Version(inner)


def key(version: str) -> Version:
    return parse(version) or Version(None)


def numbers(version: str) -> tuple[int, ...]:
    """The numbers that a version starts with, three at least."""
    start = re.match(r"\d{1,18}(?:\.\d{1,18})*", version, re.ASCII)
    found = tuple(map(int, start[0].split("."))) if start else ()
    return found + (0,) * (3 - len(found))


def is_stable(version: str) -> bool:
    return parse(version) is not None and not _UNSTABLE.search(version)


def line(version: str) -> tuple[int, ...]:
    """A version that is a date, as org.json's are, says nothing of compatibility, so all of those share a line."""
    major, minor, *_ = numbers(version)
    if is_date(version):
        return (10**7,)
    return (major,) if major else (0, minor)


def is_date(version: str) -> bool:
    return numbers(version)[0] >= 10**7


class _Bound(NamedTuple):
    sign: str
    version: str

    def holds(self, version: str) -> bool:
        if self.sign == "*":
            series = numbers(self.version)[: self.version.count(".") + 1]
            return numbers(version)[: len(series)] == series
        at, bound = key(version), key(self.version)
        return "=" in self.sign if at == bound else ("<" if at < bound else ">") in self.sign


@lru_cache(maxsize=1 << 14)
def _options(spec: str) -> tuple[tuple[_Bound, ...], ...] | None:
    """A version is in the range if it keeps all the bounds of any option."""
    spec = spec.strip()
    if len(spec) > 1000:
        return None
    if not is_bracketed(spec):
        terms = list(_COMPARISON.finditer(spec))
        if not terms or "".join(term[0] for term in terms) != spec:
            return ((_Bound("=", spec),),) if _VERSION.fullmatch(spec) else None
        return (tuple(_Bound("*" if t[3] and t[1] in "==" else t[1] or "=", t[2]) for t in terms),)
    found, options = list(_BRACKETS.finditer(spec := "".join(spec.split()))), []
    for opening, low, comma, high, closing in (each.groups() for each in found):
        if not comma and not (low and not high and opening + closing == "[]"):
            return None
        bounds = (
            _Bound(">=" if opening == "[" else ">", low),
            _Bound("<=" if closing == "]" else "<", high if comma else low),
        )
        options.append(tuple(bound for bound in bounds if bound.version))
    return tuple(options) if "".join(each[0] for each in found) == spec else None


def is_bracketed(spec: str) -> bool:
    """Whether a POM's version is a hard requirement, and not a preference."""
    return spec.startswith(("[", "("))


def is_range(spec: str) -> bool:
    return _options(spec) is not None


def satisfies(version: str, spec: str) -> bool:
    return any(all(bound.holds(version) for bound in option) for option in _options(spec) or ())


def accepts(spec: str, version: str) -> bool:
    return not is_range(spec) or satisfies(version, spec)


def runs_on(runtime: str, engines: str) -> bool:
    return satisfies(runtime, engines)


def corners(*specs: str) -> list[str]:
    bounds = {bound.version for spec in specs for option in _options(spec) or () for bound in option}
    past = {"{}.{}.{}".format(*numbers(bound)[:2], numbers(bound)[2] + 1) for bound in bounds}
    return sorted(sorted({"0.0.0", *bounds, *past}), key=key)


def lowest(spec: str) -> str:
    return next((version for version in corners(spec) if satisfies(version, spec)), "")


def raised(spec: str, version: str) -> str:
    if not is_bracketed(spec):
        return version
    return f"[{version},{numbers(version)[0] + 1})" if "," in spec else f"[{version}]"

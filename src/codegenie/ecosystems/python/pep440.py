"""Version order and ranges, as Python's installers read them. Poetry's `^`, `~` and `||` are read too."""

import re
from functools import lru_cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

Key = tuple[bool, Version]

_NO_VERSION = (False, Version("0"))
_CLAUSE = re.compile(r"(===|==|~=|!=|<=|>=|[<>=^~]?)(\s*+)((?:\d++!(?!=))?[^\s,<>=!~^|]++)")
_FIRST_YEAR = 1990


@lru_cache(maxsize=1 << 16)
def parse(version: str) -> Key | None:
    """A sort key, or None for text that is no version. A local build (`1.0+cpu`) counts as its release."""
    try:
        return (True, Version(Version(version).public)) if len(version) <= 250 else None
    except ValueError:
        return None


def key(version: str) -> Key:
    """A sort key in which text that is no version comes first."""
    return parse(version) or _NO_VERSION


def build(version: str) -> str:
    """The label of a local build, such as `cpu` in `1.0+cpu`. Most versions have none."""
    return re.sub("[-_]", ".", version.partition("+")[2].lower())


def in_build_of(old: str, new: str) -> str | None:
    """How `new` is written in place of `old`; None if it is another build. A version with no label takes any build."""
    if not build(old):
        return new.partition("+")[0]
    return new if build(new) == build(old) else None


def is_stable(version: str) -> bool:
    valid, parsed = key(version)
    return valid and not parsed.is_prerelease


def line(version: str) -> tuple[int, ...]:
    """The numbers that compatible releases share: those of 1.x, of 0.2.x, or of all that are numbered by year."""
    parsed = key(version)[1]
    return (min(parsed.major, _FIRST_YEAR),) if parsed.major else (0, parsed.minor)


@lru_cache(maxsize=1 << 14)
def _range(spec: str) -> tuple[SpecifierSet, ...] | None:
    if len(spec) > 1000 or _CLAUSE.sub("", spec).strip(" \t,|"):
        return None
    try:
        return tuple(
            SpecifierSet(",".join(_standard(operator, bound) for operator, _, bound in _CLAUSE.findall(option)))
            for option in re.split(r"\|\|?", spec)
        )
    except InvalidSpecifier:
        return None


def _standard(operator: str, bound: str) -> str:
    if bound == "*":
        return ""
    if operator in ("^", "~") and parse(bound):
        release = key(bound)[1].release
        fixed = 1 if operator == "~" else next((at for at, number in enumerate(release) if number), len(release))
        return f">={bound},<{_next(release, min(fixed, len(release) - 1))}"
    if operator in ("<", "<=", ">", ">="):  # old releases say `>=3.6.*`, which installers forgive
        return operator + bound.removesuffix(".*")
    return ("==" if operator in ("", "=") else operator) + bound


def _next(release: tuple[int, ...], place: int) -> str:
    padded = (*release, *[0] * place)
    return ".".join(map(str, (*padded[:place], padded[place] + 1)))


def is_range(spec: str) -> bool:
    return _range(spec) is not None


@lru_cache(maxsize=1 << 18)
def satisfies(version: str, spec: str) -> bool:
    """Whether a version is in a range. A pre-release, which is locked already, counts like any other."""
    return bool(parse(version)) and any(option.contains(version, prereleases=True) for option in _range(spec) or ())


def accepts(spec: str, version: str) -> bool:
    return not is_range(spec) or satisfies(version, spec)


def runs_on(runtime: str, engines: str) -> bool:
    """Whether a Python is in a `requires-python` range. `3.9` stands for its latest patch release."""
    return satisfies(f"{runtime}.99" if runtime.count(".") == 1 else runtime, engines)


def both(*specs: str) -> str:
    """The range of the versions that are in all of these."""
    options = [""]
    for spec in filter(is_range, dict.fromkeys(specs)):
        options = [f"{one},{other}".strip(",") for one in options for other in map(str, _range(spec) or ())][:50]
    return " || ".join(dict.fromkeys(options))


def corners(*specs: str) -> list[str]:
    """Versions at and just past each bound."""
    bounds = [key(bound.removesuffix(".*"))[1] for spec in specs for _, _, bound in _CLAUSE.findall(spec)]
    return sorted({"0", *map(str, bounds), *(_next(bound.release, 2) for bound in bounds)}, key=key)


def lowest(spec: str) -> str:
    """The lowest version in a range; empty if it has none."""
    return next((version for version in corners(spec) if satisfies(version, spec)), "")


def raised(spec: str, version: str) -> str:
    """A range that starts at `version`, with the operators and spacing of `spec`."""
    release, public = key(version)[1].release, version.partition("+")[0]

    def cut(length: int) -> str:
        return ".".join(map(str, (*release, *[0] * length)[:length]))

    def clause(match: re.Match[str]) -> str:
        operator, space, bound = match.groups()
        if operator in ("<", "<=", "!=") and satisfies(version, match[0]):
            return match[0]
        if operator == "<":
            numbers = key(bound)[1].release
            place = max((at for at, number in enumerate(numbers) if number), default=0)
            return f"<{space}{_next(release, min(place, 1))}"
        if operator in (">", "!="):
            return f">={space}{public}"
        if bound.endswith(".*"):
            return f"{operator}{space}{cut(bound.count('.'))}.*"
        if operator == "~=":  # the number of parts decides how far it reaches
            return f"~={space}{cut(len(key(bound)[1].release))}"
        return f"{operator}{space}{version if build(bound) else public}"

    head, last = re.split(r"(?<=\|)(?=[^|]*$)", spec) if "|" in spec else ("", spec)
    return head + _CLAUSE.sub(clause, last)

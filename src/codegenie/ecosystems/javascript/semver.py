"""Version order and ranges, as npm reads them."""

import re
from functools import lru_cache
from typing import Any

from codegenie.ecosystems.precedence import NO_VERSION, Key, caret_line, key_of

_VERSION = re.compile(
    r"[=v\s]*(\d{1,20})(?:\.(\d{1,20}))?(?:\.(\d{1,20}))?"
    r"(?:(?:-|(?=[A-Za-z]))([0-9A-Za-z.-]{1,250}))?(?:\+[0-9A-Za-z.-]+)?\s*",
    re.ASCII,
)
# Most ranges have this form. Judging them here spares a scan the library, whose import takes a tenth of its time.
_SIMPLE = re.compile(r"([~^]?)((?:(?:0|[1-9][0-9]{0,8})\.){2}(?:0|[1-9][0-9]{0,8}))")
_PART = re.compile(r"\S+ +- +\S+|[<>=~^]*\s*[^\s<>=~^]+")


@lru_cache(maxsize=1 << 16)
def parse(version: str) -> Key | None:
    """A sort key, or None for text that is no version. Advisories write `1.2` for 1.2.0."""
    match = _VERSION.fullmatch(version)
    return key_of(*match.groups()) if match else None


def key(version: str) -> Key:
    """A sort key in which text that is no version comes first."""
    return parse(version) or NO_VERSION


def is_stable(version: str) -> bool:
    return key(version)[3]


def line(version: str) -> tuple[int, ...]:
    return caret_line(key(version))


@lru_cache(maxsize=1 << 14)
def _range(spec: str) -> Any:
    import nodesemver

    # Loose parsing drops words that it cannot read, which would turn a tag into "any version".
    if len(spec) > 1000 or not re.match(r"[\s<>=~^|v]*(\d|[*xX](?![A-Za-z-])|$)", spec):
        return None
    try:
        return nodesemver.make_range(spec.strip() or "*", loose=True)
    except ValueError:
        return None


def is_range(spec: str) -> bool:
    return bool(_SIMPLE.fullmatch(spec)) or _range(spec) is not None


@lru_cache(maxsize=1 << 18)
def satisfies(version: str, spec: str) -> bool:
    if (simple := _SIMPLE.fullmatch(spec)) and _SIMPLE.fullmatch(f"^{version}"):
        shared = {"^": len(line(simple[2])), "~": 2, "": 3}[simple[1]]  # how many numbers must be the same
        return key(version) >= key(simple[2]) and key(version)[:shared] == key(simple[2])[:shared]
    import nodesemver

    parsed = _range(spec)
    try:
        met = parsed is not None and bool(parsed.test(nodesemver.make_semver(version, loose=True)))
    except ValueError:
        return False
    if not met or is_stable(version):
        return met
    if "||" in spec:
        options = spec.split("||")
        # To npm, a range with one part that takes everything is `*`, which takes no pre-release.
        everything = any(all(c.value in ("", ">=0.0.0") for c in group) for group in parsed.set)
        return not everything and any(satisfies(version, option) for option in options)
    # npm ends `1.x` and `^1.0.0` before the pre-releases of 2.0.0, where the library ends them at 2.0.0.
    implied = (_range(part) for part in _PART.findall(spec) if not re.match(r"<\s*v?\d+\.\d+\.\d", part))
    ends = [c.semver.version for part in implied if part for c in part.set[0] if c.operator == "<"]
    return ".".join(map(str, key(version)[:3])) not in ends


@lru_cache(maxsize=1 << 18)
def accepts(spec: str, version: str) -> bool:
    """Whether a locked version may stay. npm takes any for a dist-tag, or for `*`."""
    return spec.strip() in ("*", "") or not is_range(spec) or satisfies(version, spec)


def runs_on(runtime: str, engines: str) -> bool:
    return satisfies(runtime, engines)


def corners(*specs: str) -> list[str]:
    """Versions at and just past each bound. Where ranges overlap, one of these is in the overlap."""
    found = {"0.0.0"}
    for parsed in filter(None, map(_range, specs)):
        for comparator in (comparator for group in parsed.set for comparator in group):
            if comparator.value:
                bound = comparator.semver
                found |= {bound.version, *(f"{bound.major}.{bound.minor}.{bound.patch + n}" for n in (0, 1))}
    return sorted(found, key=key)


def lowest(spec: str) -> str:
    """The lowest version in a range; empty if it has none."""
    return next((version for version in corners(spec) if satisfies(version, spec)), "")


def intersects(one: str, other: str) -> bool:
    return any(satisfies(version, one) and satisfies(version, other) for version in corners(one, other))


def raised(spec: str, version: str) -> str:
    """A range that starts at `version`, as tight as `spec` was."""
    spec = spec.strip()
    if exact := re.fullmatch(r"(=?\s*v?)\d+\.\d+\.\d+\S*", spec):
        return exact[1] + version
    if re.fullmatch(r"~[^|]*|v?\d+\.\d+(\.[xX*])?", spec):
        return f"~{version}"
    return f"^{version}"


def starting_at(spec: str, version: str) -> str:
    """A range without the versions below `version`. If none would be left, it has that version's major."""
    bound, kept = version.removesuffix(".0").removesuffix(".0"), []
    for option in map(str.strip, spec.split("||")):
        if key(lowest(option)) >= key(version):
            kept.append(option)
        elif satisfies(version, option):
            is_line = option.startswith(("^", "~")) or re.fullmatch(r"v?\d[\d.xX*]*", option)
            upper = re.findall(r"<=?\s*\S+", option) + [f"<={end}" for end in re.findall(r" - (\S+)", option)]
            kept.append(raised(option, version) if is_line else " ".join([f">={bound}", *upper]))
    return " || ".join(kept) or f"^{version}"

"""Version order as the go command has it, and ranges as people write them. Versions have no `v`, as in OSV."""

import operator
import re
from functools import lru_cache

from codegenie.ecosystems.precedence import NO_VERSION, Key, key_of

_NUMBER = r"(0|[1-9]\d{0,30})"
_LABELS = r"[0-9A-Za-z-]{1,200}(?:\.[0-9A-Za-z-]{1,200})*"
_VERSION = re.compile(rf"v?{_NUMBER}(?:\.{_NUMBER}(?:\.{_NUMBER}(?:-({_LABELS}))?(?:\+{_LABELS})?)?)?", re.ASCII)
_OF_GO = re.compile(
    rf"(?:go)?{_NUMBER}(?:\.{_NUMBER}(?:\.{_NUMBER})?)?(?:(alpha|beta|rc){_NUMBER})?(?:-\S+)?", re.ASCII
)
_TERM = re.compile(r"\s*(<=|>=|==|!=|[<>=^~]|)\s*(?:v|go)?(\d[\w.+-]*?)(?:\.[*xX])*(?:[\s,]+|$)", re.ASCII)
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}


@lru_cache(maxsize=1 << 16)
def parse(version: str) -> Key | None:
    """A sort key, or None for text that is no version. Pseudo-versions are pre-releases."""
    if not (match := _VERSION.fullmatch(version)):
        return None
    parts = match[4].split(".") if match[4] else []
    if any(part.isdigit() and part != str(int(part)) for part in parts):
        return None
    return key_of(*match.groups())


def key(version: str) -> Key:
    return parse(version) or NO_VERSION


def is_stable(version: str) -> bool:
    return key(version)[3]


def line(version: str) -> tuple[int, ...]:
    """The go command takes any later 0.x for an earlier one, so a line is a major."""
    return key(version)[:1]


def of_go(name: str) -> str | None:
    """The version of a release of Go, such as 1.21.0-rc.2 for `go1.21rc2`. A series stands for its first release."""
    if not (match := _OF_GO.fullmatch(name)):
        return None
    return f"{match[1]}.{match[2] or 0}.{match[3] or 0}" + (f"-{match[4]}.{match[5]}" if match[4] else "")


def go_name(version: str) -> str:
    """The inverse of `of_go`, without the `go`. Before 1.21, a series' first release had no third number."""
    major, minor, patch, stable, _ = key(version)
    if not stable:
        return f"{major}.{minor}{version.partition('-')[2].replace('.', '')}"
    return f"{major}.{minor}" if not patch and minor < 21 else version


def go_key(name: str) -> tuple[tuple[int, ...], bool, Key]:
    """The order of Go's own names. From 1.21 on, a series alone comes before its pre-releases and its `.0`."""
    at = key(of_go(name) or "")
    return at[:2], at[1] < 21 or not re.fullmatch(r"(go)?\d+\.\d+", name), at


def series(version: str) -> str:
    return "{}.{}".format(*key(version)[:2])


def _after(numbers: tuple[int, ...]) -> str:
    """The lowest version above all that start with these numbers."""
    return ".".join(map(str, (*numbers[:-1], numbers[-1] + 1, 0, 0)[:3])) + "-0"


def _bounds(sign: str, version: str) -> list[tuple[str, str]]:
    numbers = key(version)[:3][: version.count(".") + 1]
    if sign in ("^", "~"):
        return [(">=", version), ("<", _after(numbers[: 1 if sign == "^" else 2]))]
    if len(numbers) < 3 and sign in ("<=", ">"):
        return [("<" if sign == "<=" else ">=", _after(numbers))]
    if sign in _TESTS:
        return [(sign, version)]
    return [(">=", version), ("<=", version) if len(numbers) == 3 else ("<", _after(numbers))]


@lru_cache(maxsize=1 << 14)
def _range(spec: str) -> list[list[tuple[str, str]]] | None:
    """The alternatives, each a list of signs with their versions."""
    if len(spec) > 1000:
        return None
    options = []
    for option in map(str.strip, spec.split("||")):
        bounds, at = [], 0
        while at < len(option) and option != "*":
            if not ((term := _TERM.match(option, at)) and parse(term[2])):
                return None
            bounds += _bounds(term[1], term[2])
            at = term.end()
        options.append(bounds)
    return options


def is_range(spec: str) -> bool:
    return _range(spec) is not None


def satisfies(version: str, spec: str) -> bool:
    at = parse(version)
    options = _range(spec) or ()
    return at is not None and any(all(_TESTS[sign](at, key(bound)) for sign, bound in each) for each in options)


def accepts(spec: str, version: str) -> bool:
    return not is_range(spec) or satisfies(version, spec)


def runs_on(runtime: str, engines: str) -> bool:
    return satisfies(runtime, engines)


def corners(*specs: str) -> list[str]:
    found = {"0.0.0"}
    for _, bound in (each for spec in specs for option in _range(spec) or () for each in option):
        major, minor, patch = key(bound)[:3]
        found |= {f"{major}.{minor}.{patch}", f"{major}.{minor}.{patch + 1}", *([bound] if "-" in bound else [])}
    return sorted(found, key=key)


def lowest(spec: str) -> str:
    return next((version for version in corners(spec) if satisfies(version, spec)), "")


def raised(spec: str, version: str) -> str:
    return f"^{version}"

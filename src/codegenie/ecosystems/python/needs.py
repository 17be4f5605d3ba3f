"""A requirement, whichever file or package states it."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from codegenie.ecosystems.python import markers, pep440, pep503

Kind = Literal["prod", "dev", "optional", "peer"]
"""A constraint counts as a peer: it limits a package without asking for it."""

DEVELOPMENT = re.compile(
    r"(?<![a-z])(dev|develop(ment)?|tests?|testing|lint(ing)?|docs?|ci|typing|style|mypy)(?![a-z])"
)
# Most requirements have this form. Reading them here spares a scan the library's parser, which is slow to import.
_SIMPLE = re.compile(r"([A-Za-z0-9](?:[\w.-]{0,200}[A-Za-z0-9])?)([=<>]=\d{1,20}(?:\.\d{1,20}){0,5})?", re.ASCII)
# pip takes a name or version with such an ending for a file, which it may build.
_ARCHIVE = re.compile(r"(?i)\.(?:whl|zip|tgz|tbz|txz|tlz|tar(?:\.(?:gz|bz2|xz|lz|lzma))?)(?:\[[^\]]*+\])?\s*+$")
_PARTS = re.compile(r"\s*+[\w.-]++\s*+(?:\[[^\]]*+\])?\s*+\(?\s*+([^;()]*+)")


class Need(NamedTuple):
    name: str
    spec: str = ""  # as it is written
    extras: frozenset[str] = frozenset()
    marker: str = ""
    kind: Kind = "prod"
    where: tuple[str, ...] = ()  # the file and the keys, if it is the project's own
    written: str = ""
    url: str | None = None
    version: str | None = None  # the locked one, where the lockfile says which
    python: str = ""  # a further limit on where it applies
    extra: str = ""  # the project's own extra or group that it belongs to
    group: str = ""

    @property
    def exact(self) -> str | None:
        """The one version that it allows, if it names one."""
        named = re.fullmatch(r"(?:===?)?\s*(\d[^\s,*]*)", self.spec)
        return named[1] if named and pep440.parse(named[1]) else None

    def machines(self, extras: frozenset[str] = frozenset()) -> int:
        """The machines on which the need applies, if its package is installed with these extras."""
        return markers.where(self.marker, extras) & markers.with_python(self.python)


def parse(text: str, kind: Kind = "prod", where: tuple[str, ...] = ()) -> Need | None:
    """Parses a requirement. None if it is not valid by PEP 508, or is an archive's file name."""
    if "@" not in (start := text.partition(";")[0]) and _ARCHIVE.search(start):
        return None
    if simple := _SIMPLE.fullmatch(text):
        return Need(pep503.normalise(simple[1]), simple[2] or "", kind=kind, where=where, written=text)
    from packaging.requirements import Requirement

    try:
        parsed = Requirement(text.strip()) if len(text) < 20_000 else None
    except (ValueError, RecursionError):
        return None
    if parsed is None or not (parts := _PARTS.match(text)):
        return None
    extras, spec = frozenset(map(pep503.normalise, parsed.extras)), "" if parsed.url else parts[1].rstrip()
    return Need(pep503.normalise(parsed.name), spec, extras, str(parsed.marker or ""), kind, where, text, parsed.url)


def kind_of_extra(name: str) -> Kind:
    return "dev" if DEVELOPMENT.fullmatch(name.lower()) else "prod"


def with_spec(written: str, old: str, new: str) -> str:
    """A requirement's own text, with another range."""
    parts = None if written == old else _PARTS.match(written)
    return written[: parts.start(1)] + new + written[parts.start(1) + len(old) :] if parts else new


def ranges(needs: Iterable[Need], machines: int, extras: frozenset[str]) -> dict[str, str]:
    """For each package that is needed on any of these machines, the versions that would do on one of them."""
    applying: dict[str, list[tuple[int, str]]] = {}
    for need in needs:
        if own := need.machines(extras) & machines:
            applying.setdefault(need.name, []).append((own, need.spec))

    def combined(options: list[tuple[int, str]]) -> str:
        each = (tuple(spec for own, spec in options if own & machine) for machine in markers.each(machines))
        found = list(dict.fromkeys(pep440.both(*specs) for specs in dict.fromkeys(each) if specs))
        return "" if "" in found else " || ".join(found)

    return {name: options[0][1] if len(options) == 1 else combined(options) for name, options in applying.items()}

"""What is known of a language's runtime, and how the version that a project wants is found or fetched."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from codegenie.ecosystems import conda
from codegenie.ecosystems.conda import Channel, newest_first, numbers
from codegenie.ecosystems.model import Scheme
from codegenie.errors import Unavailable

# How well a version serves a project, the best first.
_SUITS, _ALLOWED, _ANOTHER_PATCH, _UNUSABLE = range(4)


class Named(NamedTuple):
    """A version or a range, as a file gives it."""

    text: str
    file: str
    line: int


class Wanted(NamedTuple):
    """The runtime to test a project on. By default any will do."""

    series: tuple[str, ...] = ()  # each of these suits; the first is fetched if the machine has none
    allowed: str = ""  # the range that the project declares
    manager: str = ""  # the range for the package manager that comes with the runtime


class Installation(Protocol):
    @property
    def version(self) -> str: ...


Found = TypeVar("Found", bound=Installation)


@dataclass(frozen=True, kw_only=True)
class Runtimes:
    """One language's runtime. A series is the releases that can stand in for each other, such as Node 20."""

    name: str  # as CI systems, images and version managers spell it
    title: str
    package: str  # in conda-forge
    scheme: Scheme
    series_length: int  # how many of a version's numbers name its series
    released: Mapping[str, date]  # the series that projects settle on, oldest first
    in_use_at_once: int  # how many of those are in wide use at any time
    oldest: str  # the first series that tests can run on
    aliases: Mapping[str, str]
    manager: str = ""  # the package manager that comes with it
    manifests: tuple[str, ...]  # the files that may declare it, the most binding first
    lock_header: str = ""  # a regular expression for the version that a lockfile says it was made with
    switches: str  # a regular expression for the commands that install or select the version that follows them
    image_tools: str  # a regular expression for a Dockerfile that runs the project's development packages
    enforces_ranges: bool = False  # its installers refuse to run outside a declared range
    takes_latest: bool = False  # a project that names no version is built with the latest, whatever its age
    # It downloads the release that a project's manifest asks for. So a fix may raise that, and is tested on it.
    fetches_itself: bool = False
    images: tuple[str, ...] = ()  # the names of its official images, besides `name`

    def series_of(self, text: str) -> str | None:
        """The series that a version, an image's tag or an alias names. None for `latest`, a range or the like."""
        text = self.aliases.get(text.lower().removeprefix("lts/").partition("-")[0], text)
        found = re.match(rf"(?:v|c?{self.name}-?)?(\d{{1,3}}(?:\.\d{{1,3}}){{{self.series_length - 1}}})(?!\d)", text)
        return found[1] if found else None

    def allows(self, spec: str, series: str) -> bool:
        """Whether a range has any release of a series."""
        if not spec or not self.scheme.is_range(spec):
            return True
        within = (version for version in self.scheme.corners(spec) if self.series_of(version) == series)
        return any(self.scheme.satisfies(version, spec) for version in (self.last_of(series), *within))

    def last_of(self, series: str) -> str:
        """A version that stands for the latest release of a series."""
        return series + ".99" * (3 - self.series_length)

    def exactly(self, series: str) -> Wanted:
        return Wanted((series,), f"{series}.*")

    def provide(
        self, wanted: Wanted, channel: Channel, installed: Iterable[Found], at: Callable[[str, Path], Found]
    ) -> Found:
        """One of the machine's if it suits, else one from the cache or the channel, else the nearest that is here.

        The first of `installed` is the machine's usual one. `at` describes a version that is in a folder.
        """
        rank = partial(self._rank, wanted)

        def best(choices: Iterable[Found], worst: tuple[int, ...]) -> Found | None:
            ranked = [(key, each) for each in choices if (key := rank(each.version)) and key <= worst]
            return min(ranked, key=lambda pair: (pair[0], newest_first(pair[1].version)))[1] if ranked else None

        here: list[Found] = []
        for each in installed:
            key = rank(each.version)
            if key and (key == (_SUITS, 0) or (key[0] == _SUITS and not here)):
                return each
            here.append(each)
        fetched = [at(version, folder) for version, folder in conda.cached(self.package)]
        if found := best(here, (_ALLOWED,)) or best(fetched, (_SUITS, 0)):
            return found
        found = best(here := here + fetched, (_UNUSABLE,))
        to_beat = (found and rank(found.version)) or (_UNUSABLE,)
        try:
            found = at(*channel.install(self.package, lambda v: key if (key := rank(v)) and key < to_beat else None))
            cause = "the channel has none"
        except Unavailable as error:
            cause = str(error)
        if found is None:
            needed = f"{self.title} {wanted.allowed or ''.join(wanted.series[:1])}".strip()
            versions = ", ".join(sorted({each.version for each in here}, key=numbers)) or "none"
            raise Unavailable(
                f"the project needs {needed}, and this machine has {versions}. Install one and put it on PATH; it "
                f"cannot be fetched, since {cause}"
            )
        if wanted.series and self.series_of(found.version) not in wanted.series:
            channel.say(f"Using {self.title} {found.version}, since {wanted.series[0]} is not here and {cause}")
        return found

    def _rank(self, wanted: Wanted, version: str) -> tuple[int, ...] | None:
        series = self.series_of(version) or ""
        if numbers(series) < numbers(self.oldest):
            return None
        if not self.scheme.accepts(wanted.allowed, version):
            is_near = series in wanted.series and self.allows(wanted.allowed, series)
            return (_ANOTHER_PATCH, 0) if is_near else None
        if not wanted.series or series in wanted.series:
            return (_SUITS, wanted.series.index(series) if wanted.series else 0)
        steps = _position(series) - _position(wanted.series[0])
        return (_ALLOWED, series not in self.released, abs(steps), steps < 0)


def _position(series: str) -> int:
    return sum(number * 100**place for place, number in enumerate(reversed(numbers(series))))

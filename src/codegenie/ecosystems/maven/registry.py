"""Lists an artifact's releases for the planner, fetching as few POMs as it can."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby

from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.maven.effective import Model, Models
from codegenie.ecosystems.maven.repository import Repository
from codegenie.ecosystems.model import Pin, Refused, Release
from codegenie.ecosystems.web import Remembered

_NOTHING = "(0,0)"  # a range that no version is in
_FEW = 12
_MOST_LEVELS = 10


class Releases:
    def __init__(self, repository: Repository, models: Models, cutoff: datetime) -> None:
        self._repository, self._models, self._cutoff = repository, models, cutoff
        self._newer = Remembered(self._list_newer)

    def newer(self, pin: Pin) -> list[Release]:
        return self._newer(pin)

    def matching(self, name: str, spec: str) -> list[Release]:
        listed = [each for each in self._repository.listing(name).versions if versions.satisfies(each, spec)]
        if not listed and versions.parse(exact := spec.removeprefix("=")):  # a list can lack a release that is there
            return [self._release(Pin(name, exact), self._repository.published(Pin(name, exact)), True)]
        return [self._release(Pin(name, each), time, True) for each, time in self._times(name, listed).items()]

    def listed(self, name: str) -> list[str]:
        """No version if the repositories have no list, which leaves that artifact where it is."""
        try:
            return self._repository.listing(name).versions
        except Refused:
            return []

    def managing(self, bom: str, pin: Pin) -> str | None:
        """The first release of a BOM that manages exactly this release. A BOM is numbered like its artifacts."""
        series = versions.numbers(pin.version)[:3]
        near = [each for each in self.listed(bom) if versions.numbers(each)[:3] == series and versions.is_stable(each)]
        requirements = ((each, _Requirements(self._models, Pin(bom, each))) for each in near)
        return next((each for each, asks in requirements if asks.get(pin.name) == pin.version), None)

    def _list_newer(self, pin: Pin) -> list[Release]:
        """Where there are many, only the last of each minor is asked what it needs, and so can serve as a parent."""
        listed = [each for each in self._repository.listing(pin.name).versions if _may_follow(pin.version, each)]
        times = self._times(pin.name, _of_flavour(pin.version, listed))
        settled = [each for each, time in times.items() if time is None or time <= self._cutoff]
        last = {versions.numbers(each)[:2]: each for each in settled}.values()
        return [
            self._release(Pin(pin.name, each), time, len(times) <= _FEW or each in last) for each, time in times.items()
        ]

    def _release(self, pin: Pin, published: datetime | None, is_asked: bool) -> Release:
        return Release(pin.version, published, False, None, _Requirements(self._models if is_asked else None, pin), {})

    def _times(self, name: str, listed: Sequence[str]) -> dict[str, datetime | None]:
        """A list of releases has no dates but its own. A time before the cut-off stands for earlier patches too."""
        changed = self._repository.listing(name).changed
        if changed and changed <= self._cutoff:
            return dict.fromkeys(listed, changed)
        found: dict[str, datetime | None] = dict.fromkeys(listed)
        for _, patches in groupby(reversed(listed), lambda each: versions.numbers(each)[:2]):
            time = None
            for version in patches:
                if time is None or time > self._cutoff:
                    try:
                        if (time := self._repository.published(Pin(name, version))) is None:
                            return found  # this repository gives no times
                    except Refused:  # its age is unknown, so the cool-down decides
                        time = None
                found[version] = time
        return found


def _flavour(version: str) -> str:
    """The words that mark a line of builds, such as Guava's `jre` and `android`, or a driver's `jre8`."""
    words = re.findall(r"(?:jre|jdk|java)\d+|[a-z]{2,}", version.lower())
    return " ".join(word for word in words if word not in ("final", "release", "ga", "sp") and versions.is_stable(word))


def _of_flavour(current: str, later: Sequence[str]) -> list[str]:
    """Where an artifact has split into flavours, as Guava did after 23.0, `jre` goes on from the plain releases."""
    same = [each for each in later if _flavour(each) == _flavour(current)]
    if _flavour(current):
        return same or [each for each in later if not _flavour(each)]
    last = versions.numbers([current, *same][-1])
    return same + [each for each in later if _flavour(each) == "jre" and versions.numbers(each) > last]


def _may_follow(current: str, version: str) -> bool:
    """Some artifacts have ancient releases that are named by their date, and so sort last."""
    is_later = versions.key(version) > versions.key(current) and version[0].isdigit() == current[0].isdigit()
    return is_later and versions.is_stable(version) and versions.is_date(version) == versions.is_date(current)


class _Requirements(Mapping[str, str]):
    """The versions that a release asks for or, if it is a parent or a BOM, manages. It is read on first use.

    One that is not or cannot be read requires a version that nothing has, so that it is never thought to help.
    """

    def __init__(self, models: Models | None, pin: Pin) -> None:
        self._models, self._pin = models, pin

    def __getitem__(self, name: str) -> str:
        if (model := self._model()) is None:
            return _NOTHING
        managed = _managed_version(model, name, 0) if model.pom.packaging == "pom" else None
        return managed or _asked(model)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_asked(model) if (model := self._model()) else ())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _model(self) -> Model | None:
        with suppress(Refused):
            model = self._models.of(self._pin) if self._models else None
            return None if model is None or model.problems or model.pom.relocation else model
        return None


def _asked(model: Model) -> dict[str, str]:
    needs = (need.dependency for need in model.needs)
    return {
        each.name: each.version for each in needs if each.scope not in ("test", "provided") and each.optional != "true"
    }


def _words(name: str) -> set[str]:
    return set(re.split(r"[.:-]", name))


def _managed_version(model: Model, name: str, depth: int) -> str | None:
    """Looks first in the BOM whose name is most like the artifact's, since Spring Boot alone imports dozens."""
    if entry := next((each for each in model.entries if each.dependency.name == name), None):
        return entry.dependency.version
    boms = (Pin(each.dependency.name, each.dependency.version) for each in model.imports if depth < _MOST_LEVELS)
    for bom in sorted(boms, key=lambda bom: -len(_words(bom.name) & _words(name))):
        with suppress(Refused):  # resolving the project with this release would report it
            if version := _managed_version(model.models.of(bom), name, depth + 1):
                return version
    return None

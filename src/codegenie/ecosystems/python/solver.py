"""Finds the releases that pip would install for what a project leaves unpinned, from metadata alone."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import resolvelib

from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.python import markers, pep440
from codegenie.ecosystems.python.catalog import Catalog, Offer
from codegenie.ecosystems.python.needs import Need
from codegenie.errors import Unavailable

_MOST_ROUNDS = 2000
_MOST_RELEASES_READ = 600
_FETCHERS = 12
# An environment has these before anything is installed, which is why `pip freeze` leaves them out.
PROVIDED = {"pip", "setuptools", "wheel"}


class Wanted(NamedTuple):
    """A package with one of its extras, or with none."""

    name: str
    extra: str
    spec: str


class Candidate(NamedTuple):
    pin: Pin
    extra: str


class Target(NamedTuple):
    """What a resolution must leave as it is, and the Python that it is for."""

    pins: Mapping[str, Sequence[str]]
    whole: Collection[str]  # the pinned packages whose own needs are known to be pinned
    limits: Sequence[Need]  # constraints
    passed_over: Collection[str]  # the packages that do not come from an index
    python: str
    as_of: datetime | None = None  # a later release is taken only if no earlier one fits, and then the first


class Resolution(NamedTuple):
    installed: set[Pin]
    unknown: dict[str, str]  # the packages that the index would not describe, with its answer


def resolve(catalog: Catalog, asked: Iterable[Need], target: Target) -> Resolution:
    """What pip would install. Raises Refused if nothing fits, and Unavailable if the index cannot be asked."""
    with ThreadPoolExecutor(_FETCHERS) as pool:
        provider = _Provider(catalog, target, pool)
        try:
            result = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(
                provider.requests(asked), max_rounds=_MOST_ROUNDS
            )
        except resolvelib.ResolutionImpossible as error:
            wanted = dict.fromkeys(f"{cause.requirement.name}{cause.requirement.spec}" for cause in error.causes)
            raise Refused(f"no releases for Python {target.python} meet {' and '.join(list(wanted)[:4])}") from error
        except resolvelib.ResolutionTooDeep as error:
            raise Refused("its ranges leave too many combinations to try") from error
    pinned = {candidate.pin for candidate in result.mapping.values()}
    unknown = {pin.name: why for pin, why in provider.unknown.items() if pin in pinned or not pin.version}
    return Resolution(pinned, unknown)


class _Provider(resolvelib.AbstractProvider[Wanted, Candidate, tuple[str, str]]):
    def __init__(self, catalog: Catalog, target: Target, pool: ThreadPoolExecutor) -> None:
        self._catalog, self._target, self._pool = catalog, target, pool
        self._pins, self._machine = target.pins, markers.linux(target.python)
        self._read: set[Pin] = set()
        self.unknown: dict[Pin, str] = {}

    def requests(self, needs: Iterable[Need]) -> list[Wanted]:
        """Turns needs into requests, fetching their releases side by side, since resolvelib asks for one at a time."""
        wanted = [need for need in needs if not need.url and need.name not in self._target.passed_over]
        wanted = [need for need in wanted if not self._is_provided(need)]
        listed = self._pool.map(self._is_listed, wanted)
        kept = [need for need, is_listed in zip(wanted, listed, strict=True) if is_listed]
        return [Wanted(need.name, extra, need.spec) for need in kept for extra in ("", *sorted(need.extras))]

    def _is_provided(self, need: Need) -> bool:
        is_open = not need.where and pep440.accepts(need.spec, "99999")
        return need.name in PROVIDED and need.name not in self._pins and is_open

    def _is_listed(self, need: Need) -> bool:
        try:
            likely = next(self._versions(need.name, [need.spec]), None)
        except Refused as refusal:
            self.unknown[Pin(need.name, "")] = str(refusal)
            return False
        if likely and need.name not in self._target.whole:
            with suppress(Refused, Unavailable):  # the resolver meets it again if it takes this release
                self._catalog.needs(Pin(need.name, likely))
        return True

    def identify(self, requirement_or_candidate: Wanted | Candidate) -> tuple[str, str]:
        each = requirement_or_candidate
        return each.name if isinstance(each, Wanted) else each.pin.name, each.extra

    def get_preference(
        self,
        identifier: tuple[str, str],
        resolutions: Any,
        candidates: Any,
        information: Any,
        backtrack_causes: Sequence[Any],
    ) -> tuple[bool, bool, bool, tuple[str, str]]:
        """Pins first, then what caused a conflict, then what the project itself asks for."""
        in_conflict = any(cause.requirement.name == identifier[0] for cause in backtrack_causes)
        is_direct = any(asking.parent is None for asking in information[identifier])
        return identifier[0] not in self._pins, not in_conflict, not is_direct, identifier

    def find_matches(
        self,
        identifier: tuple[str, str],
        requirements: Mapping[tuple[str, str], Iterator[Wanted]],
        incompatibilities: Mapping[tuple[str, str], Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        name, extra = identifier
        specs, ruled_out = [asked.spec for asked in requirements[identifier]], set(incompatibilities[identifier])

        def candidates() -> Iterator[Candidate]:
            found = (Candidate(Pin(name, version), extra) for version in self._versions(name, specs))
            return (candidate for candidate in found if candidate not in ruled_out)

        return candidates

    def is_satisfied_by(self, requirement: Wanted, candidate: Candidate) -> bool:
        return pep440.accepts(requirement.spec, candidate.pin.version)

    def get_dependencies(self, candidate: Candidate) -> list[Wanted]:
        pin, extra = candidate
        if pin.name in self._target.whole and not extra:
            return []
        if pin.name not in self._pins:
            self._read.add(pin)
        if len(self._read) > _MOST_RELEASES_READ:
            raise Refused("its ranges leave too many combinations to try")
        try:
            needs = self._catalog.needs(pin)
        except Refused as refusal:
            self.unknown[pin] = str(refusal)
            needs = []
        needs = [need for need in needs if need.machines(frozenset([extra])) & self._machine]
        if any(need.url and need.name not in self._target.passed_over for need in needs):
            self.unknown[pin] = f"it takes {next(need.name for need in needs if need.url)} from a URL"
        if pin.name in self._pins:  # pins of one file that disagree are scanned as they are
            needs = [need._replace(spec="") if need.name in self._pins else need for need in needs]
        same_release = [Wanted(pin.name, "", f"=={pin.version}")] if extra else []
        return same_release + self.requests(needs)

    def _versions(self, name: str, specs: Sequence[str]) -> Iterator[str]:
        """A package's versions that are in all these ranges, in the order that pip prefers."""

        def fits(version: str) -> bool:
            return all(pep440.accepts(spec, version) for spec in specs)

        if name in self._pins:
            return filter(fits, self._pins[name])
        specs = [*specs, *(limit.spec for limit in self._target.limits if limit.name == name)]
        is_exact = any(spec.startswith("==") and "*" not in spec for spec in specs)
        offers = [offer for offer in self._catalog.offers(name) if is_exact or not offer.yanked]
        if day := self._target.as_of:
            later = [offer for offer in offers if offer.published and offer.published > day]
            offers = [offer for offer in offers if not offer.published or offer.published <= day] + later[::-1]
        offers.sort(key=lambda offer: not pep440.is_stable(offer.version))
        return (offer.version for offer in offers if fits(offer.version) and self._installs(offer))

    def _installs(self, offer: Offer) -> bool:
        ranges = filter(pep440.is_range, (offer.engines, offer.wheels_for))
        return all(pep440.runs_on(self._target.python, spec) for spec in ranges)

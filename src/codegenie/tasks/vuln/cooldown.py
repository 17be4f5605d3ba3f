"""Decides whether a release is old enough to be taken. An age that is not known is not old enough."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from codegenie.advisories.index import Index
from codegenie.advisories.records import UNDATED
from codegenie.ecosystems.cache import Cache
from codegenie.ecosystems.model import Inventory, Pin, TooNew
from codegenie.ecosystems.project import AgeLimit, Registry
from codegenie.ecosystems.supported import ecosystem_named


class Cooldown:
    def __init__(self, limits: Sequence[AgeLimit], index: Index, ecosystem: str, now: datetime) -> None:
        self._limits = sorted(limits, key=lambda limit: limit.cutoff)
        self._index, self._ecosystem, self._scheme, self._now = index, ecosystem, ecosystem_named(ecosystem).scheme, now
        self._sightings = Cache("first-seen", [ecosystem])
        self._evidence: dict[Pin, datetime] = {}

    def objection(self, pin: Pin, published: datetime | None, asked: Iterable[str] = ()) -> str | None:
        """Why a release is too new, as the end of a sentence about it.

        `asked` are the ranges that its dependents ask for, which are old enough themselves.
        """
        limit = next((limit for limit in self._limits if not limit.exempts(pin)), None)
        if limit is None or (published and published <= limit.cutoff):
            return None
        if published:
            return f"was published on {published:%Y-%m-%d}, after the limit of {limit.setting}"
        # If a dependent names this release as its lower bound, this release is older than that dependent.
        is_named = any(self._scheme.key(self._scheme.lowest(spec)) == self._scheme.key(pin.version) for spec in asked)
        if is_named or self._known_since(pin) <= limit.cutoff:
            return None
        return (
            f"has no upload time on your registry, and nothing else shows that it is within the limit of "
            f"{limit.setting}. It was first seen on {self._known_since(pin):%Y-%m-%d}, and a later run counts its age "
            "from then. To take it now, check it yourself and lift that limit, as --cooldown-days 0 does"
        )

    def check(self, registry: Registry, before: Inventory, after: Inventory) -> None:
        """Raises TooNew if a relock took a release that is too new. Managers pick some releases by themselves."""
        for pin in sorted(after.copies.keys() - before.copies.keys()):
            if after.copies[pin][0].unpinned:  # it changes with every install, whatever is committed
                continue
            edges = (edge for place in after.locations([pin]) for edge in after.edges_in[place])
            asked = [edge.declared for edge in edges if after.packages[edge.parent].source == "registry"]
            for release in registry.matching(pin.name, f"={pin.version}"):
                if why := self.objection(pin, release.published, asked):
                    raise TooNew(f"it brings {pin}, which {why}")

    def _known_since(self, pin: Pin) -> datetime:
        """When an advisory that names the release was last changed, or else when codegenie first saw the release."""
        if pin not in self._evidence:
            seen = self._sightings.get(str(pin), datetime)
            if seen is None:
                self._sightings.put(str(pin), seen := self._now)
            self._evidence[pin] = min([seen, *self._named_on(pin)])
        return self._evidence[pin]

    def _named_on(self, pin: Pin) -> Iterable[datetime]:
        for vulnerability in self._index.vulnerabilities(self._ecosystem, pin.name):
            for advisory in vulnerability.advisories:
                fixes = [event["fixed"] for events in advisory.ranges for event in events if "fixed" in event]
                if self._scheme.key(pin.version) in map(self._scheme.key, [*fixes, *advisory.versions]):
                    modified = self._index.modified(advisory.id)
                    if modified not in ("", UNDATED):
                        yield datetime.fromisoformat(modified)

"""Decides which versions an advisory covers, by the rules of the OSV schema."""

from collections.abc import Iterable
from typing import Any

import msgspec

from codegenie.advisories.records import Advisory, Severity
from codegenie.ecosystems.model import Scheme


def affects(advisory: Advisory, version: str, scheme: Scheme) -> bool:
    at = scheme.key(version)
    listed = any(other == version or at == scheme.parse(other) for other in advisory.versions)
    return listed or any(_in_range(events, at, scheme) for events in advisory.ranges)


def _in_range(events: list[dict[str, str]], at: Any, scheme: Scheme) -> bool:
    pairs = [pair for event in events for pair in event.items()]
    limits = [scheme.parse(bound) for kind, bound in pairs if kind == "limit"]
    if limits and all(limit is not None and at >= limit for limit in limits):
        return False
    # A bound that is no version widens the range: a start counts as the beginning, an end as absent.
    starts = [scheme.key("" if bound == "0" else bound) for kind, bound in pairs if kind == "introduced"]
    ends = [
        (end, kind == "last_affected")
        for kind, bound in pairs
        if kind in ("fixed", "last_affected") and (end := scheme.parse(bound))
    ]
    # Each end closes the interval before it, so one may end at the version where the next starts.
    opened = None
    for start in sorted(starts):
        if opened is not None and ends:
            if start < min(ends)[0]:
                continue
            ends.remove(min(ends))
        if start > at:
            return False
        opened = start
        ends = [end for end in ends if end[0] >= start]
        if not ends or (at, False) < min(ends):
            return True
    return False


class Vulnerability(msgspec.Struct, frozen=True):
    """One flaw in one package: all the records that are aliases of each other."""

    advisories: tuple[Advisory, ...]
    names: frozenset[str]
    scheme: Scheme

    @property
    def id(self) -> str:
        """The id of the first record, which is the same for every version of the package."""
        return self.advisories[0].id

    @property
    def malware(self) -> bool | None:
        """True if any record says that the package is malware. Otherwise None if that is not known of one of them."""
        answers = {advisory.malware for advisory in self.advisories}
        if True in answers:
            return True
        return None if None in answers else False

    def matching(self, version: str) -> list[Advisory]:
        return [advisory for advisory in self.advisories if affects(advisory, version, self.scheme)]

    def severity(self, version: str) -> Severity:
        if self.malware:
            return Severity.CRITICAL
        rated = {advisory.severity() for advisory in self.matching(version)} - {Severity.UNKNOWN}
        return max(rated, key=list(Severity).index, default=Severity.UNKNOWN)

    def fixed_in(self, version: str) -> str | None:
        """The first later version that the records name as fixed, whether or not it was published."""
        named = {e["fixed"] for a in self.advisories for events in a.ranges for e in events if "fixed" in e}
        later = (fix for fix in named if self.scheme.key(fix) > self.scheme.key(version) and not self.matching(fix))
        return min(later, key=self.scheme.key, default=None)


def merge_aliases(advisories: Iterable[Advisory], scheme: Scheme) -> list[Vulnerability]:
    groups: list[tuple[set[str], list[Advisory]]] = []
    for advisory in advisories:
        names, members = {advisory.id, *advisory.aliases}, [advisory]
        for group in [group for group in groups if group[0] & names]:
            groups.remove(group)
            names |= group[0]
            members += group[1]
        groups.append((names, members))
    return [
        Vulnerability(
            tuple(sorted(members, key=lambda a: (not a.id.startswith("GHSA-"), a.id))), frozenset(names), scheme
        )
        for names, members in groups
    ]

"""Lays out the packages of a fresh install as npm does, from the registry's metadata alone.

The layout decides the versions, since a dependent takes any copy within its reach that fits. npm fills the tree from
the top, in the order of the folders' names, and puts each new package as far out as it can.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.manifests import requirements
from codegenie.ecosystems.javascript.npm import graph
from codegenie.ecosystems.javascript.npm.graph import Entries
from codegenie.ecosystems.model import Pin, Refused, reachable
from codegenie.text import nested
from codegenie.text.jsontext import Object

_MOST_PACKAGES = 20_000


class Releases(Protocol):
    def prefetch(self, names: Iterable[str]) -> None: ...
    def pick(self, name: str, spec: str) -> Object: ...


class _Need(NamedTuple):
    parent: str
    slot: str
    kind: str
    spec: str  # after overrides


class FreshInstall:
    """`entries` are those that a lockfile would have. `unknown` says, by name, why a package could not be followed."""

    def __init__(
        self, manifests: Mapping[str, Object], links: Mapping[str, str], releases: Releases, peers: bool
    ) -> None:
        """`links` lead from places in node_modules to local folders. Without `peers`, those are not installed."""
        self.entries: Entries = {place: {"link": True, "resolved": target} for place, target in links.items()}
        self.entries |= {target: {} for target in links.values()} | dict(manifests)
        self.unknown: dict[str, str] = {}
        self._releases, self._peers = releases, peers
        self._rules = specs.overrides_by_name(manifests[""].get("overrides"))
        self._needs: dict[str, list[_Need]] = defaultdict(list)  # by slot, of the packages that have had their turn
        self._above: dict[str, tuple[Pin, ...]] = dict.fromkeys(manifests, ())
        self._queue = [(0, place) for place in sorted(manifests)]
        for place in manifests:
            self._look_ahead(place)
        while self._queue:
            for need in self._needs_of(heapq.heappop(self._queue)[1]):
                self._meet(need)
                self._needs[need.slot].append(need)
        self._flag(list(manifests))

    def _needs_of(self, place: str) -> Iterator[_Need]:
        entry, is_local = self.entries[place], not graph.is_installed(place)
        asked = {slot: (kind, spec) for slot, kind, spec in requirements(entry, is_local)}
        for slot, (kind, spec) in sorted(asked.items()):
            is_optional_peer = nested.at(entry, "peerDependenciesMeta", slot, "optional")
            if kind != "peer" or (self._peers and not is_optional_peer):
                yield _Need(place, slot, kind, self._overridden(place, slot, spec))

    def _overridden(self, place: str, slot: str, spec: str) -> str:
        for rule in self._rules.get(slot, ()):
            *ancestors, (_, wanted) = rule.selectors
            declared, above = specs.range_of(spec), self._above[place]
            if wanted and semver.is_range(declared) and not semver.intersects(wanted, declared):
                continue
            if all(any(p.name == name and semver.accepts(v, p.version) for p in above) for name, v in ancestors):
                own = {f"${name}": text for name, _, text in requirements(self.entries[""], local=True)}
                return own.get(rule.value, rule.value)
        return spec

    def _meet(self, need: _Need) -> None:
        found = graph.resolve(self.entries, need.parent, need.slot)
        if found and (self._fits(need, self.entries[found]) or self._is_conflict(need, found)):
            return
        name, spec = specs.real_name(need.slot, need.spec), specs.range_of(need.spec)
        try:
            if not specs.is_registry(spec):
                raise Refused("installed from git, a URL or a file, not from a registry")
            if len(self.entries) > _MOST_PACKAGES:
                raise Refused(f"the install has over {_MOST_PACKAGES:,} packages")
            entry = self._without_bundled(self._releases.pick(name, spec) | {"name": name})
        except Refused as refusal:
            self.unknown.setdefault(name, str(refusal))
            return
        pin, place = Pin(name, entry["version"]), self._place(need, entry)
        if place in self.entries or (pin in self._above[need.parent] and graph.container_of(place)):
            return  # a cycle, which npm closes with a link
        self.entries[place], self._above[place] = entry, (*self._above[need.parent], pin)
        heapq.heappush(self._queue, (place.count(graph.NESTING), place))
        self._look_ahead(place)

    def _without_bundled(self, entry: Object) -> Object:
        """A release without the dependencies that come inside it, which no copy elsewhere can meet."""
        bundled = entry.get("bundleDependencies") or entry.get("bundledDependencies")
        if not (bundled or entry.get("_hasShrinkwrap")):
            return entry
        self.unknown[entry["name"]] = "it bundles or locks other packages, whose versions only it knows"
        outside = {}
        for section in ("dependencies", "optionalDependencies"):
            asked = nested.table(entry, section).items() if isinstance(bundled, list) else ()
            outside[section] = {slot: spec for slot, spec in asked if slot not in (bundled or ())}
        return entry | outside

    def _fits(self, need: _Need, entry: Object) -> bool:
        if entry.get("link"):
            return semver.accepts(need.spec, nested.text(self.entries[entry["resolved"]], "version"))
        is_named = entry["name"] == specs.real_name(need.slot, need.spec)
        return is_named and semver.accepts(specs.range_of(need.spec), entry["version"])

    def _is_conflict(self, need: _Need, found: str) -> bool:
        """Whether the project itself asks both for a package and for a peer that does not suit it."""

        def is_direct(place: str) -> bool:
            askers = (
                other.parent for other in self._needs[graph.slot_of(place)] if not graph.is_installed(other.parent)
            )
            return any(graph.resolve(self.entries, asker, graph.slot_of(place)) == place for asker in askers)

        return need.kind == "peer" and is_direct(found) and is_direct(need.parent)

    def _place(self, need: _Need, entry: Object) -> str:
        """The outermost place that is free, and where the package hides no copy that another dependent needs."""
        container, best = need.parent, graph.place_in(need.parent, need.slot)
        while container:
            container = graph.container_of(container) if graph.is_installed(container) else ""
            place = graph.place_in(container, need.slot)
            below = (n for n in self._needs[need.slot] if container and f"{n.parent}/".startswith(f"{container}/"))
            outer = graph.resolve(self.entries, container, need.slot)
            hidden = (n for n in below if graph.resolve(self.entries, n.parent, n.slot) == outer)
            if place in self.entries or not all(self._fits(other, entry) for other in hidden):
                break
            best = place
        return best

    def _look_ahead(self, place: str) -> None:
        wanted = (need for need in self._needs_of(place) if specs.is_registry(specs.range_of(need.spec)))
        self._releases.prefetch(
            specs.real_name(need.slot, need.spec)
            for need in wanted
            if not self.entries.get(graph.place_in("", need.slot), {}).get("link")
        )

    def _flag(self, local: list[str]) -> None:
        """Marks the packages that only development needs, and those that are optional."""
        children = defaultdict(list)
        for need in (need for needs in self._needs.values() for need in needs):
            if child := graph.resolve(self.entries, need.parent, need.slot):
                children[need.parent].append((need.kind, child))

        def without(left_out: str) -> set[str]:
            return reachable(local, lambda place: (child for kind, child in children[place] if kind != left_out))

        shipped, required = without("dev"), without("optional")
        for place in filter(graph.is_installed, self.entries):
            self.entries[place] |= {"dev": place not in shipped, "optional": place not in required}

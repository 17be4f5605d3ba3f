"""Writes chosen versions into a lockfile's entries, for npm to check and complete.

npm has no command that moves a transitive package to a given release: `npm update` takes the newest
and drags others along. But it keeps any locked version that fits, and repairs whatever does not.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from codegenie import semver
from codegenie.ecosystems.model import Bump, Edge, Inventory, Package, Pin
from codegenie.ecosystems.npm import graph, specs
from codegenie.ecosystems.npm.graph import Entries
from codegenie.jsontext import Object

Follow = Callable[[Pin, str, bool], str | None]
"""Given a locked package, a range that it must now meet and whether it is in production: its next version."""


class Draft:
    def __init__(self, entries: Entries, manifests: Mapping[str, Object], entry_for: Callable[[Pin], Object]) -> None:
        self.entries = dict(entries)
        self._manifests, self._entry_for = manifests, entry_for
        self._inventory = graph.build("", entries, manifests)
        self._stale: set[str] = set()  # written since the inventory was built
        self._written: set[str] = set()  # and not yet followed
        self._new: set[Pin] = set()

    def bump(self, bump: Bump) -> None:
        places = self._inventory.locations([bump.old])
        if any(edge.parent in self._stale for place in places for edge in self._inventory.edges_in[place]):
            self._rebuild()
        for copy in self._inventory.copies.get(bump.old, ()):
            if not copy.bundled:
                self._bump_copy(copy, bump.choices)

    def follow(self, choose: Follow) -> None:
        """Moves what the new releases depend on, as little as they ask. npm would take the newest of each."""
        while self._written:
            self._rebuild()
            inventory, parents, self._written = self._inventory, self._written, set()
            unmet = [
                (edge, child)
                for parent in sorted(parents)
                for edge in inventory.edges_out[parent]
                if edge.kind != "peer" and (child := inventory.packages.get(edge.child or "?"))
                if child.source == "registry" and not specs.accepts(edge.spec, child.version)
                if child.name == edge.slot
            ]
            with ThreadPoolExecutor(8) as pool:
                asked = [pool.submit(choose, c.pin, e.spec, c.location in inventory.production) for e, c in unmet]
            versions = [answer.result() for answer in asked]
            pairs = sorted(zip(unmet, versions, strict=True), key=lambda pair: semver.key(pair[1] or ""), reverse=True)
            for (edge, child), version in pairs:
                if version is None or child.bundled:
                    continue
                if child.location in self._stale:  # moved for another dependent, so look again
                    self._written.add(edge.parent)
                elif all(
                    specs.accepts(e.spec, version)
                    for e in inventory.edges_in[child.location]
                    if e.parent not in self._stale
                ):
                    self._write(child.location, Pin(child.name, version))

    def deduplicate(self) -> None:
        """Drops a nested copy of a new release where Node would find the same release further out."""
        self._rebuild()
        packages = self._inventory.packages
        for place in sorted(self._inventory.locations(self._new), key=len):
            container = graph.container_of(place)
            if (
                place not in self.entries
                or not container
                or packages[place].bundled
                or self.entries[place].get("peerDependencies")
            ):
                continue
            entry = self.entries.pop(place)
            outer = packages.get(graph.resolve(self.entries, container, graph.slot_of(place)) or "")
            if outer and outer.source == "registry" and outer.pin == packages[place].pin:
                self.entries = {at: e for at, e in self.entries.items() if not at.startswith(f"{place}/")}
            else:
                self.entries[place] = entry

    def _bump_copy(self, copy: Package, choices: Sequence[str]) -> None:
        edges = self._inventory.edges_in[copy.location]
        if not edges:  # nothing asks for it
            self.entries.pop(copy.location, None)
        wanted = {edge: next((v for v in choices if specs.accepts(edge.spec, v)), None) for edge in edges}
        versions = [version for version in choices if version in wanted.values()]
        if not versions:
            return
        # Some dependents cannot be given a copy of their own: peers, and the one that holds this copy.
        bound = [e for e in edges if e.kind == "peer" or e.parent == graph.container_of(copy.location)]
        in_place = max(versions, key=lambda v: (_takers(bound, v), _takers(edges, v)))
        self._write(copy.location, Pin(copy.name, in_place))
        for edge, version in wanted.items():
            if version and edge not in bound and not specs.accepts(edge.spec, in_place):
                self._write(graph.place_in(edge.parent, edge.slot), Pin(copy.name, version))

    def _write(self, location: str, pin: Pin) -> None:
        alias = {"name": pin.name} if graph.slot_of(location) != pin.name else {}
        self.entries[location] = alias | self._entry_for(pin)
        _clear_bundle(location, self.entries, self._inventory)
        self._stale.add(location)
        self._written.add(location)
        self._new.add(pin)

    def _rebuild(self) -> None:
        self._inventory, self._stale = graph.build("", self.entries, self._manifests), set()


def _takers(edges: list[Edge], version: str) -> int:
    return sum(specs.accepts(edge.spec, version) for edge in edges)


def _clear_bundle(location: str, entries: Entries, inventory: Inventory) -> None:
    """npm looks inside a tarball only when a dependency of its package is unmet, so make one unmet."""
    inside = f"{location}/{graph.NESTING}"
    for nested in [p.location for p in inventory.packages.values() if p.bundled and p.location.startswith(inside)]:
        entries.pop(nested, None)
    entry = entries[location]
    for slot in entry.get("dependencies", ()) if entry.get("hasShrinkwrap") else entry.get("bundleDependencies", ()):
        entries[inside + slot] = {"version": "0.0.0-unread", "resolved": "file:unread.tgz"}

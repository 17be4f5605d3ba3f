"""Writes chosen versions into a lockfile's entries, for npm to check and complete.

npm has no command that moves a transitive package to a given release: `npm update` takes the newest
and drags others along. But it keeps any locked version that fits. The draft meets the new releases'
dependencies too, since npm would take the newest of each. It leaves npm the hard ones: peers and cycles.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.manifests import table
from codegenie.ecosystems.javascript.npm import graph
from codegenie.ecosystems.javascript.npm.graph import Entries
from codegenie.ecosystems.model import Bump, Edge, Inventory, Package, Pin
from codegenie.ecosystems.project import Follow
from codegenie.text.jsontext import Object

# Packages that all need each other at conflicting versions can nest without end.
_MOST_FOLLOWERS = 2000

UNREAD = "0.0.0-unread"
"""The version of a bundled package whose tarball npm has yet to open."""


class Draft:
    def __init__(self, entries: Entries, manifests: Mapping[str, Object], entry_for: Callable[[Pin], Object]) -> None:
        self.entries = dict(entries)
        self._manifests, self._entry_for = manifests, entry_for
        self._inventory = graph.build("", entries, manifests)
        self._stale: set[str] = set()  # written since the inventory was built
        self._written: set[str] = set()
        self._new: set[Pin] = set()
        self._tried: set[tuple[str, Pin]] = set()

    def bump(self, bump: Bump) -> None:
        places = self._inventory.locations([bump.old])
        if any(edge.parent in self._stale for place in places for edge in self._inventory.edges_in[place]):
            self._rebuild()
        for copy in self._inventory.copies.get(bump.old, ()):
            if not copy.bundled:
                self._bump_copy(copy, bump.choices)

    def follow(self, choose: Follow) -> None:
        """Meets each dependency that the changes so far have left unmet."""
        while len(self._tried) < _MOST_FOLLOWERS:
            self._rebuild()
            unmet = [(edge, name) for edge in self._unmet() if (name := self._real_name(edge))]
            with ThreadPoolExecutor(8) as pool:
                asked = [pool.submit(choose, name, edge.spec, *self._version_and_use(edge)) for edge, name in unmet]
            wanted: dict[tuple[str, Pin], list[Edge]] = {}
            for (edge, name), answer in zip(unmet, asked, strict=True):
                if version := answer.result():
                    wanted.setdefault((edge.slot, Pin(name, version)), []).append(edge)
            # One move may meet other edges or replace their parents, so each name moves once before another look.
            moved = set()
            for slot, pin in sorted(wanted, key=lambda pair: semver.key(pair[1].version), reverse=True):
                edges = [edge for edge in wanted[slot, pin] if edge.parent not in self._stale]
                for place in self._places(edges, pin) if edges and slot not in moved else ():
                    if (place, pin) not in self._tried and self._fits(place, pin):
                        self._tried.add((place, pin))
                        self._write(place, pin)
                        moved.add(slot)
            if not moved:
                return

    def disturbed(self) -> set[str]:
        """The installed packages whose dependencies npm should look at again."""
        self._rebuild()
        parents = {edge.parent for place in self._written for edge in self._inventory.edges_in[place]}
        return {place for place in self._written | parents if place in self.entries and graph.is_installed(place)}

    def _unmet(self) -> Iterator[Edge]:
        inventory = self._inventory
        needed = inventory.below(inventory.local)
        for edge in inventory.edges:
            if edge.kind == "peer" or edge.parent not in needed or self._written.isdisjoint((edge.parent, edge.child)):
                continue
            child = inventory.child_of(edge)
            if not child or (
                child.source == "registry" and not child.bundled and not semver.accepts(edge.spec, child.version)
            ):
                yield edge

    def _real_name(self, edge: Edge) -> str | None:
        """The package that an edge asks for. None if it does not ask a registry for a range."""
        if not semver.is_range(edge.spec) or not graph.is_installed(edge.parent):
            return None
        if edge.override:  # the override may be an alias for another package
            return self._inventory.packages[edge.child].name if edge.child else None
        return specs.real_name(edge.slot, edge.written)

    def _version_and_use(self, edge: Edge) -> tuple[str | None, bool]:
        current = self._inventory.packages[edge.child].version if edge.child else None
        return current, edge.parent in self._inventory.production

    def _places(self, edges: Sequence[Edge], pin: Pin) -> list[str]:
        """Where to put a release: as far out as suits all who would find it there, or else inside those who need it."""
        inventory, edge = self._inventory, edges[0]
        if edge.child is None:
            outer = graph.place_in("", edge.slot)
            affected = [other for other in inventory.edges_in[None] if other.slot == edge.slot]
            suits = not edge.parent.startswith("../") and outer not in self.entries
        else:
            outer, child = edge.child, inventory.packages[edge.child]
            affected = [other for other in inventory.edges_in[outer] if other.parent not in self._stale]
            suits = child.name == pin.name and semver.key(pin.version) > semver.key(child.version)
        objectors = [other for other in affected if not semver.accepts(other.spec, pin.version)]
        if suits and not objectors:
            return [outer]
        if any(other.kind == "peer" for other in objectors):
            return []
        return [graph.place_in(edge.parent, edge.slot) for edge in edges]

    def _fits(self, place: str, pin: Pin) -> bool:
        """Whether a release can lie here: its peers are as it wants them, and it is not inside a copy of itself."""
        for slot, spec in table(self._entry_for(pin), "peerDependencies").items():
            peer = graph.resolve(self.entries, graph.container_of(place), slot)
            if peer and not semver.accepts(spec, str(self.entries[peer].get("version"))):
                return False
        return not any(place.startswith(f"{outer}/") for outer in self._inventory.locations([pin]))

    def deduplicate(self) -> None:
        """Drops a nested copy of a new release where Node would find the same release further out."""
        self._rebuild()
        packages = self._inventory.packages
        for place in sorted(self._inventory.locations(self._new), key=len):
            container = graph.container_of(place)
            is_movable = place in self.entries and container and not packages[place].bundled
            if not is_movable or self.entries[place].get("peerDependencies"):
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
        wanted = {edge: next((v for v in choices if semver.accepts(edge.spec, v)), None) for edge in edges}
        versions = [version for version in choices if version in wanted.values()]
        if not versions:
            return
        # Some dependents cannot be given a copy of their own: peers, and the one that holds this copy.
        bound = [e for e in edges if e.kind == "peer" or e.parent == graph.container_of(copy.location)]
        in_place = max(versions, key=lambda v: (_count_accepting(bound, v), _count_accepting(edges, v)))
        self._write(copy.location, Pin(copy.name, in_place))
        for edge, version in wanted.items():
            if version and edge not in bound and not semver.accepts(edge.spec, in_place):
                self._write(graph.place_in(edge.parent, edge.slot), Pin(copy.name, version))

    def _write(self, location: str, pin: Pin) -> None:
        alias = {"name": pin.name} if graph.slot_of(location) != pin.name else {}
        # Reachability decides whether it is in production, until npm sets the flags.
        self.entries[location] = alias | self._entry_for(pin) | {"dev": True}
        _clear_bundle(location, self.entries, self._inventory)
        self._stale.add(location)
        self._written.add(location)
        self._new.add(pin)

    def _rebuild(self) -> None:
        self._inventory, self._stale = graph.build("", self.entries, self._manifests), set()


def _count_accepting(edges: list[Edge], version: str) -> int:
    return sum(semver.accepts(edge.spec, version) for edge in edges)


def _clear_bundle(location: str, entries: Entries, inventory: Inventory) -> None:
    """Makes each bundled dependency unmet, since npm looks inside a tarball only when one is."""
    inside = f"{location}/{graph.NESTING}"
    for nested in [p.location for p in inventory.packages.values() if p.bundled and p.location.startswith(inside)]:
        entries.pop(nested, None)
    entry = entries[location]
    for slot in entry.get("dependencies", ()) if entry.get("hasShrinkwrap") else entry.get("bundleDependencies", ()):
        entries[inside + slot] = {"version": UNREAD, "resolved": "file:unread.tgz"}

"""Decides which releases Cargo is shown for one relock: those that stay, those chosen, and what these need."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from codegenie.ecosystems.cargo import semver
from codegenie.ecosystems.cargo.registry import CargoRegistry, Need
from codegenie.ecosystems.model import Bump, Inventory, Pin
from codegenie.ecosystems.project import Follow


class Selection:
    def __init__(self, registry: CargoRegistry, before: Inventory, declared: Sequence[Need], follow: Follow) -> None:
        """`declared` is what the project's own manifests ask for, once they are changed."""
        self._registry, self._before, self._declared, self._follow = registry, before, declared, follow
        self.visible = set(before.copies)
        self._shipped = {pin.name for pin in before.copies if before.locations([pin]) & before.production}
        self._tried = set(self.visible)
        self.dragged: set[str] = set()  # these move only because a crate that they need has left their range

    def choose(self, bumps: Sequence[Bump]) -> None:
        self.visible -= {bump.old for bump in bumps}
        chosen = [Pin(bump.old.name, version) for bump in bumps for version in bump.choices]
        for pin in chosen:
            if not any(semver.key(other.version) >= semver.key(pin.version) for other in self._on_line_of(pin)):
                self._show(pin)
        for pin in (pin for pin in chosen if pin in self.visible):
            self._meet_needs_of(pin)
        self._drag_dependents()

    def widen(self, name: str) -> bool:
        """Shows more releases of a crate that Cargo lacks. False if there are none to show."""
        tried = len(self._tried)
        asked = list(self._asking_for(name))
        for dependent, need in asked:
            if dependent not in self._before.copies:
                self._meet(dependent, need)
        if len(self._tried) == tried:  # a new release may turn on a feature of one that stays
            for dependent, need in asked:
                self._meet(dependent, need)
        self._drag_dependents()
        return len(self._tried) > tried

    def narrowed(self) -> dict[Pin, dict[Need, str]]:
        """For each requirement that several visible releases meet, the one that its crate has had so far.

        Cargo picks afresh for a range such as `>=0.52, <0.60` whenever something near it changes.
        """
        versions = defaultdict(list)
        for name, version in self.visible:
            versions[name].append(version)
        found: dict[Pin, dict[Need, str]] = defaultdict(dict)
        for pin in self.visible:
            published = self._registry.published(pin)
            for need in published.needs if published else ():
                met = [version for version in versions[need.crate] if semver.satisfies(version, need.spec)]
                lines = self._lines_used_by(pin, need.crate) if len(met) > 1 else set()
                if kept := [version for version in met if semver.line(version) in lines]:
                    found[pin][need] = max(kept, key=semver.key)
        return found

    def _lines_used_by(self, pin: Pin, name: str) -> set[tuple[int, ...]]:
        """The lines of a crate that a release, or else an earlier one of its crate, is locked with."""
        before = self._before
        edges = (edge for at in before.locations([pin]) or before.named(pin.name) for edge in before.edges_out[at])
        return {semver.line(child.version) for edge in edges if (child := before.child_of(edge)) and child.name == name}

    def _drag_dependents(self) -> None:
        """Moves each crate that stays but asks for a version that has given way, as members of a family do."""
        while found := next(self._stranded(), None):
            self.dragged.add(found.name)
            self._show(found)
            self._meet_needs_of(found)

    def _stranded(self) -> Iterator[Pin]:
        """The first later release of each such crate that takes the new version."""
        before = self._before
        for old in sorted(before.copies.keys() - self.visible):
            for new, edge in product(self._on_line_of(old), before.edges_in[before.copies[old][0].location]):
                parent = before.packages[edge.parent].pin
                if parent in self.visible and not semver.accepts(edge.spec, new.version):
                    for release in self._registry.matching(parent.name, f"^{parent.version.partition('+')[0]}"):
                        later = Pin(parent.name, release.version)
                        if later not in self._tried and semver.accepts(
                            release.requires.get(edge.slot, ""), new.version
                        ):
                            yield later

    def _asking_for(self, name: str) -> Iterator[tuple[Pin | None, Need]]:
        yield from ((None, need) for need in self._declared if need.crate == name)
        for pin in sorted(self.visible):
            published = self._registry.published(pin)
            yield from ((pin, need) for need in (published.needs if published else ()) if need.crate == name)

    def _on_line_of(self, pin: Pin) -> set[Pin]:
        line = semver.line(pin.version)
        return {other for other in self.visible if other.name == pin.name and semver.line(other.version) == line}

    def _show(self, pin: Pin) -> None:
        """A lockfile has one version for each line, so the one that is there gives way."""
        self.visible -= self._on_line_of(pin)
        self.visible.add(pin)
        self._tried.add(pin)

    def _meet_needs_of(self, pin: Pin) -> None:
        """An optional dependency is likely to be on if an earlier version had it."""
        before, published = self._before, self._registry.published(pin)
        had = {edge.slot for place in before.named(pin.name) for edge in before.edges_out[place]}
        for need in published.needs if published else ():
            if not need.optional or (need.name in had and self._is_on_a_locked_line(need)):
                self._meet(pin, need)

    def _is_on_a_locked_line(self, need: Need) -> bool:
        return semver.line(semver.lowest(need.spec)) in map(semver.line, self._before.versions.get(need.crate, ()))

    def _meet(self, dependent: Pin | None, need: Need) -> None:
        name = need.crate
        patched = (package.pin for package in self._before.packages.values() if package.source == "other")
        if any(pin.name == name and semver.satisfies(pin.version, need.spec) for pin in (*self.visible, *patched)):
            return
        if dependent:
            self._registry.note_source(dependent.name, need)
        if is_shipped := dependent.name in self._shipped if dependent else need.kind != "dev":
            self._shipped.add(name)
        line = semver.line(semver.lowest(need.spec))
        known = (pin.version for pin in self._tried if pin.name == name and semver.line(pin.version) == line)
        version = self._follow(name, need.spec, max(known, key=semver.key, default=None), is_shipped)
        if version and (pin := Pin(name, version)) not in self._tried:
            self._show(pin)
            self._meet_needs_of(pin)

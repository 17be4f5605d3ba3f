"""Changes a build's POMs where a maintainer would, and resolves them again. Maven has no lockfile to write."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from msgspec import structs

from codegenie.ecosystems.maven import edits as xml
from codegenie.ecosystems.maven import enforcer, families, versions
from codegenie.ecosystems.maven.bytecode import Bytecode
from codegenie.ecosystems.maven.effective import Models
from codegenie.ecosystems.maven.graph import artifact_key
from codegenie.ecosystems.maven.libraries import Libraries, is_published
from codegenie.ecosystems.maven.origins import Origin, Spot, planning_graph
from codegenie.ecosystems.maven.pom import MANAGEMENT, PROPERTIES, Place
from codegenie.ecosystems.maven.reactor import Poms, Reactor
from codegenie.ecosystems.maven.reader import Build
from codegenie.ecosystems.maven.registry import Releases
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.project import Follow, Tree, WorkArea
from codegenie.repo.files import Changed
from codegenie.text import textfile


@dataclass(frozen=True, eq=False)
class State(Tree):
    build: Build
    libraries: Libraries
    origins: Mapping[str, Origin]
    managers: Mapping[str, Spot]
    edits: tuple[Edit, ...]  # since the commit


def _is_behind(one: State, other: State) -> bool:
    pairs = ((origin, other.origins[place]) for place, origin in one.origins.items() if place in other.origins)
    return any(versions.key(a.node.pin.version) < versions.key(b.node.pin.version) for a, b in pairs)


class MavenResolver:
    def __init__(
        self,
        area: WorkArea,
        inventory: Inventory,
        models: Models,
        properties: Mapping[str, str],
        releases: Releases,
        bytecode: Bytecode,
    ) -> None:
        self._area, self._inventory, self._releases = area, inventory, releases
        self._models, self._properties, self._bytecode = models, properties, bytecode
        self.original_files = {name: area.files.read(name) or b"" for name in inventory.manifests}

    def untouched(self) -> State:
        if self._untouched.build.inventory.copies.keys() != self._inventory.copies.keys():
            raise Refused("your repositories have answered otherwise than they did for the scan; run again")
        return self._untouched

    @property
    def planning_graph(self) -> Inventory:
        return self._untouched.inventory

    @property
    def published(self) -> list[str]:
        build = self._untouched.build
        return [build.locations[file] for file, model in build.models.items() if is_published(model)]

    @cached_property
    def _untouched(self) -> State:
        return self._resolve(self.original_files, ())

    def reread(self, tree: State) -> Inventory:
        return tree.build.inventory

    def apply(
        self, tree: State, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> State:
        after = self._edited(tree, edits)
        after = self._repeatedly(after, lambda state: self._for_families(state, bumps))
        if any(tree.inventory.packages[place].pin in dict(bumps) for place in tree.managers):
            after = self._without_overtaken(after)
        after = self._repeatedly(after, lambda state: self._for_consumers(state, follow))
        after = self._repeatedly(after, self._for_enforcer)
        known = {(entry.file, entry.package) for entry in tree.inventory.unchecked if entry.package}
        for entry in after.inventory.unchecked:
            is_new = entry not in tree.inventory.unchecked and (entry.file, entry.package) not in known
            if is_new and not entry.reason.startswith("the profile "):
                raise Refused(f"{entry.package or entry.file}: {entry.reason}")
        return self._with_engines(after)

    def raise_range(self, tree: State, edge: Edge, version: str) -> list[Edit]:
        if edge.child and edge.child in tree.managers:
            return self._at(tree, tree.managers[edge.child], Pin(edge.slot, version))
        origin = tree.origins.get(edge.child or "")
        return self._raise(tree, origin, version, tidily=True) if origin else []

    def override(self, tree: State, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """Management cannot be scoped to a parent, so `by_parent` chooses the tidier way over the surer one."""
        origin = tree.origins.get(edge.child or "")
        return self._raise(tree, origin, version, by_parent) if origin else []

    def raise_runtime(self, tree: State, version: str) -> list[Edit]:
        return []

    def _resolve(self, files: Mapping[str, bytes], edits: tuple[Edit, ...]) -> State:
        reactor = Reactor.read(Poms(Changed(self._area.files, files)), self._inventory.file)
        models = reactor.models(self._models.with_empty_reactor(), self._properties)
        build = Build(reactor, models, frozenset(self._inventory.manifests))
        inventory, origins, managers = planning_graph(build)
        libraries = Libraries(build)
        passed_on = libraries.passed_on(self._untouched.build if edits else build)
        return State(files, inventory, build, libraries, origins, managers, edits, passed_on=passed_on)

    def _edited(self, tree: State, edits: Sequence[Edit]) -> State:
        files = dict(tree.files)
        for edit in edits:
            file = textfile.decode(edit.file, files[edit.file])
            if not versions.key(xml.get_value(file, edit.path)) > versions.key(edit.version):
                files[edit.file] = file.encode(xml.set_value(file, edit.path, edit.value).text)
        return tree if files == tree.files else self._resolve(files, (*tree.edits, *edits))

    def _repeatedly(self, tree: State, wanted: Callable[[State], Iterator[list[Edit]]]) -> State:
        """Makes one change at a time, since it may take other packages along."""
        done: set[Edit] = set()
        while more := next((each for each in wanted(tree) if not done.issuperset(each)), None):
            done.update(more)
            tree = self._edited(tree, more)
        return tree

    def _without_overtaken(self, tree: State) -> State:
        """Takes back each override that an earlier change added, and that now only holds a later parent or BOM back."""
        for file, path in dict.fromkeys((edit.file, edit.path) for edit in tree.edits):
            is_new = not xml.get_value(textfile.decode(file, self.original_files[file]), path)
            if is_new and path[0] in (PROPERTIES, MANAGEMENT):
                other = self._edited(self._untouched, [e for e in tree.edits if (e.file, e.path) != (file, path)])
                if other.inventory.unchecked == tree.inventory.unchecked and not _is_behind(other, tree):
                    tree = other
        return tree

    def _for_consumers(self, tree: State, follow: Follow) -> Iterator[list[Edit]]:
        """The declaration of each package that has been fixed for a library itself, and not for its users."""

        def has_fewer_flaws(pin: Pin, version: str) -> bool:
            is_later = versions.key(pin.version) > versions.key(version)
            return is_later and follow(pin.name, f"[{version}],[{pin.version}]", version, True) == pin.version

        for file, node, theirs in tree.libraries.left_behind():
            pin, path = node.pin, tree.libraries.declaration(file, node)
            old = self._untouched.build.graphs[file].nodes.get(artifact_key(node.dependency))
            if path and old and has_fewer_flaws(pin, old.pin.version) and has_fewer_flaws(pin, theirs.version):
                edits = self._edit(Place(file, path, 1), pin.version)
                yield [edit._replace(value="") if node.is_managed else edit for edit in edits]

    def _for_enforcer(self, tree: State) -> Iterator[list[Edit]]:
        for file, node, version in enforcer.new_conflicts(tree.build, self._untouched.build):
            origin, pin = tree.origins[tree.build.location(file, node)], Pin(node.pin.name, version)
            if origin.spot and origin.spot.is_own() and pin != node.pin:
                yield self._at(tree, origin.spot, pin, node.dependency.version)
            else:
                yield self._manage(tree, origin, pin, tidily=pin != node.pin)

    def _with_engines(self, tree: State) -> State:
        new = {origin.node.pin for origin in tree.origins.values()} - self._inventory.copies.keys()
        ranges = self._bytecode.raising(sorted(new), self._inventory.versions)
        packages = {
            place: structs.replace(package, engines=ranges[package.pin]) if package.pin in ranges else package
            for place, package in tree.inventory.packages.items()
        }
        return replace(tree, inventory=replace(tree.inventory, packages=packages))

    def _for_families(self, tree: State, bumps: Sequence[Bump]) -> Iterator[list[Edit]]:
        """The edits for each member that has stayed behind another. One that a POM names may take the others along."""
        origins = sorted(tree.origins.values(), key=lambda origin: not (origin.spot and origin.spot.is_own()))
        moves = [(old, tree.inventory.versions.get(old.name, set()) & set(choices)) for old, choices in bumps]
        for origin, (old, moved) in product(origins, moves):
            pin = origin.node.pin
            if moved and pin.name != old.name and families.family_of(pin) == families.family_of(old):
                new = families.counterpart(max(moved, key=versions.key), pin.name, self._releases.listed(pin.name))
                if new and versions.key(new) > versions.key(pin.version):
                    yield self._raise(tree, origin, new, tidily=True)

    def _raise(self, tree: State, origin: Origin, version: str, tidily: bool) -> list[Edit]:
        module, node, spot = origin.module, origin.node, origin.spot
        pin = Pin(node.pin.name, version)
        if spot and spot.is_own():
            return self._at(tree, spot, pin, node.dependency.version)
        if not node.is_managed and (path := tree.libraries.declaration(module.pom.file, node)):
            return self._edit(Place(module.pom.file, path, 1), version)
        return self._manage(tree, origin, pin, tidily)

    def _manage(self, tree: State, origin: Origin, pin: Pin, tidily: bool) -> list[Edit]:
        module, key = origin.module, origin.node.dependency.key
        if not (own := [pom.file for pom in module.lineage if pom.file and pom.file not in self._area.shared]):
            return []
        # What the top POM says holds for every module, and must not take one back.
        is_behind = any(versions.key(each) > versions.key(pin.version) for each in tree.inventory.versions[pin.name])
        file = own[0] if is_behind else own[-1]
        for way in (self._through_property, self._through_bom) if tidily else ():
            if edits := way(tree, origin, pin, file):
                return edits
        entry = module.managed.get(key)
        if entry and entry.written.place and not entry.bom:
            return self._edit(entry.written.place, pin.version)
        # A new entry replaces the one that was inherited or imported, with its scope.
        return self._edit(Place(file, (MANAGEMENT, key, entry.dependency.scope if entry else ""), 1), pin.version)

    def _through_property(self, tree: State, origin: Origin, pin: Pin, file: str) -> list[Edit]:
        """Defines the property that a parent from elsewhere takes the version from."""
        if not (origin.spot and (name := origin.spot.property)):
            return []
        if bom := origin.node.source.bom:
            value = self._releases.managing(bom.name, pin)
        else:
            value = pin.version if self._suits_all(tree, name, pin) else None
        return self._edit(Place(file, (PROPERTIES, name), 1), value) if value else []

    def _through_bom(self, tree: State, origin: Origin, pin: Pin, file: str) -> list[Edit]:
        """Imports the family's BOM, where the module has several members and no entry outranks a BOM."""
        module, group = origin.module, families.group_of(pin.name)
        members = [each for each in tree.origins.values() if each.module is module]
        members = [each for each in members if families.group_of(each.node.pin.name) == group]
        entry, bom = module.managed.get(origin.node.dependency.key), families.BOMS.get(group)
        if bom is None or len(members) < 2 or (entry and not entry.bom):
            return []
        if (version := self._releases.managing(bom, pin)) is None:
            return []
        for each in (each for each in module.imports if each.dependency.name == bom and each.written.place):
            return self._at(tree, Spot.of(module, each.written.place, each.written.version), Pin(bom, version))
        return self._edit(Place(file, (MANAGEMENT, f"{bom}:pom:", "import"), 1), version)

    def _at(self, tree: State, spot: Spot, pin: Pin, spec: str = "") -> list[Edit]:
        """Changes the property, unless that would ask for a release that one of its other users does not have."""
        place = spot.entry
        if spot.property and spot.definition and self._suits_all(tree, spot.property, pin):
            place = spot.definition
        return self._edit(place, pin.version, value=versions.raised(spec, pin.version)) if place else []

    def _suits_all(self, tree: State, property: str, pin: Pin) -> bool:
        users = {each.name for each in tree.inventory.packages.values() if f"${{{property}}}" in each.ties}
        users -= {each.node.pin.name for each in tree.origins.values() if each.node.source.bom}
        return all(pin.version in self._releases.listed(name) for name in users - {pin.name})

    def _edit(self, place: Place, version: str, value: str = "") -> list[Edit]:
        if place.file in self._area.shared or place.file not in self.original_files:
            return []
        return [Edit(place.file, place.path, value or version, version, reaches_consumers=True)]

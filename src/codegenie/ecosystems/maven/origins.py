"""Finds what decides each package's version, and draws the graph that the planner works on."""

from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from codegenie.ecosystems.maven import enforcer, families, versions
from codegenie.ecosystems.maven.effective import REFERENCE, Model
from codegenie.ecosystems.maven.graph import Node
from codegenie.ecosystems.maven.pom import MANAGEMENT, Place
from codegenie.ecosystems.maven.reader import Build
from codegenie.ecosystems.model import Edge, Inventory, Package, Pin

MANAGING = ":managing"
"""Ends the location of a parent or BOM."""


class Spot(NamedTuple):
    """A version that one of the repository's POMs sets, or could set through a property."""

    entry: Place | None  # the dependency or parent that has it, unless that is inherited from elsewhere
    property: str | None  # the one that holds the whole version
    definition: Place | None  # of that property, unless it is inherited from elsewhere

    @classmethod
    def of(cls, model: Model, entry: Place | None, written: str) -> "Spot":
        names: list[str] = []
        while (found := REFERENCE.fullmatch(written)) and found[1] in model.properties and found[1] not in names:
            # The project's own version may happen to be that of a dependency.
            if found[1] in model.overrides or found[1] == "revision" or found[0] == model.pom.version:
                break
            names.append(found[1])
            written = model.properties[found[1]]
        name = next((each for each in reversed(names) if model.place_of(each)), names[-1] if names else None)
        return cls(entry, name, model.place_of(name) if name else None)

    def is_own(self) -> bool:
        return bool(self.entry or self.definition)


class Origin(NamedTuple):
    """One package in one module. With neither `spot` nor `manager`, a dependency's POM decides its version."""

    module: Model
    node: Node
    spot: Spot | None = None
    manager: Pin | None = None  # the BOM or parent from elsewhere that manages it
    manager_spot: Spot | None = None


def origin_of(module: Model, node: Node) -> Origin:
    owner = node.parent.model if node.parent and not node.is_managed else module
    if owner is None or not owner.pom.file:
        return Origin(module, node)
    written = node.source.written
    if written.place:
        owner = next((m for m in (owner, *owner.models.reactor.values()) if _inherits(m, written.place.file)), owner)
    spot = Spot.of(owner, written.place, written.version)
    if spot.is_own():
        return Origin(module, node, None, node.source.bom, spot) if node.source.bom else Origin(module, node, spot)
    parent = [pom for pom in owner.lineage if pom.file][-1].parent
    if parent is None:
        return Origin(module, node)
    return Origin(module, node, spot, Pin(parent.name, parent.version), Spot(parent.place, None, None))


def _inherits(model: Model, file: str) -> bool:
    return any(pom.file == file for pom in model.lineage)


def planning_graph(build: Build) -> tuple[Inventory, dict[str, Origin], dict[str, Spot]]:
    """The inventory with each parent or BOM as a package that requires what it manages, so that it can be upgraded.

    With it come the origin of each package and the spot of each such manager, by location.
    """
    packages = dict(build.inventory.packages)
    edges: list[Edge] = []
    origins: dict[str, Origin] = {}
    spots: dict[str, Spot] = {}
    conflicts = enforcer.ties(build)
    for file, node in build.nodes():
        at, origin = build.location(file, node), origin_of(build.models[file], node)
        edge = Edge(
            build.location(file, node.parent),
            at,
            node.pin.name,
            "dev" if node.scope == "test" else "prod",
            node.pin.version if node.is_managed else node.declared.version,
            node.pin.version,
            override=(MANAGEMENT,) if node.is_managed else (),
            soft=not versions.is_bracketed(node.dependency.version),
        )
        if packages[at].source == "local":
            edges.append(edge)
            continue
        origins[at], packages[at] = (
            origin,
            structs.replace(packages[at], ties=(*_ties(origin), *conflicts.get(node, ()))),
        )
        if (manager := origin.manager) and origin.manager_spot:
            above = f"{build.locations[file]}>{manager.name}{MANAGING}"
            packages[above] = Package(above, *manager, "registry", ties=(manager.name,) if node.source.bom else ())
            spots[above] = origin.manager_spot
            edges += [
                structs.replace(edge, spec=""),
                structs.replace(edge, parent=above, declared=node.pin.version, override=()),
                Edge(build.locations[file], above, manager.name, "prod", manager.version, manager.version, soft=True),
            ]
        else:
            edges.append(edge)
    return replace(build.inventory, packages=packages, edges=tuple(dict.fromkeys(edges))), origins, spots


def _ties(origin: Origin) -> tuple[str, ...]:
    pin, bom = origin.node.pin, origin.node.source.bom
    group = families.group_of(pin.name)
    properties = (f"${{{spot.property}}}" for spot in (origin.spot, origin.manager_spot) if spot and spot.property)
    return (families.BOMS.get(group) or families.family_of(pin), *properties, *([bom.name] if bom else []))

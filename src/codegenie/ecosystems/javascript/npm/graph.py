"""Builds the dependency graph from a lockfile's entries, by Node's rules for finding a package."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Literal

import msgspec

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.manifests import is_foreign, requirements, table
from codegenie.ecosystems.model import Edge, Inventory, Package
from codegenie.text import nested
from codegenie.text.jsontext import Object

Entries = dict[str, Object]
"""A lockfile's entries by location, such as `node_modules/a/node_modules/b`. The project's is empty."""

NESTING = "node_modules/"


def slot_of(location: str) -> str:
    return location.rpartition(NESTING)[2]


def container_of(location: str) -> str:
    return location.rpartition(NESTING)[0].rstrip("/")


def place_in(container: str, slot: str) -> str:
    return f"{container}/{NESTING}{slot}" if container else NESTING + slot


def is_installed(location: str) -> bool:
    return f"/{NESTING}" in f"/{location}"


def resolve(entries: Container[str], location: str, slot: str) -> str | None:
    """The location at which Node finds `slot` from `location`, if it does."""
    while (place := place_in(location, slot)) not in entries:
        if not location:
            return None
        location = container_of(location) if is_installed(location) else posixpath.dirname(location.rstrip("/"))
    return place


def build(file: str, entries: Entries, manifests: Mapping[str, Object]) -> Inventory:
    """The graph of these entries. `manifests` are those of the project and its workspaces, by location."""
    # A lockfile can remember a local folder long after the last link to it is gone.
    linked = {"", *(entry.get("resolved") for entry in entries.values() if entry.get("link"))}
    entries = {place: entry for place, entry in entries.items() if is_installed(place) or place in linked}
    entries = {"": {}, **entries, **manifests}
    edges = []
    for location, entry in entries.items():
        for slot, kind, spec in requirements(entry, not is_installed(location)):
            child = resolve(entries, location, slot)
            if child is not None and entries[child].get("link"):
                child = target if (target := entries[child].get("resolved")) in entries else None
            if child is not None and entries[child].get("link"):
                child = None
            wanted = specs.range_of(spec)
            edges.append(Edge(location, child, slot, kind, wanted, wanted, written=spec))
    asked = defaultdict(set)
    for edge in edges:
        asked[edge.child].add(specs.is_registry(edge.declared))
    packages = {
        location: _package(entries, location, asked[location])
        for location, entry in entries.items()
        if not entry.get("link")
    }
    return _overridden(Inventory("npm", semver, "npm", file, packages, tuple(edges)), entries[""])


def _package(entries: Entries, location: str, asked_of_registry: set[bool]) -> Package:
    entry = entries[location]
    name, version, resolved = (nested.text(entry, key) for key in ("name", "version", "resolved"))
    engines = table(entry, "engines").get("node")
    if not is_installed(location):
        return Package(location, name or location or "(project)", version, "local", engines=engines)
    source: Literal["registry", "other"] = "registry"
    # A registry's tarballs can have any URL, so only the dependents' specs tell them from other downloads.
    by_url = asked_of_registry == {False} and bool(resolved)
    if by_url or not semver.parse(version) or (resolved and not resolved.startswith(("http:", "https:"))):
        source = "other"
    containers = []
    container = location
    while is_installed(container := container_of(container)):
        containers.append(entries.get(container, {}))
    # The project's own bundleDependencies are marked `inBundle` too, but it locks those itself.
    bundled = any(outer.get("hasShrinkwrap") or (entry.get("inBundle") and _bundles(outer)) for outer in containers)
    dev, optional = bool(entry.get("dev")), bool(entry.get("optional") or entry.get("devOptional"))
    return Package(
        location, name or slot_of(location), version, source, dev, optional, bundled, engines, is_foreign(entry)
    )


def _bundles(entry: Object) -> bool:
    return bool(entry.get("bundleDependencies")) or not entry.get("inBundle")


def _overridden(inventory: Inventory, root: Object) -> Inventory:
    rules = specs.overrides_by_name(root.get("overrides"))
    if not rules:
        return inventory
    own = {slot: spec for slot, _, spec in requirements(root, local=True)}

    def apply(edge: Edge) -> Edge:
        if (child := inventory.child_of(edge)) and child.bundled:
            return edge
        for rule in rules.get(edge.slot, ()):
            if _selects(rule, edge, inventory):
                value = own.get(rule.value[1:], edge.spec) if rule.value.startswith("$") else rule.value
                return msgspec.structs.replace(edge, spec=specs.range_of(value), override=rule.path)
        return edge

    edges = tuple(map(apply, inventory.edges))
    # An override can swap a registry's package for a download.
    packages = dict(inventory.packages)
    for edge in edges:
        child = inventory.child_of(edge)
        if edge.override and child and child.source == "registry" and not specs.is_registry(edge.spec):
            packages[child.location] = msgspec.structs.replace(child, source="other")
    return replace(inventory, edges=edges, packages=packages)


def _selects(rule: specs.Override, edge: Edge, inventory: Inventory) -> bool:
    *ancestors, (_, wanted) = rule.selectors
    if wanted and semver.is_range(edge.declared) and not semver.intersects(wanted, edge.declared):
        return False
    above = [inventory.packages[location] for location in inventory.above([edge.parent])] if ancestors else []
    return all(
        any(name in (p.name, slot_of(p.location)) and semver.accepts(spec, p.version) for p in above)
        for name, spec in ancestors
    )

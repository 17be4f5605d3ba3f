"""Names the packages and files that keep a package at its version."""

import posixpath
from collections.abc import Iterable, Sequence

from codegenie.ecosystems.model import Edge, Inventory, Pin, Release


def limiting(pin: Pin, wanted: Sequence[Release], inventory: Inventory) -> list[Edge]:
    """The requirements for this version that accept none of `wanted`."""
    edges = (edge for copy in inventory.copies[pin] if not copy.bundled for edge in inventory.edges_in[copy.location])
    return [edge for edge in edges if not any(inventory.scheme.accepts(edge.spec, r.version) for r in wanted)]


def parents(pin: Pin, wanted: Sequence[Release], inventory: Inventory, besides: Pin | None = None) -> str:
    bundlers = (inventory.bundler_of(copy) for copy in inventory.copies[pin] if copy.bundled)
    found = [f"{bundler.pin} bundles it" for bundler in bundlers if bundler]
    for edge in limiting(pin, wanted, inventory):
        parent = inventory.packages[edge.parent]
        if parent.source != "local" and parent.pin != besides:
            forced = ", by the project's override" if edge.override else ""
            found.append(f"{parent.pin} requires {edge.slot} {edge.spec}{forced}")
    return _sentence(found)


def manifests(pin: Pin, wanted: Sequence[Release], inventory: Inventory) -> str:
    own = (edge for edge in limiting(pin, wanted, inventory) if inventory.packages[edge.parent].source == "local")
    return _sentence(f"{_file_of(edge, inventory)} asks for {edge.slot} {edge.spec}" for edge in own)


def origin(pin: Pin, inventory: Inventory) -> str:
    """How the package gets into the project, from the file that asks for its first ancestor."""
    copy = inventory.copies[pin][0]
    bundler = inventory.bundler_of(copy) if copy.bundled else None
    path = inventory.path_to((bundler or copy).location)
    edge = (
        next((e for e in inventory.edges_in[path[1].location] if e.parent == path[0].location), None)
        if path[1:]
        else None
    )
    if edge is None:
        return f"Only {inventory.file} has {path[0].pin}; nothing asks for it."
    return f"{_file_of(edge, inventory)} brings it in: {' > '.join(str(step.pin) for step in path[1:])}."


def _file_of(edge: Edge, inventory: Inventory) -> str:
    if edge.where:
        return edge.where[0]
    folder = posixpath.normpath(posixpath.join(inventory.folder, edge.parent))
    beside = (path for path in inventory.manifests if posixpath.normpath(posixpath.dirname(path)) == folder)
    return next(beside, inventory.file)


def _sentence(clauses: Iterable[str]) -> str:
    text = "; ".join(dict.fromkeys(clauses))
    return f"{text}. " if text else ""

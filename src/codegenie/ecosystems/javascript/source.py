"""A project whose lockfile has one entry for each version, as those of yarn, pnpm and bun do."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.javascript import manifests, patches, semver, specs
from codegenie.ecosystems.model import Edge, Inventory, Lines, Package, Pin
from codegenie.repo.files import Files
from codegenie.repo.unchecked import Unchecked
from codegenie.text.jsontext import Object

Describe = Callable[[Pin], Object]
"""The registry's manifest of a release, or an empty one if it is not known."""

_FOLDER = re.compile("file:|portal:")


class RangeRule(NamedTuple):
    """An override, or a catalog's entry."""

    where: tuple[str, ...]  # the file, then the keys
    value: str


class ParsedProject(ABC):
    manager: str

    def __init__(self, files: Files, lock: Document) -> None:
        self.files, self.lock, self.folder = files, lock, posixpath.dirname(lock.file.name)
        self.problems: list[Unchecked] = []
        self.manifests = manifests.load(files, self.folder, [""], self.problems)
        self.workspaces: list[str] = []
        self.settings: Document | None = None  # the manager's own YAML file

    @abstractmethod
    def graph(self, describe: Describe) -> tuple[dict[str, Package], list[Edge], list[Unchecked]]:
        """A registry's package is located by its pin, and a workspace by its folder."""

    @abstractmethod
    def lines(self) -> Lines: ...

    def rule_for(self, parent: Package, slot: str, written: str) -> RangeRule | None:
        """The override that replaces what `parent` asks for."""
        return None

    @property
    def root(self) -> Object:
        return self.manifests[""].value if "" in self.manifests else {}

    @property
    def documents(self) -> list[Document]:
        return [self.lock, *self.manifests.values(), *([self.settings] if self.settings else [])]

    def add_workspaces(self, patterns: Iterable[Any], locked: Iterable[str]) -> None:
        places = [*manifests.workspaces(self.files, self.folder, patterns), *filter(None, locked)]
        self.manifests |= manifests.load(self.files, self.folder, places, self.problems)
        self.workspaces = [place for place in self.manifests if place]

    def local(self, location: str) -> Package:
        manifest = self.manifests[location].value if location in self.manifests else {}
        name, version = (value if isinstance(value := manifest.get(key), str) else "" for key in ("name", "version"))
        engines = manifests.table(manifest, "engines").get("node")
        return Package(location, name or location or "(project)", version, "local", engines=engines)

    def catalog_entry(self, slot: str, written: str) -> RangeRule | None:
        if not (written.startswith("catalog:") and self.settings):
            return None
        name, settings = written.removeprefix("catalog:").strip() or "default", self.settings.value
        keys = ("catalog",) if name == "default" and "catalog" in settings else ("catalogs", name)
        owner = settings if len(keys) == 1 else settings.get("catalogs")
        value = manifests.table(owner, keys[-1]).get(slot) if isinstance(owner, dict) else None
        return RangeRule((self.settings.file.name, *keys, slot), value) if value else None

    def edge(self, parent: Package, child: str | None, slot: str, kind: Any, written: str) -> Edge:
        own = self.catalog_entry(slot, written)
        asked = own.value if own else written
        rule = self.rule_for(parent, slot, asked)
        declared = specs.range_of(without_protocol(asked))
        spec = specs.range_of(without_protocol(rule.value)) if rule else declared
        return Edge(parent.location, child, slot, kind, declared, spec, rule.where if rule else (), written)

    def inventory(self, describe: Describe = lambda pin: {}) -> Inventory:
        packages, edges, unchecked = self.graph(describe)
        name = self.lock.file.name
        inventory = Inventory(
            "npm", semver, self.manager, name, packages, tuple(dict.fromkeys(edges)), lines=self.lines
        )
        # What nothing is seen to need counts as production.
        roots = [package.location for package in packages.values() if package.source == "local"]
        shipped = inventory.shipped_with(roots)
        for location in inventory.below(roots) - shipped:
            packages[location] = structs.replace(packages[location], dev=True)
        packages |= patches.frozen_by_patches(self.files, self.folder, packages)
        unchecked = [*self.problems, *manifests.out_of_step(inventory, self.manifests), *unchecked]
        places = dict.fromkeys([*self.manifests, *self._locked_folders(inventory)])
        own = tuple(manifests.manifest_path(self.folder, place) for place in places)
        return replace(inventory, unchecked=tuple(dict.fromkeys(unchecked)), manifests=own)

    def _locked_folders(self, inventory: Inventory) -> Iterator[str]:
        """The lockfile has the dependencies of a `file:` or `portal:` folder, but not those of a `link:`."""
        for location in self.manifests:
            for edge in inventory.edges_out[location]:
                if edge.child and _FOLDER.search(edge.child) and inventory.packages[edge.child].source == "local":
                    yield posixpath.normpath(posixpath.join(location, _FOLDER.sub("", edge.written)))


def without_protocol(spec: str) -> str:
    """Without the `npm:` that yarn puts before a range. An alias keeps its own."""
    rest = spec.removeprefix("npm:")
    return rest if "@" not in rest and semver.is_range(rest) else spec


def from_registry(pin: Pin, describe: Describe, **fields: Any) -> Package:
    manifest = describe(pin)
    fields["engines"] = fields.get("engines") or manifests.table(manifest, "engines").get("node")
    fields["foreign"] = manifests.is_foreign(manifest)
    return Package(str(pin), pin.name, pin.version, "registry", **fields)


def peer_edges(edges: list[Edge], peers: Callable[[str], Object]) -> Iterator[Edge]:
    """For a lockfile that leaves peers out: each is what the package's dependents have under that name."""
    children = {(edge.parent, edge.slot): edge.child for edge in edges}
    for edge in edges:
        for slot, spec in peers(edge.child).items() if edge.child else ():
            if edge.child and (edge.child, slot) not in children and (peer := children.get((edge.parent, slot))):
                yield Edge(edge.child, peer, slot, "peer", without_protocol(spec), without_protocol(spec), (), spec)

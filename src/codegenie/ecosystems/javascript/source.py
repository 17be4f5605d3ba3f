"""A JavaScript project's files, parsed, and the graph that follows from them."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from codegenie.ecosystems.documents import Document, document, noting
from codegenie.ecosystems.javascript import manifests, semver, specs
from codegenie.ecosystems.model import Edge, Inventory, Lines, Package, Pin
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested
from codegenie.text.jsontext import Object

Describe = Callable[[Pin], Object]
"""The registry's manifest of a release, or an empty one if it is not known."""

PATCHED = "The project patches this version. Upgrade it by hand, and carry the patch over or drop it."

_FOLDER = re.compile("file:|portal:")
_PATCH_FILE = re.compile(r"((?:@[^+]+\+)?[^+]+)\+([^+]+?)(?:\.dev)?(?:\+.*)?\.patch")


class RangeRule(NamedTuple):
    """An override or a catalog's entry: a range that takes the place of the one that a dependent wrote."""

    where: tuple[str, ...]  # the file, then the keys
    value: str


class Download(NamedTuple):
    """A registry's release, as a lockfile says to fetch it. `url` and `integrity` are empty if it does not say."""

    pin: Pin
    url: str
    integrity: str


class ProjectFiles:
    """A lockfile and the manifests that it covers, parsed. Manifests are keyed by location."""

    update_command: str | None = None  # brings the lockfile in step, if the manager's `install` does not

    def __init__(self, files: Files, lock: Document, settings_name: str | None = None) -> None:
        self.files, self.lock, self.folder = files, lock, posixpath.dirname(lock.file.name)
        self.problems: list[Unchecked] = []
        self.manifests = manifests.load(files, self.folder, [""], self.problems)
        self.workspaces: list[str] = []
        self.settings: Document | None = None  # the manager's own YAML file
        if settings_name:
            from codegenie.text import yamltext  # slow to import, and only some managers need it

            with noting(self.problems):
                self.settings = document(files, posixpath.join(self.folder, settings_name), yamltext.load)

    @property
    def root(self) -> Object:
        return self.manifests[""].value if "" in self.manifests else {}

    @property
    def documents(self) -> list[Document]:
        return [self.lock, *self.manifests.values(), *([self.settings] if self.settings else [])]

    def downloads(self) -> Iterable[Download]:
        return ()

    def addresses(self) -> Iterable[str]:
        """Where the packages that are not a registry's come from."""
        return ()

    def out_of_step(self, inventory: Inventory) -> list[Unchecked]:
        command = self.update_command or f"{inventory.manager} install"
        return list(manifests.out_of_step(inventory, self.manifests, command))

    def completed(self, inventory: Inventory, unchecked: Iterable[Unchecked], places: Iterable[str]) -> Inventory:
        """Adds to a graph what could not be checked, the patches, and the manifests at `places`, which it covers."""
        unmet = self.out_of_step(inventory)
        problems = [*self.problems, *unmet, *unchecked]
        return replace(
            inventory,
            packages={**inventory.packages, **self._patched(inventory.packages)},
            unchecked=tuple(dict.fromkeys(problems)),
            unmet=len(unmet),
            manifests=tuple(manifests.manifest_path(self.folder, place) for place in dict.fromkeys(places)),
        )

    def _patched(self, packages: Mapping[str, Package]) -> dict[str, Package]:
        """Freezes what patch-package has a file for, such as `patches/parent++@scope+name+1.0.0.patch`."""
        prefix = posixpath.join(self.folder, "patches/")
        names = (path.removeprefix(prefix).rpartition("++")[2] for path in self.files.paths if path.startswith(prefix))
        pins = {Pin(match[1].replace("+", "/"), match[2]) for match in map(_PATCH_FILE.fullmatch, names) if match}
        return {at: structs.replace(p, frozen=PATCHED) for at, p in packages.items() if pins and p.pin in pins}


class ParsedProject(ProjectFiles, ABC):
    """A project whose lockfile has one entry for each version, as those of yarn, pnpm and bun do."""

    manager: str

    @abstractmethod
    def graph(self, describe: Describe) -> tuple[dict[str, Package], list[Edge], list[Unchecked]]:
        """The packages and edges. A registry's package is located by its pin, and a workspace by its folder."""

    @abstractmethod
    def lines(self) -> Lines: ...

    @abstractmethod
    def rule_for(self, parent: Package, slot: str, written: str) -> RangeRule | None:
        """The override that replaces what `parent` asks for."""

    def add_workspaces(self, patterns: Iterable[Any], locked: Iterable[str]) -> None:
        places = [*manifests.workspaces(self.files, self.folder, patterns), *filter(None, locked)]
        self.manifests |= manifests.load(self.files, self.folder, places, self.problems)
        self.workspaces = [place for place in self.manifests if place]

    def local(self, location: str) -> Package:
        manifest = self.manifests[location].value if location in self.manifests else {}
        name, version = nested.text(manifest, "name"), nested.text(manifest, "version")
        engines = manifests.table(manifest, "engines").get("node")
        return Package(location, name or location or "(project)", version, "local", engines=engines)

    def catalog_entry(self, slot: str, written: str) -> RangeRule | None:
        if not (written.startswith("catalog:") and self.settings):
            return None
        name, settings = written.removeprefix("catalog:").strip() or "default", self.settings.value
        keys = ("catalog",) if name == "default" and "catalog" in settings else ("catalogs", name)
        value = nested.text(settings, *keys, slot)
        return RangeRule((self.settings.file.name, *keys, slot), value) if value else None

    def asked_range(self, slot: str, written: str) -> str:
        """The spec as it is written or, for a reference to a catalog, the catalog's."""
        entry = self.catalog_entry(slot, written)
        return entry.value if entry else written

    def edge(self, parent: Package, child: str | None, slot: str, kind: Any, written: str) -> Edge:
        asked = self.asked_range(slot, written)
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
        for location in inventory.below(inventory.local) - inventory.shipped_with(inventory.local):
            packages[location] = structs.replace(packages[location], dev=True)
        return self.completed(inventory, unchecked, [*self.manifests, *self._locked_folders(inventory)])

    def _locked_folders(self, inventory: Inventory) -> Iterator[str]:
        """The `file:` and `portal:` folders, whose dependencies the lockfile has. It lacks those of a `link:`."""
        for location in self.manifests:
            for edge in inventory.edges_out[location]:
                if edge.child and _FOLDER.search(edge.child) and inventory.packages[edge.child].source == "local":
                    yield posixpath.normpath(posixpath.join(location, _FOLDER.sub("", edge.written)))


def without_protocol(spec: str) -> str:
    """A spec without the `npm:` that yarn puts before a range. An alias keeps its own."""
    rest = spec.removeprefix("npm:")
    return rest if "@" not in rest and semver.is_range(rest) else spec


def from_registry(pin: Pin, describe: Describe, **fields: Any) -> Package:
    manifest = describe(pin)
    fields["engines"] = fields.get("engines") or manifests.table(manifest, "engines").get("node")
    fields["foreign"] = manifests.is_foreign(manifest)
    return Package(str(pin), pin.name, pin.version, "registry", **fields)

"""Builds the graph of a pnpm project."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from codegenie.ecosystems.documents import document, malformed, required
from codegenie.ecosystems.javascript import manifests, semver, specs
from codegenie.ecosystems.javascript.manifests import requirements, table
from codegenie.ecosystems.javascript.pnpm import lockfile
from codegenie.ecosystems.javascript.pnpm.lockfile import Importer, Lock
from codegenie.ecosystems.javascript.source import PATCHED, Describe, Download, ParsedProject, RangeRule, from_registry
from codegenie.ecosystems.model import Edge, Lines, Package
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested, yamltext

LOCKFILE = "pnpm-lock.yaml"
WORKSPACE = "pnpm-workspace.yaml"
_RUNTIME = "a runtime that pnpm downloads, not a registry's package"
_Located = dict[str, str]  # the location of the package under each key of the lockfile


class ParsedPnpm(ParsedProject):
    manager = "pnpm"

    def __init__(self, files: Files, path: str) -> None:
        lock = required(files, path, lockfile.load)
        super().__init__(files, lock, WORKSPACE)
        self.locks: list[Lock] = lock.value["documents"]
        patterns = nested.array(self.settings.value, "packages") if self.settings else []
        locked = _importers(self.locks[-1])
        # With `shared-workspace-lockfile=false` each member has a lockfile of its own.
        members = manifests.workspaces(files, self.folder, patterns if self.locks[-1].importers else [])
        shared = [place for place in members if posixpath.join(self.folder, place, LOCKFILE) not in files.paths]
        self.add_workspaces([], [*shared, *locked])

    @cached_property
    def workspace_root(self) -> str | None:
        """The folder of the workspace above, if this is one of its members and they each have a lockfile."""
        for above in map(str, PurePosixPath(self.folder).parents if not self.settings else ()):
            folder = above.removesuffix(".")
            if settings := document(self.files, posixpath.join(folder, WORKSPACE), yamltext.load):
                members = manifests.workspaces(self.files, folder, nested.array(settings.value, "packages"))
                return folder if posixpath.relpath(self.folder, above) in members else None
        return None

    def downloads(self) -> Iterator[Download]:
        for lock in self.locks:
            for key, entry in lock.packages.items():
                if pin := lock.pin(key):
                    yield Download(pin, *(nested.text(entry.resolution, field) for field in ("tarball", "integrity")))

    def addresses(self) -> Iterator[str]:
        for lock in self.locks:
            for resolution in (table(entry.resolution) for key, entry in lock.packages.items() if not lock.pin(key)):
                yield resolution.get("tarball") or f"{resolution.get('repo')}#{resolution.get('commit')}"

    @cached_property
    def override_tables(self) -> list[tuple[tuple[str, ...], dict[str, str]]]:
        """Each place that has overrides, as a file and keys, the one that outranks the others first."""
        name = manifests.manifest_path(self.folder, "")
        settings = self.settings.value if self.settings else {}
        tables = [
            ((posixpath.join(self.folder, WORKSPACE), "overrides"), table(settings, "overrides")),
            ((name, "pnpm", "overrides"), table(self.root, "pnpm", "overrides")),
            ((name, "resolutions"), table(self.root, "resolutions")),
        ]
        return [(where, rules) for where, rules in tables if rules]

    def rule_for(self, parent: Package, slot: str, written: str) -> RangeRule | None:
        for (name, versions), wanted, rule in self._overrides.get(slot, ()):
            is_parent = not name or (name == parent.name and semver.accepts(versions, parent.version))
            if is_parent and (not wanted or wanted == written or semver.intersects(wanted, written)):
                return rule
        return None

    @cached_property
    def _overrides(self) -> dict[str, list[tuple[tuple[str, str], str, RangeRule]]]:
        """The overrides for each name, with the parent and range that each selects. Those with a parent are first."""
        found = defaultdict(list)
        for where, rules in self.override_tables:
            for key, value in rules.items():
                *parent, own = re.split(r"(?<=[^ |@])>", key, maxsplit=1)
                slot, wanted = specs.split_name(own)
                rule = self._referred_to(slot, value) or RangeRule((*where, key), value)
                found[slot].append((specs.split_name("".join(parent)), wanted, rule))
        return {slot: sorted(rules, key=lambda rule: (not rule[0][0], not rule[1])) for slot, rules in found.items()}

    def _referred_to(self, slot: str, value: str) -> RangeRule | None:
        """The rule that an override's value refers to: a catalog's entry, or for `$name` the root's own range."""
        for section in specs.SECTIONS if value.startswith("$") else ():
            if spec := table(self.root, section).get(value[1:]):
                return self.catalog_entry(slot, spec) or RangeRule(
                    (self.manifests[""].file.name, section, value[1:]), spec
                )
        return self.catalog_entry(slot, value)

    def graph(self, describe: Describe) -> tuple[dict[str, Package], list[Edge], list[Unchecked]]:
        name, importers = self.lock.file.name, _importers(self.locks[-1])
        packages = {location: self.local(location) for location in ("", *self.manifests, *importers)}
        edges: list[Edge] = []
        unchecked = []
        for lock in self.locks:
            located = {}
            # A lockfile that was cut short ends in packages without snapshots, or references without packages.
            if lock.packages and not lock.copies:
                raise malformed(name, "it has no snapshots")
            for key in lock.copies:
                package, address = _package(lock, key, describe)
                located[key] = package.location
                if package.location not in packages or package.frozen:
                    packages[package.location] = package
                if package.source == "other":
                    reason = _RUNTIME if "@runtime:" in key else manifests.elsewhere(address)
                    unchecked.append(Unchecked(name, package.name, reason))
                if lock.about(key).bundled_dependencies:
                    reason = "it bundles other packages, whose versions the lockfile does not give"
                    unchecked.append(Unchecked(name, package.name, reason))
            for key, location in located.items():
                edges += self._edges(lock, key, packages[location], located, describe)
            for location, importer in _importers(lock).items():
                edges += self._own_edges(lock, packages, location, importer, located)
        for location in self.manifests.keys() - importers.keys():
            edges += self._own_edges(self.locks[-1], packages, location, Importer(), {})
        return packages, edges, unchecked

    def _child(self, lock: Lock, slot: str, reference: str, located: _Located) -> str | None:
        if reference.startswith("link:"):
            return None
        if lock.key(slot, reference) not in located:
            raise malformed(self.lock.file.name, f"it has no entry for {slot} {reference}")
        return located[lock.key(slot, reference)]

    def _edges(self, lock: Lock, key: str, package: Package, located: _Located, describe: Describe) -> Iterator[Edge]:
        """A package's edges. Their ranges come from its manifest, since the lockfile has only those of peers."""
        entry, about = lock.copies[key], lock.about(key)
        manifest = describe(package.pin) if package.source == "registry" else {}
        if isinstance(folder := about.resolution.get("directory"), str):
            found = manifests.load(self.files, self.folder, [folder], [])
            manifest = found[folder].value if found else {}
        asked = {slot: spec for slot, _, spec in requirements(manifest, local=False)}
        for kind, references in (("prod", entry.dependencies), ("optional", entry.optional_dependencies)):
            for slot, reference in references.items():
                if (child := self._child(lock, slot, reference, located)) is not None:
                    peer = about.peer_dependencies.get(slot)
                    yield self.edge(package, child, slot, "peer" if peer else kind, asked.get(slot) or peer or "*")

    def _own_edges(
        self, lock: Lock, packages: dict[str, Package], location: str, importer: Importer, located: _Located
    ) -> Iterator[Edge]:
        locked = {slot: (kind, reference) for slot, kind, reference in importer.references()}
        own = location in self.manifests and lock is self.locks[-1]
        asked = list(requirements(self.manifests[location].value, local=True)) if own else []
        slots = {slot for slot, _, _ in asked}
        asked += [(slot, kind, found.specifier) for slot, (kind, found) in locked.items() if slot not in slots]
        for slot, kind, written in asked:
            reference = locked[slot][1].version if slot in locked else None
            child = self._child(lock, slot, reference, located) if reference else None
            if reference and child is None:
                child = posixpath.normpath(posixpath.join(location, reference[5:])).removesuffix(".")
                packages.setdefault(child, Package(child, slot, "", "local"))
            yield self.edge(packages[location], child, slot, kind, written)

    def lines(self) -> Lines:
        found: Lines = {}
        for number, line in enumerate(self.lock.file.text.split("\n"), 1):
            key = line.strip().removesuffix("{}").rstrip(": ").strip("'\"")
            if line.startswith(" ") and (pin := self.locks[-1].pin(key)):
                found.setdefault((self.lock.file.name, pin), number)
        return found


def _importers(lock: Lock) -> dict[str, Importer]:
    return {posixpath.normpath(place).removesuffix("."): own for place, own in lock.importers.items()} or {"": lock}


def _package(lock: Lock, key: str, describe: Describe) -> tuple[Package, str]:
    """The package of a lockfile's entry and, unless it is a registry's, the address that it comes from."""
    entry, about, pin = lock.copies[key], lock.about(key), lock.pin(key)
    resolution = table(about.resolution)
    if pin and semver.parse(pin.version) and "type" not in resolution and about.name in ("", pin.name):
        engines = table(about.engines).get("node")
        frozen = PATCHED if about.patched or "(patch_hash=" in re.sub(r"\([^()]*@.*", "", key) else None
        return from_registry(pin, describe, optional=entry.optional, engines=engines, frozen=frozen), ""
    name, address = about.name or specs.split_name(key)[0], resolution.get("tarball") or resolution.get("type", "")
    return Package(key, name, about.version, "local" if "directory" in resolution else "other"), address

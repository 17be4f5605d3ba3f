"""Changes a Cargo project's manifests, and has Cargo lock the releases that were chosen."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from codegenie.ecosystems.cargo import lockfile, semver
from codegenie.ecosystems.cargo.client import CargoClient
from codegenie.ecosystems.cargo.lockfile import Lockfile
from codegenie.ecosystems.cargo.reader import ParsedCargo
from codegenie.ecosystems.cargo.registry import CargoRegistry, Need
from codegenie.ecosystems.cargo.selection import Selection
from codegenie.ecosystems.cargo.settings import url_of
from codegenie.ecosystems.cargo.unlocked import ParsedUnlocked
from codegenie.ecosystems.cargo.vendor import Vendor
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.project import Follow, Mend, Tree, WorkArea
from codegenie.repo.files import Changed
from codegenie.sandbox.scratch import put
from codegenie.text import textfile, tomltext

# Cargo reads no source to lock, but it wants to see the files from which it infers a package's targets.
_TARGET = re.compile(r"(^|/)(src/(lib|main)|(src/bin|tests|examples|benches)/[^/]+(/main)?)\.rs$")
_LACKING = re.compile(
    r"(?:no matching package named|failed to select a version for(?: the requirement)?) `([\w-]+)"
    r"|searched package name: `([\w-]+)`"
)


@dataclass(frozen=True, eq=False)
class CargoTree(Tree):
    parsed: ParsedCargo


class CargoResolver:
    def __init__(self, area: WorkArea, client: CargoClient, registry: CargoRegistry, source: ParsedCargo) -> None:
        self._area, self._client, self._registry, self._source = area, client, registry, source
        self.original_files = {
            name: area.files.read(name) or b"" for name in (source.path, *source.workspace.manifests)
        }
        self._targets = list(filter(_TARGET.search, area.files.paths))
        self._start: CargoTree | None = None
        folder = source.workspace.vendor_folder
        self._vendor = None if folder is None else Vendor(area.files, folder, source.lock, registry)

    def untouched(self) -> CargoTree:
        self._start = self._start or self._tree(self.original_files)
        return self._start

    def reread(self, tree: CargoTree) -> Inventory:
        return self._parsed(tree.files).inventory()

    def apply(
        self, tree: CargoTree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> CargoTree:
        files = _edited(tree, edits)
        workspace = self._parsed(files).workspace
        asked = (each for folder in workspace.packages for each in workspace.dependencies(folder))
        declared = [Need(d.name, d.requirement or "*", d.kind) for d in asked if d.folder is None and not d.is_from_git]
        selection = Selection(self._registry, tree.inventory, declared, follow)
        selection.choose(bumps)
        before = tree.parsed.lock
        written = self._relock(files, before, selection, background)
        if lost := {e.name for e in written.unused_patches} - {e.name for e in before.unused_patches}:
            raise Refused(f"the project's [patch] of {min(lost)} would no longer be used")
        text = lockfile.in_version_of(self._source.lock, written)
        files[self._source.path] = self._source.lock.file.in_own_form(text)
        after = self._tree(files, selection.dragged and {*selection.dragged, *(bump.old.name for bump in bumps)})
        return replace(after, vendored=self._vendor.changes(after.parsed.lock)) if self._vendor else after

    def raise_range(self, tree: CargoTree, edge: Edge, version: str) -> list[Edit]:
        if not (edge.where and edge.written) or edge.where[0] in self._area.shared or edge.where[0] not in tree.files:
            return []
        return [Edit(edge.where[0], edge.where[1:], semver.raised(edge.written, version), version)]

    def override(self, tree: CargoTree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """Cargo has none: even `[patch]` must meet each dependent's requirement."""
        return []

    def raise_runtime(self, tree: CargoTree, version: str) -> list[Edit]:
        workspace = tree.parsed.workspace
        declared = dict.fromkeys(workspace.field(folder, "rust-version") for folder in workspace.members)
        return [
            Edit(where[0], where[1:], version if floor.count(".") == 2 else version.removesuffix(".0"), version)
            for floor, where in declared
            if floor and semver.key(floor) < semver.key(version) and where[0] not in self._area.shared
        ]

    def mend(self, complaint: str, follow: Follow) -> Mend | None:
        """Brings the lockfile in step with the manifests, unless vendored copies would have to follow."""
        if self._vendor or (complaint and not ("--locked" in complaint or self.untouched().inventory.unmet)):
            return None
        path, tree = self._source.path, self.apply(self.untouched(), (), (), follow)
        return Mend({path: tree.files[path]}) if tree.files[path] != self.original_files[path] else None

    def _relock(self, files: Mapping[str, bytes], before: Lockfile, selection: Selection, background: bool) -> Lockfile:
        """Which optional dependencies the features turn on is Cargo's to say. It names each that it lacks."""
        area, path = self._area, self._source.path
        with area.box.view() as view:
            for name in self._targets:
                put(view.tree, area.place(name), b"")
            for name, data in {
                **{each.file.name: each.data for each in self._source.workspace.settings},
                **files,
            }.items():
                area.write(view.tree, name, data)
            for attempt in range(len(before.entries) + 1000):
                registries = view.state / f"registries-{attempt}"
                self._client.write_registries(registries, selection.visible, narrowed=selection.narrowed())
                leaving = (e for e in before.entries if e.is_from_registry and e.pin not in selection.visible)
                specs = [f"--package={url_of(e.source)}#{e.pin}" for e in leaving] or ["--workspace"]
                command, home = shlex.join(["cargo", "update", *specs]), view.home
                run = self._client.run(view, self._source.folder, command, registries, home, background=background)
                lacking = None if run.ok else _LACKING.search(run.output)
                if not (lacking and selection.widen(lacking[1] or lacking[2])):
                    break
            return lockfile.parse(area.relocked(view, path, run))

    def _parsed(self, files: Mapping[str, bytes]) -> ParsedCargo:
        return ParsedCargo(Changed(self._area.files, files), self._source.path)

    def _tree(self, files: Mapping[str, bytes], tied: Collection[str] = ()) -> CargoTree:
        """The lockfile says neither what a crate asks for nor which Rust it needs. The registry does.

        The crates in `tied` have had to move together.
        """
        parsed = self._parsed(files)
        bare = parsed.inventory()
        self._registry.listing.prefetch(bare.versions)
        needs = {edge: self._needs_behind(edge, bare) for edge in bare.edges}
        usual = bare.below(
            bare.local, lambda edge: not (needs[edge] and all(n.is_for_rare_targets for n in needs[edge]))
        )
        packages = dict(bare.packages)
        for pin, copies in bare.copies.items():
            published, ties = self._registry.published(pin), ("one relock",) if pin.name in tied else ()
            for copy in copies:
                engines, optional = published.engines if published else None, copy.location not in usual
                packages[copy.location] = structs.replace(copy, engines=engines, optional=optional, ties=ties)
        edges: list[Edge] = []
        for edge, own in needs.items():
            edges += [structs.replace(edge, slot=need.name, declared=need.spec, spec=need.spec) for need in own] or [
                edge
            ]
        return CargoTree(files, replace(bare, packages=packages, edges=tuple(dict.fromkeys(edges))), parsed)

    def _needs_behind(self, edge: Edge, inventory: Inventory) -> list[Need]:
        parent, child = inventory.packages[edge.parent], inventory.child_of(edge)
        published = self._registry.published(parent.pin) if parent.source == "registry" else None
        if not (published and child):
            return []
        return [n for n in published.needs if n.crate == child.name and semver.satisfies(child.version, n.spec)]


class UnlockedResolver(CargoResolver):
    """Only the manifests decide what Cargo takes, so a move is its edits."""

    def apply(
        self, tree: CargoTree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> CargoTree:
        after = self._tree(_edited(tree, edits)) if edits else tree
        if gap := next((each for each in after.inventory.unchecked if each not in tree.inventory.unchecked), None):
            raise Refused(f"{gap.package}: {gap.reason}")
        return after

    def mend(self, complaint: str, follow: Follow) -> None:
        """There is no lockfile."""

    def _parsed(self, files: Mapping[str, bytes]) -> ParsedCargo:
        return ParsedUnlocked(Changed(self._area.files, files), self._source.path, self._registry)


def _edited(tree: Tree, edits: Sequence[Edit]) -> dict[str, bytes]:
    files = dict(tree.files)
    for edit in edits:
        file = textfile.decode(edit.file, files[edit.file])
        files[edit.file] = file.encode(tomltext.with_value(file, edit.path, edit.value))
    return files


def held_beside(pin: Pin, requires: Mapping[str, str], inventory: Inventory) -> dict[str, str]:
    """The requirements of a new release that cannot be met unless another dependent moves too.

    A lockfile has one version of a crate for each line, as where a family's members ask for each other exactly.
    """
    own, found = inventory.locations([pin]), {}
    for edge in (edge for place in own for edge in inventory.edges_out[place] if edge.slot in requires):
        spec, child = requires[edge.slot], inventory.child_of(edge)
        if child is None or semver.accepts(spec, child.version):
            continue
        others = (each for each in inventory.edges_in[child.location] if each.parent not in own)
        lowest = semver.lowest(spec)
        if semver.line(lowest) == semver.line(child.version) and not all(
            semver.accepts(e.spec, lowest) for e in others
        ):
            found[edge.slot] = spec
    return found

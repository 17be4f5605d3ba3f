"""Makes the graph of a Cargo project from its lockfile and manifests."""

import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from codegenie.ecosystems import documents
from codegenie.ecosystems.cargo import lockfile, semver
from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE, Entry
from codegenie.ecosystems.cargo.manifests import MANIFEST, Dependency, Workspace
from codegenie.ecosystems.model import Edge, Inventory, Package, reachable
from codegenie.repo.files import Files, Unchecked
from codegenie.repo.paths import folder_of, inside
from codegenie.text import nested


def read(files: Files, path: str) -> Inventory:
    return ParsedCargo(files, path).inventory()


class ParsedCargo:
    def __init__(self, files: Files, path: str) -> None:
        self.files, self.path, self.folder = files, path, folder_of(path)
        self.lock = lockfile.parse(documents.required(files, path, lambda file: {}).file)
        self.workspace = Workspace(files, self.folder)

    @cached_property
    def _folders(self) -> dict[Entry, str]:
        """Where each package that has no source lies, if its manifest was found."""
        found: dict[Entry, str] = {}
        for folder in self.workspace.packages:
            name, version = (self.workspace.field(folder, key)[0] for key in ("name", "version"))
            entries = [entry for entry in self.lock.named.get(name, ()) if not entry.source and entry not in found]
            if entries:
                found[min(entries, key=lambda entry: entry.version != version)] = folder
        return found

    @cached_property
    def locations(self) -> dict[Entry, str]:
        def location(entry: Entry) -> str:
            if (folder := self._folders.get(entry)) is not None:
                return "" if folder == self.folder else posixpath.relpath(f"/{folder}", f"/{self.folder}")
            return str(entry.pin) + ("" if entry.source == DEFAULT_SOURCE else f" ({entry.source or 'path'})")

        return {entry: location(entry) for entry in self.lock.entries if not entry.replace}

    def inventory(self) -> Inventory:
        packages = {location: self._package(entry) for entry, location in self.locations.items()}
        edges = [edge for entry in self.locations for edge in self._edges(entry)]
        if "" not in packages and self.workspace.document(self.folder):
            floors = (package.engines for package in packages.values() if package.engines)
            floor = min(floors, key=lambda spec: semver.key(semver.lowest(spec)), default=None)
            packages[""] = Package("", "(workspace)", "", "local", engines=floor)
        for location in _only_for_development(packages, edges):
            packages[location] = replace(packages[location], dev=True)
        unmet = [*self._unlocked_members(), *(self._unmet(edge) for edge in edges if edge.child is None)]
        return Inventory(
            "crates.io",
            semver,
            "cargo",
            self.path,
            packages,
            tuple(edges),
            (*self._from_elsewhere(), *unmet, *self.workspace.problems),
            tuple(self.workspace.manifests),
            self.lock.lines,
            unmet=len(unmet),
            unsupported=self._unsupported(),
        )

    def _source(self, entry: Entry) -> Literal["registry", "local", "other"]:
        if entry.source:
            return "registry" if entry.is_from_registry else "other"
        folder = self._folders.get(entry)
        if folder is None and entry.name in self.workspace.patches:  # its folder is not among the files
            return "other"
        is_patch = folder is not None and folder in self.workspace.patches.get(entry.name, ())
        return "other" if is_patch and folder not in self.workspace.members else "local"

    def _package(self, entry: Entry) -> Package:
        folder, source = self._folders.get(entry), self._source(entry)
        floor = self.workspace.field(folder, "rust-version")[0] if folder is not None and source == "local" else ""
        engines = f">={floor}" if semver.parse(floor) else None
        return Package(self.locations[entry], entry.name, entry.version, source, engines=engines)

    def _edges(self, entry: Entry) -> Iterator[Edge]:
        """A package's manifest, where there is one, says what it asks of each child and what for."""
        parent, children, folder = self.locations[entry], self.lock.children(entry), self._folders.get(entry)
        if replaced := next((child for child in children if child.replace), None):
            raise documents.malformed(self.path, f"the replacement of {replaced.name} is replaced in turn")
        explained = set()
        for asked in self.workspace.dependencies(folder) if folder is not None else ():
            spec, child = semver.explicit(asked.requirement), self._meeting(asked, children)
            is_due = asked.kind == "prod" or folder in self.workspace.members
            if is_due or (child and asked.kind != "dev"):
                explained.add(child)
                location = self.locations[child] if child else None
                yield Edge(parent, location, asked.slot, asked.kind, spec, spec, (), asked.requirement, asked.where)
        for child in (child for child in children if child not in explained):
            yield Edge(parent, self.locations[child], child.name, "prod", "", "")

    def _meeting(self, asked: Dependency, children: list[Entry]) -> Entry | None:
        def meets(child: Entry) -> bool:
            if asked.folder is not None:
                return not child.source
            is_right_kind = child.source.startswith("git+") if asked.is_from_git else child.is_from_registry
            is_patched = asked.name in self.workspace.patches
            return (is_right_kind or is_patched) and semver.accepts(semver.explicit(asked.requirement), child.version)

        found = (child for child in children if child.name == asked.name and meets(child))
        return max(found, key=lambda child: semver.key(child.version), default=None)

    def _from_elsewhere(self) -> Iterator[Unchecked]:
        for entry in (entry for entry in self.locations if self._source(entry) == "other"):
            place = "git" if entry.source.startswith("git+") else "another source" if entry.source else "a folder"
            cause = "is patched with a copy" if entry.name in self.workspace.patches else "comes"
            yield Unchecked(self.path, entry.name, f"{entry.version} {cause} from {place}, not from a registry")

    def _unmet(self, edge: Edge) -> Unchecked:
        asked = f"{edge.where[0]} asks for {edge.written or 'it'}"
        return Unchecked(self.path, edge.slot, f"{asked}, which the lockfile does not meet; run `cargo update -w`")

    def _unlocked_members(self) -> Iterator[Unchecked]:
        for folder in (each for each in self.workspace.members if each not in self._folders.values()):
            reason = f"the lockfile lacks the package of {inside(folder, MANIFEST)}; run `cargo update -w`"
            yield Unchecked(self.path, self.workspace.field(folder, "name")[0] or None, reason)

    def _unsupported(self) -> str:
        if not self.workspace.document(self.folder):
            return f"There is no {MANIFEST} that can be read beside {self.path}."
        if (root := self.workspace.root_of(self.folder)) != self.folder:
            return f"Cargo ignores {self.path}, since its package belongs to the workspace of {inside(root, MANIFEST)}."
        asked = (each for folder in self.workspace.packages for each in self.workspace.dependencies(folder))
        outside = {each.name for each in asked if each.folder is not None and not self.workspace.document(each.folder)}
        if absent := next((e.name for e in self.locations if not e.source and e.name in outside), None):
            return f"The folder of {absent} is missing, or lies outside PATH; run `fix` on a folder that holds both."
        if self._is_built_from_copies() and (why := self._why_copies_cannot_follow()):
            return f"It is built from copies of its crates, {why}; run `cargo update` and `cargo vendor` by hand."
        return ""

    def _why_copies_cannot_follow(self) -> str:
        folder = self.workspace.vendor_folder
        if folder is None or not any(path.startswith(f"{folder}/") for path in self.files.paths):
            return "which are not in a committed folder within PATH"
        if self.path != self.lock.file.name:
            return "and has no lockfile"
        has_others = any(entry.source not in ("", DEFAULT_SOURCE) for entry in self.lock.entries)
        return "some of them from git or another registry" if has_others else ""

    def _is_built_from_copies(self) -> bool:
        sources = (source for each in self.workspace.settings for source in nested.table(each.value, "source").values())
        return any(nested.text(source, "directory") or nested.text(source, "local-registry") for source in sources)


def _only_for_development(packages: dict[str, Package], edges: list[Edge]) -> set[str]:
    """An entry that nothing leads to counts as production, and so does all that it needs."""
    shipped: dict[str, list[str]] = {location: [] for location in packages}
    for edge in edges:
        if edge.child is not None and edge.kind != "dev":
            shipped[edge.parent].append(edge.child)
    needed = {edge.child for edge in edges}
    starts = (at for at, package in packages.items() if package.source == "local" or at not in needed)
    production = reachable(starts, shipped.__getitem__)
    return reachable((e.child for e in edges if e.child and e.kind == "dev"), shipped.__getitem__) - production

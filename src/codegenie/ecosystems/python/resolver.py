"""What the resolvers of Python's managers share: editing ranges, and moving neighbours as little as resolves."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from msgspec import structs

from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin
from codegenie.ecosystems.project import Follow, Mend, Tree, WorkArea
from codegenie.ecosystems.python import exports, floor, needs, pep440
from codegenie.ecosystems.python.client import OUT_OF_STEP, PythonClient
from codegenie.ecosystems.python.index import PackageIndex
from codegenie.ecosystems.python.source import PINNED, LockedPackage, ParsedProject
from codegenie.repo.files import Changed, Files
from codegenie.sandbox.job import View
from codegenie.text import tomltext
from codegenie.text.textfile import TextFile, decode

Parsed = TypeVar("Parsed", bound=ParsedProject)

Moves = dict[Pin, str]
"""The new version of each locked package that moves. One that is new to the project has an empty old version."""

_MOST_ROUNDS = 50


@dataclass
class PythonResolver(ABC, Generic[Parsed]):
    area: WorkArea
    client: PythonClient
    index: PackageIndex
    source: Parsed
    parse: Callable[[Files], Parsed]

    @abstractmethod
    def relock(
        self, edited: Parsed, moves: Moves, before: Inventory, draft: Inventory, background: bool
    ) -> dict[str, bytes]:
        """The lockfiles with these moves made. `draft` is the graph that they should lead to."""

    @property
    def original_files(self) -> dict[str, bytes]:
        return {file.name: file.encode(file.text) for file in self.source.documents}

    def untouched(self) -> Tree:
        return self._tree(self.original_files)

    def apply(
        self, tree: Tree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> Tree:
        files = dict(tree.files)
        for edit in edits:
            if edit.path[-1] != PINNED:  # else the bump itself changes the pin
                file = decode(edit.file, files[edit.file])
                text = floor.in_setup(file, edit.value) if edit.path == floor.IN_SETUP else self.edited(file, edit)
                files[edit.file] = file.encode(text)
        edited = self.load(files)
        moves = {bump.old: bump.choices[0] for bump in bumps if bump.choices and bump.old in tree.inventory.copies}
        draft = self._move_neighbours(edited, moves, follow)
        return self._tree(self._relocked(files, edited, moves, tree.inventory, draft, background))

    def mend(self, complaint: str, follow: Follow) -> Mend | None:
        """Brings the lockfile in step with the manifests. What they rule out takes the smallest step."""
        if complaint and not OUT_OF_STEP.search(complaint):
            return None
        before, original = self.described(self.source), self.original_files
        own = [edge for edge in before.edges if edge.where[-1:] != (PINNED,) and (edge.where or edge.child)]
        moves = self._unmet(before, [edge for edge in own if edge.child or edge.kind != "peer"], follow)
        draft = self._move_neighbours(self.source, moves, follow)
        files = self._relocked(original, self.source, moves, before, draft, background=False)
        changed = {name: data for name, data in files.items() if data != original[name]}
        return Mend(changed) if changed else None

    def _relocked(
        self,
        files: dict[str, bytes],
        edited: Parsed,
        moves: Moves,
        before: Inventory,
        draft: Inventory,
        background: bool,
    ) -> dict[str, bytes]:
        files = files | self.relock(edited, moves, before, draft, background)
        if edited.exports:
            files |= exports.moved(edited, self.load(files), self.index.describe, self.index.digests)
        return files

    def reread(self, tree: Tree) -> Inventory:
        return self.load(tree.files).inventory()

    def described(self, source: Parsed) -> Inventory:
        """The graph, with all that the index can add to it."""
        return source.inventory(self.index.describe)

    def edited(self, file: TextFile, edit: Edit) -> str:
        return tomltext.with_value(file, edit.path, edit.value)

    def raise_range(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        edits = self._raise_override(tree, edge, version)
        if edge.where and not pep440.accepts(edge.declared, version):
            value = needs.with_spec(edge.written, edge.declared, pep440.raised(edge.declared, version))
            edits.append(Edit(edge.where[0], edge.where[1:], value, version))
        return edits if all(edit.file in tree.files and edit.file not in self.area.shared for edit in edits) else []

    def override(self, tree: Tree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        return self._raise_override(tree, edge, version)

    def raise_runtime(self, tree: Tree, version: str) -> list[Edit]:
        own = (decode(name, data) for name, data in tree.files.items() if name not in self.area.shared)
        return [edit for file in own for edit in floor.edits(file, version)]

    def load(self, files: Mapping[str, bytes]) -> Parsed:
        return self.parse(Changed(self.area.files, files))

    def _raise_override(self, tree: Tree, edge: Edge, version: str) -> list[Edit]:
        overrides = self.load(tree.files).overrides if edge.override else []
        return [
            Edit(r.where[0], r.where[1:], needs.with_spec(r.written, r.spec, pep440.raised(r.spec, version)), version)
            for r in overrides
            if r.where == edge.override and not pep440.accepts(r.spec, version)
        ]

    def _move_neighbours(self, edited: Parsed, moves: Moves, follow: Follow) -> Inventory:
        """Adds to `moves` what the new releases need, and gives the graph. The manager refuses what cannot be met."""
        for _ in range(_MOST_ROUNDS):
            self.index.needs.prefetch(Pin(old.name, version) for old, version in moves.items())
            draft = replace(edited, entries=list(_moved(edited.entries, moves))).inventory(self.index.describe)
            origins = {str(Pin(old.name, version)): old for old, version in moves.items()}
            unmet = self._unmet(draft, [edge for edge in draft.edges if edge.parent in origins], follow)
            more = {origins.get(str(pin), pin): version for pin, version in unmet.items()}
            if more.items() <= moves.items():
                break
            moves |= more
        return draft

    def _unmet(self, graph: Inventory, edges: Sequence[Edge], follow: Follow) -> Moves:
        """The moves that meet these edges."""
        moves: Moves = {}
        for edge in edges:
            child = graph.child_of(edge)
            if child is None and not self.adds(edge):
                continue
            if child is None or (child.source == "registry" and not pep440.accepts(edge.spec, child.version)):
                asking = [e for e in graph.edges_in[edge.child] if e.slot == edge.slot]
                spec = pep440.both(*(e.spec for e in asking if e.where[-1:] != (PINNED,)))
                version = follow(edge.slot, spec, child.version if child else None, edge.parent in graph.production)
                if version and child:
                    version = self.index.same_build(child.pin, version)
                if version:
                    moves[child.pin if child else Pin(edge.slot, "")] = version
        return moves

    def adds(self, edge: Edge) -> bool:
        """Whether a dependency that is not locked yet should be."""
        return edge.kind != "optional"

    def _tree(self, files: Mapping[str, bytes]) -> Tree:
        source = self.load(files)
        self.index.needs.prefetch(entry.pin for entry in source.entries if entry.source == "registry")
        inventory = self.described(source)
        packages = {
            # On another Python, what is not pinned installs at a release that suits that one.
            at: p if p.source != "registry" or p.unpinned else structs.replace(p, engines=self.index.engines(p.pin))
            for at, p in inventory.packages.items()
        }

        def is_expected(edge: Edge) -> bool:
            return self.adds(edge) and not packages[edge.parent].unpinned

        edges = tuple(
            structs.replace(e, kind="optional") if e.child is None and not is_expected(e) else e
            for e in inventory.edges
        )
        return Tree(files, replace(inventory, packages=packages, edges=edges))


@dataclass
class LockingResolver(PythonResolver[Parsed]):
    """A resolver whose manager writes the lockfile. That may build the project, so it gets a copy of all of it."""

    def __post_init__(self) -> None:
        self._template = self.area.box.folder("relock")
        shutil.copytree(self.area.checkout, self._template, symlinks=True, dirs_exist_ok=True)

    @contextmanager
    def scratch(self, edited: Parsed) -> Iterator[View]:
        with self.area.box.view() as view:
            shutil.copytree(self._template, view.tree, symlinks=True, dirs_exist_ok=True)
            for name in edited.manifests:  # another project may have changed one
                if name in self.area.files.paths and (data := self.area.files.read(name)):
                    self.area.write(view.tree, name, data)
            for file in edited.documents:
                self.area.write(view.tree, file.name, file.readable.encode())
            yield view


def _moved(entries: Sequence[LockedPackage], moves: Moves) -> Iterator[LockedPackage]:
    for entry in entries:
        yield entry._replace(version=moves[entry.pin], needs=None) if entry.pin in moves else entry
    yield from (LockedPackage(old.name, version) for old, version in moves.items() if not old.version)

"""Edits requirements files, and the manifests beside them."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial

from codegenie.ecosystems.model import Edge, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.project import Project, Tree, WorkArea
from codegenie.ecosystems.python import interpreters, markers, setuptools
from codegenie.ecosystems.python.catalog import Catalog
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.pip import indexes, reader, rewrite, unpinned
from codegenie.ecosystems.python.pip.layout import is_dev
from codegenie.ecosystems.python.pip.lines import Requirements
from codegenie.ecosystems.python.pip.runner import PipRunner
from codegenie.ecosystems.python.pip.source import ParsedPip
from codegenie.ecosystems.python.resolver import Moves, PythonResolver
from codegenie.ecosystems.python.settings import PipSettings
from codegenie.ecosystems.python.solver import PROVIDED
from codegenie.ecosystems.python.source import PINNED
from codegenie.repo.files import Files
from codegenie.text.textfile import TextFile


class PipResolver(PythonResolver[ParsedPip]):
    def edited(self, file: TextFile, edit: Edit) -> str:
        if file.name.endswith((".toml", "Pipfile")):
            return super().edited(file, edit)
        if file.name.endswith((".py", "setup.cfg")):
            return setuptools.with_requirement(file, edit.path[0], edit.path[1], edit.value, edit.path[2:])
        return rewrite.with_requirement(file, edit.path[0], int(edit.path[1]), edit.value)

    def reread(self, tree: Tree) -> Inventory:
        source = self.load(tree.files)
        return self.described(source) if self._resolves(source) else source.inventory()

    def described(self, source: ParsedPip) -> Inventory:
        if not self._resolves(source):
            return super().described(source)
        return unpinned.inventory(self.area.files, source, self._catalog, self.index.describe)

    def _resolves(self, source: ParsedPip) -> bool:
        """Whether to look up what is unpinned. Only if the scan could, since its findings are compared with these."""
        return source.needs_the_index and self._scan_resolved

    @cached_property
    def _scan_resolved(self) -> bool:
        try:
            unpinned.inventory(self.area.files, self.source, self._catalog, self.index.describe)
        except Refused:  # the report lists that as not checked
            return False
        return True

    @cached_property
    def _catalog(self) -> Catalog:
        own = indexes.options(self.source.parsed, self.area.origin / self.area.prefix, self.area.grants.env)
        return Catalog(lambda: self.index, own, datetime.now(UTC))

    def adds(self, edge: Edge) -> bool:
        return (
            edge.kind != "optional"
            and bool(edge.parent)
            and edge.parent.partition("@")[0] not in self._in_partial_files
        )

    @cached_property
    def _in_partial_files(self) -> set[str]:
        """The packages in files that do not pin all that is needed. A new dependency of theirs stays unpinned too."""
        edges = [e for e in self.source.inventory(self.index.describe).edges if e.parent and e.kind != "optional"]
        missing = {edge.slot for edge in edges if edge.child is None} - PROVIDED
        is_frozen = not missing and any(edge.child for edge in edges)
        return {
            entry.name
            for entry in self.source.entries
            if self.source.open_holders(entry) and not (is_frozen and set(entry.files) & self.source.parsed.keys())
        }

    def relock(
        self, edited: ParsedPip, moves: Moves, before: Inventory, draft: Inventory, background: bool
    ) -> dict[str, bytes]:
        changed = {}
        for path, file in edited.parsed.items():
            if path not in edited.inputs and (spans := list(self._spans(file, moves, before, draft))):
                if path in self.area.shared:
                    raise Refused(
                        f"{path} also serves requirements that cannot be installed with these; change it by hand"
                    )
                changed[path] = file.file.encode(rewrite.spliced(file.file.text, spans))
        return changed

    def _spans(self, file: Requirements, moves: Moves, before: Inventory, draft: Inventory) -> Iterator[rewrite.Span]:
        unneeded = _unneeded(before, draft) if file.compiled else set()
        for place, line in enumerate(file.lines):
            if line.need and (version := line.pin):
                pin = Pin(line.need.name, version[1])
                new = Pin(pin.name, moves.get(pin, pin.version))
                if str(new) in unneeded:
                    yield rewrite.removal(file, place)
                elif new != pin:
                    yield from rewrite.repin(file, line, new.version, partial(self.index.digests, new))
        added = {Pin(old.name, version) for old, version in moves.items() if not old.version}
        for pin in sorted(added | self._newly_shipped(before, draft)):
            above = (draft.packages[place] for place in draft.above([str(pin)]) - {str(pin)})
            holders = [path for package in above for path in package.files if path in self.source.reaches]
            if pin not in added:
                holders = [path for path in holders if not is_dev(path)]
            # Each compiled file stands alone. Of the others, one is enough.
            if file.file.name in (holders if file.whole else sorted(holders, key=list(self.source.reaches).index)[:1]):
                parents = sorted({draft.packages[edge.parent].name for edge in draft.edges_in[str(pin)] if edge.parent})
                yield rewrite.addition(file, *pin, parents, partial(self.index.digests, pin))

    def _newly_shipped(self, before: Inventory, draft: Inventory) -> set[Pin]:
        """The pins that only development files have, and that a new release now brings into production."""
        shipped = {before.packages[location].name for location in before.production}
        for_development = {entry.name for entry in self.source.entries if entry.dev}
        return {
            package.pin
            for package in map(draft.packages.__getitem__, draft.production)
            if package.name in for_development - shipped
            and any(self.adds(edge) for edge in draft.edges_in[package.location] if edge.parent in draft.production)
        }


def _unneeded(before: Inventory, draft: Inventory) -> set[str]:
    """The locations that were pinned only for a dependency that the new releases have dropped."""
    chosen = {e.slot for e in before.edges if e.where[-1:] == (PINNED,)}
    needed = draft.below([""], lambda e: (e.where[-1:] != (PINNED,) or e.slot in chosen) and e.kind != "peer")
    return draft.packages.keys() - needed


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    found = reader.load(area.files, inventory.roots, {}, posixpath.dirname(inventory.file))
    python = interpreters.choose(area, found)

    def load(files: Files) -> ParsedPip:
        return replace(
            reader.load(files, found.roots, {}, found.folder), machines=markers.with_python(f"=={python.minor}.*")
        )

    source = load(area.files)
    own = indexes.options(source.parsed, area.checkout / area.prefix, area.grants.env)
    places = indexes.places(own, PipSettings.load())
    client = PythonClient(area, places.settings, python, source.folder)
    index = client.open_index(source, lambda name: places.indexes, places.links)
    resolver = PipResolver(area, client, index, source, load)
    in_use = {"PIP_INDEX_URL": "".join(places.indexes[:1]), "PIP_EXTRA_INDEX_URL": " ".join(places.indexes[1:])}
    runner = PipRunner(area, client, index, source, resolver.load, indexes=in_use)
    return Project(index, resolver, runner, python.version, mend=resolver.mend)

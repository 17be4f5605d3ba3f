"""Fixes a project that has no lockfile. We resolve it to plan, and each trial is a real fresh install."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from codegenie.ecosystems.documents import required
from codegenie.ecosystems.javascript import specs, tools
from codegenie.ecosystems.javascript.manifests import parse_manifest, table
from codegenie.ecosystems.javascript.npm.project import NpmClient, NpmRunner
from codegenie.ecosystems.javascript.npm.resolver import NpmResolver, NpmTree
from codegenie.ecosystems.javascript.registry import NpmRegistry, open_registry
from codegenie.ecosystems.javascript.runner import assemble
from codegenie.ecosystems.javascript.unlocked.catalog import Catalog
from codegenie.ecosystems.javascript.unlocked.reader import ParsedUnlocked
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Refused
from codegenie.ecosystems.project import Follow, Installed, Mend, Project, Tree, WorkArea
from codegenie.sandbox.job import Run
from codegenie.text import jsontext
from codegenie.text.jsontext import Object


class UnlockedResolver(NpmResolver):
    """Only the manifests decide what a fresh install takes, so a move is its edits."""

    _source: ParsedUnlocked

    def __init__(self, area: WorkArea, client: NpmClient, registry: NpmRegistry, source: ParsedUnlocked) -> None:
        super().__init__(area, client, registry, source)
        self._catalog = Catalog(registry, area.now)
        area.closing.callback(self._catalog.close)

    def untouched(self) -> NpmTree:
        return self._fresh(self._source.values)

    def apply(
        self, tree: NpmTree, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> NpmTree:
        if not edits:
            return tree
        after = self._fresh(self._edited(tree, edits))
        before = {entry.package for entry in tree.inventory.unchecked}
        for entry in after.inventory.unchecked:
            if entry.package not in before and entry.package not in after.inventory.versions:
                raise Refused(f"{entry.package}: {entry.reason}")
        return after

    def reread(self, tree: NpmTree) -> Inventory:
        return tree.inventory

    def override(self, tree: NpmTree, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """Other managers do not read npm's overrides."""
        return super().override(tree, edge, version, by_parent) if _is_for_npm(self._source) else []

    def mend(self, complaint: str, follow: Follow) -> Mend | None:
        return Mend(install="npm install --force") if "ERESOLVE" in complaint else None

    def _fresh(self, manifests: Mapping[str, Object]) -> NpmTree:
        return NpmTree(self._with_manifests(manifests), self._source.resolved(manifests, self._catalog), {}, manifests)


@dataclass
class UnlockedRunner(NpmRunner):
    source: ParsedUnlocked

    def install_packages(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self.remove_packages()  # npm would keep whatever is installed and still fits
        if not (date := self.area.unpinned_as_of):
            return "npm install --no-save", self._install(tree.files)
        committed, before = (
            {each.file.name: each.data for each in self.source.documents},
            f"--before={date.isoformat()}",
        )
        run = self._install(committed, before)
        if run.ok and tree.files != committed:  # only what the changes ask for is newer
            update = self._install(tree.files)
            run = replace(update, seconds=run.seconds + update.seconds)
        return f"npm install --no-save {before}", run

    def frozen_check(self, tree: Tree) -> None:
        """There is no lockfile."""

    def _install(self, files: Mapping[str, bytes], *flags: str) -> Run:
        own = {} if _is_for_npm(self.source) else {name: self._for_npm(name, data) for name, data in files.items()}
        with self.in_place(files, own):
            return self.download("install", "--no-save", "--prefer-online", *flags)

    def _for_npm(self, name: str, data: bytes) -> bytes:
        """A manifest with its workspaces as npm writes them."""
        manifest = parse_manifest(data)
        for section in specs.SECTIONS.keys() & manifest.keys():
            manifest[section] = {k: re.sub("^workspace:.*", "*", v) for k, v in table(manifest, section).items()}
        members = {"workspaces": self.source.workspaces} if name == self.source.lock.file.name else {}
        return json.dumps(manifest | members).encode()

    def installed(self, inventory: Inventory) -> Installed:
        """npm may lay the packages out in other folders than we did, so only their versions are compared."""
        found = list(self.copies_on_disk())
        keys = {pin: sorted(inventory.locations([pin])) or [str(pin)] for _, pin, _ in found}
        unchecked = {entry.package for entry in inventory.unchecked}
        holders = tuple(f"{place}/" for place, pin, _ in found if pin.name in unchecked)
        return Installed(
            pins={key: pin for pin, own in keys.items() for key in own},
            folders={place: keys[pin][0] for place, pin, _ in found},
            has_scripts=any(scripts for _, _, scripts in found),
            dated=self.area.unpinned_as_of is not None,
            unforeseen=keys.keys() - {pin for place, pin, _ in found if not place.startswith(holders)},
        )

    def folders_of(self, locations: Collection[str], installed: Installed) -> dict[str, str]:
        present = {*installed.folders.values(), *self.source.manifests}
        return super().folders_of(present.intersection(locations), installed)


def _is_for_npm(source: ParsedUnlocked) -> bool:
    """Whether nothing shows that the project is installed with another manager."""
    texts = "".join(manifest.file.text for manifest in source.manifests.values())
    has_foreign_members = bool(source.workspaces) and "workspaces" not in source.root
    return not (has_foreign_members or re.search(r'"workspace:|"packageManager":\s*"(?!npm@)', texts))


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    source = ParsedUnlocked(area.files, required(area.files, inventory.file, jsontext.load))
    client = NpmClient(area.box, area.grants, wanted=area.runtime, channel=area.channel, installs=area.installs)
    tools.provide_npm(area, client, has_workspaces=bool(source.workspaces))
    registry, npmrc = open_registry(area, client.settings, source.folder)
    resolver = UnlockedResolver(area, client, registry, source)
    runner = UnlockedRunner(area, client, source, npmrc, registry, resolver.dry_run)
    return assemble(registry, resolver, runner, resolver.mend)

"""Builds the graph of a Rush repository from its package manager's lockfile."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from codegenie.ecosystems.documents import Document, document, required
from codegenie.ecosystems.javascript import manifests, semver, specs
from codegenie.ecosystems.javascript.pnpm import lockfile
from codegenie.ecosystems.javascript.pnpm.reader import LOCKFILE, ParsedPnpm
from codegenie.ecosystems.javascript.rush.layout import CONFIG, SETTINGS, RushLayout, layout_of
from codegenie.ecosystems.javascript.source import Describe, RangeRule
from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files, Unchecked
from codegenie.text import jsontext, nested

_STAND_IN = "@rush-temp/"
_BY_HAND = "Raise the package's range, and run `rush update`."


class ParsedRush(ParsedPnpm):
    """A pnpm workspace whose root Rush generates."""

    update_command = "rush update"

    def __init__(self, files: Files, path: str) -> None:
        layout = layout_of(files, path)
        assert layout, "only Rush's lockfiles are read as such"
        self.files, self.layout, self.folder = files, layout, layout.home
        self.lock = required(files, path, lockfile.load)
        self.locks = [self._from_home(lock) for lock in self.lock.value["documents"]]
        self.problems, self.manifests, self.settings = [], {}, None
        self.add_workspaces([], layout.projects)
        # It may hold the lockfile's hash.
        self.state = document(files, layout.path(f"{CONFIG}/repo-state.json"), jsontext.load_with_comments)

    def _from_home(self, lock: lockfile.Lock) -> lockfile.Lock:
        def location(place: str) -> str:
            return "." if place == "." else posixpath.normpath(posixpath.join(self.layout.temp, place))

        return structs.replace(lock, importers={location(place): own for place, own in lock.importers.items()})

    @property
    def documents(self) -> list[Document]:
        return [*super().documents, *filter(None, [self.state])]

    @cached_property
    def workspace_root(self) -> str | None:
        return None

    @cached_property
    def override_tables(self) -> list[tuple[tuple[str, ...], dict[str, str]]]:
        config = self.layout.pnpm_config
        rules = manifests.table(self.layout.pnpm_options, "globalOverrides")
        return [((config.file.name, "globalOverrides"), rules)] if config and rules else []

    def catalog_entry(self, slot: str, written: str) -> RangeRule | None:
        if not (written.startswith("catalog:") and (config := self.layout.pnpm_config)):
            return None
        keys = ("globalCatalogs", written.removeprefix("catalog:").strip() or "default", slot)
        value = nested.text(config.value, *keys)
        return RangeRule((config.file.name, *keys), value) if value else None

    def inventory(self, describe: Describe = lambda pin: {}) -> Inventory:
        return replace(super().inventory(describe), home=self.folder, unsupported=_why_unsupported(self.layout))


def _why_unsupported(layout: RushLayout) -> str:
    version = nested.text(layout.settings.value, "rushVersion")
    if layout.subspace or layout.variant:
        return f"`fix` does not edit the lockfile of a Rush subspace or variant. {_BY_HAND}"
    if not semver.satisfies(version, ">=5.79"):
        return f"`fix` needs a rushVersion of 5.79 or later in {SETTINGS}. {_BY_HAND}"
    return ""


def read(layout: RushLayout, read_plainly: Callable[[Files, str], Inventory | None]) -> Inventory | None:
    """`read_plainly` reads the lockfile as if Rush had no part in it."""
    if posixpath.basename(layout.lockfile) == LOCKFILE:
        source = ParsedRush(layout.files, layout.lockfile)
        root = source.locks[-1].importers.get(".", source.locks[-1])
        if not any(slot.startswith(_STAND_IN) for slot in root.dependencies):
            return source.inventory()
    inventory = read_plainly(layout.files, layout.lockfile)
    return inventory and _with_projects(inventory, layout)


def _with_projects(inventory: Inventory, layout: RushLayout) -> Inventory:
    """Without workspaces, Rush locks a stand-in for each project: an archive with the same dependencies."""
    problems = [entry for entry in inventory.unchecked if not (entry.package or "").startswith(_STAND_IN)]
    projects = manifests.load(layout.files, layout.home, layout.projects, problems)
    names = {nested.text(manifest.value, "name") for manifest in projects.values()}
    for manifest in projects.values():
        for slot, kind, written in manifests.requirements(manifest.value, local=True):
            spec, locked = specs.range_of(written), inventory.versions.get(specs.real_name(slot, written), ())
            is_due = kind in ("prod", "dev") and slot not in names and specs.is_registry(spec)
            if is_due and not any(semver.accepts(spec, version) for version in locked):
                reason = f"it asks for {spec}, which {inventory.file} lacks; run `rush update` to bring them in step"
                problems.append(Unchecked(manifest.file.name, slot, reason))
    return replace(
        inventory,
        unchecked=tuple(problems),
        manifests=tuple(manifest.file.name for manifest in projects.values()),
        unsupported=f"`fix` edits a Rush repository only if it has pnpm with useWorkspaces. {_BY_HAND}",
    )

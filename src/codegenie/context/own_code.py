"""Ties the imports in a repository's own code to its projects' locked packages."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import msgspec

from codegenie.context.facts import Context
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.profile import ImportedPins, PackageImport, ProjectCode, ProjectImports
from codegenie.errors import Unavailable
from codegenie.gather.profiles import ECOSYSTEM_OF_UNPARSED, PROFILES, ecosystem_of
from codegenie.gather.words import listed
from codegenie.repo.files import Folder
from codegenie.repo.paths import folder_of, language_of, role_of, upwards

_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|bower_components|site-packages|\.yarn)/|(?:^|/)\.pnp\.")


class _Manifest(msgspec.Struct):
    """The part of a `manifests` row that is needed here, which is quicker to decode than all of it."""

    file: str
    ecosystem: str
    requires: list[msgspec.Raw] = []


class OwnCode:
    """Ties each import to the project that its file belongs to, and to the locked version that it gets.

    It asks for the probes' outcomes by name: with a warm cache, importing the probes would take most of the time.
    """

    def __init__(self, context: Context) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)  # by ecosystem, as are the next two
        self._unread: dict[str, list[str]] = defaultdict(list)
        self._project_folders: dict[str, set[str]] = defaultdict(set)
        self._imports: dict[str, list[PackageImport]] = defaultdict(list)  # by file
        for path in context.paths:
            if (ecosystem := ecosystem_of(path)) and not _INSTALLED.search(path):
                self._files[ecosystem].append(path)
            elif language_of(path) in ECOSYSTEM_OF_UNPARSED and role_of(path) == "source":
                self._unread[ECOSYSTEM_OF_UNPARSED[language_of(path)]].append(path)
        if context.gathering.externals.repo_config.gather.exclude:
            for path in sorted(Folder(context.root).statuses.keys() - context.files):
                if role_of(path) == "source":
                    self._unread[ecosystem_of(path)].append(path)
        if not self._files:
            return
        graph = context.outcome("imports")
        if graph.overview.status != "ok":
            raise Unavailable(f"the import graph could not be made: {graph.overview.reason}")
        for gap in graph.overview.gaps:
            if gap.level != "note":
                self._unread[ecosystem_of(gap.file)].append(gap.file)
        for row in msgspec.json.Decoder(PackageImport).decode_lines(graph.rows):
            if row.package or (row.target and row.file.endswith(".py") and not row.specifier.startswith(".")):
                self._imports[row.file].append(row)
        # A manifest that asks for nothing, such as a package.json that only sets `type`, starts no project.
        for manifest in msgspec.json.Decoder(_Manifest).decode_lines(context.outcome("manifests").rows):
            if manifest.requires and not manifest.file.endswith((".txt", ".in")):
                self._project_folders[manifest.ecosystem].add(folder_of(manifest.file))

    def imports(self, inventory: Inventory, every: Iterable[Inventory]) -> ProjectImports:
        """Which of one project's locked packages its code imports. `every` has all the repository's projects."""
        ecosystem, members = inventory.ecosystem, _members(inventory)
        if not (imported_pins := PROFILES[ecosystem].imported_pins):
            return ProjectImports(ImportedPins(), False, "")
        borders = self._project_folders[ecosystem].union(members, (_home(i) for i in every if i.ecosystem == ecosystem))

        @cache
        def owners(folder: str) -> list[str]:
            """Empty for a folder of another project."""
            above = [place for place in upwards(folder) if place in borders]
            return [members[place] for place in above if place in members] if above and above[0] in members else []

        files = [path for path in self._files[ecosystem] if owners(folder_of(path))]
        rows = [row for path in files for row in self._imports.get(path, ())]
        pins, doubt = imported_pins(inventory, ProjectCode(files, rows, owners)), ""
        if unread := [path for path in self._unread[ecosystem] if owners(folder_of(path))]:
            doubt = f"some source is excluded or cannot be parsed: {listed(unread, 3)}"
        elif pins.strays:
            doubt = f"no locked package is known to provide {listed(sorted(pins.strays), 3)}"
        return ProjectImports(pins, bool(files) and not doubt, doubt.replace("`", ""))


def _home(inventory: Inventory) -> str:
    if not inventory.roots:
        return inventory.folder
    return posixpath.commonpath(list(map(PROFILES[inventory.ecosystem].project_folder, inventory.roots)))


def _members(inventory: Inventory) -> dict[str, str]:
    """The locations of the project and its workspaces, by their folders."""
    home, answered = _home(inventory), set(map(folder_of, inventory.manifests))
    local = (package.location for package in inventory.packages.values() if package.source == "local")
    folders = {posixpath.normpath(posixpath.join(home, location)): location for location in local if location}
    return {folder: location for folder, location in folders.items() if folder in answered} | {home: ""}

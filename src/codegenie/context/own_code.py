"""Ties each import to the project that its file belongs to, and to the locked version that it gets."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import msgspec

from codegenie.context.facts import Context
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.gather.paths import COMPONENTS, JAVASCRIPT, folder_of, inside, language_of, role_of, upwards
from codegenie.gather.words import listed
from codegenie.repo.files import Folder
from codegenie.scan.findings import Place

_PARSED = dict.fromkeys((*JAVASCRIPT, *COMPONENTS), "npm") | {"Python": "PyPI"}
_NOT_PARSED = {"CoffeeScript": "npm", "Cython": "PyPI", "Jupyter": "PyPI"}
_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|bower_components|site-packages|\.yarn)/|(?:^|/)\.pnp\.")


class Unknown(Exception):
    """There is no import graph."""


# Parts of the rows of two probes. With a warm cache, loading the probes would take longer than all the rest here.
class _Import(msgspec.Struct, gc=False):
    file: str
    line: int
    specifier: str
    to: str
    target: str | None = None
    package: str | None = None
    workspace: str | None = None


class _Manifest(msgspec.Struct):
    file: str
    ecosystem: str
    requires: list[msgspec.Raw] = []


@dataclass
class Uses:
    """Of one project."""

    places: dict[Pin, set[Place]] = field(default_factory=lambda: defaultdict(set))
    complete: bool = False  # it has code, and each import was seen and tied to a package's name
    unsure: set[Pin] = field(default_factory=set)  # an import gets one of these, but which is not known
    doubt: str = ""

    def rules_out(self, pin: Pin) -> bool:
        return self.complete and pin not in self.unsure


class Code:
    def __init__(self, context: Context) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)
        self._unread: dict[str, list[str]] = defaultdict(list)
        self._imports: dict[str, list[_Import]] = defaultdict(list)
        self._declaring: dict[str, set[str]] = defaultdict(set)
        for path in context.paths:
            if (language := language_of(path)) in _PARSED and not _INSTALLED.search(path):
                self._files[_PARSED[language]].append(path)
            elif language in _NOT_PARSED and role_of(path) == "source":
                self._unread[_NOT_PARSED[language]].append(path)
        if context.gathering.externals.repo_config.gather.exclude:
            for path in sorted(Folder(context.root).statuses.keys() - context.files):
                if (language := language_of(path)) in _PARSED and role_of(path) == "source":
                    self._unread[_PARSED[language]].append(path)
        if not self._files:
            return
        graph = context.outcome("imports")
        if graph.overview.status != "ok":
            raise Unknown(f"the import graph could not be made: {graph.overview.reason}")
        for gap in graph.overview.gaps:
            if gap.level != "note" and (language := language_of(gap.file)) in _PARSED:
                self._unread[_PARSED[language]].append(gap.file)
        for row in msgspec.json.Decoder(_Import).decode_lines(graph.rows):
            if row.package or (row.target and row.file.endswith(".py") and not row.specifier.startswith(".")):
                self._imports[row.file].append(row)
        for manifest in msgspec.json.Decoder(_Manifest).decode_lines(context.outcome("manifests").rows):
            if manifest.requires and not manifest.file.endswith((".txt", ".in")):
                self._declaring[manifest.ecosystem].add(folder_of(manifest.file))

    def uses(self, inventory: Inventory, every: Iterable[Inventory]) -> Uses:
        ecosystem, members = inventory.ecosystem, _members(inventory)
        # A package.json that asks for nothing, such as one that only sets `type`, starts no project.
        borders = self._declaring[ecosystem].union(members, (_home(i) for i in every if i.ecosystem == ecosystem))

        @cache
        def owners(folder: str) -> list[str]:
            """The locations of its workspace and of those round that. None for another project's folder."""
            above = [place for place in upwards(folder) if place in borders]
            return [members[place] for place in above if place in members] if above and above[0] in members else []

        files = [path for path in self._files[ecosystem] if owners(folder_of(path))]
        rows = [row for path in files for row in self._imports.get(path, ())]
        uses = _in_python(inventory, rows, files) if ecosystem == "PyPI" else _in_node(inventory, rows, owners)
        if unread := [path for path in self._unread[ecosystem] if owners(folder_of(path))]:
            uses.doubt = f"some source is excluded or cannot be parsed: {listed(unread, 3)}".replace("`", "")
        uses.complete = bool(files) and not uses.doubt
        return uses


def _home(inventory: Inventory) -> str:
    if not inventory.roots:
        return folder_of(inventory.file)
    from codegenie.ecosystems.python.pip.layout import project_folder

    return posixpath.commonpath([project_folder(path) for path in inventory.roots])


def _members(inventory: Inventory) -> dict[str, str]:
    """The locations of the project and its workspaces, by their folders."""
    home, answered = _home(inventory), set(map(folder_of, inventory.manifests))
    local = (package.location for package in inventory.packages.values() if package.source == "local")
    folders = {posixpath.normpath(posixpath.join(home, location)): location for location in local if location}
    return {folder: location for folder, location in folders.items() if folder in answered} | {home: ""}


def _in_node(inventory: Inventory, rows: list[_Import], owners: Callable[[str], list[str]]) -> Uses:
    uses = Uses()
    declared = {(edge.parent, edge.slot): edge.child for edge in inventory.edges if edge.child is not None}
    for row in rows:
        written = "/".join(row.specifier.partition("?")[0].split("/")[: 1 + row.specifier.startswith("@")])
        slot, above = row.package or "" if written.startswith("#") else written, owners(folder_of(row.file))
        options = [declared.get((above[0], slot))]
        if inventory.manager == "npm":  # only its lockfile says where each copy is hoisted to
            options += [inside(folder, f"node_modules/{slot}") for folder in upwards(above[0])]
        options += [declared.get((location, slot)) for location in above[1:]]
        if package := next((inventory.packages[at] for at in options if at and at in inventory.packages), None):
            pins = [package.pin] if package.source == "registry" else []
        elif inventory.manager == "npm" or row.workspace:
            pins = []
        else:
            pins = [Pin(slot, version) for version in inventory.versions.get(slot, ())]
        if len(pins) == 1:
            uses.places[pins[0]].add(Place(row.file, row.line))
        else:
            uses.unsure.update(pins)
    return uses


def _in_python(inventory: Inventory, rows: list[_Import], files: Sequence[str]) -> Uses:
    """No lockfile says which modules a distribution has, so a module of no known origin may come from any."""
    uses, strays, normalise = Uses(), set(), ecosystem_named(inventory.ecosystem).normalise
    locked = {package.name for package in inventory.packages.values()}
    own = {part for path in files for part in path.rpartition(".")[0].split("/")}
    # A module of another project in the repository stands in for a locked release, as in a library's examples.
    within = set(files)
    for row in (row for row in rows if row.to == "package" or (row.target and row.target not in within)):
        parts = row.specifier.split(".")
        names = locked & {row.package, *(normalise("-".join(parts[:count])) for count in (1, 2, 3))}
        for name in names:
            for version in inventory.versions.get(name, ()):  # markers choose among them, on each machine
                uses.places[Pin(name, version)].add(Place(row.file, row.line))
        if not names and not row.target and parts[0] not in own:
            strays.add(parts[0])
    if strays:
        uses.doubt = f"no locked package is known to provide {listed(sorted(strays), 3)}".replace("`", "")
    return uses

"""Whether a project's own code imports the package of a finding, and where."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from codegenie.advisories.source import open_advisories
from codegenie.config import load_user
from codegenie.context.facts import Context
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.profile import ImportedPins, PackageImport, ProjectCode
from codegenie.errors import Unavailable, UserError
from codegenie.gather.profiles import ECOSYSTEM_OF_UNPARSED, PROFILES, ecosystem_of
from codegenie.gather.words import listed
from codegenie.repo.files import Folder
from codegenie.repo.paths import folder_of, language_of, prominence, role_of, upwards
from codegenie.scan import scanner
from codegenie.scan.findings import Finding, Place, Scan

MOST_PLACES = 10
Found = TypeVar("Found", bound=Finding)
_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|bower_components|site-packages|\.yarn)/|(?:^|/)\.pnp\.")


class _Manifest(msgspec.Struct):
    """The part of a `manifests` row that is needed here, which is quicker to decode than all of it."""

    file: str
    ecosystem: str
    requires: list[msgspec.Raw] = []


class ProjectImports(NamedTuple):
    pins: ImportedPins
    complete: bool  # the project has code, and each import was seen and tied to a package's name
    doubt: str

    def rules_out(self, pin: Pin) -> bool:
        return self.complete and pin not in self.pins.unsure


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


class Usage:
    """Marks findings with where their packages are imported. If gathering fails, it warns and marks none."""

    def __init__(self, repository: Context | Path) -> None:
        self.warnings: list[str] = []
        self._repository = repository

    @cached_property
    def _code(self) -> OwnCode | None:
        repository = self._repository
        try:
            return OwnCode(repository if isinstance(repository, Context) else Context(repository, "imports"))
        except (UserError, OSError) as error:
            cause = str(error)
        except Exception as error:  # noqa: BLE001 (the findings stand without it)
            from codegenie.sandbox.workers import explain_fault

            cause = explain_fault(error)
        self.warnings.append(f"It is not known which packages are imported: {cause.rstrip('.')}.")
        return None

    def _imports(self, inventory: Inventory, every: Iterable[Inventory]) -> ProjectImports:
        if inventory.imported is not None:
            places = inventory.imported.items()
            rows = {pin: [PackageImport(*place, pin.name, "package") for place in own] for pin, own in places}
            return ProjectImports(ImportedPins(rows), True, "")
        if PROFILES[inventory.ecosystem].imported_pins and self._code:
            return self._code.imports(inventory, every)
        return ProjectImports(ImportedPins(), False, "")

    def annotated(self, found: Iterable[Found], inventories: Sequence[Inventory]) -> list[Found]:
        """The findings with their imports. `inventories` are all those of the state that has the findings."""
        result = []
        uses: dict[str, list[ProjectImports]] = {}

        @cache
        def places_of(file: str, pin: Pin) -> list[Place]:
            places = {Place(row.file, row.line) for each in uses[file] for row in each.pins.imports.get(pin, ())}
            return sorted(places, key=lambda place: (prominence(place.file), place.line))

        for finding in found:
            if finding.file not in uses:  # two projects can include one requirements file
                uses[finding.file] = [self._imports(i, inventories) for i in inventories if finding.file in i.lockfiles]
            projects, places = uses[finding.file], places_of(finding.file, finding.pin)
            absent = bool(projects) and all(project.rules_out(finding.pin) for project in projects)
            first = tuple(places[:MOST_PLACES])
            imported = bool(places) if places or absent else None
            result.append(replace(finding, imported=imported, imported_at=first, import_count=len(places)))
            if imported is None:
                doubts = (f"{finding.file}: some imports are not known, since {p.doubt}." for p in projects if p.doubt)
                self.warnings += [doubt for doubt in doubts if doubt not in self.warnings]
        return result

    def annotated_scan(self, scan: Scan, inventories: Sequence[Inventory]) -> Scan:
        lists = {name: self.annotated(getattr(scan, name), inventories) for name in ("findings", "ignored", "expired")}
        return replace(scan, **lists)


def annotate(scan: Scan, inventories: Sequence[Inventory], repository: Context | Path) -> Scan:
    if not (scan.findings or scan.ignored):
        return scan
    usage = Usage(repository)
    return replace(usage.annotated_scan(scan, inventories), warnings=scan.warnings + usage.warnings)


class _WatchedFolder(Folder):
    """Notes what a scan reads and gather leaves out: an excluded lockfile, or an include that git ignores."""

    def __init__(self, context: Context) -> None:
        super().__init__(context.root)
        self._context = context

    def read(self, path: str) -> bytes | None:
        if path not in self._context.files:
            self._context.consult(str(self._context.root / path))
        return super().read(path)


def scan(context: Context, advisory_paths: Sequence[Path] = ()) -> Scan:
    """Scans offline, by the advisory index and earlier scans' look-ups. Raises Unavailable if there is no data."""
    advisories = open_advisories(advisory_paths, None, lambda text: None)
    with closing(advisories.index):
        config, now = context.gathering.externals.repo_config, datetime.now(UTC)
        lookups = Lookups.for_scan(context.root, load_user().sandbox, now, offline=True)
        result, inventories = scanner.scan(_WatchedFolder(context), advisories, config, now, lookups)
    return annotate(result, inventories, context)

"""Whether a project's own code imports the package of a finding, and where."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from codegenie.advisories.source import open_advisories
from codegenie.config import load_user
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.profile import ImportedPins, PackageImport, ProjectImports
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.errors import UserError
from codegenie.repo.files import Folder
from codegenie.repo.paths import prominence
from codegenie.scan import scanner
from codegenie.scan.findings import Finding, Place, Scan

if TYPE_CHECKING:
    from codegenie.context.facts import Context
    from codegenie.context.own_code import OwnCode

MOST_PLACES = 10
Found = TypeVar("Found", bound=Finding)


class Usage:
    """Marks findings with where their packages are imported. If gathering fails, it warns and marks none."""

    def __init__(self, repository: "Context | Path") -> None:
        self.warnings: list[str] = []
        self._repository = repository

    @cached_property
    def _code(self) -> "OwnCode | None":
        from codegenie.context.facts import Context  # a scan whose readers know the imports need not load gather
        from codegenie.context.own_code import OwnCode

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
        if ecosystem_named(inventory.ecosystem).load_profile().imported_pins and self._code:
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


def annotate(scan: Scan, inventories: Sequence[Inventory], repository: "Context | Path") -> Scan:
    if not (scan.findings or scan.ignored):
        return scan
    usage = Usage(repository)
    return replace(usage.annotated_scan(scan, inventories), warnings=scan.warnings + usage.warnings)


class _WatchedFolder(Folder):
    """Notes what a scan reads and gather leaves out: an excluded lockfile, or an include that git ignores."""

    def __init__(self, context: "Context") -> None:
        super().__init__(context.root)
        self._context = context

    def read(self, path: str) -> bytes | None:
        if path not in self._context.files:
            self._context.consult(str(self._context.root / path))
        return super().read(path)


def scan(context: "Context", advisory_paths: Sequence[Path] = ()) -> Scan:
    """Scans offline, by the advisory index and earlier scans' look-ups. Raises Unavailable if there is no data."""
    advisories = open_advisories(advisory_paths, None, lambda text: None)
    with closing(advisories.index):
        config, now = context.gathering.externals.repo_config, datetime.now(UTC)
        lookups = Lookups.for_scan(context.root, load_user().sandbox, now, offline=True)
        result, inventories = scanner.scan(_WatchedFolder(context), advisories, config, now, lookups)
    return annotate(result, inventories, context)

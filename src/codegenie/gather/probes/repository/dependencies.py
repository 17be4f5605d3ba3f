"""Every locked package, with what it depends on. `scan` reads the same files in the same way."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Literal

from codegenie.ecosystems.discover import NAMES, discover
from codegenie.ecosystems.model import Edge, Inventory, Package
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.errors import BadInput
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Gap, Record
from codegenie.gather.words import listed, plural, quoted
from codegenie.repo.files import Unchecked, is_own_path
from codegenie.repo.paths import prominence, role_of


class Locked(Record, frozen=True):
    """One copy of a package. The project and its workspaces are `local` ones."""

    name: str
    version: str
    file: str
    ecosystem: str
    manager: str
    location: str  # unique within `file`
    source: Literal["registry", "local", "other"] = "registry"
    line: int | None = None
    dev: bool = False
    direct: bool = False
    needs: tuple[str, ...] = ()  # locations
    needs_for_development: tuple[str, ...] = ()
    pinned_in: tuple[str, ...] = ()  # where a project has several files


class Lockfile(Record, frozen=True):
    file: str
    manager: str
    packages: int
    production: int


class Lockfiles(Record, frozen=True):
    lockfiles: list[Lockfile]


class ViewFiles:
    """A View as the `Files` that the readers in `ecosystems` take."""

    def __init__(self, view: View, paths: Collection[str]) -> None:
        self._view, self.paths = view, paths
        self.closed: list[Unchecked] = []

    def read(self, path: str) -> bytes | None:
        if not self._view.has(path):
            if path in self.paths:
                raise BadInput(
                    f"{path} has a name that gather does not read as a dependency file; use `codegenie scan`"
                )
            return None
        try:
            return self._view.source(path).raw
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from error

    def is_plain(self, path: str) -> bool:
        return path not in self._view.links

    def read_many(self, paths: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        """Reads only those of the paths that the probe has declared."""
        found = {}
        for path in filter(self._view.has, filter(self.is_plain, paths)):
            with suppress(BadInput):  # it is too large to be a list of dependencies, or cannot be opened
                found[path] = self._view.source(path).raw
        return {path: data for path, data in found.items() if len(data) <= most_bytes}


def _rows(inventory: Inventory) -> Iterator[Locked]:
    lines = inventory.lines()
    direct = {edge.child for edge in inventory.edges if inventory.packages[edge.parent].source == "local"}
    for location, package in inventory.packages.items():
        edges = [edge for edge in inventory.edges_out[location] if edge.child is not None]
        yield Locked(
            package.name,
            package.version,
            inventory.file,
            inventory.ecosystem,
            inventory.manager,
            location,
            package.source,
            lines.get((next(iter(package.files), inventory.file), package.pin)),
            location not in inventory.production,
            location in direct,
            tuple(dict.fromkeys(str(edge.child) for edge in edges if edge.kind != "dev")),
            tuple(dict.fromkeys(str(edge.child) for edge in edges if edge.kind == "dev")),
            package.files,
        )


def inventories(rows: list[Locked]) -> list[Inventory]:
    """Rebuilds the inventories from the rows, as far as matching advisories and a bill of materials need."""
    by_file = defaultdict(list)
    for row in rows:
        by_file[row.file, row.ecosystem, row.manager].append(row)
    found = []
    for (file, ecosystem, manager), own in by_file.items():
        packages = {r.location: Package(r.location, r.name, r.version, r.source, r.dev, files=r.pinned_in) for r in own}
        # Only an optional peer leads from production to a package that is not in it.
        edges = [
            Edge(row.location, child, "", "peer" if packages[child].dev and not row.dev else "prod", "", "")
            for row in own
            for child in row.needs
        ]
        edges += [Edge(row.location, child, "", "dev", "", "") for row in own for child in row.needs_for_development]
        found.append(Inventory(ecosystem, ecosystem_named(ecosystem).scheme, manager, file, packages, tuple(edges)))
    return found


def gap_of(entry: Unchecked) -> Gap:
    """An unchecked entry as a gap. Tests hold manifests that are broken on purpose, so theirs set no exit code."""
    reason = f"{entry.package}: {entry.reason}" if entry.package else entry.reason
    reason = reason.replace("does not exist", "does not exist, or is ignored or excluded")
    if role_of(entry.file) in ("test", "vendored"):
        return Gap(entry.file, reason)
    return Gap(entry.file, reason, "unreadable" if entry.unreadable else "unchecked")


def _run(view: View) -> Facts[Locked]:
    paths = {path: None for path in view.listing if is_own_path(path)}
    found, unchecked = discover(ViewFiles(view, paths), view.externals.repo_config.exclude)
    found.sort(key=lambda inventory: prominence(inventory.file))
    rows = [row for inventory in found for row in sorted(_rows(inventory), key=_order)]
    lockfiles = list(map(_lockfile, found))
    gaps = [gap_of(entry) for entry in unchecked if entry.file != "."]
    gaps += [Gap(each.file, warning.removeprefix(f"{each.file}: ")) for each in found for warning in each.warnings]
    total, production = sum(lock.packages for lock in lockfiles), sum(lock.production for lock in lockfiles)
    headline = "No lockfile was read."
    if found:
        names = listed([lock.file for lock in lockfiles], 3)
        headline = f"{plural(total, 'locked package')}, {production:,} of them in production, from {names}."
    if not_checked := {gap.file for gap in gaps if gap.level != "note"}:
        headline += f" {plural(len(not_checked), 'file')} could not be checked in full."
    each = (f"{quoted(lock.file)} ({lock.manager}): {plural(lock.packages, 'package')}." for lock in lockfiles[:6])
    return Facts(rows, [headline, *(each if len(found) > 1 else ())], Lockfiles(lockfiles[:50]), gaps=gaps)


def _lockfile(inventory: Inventory) -> Lockfile:
    production = [pin for pin in inventory.copies if inventory.locations([pin]) & inventory.production]
    return Lockfile(inventory.file, inventory.manager, len(inventory.copies), len(production))


def _order(row: Locked) -> tuple[object, ...]:
    return bool(row.location), row.source == "local", not row.direct, row.dev, row.name, row.location


_FILES = Select((*NAMES, *(glob for profile in PROFILES.values() for glob in profile.dependency_globs)))
_INPUTS = Inputs(_FILES, listing=True, externals=("repo_config",))
PROBE = Probe("dependencies", "repository", _run, Locked, Lockfiles, _INPUTS)

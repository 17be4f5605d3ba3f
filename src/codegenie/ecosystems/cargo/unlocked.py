"""Makes the graph of each Cargo project that has no lockfile, as most libraries do not."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from msgspec import structs

from codegenie.ecosystems.cargo import declared, lockfile, semver
from codegenie.ecosystems.cargo.fresh import FreshLock
from codegenie.ecosystems.cargo.manifests import LOCKFILE, Workspace, entries
from codegenie.ecosystems.cargo.reader import ParsedCargo
from codegenie.ecosystems.cargo.registry import CargoRegistry
from codegenie.ecosystems.cargo.settings import CargoSettings
from codegenie.ecosystems.contract import Claimed, Inventories
from codegenie.ecosystems.model import Inventory, Lines, Refused
from codegenie.errors import BadInput, Unavailable
from codegenie.repo.files import Files, Unchecked
from codegenie.repo.paths import folder_of, inside, upwards
from codegenie.text.textfile import TextFile

_ADVICE = "run `cargo generate-lockfile` and commit the file"


class ParsedUnlocked(ParsedCargo):
    """A project that goes by the name of its root manifest, with the lockfile that Cargo would write."""

    def __init__(
        self, files: Files, path: str, registry: CargoRegistry, as_of: datetime | None = None, rust: str = ""
    ) -> None:
        """Raises Refused or Unavailable."""
        self.files, self.path, self.folder = files, path, folder_of(path)
        self.workspace = Workspace(files, self.folder)
        fresh = FreshLock(self.workspace, registry, as_of, rust)
        self.lock, self._unknown = lockfile.parse(TextFile(inside(self.folder, LOCKFILE), fresh.text)), fresh.unknown

    def inventory(self) -> Inventory:
        found = super().inventory()
        packages = {
            at: structs.replace(each, unpinned=each.source == "registry") for at, each in found.packages.items()
        }
        unknown = [Unchecked(self.path, name, why) for name, why in sorted(self._unknown.items())]
        if self._is_built_from_copies():
            why = f"it is built from copies of its crates, which may be older than the registry's; {_ADVICE}"
            unknown.append(Unchecked(self.path, None, why))
        note = f"{self.path} has no lockfile, so it is checked as Cargo would lock it today. An older build may differ."
        refusal = f"{min(self._unknown)} cannot be resolved without a lockfile; {_ADVICE}." if self._unknown else ""
        hosted = self._manifests_of_host()
        if hosted:
            refusal = (
                f"It has no lockfile, and is built on {hosted[0]}, whose fixes it gets too. To fix the rest, {_ADVICE}."
            )
        return replace(
            found,
            manifests=tuple(each for each in found.manifests if each not in hosted),
            packages=packages,
            unchecked=(*self._from_elsewhere(), *unknown, *self.workspace.problems),
            lines=lambda: self._lines(found),
            warnings=(note,),
            unmet=0,
            unsupported=found.unsupported or refusal,
        )

    def _manifests_of_host(self) -> list[str]:
        """Those that it uses of a project around it. Fuzzers and examples are kept so, and seldom have tests."""
        above = set(upwards(self.folder)) - {self.folder}
        return [each for each in self.workspace.manifests if self.workspace.root_of(folder_of(each)) in above]

    def _lines(self, inventory: Inventory) -> Lines:
        """Each crate stands at the line of the root manifest's dependency that brings it in, if there is one."""
        root = self.workspace.document(self.folder)
        lines = {each.name: each.line for each in declared.read(self.path, root.file).requires} if root else {}
        tops = {pin: inventory.path_to(copies[0].location)[:2][-1] for pin, copies in inventory.copies.items()}
        return {(self.path, pin): lines.get(top.name, 1) for pin, top in tops.items()}


def read(claimed: Claimed) -> Inventories:
    """What this leaves out, as it does offline, is reported as a manifest with no lockfile."""
    for path, workspace in _roots(claimed):
        lookups = claimed.lookups_for(path)
        if lookups is None or lookups.offline or _is_locked_from_above(lookups.root, workspace):
            continue
        try:
            hosts = lookups.grants.download_hosts
            with closing(CargoRegistry(CargoSettings.load(), hosts, (), lookups.fresh_since)) as registry:
                yield ParsedUnlocked(claimed.files, path, registry).inventory()
        except (Refused, Unavailable, BadInput) as error:
            gap = Unchecked(path, None, f"it has no {LOCKFILE}, and cannot be resolved ({error}); {_ADVICE}")
            yield Inventory("crates.io", semver, "cargo", path, {}, (), (gap,), tuple(workspace.manifests))


def _roots(claimed: Claimed) -> Iterator[tuple[str, Workspace]]:
    for path in claimed.paths:
        workspace = Workspace(claimed.files, folder := folder_of(path))
        is_locked = inside(folder, LOCKFILE) in claimed.files.paths  # by a lockfile that the user has excluded
        is_root = not is_locked and workspace.root_of(folder) == folder
        if is_root and any(any(entries(workspace.value(each))) for each in workspace.members):
            yield path, workspace


def _is_locked_from_above(top: Path, workspace: Workspace) -> bool:
    """Whether the scanned folder may lie within a workspace, whose lockfile would then say what is built."""
    if "workspace" in workspace.value(workspace.folder):
        return False
    for inner, outer in zip((top, *top.parents), top.parents, strict=False):
        if (inner / ".git").exists():
            return False
        if (outer / LOCKFILE).exists():
            return True
    return False

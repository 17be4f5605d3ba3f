"""Maps JavaScript's module names to the repository's files and to locked packages."""

from collections.abc import Callable

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.profile import ImportedPins, ModuleNames, ProjectCode
from codegenie.repo.paths import PARSED, PathIndex, folder_of, inside, language_of, upwards


def _package_of(specifier: str) -> str:
    parts = specifier.split("/")
    return "/".join(parts[:2]) if specifier.startswith("@") else parts[0]


class NodeNames(ModuleNames):
    def package_name(self, target: str) -> str:
        return _package_of(target)

    def imports_package(self, target: str) -> Callable[[str, str | None], bool]:
        """Matches the package's real name, or the name as it is written, which may be an alias."""
        start = f"{target.removeprefix('node:')}/"
        if start.startswith("."):
            return super().imports_package(target)
        return lambda specifier, package: package == target or f"{specifier.removeprefix('node:')}/".startswith(start)

    def files_named(self, index: PathIndex, target: str) -> list[str]:
        endings = (".ts", ".tsx", ".js", ".jsx", ".mjs")
        options = (target + stem + ending for stem in ("", "/index") for ending in endings)
        return [path for path in options if path in index.files][:1] if "/" in target else []

    def scip_name(self, name: str) -> str:
        return "<constructor>" if name == "constructor" else name

    def test_files(self, index: PathIndex, test: str) -> list[str]:
        return index.ending_in(test) if language_of(test) in PARSED else []


def pins(inventory: Inventory, code: ProjectCode) -> ImportedPins:
    """Looks for each import's package as Node would: in its own workspace, and then in those that enclose it."""
    found = ImportedPins()
    has_layout = inventory.manager == "npm"  # only npm's lockfile says where a copy is hoisted to
    declared = {(edge.parent, edge.slot): edge.child for edge in inventory.edges if edge.child is not None}
    for row in code.imports:
        written, (own, *enclosing) = _package_of(row.specifier.partition("?")[0]), code.owners(folder_of(row.file))
        slot = (row.package or "") if written.startswith("#") else written
        options = [declared.get((own, slot))]
        if has_layout:
            options += [inside(folder, f"node_modules/{slot}") for folder in upwards(own)]
        options += [declared.get((location, slot)) for location in enclosing]
        if package := next((inventory.packages[at] for at in options if at and at in inventory.packages), None):
            possible = [package.pin] if package.source == "registry" else []
        elif has_layout or row.workspace:
            possible = []
        else:
            possible = [Pin(slot, version) for version in inventory.versions.get(slot, ())]
        if len(possible) == 1:
            found.imports[possible[0]].append(row)
        else:
            found.unsure.update(possible)
    return found

"""Maps Python's module names to the repository's files and to locked packages."""

import re
import sys
from collections.abc import Callable, Collection, Iterable

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.profile import ImportedPins, ModuleNames, ProjectCode
from codegenie.ecosystems.python.pep503 import normalise
from codegenie.repo.paths import PathIndex, folder_of, is_test_name, role_of


class PythonNames(ModuleNames):
    def package_name(self, target: str) -> str:
        return normalise(target)

    def imports_package(self, target: str) -> Callable[[str, str | None], bool]:
        """Matches the distribution's name, or the module's."""
        name, start = normalise(target), f"{target}."
        return lambda specifier, package: package == name or f"{specifier}.".startswith(start)

    def guess_modules(self, package: str, locked: Collection[str], imported: Callable[[], Iterable[str]]) -> set[str]:
        """A module does not name its distribution. One that no name accounts for may be from any that has none."""
        from codegenie.ecosystems.python.modules import distributions_of

        known, owned = {name.replace("-", ""): name for name in locked}, dict[str | None, set[str]]()
        for module in imported():
            if (top := module.partition(".")[0]) not in sys.stdlib_module_names:
                owners = (known.get(name.replace("-", "")) for name in distributions_of(module))
                owned.setdefault(next(filter(None, owners), None), set()).add(top)
        return owned.get(package) or owned.get(None, set())

    def files_named(self, index: PathIndex, target: str) -> list[str]:
        if not all(part.isidentifier() for part in target.split(".")):
            return []
        stem = target.replace(".", "/")
        found = index.ending_in(f"{stem}.py") + index.ending_in(f"{stem}/__init__.py")
        # `json` does not name `app/json.py`: the name must start where the packages do.
        starts = {path: path.removesuffix("/__init__.py").removesuffix(".py").removesuffix(stem) for path in found}
        return [path for path, start in starts.items() if f"{start}__init__.py" not in index.files]

    def folders_named(self, index: PathIndex, target: str) -> list[str]:
        folders = [folder_of(path) for path in self.files_named(index, target) if path.endswith("/__init__.py")]
        return folders or ([target.replace(".", "/")] if re.fullmatch(r"\w+(\.\w+)+", target) else [])

    def test_files(self, index: PathIndex, test: str) -> list[str]:
        """pytest writes `tests/test_a.py::test_b`, and coverage.py `tests.test_a.test_b`."""
        parts = test.split(".")
        modules = ("/".join(parts[:count]) + ".py" for count in range(len(parts) - 1, 0, -1))
        endings = (test.partition("::")[0], *modules)
        return [path for ending in endings if ending.endswith(".py") for path in index.ending_in(ending)]

    def also_loaded_by(self, index: PathIndex, path: str) -> Iterable[str]:
        """pytest loads a conftest.py for the tests below it, and Python an __init__.py for the modules below it."""
        if (name := path.rpartition("/")[2]) not in ("conftest.py", "__init__.py"):
            return ()
        start = path.removesuffix(name)
        below = (other for other in index.paths if other.startswith(start) and other.endswith(".py") and other != path)
        return [other for other in below if name == "__init__.py" or (role_of(other) == "test" and is_test_name(other))]


def pins(inventory: Inventory, code: ProjectCode) -> ImportedPins:
    """Goes by names, since no lockfile says which modules a distribution has."""
    found, files = ImportedPins(), set(code.files)
    locked = {package.name for package in inventory.packages.values()}
    own_names = {part for path in files for part in path.rpartition(".")[0].split("/")}
    for row in code.imports:
        # A module of another project in the repository stands in for a locked release, as in a library's examples.
        if row.to == "package" or (row.target and row.target not in files):
            parts = row.specifier.split(".")
            names = locked & {row.package, *(normalise("-".join(parts[:count])) for count in (1, 2, 3))}
            for name in names:
                for version in inventory.versions.get(name, ()):  # markers choose among them, on each machine
                    found.imports[Pin(name, version)].append(row)
            if not names and not row.target and parts[0] not in own_names:
                found.strays.add(parts[0])
    return found

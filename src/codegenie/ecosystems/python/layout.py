"""How Python projects set their product apart from its tests and tooling."""

import posixpath
import re
from collections.abc import Iterator

from codegenie.ecosystems.layout import Layout
from codegenie.repo.files import Commit

_IMPORT = re.compile(r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|.*)")


class PythonLayout(Layout):
    """Python's manifests hold no commands, and a package's entry points do not rule out its other modules.

    pytest's helpers are known by the name conftest.py. `assert` marks no file as a test, since products use it too.
    """

    SOURCE = r"\.py$"
    TOOLING = (
        r"(^|/)test[^/]*\.py$"
        r"|(^|/)(setup|noxfile|toxfile|fabfile|dodo|pavement|sitecustomize|usercustomize|hatch_build|run_?tests?)\.py$"
    )
    TEST_CODE = r"^\s*(import|from)\s+(pytest|unittest|nose|django\.test|invoke|nox)\b|^def test_"
    PROGRAMS = r"python[\d.]*|pytest|unittest"
    MANIFESTS = r"pyproject\.toml|setup\.cfg"

    def code_folder(self, lockfile: str) -> str:
        """Requirements files may have a folder to themselves."""
        folder = posixpath.dirname(lockfile)
        return posixpath.dirname(folder) if posixpath.basename(folder) in ("requirements", "reqs") else folder

    def imported_modules(self, text: str) -> Iterator[str]:
        for parent, names in _IMPORT.findall(text):
            start = parent if parent.endswith(".") or not parent else f"{parent}."
            yield parent
            yield from (start + name for name in re.findall(r"[\w.]+", names))

    def starts_elsewhere(self, path: str, entry_points: set[str], files: Commit) -> bool:
        """Any module of a package may be its public face, so entry points speak only of loose top-level modules."""
        return "/" not in path and "__init__.py" not in files.paths and bool(entry_points - {path})

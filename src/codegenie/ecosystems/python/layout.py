"""How Python projects set their product apart from its tests and tooling. `ecosystems.layout` has the contract."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from codegenie.repo.files import Commit

SOURCE = r"\.py$"
INSTALLED = "site-packages"
TOOLING = (
    r"(^|/)test[^/]*\.py$"
    r"|(^|/)(setup|noxfile|toxfile|fabfile|dodo|pavement|sitecustomize|usercustomize|hatch_build|run_?tests?)\.py$"
)
TEST_CODE = r"^\s*(import|from)\s+(pytest|unittest|nose|django\.test|invoke|nox)\b|^def test_"
PROGRAMS = r"python[\d.]*|pytest|unittest"
MANIFESTS = r"pyproject\.toml|setup\.cfg"

_IMPORT = re.compile(r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|.*)")


def code_folder(lockfile: str) -> str:
    """Requirements files may have a folder to themselves."""
    folder = posixpath.dirname(lockfile)
    return posixpath.dirname(folder) if posixpath.basename(folder) in ("requirements", "reqs") else folder


def tooling_commands(manifests: Mapping[str, bytes]) -> Iterable[tuple[str, str]]:
    """Python's manifests hold no commands."""
    return ()


def loaded_by_runners(files: Commit, manifests: Mapping[str, bytes]) -> Iterable[str]:
    """pytest loads its helpers from conftest.py, which is known by its name."""
    return ()


def product_text(manifest: str) -> str | None:
    """A package's entry points do not rule out its other modules, so its manifests are only searched for names."""
    return None


def imported_modules(text: str) -> Iterator[str]:
    for parent, names in _IMPORT.findall(text):
        start = parent if parent.endswith(".") or not parent else f"{parent}."
        yield parent
        yield from (start + name for name in re.findall(r"[\w.]+", names))


def starts_elsewhere(path: str, entry_points: set[str], files: Commit) -> bool:
    """Any module of a package may be its public face, so entry points speak only of loose top-level modules."""
    return "/" not in path and "__init__.py" not in files.paths and bool(entry_points - {path})


def only_checks(path: str, sources: Mapping[str, str], manifests: Mapping[str, bytes]) -> bool:
    """`assert` is a statement here, which products use as well."""
    return False

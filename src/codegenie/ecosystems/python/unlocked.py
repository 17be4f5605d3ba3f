"""Says whether a Python manifest that no lockfile covers asks for anything."""

import posixpath
import re

from codegenie.ecosystems import documents
from codegenie.ecosystems.python import pyproject, setuptools
from codegenie.repo.files import Files
from codegenie.text import tomltext
from codegenie.text.nested import table


def why_unlocked(files: Files, path: str) -> str | None:
    """What to report of a manifest that no lockfile covers. None if it asks for nothing."""
    if path.endswith("constraints.txt"):
        return "no requirements file includes it; name it in one with `-c`" if _mentions(files, path, "==") else None
    advice = "lock it with uv, Poetry or pip-compile, and commit the result"
    return f"it has no lockfile, so its versions are unknown; {advice}" if _asks(files, path) else None


def _asks(files: Files, path: str) -> bool:
    name = posixpath.basename(path)
    if name in setuptools.FILES:
        return bool((setup := setuptools.load(files, path)) and setup.asks)
    if name.endswith(".in"):
        return _mentions(files, path, r"(?m)^[ \t]*+[^#\s]")
    if (project := documents.document(files, path, tomltext.load)) is None:
        return False
    if name == "Pipfile":
        return any(table(project.value, key) for key in ("packages", "dev-packages"))
    if pyproject.standard_needs(project) or any(pyproject.poetry_needs(project)):
        return True
    return "project" in project.value and pyproject.computes_needs(project)


def _mentions(files: Files, path: str, pattern: str) -> bool:
    return bool((file := documents.text(files, path)) and re.search(pattern, file.text))

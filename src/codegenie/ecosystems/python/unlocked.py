"""Python manifests that no lockfile covers: whether they ask for anything, and what pip would install for them."""

import posixpath
import re
from contextlib import suppress

from codegenie.ecosystems import documents
from codegenie.ecosystems.contract import Claimed, Inventories
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.python import pyproject, setuptools
from codegenie.ecosystems.python.pip import reader
from codegenie.repo.files import Files
from codegenie.text import tomltext
from codegenie.text.nested import table


def read(claimed: Claimed) -> Inventories:
    """A project for each folder whose manifests name a dependency. `why_unlocked` reports on the others."""
    manifests = (path for path in claimed.paths if not path.endswith((".txt", ".in")))
    for folder in dict.fromkeys(map(posixpath.dirname, manifests)):
        with suppress(Unreadable):
            source = reader.load(claimed.files, [], {}, folder)
            if source.file in claimed.paths and any(need.kind != "peer" for need in source.asked):
                yield reader.inventory(claimed, source)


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

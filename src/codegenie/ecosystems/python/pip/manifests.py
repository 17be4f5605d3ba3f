"""What the pyproject.toml, setup.py and setup.cfg beside some requirements files ask for."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from codegenie.ecosystems.documents import Document, document, noting
from codegenie.ecosystems.model import Lines, Pin
from codegenie.ecosystems.python import markers, pep503, pyproject, setuptools
from codegenie.ecosystems.python.needs import Need, kind_of_extra
from codegenie.ecosystems.python.setuptools import Setup
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested, tomltext
from codegenie.text.textfile import TextFile

_OTHER_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_ORIGINS = {"git": "git", "url": "http", "source": "http", "path": "file", "file": "file", "workspace": "file"}


@dataclass(frozen=True)
class Manifests:
    name: str
    requires_python: str
    needs: list[Need]
    documents: list[TextFile]  # the manifests that the requirements files cover
    problems: list[Unchecked]
    own_extras: Sequence[Need] = ()

    def lines(self) -> Lines:
        """The line of each exact version."""
        texts = {file.name: file.text for file in self.documents}
        found: Lines = {}
        for need in self.needs:
            if need.exact and (text := texts.get(need.where[0])):
                name = re.sub("-", "[-_.]+", need.name)
                if place := re.search(rf"(?i)(?<![\w.-]){name}(?![\w.-]).{{0,200}}?{re.escape(need.exact)}", text):
                    found[need.where[0], Pin(need.name, need.exact)] = text.count("\n", 0, place.start()) + 1
        return found


def load(files: Files, folder: str, pinned: Collection[str], read: Collection[str], compiled: str) -> Manifests:
    """Reads a folder's manifests. `pinned` are packages, `read` are files, and `compiled` is tool-written text."""
    problems: list[Unchecked] = []
    project = pyproject.load(files, folder, problems)
    setups = list(_setups(files, folder, problems))
    name = pyproject.name(project)
    if name == pyproject.NO_NAME:
        name = next((pep503.normalise(setup.name) for setup in setups if setup.name), name)
    pythons = [pyproject.requires_python(project), *(setup.requires_python for setup in setups)]
    listed = [*pyproject.standard_needs(project), *pyproject.poetry_needs(project)] if project else []
    declared = [_placed(project, need) for need in listed if project]
    pipfile = None
    if not read and posixpath.join(folder, "Pipfile.lock") not in files.paths:
        with noting(problems):
            pipfile = document(files, posixpath.join(folder, "Pipfile"), tomltext.load)
    declared += [_placed(pipfile, need) for need in pyproject.pipfile_needs(pipfile)] if pipfile else []
    declared += [need for setup in setups for need in setup.needs]
    needs = [
        need
        for need in declared
        if need.name != name and (need.name in pinned or need.exact or need.machines() & markers.LINUX)
    ]
    python = next(filter(None, pythons), "")
    if any(posixpath.join(folder, lock) in files.paths for lock in _OTHER_LOCKS):  # that lockfile covers them
        return Manifests(name, python, [need._replace(kind="peer") for need in needs], [], problems)
    for path, setting in _unknown(project, setups, read):
        was_compiled = rf"[\s(/]{re.escape(posixpath.basename(path))}\)|# {{3,}}.*compile.* {re.escape(path)}"
        if not re.search(was_compiled, compiled):
            reason = f"{setting}, so its dependencies are not all known; write them out, or compile it with pip-compile"
            problems.append(Unchecked(path, None, reason))
    if not read:
        problems += [entry for manifest in (project, pipfile) if manifest for entry in _own_indexes(manifest)]
    documents = list({each.file.name: each.file for each in (project, *setups, pipfile) if each}.values())
    return Manifests(name, python, needs, documents, problems, [need for need in declared if need.name == name])


def _own_indexes(manifest: Document) -> Iterator[Unchecked]:
    """Only the user's index is asked, where a private package's name may be a stranger's."""
    for keys in (("source",), ("tool", "poetry", "source"), ("tool", "uv", "index"), ("tool", "pdm", "source")):
        for index in nested.array(manifest.value, *keys):
            if (name := nested.text(index, "name")).lower() != "pypi":
                reason = f"it has no lockfile, and its index {name!r} was not asked; lock it, and commit the result"
                yield Unchecked(manifest.file.name, None, reason)


def _placed(manifest: Document, need: Need) -> Need:
    """A need with its extra or group, and with its origin if the manifest takes it from elsewhere than the index."""
    keys = need.where[1:]
    table = nested.at(manifest.value, *keys[:-1]) if keys[-1] == "version" else None
    sources = {pep503.normalise(k): v for k, v in nested.table(manifest.value, "tool", "uv", "sources").items()}
    for origin in (table, sources.get(need.name)):
        if key := next((key for key in _ORIGINS if nested.at(origin, key)), None):
            need = need._replace(url=_ORIGINS[key])
    if keys[:2] == ("project", "optional-dependencies"):
        return need._replace(kind=kind_of_extra(keys[2]), extra=pep503.normalise(keys[2]))
    if nested.at(table, "optional"):
        extras = nested.table(manifest.value, "tool", "poetry", "extras")
        holders = [name for name in extras if need.name in map(pep503.normalise, nested.texts(extras, name))]
        return need._replace(extra=pep503.normalise(min(holders, key=kind_of_extra, default="(none)")))
    if keys[0] == "dependency-groups" or (keys[:3] == ("tool", "poetry", "group") and need.kind == "dev"):
        return need._replace(group=keys[1] if keys[0] == "dependency-groups" else keys[3])
    return need


def _setups(files: Files, folder: str, problems: list[Unchecked]) -> Iterator[Setup]:
    for name in setuptools.FILES:
        with noting(problems):
            if setup := setuptools.load(files, posixpath.normpath(posixpath.join(folder, name))):
                yield from setuptools.with_borrowed(files, setup)


def _unknown(project: Document | None, setups: list[Setup], read: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each manifest that asks for more than could be read from it, with the cause."""
    for setup in setups:
        if setup.computed:
            yield setup.file.name, f"{setup.computed[0]} cannot be read without running the build"
        elif unread := [path for path in setup.lists if path not in read]:
            yield setup.file.name, f"it reads {unread[0]}, which is not one of its folder's requirements files"
    if project and "project" in project.value and pyproject.computes_needs(project):
        folder = posixpath.dirname(project.file.name)
        names = nested.texts(project.value, "tool", "setuptools", "dynamic", "dependencies", "file")
        is_read = names and all(posixpath.normpath(posixpath.join(folder, name)) in read for name in names)
        if not (is_read or any(setup.asks for setup in setups) or any(pyproject.poetry_needs(project))):
            yield project.file.name, "its dependencies are `dynamic`"

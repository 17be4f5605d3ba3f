"""pylock.toml (PEP 751), which is read but not edited."""

import posixpath
from functools import partial
from typing import Any

import msgspec

from codegenie.ecosystems import documents
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.python import pep503, pyproject
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.source import LockedPackage, ParsedProject, local_folder, locked, toml_lines
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested, tomltext


class _Package(msgspec.Struct):
    name: str
    version: str = ""
    marker: str = ""
    dependencies: list[dict[str, Any]] = []
    vcs: dict[str, Any] | None = None
    directory: dict[str, Any] | None = None
    archive: dict[str, Any] | None = None


class _Lock(msgspec.Struct):
    packages: list[_Package]


def read(files: Files, path: str) -> Inventory:
    document, folder = documents.required(files, path, tomltext.load), posixpath.dirname(path)
    if not (version := nested.text(document.value, "lock-version")).startswith("1."):
        raise documents.unknown_version(path, version or None, "1")
    entries = list(map(_entry, documents.shaped(path, document.value, _Lock).packages))
    # If it lies beside the lockfile that it was exported from, that lockfile covers the manifest.
    exported = any(posixpath.join(folder, name) in files.paths for name in ("uv.lock", "poetry.lock", "pdm.lock"))
    manifests = [] if exported else [posixpath.join(folder, pyproject.PYPROJECT)]
    problems: list[Unchecked] = []
    # A lockfile with a name, such as pylock.docs.toml, may lock only a part of the project.
    whole = not exported and posixpath.basename(path) == "pylock.toml"
    if whole and (project := pyproject.load(files, folder, problems)):
        asked = pyproject.listed(project, "prod", "project", "dependencies")
        # The lockfile may have been made for one platform, so a dependency with a marker need not be in it.
        always = [need for need in asked if not need.marker]
        entries = [entry for entry in entries if entry.location] + [
            LockedPackage(pyproject.name(project), "", "local", needs=always)
        ]
    advice = "lock again to bring them in step"
    lines = partial(toml_lines, document.file)
    parsed = ParsedProject("pylock", path, folder, entries, [], lines, problems, manifests=manifests, advice=advice)
    return parsed.inventory()


def _entry(package: _Package) -> LockedPackage:
    asked = [
        Need(pep503.normalise(nested.text(d, "name")), version=nested.text(d, "version")) for d in package.dependencies
    ]
    marker = package.marker
    dev = "dependency_groups" in marker and not any(word in marker for word in ("default", "extras", "not in"))
    entry = locked(package.name, package.version, needs=asked, dev=dev)
    if package.directory is not None:
        return entry._replace(source="local", origin=local_folder(nested.text(package.directory, "path")))
    if package.vcs is not None or package.archive is not None:
        origin = "git" if package.vcs is not None else nested.text(package.archive, "url") or "file"
        return entry._replace(source="other", origin=origin)
    return entry

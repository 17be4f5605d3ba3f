"""PDM: pdm.lock, which is read but not edited."""

import posixpath
import re
from functools import partial

import msgspec

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.python import needs, pep503, pyproject
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.source import LockedPackage, ParsedProject, local_folder, locked, toml_lines
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested, tomltext


class _Package(msgspec.Struct):
    name: str
    version: str = ""
    marker: str = ""
    groups: list[str] = []
    dependencies: list[str] = []
    ref: str | None = None
    revision: str | None = None
    git: str | None = None
    url: str | None = None
    path: str | None = None


class _Metadata(msgspec.Struct):
    lock_version: str
    groups: list[str] | None = None  # the groups and extras that are locked; at first all were


class _Lock(msgspec.Struct):
    metadata: _Metadata
    package: list[_Package] = []


def read(files: Files, path: str) -> Inventory:
    document, folder = documents.required(files, path, tomltext.load), posixpath.dirname(path)
    lock = documents.shaped(path, document.value, _Lock)
    if not re.fullmatch(r"[2-4](\.\d+)*", lock.metadata.lock_version):
        raise documents.unknown_version(path, lock.metadata.lock_version, "2 to 4")
    problems: list[Unchecked] = []
    project = pyproject.load(files, folder, problems)
    shipped = {"default", *nested.table(project.value if project else {}, "project", "optional-dependencies")}
    entries: dict[str, LockedPackage] = {}
    for package in lock.package:  # a package has a further entry for each set of its extras
        entry = _entry(package, shipped)
        if known := entries.get(entry.location):
            entry = known._replace(needs=[*(known.needs or ()), *(entry.needs or ())], dev=known.dev and entry.dev)
        entries[entry.location] = entry
    names = {entry.name for entry in entries.values()} | {pyproject.name(project), "pip", "setuptools", "wheel"}
    always = (need.name for entry in entries.values() for need in entry.needs or () if not need.marker)
    excluded = nested.texts(project.value if project else {}, "tool", "pdm", "resolution", "excludes")
    if absent := sorted(set(always) - names - set(map(pep503.normalise, excluded))):
        raise documents.malformed(path, f"it has no entry for {absent[0]}")
    # The lockfile may have been made for one platform, so a dependency with a marker need not be in it.
    asked = [need for need in _asked(project, lock.metadata.groups) if need.name in names or not need.marker]
    entries[""] = LockedPackage(pyproject.name(project), "", "local", needs=asked)
    linked = [posixpath.join(folder, at) for at, entry in entries.items() if at and entry.source == "local"]
    return ParsedProject(
        "pdm",
        path,
        folder,
        list(entries.values()),
        [],
        partial(toml_lines, document.file),
        problems,
        manifests=[
            *pyproject.locked_with(folder, project),
            *(m for at in linked for m in pyproject.locked_with(at, None)),
        ],
        advice="run `pdm lock` to bring them in step",
    ).inventory()


def _asked(project: Document | None, groups: list[str] | None) -> list[Need]:
    """What the manifest asks for, in the groups that are locked."""
    if project is None:
        return []
    own = ("tool", "pdm", "dev-dependencies")
    found = pyproject.standard_needs(project, strict=False)
    for group in nested.table(project.value, *own):
        found += pyproject.listed(project, "dev", *own, group, strict=False)
    taken = {"dependencies" if group == "default" else pep503.normalise(group) for group in groups or ()}
    return [need for need in found if groups is None or pep503.normalise(need.where[-2]) in taken]


def _entry(package: _Package, shipped: set[str]) -> LockedPackage:
    asked = [need._replace(written="") for need in map(needs.parse, package.dependencies) if need]
    dev = shipped.isdisjoint(package.groups) if package.groups else None
    entry = locked(package.name, package.version, marker=package.marker, needs=asked, dev=dev)
    if package.git or package.ref or package.revision:
        return entry._replace(source="other", origin="git")
    place = (package.path or package.url or "").removeprefix("file:///${PROJECT_ROOT}/")
    if "://" in place or re.search(r"\.(whl|zip|gz|bz2|xz|tgz)$", place):
        return entry._replace(source="other", origin=place)
    return entry._replace(source="local", origin=local_folder(place)) if place else entry

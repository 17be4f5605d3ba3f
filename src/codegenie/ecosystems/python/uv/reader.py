"""Reads a uv project and its workspace's members."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from codegenie.ecosystems import documents
from codegenie.ecosystems.documents import Document
from codegenie.ecosystems.python import exports, pep503, pyproject
from codegenie.ecosystems.python.needs import Kind, Need
from codegenie.ecosystems.python.source import GitCommit, LockedPackage, ParsedProject, local_folder, locked, toml_lines
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested, tomltext


class _Dependency(msgspec.Struct):
    name: str
    version: str | None = None
    marker: str = ""
    extra: list[str] = []


class _Package(msgspec.Struct, rename="kebab"):
    name: str
    source: dict[str, str]
    version: str = ""
    resolution_markers: list[str] = []
    dependencies: list[_Dependency] = []
    optional_dependencies: dict[str, list[_Dependency]] = {}
    dev_dependencies: dict[str, list[_Dependency]] = {}


class Lock(msgspec.Struct, rename="kebab"):
    revision: int = 0
    requires_python: str = ""
    options: dict[str, Any] = {}
    conflicts: list[Any] = []
    package: list[_Package] = []
    distribution: list[_Package] = []  # the name before uv 0.2.35


@dataclass
class ParsedUv(ParsedProject):
    lock: Lock = field(default_factory=Lock)


def load(files: Files, path: str) -> ParsedUv:
    document = documents.required(files, path, tomltext.load)
    if document.value.get("version") != 1:
        raise documents.unknown_version(path, document.value.get("version"), "1")
    lock, folder = documents.shaped(path, document.value, Lock), posixpath.dirname(path)
    problems: list[Unchecked] = []
    entries = {entry.location: entry for entry in map(_entry, lock.package + lock.distribution)}
    names = {entry.name for entry in entries.values()}
    if absent := [need.name for entry in entries.values() for need in entry.needs or () if need.name not in names]:
        raise documents.malformed(path, f"it has no entry for {absent[0]}")
    entries.setdefault("", LockedPackage("(project)", "", "local", needs=[]))
    projects, covered = {}, []
    for location, entry in list(entries.items()):
        if entry.source == "local" and (project := pyproject.load(files, posixpath.join(folder, location), problems)):
            projects[location] = project
            covered += pyproject.locked_with(posixpath.join(folder, location), project)
            # The manifest has the ranges. The lockfile alone has what a build backend adds.
            is_member = location in ("", *_members(document, entries))
            own = [need for need in pyproject.standard_needs(project) if need.kind == "prod" or is_member]
            asked = {need.name for need in own}
            own += [need for need in entry.needs or () if need.name not in asked]
            if not location:
                own += pyproject.listed(project, "peer", "tool", "uv", "constraint-dependencies")
            entries[location] = entry._replace(
                needs=[n for n in own if n.name in names or n._replace(python=lock.requires_python).machines()]
            )
    root = projects.get("")
    from_git = {package.name: package.source["git"] for package in lock.package if "git" in package.source}
    source = ParsedUv(
        "uv",
        path,
        folder,
        list(entries.values()),
        [document.file, *(project.file for project in projects.values())],
        lambda: toml_lines(document.file),
        problems,
        overrides=list(pyproject.listed(root, "prod", "tool", "uv", "override-dependencies")) if root else [],
        manifests=covered,
        requires_python=lock.requires_python,
        advice="run `uv lock` to bring them in step",
        lock=lock,
        project=root,
        commits={name: GitCommit(re.split("[?#]", url)[0], url.rpartition("#")[2]) for name, url in from_git.items()},
    )
    return exports.attached(files, source)


def _members(lock: Document, entries: dict[str, LockedPackage]) -> list[str]:
    """The locations of the workspace's members. Other local packages are locked without their development groups."""
    names = nested.at(lock.value, "manifest", "members")
    return [location for location, entry in entries.items() if isinstance(names, list) and entry.name in names]


def _entry(package: _Package) -> LockedPackage:
    source = package.source
    folder = next((source[key] for key in ("editable", "virtual", "directory") if key in source), None)
    marker = " or ".join(f"({marker})" for marker in package.resolution_markers)
    entry = locked(
        package.name, package.version, origin=source.get("registry", ""), marker=marker, needs=list(_needs(package))
    )
    if folder is not None:
        return entry._replace(source="local", origin=local_folder(folder))
    if "registry" not in source:
        return entry._replace(source="other", origin="git" if "git" in source else next(iter(source.values()), ""))
    return entry


def _needs(package: _Package) -> Iterator[Need]:
    """A locked package's dependencies. Those of an extra are listed only if something asks for it."""
    sections: list[tuple[Kind, list[_Dependency]]] = [("prod", package.dependencies)]
    sections += [("prod", listed) for listed in package.optional_dependencies.values()]
    sections += [("dev", listed) for listed in package.dev_dependencies.values()]
    for kind, listed in sections:
        for d in listed:
            yield Need(pep503.normalise(d.name), "", frozenset(d.extra), d.marker, kind, version=d.version)

"""Reads a Poetry project."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

import msgspec

from codegenie.ecosystems import documents
from codegenie.ecosystems.python import exports, pyproject
from codegenie.ecosystems.python.source import GitCommit, LockedPackage, ParsedProject, local_folder, locked, toml_lines
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested, tomltext


class _Package(msgspec.Struct, rename="kebab"):
    name: str
    version: str
    python_versions: str = "*"
    category: str = ""  # before Poetry 1.5
    groups: list[str] = []  # since Poetry 2
    markers: str | dict[str, str] = ""
    dependencies: dict[str, Any] = {}
    source: dict[str, Any] = {}


class _Metadata(msgspec.Struct, rename="kebab"):
    lock_version: str = "1.0"
    python_versions: str = ""


class _Lock(msgspec.Struct):
    metadata: _Metadata  # it comes last, so a file that was cut short lacks it
    package: list[_Package] = []


@dataclass
class ParsedPoetry(ParsedProject):
    lock_version: str = ""


def load(files: Files, path: str) -> ParsedPoetry:
    document, folder = documents.required(files, path, tomltext.load), posixpath.dirname(path)
    lock = documents.shaped(path, document.value, _Lock)
    if not re.fullmatch(r"[12]\.\d+", lock.metadata.lock_version):
        raise documents.unknown_version(path, lock.metadata.lock_version, "1 and 2")
    problems: list[Unchecked] = []
    project = pyproject.load(files, folder, problems)
    entries = [entry for entry in map(_entry, lock.package) if entry.location]
    asked = [*pyproject.standard_needs(project), *pyproject.poetry_needs(project)] if project else []
    names = {entry.name for entry in entries} | {pyproject.name(project)}
    python = pyproject.requires_python(project) or lock.metadata.python_versions
    asked = [need for need in asked if need.name in names or need._replace(python=python).machines() & need.machines()]
    linked = [posixpath.join(folder, entry.origin) for entry in entries if entry.source == "local"]
    covered = pyproject.locked_with(folder, project)
    covered += [manifest for at in linked for manifest in pyproject.locked_with(at, None)]
    manifests = [project] if project else []
    for number, entry in enumerate(entries):  # the lockfile only repeats the ranges of a linked folder
        if entry.source == "local" and (own := pyproject.load(files, posixpath.join(folder, entry.origin), problems)):
            manifests.append(own)
            locked_names = {need.name for need in entry.needs or ()}
            ranges = [*pyproject.standard_needs(own), *pyproject.poetry_needs(own)]
            ranges = [need for need in ranges if need.kind == "prod" and need.name in locked_names]
            rest = [need for need in entry.needs or () if all(need.name != each.name for each in ranges)]
            entries[number] = entry._replace(needs=ranges + rest)
    from_git = {package.name: package.source for package in lock.package if package.source.get("type") == "git"}
    source = ParsedPoetry(
        "poetry",
        path,
        folder,
        [LockedPackage(pyproject.name(project), "", "local", needs=asked), *entries],
        [document.file, *(manifest.file for manifest in manifests)],
        lambda: toml_lines(document.file),
        problems,
        manifests=covered,
        requires_python="" if python == "*" else python,
        advice="run `poetry lock` to bring them in step",
        lock_version=lock.metadata.lock_version,
        project=project,
        commits={
            n: GitCommit(nested.text(s, "url"), nested.text(s, "resolved_reference")) for n, s in from_git.items()
        },
    )
    return exports.attached(files, source)


def _entry(package: _Package) -> LockedPackage:
    marker = package.markers
    if not isinstance(marker, str):  # it has one for each group, and a group that has none needs it everywhere
        marker = " or ".join(f"({each})" for each in marker.values()) if len(marker) == len(package.groups) else ""
    # Extras' dependencies are listed only if something asks for them.
    asked = [
        need._replace(marker="") if "extra" in need.marker else need
        for name, value in package.dependencies.items()
        for need in pyproject.poetry_need(name, value)
    ]
    groups = package.groups or ([package.category] if package.category else [])
    kind, url = nested.text(package.source, "type"), nested.text(package.source, "url")
    entry = locked(
        package.name,
        package.version,
        origin=url,
        marker="" if "extra" in marker else marker,
        needs=asked,
        dev="main" not in groups if groups else None,
        engines=package.python_versions,
    )
    if kind == "directory":
        return entry._replace(source="local", origin=local_folder(url))
    if kind in ("git", "url", "file"):
        return entry._replace(source="other", origin="git" if kind == "git" else url)
    return entry

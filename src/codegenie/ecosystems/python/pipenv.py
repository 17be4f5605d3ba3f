"""Pipenv: Pipfile.lock, which is read but not edited."""

import posixpath

import msgspec

from codegenie.ecosystems import documents
from codegenie.ecosystems.model import Inventory, Lines, Pin
from codegenie.ecosystems.python import pep503, pyproject
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.source import LockedPackage, ParsedProject, local_folder, locked
from codegenie.repo.files import Files, Unchecked
from codegenie.text import jsontext, nested, tomltext


class _Package(msgspec.Struct):
    version: str = ""
    markers: str | None = None
    git: str | None = None
    file: str | None = None
    path: str | None = None


def read(files: Files, path: str) -> Inventory:
    lock, folder = documents.required(files, path, jsontext.load), posixpath.dirname(path)
    if (version := nested.at(lock.value, "_meta", "pipfile-spec")) != 6:
        raise documents.unknown_version(path, version, "6")
    groups = documents.shaped(
        path, {k: v for k, v in lock.value.items() if k != "_meta"}, dict[str, dict[str, _Package]]
    )
    entries = {
        (entry := _entry(name, package, group != "default")).location: entry
        for group in sorted(groups, key="default".__eq__)
        for name, package in groups[group].items()
    }
    problems: list[Unchecked] = []
    manifest = path.removesuffix(".lock")
    asked: list[Need] = []
    with documents.noting(problems):
        if pipfile := documents.document(files, manifest, tomltext.load):
            for need in pyproject.pipfile_needs(pipfile):
                if not any(nested.text(pipfile.value, *need.where[1:3], key) for key in ("path", "file", "git")):
                    asked.append(need)
    entries[""] = LockedPackage("(project)", "", "local", needs=asked)

    def lines() -> Lines:
        return {
            (path, Pin(pep503.normalise(keys[1]), groups[keys[0]][keys[1]].version.lstrip("="))): line
            for keys, line in reversed(list(jsontext.key_lines(lock.file.text)))
            if len(keys) == 2 and keys[1] in groups.get(keys[0], ())
        }

    advice = "run `pipenv lock` to bring them in step"
    return ParsedProject(
        "pipenv", path, folder, list(entries.values()), [], lines, problems, manifests=[manifest], advice=advice
    ).inventory()


def _entry(name: str, package: _Package, dev: bool) -> LockedPackage:
    entry = locked(name, package.version.lstrip("="), marker=package.markers or "", dev=dev)
    origin = "git" if package.git else package.file or package.path
    if not origin:
        return entry
    is_download = package.git or "://" in origin.removeprefix("file://") or origin.endswith((".whl", ".gz", ".zip"))
    if is_download:
        return entry._replace(source="other", origin=origin)
    return entry._replace(source="local", origin=local_folder(origin))

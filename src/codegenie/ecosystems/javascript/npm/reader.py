"""Reads an npm project: its lockfile, its manifests, and whether they agree."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from codegenie.ecosystems.documents import Document, document
from codegenie.ecosystems.javascript import manifests
from codegenie.ecosystems.javascript.npm import graph, lockfile
from codegenie.ecosystems.javascript.source import Download, ProjectFiles
from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files, Unchecked
from codegenie.text import nested

LOCKFILES = ("npm-shrinkwrap.json", "package-lock.json")  # npm uses the first that exists


class ParsedNpm(ProjectFiles):
    def __init__(self, files: Files, lock: Document) -> None:
        super().__init__(files, lock)
        if (other := posixpath.join(self.folder, LOCKFILES[1])) != lock.file.name and other in files.paths:
            reason = f"npm ignores it beside {LOCKFILES[0]}; delete one of the two"
            self.problems.insert(0, Unchecked(other, None, reason))
        self.entries = lockfile.entries(lock.value)
        linked = [str(entry.get("resolved")) for entry in self.entries.values() if entry.get("link")]
        members = manifests.workspaces(files, self.folder, manifests.workspace_patterns(self.root))
        self.manifests |= manifests.load(files, self.folder, [*linked, *members], self.problems)
        self.workspaces = [place for place in members if place in self.manifests]
        self.values = {location: manifest.value for location, manifest in self.manifests.items()}

    @cached_property
    def graph(self) -> Inventory:
        return graph.build(self.lock.file.name, self.entries, self.values)

    def downloads(self) -> Iterator[Download]:
        return downloads(self.entries, self.graph)

    def addresses(self) -> list[str]:
        others = (package for package in self.graph.packages.values() if package.source == "other")
        return [nested.text(self.entries[package.location], "resolved") for package in others]


def downloads(entries: graph.Entries, inventory: Inventory) -> Iterator[Download]:
    for place, package in inventory.packages.items():
        if package.source == "registry" and (entry := entries.get(place)):
            url = nested.text(entry, "resolved").partition("#")[0]
            yield Download(package.pin, url, nested.text(entry, "integrity"))


def read(files: Files, path: str) -> Inventory | None:
    """The project of this lockfile, or None if npm does not use the file."""
    source = load(files, posixpath.dirname(path))
    if source is None or source.lock.file.name != path:
        return None
    inventory = replace(source.graph, lines=partial(lockfile.lines, source.lock, source.graph))
    unchecked = []
    for package in inventory.packages.values():
        if package.source == "other":
            address = str(source.entries[package.location].get("resolved") or "")
            unchecked.append(Unchecked(path, package.name, manifests.elsewhere(address)))
    return source.completed(inventory, unchecked, inventory.local)


def load(files: Files, folder: str) -> ParsedNpm | None:
    paths = [posixpath.join(folder, name) for name in LOCKFILES]
    lock = next(filter(None, (document(files, path, lockfile.load) for path in paths)), None)
    return ParsedNpm(files, lock) if lock else None

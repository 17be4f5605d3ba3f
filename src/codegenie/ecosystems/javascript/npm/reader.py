"""Reads an npm project: its lockfile, its manifests, and whether they agree."""

import posixpath
from dataclasses import dataclass, replace

from codegenie.ecosystems.documents import Document, document
from codegenie.ecosystems.javascript import manifests, patches
from codegenie.ecosystems.javascript.npm import graph, lockfile
from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files
from codegenie.repo.unchecked import Unchecked

LOCKFILES = ("npm-shrinkwrap.json", "package-lock.json")  # npm uses the first that exists


@dataclass(frozen=True)
class ParsedNpm:
    """A project's files, parsed. Manifests are keyed by location."""

    folder: str
    lock: Document
    manifests: dict[str, Document]
    workspaces: tuple[str, ...]
    problems: tuple[Unchecked, ...]


def read(files: Files, path: str) -> Inventory | None:
    """None if npm does not use this lockfile."""
    source = load(files, posixpath.dirname(path))
    if source is None or source.lock.file.name != path:
        return None
    entries = lockfile.entries(source.lock.value)
    inventory = graph.build(
        path, entries, {location: manifest.value for location, manifest in source.manifests.items()}
    )
    packages = inventory.packages.values()
    others = (
        Unchecked(path, p.name, manifests.elsewhere(str(entries[p.location].get("resolved") or "")))
        for p in packages
        if p.source == "other"
    )
    return replace(
        inventory,
        packages={**inventory.packages, **patches.frozen_by_patches(files, source.folder, inventory.packages)},
        unchecked=tuple(
            dict.fromkeys((*source.problems, *manifests.out_of_step(inventory, source.manifests), *others))
        ),
        manifests=tuple(manifests.manifest_path(source.folder, p.location) for p in packages if p.source == "local"),
        lines=lambda: lockfile.lines(source.lock, inventory),
    )


def load(files: Files, folder: str) -> ParsedNpm | None:
    paths = [posixpath.join(folder, name) for name in LOCKFILES]
    lock = next(filter(None, (document(files, path, lockfile.load) for path in paths)), None)
    if lock is None:
        return None
    problems = []
    if lock.file.name != paths[1] and paths[1] in files.paths:
        problems.append(Unchecked(paths[1], None, f"npm ignores it beside {LOCKFILES[0]}; delete one of the two"))
    found = manifests.load(files, folder, [""], problems)
    linked = [str(entry.get("resolved")) for entry in lockfile.entries(lock.value).values() if entry.get("link")]
    members = manifests.workspaces(files, folder, manifests.workspace_patterns(found[""].value)) if found else []
    found |= manifests.load(files, folder, [*linked, *members], problems)
    return ParsedNpm(folder, lock, found, tuple(place for place in members if place in found), tuple(problems))

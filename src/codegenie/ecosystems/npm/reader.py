"""Reads an npm project: its lockfile, its manifests, and whether they agree."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from codegenie import jsontext, textfile
from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Inventory, Unchecked
from codegenie.ecosystems.npm import graph, lockfile, specs
from codegenie.errors import BadInput
from codegenie.jsontext import Object
from codegenie.textfile import TextFile

MANIFEST = "package.json"
LOCKFILES = ("npm-shrinkwrap.json", "package-lock.json")  # npm uses the first that exists


class Unreadable(BadInput):
    def __init__(self, file: str, message: str) -> None:
        super().__init__(message)
        self.file = file


@dataclass(frozen=True)
class Document:
    file: TextFile
    value: Object


@dataclass(frozen=True)
class Source:
    """A project's files, parsed. Manifests are keyed by location."""

    folder: str
    lock: Document
    manifests: dict[str, Document]
    workspaces: tuple[str, ...]
    problems: tuple[Unchecked, ...]


def manifest_path(folder: str, location: str) -> str:
    return posixpath.normpath(posixpath.join(folder, location, MANIFEST))


def read(files: Files, folder: str) -> Inventory | None:
    """None if the folder has no lockfile."""
    source = load(files, folder)
    if source is None:
        return None
    entries = lockfile.entries(source.lock.value)
    manifests = {location: document.value for location, document in source.manifests.items()}
    inventory = graph.build(source.lock.file.name, entries, manifests)
    paths = tuple(manifest_path(folder, p.location) for p in inventory.packages.values() if p.source == "local")
    unchecked = (*source.problems, *_out_of_step(inventory, source), *_not_from_registry(inventory, entries))
    return replace(inventory, unchecked=tuple(dict.fromkeys(unchecked)), manifests=paths)


def load(files: Files, folder: str) -> Source | None:
    paths = [posixpath.join(folder, name) for name in LOCKFILES]
    lock = next(filter(None, (_document(files, path, lockfile.load) for path in paths)), None)
    if lock is None:
        return None
    problems = []
    if lock.file.name != paths[1] and paths[1] in files.paths:
        problems.append(Unchecked(paths[1], None, f"npm ignores it beside {LOCKFILES[0]}; delete one of the two"))
    manifests: dict[str, Document] = {}

    def add(location: str) -> None:
        path = manifest_path(folder, location)
        try:
            if not path.startswith(("../", "/")) and (document := _document(files, path, jsontext.load)):
                manifests[location] = document
        except Unreadable as error:
            problems.append(Unchecked(path, None, str(error), unreadable=True))

    add("")
    linked = [str(entry.get("resolved")) for entry in lockfile.entries(lock.value).values() if entry.get("link")]
    members = _workspaces(files, folder, manifests[""].value) if manifests else []
    for location in dict.fromkeys([*linked, *members]):
        add(location)
    return Source(folder, lock, manifests, tuple(place for place in members if place in manifests), tuple(problems))


def has_dependencies(files: Files, folder: str) -> bool:
    manifest = _document(files, manifest_path(folder, ""), jsontext.load)
    return manifest is not None and any(graph.requirements(manifest.value, local=True))


def _workspaces(files: Files, folder: str, root: Object) -> list[str]:
    patterns = root.get("workspaces")
    if isinstance(patterns, dict):
        patterns = patterns.get("packages")
    if not isinstance(patterns, list):
        return []
    prefix = f"{folder}/" if folder else ""
    candidates = [
        posixpath.dirname(path.removeprefix(prefix))
        for path in files.paths
        if path.startswith(prefix) and path.endswith(f"/{MANIFEST}") and path != prefix + MANIFEST
    ]
    chosen: set[str] = set()
    for pattern in (pattern for pattern in patterns if isinstance(pattern, str)):
        globs = [posixpath.normpath(glob).split("/") for glob in _expand_braces(pattern.lstrip("!"))]
        matched = {place for place in candidates if any(_matches(place.split("/"), glob) for glob in globs)}
        chosen = chosen - matched if pattern.startswith("!") else chosen | matched
    return sorted(chosen)


def _expand_braces(pattern: str) -> list[str]:
    group = re.search(r"\{([^{}]*)\}", pattern)
    if not group or pattern.count("{") > 4:
        return [pattern]
    options = (pattern[: group.start()] + option + pattern[group.end() :] for option in group[1].split(",")[:30])
    return [expanded for option in options for expanded in _expand_braces(option)]


def _matches(parts: Sequence[str], glob: Sequence[str]) -> bool:
    reached = {0}
    for piece in glob:
        if piece == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], piece)}
    return len(parts) in reached


def _document(files: Files, path: str, parse: Callable[[TextFile], Object]) -> Document | None:
    try:
        data = files.read(path)
        if data is None:
            return None
        file = textfile.decode(path, data)
        return Document(file, parse(file))
    except BadInput as error:
        raise Unreadable(path, str(error)) from error


def _out_of_step(inventory: Inventory, source: Source) -> Iterator[Unchecked]:
    for location, manifest in source.manifests.items():
        for edge in inventory.edges_out[location]:
            child = inventory.packages.get(edge.child) if edge.child is not None else None
            if edge.kind == "peer" or (child is None and edge.kind == "optional"):
                continue
            if child is None:
                found = "does not list it"
            elif child.source != "registry" or specs.accepts(edge.spec, child.version):
                continue
            else:
                found = f"has {child.version}"
            reason = f"it asks for {edge.spec} and {inventory.file} {found}; run `npm install` to bring them in step"
            yield Unchecked(manifest.file.name, edge.slot, reason)


def _not_from_registry(inventory: Inventory, entries: graph.Entries) -> Iterator[Unchecked]:
    for package in inventory.packages.values():
        if package.source == "other":
            resolved = str(entries[package.location].get("resolved") or "")
            if resolved.startswith("file:"):
                reason = "installed from a local file, not from a registry"
            elif resolved.startswith("http"):
                reason = "installed from a URL, not from a registry"
            elif resolved:
                reason = "installed from git, not from a registry"
            else:
                reason = "the lockfile gives it no valid version"
            yield Unchecked(inventory.file, package.name, reason)

"""package.json files: what they ask for, their workspaces, and whether a lockfile meets them."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from codegenie.ecosystems import globs
from codegenie.ecosystems.documents import Document, document, noting
from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.model import Edge, Edit, Inventory
from codegenie.errors import BadInput
from codegenie.repo.files import Files, Unchecked
from codegenie.text import jsontext, nested
from codegenie.text.jsontext import Object

MANIFEST = "package.json"
ACTION_FILES = ("action.yml", "action.yaml")


def manifest_path(folder: str, location: str) -> str:
    return posixpath.normpath(posixpath.join(folder, location, MANIFEST))


def table(owner: object, *keys: str) -> dict[str, str]:
    """The strings in a table. Old packages were published with all sorts of values where npm expects those."""
    return {name: text for name, text in nested.table(owner, *keys).items() if isinstance(text, str)}


def is_foreign(entry: Object) -> bool:
    """Whether a release is built for another C library. One that names none is installed everywhere."""
    if not (wanted := entry.get("libc")):
        return False
    import platform

    return ("glibc" if platform.libc_ver()[0] == "glibc" else "musl") not in str(wanted)


def requirements(entry: Object, local: bool) -> Iterator[tuple[str, Any, str]]:
    """The slot, kind and spec of each dependency. In a published package, a later section replaces an earlier one."""
    found = {}
    for section, kind in specs.SECTIONS.items():
        if local or kind != "dev":
            for slot, spec in table(entry, section).items():
                found[slot, kind if local else ""] = (slot, kind, spec)
    return iter(found.values())


def load(files: Files, folder: str, locations: Iterable[str], problems: list[Unchecked]) -> dict[str, Document]:
    """The manifests that exist at these locations. Each that cannot be read is added to `problems`."""
    found = {}
    for location in dict.fromkeys(locations):
        with noting(problems):
            if manifest := document(files, manifest_path(folder, location), jsontext.load):
                found[location] = manifest
    return found


def workspace_patterns(root: Object) -> list[Any]:
    return nested.array(root, "workspaces") or nested.array(root, "workspaces", "packages")


def workspaces(files: Files, folder: str, patterns: Iterable[Any]) -> list[str]:
    return globs.members(files.paths, folder, MANIFEST, [pattern for pattern in patterns if isinstance(pattern, str)])


def why_unlocked(files: Files, path: str) -> str | None:
    """What to report of a package.json that no lockfile covers. None if it asks for nothing."""
    manifest = document(files, path, jsontext.load)
    if manifest is None or not any(requirements(manifest.value, local=True)):
        return None
    return (
        "it has no lockfile, so its versions are unknown; run `npm install --package-lock-only` and "
        "commit the result, or, if it is a workspace, run codegenie at the workspace root"
    )


def out_of_step(inventory: Inventory, manifests: Mapping[str, Document], command: str) -> Iterator[Unchecked]:
    """Reports each dependency in the manifests that the lockfile does not meet."""
    for location, manifest in manifests.items():
        for edge in inventory.edges_out[location]:
            child = inventory.child_of(edge)
            if edge.kind == "peer" or (child is None and edge.kind == "optional"):
                continue
            if child is None:
                found = "does not list it"
            elif child.source != "registry" or semver.accepts(edge.spec, child.version):
                continue
            else:
                found = f"has {child.version}"
            advice = f"run `{command}` to bring them in step"
            yield Unchecked(
                manifest.file.name, edge.slot, f"it asks for {edge.spec} and {inventory.file} {found}; {advice}"
            )


def elsewhere(resolved: str) -> str:
    """Why a package that was locked to this address is not checked."""
    if resolved.startswith("file:"):
        return "installed from a local file, not from a registry"
    if resolved.startswith("http") and not any(sign in resolved for sign in (".git#", "#commit=", "//codeload.")):
        return "installed from a URL, not from a registry"
    return "installed from git, not from a registry" if resolved else "the lockfile gives it no valid version"


def published(files: Files, manifests: Mapping[str, Document]) -> list[str]:
    """The locations of the packages that others may install."""

    def is_published(location: str, manifest: Document) -> bool:
        keys, folder = manifest.value.keys(), posixpath.dirname(manifest.file.name)
        if manifest.value.get("private") or keys & {"exports", "bin", "files", "publishConfig"}:
            return not manifest.value.get("private")
        # A GitHub action is run from its repository, whatever `npm init` has written.
        is_action = any(posixpath.join(folder, name) in files.paths for name in ACTION_FILES)
        return not is_action and ("main" in keys or (not location and keys >= {"name", "version"}))

    return [location for location, manifest in manifests.items() if is_published(location, manifest)]


def require_root(inventory: Inventory, manifests: Mapping[str, Document]) -> None:
    if "" not in manifests:
        raise BadInput(f"{inventory.file} has no readable package.json beside it; commit one and run again")


def raised(file: str, inventory: Inventory, edge: Edge, version: str) -> Edit:
    """The edit that makes the manifest behind `edge` ask for `version`."""
    section = next(section for section, kind in specs.SECTIONS.items() if kind == edge.kind)
    wanted = semver.raised(edge.declared, version)
    locked = inventory.packages[edge.child].version if edge.child else ""
    if edge.kind == "peer" and semver.line(version) != semver.line(locked):
        wanted = f"{edge.declared} || {wanted}"  # a peer range says what consumers may use
    return Edit(file, (section, edge.slot), specs.with_range(edge.written, wanted), version)


def runtime_notes(own: Mapping[str, Object], version: str) -> list[Edit]:
    """The edits after which `engines` starts no lower than `version`, in each of these manifests that has it."""
    ranges = {file: table(manifest, "engines").get("node") for file, manifest in own.items()}
    return [
        Edit(file, ("engines", "node"), semver.starting_at(spec, version), version)
        for file, spec in ranges.items()
        if spec and semver.is_range(spec) and semver.lowest(spec) != "0.0.0"
        if semver.key(semver.lowest(spec)) < semver.key(version)
    ]


def with_value(owner: Object, path: tuple[str, ...], value: str) -> Object:
    """A copy with one value set. In `overrides`, a package with rules below it has its own version under `.`."""
    key, old = path[0], owner.get(path[0])
    if len(path) > 1:
        inner = {".": old} if isinstance(old, str) else nested.table(old)
        return owner | {key: with_value(inner, path[1:], value)}
    return owner | {key: old | {".": value} if isinstance(old, dict) else value}


def parse_manifest(data: bytes | None) -> Object:
    """A manifest, or an empty one if it is unreadable. The comparison with the lockfile then reports the package."""
    try:
        manifest = json.loads(data or b"{}")
    except (ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}

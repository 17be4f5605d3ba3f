"""Finds every project in a repository, and names every dependency file that could not be checked."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from importlib import import_module

from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.files import Files, matcher
from codegenie.ecosystems.managers import MANAGERS
from codegenie.ecosystems.model import Inventory, Unchecked

_OTHER_LOCKS = {"bun.lockb", "deno.lock", "pdm.lock", "pixi.lock"}
_NOT_READ = {
    *_OTHER_LOCKS,
    "go.mod", "Cargo.lock", "pom.xml", "build.gradle", "build.gradle.kts", "gradle.lockfile", "Gemfile.lock",
    "composer.lock", "packages.lock.json", "mix.lock", "pubspec.lock", "Package.resolved", "Podfile.lock",
    "conan.lock", "renv.lock", "conda-lock.yml", "environment.yml", "environment.yaml",
}  # fmt: skip
_MANIFESTS = {"package.json": "node.manifests"} | dict.fromkeys(
    ["pyproject.toml", "setup.py", "Pipfile", "requirements.in", "constraints.txt"], "python.pyproject"
)
_NOT_READ_ENDINGS = (".csproj", ".fsproj", ".vbproj")
NAMES = (*sorted(_NOT_READ), *_MANIFESTS, *(f"*{ending}" for ending in _NOT_READ_ENDINGS))
_ANY_MANAGER = re.compile(rf"(?:^|/)(?:{'|'.join(manager.files for manager in MANAGERS)})$")


def discover(files: Files, exclude: Sequence[str]) -> tuple[list[Inventory], list[Unchecked]]:
    excluded = matcher(exclude)
    named = set(NAMES)
    relevant = (
        path
        for path in files.paths
        if path.rpartition("/")[2] in named or path.endswith(_NOT_READ_ENDINGS) or _ANY_MANAGER.search(path)
    )
    paths = sorted(path for path in relevant if not excluded(path))
    inventories: list[Inventory] = []
    unchecked = [entry for entry in files.closed if not excluded(f"{entry.file}/")]
    for manager in MANAGERS:
        own = list(filter(manager.claims, paths))
        for found in manager.module.read(files, own) if own else ():
            if isinstance(found, Inventory):
                inventories.append(found)
                unchecked += [entry for entry in found.unchecked if not excluded(entry.file)]
            else:
                unchecked.append(found)
    reason = "codegenie does not read this kind of file yet"
    unchecked += [
        Unchecked(path, None, reason)
        for path in paths
        if posixpath.basename(path) in _NOT_READ or path.endswith(_NOT_READ_ENDINGS)
    ]
    unchecked += list(_unlocked(files, paths, inventories, unchecked))
    if not (paths or unchecked or exclude):
        unchecked.append(Unchecked(".", None, "no manifest or lockfile was found here; check the path"))
    inventories.sort(key=lambda inventory: posixpath.split(inventory.file))
    return inventories, list(dict.fromkeys(unchecked))


def _unlocked(
    files: Files, paths: list[str], inventories: list[Inventory], unchecked: list[Unchecked]
) -> Iterator[Unchecked]:
    """Manifests that no lockfile answers for. One whose lockfile is already listed is not listed again."""
    covered = {manifest for inventory in inventories for manifest in inventory.manifests}
    listed = {
        posixpath.dirname(entry.file)
        for entry in unchecked
        if posixpath.basename(entry.file) in _OTHER_LOCKS or (entry.unreadable and _ANY_MANAGER.search(entry.file))
    }
    for path in paths:
        folder, name = posixpath.split(path)
        if name not in _MANIFESTS or path in covered or folder in listed:
            continue
        try:
            if reason := import_module(f"{__package__}.{_MANIFESTS[name]}").why_unlocked(files, path):
                yield Unchecked(path, None, reason)
        except Unreadable as error:
            yield error.unchecked

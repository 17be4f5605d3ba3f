"""Finds every project in a repository, and names every dependency file that could not be checked."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from codegenie.ecosystems.contract import Claimed, Ecosystem, Inventories, Lookups, Recognised
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import ECOSYSTEMS, MANAGERS
from codegenie.errors import BadInput
from codegenie.repo.files import Changed, Files, Unchecked, matcher
from codegenie.text import textfile

_OTHER_LOCKS = {"bun.lockb", "deno.lock", "pixi.lock", "shrinkwrap.yaml"}
_NOT_READ = {
    *_OTHER_LOCKS,
    "Gopkg.lock", "glide.lock",
    "build.sbt", "ivy.xml", "project.clj", "deps.edn", "Gemfile.lock", "gems.locked",
    "composer.lock", "packages.lock.json", "packages.config", "paket.lock", "mix.lock", "rebar.lock", "pubspec.lock",
    "Package.resolved", "Podfile.lock", "Cartfile.resolved", "conan.lock", "vcpkg.json", "renv.lock", "bower.json",
    "conda-lock.yml", "environment.yml", "environment.yaml", "stack.yaml.lock", "cabal.project.freeze",
    "Manifest.toml", "cpanfile.snapshot",
}  # fmt: skip
_NOT_READ_ENDINGS = (".csproj", ".fsproj", ".vbproj")
# Each of these is listed unless its lockfile, in its folder or one above, is listed in its place.
_UNLOCKED = {
    "Gemfile": "Gemfile.lock", "composer.json": "composer.lock", "mix.exs": "mix.lock",
    "pubspec.yaml": "pubspec.lock", "Package.swift": "Package.resolved", "Podfile": "Podfile.lock",
    "conanfile.txt": "conan.lock", "conanfile.py": "conan.lock", "pixi.toml": "pixi.lock",
    "cpanfile": "cpanfile.snapshot",
    "paket.dependencies": "paket.lock", "rebar.config": "rebar.lock", "stack.yaml": "stack.yaml.lock",
}  # fmt: skip

# The files that are recognised by their content.
_WORTH_A_LOOK = (".txt", ".in", ".pip", ".lock", ".yml", ".yaml")
_OTHER_NAMES = re.compile(r"tox\.ini$|deno\.jsonc?$|requirements?(?![a-z])(?!.*\.(md|rst|html|py|[jt]sx?)$)")
_LARGEST = 2 << 20
_MOST_IN_A_FOLDER = 200  # a folder with more such files holds data
_SUGGESTIVE = r"req|dep|env|conda|constraint|pin"

_MANIFESTS = {name: ecosystem for ecosystem in ECOSYSTEMS for name in ecosystem.manifests}
_NAMED = {*_NOT_READ, *_UNLOCKED, *_MANIFESTS}
NAMES = (*sorted(_NAMED), *(f"*{ending}" for ending in _NOT_READ_ENDINGS))
_ANY_MANAGER = re.compile(rf"(?:^|/)(?:{'|'.join(manager.files for manager in MANAGERS)})$")


def discover(
    files: Files, exclude: Sequence[str], lookups: Lookups | None = None
) -> tuple[list[Inventory], list[Unchecked]]:
    """Reads every project. Without `lookups`, what only a registry can say is listed as not checked."""
    excluded = matcher(exclude)
    own_paths = _outside_copies(files)
    named = {path for path in own_paths if _is_known_by_name(path)}
    paths = sorted(path for path in named if not excluded(path))
    others = sorted(path for path in own_paths if _may_declare(path) and path not in named and not excluded(path))
    recognised = list(_by_content(files, others))
    inventories: list[Inventory] = []
    unchecked = [entry for entry in files.closed if not excluded(f"{entry.file}/")]

    def collect(results: Inventories) -> None:
        for found in results:
            if isinstance(found, Inventory):
                inventories.append(found)
                unchecked.extend(entry for entry in found.unchecked if not excluded(entry.file))
            else:
                unchecked.append(found)

    for manager in MANAGERS:
        own = list(filter(manager.claims, paths))
        if manager.told_its_files:
            own += [path for path, owner, kind in recognised if kind == "lockfile" and manager in owner.managers]
            exported = {file for inventory in inventories for file in inventory.lockfiles}
            own = [path for path in own if path not in exported]
        if not own:
            continue
        hidden = {path: None for path in named if path.endswith(manager.looks_for) and excluded(path)}
        collect(manager.read(Claimed(Changed(files, hidden), own, lookups)))
    foreign = [*_in_other_formats(paths), *(path for path, _, kind in recognised if kind == "not read")]
    not_read = [
        path for path in foreign if not _ANY_MANAGER.search(path) and posixpath.basename(path) not in _MANIFESTS
    ]
    unchecked += [Unchecked(path, None, "codegenie does not read this kind of file yet") for path in sorted(not_read)]
    manifests = {path: owner for path in paths if (owner := _MANIFESTS.get(posixpath.basename(path)))}
    manifests |= {path: owner for path, owner, kind in recognised if kind == "manifest"}
    for ecosystem in ECOSYSTEMS if lookups else ():
        own = [path for path in _uncovered(manifests, inventories, unchecked) if manifests[path] is ecosystem]
        if own and ecosystem.read_unlocked:
            collect(
                ecosystem.read_unlocked(Claimed(Changed(files, dict.fromkeys(filter(excluded, named))), own, lookups))
            )
    unchecked += _unlocked(files, {path: manifests[path] for path in _uncovered(manifests, inventories, unchecked)})
    if not (paths or inventories or unchecked or exclude):
        unchecked.append(Unchecked(".", None, "no manifest or lockfile was found here; check the path"))
    inventories.sort(key=lambda inventory: posixpath.split(inventory.file))
    return inventories, list(dict.fromkeys(unchecked))


def _outside_copies(files: Files) -> Collection[str]:
    """A vendored package brings along the manifests of its own tooling, which the project never installs."""
    folders = tuple(f"{folder}/" for ecosystem in ECOSYSTEMS for folder in ecosystem.find_copies(files))
    return [path for path in files.paths if not path.startswith(folders)] if folders else files.paths


def _is_known_by_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in _NAMED or name.endswith(_NOT_READ_ENDINGS) or bool(_ANY_MANAGER.search(path))


def _may_declare(path: str) -> bool:
    is_generated = ".egg-info/" in path or ".dist-info/" in path
    name = path.rpartition("/")[2].lower()
    return (name.endswith(_WORTH_A_LOOK) or bool(_OTHER_NAMES.match(name))) and not is_generated


def _by_content(files: Files, paths: list[str]) -> Iterator[tuple[str, Ecosystem, Recognised]]:
    folder_sizes = Counter(map(posixpath.dirname, paths))
    worth_reading = [
        path
        for path in paths
        if folder_sizes[posixpath.dirname(path)] <= _MOST_IN_A_FOLDER or re.search(_SUGGESTIVE, path.lower())
    ]
    for path, data in files.read_many(worth_reading, _LARGEST).items():
        try:
            text = textfile.decode(path, data).readable
        except BadInput:  # it is not text
            continue
        yield from ((path, ecosystem, kind) for ecosystem in ECOSYSTEMS if (kind := ecosystem.recognise(path, text)))


def _in_other_formats(paths: list[str]) -> Iterator[str]:
    known = set(paths)
    for path in paths:
        *steps, name = path.split("/")
        above = (steps[:depth] for depth in range(len(steps) + 1))
        is_unlocked = name in _UNLOCKED and all("/".join([*at, _UNLOCKED[name]]) not in known for at in above)
        if is_unlocked or name in _NOT_READ or name.endswith(_NOT_READ_ENDINGS):
            yield path


def _uncovered(manifests: Iterable[str], inventories: list[Inventory], unchecked: list[Unchecked]) -> list[str]:
    """The manifests that no project covers, unless the lockfile beside one is reported already."""
    covered = {manifest for inventory in inventories for manifest in inventory.manifests}
    listed = {
        posixpath.dirname(entry.file)
        for entry in unchecked
        if posixpath.basename(entry.file) in _OTHER_LOCKS or (entry.unreadable and _ANY_MANAGER.search(entry.file))
    }
    return [path for path in manifests if path not in covered and posixpath.dirname(path) not in listed]


def _unlocked(files: Files, manifests: dict[str, Ecosystem]) -> Iterator[Unchecked]:
    for path, ecosystem in manifests.items():
        try:
            if reason := ecosystem.why_unlocked(files, path):
                yield Unchecked(path, None, reason)
        except Unreadable as error:
            yield error.unchecked

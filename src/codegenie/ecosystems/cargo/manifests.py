"""Reads Cargo.toml: a workspace's members, and what each asks for once inherited values are filled in."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

from codegenie.ecosystems import documents, globs
from codegenie.ecosystems.cargo import semver
from codegenie.ecosystems.documents import Document, Unreadable
from codegenie.repo.files import Files, Unchecked
from codegenie.repo.paths import folder_of, inside, upwards
from codegenie.text import nested, textfile, tomltext
from codegenie.text.jsontext import Object

MANIFEST = "Cargo.toml"
LOCKFILE = "Cargo.lock"
DEFAULT_NAME = "crates-io"  # of the default registry, in Cargo's settings
SETTINGS = ("config", "config.toml")  # in a folder named .cargo. Where both are there, the first counts

# What a build script needs can write the product's code, so it counts as production.
_SECTIONS: dict[str, Literal["prod", "dev"]] = {
    "dependencies": "prod",
    "build-dependencies": "prod",
    "build_dependencies": "prod",
    "dev-dependencies": "dev",
    "dev_dependencies": "dev",
}


class Dependency(NamedTuple):
    slot: str  # the name that the code uses
    name: str  # the crate's own
    kind: Literal["prod", "dev", "optional"]
    requirement: str  # as written. It is empty if there is none
    folder: str | None  # of a path dependency
    is_from_git: bool
    where: tuple[str, ...]  # the file and the keys of the requirement
    registry: str  # its name in Cargo's settings. It is empty for the default one
    features: tuple[str, ...]
    has_default_features: bool


def entries(manifest: Object) -> Iterator[tuple[tuple[str, ...], Literal["prod", "dev", "optional"], Any]]:
    """The keys, kind and value of each dependency, for every target."""
    for start in [(), *(("target", target) for target in nested.table(manifest, "target"))]:
        for section, kind in _SECTIONS.items():
            for slot, value in nested.table(manifest, *start, section).items():
                yield (*start, section, slot), "optional" if nested.at(value, "optional") is True else kind, value


def package_of(manifest: Object) -> Object:
    return nested.table(manifest, "package") or nested.table(manifest, "project")


def why_unlocked(files: Files, path: str) -> str | None:
    manifest = documents.required(files, path, tomltext.load).value
    if not any(entries(manifest)):
        return None
    if not package_of(manifest):
        return "it has dependencies but no [package], so Cargo refuses it; add that section, or --exclude its folder"
    return (
        f"no {LOCKFILE} covers it; scan from its workspace's root and without --offline, "
        "or run `cargo generate-lockfile` and commit the file"
    )


def copies_among(files: Files, marked: set[str]) -> list[str]:
    """Of the folders that `cargo vendor` has marked, the crates that a project is built from or has locked."""
    named = (path for path in files.paths if posixpath.basename(path) in (MANIFEST, LOCKFILE))
    own = [path for path in named if marked.isdisjoint(upwards(folder_of(path)))]
    sources = {Workspace(files, folder).vendor_folder for folder in set(map(folder_of, own))}
    locked: set[str] = set()
    for data in files.read_many([path for path in own if path.endswith(LOCKFILE)], textfile.MAX_BYTES).values():
        for name, version in re.findall(r'name = "(.+)"\s+version = "(.+)"\s+source', data.decode(errors="replace")):
            locked |= {name, f"{name}-{version}"}
    crates = (folder for folder in marked if inside(folder, MANIFEST) in files.paths)
    return [folder for folder in crates if folder_of(folder) in sources or posixpath.basename(folder) in locked]


def _default_features(dependency: Any) -> Any:
    return nested.table(dependency).get("default-features", nested.at(dependency, "default_features"))


def _joined(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
    return "" if joined == "." else joined


class Workspace:
    """The manifests that one lockfile covers. Each is known by its folder, from the top of `files`."""

    def __init__(self, files: Files, folder: str) -> None:
        self._files, self.folder = files, folder
        self._read: dict[str, Document | None] = {}
        self.problems: list[Unchecked] = []

    @cached_property
    def settings(self) -> list[Document]:
        """The repository's settings for Cargo. One that cannot be read hides no package, and Cargo reports it."""
        paths = (inside(folder, f".cargo/{name}") for folder in upwards(self.folder) for name in SETTINGS)
        found = []
        for path in (path for path in paths if path in self._files.paths):
            with suppress(Unreadable):
                found.append(documents.required(self._files, path, tomltext.load))
        return found

    def _setting(self, *keys: str) -> tuple[str, str]:
        """The nearest value, with the folder from which a path in it starts."""
        found = ((nested.text(each.value, *keys), folder_of(folder_of(each.file.name))) for each in self.settings)
        return next((pair for pair in found if pair[0]), ("", ""))

    @property
    def vendor_folder(self) -> str | None:
        """The folder of copies that stands in for the default registry."""
        replacement = self._setting("source", DEFAULT_NAME, "replace-with")[0]
        path, home = self._setting("source", replacement, "directory")
        return _joined(home, path) if path else None

    @property
    def preferred_rust(self) -> str:
        """The `rust-version` whose releases Cargo prefers, as it does with version 3 of its resolver."""
        root = self.value(self.folder)
        resolver = nested.text(root, "workspace", "resolver") or nested.text(package_of(root), "resolver")
        by_default = resolver == "3" if resolver else self.field(self.folder, "edition")[0] >= "2024"
        chosen = self._setting("resolver", "incompatible-rust-versions")[0]
        floors = (self.field(folder, "rust-version")[0] for folder in self.members)
        lowest = min(filter(semver.parse, floors), key=semver.key, default="")
        return lowest if (chosen == "fallback" if chosen else by_default) else ""

    @property
    def manifests(self) -> list[str]:
        folders = dict.fromkeys([self.folder, *self.packages])
        return [inside(folder, MANIFEST) for folder in folders if self.document(folder)]

    def document(self, folder: str) -> Document | None:
        if folder not in self._read:
            self._read[folder] = None
            if (path := inside(folder, MANIFEST)) in self._files.paths:
                with documents.noting(self.problems):
                    self._read[folder] = documents.document(self._files, path, tomltext.load)
        return self._read[folder]

    def value(self, folder: str) -> Object:
        return document.value if (document := self.document(folder)) else {}

    def root_of(self, folder: str) -> str:
        """The folder of the workspace that a package belongs to, which may be its own."""
        if pointer := nested.text(package_of(self.value(folder)), "workspace"):
            return _joined(folder, pointer)
        roots = (each for each in upwards(folder) if "workspace" in self.value(each))
        return next((root for root in roots if not self._excludes(root, folder)), folder)

    def _excludes(self, root: str, folder: str) -> bool:
        def has(key: str) -> bool:
            listed = nested.texts(self.value(root), "workspace", key)
            return any(f"{folder}/".startswith(f"{_joined(root, each)}/") for each in listed)

        return has("exclude") and not has("members")

    def field(self, folder: str, key: str) -> tuple[str, tuple[str, ...]]:
        """A field of `[package]`, with the file and the keys where its value is written."""
        value = package_of(self.value(folder)).get(key)
        if nested.at(value, "workspace") is True:
            root, keys = self.root_of(folder), ("workspace", "package", key)
            return nested.text(self.value(root), *keys), (inside(root, MANIFEST), *keys)
        return nested.text(value), (inside(folder, MANIFEST), "package", key)

    def dependencies(self, folder: str) -> Iterator[Dependency]:
        for keys, kind, own in entries(self.value(folder)):
            slot, home, value = keys[-1], folder, own
            if nested.at(own, "workspace") is True:
                home, keys = self.root_of(folder), ("workspace", "dependencies", slot)
                value = nested.at(self.value(home), *keys)
            path, registry = (
                nested.at(value, "path"),
                nested.text(value, "registry") or nested.text(value, "registry-index"),
            )
            yield Dependency(
                slot,
                nested.text(value, "package") or slot,
                kind,
                nested.text(value) or nested.text(value, "version"),
                _joined(home, path) if isinstance(path, str) else None,
                bool(nested.text(value, "git")),
                (inside(home, MANIFEST), *keys, *(() if isinstance(value, str) else ("version",))),
                "" if registry == DEFAULT_NAME else registry,
                (*nested.texts(value, "features"), *nested.texts(own, "features")),
                _default_features(value) is not False or _default_features(own) is True,
            )

    @cached_property
    def patches(self) -> dict[str, list[str | None]]:
        """The crates that `[patch]` and `[replace]` take from elsewhere, each with its folders."""
        homes = [(folder_of(folder_of(each.file.name)), each.value) for each in self.settings]
        found: dict[str, list[str | None]] = {}
        for home, content in [(self.folder, self.value(self.folder)), *homes]:
            for table in (*nested.table(content, "patch").values(), content.get("replace")):
                for key, value in nested.table(table).items():
                    name = nested.text(value, "package") or key.rpartition("#")[2].replace("@", ":").partition(":")[0]
                    path = nested.text(value, "path")
                    found.setdefault(name, []).append(_joined(home, path) if path else None)
        return found

    @cached_property
    def members(self) -> list[str]:
        """The packages whose optional and development dependencies are locked too."""
        root, listed = self.value(self.folder), [self.folder]
        for pattern in nested.texts(root, "workspace", "members"):
            path = _joined(self.folder, pattern)
            matched = globs.members(self._files.paths, "", MANIFEST, [path]) if set(path) & set("*?[") else [path]
            listed += [folder for folder in matched if not self._excludes(self.folder, folder)]
        members = list(dict.fromkeys(listed))
        for member in members if "workspace" in root else ():  # a path dependency within the workspace joins it
            for folder in dict.fromkeys(each.folder for each in self.dependencies(member)):
                if folder is not None and folder not in members and self.root_of(folder) == self.folder:
                    members.append(folder)
        return [folder for folder in members if package_of(self.value(folder))]

    @cached_property
    def packages(self) -> list[str]:
        """The members, the folders that they depend on, and those of the patches."""
        patched = (folder for folders in self.patches.values() for folder in folders if folder is not None)
        found = list(dict.fromkeys([*self.members, *patched]))
        for folder in found:
            for each in self.dependencies(folder):
                is_locked = each.kind != "dev" or folder in self.members
                if is_locked and each.folder is not None and each.folder not in found:
                    found.append(each.folder)
        return [folder for folder in found if package_of(self.value(folder))]

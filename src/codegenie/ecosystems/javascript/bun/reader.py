"""Builds the graph of a bun project."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from codegenie.ecosystems.documents import malformed, required, shaped, unknown_version
from codegenie.ecosystems.javascript import manifests, semver, specs
from codegenie.ecosystems.javascript.source import PATCHED, Describe, Download, ParsedProject, RangeRule, from_registry
from codegenie.ecosystems.model import Edge, Lines, Package, Pin
from codegenie.repo.files import Files, Unchecked
from codegenie.text import jsontext, nested
from codegenie.text.jsontext import Object
from codegenie.text.textfile import TextFile

_NAME = re.compile(r"(?:@[^/]+/)?[^/]+")


class _Lock(msgspec.Struct):
    workspaces: dict[str, Object] = {}
    packages: dict[str, list[Any]] = {}  # by the names that lead to each, such as `a/b`


def _load(file: TextFile) -> Object:
    lock = jsontext.load_with_comments(file)
    if lock.get("lockfileVersion") not in (0, 1, 2, 3):
        raise unknown_version(file.name, lock.get("lockfileVersion"), "0 to 3")
    return lock


class ParsedBun(ParsedProject):
    manager = "bun"

    def __init__(self, files: Files, path: str) -> None:
        lock = required(files, path, _load)
        super().__init__(files, lock)
        self._lock = shaped(lock.file.name, lock.value, _Lock)
        self.add_workspaces(manifests.workspace_patterns(self.root), self._lock.workspaces)
        self.override_key = (
            "resolutions" if "resolutions" in self.root and "overrides" not in self.root else "overrides"
        )
        holder = self.manifests[""] if self.override_key in self.root else lock
        self._overrides = specs.overrides_by_name(holder.value.get(self.override_key))
        self._overrides_file = holder.file.name

    def catalog_entry(self, slot: str, written: str) -> RangeRule | None:
        name = written.removeprefix("catalog:").strip()
        keys = ("catalogs", name, slot) if name else ("catalog", slot)
        for path in (("workspaces", *keys), keys) if written.startswith("catalog:") else ():
            if value := nested.text(self.root, *path):
                return RangeRule((self.manifests[""].file.name, *path), value)
        return None

    def declarations(self) -> Object:
        """The parts of the lockfile that repeat the manifests, as those are now."""
        workspaces = {}
        for place, manifest in self.manifests.items():
            kept = {
                k: v for k, v in self._lock.workspaces.get(place, manifest.value).items() if k not in specs.SECTIONS
            }
            workspaces[place] = kept | {key: manifest.value[key] for key in specs.SECTIONS if manifest.value.get(key)}
        found = {key: nested.at(self.root, "workspaces", key) or self.root.get(key) for key in ("catalog", "catalogs")}
        found |= {"workspaces": workspaces, "overrides": self.root.get(self.override_key)}
        return {key: value for key, value in found.items() if value}

    def entries_by_location(self) -> dict[str, list[Any]]:
        found = {place: [f"{self.local(place).name}@workspace:{place}"] for place in self.workspaces}
        return found | {entry[0]: entry for entry in reversed(self._lock.packages.values())}

    def downloads(self) -> Iterator[Download]:
        for entry in self._lock.packages.values():
            if len(entry) == 4 and semver.parse((pin := Pin(*specs.split_name(entry[0]))).version):
                yield Download(pin, str(entry[1]), str(entry[3]))

    def addresses(self) -> Iterator[str]:
        names = (entry[0] for entry in self._lock.packages.values())
        return (address for name in names if (address := specs.split_name(name)[1]).startswith("git+"))

    def rule_for(self, parent: Package, slot: str, written: str) -> RangeRule | None:
        for rule in self._overrides.get(slot, ()):
            *above, (_, versions) = rule.selectors
            if (not above or above[-1][0] == parent.name) and (not versions or semver.intersects(versions, written)):
                return RangeRule((self._overrides_file, self.override_key, *rule.path), rule.value)
        return None

    def graph(self, describe: Describe) -> tuple[dict[str, Package], list[Edge], list[Unchecked]]:
        packages = {location: self.local(location) for location in ("", *self._lock.workspaces, *self.manifests)}
        needs = self._lock.workspaces | {at: manifest.value for at, manifest in self.manifests.items()}
        owners = [(package, package.name if at else "", needs.get(at, {})) for at, package in packages.items()]
        located, unchecked, patched = {}, [], manifests.table(self.lock.value, "patchedDependencies")
        for key, entry in self._lock.packages.items():
            if not entry or not isinstance(entry[0], str):
                raise malformed(self.lock.file.name, f"{key} names no package")
            name, address = specs.split_name(entry[0])
            if address.startswith("workspace:"):
                package = self.local(address.removeprefix("workspace:"))
            elif semver.parse(address):
                package = from_registry(Pin(name, address), describe, frozen=PATCHED if entry[0] in patched else None)
            elif address.startswith(("file:", "link:", "root:")) and not address.endswith(("gz", ".tar")):
                package = Package(entry[0], name, "", "local")
            else:
                package = Package(entry[0], name, "", "other")
                origin = f"file:{address}" if address.startswith((".", "/")) else address
                unchecked.append(Unchecked(self.lock.file.name, name, manifests.elsewhere(origin)))
            located[key] = packages.setdefault(package.location, package).location
            owners += [(package, key, about) for about in entry if isinstance(about, dict)]
        edges = []
        for package, key, about in owners:
            steps = _NAME.findall(key)[:100]
            for slot, kind, written in manifests.requirements(about, local=package.source == "local"):
                places = ("/".join([*steps[:depth], slot]) for depth in range(len(steps), -1, -1))
                child = next((located[place] for place in places if place in located), None)
                edges.append(self.edge(package, child, slot, kind, written))
        return packages, edges, unchecked

    def lines(self) -> Lines:
        found: Lines = {}
        for path, line in jsontext.key_lines(jsontext.without_comments(self.lock.file.text)):
            if len(path) == 2 and path[0] == "packages" and (entry := self._lock.packages.get(path[1])):
                found.setdefault((self.lock.file.name, Pin(*specs.split_name(entry[0]))), line)
        return found

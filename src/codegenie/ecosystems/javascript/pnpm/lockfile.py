"""The layouts of pnpm-lock.yaml, and the keys by which it names packages."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from codegenie.ecosystems.documents import malformed, shaped, unknown_version
from codegenie.ecosystems.model import Pin
from codegenie.text import yamltext
from codegenie.text.jsontext import Object
from codegenie.text.textfile import TextFile

_NAME = r"((?:@[^/@]+/)?[^/@]+)"
_KEYS = {
    5: re.compile(rf"[^/]*(?:/[^/@]+)*?/{_NAME}/(\d+\.\d+\.\d+[^/_]*)(?:_.*)?"),  # /name/1.0.0_peer@2.0.0
    6: re.compile(rf"[^/]*(?:/[^/@]+)*?/{_NAME}@(\d+\.\d+\.\d+[^/(]*)(?:\(.*)?"),  # /name@1.0.0(peer@2.0.0)
    9: re.compile(rf"{_NAME}@(\d+\.\d+\.\d+[^/(]*)(?:\(.*)?"),  # name@1.0.0(peer@2.0.0)
}


class Reference(msgspec.Struct):
    version: str
    specifier: str = ""


class Importer(msgspec.Struct, rename="camel", kw_only=True):
    specifiers: dict[str, str] = {}
    dependencies: dict[str, str | Reference] = {}
    dev_dependencies: dict[str, str | Reference] = {}
    optional_dependencies: dict[str, str | Reference] = {}
    package_manager_dependencies: dict[str, str | Reference] = {}
    config_dependencies: dict[str, str | Reference] = {}

    def references(self) -> Iterator[tuple[str, str, Reference]]:
        """The slot, kind and reference of each dependency. Version 5 has the specifiers in a table of their own."""
        tools = self.dev_dependencies | self.package_manager_dependencies | self.config_dependencies
        for kind, section in (("prod", self.dependencies), ("optional", self.optional_dependencies), ("dev", tools)):
            for slot, found in section.items():
                yield slot, kind, Reference(found, self.specifiers.get(slot, "")) if isinstance(found, str) else found


class LockEntry(msgspec.Struct, rename="camel"):
    name: str = ""
    version: str = ""
    resolution: dict[str, Any] = {}
    engines: dict[str, Any] | list[Any] = {}
    optional: bool = False
    patched: bool = False
    bundled_dependencies: list[str] | str = []
    dependencies: dict[str, str] = {}
    optional_dependencies: dict[str, str] = {}
    peer_dependencies: dict[str, str] = {}


class Lock(Importer, rename="camel", kw_only=True):
    """One document of the lockfile. Before version 9, a project with no workspaces is its own importer."""

    lockfile_version: str
    importers: dict[str, Importer] = {}
    packages: dict[str, LockEntry] = {}
    snapshots: dict[str, LockEntry] = {}

    @property
    def major(self) -> int:
        return int(self.lockfile_version.partition(".")[0])

    @property
    def copies(self) -> dict[str, LockEntry]:
        return self.snapshots if self.major == 9 else self.packages

    def pin(self, key: str) -> Pin | None:
        """The release that a key names. None if it does not come from a registry."""
        match = _KEYS[self.major].fullmatch(key)
        return Pin(match[1], match[2]) if match and not key.startswith("file:") else None

    def about(self, key: str) -> LockEntry:
        """The entry that describes a key's release. Version 9 keeps that apart from the snapshots of its copies."""
        return self.packages.get(key.partition("(")[0] if self.major == 9 else key) or LockEntry()

    def key(self, slot: str, reference: str) -> str:
        """The key for a reference, which is a version with its peers or, for an alias or a download, a whole key."""
        if self.major == 9:
            return reference if reference in self.snapshots else f"{slot}@{reference}"
        return reference if reference in self.packages else f"/{slot}{'/' if self.major == 5 else '@'}{reference}"


def load(file: TextFile) -> Object:
    """Parses every document. pnpm may list its own binaries in a first one, and the project's is the last."""
    locks = []
    for document in yamltext.load_all(file):
        version = document.get("lockfileVersion")
        if not re.fullmatch(r"[569](\.\d+)?(-inlineSpecifiers)?", str(version)):
            raise unknown_version(file.name, version, "5, 6 and 9")
        locks.append(shaped(file.name, document, Lock))
    if not locks:
        raise malformed(file.name, "it is empty")
    return {"documents": locks}

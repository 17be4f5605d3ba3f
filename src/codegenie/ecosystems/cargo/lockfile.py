"""Reads Cargo.lock in each of its versions, and gives a new one the version that the user's had."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import msgspec

from codegenie.ecosystems import documents
from codegenie.ecosystems.cargo import semver
from codegenie.ecosystems.model import Lines, Pin
from codegenie.text import nested, tomltext
from codegenie.text.textfile import TextFile

DEFAULT_SOURCE = "registry+https://github.com/rust-lang/crates.io-index"
"""How every lockfile names Cargo's default registry, whichever mirror served it."""

_REFERENCE = re.compile(r"(\S+)(?: (\S+))?(?: \((.+)\))?")


class Entry(msgspec.Struct, frozen=True):
    name: str
    version: str
    source: str = ""  # empty for a package in a folder
    checksum: str = ""
    dependencies: tuple[str, ...] = ()
    replace: str = ""  # the entry that `[replace]` puts in its place

    @property
    def pin(self) -> Pin:
        return Pin(self.name, self.version)

    @property
    def is_from_registry(self) -> bool:
        return self.source.startswith(("registry+", "sparse+"))

    @property
    def reference(self) -> str:
        """How version 1 refers to it. That leaves out a git source's commit."""
        return f"{self.name} {self.version}" + (f" ({self.source.partition('#')[0]})" if self.source else "")


class _Patches(msgspec.Struct):
    unused: list[Entry] = []


class _Content(msgspec.Struct):
    package: list[Entry] = []
    root: Entry | None = None  # before Rust 1.22
    patch: _Patches = msgspec.field(default_factory=_Patches)


@dataclass(frozen=True)
class Lockfile:
    file: TextFile
    version: int
    entries: list[Entry]
    unused_patches: list[Entry]

    @cached_property
    def named(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self.entries:
            found[entry.name].append(entry)
        return dict(found)

    def find(self, reference: str) -> Entry:
        """From version 2 on, a reference has only as much of name, version and source as tells entries apart."""
        name, version, source = match.groups() if (match := _REFERENCE.fullmatch(reference)) else ("", None, None)
        found = [
            entry
            for entry in self.named.get(name, ())
            if version in (None, entry.version)
            and (source is None or source.partition("#")[0] == entry.source.partition("#")[0])
        ]
        found = found if len(found) == 1 else [entry for entry in found if not entry.source]
        if len(found) != 1:
            raise documents.malformed(self.file.name, f"it has no single entry for {reference}")
        return found[0]

    def children(self, entry: Entry) -> list[Entry]:
        found = map(self.find, entry.dependencies)
        return [self.find(child.replace) if child.replace else child for child in found]

    def lines(self) -> Lines:
        found: Lines = {}
        name, start = "", 0
        for number, line in enumerate(self.file.text.split("\n"), 1):
            if match := re.match(r"""\s*(name|version)\s*=\s*["']([^"']*)""", line):
                if match[1] == "name":
                    name, start = match[2], number
                elif name:
                    found.setdefault((self.file.name, Pin(name, match[2])), start)
        return found


def parse(file: TextFile) -> Lockfile:
    with documents.blaming(file.name):
        value = tomltext.load(file)
    if value.get("version", 3) not in (1, 2, 3, 4):
        raise documents.unknown_version(file.name, repr(value["version"]), "1 to 4")
    content = documents.shaped(file.name, value, _Content)
    entries = [content.root, *content.package] if content.root else content.package
    if not entries:
        raise documents.malformed(file.name, "it lists no package, not even the project's own")
    if odd := next((entry for entry in entries if semver.parse(entry.version) is None), None):
        raise documents.malformed(file.name, f"{odd.name} has the version {odd.version!r}")
    # Versions 1 and 2 have no number. The first keeps its checksums apart, and spells out each reference.
    sums = {key: value for key, value in nested.table(value, "metadata").items() if key.startswith("checksum ")}
    references = [reference for entry in entries for reference in entry.dependencies]
    is_first = sums or (references and all(" " in each for each in references) and not any(e.checksum for e in entries))
    if sums:
        entries = [
            msgspec.structs.replace(entry, checksum=nested.text(sums, f"checksum {entry.reference}"))
            for entry in entries
        ]
    return Lockfile(file, value.get("version", 1 if is_first else 2), entries, content.patch.unused)


def in_version_of(original: Lockfile, written: Lockfile) -> str:
    """Cargo moves a lockfile that it changes to its newest version, which the project's older Cargo may not read."""
    text = written.file.text
    if written.version == original.version:
        return text
    # Version 4 escapes the names of git's branches and tags, and version 3 names the default branch in another way.
    before = {(entry.pin, entry.source.partition("#")[2]): entry.source for entry in original.entries}
    for entry in (each for each in written.entries if each.source.startswith("git+")):
        source = before.get((entry.pin, entry.source.partition("#")[2]), entry.source)
        text = text.replace(f'"{entry.source}"', f'"{source}"')
        text = text.replace(f"({entry.source.partition('#')[0]})", f"({source.partition('#')[0]})")
    number = f"version = {original.version}\n\n" if original.version > 2 else ""
    text = re.sub(r"(?m)^version = \d+\n\n?", number, text, count=1)
    return _as_version_1(parse(TextFile(written.file.name, text))) if original.version == 1 else text


def _as_version_1(lock: Lockfile) -> str:
    text = re.sub(r"(?m)^checksum = .*\n", "", lock.file.text)
    text = re.sub(r'(?m)^( |replace = )"(.+)"', lambda found: f'{found[1]}"{lock.find(found[2]).reference}"', text)
    sums = (f'"checksum {e.reference}" = "{e.checksum or "<none>"}"\n' for e in lock.entries if e.source)
    heading = "" if "\n[metadata]\n" in text else "\n[metadata]\n"
    return text.rstrip("\n") + "\n" + heading + "".join(sorted(sums))

"""A project that consists of requirements files."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pip.lines import Requirements
from codegenie.ecosystems.python.source import LockedPackage, ParsedProject, first_match
from codegenie.repo.files import Files, Unchecked


@dataclass
class ParsedPip(ParsedProject):
    # The roots and the files that they require, production's first, each with all that it includes.
    reaches: dict[str, set[str]] = field(default_factory=dict)
    parsed: dict[str, Requirements] = field(default_factory=dict)
    inputs: frozenset[str] = frozenset()  # the parsed files that pip-compile reads, and that pin nothing
    not_from_an_index: frozenset[str] = frozenset()  # the project itself, and what comes from git, a URL or a folder
    own_extras: Sequence[Need] = ()  # where one of the project's extras or groups asks for others

    @property
    def asked(self) -> list[Need]:
        """The project's own ranges."""
        return list(self.entries[0].needs or ())

    def python_hints(self, files: Files) -> Iterator[str]:
        yield from super().python_hints(files)
        yield from re.findall(r"(?:with [Pp]ython |--python-version[= ])(3\.\d+)", self.documents[0].text[:2000])
        yield from first_match(files, posixpath.join(self.folder, "runtime.txt"), r"3\.\d+")

    def is_whole(self, path: str) -> bool:
        """Whether a file is known to pin all that its pins need."""
        return path in self.parsed and self.parsed[path].whole

    def open_holders(self, entry: LockedPackage) -> list[str]:
        """The files that pin a package, and may not pin what it needs."""
        installing = [path for path in entry.files if path in self.reaches] or entry.files
        return [path for path in installing if entry.source == "registry" and not self.is_whole(path)]

    @property
    def partial(self) -> list[str]:
        return sorted({path for entry in self.entries for path in self.open_holders(entry)})

    @property
    def needs_the_index(self) -> bool:
        pinned = {entry.name for entry in self.entries}
        return bool(self.partial) or any(need.kind != "peer" and need.name not in pinned for need in self.asked)

    def unconfirmed(self, paths: list[str], why: str) -> Inventory:
        """The graph of the pins alone. It reports each of `paths` as not checked, in a sentence that `why` ends."""
        found = self.inventory()
        gaps = [Unchecked(path, None, f"what it leaves unpinned {why}") for path in paths]
        return replace(found, unchecked=(*found.unchecked, *gaps))

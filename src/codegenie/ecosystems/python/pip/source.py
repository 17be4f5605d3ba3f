"""A project that consists of requirements files."""

from dataclasses import dataclass, field, replace

from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pip.lines import Requirements
from codegenie.ecosystems.python.source import LockedPackage, ParsedProject
from codegenie.repo.unchecked import Unchecked


@dataclass
class ParsedPip(ParsedProject):
    roots: list[str] = field(default_factory=list)  # the files to install
    required: list[str] = field(default_factory=list)  # those and what they include, but for constraints
    reaches: dict[str, set[str]] = field(default_factory=dict)  # each required file, with all that it includes
    parsed: dict[str, Requirements] = field(default_factory=dict)
    inputs: frozenset[str] = frozenset()  # those among them that pip-compile reads, and that pin nothing
    not_from_an_index: frozenset[str] = frozenset()  # the project itself, and what comes from git, a URL or a folder

    @property
    def asked(self) -> list[Need]:
        """The project's own ranges."""
        return list(self.entries[0].needs or ())

    def is_whole(self, path: str) -> bool:
        """Whether a file is known to pin all that its pins need."""
        return path in self.parsed and self.parsed[path].whole

    def open_holders(self, entry: LockedPackage) -> list[str]:
        """The files that pin a package, and may not pin what it needs."""
        installing = [path for path in entry.files if path in self.required] or entry.files
        return [path for path in installing if entry.source == "registry" and not self.is_whole(path)]

    @property
    def partial(self) -> list[str]:
        return sorted({path for entry in self.entries for path in self.open_holders(entry)})

    @property
    def needs_the_index(self) -> bool:
        pinned = {entry.name for entry in self.entries}
        return bool(self.partial) or any(need.kind != "peer" and need.name not in pinned for need in self.asked)

    def unconfirmed(self, paths: list[str], why: str) -> Inventory:
        """The pins alone. `why` ends a sentence about what these files leave unpinned."""
        found = self.inventory()
        gaps = [Unchecked(path, None, f"what it leaves unpinned {why}") for path in paths]
        return replace(found, unchecked=(*found.unchecked, *gaps))

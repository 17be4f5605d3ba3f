"""The records that describe a language's ecosystem and its package managers.

Every command imports these records, so their functions import the code behind them only when they are called.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.logs import LogPatterns
from codegenie.ecosystems.lookups import Lookups
from codegenie.ecosystems.model import Inventory, Method
from codegenie.ecosystems.versions import Scheme
from codegenie.repo.files import Files
from codegenie.repo.unchecked import Unchecked

if TYPE_CHECKING:
    from codegenie.ecosystems.layout import Layout
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project
    from codegenie.ecosystems.workarea import WorkArea
    from codegenie.sandbox.access import Access

Inventories = Iterator[Inventory | Unchecked]
"""An inventory for each project, and an Unchecked for each file that cannot be read."""


class Claimed(msgspec.Struct, frozen=True):
    """The files of a repository that one manager is asked to read."""

    files: Files
    paths: Sequence[str]
    lookups: Lookups | None  # None if no registry may be asked

    def each(self, read: Callable[[Files, str], Inventory | None]) -> Inventories:
        """Reads each path as a project of its own."""
        for path in self.paths:
            try:
                if inventory := read(self.files, path):
                    yield inventory
            except Unreadable as error:
                yield error.unchecked


class Manager(msgspec.Struct, frozen=True):
    """A package manager. One that `scan` reads and `fix` cannot edit has no `methods` and no `open_project`."""

    name: str
    files: str  # a regular expression for the end of the paths that it claims
    read: Callable[[Claimed], Inventories]
    methods: frozenset[Method] = frozenset()
    open_project: "Callable[[WorkArea, Inventory], Project] | None" = None
    told_its_files: bool = False  # its files have no fixed name or place, so an install must name them

    def claims(self, path: str) -> bool:
        return bool(re.search(rf"(?:^|/)(?:{self.files})$", path))


class Ecosystem(msgspec.Struct, frozen=True, kw_only=True):
    """All that differs from one language to the next."""

    # Names and versions
    name: str  # as OSV spells it
    purl_type: str
    language: str  # as `recipes.syntax` spells it
    runtime: str  # the name of the program that runs the code, such as Node
    engines_field: str  # the manifest's field that says which versions of the runtime a package needs
    normalise: Callable[[str], str]  # gives the one spelling by which a package's names are compared
    one_spelling: bool = False  # `normalise` changes no name, so advisories need no search for other spellings
    load_scheme: Callable[[], Scheme]

    # Finding projects
    managers: tuple[Manager, ...]
    manifests: tuple[str, ...]  # the names of the files that declare dependencies, and so need a lockfile
    why_unlocked: Callable[[Files, str], str | None]  # what to report of a manifest with no lockfile, if anything
    project_files: tuple[str, ...]  # the names of the files that mark a project's root folder
    load_profile: "Callable[[], LanguageProfile]"  # what `gather` and the queries know about the language

    # Fixing and repairing
    load_layout: "Callable[[], Layout]"  # which of a project's files a repair may edit
    # The range of each dependency in a manifest's bytes, if upgrades can be told from that where there is no lockfile.
    declared_ranges: Callable[[bytes | None], Mapping[str, str]] | None = None
    logs: LogPatterns
    runtime_advice: str  # what a user can do about a release that needs a later runtime than the project's
    generated_folders: tuple[str, ...]  # the names of the folders that installing and running leave in a project
    runtime_access: "Callable[[], Access]"  # this machine's runtime, for an agent or an image build
    registry_access: "Callable[[], Access]"  # the user's registries for them, with no credentials

    # The checks of `doctor`, by name. Each describes what it found, or raises a UserError.
    toolchain_checks: Mapping[str, Callable[[], str]]
    registry_checks: Mapping[str, Callable[[], str]] = {}

    @property
    def scheme(self) -> Scheme:
        return self.load_scheme()

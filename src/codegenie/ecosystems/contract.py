"""The records that describe a language's ecosystem and its package managers.

Every command imports these records, so their functions import the code behind them only when they are called.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import msgspec

from codegenie.config import SandboxSettings
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.fixtures import is_fixture
from codegenie.ecosystems.model import Inventory, Method, Pin, Scheme
from codegenie.repo.files import Files, Unchecked

if TYPE_CHECKING:
    from codegenie.ecosystems.commands import CommandRules
    from codegenie.ecosystems.layout import Layout
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project, WorkArea
    from codegenie.ecosystems.runtimes import Runtimes
    from codegenie.sandbox.grants import Grants
    from codegenie.sandbox.job import Access

Inventories = Iterator[Inventory | Unchecked]
"""An inventory for each project, and an Unchecked for each file that cannot be read."""

Checks = dict[str, Callable[[], str]]
"""Checks of `doctor`, by name. Each describes what it found, or raises a UserError."""

Recognised = Literal["lockfile", "manifest", "not read"]
"""What a file is by its content: one to read, one that needs a lockfile, or one in a form that no manager reads."""

_LIST_LIFETIME = timedelta(minutes=10)
"""How long a scan trusts a list of releases that it has fetched."""


class Lookups(msgspec.Struct, frozen=True, dict=True):
    """What a scan may ask of the user's registries."""

    root: Path  # the folder that is scanned
    allowed: SandboxSettings  # the variables, hosts and folders that the user allows besides their own registries
    fresh_since: datetime  # a list of releases that was fetched before this is fetched again
    offline: bool = False

    @cached_property
    def grants(self) -> "Grants":
        from codegenie.sandbox.grants import Grants  # few scans need it, and it is slow to import

        return Grants.parse(self.allowed)

    @classmethod
    def for_scan(
        cls,
        root: Path,
        user: SandboxSettings,
        now: datetime,
        offline: bool,
        env: tuple[str, ...] = (),
        hosts: tuple[str, ...] = (),
    ) -> "Lookups":
        """Leaves out the variables that the user's settings name but are not set, since a scan starts no sandbox."""
        known = tuple(text for text in user.env if "=" in text or text in os.environ)
        allowed = SandboxSettings(env=known + env, registry_hosts=user.registry_hosts + user.allow_hosts + hosts)
        return cls(root.resolve(), allowed, now - _LIST_LIFETIME, offline)


class Claimed(msgspec.Struct, frozen=True):
    """The files of a repository that one manager is asked to read."""

    files: Files
    paths: Sequence[str]
    lookups: Lookups | None  # None if no registry may be asked

    def lookups_for(self, path: str) -> Lookups | None:
        """No registry is asked about a test's fixture."""
        return None if is_fixture(path) else self.lookups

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
    looks_for: tuple[str, ...] = ()  # the files that it reads beside its own, unless the user has excluded them
    follows: bool = False  # its projects' `mend` brings them in step with a shared file that another has changed

    def claims(self, path: str) -> bool:
        return bool(re.search(rf"(?:^|/)(?:{self.files})$", path))


class LogPatterns(msgspec.Struct, frozen=True):
    """How a language's tools mark the parts of a log. Each is a regular expression, searched for in one line."""

    prefix: str = ""  # what a package manager puts before each line of a program that it runs
    noise: str = ""  # lines that never explain a failure
    failures_heading: str = ""  # where a test runner starts its list of failures
    failed_test: str = ""
    marked_cause: str = ""  # the line that a test runner itself marks as the cause
    compile_error: str = ""
    install_error: str = ""
    fatal: str = ""  # the runtime's own crash
    # Signs of the wrong runtime, each with the nearest version that would do. With none, the sign's group has it.
    needs_older: tuple[tuple[str, str], ...] = ()
    needs_newer: tuple[tuple[str, str], ...] = ()
    outgrown: tuple[tuple[str, str], ...] = ()  # signs that a package is too new for a tool, each with the tool's name


class Flaw(NamedTuple):
    """One vulnerability of one release, with the code that has it."""

    pin: Pin
    id: str
    symbols: tuple[tuple[str, tuple[str, ...]], ...]  # by import path, where none stands for all. Empty if not known
    systems: frozenset[str] = frozenset()  # the operating systems that some of that code is limited to


Reached = Mapping[Flaw, tuple[str, ...]]
"""The calls that lead from a project's code to each flaw, or none. A flaw of which that is not known is left out."""


class Machine(Protocol):
    """A module that describes this machine's runtime and the user's registries for a language."""

    TOOLCHAIN_CHECKS: Checks
    REGISTRY_CHECKS: Checks

    def runtime_access(self) -> "Access":
        """What an agent or an image build needs in order to use the runtime."""

    def registry_access(self) -> "Access":
        """The user's registries for an agent or an image build, with no credentials."""


def _nothing_editable() -> "Layout":
    from codegenie.ecosystems.layout import NothingEditable

    return NothingEditable()


class Ecosystem(msgspec.Struct, frozen=True, kw_only=True):
    """All that differs from one language to the next."""

    # Names and versions
    name: str  # as OSV spells it
    purl_type: str
    group_mark: str = ""  # what stands between the group of a name and the rest, which people often use alone
    purl_version: Callable[[Pin], str] = lambda pin: pin.version  # as a package URL spells it
    language: str | None = None  # as `recipes.languages` spells it, if its code is parsed for uses and repairs
    always_synced: bool = False  # its advisories are synced also before any project is known to need them
    runtime: str  # the name of the program that runs the code, such as Node
    engines_field: str  # the manifest's field that says which versions of the runtime a package needs
    normalise: Callable[[str], str]  # gives the one spelling by which a package's names are compared
    one_spelling: bool = False  # `normalise` changes no name but these, so advisories need no search for spellings
    other_names: Mapping[str, Sequence[str]] = {}  # for a package, further names under which its flaws are filed
    load_scheme: Callable[[], Scheme]
    confusable: Callable[[str], Sequence[str]] = lambda name: ()  # names that a person who types this one may mean

    # Finding projects
    managers: tuple[Manager, ...]
    manifests: tuple[str, ...]  # the names of the files that declare dependencies, and so need a lockfile
    # Judges a file by its path and text. A "lockfile" goes to the managers that are `told_its_files`.
    recognise: Callable[[str, str], Recognised | None]
    why_unlocked: Callable[[Files, str], str | None]  # what to report of a manifest with no lockfile, if anything
    # Reads the manifests that no lockfile covers, as a fresh install would resolve them.
    read_unlocked: Callable[[Claimed], Inventories] | None = None
    # Finds the folders of vendored packages that some project here answers for.
    find_copies: Callable[[Files], Iterable[str]] = lambda files: ()
    project_files: tuple[str, ...]  # the names of the files that mark a project's root folder
    load_profile: "Callable[[], LanguageProfile]"  # what `gather` and the queries know about the language
    # Follows a project's calls, where advisories name the vulnerable symbols. Raises Unavailable.
    find_calls: Callable[[Lookups, Inventory, Sequence[Flaw]], Reached] | None = None

    # Fixing and repairing
    load_layout: "Callable[[], Layout]" = _nothing_editable  # which of a project's files a repair may edit
    # The range of each dependency in a manifest's bytes, if upgrades can be told from that where there is no lockfile.
    declared_ranges: Callable[[bytes | None], Mapping[str, str]] | None = None
    typed_by: Callable[[str], Sequence[str]] = lambda name: ()  # the packages that declare or check a package's types
    logs: LogPatterns
    generated_folders: tuple[str, ...]  # the names of the folders that installing and running leave in a project
    load_machine: Callable[[], Machine]
    load_commands: "Callable[[], CommandRules]"  # what the commands of a CI job are for
    load_runtimes: "Callable[[], Runtimes]"

    @property
    def scheme(self) -> Scheme:
        return self.load_scheme()

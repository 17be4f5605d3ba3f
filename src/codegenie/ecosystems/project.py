"""What `fix` needs from a package manager: a registry, a resolver and a runner."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar

from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Release
from codegenie.sandbox.job import Run, View

Follow = Callable[[str, str, str | None, bool], str | None]
"""Chooses a version, given a name, a range, the version there now, and whether it is in production."""


@dataclass(frozen=True, eq=False)
class Tree:
    """One state of a project. A resolver may hand out a subclass that remembers more."""

    files: Mapping[str, bytes]  # the lockfile and manifests, in the user's own form
    inventory: Inventory


@dataclass(frozen=True)
class Installed:
    """The packages on disk, as their own manifests describe them, keyed like the inventory's packages."""

    pins: Mapping[str, Pin]
    folders: Mapping[str, str]  # from the project to each copy, with its key in `pins`
    has_scripts: bool = False


class AgeLimit(NamedTuple):
    """A limit on how new a release may be: those published after `cutoff` are not taken."""

    cutoff: datetime
    setting: str  # where it comes from, for the report
    exempts: Callable[[Pin], bool] = lambda pin: False


class Bundling(NamedTuple):
    """How a project makes the build output that it may have committed."""

    build: str | None = None
    bundler: str | None = None  # follows the build, and is part of no gate
    entries: Sequence[str] = ()  # committed files that run with packages bundled in, which the commands should write
    made: Sequence[str] = ()  # committed files that the bundler is likely to write
    embedded: Mapping[str, Collection[str]] = {}  # the packages in each bundle that labels its modules
    installed: Sequence[str] = ()  # committed files that name the installed packages, and that an install writes
    copies: Mapping[str, str] = {}  # the packages whose installed copy is committed, each with its folder
    suffixes: tuple[str, ...] = ()  # the endings of the files that a bundler writes


class Registry(Protocol):
    """Lists a package's releases. Both methods raise Refused if the registry will not describe the package."""

    def newer(self, pin: Pin) -> list[Release]:
        """The stable releases after this one, lowest first."""

    def matching(self, name: str, spec: str) -> list[Release]:
        """The releases in a range, lowest first."""


State = TypeVar("State", bound=Tree)


class Resolver(Protocol[State]):
    """Changes a project's manifests and lockfile, leaving the last word to its package manager."""

    @property
    def original_files(self) -> Mapping[str, bytes]: ...

    def untouched(self) -> State:
        """The project as committed, with all that the registry can add to its graph."""

    def apply(
        self, tree: State, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> State:
        """The tree with these changes. Raises Refused if the manager refuses. A parent's bump precedes its child's."""

    def reread(self, tree: State) -> Inventory:
        """What a scan finds in the bytes that would be committed."""

    def raise_range(self, tree: State, edge: Edge, version: str) -> list[Edit]:
        """The edits that make one of the project's own manifests ask for `version`. Empty if there are none."""

    def override(self, tree: State, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """The edits that force `version` on a dependent that does not accept it. Empty if there are none."""


class Runner(Protocol):
    """Installs a project and runs its checks, in the sandbox."""

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        """Installs exactly what is locked, and names the command. Unless `fresh`, what is in place may be kept."""

    def installed(self, inventory: Inventory) -> Installed: ...

    def scripts_command(self, installed: Installed) -> str | None:
        """The command that runs the install scripts which `install` left out."""

    def test_command(self) -> str | None: ...

    def build_command(self, test_command: str | None) -> str | None: ...

    def bundling(self) -> Bundling: ...

    def run(self, view: View, command: str) -> Run: ...

    def run_tests(self, view: View, command: str, installed: Installed) -> tuple[Run, frozenset[Pin] | None]:
        """Runs the tests, and gives the packages that they loaded, or None if no process could be watched."""

    def load_failures(self, view: View, locations: Collection[str], installed: Installed) -> dict[str, str]:
        """Loads the package at each location, and gives the error of each that fails."""

    def describe_command(self, request: str) -> str:
        """The command that runs the ecosystem's `describe` script, which says what the installed packages offer."""

    def modules(self, name: str, installed: Installed) -> set[str]:
        """The top-level names by which code imports a package."""

    def hints(self, run: Run) -> list[str]:
        """Likely causes of a failed run."""

    def notes(self, own_tests: bool, overridden: bool) -> list[str]:
        """What the report should add, given whether `test_command` was used and overrides were written."""


@dataclass(frozen=True)
class Project:
    registry: Registry
    resolver: Resolver[Any]
    runner: Runner
    runtime: str  # the version of Node or Python that the tests run on
    published: Collection[str] = ()  # the locations of its own packages that others can install
    age_limits: Sequence[AgeLimit] = ()  # from the manager's own settings

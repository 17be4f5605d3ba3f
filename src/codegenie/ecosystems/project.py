"""What `fix` gives a package manager, a work area, and what it needs back: a registry, a resolver and a runner."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.hints import failure_hints
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused, Release
from codegenie.ecosystems.results import Observed, Watch
from codegenie.ecosystems.runtimes import Wanted
from codegenie.errors import Unavailable
from codegenie.repo.files import Files
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put, read_left_behind
from codegenie.text import textfile
from codegenie.text.textfile import TextFile

Follow = Callable[[str, str, str | None, bool], str | None]
"""Chooses a version, given a name, a range, the version there now, and whether it is in production."""

Ask = Callable[[str], Run | None]
"""Runs a command where a tree is installed. None if it does not install."""


@dataclass(frozen=True)
class WorkArea:
    """Where one project is fixed. `files` are those at `prefix` in `checkout`."""

    box: Sandbox
    grants: Grants
    files: Files
    checkout: Path
    prefix: str
    origin: Path  # the user's repository
    now: datetime
    cutoff: datetime  # releases after it are never chosen
    shared: Collection[str]  # files to leave alone, because another lockfile or repository also covers them
    closing: ExitStack
    say: Callable[[str], None]
    runtime: Wanted
    channel: Channel  # gives the runtimes that the machine lacks
    installs: Sequence[str] = ()  # the commands with which the project's own test job installs packages
    # If set, today's releases have failed. The runner installs what no file pins as of this date, apart from what a
    # change asks for, and marks the result `Installed.dated`. Inventories stay those of a fresh install.
    unpinned_as_of: datetime | None = None
    git_forges: Sequence[str] = ()  # where `gitdeps` may fetch from

    def place(self, path: str) -> str:
        """Turns a path in `files` into one from the top of the checkout."""
        return posixpath.join(self.prefix, path).rstrip("/")

    def write(self, tree: Path, name: str, data: bytes) -> None:
        """Writes a file into a copy of the repository, as UTF-8, which is all that some managers read."""
        put(tree, self.place(name), textfile.decode(name, data).readable.encode())

    def check_out(self, files: Mapping[str, bytes]) -> None:
        """Writes files into the scratch checkout."""
        for name, data in files.items():
            self.write(self.checkout, name, data)

    def copy(self, tree: Path, names: Iterable[str]) -> None:
        """Copies these files from the checkout into `tree`, passing over those that are missing or lie outside it."""
        for name in names:
            relative = posixpath.normpath(self.place(name))
            path = Path(os.path.realpath(self.checkout / relative.replace("\0", "")))
            if path.is_relative_to(self.checkout) and not relative.startswith(("../", "/")) and os.path.isfile(path):  # noqa: PTH113 (never raises)
                put(tree, relative, path.read_bytes())

    def cache(self, name: str, runs_code: bool) -> Path:
        """A download cache's folder. If the repository's code can write to it, it serves that repository alone."""
        return cache_folder(f"{name}-{hashlib.sha256(bytes(self.origin)).hexdigest()[:16]}" if runs_code else name)

    def relocked(self, view: View, lockfile: str, run: Run) -> TextFile:
        """The lockfile that a manager left in a copy of the repository. Raises Refused if it failed."""
        written = read_left_behind(view.tree / self.place(lockfile), textfile.MAX_BYTES)
        if not run.ok or written is None:
            raise self.refusal(run)
        return textfile.decode(lockfile, written)

    def refusal(self, run: Run) -> Refused:
        hints = failure_hints(self.grants, run, self.box.isolated) if run.denied or run.stopped else []
        return Refused("\n".join([*hints, run.output.strip()]))


@dataclass(frozen=True, eq=False)
class Tree:
    """One state of a project. A resolver may hand out a subclass that remembers more."""

    files: Mapping[str, bytes]  # the lockfile and manifests, in the user's own form
    inventory: Inventory
    # The committed copies of packages that differ from the commit's in this state. None removes a file.
    vendored: Mapping[str, bytes | None] = field(default_factory=dict, kw_only=True)
    # The releases that those who install the project get, each with the cause, if the resolver can work them out.
    passed_on: Mapping[Pin, str] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Installed:
    """The packages on disk, as their own manifests describe them, keyed like the inventory's packages."""

    pins: Mapping[str, Pin]
    folders: Mapping[str, str]  # from the project to each copy, with its key in `pins`
    has_scripts: bool = False
    dated: bool = False  # unpinned packages are as of the commit's date, and so differ from the inventory's
    unforeseen: Collection[Pin] = ()  # these lie only within packages that the inventory lists as not checked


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


class WorkspaceTest(NamedTuple):
    command: str
    is_plain: bool  # it only starts a test runner, so it adds nothing once the workspace's test files have run


class Mistyped(NamedTuple):
    """A type checker's complaint."""

    file: str
    line: int
    code: int
    message: str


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

    def raise_runtime(self, tree: State, version: str) -> list[Edit]:
        """The edits after which no range that the project declares for its runtime starts below `version`."""


class Runner(Protocol):
    """Installs a project and runs its checks, in the sandbox. The defaults suit a language with no build steps."""

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        """Installs exactly what is locked, and names the command. Unless `fresh`, what is in place may be kept."""

    def frozen_check(self, tree: Tree) -> tuple[str, Run] | None:
        """Asks whether a frozen install accepts the tree, if `install` does not show it. It runs beside the tests."""
        return None

    def installed(self, inventory: Inventory) -> Installed: ...

    def scripts_command(self, installed: Installed) -> str | None:
        """The command that runs the install scripts which `install` left out."""
        return None

    def test_commands(self) -> list[str]:
        """The project's own test command, and then those to try if it gives no passing test."""

    def workspace_tests(self) -> dict[str, WorkspaceTest]:
        """The test command of each workspace that has one, by its folder from the top of the checkout."""
        return {}

    def build_commands(self, test_command: str) -> list[str]:
        """The builds and type checks, in order, apart from those that the test command runs."""
        return []

    def bundling(self) -> Bundling:
        return Bundling()

    def run(self, view: View, command: str) -> Run: ...

    def run_tests(self, view: View, command: str, installed: Installed, watch: Watch) -> Observed: ...

    def load_failures(self, view: View, locations: Collection[str], installed: Installed) -> dict[str, str] | None:
        """Loads the package at each location, and gives the error of each that fails. None if the build does that."""
        return None

    def load_failures_on(
        self, series: str, ask: Ask, inventory: Inventory, locations: Collection[str], installed: Installed
    ) -> dict[str, str]:
        """The same on one series of the runtime, which is fetched if necessary. Raises Unavailable."""
        raise Unavailable("its packages are not loaded apart from the build")

    def describe_command(self, request: str) -> str:
        """The command that runs the ecosystem's `describe` script, which says what the installed packages offer."""
        raise AssertionError("only an ecosystem that has a `language` is asked")

    def modules(self, name: str, installed: Installed) -> set[str]:
        """The top-level names by which code imports a package."""
        return {name}

    def type_errors(self, ask: Ask, files: Collection[str]) -> list[Mistyped]:
        """What the project's own type checker, if it has one, finds in these files, which are named from its folder."""
        return []

    def folder_of(self, location: str, installed: Installed) -> str:
        """Where a package is installed, from the project's folder, if it has a folder to itself."""
        return ""

    def code_in(self, folder: str) -> dict[str, str]:
        """The source files in such a folder, by their paths within it."""
        return {}

    def release_notes(self, pin: Pin) -> str | None:
        """Where a release that has been installed says that its notes are."""
        return None

    def hints(self, run: Run) -> list[str]:
        """Likely causes of a failed run."""

    def notes(self, overridden: bool) -> list[str]:
        """What the report should add, given whether overrides were written."""
        return []


class Mend(NamedTuple):
    """The least that makes a project install. The project is then opened again with it."""

    files: Mapping[str, bytes] = {}  # these get a first commit of their own
    install: str | None = None  # a command that installs what is locked, which is added to `WorkArea.installs`


@dataclass(frozen=True)
class Project:
    registry: Registry
    resolver: Resolver[Any]
    runner: Runner
    runtime: str  # the version of Node or Python that the tests run on
    published: Collection[str] = ()  # the locations of its own packages that others can install
    age_limits: Sequence[AgeLimit] = ()  # from the manager's own settings
    # Given the manager's message when the install fails, or "" when another project has changed a file that the two
    # share. It answers None if it has nothing to mend, and may raise Refused.
    mend: Callable[[str, Follow], Mend | None] = lambda complaint, follow: None

"""What `fix` needs from a package manager, and what it gives one to work with."""

import hashlib
import os
import posixpath
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from codegenie import config
from codegenie.ecosystems.model import Bump, Edge, Edit, Inventory, Pin, Refused, Release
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


@dataclass(frozen=True, eq=False)
class Tree:
    """One state of a project. An editor may hand out a subclass that remembers more."""

    files: Mapping[str, bytes]  # the lockfile and manifests, in the user's own form
    inventory: Inventory


@dataclass(frozen=True)
class Installed:
    """What is on disk, by each package's own account, keyed like the inventory's packages."""

    pins: Mapping[str, Pin]
    folders: Mapping[str, str]  # from the project to each copy, with its key in `pins`
    has_scripts: bool = False


class AgeLimit(NamedTuple):
    """Releases after `cutoff` are not taken."""

    cutoff: datetime
    setting: str  # where it comes from, for the report
    exempts: Callable[[Pin], bool] = lambda pin: False


class Bundling(NamedTuple):
    """How a project makes the build output that it may have committed."""

    build: str | None = None
    bundler: str | None = None  # follows the build, and is part of no gate
    entries: Sequence[str] = ()  # committed files that run with packages inside them, and that these should write
    made: Sequence[str] = ()  # committed files that the bundler is likely to write
    embedded: Mapping[str, Collection[str]] = {}  # for those that say so, the packages inside them
    installed: Sequence[str] = ()  # committed files that name the installed packages, and that an install writes


class Registry(Protocol):
    """Both raise Refused if the registry will not describe the package."""

    def newer(self, pin: Pin) -> list[Release]:
        """The stable releases after this one, lowest first."""

    def matching(self, name: str, spec: str) -> list[Release]:
        """The releases in a range, lowest first."""


State = TypeVar("State", bound=Tree)


class Editor(Protocol[State]):
    @property
    def original_files(self) -> Mapping[str, bytes]: ...

    def untouched(self) -> State:
        """The project as committed, with all that the registry can add to its graph."""

    def apply(
        self, tree: State, bumps: Sequence[Bump], edits: Sequence[Edit], follow: Follow, background: bool = False
    ) -> State:
        """Raises Refused if the manager cannot make it. A parent's bump comes before its child's."""

    def reread(self, tree: State) -> Inventory:
        """What a scan finds in the bytes that would be committed."""

    def raise_range(self, tree: State, edge: Edge, version: str) -> list[Edit]:
        """Makes one of the project's own manifests ask for `version`. Empty if it cannot."""

    def override(self, tree: State, edge: Edge, version: str, by_parent: bool) -> list[Edit]:
        """Forces `version` on a dependent that does not accept it. Empty if the manager has no way to."""


class Runner(Protocol):
    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        """A frozen install, and the command that did it. Unless `fresh`, what is in place may be kept."""

    def installed(self, inventory: Inventory) -> Installed: ...

    def scripts_command(self, installed: Installed) -> str | None:
        """Runs the install scripts that `install` left out."""

    def test_command(self) -> str | None: ...

    def build_command(self, test_command: str | None) -> str | None: ...

    def bundling(self) -> Bundling: ...

    def run(self, view: View, command: str) -> Run: ...

    def run_tests(self, view: View, command: str, installed: Installed) -> tuple[Run, frozenset[Pin] | None]:
        """Also gives the packages that the tests loaded, or None if no process could be watched."""

    def load_failures(self, view: View, locations: Collection[str], installed: Installed) -> dict[str, str]:
        """Loads the package at each location, and gives the error of each that fails."""

    def describe_command(self, request: str) -> str:
        """Runs the ecosystem's `describe` script, which says what the installed packages offer."""

    def modules(self, name: str, installed: Installed) -> set[str]:
        """The top-level names by which code imports a package."""

    def hints(self, run: Run) -> list[str]:
        """Likely causes of a failure."""

    def notes(self, own_tests: bool, overridden: bool) -> list[str]:
        """What the report should add, given whether `test_command` was used and overrides were written."""


@dataclass(frozen=True)
class Project:
    registry: Registry
    editor: Editor[Any]
    runner: Runner
    runtime: str  # the version of Node or Python that the tests run on
    published: Collection[str] = ()  # the locations of its own packages that others can install
    age_limits: Sequence[AgeLimit] = ()  # those in the manager's own settings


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
    shared: Collection[str]  # files to leave alone, because another lockfile or repository also answers for them
    closing: ExitStack
    say: Callable[[str], None]

    def place(self, path: str) -> str:
        """From the top of the checkout."""
        return posixpath.join(self.prefix, path).rstrip("/")

    def write(self, tree: Path, name: str, data: bytes) -> None:
        """Into a copy of the repository, as UTF-8, which is all that some managers read."""
        put(tree, self.place(name), textfile.decode(name, data).readable.encode())

    def copy(self, tree: Path, names: Iterable[str]) -> None:
        """Those of these files that the untouched checkout has."""
        for name in names:
            relative = posixpath.normpath(self.place(name))
            path = Path(os.path.realpath(self.checkout / relative.replace("\0", "")))
            if path.is_relative_to(self.checkout) and not relative.startswith(("../", "/")) and os.path.isfile(path):  # noqa: PTH113 (never raises)
                put(tree, relative, path.read_bytes())

    def cache(self, name: str, runs_code: bool) -> Path:
        """A cache that a repository's code can write to serves that repository alone."""
        own = f"-{hashlib.sha256(bytes(self.origin)).hexdigest()[:16]}" * runs_code
        return cache_folder(name + own)

    def relocked(self, view: View, lockfile: str, run: Run) -> TextFile:
        """The lockfile that a manager left in a copy of the repository. Raises Refused if it failed."""
        written = read_left_behind(view.tree / self.place(lockfile), textfile.MAX_BYTES)
        if not run.ok or written is None:
            raise self.refusal(run)
        return textfile.decode(lockfile, written)

    def refusal(self, run: Run) -> Refused:
        hints = self.grants.hints(run, self.box.isolated) if run.denied or run.stopped else []
        return Refused("\n".join([*hints, run.output.strip()]))


def newest_settled(releases: Sequence[Release], cutoff: datetime) -> Release:
    """The release of a tool to fetch. Where the registry gives no times, one that has a successor is the safer."""
    if not any(release.published for release in releases):
        return releases[-2:][0]
    settled = [release for release in releases if release.published and release.published <= cutoff]
    return settled[-1] if settled else releases[0]


def cache_folder(name: str) -> Path:
    folder = config.home() / "cache" / name
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise Unavailable(f"cannot create {folder} ({error.strerror}); set CODEGENIE_HOME") from error
    return folder


def tools_folder() -> Path:
    return cache_folder("tools")


def cached_tool(name: str, fill: Callable[[Path], None]) -> Path:
    """A package manager's folder, which other runs see whole or not at all."""
    target = tools_folder() / name
    if not target.exists():
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as parent:
            (partial := Path(parent, name)).mkdir()
            fill(partial)
            try:
                partial.rename(target)
            except OSError:
                if not target.exists():  # else another run was quicker
                    raise
    return target

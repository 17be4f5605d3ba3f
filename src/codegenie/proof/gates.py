"""Installs one state of a project and puts it through the gates, in the sandbox."""

import posixpath
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import Installed, Runner, Tree
from codegenie.ecosystems.suites import does_nothing, found_no_tests
from codegenie.errors import Unavailable
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.tracked import Changes, Tracked
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import replaced

INSTALL = "install"
INSTALLED = "installed tree"
SCRIPTS = "install scripts"
SETUP = "set-up"
BUILD = "build"
TESTS = "tests"
LOAD = "load"
GUARD = "repair"  # the guard on repairs, which is asked before anything runs


@dataclass(frozen=True)
class Commands:
    """None leaves the choice to the project's manifest, and an empty command turns its gate off."""

    test: str | None = None
    build: str | None = None
    setup: str | None = None
    install_scripts: bool = True
    steps: tuple[str, ...] = ()  # from the project's own test job


class Passed(msgspec.Struct, frozen=True):
    gate: str
    command: str | None
    seconds: float


@dataclass(frozen=True)
class Failure:
    gate: str
    lines: str
    command: str | None = None
    hints: tuple[str, ...] = ()
    needs_host: bool = False  # the command asked for a host that the sandbox does not allow

    def __str__(self) -> str:
        return "\n".join(
            [f"`{self.command}` failed:" if self.command else f"The {self.gate} gate failed:", self.lines, *self.hints]
        )


@dataclass(frozen=True)
class Trial:
    """One pass of one tree through the gates."""

    passed: tuple[Passed, ...] = ()
    failures: tuple[Failure, ...] = ()
    installed: Installed | None = None
    loaded: frozenset[Pin] | None = None  # the packages that the tests loaded; None if that is not known
    found_no_tests: bool = False
    rewritten: Sequence[str] | None = ()  # the tracked files that its commands changed; None if that is not known
    load_errors: Mapping[str, str] = field(default_factory=dict)  # by the package's location
    flaky: bool = False  # it passed at the second try

    @property
    def ok(self) -> bool:
        return not self.failures

    def failing(self, failure: Failure) -> "Trial":
        return replace(self, failures=(*self.failures, failure))


@dataclass(frozen=True)
class Build:
    """What building one state of a project does to the files that git tracks."""

    changes: Changes
    written: set[str]
    failed: str | None = None  # the command that failed


class Gates:
    """Keeps the latest tree installed in the checkout, and runs every command in a throwaway view of it."""

    def __init__(
        self,
        runner: Runner,
        box: Sandbox,
        checkout: Path,
        prefix: str,
        original: Tree,
        commands: Commands,
        furnish: Callable[[View], AbstractContextManager[View]] = nullcontext,
    ) -> None:
        """`prefix` leads from the top of the checkout to the folder that a tree's files are named from."""
        self.runner, self._box, self._checkout, self._prefix = runner, box, checkout, prefix
        self._original, self.configured, self._furnish = original, commands, furnish
        self.test_command = commands.test or runner.test_command()
        self.test_runs = 0
        self._waived: set[str] = set()
        self._in_place: tuple[Tree, Trial] | None = None
        self._never_loaded: dict[str, bool] = {}

    def baseline(self, waive_failures: bool) -> Trial:
        """Tries the untouched commit, twice if it fails. With `waive_failures`, later trials skip what fails here."""
        trial = self._attempt(self._original, keep_going=waive_failures)
        if trial.installed and not trial.ok:
            # An overlay cannot rename a folder that came from beneath it.
            if overlay_at_fault := any("EXDEV" in failure.lines for failure in trial.failures):
                self._box.avoid_overlays()
            trial = self._attempt(self._original, keep_going=waive_failures)
            trial = replace(trial, flaky=trial.ok and not overlay_at_fault)
        if waive_failures:
            self._waived = {failure.gate for failure in trial.failures}
        return replace(trial, loaded=None) if TESTS in self._waived else trial

    def trial(
        self,
        tree: Tree,
        must_load: Collection[str],
        inspect: Callable[[Installed], str | None],
        sources: Mapping[str, bytes],
    ) -> Trial:
        """`must_load` are locations in the tree's inventory, and `inspect` finds fault with the install.

        `sources` replace files of the checkout, and are named like the tree's.
        """
        trial = self._attempt(tree, inspect=inspect, must_load=must_load, sources=sources)
        errors = [(tree.inventory.packages[place].name, error) for place, error in trial.load_errors.items()]
        self._try_loading_untouched({name for name, _ in errors})
        broken = [f"{name} no longer loads:\n{error}" for name, error in errors if not self._never_loaded[name]]
        return trial.failing(Failure(LOAD, "".join(broken[:3]).rstrip())) if broken else trial

    def ask(self, tree: Tree, command: str) -> Run | None:
        """Runs a command where the tree is installed. None if it does not install."""
        if (installed := self._install(tree).installed) is None:
            return None
        with self._view({}) as view:
            if scripts := self._steps(installed).get(SCRIPTS):
                self.runner.run(view, scripts)
            return self.runner.run(view, command)

    def build(
        self,
        tree: Tree,
        sources: Mapping[str, bytes],
        command: str | None,
        watched: Sequence[str],
        then_test: bool = False,
    ) -> Build:
        """Runs the steps before the tests, with `command` as the build. Says which of `watched` they write."""
        install = self._install(tree)
        if install.installed is None:
            return Build({}, set(), install.failures[0].command)
        steps = self._steps(install.installed)
        with self._view(sources) as view:
            before_tests = (steps.get(SCRIPTS), steps.get(SETUP), command)
            failed = next((step for step in before_tests if not self._passes(view, step)), None)
            tracked = self._tracked(view, tree, sources)
            changes, written = tracked.changes(), tracked.written(watched)
            if not failed and then_test and changes and not self._passes(view, steps.get(TESTS)):
                failed = self.test_command
        return Build(changes, written, failed)

    def _attempt(
        self,
        tree: Tree,
        *,
        keep_going: bool = False,
        inspect: Callable[[Installed], str | None] | None = None,
        must_load: Collection[str] = (),
        tests: bool = True,
        sources: Mapping[str, bytes] = {},
    ) -> Trial:
        trial = self._install(tree)
        if (installed := trial.installed) is None:
            return trial
        if inspect and (problem := inspect(installed)):
            self._in_place = None  # a second try must install from nothing
            return trial.failing(Failure(INSTALLED, problem))
        with self._view(sources) as view:
            for gate, command in self._steps(installed).items():
                if (trial.ok or keep_going) and (tests or gate != TESTS):
                    trial = self._run(trial, view, gate, command, installed)
            if inspect and trial.ok:
                try:
                    trial = replace(trial, rewritten=self._tracked(view, tree, sources).changed())
                except Unavailable:  # the tests have damaged their copy of .git, so a build without them must tell
                    trial = replace(trial, rewritten=None)
            if trial.ok and must_load:
                started = time.monotonic()
                errors = self.runner.load_failures(view, must_load, installed)
                passed = Passed(LOAD, None, round(time.monotonic() - started, 1))
                trial = replace(trial, passed=(*trial.passed, passed), load_errors=errors)
        return trial

    def _install(self, tree: Tree) -> Trial:
        """A trial of the install gate alone."""
        if self._in_place is None or self._in_place[0].files != tree.files:
            fresh, self._in_place = self._in_place is None, None
            command, run = self.runner.install(tree, fresh)
            trial = self._with_result(Trial(), INSTALL, command, run)
            if not trial.ok:
                return trial
            self._in_place = tree, replace(trial, installed=self.runner.installed(tree.inventory))
        return self._in_place[1]

    def _steps(self, installed: Installed) -> dict[str, str]:
        """The command of each gate that follows the install, in order."""
        build = self.configured.build
        steps = {
            SCRIPTS: self.runner.scripts_command(installed) if self.configured.install_scripts else None,
            SETUP: "\n".join(f"({step}\n)" for step in (*self.configured.steps, self.configured.setup) if step),
            BUILD: self.runner.build_command(self.test_command) if build is None else build,
            TESTS: self.test_command,
        }
        return {gate: command for gate, command in steps.items() if command and gate not in self._waived}

    def _run(self, trial: Trial, view: View, gate: str, command: str, installed: Installed) -> Trial:
        if gate != TESTS:
            return self._with_result(trial, gate, command, self.runner.run(view, command))
        self.test_runs += 1
        run, loaded = self.runner.run_tests(view, command, installed)
        no_tests = does_nothing(command) or found_no_tests(run.output)
        trial = replace(trial, found_no_tests=no_tests, loaded=None if no_tests else loaded)
        return self._with_result(trial, gate, command, run)

    def _with_result(self, trial: Trial, gate: str, command: str, run: Run) -> Trial:
        if run.ok:
            return replace(trial, passed=(*trial.passed, Passed(gate, command, round(run.seconds, 1))))
        hints = tuple(self.runner.hints(run))
        return trial.failing(Failure(gate, failing_lines(run.output), command, hints, bool(run.denied)))

    def _passes(self, view: View, command: str | None) -> bool:
        return not command or self.runner.run(view, command).ok

    @contextmanager
    def _view(self, sources: Mapping[str, bytes]) -> Iterator[View]:
        placed = {posixpath.join(self._prefix, name): data for name, data in sources.items()}
        with replaced(self._checkout, placed), self._box.throwaway(self._checkout) as bare, self._furnish(bare) as view:
            yield view

    def _tracked(self, view: View, tree: Tree, sources: Mapping[str, bytes]) -> Tracked:
        ours = {posixpath.normpath(posixpath.join(self._prefix, name)) for name in (*tree.files, *sources)}
        return Tracked(self._box, view, ours)

    def _try_loading_untouched(self, names: set[str]) -> None:
        """Some packages never load on their own, and a change is not to blame for those."""
        unknown = names - self._never_loaded.keys()
        places = {p.location: p.name for p in self._original.inventory.packages.values() if p.name in unknown}
        errors = self._attempt(self._original, must_load=places, tests=False).load_errors if places else {}
        self._never_loaded |= dict.fromkeys(unknown, False) | {places[place]: True for place in errors}

"""Installs one state of a project and puts it through the gates, in the sandbox."""

import posixpath
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Installed, Runner, Tree
from codegenie.ecosystems.suites import does_nothing, found_no_tests
from codegenie.errors import Unavailable
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.tracked import Changes, Tracked
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import replaced

INSTALL, INSTALLED, SCRIPTS, SETUP, BUILD, TESTS, LOAD = (
    "install", "installed tree", "install scripts", "set-up", "build", "tests", "load",
)  # fmt: skip


@dataclass(frozen=True)
class Commands:
    """None leaves the choice to the project's manifest, and an empty command turns its gate off."""

    test: str | None = None
    build: str | None = None
    setup: str | None = None
    install_scripts: bool = True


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
    needs_host: bool = False

    def __str__(self) -> str:
        return "\n".join(
            [f"`{self.command}` failed:" if self.command else f"The {self.gate} gate failed:", self.lines, *self.hints]
        )


@dataclass
class Trial:
    passed: list[Passed] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    installed: Installed | None = None
    loaded: frozenset[Pin] | None = None
    found_no_tests: bool = False
    rewritten: Sequence[str] | None = ()  # the tracked files that its commands changed; None if that is not known

    @property
    def ok(self) -> bool:
        return not self.failures


@dataclass(frozen=True)
class Build:
    """What building one state of a project does to the files that git tracks."""

    changes: Changes
    written: set[str]
    failed: str | None = None  # the command that failed


class Gates:
    def __init__(
        self, runner: Runner, box: Sandbox, checkout: Path, prefix: str, original: Tree, commands: Commands
    ) -> None:
        """`prefix` leads from the top of the checkout to the folder that a tree's files are named from."""
        self._runner, self._box, self._checkout, self._prefix = runner, box, checkout, prefix
        self._original, self._commands = original, commands
        self.test_command = commands.test or runner.test_command()
        self.waived: set[str] = set()
        self.test_runs = 0
        self._in_place: tuple[Tree, Installed, Passed] | None = None
        self._never_loaded: dict[str, bool] = {}

    @property
    def commands(self) -> list[str | None]:
        return [self._commands.setup, self._commands.build, self.test_command]

    def baseline(self, keep_going: bool) -> tuple[Trial, bool]:
        """The untouched commit, and whether it needed a second try. With `keep_going`, every gate runs."""
        first = self._attempt(self._original, keep_going=keep_going)[0]
        if first.ok or first.installed is None:
            return first, False
        # An overlay cannot rename a folder that came from beneath it.
        if overlay_at_fault := any("EXDEV" in failure.lines for failure in first.failures):
            self._box.avoid_overlays()
        second = self._attempt(self._original, keep_going=keep_going)[0]
        return second, second.ok and not overlay_at_fault

    def trial(
        self,
        tree: Tree,
        must_load: Collection[str],
        inspect: Callable[[Installed], str | None],
        sources: Mapping[str, bytes],
    ) -> Trial:
        """`must_load` are locations in the tree's inventory. `sources` replace files of the checkout."""
        trial, errors = self._attempt(tree, inspect=inspect, must_load=must_load, sources=sources)
        before, after = self._original.inventory, tree.inventory
        names = {place: after.packages[place].name for place in errors}
        self._try_loading_untouched(before, set(names.values()))
        if broken := [
            f"{name} no longer loads:\n{errors[at]}" for at, name in names.items() if not self._never_loaded[name]
        ]:
            trial.failures.append(Failure(LOAD, "".join(broken[:3]).rstrip()))
        return trial

    def ask(self, tree: Tree, command: str) -> Run | None:
        """Runs a command where the tree is installed. None if it does not install."""
        if (installed := self._install(Trial(), tree)) is None:
            return None
        with self._box.throwaway(self._checkout) as view:
            for gate, step in self._steps(installed):
                if gate == SCRIPTS:
                    self._runner.run(view, step)
            return self._runner.run(view, command)

    def build(
        self,
        tree: Tree,
        sources: Mapping[str, bytes],
        command: str | None,
        watched: Sequence[str],
        then_test: bool = False,
    ) -> Build:
        """Runs the steps before the tests, with `command` as the build. Says which of `watched` they write."""
        trial = Trial()
        if (installed := self._install(trial, tree)) is None:
            return Build({}, set(), trial.failures[0].command)
        steps = dict(self._steps(installed)) | {BUILD: command}
        with replaced(self._checkout, sources), self._box.throwaway(self._checkout) as view:
            failed = next(
                (step for step in map(steps.get, (SCRIPTS, SETUP, BUILD)) if not self._passes(view, step)), None
            )
            tracked = self._tracked(view, tree, sources)
            changes, written = tracked.changes(), tracked.written(watched)
            if failed:
                return Build(changes, written, failed)
            if then_test and changes and not self._passes(view, steps.get(TESTS)):
                return Build(changes, written, self.test_command)
        return Build(changes, written)

    def _passes(self, view: View, command: str | None) -> bool:
        return not command or self._runner.run(view, command).ok

    def _tracked(self, view: View, tree: Tree, sources: Mapping[str, bytes]) -> Tracked:
        own = {posixpath.normpath(posixpath.join(self._prefix, name)) for name in tree.files}
        return Tracked(self._box, view, {*own, *sources})

    def _attempt(
        self,
        tree: Tree,
        *,
        keep_going: bool = False,
        inspect: Callable[[Installed], str | None] | None = None,
        must_load: Collection[str] = (),
        tests: bool = True,
        sources: Mapping[str, bytes] = {},
    ) -> tuple[Trial, dict[str, str]]:
        trial = Trial()
        if (installed := self._install(trial, tree)) is None:
            return trial, {}
        if inspect and (problem := inspect(installed)):
            trial.failures.append(Failure(INSTALLED, problem))
            self._in_place = None  # the second try starts from nothing
            return trial, {}
        with replaced(self._checkout, sources), self._box.throwaway(self._checkout) as view:
            for gate, command in self._steps(installed):
                if (trial.ok or keep_going) and (tests or gate != TESTS):
                    self._record(trial, gate, command, self._run(trial, view, gate, command, installed))
            if inspect and trial.ok:
                try:
                    trial.rewritten = self._tracked(view, tree, sources).changed()
                except Unavailable:  # the tests have damaged their copy of .git, so a build without them must tell
                    trial.rewritten = None
            if not (trial.ok and must_load):
                return trial, {}
            started = time.monotonic()
            errors = self._runner.load_failures(view, must_load, installed)
            trial.passed.append(Passed(LOAD, None, round(time.monotonic() - started, 1)))
        return trial, errors

    def _install(self, trial: Trial, tree: Tree) -> Installed | None:
        if self._in_place is None or self._in_place[0].files != tree.files:
            fresh, self._in_place = self._in_place is None, None
            command, run = self._runner.install(tree, fresh)
            self._record(trial, INSTALL, command, run)
            if not run.ok:
                return None
            self._in_place = tree, self._runner.installed(tree.inventory), trial.passed.pop()
        _, trial.installed, passed = self._in_place
        trial.passed.append(passed)
        return trial.installed

    def _steps(self, installed: Installed) -> Iterator[tuple[str, str]]:
        build = self._commands.build
        steps = {
            SCRIPTS: self._runner.scripts_command(installed) if self._commands.install_scripts else None,
            SETUP: self._commands.setup,
            BUILD: self._runner.build_command(self.test_command) if build is None else build,
            TESTS: self.test_command,
        }
        return ((gate, command) for gate, command in steps.items() if command and gate not in self.waived)

    def _run(self, trial: Trial, view: View, gate: str, command: str, installed: Installed) -> Run:
        if gate != TESTS:
            return self._runner.run(view, command)
        self.test_runs += 1
        run, trial.loaded = self._runner.run_tests(view, command, installed)
        if does_nothing(command) or found_no_tests(run.output):
            trial.found_no_tests, trial.loaded = True, None
        return run

    def _record(self, trial: Trial, gate: str, command: str, run: Run) -> None:
        if run.ok:
            trial.passed.append(Passed(gate, command, round(run.seconds, 1)))
        else:
            hints = tuple(self._runner.hints(run))
            trial.failures.append(Failure(gate, failing_lines(run.output), command, hints, bool(run.denied)))

    def _try_loading_untouched(self, before: Inventory, names: set[str]) -> None:
        """Some packages never load on their own, and a change is not to blame for those."""
        unknown = names - self._never_loaded.keys()
        places = {p.location: p.name for p in before.packages.values() if p.name in unknown}
        errors = self._attempt(self._original, must_load=places, tests=False)[1] if places else {}
        self._never_loaded |= dict.fromkeys(unknown, False) | {places[place]: True for place in errors}

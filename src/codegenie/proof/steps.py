"""Installs one state of a project, and runs commands in throwaway views of it."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from codegenie.ecosystems.project import Installed, Runner, Tree
from codegenie.ecosystems.results import Watch
from codegenie.proof.compare import error_lines
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.tracked import Tracked
from codegenie.proof.trial import INSTALL, SCRIPTS, TESTS, Failure, Passed, Step, StepResult, Trial
from codegenie.sandbox import host
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import remove, replaced

AS_IT_IS = Watch()
_MOST_MESSAGES = 50


@dataclass
class _Spare:
    """A second checkout. One of the two always has the kept tree installed."""

    kept: Tree
    folder: Path
    installed: tuple[Tree, Trial] | None
    holds_kept: bool = True


@dataclass
class StepRunner:
    """Keeps the latest tree installed in the checkout."""

    runner: Runner
    box: Sandbox
    checkout: Path
    prefix: str  # leads from the top of the checkout to the folder that a tree's files are named from
    furnish: Callable[[View], AbstractContextManager[View]]  # gives a view its variables and services
    diagnose: Callable[[str], str | None]  # finds in a failure's text what the environment lacks
    test_runs: int = field(default=0, init=False)
    is_fresh: bool = field(default=True, init=False)  # the latest install started from nothing
    _in_place: tuple[Tree, Trial] | None = field(default=None, init=False)
    _checked: dict[Tree, Failure | None] = field(default_factory=dict, init=False)
    _spare: _Spare | None = field(default=None, init=False)
    _may_copy: bool = field(default=True, init=False)

    def keep(self, tree: Tree) -> None:
        """Copies the checkout if this tree is installed in it, so that going back to the tree will take no install."""
        if self._may_copy and self._in_place and self._in_place[0].files == tree.files:
            self._may_copy, copy = False, self.box.folder("kept") / "checkout"
            if host.ask("cp", "-a", "--reflink=auto", str(self.checkout), str(copy)).ok:
                self._spare = _Spare(tree, copy, self._in_place)
            else:  # with no room for it, each return is an install
                remove(copy.parent)

    def install(self, tree: Tree) -> Trial:
        """A trial of the install gate alone."""
        if self._spare and self._spare.holds_kept == (tree.files == self._spare.kept.files):
            self._swap(self._spare)
        if self._in_place is None or self._in_place[0].files != tree.files:
            self.is_fresh, self._in_place = self._in_place is None, None
            command, run = self.runner.install(tree, self.is_fresh)
            if failure := self._failure(INSTALL, command, run):
                cause = self.diagnose(run.output)
                return Trial(failures=(replace(failure, hints=(cause,)) if cause and not run.denied else failure,))
            passed = Passed(INSTALL, command, round(run.seconds, 1))
            self._in_place = tree, Trial((passed,), installed=self.runner.installed(tree.inventory))
        return self._in_place[1]

    def frozen_check(self, tree: Tree) -> Failure | None:
        if tree not in self._checked:
            asked = self.runner.frozen_check(tree)
            self._checked[tree] = self._failure(INSTALL, *asked) if asked else None
        return self._checked[tree]

    def forget_install(self) -> None:
        """Makes the next install start from nothing."""
        self._in_place = None

    @contextmanager
    def view(self, sources: Mapping[str, bytes] = {}) -> Iterator[View]:
        """`sources` replace files of the checkout, and are named like a tree's."""
        placed = {posixpath.join(self.prefix, name): data for name, data in sources.items()}
        with replaced(self.checkout, placed), self.box.throwaway(self.checkout) as bare, self.furnish(bare) as view:
            yield view

    def run(self, view: View, step: Step, installed: Installed, watch: Watch = AS_IT_IS) -> StepResult | None:
        """None if the step has nothing to run."""
        command = self.runner.scripts_command(installed) if step.gate == SCRIPTS else step.command
        if not command:
            return None
        if step.gate != TESTS:
            return self._result(step, command, self.runner.run(view, command))
        self.test_runs += 1
        seen = self.runner.run_tests(view, command, installed, watch)
        cases = seen.results
        messages = [*cases.unloaded.values(), *(case.message for case in cases.cases if case.message)] if cases else []
        result = self._result(step, command, seen.run, list(dict.fromkeys(messages))[:_MOST_MESSAGES])
        if cases and view.access and view.access.routes:  # the files may share a service
            cases = structs.replace(cases, isolated=False)
        return structs.replace(
            result,
            cases=cases,
            loaded=seen.loaded,
            folders=seen.folders,
            loaded_source=seen.loaded_source,
            ran=tuple(seen.ran.items()),
            notices_a_throw=seen.threw and not seen.run.ok and not seen.run.stopped,
        )

    def run_alone(
        self,
        before: Collection[Step],
        step: Step,
        installed: Installed,
        watch: Watch = AS_IT_IS,
        sources: Mapping[str, bytes] = {},
    ) -> StepResult | None:
        """Runs one step in a view of its own, after those that it needs."""
        with self.view(sources) as view:
            for each in before:
                self.run(view, each, installed)
            return self.run(view, step, installed, watch)

    def tracked(self, view: View, tree: Tree, sources: Mapping[str, bytes]) -> Tracked:
        names = (*tree.files, *tree.vendored, *sources)
        ours = {posixpath.normpath(posixpath.join(self.prefix, name)) for name in names}
        return Tracked(self.box, view, ours)

    def _swap(self, spare: _Spare) -> None:
        """Exchanges the two checkouts. Installed programs name their own path, so each is used only at that one."""
        passing = spare.folder.with_name("passing")
        self.checkout.rename(passing)
        spare.folder.rename(self.checkout)
        passing.rename(spare.folder)
        self._in_place, spare.installed = spare.installed, self._in_place
        spare.holds_kept = not spare.holds_kept

    def _result(self, step: Step, command: str, run: Run, messages: Collection[str] = ()) -> StepResult:
        failure = self._failure(step.gate, command, run)
        cause = (self.diagnose("\n".join(messages)) or self.diagnose(run.output)) if failure or messages else None
        if messages and not (cause or failure):
            cause = "\n".join(self.runner.hints(run)) or None
        return StepResult(
            step,
            command,
            run.seconds,
            failure,
            stopped=run.stopped is not None,
            errors=error_lines(run.output) if failure and not messages else (),
            excerpt=failure.lines if failure else failing_lines(run.output) if messages else "",
            cause=cause,
        )

    def _failure(self, gate: str, command: str, run: Run) -> Failure | None:
        if run.ok:
            return None
        return Failure(gate, failing_lines(run.output), command, tuple(self.runner.hints(run)), bool(run.denied))


def only(files: Collection[str], before: StepResult) -> Watch:
    """A run of just these files of a suite."""
    if not files or not before.cases:
        return AS_IT_IS
    return Watch(skip_files=sorted(before.cases.files - {"", *files}), only_files=sorted(files))

"""Puts one state of a project through the gates, and judges each step against the untouched commit."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from msgspec import structs

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import Installed, Tree
from codegenie.ecosystems.results import CaseId, Statement, Watch
from codegenie.errors import Unavailable
from codegenie.proof.baseline import Baseline, Commands, take_baseline
from codegenie.proof.compare import aligned, is_worth_repeating, merged, regression
from codegenie.proof.remembered import Remembered
from codegenie.proof.steps import AS_IT_IS, StepRunner, only
from codegenie.proof.tracked import Changes
from codegenie.proof.trial import (
    BUILD,
    INSTALL,
    INSTALLED,
    LOAD,
    SCRIPTS,
    SETUP,
    TESTS,
    Failure,
    Passed,
    Step,
    StepResult,
    Trial,
)
from codegenie.proof.verdict import NOT_INSTALLED, Verdict, verdict_on
from codegenie.sandbox.job import Limits, Run, View

_TRIES_IN_FULL = 2
# A suite has hung if a change makes it take this many times as long, and the spare time too. A set --timeout wins.
_SLOWER = 4
SPARE_SECONDS = 45


@dataclass(frozen=True)
class Candidate:
    """A state of a project that is to be tried."""

    tree: Tree
    sources: Mapping[str, bytes] = field(default_factory=dict)  # repaired files, named like the tree's
    must_load: Collection[str] = ()  # locations in the tree's inventory
    inspect: Callable[[Installed], str | None] = lambda installed: None  # finds fault with the install
    statements: Collection[Statement] = ()  # the tests are watched for whether they run these


@dataclass(frozen=True)
class Build:
    """What building one state of a project does to the files that git tracks."""

    changes: Changes
    written: set[str]
    failed: str | None = None  # the command that failed


class Gates:
    def __init__(self, steps: StepRunner, original: Tree, commands: Commands, remembered: Remembered | None) -> None:
        self.runner, self.configured = steps.runner, commands
        self.steps, self._original, self._remembered = steps, original, remembered
        self.baseline = Baseline([])
        self.expected: dict[Step, StepResult] = {}  # how each step goes on the untouched commit
        self._installs = False
        self._steady: set[CaseId | Step] = set()  # these have passed twice on the untouched commit
        self._indivisible: set[Step] = set()  # suites whose files do not go alone as they do together
        self._never_loaded: dict[str, bool] = {}

    @property
    def test_command(self) -> str | None:
        return next((step.command for step in self.expected if step.gate == TESTS), None)

    def try_untouched(self) -> Trial:
        """Must come first. Only the install can fail this trial."""
        trial = self.steps.install(self._original)
        if (installed := trial.installed) is None:
            return trial
        known = self._remembered.get(self._original, installed) if self._remembered else None
        self._installs, self.baseline = True, known or take_baseline(self.steps, self.configured, installed)
        if self.baseline.needs_copies:
            self.steps.box.avoid_overlays()
        self.expected = {result.step: result for result in self.baseline.results}
        for result in self.baseline.results:
            trial = trial.having(result)
        is_whole = not any(result.stopped for result in self.baseline.results)
        if self._remembered and not known and is_whole and self.verdict(trial).may_be_tested:
            self._remembered.put(self._original, installed, self.baseline)
        return trial

    def with_earlier_changes(self, baseline: Trial, changed: Collection[Pin]) -> Trial:
        """For a project whose starting point has `changed` packages already, by following another project."""
        if baseline.installed and changed:
            baseline = self._with_packages_throwing(baseline, set(changed), baseline.installed, {})
            self.expected |= baseline.results
        return baseline

    def verdict(self, trial: Trial) -> Verdict:
        return verdict_on(self.expected, trial.results) if self._installs else NOT_INSTALLED

    def trial(self, candidate: Candidate, focus: Failure | None = None) -> Trial:
        """With a `focus`, it runs no more than it takes to tell whether that failure is there."""
        if not self._installs:
            return Trial()
        return self._attempt(candidate, focus=focus, narrow=focus)

    def retry(self, candidate: Candidate, trial: Trial) -> Trial:
        """Tries what failed again, and goes on with the trial if that was only flaky."""
        tried = set()
        while not trial.ok and ((failure := trial.failures[0]).step, bool(failure.tests)) not in tried:
            tried.add((failure.step, bool(failure.tests)))
            trial = self._retry_one(candidate, trial, failure)
            if not trial.ok and trial.failures[0].step == failure.step and self._is_unsteady(trial.failures[0]):
                trial = self._attempt(candidate, trial.results)
        return trial

    def ask(self, tree: Tree, command: str, scripts: bool = True, sources: Mapping[str, bytes] = {}) -> Run | None:
        """Runs a command where the tree is installed, after its install `scripts`. None if it does not install."""
        if (installed := self.steps.install(tree).installed) is None:
            return None
        with self.steps.view(sources) as view:
            for step in self.planned(SCRIPTS) if scripts else ():
                self.steps.run(view, step, installed)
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
        install = self.steps.install(tree)
        if (installed := install.installed) is None:
            return Build({}, set(), install.failures[0].command)

        def first_worse(view: View, steps: list[Step], expected: Mapping[Step, StepResult]) -> str | None:
            for step in steps:
                before, result = expected.get(step), self.steps.run(view, step, installed)
                if result and regression(before, aligned(before, result)):
                    return result.command
            return None

        with self.steps.view(sources) as view:
            failed = first_worse(view, self.planned(SCRIPTS, SETUP), self.expected)
            failed = failed or first_worse(view, [Step(BUILD, command or "")], {})
            tracked = self.steps.tracked(view, tree, sources)
            changes, written = tracked.changes(), tracked.written(watched)
            if not failed and then_test and changes:
                failed = first_worse(view, self.planned(TESTS), self.expected)
        return Build(changes, written, failed)

    def planned(self, *gates: str) -> list[Step]:
        """The steps of these gates. A change may bring install scripts where there were none."""
        steps = [Step(SCRIPTS)] if self.configured.install_scripts else []
        steps += [step for step in self.expected if step.gate != SCRIPTS]
        known = self.expected
        return [s for s in steps if s.gate in gates and (s not in known or is_worth_repeating(known[s]))]

    def _attempt(
        self,
        candidate: Candidate,
        earlier: Mapping[Step, StepResult] = {},
        *,
        focus: Failure | None = None,
        narrow: Failure | None = None,
    ) -> Trial:
        """Suites that passed in the `earlier` try are not run again, and that of `narrow` runs only its files."""
        trial = self.steps.install(candidate.tree)
        if (installed := trial.installed) is None:
            return trial
        if problem := candidate.inspect(installed):
            was_fresh = self.steps.is_fresh
            self.steps.forget_install()
            if not was_fresh:  # an install over an earlier one may leave what a new one would not
                return self._attempt(candidate, earlier, focus=focus, narrow=narrow)
            return trial.failing(self.steps.frozen_check(candidate.tree) or Failure(INSTALLED, problem))
        if focus and focus.gate == INSTALL and (failure := self.steps.frozen_check(candidate.tree)):
            return trial.failing(failure)
        steps = self.planned(SCRIPTS, SETUP, BUILD, TESTS)
        if focus and focus.step in steps:
            steps = [step for step in steps[: steps.index(focus.step)] if step.gate != TESTS] + [focus.step]
        elif focus:
            steps = [step for step in steps if step.gate != TESTS and focus.gate == LOAD]
        with self.steps.view(candidate.sources) as view, ThreadPoolExecutor(1) as beside:
            for step in steps:
                if step.gate == TESTS and not focus:
                    beside.submit(self.steps.frozen_check, candidate.tree)
                files = narrow.files if narrow and narrow.step == step and step not in self._indivisible else ()
                watched = () if focus or step in earlier else candidate.statements
                trial = self._with_step(trial, view, step, installed, earlier.get(step), files, watched)
                if not trial.ok:
                    return trial
            if not focus:
                trial = replace(trial, rewritten=self._rewritten(view, candidate))
            if candidate.must_load and (not focus or focus.gate == LOAD):
                trial = self._with_loading(trial, view, candidate.must_load, installed)
        if not focus:
            if failure := self.steps.frozen_check(candidate.tree):  # it has ended by now, or raises again here
                return trial.failing(failure)
            changed = candidate.tree.inventory.copies.keys() - self._original.inventory.copies.keys()
            trial = self._with_packages_throwing(trial, changed, installed, candidate.sources)
        return self._with_load_errors_judged(trial, candidate.tree)

    def _with_step(
        self,
        trial: Trial,
        view: View,
        step: Step,
        installed: Installed,
        earlier: StepResult | None,
        files: Collection[str],
        statements: Collection[Statement],
    ) -> Trial:
        before = self.expected.get(step)
        earlier = earlier and aligned(before, earlier)
        if earlier and step.gate == TESTS and not regression(before, earlier):
            return trial.having(earlier)
        watch = replace(only(files, before) if before else AS_IT_IS, statements=statements)
        if before and step.gate == TESTS and self.steps.box.limits.seconds == Limits.seconds:
            view = replace(view, seconds=round(SPARE_SECONDS + _SLOWER * before.seconds))
        result = self.steps.run(view, step, installed, watch)
        if result is None:
            return trial
        result = aligned(before, result)
        if earlier and step.gate == TESTS:
            result, files = merged(earlier, result, files), ()
        elif earlier and earlier.failure and not result.failure:
            result = structs.replace(result, flaky=True)
        result = structs.replace(result, notices_a_throw=bool(before and before.notices_a_throw))
        if failure := regression(before, result, files):
            return replace(trial.failing(failure), results={**trial.results, step: result})
        return trial.having(result)

    def _retry_one(self, candidate: Candidate, trial: Trial, failure: Failure) -> Trial:
        cases = trial.results[failure.step].cases if failure.files else None
        if not cases or cases.isolated or failure.step in self._indivisible:
            return self._attempt(candidate, trial.results, narrow=failure)
        # Where the files share a process, a disk or a service, a test may break only after another has run.
        if not self._attempt(candidate, focus=failure, narrow=failure).ok:
            return trial
        for _ in range(_TRIES_IN_FULL):
            trial = self._attempt(candidate, trial.results)
            if trial.ok or trial.failures[0].step != failure.step:
                return trial
        self._indivisible.add(failure.step)
        return trial

    def _is_unsteady(self, failure: Failure) -> bool:
        """Runs what failed on the untouched commit again, and expects less of it from now on if it fails there too."""
        step, doubted = failure.step, set[CaseId | Step](failure.tests)
        if self.baseline.taken and step in self.expected:
            doubted.add(step)
        if doubted <= self._steady:
            return False
        self._steady |= doubted
        untouched, before = Candidate(self._original), self.expected[step]
        if failure.files and step not in self._indivisible:
            if self._attempt(untouched, focus=failure, narrow=failure).ok:
                return False
            self._indivisible.add(step)
        again = self._attempt(untouched, focus=failure)
        if again.ok or step not in again.results:
            return False
        self._indivisible.discard(step)
        result = again.results[step]
        self.expected[step] = merged(before, result) if before.cases and result.cases else result
        return True

    def _rewritten(self, view: View, candidate: Candidate) -> Sequence[str] | None:
        try:
            return self.steps.tracked(view, candidate.tree, candidate.sources).changed()
        except Unavailable:  # the tests have damaged their copy of .git, so a build without them must tell
            return None

    def _with_packages_throwing(
        self, trial: Trial, changed: set[Pin], installed: Installed, sources: Mapping[str, bytes]
    ) -> Trial:
        """Where only exit codes are known, finds out whether a suite fails when a changed package throws."""
        for suite in trial.suites:
            if (pins := changed & (suite.loaded or set())) and not (suite.cases or suite.notices_a_throw):
                before, watch = self.planned(SCRIPTS, SETUP, BUILD), Watch(packages_throw=pins)
                broken = self.steps.run_alone(before, suite.step, installed, watch, sources)
                checked = structs.replace(suite, notices_a_throw=bool(broken and broken.notices_a_throw))
                trial = replace(trial, results={**trial.results, suite.step: checked})
        return trial

    def _with_loading(self, trial: Trial, view: View, places: Collection[str], installed: Installed) -> Trial:
        started = time.monotonic()
        if (errors := self.runner.load_failures(view, places, installed)) is None:
            return trial
        passed = Passed(LOAD, None, round(time.monotonic() - started, 1))
        return replace(trial, passed=(*trial.passed, passed), load_errors=errors)

    def _with_load_errors_judged(self, trial: Trial, tree: Tree) -> Trial:
        """Some packages never load on their own, and a change is not to blame for those."""
        if tree is self._original:
            return trial
        errors = [(tree.inventory.packages[place].name, error) for place, error in trial.load_errors.items()]
        unknown = {name for name, _ in errors} - self._never_loaded.keys()
        self._never_loaded |= dict.fromkeys(unknown, False)
        if places := {p.location: p.name for p in self._original.inventory.packages.values() if p.name in unknown}:
            untouched = self._attempt(Candidate(self._original, must_load=places), focus=Failure(LOAD, ""))
            self._never_loaded |= {places[place]: True for place in untouched.load_errors}
        broken = [f"{name} no longer loads:\n{error}" for name, error in errors if not self._never_loaded[name]]
        return trial.failing(Failure(LOAD, "".join(broken[:3]).rstrip())) if broken else trial

"""The gates by name, and what one pass of a tree through them showed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import msgspec

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import Installed
from codegenie.ecosystems.results import CaseId, CaseResults, Statement

INSTALL = "install"
INSTALLED = "installed tree"
SCRIPTS = "install scripts"
SETUP = "set-up"
BUILD = "build"
TESTS = "tests"
LOAD = "load"
OLDEST = "oldest runtime"
USES = "uses"
GUARD = "repair"  # the guard on repairs, which is asked before anything runs


class Step(NamedTuple):
    """One command that follows the install."""

    gate: str
    command: str = ""  # empty for the install scripts, whose command depends on what is installed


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
    tests: frozenset[CaseId] = frozenset()  # those that did worse than before
    files: frozenset[str] = frozenset()  # their files, if running only those would save anything

    @property
    def step(self) -> Step:
        return Step(SCRIPTS) if self.gate == SCRIPTS else Step(self.gate, self.command or "")

    def is_like(self, other: "Failure") -> bool:
        return self.step == other.step and (bool(self.tests & other.tests) or self.lines == other.lines)

    def __str__(self) -> str:
        return "\n".join(
            [f"`{self.command}` failed:" if self.command else f"The {self.gate} gate failed:", self.lines, *self.hints]
        )


class StepResult(msgspec.Struct, frozen=True):
    """How a step went on one tree. After a second try, whatever passed either time has passed."""

    step: Step
    command: str
    seconds: float
    failure: Failure | None  # if the command did not exit with 0
    stopped: bool = False  # by a limit
    errors: tuple[str, ...] = ()  # of a failure, without what differs from run to run
    cases: CaseResults | None = None
    loaded: frozenset[Pin] | None = None
    folders: frozenset[str] = frozenset()
    loaded_source: bool = False
    ran: tuple[tuple[Statement, bool], ...] = ()  # whether each watched statement ran
    notices_a_throw: bool = False  # it was seen to fail when code was made to throw
    flaky_cases: frozenset[CaseId] = frozenset()
    renamed_cases: frozenset[CaseId] = frozenset()  # these have another name in each run
    excerpt: str = ""  # of the output, if a test failed
    flaky: bool = False  # the command failed once and passed once
    cause: str | None = None  # what in the environment is likely to make it fail

    @property
    def passed_cases(self) -> set[CaseId]:
        return self.cases.having("passed") if self.cases else set()

    @property
    def problem(self) -> Failure | None:
        """Its failure, also where the exit code does not show it."""
        return None if self.is_clean else self.failure or Failure(TESTS, self.excerpt, self.command)

    @property
    def is_clean(self) -> bool:
        return not self.failure and not (self.cases and (self.cases.unloaded or self.cases.having("failed")))


@dataclass(frozen=True)
class Trial:
    """One pass of one tree through the gates."""

    passed: tuple[Passed, ...] = ()
    failures: tuple[Failure, ...] = ()  # what did worse than on the untouched commit
    installed: Installed | None = None
    results: Mapping[Step, StepResult] = field(default_factory=dict)
    rewritten: Sequence[str] | None = ()  # the tracked files that its commands changed; None if that is not known
    load_errors: Mapping[str, str] = field(default_factory=dict)  # by the package's location

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def suites(self) -> list[StepResult]:
        return [result for step, result in self.results.items() if step.gate == TESTS]

    @property
    def loaded(self) -> frozenset[Pin] | None:
        """The packages that suites with a passing test loaded. None if that is not known."""
        working = (suite for suite in self.suites if suite.passed_cases or not (suite.cases or suite.failure))
        seen = [suite.loaded for suite in working if suite.loaded is not None]
        return frozenset().union(*seen) if seen else None

    @property
    def loaded_in_proof(self) -> frozenset[Pin] | None:
        """The same, without the suites that may pass whatever happens."""
        results = {each.step: each for each in self.suites if each.cases or each.notices_a_throw}
        return Trial(results=results).loaded

    def has_run(self, statement: Statement) -> bool | None:
        """Whether a suite that is part of the proof ran a statement. None if that is not known."""
        answers = [each.get(statement) for each in self._ran]
        return True if True in answers else None if None in answers or not answers else False

    @cached_property
    def _ran(self) -> list[dict[Statement, bool]]:
        return [dict(suite.ran) for suite in self.suites if suite.passed_cases or suite.notices_a_throw]

    def failing(self, failure: Failure) -> "Trial":
        return replace(self, failures=(*self.failures, failure))

    def having(self, result: StepResult) -> "Trial":
        """The trial with one more step. A step that fails as it did before has not passed."""
        has_passed = not result.failure or bool(result.passed_cases)
        passed = [Passed(result.step.gate, result.command, round(result.seconds, 1))] if has_passed else []
        return replace(self, passed=(*self.passed, *passed), results={**self.results, result.step: result})

"""What one run of a project's tests showed, test by test."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from codegenie.ecosystems.model import Pin
from codegenie.sandbox.job import Run

CUT_SHORT = "It did not run to its end."

Outcome = Literal["passed", "failed", "skipped"]
Reported = tuple[str, str, Outcome, str]  # a test's file, name, outcome and message


class CaseId(NamedTuple):
    file: str  # from the top of the checkout; empty if the runner does not say
    name: str
    repeat: int = 0  # how many earlier tests of the file have this name

    def __str__(self) -> str:
        return f"{self.file}: {self.name}" if self.file else self.name


class Case(NamedTuple):
    id: CaseId
    outcome: Outcome
    message: str = ""


class CaseResults(msgspec.Struct, frozen=True):
    cases: list[Case]
    unloaded: dict[str, str] = {}  # the test files that did not load, each with its error
    isolated: bool = False  # the files shared no process, and left nothing on disk for one another
    excused: bool = False  # the failures had no part in the command's exit code

    @classmethod
    def of(cls, reported: Iterable[Reported], unloaded: dict[str, str]) -> "CaseResults | None":
        """None if there is nothing to tell."""
        seen: Counter[tuple[str, str]] = Counter()
        cases = []
        for file, name, outcome, message in reported:
            cases.append(Case(CaseId(file, name, seen[file, name]), outcome, message))
            seen[file, name] += 1
        return cls(cases, unloaded) if cases or unloaded else None

    @property
    def files(self) -> set[str]:
        return {case.id.file for case in self.cases} | self.unloaded.keys()

    def having(self, outcome: Outcome) -> set[CaseId]:
        return {case.id for case in self.cases if case.outcome == outcome}


class Statement(NamedTuple):
    """Where a statement starts."""

    file: str  # from the top of the checkout
    line: int
    column: int | None  # from 0; None if it runs whenever its file is loaded
    is_sure: bool = True  # the code that is asked about runs whenever the statement does


@dataclass(frozen=True)
class Watch:
    """How a run of the tests is to differ from the project's own."""

    skip_files: Collection[str] = ()  # test files to pass over, where the runner allows it
    only_files: Collection[str] = ()  # the rest, for a runner that takes the files to run
    source_throws: bool = False  # the project's code, apart from its tests and settings, throws when it is loaded
    packages_throw: Collection[Pin] = ()  # and so do these, once the project's own files are running
    statements: Collection[Statement] = ()  # to see which of them run


@dataclass(frozen=True)
class Observed:
    """One run of a test command."""

    run: Run
    results: CaseResults | None  # None if only the exit code is known
    loaded: frozenset[Pin] | None  # the packages that it loaded; None if no process could be watched
    folders: frozenset[str] = frozenset()  # where its processes started, from the top of the checkout
    loaded_source: bool = False
    threw: bool = False  # something that `Watch` made throw was loaded
    ran: Mapping[Statement, bool] = field(default_factory=dict)  # without those that could not be watched

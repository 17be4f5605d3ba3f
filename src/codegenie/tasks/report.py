"""What every task reports. A report is built once, at the end of a run; a later step makes a changed copy."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self

import msgspec

from codegenie.errors import Exit
from codegenie.repair.learned import Lessons
from codegenie.repo.handoff import Revision
from codegenie.scan.render import count, one_line
from codegenie.tasks.proposals import Split

Proof = Literal["tested", "untested"]

INTERNAL = {"internal": True}
"""The metadata of a report's field that stays out of the JSON."""


def key_of(*names: object) -> str:
    """A short name for a finding or a change, for a pull request's description, which has little room."""
    return hashlib.sha256(msgspec.json.encode(names)).hexdigest()[:8]


Action = Literal["opened", "updated", "unchanged", "held", "declined", "withdrawn"]


class Proposed(msgspec.Struct, frozen=True):
    """A finding that a pull request fixes."""

    package: str
    version: str
    id: str
    file: str


class PullRequest(msgspec.Struct, frozen=True):
    number: int
    url: str
    action: Action
    branch: str = ""
    base: str = ""
    title: str = ""
    draft: bool = False
    findings: tuple[Proposed, ...] = ()

    def __str__(self) -> str:
        said = {
            "held": "left as it is, since a person has worked on it",
            "declined": "closed by a person, so its changes are not proposed again",
            "withdrawn": "closed, since it is no longer needed",
        }
        name = f"{'Draft pull' if self.draft else 'Pull'} request {self.number}"
        return f"{name}, {said.get(self.action, self.action)}: {self.url}  {self.title}".rstrip()


class OnBranch(NamedTuple):
    """What a run did on a release branch."""

    branch: str
    report: "TaskReport"

    def __str__(self) -> str:
        counts = self.report.counts()
        gaps = f", {counts.unchecked:,} not checked" if counts.unchecked else ""
        problem = self.report.first_problem() or ""
        return one_line(f"On {self.branch}: {counts.passed:,} fixed, {counts.left:,} left{gaps}. {problem}", 300)


class Blocker(msgspec.Struct, frozen=True):
    """A blocker with a line says why the task was declined. One without a line says what failed."""

    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.reason}"


class Owned(msgspec.Struct, frozen=True):
    file: str
    owners: tuple[str, ...]


class Counts(NamedTuple):
    """What the ledger counts of a run: findings, or for a migration images."""

    passed: int
    left: int
    set_aside: int = 0
    ignored: int = 0  # the part of `set_aside` that an ignore covers
    unchecked: int = 0


@dataclass(frozen=True, kw_only=True)
class TaskReport(ABC):
    commit: str
    sandbox: str
    warnings: Sequence[str] = ()
    branch: str | None = None
    patch: str | None = None
    dry_run: bool = False
    proof: Proof = "untested"
    changes: Sequence[Any] = ()
    fixed: Sequence[Any] = ()
    remaining: Sequence[Any] = ()
    blockers: Sequence[Blocker] = ()
    commits: Sequence[str] = ()
    exit_code: Exit = Exit.DONE
    owners: Sequence[Owned] | None = ()  # None if CODEOWNERS cannot be read
    pull_request: PullRequest | None = None  # the main one
    pull_requests: Sequence[PullRequest] = ()
    release_branches: Sequence[OnBranch] = field(default=(), metadata=INTERNAL)
    revisions: Sequence[Revision] = field(default=(), metadata=INTERNAL)
    split: Split | None = field(default=None, metadata=INTERNAL)  # if the task splits its changes when asked to
    written: Mapping[str, bytes | None] = field(default_factory=dict, metadata=INTERNAL)  # None removes a file
    lessons: Lessons = field(default=Lessons(), metadata=INTERNAL)

    def as_json(self) -> dict[str, Any]:
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata != INTERNAL}
        releases = [{"name": each.branch, "result": each.report.as_json()} for each in self.release_branches]
        return {**msgspec.to_builtins(shown), "release_branches": releases}

    def with_warnings(self, warnings: Sequence[str]) -> Self:
        return replace(self, warnings=[*self.warnings, *warnings])

    def with_failure(self, reason: str, code: Exit) -> Self:
        blockers = [*self.blockers, Blocker(".", None, reason)]
        return replace(self, blockers=blockers, exit_code=max(self.exit_code, code))

    def without_fixes(self, keys: set[str], why: str, at_limit: bool = False) -> Self:
        """The report for when these changes passed, but reached no branch that lasts."""
        return replace(self, commits=[]) if keys else self

    def as_split(self, parts: Sequence[Self], lost: set[str]) -> Self:
        """The report for when the changes went into these parts, or into no pull request for the keys `lost`."""
        return self

    def findings_with(self, keys: Collection[str]) -> tuple[Proposed, ...]:
        return ()

    @property
    def declined(self) -> bool:
        return any(blocker.line for blocker in self.blockers)

    @property
    def found_no_project(self) -> bool:
        return False

    @abstractmethod
    def counts(self) -> Counts: ...

    def first_problem(self) -> str | None:
        unsettled = (each for each in self.release_branches if each.report.exit_code)
        return next(map(str, (*self.blockers, *unsettled)), None)

    def title(self) -> str:
        """The title of the pull request."""
        first, *others = self.commits
        return f"{first}, and {len(others)} more" if others else first

    def keys(self) -> set[str]:
        """The keys of what this run changed. A person turns them down by closing its pull request."""
        return set(map(key_of, self.written))

    def left_keys(self) -> set[str]:
        """The keys of what still needs a change. This and the next are for a task that does not split."""
        return set()

    def is_rid_of(self, keys: frozenset[str]) -> bool:
        """Whether the commit is seen to need none of these changes any more."""
        return False

    def recipes(self) -> set[str]:
        """The ids of the recipes that made part of the change."""
        return set()

    def owner_lines(self) -> list[str]:
        return [one_line(f"{o.file}: {' '.join(o.owners) or 'no owner'}") for o in self.owners or ()]

    def where_lines(self) -> Iterator[str]:
        """Tells the user where the change is."""
        yield from map(str, self.release_branches)
        yield from (one_line(str(pull)) for pull in self.pull_requests)
        if self.branch:
            yield f"Branch: {self.branch}, {count(len(self.commits), 'commit')} on {self.commit[:10]}."
            yield f"Review it with: git log -p ..{self.branch}"
        elif self.patch:
            yield one_line(f"Patch: {self.patch}, against {self.commit[:10]}. Use `git apply` at the repository's top.")
        elif not self.pull_requests:
            yield "Dry run: no branch or patch was made." if self.dry_run else "No branch or patch was made."

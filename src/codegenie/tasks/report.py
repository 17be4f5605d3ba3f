"""What every task reports. A report is built once, at the end of a run; a later step makes a changed copy."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self

import msgspec

from codegenie.errors import Exit
from codegenie.repair.learned import Lessons
from codegenie.scan.render import count, one_line

Proof = Literal["tested", "untested"]

INTERNAL = {"internal": True}
"""The metadata of a report's field that stays out of the JSON."""


def key_of(*names: object) -> str:
    """A short name for a finding or a change, for a pull request's description, which has little room."""
    return hashlib.sha256(msgspec.json.encode(names)).hexdigest()[:8]


class PullRequest(msgspec.Struct, frozen=True):
    number: int
    url: str
    action: Literal["opened", "updated", "unchanged", "held", "declined", "withdrawn"]

    def __str__(self) -> str:
        said = {
            "held": "left as it is, since a person has worked on it",
            "declined": "closed by a person, so its changes are not proposed again",
            "withdrawn": "closed, since what it fixed is gone",
        }
        return f"Pull request {self.number}, {said.get(self.action, self.action)}: {self.url}"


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
    pull_request: PullRequest | None = None
    written: Mapping[str, bytes | None] = field(default_factory=dict, metadata=INTERNAL)  # None removes a file
    lessons: Lessons = field(default=Lessons(), metadata=INTERNAL)

    def as_json(self) -> dict[str, Any]:
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata != INTERNAL}
        return dict(msgspec.to_builtins(shown))

    def with_warnings(self, warnings: Sequence[str]) -> Self:
        return replace(self, warnings=[*self.warnings, *warnings])

    def with_failure(self, reason: str, code: Exit) -> Self:
        blockers = [*self.blockers, Blocker(".", None, reason)]
        return replace(self, blockers=blockers, exit_code=max(self.exit_code, code))

    def without_branch(self, published: set[str], why: str) -> Self:
        """The report for when the branch is lost with its scratch clone. Only the `published` keys stay fixed."""
        return replace(self, branch=None, commits=self.commits if self.keys() <= published else [])

    @property
    def declined(self) -> bool:
        return any(blocker.line for blocker in self.blockers)

    @property
    def found_no_project(self) -> bool:
        return False

    @abstractmethod
    def counts(self) -> Counts: ...

    def first_problem(self) -> str | None:
        return str(self.blockers[0]) if self.blockers else None

    def title(self) -> str:
        """The title of the pull request."""
        first, *others = self.commits
        return f"{first}, and {len(others)} more" if others else first

    def keys(self) -> set[str]:
        """The keys of what this run changed. A person turns them down by closing its pull request."""
        return set(map(key_of, self.written))

    @abstractmethod
    def left_keys(self) -> set[str]:
        """The keys of what still needs a change."""

    @abstractmethod
    def is_rid_of(self, keys: set[str]) -> bool:
        """Whether the commit is seen to need none of these changes any more."""

    def recipes(self) -> set[str]:
        """The ids of the recipes that made part of the change."""
        return set()

    def owner_lines(self) -> list[str]:
        return [one_line(f"{o.file}: {' '.join(o.owners) or 'no owner'}") for o in self.owners or ()]

    def where_lines(self) -> Iterator[str]:
        """Tells the user where the change is."""
        if self.pull_request:
            yield one_line(str(self.pull_request))
        if self.branch:
            yield f"Branch: {self.branch}, {count(len(self.commits), 'commit')} on {self.commit[:10]}."
            yield f"Review it with: git log -p ..{self.branch}"
        elif self.patch:
            yield one_line(f"Patch: {self.patch}, against {self.commit[:10]}. Use `git apply` at the repository's top.")
        else:
            yield "Dry run: no branch or patch was made." if self.dry_run else "No branch or patch was made."

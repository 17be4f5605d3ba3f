"""What a task is told of a repository's pull requests, and the pull requests that it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codegenie.repo.files import Files

if TYPE_CHECKING:
    from codegenie.tasks.report import TaskReport

SHARED = ""
"""The topic of the pull request that routine changes share. Any other is a package or an advisory."""


@dataclass(frozen=True, eq=False)
class EarlierPull:
    """A pull request of ours that is open, or that a person has closed."""

    number: int
    is_open: bool
    topic: str
    keys: frozenset[str]  # of what it fixed when we last pushed
    draft: bool = False  # as we made it
    asked: bool = False  # it was made by a run for an advisory or a package
    beyond_ranges: bool = True  # it may take a package outside a declared range
    held: bool = False  # a person has worked on it
    approved: bool = False
    outdated: bool = False  # the base branch has since changed a file that it changes
    sides: tuple[Files, Files] | None = None  # where an open one starts from, and what it holds now

    @property
    def is_settled(self) -> bool:
        """Whether nothing may be pushed to it. A push can cost an approval, so that takes an outdated proof."""
        return self.held or (self.approved and not self.outdated)


@dataclass(frozen=True)
class Part:
    """The changes for one pull request, which were proved on their own."""

    topic: str
    report: "TaskReport"
    draft: bool = False
    asked: bool = False
    beyond_ranges: bool = True
    redoes: int | None = None  # the pull request whose findings it fixes again, with no others


@dataclass(frozen=True)
class Split:
    parts: Sequence[Part]  # the worst first
    kept: Mapping[int, frozenset[str]]  # the open pull requests to leave as they are, each with the keys that it fixes
    needed: frozenset[str]  # the keys of all that the commit still needs, whether or not a part has it
    obsolete: frozenset[int]  # the open pull requests of whose changes the commit is seen to need none
    closed: Mapping[str, int]  # the keys that are turned down, each with its pull request
    waiting: frozenset[str] = frozenset()  # the keys for which the limit on open pull requests leaves no room
    asked: str | None = None  # the topic of a run for an advisory or a package, which touches no other


def turned_down(pulls: Sequence[EarlierPull]) -> dict[str, int]:
    """The key of each thing in a closed pull request, with the number of the last one that had it."""
    return {key: pull.number for pull in pulls if not pull.is_open for key in pull.keys}


def unsplit(report: "TaskReport", pulls: Sequence[EarlierPull]) -> Split:
    """For a task with one pull request. Newer changes wait while a person has worked on it or approved it."""
    parts, kept = [Part(SHARED, report)] if report.revisions else [], {}
    for pull in (pull for pull in pulls if pull.is_open and (pull.held or pull.approved)):
        if pull.is_settled or report.keys() != pull.keys:
            parts, kept = [], {pull.number: pull.keys}
        else:
            parts = [Part(SHARED, report, redoes=pull.number)]
    obsolete = frozenset(pull.number for pull in pulls if pull.is_open and report.is_rid_of(pull.keys))
    return Split(parts, kept, frozenset(report.left_keys() | report.keys()), obsolete, turned_down(pulls))

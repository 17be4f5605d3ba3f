"""What a task is told of a repository's pull requests, and the pull requests that it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codegenie.repo.files import Commit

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
    raised: tuple[str, ...] | None = None  # a key for each change outside a declared range; None if not known
    start: str = ""  # the last commit of the base that an open one has
    conflicts: bool = False  # with the base
    held: bool = False  # a person has worked on it
    approved: bool = False
    outdated: bool = False  # the base branch has since changed a file that it changes
    sides: tuple[Commit, Commit] | None = None  # an open one's start and tip, unless it has left its base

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
    raised: tuple[str, ...] = ()
    redoes: int | None = None  # the pull request whose findings it fixes again, with no others


@dataclass(frozen=True)
class Split:
    parts: Sequence[Part]  # the worst first
    fixes: Mapping[int, frozenset[str]]  # for each open pull request, the keys of what the commit needs of it
    kept: frozenset[int]  # the open pull requests to leave as they are
    needed: frozenset[str]  # the keys of all that the commit still needs, whether or not a part has it
    obsolete: frozenset[int]  # the open pull requests of whose changes the commit is seen to need none
    closed: Mapping[str, int]  # the keys that are turned down, each with its pull request
    waiting: frozenset[str] = frozenset()  # the keys for which the limit on open pull requests leaves no room
    undecided: frozenset[str] = frozenset()  # the keys that this run could not work on, for a reason that may pass
    asked: str | None = None  # the topic of a run for an advisory or a package, which touches no other


def turned_down(pulls: Sequence[EarlierPull]) -> dict[str, int]:
    """The key of each thing in a closed pull request, with the number of the last one that had it."""
    return {key: pull.number for pull in pulls if not pull.is_open for key in pull.keys}


def unsplit(report: "TaskReport", pulls: Sequence[EarlierPull]) -> Split:
    """For a task with one pull request. Newer changes wait while a person has worked on it or approved it."""
    parts, kept = [Part(SHARED, report)] if report.revisions else [], set()
    for pull in (pull for pull in pulls if pull.is_open and pull.sides and (pull.held or pull.approved)):
        if pull.is_settled or report.keys() - pull.keys:
            parts = []
            kept.add(pull.number)
        elif parts:
            parts = [Part(SHARED, report, redoes=pull.number)]
    fixes = {pull.number: pull.keys for pull in pulls if pull.is_open and pull.sides}
    obsolete = frozenset(number for number, keys in fixes.items() if report.is_rid_of(keys))
    undecided = frozenset(report.left_keys()) if parts else frozenset().union(*fixes.values()) - report.keys()
    needed = undecided | report.left_keys() | report.keys()
    return Split(parts, fixes, frozenset(kept), needed, obsolete, turned_down(pulls), undecided=undecided)

"""A repository's state after a run of `fix`. Fleet's summary and every page of the dashboard take it from here."""

from collections.abc import Iterator
from enum import StrEnum

import msgspec

from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import Exit
from codegenie.tasks import record
from codegenie.tasks.report import Proof, PullRequest


class State(StrEnum):
    """A repository has the first of these states that applies."""

    PASSED_OVER = "passed-over"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    LEFT = "something-left"
    UNCHECKED = "not-all-checked"
    FILTERED = "filtered"
    DRY_RUN = "dry-run"
    FIXED = "fixed"
    IGNORED = "ignored"
    NOTHING_TO_DO = "nothing-to-do"  # for a task that looks for no findings
    CLEAN = "clean"


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    """A repository's state, and the counts of findings or images behind it. A count that is not known is None."""

    state: State = State.PASSED_OVER
    dry_run: bool = False
    fixed: int | None = None  # in a dry run, what would be fixed
    left: int | None = None
    not_selected: int | None = None
    ignored: int | None = None
    unchecked: int | None = None
    proof: Proof | None = None  # of its changes, if it has any
    branch: str | None = None
    pull_request: PullRequest | None = None
    pull_requests: tuple[PullRequest, ...] = ()

    @property
    def really_fixed(self) -> int:
        return 0 if self.dry_run else self.fixed or 0

    @property
    def would_fix(self) -> int:
        return (self.fixed or 0) - self.really_fixed

    @property
    def all_left(self) -> int:
        """The findings that are left, with those that a filter left out, since they are still in the repository."""
        return (self.left or 0) + (self.not_selected or 0)

    @property
    def is_all_known(self) -> bool:
        return not (self.left is None or self.unchecked or self.state in (State.FAILED, State.UNCHECKED))

    def counts(self) -> tuple[str, str, str]:
        """Fixed, would fix and left, as a table shows them."""
        if self.fixed is None:
            return "?", "?", "?"
        left = str(self.all_left)
        if not self.is_all_known:
            left = f"{left}+" if self.all_left else "?"
        return str(self.really_fixed), str(self.would_fix), left

    def remarks(self) -> Iterator[str]:
        if self.unchecked:
            yield f"{self.unchecked} not checked"
        if self.not_selected:
            yield f"{self.not_selected} not selected"
        if self.ignored:
            yield f"{self.ignored} ignored"


def standing_of(fix: record.Summary) -> Standing:
    fixed, left, ignored, not_selected = fix.fixed, fix.remaining if fix.left is None else fix.left, None, None
    if fix.task != VULN_REMEDIATION.name and fix.unchecked is None:
        fixed = left = None  # the event does not count images
    elif fix.remaining is not None and fix.left is not None:
        # Where the event does not say how many were ignored, all that were set aside count as filtered out.
        ignored, not_selected = fix.ignored, fix.remaining - fix.left - (fix.ignored or 0)
    return Standing(
        state=_state(fix, left, not_selected, ignored),
        dry_run=fix.dry_run,
        fixed=fixed,
        left=left,
        not_selected=not_selected,
        ignored=ignored,
        unchecked=fix.unchecked,
        proof=fix.proof if fix.outcome == "changed" else None,
        branch=fix.branch,
        pull_request=fix.pull_request,
        pull_requests=fix.pull_requests or tuple(filter(None, [fix.pull_request])),
    )


def _state(fix: record.Summary, left: int | None, not_selected: int | None, ignored: int | None) -> State:
    if fix.outcome == "interrupted":
        return State.INTERRUPTED
    if fix.exit_code > Exit.SOMETHING_LEFT:
        return State.FAILED
    if left or fix.reason:
        return State.LEFT
    if fix.unchecked or (fix.unchecked is None and fix.exit_code):
        return State.UNCHECKED
    if not_selected or fix.excluded:
        return State.FILTERED
    if fix.outcome == "changed":
        return State.DRY_RUN if fix.dry_run else State.FIXED
    if ignored:
        return State.IGNORED
    return State.CLEAN if fix.task == VULN_REMEDIATION.name else State.NOTHING_TO_DO

"""Records a run of `fix` in the ledger. Each function returns warnings, since a fix stands without its record."""

from collections import Counter
from datetime import UTC, datetime
from typing import Literal

import msgspec

from codegenie import __version__
from codegenie.errors import Exit, UserError, is_out_of_memory
from codegenie.ledger.events import new_run_id, open_ledger
from codegenie.ledger.store import open_store
from codegenie.repo import handoff
from codegenie.sandbox.scratch import scratch_folder
from codegenie.scan.render import unchecked_lines
from codegenie.secrets.redact import redact_values, short
from codegenie.tasks.contract import Order, Outcome, Proof, PullRequest
from codegenie.tasks.distroless import report as distroless
from codegenie.tasks.vuln import report as vuln
from codegenie.tasks.vuln.moves import Reason

FIX = "fix"

Ending = Literal["changed", "unchanged", "declined", "failed", "interrupted"]


class Summary(msgspec.Struct, kw_only=True):
    outcome: Ending
    exit_code: int
    reason: str | None = None
    dry_run: bool
    proof: Proof | None = None
    fixed: int | None = None
    remaining: int | None = None
    left: int | None = None  # those of `remaining` that the user has not set aside
    ignored: int | None = None  # those of `remaining` that an ignore sets aside; the others are not selected
    unchecked: int | None = None
    excluded: bool = False  # whether --exclude was given, or the repository excludes all its projects
    changes: int | None = None
    branch: str | None = None
    patch: str | None = None  # its digest in the store
    report: str | None = None  # likewise
    pull_request: PullRequest | None = None
    commit: str
    sandbox: str
    seconds: float
    task: str
    codegenie: str = __version__


def finished(request: Order, report: Outcome) -> list[str]:
    summary, warnings = summarise(request, report), []
    try:
        with open_store() as store:
            summary.report = store.put(msgspec.json.encode(redact_values(msgspec.to_builtins(report))))
            summary.patch = store.put(patch_of(request, report)) if report.written else None
    except (UserError, OSError) as error:
        warnings.append(f"the ledger has no copy of this run's patch and report: {error}")
    return warnings + _append(request, summary)


def patch_of(request: Order, report: Outcome) -> bytes:
    with scratch_folder() as scratch:
        return handoff.diff(request.repo, report.written, scratch)


def summarise(request: Order, report: Outcome) -> Summary:
    outcome: Ending = "changed" if report.changes or report.written else "unchanged"
    if report.declined and not report.written:
        outcome = "declined"
    elif report.blockers and not (report.branch or report.patch or (report.dry_run and report.written)):
        outcome = "failed"
    summary = _summary(request, outcome, report.exit_code, _first_problem(report))
    summary.proof, summary.branch, summary.pull_request = report.proof, report.branch, report.pull_request
    leaves_nothing = isinstance(report, vuln.Report) and request.config.exclude and not report.trees.before
    summary.changes, summary.excluded = len(report.changes), bool(request.flags["exclude"] or leaves_nothing)
    _count(report, summary)
    return summary


def _first_problem(report: Outcome) -> str | None:
    if report.blockers:
        return str(report.blockers[0])
    unchecked = report.unchecked if isinstance(report, vuln.Report) else []
    return next(unchecked_lines([entry for entry in unchecked if entry.unreadable]), None)


def _count(report: Outcome, summary: Summary) -> None:
    """Counts findings, or for a migration images. A change that was not handed over has fixed nothing."""
    if isinstance(report, distroless.Report):
        statuses = Counter(image.status for image in report.images)
        passed = statuses["migrated"] if report.commits else 0
        left, set_aside = statuses["declined"] + statuses["migrated"] - passed, 0
    else:
        passed, left, set_aside = len(report.fixed), len(report.left), len(report.remaining) - len(report.left)
    is_kept = report.branch or report.patch or report.pull_request or report.dry_run
    summary.fixed = passed if is_kept else 0
    summary.left = left + passed - summary.fixed
    summary.remaining = summary.left + set_aside
    summary.ignored = sum(finding.reason == Reason.IGNORED for finding in report.remaining)
    summary.unchecked = len(report.unchecked) if isinstance(report, vuln.Report) else 0


def failed(request: Order, error: BaseException) -> list[str]:
    if isinstance(error, KeyboardInterrupt):
        return _append(request, _summary(request, "interrupted", Exit.INTERRUPTED, None))
    return _append(request, _summary(request, "failed", exit_code_of(error), str(error) or type(error).__name__))


def exit_code_of(error: BaseException) -> Exit:
    if isinstance(error, UserError):
        return error.exit_code
    return Exit.UNAVAILABLE if isinstance(error, OSError) or is_out_of_memory(error) else Exit.OWN_FAULT


def _summary(request: Order, outcome: Ending, code: Exit, reason: str | None) -> Summary:
    return Summary(
        outcome=outcome,
        exit_code=code,
        # Only the first line: a process's output may follow, and an event can never be purged.
        reason=reason and short(reason.partition("\n")[0]),
        dry_run=request.dry_run,
        task=request.task,
        commit=request.repo.commit,
        sandbox=request.sandbox,
        seconds=round((datetime.now(UTC) - request.now).total_seconds(), 1),
    )


def _append(request: Order, summary: Summary) -> list[str]:
    try:
        with open_ledger() as ledger:
            ledger.append(FIX, new_run_id(), str(request.repo.folder.resolve()), summary)
    except (UserError, OSError) as error:
        return [f"this run is not in the ledger: {error}. CODEGENIE_HOME says where the ledger is kept."]
    return []

"""Records a run of `fix` in the ledger. Each function returns warnings, since a fix stands without its record."""

from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from codegenie import __version__
from codegenie.errors import Exit, UserError, is_out_of_memory
from codegenie.ledger.events import new_run_id, open_ledger
from codegenie.ledger.store import open_store
from codegenie.repo import handoff
from codegenie.repo.branches import side_branch
from codegenie.sandbox.scratch import scratch_folder
from codegenie.secrets.redact import redact_values, short
from codegenie.tasks.report import Proof, PullRequest, TaskReport
from codegenie.tasks.request import Request

FIX = "fix"

Ending = Literal["changed", "unchanged", "declined", "failed", "interrupted"]


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """The ledger's event for one run of `fix`."""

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
    report: str | None = None  # its digest in the store
    pull_request: PullRequest | None = None
    pull_requests: tuple[PullRequest, ...] = ()  # only the report has their findings
    side_branch: str | None = None  # says so if the commit is not that of the default branch
    commit: str
    sandbox: str
    seconds: float
    task: str
    codegenie: str = __version__


def finished(request: Request, report: TaskReport) -> list[str]:
    summary, warnings = summarise(request, report), []
    try:
        with open_store() as store:
            digest = store.put(msgspec.json.encode(redact_values(report.as_json())))
            summary = replace(summary, report=digest)
            if report.written:
                summary = replace(summary, patch=store.put(patch_of(request, report)))
    except (UserError, OSError) as error:
        warnings.append(f"the ledger has no copy of this run's patch and report: {error}")
    return warnings + _append(request, summary)


def patch_of(request: Request, report: TaskReport) -> bytes:
    with scratch_folder() as scratch:
        return handoff.diff(request.repo, report.written, scratch)


def summarise(request: Request, report: TaskReport) -> Summary:
    outcome: Ending = "changed" if report.changes or report.written else "unchanged"
    if report.declined and not report.written:
        outcome = "declined"
    elif report.blockers and not (
        report.branch or report.patch or report.pull_requests or (report.dry_run and report.written)
    ):
        outcome = "failed"
    counts = report.counts()
    # A change that was not handed over has fixed nothing.
    fixed = counts.passed if report.branch or report.patch or report.pull_request or report.dry_run else 0
    left = counts.left + counts.passed - fixed
    return replace(
        _summary(request, outcome, report.exit_code, report.first_problem()),
        proof=report.proof,
        fixed=fixed,
        remaining=left + counts.set_aside,
        left=left,
        ignored=counts.ignored,
        unchecked=counts.unchecked,
        excluded=bool(request.options.exclude or (request.config.exclude and report.found_no_project)),
        changes=len(report.changes),
        branch=report.branch,
        pull_request=report.pull_request and replace(report.pull_request, findings=()),
        pull_requests=tuple(replace(pull, findings=()) for pull in report.pull_requests),
    )


def failed(request: Request, error: BaseException) -> list[str]:
    if isinstance(error, KeyboardInterrupt):
        return _append(request, _summary(request, "interrupted", Exit.INTERRUPTED, None))
    return _append(request, _summary(request, "failed", exit_code_of(error), str(error) or type(error).__name__))


def exit_code_of(error: BaseException) -> Exit:
    if isinstance(error, UserError):
        return error.exit_code
    return Exit.UNAVAILABLE if isinstance(error, OSError) or is_out_of_memory(error) else Exit.OWN_FAULT


def _summary(request: Request, outcome: Ending, code: Exit, reason: str | None) -> Summary:
    return Summary(
        outcome=outcome,
        exit_code=code,
        # Only the first line: a process's output may follow, and an event can never be purged.
        reason=reason and short(reason.partition("\n")[0]),
        dry_run=request.options.dry_run,
        task=request.options.task,
        commit=request.repo.commit,
        side_branch=side_branch(request.repo.top),
        sandbox=request.options.sandbox,
        seconds=round((datetime.now(UTC) - request.now).total_seconds(), 1),
    )


def _append(request: Request, summary: Summary) -> list[str]:
    try:
        with open_ledger() as ledger:
            ledger.append(FIX, new_run_id(), str(request.repo.folder.resolve()), summary)
    except (UserError, OSError) as error:
        return [f"this run is not in the ledger: {error}. CODEGENIE_HOME says where the ledger is kept."]
    return []

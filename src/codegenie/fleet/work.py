"""Gathers, scans and fixes one repository, in a process of its own, so that a crash or a leak touches no other."""

import gc
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from pathlib import Path

import msgspec

from codegenie import config
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.ecosystems.contract import Lookups
from codegenie.errors import Exit, Unavailable, UserError
from codegenie.fleet.job import OPTS_OUT, GatherSummary, JobResult
from codegenie.fleet.machine import Assignment, local_branch
from codegenie.fleet.packages import read_packages
from codegenie.forges import hosts
from codegenie.forges.feedback import Feedback, read_feedback
from codegenie.forges.remotes import Branch, Remote, push_branch, remote_of
from codegenie.gather import run as gathering
from codegenie.repair.learned import Learned
from codegenie.repo.repository import Repo
from codegenie.sandbox import bwrap
from codegenie.sandbox.scratch import scratch_folder
from codegenie.sandbox.service import answer_in_forks
from codegenie.secrets.redact import redact_values
from codegenie.tasks import record
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.contract import quiet
from codegenie.tasks.report import TaskReport
from codegenie.tasks.request import Request

# Every job, or every one of its probes' processes, would otherwise import these anew.
_PRELOADED = (
    "codegenie.gather.probes.every", "codegenie.gather.report", "codegenie.gather.reading", "codegenie.gather.schedule",
    "codegenie.tasks.vuln.fix", "codegenie.context.usage", "codegenie.context.own_code",
    "ast_grep_py", "re2", "tree_sitter", "yaml",
)  # fmt: skip


def _work(assignment: Assignment, stack: ExitStack) -> JobResult:
    job, options, started = assignment.job, assignment.options, datetime.now(UTC)
    user = msgspec.structs.replace(config.load_user(), fix=job.settings)
    hosts.mask_tokens(user)
    local = None if job.is_url else Repo.open(Path(job.repo))
    remote, prefix = Remote(job.repo, user.forges), local.prefix if local else ""

    @cache
    def clone() -> Path:
        return remote.clone(stack.enter_context(scratch_folder()), local.top if local else None)

    if not assignment.unchanged and not config.load_repo(local.folder if local else clone()).fleet:
        commit = (local or Repo.open(clone())).commit
        return JobResult("skipped", OPTS_OUT, commit=commit, basis=assignment.basis)
    # What has been found out is reported even if a later step fails.
    proposal, closed, feedback, commit, gathered, reading = None, [], Feedback(), "", None, None
    try:
        if options.open_pr:
            from codegenie.forges.pulls import open_proposal

            remote = remote_of(local, user) if local else remote
            proposal = stack.enter_context(open_proposal(remote, options.task, prefix, quiet))
            closed = proposal.closed
            feedback = read_feedback(remote, proposal.pulls, job.seen, clone, prefix)
        if assignment.unchanged and closed == job.closed and not (proposal and proposal.is_called_for):
            return JobResult("skipped", unchanged=True, feedback=feedback)
        learned = Learned(job.recipes or (), use_ledger=job.recipes is None)
        request = replace(Request.of(local or Repo.open(clone()), options, user), learned=learned, run_id=job.run)
        commit = request.repo.commit
        if options.task == VULN_REMEDIATION.name:
            lookups = Lookups(request.repo.folder, request.user.sandbox, fresh_since=request.now)
            reading = read_packages(request.files, commit, config.load_repo(request.repo.folder), lookups)
        gathered, warnings = _gather(request)
        if proposal:
            report, branches = proposal.run(request, clone(), quiet)
        else:
            report, branches = _fix(request, None if local else remote)
        result = _conclude(request, report.with_warnings(warnings), local, branches)
        feedback = msgspec.structs.replace(feedback, examples=[*feedback.examples, *report.lessons.examples])
    except Exception as error:  # noqa: BLE001
        result = JobResult.of_error(error)
    known = {"commit": commit, "closed": closed, "feedback": feedback, "gathered": gathered, "reading": reading}
    return msgspec.structs.replace(
        result, basis=assignment.basis, time=started, pushed=next(iter(remote.pushes), None), **known
    )


def _gather(request: Request) -> tuple[GatherSummary, list[str]]:
    """Gathers the repository's facts. Also returns a warning for each probe that failed."""
    advisories = tuple(map(Path, request.options.advisory_paths))
    facts = gathering.gather(request.repo.folder, gathering.GatherOptions(advisories=advisories))
    failed = [name for name, probe in facts.probes.items() if probe.status == "failed"]
    warnings = [f"gather: the probe {name} failed: {facts.probes[name].reason}" for name in failed]
    return GatherSummary(facts.files, facts.flags, facts.headlines, failed), warnings


def _fix(request: Request, push_to: Remote | None) -> tuple[TaskReport, list[Branch]]:
    """Runs the task with no pull request. Also returns the remote branch that holds the fix."""
    report = TASKS[request.options.task].run(request, quiet)
    if not (push_to and report.branch):
        return report, []
    try:
        branch = push_branch(push_to, request.repo, request.options.task, report.branch)
    except UserError as error:
        report = replace(report, branch=None).without_fixes(report.keys(), "Its fix passed, but could not be pushed.")
        return report.with_failure(f"The branch could not be pushed. {error}", error.exit_code), []
    return replace(report, branch=branch.name), [branch]


def _conclude(request: Request, report: TaskReport, local: Repo | None, remote: list[Branch]) -> JobResult:
    summary, has_failed = record.summarise(request, report), report.exit_code > Exit.SOMETHING_LEFT
    reason = str(report.blockers[-1]) if report.blockers else summary.reason
    if has_failed and not reason:
        reason = f"fix exited with {int(report.exit_code)}; its result says why"
    own_branch = [local_branch(local, report.branch)] if local and report.branch else []
    return JobResult(
        "failed" if has_failed else "done",
        reason,
        report.exit_code,
        branches=[*own_branch, *remote],
        summary=summary,
        report=report.as_json(),
        patch=record.patch_of(request, report).decode(errors="replace") if report.written else None,
        episodes=list(report.lessons.episodes),
    )


def _answer(line: bytes) -> bytes:
    result = None
    try:
        with ExitStack() as stack:
            result = _work(msgspec.json.decode(line, type=Assignment), stack)
    except Exception as error:  # noqa: BLE001
        # If only the clean-up failed, a push has still been made.
        result = msgspec.structs.replace(JobResult.of_error(error), pushed=result.pushed if result else None)
    return msgspec.json.encode(redact_values(msgspec.to_builtins(result)))


def _died(cause: str) -> bytes:
    return msgspec.json.encode(JobResult.of_error(Unavailable(f"the process that worked on it ended: {cause}")))


if __name__ == "__main__":
    gc.set_threshold(200_000)
    for name in _PRELOADED:
        import_module(name)
    answer_in_forks(_answer, _died, bwrap.search_system)

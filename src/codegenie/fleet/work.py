"""Gathers, scans and fixes one repository, in a process of its own, so that a crash or a leak touches no other."""

import gc
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

import msgspec

from codegenie import config
from codegenie.errors import Exit, Unavailable, UserError
from codegenie.fleet import branches, hosts
from codegenie.fleet.job import Done, Gathered
from codegenie.fleet.machine import Assignment
from codegenie.fleet.remotes import Remote, push_branch, remote_of
from codegenie.gather import run as gathering
from codegenie.repair.learned import Learned
from codegenie.repo.repository import Repo
from codegenie.sandbox.scratch import scratch_folder
from codegenie.sandbox.service import answer_in_forks
from codegenie.secrets.redact import redact_values
from codegenie.tasks import record
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.report import TaskReport
from codegenie.tasks.request import Request

# Every job, or every one of its probes' processes, would otherwise import these anew.
_PRELOADED = (
    "codegenie.gather.probes.every", "codegenie.gather.files", "codegenie.gather.reading", "codegenie.gather.schedule",
    "codegenie.tasks.vuln.fix", "codegenie.context.usage", "ast_grep_py", "re2", "tree_sitter", "yaml",
)  # fmt: skip


def _work(assignment: Assignment, done: Done, stack: ExitStack) -> None:
    job, proposal = assignment.job, None
    flags = assignment.options
    user = msgspec.structs.replace(config.load_user(), fix=job.settings)
    hosts.mask_tokens(user)
    local = None if job.is_url else Repo.open(Path(job.repo))
    remote, prefix = Remote(job.repo, user.forges), local.prefix if local else ""

    @cache
    def clone() -> Path:
        return remote.clone(stack.enter_context(scratch_folder()), local.top if local else None)

    def folder() -> Path:
        return local.folder if local else clone()

    if not assignment.unchanged and not config.load_repo(folder()).fleet:
        done.status, done.reason = "skipped", f"it opts out in {config.REPO_CONFIG}"
        done.commit = Repo.open(folder()).commit
        return
    if flags.open_pr:
        from codegenie.fleet import feedback, pulls

        remote = remote_of(local, user) if local else remote
        proposal = stack.enter_context(pulls.open_proposal(remote, flags.task, prefix, _quiet))
        done.closed = sorted({pull.number for pull in proposal.closed().values()})
        done.heard = feedback.hear(remote, proposal.pulls, job.seen, clone, prefix)
    if assignment.unchanged and done.closed == job.closed:
        done.status, done.unchanged = "skipped", True
        return
    learned = Learned(job.recipes or (), use_ledger=job.recipes is None)
    request = Request.of(local or Repo.open(clone()), flags, user, learned=learned, run_id=job.run)
    done.commit = request.repo.commit
    facts = gathering.gather(folder(), gathering.GatherOptions(advisories=tuple(map(Path, flags.advisory_paths))))
    failed = [name for name, probe in facts.probes.items() if probe.status == "failed"]
    done.gathered = Gathered(facts.files, facts.flags, facts.headlines, failed)
    try:
        report = proposal.run(request, clone(), _quiet) if proposal else TASKS[flags.task].run(request, _quiet)
        if job.is_url and report.branch and not proposal:
            report = _push(remote, request, report, done)
    finally:
        done.pushed = remote.pushed
    if local and report.branch:
        done.branches.append(branches.local_branch(local, report.branch))
    if proposal and proposal.branch:
        done.branches.append(proposal.branch)
    report = report.with_warnings([f"gather: the probe {name} failed: {facts.probes[name].reason}" for name in failed])
    _conclude(done, request, report)


def _push(remote: Remote, request: Request, report: TaskReport, done: Done) -> TaskReport:
    try:
        branch = push_branch(remote, request.repo, request.options.task, str(report.branch))
    except UserError as error:
        report = report.without_branch(set(), "Its fix passed, but could not be pushed.")
        return report.with_failure(f"The branch could not be pushed. {error}", error.exit_code)
    done.branches.append(branch)
    return replace(report, branch=branch.name)


def _conclude(done: Done, request: Request, report: TaskReport) -> None:
    done.summary, done.report = record.summarise(request, report), report.as_json()
    done.exit_code, done.episodes = report.exit_code, list(report.lessons.episodes)
    done.heard.examples += report.lessons.examples
    done.patch = record.patch_of(request, report).decode(errors="replace") if report.written else None
    done.reason = str(report.blockers[-1]) if report.blockers else done.summary.reason
    if report.exit_code > Exit.SOMETHING_LEFT:
        done.status, done.reason = (
            "failed",
            done.reason or f"fix exited with {int(report.exit_code)}; its result says why",
        )


def _quiet(text: str) -> None:
    """Many jobs' progress, interleaved, would say little."""


def _answer(line: bytes) -> bytes:
    assignment = msgspec.json.decode(line, type=Assignment)
    done = Done("done", basis=assignment.basis)
    try:
        with ExitStack() as stack:
            _work(assignment, done, stack)
    except Exception as error:  # noqa: BLE001
        done.fail(error)
    return msgspec.json.encode(redact_values(msgspec.to_builtins(done)))


def _died(cause: str) -> bytes:
    return msgspec.json.encode(Done("failed").fail(Unavailable(f"the process that worked on it ended: {cause}")))


if __name__ == "__main__":
    gc.set_threshold(200_000)
    for name in _PRELOADED:
        import_module(name)
    answer_in_forks(_answer, _died)

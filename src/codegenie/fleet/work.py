"""Gathers, scans and fixes one repository, in a process of its own, so that a crash or a leak touches no other."""

import gc
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from codegenie import config
from codegenie.advisories.records import Severity
from codegenie.errors import Exit, Unavailable, UserError
from codegenie.fleet import branches, hosts
from codegenie.fleet.job import Done, Gathered
from codegenie.fleet.machine import Assignment
from codegenie.fleet.remotes import Remote, push_branch, remote_of
from codegenie.gather import run as gathering
from codegenie.repo.repository import Repo
from codegenie.sandbox.scratch import scratch_folder
from codegenie.sandbox.service import answer_in_forks
from codegenie.secrets.redact import redact_values
from codegenie.tasks import record
from codegenie.tasks.contract import Order, Outcome, task_named
from codegenie.tasks.orders import order_for
from codegenie.tasks.vuln.repair.knowledge import Knowledge

# Every job, or every one of its probes' processes, would otherwise import these anew.
_PRELOADED = (
    "codegenie.gather.probes.every", "codegenie.gather.files", "codegenie.gather.reading", "codegenie.gather.schedule",
    "codegenie.tasks.vuln.command", "codegenie.context.usage", "ast_grep_py", "re2", "tree_sitter", "yaml",
)  # fmt: skip


def _work(assignment: Assignment, done: Done, stack: ExitStack) -> None:
    job, proposal = assignment.job, None
    flags = _typed({**job.flags, **assignment.flags, "dry_run": job.dry_run})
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
    if flags["open_pr"]:
        from codegenie.fleet import feedback, pulls

        remote = remote_of(local, user) if local else remote
        proposal = stack.enter_context(pulls.open_proposal(remote, flags["task"], prefix, _quiet))
        done.closed = sorted({pull.number for pull in proposal.closed().values()})
        done.heard = feedback.hear(remote, proposal.pulls, job.seen, clone, prefix)
    if assignment.unchanged and done.closed == job.closed:
        done.status, done.unchanged = "skipped", True
        return
    knowledge = Knowledge(extra=job.recipes or [], reads=job.recipes is None, writes=False, run=job.run)
    order = order_for(folder(), flags, user, knowledge)
    done.commit = order.repo.commit
    facts = gathering.gather(folder(), gathering.GatherOptions(advisories=flags["advisory_paths"]))
    failed = [name for name, probe in facts.probes.items() if probe.status == "failed"]
    done.gathered = Gathered(facts.files, facts.flags, facts.headlines, failed)
    try:
        report = proposal.run(order, clone(), _quiet) if proposal else task_named(order.task).run(order, _quiet)
        if job.is_url and report.branch and not proposal:
            _push(remote, order, report, done)
    finally:
        done.pushed = remote.pushed
    if local and report.branch:
        done.branches.append(branches.local_branch(local, report.branch))
    if proposal and proposal.branch:
        done.branches.append(proposal.branch)
    report.warnings += [f"gather: the probe {name} failed: {facts.probes[name].reason}" for name in failed]
    _conclude(done, order, report)


def _push(remote: Remote, order: Order, report: Outcome, done: Done) -> None:
    try:
        branch = push_branch(remote, order.repo, order.task, str(report.branch))
    except UserError as error:
        report.lose_branch(set(), "Its fix passed, but could not be pushed.")
        report.stop(".", f"The branch could not be pushed. {error}", error.exit_code)
    else:
        report.branch = branch.name
        done.branches.append(branch)


def _conclude(done: Done, order: Order, report: Outcome) -> None:
    done.summary, done.report = record.summarise(order, report), msgspec.to_builtins(report)
    done.exit_code, done.episodes = report.exit_code, order.knowledge.episodes
    done.heard.examples += order.knowledge.solved
    done.patch = record.patch_of(order, report).decode(errors="replace") if report.written else None
    done.reason = str(report.blockers[-1]) if report.blockers else done.summary.reason
    if report.exit_code > Exit.SOMETHING_LEFT:
        done.status, done.reason = (
            "failed",
            done.reason or f"fix exited with {int(report.exit_code)}; its result says why",
        )


def _typed(flags: dict[str, Any]) -> dict[str, Any]:
    """As they were before JSON."""
    typed = {name: tuple(value) if isinstance(value, list) else value for name, value in flags.items()}
    typed |= {name: Severity(flags[name]) for name in ("severity", "fail_on")}
    return typed | {"advisory_paths": tuple(map(Path, flags["advisory_paths"]))}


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

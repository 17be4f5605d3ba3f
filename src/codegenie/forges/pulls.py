"""Runs a task for pull requests: on the default branch, and then on the release branches that are named."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from msgspec import structs

from codegenie import config
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import BadInput, UserError
from codegenie.forges import body
from codegenie.forges.feedback import read_feedback, record_feedback
from codegenie.forges.hosts import keep_tokens_out
from codegenie.forges.own import OwnPulls
from codegenie.forges.propose import Publication, propose
from codegenie.forges.remotes import Branch, Remote, remote_of
from codegenie.forges.supported import open_forge
from codegenie.ledger import reviews
from codegenie.ledger.memory import open_memory
from codegenie.repo import handoff
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import try_git
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.contract import Say
from codegenie.tasks.report import OnBranch, TaskReport
from codegenie.tasks.request import Request


@contextmanager
def open_proposal(remote: Remote, task: str, prefix: str, say: Say) -> Iterator["Proposal"]:
    if not remote.place or "/" not in remote.place[1]:
        raise BadInput(
            f"{remote.url} is on no forge that is known; add it under [[forges]] in {config.home() / 'config.toml'} "
            "(docs/forges.md shows how)"
        )
    host, name = remote.place
    host.require_token()
    with open_forge(host, say) as forge:
        yield Proposal(OwnPulls(remote, forge, forge.project(name), task, prefix))


class Proposal:
    def __init__(self, own: OwnPulls) -> None:
        self._own, self.pulls = own, own.pulls

    @cached_property
    def closed(self) -> list[int]:
        """The pull requests that people have closed, on any base. A result stands only while these are the same."""
        closed = (pull for pull in self._own.on_any_base if pull.state == "closed")
        return [pull.number for pull in closed if (marker := body.marker_in(pull.body)) and marker.keys]

    @property
    def is_called_for(self) -> bool:
        """Whether a person has asked for a pull request to be made again."""
        return any(pull.state == "open" and body.is_handed_back(pull.body) for pull in self._own.on_any_base)

    def run(self, request: Request, clone: Path, say: Say) -> Publication:
        """`clone` is a clone of the remote."""
        own = self._own
        if not try_git(clone, "merge-base", "--is-ancestor", request.repo.commit, "HEAD").ok:
            raise BadInput(
                f"{request.repo.folder} is at {request.repo.commit[:10]}, which is not on {own.base} of "
                f"{own.remote.url}, so a pull request would publish more than the fix; check out that branch"
            )
        report, branches = propose(own, request, clone, say)
        for pattern in request.user.fix.release_branches if own.task == VULN_REMEDIATION.name else ():
            names = [name for name in own.refs.branches if fnmatchcase(name, pattern) and not handoff.is_ours(name)]
            if not names:
                report = report.with_warnings([f"`release_branches` has {pattern}, which is no branch."])
            for name in names:
                if name != own.base and all(name != each.branch for each in report.release_branches):
                    report, more = self._with_release(report, name, request, say)
                    branches += more
        return report, branches

    def _with_release(self, report: TaskReport, name: str, request: Request, say: Say) -> Publication:
        """The branch's own config says how it is tested. Its policy can only add to that of the default branch."""
        own = self._own
        say(f"Fixing the release branch {name}")
        try:
            with scratch_folder() as scratch:
                clone = own.remote.clone(scratch, branch=name)
                if not (folder := clone / own.prefix).is_dir():
                    return report.with_warnings([f"{name} has no folder {own.prefix}."]), []
                there = Request.of(Repo.open(folder), request.options, request.user)
                settings = there.config.fix.tighten(request.user.fix)
                request = replace(
                    request, repo=there.repo, config=there.config, user=structs.replace(request.user, fix=settings)
                )
                pulls = OwnPulls(own.remote, own.forge, own.project, own.task, own.prefix, name)
                result, branches = propose(pulls, request, clone, say)
        except UserError as error:
            return report.with_failure(f"The release branch {name} could not be fixed: {error}", error.exit_code), []
        report = replace(
            report,
            release_branches=[*report.release_branches, OnBranch(name, result)],
            pull_requests=[*report.pull_requests, *result.pull_requests],
            exit_code=max(report.exit_code, result.exit_code),
        )
        return report, [Branch(name, result.commit, True), *branches]


def fix_and_propose(request: Request, say: Say) -> TaskReport:
    """Does `fix --open-pr`, in the user's own checkout."""
    keep_tokens_out(request.user, request.options)
    remote, name = remote_of(request.repo, request.user), str(request.repo.folder.resolve())
    with open_proposal(remote, request.options.task, request.repo.prefix, say) as proposal, scratch_folder() as scratch:
        clone = remote.clone(scratch, like=request.repo.top)
        with open_memory() as memory:
            seen = reviews.seen(memory.ledger, name)
            feedback = read_feedback(remote, proposal.pulls, seen, lambda: clone, request.repo.prefix)
            warnings = record_feedback(memory, name, feedback)
        report, _ = proposal.run(request, clone, say)
    return report.with_warnings(warnings)

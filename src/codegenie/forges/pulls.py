"""Runs a task for pull requests: on the default branch, and then on the release branches that are named."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from msgspec import structs

from codegenie import config
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import BadInput, Exit, UserError
from codegenie.forges import body
from codegenie.forges.feedback import read_feedback, record_feedback
from codegenie.forges.hosts import keep_tokens_out
from codegenie.forges.own import OwnPulls
from codegenie.forges.publish import Placed, Publisher
from codegenie.forges.remotes import Branch, Remote, remote_of
from codegenie.forges.supported import open_forge
from codegenie.ledger import reviews
from codegenie.ledger.memory import open_memory
from codegenie.repo import handoff
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git, try_git
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.contract import Say
from codegenie.tasks.proposals import SHARED, Part, Split, unsplit
from codegenie.tasks.report import OnBranch, PullRequest, TaskReport
from codegenie.tasks.request import Request

_Publication = tuple[TaskReport, list[Branch]]  # with the remote branches on which the result rests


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

    def run(self, request: Request, clone: Path, say: Say) -> _Publication:
        """`clone` is a clone of the remote."""
        own = self._own
        if not try_git(clone, "merge-base", "--is-ancestor", request.repo.commit, "HEAD").ok:
            raise BadInput(
                f"{request.repo.folder} is at {request.repo.commit[:10]}, which is not on {own.base} of "
                f"{own.remote.url}, so a pull request would publish more than the fix; check out that branch"
            )
        report, branches = _propose(own, request, clone, say)
        for pattern in request.user.fix.release_branches if own.task == VULN_REMEDIATION.name else ():
            names = [name for name in own.refs.branches if fnmatchcase(name, pattern) and not handoff.is_ours(name)]
            if not names:
                report = report.with_warnings([f"`release_branches` has {pattern}, which is no branch."])
            for name in names:
                if name != own.base and all(name != each.branch for each in report.release_branches):
                    report, more = self._with_release(report, name, request, say)
                    branches += more
        return report, branches

    def _with_release(self, report: TaskReport, name: str, request: Request, say: Say) -> _Publication:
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
                result, branches = _propose(pulls, request, clone, say)
        except UserError as error:
            return report.with_failure(f"The release branch {name} could not be fixed: {error}", error.exit_code), []
        report = replace(
            report,
            release_branches=[*report.release_branches, OnBranch(name, result)],
            pull_requests=[*report.pull_requests, *result.pull_requests],
            exit_code=max(report.exit_code, result.exit_code),
        )
        return report, [Branch(name, result.commit, True), *branches]


def _propose(own: OwnPulls, request: Request, clone: Path, say: Say) -> _Publication:
    earlier = [*own.closed(), *(own.examined(pull, clone) for pull in own.open)]
    request = replace(request, pulls=earlier, splits=not request.options.dry_run)
    report = TASKS[own.task].run(request, say)
    if not request.splits:
        return report, []
    split = report.split or unsplit(report, earlier)
    try:
        tips = [_commit(part, request.repo, clone) for part in split.parts]
    except BadInput as error:
        report = report.with_failure(f"The changes passed, but could not be committed. {error}", error.exit_code)
        return report.without_fixes(report.keys(), "Its fix passed, but is in no pull request."), []
    publisher = Publisher(own, request, clone, split)
    try:
        publisher.publish(tips)
    except UserError as error:
        publisher.failures.append((f"The pull requests could not be brought up to date: {error}", error.exit_code))
    placed = sorted(publisher.placed.values(), key=lambda each: (_is_over(each), _rank(each.part, split)))
    main, local = placed[0].part if placed else None, None
    if request.repo.top == clone:
        report = replace(report, branch=placed[0].pull.branch if main else None)
    else:
        if publisher.failures:  # the checkout's branch may be all that is left of the fix
            main = local = min(split.parts, key=lambda part: _rank(part, split), default=None)
        report = _with_branch(report, main, request) if main else report
    report = _published(report, publisher, placed, local if report.branch else None)
    report = replace(report, commits=main.report.commits) if main and report.branch else report
    return report, [Branch(each.pull.branch, each.commit, True) for each in placed if each.commit]


def _rank(part: Part | None, split: Split) -> int:
    """The main pull request is the shared one, or that which was asked for, or else any that has this run's changes."""
    if part is None:
        return 2
    return 0 if part.topic == (split.asked or SHARED) and not part.draft and part.redoes is None else 1


def _with_branch(report: TaskReport, main: Part, request: Request) -> TaskReport:
    try:
        with scratch_folder() as scratch:
            name, _ = handoff.to_branch(request.repo, request.options.task, main.report.revisions, scratch, main.topic)
    except BadInput as error:
        return report.with_warnings([f"The checkout has no branch for it: {error}"])
    return replace(report, branch=name)


def _is_over(placed: Placed) -> bool:
    return placed.action == "withdrawn"


def _commit(part: Part, repo: Repo, clone: Path) -> str:
    """Commits in the user's repository, whose settings say who commits and signs, and copies that to the clone."""
    with scratch_folder() as scratch:
        tip = handoff.to_commits(repo, part.report.revisions, scratch)
    if repo.top != clone:  # version 2 of git's protocol gives a commit that no branch has
        git(clone, "-c", "protocol.version=2", "fetch", "--quiet", "--no-tags", str(repo.top), tip)
    return tip


def _published(report: TaskReport, publisher: Publisher, placed: Sequence[Placed], local: Part | None) -> TaskReport:
    """The report in which a finding is fixed only if a pull request that is no draft, or the `local` branch, has it."""
    split, own = publisher.split, publisher.own
    ready = [each for each in placed if each.counts]
    parts = [part for part in split.parts if not part.draft and (part is local or any(part is p.part for p in ready))]
    lost = report.keys().difference(*(each.keys for each in ready), *(part.report.keys() for part in parts))
    pulls = [_described(each, report) for each in placed] or _declined(split, own, report)
    report = report.as_split([part.report for part in parts], lost).with_warnings(publisher.warnings)
    report = replace(report, pull_requests=pulls, pull_request=next(iter(pulls), None))
    for reason, code in dict.fromkeys(publisher.failures):
        report = report.with_failure(reason, code)
    limit = publisher.request.user.fix.max_pull_requests
    why = f"Its fix passed, and waits for a place among the open pull requests; `max_pull_requests` is {limit}."
    report = report.without_fixes(lost & publisher.waiting, why, at_limit=True)
    if not (lost := lost - publisher.waiting):
        return report
    for each in (each for each in placed if each.keys & lost):
        why = f"Its fix passed, but waits in pull request {each.pull.number}, which conflicts or is a draft."
        report = report.without_fixes(lost & each.keys, why)
    why = "Its fix passed together with the others, but is in no pull request. It is tried again on the next run."
    if not split.parts and split.kept:
        why = f"Pull request {min(split.kept)} may gain no changes, so its fix waits until that is merged or closed."
    report = report.without_fixes(lost, why)
    return replace(report, exit_code=max(report.exit_code, Exit.SOMETHING_LEFT))


def _described(placed: Placed, report: TaskReport) -> PullRequest:
    pull, findings = placed.pull, report.findings_with(placed.keys)
    return PullRequest(pull.number, pull.url, placed.action, pull.branch, pull.base, pull.title, pull.draft, findings)


def _declined(split: Split, own: OwnPulls, report: TaskReport) -> list[PullRequest]:
    """With nothing open, the last pull request whose closing keeps something from being proposed."""
    number = max((number for key, number in split.closed.items() if key in split.needed), default=None)
    return [_described(Placed(pull, "declined"), report) for pull in own.pulls if pull.number == number]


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

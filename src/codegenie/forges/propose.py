"""Runs a task on one base branch, publishes its parts, and reports what became of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codegenie.errors import BadInput, Exit, UserError
from codegenie.forges.own import OwnPulls
from codegenie.forges.publish import Placed, Publisher
from codegenie.forges.remotes import Branch
from codegenie.repo import handoff
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.contract import Say
from codegenie.tasks.delivery import moved_note
from codegenie.tasks.proposals import SHARED, Part, Split, unsplit
from codegenie.tasks.report import PullRequest, TaskReport
from codegenie.tasks.request import Request

Publication = tuple[TaskReport, list[Branch]]  # with the remote branches on which the result rests


def propose(own: OwnPulls, request: Request, clone: Path, say: Say) -> Publication:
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
    placed = sorted(publisher.placed.values(), key=lambda each: (each.action == "withdrawn", _rank(each.part, split)))
    main, local = placed[0].part if placed else None, None
    if request.repo.top == clone:
        report = replace(report, branch=placed[0].pull.branch if main else None)
    else:
        if publisher.failures:  # the checkout's branch may be all that is left of the fix
            main = local = min(split.parts, key=lambda part: _rank(part, split), default=None)
        for part, tip in zip(split.parts, tips, strict=True):
            if part is main:
                is_pushed = any(pushed.commit == tip for pushed in own.remote.pushes)
                report = _with_branch(report, part, tip if is_pushed else None, request)
    report = _published(report, publisher, placed, local if report.branch else None)
    report = replace(report, commits=main.report.commits) if main and report.branch else report
    return report, [Branch(each.pull.branch, each.commit, True) for each in placed if each.commit]


def _rank(part: Part | None, split: Split) -> int:
    """The main pull request is the shared one, or that which was asked for, or else any that has this run's changes."""
    if part is None:
        return 2
    return 0 if part.topic == (split.asked or SHARED) and not part.draft and part.redoes is None else 1


def _with_branch(report: TaskReport, main: Part, pushed: str | None, request: Request) -> TaskReport:
    """Gives the checkout the very commits that were pushed. If none were, a branch with the same change stays."""
    repo, revisions = request.repo, main.report.revisions
    try:
        with scratch_folder() as scratch:
            name, replaced = handoff.to_branch(repo, request.options.task, revisions, scratch, main.topic, pushed)
    except BadInput as error:
        return report.with_warnings([f"The checkout has no branch for it: {error}"])
    return replace(report, branch=name).with_warnings([moved_note(name, replaced)] if replaced else [])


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

"""One pull request for each repository and task. Every step may be repeated, and leads to the same end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from codegenie import config
from codegenie.errors import BadInput, Exit, Unavailable, UserError
from codegenie.forges import body
from codegenie.forges.contract import Forge, Pull, is_in_series
from codegenie.forges.feedback import read_feedback, record_feedback
from codegenie.forges.hosts import keep_tokens_out
from codegenie.forges.remotes import TRIES, Branch, BranchMoved, Remote, remote_of
from codegenie.forges.rest import Rejected
from codegenie.forges.supported import open_forge
from codegenie.ledger import reviews
from codegenie.ledger.memory import open_memory
from codegenie.repo import handoff
from codegenie.repo.repository import Repo
from codegenie.sandbox.host import git, try_git
from codegenie.sandbox.scratch import scratch_folder
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.contract import Say
from codegenie.tasks.report import PullRequest, TaskReport, key_of
from codegenie.tasks.request import Request

_PUBLISHED = ("opened", "updated", "unchanged")

_TurnedDown = dict[str, Pull]
_Publication = tuple[TaskReport, Branch | None]  # with the remote branch that is counted on to hold the fix


@contextmanager
def open_proposal(remote: Remote, task: str, prefix: str, say: Say) -> Iterator["Proposal"]:
    if not remote.place or "/" not in remote.place[1]:
        raise BadInput(
            f"{remote.url} is on no forge that is known; add it under [[forges]] in {config.home() / 'config.toml'} "
            "(docs/fleet.md shows how)"
        )
    host, name = remote.place
    if not host.token:
        raise BadInput(f"a pull request on {host.url} needs a token; put one in {host.variable}")
    with open_forge(host, say) as forge:
        yield Proposal(remote, forge, name, task, prefix)


class Proposal:
    """One repository's pull requests for one task, as the forge last showed them."""

    def __init__(self, remote: Remote, forge: Forge, name: str, task: str, prefix: str) -> None:
        self._remote, self._forge, self._task, self._prefix = remote, forge, task, prefix
        self._project = forge.project(name)
        self._refresh()

    def _refresh(self) -> None:
        self._refs = self._remote.refs()
        first = next(self._branch_names())
        self.pulls = [pull for pull in self._forge.pulls(self._project) if is_in_series(pull.branch, first)]

    def _branch_names(self) -> Iterator[str]:
        """The names for our branch. A folder adds its digest, or `api-2` would have the second name of `api`."""
        folder = self._prefix + key_of(self._prefix) if self._prefix else ""
        return handoff.branch_names(self._task, folder, self._refs.branches)

    def _open_pull(self) -> Pull | None:
        return next((pull for pull in self.pulls if pull.state == "open"), None)

    def turned_down(self) -> _TurnedDown:
        """The key of each change that people have turned down, with the pull request that they closed."""
        markers = ((pull, body.marker_in(pull.body)) for pull in self.pulls if pull.state == "closed")
        return {key: pull for pull, marker in markers if marker for key in marker.keys.split()}

    def run(self, request: Request, clone: Path, say: Say) -> _Publication:
        """Runs the task without what people have turned down, and publishes it. `clone` is a clone of the remote."""
        if not try_git(clone, "merge-base", "--is-ancestor", request.repo.commit, "HEAD").ok:
            raise BadInput(
                f"{request.repo.folder} is at {request.repo.commit[:10]}, which is not on {self._refs.default} of "
                f"{self._remote.url}, so a pull request would publish more than the fix; check out that branch"
            )
        closed = self.turned_down()
        numbers = {key: pull.number for key, pull in closed.items()}
        report = TASKS[self._task].run(replace(request, closed=numbers), say)
        if request.options.dry_run:
            return report, None
        repo = Repo(clone, self._prefix, request.repo.commit)
        report, branch = self._publish(report, repo, request.repo.top, closed)
        if report.branch and not (report.pull_request and report.pull_request.action in _PUBLISHED):
            report = _not_published(report, self._open_pull(), is_scratch=request.repo.top == clone)
        return report, branch

    def _publish(self, report: TaskReport, repo: Repo, made_in: Path, known: _TurnedDown) -> _Publication:
        """Brings the pull request up to date with the report's branch, which is in the repository `made_in`."""
        tries = 0
        while True:
            try:
                self._refresh()
                pull = self._open_pull()
                if not report.branch:
                    return replace(report, pull_request=self._without_changes(report, repo, pull)), None
                git(repo.top, "fetch", "--quiet", "--no-tags", str(made_in), f"refs/heads/{report.branch}")
                tip = git(repo.top, "rev-parse", "FETCH_HEAD").text
                if branch := self._push(report, repo, tip, pull, known):
                    described = self._describe(report, pull, branch.name, branch.commit)
                    name = branch.name if made_in == repo.top else report.branch
                    report = replace(report, pull_request=described, branch=name)
                elif pull:
                    branch = Branch(pull.branch, self._refs.branches.get(pull.branch, ""), True)
                    report = replace(report, pull_request=PullRequest(pull.number, pull.url, "held"))
                return report, branch
            except UserError as error:
                # Another run may just have pushed, or opened the pull request.
                is_race = isinstance(error, BranchMoved) or (isinstance(error, Rejected) and error.status in (409, 422))
                if (tries := tries + 1) == TRIES or not is_race:
                    reason = f"The pull request could not be brought up to date: {error}"
                    return report.with_failure(reason, error.exit_code), None

    def _push(self, report: TaskReport, repo: Repo, tip: str, pull: Pull | None, known: _TurnedDown) -> Branch | None:
        closed, default = self.turned_down(), self._refs.default
        if meanwhile := report.keys() & (closed.keys() - known.keys()):
            raise Unavailable(f"pull request {closed[min(meanwhile)].number} was closed meanwhile; run again")
        if repo.commit != self._refs.commit:  # as when our last pull request has been merged
            since = repo.commit, self._remote.fetch(repo.top, "HEAD"), "--", *map(repo.path, report.written)
            if changed := git(repo.top, "diff-tree", "-r", "-z", "--name-only", *since).records:
                raise Unavailable(
                    f"{changed[0]} has changed on {default} since {repo.commit[:10]}; pull, and run again"
                )
        if pull and not body.marker_in(pull.body):
            return None
        return self._remote.push(repo, tip, iter([pull.branch]) if pull else self._branch_names(), self._refs)

    def _describe(self, report: TaskReport, pull: Pull | None, branch: str, tip: str) -> PullRequest:
        title, text = body.title(report), body.body(self._task, report, tip)
        if pull is None:
            pull = self._forge.open(self._project, branch, self._refs.default, title, text, draft=False)
            return PullRequest(pull.number, pull.url, "opened")
        old, new = body.marker_in(pull.body), body.marker_in(text)
        if (whole := body.updated(pull.body, text)) != pull.body:
            is_title_ours = old and old.title == key_of(pull.title)
            self._forge.edit(self._project, pull, whole, title if is_title_ours else None)
        return PullRequest(pull.number, pull.url, "unchanged" if old == new else "updated")

    def _without_changes(self, report: TaskReport, repo: Repo, pull: Pull | None) -> PullRequest | None:
        """Withdraws the open pull request if all that it fixed is gone from the default branch as it is now."""
        if pull is None:
            left = report.left_keys()
            declined = (closed for key, closed in self.turned_down().items() if key in left)
            last = max(declined, key=lambda closed: closed.number, default=None)
            return PullRequest(last.number, last.url, "declined") if last else None
        marker = body.marker_in(pull.body)
        if not (marker and _is_rid_of(report, marker) and repo.commit == self._refs.commit):
            return PullRequest(pull.number, pull.url, "unchanged")
        if pull.commit != marker.tip:
            return PullRequest(pull.number, pull.url, "held")
        self._forge.close(self._project, pull, body.withdrawn(pull.body, marker, repo.commit))
        return PullRequest(pull.number, pull.url, "withdrawn")


def _is_rid_of(report: TaskReport, marker: body.Marker) -> bool:
    keys = {*marker.keys.split()}
    if len(keys) >= body.MOST_KEYS:  # the marker had no room for more, so any finding that is left may be one of them
        keys |= report.left_keys()
    return report.is_rid_of(keys)


def _not_published(report: TaskReport, holder: Pull | None, is_scratch: bool) -> TaskReport:
    marker = body.marker_in(holder.body) if holder else None
    there, why = {*marker.keys.split()} if marker else set(), "Its fix passed, but is in no pull request."
    if holder and report.pull_request and report.keys() - there:
        why = f"A person has worked on pull request {holder.number}, so newer fixes wait until it is merged or closed."
        report = replace(report.with_warnings([why]), exit_code=max(report.exit_code, Exit.SOMETHING_LEFT))
    return report.without_branch(there, why) if is_scratch else report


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

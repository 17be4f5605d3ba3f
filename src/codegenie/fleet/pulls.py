"""One pull request for each repository and task. Every step may be repeated, and leads to the same end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from codegenie import config
from codegenie.errors import BadInput, Exit, Unavailable, UserError
from codegenie.fleet import body, feedback
from codegenie.fleet.forges import Forge, Pull, open_forge
from codegenie.fleet.hosts import keep_tokens_out
from codegenie.fleet.job import Branch
from codegenie.fleet.remotes import TRIES, Moved, Remote, remote_of
from codegenie.fleet.rest import Rejected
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
    def __init__(self, remote: Remote, forge: Forge, name: str, task: str, prefix: str) -> None:
        self.remote, self._forge, self._task, self._prefix = remote, forge, task, prefix
        self._project = forge.project(name)
        self.branch: Branch | None = None  # the pull request's, if `run` has counted on it to hold a fix
        self._look()

    def _look(self) -> None:
        self._refs = self.remote.refs()
        self.pulls = self._forge.pulls(self._project, self._names(), self._refs.branches)

    def _names(self) -> Iterator[str]:
        """With its digest, since the folder `api-2` would otherwise have the second name of `api`."""
        return handoff.branch_names(
            self._task, self._prefix and self._prefix + key_of(self._prefix), self._refs.branches
        )

    def _open(self) -> Pull | None:
        return next((pull for pull in self.pulls if pull.outcome == "open"), None)

    def closed(self) -> dict[str, Pull]:
        """By the key of each thing that people have turned down."""
        marks = ((pull, body.mark_in(pull.body)) for pull in self.pulls if pull.outcome == "closed")
        return {key: pull for pull, mark in marks if mark for key in mark.keys.split()}

    def run(self, request: Request, clone: Path, say: Say) -> TaskReport:
        """The task, without what people have turned down, and then its pull request. `clone` is of the remote."""
        if not try_git(clone, "merge-base", "--is-ancestor", request.repo.commit, "HEAD").ok:
            raise BadInput(
                f"{request.repo.folder} is at {request.repo.commit[:10]}, which is not on {self._refs.default} of "
                f"{self.remote.url}, so a pull request would publish more than the fix; check out that branch"
            )
        closed = self.closed()
        numbers = {key: pull.number for key, pull in closed.items()}
        report = TASKS[self._task].run(replace(request, closed=numbers), say)
        if request.options.dry_run:
            return report
        try:
            report = self._publish(report, Repo(clone, self._prefix, request.repo.commit), request.repo.top, closed)
        except UserError as error:
            report = report.with_failure(f"The pull request could not be brought up to date: {error}", error.exit_code)
        if report.branch and not (report.pull_request and report.pull_request.action in _PUBLISHED):
            return _not_published(report, self._open(), is_scratch=request.repo.top == clone)
        return report

    def _publish(self, report: TaskReport, repo: Repo, made_in: Path, known: dict[str, Pull]) -> TaskReport:
        tip, tries = "", 0
        if report.branch:
            git(repo.top, "fetch", "--quiet", "--no-tags", str(made_in), f"refs/heads/{report.branch}")
            tip = git(repo.top, "rev-parse", "FETCH_HEAD").text
        while True:
            self._look()
            pull = self._open()
            try:
                if not tip:
                    return replace(report, pull_request=self._without_changes(report, repo, pull))
                if pushed := self._push(report, repo, tip, pull, known):
                    described = self._describe(report, pull, pushed.name, pushed.commit)
                    self.branch = pushed
                    branch = pushed.name if made_in == repo.top else report.branch
                    return replace(report, pull_request=described, branch=branch)
                if pull is None:
                    return report
                self.branch = Branch(pull.head.ref, self._refs.branches.get(pull.head.ref, ""), True)
                return replace(report, pull_request=PullRequest(pull.number, pull.html_url, "held"))
            except (Moved, Rejected) as error:  # another run may just have pushed, or opened it
                if (tries := tries + 1) == TRIES or (isinstance(error, Rejected) and error.status not in (409, 422)):
                    raise

    def _push(
        self, report: TaskReport, repo: Repo, tip: str, pull: Pull | None, known: dict[str, Pull]
    ) -> Branch | None:
        closed, default = self.closed(), self._refs.default
        if meanwhile := report.keys() & (closed.keys() - known.keys()):
            raise Unavailable(f"pull request {closed[min(meanwhile)].number} was closed meanwhile; run again")
        if repo.commit != self._refs.commit:  # as when our last pull request has been merged
            since = repo.commit, self.remote.fetch(repo.top, "HEAD"), "--", *map(repo.path, report.written)
            if changed := git(repo.top, "diff-tree", "-r", "-z", "--name-only", *since).records:
                raise Unavailable(
                    f"{changed[0]} has changed on {default} since {repo.commit[:10]}; pull, and run again"
                )
        if pull and not body.mark_in(pull.body):
            return None
        return self.remote.push(repo, tip, iter([pull.head.ref]) if pull else self._names(), self._refs)

    def _describe(self, report: TaskReport, pull: Pull | None, branch: str, tip: str) -> PullRequest:
        title, text = body.title(report), body.body(self._task, report, tip)
        if pull is None:
            pull = self._forge.open(self._project, branch, self._refs.default, title, text)
            return PullRequest(pull.number, pull.html_url, "opened")
        old, new = body.mark_in(pull.body), body.mark_in(text)
        if (whole := body.within(pull.body or "", text)) != pull.body:
            own_title = {"title": title} if old and old.title == key_of(pull.title) else {}
            self._forge.edit(self._project, pull, body=whole, **own_title)
        return PullRequest(pull.number, pull.html_url, "unchanged" if old == new else "updated")

    def _without_changes(self, report: TaskReport, repo: Repo, pull: Pull | None) -> PullRequest | None:
        """It is withdrawn only if all that it fixed is seen to be gone, on the default branch as it is now."""
        if pull is None:
            left = report.left_keys()
            last = max((p for key, p in self.closed().items() if key in left), key=lambda p: p.number, default=None)
            return PullRequest(last.number, last.html_url, "declined") if last else None
        mark = body.mark_in(pull.body)
        if not (mark and _is_rid_of(report, mark) and repo.commit == self._refs.commit):
            return PullRequest(pull.number, pull.html_url, "unchanged")
        if pull.head.sha != mark.tip:
            return PullRequest(pull.number, pull.html_url, "held")
        self._forge.edit(self._project, pull, body=body.withdrawn(pull.body or "", mark, repo.commit), state="closed")
        return PullRequest(pull.number, pull.html_url, "withdrawn")


def _is_rid_of(report: TaskReport, mark: body.Mark) -> bool:
    keys = {*mark.keys.split()}
    if len(keys) >= body.MOST_KEYS:  # the mark had no room for more, so any finding that is left may be one of them
        keys |= report.left_keys()
    return report.is_rid_of(keys)


def _not_published(report: TaskReport, holder: Pull | None, is_scratch: bool) -> TaskReport:
    mark = body.mark_in(holder.body) if holder else None
    there, why = {*mark.keys.split()} if mark else set(), "Its fix passed, but is in no pull request."
    if holder and report.pull_request and report.keys() - there:
        why = f"A person has worked on pull request {holder.number}, so newer fixes wait until it is merged or closed."
        report = replace(report.with_warnings([why]), exit_code=max(report.exit_code, Exit.SOMETHING_LEFT))
    return report.without_branch(there, why) if is_scratch else report


def fix_and_propose(request: Request, say: Say) -> TaskReport:
    """For `fix`, in the user's own checkout."""
    keep_tokens_out(request.user, request.options)
    remote, name = remote_of(request.repo, request.user), str(request.repo.folder.resolve())
    with open_proposal(remote, request.options.task, request.repo.prefix, say) as proposal, scratch_folder() as scratch:
        clone = remote.clone(scratch, like=request.repo.top)
        with open_memory() as memory:
            heard = feedback.hear(
                remote, proposal.pulls, reviews.seen(memory.ledger, name), lambda: clone, request.repo.prefix
            )
            warnings = feedback.keep(memory, name, heard)
        report = proposal.run(request, clone, say)
    return report.with_warnings(warnings)

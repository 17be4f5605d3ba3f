"""What every task class is asked, what it answers, and the steps that they share."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from codegenie.config import RepoConfig, UserConfig
from codegenie.context import policy
from codegenie.errors import BadInput, Exit
from codegenie.repo import handoff
from codegenie.repo.files import Files
from codegenie.repo.handoff import Revision
from codegenie.repo.repository import Repo
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits
from codegenie.tasks import TASKS
from codegenie.tasks.vuln.repair.knowledge import Knowledge

if TYPE_CHECKING:
    import click

    from codegenie.scan.formats.results import Results

Proof = Literal["tested", "untested"]
Say = Callable[[str], None]


@dataclass(frozen=True)
class Order:
    task: str
    repo: Repo
    config: RepoConfig
    user: UserConfig  # with the flags applied
    flags: Mapping[str, Any]
    sandbox: str
    limits: Limits
    grants: Grants
    now: datetime
    patch: Path | None
    dry_run: bool
    knowledge: Knowledge
    closed: Mapping[str, int]  # the numbers of the pull requests that people have closed, by `key_of` what each did


def key_of(*names: object) -> str:
    """Names a finding or a change in a pull request's description, which has little room."""
    return hashlib.sha256(msgspec.json.encode(names)).hexdigest()[:8]


class PullRequest(msgspec.Struct, frozen=True):
    number: int
    url: str
    action: Literal["opened", "updated", "unchanged", "held", "declined", "withdrawn"]

    def __str__(self) -> str:
        said = {
            "held": "left as it is, since a person has worked on it",
            "declined": "closed by a person, so its changes are not proposed again",
            "withdrawn": "closed, since what it fixed is gone",
        }
        return f"Pull request {self.number}, {said.get(self.action, self.action)}: {self.url}"


class Blocker(msgspec.Struct, frozen=True):
    """With a line, it is why the task was declined. Without, something failed."""

    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.reason}"


class Owned(msgspec.Struct, frozen=True):
    file: str
    owners: tuple[str, ...]


class Outcome(msgspec.Struct, dict=True):
    """These fields are in the JSON output of every task."""

    commit: str
    sandbox: str
    warnings: list[str] = []
    branch: str | None = None
    patch: str | None = None
    dry_run: bool = False
    proof: Proof = "untested"
    changes: list[Any] = []
    fixed: list[Any] = []
    remaining: list[Any] = []
    blockers: list[Blocker] = []
    commits: list[str] = []
    exit_code: Exit = Exit.DONE
    owners: list[Owned] | None = []  # None if CODEOWNERS cannot be read
    pull_request: PullRequest | None = None

    @cached_property
    def written(self) -> dict[str, bytes | None]:
        """Not a field, so it stays out of the JSON."""
        return {}

    @property
    def declined(self) -> bool:
        return any(blocker.line for blocker in self.blockers)

    @property
    def left(self) -> list[Any]:
        return self.remaining

    def title(self) -> str:
        """For a pull request."""
        return self.commits[0] + f", and {len(self.commits) - 1} more" * bool(self.commits[1:])

    def keys(self) -> set[str]:
        """What a person turns down by closing its pull request."""
        return set(map(key_of, self.written))

    def left_keys(self) -> set[str]:
        return set()

    def is_rid_of(self, keys: set[str]) -> bool:
        """Whether all of these are seen to be gone from the commit."""
        return False

    def lose_branch(self, elsewhere: set[str], why: str) -> None:
        """It goes with its scratch clone, so only what is fixed `elsewhere` still counts."""
        self.branch = None
        if self.keys() - elsewhere:
            self.commits = []

    def recipes(self) -> set[str]:
        return set()

    def stop(self, file: str, reason: str, code: Exit) -> None:
        self.blockers.append(Blocker(file, None, reason))
        self.exit_code = max(self.exit_code, code)

    def hand_over(self, order: Order, revisions: Sequence[Revision], scratch: Path) -> None:
        self.commits = [revision.message.partition("\n")[0] for revision in revisions]
        self.dry_run = order.dry_run
        self.written.update(revisions[-1].files if revisions else {})
        if order.dry_run:
            return
        if order.patch:
            # With nothing to say it is still written, empty, so that an earlier run's patch is not applied.
            handoff.to_patch(order.repo, self.written, order.patch, scratch)
            self.patch = str(order.patch) if revisions else None
        elif revisions:
            try:
                self.branch, replaced = handoff.to_branch(order.repo, order.task, revisions, scratch)
            except BadInput as error:
                reason = f"The changes passed, but the branch could not be made; --patch FILE needs none. {error}"
                self.stop(".", reason, error.exit_code)
                return
            if replaced:
                moved = f"{self.branch} held an earlier run's commits, and has moved from {replaced[:10]}."
                self.warnings.append(moved)

    def add_owners(self, repo: Repo, whole: Files) -> None:
        if not self.written:
            return
        try:
            owners_of, warnings = policy.owners(whole)
        except BadInput as error:
            self.owners = None
            self.warnings.append(f"The owners are not known, since CODEOWNERS cannot be read: {error}.")
            return
        self.warnings += warnings
        if owners_of:
            self.owners = [Owned(file, owners_of(repo.path(file))) for file in sorted(self.written)]

    def owner_lines(self) -> list[str]:
        from codegenie.scan.render import one_line

        return [one_line(f"{o.file}: {' '.join(o.owners) or 'no owner'}") for o in self.owners or ()]

    def where_lines(self) -> Iterable[str]:
        from codegenie.scan.render import count, one_line

        if self.pull_request:
            yield one_line(str(self.pull_request))
        if self.branch:
            yield f"Branch: {self.branch}, {count(len(self.commits), 'commit')} on {self.commit[:10]}."
            yield f"Review it with: git log -p ..{self.branch}"
        elif self.patch:
            yield one_line(f"Patch: {self.patch}, against {self.commit[:10]}. Use `git apply` at the repository's top.")
        else:
            yield "Dry run: no branch or patch was made." if self.dry_run else "No branch or patch was made."


@dataclass(frozen=True)
class Task:
    """Its folder's `command.py` has one, as TASK. That module is imported for every task's `fix`, so it is light."""

    options: Sequence["click.Option"]  # the flags that only it takes
    run: Callable[[Order, Say], Outcome]
    render: Callable[[Any, str], str]  # its outcome as "text" or "markdown"
    results: Callable[[Any, Order, str], "Results"] | None = None  # the same for SARIF, CycloneDX or OpenVEX


def task_named(name: str) -> Task:
    task: Task = import_module(f"codegenie.tasks.{TASKS[name]}.command").TASK
    return task

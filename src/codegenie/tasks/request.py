"""All that a task is given for one run on one repository."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec

from codegenie.config import ProjectCommands, RepoConfig, RuntimeSettings, UserConfig, load_repo
from codegenie.context.policy import Ban, bans_on
from codegenie.ecosystems.model import Inventory
from codegenie.environment.model import Environment
from codegenie.ledger.events import new_run_id
from codegenie.repair.learned import Learned
from codegenie.repo.files import Commit, Folder
from codegenie.repo.repository import Repo
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits
from codegenie.tasks.options import Options
from codegenie.tasks.proposals import EarlierPull


@dataclass(frozen=True, kw_only=True)
class Request:
    repo: Repo
    options: Options
    config: RepoConfig
    user: UserConfig  # with the options applied
    limits: Limits
    grants: Grants
    now: datetime
    learned: Learned = field(default_factory=Learned)
    remembers: bool = False  # whether the task adds its lessons to the ledger; a fleet's submitter does that itself
    run_id: str = field(default_factory=new_run_id)  # the run that pays for calls to a model
    patch: Path | None = None  # where to write a patch in place of a branch
    pulls: Sequence[EarlierPull] = ()
    splits: bool = False  # the changes are for pull requests, so the task makes no branch

    @classmethod
    def of(cls, repo: Repo, options: Options, user: UserConfig) -> "Request":
        """Reads the repository's config, and applies to the user's the options, and then the repository's policy."""
        sandbox = options.applied_to(user.sandbox)
        if options.offline:
            user = msgspec.structs.replace(user, runtimes=RuntimeSettings(channel=""))
        config = load_repo(repo.folder).excluding(options.exclude)
        asked = options.applied_to(user.fix)
        return cls(
            repo=repo,
            options=msgspec.structs.replace(options, skip=asked.skip),
            config=config,
            user=msgspec.structs.replace(user, sandbox=sandbox, fix=config.fix.tighten(asked)),
            limits=Limits.of(sandbox),
            grants=Grants.parse(sandbox),
            now=datetime.now(UTC),
        )

    @cached_property
    def files(self) -> Commit:
        """The committed files of the folder that the user named."""
        return Commit(self.repo.folder, self.repo.commit)

    @cached_property
    def all_files(self) -> Commit:
        """The committed files of the whole repository."""
        return Commit(self.repo.top, self.repo.commit) if self.repo.prefix else self.files

    def environment_of(self, inventory: Inventory) -> Environment:
        """How a project is tested, by the repository's files, its config and the flags. Raises BadInput."""
        from codegenie.environment.describe import describe

        flags = ProjectCommands(test_command=self.options.test_command, setup_command=self.options.setup_command)
        locked_on = self.repo.changed_on(inventory.lockfiles)
        return describe(self.all_files, inventory, self.config, self.repo.prefix, self.grants.env, flags, locked_on)

    def read_bans(self) -> tuple[list[Ban], list[str]]:
        """The repository's exceptions that are in force for this task, and warnings about the others."""
        return bans_on(self.options.task, self.repo.top, self.repo.prefix, self.all_files, self.now.date())

    def is_edited(self, path: str) -> bool:
        """Whether a file has uncommitted changes, other than to its line ends. Raises BadInput."""
        sides = self.files, Folder(self.repo.folder)
        committed, working = ((side.read(path) or b"").replace(b"\r\n", b"\n") for side in sides)
        return committed != working

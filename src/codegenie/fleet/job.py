"""One repository's job and its result. Both may cross a network, so they hold no secret and need no shared disk."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from codegenie.config import REPO_CONFIG, FixSettings
from codegenie.errors import Exit, UserError
from codegenie.fleet.packages import Reading
from codegenie.forges.feedback import Feedback
from codegenie.forges.remotes import Branch, Pushed
from codegenie.ledger.episodes import Episode
from codegenie.ledger.memory import MemoryEntry
from codegenie.sandbox.workers import explain_fault
from codegenie.tasks import record
from codegenie.tasks.options import Options

VERSION = 2  # a worker of version 1 pushes unasked, and so must refuse these jobs

OPTS_OUT = f"it opts out in {REPO_CONFIG}"
IS_EMPTY = "it is empty"

Status = Literal["done", "skipped", "failed"]

MACHINE_FLAGS = (
    "sandbox", "env", "mounts", "allow_hosts", "registry_hosts", "forward", "timeout_seconds", "memory_mb", "offline",
    "disk_mb", "builder", "advisory_paths",
)  # fmt: skip
"""The flags of `fix` that are a matter for the machine that does the work. A job never decides them."""


def on_machine(options: Options, machine: Options) -> Options:
    """The options, with the machine's flags taken from `machine`."""
    return msgspec.structs.replace(options, **{name: getattr(machine, name) for name in MACHINE_FLAGS})


class SentAdvisories(msgspec.Struct, frozen=True):
    """The advisories that the submitter was given."""

    digest: str
    paths: list[str]
    files: list[tuple[str, bytes]] = []  # if they are small: each one's suffix and content


class Job(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    run: str
    repo: str  # a URL, or a folder's whole path
    is_url: bool
    options: Options = msgspec.field(name="flags")  # those for the machine are left at their defaults
    push: bool = False
    settings: FixSettings
    live_set: str
    recipes: list[MemoryEntry] | None = None  # None where the ledger is at hand
    advisories: SentAdvisories | None = None
    follows: str = ""  # the id of the repository's last result
    skip_at: tuple[str, str] | None = None  # that result's commit and basis, if it still stands
    opted_out: bool = False  # whether the repository had opted out in that result
    closed: list[int] = []  # the pull requests that people had closed by then
    branches: list[Branch] = []  # where that result's fix is
    seen: list[str] = []  # the reviews that are in the ledger

    @property
    def needs_push(self) -> bool:
        """Whether the job is a dry run only for want of --push. A URL's branch is deleted with its scratch clone."""
        return self.is_url and not (self.push or self.options.open_pr or self.options.dry_run)

    @property
    def dry_run(self) -> bool:
        return self.options.dry_run or self.needs_push


class GatherSummary(msgspec.Struct, frozen=True):
    files: int
    flags: dict[str, int]
    headlines: list[str]
    failed: list[str]


class JobResult(msgspec.Struct, frozen=True):
    status: Status
    reason: str | None = None
    exit_code: Exit = Exit.DONE
    commit: str = ""
    basis: str = ""  # a digest of all else that the result depends on
    closed: list[int] = []
    branches: list[Branch] = []
    pushed: Pushed | None = None
    unchanged: bool = False  # so the last result stands
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    summary: record.Summary | None = None
    report: dict[str, Any] | None = None
    patch: str | None = None  # redacted; the exact one is on the branch
    gathered: GatherSummary | None = None
    reading: Reading | None = None
    episodes: list[tuple[str, Episode]] = []
    feedback: Feedback = msgspec.field(default_factory=Feedback, name="heard")

    @classmethod
    def of_error(cls, error: Exception) -> "JobResult":
        reason = str(error) if isinstance(error, UserError | OSError) else explain_fault(error)
        return cls("failed", reason, record.exit_code_of(error))

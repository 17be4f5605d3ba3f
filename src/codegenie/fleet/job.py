"""One repository's job and its result. Both may cross a network, so they hold no secret and need no shared disk."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from codegenie.config import FixSettings
from codegenie.errors import Exit, UserError
from codegenie.ledger.episodes import Episode
from codegenie.ledger.memory import MemoryEntry
from codegenie.ledger.reviews import Review
from codegenie.recipes.example import Example
from codegenie.sandbox.workers import explain_fault
from codegenie.tasks import record
from codegenie.tasks.options import Options

VERSION = 2  # a worker of version 1 pushes unasked, and so must refuse these jobs

Status = Literal["done", "skipped", "failed"]

MACHINE_FLAGS = (
    "sandbox", "env", "mounts", "allow_hosts", "registry_hosts", "forward", "timeout_seconds", "memory_mb", "offline",
    "disk_mb", "builder", "advisory_paths",
)  # fmt: skip
"""The flags of `fix` that are a matter for the machine that does the work. A job never decides them."""


def on_machine(options: Options, machine: Options) -> Options:
    """The options, with the machine's flags taken from `machine`."""
    return msgspec.structs.replace(options, **{name: getattr(machine, name) for name in MACHINE_FLAGS})


class Sent(msgspec.Struct, frozen=True):
    """The advisories that the submitter was given."""

    digest: str
    paths: list[str]
    files: list[tuple[str, bytes]] = []  # if they are small: each one's suffix and content


class Branch(msgspec.Struct, frozen=True):
    """A branch that holds a result's fix, in the checkout or on the remote."""

    name: str
    commit: str
    is_remote: bool


class Pushed(msgspec.Struct, frozen=True):
    url: str
    branch: str
    commit: str


class Job(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    run: str
    repo: str  # a URL, or a folder's whole path
    is_url: bool
    flags: Options  # those for the machine are left at their defaults
    push: bool = False
    settings: FixSettings
    live_set: str
    recipes: list[MemoryEntry] | None = None  # None where the ledger is at hand
    advisories: Sent | None = None
    follows: str = ""  # the id of the repository's last result
    skip_at: tuple[str, str] | None = None  # that result's commit and basis, if it still stands
    opted_out: bool = False  # in that result
    closed: list[int] = []  # the pull requests that people had closed by then
    branches: list[Branch] = []  # where that result's fix is
    seen: list[str] = []  # the reviews that are in the ledger

    @property
    def needs_push(self) -> bool:
        """Whether it is a dry run only for want of a flag. A URL's branch would go with its scratch clone."""
        return self.is_url and not (self.push or self.flags.open_pr or self.flags.dry_run)

    @property
    def dry_run(self) -> bool:
        return self.flags.dry_run or self.needs_push


class Heard(msgspec.Struct):
    reviews: list[Review] = []
    examples: list[Example] = []
    warnings: list[str] = []


class Gathered(msgspec.Struct, frozen=True):
    files: int
    flags: dict[str, int]
    headlines: list[str]
    failed: list[str]


class Done(msgspec.Struct):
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
    gathered: Gathered | None = None
    episodes: list[tuple[str, Episode]] = []
    heard: Heard = msgspec.field(default_factory=Heard)

    def fail(self, error: Exception) -> "Done":
        self.status, self.exit_code, self.unchanged = "failed", record.exit_code_of(error), False
        self.reason = str(error) if isinstance(error, UserError | OSError) else explain_fault(error)
        return self

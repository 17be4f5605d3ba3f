"""What a migration did. These fields are the JSON output."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from codegenie.tasks.report import INTERNAL, Blocker, Counts, Proof, TaskReport, key_of

Status = Literal["migrated", "declined", "already", "skipped"]


class Base(msgspec.Struct, frozen=True):
    image: str
    digest: str


class Measured(msgspec.Struct, frozen=True):
    bytes: int
    packages: int | None
    user: int
    stops: bool | None  # on its stop signal; None if it had ended by itself


class Image(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    file: str
    status: Status
    old: str | None = None
    new: str | None = None
    runtime: str | None = None
    runtime_from: str | None = None
    runtime_to: str | None = None
    runtime_to_assumed: bool = False  # the target's tag moves, and its image was not read
    pinned: str | None = None  # the digest that the Dockerfile gives the target
    proof: Proof = "untested"
    untested_because: str | None = None
    static_checks: list[str] = []
    checks: list[str] = []
    builder: str | None = None
    bases: list[Base] = []
    before: Measured | None = None
    after: Measured | None = None
    blockers: list[Blocker] = []
    notes: list[str] = []


@dataclass(frozen=True, kw_only=True)
class Report(TaskReport):
    target: str
    images: Sequence[Image] = ()
    paths: frozenset[str] = field(default=frozenset(), metadata=INTERNAL)  # of all the files in the commit

    def counts(self) -> Counts:
        statuses = Counter(image.status for image in self.images)
        passed = statuses["migrated"] if self.commits else 0
        return Counts(passed, statuses["declined"] + statuses["migrated"] - passed)

    def left_keys(self) -> set[str]:
        return {key_of(image.file) for image in self.images if image.status == "declined"}

    def is_rid_of(self, keys: frozenset[str]) -> bool:
        if self.left_keys() and not keys.issubset(map(key_of, self.paths)):
            return False  # a file that is gone may be a declined one, under a new name
        return keys.isdisjoint(map(key_of, self.paths - {i.file for i in self.images if i.status == "already"}))

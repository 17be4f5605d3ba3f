"""The formats of `bench.toml` and `case.toml`."""

import math
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from codegenie.config import Text
from codegenie.errors import BadInput
from codegenie.sandbox.job import ISOLATIONS, Isolation
from codegenie.secrets.redact import redact
from codegenie.text import textfile, tomltext

FORMAT_VERSION = 1

Split = Literal["train", "validation", "held-out"]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
Name = Annotated[str, msgspec.Meta(pattern=r"^\w[\w .-]{0,79}\Z")]

_USUAL_TESTS = (
    "test/", "tests/", "__tests__/", "spec/", "*.test.*", "*.spec.*", "test.js", "test.cjs", "test.mjs", "test.sh",
    "test_*.py", "*_test.py", "test.py", "tests.py", "conftest.py",
)  # fmt: skip


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Tier(_Table, frozen=True, omit_defaults=True):  # so that a stored digest of the tiers stays the same
    min_cases: Annotated[int, msgspec.Meta(ge=1)]
    lower_bound: Annotated[float, msgspec.Meta(ge=0, lt=1)]
    isolation: Isolation = "bwrap"  # the weakest sandbox whose evidence counts

    def accepts(self, isolation: str) -> bool:
        return isolation in ISOLATIONS[ISOLATIONS.index(self.isolation) :]


class Check(_Table, frozen=True):
    name: Name
    command: Text
    registry: bool = False
    timeout_seconds: Seconds = 600


class FailureMode(_Table, frozen=True):
    severity: Literal["blocking", "warning"]
    description: str = ""


class Metric(_Table, frozen=True):
    min: float
    max: float
    better: Literal["higher", "lower"]

    def __post_init__(self) -> None:
        if not 0 < self.max - self.min < math.inf:
            raise ValueError("`min` must be below `max`, and both finite")


class KnownBad(_Table, frozen=True):
    name: Name
    command: Text
    tags: tuple[Text, ...] = ()
    after_reference: bool = False


class BenchSettings(_Table, frozen=True):
    tier: Name
    version: int = FORMAT_VERSION
    earned_by: Text | None = None
    repeats: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    timeout_seconds: Seconds = 600
    exit_codes: Annotated[tuple[int, ...], msgspec.Meta(min_length=1)] = (0,)
    registry: bool = False
    images: bool = False
    setup: Text | None = None
    stale_after_days: Annotated[int, msgspec.Meta(ge=1)] = 180
    curators: Annotated[int, msgspec.Meta(ge=0)] = 0
    restore: tuple[Text, ...] = _USUAL_TESTS
    ignore: tuple[Text, ...] = ()
    tiers: dict[Name, Tier] = {}
    checks: tuple[Check, ...] = ()
    failure_modes: dict[Name, FailureMode] = {}
    metrics: dict[Name, Metric] = {}
    known_bad: tuple[KnownBad, ...] = ()

    def __post_init__(self) -> None:
        if len({check.name for check in self.checks}) < len(self.checks):
            raise ValueError("two checks have the same name")

    def blocks(self, mode: str) -> bool:
        """Whether a failure mode blocks a promotion. An unlisted one does, so that it cannot slip through."""
        return mode not in self.failure_modes or self.failure_modes[mode].severity == "blocking"

    def ladder(self) -> list[tuple[str, Tier]]:
        """The tiers, the easiest first."""
        return sorted(self.tiers.items(), key=lambda entry: (entry[1].lower_bound, entry[1].min_cases))


class CaseSettings(_Table, frozen=True):
    split: Split
    tags: tuple[Text, ...] = ()
    family: Text | None = None
    provenance: str = ""
    last_validated: date | None = None
    as_of: date | None = None
    instructions: str = ""

    def __post_init__(self) -> None:
        if self.family and redact(self.family) != self.family:
            raise ValueError("`family` has a control code or looks like a secret")


SettingsFile = TypeVar("SettingsFile", BenchSettings, CaseSettings)


def load(path: Path, kind: type[SettingsFile]) -> SettingsFile:
    if not path.exists():
        raise BadInput(f"{path} is missing; write it (docs/benches.md lists the keys)")
    table = tomltext.load(textfile.read(path))
    if kind is BenchSettings:
        tomltext.check_version(table, str(path), FORMAT_VERSION)
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {error}; correct it (docs/benches.md lists the keys)") from error

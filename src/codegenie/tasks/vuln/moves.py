"""A move is one way to clear some findings of one package version."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from codegenie.ecosystems.model import Bump, Edit, Inventory, Method, Pin
from codegenie.repair.upgrades import Upgrade


class OutOfRangeChange(NamedTuple):
    """A new version of a package that the range declared by one of its dependents does not allow."""

    old: Pin
    version: str
    method: Method
    production: bool
    line: tuple[int, ...]  # the line of releases, such as the major, that `version` is on
    soft: bool = False  # it stays on its line, and what the dependent declared is only a preference


@dataclass(frozen=True)
class Move:
    target: Pin
    clears: frozenset[str]  # the ids of the target's flaws
    method: Method
    bumps: tuple[Bump, ...]  # a parent's before its child's
    edits: tuple[Edit, ...]  # to the manifests
    out_of_range: tuple[OutOfRangeChange, ...]
    companions: tuple[Pin, ...] = ()  # these have no flaw to clear, and move because the target fails without them

    @property
    def pins(self) -> set[Pin]:
        """The package versions that it replaces."""
        return {self.target, *(bump.old for bump in self.bumps)}

    @property
    def package(self) -> str:
        """The name of the topmost package that it upgrades."""
        return self.bumps[0].old.name

    @property
    def upgrades(self) -> list[Upgrade]:
        """The upgrades that it asks for. A relock may add others."""
        return [Upgrade(*bump.old, bump.choices[0]) for bump in self.bumps if bump.choices]

    @property
    def majors(self) -> set[tuple[Pin, tuple[int, ...]]]:
        """The direct dependencies that it takes to another line of releases, each with that line."""
        return {(change.old, change.line) for change in self.out_of_range if change.method == Method.MAJOR}

    @property
    def leaves_ranges(self) -> set[tuple[Pin, tuple[int, ...]]]:
        """The packages that it takes outside a declared range, each with the line of releases that it goes to."""
        return {(change.old, change.line) for change in self.out_of_range}

    def repeats(self, other: "Move", now: Inventory) -> bool:
        """Whether it asks for nothing that the other did not, of the same packages or of those that replaced them."""
        asked, earlier = ([(bump.old.name, bump.choices[:1]) for bump in move.bumps] for move in (self, other))
        is_successor = all(pin not in now.copies for pin in other.pins - self.pins)
        return self.bumps == other.bumps or (asked[0] == earlier[0] and {*asked} <= {*earlier} and is_successor)

    def __str__(self) -> str:
        steps = [f"{old.name} {old.version} -> {' and '.join(new)}" for old, new in self.bumps if new]
        return ", ".join(steps) or f"remove {self.target}"


class Reason(StrEnum):
    """Why a finding is left."""

    NO_FIXED_RELEASE = "no-fixed-release"
    BREAKS_TESTS = "breaks-tests"
    FAILS_GATE = "fails-gate"
    BLOCKED_BY_PARENT = "blocked-by-parent"
    STILL_INSTALLED = "still-installed"
    NOT_EXERCISED = "not-exercised"
    TOO_INVASIVE = "too-invasive"
    TOO_NEW = "too-new"
    NOT_REBUILT = "not-rebuilt"
    OVERRIDE_ONLY = "override-only"
    ENGINES = "engines"
    ADDS_FINDING = "adds-finding"
    OUT_OF_TIME = "out-of-time"
    NO_METADATA = "no-metadata"
    BASELINE_FAILS = "baseline-fails"
    IN_SUBMODULE = "in-submodule"
    TEST_FIXTURE = "test-fixture"
    STALE_LOCKFILE = "stale-lockfile"
    HELD_BY_PROJECT = "held-by-project"
    EXCEPTION = "exception"
    NOT_SUPPORTED = "not-supported"
    CLOSED = "pull-request-closed"
    PULL_REQUEST_LIMIT = "pull-request-limit"
    NOT_PUSHED = "not-pushed"
    NOT_SELECTED = "not-selected"
    IGNORED = "ignored"


class Rejection(NamedTuple):
    reason: Reason
    detail: str

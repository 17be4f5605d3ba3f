"""What a run of `fix` did. These fields are the JSON output."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import msgspec

from codegenie.advisories.records import Severity
from codegenie.advisories.source import DataAge
from codegenie.ecosystems.model import Inventory
from codegenie.errors import Exit
from codegenie.proof.gates import Passed
from codegenie.repo.unchecked import Unchecked
from codegenie.scan.findings import Finding, Remaining, Scan
from codegenie.scan.render import count
from codegenie.tasks.contract import Outcome, Proof, key_of
from codegenie.tasks.vuln.moves import Reason


def finding_key(finding: Finding) -> str:
    return key_of(finding.file, finding.package, finding.id)


class Change(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    package: str
    old: str | None
    new: str | None
    method: str
    exercised: bool | None
    file: str


class Repaired(msgspec.Struct, frozen=True, rename={"old": "from", "new": "to"}):
    """Code that was changed so that an upgrade passes."""

    package: str
    old: str
    new: str
    made_by: Literal["recipe", "model"]
    maker: str  # the recipe's id, or the model
    files: list[str]
    file: str

    @property
    def credit(self) -> str:
        return f"{self.made_by}-made ({self.maker})"


class Evidence(msgspec.Struct, frozen=True):
    """The gates that one project's final tree passed."""

    file: str
    proof: Proof
    untested_because: str | None
    gates: list[Passed]
    test_runs: int


@dataclass
class Trees:
    """The projects as they were and as they are."""

    scan: Scan | None = None
    before: list[Inventory] = field(default_factory=list)
    after: dict[str, Inventory] = field(default_factory=dict)  # of those that were worked on, by lockfile


class Report(Outcome, kw_only=True):
    advisories: list[DataAge]
    unchecked: list[Unchecked]
    changes: list[Change] = msgspec.field(default_factory=list)
    offered: list[Change] = msgspec.field(default_factory=list)
    repairs: list[Repaired] = msgspec.field(default_factory=list)
    rebuilt: list[str] = msgspec.field(default_factory=list)  # committed build output that was made again
    fixed: list[Finding] = msgspec.field(default_factory=list)
    remaining: list[Remaining] = msgspec.field(default_factory=list)
    evidence: list[Evidence] = msgspec.field(default_factory=list)
    fail_on: Severity = Severity.LOW
    production_only: bool = False

    @cached_property
    def trees(self) -> Trees:
        """Not a field, so it stays out of the JSON."""
        return Trees()

    def leaves_out(self, finding: Remaining) -> bool:
        return self.production_only and finding.dev_only and finding.reason == Reason.NOT_SELECTED

    @property
    def left(self) -> list[Remaining]:
        """The findings that the user has not set aside."""
        return [f for f in self.remaining if f.reason not in (Reason.IGNORED, Reason.NOT_SELECTED)]

    @property
    def addressed(self) -> list[Finding]:
        """What the changes take out of the lockfiles. Some of it may live on in a bundle, or for consumers."""
        return [*self.fixed, *(f for f in self.remaining if f.reason in (Reason.NOT_REBUILT, Reason.OVERRIDE_ONLY))]

    def title(self) -> str:
        names = list(dict.fromkeys(finding.package for finding in self.fixed or self.addressed))
        packages = ", ".join(names) if len(names) <= 3 else count(len(names), "package")
        return f"Fix {count(len(self.fixed), 'finding')} in {packages}" if self.fixed else f"Upgrade {packages}"

    def keys(self) -> set[str]:
        return set(map(finding_key, self.addressed))

    def left_keys(self) -> set[str]:
        return {finding_key(finding) for finding in self.remaining if finding.reason != Reason.IGNORED}

    def is_rid_of(self, keys: set[str]) -> bool:
        return not (self.blockers or self.unchecked or keys & self.left_keys())

    def lose_branch(self, elsewhere: set[str], why: str) -> None:
        super().lose_branch(elsewhere, why)
        self.remaining += [
            Remaining.of(f, Reason.NOT_PUSHED, why) for f in self.fixed if finding_key(f) not in elsewhere
        ]
        self.fixed = [finding for finding in self.fixed if finding_key(finding) in elsewhere]

    def recipes(self) -> set[str]:
        return {repair.maker for repair in self.repairs if repair.made_by == "recipe"}

    def stop(self, file: str, reason: str, code: Exit, findings: Iterable[Finding] = ()) -> None:
        super().stop(file, reason, code)
        detail = "The project could not be installed and checked before any change; `blockers` says why."
        self.remaining += [Remaining.of(finding, Reason.BASELINE_FAILS, detail) for finding in findings]

    def conclude(self) -> None:
        """Derives the proof and the exit code from the rest."""
        changed = {change.file for change in self.changes}
        relevant = [evidence for evidence in self.evidence if evidence.file in changed or not changed]
        self.proof = "tested" if relevant and all(evidence.proof == "tested" for evidence in relevant) else "untested"
        if any(entry.unreadable for entry in self.unchecked):
            self.exit_code = max(self.exit_code, Exit.BAD_INPUT)
        failing = any(finding.reaches(self.fail_on) for finding in self.left)
        if failing or self.unchecked or self.blockers or (self.changes and self.proof == "untested"):
            self.exit_code = max(self.exit_code, Exit.SOMETHING_LEFT)

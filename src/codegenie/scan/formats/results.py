"""What the standard formats describe: one state of a repository, whether `scan` found it or `fix` made it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from codegenie.config import IgnoreStatus
from codegenie.ecosystems.model import Inventory
from codegenie.errors import Exit
from codegenie.repo.files import Unchecked
from codegenie.scan.findings import Finding, Remaining, Scan
from codegenie.scan.render import left_out_line, one_line
from codegenie.secrets.redact import redact


class Fixed(NamedTuple):
    finding: Finding
    versions: Sequence[str]  # the versions that took the package's place; none if the package is gone
    note: str


class Claim(NamedTuple):
    """What a VEX document states about one finding."""

    finding: Finding
    status: IgnoreStatus | None  # None unless the repository has stated whether it is affected
    text: str


@dataclass(frozen=True)
class Results:
    name: str  # of the repository's folder
    now: datetime
    inventories: Sequence[Inventory]
    open: Sequence[Finding]
    ignored: Sequence[Remaining]
    expired: Sequence[Remaining]
    unchecked: Sequence[Unchecked]
    warnings: Sequence[str]
    notes: Sequence[str]
    exit_code: Exit
    fixed: Sequence[Fixed] = ()
    revision: Mapping[str, str] = field(default_factory=dict)  # tells this state from others of the same version

    @classmethod
    def of(cls, scan: Scan, inventories: Sequence[Inventory], name: str, now: datetime) -> "Results":
        notes = [*left_out_line(scan.dev_left_out), *(f"Data: {age}." for age in scan.advisories)]
        findings = (scan.findings, scan.ignored, scan.expired)
        return cls(name, now, inventories, *findings, scan.unchecked, scan.warnings, notes, scan.exit_code())

    @property
    def timestamp(self) -> str:
        return self.now.isoformat(timespec="seconds").replace("+00:00", "Z")

    def remarks(self, finding: Finding) -> str:
        """Says why `fix` left an open finding, and names any ignore of it that has expired."""
        left = f"Left as {finding.reason}: {one_line(finding.detail)}" if isinstance(finding, Remaining) else ""
        return f"{left} {self._expired.get((finding.file, finding.package, finding.id), '')}".strip()

    def claims(self) -> list[Claim]:
        """What VEX may state of each finding that is present, with `not_affected` last since it claims the most."""
        claims = [Claim(finding, None, self.remarks(finding)) for finding in self.open]
        for finding in self.ignored:
            text = finding.detail if finding.status else f"Ignored: {finding.detail}"
            claims.append(Claim(finding, finding.status, text))
        return sorted(claims, key=lambda claim: claim.status == "not_affected")

    @cached_property
    def _expired(self) -> dict[tuple[str, str, str], str]:
        return {(finding.file, finding.package, finding.id): finding.detail for finding in self.expired}


def advisory_url(advisory: str) -> str:
    return f"https://osv.dev/vulnerability/{quote(redact(advisory), safe='')}"

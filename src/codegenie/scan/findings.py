"""What a scan finds, and the rules that can set a finding aside."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from codegenie.advisories.exploits import label_of
from codegenie.advisories.records import Severity
from codegenie.advisories.source import DataAge
from codegenie.config import IgnoreStatus
from codegenie.ecosystems.model import Pin
from codegenie.errors import Exit
from codegenie.repo.files import Unchecked


class Place(msgspec.Struct, frozen=True):
    file: str
    line: int


class Finding(msgspec.Struct, frozen=True):
    """One version of one package in one lockfile, and one vulnerability."""

    ecosystem: str
    package: str
    version: str
    id: str
    aliases: tuple[str, ...]
    severity: Severity
    dev: bool
    file: str
    summary: str
    path: tuple[str, ...]
    fixed_in: str | None
    imported: bool | None = None  # by the project's own code; None if that is not known
    imported_at: tuple[Place, ...] = ()  # the first few
    import_count: int = 0
    malware: bool | None = False  # None if the advisory index was stored without the CWE ids that would tell
    known_exploited: bool | None = None  # by CISA's KEV; None without that feed
    epss: float | None = None  # the chance of an attack within 30 days; None if there is no score
    reached: bool | None = None  # the project's code can call a vulnerable symbol; None if that is not known
    reached_by: tuple[str, ...] = ()  # the functions from the project's own to that symbol

    @property
    def pin(self) -> Pin:
        return Pin(self.package, self.version)

    @property
    def names(self) -> set[str]:
        """The id and its aliases in upper case, for comparing with what a user typed."""
        return {name.upper() for name in (self.id, *self.aliases)}

    @property
    def label(self) -> str:
        return label_of(self.id, self.aliases)

    @property
    def dev_only(self) -> bool:
        """Whether the finding may be set aside as one in a development package. Possible malware never is."""
        return self.dev and self.malware is False

    def reaches(self, threshold: Severity) -> bool:
        """Whether the finding counts at this severity threshold. Possible malware always does."""
        return self.severity.at_least(threshold) or self.malware is not False


class Remaining(Finding, frozen=True, kw_only=True):
    """A finding that is ignored or left unfixed, with the reason."""

    reason: str
    detail: str
    status: IgnoreStatus | None = None  # what the ignore that covers it states, if it states anything

    @classmethod
    def of(cls, finding: Finding, reason: str, detail: str, status: IgnoreStatus | None = None) -> "Remaining":
        return cls(**msgspec.structs.asdict(finding), reason=reason, detail=detail, status=status)

    def finding(self) -> Finding:
        return Finding(*msgspec.structs.astuple(self)[: len(Finding.__struct_fields__)])


class IgnoreRule(NamedTuple):
    """One ignore, whichever file states it."""

    file: str
    subject: str
    reason: str
    until: datetime | None
    status: IgnoreStatus | None = None

    def expired(self, now: datetime) -> bool:
        return self.until is not None and self.until <= now

    @property
    def expiry_notice(self) -> str:
        assert self.until
        return " ".join(f"{self.file}: the ignore of {self.subject} expired on {self.until.date()}.".split())


class Scan(msgspec.Struct, frozen=True):
    findings: list[Finding]
    ignored: list[Remaining]
    unchecked: list[Unchecked]
    lockfiles: list[str]
    packages: int
    advisories: list[DataAge]
    warnings: list[str]
    expired: list[Remaining] = []  # the findings whose ignore has expired; they are in `findings` too
    fail_on: Severity = Severity.LOW
    dev_left_out: int = 0

    def judged(self, fail_on: Severity, production_only: bool) -> "Scan":
        """The scan as --fail-on and --production-only make it."""
        kept = [finding for finding in self.findings if not (production_only and finding.dev_only)]
        expired = [finding for finding in self.expired if not (production_only and finding.dev_only)]
        left_out = len(self.findings) - len(kept)
        return msgspec.structs.replace(self, findings=kept, expired=expired, fail_on=fail_on, dev_left_out=left_out)

    def exit_code(self) -> Exit:
        if any(entry.unreadable for entry in self.unchecked):
            return Exit.BAD_INPUT
        failing = any(finding.reaches(self.fail_on) for finding in self.findings)
        return Exit.SOMETHING_LEFT if failing or self.unchecked else Exit.DONE

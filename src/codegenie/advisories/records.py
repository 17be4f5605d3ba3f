"""An advisory as the index stores it, its severity, and its time of change."""

import re
from datetime import UTC, datetime
from enum import StrEnum

import msgspec

# The titles that GitHub and PyPA give malware. PyPA's records have no CWE ids, and copies of GitHub's may lack them.
_MALWARE_TITLE = re.compile(
    r"^(malware|malicious (package|code|versions?)) (in|of) |\bembedded (malware|malicious code)\b"
    r"|\b(is|compromised with|containing( \w+){0,2}) malware\b"
    r"|^\S+( [\d.,]+| and)* contains? (malware|malicious code)\b"
    r"|^malicious package\.|\bcode[- ]execution backdoor\b|^(\S+ )?backdoor in \S+$|\bbriefly compromised\b"
    r"|^compromised \S+ versions\b|\ba new malicious release\b|\ban attacker published a malicious version\b",
    re.IGNORECASE,
)

UNDATED = "1970-01-01T00:00:00.000000+00:00"
"""The time of change of a record that gives none, or gives one that has not come yet."""


class Severity(StrEnum):
    """How severe an advisory is, from least to most. Unknown sorts high, so it cannot slip under a threshold."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"
    UNKNOWN = "unknown"

    def at_least(self, threshold: "Severity") -> bool:
        order = list(Severity)
        return order.index(self) >= order.index(threshold)


class VulnerableImport(msgspec.Struct, frozen=True, omit_defaults=True):
    """A package of a Go module that has the flaw. An empty list stands for all symbols, systems or processors."""

    path: str = ""
    symbols: list[str] = []
    goos: list[str] = []
    goarch: list[str] = []


class Advisory(msgspec.Struct, frozen=True, array_like=True):
    """What one record says about one package. This is the form that the index stores."""

    id: str
    aliases: list[str]
    summary: str
    label: str
    vectors: list[str]
    ranges: list[list[dict[str, str]]]
    versions: list[str]
    has_malware_cwe: bool | None = None  # None in an index that was stored without CWE ids
    # RustSec's kind of informational record: unmaintained, unsound or notice. None in an index stored without it.
    notice: str | None = None
    imports: list[VulnerableImport] = []

    @property
    def is_only_a_notice(self) -> bool:
        """An `unsound` record is a vulnerability, since safe code can corrupt memory through the crate."""
        return self.notice in ("unmaintained", "notice") and not self.malware

    @property
    def may_be_a_notice(self) -> bool:
        return self.notice is None and self.id.startswith("RUSTSEC-")

    @property
    def malware(self) -> bool | None:
        """Whether the package itself is malicious. None if only the CWE ids, which were not stored, could tell."""
        if any(name.upper().startswith("MAL-") for name in (self.id, *self.aliases)):
            return True
        return True if _MALWARE_TITLE.search(self.summary) else self.has_malware_cwe

    def severity(self) -> Severity:
        if self.malware:
            return Severity.CRITICAL
        label = self.label.lower().replace("moderate", "medium")
        if label in list(Severity):
            return Severity(label)
        rated = (_rating(vector) for vector in sorted(self.vectors, key=_cvss_version, reverse=True))
        return next(filter(None, rated), Severity.UNKNOWN)


def _cvss_version(vector: str) -> str:
    return vector[5:6] if vector.startswith("CVSS:") else "2"


def _rating(vector: str) -> Severity | None:
    import cvss

    calculator = {"4": cvss.CVSS4, "3": cvss.CVSS3}.get(_cvss_version(vector), cvss.CVSS2)
    try:
        return Severity(calculator(vector).severities()[0].lower().replace("none", "low"))
    except cvss.CVSSError:
        return None


def believed(modified: str, now: datetime) -> str:
    """A record's time of change, or `UNDATED` if it lies in the future and so says nothing about the record's age."""
    return modified if modified <= now.astimezone(UTC).isoformat(timespec="microseconds") else UNDATED


def timestamp(text: str) -> str:
    """An RFC 3339 time in one fixed form, so that times compare as text."""
    moment = datetime.fromisoformat(text)
    try:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError(f"{text} is out of range") from error
    return moment.isoformat(timespec="microseconds")

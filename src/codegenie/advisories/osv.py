"""Records in OSV's own schema, and what the index keeps of them."""

from collections import defaultdict
from typing import Any

import msgspec

from codegenie.advisories.records import UNDATED, Advisory, VulnerableImport, timestamp
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES

_SPELLINGS = {name.lower(): name for name in ECOSYSTEM_NAMES}
_EMBEDDED_MALICIOUS_CODE = "CWE-506"


class _Score(msgspec.Struct):
    score: str = ""


class _Package(msgspec.Struct):
    ecosystem: str = ""
    name: str = ""

    def __post_init__(self) -> None:
        """Mends the spacing and letter case of records that people wrote by hand."""
        self.name = self.name.strip()
        self.ecosystem = _SPELLINGS.get(self.ecosystem.strip().lower(), self.ecosystem)


class _Range(msgspec.Struct):
    type: str
    events: list[dict[str, str]]


class _Affected(msgspec.Struct):
    package: _Package | None = None
    ranges: list[_Range] | None = None
    versions: list[str] | None = None
    severity: list[_Score] | None = None
    database_specific: dict[str, Any] | None = None
    ecosystem_specific: dict[str, Any] | None = None
    imports: list[VulnerableImport] = []

    def __post_init__(self) -> None:
        """Only Go's database gives `imports` a form."""
        is_go = self.package and self.package.ecosystem == "Go"
        listed = (self.ecosystem_specific or {}).get("imports") if is_go else None
        self.imports = msgspec.convert(listed or [], list[VulnerableImport])


class OsvRecord(msgspec.Struct):
    id: str
    modified: str = UNDATED
    withdrawn: str | None = None
    aliases: list[str] | None = None
    summary: str | None = None
    details: str | None = None
    severity: list[_Score] | None = None
    affected: list[_Affected] | None = None
    database_specific: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.modified = timestamp(self.modified)

    def by_package(self) -> dict[tuple[str, str], Advisory]:
        entries = defaultdict(list)
        for entry in self.affected or ():
            if entry.package:
                entries[entry.package.ecosystem, entry.package.name].append(entry)
        return {package: self._advisory(affected) for package, affected in entries.items()}

    def _advisory(self, affected: list[_Affected]) -> Advisory:
        scores = [score for entry in affected for score in entry.severity or ()] or self.severity or []
        extras = [self.database_specific, *(entry.database_specific for entry in affected)]
        return Advisory(
            id=self.id,
            aliases=self.aliases or [],
            summary=" ".join((self.summary or self.details or "")[:300].split()),
            label=str((self.database_specific or {}).get("severity", "")),
            vectors=[score.score for score in scores],
            # GIT ranges hold commits, which cannot be compared with versions.
            ranges=[r.events for entry in affected for r in entry.ranges or () if r.type != "GIT"],
            versions=[version for entry in affected for version in entry.versions or ()],
            has_malware_cwe=any(map(_has_malware_cwe, extras)),
            notice=next((str(each["informational"]) for each in extras if each and each.get("informational")), ""),
            imports=[each for entry in affected for each in entry.imports],
        )


def _has_malware_cwe(database_specific: dict[str, Any] | None) -> bool:
    """RustSec has a category in place of the CWE id."""
    ids, categories = ((database_specific or {}).get(key) for key in ("cwe_ids", "categories"))
    if isinstance(categories, list) and "malicious" in categories:
        return True
    listed = ids if isinstance(ids, list) else [ids]
    return any(str(cwe).strip().upper() == _EMBEDDED_MALICIOUS_CODE for cwe in listed)

"""Matches a repository's locked packages against the advisories."""

import posixpath
from collections.abc import Iterator
from datetime import datetime

import msgspec

from codegenie.advisories.index import Index
from codegenie.advisories.matching import Vulnerability
from codegenie.advisories.source import Advisories
from codegenie.config import RepoConfig
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES
from codegenie.repo.files import Files, Unchecked
from codegenie.scan.findings import Finding, Remaining, Scan
from codegenie.scan.ignores import Ignores

_MALWARE_NOT_KNOWN = (
    "The advisory index was stored without CWE ids, so it cannot tell malware from other findings, and "
    "--production-only, --severity and --fail-on set none of them aside. Run `codegenie advisories sync`, or "
    "`codegenie advisories import PATH` again."
)
_NOTICES_NOT_KNOWN = (
    "The advisory index was stored without the kinds of RustSec's records, so a notice that a crate is unmaintained "
    "counts as a finding. Run `codegenie advisories sync --full`, or `codegenie advisories import PATH` again."
)


def scan(
    files: Files,
    advisories: Advisories,
    config: RepoConfig,
    now: datetime,
    lookups: Lookups | None = None,
    working: Files | None = None,
) -> tuple[Scan, list[Inventory]]:
    """Finds the vulnerable packages in `files`. Ignores are read from `working`, if that is given."""
    inventories, unchecked = discover(files, config.exclude, lookups)
    return match(inventories, unchecked, working or files, advisories, config, now)


def match(
    inventories: list[Inventory],
    unchecked: list[Unchecked],
    files: Files,
    advisories: Advisories,
    config: RepoConfig,
    now: datetime,
) -> tuple[Scan, list[Inventory]]:
    """Finds the vulnerable packages in inventories. Also returns those whose ecosystem had advisories."""
    held = [ecosystem for ecosystem in ECOSYSTEM_NAMES if ecosystem in advisories.index.coverage()]
    ages, missing = advisories.require(
        [inventory.ecosystem for inventory in inventories] or held or ECOSYSTEM_NAMES[:1]
    )
    no_data = [Unchecked(i.file, None, missing[i.ecosystem]) for i in inventories if i.ecosystem in missing]
    unchecked = unchecked + no_data
    inventories = [inventory for inventory in inventories if inventory.ecosystem not in missing]
    unchecked += [Unchecked(advisories.origin, None, problem, unreadable=True) for problem in advisories.problems]
    lockfiles = list(dict.fromkeys(file for inventory in inventories for file in inventory.lockfiles))
    ignores = Ignores(config.ignore, files, lockfiles, now)
    unchecked += ignores.unreadable
    warnings = advisories.warnings + ignores.warnings()
    warnings += [warning for inventory in inventories for warning in inventory.warnings]
    findings, ignored, expired = [], [], []
    for finding in _distinct(inventories, advisories.index):
        rule = ignores.rule_for(finding)
        if rule and not rule.expired(now):
            ignored.append(Remaining.of(finding, "ignored", rule.reason, rule.status))
            continue
        findings.append(finding)
        if rule:
            expired.append(Remaining.of(finding, "ignore-expired", rule.expiry_notice))
    if any(finding.malware is None for finding in findings):
        warnings.append(_MALWARE_NOT_KNOWN)
    flaws = (flaw for each in findings for flaw in advisories.index.vulnerabilities(each.ecosystem, each.package))
    if any(advisory.may_be_a_notice for flaw in flaws for advisory in flaw.advisories):
        warnings.append(_NOTICES_NOT_KNOWN)
    for inventory in inventories:
        if notices := ", ".join(_notices(inventory, advisories.index, ignores, now)):
            warnings.append(f"{inventory.file}: these notices are not vulnerabilities, and fail nothing: {notices}.")
    count = sum(len(inventory.copies) for inventory in inventories)
    return Scan(findings, ignored, unchecked, lockfiles, count, ages, warnings, expired), inventories


def _notices(inventory: Inventory, index: Index, ignores: Ignores, now: datetime) -> Iterator[str]:
    for pin in sorted(inventory.copies):
        for notice in index.notices(inventory.ecosystem, pin.name):
            if found := finding_of(notice, inventory.ecosystem, *pin, index):
                rule = ignores.rule_for(msgspec.structs.replace(found, file=inventory.file))
                if not rule or rule.expired(now):
                    yield f"{pin} ({notice.advisories[0].notice}, {found.id})"


def _distinct(inventories: list[Inventory], index: Index) -> list[Finding]:
    """Each finding once. If two projects include one file, its findings are in production if either ships it."""
    found: dict[tuple[str, Pin, str], Finding] = {}
    for inventory in inventories:
        for finding in find(inventory, index):
            key = (finding.file, finding.pin, finding.id)
            if key not in found or not finding.dev:
                found[key] = finding
    return sorted(found.values(), key=lambda finding: posixpath.split(finding.file))


def find(inventory: Inventory, index: Index) -> Iterator[Finding]:
    for pin in sorted(inventory.copies, key=lambda pin: (pin.name, inventory.scheme.key(pin.version))):
        for vulnerability in sorted(index.vulnerabilities(inventory.ecosystem, pin.name), key=lambda v: v.id):
            if finding := finding_of(vulnerability, inventory.ecosystem, *pin, index):
                in_production, path = place_of(inventory, pin)
                dev = not in_production and not finding.malware  # malware runs when it is installed, wherever that is
                for file in inventory.copies[pin][0].files or [inventory.file]:
                    yield msgspec.structs.replace(finding, file=file, dev=dev, path=path)


def finding_of(
    vulnerability: Vulnerability, ecosystem: str, package: str, version: str, index: Index
) -> Finding | None:
    """The finding without its place in a project. None if this version does not have the vulnerability."""
    if not (matching := vulnerability.matching(version)):
        return None
    return Finding(
        ecosystem=ecosystem,
        package=package,
        version=version,
        id=matching[0].id,
        aliases=tuple(sorted(vulnerability.names - {matching[0].id})),
        severity=vulnerability.severity(version),
        dev=False,
        file="",
        summary=matching[0].summary,
        path=(),
        fixed_in=vulnerability.fixed_in(version),
        malware=vulnerability.malware,
        **index.exploits.of(vulnerability.names)._asdict(),
    )


def place_of(inventory: Inventory, pin: Pin) -> tuple[bool, tuple[str, ...]]:
    """Whether a package is in production, and the shortest path to it, through production if there is one."""
    places = inventory.locations([pin])
    in_production = places & inventory.production
    path = min(map(inventory.path_to, sorted(in_production or places)), key=len)
    return bool(in_production), tuple(step.name if step.source == "local" else str(step.pin) for step in path)

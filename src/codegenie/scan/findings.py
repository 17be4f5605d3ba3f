"""Matches a repository's locked packages against the advisories."""

import posixpath
from collections.abc import Iterator, Sequence
from datetime import date

import msgspec

from codegenie.advisories.index import Index
from codegenie.advisories.records import Severity
from codegenie.advisories.source import Advisories, DataAge
from codegenie.config import REPO_CONFIG, Ignore, RepoConfig
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Inventory, Pin, Unchecked
from codegenie.errors import Exit
from codegenie.versions import ECOSYSTEMS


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

    @property
    def pin(self) -> Pin:
        return Pin(self.package, self.version)

    @property
    def names(self) -> set[str]:
        """In upper case, for comparing with what a user typed."""
        return {name.upper() for name in (self.id, *self.aliases)}


class Remaining(Finding, frozen=True):
    reason: str
    detail: str

    @classmethod
    def of(cls, finding: Finding, reason: str, detail: str) -> "Remaining":
        return cls(**msgspec.structs.asdict(finding), reason=reason, detail=detail)

    def finding(self) -> Finding:
        return Finding(*msgspec.structs.astuple(self)[: len(Finding.__struct_fields__)])


class Scan(msgspec.Struct, frozen=True):
    findings: list[Finding]
    ignored: list[Remaining]
    unchecked: list[Unchecked]
    lockfiles: list[str]
    packages: int
    advisories: list[DataAge]
    warnings: list[str]

    def exit_code(self) -> Exit:
        if any(entry.unreadable for entry in self.unchecked):
            return Exit.BAD_INPUT
        return Exit.SOMETHING_LEFT if self.findings or self.unchecked else Exit.DONE


def scan(files: Files, advisories: Advisories, config: RepoConfig, today: date) -> tuple[Scan, list[Inventory]]:
    inventories, unchecked = discover(files, config.exclude)
    held = [ecosystem for ecosystem in ECOSYSTEMS if ecosystem in advisories.index.coverage()]
    ages, missing = advisories.require([inventory.ecosystem for inventory in inventories] or held or ECOSYSTEMS[:1])
    unchecked += [Unchecked(i.file, None, missing[i.ecosystem]) for i in inventories if i.ecosystem in missing]
    inventories = [inventory for inventory in inventories if inventory.ecosystem not in missing]
    unchecked += [Unchecked(advisories.origin, None, problem, unreadable=True) for problem in advisories.problems]
    in_force = [ignore for ignore in config.ignore if ignore.expires is None or today < ignore.expires]
    warnings = advisories.warnings + [
        f"{REPO_CONFIG}: the ignore of {ignore.id} expired on {ignore.expires}."
        for ignore in config.ignore
        if ignore not in in_force
    ]
    warnings += [warning for inventory in inventories for warning in inventory.warnings]
    findings, ignored = [], []
    # Two projects can include one requirements file.
    found = {(f.file, f.pin, f.id): f for inventory in inventories for f in find(inventory, advisories.index)}
    for finding in sorted(found.values(), key=lambda finding: posixpath.split(finding.file)):
        if ignore := _ignore_for(finding, in_force):
            ignored.append(Remaining.of(finding, "ignored", ignore.reason))
        else:
            findings.append(finding)
    lockfiles = list(dict.fromkeys(file for inventory in inventories for file in inventory.lockfiles))
    count = sum(len(inventory.copies) for inventory in inventories)
    return Scan(findings, ignored, unchecked, lockfiles, count, ages, warnings), inventories


def find(inventory: Inventory, index: Index) -> Iterator[Finding]:
    for pin in sorted(inventory.copies, key=lambda pin: (pin.name, inventory.scheme.key(pin.version))):
        for vulnerability in sorted(index.vulnerabilities(inventory.ecosystem, pin.name), key=lambda v: v.id):
            if matching := vulnerability.matching(pin.version):
                places = inventory.locations([pin])
                in_production = places & inventory.production
                path = min(map(inventory.path_to, sorted(in_production or places)), key=len)
                finding = Finding(
                    ecosystem=inventory.ecosystem,
                    package=pin.name,
                    version=pin.version,
                    id=matching[0].id,
                    aliases=tuple(sorted(vulnerability.names - {matching[0].id})),
                    severity=vulnerability.severity(pin.version),
                    # Malware runs when it is installed, wherever that is.
                    dev=not in_production and not vulnerability.malware,
                    file=inventory.file,
                    summary=matching[0].summary,
                    path=tuple(step.name if step.source == "local" else str(step.pin) for step in path),
                    fixed_in=vulnerability.fixed_in(pin.version),
                )
                for file in inventory.copies[pin][0].files or [inventory.file]:
                    yield msgspec.structs.replace(finding, file=file)


def _ignore_for(finding: Finding, ignores: Sequence[Ignore]) -> Ignore | None:
    return next((i for i in ignores if i.id.upper() in finding.names and i.package in (None, finding.package)), None)

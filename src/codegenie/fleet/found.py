"""A stored package with one of its advisories, and what a repository's ignores say of it."""

from datetime import datetime
from functools import cached_property

import msgspec

from codegenie.advisories.records import Severity
from codegenie.fleet.packages import Facts, Fix, Locked
from codegenie.repo.files import Given
from codegenie.scan.findings import Finding
from codegenie.scan.ignores import Ignores

NO_FIX = Fix(None, None)
_OF_THE_FLAW = ("id", "aliases", "severity", "summary", "fixed_in", "malware", "known_exploited", "epss")


class Found(msgspec.Struct, frozen=True, kw_only=True):
    """A package in a lockfile with one of its advisories. `id` is None for a package that has none."""

    ecosystem: str
    package: str
    version: str
    file: str
    path: tuple[str, ...]
    dev: bool
    id: str | None = None
    aliases: tuple[str, ...] = ()
    severity: Severity | None = None
    summary: str = ""
    fixed_in: str | None = None
    malware: bool | None = False
    known_exploited: bool | None = None
    epss: float | None = None
    ignored: str | None = None  # the reason of the ignore that covers it
    branch: str | None = None
    pull_request: str | None = None

    @classmethod
    def of(cls, locked: Locked, flaw: Finding | None = None, fix: Fix = NO_FIX, ignored: str | None = None) -> "Found":
        return cls(
            ecosystem=locked.ecosystem,
            package=locked.name,
            version=locked.version,
            file=locked.file,
            path=locked.path,
            dev=locked.dev and not (flaw and flaw.malware),
            ignored=ignored,
            **fix._asdict(),
            **{name: getattr(flaw, name) for name in _OF_THE_FLAW if flaw},
        )


class StoredIgnores:
    """One repository's ignores, which are parsed when a finding first needs them."""

    def __init__(self, facts: Facts | None, now: datetime) -> None:
        self._own, self._texts, self._now = facts.ignores if facts else (), facts.ignore_files if facts else {}, now

    @cached_property
    def _parsed(self) -> Ignores:
        files = Given({path: text.encode() for path, text in self._texts.items()})
        return Ignores(self._own, files, self._texts, self._now)

    def reason_for(self, flaw: Finding, locked: Locked) -> str | None:
        """An ignore which states that the project is affected sets nothing aside here."""
        if not (self._own or self._texts):
            return None
        rule = self._parsed.rule_for(msgspec.structs.replace(flaw, file=locked.file, dev=locked.dev))
        return rule.reason if rule and not rule.expired(self._now) and rule.status != "affected" else None

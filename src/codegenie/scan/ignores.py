"""Decides which findings a repository has ignored, in its own settings or in osv-scanner.toml."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING

from codegenie.config import REPO_CONFIG, Ignore
from codegenie.ecosystems import documents
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.repo.files import Files, Unchecked
from codegenie.scan.findings import Finding, IgnoreRule

if TYPE_CHECKING:
    from codegenie.scan.osv_scanner import OsvScannerConfig

OSV_SCANNER = "osv-scanner.toml"


class Ignores:
    def __init__(self, own: Iterable[Ignore], files: Files, lockfiles: Iterable[str], now: datetime) -> None:
        self._now = now
        self._own: dict[str, list[tuple[str | None, IgnoreRule]]] = defaultdict(list)
        self._by_folder: dict[str, OsvScannerConfig] = {}
        self.unreadable: list[Unchecked] = []
        for ignore in own:
            until = datetime.combine(ignore.expires, time(), UTC) if ignore.expires else None
            rule = IgnoreRule(REPO_CONFIG, ignore.id, ignore.reason, until, ignore.status)
            self._own[ignore.id.upper()].append((ignore.package, rule))
        for folder in dict.fromkeys(map(posixpath.dirname, lockfiles)):
            with documents.noting(self.unreadable):
                if file := documents.text(files, posixpath.join(folder, OSV_SCANNER)):
                    from codegenie.scan import osv_scanner

                    with documents.blaming(file.name):
                        self._by_folder[folder] = osv_scanner.OsvScannerConfig(file)

    def warnings(self) -> list[str]:
        rules = [rule for entries in self._own.values() for _, rule in entries]
        rules += [rule for config in self._by_folder.values() for rule in config.rules]
        notices = [rule.expiry_notice for rule in rules if rule.expired(self._now)]
        return list(dict.fromkeys([*notices, *(w for config in self._by_folder.values() for w in config.warnings)]))

    def rule_for(self, finding: Finding) -> IgnoreRule | None:
        """The rule that covers a finding. One in force outranks an expired one, and `affected` `not_affected`."""

        def rank(rule: IgnoreRule) -> tuple[bool, int]:
            return rule.expired(self._now), ("affected", "not_affected", None).index(rule.status)

        return min(self._covering(finding), key=rank, default=None)

    def _covering(self, finding: Finding) -> Iterator[IgnoreRule]:
        normalise = ecosystem_named(finding.ecosystem).normalise
        for name in sorted(finding.names):
            for package, rule in self._own.get(name, ()):
                if package is None or normalise(package) == normalise(finding.package):
                    yield rule
        if config := self._by_folder.get(posixpath.dirname(finding.file)):
            yield from config.covering(finding)

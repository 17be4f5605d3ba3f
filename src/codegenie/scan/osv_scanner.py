"""Reads the ignores in an osv-scanner.toml as osv-scanner does. The file is not trusted."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

import msgspec

from codegenie.config import Text
from codegenie.ecosystems.supported import ECOSYSTEM_NAMES, ECOSYSTEMS, ecosystem_named
from codegenie.errors import BadInput
from codegenie.scan.findings import Finding, IgnoreRule
from codegenie.secrets.redact import short
from codegenie.text import tomltext
from codegenie.text.textfile import TextFile

# Each pattern is tried on every finding.
_MAX_PATTERNS = 500


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename=lambda name: name.replace("_", "")):
    """A table that refuses unknown keys, as osv-scanner does: a misspelt date would otherwise ignore for ever."""


class _IgnoredVuln(_Table, frozen=True):
    id: Text
    ignore_until: Any = None
    reason: str = ""


class _Switch(_Table, frozen=True):
    ignore: bool = False


class _PackageOverride(_Table, frozen=True):
    name: str = ""
    name_is_regex: bool = False
    version: str = ""
    ecosystem: str = ""
    group: str = ""
    ignore: bool = False
    vulnerability: _Switch = _Switch()
    license: Any = None
    effective_until: Any = None
    reason: str = ""


class _ConfigFile(_Table, frozen=True):
    ignored_vulns: tuple[_IgnoredVuln, ...] = ()
    package_overrides: tuple[_PackageOverride, ...] = ()
    go_version_override: Any = None
    scan_go_mod_version: Any = None


class _Override(NamedTuple):
    position: int
    entry: _PackageOverride
    rule: IgnoreRule


class OsvScannerConfig:
    def __init__(self, file: TextFile) -> None:
        self._name = file.name
        self.rules: list[IgnoreRule] = []
        self.warnings: list[str] = []
        self._by_id: dict[str, IgnoreRule] = {}
        self._by_package: dict[tuple[str, str], list[_Override]] = defaultdict(list)
        self._by_pattern: list[tuple[Callable[[str], object], _Override]] = []
        try:
            content = msgspec.convert(_lower_keys(tomltext.load(file)), _ConfigFile)
        except msgspec.ValidationError as error:
            raise self._malformed(str(error)) from error
        for vuln in content.ignored_vulns:
            self._by_id.setdefault(vuln.id.upper(), self._rule(vuln.id, vuln.reason, vuln.ignore_until))
        self.rules += self._by_id.values()
        for position, entry in enumerate(content.package_overrides):
            if (entry.ignore or entry.vulnerability.ignore) and entry.ecosystem in ("", *ECOSYSTEM_NAMES):
                self._add_override(position, entry)

    def covering(self, finding: Finding) -> Iterator[IgnoreRule]:
        yield from (self._by_id[name] for name in sorted(finding.names) if name in self._by_id)
        name = ecosystem_named(finding.ecosystem).normalise(finding.package)
        named = self._by_package.get((finding.ecosystem, name), []) + [o for fits, o in self._by_pattern if fits(name)]
        matching = sorted(override for override in named if _applies(override.entry, finding))
        # Of each kind, the first entry that matches decides, even if it has expired.
        yield from [override.rule for override in matching if override.entry.ignore][:1]
        yield from [override.rule for override in matching if override.entry.vulnerability.ignore][:1]

    def _add_override(self, position: int, entry: _PackageOverride) -> None:
        subject = f"{entry.name or 'every package'} {entry.version}".strip()
        override = _Override(position, entry, self._rule(subject, entry.reason, entry.effective_until))
        self.rules.append(override.rule)
        if entry.group not in ("", "dev"):
            self.warnings.append(f"{self._name}: the override for group {entry.group!r} is not applied; only `dev` is.")
        elif entry.name and not entry.name_is_regex:
            for ecosystem in ECOSYSTEMS:
                self._by_package[ecosystem.name, ecosystem.normalise(entry.name)].append(override)
        elif len(self._by_pattern) < _MAX_PATTERNS:
            self._by_pattern.append((self._pattern(entry.name) if entry.name else bool, override))
        else:
            raise self._malformed(f"over {_MAX_PATTERNS} overrides have a pattern or no name")

    def _pattern(self, pattern: str) -> Callable[[str], object]:
        """Compiles a name's pattern with RE2, which has Go's syntax and takes linear time whatever the pattern."""
        import re2

        options = re2.Options()
        options.log_errors = False
        options.max_mem = 1 << 20
        try:
            search: Callable[[str], object] = re2.compile(f"^{pattern}$", options).search
        except re2.error as error:
            raise self._malformed(f"{pattern!r} is not a regular expression, or is too large") from error
        return search

    def _rule(self, subject: str, reason: str, until: object) -> IgnoreRule:
        reason = reason.strip() or f"Ignored in {self._name}, which gives no reason."
        return IgnoreRule(self._name, subject, reason, None if until is None else self._moment(until))

    def _moment(self, value: object) -> datetime | None:
        try:
            moment = datetime.combine(value, time()) if type(value) is date else datetime.fromisoformat(str(value))
        except ValueError as error:
            raise self._malformed(f"{str(value)!r} is not a date") from error
        if moment.date() == date.min:  # how Go writes a time that is not set
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def _malformed(self, cause: str) -> BadInput:
        return BadInput(f"{self._name} is malformed ({short(cause, 300)}), so none of its ignores apply; correct it")


def _applies(entry: _PackageOverride, finding: Finding) -> bool:
    return (
        entry.version in ("", finding.version)
        and entry.ecosystem in ("", finding.ecosystem)
        and (finding.dev_only or not entry.group)
    )


def _lower_keys(value: object, depth: int = 4) -> object:
    """Puts keys in lower case, as osv-scanner takes any. No key lies deeper than `vulnerability.ignore`."""
    if depth and isinstance(value, dict):
        return {key.lower(): _lower_keys(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list):
        return [_lower_keys(item, depth - 1) for item in value]
    return value

"""What the user asked for, and which releases that leaves open."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from codegenie import semver
from codegenie.advisories.index import Index
from codegenie.advisories.records import Severity
from codegenie.ecosystems.model import Inventory, Method, Pin, Refused, Release
from codegenie.ecosystems.npm.registry import Registry
from codegenie.scan.findings import Finding


@dataclass(frozen=True)
class Policy:
    cutoff: datetime
    max_method: Method = Method.MAJOR
    packages: frozenset[str] = frozenset()
    advisories: frozenset[str] = frozenset()
    severity: Severity = Severity.LOW
    skipped: frozenset[str] = frozenset()
    allow_unexercised: bool = False
    allow_untested: bool = False
    engines: Literal["strict", "majors", "ignore"] = "majors"

    def selects(self, finding: Finding) -> bool:
        return (
            (not self.packages or finding.package in self.packages)
            and (not self.advisories or bool(finding.names & {name.upper() for name in self.advisories}))
            and finding.severity.at_least(self.severity)
            and finding.package not in self.skipped
        )


@dataclass
class Rules:
    """The policy, applied to one project as it was before any change."""

    policy: Policy
    index: Index
    original: Inventory
    runtime: str
    selected: list[Finding]
    registry: Registry
    _flaws: dict[Pin, frozenset[str]] = field(default_factory=dict)

    def flaws(self, pin: Pin) -> frozenset[str]:
        if pin not in self._flaws:
            known = self.index.vulnerabilities(self.original.ecosystem, pin.name)
            self._flaws[pin] = frozenset(flaw.id for flaw in known if flaw.matching(pin.version))
        return self._flaws[pin]

    def flaw_of(self, finding: Finding) -> str:
        """A finding's id can differ between versions of a package. This one does not."""
        return next(
            v.id for v in self.index.vulnerabilities(finding.ecosystem, finding.package) if finding.id in v.names
        )

    def goals(self, pin: Pin) -> frozenset[str]:
        """The flaws to clear: those selected, and any that a change has brought in."""
        return frozenset(flaw for flaw in self.flaws(pin) if (pin.name, flaw) not in self._left_alone)

    @cached_property
    def _left_alone(self) -> set[tuple[str, str]]:
        present = {(pin.name, flaw) for pin in self.original.copies for flaw in self.flaws(pin)}
        return present - {(finding.package, self.flaw_of(finding)) for finding in self.selected}

    def upgrades(self, pin: Pin, production: bool, major: bool) -> list[Release]:
        """The releases that may replace this one, lowest first."""
        if pin.name in self.policy.skipped:
            return []
        return [
            release
            for release in self.registry.newer(pin)
            if self.old_enough(release)
            and self.flaws(Pin(pin.name, release.version)) <= self.flaws(pin)
            and not self.dropped_runtime(pin.name, release.engines, production, major)
        ]

    def follower(self, name: str, spec: str, current: str | None, production: bool) -> str | None:
        """The version for a dependency of an upgraded package: the smallest step, or the newest if it is new."""
        try:
            releases = list(filter(self.old_enough, self.registry.matching(name, spec)))
        except Refused:  # npm will meet the same answer, or the dependency stays unmet and fails the change
            return None
        if current is None or not releases or semver.key(releases[-1].version) < semver.key(current):
            releases.reverse()

        def drawbacks(release: Release) -> tuple[bool, int, bool, bool, bool]:
            pin = Pin(name, release.version)
            unsupported = bool(self.dropped_runtime(name, release.engines, production, major=False))
            lower = current is not None and semver.key(release.version) < semver.key(current)
            return unsupported, len(self.flaws(pin)), lower, pin not in self.original.copies, release.deprecated

        return min(releases, key=drawbacks).version if releases else None

    def old_enough(self, release: Release) -> bool:
        return release.published is None or release.published <= self.policy.cutoff

    def dropped_runtime(self, name: str, engines: str | None, production: bool, major: bool) -> str | None:
        """A version of Node that works today and that a package with these `engines` would rule out.

        A new major is a breaking change already and gets a commit of its own, so by default it may
        raise the oldest supported Node. The report says when it does.
        """
        if self.policy.engines == "ignore" or not engines or not semver.is_range(engines):
            return None
        bound = production and (not major or self.policy.engines == "strict")
        if bound and self.oldest_runtime and not semver.satisfies(self.oldest_runtime, engines):
            return f"{self.oldest_runtime}, which the project's `engines` allows"
        if not semver.satisfies(self.runtime, engines) and name not in self._already_unsupported:
            return f"{self.runtime}, which this machine runs"
        return None

    @cached_property
    def oldest_runtime(self) -> str | None:
        """The oldest Node that the project declares and that its production packages all accept."""
        packages = self.original.packages
        declared = [
            p.engines for p in packages.values() if p.source == "local" and p.engines and semver.is_range(p.engines)
        ]
        if not declared:
            return None
        needed = (packages[place] for place in self.original.production if not packages[place].optional)
        ranges = {p.engines for p in needed if p.engines and semver.satisfies(self.runtime, p.engines)}
        allowed = [v for v in semver.corners(*declared, *ranges) if any(semver.satisfies(v, spec) for spec in declared)]
        oldest = next((v for v in allowed if all(semver.satisfies(v, spec) for spec in ranges)), None)
        return None if allowed[:1] == ["0.0.0"] else oldest

    @cached_property
    def _already_unsupported(self) -> set[str]:
        packages = self.original.packages.values()
        return {p.name for p in packages if p.engines and not semver.satisfies(self.runtime, p.engines)}

"""Which releases a project may move to."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from codegenie.advisories.index import Index
from codegenie.config import REPO_CONFIG, FixSettings
from codegenie.context.policy import Ban
from codegenie.ecosystems.contract import Ecosystem
from codegenie.ecosystems.model import Inventory, Method, Pin, Refused, Release, Scheme, reachable
from codegenie.ecosystems.project import Registry
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.environment.in_use import RuntimesInUse, raise_it
from codegenie.scan.findings import Finding
from codegenie.tasks.vuln.consumers import installed_for_consumers
from codegenie.tasks.vuln.cooldown import Cooldown
from codegenie.tasks.vuln.moves import Move, Reason, Rejection


@dataclass(frozen=True)
class ReleaseRules:
    """Judges releases by the user's settings, the advisories and the project as committed."""

    settings: FixSettings
    skip: Sequence[str]  # the names that --skip gave
    index: Index
    original: Inventory
    runtime: str
    selected: list[Finding]
    registry: Registry
    cooldown: Cooldown
    in_use: RuntimesInUse
    bans: Sequence[Ban] = ()
    published: Collection[str] = ()  # the locations of the project's own packages that others can install
    objection: Callable[[Move], Rejection | None] = lambda move: None  # from what people did with pull requests
    _flaws: dict[Pin, frozenset[str]] = field(default_factory=dict)
    _running: dict[tuple[Pin, str], bool] = field(default_factory=dict)

    @property
    def ecosystem(self) -> Ecosystem:
        return ecosystem_named(self.original.ecosystem)

    @property
    def max_method(self) -> Method:
        return Method(self.settings.max_method)

    @property
    def engines(self) -> str:
        """The rule on runtimes. One that fetches what a project asks for is raised, unless the user forbids that."""
        is_free = self.in_use.runtimes.fetches_itself and self.settings.engines == "majors"
        return "ignore" if is_free else self.settings.engines

    @property
    def scheme(self) -> Scheme:
        return self.original.scheme

    @cached_property
    def skipped(self) -> set[str]:
        return set(map(self.ecosystem.normalise, self.skip))

    @cached_property
    def frozen(self) -> dict[Pin, str]:
        """The packages that the project itself keeps at their version, each with the reason."""
        return {p.pin: p.frozen for p in self.original.packages.values() if p.frozen}

    @cached_property
    def banned(self) -> dict[Pin, Ban]:
        return {pin: ban for ban in reversed(self.bans) for pin in ban.held(self.original)}

    def forbidden(self, move: Move) -> Rejection | None:
        """What rules out the change that a move asks for, if anything. Side effects show only after a relock."""
        pins = [(self.banned[pin], pin.name) for pin in sorted(move.pins) if pin in self.banned]
        files = [(ban, edit.file) for ban in self.bans for edit in move.edits if ban.holds_file(edit.file)]
        excepted = (Rejection(Reason.EXCEPTION, ban.cited(f"changing {what}")) for ban, what in pins + files)
        return next(excepted, None) or self.objection(move)

    def misses_consumers(self, move: Move) -> bool:
        """Whether the move overrides a package that those who install the project also get."""
        return not all(edit.reaches_consumers for edit in move.edits) and any(
            s.method == Method.OVERRIDE and s.production and s.old.name in self._consumed for s in move.out_of_range
        )

    @cached_property
    def _consumed(self) -> set[str]:
        return {self.original.packages[at].name for at in installed_for_consumers(self.original, self.published)}

    def flaws(self, pin: Pin) -> frozenset[str]:
        """The ids of the vulnerabilities that affect a release."""
        if pin not in self._flaws:
            known = self.index.vulnerabilities(self.original.ecosystem, pin.name)
            self._flaws[pin] = frozenset(flaw.id for flaw in known if flaw.matching(pin.version))
        return self._flaws[pin]

    def flaw_of(self, finding: Finding) -> str:
        """The id of a finding's vulnerability. Unlike the finding's own id, it is the same for every version."""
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

    def upgrades(self, pin: Pin, production: bool, major: bool, asked: Sequence[str] = ()) -> list[Release]:
        """The releases that may replace this one, lowest first. `asked` are the ranges that call for the move."""
        if pin.name in self.skipped:
            return []
        return [
            release
            for release in self.registry.newer(pin)
            if not self.too_new(pin.name, release, asked)
            and self.flaws(Pin(pin.name, release.version)) <= self.flaws(pin)
            and not self.dropped_runtime(pin, release.engines, production, major)
        ]

    def follower(self, name: str, spec: str, current: str | None, production: bool) -> str | None:
        """The version for a dependency of an upgraded package: the smallest step, or the newest if it is new."""
        try:
            releases = self.registry.matching(name, spec)
        except Refused:  # the manager will meet the same answer, or the dependency stays unmet and fails the change
            return None
        # With none old enough, one is taken all the same, so that the change is refused for that very reason.
        releases = [release for release in releases if not self.too_new(name, release, [spec])] or releases
        if current is None or not releases or self.scheme.key(releases[-1].version) < self.scheme.key(current):
            releases.reverse()

        def drawbacks(release: Release) -> tuple[bool, int, bool, bool, bool]:
            pin = Pin(name, release.version)
            unsupported = bool(self.dropped_runtime(Pin(name, current or ""), release.engines, production, major=False))
            lower = current is not None and self.scheme.key(release.version) < self.scheme.key(current)
            return unsupported, len(self.flaws(pin)), lower, pin not in self.original.copies, release.deprecated

        return min(releases, key=drawbacks).version if releases else None

    def too_new(self, name: str, release: Release, asked: Sequence[str] = ()) -> str | None:
        return self.cooldown.objection(Pin(name, release.version), release.published, asked)

    def dropped_runtime(self, pin: Pin, engines: str | None, production: bool, major: bool) -> str | None:
        """A runtime that works today, and that would be ruled out if `pin` had these `engines`.

        A new major is a breaking change already and gets a commit of its own, so by default it may raise the oldest
        runtime that the project only declares. The report says when it does.
        """
        if not engines or not self.scheme.is_range(engines):
            return None
        untestable = not self.scheme.runs_on(self.runtime, engines) and pin.name not in self._already_unsupported
        on_tests = f"{self.runtime}, which the tests run on" if untestable else None
        if self.engines == "ignore":
            return on_tests if self.in_use.runtimes.enforces_ranges else None
        if series := self.dropped_series(pin, engines, production):
            return f"{', '.join(series)}, which the project runs on"
        if floor := self._floor_missed(pin, engines):
            return f"{floor}, which the lockfile must also cover"
        bound = production and (not major or self.engines == "strict")
        if bound and self.oldest_runtime and not self.scheme.runs_on(self.oldest_runtime, engines):
            return f"{self.oldest_runtime}, which the project's `{self.ecosystem.engines_field}` allows"
        return on_tests

    def dropped_series(self, pin: Pin, engines: str, production: bool) -> list[str]:
        """The series in use that a package runs on today, and that these `engines` rule out."""
        lost = (series for series in self.in_use.series(production) if not self.in_use.runtimes.allows(engines, series))
        return [series for series in lost if self._runs_today(pin, series)]

    def way_round(self, engines: str) -> str:
        """What the user can do about a release that drops a runtime."""
        own = f"name a later one as `runtime.{self.in_use.runtimes.name}` in {REPO_CONFIG}"
        if lines := self.in_use.lines_outside(engines):
            own = raise_it(lines)
        return own if self.engines == "ignore" else f"{own}, or pass --engines ignore"

    def engines_of(self, pin: Pin) -> str | None:
        """The runtimes that a release asks for. Many lockfiles do not say."""
        if known := next((p.engines for p in self.original.copies.get(pin, ()) if p.engines), None):
            return known
        try:
            return next((release.engines for release in self.registry.matching(*pin)), None)
        except Refused:  # it then counts as one that asks for none
            return None

    def _runs_today(self, pin: Pin, series: str) -> bool:
        """Whether the version that `pin` replaces, and all on some path to it, accept a series. A new package does."""
        before, key = self.original, self.scheme.key
        if not (versions := sorted(before.versions.get(pin.name, ()), key=key)):
            return True
        old = Pin(pin.name, next((v for v in reversed(versions) if key(v) <= key(pin.version)), versions[0]))

        def upwards(place: str) -> list[str]:
            package = before.packages[place]
            engines = self.engines_of(package.pin) if package.source == "registry" else None
            runs = package.is_installed_on(series) and self.in_use.runtimes.allows(engines or "", series)
            return ([edge.parent for edge in before.edges_in[place]] or [""]) if runs else []

        if (old, series) not in self._running:
            self._running[old, series] = not reachable(before.locations([old]), upwards).isdisjoint(before.local)
        return self._running[old, series]

    def _floor_missed(self, pin: Pin, engines: str) -> str | None:
        """The oldest runtime that the lockfile must cover with this package, if `engines` rules it out.

        Each of several locked versions covers its own runtimes. For a package that is new, the manager decides.
        """
        places = self.original.locations([pin]) or self.original.named(pin.name)
        floors = [floor for place in places if (floor := self.original.packages[place].oldest_runtime)]
        floor = max(floors, key=self.scheme.key, default=None)
        return floor if floor and not self.scheme.runs_on(floor, engines) else None

    @cached_property
    def oldest_runtime(self) -> str | None:
        """The oldest runtime that the project declares and that its production packages all accept."""
        packages = self.original.packages
        declared = [
            p.engines
            for p in packages.values()
            if p.source == "local" and p.engines and self.scheme.is_range(p.engines)
        ]
        if not declared:
            return None
        needed = (packages[place] for place in self.original.production if not packages[place].optional)
        ranges = {p.engines for p in needed if p.engines and self.scheme.runs_on(self.runtime, p.engines)}
        allowed = [
            v
            for v in self.scheme.corners(*declared, *ranges)
            if any(self.scheme.satisfies(v, spec) for spec in declared)
        ]
        oldest = next((v for v in allowed if all(self.scheme.satisfies(v, spec) for spec in ranges)), None)
        return None if allowed[:1] == ["0.0.0"] else oldest

    def raising_oldest_runtime(self, after: Inventory) -> list[str]:
        """The names of the new packages that do not run on the oldest runtime that the project supports."""
        oldest = self.oldest_runtime
        if not any(self.scheme.accepts(after.packages[place].engines or "", oldest or "") for place in after.local):
            return []  # the branch raises it
        new = (p for p in after.packages.values() if p.source == "registry" and p.pin not in self.original.copies)
        return sorted({p.name for p in new if oldest and p.engines and not self.scheme.runs_on(oldest, p.engines)})

    @cached_property
    def _already_unsupported(self) -> set[str]:
        packages = self.original.packages.values()
        return {p.name for p in packages if p.engines and not self.scheme.runs_on(self.runtime, p.engines)}

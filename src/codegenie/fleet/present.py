"""The present state of every known repository, from its stored packages and from its runs of `fix`.

Stored packages are held against today's advisories. A run's report adds what those advisories lack, and takes over
if it has read a later commit.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import msgspec

from codegenie.advisories.exploits import Exploitation
from codegenie.advisories.index import Index
from codegenie.advisories.records import Severity
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.fleet import history
from codegenie.fleet.found import NO_FIX, StoredIgnores
from codegenie.fleet.gaps import Gap, gaps_of, not_locked
from codegenie.fleet.job import IS_EMPTY
from codegenie.fleet.packages import Fix, Locked, PackageStore, StoredRepo
from codegenie.fleet.recorded import Record, Reported, Reports, Run, key_of, records
from codegenie.ledger.events import Ledger
from codegenie.ledger.store import Store
from codegenie.scan.findings import Finding
from codegenie.scan.scanner import finding_of

WORST_FIRST = (Severity.CRITICAL, Severity.HIGH, Severity.UNKNOWN, Severity.MEDIUM, Severity.LOW)


class Present(NamedTuple):
    """A finding that is on a repository's default branch."""

    repo: "RepoState"
    finding: Finding
    fix: Fix
    ignored: str | None  # the reason of the ignore that covers it
    why: str | None  # what a run made of it, if it is on no branch

    @property
    def is_open(self) -> bool:
        return self.ignored is None

    @property
    def is_on_a_branch(self) -> bool:
        return self.ignored is None and self.fix != NO_FIX

    @property
    def is_exploited(self) -> bool:
        return bool(self.finding.known_exploited or self.finding.malware)

    def urgency(self) -> tuple[object, ...]:
        found = self.finding
        rank = WORST_FIRST.index(found.severity)
        return not self.is_open, not self.is_exploited, rank, found.dev, -(found.epss or 0), found.package, found.id


@dataclass(eq=False)
class RepoState:
    subject: str
    name: str
    findings: list[Present] = field(default_factory=list)  # the most urgent first
    gaps: list[Gap] = field(default_factory=list)
    only_counted: int = 0  # open findings of a run whose report is gone
    only_counted_on_a_branch: int = 0
    commit: str | None = None
    read_at: datetime | None = None
    stored_id: int | None = None  # in the package store, if that has its present packages
    unpinned: Mapping[str, Collection[str]] = field(default_factory=dict)
    without_advisories: Collection[str] = ()  # the ecosystems of its stored packages that today's advisories lack
    events: list[int] = field(default_factory=list)  # of its runs, the latest first
    last_run: Run | None = None
    counts: history.Counts = field(default_factory=list)

    @cached_property
    def severities(self) -> dict[Severity, int]:
        counts = Counter(each.finding.severity for each in self.findings if each.is_open)
        return {severity: counts[severity] for severity in WORST_FIRST if counts[severity]}

    @cached_property
    def open(self) -> int:
        return sum(self.severities.values()) + self.only_counted

    @cached_property
    def on_a_branch(self) -> int:
        """Those of the open findings whose fix waits for a person."""
        return sum(each.is_on_a_branch for each in self.findings) + self.only_counted_on_a_branch

    @cached_property
    def ignored(self) -> int:
        return sum(not each.is_open for each in self.findings)

    @cached_property
    def exploited(self) -> int:
        return sum(each.is_open and each.is_exploited for each in self.findings)

    def risk(self) -> tuple[int, ...]:
        """What is exploited weighs most, then what is critical or high in production, and then each severity."""
        shipped = Counter(each.finding.severity for each in self.findings if each.is_open and not each.finding.dev)
        counts = Counter(self.severities) + Counter({Severity.UNKNOWN: self.only_counted})
        worst = shipped[Severity.CRITICAL], shipped[Severity.HIGH]
        return self.exploited, *worst, *(counts[severity] for severity in WORST_FIRST), len(self.gaps)

    def doubts(self, packages: Collection[tuple[str, str]], of_an_advisory: bool) -> list[str]:
        """Why it may have one of these packages, or an advisory on them, unseen. With none, the question is open."""
        ecosystems = {ecosystem for ecosystem, _ in packages} or None
        reasons = [gap.reason for gap in self.gaps if gap.concerns(ecosystems)]
        reasons += [not_locked(name) for ecosystem, name in packages if name in self.unpinned.get(ecosystem, ())]
        is_unmatched = of_an_advisory and any(not ecosystems or each in ecosystems for each in self.without_advisories)
        if not reasons and (self.stored_id is None or is_unmatched):
            reasons.append("only the findings of its last run are known, by the advisories of that day")
        return reasons


def present_states(
    ledger: Ledger, store: Store, packages: PackageStore | None, index: Index | None, now: datetime
) -> list[RepoState]:
    """Every repository that a fleet or `fix` has seen and `--prune` has not forgotten, the highest risk first."""
    recorded, stored = records(ledger), {repo.subject: repo for repo in packages.repos()} if packages else {}
    pruned_at, names = packages.pruned_at() if packages else None, Counter(repo.name for repo in stored.values())
    matcher = _Matcher(packages, index, list(stored.values()), now) if packages else None
    states = []
    for subject in sorted(recorded.keys() | stored.keys()):
        record, repo = recorded.get(subject, Record()), stored.get(subject)
        times = [run.time for run in record.runs[-1:]] + ([record.passed_over[0]] if record.passed_over else [])
        if not repo and record.in_fleet and pruned_at and times and max(times) < pruned_at:
            continue
        state = RepoState(subject, repo.name if repo and names[repo.name] == 1 else subject)
        _fill(state, record, Reports(store), repo, matcher)
        states.append(state)
    return sorted(states, key=RepoState.risk, reverse=True)


class _Matcher:
    """Holds all stored packages against the advisories, each version once."""

    def __init__(self, packages: PackageStore, index: Index | None, repos: Sequence[StoredRepo], now: datetime) -> None:
        self.packages, self._index = packages, index
        self.ecosystems = set(index.coverage()) if index else set()
        self._ignores = {repo.id: StoredIgnores(repo.facts, now) for repo in repos}
        self._found = defaultdict[int, list[Reported]](list)
        self._gone_at = defaultdict[tuple[int, str, str, str], float](float)  # by repository, name, version and file
        self._exploitation: dict[tuple[str, ...], Exploitation] = {}
        self.changes = defaultdict[int, Counter[float]](Counter)  # how many open findings came or went, and when
        for ecosystem, name in packages.names() if index else ():
            if index and (flaws := index.vulnerabilities(ecosystem, name)):
                for version in packages.versions(ecosystem, name):
                    made = (finding_of(flaw, ecosystem, name, version, index) for flaw in flaws)
                    if findings := list(filter(None, made)):
                        self._add(findings)

    def _add(self, findings: Sequence[Finding]) -> None:
        """`findings` are those of one version of one package."""
        for repo, locked, since, until in self.packages.stays(findings[0].ecosystem, *findings[0].pin):
            if until is not None:
                place = repo, locked.name, locked.version, locked.file
                self._gone_at[place] = max(self._gone_at[place], until)
            for flaw in findings:
                ignored = self._ignores[repo].reason_for(flaw, locked)
                if until is None:
                    dev = locked.dev and not flaw.malware
                    placed = msgspec.structs.replace(flaw, file=locked.file, path=locked.path, dev=dev)
                    self._found[repo].append(Reported(placed, ignored, None))
                if ignored is None:
                    self.changes[repo][since] += 1
                    if until is not None:
                        self.changes[repo][until] -= 1

    def findings(self, repo: StoredRepo, reported: Sequence[Reported], is_same_commit: bool) -> list[Reported]:
        """Today's findings, and those of a report that the advisories lack while the package is still there."""
        found = list(self._found[repo.id])
        known = {(*each.pin, each.file, name) for each, _, _ in found if reported for name in each.names}
        for finding, _, why in reported:
            if any((*finding.pin, finding.file, name) in known for name in finding.names):
                continue
            locked = Locked(finding.ecosystem, *finding.pin, finding.file, finding.dev, finding.path)
            is_only_word = is_same_commit and finding.ecosystem not in self.ecosystems
            if (is_only_word or self.packages.holds(repo.id, locked)) and not self._is_withdrawn(finding):
                ignored = self._ignores[repo.id].reason_for(finding, locked)
                found.append(Reported(self.with_todays_feeds(finding), ignored, why))
        return found

    def has_gone_since(self, repo: StoredRepo, finding: Finding, time: float) -> bool:
        return self._gone_at.get((repo.id, *finding.pin, finding.file), 0) > time

    def with_todays_feeds(self, finding: Finding) -> Finding:
        """A report has what the feeds said on its day, if there were any."""
        if not (self._index and self._index.exploits.ages):
            return finding
        if (names := (finding.id, *finding.aliases)) not in self._exploitation:
            self._exploitation[names] = self._index.exploits.of(names)
        known = {name: value for name, value in self._exploitation[names]._asdict().items() if value is not None}
        return msgspec.structs.replace(finding, **known)

    def _is_withdrawn(self, finding: Finding) -> bool:
        if not (self._index and self._index.modified(finding.id)):
            return False
        flaws = self._index.vulnerabilities(finding.ecosystem, finding.package)
        return not any(finding.id in flaw.names for flaw in flaws)


def _fill(
    state: RepoState, record: Record, reports: Reports, repo: StoredRepo | None, matcher: _Matcher | None
) -> None:
    earlier, later = _split(record.scans, repo)
    found: list[Reported] = []
    state.counts = history.counted_by_runs(record.scans)
    if repo and repo.facts and matcher:
        found = _from_packages(state, repo, matcher, reports, earlier, later)
    elif repo and repo.failure:
        state.gaps.append(Gap(repo.failure))
    if later:
        found = reports.findings(later, found)
        if matcher:
            found = [each._replace(finding=matcher.with_todays_feeds(each.finding)) for each in found]
        state.commit, state.read_at = later[-1].summary.commit, later[-1].started
        _add_gaps_of_run(state, reports, later[-1], None, 0)
    noted = matcher.packages.fixes_in(repo.id) if repo and matcher else {}
    fixes, made_at, reasons = reports.fixes(record.scans, noted, repo.branches if repo else None)
    if earlier and not later and earlier[-1].summary.commit == state.commit:
        reasons |= {key_of(each.finding): each.why for each in reports.findings(earlier) if each.why}
    for finding, ignored, why in found:
        key = key_of(finding)
        # A branch outlives its merge, and merging it again does nothing for a finding that has come back.
        is_spent = (
            key in made_at and repo and matcher and matcher.has_gone_since(repo, finding, made_at[key].timestamp())
        )
        fix = NO_FIX if is_spent else fixes.get(key, NO_FIX)
        state.findings.append(Present(state, finding, fix, ignored, why or reasons.get(key)))
    state.findings.sort(key=Present.urgency)
    state.events, state.last_run = [run.event for run in reversed(record.runs)], next(reversed(record.runs), None)
    state.gaps = list({gap.reason: gap for gap in [*state.gaps, *_gaps_since_reading(state, record, repo)]}.values())
    if state.counts:
        state.counts[-1] = state.counts[-1][0], state.open


def _split(scans: Sequence[Run], repo: StoredRepo | None) -> tuple[Sequence[Run], Sequence[Run]]:
    """The runs up to the stored packages, and those that have read another commit since."""
    if repo and repo.facts and repo.read_at:
        for number, run in reversed(list(enumerate(scans, 1))):
            if run.summary.commit == repo.facts.commit or run.started <= repo.read_at:
                return scans[:number], scans[number:]
    return [], scans


def _from_packages(
    state: RepoState,
    repo: StoredRepo,
    matcher: _Matcher,
    reports: Reports,
    earlier: Sequence[Run],
    later: Sequence[Run],
) -> list[Reported]:
    """The findings in the stored packages. Unless a later run outdates those, the state takes its facts from them."""
    assert repo.facts and repo.read_at and repo.first_read_at
    same = earlier[-1] if earlier and earlier[-1].summary.commit == repo.facts.commit else None
    found = matcher.findings(repo, reports.findings(earlier), same is not None)
    lacking = [name for name in repo.facts.ecosystems if name not in matcher.ecosystems]
    is_open = sum(each.ignored is None for each in found)
    if not lacking or not earlier:
        first = repo.first_read_at.timestamp()
        before = [count for count in history.counted_by_runs(earlier) if count[0] < first]
        by_packages = history.counted_by_packages(first, matcher.changes[repo.id], is_open)
        is_known = len(lacking) < len(repo.facts.ecosystems) or not lacking
        state.counts = before + (by_packages if is_known else []) + history.counted_by_runs(later)
    elif not (same or later):
        state.counts.append((repo.read_at.timestamp(), is_open))
    if later:
        state.gaps += [Gap(repo.failure)] if repo.failure else []
        return found
    state.commit, state.read_at, state.stored_id = repo.facts.commit, repo.read_at, repo.id
    state.unpinned, state.without_advisories = repo.facts.unpinned, lacking
    state.gaps += gaps_of(repo)
    if not same:
        state.gaps += [Gap(f"there are no {name} advisories", name) for name in lacking]
        return found
    state.gaps += reports.unchecked_packages(same)
    if lacking:
        _add_gaps_of_run(state, reports, same, lacking, is_open)
    return found


def _add_gaps_of_run(
    state: RepoState, reports: Reports, run: Run, ecosystems: Collection[str] | None, listed: int
) -> None:
    """For where a run is all that is known of these ecosystems. `listed` open findings are known without it."""
    state.gaps += [gap for gap in reports.gaps(run) if gap.concerns(ecosystems)]
    if not reports.has(run):
        state.only_counted = max(run.open - listed, 0)
        is_on_a_branch = not run.summary.dry_run and (run.summary.branch or run.summary.pull_request)
        state.only_counted_on_a_branch = min(run.summary.fixed or 0, state.only_counted) if is_on_a_branch else 0


def _gaps_since_reading(state: RepoState, record: Record, repo: StoredRepo | None) -> Iterator[Gap]:
    def is_news(time: datetime) -> bool:
        return not (repo and repo.failure) and (state.read_at is None or time > state.read_at)

    if record.damaged:
        yield Gap(f"event {record.damaged[-1]} of the ledger is damaged; run `codegenie ledger verify`")
    last = next((run for run in reversed(record.runs) if run.summary.task == VULN_REMEDIATION.name), None)
    if record.passed_over and is_news(record.passed_over[0]) and not (last and last.time > record.passed_over[0]):
        if record.passed_over[1] != IS_EMPTY or state.findings:
            yield Gap(record.passed_over[1])
    elif last and last.summary.remaining is None and is_news(last.time) and last.summary.commit != state.commit:
        ending = "was interrupted" if last.summary.outcome == "interrupted" else "failed"
        yield Gap(f"its last run {ending}" + (f": {last.summary.reason}" if last.summary.reason else ""))
    elif state.read_at is None and not (state.gaps or record.damaged):
        yield Gap("its packages have never been read")

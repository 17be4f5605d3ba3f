"""Adds up a run, one report at a time, and keeps no report. The fields of these records are the JSON output."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from codegenie.advisories.records import Severity
from codegenie.errors import Exit
from codegenie.fleet.job import Status
from codegenie.fleet.listing import PassedOver
from codegenie.fleet.state import Standing, State, standing_of
from codegenie.forges.remotes import Pushed
from codegenie.scan.findings import Finding, Remaining
from codegenie.tasks import record
from codegenie.tasks.report import PullRequest
from codegenie.tasks.vuln.moves import Reason

# The reasons for leaving a finding that mean: a release fixes it, but the project cannot take that release.
_BLOCKED = (
    Reason.BREAKS_TESTS, Reason.FAILS_GATE, Reason.BLOCKED_BY_PARENT, Reason.NOT_EXERCISED, Reason.TOO_INVASIVE,
    Reason.ENGINES, Reason.ADDS_FINDING, Reason.HELD_BY_PROJECT,
)  # fmt: skip

_WAITING = (Reason.NO_FIXED_RELEASE, Reason.TOO_NEW)

_Key = tuple[str, str, str]


class ReleaseBranch(msgspec.Struct):
    name: str


class Findings(msgspec.Struct):
    """The part of a report that a fleet reads."""

    fixed: list[Finding]
    remaining: list[Remaining]
    pull_requests: list[PullRequest] = []
    release_branches: list[ReleaseBranch] = []

    @property
    def waiting(self) -> int:
        """Malware must be removed by a person, whether or not there is a release."""
        return sum(finding.reason in _WAITING and not finding.malware for finding in self.remaining)


class RepoRow(Standing, frozen=True, kw_only=True):
    repo: str
    status: Status
    reason: str | None
    exit_code: Exit
    event: int | None = None  # of its fix, in the ledger
    pushed: Pushed | None = None  # by this run
    needs_push: bool = False  # it is a dry run only because neither --push nor --open-pr was given
    waiting: int | None = None  # those of `left` for which no release can be had yet; the others need a person

    @property
    def needs_a_person(self) -> bool:
        """Whether it has a fix to merge, a failure, or something left or unchecked that no release will settle."""
        has_work = (self.left or 0) > (self.waiting or 0) or self.really_fixed or self.unchecked
        return bool(has_work) or self.status == "failed" or (self.state == State.LEFT and not self.left)

    def with_fix(self, fix: record.Summary) -> "RepoRow":
        standing = msgspec.structs.asdict(standing_of(fix))
        return msgspec.structs.replace(self, **{name: value for name, value in standing.items() if value is not None})


class AdvisoryRow(msgspec.Struct, frozen=True):
    id: str
    ecosystem: str
    package: str
    severity: Severity
    summary: str
    fixed_in: list[str] = []  # if the whole run is dry, the same as `would_fix_in`
    left_in: list[str] = []
    would_fix_in: list[str] = []
    not_selected_in: list[str] = []
    aliases: tuple[str, ...] = ()
    known_exploited: bool | None = None
    epss: float | None = None

    @property
    def all_left_in(self) -> list[str]:
        return sorted(self.left_in + self.not_selected_in)


class BlockedUpgrade(msgspec.Struct, frozen=True):
    ecosystem: str
    package: str
    repos: list[str] = []
    clears: int = 0  # the repositories in which nothing else is left or unchecked
    reasons: dict[str, int] = {}  # with how many repositories each holds


class FleetSummary(msgspec.Struct, frozen=True, kw_only=True):
    run_id: str
    task: str
    dry_run: bool
    advisories: list[AdvisoryRow]
    blocked: list[BlockedUpgrade]
    passed_over: list[PassedOver] = []
    warnings: list[str] = []
    exit_code: Exit
    repos: list[RepoRow]

    def states(self) -> dict[State, int]:
        counts = Counter(row.state for row in self.repos)
        return {state: counts[state] for state in State if counts[state]}

    def fixed_and_would_fix(self, advisory: AdvisoryRow) -> tuple[list[str], list[str]]:
        """The repositories in which it is fixed, and those in which a dry run would fix it."""
        return ([], advisory.fixed_in) if self.dry_run else (advisory.fixed_in, advisory.would_fix_in)


class Portfolio:
    def __init__(self) -> None:
        self._findings: dict[_Key, Finding] = {}  # one for each advisory
        self._repos = defaultdict[tuple[_Key, str], list[str]](list)  # by advisory, and what came of it there
        # For each package, each repository that blocks it: its name, whether nothing else is left there, and why.
        self._blocked = defaultdict[tuple[str, str], list[tuple[str, bool, set[str]]]](list)

    def add(self, row: RepoRow, report: Findings) -> None:
        present = [finding for finding in report.remaining if finding.reason != Reason.IGNORED]
        left = [finding for finding in present if finding.reason != Reason.NOT_SELECTED]
        still_present, still_left = _by_advisory(present), _by_advisory(left)
        for key, finding in (_by_advisory(report.fixed) | still_present).items():
            self._findings.setdefault(key, finding)
            if key in still_present:
                outcome = "left" if key in still_left else "not selected"
            elif not row.fixed:  # its changes passed, but were not handed over
                outcome = "left"
            else:
                outcome = "would fix" if row.dry_run else "fixed"
            self._repos[key, outcome].append(row.repo)
        for name in {(f.ecosystem, f.package) for f in left if f.reason in _BLOCKED}:
            reasons = [f.reason for f in left if (f.ecosystem, f.package) == name and f.reason in _BLOCKED]
            self._blocked[name].append((row.repo, len(reasons) == row.all_left and row.is_all_known, set(reasons)))

    def advisories(self, dry_run: bool) -> list[AdvisoryRow]:
        """A row for each advisory, first those that are exploited, and then those left in the most repositories."""
        outcomes = ("would fix" if dry_run else "fixed", "left", "would fix", "not selected")
        rows = []
        for key, f in self._findings.items():
            fixed, left, would_fix, not_selected = (sorted(self._repos[key, outcome]) for outcome in outcomes)
            row = AdvisoryRow(f.id, f.ecosystem, f.package, f.severity, f.summary, fixed, left, would_fix, not_selected)
            rows.append(msgspec.structs.replace(row, aliases=f.aliases, known_exploited=f.known_exploited, epss=f.epss))
        return sorted(rows, key=_urgency)

    def blocked(self) -> list[BlockedUpgrade]:
        rows = []
        for name, places in self._blocked.items():
            repos, is_alone, reasons = zip(*places, strict=True)
            counts = Counter(reason for each in reasons for reason in each)
            rows.append(BlockedUpgrade(*name, sorted(repos), sum(is_alone), dict(counts.most_common())))
        return sorted(rows, key=lambda row: (-len(row.repos), -row.clears, row.package))


def _by_advisory(findings: Iterable[Finding]) -> dict[_Key, Finding]:
    return {(finding.ecosystem, finding.package, finding.id): finding for finding in findings}


def _urgency(row: AdvisoryRow) -> tuple[object, ...]:
    left = len(row.all_left_in)
    is_urgent = bool(row.known_exploited and left)
    return not is_urgent, -left, _rank(row.severity), -(row.epss or 0), -len(row.fixed_in), row.id, row.package


def _rank(severity: Severity) -> int:
    return ("critical", "high", "unknown", "medium", "low").index(severity)

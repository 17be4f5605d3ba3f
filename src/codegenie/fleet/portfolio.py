"""Adds up a run, one report at a time, and keeps none. These fields are the JSON output."""

from collections import Counter

import msgspec

from codegenie.advisories.records import Severity
from codegenie.errors import Exit
from codegenie.fleet.job import Status
from codegenie.scan.findings import Finding, Remaining
from codegenie.tasks.contract import Proof, PullRequest
from codegenie.tasks.vuln.moves import Reason

_SET_ASIDE = (Reason.IGNORED, Reason.NOT_SELECTED)
# A release fixes each of these, and something keeps the project from it.
_BLOCKED = (
    Reason.BREAKS_TESTS, Reason.FAILS_GATE, Reason.BLOCKED_BY_PARENT, Reason.NOT_EXERCISED, Reason.TOO_INVASIVE,
    Reason.ENGINES, Reason.ADDS_FINDING, Reason.HELD_BY_PROJECT,
)  # fmt: skip


class _Image(msgspec.Struct):
    status: str


class _Report(msgspec.Struct):
    fixed: list[Finding]
    remaining: list[Remaining]
    proof: Proof
    branch: str | None
    commits: list[str]
    pull_request: PullRequest | None = None
    unchecked: list[msgspec.Raw] = []
    images: list[_Image] | None = None


class Row(msgspec.Struct):
    repo: str
    status: Status
    reason: str | None
    exit_code: Exit
    fixed: int | None = None  # findings or images; None where there is no result
    left: int | None = None
    unchecked: int | None = None
    proof: Proof | None = None  # of its changes, if it has any
    branch: str | None = None
    pull_request: PullRequest | None = None
    event: int | None = None  # of its fix, in the ledger


class Advisory(msgspec.Struct):
    id: str
    ecosystem: str
    package: str
    severity: Severity
    summary: str
    fixed_in: list[str] = []
    left_in: list[str] = []


class Blocked(msgspec.Struct):
    ecosystem: str
    package: str
    repos: list[str] = []
    clears: int = 0  # the repositories in which nothing else is left or unchecked
    reasons: dict[str, int] = {}  # with how many repositories each holds


class Summary(msgspec.Struct):
    run_id: str
    task: str
    dry_run: bool
    advisories: list[Advisory]
    blocked: list[Blocked]
    exit_code: Exit
    repos: list[Row]


class Portfolio:
    def __init__(self) -> None:
        self._advisories: dict[tuple[str, str, str], Advisory] = {}
        self._blocked: dict[tuple[str, str], Blocked] = {}

    def add(self, row: Row, data: bytes) -> None:
        """Also fills in the row."""
        report = msgspec.json.decode(data, type=_Report)
        left = [finding for finding in report.remaining if finding.reason not in _SET_ASIDE]
        row.fixed, row.left, row.unchecked = len(report.fixed), len(left), len(report.unchecked)
        if report.images is not None:
            states = Counter(image.status for image in report.images)
            row.fixed = states["migrated"] * bool(report.commits)
            row.left = states["migrated"] + states["declined"] - row.fixed
        row.proof, row.branch = report.proof if report.commits else None, report.branch
        row.pull_request = report.pull_request
        still = {(f.ecosystem, f.package, f.id): f for f in left}
        for key, f in ({(f.ecosystem, f.package, f.id): f for f in report.fixed} | still).items():
            advisory = self._advisories.setdefault(key, Advisory(f.id, f.ecosystem, f.package, f.severity, f.summary))
            (advisory.left_in if key in still else advisory.fixed_in).append(row.repo)
        for name in {(f.ecosystem, f.package) for f in left if f.reason in _BLOCKED}:
            own = [f for f in left if (f.ecosystem, f.package) == name and f.reason in _BLOCKED]
            blocked = self._blocked.setdefault(name, Blocked(*name))
            blocked.repos.append(row.repo)
            blocked.clears += len(own) == len(left) and not report.unchecked
            blocked.reasons = dict((Counter(blocked.reasons) + Counter({f.reason for f in own})).most_common())

    def summary(self, run: str, task: str, dry_run: bool, rows: list[Row]) -> Summary:
        advisories, blocked = list(self._advisories.values()), list(self._blocked.values())
        for repos in (*(b.repos for b in blocked), *(r for a in advisories for r in (a.fixed_in, a.left_in))):
            repos.sort()
        advisories.sort(key=lambda a: (-len(a.left_in), _rank(a.severity), -len(a.fixed_in), a.id, a.package))
        blocked.sort(key=lambda each: (-len(each.repos), -each.clears, each.package))
        code = max((row.exit_code for row in rows), default=Exit.DONE)
        return Summary(run, task, dry_run, advisories, blocked, code, rows)


def _rank(severity: Severity) -> int:
    return ("critical", "high", "unknown", "medium", "low").index(severity)

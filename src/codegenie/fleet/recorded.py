"""What the ledger says of each repository: its runs of `fix`, and the findings and fixes in their reports."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple, TypeVar

import msgspec

from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.errors import BadInput
from codegenie.fleet import results
from codegenie.fleet.gaps import Gap, unchecked_gaps
from codegenie.fleet.packages import Branches, FindingKey, Fix
from codegenie.fleet.portfolio import ReleaseBranch
from codegenie.ledger import recent
from codegenie.ledger.events import Event, Ledger
from codegenie.ledger.store import Store
from codegenie.repo.files import Unchecked
from codegenie.scan.findings import Finding, Remaining
from codegenie.tasks.record import FIX, Summary
from codegenie.tasks.report import Proposed, PullRequest
from codegenie.tasks.vuln.moves import Reason

WOULD_FIX = "a dry run would fix it"
_MOST_REPORTS = 20  # of one repository, for as long as each covers only a part of it

Data = TypeVar("Data")


class Run(NamedTuple):
    event: int
    time: datetime
    summary: Summary

    @property
    def started(self) -> datetime:
        return self.time - timedelta(seconds=self.summary.seconds)

    @property
    def open(self) -> int:
        """The findings in the commit that it started from, without those that are known to be ignored."""
        return (self.summary.fixed or 0) + (self.summary.remaining or 0) - (self.summary.ignored or 0)


@dataclass
class Record:
    """One repository's events. Lists are in the order of time."""

    runs: list[Run] = field(default_factory=list)
    damaged: list[int] = field(default_factory=list)  # those events since its last scan that cannot be trusted
    passed_over: tuple[datetime, str] | None = None  # when and why, if that is what a fleet last did
    in_fleet: bool = False

    @cached_property
    def scans(self) -> list[Run]:
        """The runs that got as far as counting findings. One on another branch counts only for want of any other."""
        scans = [run for run in self.runs if _is_scan(run.summary)]
        return [run for run in scans if not run.summary.side_branch] or scans


def _is_scan(summary: Summary) -> bool:
    return summary.task == VULN_REMEDIATION.name and summary.remaining is not None


def read_sound(event: Event, shape: type[Data]) -> tuple[datetime, Data] | None:
    """An event's time and data, or None if it is damaged."""
    try:
        time, data = datetime.fromisoformat(event.time), event.read(shape)
    except (BadInput, ValueError):
        return None
    return (time, data) if time.tzinfo and event.hash == event.expected_hash() else None


def records(ledger: Ledger) -> dict[str, Record]:
    found = defaultdict[str, Record](Record)
    for event in recent.of_kind(ledger, FIX):
        record = found[event.subject]
        if not (sound := read_sound(event, Summary)):
            record.damaged.append(event.seq)
            continue
        record.runs.append(Run(event.seq, *sound))
        if _is_scan(sound[1]):
            record.damaged = [seq for seq in record.damaged if seq > event.seq]
    for event in {event.subject: event for event in recent.of_kind(ledger, results.RESULT)}.values():
        task, _, subject = event.subject.partition(" ")
        record = found[subject]
        record.in_fleet = True
        if not (result := read_sound(event, results.StoredResult)):
            if not record.runs or record.runs[-1].event < event.seq:
                record.damaged.append(event.seq)
        elif result[1].status == "skipped" and task == VULN_REMEDIATION.name:
            record.passed_over = result[0], result[1].reason or "it was passed over"
    return found


class _Change(msgspec.Struct, rename={"old": "from", "new": "to"}):
    package: str
    old: str | None
    new: str | None
    file: str


class _Report(msgspec.Struct):
    fixed: list[Finding]
    remaining: list[Remaining]
    changes: list[_Change] = []
    unchecked: list[Unchecked] = []
    pull_requests: list[PullRequest] = []
    release_branches: list[ReleaseBranch] = []


class Reported(NamedTuple):
    finding: Finding
    ignored: str | None  # the reason of the ignore that covers it
    why: str | None  # what a run made of it, if it is on no branch


class Reports:
    """The reports of one repository's runs, each read from the store at most once."""

    def __init__(self, store: Store) -> None:
        self._store, self._read = store, dict[int, _Report | None]()

    def _of(self, run: Run) -> _Report | None:
        if run.event not in self._read:
            data = self._store.get(run.summary.report or "")
            try:
                self._read[run.event] = msgspec.json.decode(data, type=_Report) if data else None
            except msgspec.DecodeError:  # its findings then count as not listed, like those of one that is gone
                self._read[run.event] = None
        return self._read[run.event]

    def has(self, run: Run) -> bool:
        return self._of(run) is not None

    def gaps(self, run: Run) -> Iterator[Gap]:
        if run.summary.excluded:
            yield Gap("its last run left paths out")
        if run.summary.side_branch:
            yield Gap(run.summary.side_branch)
        if report := self._of(run):
            yield from unchecked_gaps(report.unchecked, {})
        else:
            yield Gap("the report of its last run is not in this machine's store, so its findings are only counted")

    def unchecked_packages(self, run: Run) -> Iterator[Gap]:
        """Those include what only an install shows, such as a package that the lockfile does not list."""
        report = self._of(run)
        return unchecked_gaps((entry for entry in report.unchecked if entry.package) if report else (), {})

    def findings(self, scans: Sequence[Run], earlier: Sequence[Reported] = ()) -> list[Reported]:
        """The findings in the commit of the last run. A file that a run did not read keeps what it had before."""
        if not scans:
            return list(earlier)
        if not (report := self._of(run := scans[-1])):
            return []
        found = list(_at_start(run.summary, report))
        unread = {entry.file for entry in report.unchecked if entry.package is None}
        if run.summary.excluded or any(entry.unreadable for entry in report.unchecked):
            read = {each.finding.file for each in found}
            before = self.findings(scans[-_MOST_REPORTS:-1], earlier)
            kept = (each for each in before if run.summary.excluded or each.finding.file in unread)
            found += [each for each in kept if each.finding.file not in read]
        return found

    def fixes(
        self, scans: Sequence[Run], noted: Mapping[FindingKey, Fix], branches: Branches | None
    ) -> tuple[dict[FindingKey, Fix], dict[FindingKey, datetime], dict[FindingKey, str]]:
        """Where each finding's fix waits, when a run made it, and why others have none.

        A run changes only what it worked on.
        """
        latest: list[tuple[Run, _Report]] = []
        for run in [run for run in reversed(scans) if not run.summary.dry_run][:_MOST_REPORTS]:
            if not (report := self._of(run)):
                break
            latest.append((run, report))
            if not (run.summary.excluded or any(each.reason == Reason.NOT_SELECTED for each in report.remaining)):
                break
        fixes, times, reasons = dict(noted), dict[FindingKey, datetime](), {}
        for run, report in reversed(latest):
            made = dict(_fixes_of(run.summary, report))
            times |= dict.fromkeys(made, run.time)
            ended = (pull.branch for pull in report.pull_requests if not _is_open(pull))
            rewritten = {*ended, *(fix.branch for fix in made.values() if fix.branch)}
            fixes = {key: fix for key, fix in fixes.items() if fix.branch not in rewritten}
            is_checked = branches and run.time < branches.seen_at
            fixes |= {key: fix for key, fix in made.items() if not (branches and is_checked and branches.lack(*fix))}
            for left, _, why in _at_start(run.summary, report):
                if why:
                    fixes.pop(key_of(left), None)
                    reasons[key_of(left)] = why
        return fixes, times, reasons


def key_of(finding: Finding | Proposed) -> FindingKey:
    return finding.package, finding.version, finding.id, finding.file


def _at_start(summary: Summary, report: _Report) -> Iterator[Reported]:
    """What a run fixed is in its commit still. What it left is reported at the version that its changes led to."""
    yield from (Reported(finding, None, WOULD_FIX if summary.dry_run else None) for finding in report.fixed)
    before = {(change.package, change.new, change.file): change.old for change in report.changes}
    for left in report.remaining:
        version = before.get((left.package, left.version, left.file)) or left.version
        is_ignored = left.reason == Reason.IGNORED and left.status != "affected"
        why = None if left.reason == Reason.NOT_SELECTED else left.reason
        yield Reported(
            msgspec.structs.replace(left.finding(), version=version), left.detail if is_ignored else None, why
        )


def _fixes_of(summary: Summary, report: _Report) -> Iterator[tuple[FindingKey, Fix]]:
    """A later pair wins. A patch is on no branch, and a release branch's fix does nothing for the default one."""
    only = None if report.pull_requests else summary.pull_request  # from a report without that list
    fix = Fix(summary.branch, only.url if only and _is_open(only) else None)
    if summary.fixed and any(fix):
        yield from ((key_of(finding), fix) for finding in report.fixed)
    releases = {each.name for each in report.release_branches}
    for pull in reversed(report.pull_requests):
        if _is_open(pull) and not pull.draft and pull.base not in releases:
            yield from ((key_of(each), Fix(pull.branch, pull.url)) for each in pull.findings)


def _is_open(pull: PullRequest) -> bool:
    return pull.action not in ("declined", "withdrawn")

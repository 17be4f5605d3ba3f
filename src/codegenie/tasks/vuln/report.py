"""The report of a run of `fix` for vulnerable packages. Its fields are the JSON output."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from codegenie.advisories.exploits import cves_among
from codegenie.advisories.records import Severity
from codegenie.advisories.source import DataAge
from codegenie.ecosystems.model import Inventory, Method
from codegenie.errors import BadInput, Exit, OverBudget
from codegenie.repair.contract import Assistant
from codegenie.repair.learned import Lessons
from codegenie.repo.files import Unchecked
from codegenie.scan.findings import Finding, Remaining, Scan
from codegenie.scan.render import count, place_in_list, unchecked_lines
from codegenie.tasks.delivery import Delivery
from codegenie.tasks.report import INTERNAL, Blocker, Counts, Proof, Proposed, TaskReport
from codegenie.tasks.request import Request
from codegenie.tasks.vuln.history import finding_key, is_urgent
from codegenie.tasks.vuln.moves import OutOfRangeChange, Reason
from codegenie.tasks.vuln.outcome import Change, CodeChange, Evidence, PackageUses, ProjectDone, ProjectStopped
from codegenie.tasks.vuln.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Report(TaskReport):
    LIVING: ClassVar = (Reason.NOT_REBUILT, Reason.OVERRIDE_ONLY, Reason.STILL_INSTALLED)  # though out of the lockfile

    advisories: Sequence[DataAge] = ()
    unchecked: Sequence[Unchecked] = ()
    changes: Sequence[Change] = ()
    offered: Sequence[Change] = ()
    uses: Sequence[PackageUses] = ()
    repairs: Sequence[CodeChange] = ()
    rebuilt: Sequence[str] = ()  # the committed build output that was made again
    fixed: Sequence[Finding] = ()
    remaining: Sequence[Remaining] = ()
    evidence: Sequence[Evidence] = ()
    fail_on: Severity = Severity.LOW
    production_only: bool = False
    scan: Scan | None = field(default=None, metadata=INTERNAL)  # of the untouched commit, like `inventories`
    inventories: Sequence[Inventory] = field(default=(), metadata=INTERNAL)
    out_of_range: Sequence[OutOfRangeChange] = field(default=(), metadata=INTERNAL)
    runtime_notes: Sequence[str] = field(default=(), metadata=INTERNAL)  # these are among the warnings
    offered_because: Sequence[Remaining] = field(default=(), metadata=INTERNAL)  # why its pull request is a draft

    @property
    def left(self) -> list[Remaining]:
        """The remaining findings that the user has not set aside."""
        return _left(self.remaining)

    @property
    def addressed(self) -> list[Finding]:
        """The findings that the changes take out of the lockfiles. Some may live on in a bundle, or for consumers."""
        return [*self.fixed, *(finding for finding in self.remaining if finding.reason in self.LIVING)]

    @property
    def worst_first(self) -> list[Finding]:
        """The findings that it addresses: the urgent ones, and then those in production."""
        return sorted(self.addressed, key=lambda finding: (not is_urgent(finding), place_in_list(finding)))

    @property
    def packages_changed(self) -> int:
        return len({(change.file, change.package) for change in self.changes})

    @property
    def found_no_project(self) -> bool:
        return not self.inventories

    def leaves_out(self, finding: Remaining) -> bool:
        """Whether --production-only keeps the finding out of the output."""
        return self.production_only and finding.dev_only and finding.reason == Reason.NOT_SELECTED

    def counts(self) -> Counts:
        ignored = [finding for finding in self.remaining if finding.reason == Reason.IGNORED]
        left = len(self.left)
        return Counts(len(self.fixed), left, len(self.remaining) - left, len(ignored), len(self.unchecked))

    def first_problem(self) -> str | None:
        unreadable = [entry for entry in self.unchecked if entry.unreadable]
        return super().first_problem() or next(unchecked_lines(unreadable), None)

    def title(self) -> str:
        findings = self.worst_first
        if not findings:
            return super().title()
        names = list(dict.fromkeys(finding.package for finding in findings))
        packages = ", ".join(names) if len(names) <= 3 else f"{', '.join(names[:2])} and {len(names) - 2} more packages"
        ids = {next(iter(cves_among(finding.names)), finding.id) for finding in findings}
        what = ids.pop() if len(ids) == 1 else count(len(findings), "finding")
        raised = {change.old.name for change in self.out_of_range}
        moved = {(change.package, change.new) for change in self.changes if change.package in raised and change.new}
        if len(moved) != 1 or any(change.method == Method.LOCK for change in self.changes):
            return f"Fix {what} in {packages} ({_worst(findings)})"
        name, version = moved.pop()
        within = "" if names == [name] else f" in {packages}"
        return f"Upgrade {name} to {version} to fix {what}{within} ({_worst(findings)})"

    def keys(self) -> set[str]:
        return set(map(finding_key, self.addressed))

    def findings_with(self, keys: Collection[str]) -> tuple[Proposed, ...]:
        found = (f for f in (self.scan.findings if self.scan else ()) if finding_key(f) in keys)
        return tuple(dict.fromkeys(Proposed(f.package, f.version, f.id, f.file) for f in found))

    def without_fixes(self, keys: set[str], why: str, at_limit: bool = False) -> Self:
        reason = Reason.PULL_REQUEST_LIMIT if at_limit else Reason.NOT_PUSHED
        lost = [Remaining.of(finding, reason, why) for finding in self.fixed if finding_key(finding) in keys]
        kept = [finding for finding in self.fixed if finding_key(finding) not in keys]
        failing = any(finding.reaches(self.fail_on) for finding in lost)
        code = max(self.exit_code, Exit.SOMETHING_LEFT if failing else Exit.DONE)
        commits = self.commits if kept or not lost else []
        return replace(self, fixed=kept, remaining=[*self.remaining, *lost], exit_code=code, commits=commits)

    def as_split(self, parts: Sequence[Self], lost: set[str]) -> Self:
        """What a pull request that was left as it is fixes has no part, so its changes are the whole solution's."""
        elsewhere = lost.union(*(part.keys() for part in parts))
        others = {finding.package for finding in self.fixed if finding_key(finding) not in elsewhere}
        changes = [change for part in parts for change in part.changes]
        changes += [change for change in self.changes if change.package in others]
        repairs = [repair for repair in self.repairs if any(repair.package == c.package for c in changes)]
        report = replace(self, changes=list(dict.fromkeys(changes)), repairs=repairs)
        if any(part.proof == "untested" for part in parts):
            return replace(report, proof="untested", exit_code=max(self.exit_code, Exit.SOMETHING_LEFT))
        return report

    def recipes(self) -> set[str]:
        return {repair.maker for repair in self.repairs if repair.made_by == "recipe"}


def build_report(
    request: Request,
    survey: Survey,
    outcomes: Sequence[ProjectDone | ProjectStopped],
    delivery: Delivery,
    assistant: Assistant | None,
) -> Report:
    done = [outcome for outcome in outcomes if isinstance(outcome, ProjectDone)]
    stopped = [outcome for outcome in outcomes if isinstance(outcome, ProjectStopped)]
    changes = [change for project in done for change in project.changes]
    fixed = [finding for project in done for finding in project.findings.fixed]
    remaining = _remaining(survey, outcomes)
    checked = {entry for project in done for entry in project.findings.checked}
    unchecked = [entry for entry in survey.scan.unchecked if entry not in checked]
    unchecked += [entry for project in done for entry in project.findings.unchecked]
    blockers = [
        *(Blocker(ban.file, ban.line, ban.forbids(request.options.task)) for ban in survey.forbidden_by),
        *(Blocker(project.inventory.file, None, project.reason) for project in stopped),
        *delivery.blockers,
    ]

    warnings = [*survey.warnings, *(warning for project in done for warning in project.warnings), *delivery.warnings]
    if assistant:
        warnings += assistant.warnings
    scan = survey.scan
    if (fixed or remaining) and not request.options.no_imports:
        from codegenie.context.usage import Usage

        usage = Usage(request.repo.folder)  # gathering forks, so no thread may be running by now
        after = {project.inventory.file: project.findings.inventory for project in done}
        scan = usage.annotated_scan(scan, survey.inventories)
        fixed = usage.annotated(fixed, survey.inventories)
        remaining = usage.annotated(remaining, [after.get(each.file, each) for each in survey.inventories])
        warnings += usage.warnings

    codes = [delivery.exit_code, *(project.exit_code for project in stopped)]
    failing = any(finding.reaches(request.options.fail_on) for finding in _left(remaining))
    is_unproved = any(p.evidence.still_failing or (p.changes and p.evidence.proof == "untested") for p in done)
    is_unproved |= any(c.by_uses for c in changes) or any(repair.not_run for p in done for repair in p.repairs)
    if failing or unchecked or blockers or is_unproved:
        codes.append(Exit.SOMETHING_LEFT)
    if any(entry.unreadable for entry in unchecked):
        codes.append(Exit.BAD_INPUT)
    if assistant and isinstance(assistant.halted, OverBudget | BadInput):
        codes.append(assistant.halted.exit_code)

    return Report(
        commit=request.repo.commit,
        sandbox=request.options.sandbox,
        dry_run=request.options.dry_run,
        fail_on=request.options.fail_on,
        production_only=request.options.production_only,
        advisories=scan.advisories,
        scan=scan,
        inventories=survey.inventories,
        offered=[change for project in done for change in project.findings.offered],
        **fields_of(done, delivery),
        fixed=fixed,
        remaining=remaining,
        unchecked=unchecked,
        blockers=blockers,
        warnings=[*warnings, *request.learned.warnings],
        exit_code=max(codes),
        lessons=Lessons(
            [episode for project in done for episode in project.lessons.episodes],
            [example for project in done for example in project.lessons.examples],
        ),
    )


def fields_of(done: Sequence[ProjectDone], delivery: Delivery) -> dict[str, Any]:
    """The fields of a report that tell what was changed and how it was proved."""
    return {
        "changes": [change for project in done for change in project.changes],
        "out_of_range": [change for project in done for change in project.out_of_range],
        "uses": [uses for project in done for uses in project.uses],
        "repairs": [repair for project in done for repair in project.repairs],
        "rebuilt": [file for project in done for file in project.rebuilt],
        "runtime_notes": [note for project in done for note in project.runtime_notes],
        "evidence": [project.evidence for project in done],
        "proof": _proof(done),
        "branch": delivery.branch,
        "patch": delivery.patch,
        "commits": delivery.commits,
        "revisions": delivery.revisions,
        "written": delivery.written,
        "owners": delivery.owners,
    }


def _worst(findings: Sequence[Finding]) -> str:
    rated = [finding.severity for finding in findings if finding.severity != Severity.UNKNOWN]
    if not rated:
        return "unknown severity"
    worst = max(rated, key=list(Severity).index)
    text = worst if worst == Severity.CRITICAL or len(rated) == len(findings) else f"{worst} or unknown"
    return f"{text}, known exploited" if any(finding.known_exploited for finding in findings) else text


def _remaining(survey: Survey, outcomes: Sequence[ProjectDone | ProjectStopped]) -> list[Remaining]:
    """A project's rescan replaces what was known of its files before, also of a file that two projects include."""
    remaining = list(survey.set_aside)
    for outcome in outcomes:
        if isinstance(outcome, ProjectDone):
            remaining = [finding for finding in remaining if finding.file not in outcome.inventory.lockfiles]
            remaining += outcome.findings.remaining
        else:
            detail = "The project could not be installed and checked before any change; `blockers` says why."
            remaining += [Remaining.of(f, Reason.BASELINE_FAILS, detail) for f in survey.selected_in(outcome.inventory)]
    return remaining


def _left(remaining: Sequence[Remaining]) -> list[Remaining]:
    return [finding for finding in remaining if finding.reason not in (Reason.IGNORED, Reason.NOT_SELECTED)]


def _proof(projects: Sequence[ProjectDone]) -> Proof:
    """The run is tested if every changed project is or, where none was changed, every project.

    Examples and documentation with no tests of their own do not count beside a project that has some.
    """
    relevant = [project for project in projects if project.changes] or projects
    relevant = [project for project in relevant if not project.is_side_project_without_tests] or relevant
    return "tested" if relevant and all(project.evidence.proof == "tested" for project in relevant) else "untested"

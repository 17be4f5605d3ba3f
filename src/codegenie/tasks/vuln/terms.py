"""The terms on which a project is opened again when it cannot be tested as it was committed.

A lockfile that its manager rejects is mended, one whose manifest an earlier project has changed is brought in step,
and packages that no file pins are taken as of the commit's date.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from msgspec import structs

from codegenie.ecosystems.model import Inventory, Pin, Refused
from codegenie.ecosystems.project import Mend, Project, Tree
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.gates import Candidate, Gates
from codegenie.proof.trial import INSTALL, Failure, Trial
from codegenie.repo.handoff import Revision
from codegenie.repo.repository import Repo
from codegenie.scan.findings import Finding
from codegenie.secrets.redact import redact
from codegenie.tasks.vuln import lockdiff
from codegenie.tasks.vuln.outcome import Change, ProjectDone
from codegenie.tasks.vuln.policy import ReleaseRules


@dataclass(frozen=True)
class Terms:
    earlier: Mapping[str, bytes] = field(default_factory=dict)  # what projects that share its files have changed
    followed: frozenset[Pin] = frozenset()  # the versions that those changes have brought into this project
    mend: Mend | None = None
    complaint: str = ""  # the manager's message, which the mend answers
    unpinned_as_of: datetime | None = None
    may_date: bool = True  # the commit's date has not been tried yet
    runtime: str | None = None  # the later series to test on, which the fixes need

    @property
    def files(self) -> dict[str, bytes]:
        """The files that differ from the commit's."""
        return {**self.earlier, **(self.mend.files if self.mend else {})}

    @property
    def must_catch_up(self) -> bool:
        return bool(self.earlier) and self.mend is None


class TryAgain(Exception):
    """The project is to be opened again, in a new sandbox."""

    def __init__(self, terms: Terms, why: str) -> None:
        super().__init__(why)
        self.terms = terms


class CannotFollow(Exception):
    """A project fails with the changes that an earlier one made to the files that they share."""


def settled_baseline(terms: Terms, project: Project, rules: ReleaseRules, repo: Repo, gates: Gates) -> Trial:
    """Runs the baseline. Raises TryAgain if it is no ground for a proof, and other terms may give one."""
    trial = gates.with_earlier_changes(gates.try_untouched(), terms.followed)
    failing = (result.problem for result in trial.results.values() if result.problem and not result.stopped)
    if (failure := next(iter([*trial.failures, *failing]), None)) and not gates.verdict(trial).may_be_tested:
        _look_for_terms(failure, terms, project, rules, repo)
    return trial


def _look_for_terms(failure: Failure, terms: Terms, project: Project, rules: ReleaseRules, repo: Repo) -> None:
    file = rules.original.file
    if failure.gate == INSTALL and terms.mend is None and (mend := _mend(project, failure.lines, rules)):
        way = "mending it" if mend.files else f"installing it with `{mend.install}`"
        raise TryAgain(replace(terms, mend=mend, complaint=str(failure)), f"{file} does not install as it is; {way}")
    if failure.gate == INSTALL and terms.complaint and terms.mend and terms.mend.files and not terms.earlier:
        raise TryAgain(replace(terms, mend=Mend(), complaint=""), f"That does not help; leaving {file} as it is")
    if terms.may_date and any(package.unpinned for package in rules.original.packages.values()):
        date = repo.committed_at()
        why = f"{file} fails with today's releases; trying those of {date:%Y-%m-%d}"
        raise TryAgain(replace(terms, unpinned_as_of=date, may_date=False), why)
    if terms.unpinned_as_of and failure.gate == INSTALL:
        raise TryAgain(replace(terms, unpinned_as_of=None), "Those do not install; going back to today's releases")


def _mend(project: Project, complaint: str, rules: ReleaseRules) -> Mend | None:
    try:
        return project.mend(complaint, rules.follower)
    except Refused:  # the install's own failure is the one to report
        return None


def catch_up(terms: Terms, project: Project, rules: ReleaseRules, gates: Gates) -> Terms:
    """Brings the lockfile in step with the earlier changes, and proves that against the untouched commit."""
    try:
        gates.try_untouched()
        mend = project.mend("", rules.follower) or Mend()
    except Refused as error:
        raise CannotFollow(failing_lines(str(error))) from error
    tree = Tree({**project.resolver.original_files, **mend.files}, rules.original)
    sources = {name: data for name, data in terms.earlier.items() if name not in tree.files}
    candidate = Candidate(tree, sources)
    if not (trial := gates.retry(candidate, gates.trial(candidate))).ok:
        raise CannotFollow(str(trial.failures[0]))
    return replace(terms, mend=mend)


def as_committed(done: ProjectDone, terms: Terms, committed: Inventory, findings: list[Finding]) -> ProjectDone:
    """The outcome, told from the commit and its `findings`: the mend is its first commit, and a note says why."""
    done = replace(done, warnings=[*_notes(committed.file, terms), *done.warnings])
    if done.parts:
        parts = {name: part and as_committed(part, terms, committed, findings) for name, part in done.parts.items()}
        done = replace(done, parts=parts)
    if not terms.files:
        return done
    made = {(change.package, change.new): change for change in done.changes}
    changes = []
    for name, old, new in lockdiff.version_changes(committed, done.findings.inventory):
        later = made.get((name, new))
        changes.append(
            structs.replace(later, old=old) if later else Change(name, old, new, "mend", None, committed.file)
        )
    left = {(finding.package, finding.id) for finding in done.findings.remaining}
    gone = [f for f in findings if f.pin not in done.inventory.copies and (f.package, f.id) not in left]
    fixed = [f for f in findings if f in gone or any((f.pin, f.id) == (g.pin, g.id) for g in done.findings.fixed)]
    revisions = list(done.revisions)
    if terms.mend and (files := terms.mend.files) and (revisions or changes or terms.earlier or committed.unmet):
        later_commits = (Revision(revision.message, {**files, **revision.files}) for revision in revisions)
        revisions = [Revision(redact(_message(committed.file, terms)), files), *later_commits]
    checked = [entry for entry in committed.unchecked if revisions and entry not in done.inventory.unchecked]
    unchecked = [entry for entry in done.inventory.unchecked if entry not in committed.unchecked]
    rescan = replace(done.findings, fixed=fixed, checked=checked, unchecked=[*unchecked, *done.findings.unchecked])
    return replace(done, inventory=committed, changes=changes, findings=rescan, revisions=revisions)


def _message(file: str, terms: Terms) -> str:
    if terms.complaint:
        return f"Mend {file} so that it installs\n\n{terms.complaint}"
    return f"Bring {file} in step\n\nIt covers files that the commits before this one have changed."


def _notes(file: str, terms: Terms) -> list[str]:
    notes = []
    if terms.mend and terms.complaint:
        ways = ["is mended in a commit of its own"] if terms.mend.files else []
        ways += [f"was installed with `{terms.mend.install}`"] if terms.mend.install else []
        notes.append(f"{file}: it does not install as committed, so it {' and '.join(ways)}. {terms.complaint}")
    if terms.unpinned_as_of:
        notes.append(
            f"{file}: the untouched commit fails with today's releases, so the tests had its unpinned packages as of "
            f"{terms.unpinned_as_of:%Y-%m-%d}, the commit's date. The findings are those of a fresh install."
        )
    return notes

"""A fix report as the state of a repository, for the standard formats."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.discover import discover
from codegenie.repo.files import Changed, Commit
from codegenie.sandbox.host import git
from codegenie.scan.formats.results import Fixed, Results
from codegenie.scan.render import left_out_line
from codegenie.tasks.request import Request
from codegenie.tasks.vuln.moves import Reason
from codegenie.tasks.vuln.report import Report


def results(report: Report, request: Request, foresee: bool) -> Results:
    """Describes the branch or the patched commit. With neither, it describes the untouched commit, with nothing fixed.

    With `foresee`, a dry run describes what it would have made.
    """
    scan, before, repo = report.scan, list(report.inventories), request.repo
    assert scan
    untouched = replace(
        Results.of(scan.judged(report.fail_on, report.production_only), before, repo.folder.name, request.now),
        unchecked=list(report.unchecked),
        warnings=[*map(str, report.blockers), *report.warnings],
        exit_code=report.exit_code,
        revision={"commit": repo.commit},
    )
    if report.branch:
        revision = {"commit": git(repo.top, "rev-parse", f"refs/heads/{report.branch}").text}
        state = f"the branch {report.branch}"
    elif report.patch:
        revision = {"commit": repo.commit, "patch": _digest(Path(report.patch))}
        state = f"{repo.commit[:10]} with the patch applied"
    elif report.changes and not (foresee and report.dry_run):
        return replace(
            untouched, notes=["No branch or patch was made: this is the untouched commit.", *untouched.notes]
        )
    else:
        revision = {"commit": repo.commit}
        state = "what a dry run would have left" if report.changes else "the untouched commit"
    scanned = {inventory.file for inventory in before}
    changed = Changed(Commit(repo.folder, repo.commit), report.written)
    lookups = Lookups(repo.folder, request.user.sandbox, fresh_since=request.now)
    after = discover(changed, request.config.exclude, lookups)[0] if report.written else before
    return replace(
        untouched,
        inventories=[inventory for inventory in after if inventory.file in scanned],
        open=[f for f in report.remaining if f.reason != Reason.IGNORED and not report.leaves_out(f)],
        ignored=[finding for finding in report.remaining if finding.reason == Reason.IGNORED],
        fixed=list(_fixed(report, state)) if report.branch or report.patch else [],
        notes=[
            f"This describes {state}.",
            *left_out_line(sum(map(report.leaves_out, report.remaining))),
            *(f"Data: {age}." for age in report.advisories),
        ],
        revision=revision,
    )


def _digest(patch: Path) -> str:
    """The patch may have gone to a pipe, which cannot be read back."""
    return hashlib.sha256(patch.read_bytes()).hexdigest() if patch.is_file() else "applied"


def _fixed(report: Report, state: str) -> Iterator[Fixed]:
    proofs = {e.file: e.proof if e.installed else "untested: only the lockfile was rescanned" for e in report.evidence}
    projects = {file: i.file for i in report.inventories if i.file in proofs for file in i.lockfiles}
    successors = defaultdict(set)
    for change in report.changes:
        if change.new:
            successors[projects.get(change.file), change.package, change.old].add(change.new)
    for finding in report.fixed:
        project = projects[finding.file]
        versions = sorted(successors[project, finding.package, finding.version])
        fate = f"is replaced by {' and '.join(versions)}" if versions else "is removed"
        yield Fixed(finding, versions, f"In {state}, {finding.pin} {fate}. The change is {proofs[project]}.")

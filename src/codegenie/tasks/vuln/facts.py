"""Adds to a report what the repository's facts say: who imports each package, and who owns each changed file."""

from collections.abc import Iterator, Sequence

from codegenie.change.repo import Repo
from codegenie.context import policy
from codegenie.context.policy import Ban
from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Inventory
from codegenie.errors import BadInput
from codegenie.tasks.vuln.report import Owned, Report


def add_imports(report: Report, repo: Repo) -> None:
    """Gathering forks, so no thread may be running."""
    trees = report.trees
    if not (report.fixed or report.remaining):
        return
    from codegenie.context.usage import Usage

    assert trees.scan
    usage = Usage(repo.folder)
    trees.scan = usage.annotated_scan(trees.scan, trees.before)
    report.fixed = usage.annotated(report.fixed, trees.before)
    report.remaining = usage.annotated(report.remaining, [trees.after.get(i.file, i) for i in trees.before])
    report.warnings += usage.warnings


def add_owners(report: Report, repo: Repo, whole: Files) -> None:
    if not report.trees.written:
        return
    try:
        owners_of, warnings = policy.owners(whole)
    except BadInput as error:
        report.owners = None
        report.warnings.append(f"The owners are not known, since CODEOWNERS cannot be read: {error}.")
        return
    report.warnings += warnings
    if owners_of:
        report.owners = [Owned(file, owners_of(repo.path(file))) for file in sorted(report.trees.written)]


def idle(bans: Sequence[Ban], inventories: Sequence[Inventory]) -> Iterator[str]:
    """A misspelt name would otherwise protect nothing in silence. A file above PATH speaks for other folders too."""
    for ban in bans:
        if not (ban.total or ban.file.startswith("../") or any(map(ban.held, inventories))):
            subject = f"{ban.file}:{ban.line}: the exception {ban.id}"
            yield f"{subject} covers no locked package; check its paths and packages."

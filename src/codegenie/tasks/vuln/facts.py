"""Adds to a report what the repository's facts say: who imports each package, and which exceptions protect nothing."""

from collections.abc import Iterator, Sequence

from codegenie.context.policy import Ban
from codegenie.ecosystems.model import Inventory
from codegenie.repo.repository import Repo
from codegenie.tasks.vuln.report import Report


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


def idle(bans: Sequence[Ban], inventories: Sequence[Inventory]) -> Iterator[str]:
    """A misspelt name would otherwise protect nothing in silence. A file above PATH speaks for other folders too."""
    for ban in bans:
        if not (ban.total or ban.file.startswith("../") or any(map(ban.held, inventories))):
            subject = f"{ban.file}:{ban.line}: the exception {ban.id}"
            yield f"{subject} covers no locked package; check its paths and packages."

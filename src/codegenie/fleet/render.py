"""A portfolio as text and as Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence

from codegenie.advisories.exploits import label_of
from codegenie.context.task_classes import NOUNS
from codegenie.fleet.portfolio import FleetSummary, RepoRow
from codegenie.fleet.state import State
from codegenie.scan.markdown import escape, paragraph, table
from codegenie.scan.render import columns, count, exploitation, repositories
from codegenie.secrets.redact import short

_MOST = 15

_Table = tuple[str, Sequence[str], list[Sequence[str]]]


def progress_line(row: RepoRow) -> str:
    parts = [row.status, row.state] if row.state != row.status else [row.status]
    line = f"{row.repo}: {', '.join(parts)}"
    if row.fixed is not None:
        fixed, would_fix, left = row.counts()
        line += f"; would fix {would_fix}, {left} left" if row.dry_run else f"; {fixed} fixed, {left} left"
    if row.pushed:
        line += f"; pushed {row.pushed.branch}"
    return f"{line} ({short(row.reason, 120)})" if row.reason else line


def text(summary: FleetSummary) -> str:
    lines = []
    for title, header, rows in _tables(summary):
        lines += [title, *columns([header, *rows]), ""]
    if problems := _problems(summary):
        lines += ["Stopped", *("  " + problem.replace("\n", "\n    ") for problem in problems), ""]
    return "\n".join([*lines, *_totals(summary)])


def markdown(summary: FleetSummary) -> str:
    lines = ["# Portfolio", "", *(f"- {escape(line)}" for line in _totals(summary)), ""]
    for title, header, rows in _tables(summary):
        lines += [f"## {title}", "", *table(header, rows), ""]
    if problems := _problems(summary):
        lines += ["## Stopped", "", *(line for problem in problems for line in paragraph(problem))]
    return "\n".join(lines).rstrip()


def digest(summary: FleetSummary) -> Iterator[str]:
    """What fits a message in a chat: the totals, and who needs a person."""
    yield from _totals(summary)
    rows = [row for row in summary.repos if row.needs_a_person]
    for row in rows[:_MOST]:
        yield " ".join([f"- {progress_line(row)}", *(pull.url for pull in row.pull_requests)])
    if len(rows) > _MOST:
        yield f"- and {len(rows) - _MOST:,} more"


def _tables(summary: FleetSummary) -> Iterator[_Table]:
    if summary.repos:
        yield _by_repository(summary)
    if summary.passed_over:
        yield "Passed over", ("Repository", "Why"), [(each.repo, each.reason) for each in summary.passed_over]
    if any(len(row.pull_requests) > 1 for row in summary.repos):
        pulls = (pull for row in summary.repos for pull in row.pull_requests)
        rows: list[Sequence[str]] = [(p.action + (", draft" if p.draft else ""), p.url, p.title) for p in pulls]
        yield "Pull requests", ("Action", "Address", "Title"), rows
    elif pushed := [row.pushed for row in summary.repos if row.pushed]:
        yield "Pushed", ("To", "Branch", "Commit"), [(each.url, each.branch, each.commit[:10]) for each in pushed]
    if summary.advisories:
        yield _by_advisory(summary)
    if blocked := summary.blocked[:_MOST]:
        yield (
            "Blocked upgrades" + _cut_note(len(summary.blocked)),
            ("Package", "Repositories", "With nothing else left", "Why"),
            [(b.package, str(len(b.repos)), str(b.clears), ", ".join(b.reasons)) for b in blocked],
        )


def _by_repository(summary: FleetSummary) -> _Table:
    header = ("State", *_count_columns(summary, "Fixed", "Would fix", "Left"), "Repository", "")
    rows: list[Sequence[str]] = [
        (row.state, *_count_columns(summary, *row.counts()), row.repo, "; ".join(_notes(row))) for row in summary.repos
    ]
    return "By repository", header, rows


def _by_advisory(summary: FleetSummary) -> _Table:
    header = ("Advisory", "Severity", "Package", *_count_columns(summary, "Fixed in", "Would fix in", "Left in"))
    rows: list[Sequence[str]] = []
    for advisory in summary.advisories[:_MOST]:
        counts = [str(len(repos)) for repos in (*summary.fixed_and_would_fix(advisory), advisory.all_left_in)]
        risk = ", ".join([advisory.severity, *exploitation(advisory.known_exploited, advisory.epss)])
        rows.append(
            (label_of(advisory.id, advisory.aliases), risk, advisory.package, *_count_columns(summary, *counts))
        )
    return "By advisory" + _cut_note(len(summary.advisories)), header, rows


def _count_columns(summary: FleetSummary, fixed: str, would_fix: str, left: str) -> Sequence[str]:
    """The columns of counts, without any that nothing in this run could fill."""
    if summary.dry_run:
        return would_fix, left
    return (fixed, would_fix, left) if any(row.dry_run for row in summary.repos) else (fixed, left)


def _cut_note(number: int) -> str:
    return f" (the first {_MOST} of {number:,}; --format json has all)" if number > _MOST else ""


def _notes(row: RepoRow) -> Iterator[str]:
    if len(row.pull_requests) > 1:
        yield count(len(row.pull_requests), "pull request")
    elif row.pull_request:
        yield f"{row.pull_request.action} {row.pull_request.url}"
    elif row.branch:
        yield row.branch
    if row.proof == "untested":
        yield "UNTESTED"
    yield from row.remarks()
    if row.status == "skipped" and row.reason:
        yield row.reason


def _problems(summary: FleetSummary) -> list[str]:
    return [f"{row.repo}: {row.reason}" for row in summary.repos if row.reason and row.status != "skipped"]


def _totals(summary: FleetSummary) -> Iterator[str]:
    rows, statuses = summary.repos, Counter(row.status for row in summary.repos)
    done, skipped, failed = statuses["done"], statuses["skipped"], statuses["failed"]
    yield f"{repositories(len(rows))}: {done} done, {skipped} skipped, {failed} failed."
    if any(row.fixed is not None for row in rows):
        yield _outcome(summary)
    if busy := sum(row.needs_a_person for row in rows):
        yield f"A person is needed in {repositories(busy)}."
    if waiting := sum(row.waiting or 0 for row in rows):
        yield f"Nothing can be done about {count(waiting, 'finding')} until a fixed release is out and old enough."
    if unknown := sum(row.fixed is None for row in rows):
        yield f"Nothing is known of {repositories(unknown)}."
    if partly := sum(row.fixed is not None and not row.is_all_known for row in rows):
        yield f"Not everything was checked in {repositories(partly)}."
    if filtered := sum(row.state == State.FILTERED for row in rows):
        yield f"Only what was selected was worked on in {repositories(filtered)}."
    if summary.passed_over:
        yield f"Passed over {repositories(len(summary.passed_over))}."
    yield from summary.warnings
    if pushed := sum(row.pushed is not None for row in rows):
        yield f"Pushed a branch to {repositories(pushed)}."
    if unpushed := sum(row.needs_push for row in rows):
        yield (
            f"Nothing was pushed, so this was a dry run for {repositories(unpushed)} listed by URL. "
            "Add --push to push the branches, or --open-pr to propose them too."
        )
    if any(row.really_fixed for row in rows):
        yield "A fix is on its branch until a person merges it."


def _outcome(summary: FleetSummary) -> str:
    rows, noun = summary.repos, NOUNS[summary.task]
    fixed, would_fix = sum(row.really_fixed for row in rows), sum(row.would_fix for row in rows)
    if summary.dry_run:
        line = f"Would fix {count(would_fix, noun)}"
    elif would_fix:
        line = f"Fixed {count(fixed, noun)}, and would fix {would_fix:,} more"
    else:
        line = f"Fixed {count(fixed, noun)}"
    line += f"; {sum(row.all_left for row in rows):,} left"
    if not_selected := sum(row.not_selected or 0 for row in rows):
        line += f", of which {not_selected:,} not selected"
    return f"{line}."

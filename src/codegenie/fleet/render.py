"""A portfolio as text and as Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence

from codegenie.fleet.portfolio import Row, Summary
from codegenie.redact import short
from codegenie.scan.markdown import escape, paragraph, table
from codegenie.scan.render import columns, count
from codegenie.tasks import TASKS

_MOST = 15


def repositories(number: int) -> str:
    return f"{number:,} {'repository' if number == 1 else 'repositories'}"


def ending(row: Row) -> str:
    found = f", {row.fixed} fixed, {row.left} left" if row.fixed is not None else ""
    return f"{row.repo}: {row.status}{found}" + f" ({short(row.reason or '', 120)})" * bool(row.reason)


def text(summary: Summary) -> str:
    lines = []
    for title, header, rows in _tables(summary):
        lines += [title, *columns([header, *rows]), ""]
    if problems := _problems(summary):
        lines += ["Stopped", *("  " + problem.replace("\n", "\n    ") for problem in problems), ""]
    return "\n".join([*lines, *totals(summary)])


def markdown(summary: Summary) -> str:
    lines = ["# Portfolio", "", *(f"- {escape(line)}" for line in totals(summary)), ""]
    for title, header, rows in _tables(summary):
        lines += [f"## {title}", "", *table(header, rows), ""]
    if problems := _problems(summary):
        lines += ["## Stopped", "", *(line for problem in problems for line in paragraph(problem))]
    return "\n".join(lines).rstrip()


def _tables(summary: Summary) -> Iterator[tuple[str, Sequence[str], list[Sequence[str]]]]:
    yield "By repository", ("Status", "Fixed", "Left", "Repository", ""), list(map(_row, summary.repos))
    if advisories := summary.advisories[:_MOST]:
        yield (
            "By advisory" + _first(len(summary.advisories)),
            ("Advisory", "Severity", "Package", "Fixed in", "Left in"),
            [(a.id, a.severity, a.package, str(len(a.fixed_in)), str(len(a.left_in))) for a in advisories],
        )
    if blocked := summary.blocked[:_MOST]:
        yield (
            "Blocked upgrades" + _first(len(summary.blocked)),
            ("Package", "Repositories", "With nothing else left", "Why"),
            [(b.package, str(len(b.repos)), str(b.clears), ", ".join(b.reasons)) for b in blocked],
        )


def _first(number: int) -> str:
    return f" (the first {_MOST} of {number:,}; --format json has all)" * (number > _MOST)


def _row(row: Row) -> Sequence[str]:
    numbers = ("?" if number is None else str(number) for number in (row.fixed, row.left))
    return row.status, *numbers, row.repo, "; ".join(notes(row))


def notes(row: Row) -> Iterator[str]:
    if row.pull_request:
        yield f"{row.pull_request.action} {row.pull_request.url}"
    elif row.branch:
        yield row.branch
    if row.proof == "untested":
        yield "UNTESTED"
    if row.unchecked:
        yield f"{row.unchecked} not checked"
    if row.status == "skipped" and row.reason:
        yield row.reason


def _problems(summary: Summary) -> list[str]:
    return [f"{row.repo}: {row.reason}" for row in summary.repos if row.reason and row.status != "skipped"]


def totals(summary: Summary) -> Iterator[str]:
    rows, states = summary.repos, Counter(row.status for row in summary.repos)
    yield f"{repositories(len(rows))}: {states['done']} done, {states['skipped']} skipped, {states['failed']} failed."
    fixed, left = sum(row.fixed or 0 for row in rows), sum(row.left or 0 for row in rows)
    noun = "finding" if summary.task == next(iter(TASKS)) else "image"
    if any(row.fixed is not None for row in rows):
        yield f"{'Would fix' if summary.dry_run else 'Fixed'} {count(fixed, noun)}; {left:,} left."
    if unknown := sum(row.fixed is None for row in rows):
        yield f"Nothing is known of {repositories(unknown)}."
    if fixed and not summary.dry_run:
        yield "A fix is on its branch until a person merges it."

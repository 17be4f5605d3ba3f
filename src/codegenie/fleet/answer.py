"""The answer of `fleet find` as text and as Markdown."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from codegenie.advisories.exploits import label_of
from codegenie.advisories.source import ago
from codegenie.fleet.find import Answer, RepoAnswer
from codegenie.fleet.found import Found
from codegenie.scan.markdown import escape, table
from codegenie.scan.render import columns, exploitation, one_line, repositories

_Table = tuple[str, Sequence[str], list[Sequence[str]]]


def text(answer: Answer) -> str:
    lines = []
    for title, header, rows in _tables(answer):
        lines += [title, *columns([header, *rows]), ""]
    return "\n".join([*lines, *_totals(answer)])


def markdown(answer: Answer) -> str:
    lines = [f"# Who has {escape(answer.query)}", "", *(f"- {escape(line)}" for line in _totals(answer)), ""]
    for title, header, rows in _tables(answer):
        lines += [f"## {title}", "", *table(header, rows), ""]
    return "\n".join(lines).rstrip()


def _tables(answer: Answer) -> Iterator[_Table]:
    flaws = {(f.id, f.package, f.fixed_in): f for repo in answer.repos + answer.ignored for f in repo.findings if f.id}
    if flaws:
        yield "Advisories", ("Advisory", "Severity", "Package", "Fixed in", ""), list(map(_flaw, flaws.values()))
    for title, repos, last in (
        ("Affected", answer.repos, "Fix, as of the last run"),
        ("Ignored", answer.ignored, "Why"),
    ):
        if repos:
            header = ("Repository", "Package", "Use", "Lockfile", "Via", last)
            yield title, header, [row for repo in repos for row in _copies(repo)]
    if answer.unknown:
        rows: list[Sequence[str]] = [
            (repo.repo, ago(repo.read_at) if repo.read_at else "never", one_line(line, 200))
            for repo in answer.unknown
            for line in (repo.reason or "").splitlines()[:3]
        ]
        yield "Could not be checked", ("Repository", "Read", "Why"), rows


def _flaw(found: Found) -> Sequence[str]:
    names = label_of(found.id or "", found.aliases)
    notes = [*exploitation(found.known_exploited, found.epss), one_line(found.summary, 72)]
    return names, found.severity or "", found.package, found.fixed_in or "none named", "; ".join(filter(None, notes))


def _copies(repo: RepoAnswer) -> Iterator[Sequence[str]]:
    for (file, package, version), group in groupby(repo.findings, lambda f: (f.file, f.package, f.version)):
        findings = list(group)
        notes = [f.pull_request or f.branch or (f.ignored and f"ignored: {f.ignored}") or "none open" for f in findings]
        use, path = "dev" if findings[0].dev else "production", findings[0].path
        via = " > ".join(path[1:-1]) or ("(direct)" if len(path) == 2 else "(no path)")
        yield repo.repo, f"{package} {version}", use, file, via, ", ".join(dict.fromkeys(notes))


def _totals(answer: Answer) -> Iterator[str]:
    shipping = sum(any(not f.dev and f.ignored is None for f in repo.findings) for repo in answer.repos)
    line = f"{answer.query} is in {len(answer.repos):,} of {repositories(answer.total)}"
    line += f", {shipping:,} in production" if answer.repos else ""
    line += f"; ignored in {len(answer.ignored):,} more" if answer.ignored else ""
    yield one_line(line + (f"; {len(answer.unknown):,} could not be checked." if answer.unknown else "."))
    yield from answer.warnings
    if answer.oldest:
        yield f"The oldest stored packages were read {ago(answer.oldest)}; `codegenie fleet scan` reads them again."
    yield from (f"Data: {age}." for age in (*answer.advisories, *answer.feeds))

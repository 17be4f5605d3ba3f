"""A scan as Markdown, and the escaping that keeps other people's text from becoming markup."""

import re
from collections.abc import Iterable, Iterator, Sequence

from codegenie.scan.findings import Scan
from codegenie.scan.render import described, imported, one_line, place_in_list, summary, unchecked_lines
from codegenie.secrets.redact import redact

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#!$@]|:(?=//)|(?<=www)\.|^[-+=]")
_COLUMNS = ("Severity", "Package", "Version", "Advisory", "Fixed in", "Use", "Via", "Imported", "Summary")


def markdown(scan: Scan) -> str:
    lines = ["# Vulnerable dependencies", "", *(f"- {escape(line)}" for line in summary(scan)), ""]
    for title, entries in (("Not checked", list(unchecked_lines(scan.unchecked))), ("Notes", scan.warnings)):
        if entries:
            lines += [f"## {title}", "", *(f"- {escape(entry)}" for entry in entries), ""]
    by_file: dict[str, list[Sequence[str]]] = {finding.file: [] for finding in scan.findings}
    for f in sorted(scan.findings, key=place_in_list):
        use, via = "dev" if f.dev else "production", one_line(" > ".join(f.path[1:-1]), 200)
        row = (f.severity, f.package, f.version, f.label, f.fixed_in or "", use, via, imported(f), described(f))
        by_file[f.file].append(row)
    for file, rows in by_file.items():
        lines += [f"## {escape(file)}", "", *table(_COLUMNS, rows), ""]
    if scan.ignored:
        ignored = ((f.package, f.version, f.label, f.file, f.detail) for f in scan.ignored)
        lines += ["## Ignored", "", *table(("Package", "Version", "Advisory", "File", "Reason"), ignored)]
    return "\n".join(lines).rstrip()


def escape(text: str) -> str:
    """Keeps text from packages and advisories from becoming links, HTML, mentions or table cells.

    The text is redacted first, since the redactor would not know a secret once it is escaped.
    """
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", one_line(redact(text), 5000))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield row(header)
    yield row(["---"] * len(header))
    yield from (row(map(escape, cells)) for cells in rows)


def row(cells: Iterable[str]) -> str:
    """The cells are Markdown already."""
    return f"| {' | '.join(cells)} |"


def paragraph(text: str) -> list[str]:
    """The first line as prose, and any log lines after it in a fence that they cannot close."""
    first, _, rest = redact(text).partition("\n")  # removing a control code can join two runs of backticks
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", rest))])
    return [escape(first), "", *([fence, rest, fence, ""] if rest else [])]

"""A scan as text for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from codegenie.advisories.records import Severity
from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.repo.files import Unchecked
from codegenie.scan.findings import Finding, Scan
from codegenie.secrets.redact import redact, short

_WITH_SYMBOLS = {ecosystem.name for ecosystem in ECOSYSTEMS if ecosystem.find_calls}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def repositories(number: int) -> str:
    return f"{number:,} {'repository' if number == 1 else 'repositories'}"


def one_line(text: str, width: int = 1000) -> str:
    return short(" ".join(text.split()), width)


def columns(rows: Iterable[Sequence[str]], indent: str = "  ") -> Iterator[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    for row in cells:
        yield (indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()


def heading(finding: Finding) -> str:
    return one_line(f"{finding.package} {finding.version} ({'dev' if finding.dev else 'production'})")


def fix_named(finding: Finding) -> str:
    return f"fixed in {finding.fixed_in}" if finding.fixed_in else "no fix named"


def exploitation(known_exploited: bool | None, epss: float | None) -> Iterator[str]:
    if known_exploited:
        yield "KNOWN EXPLOITED"
    if epss is not None:
        yield f"EPSS {epss:.1%}" if epss >= 0.001 else "EPSS <0.1%"


def described(finding: Finding, width: int = 1000) -> str:
    """What is known of attacks and of calls, and the advisory's summary."""
    parts = [*exploitation(finding.known_exploited, finding.epss), reached(finding)]
    return "; ".join(filter(None, [*parts, one_line(redact(finding.summary), width)]))


def reached(finding: Finding) -> str:
    """Empty for an ecosystem whose advisories name no symbols."""
    if finding.reached is None:
        return "reach unknown" if finding.ecosystem in _WITH_SYMBOLS else ""
    return f"REACHED from {one_line(finding.reached_by[0], 200)}" if finding.reached else "not reached"


def imported(finding: Finding) -> str:
    if not finding.imported:
        return "not known" if finding.imported is None else "no"
    shown = [f"{one_line(place.file, 200)}:{place.line}" for place in finding.imported_at[:3]]
    more = finding.import_count - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def left_out_line(number: int) -> Iterator[str]:
    if number:
        yield f"--production-only left out {count(number, 'dev finding')}."


def threshold_line(findings: Iterable[Finding], fail_on: Severity) -> Iterator[str]:
    if below := sum(not finding.reaches(fail_on) for finding in findings):
        yield f"The exit code does not count {count(below, 'finding')} below --fail-on {fail_on}."


def unchecked_lines(entries: Sequence[Unchecked]) -> Iterator[str]:
    for entry in entries:
        subject = "" if entry.reason.startswith(entry.file) else f"{entry.file}: "
        yield one_line(f"{subject}{entry.package + ': ' if entry.package else ''}{entry.reason}")


def text(scan: Scan) -> str:
    lines = []
    for file, in_file in groupby(scan.findings, key=lambda finding: finding.file):
        lines += [one_line(file), ""]
        packages = [list(group) for _, group in groupby(in_file, key=lambda finding: finding.pin)]
        for findings in sorted(packages, key=lambda group: min(map(place_in_list, group))):
            lines += [f"  {heading(findings[0])}", f"    via {one_line(' > '.join(findings[0].path))}"]
            lines.append(f"    imported: {imported(findings[0])}")
            by_urgency = sorted(findings, key=urgency)
            rows = ((f.severity.ljust(8), f.label, fix_named(f), described(f, 72)) for f in by_urgency)
            lines += [*columns(rows, "    "), ""]
    if scan.ignored:
        lines += ["Ignored", *columns((str(f.pin), f.label, f.detail) for f in scan.ignored), ""]
    if scan.expired:
        lines += ["No longer ignored", *columns((str(f.pin), f.label, f.detail) for f in scan.expired), ""]
    if scan.unchecked:
        lines += ["Not checked", *(f"  {line}" for line in unchecked_lines(scan.unchecked)), ""]
    return "\n".join([*lines, *summary(scan)])


def summary(scan: Scan) -> Iterator[str]:
    tally = [f"{n} {level}" for level in reversed(Severity) if (n := sum(f.severity == level for f in scan.findings))]
    found = f"{count(len(scan.findings), 'finding')} ({', '.join(tally)})" if tally else "No findings"
    gaps = f"; {len(scan.unchecked)} not checked" if scan.unchecked else ""
    yield f"{found} in {count(scan.packages, 'package')} from {count(len(scan.lockfiles), 'lockfile')}{gaps}."
    if exploited := sum(bool(finding.known_exploited) for finding in scan.findings):
        yield f"Known to be exploited: {count(exploited, 'finding')}."
    yield from left_out_line(scan.dev_left_out)
    yield from threshold_line(scan.findings, scan.fail_on)
    yield from (f"Data: {age}." for age in scan.advisories)


def urgency(finding: Finding) -> tuple[bool, int, float]:
    """A sort key: what is known to be exploited, then the most severe, then the likeliest to be attacked."""
    return not finding.known_exploited, -list(Severity).index(finding.severity), -(finding.epss or 0)


def place_in_list(finding: Finding) -> tuple[bool, bool, tuple[bool, int, float]]:
    """A sort key that puts production first, after what is known to be exploited."""
    return not finding.known_exploited, finding.dev, urgency(finding)

"""A report as a pull request's description. The first screen says whether to merge, and the evidence is folded."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from codegenie.advisories.exploits import cves_among
from codegenie.ecosystems.model import Method
from codegenie.scan.findings import Finding
from codegenie.scan.markdown import escape, row
from codegenie.scan.render import count, exploitation, one_line, place_in_list
from codegenie.secrets.redact import redact
from codegenie.tasks.vuln import render
from codegenie.tasks.vuln.outcome import Change
from codegenie.tasks.vuln.report import Report

_MOST_ROWS = 6
_MOST_IDS = 3
_OUT_OF_RANGE = {
    Method.RANGE: "Outside the declared range, in the same major",
    Method.PARENT: "Upgraded so that a dependency can be fixed",
    Method.OVERRIDE: "Forced on a package that does not accept it",
    Method.MAJOR: "A new major",
}


def description(report: Report) -> str:
    lines = [_verdict(report), "", *_fixes(report), "", "**Risk**", ""]
    lines += [f"- {escape(risk)}" for risk in _risks(report)]
    lines += ["", "**Tests**", "", *(f"- {escape(line)}" for line in render.proof_lines(report)), ""]
    if left := len(report.left):
        lines += [f"**Not fixed here:** {count(left, 'finding')}. The reasons are under Left.", ""]
    for title, section in render.sections(report):
        lines += [f"<details><summary>{escape(title)}</summary>", "", *section, "", "</details>", ""]
    return "\n".join([*lines, *(escape(f"Data: {age}.") for age in report.advisories)])


def _verdict(report: Report) -> str:
    fixes = (
        f"It fixes {count(len(report.addressed), 'finding')} and changes {count(report.packages_changed, 'package')}."
    )
    if report.offered_because:
        return f"**Draft: a person must judge this one.** {fixes}"
    if report.proof == "untested":
        return f"**Untested: check it before you merge.** {fixes}"
    if any(evidence.still_failing for evidence in report.evidence):
        return f"**Tested: no worse than before, but some checks already fail.** {fixes}"
    return f"**Tested: the repository's own tests pass with this change alone.** {fixes}"


def _fixes(report: Report) -> Iterator[str]:
    """A row for each vulnerable package, the worst first."""
    packages: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(report.addressed, key=place_in_list):
        packages.setdefault(finding.pin, []).append(finding)
    yield from (row(["Package", "Change", "Severity", "Fixes", "Release notes"]), row(["---"] * 5))
    for (name, old), findings in list(packages.items())[:_MOST_ROWS]:
        changes, worst = [c for c in report.changes if (c.package, c.old) == (name, old)], findings[0]
        new = ", ".join(dict.fromkeys(change.new or "removed" for change in changes))
        cells = [
            f"{name} ({'dev' if all(finding.dev for finding in findings) else 'production'})",
            f"{old} \N{RIGHTWARDS ARROW} {new}" if new else old,
            ", ".join([worst.severity, *exploitation(worst.known_exploited, worst.epss)]),
        ]
        yield row([*map(escape, cells), _advisories(findings), _notes(changes)])
    if (more := len(packages) - _MOST_ROWS) > 0:
        yield from ("", f"And {count(more, 'more package')}, under Fixed.")
    named = {name for name, _ in list(packages)[:_MOST_ROWS]}
    risky = [c for c in report.changes if c.method in _OUT_OF_RANGE and c.package not in named and c.release_notes]
    if links := list(dict.fromkeys(_link(change.package, change.release_notes or "") for change in risky)):
        yield from ("", f"Release notes of what else leaves its range: {_some(links, 8)}.")


def _advisories(findings: Iterable[Finding]) -> str:
    links = dict.fromkeys(
        _link(", ".join(cves_among(f.names)) or f.id, f"https://osv.dev/vulnerability/{quote(f.id, safe='')}")
        for f in findings
    )
    return _some(list(links), _MOST_IDS)


def _notes(changes: Iterable[Change]) -> str:
    return next((_link(change.new or "", change.release_notes) for change in changes if change.release_notes), "")


def _link(text: str, url: str) -> str:
    return f"[{escape(text)}]({re.sub(r'[()<> |]', lambda found: quote(found[0]), redact(url))})"


def _some(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def _risks(report: Report) -> list[str]:
    risks = [one_line(detail, 400) for detail in report.offered_because[:_MOST_IDS]]
    for method, what in reversed(_OUT_OF_RANGE.items()):
        moved = dict.fromkeys(f"{c.package} {c.old} to {c.new}" for c in report.changes if c.method == method and c.new)
        if moved:
            risks.append(f"{what}: {_some(list(moved), 4)}.")
    risks += report.runtime_notes
    for repair in report.repairs:
        risks.append(f"Code is changed to fit {repair.package}: {_some([*repair.files, *repair.tests], 3)}.")
    if report.rebuilt:
        risks.append(f"Committed build output is made again: {_some(report.rebuilt, 3)}.")
    if any(change.method == "mend" for change in report.changes):
        risks.append("The first commit mends the lockfile, which changes other packages too.")
    if living := [finding for finding in report.remaining if finding.reason in Report.LIVING]:
        risks.append(f"{count(len(living), 'finding')} may live on. {one_line(living[0].detail, 300)}")
    risks = risks or ["Low: every change is within the ranges that are already declared, and no code changes."]
    unloaded = {c.package for c in report.changes if c.exercised is False and c.new and c.method != "follows"}
    if unloaded := unloaded - {change.package for change in report.changes if change.by_uses}:
        risks.append(f"The tests never load {_some(sorted(unloaded), 5)}.")
    return risks

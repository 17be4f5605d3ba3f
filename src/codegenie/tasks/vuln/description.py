"""A report as a pull request's description. The first screen says whether to merge, and the evidence is folded."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from codegenie.advisories.exploits import cves_among
from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.model import Method
from codegenie.scan.findings import Finding
from codegenie.scan.markdown import escape, row
from codegenie.scan.render import count, exploitation, one_line, urgency
from codegenie.secrets.redact import redact
from codegenie.tasks.vuln import render
from codegenie.tasks.vuln.moves import OutOfRangeChange, Reason
from codegenie.tasks.vuln.outcome import Change
from codegenie.tasks.vuln.report import Report

_MOST_ROWS = 6
_MOST_IDS = 3
_OUT_OF_RANGE = {
    Method.MAJOR: "A new major",
    Method.OVERRIDE: "Forced on a package that does not accept it",
    Method.RANGE: "Outside the declared range, in the same major",
}
_STEPS = ("major", "minor", "patch")


def description(report: Report) -> str:
    lines = [_verdict(report), "", *_fixes(report), "", "**Risk**", ""]
    lines += [f"- {escape(risk)}" for risk in _risks(report)]
    tests = list(render.proof_lines(report))
    shown = [*tests[: _MOST_ROWS - 2], "And more, under Proof."] if tests[_MOST_ROWS - 1 :] else tests
    lines += ["", "**Tests**", "", *(f"- {escape(line)}" for line in shown), ""]
    if left := len(report.left):
        lines += [f"**Not fixed here:** {count(left, 'finding')}. The reasons are under Left.", ""]
    proof = [("Proof", [f"- {escape(line)}" for line in tests])] if shown != tests else []
    for title, section in (*proof, *render.sections(report)):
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
    if untested := [evidence.file for evidence in report.evidence if evidence.proof == "untested"]:
        return f"**Tested, but for {count(len(untested), 'example project')} with no tests.** {fixes}"
    return f"**Tested: the repository's own tests pass with this change alone.** {fixes}"


def _fixes(report: Report) -> Iterator[str]:
    """A row for each vulnerable package, the worst first."""
    packages: dict[str, list[Finding]] = {}
    for finding in report.worst_first:
        packages.setdefault(finding.package, []).append(finding)
    yield from (row(["Package", "Change", "Severity", "Fixes", "Release notes"]), row(["---"] * 5))
    for name, findings in list(packages.items())[:_MOST_ROWS]:
        versions, worst = {finding.version for finding in findings}, min(findings, key=urgency)
        changes = [change for change in report.changes if change.package == name and change.old in versions]
        steps = dict.fromkeys(map(_step, changes))
        cells = [
            f"{name} ({'dev' if all(finding.dev for finding in findings) else 'production'})",
            _some(list(steps), 3),
            ", ".join([worst.severity, *exploitation(worst.known_exploited, worst.epss)]),
        ]
        yield row([*map(escape, cells), _advisories(findings), _notes(changes[::-1])])
    if (more := len(packages) - _MOST_ROWS) > 0:
        yield from ("", f"And {count(more, 'more package')}, under Fixed.")
    named = list(packages)[:_MOST_ROWS]
    parents = [c for c in report.changes if c.method not in ("follows", "mend") and c.package not in packages and c.old]
    if moved := dict.fromkeys(f"{change.package} {_step(change)}" for change in parents):
        yield from ("", escape(f"To allow that, it upgrades {_some(list(moved), 4)}."))
    raised = {change.old.name for change in report.out_of_range}.difference(named)
    notes = {c.package: c.release_notes for c in report.changes if c.package in raised and c.release_notes}
    if links := [_link(name, url) for name, url in notes.items()]:
        yield from ("", f"Release notes of what else leaves its range: {_some(links, 8)}.")


def _step(change: Change) -> str:
    old, new = numbers(change.old or ""), numbers(change.new or "")
    size = next((f" ({name})" for name, before, after in zip(_STEPS, old, new, strict=False) if before != after), "")
    return f"{change.old} \N{RIGHTWARDS ARROW} {change.new or 'removed'}{size}"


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
    risks = [f"Runtime, in {note}" for note in report.runtime_notes]
    offers = dict.fromkeys(f.detail for f in report.offered_because if not (risks and f.reason == Reason.ENGINES))
    risks += [one_line(detail, 400) for detail in list(offers)[:_MOST_IDS]]
    for method, what in _OUT_OF_RANGE.items():
        changes = (each for each in report.out_of_range if each.method == method and not each.soft)
        if moved := dict.fromkeys(_raised(each, report) for each in changes):
            risks.append(f"{what}: {_some(list(moved), 4)}.")
    if moved := dict.fromkeys(_raised(each, report) for each in report.out_of_range if each.soft):
        risks.append(f"Later than the version that was asked for, in the same major: {_some(list(moved), 4)}.")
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


def _raised(change: OutOfRangeChange, report: Report) -> str:
    """A later move may have taken the package further."""
    final = next((c.new for c in report.changes if (c.package, c.old) == change.old and c.new), change.version)
    return f"{change.old.name} {change.old.version} to {final}" + ("" if change.production else " (dev)")

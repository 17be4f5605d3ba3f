"""A fix report as text for a terminal, and as Markdown."""

from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent

from codegenie.environment import render as environments
from codegenie.proof.trial import BUILD, TESTS
from codegenie.proof.verdict import FileCounts, TestCounts
from codegenie.scan.findings import Remaining
from codegenie.scan.markdown import escape, paragraph, table
from codegenie.scan.render import (
    columns,
    count,
    described,
    exploitation,
    heading,
    imported,
    left_out_line,
    one_line,
    place_in_list,
    threshold_line,
    unchecked_lines,
)
from codegenie.secrets.redact import short
from codegenie.tasks.vuln.moves import Reason
from codegenie.tasks.vuln.outcome import Change, CheckedUse, CodeChange, Evidence, PackageUses
from codegenie.tasks.vuln.report import Report

_COLUMNS = ("Package", "From", "To", "Method", "Loaded by the tests")
_REPAIRS = "Code changed to fit the upgrades"
_MOST_USES = 4
_REPAIR_COLUMNS = ("Package", "From", "To", "Repair", "Files")
_FIXED_COLUMNS = ("Package", "Version", "Advisory", "Severity", "Use", "Imported", "Summary")


def text(report: Report) -> str:
    lines: list[str] = []
    for title, changes in _change_tables(report):
        direct = [change for change in changes if change.method != "follows"]
        lines += [one_line(title), *columns([_COLUMNS, *map(_row, direct)])]
        if followers := len({change.package for change in changes} - {change.package for change in direct}):
            lines.append(f"  and {count(followers, 'package')} that these depend on (--format markdown lists them)")
        lines.append("")
    if report.repairs:
        lines += [_REPAIRS, *columns([_REPAIR_COLUMNS, *map(_repair_row, report.repairs)]), ""]
    if used := {(f.file, f.pin): f for f in report.fixed if f.imported}:
        lines += ["Fixed, and imported by the project", *columns((str(f.pin), imported(f)) for f in used.values()), ""]
    if groups := _remaining(report):
        lines.append("Left")
    for title, first, ids in groups:
        lines += [f"  {title}: {first.reason}", f"    {ids}", f"    imported: {imported(first)}"]
        lines.append(indent(first.detail, "    "))
    if groups:
        lines.append("")
    for title, entries in _notes(report):
        lines += [title, *(indent(entry, "    ").replace("    ", "  ", 1) for entry in entries), ""]
    return "\n".join([*lines, *_summary(report)])


def markdown(report: Report) -> str:
    lines = ["# Vulnerable dependencies", "", *(f"- {escape(line)}" for line in _summary(report)), ""]
    for title, section in sections(report):
        lines += [f"## {escape(title)}", "", *section, ""]
    return "\n".join(lines).rstrip()


def sections(report: Report) -> Iterator[tuple[str, list[str]]]:
    """The title of each section, as plain text, and its lines of Markdown."""
    for title, changes in _change_tables(report):
        yield title, list(table(_COLUMNS, map(_row, changes)))
    if report.repairs:
        yield _REPAIRS, list(table(_REPAIR_COLUMNS, map(_repair_row, report.repairs)))
    if report.fixed:
        rows = (
            (f.package, f.version, f.label, f.severity, "dev" if f.dev else "production", imported(f), described(f))
            for f in sorted(report.fixed, key=place_in_list)
        )
        yield "Fixed", list(table(_FIXED_COLUMNS, rows))
    left = []
    for title, first, ids in _remaining(report):
        left += [f"### {escape(title)}: {first.reason}", "", escape(ids), ""]
        left += [f"Imported: {escape(imported(first))}", "", *paragraph(first.detail)]
    if left:
        yield "Left", left[:-1]
    for title, entries in _notes(report):
        yield title, [line for entry in entries for line in paragraph(entry)][:-1]


def _change_tables(report: Report) -> Iterator[tuple[str, list[Change]]]:
    for title, changes in (("Changes to", report.changes), ("Offered, not applied, for", report.offered)):
        for file in dict.fromkeys(change.file for change in changes):
            yield f"{title} {file}", [change for change in changes if change.file == file]


def _row(change: Change) -> tuple[str, ...]:
    loaded = {True: "yes", False: "no", None: "unknown"}[change.exercised] if change.new else ""
    loaded += "; its uses check out" if change.by_uses else ""
    return change.package, change.old or "(added)", change.new or "(removed)", change.method, loaded


def _repair_row(repair: CodeChange) -> tuple[str, ...]:
    return repair.package, repair.old, repair.new, repair.credit, ", ".join(repair.files) or "(only tests)"


def _uses_line(package: PackageUses) -> str:
    """Names the uses that a reviewer should look at: those that no test ran, and in a parent only the unchecked."""
    ran = sum(bool(use.ran) for use in package.uses)
    others = sorted((use for use in package.uses if not use.ran), key=lambda use: use.checked)
    within = f" in {package.parent}" if package.parent else ""
    parts = [
        f"{count(len(package.uses), 'use')}{within}",
        f"the tests ran {ran if others else 'it' if ran == 1 else 'all'}",
    ]
    named = [use for use in others if not (package.parent and use.checked)][:_MOST_USES]
    parts += map(_use_clause, named)
    if rest := others[len(named) :]:
        doubts = sum(not use.checked for use in rest)
        parts.append(f"{len(rest):,} more " + (f"with {doubts:,} unchecked" if doubts else "checked out"))
    return one_line(f"{package.package} {package.old} to {package.new}: {'; '.join(parts)}.")


def _use_clause(use: CheckedUse) -> str:
    run = "was not run" if use.ran is False else "was not seen to run"
    return f"`{use.name}` at {use.path}:{use.line} {use.note}, and {run}"


def _remaining(report: Report) -> list[tuple[str, Remaining, str]]:
    """A title, the first finding and all the ids, for each package's findings that are left for one reason."""
    groups = defaultdict(list)
    for finding in sorted(report.remaining, key=lambda finding: not finding.known_exploited):
        if finding.reason not in (Reason.NOT_SELECTED, Reason.BASELINE_FAILS):
            groups[finding.file, finding.pin, finding.reason, finding.detail].append(finding)
    several = len({finding.file for finding in (*report.remaining, *report.fixed)}) > 1
    return [
        (
            f"{heading(group[0])} in {one_line(group[0].file)}" if several else heading(group[0]),
            group[0],
            one_line(
                "; ".join(", ".join([f.label, f.severity, *exploitation(f.known_exploited, f.epss)]) for f in group)
            ),
        )
        for group in groups.values()
    ]


def _notes(report: Report) -> Iterator[tuple[str, list[str]]]:
    notes = {
        "Stopped": list(map(str, report.blockers)),
        "Tests whose imports and calls were adapted": [one_line(path) for r in report.repairs for path in r.tests],
        "Edited lines that no test ran": list(map(one_line, _not_run(report))),
        "Uses of the changed packages": list(dict.fromkeys(map(_uses_line, report.uses))),
        "Rebuilt, in a commit of its own": list(map(one_line, report.rebuilt)),
        **{f"Environment of {one_line(e.file)}": _environment(e) for e in report.evidence},
        "Owners": report.owner_lines(),
        "Not checked": list(unchecked_lines(report.unchecked)),
        "Notes": list(report.warnings),
    }
    return ((title, entries) for title, entries in notes.items() if entries)


def _environment(evidence: Evidence) -> list[str]:
    rows = environments.rows(evidence.environment, whole=False)
    return [one_line(f"{label}: {text}" + (f" ({origin})" if origin else "")) for label, text, origin in rows]


def _passed(evidence: Evidence) -> str:
    """Each gate once, with the first commands of the build and the tests."""
    commands: dict[str, list[str]] = defaultdict(list)
    for gate in evidence.gates:
        commands[gate.gate] += [short(gate.command, 100)] if gate.command and gate.gate in (BUILD, TESTS) else []
    shown = {gate: each if len(each) < 4 else [*each[:2], f"{len(each) - 2} more"] for gate, each in commands.items()}
    return ", ".join(f"{gate} ({'; '.join(each)})" if each else gate for gate, each in shown.items())


def _counts(tests: TestCounts, files: FileCounts, flaky: int) -> str:
    text = f"{tests.passed:,} passed before and after, {tests.failed_before:,} failed before, {tests.skipped:,} skipped"
    text += f", {flaky:,} flaky" if flaky else ""
    return f"{text}; {files.loaded:,} of {count(files.loaded + files.not_loaded, 'test file')} loaded"


def _summary(report: Report) -> Iterator[str]:
    aside = len(report.remaining) - len(report.left)
    changed = count(report.packages_changed, "package")
    left = f"{len(report.left)} left, {aside} ignored or not selected" if aside else f"{len(report.left)} left"
    if report.declined:
        yield "Declined: an exception forbids this task. It is named under Stopped."
    verb = "Would fix" if report.dry_run else "Fixed"
    yield f"{verb} {count(len(report.fixed), 'finding')}, changing {changed}; {left}."
    yield from left_out_line(sum(map(report.leaves_out, report.remaining)))
    yield from threshold_line(report.left, report.fail_on)
    yield from proof_lines(report)
    yield from (f"Data: {age}." for age in report.advisories)
    yield from report.where_lines()


def proof_lines(report: Report) -> Iterator[str]:
    where = "with NO sandbox" if report.sandbox == "none" else f"in a {report.sandbox} sandbox"
    for evidence in report.evidence:
        name = f" of {evidence.file}" if len(report.evidence) > 1 else ""
        verdict = f"UNTESTED, because {evidence.untested_because}" if evidence.untested_because else "tested"
        gates = f"{'No worse than before' if evidence.still_failing else 'Passed'} {where}: {_passed(evidence)}."
        if any(change.file == evidence.file for change in report.changes):
            yield one_line(f"Proof{name}: {verdict}. {gates if evidence.gates else ''}").rstrip()
        else:
            yield one_line(f"No change{name} to prove. The untouched commit is {verdict}.")
        if evidence.tests and evidence.test_files:
            yield one_line(f"Tests{name}: {_counts(evidence.tests, evidence.test_files, len(evidence.flaky))}.")
        if evidence.still_failing:
            yield one_line(f"Failing as before: {'; '.join(short(each, 60) for each in evidence.still_failing[:4])}.")
    if unloaded := [change.package for change in report.changes if change.by_uses]:
        yield one_line(f"Checked by their uses, and never loaded by the tests: {', '.join(dict.fromkeys(unloaded))}.")
    if lines := len(_not_run(report)):
        yield f"Repairs edited {count(lines, 'line')} that no test ran."


def _not_run(report: Report) -> list[str]:
    return list(dict.fromkeys(line for repair in report.repairs for line in repair.not_run))

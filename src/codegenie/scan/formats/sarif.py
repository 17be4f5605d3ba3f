"""SARIF 2.1.0, in the shape that GitHub code scanning reads."""

import hashlib
import re
from collections.abc import Iterator
from urllib.parse import quote

from codegenie import __version__
from codegenie.advisories.records import Severity
from codegenie.ecosystems.model import Lines
from codegenie.errors import Exit
from codegenie.repo.files import Unchecked
from codegenie.scan.findings import Finding
from codegenie.scan.formats.results import Results, advisory_url
from codegenie.scan.markdown import escape
from codegenie.scan.render import fix_named, heading, imported, one_line, unchecked_lines
from codegenie.secrets.redact import redact
from codegenie.text.jsontext import Object

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_NOT_CHECKED = "not-checked"
_PROPERTIES = ("ecosystem", "package", "version", "severity", "dev", "imported", "reached")
_LEVELS = {Severity.LOW: "note", Severity.MEDIUM: "warning"}
# GitHub turns a score back into a label, so each is from the middle of its CVSS band.
_SCORES = {Severity.LOW: "2.0", Severity.MEDIUM: "5.5", Severity.HIGH: "8.0", Severity.CRITICAL: "9.5"}


def document(results: Results) -> Object:
    findings = [*results.open, *results.ignored]
    worst = {f.id: f for f in sorted(findings, key=lambda f: (f.id, list(Severity).index(f.severity)))}
    rules = [*map(_rule, worst.values()), *([_not_checked_rule()] if results.unchecked else [])]
    lines = _lines(results, {finding.file for finding in findings})
    gaps = list(zip(results.unchecked, unchecked_lines(results.unchecked), strict=True))
    entries = [_result(finding, lines, results.remarks(finding)) for finding in results.open]
    for finding in results.ignored:
        suppression = {"kind": "external", "status": "accepted", "justification": finding.detail}
        entries.append(_result(finding, lines, "") | {"suppressions": [suppression]})
    entries += [_unchecked_result(entry, text, results) for entry, text in gaps]
    notifications = [
        *({"level": _unchecked_level(entry), "message": _message(f"Not checked: {text}")} for entry, text in gaps),
        *({"level": "warning", "message": _message(warning)} for warning in results.warnings),
        *({"level": "note", "message": _message(note)} for note in results.notes),
    ]
    invocation = {
        "executionSuccessful": results.exit_code <= Exit.SOMETHING_LEFT,
        "exitCode": int(results.exit_code),
        "toolExecutionNotifications": notifications,
    }
    driver = {"name": "codegenie", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": entries}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _lines(results: Results, files: set[str]) -> Lines:
    wanted = (inventory for inventory in results.inventories if not files.isdisjoint(inventory.lockfiles))
    return {place: line for inventory in wanted for place, line in inventory.lines().items()}


def _rule(finding: Finding) -> Object:
    title = f"{finding.id}: {finding.summary}" if finding.summary else finding.id
    text = title + (f" (also {', '.join(finding.aliases)})" if finding.aliases else "")
    score = {"security-severity": _SCORES[finding.severity]} if finding.severity in _SCORES else {}
    return {
        "id": finding.id,
        "shortDescription": _message(title, 200),
        "fullDescription": _message(text, 500),
        "help": _message(text),
        "helpUri": advisory_url(finding.id),
        "defaultConfiguration": {"level": _LEVELS.get(finding.severity, "error")},
        "properties": {"tags": ["security", "vulnerability"], **score},
    }


def _not_checked_rule() -> Object:
    text = "codegenie could not check this file or package, so it may have vulnerabilities that are not listed."
    return {
        "id": _NOT_CHECKED,
        "shortDescription": _message("Not checked for vulnerabilities"),
        "fullDescription": _message(text),
        "help": _message(text),
    }


def _result(finding: Finding, lines: Lines, remarks: str) -> Object:
    related = [
        {"id": number, **_location(place.file, place.line), "message": _message(f"Imports {finding.package}.")}
        for number, place in enumerate(finding.imported_at, 1)
    ]
    return {
        "ruleId": finding.id,
        "level": _LEVELS.get(finding.severity, "error"),
        "message": _message(" ".join([*_sentences(finding), remarks]), 3000),
        "locations": [_location(finding.file, lines.get((finding.file, finding.pin), 1))],
        **({"relatedLocations": related} if related else {}),
        "partialFingerprints": _fingerprint(finding.file, finding.package, finding.version, finding.id),
        "suppressions": [],  # a run has this on every result or on none
        "properties": {key: getattr(finding, key) for key in _PROPERTIES},
    }


def _sentences(finding: Finding) -> Iterator[str]:
    yield f"{heading(finding)} has {finding.label}, {finding.severity}, {fix_named(finding)}."
    if finding.summary:
        yield f"{finding.summary.rstrip('.')}."
    yield f"Via {one_line(' > '.join(finding.path))}."
    if finding.imported is not None:
        yield f"Imported at {imported(finding)}." if finding.imported else "The project's own code does not import it."
    if finding.reached is not None:
        calls = one_line(" > ".join(finding.reached_by))
        yield f"Reached by {calls}." if finding.reached else "No call of a vulnerable symbol was found."


def _unchecked_result(entry: Unchecked, text: str, results: Results) -> Object:
    """A result for what was not checked, since GitHub shows no alert for a notification.

    GitHub refuses a result whose place is outside the repository.
    """
    file = entry.file
    if file.startswith(("/", "../")):
        file = results.inventories[0].file if results.inventories else "."
    return {
        "ruleId": _NOT_CHECKED,
        "level": _unchecked_level(entry),
        "message": _message(f"Not checked: {text}"),
        "locations": [_location(file, 1)],
        "partialFingerprints": _fingerprint(entry.file, entry.package or "", entry.reason),
        "suppressions": [],
    }


def _unchecked_level(entry: Unchecked) -> str:
    return "error" if entry.unreadable else "warning"


def _location(file: str, line: int) -> Object:
    return {"physicalLocation": {"artifactLocation": {"uri": quote(redact(file))}, "region": {"startLine": line}}}


def _fingerprint(*parts: str) -> Object:
    """Identifies a result whatever its line, for any reader of SARIF.

    GitHub's uploader works out `primaryLocationLineHash` from the file, and warns if it finds any other value there.
    """
    return {"codegenieFinding/v1": hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}


def _message(text: str, width: int = 1000) -> Object:
    """A message with its markup escaped. Even in SARIF's plain text, brackets make links and braces placeholders."""
    text = re.sub(r"[{}]", r"\g<0>\g<0>", one_line(redact(text), width))
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text), "markdown": escape(text)}

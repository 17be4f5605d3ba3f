"""What semgrep finds with the repository's rules and the user's. No rule is downloaded."""

import os
from pathlib import Path

import msgspec

from codegenie.errors import BadInput, Unavailable
from codegenie.gather import programs
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.records import Facts, Flag, Gap, Record, Severity, Skipped
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, plural, quoted, tally
from codegenie.repo.paths import prominence, role_of
from codegenie.secrets.redact import short
from codegenie.text import nested

_YAML = (".yml", ".yaml")
_FOLDERS = (".semgrep/", ".codegenie/semgrep/")
_SEVERITIES: dict[str, Severity] = {
    "CRITICAL": "high", "HIGH": "high", "ERROR": "high", "MEDIUM": "medium", "WARNING": "medium",
}  # fmt: skip
_BAD_RULES = tuple(f"semgrep exited with {code}" for code in (4, 5, 7, 8))
_OPTIONS = (
    "--metrics=off", "--disable-version-check", "--disable-nosem", "--no-git-ignore", "--no-rewrite-rule-ids",
    "--oss-only", "--json", "--jobs=2",
)  # fmt: skip


class SemgrepMatch(Record, frozen=True):
    file: str
    line: int
    rule: str
    severity: Severity
    message: str = ""


class _Position(msgspec.Struct):
    line: int


class _Extra(msgspec.Struct):
    severity: str = ""


class _SemgrepResult(msgspec.Struct):
    check_id: str
    path: str
    start: _Position
    extra: _Extra


class _SemgrepError(msgspec.Struct):
    type: object = ""
    path: str = ""
    rule_id: str = ""


class _SemgrepReport(msgspec.Struct):
    results: list[_SemgrepResult]
    errors: list[_SemgrepError]
    paths: dict[str, list[object]]


def _rule_files(view: View) -> dict[str, SourceText]:
    own = [p for p in view.files if p.endswith(_YAML) and p.startswith((".semgrep.y", *_FOLDERS)) and ".test." not in p]
    found = dict(view.parsed(lambda path, source: (path, source), own, strict=True))
    for path in (Path(os.fsdecode(name)) for name in programs.deep_of(view).semgrep_rules):
        if path.suffix in _YAML and ".test." not in path.name:
            name = f"$CODEGENIE_HOME/semgrep/{str(path).rpartition('/semgrep/')[2]}"
            try:
                found[name] = SourceText(path.read_bytes(), "YAML")
            except OSError as error:
                raise BadInput(f"{path.name} cannot be read ({error.strerror}); repair or remove it") from error
    return found


def _messages(name: str, source: SourceText) -> dict[str, str]:
    """Each rule's message as it is written. semgrep fills in pieces of the code, which may be secrets."""
    try:
        rules = [rule for document in source.yaml for rule in nested.array(document, "rules")]
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from error
    if not rules:
        raise BadInput(f"{name} has no list of `rules`; add one, or remove the file")
    return {nested.text(rule, "id"): short(nested.text(rule, "message")) for rule in rules}


def _gap(error: _SemgrepError) -> Gap:
    """An error of semgrep's as a gap, without its message, which quotes the code."""
    kind = error.type[0] if isinstance(error.type, list) and error.type else error.type
    rule = f" with the rule {quoted(error.rule_id)}" if error.rule_id else ""
    file = programs.in_repository(error.path)
    return Gap(file or ".", f"semgrep met a problem{rule}: {quoted(str(kind))}", "note" if file else "unchecked")


def _run(view: View) -> Facts[SemgrepMatch] | Skipped:
    if not (rules := _rule_files(view)):
        return Skipped("there are no rules in .semgrep.yml, .semgrep/, .codegenie/semgrep/ or $CODEGENIE_HOME/semgrep/")
    if absent := programs.absent(view, "semgrep"):
        return absent
    messages = {rule: text for name, source in rules.items() for rule, text in _messages(name, source).items()}
    with programs.runner(view, "semgrep") as runner:
        for path in runner.copy.rglob(".semgrepignore"):
            if path.is_file():
                path.unlink()
        (runner.copy / ".semgrepignore").touch()  # without one, semgrep passes over tests and more
        for name, source in rules.items():
            (runner.folder / "rules" / name).parent.mkdir(parents=True, exist_ok=True)
            (runner.folder / "rules" / name).write_bytes(source.unmasked)
        configs = [f"--config=rules/{name}" for name in rules]
        args = ("scan", *_OPTIONS, *configs, "--project-root", programs.COPY, "--output=report", programs.COPY)
        try:
            report = runner.json(_SemgrepReport, runner.run(*args))
        except Unavailable as error:
            if str(error).startswith(_BAD_RULES):
                raise BadInput(f"{error}; correct the rules in {listed(rules)}") from error
            raise
    found = {
        (programs.in_repository(each.path), each.start.line, each.check_id, _SEVERITIES.get(each.extra.severity, "low"))
        for each in report.results
    }
    rows = [SemgrepMatch(*row, messages.get(row[2], "")) for row in sorted(found, key=lambda r: (prominence(r[0]), r))]
    flags = [
        Flag(row.severity, "semgrep", f"The rule {quoted(row.rule)} matches: {quoted(row.message)}", row.file, row.line)
        for row in rows
        if row.severity != "low" and role_of(row.file) in ("source", "example")
    ]
    scope = f"{plural(len(messages), 'rule')} on {plural(len(report.paths.get('scanned', ())), 'file')}"
    matches = f"{plural(len(rows), 'match', 'matches')}: {counted(tally(r.rule for r in rows))}" if rows else "no match"
    gaps = sorted(set(map(_gap, report.errors)), key=lambda gap: (gap.file, gap.reason))
    return Facts(rows, [f"semgrep ran {scope} and found {matches}."], flags=flags, gaps=gaps)


_INPUTS = Inputs(Select(("*", "/.codegenie/semgrep/**")), externals=("deep",))
PROBE = Probe("semgrep", "scans", _run, SemgrepMatch, inputs=_INPUTS, deep=True)

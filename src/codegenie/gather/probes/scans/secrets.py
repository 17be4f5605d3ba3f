"""Credentials in the repository's files. Each is kept only as a fingerprint."""

from codegenie.gather.contract import EVERY_FILE, PerFile, Probe, View
from codegenie.gather.records import Facts, Flag, Record, Severity
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, plural, quoted, tally
from codegenie.repo.paths import role_of
from codegenie.secrets.redact import FORMATS

_CERTAIN = {rule.name for rule in FORMATS} - {"jwt"}


class Secret(Record, frozen=True):
    file: str
    line: int
    rule: str
    fingerprint: str


def _read(source: SourceText) -> list[tuple[int, str, str]]:
    return [(secret.line, secret.rule, secret.fingerprint) for secret in source.secrets]


_PER_FILE = PerFile(EVERY_FILE, list[tuple[int, str, str]], lambda view: _read)


def _severity(secret: Secret) -> Severity:
    """A known format is surer than a guess from a name, and a test's key is seldom a real one."""
    if role_of(secret.file) == "source":
        return "high" if secret.rule in _CERTAIN else "medium"
    return "medium" if secret.rule in _CERTAIN else "low"


def describe(rule: str, fingerprint: str) -> str:
    return f"A possible secret ({rule}), fingerprint {quoted(fingerprint)}."


def _run(view: View) -> Facts[Secret]:
    rows = [Secret(path, *found) for path, reading in view.readings(_PER_FILE).items() for found in reading]
    if not rows:
        return Facts(rows, ["No secret of a known form in the text files."])
    flags = [Flag(_severity(row), "secret", describe(row.rule, row.fingerprint), row.file, row.line) for row in rows]
    where = f"{plural(len(rows), 'possible secret')} in {plural(len({row.file for row in rows}), 'file')}"
    return Facts(rows, [f"{where}: {counted(tally(row.rule for row in rows))}."], flags=flags)


PROBE = Probe("secrets", "scans", _run, Secret, per_file=_PER_FILE)

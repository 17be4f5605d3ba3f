"""What gitleaks finds in the working tree with its own rules. Each secret is kept only as a fingerprint."""

import msgspec

from codegenie.gather import programs
from codegenie.gather.contract import EVERY_FILE, Inputs, Probe, View
from codegenie.gather.probes.scans.secrets import describe
from codegenie.gather.records import Facts, Flag, Record, Skipped
from codegenie.gather.words import counted, plural, tally
from codegenie.repo.paths import prominence, role_of
from codegenie.secrets import secretscan

_OPTIONS = ("--no-banner", "--no-color", "--ignore-gitleaks-allow", "--exit-code=0", "--report-format=json")


class Leak(Record, frozen=True):
    file: str
    line: int
    rule: str
    fingerprint: str


class _Finding(msgspec.Struct):
    file: str = msgspec.field(name="File")
    line: int = msgspec.field(name="StartLine")
    rule: str = msgspec.field(name="RuleID")
    secret: str = msgspec.field(name="Secret")


def _run(view: View) -> Facts[Leak] | Skipped:
    if absent := programs.absent(view, "gitleaks"):
        return absent
    with programs.runner(view, "gitleaks") as runner:
        for name in (".gitleaks.toml", ".gitleaksignore"):  # it reads these from the folder that it scans
            if view.has(name):
                (runner.copy / name).unlink(missing_ok=True)
        findings = runner.json(list[_Finding], runner.run("dir", *_OPTIONS, "--report-path=report", programs.COPY))
    found = {
        (programs.in_repository(f.file), f.line, f.rule, secretscan.Secret(f.rule, f.line, f.secret).fingerprint)
        for f in findings
    }
    rows = [Leak(*row) for row in sorted(found, key=lambda row: (prominence(row[0]), row))]
    own = (row for row in rows if role_of(row.file) in ("source", "example"))
    flags = [Flag("medium", "gitleaks", describe(row.rule, row.fingerprint), row.file, row.line) for row in own]
    what = f"{plural(len(rows), 'possible secret')}: {counted(tally(row.rule for row in rows))}"
    return Facts(rows, [f"gitleaks found {what if rows else 'no secret in the working tree'}."], flags=flags)


PROBE = Probe("gitleaks", "scans", _run, Leak, inputs=Inputs(EVERY_FILE, externals=("deep",)), deep=True)

"""Known vulnerabilities in the repository and in the image, by grype's local database."""

import msgspec

from codegenie.gather import programs
from codegenie.gather.contract import EVERY_FILE, Inputs, Probe, View
from codegenie.gather.probes.runtime import anchore
from codegenie.gather.records import Facts, Flag, Record, Skipped
from codegenie.gather.words import counted, plural, quoted, tally
from codegenie.repo.paths import prominence, role_of
from codegenie.text import nested

_SEVERITIES = ("critical", "high", "medium", "low", "negligible")
_OFFLINE = {
    "GRYPE_CHECK_FOR_APP_UPDATE": "false",
    "GRYPE_DB_AUTO_UPDATE": "false",
    "GRYPE_DB_VALIDATE_AGE": "false",
    "GRYPE_EXTERNAL_SOURCES_ENABLE": "false",
}


class GrypeMatch(Record, frozen=True):
    file: str
    package: str
    version: str
    ecosystem: str
    id: str
    severity: str
    fixed_in: tuple[str, ...] = ()
    in_image: bool = False  # then `file` is a path in the image


class _Match(msgspec.Struct):
    vulnerability: dict[str, object]
    artifact: anchore.Artifact


class _GrypeReport(msgspec.Struct):
    matches: list[_Match]
    descriptor: dict[str, object]


def _row(match: _Match, in_image: bool) -> GrypeMatch:
    package, about = match.artifact, match.vulnerability
    name, severity = nested.text(about, "id"), nested.text(about, "severity").lower() or "unknown"
    fixes = tuple(nested.texts(about, "fix", "versions"))
    return GrypeMatch(package.file, package.name, package.version, package.type, name, severity, fixes, in_image)


def _order(row: GrypeMatch) -> tuple[object, ...]:
    rank = _SEVERITIES.index(row.severity) if row.severity in _SEVERITIES else len(_SEVERITIES)
    return 0 if row.in_image else prominence(row.file)[0], rank, msgspec.structs.astuple(row)


def _flag(row: GrypeMatch) -> Flag:
    fix = f"fixed in {quoted(row.fixed_in[0])}" if row.fixed_in else "with no fix"
    package = f"{quoted(f'{row.package} {row.version}')}{' in the image' if row.in_image else ''}"
    return Flag("high", "grype", f"{package} has {quoted(row.id)} ({row.severity}), {fix}.", row.file)


def _run(view: View) -> Facts[GrypeMatch] | Skipped:
    deep = programs.deep_of(view)
    if absent := programs.absent(view, "grype"):
        return absent
    if not (database := deep.grype_database):
        return Skipped("grype has no database, and gather downloads nothing; get one with `grype db update`")
    sources = [anchore.FOLDER, *([anchore.image_source(deep.image.path)] if deep.image else [])]
    readable = [place.path for place in (database, deep.image) if place]
    env = _OFFLINE | {"GRYPE_DB_CACHE_DIR": str(database.path)}
    found: set[GrypeMatch] = set()
    with programs.runner(view, "grype") as runner:
        for source in sources:
            data = runner.run(source, "--output=json", "--file=report", env=env, readable=readable)
            report = runner.json(_GrypeReport, data)
            found.update(_row(match, source != anchore.FOLDER) for match in report.matches)
    rows = sorted(found, key=_order)
    own = (row for row in rows if row.in_image or role_of(row.file) in ("source", "example"))
    built = nested.text(report.descriptor, "db", "status", "built")[:10] or "an unknown date"
    what = f"{plural(len(rows), 'vulnerability', 'vulnerabilities')}: {counted(tally(row.severity for row in rows))}"
    sentences = [f"With its database of {built}, grype found {what if rows else 'no known vulnerability'}."]
    return Facts(rows, sentences, flags=[_flag(row) for row in own if row.severity in _SEVERITIES[:2]])


PROBE = Probe("grype", "runtime", _run, GrypeMatch, inputs=Inputs(EVERY_FILE, externals=("deep",)), deep=True)

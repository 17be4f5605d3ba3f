"""The locked packages that have advisories, by the index as it is. Nothing is downloaded."""

import os
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import uncovered
from codegenie.gather.probes.repository import dependencies
from codegenie.gather.records import Facts, Flag, Gap, Record, Severity, Skipped, in_source
from codegenie.gather.words import joined, listed, plural, quoted
from codegenie.repo.paths import prominence, role_of
from codegenie.secrets.redact import short

_ORDER = ("critical", "high", "unknown", "medium", "low")
_LEVELS: dict[str, Severity] = {"medium": "medium", "low": "low"}  # any other severity is flagged as high
_OLD = timedelta(days=30)
_NO_DATA = "there is no advisory data for these packages; run `codegenie advisories sync` or `import`"


class Vulnerability(Record, frozen=True):
    id: str
    severity: str
    package: str
    version: str
    ecosystem: str
    file: str
    line: int | None
    fixed_in: str | None
    summary: str
    dev: bool = False
    aliases: tuple[str, ...] = ()
    ignored: str | None = None  # the reason that the repository gives


class AdvisoryData(Record, frozen=True):
    ecosystem: str
    records: int
    newest: str


class Checked(Record, frozen=True):
    packages: int
    severities: dict[str, int]
    advisories: list[AdvisoryData]


def _run(view: View) -> Facts[Vulnerability] | Skipped:
    from codegenie.advisories.source import open_advisories
    from codegenie.scan import findings, scanner

    locked = view.rows(dependencies.PROBE)
    unlocked = {gap.file for gap in view.overview(dependencies.PROBE).gaps if gap.level != "note"}
    if not locked:
        return Skipped("no lockfile was read", unchecked=bool(unlocked))
    paths, version = view.externals.advisories
    if version is None:
        return Skipped(_NO_DATA, unchecked=True)
    advisories = open_advisories([Path(os.fsdecode(path)) for path in paths], None, lambda text: None)
    advisories = replace(advisories, origin="the advisory data")
    inventories, now = dependencies.inventories(locked), datetime.combine(view.externals.today, time(), UTC)
    if not advisories.index.coverage().keys() & {inventory.ecosystem for inventory in inventories}:
        return Skipped(_NO_DATA, unchecked=True)
    files = dependencies.ViewFiles(view, view.files)
    scan, matched = scanner.match(inventories, [], files, advisories, view.externals.repo_config, now)
    lines = {(file, row.name, row.version): row.line for row in locked for file in row.pinned_in[:1] or [row.file]}
    rows = [
        Vulnerability(
            f.id, f.severity.value, f.package, f.version, f.ecosystem, f.file,
            lines.get((f.file, f.package, f.version)), f.fixed_in, short(f.summary), f.dev, f.aliases,
            f.detail if isinstance(f, findings.Remaining) else None,
        )
        for f in (*scan.findings, *scan.ignored)
    ]  # fmt: skip
    rows.sort(key=_order)
    data = [AdvisoryData(age.ecosystem, age.records, age.newest) for age in scan.advisories]
    gaps = [dependencies.gap_of(entry) for entry in scan.unchecked]
    gaps += [
        Gap(inventory.file, f"the newest {each.ecosystem} advisory is dated {each.newest}; later ones are not known")
        for each in data
        for inventory in matched
        if inventory.ecosystem == each.ecosystem and each.newest < (view.externals.today - _OLD).isoformat()
    ]
    found = [row for row in rows if row.ignored is None]
    counts = {name: count for name in _ORDER if (count := sum(row.severity == name for row in found))}
    missed = [inventory.file for inventory in inventories if not any(inventory is each for each in matched)]
    sentences = _sentences(found, counts, scan.packages, len(unlocked) + len(missed), data)
    if scan.ignored:
        sentences.append(f"{len(scan.ignored):,} more ignored by the repository's settings.")
    summary = Checked(scan.packages, counts, data)
    return Facts(rows, sentences, summary, _flags(found), gaps, uncovered(missed) if missed else None)


def _order(row: Vulnerability) -> tuple[object, ...]:
    matters_less = row.ignored is not None, role_of(row.file) != "source", row.dev
    return matters_less, _ORDER.index(row.severity), prominence(row.file), row.package, row.id


def _sentences(
    found: list[Vulnerability], counts: dict[str, int], packages: int, missed: int, data: list[AdvisoryData]
) -> list[str]:
    among = f"in the {plural(packages, 'package')} checked"
    headline = f"No known vulnerability {among}"
    if found:
        kinds = joined(f"{count:,} {name}" for name, count in counts.items())
        own = in_source(found)
        total, production = plural(len(found), "vulnerability", "vulnerabilities"), sum(not row.dev for row in own)
        headline = f"{total} ({kinds}) {among}, {production:,} in production"
        if len(own) < len(found):
            headline += f" and {len(found) - len(own):,} in examples or tests"
    sentences = [f"{headline}; {plural(missed, 'file')} not checked." if missed else f"{headline}."]
    for each in data:
        records = plural(each.records, "advisory", "advisories")
        sentences.append(f"By {records} for {each.ecosystem}, the newest dated {each.newest}.")
    return sentences


def _flags(found: list[Vulnerability]) -> list[Flag]:
    """A flag for each package. It stands a level lower if only development, a test or an example uses the package."""
    by_package = defaultdict(list)
    for row in found:
        by_package[row.file, row.package, row.version].append(row)
    flags = []
    for worst, *rest in by_package.values():
        level = _LEVELS.get(worst.severity, "high")
        if worst.dev or role_of(worst.file) != "source":
            level = "medium" if level == "high" else "low"
        ids = listed([row.id for row in (worst, *rest)], 2)
        use = "development" if worst.dev else "production"
        text = f"{quoted(f'{worst.package}@{worst.version}')} ({use}) has {ids}; the worst is {worst.severity}."
        flags.append(Flag(level, "vulnerability", text, worst.file, worst.line))
    return flags


_INPUTS = Inputs(
    Select(("osv-scanner.toml",)), probes=(dependencies.PROBE,), externals=("advisories", "repo_config", "today")
)
PROBE = Probe("vulnerabilities", "runtime", _run, Vulnerability, Checked, _INPUTS)

"""Which source files the tests run, from the coverage reports that are at hand, and whether those still hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from codegenie.errors import BadInput
from codegenie.gather import ages, staleness
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import Freshness, Stale, describe
from codegenie.gather.probes.scans import coverage_formats
from codegenie.gather.probes.scans.coverage_formats import CoverageReport, FileCoverage
from codegenie.gather.records import Facts, Record, Skipped, in_source
from codegenie.gather.snapshot import COVERAGE_REPORTS
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, listed, place, plural
from codegenie.repo.paths import PROGRAMMING, inside, join, prominence, role_of, upwards


class CoveredFile(Record, frozen=True):
    file: str
    report: str
    covered: int
    total: int | None = None  # coverage.py's database does not have it
    tests: tuple[str, ...] = ()


@dataclass
class _CheckedReport:
    path: str
    freshness: Freshness
    files: dict[str, FileCoverage] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a path into a prefix and the rest."""
    parts = path.split("/")[-60:]
    start = path[: len(path) - len("/".join(parts))]
    for number in range(len(parts)):
        yield start + "".join(f"{part}/" for part in parts[:number]), "/".join(parts[number:])


def _locate(view: View, project: str, paths: list[str]) -> dict[str, str]:
    """Maps a report's paths, which may be another machine's, to ours. The prefix that explains most of them wins."""
    found: dict[str, str] = {}
    bases = [*upwards(project), inside(project, "src")]
    for _ in range(8):
        votes: Counter[tuple[str, str]] = Counter()
        for path in (path for path in paths if path not in found):
            for start, rest in _splits(path):
                # A bare name, such as index.js, is weak evidence. A package may be tested once it is installed.
                if "node_modules/" not in start and ("/" in rest or not (found or "site-packages/" in start)):
                    votes.update({(start, b): 1 + rest.count("/") for b in bases if view.has(join(b, rest) or "")})
        if not votes:
            break
        start, base = min(votes, key=lambda vote: (-votes[vote], len(vote[0]), bases.index(vote[1]), vote))
        for path in (path for path in paths if path not in found and path.startswith(start)):
            target = None if re.match(r"/|\w:/", path[len(start) :]) else join(base, path[len(start) :])
            if target and ("site-packages/" not in start or view.has(target)):
                found[path] = target
    return found


def _measured(view: View, project: str, report: CoverageReport) -> dict[str, FileCoverage]:
    spellings = {}
    for name in report.files:
        starts = [] if re.match(r"/|\w:", name) else [f"{root.rstrip('/')}/" for root in report.roots[:20]]
        spellings[name] = [
            (start + name).replace("\\", "/").removeprefix("file://").removeprefix("./") for start in starts or [""]
        ]
    located = _locate(view, project, [path for paths in spellings.values() for path in paths])
    files: dict[str, FileCoverage] = defaultdict(FileCoverage)
    for name, measured in report.files.items():
        if targets := [located[path] for path in spellings[name] if path in located]:
            files[max(targets, key=view.has)].merge(measured)
    return dict(files)


def _fits(measured: FileCoverage, source: SourceText) -> bool:
    """Whether the measured lines fit the file: none is past its end, nor blank in Python. c8 counts blank ones."""
    lines, numbers = source.unmasked.split(b"\n"), measured.ran | (measured.lines or set())
    if max(numbers, default=0) > len(lines):
        return False
    return source.language != "Python" or all(lines[number - 1].strip() for number in numbers if number > 1)


def _check(view: View, path: str) -> _CheckedReport:
    age = view.externals.ages[path]
    try:
        files = _measured(view, age.project, coverage_formats.read(path, view.source(path)))
        if not (present := {name: measured for name, measured in files.items() if view.has(name)}):
            raise BadInput("it names no source file that is gathered here")
    except BadInput as error:
        problem = str(error).partition("; ")[0]
        return _CheckedReport(path, staleness.broken(f"{place(path)} is of no use: {problem}; run the tests again"))
    languages = set(map(staleness.family, present))
    own = (name for name in view.files if ages.within(age.project, name) and staleness.family(name) in languages)
    tests = [name for name in own if role_of(name.removeprefix(f"{age.project}/")) == "test"]
    misfits = view.parsed(lambda name, source: "" if _fits(present[name], source) else name, list(present))
    differing = staleness.changed(view, age, [*present, *tests]) | staleness.gone(view, age, files) | set(misfits)
    # Most tools leave out a file that no test loads, so only one that came later shows that the report is old.
    absent = staleness.lacking(view, age.project, present)
    added = {name for commit in age.commits for name in commit}.intersection(absent)
    verdict = staleness.verdict(age, differing - {""}, added | staleness.changed(view, age, absent))
    view.gaps.extend(staleness.doubts(path, age))
    return _CheckedReport(path, verdict, present, absent)


def _row(name: str, reports: list[_CheckedReport]) -> CoveredFile:
    """A file's row, from a fresh report where there is one. One report may have the totals, and another the tests."""
    reports = [report for report in reports if name in report.files]
    reports = [report for report in reports if not isinstance(report.freshness, Stale)] or reports
    best = min(reports, key=lambda report: report.files[name].lines is None)
    measured, tests = best.files[name], {test for report in reports for test in report.files[name].tests}
    total = None if measured.lines is None else len(measured.lines)
    return CoveredFile(name, best.path, len(measured.ran), total, tuple(sorted(tests)))


def _sentences(rows: list[CoveredFile], reports: list[_CheckedReport], freshness: Freshness) -> Iterator[str]:
    own = in_source(rows) or rows
    covered, total = sum(row.covered for row in own if row.total), sum(row.total or 0 for row in own)
    ran = f"{covered:,} of {plural(total, 'line')} ({100 * covered // total}%)" if total else "code"
    if rows:
        start = "By a stale coverage report, the" if isinstance(freshness, Stale) else "The"
        yield f"{start} tests run {ran} in {plural(len(own if total else [r for r in own if r.covered]), 'file')}."
    else:
        yield "No coverage report could be used."
    ordered = sorted(reports, key=lambda report: not isinstance(report.freshness, Stale))
    yield from (f"{place(report.path)} is {describe(report.freshness)}." for report in ordered[:2])
    if partial := [row for row in own if row.total and row.covered < row.total]:
        counts = (f"{place(row.file)} ({row.covered:,} of {row.total:,} run)" for row in partial)
        yield f"Most lines not run: {joined(counts, 3)}."
    if absent := sorted({name for r in reports for name in r.absent} - {row.file for row in rows}, key=prominence):
        yield f"In no report: {listed(absent, 4)}."
    if tests := {test for row in rows for test in row.tests}:
        yield f"{plural(len(tests), 'named test')} mapped to the files that they run."


def _run(view: View) -> Facts[CoveredFile] | Skipped:
    paths = sorted((path for path in view.externals.ages if path.endswith(COVERAGE_REPORTS)), key=prominence)
    if not paths:
        return Skipped("there is no coverage report; run the tests with c8, nyc, jest or coverage.py first")
    reports = [_check(view, path) for path in paths]
    rows = [_row(name, reports) for name in sorted({name for r in reports for name in r.files}, key=prominence)]
    rows.sort(key=lambda row: (prominence(row.file)[0], row.covered - (row.total or row.covered)))
    freshness = staleness.worst(report.freshness for report in reports)
    return Facts(rows, list(_sentences(rows, reports, freshness)), freshness=freshness)


_INPUTS = Inputs(Select(COVERAGE_REPORTS, tuple(PROGRAMMING)), externals=("ages",), only_with=("ages",))
PROBE = Probe("coverage", "scans", _run, CoveredFile, inputs=_INPUTS)

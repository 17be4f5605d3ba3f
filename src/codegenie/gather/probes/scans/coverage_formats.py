"""Reads coverage reports: lcov, Istanbul, and coverage.py's database, JSON and Cobertura XML."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from codegenie.errors import BadInput
from codegenie.gather.source import SourceText
from codegenie.text import jsontext, nested

_MOST_STEPS = 500_000_000  # of SQLite's machine


@dataclass
class FileCoverage:
    ran: set[int] = field(default_factory=set)
    lines: set[int] | None = None  # those that could run, if the report says
    tests: set[str] = field(default_factory=set)

    def add(self, line: int, ran: bool) -> None:
        """Records a line that could run. Line 0 records only that the report lists such lines."""
        self.lines = self.lines or set()
        if line > 0:
            self.lines.add(line)
            if ran:
                self.ran.add(line)

    def merge(self, other: "FileCoverage") -> None:
        self.ran |= other.ran
        self.tests |= other.tests
        if other.lines is not None:
            self.lines = other.lines | (self.lines or set())

    def add_test(self, test: str) -> None:
        """Records a test, without the phase that pytest-cov adds, or its parameters, which may be secrets."""
        if test := re.sub(r"\|(?:setup|run|teardown)$", "", test).partition("[")[0]:
            self.tests.add(test)


@dataclass
class CoverageReport:
    files: dict[str, FileCoverage] = field(default_factory=lambda: defaultdict(FileCoverage))
    roots: list[str] = field(default_factory=list)  # where its relative paths start


def read(path: str, source: SourceText) -> CoverageReport:
    if path.endswith(".coverage"):
        report = _database(source.raw)
    elif path.endswith(".json"):
        document = jsontext.load(source.file)
        report = _python_json(document) if nested.table(document, "meta") else _istanbul(document)
    else:
        report = _cobertura(source.data) if path.endswith(".xml") else _lcov(source.text)
    if not report.files:
        raise BadInput("it names no file")
    return report


def _lcov(text: str) -> CoverageReport:
    report, test, current = CoverageReport(), "", None
    for number, line in enumerate(text.split("\n"), 1):
        kind, _, value = line.strip().partition(":")
        if kind == "TN":
            test = value
        elif kind == "SF":
            current = report.files[value]
            current.add(0, False)
        elif kind == "end_of_record":
            current = None
        elif kind == "DA":
            if not current or not (counts := re.match(r"(\d{1,9}), ?(-?\d{1,30})", value)):
                raise BadInput(f"its line {number} is not lcov")
            current.add(int(counts[1]), ran := int(counts[2]) > 0)
            if ran and test:
                current.add_test(test)
    if current:
        raise BadInput("it is cut short")
    return report


def _istanbul(document: dict[str, Any]) -> CoverageReport:
    """Reads Istanbul's JSON. As Istanbul counts them, a line has run if any statement that starts on it has."""
    report = CoverageReport()
    for path, entry in document.items():
        entry = nested.table(entry, "data") or entry
        if isinstance(statements := nested.at(entry, "statementMap"), dict):
            report.files[path].add(0, False)
            for key, statement in statements.items():
                if isinstance(line := nested.at(statement, "start", "line"), int):
                    report.files[path].add(line, bool(nested.at(entry, "s", key)))
    return report


def _python_json(document: dict[str, Any]) -> CoverageReport:
    report = CoverageReport()
    for path, entry in nested.table(document, "files").items():
        measured = report.files[path]
        measured.add(0, False)
        for key in ("executed_lines", "missing_lines"):
            for line in (line for line in nested.array(entry, key) if isinstance(line, int)):
                measured.add(line, key == "executed_lines")
        for test in {test for tests in nested.table(entry, "contexts").values() for test in nested.texts(tests)}:
            measured.add_test(test)
    return report


def _cobertura(data: bytes) -> CoverageReport:
    from xml.etree import ElementTree

    if b"<!ENTITY" in data:
        raise BadInput("it declares XML entities")
    try:
        root = ElementTree.fromstring(data.decode(errors="replace"))
    except ElementTree.ParseError as error:
        raise BadInput(f"it is not valid XML ({error})") from error
    report = CoverageReport(roots=[source.text.strip() for source in root.iter("source") if source.text])
    for unit in root.iterfind(".//class[@filename]"):
        measured = report.files[unit.attrib["filename"]]
        measured.add(0, False)
        for line in unit.iterfind("lines/line"):
            if re.fullmatch(r"\d{1,9}", number := line.get("number", "")):
                measured.add(int(number), line.get("hits", "0") != "0")
    return report


def _database(data: bytes) -> CoverageReport:
    """Reads coverage.py's database, which has the lines that ran, but not those that could have."""
    import sqlite3

    report = CoverageReport()
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(data[:18] + b"\1\1" + data[20:])  # in memory, there can be no write-ahead log
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1 << 20)
            database.set_progress_handler(lambda: 1, _MOST_STEPS)
            for setting in ("trusted_schema = OFF", "query_only = ON", "cell_size_check = ON"):
                database.execute(f"PRAGMA {setting}")
            # This refuses views, triggers and functions, so the file's schema runs nothing.
            plain = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ)
            allow, deny = sqlite3.SQLITE_OK, sqlite3.SQLITE_DENY
            database.set_authorizer(lambda action, *on: allow if action in plain and not on[3] else deny)
            paths = {key: report.files[str(path)] for key, path in database.execute("SELECT id, path FROM file")}
            contexts = dict(database.execute("SELECT id, context FROM context"))
            for file, context, lines in _executed(database):
                if file in paths and lines:
                    paths[file].ran.update(lines)
                    paths[file].add_test(str(contexts.get(context) or ""))
    except sqlite3.Error as error:
        raise BadInput(f"it is not a database of coverage.py ({error})") from error
    return report


def _executed(database: Any) -> Iterator[tuple[object, object, list[int]]]:
    for file, context, bits in database.execute("SELECT file_id, context_id, numbits FROM line_bits"):
        if isinstance(bits, bytes):
            places = (8 * at + bit for at, byte in enumerate(bits) if byte for bit in range(8) if byte >> bit & 1)
            yield file, context, [line for line in places if line]
    for file, context, *ends in database.execute("SELECT file_id, context_id, fromno, tono FROM arc"):
        yield file, context, [line for line in ends if isinstance(line, int) and line > 0]

"""The test files, and the frameworks that run them."""

import re

from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.paths import PARSED, PROGRAMMING, is_test_name, language_of, prominence, role_of
from codegenie.gather.probes.repository import manifests
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, plural, tally

_FRAMEWORKS = {
    "jest", "vitest", "mocha", "ava", "tap", "tape", "jasmine", "uvu", "qunit", "karma", "cypress", "@playwright/test",
    "pytest", "nose2", "behave",
}  # fmt: skip
# Each starts with its literal text, so that the search is quick.
_JAVASCRIPT_CASES = tuple(
    rf"{word}(?<![\w.$]{word})(?:\.(?:only|skip|each|for|concurrent|serial|skipIf|runIf)\b|\(\s*['\"`])".encode()
    for word in ("it", "test")
)
_PYTHON_CASES = (rb"def test\w*\(",)
_MARKS = {
    "JavaScript": {b"node:test'": "node:test", b'node:test"': "node:test", b"bun:test": "bun:test"},
    "Python": {
        b"pytest": "pytest",
        b"django.test": "django.test",
        b"unittest.TestCase": "unittest",
        b"import unittest\n": "unittest",
    },
}


class TestFile(Record, frozen=True):
    file: str
    cases: int | None  # as written, so a parametrised test counts once; null without a grammar
    framework: str | None = None  # where the file itself shows it


class TestFramework(Record, frozen=True):
    name: str
    file: str
    line: int | None = None


class Suite(Record, frozen=True):
    frameworks: list[TestFramework]
    cases: int


def _read(source: SourceText) -> tuple[int, str | None] | None:
    data, is_python = source.data, source.language == "Python"
    cases = sum(len(re.findall(pattern, data)) for pattern in (_PYTHON_CASES if is_python else _JAVASCRIPT_CASES))
    marks = _MARKS["Python" if is_python else "JavaScript"]
    return (cases, next((name for mark, name in marks.items() if mark in data), None)) if cases else None


_PER_FILE = PerFile(Select(languages=PARSED), tuple[int, str | None], lambda view: _read)


def _run(view: View) -> Facts[TestFile]:
    readings = view.readings(_PER_FILE).items()
    rows = [TestFile(path, *each) for path, each in readings if role_of(path) == "test" and "conftest.py" not in path]
    unparsed = (path for path in view.listing if (name := language_of(path)) in PROGRAMMING and name not in PARSED)
    rows += [TestFile(path, None) for path in sorted(filter(is_test_name, unparsed), key=prominence)]
    found: dict[str, TestFramework] = {}
    for manifest in view.rows(manifests.PROBE):
        named: list[tuple[str, int | None]] = [(each.name, each.line) for each in manifest.requires]
        for name, line in (
            named + [(tool, None) for tool in manifest.tools] if role_of(manifest.file) == "source" else ()
        ):
            if name in _FRAMEWORKS:
                found.setdefault(name, TestFramework(name, manifest.file, line))
    for row in rows:
        if row.framework:
            found.setdefault(row.framework, TestFramework(row.framework, row.file))
    cases = sum(row.cases or 0 for row in rows)
    using = f", with {listed(found)}" if found else ""
    headline = f"{plural(len(rows), 'test file')}{f' holding about {cases:,} tests' * (cases > 1)}{using}."
    folders = tally("/".join(row.file.split("/")[:-1][:2]) or "." for row in rows)
    sentences = [headline if rows else f"No test file was found{using}.", f"In {counted(folders, 4)}." if rows else ""]
    return Facts(rows, sentences, Suite(list(found.values()), cases))


PROBE = Probe("tests", "repository", _run, TestFile, Suite, Inputs(listing=True, probes=(manifests.PROBE,)), _PER_FILE)

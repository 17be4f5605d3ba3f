"""The test files, and the frameworks that run them."""

import re

from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.repository import manifests
from codegenie.gather.profiles import ECOSYSTEM_OF_LANGUAGE, PROFILES, ecosystem_of
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, listed, plural, tally
from codegenie.repo.paths import PROGRAMMING, is_test_name, language_of, prominence, role_of

_COUNTED = tuple(language for profile in PROFILES.values() if profile.test_cases for language in profile.languages)


class TestFile(Record, frozen=True):
    file: str
    cases: int | None  # as written, so a parametrised test counts once; null if no ecosystem counts them
    framework: str | None = None  # where the file itself shows it


class TestFramework(Record, frozen=True):
    name: str
    file: str
    line: int | None = None


class Suite(Record, frozen=True):
    frameworks: list[TestFramework]
    cases: int


def _read(source: SourceText) -> tuple[int, str | None] | None:
    data, profile = source.data, PROFILES[ECOSYSTEM_OF_LANGUAGE[source.language]]
    cases = sum(len(re.findall(pattern, data)) for pattern in profile.test_cases)
    return (cases, next((name for sign, name in profile.test_signs.items() if sign in data), None)) if cases else None


_PER_FILE = PerFile(Select(languages=_COUNTED), tuple[int, str | None], lambda view: _read)


def _may_hold_tests(path: str) -> bool:
    if role_of(path) == "source":
        return PROFILES[ecosystem_of(path)].tests_in_source
    return role_of(path) == "test" and "conftest.py" not in path


def _run(view: View) -> Facts[TestFile]:
    readings = view.readings(_PER_FILE).items()
    rows = [TestFile(path, *each) for path, each in readings if _may_hold_tests(path)]
    unparsed = (path for path in view.listing if (name := language_of(path)) in PROGRAMMING and name not in _COUNTED)
    rows += [TestFile(path, None) for path in sorted(filter(is_test_name, unparsed), key=prominence)]
    found: dict[str, TestFramework] = {}
    for manifest in in_source(view.rows(manifests.PROBE)):
        named: list[tuple[str, int | None]] = [(each.name, each.line) for each in manifest.requires]
        for name, line in named + [(tool, None) for tool in manifest.tools]:
            if name in PROFILES[manifest.ecosystem].test_frameworks:
                found.setdefault(name, TestFramework(name, manifest.file, line))
    for row in rows:
        if row.framework:
            found.setdefault(row.framework, TestFramework(row.framework, row.file))
    cases = sum(row.cases or 0 for row in rows)
    using = f", with {listed(found)}" if found else ""
    headline = f"{plural(len(rows), 'test file')}{f' holding about {cases:,} tests' if cases > 1 else ''}{using}."
    folders = tally("/".join(row.file.split("/")[:-1][:2]) or "." for row in rows)
    sentences = [headline if rows else f"No test file was found{using}.", f"In {counted(folders, 4)}." if rows else ""]
    return Facts(rows, sentences, Suite(list(found.values()), cases))


PROBE = Probe("tests", "repository", _run, TestFile, Suite, Inputs(listing=True, probes=(manifests.PROBE,)), _PER_FILE)

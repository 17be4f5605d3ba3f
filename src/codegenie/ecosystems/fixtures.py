"""Tells a project that is only data for the tests from one that is installed."""

import posixpath
import re

from codegenie.repo.files import Files
from codegenie.repo.paths import PARSED, language_of
from codegenie.text import textfile

_FIXTURES = re.compile(r"(?:.*[-_.])?(?:fixtures?|test[-_]?(?:data|cases|files|resources|projects))_*|__mocks__")
_TESTS = {"test", "tests", "__tests__", "spec", "specs"}
# A test suite keeps what it installs for itself in its own folder, or in one of these within it.
_SUITES = {
    "requirements", "unit", "integration", "e2e", "functional", "acceptance", "smoke", "system", "ui", "browser",
    "load", "performance", "playwright", "cypress",
}  # fmt: skip


def is_fixture(path: str) -> bool:
    """Whether a manifest or lockfile is a test's fixture, going by the folders that lead to it."""
    folders = path.lower().split("/")[:-1]
    if any(map(_FIXTURES.fullmatch, folders)):
        return True
    start = next((at for at, folder in enumerate(folders) if folder in _TESTS), len(folders))
    return not set(folders[start:]) <= _TESTS | _SUITES


def is_read_by_tests(path: str, files: Files) -> bool:
    """Whether a lockfile lies among tests that name it, as they do their data."""
    folder, name = posixpath.split(path)
    if posixpath.basename(folder).lower() not in _TESTS:
        return False
    beside = (other for other in files.paths if posixpath.dirname(other) == folder and language_of(other) in PARSED)
    quoted = re.compile(rb"""['"`](\./)?%s['"`]""" % re.escape(name.encode()))
    return any(map(quoted.search, files.read_many(beside, textfile.MAX_BYTES).values()))

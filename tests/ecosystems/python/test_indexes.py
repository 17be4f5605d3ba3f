from codegenie.ecosystems.python.source import LockedPackage, ParsedProject
from codegenie.ecosystems.python.uv.project import from_another_index
from codegenie.tasks.vuln.lockdiff import version_changes

LOCKED = [
    LockedPackage("split", "1+cpu", origin="cpu"),
    LockedPackage("split", "1", origin="main"),
    LockedPackage("leaf", "1", origin="main"),
]


def test_a_package_with_an_index_for_each_platform_keeps_both():
    assert from_another_index(LOCKED, [*LOCKED, LockedPackage("new", "1", origin="main")]) == []


def test_a_package_that_changes_index_or_brings_a_new_one_is_named():
    after = [LockedPackage("leaf", "2", origin="cpu"), LockedPackage("new", "1", origin="unknown")]
    assert from_another_index(LOCKED, after) == ["leaf", "new"]


def test_builds_of_one_version_are_each_reported_as_moving_to_their_own():
    def locked(version):
        entries = [LockedPackage("split", f"{version}+{build}") for build in ("gpu", "cpu", "xpu")]
        return ParsedProject("uv", "uv.lock", "", entries, [], dict, []).inventory()

    expected = [("split", f"1+{build}", f"2+{build}") for build in ("cpu", "gpu", "xpu")]
    assert list(version_changes(locked("1"), locked("2"))) == expected

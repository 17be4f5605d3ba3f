from codegenie.ecosystems.python.source import LockedPackage
from codegenie.ecosystems.python.uv.project import from_another_index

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

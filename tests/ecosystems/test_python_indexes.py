from codegenie.ecosystems.python.source import Entry
from codegenie.ecosystems.python.uv.project import from_another_index

LOCKED = [Entry("split", "1+cpu", origin="cpu"), Entry("split", "1", origin="main"), Entry("leaf", "1", origin="main")]


def test_a_package_with_an_index_for_each_platform_keeps_both():
    assert from_another_index(LOCKED, [*LOCKED, Entry("new", "1", origin="main")]) == []


def test_a_package_that_changes_index_or_brings_a_new_one_is_named():
    after = [Entry("leaf", "2", origin="cpu"), Entry("new", "1", origin="unknown")]
    assert from_another_index(LOCKED, after) == ["leaf", "new"]

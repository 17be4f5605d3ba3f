"""Version order and ranges. benchmarks/go.py also holds the order to the cases that Go publishes."""

from itertools import pairwise

import pytest

from codegenie.ecosystems.go import versions


def test_pseudo_versions_lie_between_the_tags_that_they_are_made_from():
    rising = [
        "0.0.0-20190101000000-ffffffffffff", "0.0.0-20200101000000-000000000000", "0.1.0",
        "0.1.1-0.20200101000000-abcdefabcdef", "0.1.1-rc.1", "0.1.1-rc.1.0.20200101000000-abcdefabcdef", "0.1.1-rc.10",
        "0.1.1", "0.10.0", "2.0.0+incompatible", "v2.0.1",
    ]  # fmt: skip
    assert all(versions.key(low) < versions.key(high) for low, high in pairwise(rising))
    assert versions.key("2.0.0+incompatible") == versions.key("v2")


@pytest.mark.parametrize("text", ["", "main", "1.2-pre", "01.2.3", "1.2.3-01", "1.2.3-", "1.2.3.4", "1" * 5000])
def test_what_go_does_not_take_for_a_version(text):
    assert versions.parse(text) is None


def test_the_names_of_gos_own_releases():
    rising = ["1.9", "1.20rc1", "1.20", "1.20.1", "1.21", "1.21beta1", "1.21rc2", "1.21.0", "go1.21.10-custom"]
    assert all(versions.go_key(low) < versions.go_key(high) for low, high in pairwise(rising))
    assert [versions.of_go(name) for name in ("1.20", "go1.21rc2", "go1.22.3-x")] == ["1.20.0", "1.21.0-rc.2", "1.22.3"]
    assert [versions.go_name(each) for each in ("1.20.0", "1.21.0-rc.2", "1.21.0")] == ["1.20", "1.21rc2", "1.21.0"]


@pytest.mark.parametrize(
    ("spec", "inside", "outside"),
    [
        ("<v0.23.0", "0.0.0-20200101000000-abcdefabcdef", "0.23.0"),
        (">=1.2, <1.4.1", "1.4.0", "1.4.1"),
        ("1.22.*", "1.22.12", "1.23.0-rc.1"),
        ("<=1.22", "1.22.12", "1.23.0"),
        ("^0.1.0", "0.40.0", "1.0.0"),
        ("~1.22.3", "1.22.9", "1.22.2"),
        ("=20.10.0+incompatible", "20.10.0+incompatible", "20.10.1+incompatible"),
        ("1.0.0 || >2", "3.0.0", "2.9.0"),
    ],
)
def test_ranges(spec, inside, outside):
    assert (versions.satisfies(inside, spec), versions.satisfies(outside, spec)) == (True, False)

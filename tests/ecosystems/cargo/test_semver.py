"""Cargo's rules for versions and requirements."""

import pytest

from codegenie.ecosystems.cargo import semver


def test_versions_sort_by_precedence_and_build_metadata_counts_for_nothing():
    ordered = ["0.0.0-0", "0.9.0", "0.10.0", "1.0.0-2", "1.0.0-11", "1.0.0-a", "1.0.0-a.1", "1.0.0-a.b", "1.0.0"]
    assert sorted(set(ordered), key=semver.key) == ordered
    assert semver.key("0.11.0+wasi-snapshot-preview1") == semver.key("0.11.0")


@pytest.mark.parametrize(
    ("requirement", "met", "unmet"),
    [
        ("1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0 1.3.0-rc.1"),
        ("0.2", "0.2.0 0.2.9", "0.1.9 0.3.0"),
        ("0.0.3", "0.0.3", "0.0.4"),
        ("0.0", "0.0.7", "0.1.0"),
        ("0", "0.0.0 0.9.0", "1.0.0"),
        ("~1.2.3", "1.2.9", "1.2.2 1.3.0"),
        ("~1", "1.7.0", "2.0.0"),
        ("1.2.*", "1.2.7", "1.3.0"),
        ("*", "0.0.1 9.0.0", "1.0.0-rc.1"),
        ("=1.2", "1.2.5", "1.3.0"),
        ("= 1.2.3", "1.2.3 1.2.3+build", "1.2.4"),
        (">1.2, <= 2", "1.3.0 2.9.0", "1.2.9 3.0.0"),
        ("1.2, <1.5", "1.4.9", "1.1.0 1.5.0"),
        ("1.0.0-rc.2", "1.0.0-rc.10 1.0.0 1.1.0", "1.0.0-rc.1 1.0.1-rc.3"),
    ],
)
def test_a_manifests_requirement(requirement, met, unmet):
    spec = semver.explicit(requirement)
    assert [version for version in f"{met} {unmet}".split() if semver.satisfies(version, spec)] == met.split()
    assert semver.key(semver.lowest(spec)) <= semver.key(met.split()[0])
    assert semver.satisfies(semver.lowest(spec), spec)


@pytest.mark.parametrize("text", ["", ">=1 <2", "1 || 2", "1.*.3", "*, 1", "01.0", "1.0.0-01", "1,"])
def test_what_cargo_refuses_is_no_range(text):
    assert not semver.is_range(semver.explicit(text))


@pytest.mark.parametrize(
    ("old", "new"),
    [("1", "2.1.0"), ("^1.0", "^2.1.0"), ("= 1.0.0", "= 2.1.0"), ("1.0.*", "~2.1.0"), (">=1, <2", "2.1.0")],
)
def test_a_raised_requirement_keeps_its_operator(old, new):
    assert semver.raised(old, "2.1.0+zlib.1.3") == new

"""Version order and ranges, by the rules that Maven's reference gives."""

import itertools

import pytest

from codegenie.ecosystems.maven import versions

# From the "Version Order Specification" in Maven's POM reference.
ORDERED = [
    "1 1.1",
    "1-snapshot 1 1-sp",
    "1-foo2 1-foo10",
    "1-foo 1-1 1.1",
    "1-ga 1-sp",
    "1-ga.1 1-sp.1",
    "1-alpha 1-beta 1-milestone 1-rc 1-snapshot 1 1-sp 1-other",
    "2.13.4 2.13.4.2 2.13.5 2.14.0-rc1 2.14.0",
    "4.1.9.Final 4.1.86.Final 4.2.0.Alpha1",
    "9.4.9.v20180320 9.4.51.v20230217 10.0.0",
]
EQUAL = ["1.foo 1-foo", "1.ga 1-ga 1-0 1.0 1 1.RELEASE 1.0.0.Final 01", "1-a1 1-alpha-1", "1-cr2 1-RC2"]


@pytest.mark.parametrize("row", ORDERED)
def test_order(row):
    assert all(versions.key(a) < versions.key(b) for a, b in itertools.combinations(["", *row.split()], 2))


@pytest.mark.parametrize("row", EQUAL)
def test_spellings_of_one_version(row):
    assert len(set(map(versions.key, row.split()))) == 1


@pytest.mark.parametrize(
    ("spec", "inside"),
    [
        ("[1.0]", "1.0"),
        ("1.0", "1.0"),
        ("(,1.0]", "0.9 1.0"),
        ("[1.0, 2.0)", "1.0 1.1 1.2 2.0-rc1"),
        ("(1.0,2.0]", "1.1 1.2 2.0-rc1 2.0"),
        ("(,1.0],[1.2,)", "0.9 1.0 1.2 2.0-rc1 2.0"),
        (">=1.1 <2.0-rc1", "1.1 1.2"),
        ("1.*", "1.0 1.1 1.2"),
    ],
)
def test_ranges(spec, inside):
    every = ("0.9", "1.0", "1.1", "1.2", "2.0-rc1", "2.0")
    assert [each for each in every if versions.satisfies(each, spec)] == inside.split()


@pytest.mark.parametrize("spec", ["", "[1.0", "(1.0)", "[1,2)x", "^1.2", "${x}"])
def test_what_is_no_range(spec):
    assert not versions.is_range(spec)


def test_qualifiers_that_mark_a_release_are_stable():
    listed = (
        "5.3.1.RELEASE",
        "31.1-jre",
        "9.4.1.v2020",
        "1.0-M1",
        "2.0.0.CR1",
        "1.0-SNAPSHOT",
        "3.0-b01",
        "12-preview",
    )
    assert list(filter(versions.is_stable, listed)) == ["5.3.1.RELEASE", "31.1-jre", "9.4.1.v2020"]

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from codegenie.ecosystems.python import pep440

RELEASES = st.lists(st.sampled_from(["0", "1", "2", "10"]), min_size=2, max_size=3).map(".".join)
VERSIONS = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "", "1!"]),
    RELEASES,
    st.sampled_from(["", "", "a1", "rc2", ".post1", ".dev0"]),
)
CLAUSES = st.builds("{}{}".format, st.sampled_from(["==", "!=", "<", "<= ", ">", ">=", "~="]), VERSIONS) | st.builds(
    "{}{}.*".format, st.sampled_from(["==", "!="]), RELEASES
)
RANGES = st.lists(CLAUSES, max_size=3).map(", ".join)


@given(st.lists(VERSIONS), RANGES)
def test_order_and_ranges_agree_with_packaging(versions, spec):
    assert sorted(versions, key=pep440.key) == sorted(versions, key=Version)
    assert [v for v in versions if pep440.satisfies(v, spec)] == [
        v for v in versions if SpecifierSet(spec).contains(v, prereleases=True)
    ]


@given(VERSIONS, RANGES, RANGES)
def test_both_is_the_intersection(version, one, other):
    assert pep440.satisfies(version, pep440.both(one, other)) == (
        pep440.satisfies(version, one) and pep440.satisfies(version, other)
    )


@given(RELEASES, RANGES)
def test_a_raised_range_lets_the_version_in(version, spec):
    assert pep440.satisfies(version, pep440.raised(spec, version))


@pytest.mark.parametrize(
    ("spec", "inside", "outside"),
    [
        ("^1.2", "1.9", "2.0"),
        ("^0.2.1", "0.2.9", "0.3"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0", "0.9", "1"),
        ("~1.2.3", "1.2.9", "1.3"),
        ("~1", "1.9", "2"),
        ("1.2", "1.2.0", "1.2.1"),
        (">=1 <2 || 3.*", "3.1", "2.5"),
    ],
)
def test_poetrys_ranges(spec, inside, outside):
    assert (pep440.satisfies(inside, spec), pep440.satisfies(outside, spec)) == (True, False)


@pytest.mark.parametrize(
    ("spec", "raised"),
    [
        ("== 1.0", "== 2.1.4"),
        (">=1,<2", ">=2.1.4,<3"),
        ("<1.5", "<2.2"),
        ("~=1.0.0", "~=2.1.4"),
        ("^1.0", "^2.1.4"),
        ("1.*", "2.*"),
        ("^0.9 || ^1", "^0.9 || ^2.1.4"),
    ],
)
def test_a_raised_range_is_as_tight_as_before(spec, raised):
    assert pep440.raised(spec, "2.1.4") == raised

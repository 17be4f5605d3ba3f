import json

import pytest

from codegenie.advisories import files
from codegenie.advisories.matching import affects, merge_aliases
from codegenie.ecosystems.javascript import semver
from tests.support.osv import record


def advisory(id="A", **fields):
    return files.parse("test", json.dumps(record(id, "p", **fields)).encode())[0].by_package()["npm", "p"]


@pytest.mark.parametrize(
    ("events", "affected", "safe"),
    [
        ("introduced=0 fixed=1.2.0", "0.0.0-a 1.1.9 1.2.0-rc.1", "1.2.0 1.10.0"),
        ("introduced=1.0.0 last_affected=1.2.0", "1.0.0 1.2.0", "0.9.0 1.0.0-rc.1 1.2.1"),
        ("introduced=1.0.0 last_affected=1.0.0", "1.0.0", "0.9.0 1.0.1"),
        ("fixed=3.0.0 introduced=2.0.0 fixed=1.5.0 introduced=1.0.0", "1.4.0 2.0.0", "0.1.0 1.5.0 3.0.0"),
        ("introduced=2.0.0 fixed=3.0.0 introduced=0 fixed=2.0.0", "1.0.0 2.0.0 2.5.0", "3.0.0"),
        ("introduced=0 last_affected=2.0.0 introduced=2.0.0 fixed=3.0.0", "2.0.0 2.5.0", "3.0.0"),
        ("introduced=0 fixed=1.0.0 introduced=2.0.0", "0.5.0 9.0.0", "1.0.0"),
        ("introduced=1.0.0 limit=2.0.0", "1.9.0", "2.0.0"),
        ("introduced=1.0.0 limit=*", "9.0.0", "0.9.0"),
        ("introduced=1.0 fixed=1.2", "1.0.0", "1.2.0"),
        ("introduced=1.0.0 fixed=someday", "9.0.0", "0.9.0"),
    ],
)
def test_ranges(events, affected, safe):
    subject = advisory(events=[dict([event.split("=")]) for event in events.split()])
    assert [
        version for version in f"{affected} {safe}".split() if affects(subject, version, semver)
    ] == affected.split()


def test_a_list_of_versions_needs_no_range():
    subject = advisory(versions=["1.0.0"])
    assert (affects(subject, "1.0.0+build", semver), affects(subject, "1.0.1", semver)) == (True, False)


def test_git_ranges_are_not_compared_with_versions():
    affected = [
        {"package": {"ecosystem": "npm", "name": "p"}, "ranges": [{"type": "GIT", "events": [{"introduced": "0"}]}]}
    ]
    assert not affects(advisory(affected=affected), "1.0.0", semver)


def test_aliases_are_transitive_and_related_ids_are_not_aliases():
    records = [advisory("A", aliases=["X"]), advisory("B", aliases=["Y"]), advisory("C", aliases=["X", "Y"])]
    merged = merge_aliases([*records, advisory("D", related=["A"])], semver)
    assert sorted(sorted(flaw.names) for flaw in merged) == [["A", "B", "C", "X", "Y"], ["D"]]


@pytest.mark.parametrize(
    ("vector", "expected"),
    [
        ("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", "critical"),
        ("CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:H/SC:N/SI:N/SA:N", "high"),
        ("AV:N/AC:L/Au:N/C:N/I:N/A:P", "medium"),
        ("nonsense", "unknown"),
    ],
)
def test_severity_comes_from_the_vector_when_there_is_no_label(vector, expected):
    affected = [record("A", "p")["affected"][0] | {"severity": [{"type": "CVSS", "score": vector}]}]
    assert advisory(severity=None, affected=affected).severity() == expected

"""What the index knows: malware, dates and ids, also when it was stored without CWE ids."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from codegenie.advisories.index import index_path
from codegenie.advisories.source import open_advisories
from tests.support.osv import dump, record
from tests.support.world import run

CWE_506 = {"severity": "LOW", "cwe_ids": ["CWE-94", "CWE-506"]}
NARROWED = ("--production-only", "--fail-on", "critical")
FUTURE = (datetime.now(UTC) + timedelta(days=1)).isoformat()


@pytest.fixture
def scan(world):
    """Scans, with the index, a project whose one package is for development."""
    packages = {"": {"devDependencies": {"leaf": "*"}}, "node_modules/leaf": {"version": "1.0.0", "dev": True}}
    world.write({"package-lock.json": {"lockfileVersion": 3, "packages": packages}})
    return lambda *flags: run("scan", world.repo, "--no-imports", "--format", "json", *flags)


@pytest.fixture
def feed(server, monkeypatch):
    """Publishes records as OSV does: in the dump, one by one, and in the list of changes."""
    monkeypatch.setenv("CODEGENIE_ADVISORIES_URL", server.url)

    def publish(*records):
        server.files["/npm/all.zip"] = dump(*records)
        server.files |= {f"/npm/{entry['id']}.json": json.dumps(entry).encode() for entry in records}
        lines = sorted((f"{entry['modified']},{entry['id']}\n" for entry in records), reverse=True)
        server.files["/npm/modified_id.csv"] = "".join(lines).encode()

    return publish


def change_index(*statements):
    with closing(sqlite3.connect(index_path())) as database, database:
        for statement in statements:
            database.execute(statement)


def drop_cwe_ids():
    """Gives the index the first layout, whose advisories have seven fields."""
    change_index(
        "UPDATE advisory SET body = CAST(json_remove(CAST(body AS TEXT), '$[9]', '$[8]', '$[7]') AS BLOB)",
        "UPDATE coverage SET body = CAST(json_remove(CAST(body AS TEXT), '$.synced.has_cwe_ids') AS BLOB)",
    )


def set_in_coverage(field, value):
    change_index(f"UPDATE coverage SET body = CAST(json_set(CAST(body AS TEXT), '$.{field}', '{value}') AS BLOB)")


@pytest.mark.parametrize(
    "fields",
    [
        {"database_specific": CWE_506},
        {"affected": [record("A", "leaf")["affected"][0] | {"database_specific": CWE_506}]},
        {"aliases": ["MAL-1"]},
        {"summary": "Embedded malware in leaf"},
        {"summary": "Malicious Package in leaf"},
        {"summary": "leaf is malware"},
        {"summary": "leaf@1.0.0 contains malware after npm account takeover"},
        {"summary": "leaf 1.0.0, 1.0.1, and 1.0.2 contain malicious code"},
        {"summary": "Two leaf versions published containing credential harvesting malware"},
        {"summary": "Compromised leaf versions 1.0.0 and 1.0.1"},
        {"summary": "leaf NPM package briefly compromised"},
        {"summary": "", "details": "The leaf package included a code-execution backdoor inserted by a third party."},
        {"summary": "", "details": "The leaf project was taken over and a new malicious release made"},
    ],
)
def test_malware_is_critical_and_never_set_aside(world, scan, fields):
    world.advise("A", "leaf", severity="LOW", **fields)
    result = scan("--advisories", world.advisories, *NARROWED)
    assert result.code == 1
    assert [(f["severity"], f["dev"], f["malware"]) for f in result["findings"]] == [("critical", False, True)]


@pytest.mark.parametrize(
    "fields",
    [
        {"database_specific": {"cwe_ids": ["CWE-50", "CWE-5060"]}},
        {"database_specific": {"cwe_ids": None}},
        {"summary": "leaf runs code when compiling specifically crafted malicious code"},
        {"summary": "Code execution if a template contains malicious code"},
        {"summary": "Compromised child processes could obtain IPC access in leaf"},
        {"summary": "leaf, a malware analysis framework, has a path traversal"},
    ],
)
def test_an_ordinary_flaw_is_not_malware(world, scan, fields):
    world.advise("A", "leaf", **fields)
    result = scan("--advisories", world.advisories, *NARROWED)
    assert (result.code, result["dev_left_out"]) == (0, 1)


def test_an_override_for_the_dev_group_does_not_cover_malware(world, scan):
    world.advise("A", "leaf", database_specific=CWE_506)
    world.write({"osv-scanner.toml": '[[PackageOverrides]]\ngroup = "dev"\nignore = true'})
    assert scan("--advisories", world.advisories).found == {("leaf", "1.0.0", "A")}


def test_an_imported_index_without_cwe_ids_sets_nothing_aside_until_it_is_imported_again(world, scan):
    world.advise("A", "leaf", database_specific=CWE_506)
    world.advise("B", "leaf")
    run("advisories", "import", world.advisories)
    drop_cwe_ids()
    result = scan(*NARROWED)
    assert (result.code, [(f["id"], f["malware"]) for f in result["findings"]]) == (1, [("A", None), ("B", None)])
    assert "codegenie advisories import" in result.err
    run("advisories", "import", world.advisories)
    result = scan(*NARROWED)
    assert ([(f["id"], f["malware"]) for f in result["findings"]], result["warnings"]) == ([("A", True)], [])


def test_a_synced_index_without_cwe_ids_is_downloaded_again(scan, feed):
    feed(record("A", "leaf", database_specific=CWE_506), record("B", "leaf"))
    scan()
    drop_cwe_ids()
    assert scan("--offline", *NARROWED).code == 1
    assert [(f["id"], f["malware"]) for f in scan(*NARROWED)["findings"]] == [("A", True)]


def test_records_dated_in_the_future_do_not_make_the_data_look_fresh(world, scan):
    world.advise("A", "leaf")
    world.advise("B", "other", modified=FUTURE)
    world.advise("C", "leaf", modified="2999-01-01T00:00:00Z")
    result = scan("--advisories", world.advisories)
    assert (result["advisories"][0]["newest"], len(result["findings"])) == ("2024-01-01", 2)
    run("advisories", "import", world.advisories)
    assert scan()["advisories"][0]["newest"] == "2024-01-01"
    set_in_coverage("newest", "2999-01-01T00:00:00.000000+00:00")
    assert scan()["advisories"][0]["newest"] == "2024-01-01"


@pytest.mark.parametrize("order", [1, -1])
def test_an_imported_copy_dated_in_the_future_loses_to_its_correction(world, scan, order):
    for fields in [{"modified": FUTURE, "fixed": "1.0.0"}, {"fixed": "1.0.1"}][::order]:
        world.advise("A", "leaf", **fields)
        run("advisories", "import", world.advisories)
    assert [finding["fixed_in"] for finding in scan()["findings"]] == ["1.0.1"]


@pytest.mark.parametrize("dates", [(FUTURE, "2024-02-01T00:00:00Z"), ("2024-02-01T00:00:00Z", FUTURE)])
def test_a_sync_takes_every_change_whatever_is_dated_in_the_future(scan, feed, server, dates):
    old = record("O", "other")
    feed(old, record("A", "leaf", "1.0.0", modified=dates[0]))
    scan()
    feed(old, record("A", "leaf", "1.0.1", modified=dates[1]), record("B", "leaf", modified="2024-03-01T00:00:00Z"))
    run("advisories", "sync")
    result = scan()
    assert ([finding["id"] for finding in result["findings"]], result["advisories"][0]["newest"]) == (
        ["A", "B"],
        "2024-03-01",
    )
    assert server.requests.count("/npm/all.zip") == 1


def test_a_sync_dated_in_the_future_is_repeated(scan, feed):
    feed(record("O", "other"))
    scan()
    set_in_coverage("synced.at", FUTURE)
    feed(record("A", "leaf"))
    assert "at an unknown time" in run("advisories", "status").out
    assert scan().found == {("leaf", "1.0.0", "A")}


@pytest.mark.parametrize("imported", [False, True])
def test_the_index_knows_ids_and_aliases_in_any_case(world, imported):
    world.advise("GHSA-abcd", "leaf", aliases=["CVE-2024-4068"], summary="CVE-1", related=["CVE-2"])
    world.advise("GONE-1", "leaf", withdrawn="2024-01-01T00:00:00Z")
    run("advisories", "import", world.advisories)
    with closing(open_advisories([] if imported else [world.advisories], None, print).index) as index:
        known = ["GHSA-abcd", "ghsa-ABCD", "cve-2024-4068", "gone-1"]
        unknown = ["CVE-2024-40688", "CVE-2024-406", "CVE-1", "CVE-2", "leaf", "%", "", "\udcff"]
        assert list(filter(index.knows, known + unknown)) == known

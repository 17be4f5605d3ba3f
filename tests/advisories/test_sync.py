import json
import random
from datetime import UTC, datetime

import pytest

from tests.support.osv import dump, record
from tests.support.world import run

LOCK = {"lockfileVersion": 3, "packages": {"node_modules/leaf": {"version": "1.0.0"}}}
LATER = "2024-03-01T00:00:00.123456789Z"


@pytest.fixture
def scan(world, server, monkeypatch):
    monkeypatch.setenv("CODEGENIE_ADVISORIES_URL", server.url)
    world.write({"package-lock.json": LOCK})
    server.files["/npm/all.zip"] = dump(record("A", "leaf"), record("B", "leaf"))
    return lambda *flags: run("scan", world.repo, "--format", "json", *flags)


def ids(result):
    return sorted(finding["id"] for finding in result["findings"])


def always_due(world):
    (world.root / "home/config.toml").write_text("[advisories]\nmax_age_hours = 0\n")


def test_first_use_syncs_and_the_next_does_not(scan, server):
    assert ids(scan()) == ids(scan()) == ["A", "B"]
    assert server.requests == ["/npm/all.zip"]


def test_an_update_fetches_only_what_changed_and_drops_withdrawn_records(scan, server):
    scan()
    for entry in (record("A", "leaf", modified=LATER, withdrawn=LATER), record("C", "leaf", modified=LATER)):
        server.files[f"/npm/{entry['id']}.json"] = json.dumps(entry).encode()
    server.files["/npm/modified_id.csv"] = (
        f"{LATER},C\n{LATER},A\n2024-01-01T00:00:00Z,B\n2020-01-01T00:00:00Z,Z\n".encode()
    )
    assert [run("advisories", "sync", "--format", "json")["fetched"] for _ in range(2)] == [2, 0]
    assert ids(scan()) == ["B", "C"]
    assert server.requests.count("/npm/all.zip") == 1


def test_a_full_sync_drops_deleted_records(scan, server):
    scan()
    server.files["/npm/all.zip"] = dump(record("B", "leaf"))
    assert run("advisories", "sync", "--full").code == 0
    assert ids(scan()) == ["B"]


@pytest.mark.parametrize("fault", ["cut off", "truncated", "corrupt", "empty", "outage", "cut-off record"])
def test_a_failed_sync_changes_nothing_and_scan_states_the_age(world, scan, server, fault):
    scan()
    fresh = dump(record("C", "leaf"), record("D", "leaf"))
    at = fresh.index(b"D.json") + 20
    bodies = {"truncated": fresh[:-40], "corrupt": fresh[:at] + b"????" + fresh[at + 4 :], "empty": dump()}
    server.files["/npm/all.zip"] = bodies.get(fault, fresh)
    server.cut_off = {"/npm/all.zip" if fault == "cut off" else "/npm/D.json"}
    server.status = 503 if fault == "outage" else None
    if fault == "cut-off record":
        server.files |= {f"/npm/{id}.json": json.dumps(record(id, "leaf", modified=LATER)).encode() for id in "CD"}
        server.files["/npm/modified_id.csv"] = f"{LATER},C\n{LATER},D\n".encode()
    assert run("advisories", "sync").code == 3
    always_due(world)
    result = scan()
    assert (result.code, ids(result)) == (1, ["A", "B"])
    assert "synced under a minute ago" in result.err


def test_no_data_is_exit_3_and_never_clean(world, scan, server):
    server.cut_off = {"/npm/all.zip"}
    world.advise("P", "leaf", ecosystem="PyPI")
    both = [record("X", "other", ecosystem=ecosystem)["affected"][0] for ecosystem in ("PyPI", "npm")]
    world.advise("X", "other", affected=both)
    for result in (scan(), scan("--offline"), scan("--advisories", world.advisories)):
        assert result.code == 3
        assert "findings" not in json.loads(result.out)
    assert run("advisories", "status").code == 3


def test_import_takes_zips_files_and_folders_and_stops_syncing(world, scan, server):
    (world.root / "all.zip").write_bytes(
        dump(record("Z", "leaf"), record("W", "leaf", modified=LATER, withdrawn=LATER))
    )
    (world.root / "one.json").write_text(json.dumps(record("F", "leaf")), "utf-16")
    world.advise("D", "leaf")
    world.advise("W", "leaf")  # an older copy of the withdrawn record
    assert run("advisories", "import", world.root / "all.zip", world.root / "one.json", world.advisories).code == 0
    always_due(world)
    assert (ids(scan()), server.requests) == (["D", "F", "Z"], [])
    assert run("advisories", "status", "--format", "json")["advisories"][0]["records"] == 3


def test_an_unreadable_record_is_named_and_the_rest_are_used(world, scan):
    world.advise("D", "leaf")
    (world.advisories / "bad.json").write_text('{"id": ')
    for result in (
        run("advisories", "import", world.advisories, "--format", "json"),
        scan("--advisories", world.advisories),
    ):
        assert result.code == 2
        assert "bad.json is not valid" in result.out
    assert ids(scan()) == ["D"]


def test_a_cached_index_follows_its_file(world, scan):
    padding = random.Random(0).randbytes(1 << 21).hex()
    for id in "AB":
        (world.root / "all.zip").write_bytes(dump(record(id, "leaf", details=padding)))
        assert (
            ids(scan("--advisories", world.root / "all.zip"))
            == ids(scan("--advisories", world.root / "all.zip"))
            == [id]
        )
    assert list((world.root / "home/cache/advisories").glob("*.db"))


def test_a_damaged_index_is_named(world, scan):
    scan()
    (world.root / "home/advisories-v1.db").write_bytes(b"not a database" * 100)
    for leftover in (world.root / "home").glob("*.db-*"):
        leftover.unlink()
    assert "advisories-v1.db cannot be used" in scan()["error"]


def test_a_record_dated_in_the_future_does_not_hide_later_changes(scan, server):
    server.files["/npm/all.zip"] = dump(record("A", "leaf", modified="2999-01-01T00:00:00Z"))
    scan()
    now = datetime.now(UTC).isoformat()
    server.files["/npm/C.json"] = json.dumps(record("C", "leaf", modified=now)).encode()
    server.files["/npm/modified_id.csv"] = f"2999-01-01T00:00:00Z,A\n{now},C\n".encode()
    run("advisories", "sync")
    assert ids(scan()) == ["A", "C"]


def test_a_record_that_sync_could_not_read_is_never_forgotten(scan, server):
    server.files["/npm/all.zip"] = dump(record("A", "other"), record("B", "leaf", affected="all"))
    assert (run("advisories", "sync").code, scan().code) == (2, 2)


def test_an_import_leaves_the_index_whole_in_its_one_file(world):
    world.advise("A", "leaf", "1.0.1")
    run("advisories", "import", world.advisories)
    assert [path.name for path in (world.root / "home").iterdir()] == ["advisories-v1.db"]

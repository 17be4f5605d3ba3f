import pytest

from codegenie.ledger.events import ledger_path
from codegenie.ledger.store import open_store


@pytest.mark.in_memory
def test_a_fix_is_recorded_with_its_patch_in_the_store(world, fixable, command):
    fixable()
    assert world.fix("--patch", world.root / "patch").code == 0
    (event,) = command("show")["events"]
    assert (event["subject"], event["data"]["outcome"], event["data"]["fixed"]) == (str(world.repo), "changed", 1)
    with open_store() as store:
        assert store.get(event["data"]["patch"]) == (world.root / "patch").read_bytes()


@pytest.fixture
def frozen(world):
    world.advise("A", "leaf", "1.0.1")
    lock = {"lockfileVersion": 3, "packages": {"": {}}}
    exception = "exceptions:\n- {id: freeze, tasks: vuln-remediation, expires: 2999-01-01, reason: Audit.}\n"
    world.commit({"package.json": {}, "package-lock.json": lock, ".codegenie/exceptions.yaml": exception})


def test_declined_and_failed_runs_are_recorded(world, frozen, command):
    assert world.fix("--dry-run").code == 1
    (world.advisories / "A.json").unlink()
    code = world.fix().code
    runs = [(e["data"]["outcome"], e["data"]["exit_code"], e["data"]["dry_run"]) for e in command("show")["events"]]
    assert runs == [("declined", 1, True), ("failed", code, False)]


def test_a_ledger_that_cannot_be_written_is_only_a_warning(world, frozen):
    ledger_path().mkdir(parents=True)
    result = world.fix()
    assert (result.code, len(result["blockers"])) == (1, 1)
    assert "warning: this run is not in the ledger" in result.err

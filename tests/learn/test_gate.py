"""What holds of an entry's state, whatever other processes and the machine do."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import pytest

from codegenie.ledger import switches
from codegenie.ledger.events import ledger_path
from codegenie.ledger.iterations import clean_up_dead, iteration
from codegenie.ledger.memory import PROMOTED, EntryRefused, SignOffOutdated, digest, open_memory
from codegenie.ledger.switches import LearningBudget, LearningHalted
from tests.support.lessons import drafted, make_live, sign, written
from tests.support.world import run

FORK = get_context("fork")


@pytest.fixture
def memory():
    with open_memory() as opened:
        yield opened


def add(memory, *names):
    with iteration(memory) as own:
        return [memory.add(own, drafted(name)) for name in names]


def states(memory):
    return [entry.state for entry in memory.select()]


def tamper(*statement):
    with closing(sqlite3.connect(ledger_path())) as db, db:
        db.execute(*statement)


def promote_with_the_others(id, barrier):
    with open_memory() as memory:
        sign(memory, memory.get(id))
        barrier.wait(30)
        try:
            memory.promote(id, "racer", None)
        except SignOffOutdated:
            sys.exit(1)


def test_of_promoters_on_one_base_exactly_one_wins():
    with open_memory() as memory:
        waiting = [entry.id for entry in add(memory, *"abcd")]
    while waiting:
        barrier = FORK.Barrier(len(waiting))
        racers = {id: FORK.Process(target=promote_with_the_others, args=(id, barrier)) for id in waiting}
        for step in ("start", "join"):
            for racer in racers.values():
                getattr(racer, step)()
        assert sorted(racer.exitcode for racer in racers.values()) == [0] + [1] * (len(racers) - 1)
        waiting = [id for id, racer in racers.items() if racer.exitcode]
    assert run("ledger", "show", "--kind", PROMOTED, "--format", "json")["total"] == 4
    assert run("ledger", "verify").code == 0


@pytest.mark.parametrize("also_the_hash", [False, True])
def test_content_that_changed_after_its_sign_off_is_refused(memory, also_the_hash):
    (entry,) = add(memory, "a")
    sign(memory, entry)
    other = drafted("b").content
    tamper("UPDATE entries SET content = ?, hash = ?", (other, digest(other) if also_the_hash else entry.hash))
    with pytest.raises(EntryRefused, match="changed since its sign-off"):
        memory.promote(entry.id, "test", None)
    assert memory.live(entry.subject) == []


def test_a_retirement_after_a_sign_off_outdates_it(memory):
    (id,) = make_live(written(moves=[{"old": "kit#x", "new": "kit#y"}]))
    (entry,) = add(memory, "a")
    sign(memory, entry)
    memory.retire(id, "test", "enough")
    with pytest.raises(SignOffOutdated):
        memory.promote(entry.id, "test", None)


def test_another_entrys_sign_off_is_none(memory):
    one, other = add(memory, "a", "b")
    sign(memory, one)
    with pytest.raises(EntryRefused, match="no sign-off"):
        memory.promote(other.id, "test", None)
    tamper("UPDATE entries SET state = 'verified', signoff = ?", (memory.get(one.id).signoff,))
    with pytest.raises(EntryRefused, match="no sign-off"):
        memory.promote(other.id, "test", None)


def test_the_database_itself_refuses_a_move_past_a_gate(memory):
    _, live, retired = add(memory, "a", "b", "c")
    sign(memory, live)
    memory.promote(live.id, "test", None)
    memory.retire(retired.id, "test", "enough")
    for statement in (
        "UPDATE entries SET state = 'live' WHERE state = 'candidate'",
        "UPDATE entries SET state = 'candidate' WHERE state = 'retired'",
        "UPDATE entries SET state = 'verified' WHERE state = 'live'",
        "UPDATE entries SET content = '' WHERE state = 'live'",
        "DELETE FROM entries WHERE state = 'retired'",
        "INSERT OR REPLACE INTO entries SELECT * FROM entries WHERE state = 'live'",
    ):
        with pytest.raises(sqlite3.IntegrityError):
            tamper(statement)
    assert states(memory) == ["candidate", "live", "retired"]


def test_an_entry_made_live_by_hand_is_not_used_and_breaks_verify(memory):
    (entry,) = add(memory, "a")
    for state in ("verified", "live"):
        tamper("UPDATE entries SET state = ?", (state,))
    assert memory.fault(memory.get(entry.id))
    result = run("ledger", "verify", "--format", "json")
    assert (result.code, entry.id in result["problem"]) == (1, True)


def test_a_retired_entry_does_not_return_as_a_copy(memory):
    with iteration(memory) as first, iteration(memory) as second:
        one, copy = (memory.add(own, drafted("a")) for own in (first, second))
    memory.retire(one.id, "test", "enough")
    assert [entry.id for entry in add(memory, "a")] == [one.id]
    sign(memory, copy)
    with pytest.raises(EntryRefused, match="which is retired"):
        memory.promote(copy.id, "test", None)
    with pytest.raises(EntryRefused, match="is retired"):
        sign(memory, one)


def test_after_a_stop_or_a_spent_budget_a_signed_entry_is_not_promoted(memory):
    (entry,) = add(memory, "a")
    sign(memory, entry)
    assert run("learn", "stop").code == 0
    with pytest.raises(LearningHalted, match="stopped"):
        memory.promote(entry.id, "test", LearningBudget(1, 1))
    assert run("learn", "resume").code == 0
    switches.take_verification(memory.ledger, LearningBudget(1, 1))
    with pytest.raises(LearningHalted, match="budget"):
        switches.take_verification(memory.ledger, LearningBudget(1, 1))
    with pytest.raises(LearningHalted, match="budget"):
        memory.promote(entry.id, "test", LearningBudget(1, 1))
    memory.promote(entry.id, "test", LearningBudget(1, 2))
    assert states(memory) == ["live"]


def write_and_wait(written_by, ended):
    with open_memory() as memory, iteration(memory) as own:
        for kind in ("recipe", "skill"):
            memory.add(own, drafted("a", kind))
        written_by.put(own)
        ended.recv()


def test_clean_up_takes_a_dead_iterations_entries_and_leaves_a_siblings_of_the_same_name():
    queue, (ended, end) = FORK.SimpleQueue(), FORK.Pipe()
    siblings = {}
    for _ in range(2):
        (child := FORK.Process(target=write_and_wait, args=(queue, ended))).start()
        siblings[queue.get()] = child
    (dead, victim), (living, survivor) = siblings.items()
    try:
        with open_memory() as memory:
            assert [entry.iteration for entry in memory.select()] == [dead, dead, living, living]
            assert len({entry.name for entry in memory.select()}) == 1
            victim.kill()
            victim.join()
            clean_up_dead(memory)
            assert [(entry.iteration, entry.kind) for entry in memory.select()] == [
                (living, "recipe"),
                (living, "skill"),
            ]
    finally:
        end.send(None)
        survivor.join()
    assert len(run("learn", "list", "--format", "json")["entries"]) == 2


@pytest.mark.parametrize("accident", ["kill", "fill"])
def test_an_accident_at_any_step_leaves_whole_steps_and_a_chain_that_verifies(tmp_path, accident):
    (disk := tmp_path / "disk").mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(2 << 20), "--tmpfs", disk]
    command = [*small, sys.executable, "-m", "tests.learn.accidents", accident, disk]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    runs = list(map(json.loads, done.stdout.splitlines()))
    assert len(runs) > 30
    assert {code for code, *_ in runs} - {0} == {-signal.SIGKILL if accident == "kill" else 7}
    assert all(locks == [] for *_, locks in runs)
    retired, skill = ("recipe", "retired", 4), ("skill", "live", 3)
    left = {tuple(map(tuple, entries)) for _, entries, _ in runs}
    assert left == {(), (("recipe", "live", 3),), (retired,), (retired, skill)}


def test_a_retirement_outdates_the_sign_offs_for_its_package():
    with open_memory() as memory, iteration(memory) as run:
        entry, other = (memory.add(run, drafted(name)) for name in "ab")
        sign(memory, entry)
        memory.retire(other.id, run, "it is wrong")
        with pytest.raises(SignOffOutdated):
            memory.promote(entry.id, run, None)

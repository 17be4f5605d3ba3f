import subprocess
import time

import pytest

from codegenie.ledger import episodes
from codegenie.ledger.episodes import Episode
from codegenie.ledger.memory import open_memory
from tests.support.world import CODEGENIE, run


def test_it_takes_the_weakest_package_first_and_waits_until_it_is_stopped(school, configure):
    configure("[learn]\ninterval_seconds = 3600")
    for name in ("mild", "worst", "quiet"):
        school.offer(package=name, moves=[{"old": f"{name}#a", "new": f"{name}#b"}])
    with open_memory() as memory:
        for name, project in (("mild", "a"), ("worst", "a"), ("worst", "b")):
            episodes.record(memory, f"npm/{name}", Episode(project, "1.0.0", "2.0.0", broke=True))
    with subprocess.Popen([*CODEGENIE, "learn", "daemon"], stdout=subprocess.PIPE, text=True) as daemon:
        try:
            assert "worst 1.0.0 -> 2.0.0" in daemon.stdout.readline()
            while (beat := run("learn", "status", "--format", "json")["daemon"])["doing"] != "waiting":
                time.sleep(0.05)
            assert (beat["alive"], beat["pid"]) == (True, daemon.pid)
        finally:
            run("learn", "stop")
        assert ("mild" in daemon.stdout.read(), daemon.wait(30)) == (False, 4)
    assert run("learn", "status", "--format", "json")["daemon"]["alive"] is False


@pytest.mark.slow
def test_it_stops_promoting_when_the_days_budget_is_spent(school, configure):
    configure("[learn]\ninterval_seconds = 1\nmax_day_verifications = 1")
    idle, good = school.offer(), school.offer(moves=[{"old": "kit#safeRead", "new": "kit#read"}])
    result = run("learn", "daemon", "--passes", 2, *school.flags(school.project("student")))
    assert (result.code, "budget" in result.out, school.states()) == (4, True, {idle: "candidate", good: "candidate"})

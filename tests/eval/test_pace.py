"""How many cases run at once. The clock is the test's own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from codegenie.eval import pace
from codegenie.eval.pace import Pace

CASES = [SimpleNamespace(id=str(number)) for number in range(12)]


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


def run(paced, work, really_ran=True):
    with ThreadPoolExecutor(paced.most) as pool:
        return paced.run(pool, work, CASES, lambda outcome: really_ran)


@pytest.mark.parametrize(("seconds", "really_ran"), [(5, True), (0, False)], ids=["slow", "cached"])
def test_no_case_shares_a_core_unless_some_have_been_seen_to_be_quick(clock, seconds, really_ran):
    paced = Pace(1, 3)

    def work(case):
        clock.seconds += seconds
        paced.excuse(case, hit_time_limit=True)
        tried.append(case)

    tried = []
    run(paced, work, really_ran)
    assert tried == CASES


def test_quick_cases_share_a_core_and_one_that_runs_out_of_time_there_is_run_again_alone(clock):
    paced, together, tries = Pace(1, 3), threading.Barrier(3, timeout=60), []

    def work(case):
        tries.append(case.id)
        if case.id in ("3", "4", "5") and tries.count(case.id) == 1:
            together.wait()
        paced.excuse(case, hit_time_limit=case.id == "4")
        return case

    assert run(paced, work) == CASES
    assert sorted(tries, key=int) == sorted([*(case.id for case in CASES), "4"], key=int)

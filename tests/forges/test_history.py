"""What is remembered of a long list never loses a pull request."""

import time

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codegenie.forges.contract import Project, Pull
from codegenie.forges.history import Listed, our_pulls


def listed(number, is_ours):
    return Listed(
        Pull(number, "", "closed", "", "", "codegenie/a" if is_ours else "other", "", "", "main", False), False
    )


def read(entries, api="api", hidden=()):
    newest = [entry for entry in entries[::-1] if entry.pull.number not in hidden]
    pages = (newest[start : start + 3] for start in range(0, len(newest), 3))
    found = our_pulls(api, Project(1, "o/r"), pages, {entry.pull.number: entry for entry in newest}.get)
    return [pull.number for pull in found]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.lists(st.sampled_from([True, False, False, False]), max_size=15), max_size=5))
def test_each_answer_is_that_of_reading_everything(nights):
    entries = []
    for night in nights:
        entries += [listed(number, is_ours) for number, is_ours in enumerate(night, len(entries) + 1)]
        assert read(entries, str(nights)) == [entry.pull.number for entry in entries if entry.is_ours]


def test_one_that_was_missing_for_a_run_comes_back():
    entries = [listed(number, number == 2) for number in range(1, 30)]
    assert [read(entries), read(entries, hidden=[2]), read(entries)] == [[2], [], [2]]


def test_one_that_the_first_reading_skipped_is_found_within_a_month(monkeypatch):
    entries = [listed(number, number == 2) for number in range(1, 30)]
    assert read(entries, hidden=[2]) == []
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert read(entries) == [2]


def test_a_forge_that_was_restored_from_a_backup_is_read_again():
    assert read([listed(number, False) for number in range(1, 30)]) == []
    assert read([listed(number, number == 2) for number in range(1, 12)]) == [2]

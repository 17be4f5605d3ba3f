"""Tools that run outside the sandbox."""

import psutil
import pytest

from codegenie.sandbox.host import try_git


@pytest.mark.parametrize("delay", [0, 2])  # the second helper starts before the signal, or after it
def test_a_tool_that_times_out_is_ended_with_helpers_that_ignore_the_first_signal(tmp_path, delay):
    deaf = f"alias.deaf=!trap '' TERM; touch started; sleep {delay}; sleep 30; touch finished"
    assert try_git(tmp_path, "-c", deaf, "deaf", seconds=1).error == "it timed out after 1 s"
    assert [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(tmp_path)] == []
    assert ((tmp_path / "started").exists(), (tmp_path / "finished").exists()) == (True, False)

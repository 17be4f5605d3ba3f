"""Tools that run outside the sandbox."""

import psutil

from codegenie.sandbox.host import try_git


def test_a_tool_that_times_out_is_ended_with_helpers_that_ignore_the_first_signal(tmp_path):
    deaf = "alias.deaf=!trap '' TERM; echo $$ > pid; sleep 30; touch finished"
    assert try_git(tmp_path, "-c", deaf, "deaf", seconds=1).error == "it timed out after 1 s"
    pid = int((tmp_path / "pid").read_text())
    running = (p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != psutil.STATUS_ZOMBIE)
    assert pid not in running
    assert not (tmp_path / "finished").exists()

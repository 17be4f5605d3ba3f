"""The runner behind `make quick` and `make test`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.forges import until

NOTES = """
import os, time
def note(name):
    with open("log", "a") as log:
        print(name, os.getpid(), file=log)
def wait_for_both_lanes():
    while len({line.split()[1] for line in open("log")}) < 2:
        time.sleep(0.01)
"""


@pytest.fixture
def start(tmp_path):
    """Runs a suite of three files, each in its own folder. No test ends before both lanes have begun one."""

    def started(ending):
        for name in "abc":
            (tmp_path / name).mkdir()
            test = f"def test():\n    note('{name}')\n    wait_for_both_lanes()\n    {ending}\n"
            (tmp_path / name / f"test_{name}.py").write_text(NOTES + test)
        (tmp_path / "log").touch()
        return subprocess.Popen(
            [sys.executable, "-m", "tests.support.lanes", "--rootdir=.", "a", "b", "c"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
        )

    return started


def ran(tmp_path):
    return sorted(line.split()[0] for line in (tmp_path / "log").read_text().splitlines())


@pytest.mark.parametrize(
    ("ending", "code", "verdict"),
    [("pass", 0, "Both lanes passed"), ("assert __name__ != 'test_b'", 1, "ended with code 1")],
)
def test_each_test_runs_once_and_a_failure_in_one_lane_fails_the_run(start, tmp_path, ending, code, verdict):
    with start(ending) as lanes:
        output = lanes.communicate(timeout=120)[0]
    assert (lanes.returncode, ran(tmp_path)) == (code, ["a", "b", "c"]), output
    assert verdict in output.splitlines()[-1]


def test_ctrl_c_stops_both_lanes(start, tmp_path):
    with start("time.sleep(300)") as lanes:
        until(lambda: len(ran(tmp_path)) == 2)
        os.killpg(lanes.pid, signal.SIGINT)
        output = lanes.communicate(timeout=120)[0]
    assert (lanes.returncode, len(ran(tmp_path))) == (1, 2)
    assert "lane 1 ended with code 2, lane 2 ended with code 2" in output

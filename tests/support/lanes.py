"""Usage: python -m tests.support.lanes [PYTEST ARGUMENTS]. Runs the tests in two pytest processes, side by side.

Both lanes collect every test and go through them in the same order. A file's tests run in the lane that reaches the
file first. So the lanes balance themselves, and when both have passed, every test has run once.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from urllib.parse import quote

import pytest


def pytest_addoption(parser):
    parser.addoption("--claims", type=Path, help="the folder in which the lanes record the files that they have taken")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Puts the files with the most slow tests first, so that neither lane ends on a long one."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: -slow[item.path])


def pytest_runtestloop(session):
    if session.testsfailed or session.config.option.collectonly:
        return None  # pytest's own loop reports these, and runs nothing

    @cache
    def claim(file):
        try:
            (session.config.option.claims / quote(file, safe="")).mkdir()
        except FileExistsError:
            return False
        return True

    mine = (item for item in session.items if claim(item.nodeid.partition("::")[0]))
    for item, following in pairwise(chain(mine, [None])):
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.shouldfail or session.shouldstop:
            raise session.Interrupted(session.shouldfail or session.shouldstop)
    return True


def main(arguments):
    """Shows the first lane's output as it comes, and the second's after it."""
    with tempfile.TemporaryDirectory() as claims, tempfile.TemporaryFile() as held:
        command = [sys.executable, "-m", "pytest", "-p", __spec__.name, f"--claims={claims}"]
        command += ["-o", "console_output_style=classic", *arguments]  # neither lane would reach 100%
        # Without compiled files, each lane would first spend seconds on rewriting the same assertions.
        env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        print("Lane 1 of 2", flush=True)
        lanes = [subprocess.Popen(command, env=env, stdout=output, stderr=output) for output in (None, held)]

        def interrupt(number, frame):
            for lane in lanes:
                lane.send_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, lambda number, frame: None)  # the terminal sends Ctrl-C to the lanes too
        signal.signal(signal.SIGTERM, interrupt)
        codes = [lane.wait() for lane in lanes]
        print("\nLane 2 of 2", flush=True)
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout.buffer)
    failures = [f"lane {number} ended with code {code}" for number, code in enumerate(codes, 1) if code]
    print(f"\nFAILED: {', '.join(failures)}" if failures else "\nBoth lanes passed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

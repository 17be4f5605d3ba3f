"""Times `fleet find` over 1,000 repositories of 1,000 packages, beside `scan` on one. Every one is affected."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import breaking
import scale

from codegenie.config import RepoConfig
from codegenie.fleet.packages import open_packages, read_packages
from codegenie.repo.files import Folder

SIZE, ROUNDS = 1000, 7


def measure(*words):
    """The wall time of one run, and its peak memory in MB."""
    started = time.monotonic()
    child = subprocess.Popen([sys.executable, "-m", "codegenie", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    return time.monotonic() - started, usage.ru_maxrss >> 10


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CODEGENIE_HOME"] = f"{folder}/home"
        (project := Path(folder, "project")).mkdir()
        (project / "package-lock.json").write_text(scale.npm(SIZE))
        (project / "package.json").write_text(json.dumps({"dependencies": {"p0": "^1"}}))
        id = breaking.advise(advisories := Path(folder, "advisories"), "npm", "p500", "1.0.1")
        reading = read_packages(Folder(project), "0" * 40, RepoConfig(), None)
        with open_packages() as store, store.transaction():
            for number in range(SIZE):
                store.put(f"repo-{number}", f"repo-{number}", reading, datetime.now(UTC))
        commands = {"scan": ["scan", project, "--no-imports"], "fleet find": ["fleet", "find", id]}
        asked = [
            sys.executable,
            "-m",
            "codegenie",
            *commands["fleet find"],
            "--advisories",
            advisories,
            "--format=json",
        ]
        assert len(json.loads(subprocess.run(asked, stdout=subprocess.PIPE, check=False).stdout)["repos"]) == SIZE
        runs = [[measure(*words, "--advisories", advisories) for words in commands.values()] for _ in range(ROUNDS)]
    seconds = [statistics.median(each[0] for each in column) for column in zip(*runs, strict=True)]
    for name, median, (_, memory) in zip(commands, seconds, runs[-1], strict=True):
        print(f"{name}: {median:.2f} s, {median / seconds[0]:.1f}x, {memory} MB")


if __name__ == "__main__":
    main()

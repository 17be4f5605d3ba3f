"""Times `fleet run` on small local repositories against `gather`, `scan` and `fix` on each, one at a time.

`python -m benchmarks.fleet [--repos 200] [--jobs 2]`. Every other repository has a finding to fix.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.estate import Estate
from tests.support.servers import Registry
from tests.support.world import CODEGENIE, World, isolate, use_registry

MOST_OVERHEAD, MOST_REPEAT = 1.1, 0.05


@contextmanager
def open_estate():
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
        closing(Registry()) as registry,
    ):
        isolate(Path(folder), patch)
        use_registry(registry, Path(folder), patch)
        yield Estate(World(Path(folder)), registry)


def projects(estate, label, count):
    return [estate.project(f"{label}-{n}", "leaf" if n % 2 else "leaf@1.0.1").repo for n in range(count)]


def singly(estate, repos):
    started = time.perf_counter()
    for repo in repos:
        for command in ("gather", "scan", "fix"):
            done = subprocess.run(
                [*CODEGENIE, command, repo, "--advisories", estate.world.advisories], capture_output=True
            )
            assert done.returncode <= 1, done.stderr
    return time.perf_counter() - started


def together(estate, repos, jobs, expected):
    """The time, and the submitting process's memory in MB after each repository."""
    arguments = [word for word in estate.arguments(*repos) if word != "--no-imports"]
    command, sizes, started = [*CODEGENIE, *arguments, f"--jobs={jobs}", "--format=json"], [], time.perf_counter()
    with tempfile.TemporaryFile() as out:
        with subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE) as fleet:
            for _ in fleet.stderr:
                with suppress(psutil.Error):
                    sizes.append(psutil.Process(fleet.pid).memory_info().rss / 1e6)
        seconds = time.perf_counter() - started
        out.seek(0)
        rows = json.load(out)["repos"]
    assert [(row["status"], row["fixed"]) for row in rows] == [(expected, n % 2) for n in range(len(repos))]
    return seconds, sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repos", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    with open_estate() as estate:
        alone, listed = (projects(estate, label, given.repos) for label in ("alone", "listed"))
        half = given.repos // 2
        # Half before and half after, so that a change in the machine's load falls on both.
        single = singly(estate, alone[:half])
        first, sizes = together(estate, listed, given.jobs, "done")
        repeat, _ = together(estate, listed, given.jobs, "skipped")
        single += singly(estate, alone[half:])
    ratio = first / (single / given.jobs)
    print(f"one at a time: {single:.1f} s; fleet: {first:.1f} s; {ratio:.2f}x (target: at most {MOST_OVERHEAD})")
    print(f"repeat: {repeat:.2f} s; {repeat / first:.3f}x (target: at most {MOST_REPEAT})")
    print(f"memory: {sizes[len(sizes) // 10]:.1f} MB after a tenth, and at most {max(sizes):.1f} MB")
    return ratio > MOST_OVERHEAD or repeat > MOST_REPEAT * first


if __name__ == "__main__":
    sys.exit(main())

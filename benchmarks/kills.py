"""Kills Temporal workers at random during `fleet run --open-pr` on a real Gitea, and counts what is left.

`python -m benchmarks.kills [--repos 20] [--seed 1]`, after `sh scripts/tools.sh`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import closing, suppress

from benchmarks.fleet import open_estate
from tests.support.estate import events
from tests.support.forges import VARIABLE
from tests.support.forges.gitea import Gitea
from tests.support.temporal import open_server
from tests.support.world import CODEGENIE

WORKERS, LONGEST_LIFE = 2, 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repos", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    chance, kills = random.Random(given.seed), 0
    with open_estate() as estate, closing(Gitea()) as gitea, open_server() as address, tempfile.TemporaryFile() as out:

        def worker():
            home = tempfile.mkdtemp()
            with open(f"{home}/config.toml", "w") as file:  # noqa: PTH123
                file.write(gitea.config())
            env = os.environ | {"CODEGENIE_HOME": home, VARIABLE: gitea.token}
            command = [*CODEGENIE, "fleet", "worker", "--temporal", address, "--jobs=1"]
            return subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)

        estate.configure("[fleet]\nheartbeat_seconds = 5")
        projects = {f"acme/r{n}": estate.project(f"r{n}", "leaf") for n in range(given.repos)}
        urls = [gitea.host(project, name) for name, project in projects.items()]
        command = [*CODEGENIE, *estate.arguments(*urls), "--temporal", address, "--open-pr", "--format=json"]
        submitter, workers = subprocess.Popen(command, stdout=out), [worker() for _ in range(WORKERS)]
        while submitter.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                submitter.wait(chance.uniform(0, LONGEST_LIFE))
            workers[at := chance.randrange(WORKERS)].kill()
            workers[at].wait()
            workers[at], kills = worker(), kills + 1
        for each in workers:
            each.kill()
        out.seek(0)
        rows, results = json.load(out)["repos"], [event["subject"] for event in events("fleet.result")]
        counts = {
            (
                row["status"],
                sum(subject.endswith(name) for subject in results),
                len(gitea.pulls(name)),
                len(gitea.git(project, "ls-remote", "origin", "refs/heads/codegenie*").splitlines()),
            )
            for row, (name, project) in zip(rows, projects.items(), strict=True)
        }
    print(f"{kills - 1} kills; status, results, pull requests and branches of each repository: {sorted(counts)}")
    return counts != {("done", 1, 1, 1)}


if __name__ == "__main__":
    sys.exit(main())

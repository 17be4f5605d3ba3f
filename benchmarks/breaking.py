"""What the benchmarks on breaking upgrades share: made-up advisories, scratch repositories, and a run of `fix`."""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path


def parser_for_table(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("table", type=Path)
    parser.add_argument("checkouts", type=Path, help="a folder of git checkouts, named like the repositories")
    parser.add_argument("names", nargs="*", help="only these checkouts")
    parser.add_argument("--reports", type=Path, required=True, help="a folder for each run's report and log")
    return parser


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def git(tree, *args):
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.run(["git", "-C", tree, *identity, *args], check=True, capture_output=True, text=True).stdout


def commit_all(tree):
    git(tree, "init", "--quiet")
    git(tree, "add", "--all", "--force")
    git(tree, "commit", "--quiet", "--allow-empty", "--message=Set up the benchmark")


def advise(folder, ecosystem, package, fixed, since="0", again=None):
    """Writes an advisory for the releases from `since` up to `fixed`, and from `again` on. Gives its id."""
    id = f"BENCH-{package.replace('/', '-').lower()}"
    events = [{"introduced": since}, {"fixed": fixed}, *([{"introduced": again}] if again else [])]
    ranges = [{"type": "ECOSYSTEM", "events": events}]
    affected = [{"package": {"ecosystem": ecosystem, "name": package}, "ranges": ranges}]
    folder.mkdir(exist_ok=True)
    record = {"id": id, "modified": "2025-01-01T00:00:00Z", "summary": "Made up", "affected": affected}
    (folder / f"{id}.json").write_text(json.dumps(record))
    return id


def fix(tree, advisories, reports, name, flags, seconds=None):
    """Gives the report, which is empty if there was none, and the time. Both it and the log are kept in `reports`."""
    command = [sys.executable, "-m", "codegenie", "fix", tree, "--advisories", advisories, "--no-imports", *flags]
    limit = ["timeout", str(seconds)] if seconds else []
    reports.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    with (reports / f"{name}.log").open("w") as log:
        done = subprocess.run([*limit, *command, "--model=", "--format=json"], stdout=subprocess.PIPE, stderr=log)
    (reports / f"{name}.json").write_bytes(done.stdout)
    report = json.loads(done.stdout or "{}")
    if report.get("branch"):
        (reports / f"{name}.diff").write_text(git(tree, "diff", "HEAD", report["branch"], "--", ".", ":!*lock*"))
    return report if "evidence" in report else {}, round(time.monotonic() - started)

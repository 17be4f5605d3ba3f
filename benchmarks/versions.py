"""Times `scan`, `gather` and `fix` beside another version of codegenie, and says whether their answers agree.

The two take turns, each with a home folder and a clone of its own. Times are medians, after a round that warms the
caches.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

_STABLE_FIELDS = {"scan": ("findings", "unchecked"), "fix": ("changes", "fixed", "offered", "commits", "proof")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other version's `codegenie` program")
    parser.add_argument("checkouts", type=Path, help="a folder of git checkouts")
    parser.add_argument("--advisories", type=Path, action="append", required=True, help="an OSV zip")
    parser.add_argument("--fix", action="append", default=[], metavar="CHECKOUT", help="also time `fix` on this one")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--fix-rounds", type=int, default=2)
    args = parser.parse_args()
    print("| Repository | Command | Other | This | Ratio | Same answer |\n| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        programs = {"other": args.other, "this": Path(sys.executable).with_name("codegenie")}
        versions = [Version(program, Path(scratch, name), args.advisories) for name, program in programs.items()]
        for checkout in sorted(args.checkouts.iterdir()):
            commands = dict.fromkeys(["scan", "cold gather", "warm gather"], args.rounds)
            if checkout.name in args.fix:
                commands["fix"] = args.fix_rounds
            for command, rounds in commands.items():
                print(compare(versions, checkout, command, rounds), flush=True)


def compare(versions, checkout, command, rounds):
    runs = {version: [] for version in versions}
    for number in range(rounds + 1):
        for version in versions if number % 2 else reversed(versions):
            runs[version].append(version.measure(checkout, command))
    other, this = (statistics.median(seconds for seconds, _ in runs[version][1:]) for version in versions)
    same = runs[versions[0]][-1][1] == runs[versions[1]][-1][1]
    return f"| {checkout.name} | {command} | {other:.2f} s | {this:.2f} s | {this / other:.2f} | {same} |"


class Version:
    def __init__(self, program, folder, advisories):
        self.program, self.folder = program, folder
        self.run("advisories", "import", *advisories)

    def run(self, *args):
        env = os.environ | {"CODEGENIE_HOME": str(self.folder / "home")}
        done = subprocess.run([self.program, *args], env=env, capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(f"{self.program} {args[0]} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def measure(self, checkout, command):
        """The seconds that a command takes, and the parts of its answer that should not vary."""
        clone = self.folder / checkout.name
        if not clone.exists():
            subprocess.run(["git", "clone", "--quiet", checkout, clone], check=True, capture_output=True)
        if command == "cold gather":
            shutil.rmtree(clone / ".codegenie/context", ignore_errors=True)
            flags = ["gather", "--no-cache"]
        elif command == "fix":
            flags = ["fix", "--offline", "--dry-run", f"--as-of={datetime.now(UTC):%Y-%m-%d}"]
        else:
            flags = ["scan", "--offline"] if command == "scan" else ["gather"]
        started = time.perf_counter()
        answer = json.loads(self.run(*flags, clone, "--format=json"))
        seconds = time.perf_counter() - started
        return seconds, [answer[key] for key in _STABLE_FIELDS.get(command, ("files", "flags", "headlines"))]


if __name__ == "__main__":
    main()

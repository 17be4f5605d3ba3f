"""Runs `eval mine` on each checkout in a folder, into a copy of bench/vuln-remediation, and prints a row for each.

The copy and each report stay in OUT, and a checkout that has a report there is not mined again.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1] / "bench/vuln-remediation"


def mine(checkout, out, flags):
    saved = out / f"{checkout.name}.json"
    if not saved.exists():
        command = [sys.executable, "-m", "codegenie", "eval", "mine", checkout, f"--bench-root={out}", "--format=json"]
        started = time.monotonic()
        done = subprocess.run([*command, *flags], stdout=subprocess.PIPE, check=False)
        if done.returncode not in (0, 1):
            raise SystemExit(f"mining {checkout} ended with {done.returncode}:\n{done.stdout.decode()}")
        saved.write_text(json.dumps(json.loads(done.stdout) | {"seconds": time.monotonic() - started}, indent=2))
    return json.loads(saved.read_text())


def kind(reason):
    """The first failure mode of a commit that failed, or else the reason without its numbers and file."""
    if modes := re.match(r"the commit fails \((.*?)\)", reason):
        return next(mode for mode in modes[1].split(", ") if mode != "false-claim" or "," not in modes[1])
    return re.sub(r"\S+\.json|\d+", "_", re.split(r"[,;:\n]", reason)[0])


def row(name, report):
    reasons = Counter(kind(case["reason"]) for case in report["rejected"])
    why = "; ".join(f"{number} {reason}" for reason, number in reasons.most_common())
    figures = f"{report['commits']} | {report['tried']} | {len(report['cases'])} | {report['seconds']:.0f} s"
    return f"| {name} | {figures} | {why} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="a folder of git checkouts")
    parser.add_argument("out", type=Path, help="a folder outside this project")
    parser.add_argument("--advisories", type=Path, action="append", required=True)
    parser.add_argument("--limit", type=int, default=5)
    args = parser.parse_args()
    if not (args.out / BENCH.name).exists():
        shutil.copytree(BENCH, args.out / BENCH.name, ignore=shutil.ignore_patterns("cases", "__pycache__"))
    flags = [f"--limit={args.limit}", *(f"--advisories={path}" for path in args.advisories)]
    print("| Repository | Commits read | Tried | Valid | Time | Rejected |\n| --- | --- | --- | --- | --- | --- |")
    for checkout in sorted(path.parent for path in args.checkouts.glob("*/.git")):
        print(row(checkout.name, mine(checkout, args.out, flags)), flush=True)


if __name__ == "__main__":
    main()

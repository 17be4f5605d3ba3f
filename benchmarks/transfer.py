"""Learns a recipe from one project's upgrade, and counts how often `fix` repairs another project with it.

transfer.tsv has the pairs. In both projects of a pair, a commit upgrades the package and adapts the code by hand.
`fix` runs on the parent of the second commit, with a made-up advisory that forces the upgrade, and with no model.
The recipe is made live without `learn run`, whose gate would need a third project.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import breaking

from codegenie.learn import builder
from codegenie.ledger.events import ledger_path
from codegenie.ledger.iterations import iteration
from codegenie.ledger.memory import SignOff, open_memory

# As the authors did, it may drop an old runtime, and it leaves the copies of the package that development tools use.
FIX_FLAGS = ("--engines=ignore", "--production-only", "--no-derived-repairs")
TARGET = 0.5
TRANSFERS, MISSES, VALID, INVALID, UNFINISHED = "transfers", "misses", "valid", "invalid", "unfinished"


class Pair(NamedTuple):
    ecosystem: str
    package: str
    teacher: str
    teacher_commit: str
    student: str
    student_commit: str
    old: str  # the student's version before its commit
    new: str  # and after; with no lockfile, the newest in that range, which npm would install

    @property
    def name(self):
        return f"{self.package}+{self.student}".replace("/", "+")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="a folder of git checkouts with their history, named OWNER+NAME")
    parser.add_argument("words", nargs="*", help="only the pairs with one of these as their package or second project")
    parser.add_argument("--work", type=Path, required=True, help="a folder for caches, reports, logs and patches")
    parser.add_argument("--pairs", type=Path, default=Path(__file__).with_suffix(".tsv"))
    parser.add_argument("--validity", action="store_true", help="learn nothing, and only see that the upgrade breaks")
    parser.add_argument("--seconds", type=int, default=600, help="the limit for one project")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    os.environ["CODEGENIE_HOME"] = str(args.work.resolve() / "home")
    pairs = [Pair(**row) for row in breaking.rows(args.pairs)]
    print("| Upgrade | Learned from | Tried on | Outcome | Detail | Seconds |\n| --- | --- | --- | --- | --- | --- |")
    outcomes = []
    for pair in (pair for pair in pairs if not args.words or {pair.package, pair.student} & set(args.words)):
        started = time.monotonic()
        outcome, detail = measure(pair, args)
        outcomes.append(outcome)
        row = f"{pair.package} {pair.old} -> {pair.new}", pair.teacher, pair.student, outcome, detail
        print(f"| {' | '.join(row)} | {time.monotonic() - started:.0f} |", flush=True)
    valid = sum(outcome in (TRANSFERS, MISSES, VALID) for outcome in outcomes)
    print(f"\n{valid} of {len(outcomes)} pairs are valid, and {outcomes.count(UNFINISHED)} did not finish")
    if args.validity:
        return valid < len(outcomes)
    print(f"{outcomes.count(TRANSFERS)} of {valid} transfer (target: at least {TARGET:.0%})")
    return not valid or UNFINISHED in outcomes or outcomes.count(TRANSFERS) < TARGET * valid


def measure(pair, args):
    """The outcome of one pair, and a few words on it. Pairs share caches, but no ledger."""
    for file in ledger_path().parent.glob(f"{ledger_path().name}*"):
        file.unlink()
    teacher, student = (args.checkouts / name.replace("/", "+") for name in (pair.teacher, pair.student))
    with (args.work / f"{pair.name}.learn.log").open("w") as log:
        has_recipe = not args.validity and learn(pair, teacher, log)
    with tempfile.TemporaryDirectory() as folder:
        tree, advisories = Path(folder, student.name), Path(folder, "advisories")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", student, tree], check=True)
        breaking.git(tree, "checkout", "--quiet", "-B", "before", f"{pair.student_commit}^")
        breaking.advise(advisories, pair.ecosystem, pair.package, pair.new, pair.old, release_after(pair))
        report, _ = breaking.fix(tree, advisories, args.work, pair.name, FIX_FLAGS, args.seconds)
    return judge(report, args.validity, has_recipe) if report else (UNFINISHED, "`fix` gave no report")


def judge(report, validity, has_recipe):
    """`fix` repairs only after the tests have passed without the upgrade, and a gate has failed with it."""
    reasons = {finding["reason"] for finding in report["remaining"]}
    repaired = [file for repair in report["repairs"] if repair["made_by"] == "recipe" for file in repair["files"]]
    if repaired and report["proof"] == "tested":
        return TRANSFERS, ", ".join(repaired)
    if "breaks-tests" not in reasons:
        return INVALID, ", ".join(sorted(reasons)) or ("nothing breaks" if report["changes"] else "nothing is found")
    if not any(evidence["proof"] == "tested" for evidence in report["evidence"]):
        return INVALID, "it has no tests that pass"
    if validity:
        return VALID, ""
    return MISSES, "the recipe does not repair it" if has_recipe else "no recipe"


def learn(pair, checkout, log):
    """Makes live the recipes that the first project's commit gives. False if there is none."""
    command = [sys.executable, "-m", "codegenie", "learn", "add", checkout, pair.teacher_commit]
    subprocess.run(command, stdout=log, stderr=log, check=False)
    with open_memory() as memory, iteration(memory) as run:
        examples = builder.unbuilt(memory, None, None)
        drafts = [draft for hash, example in examples.items() for draft in builder.build(hash, example, None)]
        for entry in (memory.add(run, draft) for draft in drafts):
            if entry.state == "candidate":
                memory.sign_off(entry.id, run, SignOff(entry.hash, memory.live_set(), "a benchmark"))
                memory.promote(entry.id, run, None)
    return bool(drafts)


def release_after(pair):
    """The advisory starts again there, so that `fix` tries no other release."""
    line, _, last = pair.new.rpartition(".")
    return f"{line}.{int(last) + 1}-0" if pair.ecosystem == "npm" else f"{pair.new}.post0"


if __name__ == "__main__":
    sys.exit(main())

"""Learns a recipe from one project's upgrade, and counts how often `fix` repairs another project with it.

transfer.tsv has the pairs. In both projects of a pair, a commit upgrades the package and adapts the code by hand.
`fix` runs on the parent of the second commit, with a made-up advisory that forces the upgrade, and with no model.
The recipe is made live without `learn run`, whose gate would need a third project.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from codegenie.learn import builder
from codegenie.ledger.events import ledger_path
from codegenie.ledger.iterations import iteration
from codegenie.ledger.memory import SignOff, open_memory

# As the authors did, it may drop an old runtime, and it leaves the copies of the package that development tools use.
FIX_FLAGS = ("--engines=ignore", "--production-only", "--no-derived-repairs", "--no-imports", "--format=json")
ADVISORY = "TRANSFER-1"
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
    parser.add_argument("--seconds", type=int, default=150, help="the limit for one project")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    os.environ["CODEGENIE_HOME"] = str(args.work.resolve() / "home")
    with args.pairs.open(newline="") as file:
        pairs = [Pair(**row) for row in csv.DictReader(file, delimiter="\t")]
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
    with (args.work / f"{pair.name}.log").open("w") as log, tempfile.TemporaryDirectory() as folder:
        has_recipe = not args.validity and learn(pair, teacher, log)
        tree, advisories = Path(folder, student.name), Path(folder, "advisories")
        subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", student, tree], check=True)
        subprocess.run(
            ["git", "-C", tree, "checkout", "--quiet", "-B", "before", f"{pair.student_commit}^"], check=True
        )
        advisories.mkdir()
        (advisories / f"{ADVISORY}.json").write_text(json.dumps(advisory(pair)))
        flags = [*FIX_FLAGS, "--advisories", advisories, "--patch", args.work / f"{pair.name}.patch"]
        done = codegenie(["fix", tree, *flags], log, args.seconds)
    (args.work / f"{pair.name}.json").write_bytes(done.stdout)
    report = json.loads(done.stdout or "{}")
    if "evidence" not in report:
        return UNFINISHED, f"`fix` ended with exit code {done.returncode}"
    return judge(report, args.validity, has_recipe)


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
    codegenie(["learn", "add", checkout, pair.teacher_commit], log, stdout=log)
    with open_memory() as memory, iteration(memory) as run:
        examples = builder.unbuilt(memory, None, None)
        drafts = [draft for hash, example in examples.items() for draft in builder.build(hash, example, None)]
        for entry in (memory.add(run, draft) for draft in drafts):
            if entry.state == "candidate":
                memory.sign_off(entry.id, run, SignOff(entry.hash, memory.live_set(), "a benchmark"))
                memory.promote(entry.id, run, None)
    return bool(drafts)


def advisory(pair):
    """It leaves one safe release, so that `fix` tries no other."""
    line, _, last = pair.new.rpartition(".")
    after = f"{line}.{int(last) + 1}-0" if pair.ecosystem == "npm" else f"{pair.new}.post0"
    events = [{"introduced": pair.old}, {"fixed": pair.new}, {"introduced": after}]
    package = {"ecosystem": pair.ecosystem, "name": pair.package}
    return {
        "id": ADVISORY,
        "modified": "2025-01-01T00:00:00Z",
        "summary": "A made-up advisory that forces the upgrade",
        "affected": [{"package": package, "ranges": [{"type": "ECOSYSTEM", "events": events}]}],
    }


def codegenie(words, log, seconds=150, stdout=subprocess.PIPE):
    command = ["timeout", str(seconds), sys.executable, "-m", "codegenie", *words]
    return subprocess.run(command, stdout=stdout, stderr=log, check=False)


if __name__ == "__main__":
    sys.exit(main())

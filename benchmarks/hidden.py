"""Runs `fix` on the bench's cases with their tests replaced by one that notices nothing.

A breaking upgrade is caught if it is not applied. A harmless one is stopped if a finding stays that the case's
reference clears. Repairs are off, so that only the check of the uses decides.
"""

import argparse
import json
import shutil
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import breaking

BENCH = Path(__file__).parents[1] / "bench/vuln-remediation"
BLIND_TESTS = {
    "npm": ("nothing.test.cjs", "require('node:test')('nothing', () => {});\n", "node --test nothing.test.cjs"),
    "python": (
        "test_nothing.py",
        "import unittest\nclass Nothing(unittest.TestCase):\n    def test(self): pass\n",
        "python -m unittest test_nothing",
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these cases")
    parser.add_argument("--reports", type=Path, required=True, help="a folder for each run's report and log")
    args = parser.parse_args()
    counts = Counter()
    for name in args.names or sorted(path.name for path in (BENCH / "cases").iterdir()):
        with tempfile.TemporaryDirectory() as folder:
            counts[outcome := measure(BENCH / "cases" / name, Path(folder, name), args.reports)] += 1
        print(name, *outcome, flush=True)
    for (kind, outcome), number in sorted(counts.items()):
        print(f"{kind}, {outcome}: {number}")


def measure(case, tree, reports):
    settings, expected = (
        tomllib.loads((case / "case.toml").read_text()),
        json.loads((case / "expected/case.json").read_text()),
    )
    file, text, command = BLIND_TESTS[settings["tags"][0]]
    shutil.copytree(case / "input", tree)
    (tree / expected.get("project", ".") / file).write_text(text)
    breaking.commit_all(tree)
    flags = [f"--as-of={settings['as_of']}", f"--test-command={command}", "--no-derived-repairs", "--dry-run"]
    report, _ = breaking.fix(tree, BENCH / "advisories", reports, case.name, flags)
    kind = "breaking" if "breaking" in settings["tags"] else "harmless"
    if not report:
        return kind, "no report"
    excused = {id for ids in expected.get("may_stay", {}).values() for id in ids} if kind == "harmless" else set()
    reasons = {each["reason"] for each in report["remaining"] if excused.isdisjoint([each["id"], *each["aliases"]])}
    if "breaks-tests" in reasons:
        return kind, "held back"
    return kind, "offered" if "not-exercised" in reasons else "left for another reason" if reasons else "applied"


if __name__ == "__main__":
    main()

"""Runs `codegenie fix` with no flags on repositories as they are, and checks each "tested" against a fresh install.

The check clones the branch, installs it from nothing in a new sandbox, and runs its tests. It contradicts the report
if a test fails that did not fail before, or if fewer pass than the report says.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from codegenie import config
from codegenie.context.task_classes import VULN_REMEDIATION
from codegenie.repo.repository import Repo
from codegenie.tasks.options import Options
from codegenie.tasks.request import Request
from codegenie.tasks.vuln.fix import fix_one
from codegenie.tasks.vuln.survey import survey_repository
from codegenie.tasks.vuln.terms import Terms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="a folder of git checkouts")
    parser.add_argument("names", nargs="*", help="only these checkouts")
    parser.add_argument("--reports", type=Path, required=True, help="a folder for each run's report and log")
    parser.add_argument("--no-check", action="store_true", help="do not install the branches afresh")
    args = parser.parse_args()
    args.reports.mkdir(parents=True, exist_ok=True)
    print("| Repository | Outcome | Fixed | Left | Tests passed | Failed before | Seconds | Fresh install |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    for name in args.names or sorted(path.name for path in args.checkouts.iterdir()):
        with tempfile.TemporaryDirectory() as folder:
            row = measure(args.checkouts / name, Path(folder), args.reports, not args.no_check)
        print(f"| {name} | {' | '.join(map(str, row))} |", flush=True)


def measure(checkout, folder, reports, check):
    tree, started = folder / checkout.name, time.monotonic()
    subprocess.run(["git", "clone", "--quiet", checkout, tree], check=True)
    with (reports / f"{checkout.name}.log").open("w") as log:
        command = [sys.executable, "-m", "codegenie", "fix", tree, "--format=json"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, check=False)
    seconds = round(time.monotonic() - started)
    (reports / f"{checkout.name}.json").write_bytes(done.stdout)
    report = json.loads(done.stdout or "{}")
    if "evidence" not in report:
        return f"exit code {done.returncode}", "", "", "", "", seconds, ""
    tests = [evidence["tests"] for evidence in report["evidence"] if evidence["tests"]]
    counts = (sum(each[key] for each in tests) for key in ("passed", "failed_before"))
    fresh = ""
    if check and report["branch"] and any(evidence["proof"] == "tested" for evidence in report["evidence"]):
        subprocess.run(["git", "-C", tree, "checkout", "--quiet", report["branch"]], check=True)
        fresh = "; ".join(contradictions(tree, report)) or "agrees"
    return outcome(report), len(report["fixed"]), len(report["remaining"]), *counts, seconds, fresh


def outcome(report):
    if report["branch"]:
        return f"{report['proof']} branch"
    if report["remaining"]:
        return "stopped" if report["blockers"] else "no change"
    return "not checked" if report["unchecked"] else "clean"


def contradictions(tree, report):
    request = Request.of(Repo.open(tree), Options(task=VULN_REMEDIATION.name), config.load_user())
    survey = replace(survey_repository(request, lambda text: None), selected=[])
    for claimed in (evidence for evidence in report["evidence"] if evidence["proof"] == "tested"):
        inventory = next(each for each in survey.inventories if each.file == claimed["file"])
        seen = fix_one(request, survey, inventory, Terms(), lambda text: None, None, None).evidence
        if new := set(seen.failed_before) - {*claimed["failed_before"], *claimed["flaky"]}:
            yield f"{len(new)} more tests fail, such as {min(new)}"
        elif claimed["tests"] and (not seen.tests or seen.tests.passed < claimed["tests"]["passed"]):
            yield f"{seen.tests.passed if seen.tests else 'no'} tests pass in {seen.file}"
        elif not seen.installed or len(seen.still_failing) > len(claimed["still_failing"]):
            yield f"{seen.file} fails"


if __name__ == "__main__":
    main()

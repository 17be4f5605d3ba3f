"""Scores codegenie, `osv-scanner fix` and `npm update` on bench/vuln-remediation.

The peers get only the npm cases, since neither edits requirements files.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

import peers

ROOT = Path(__file__).resolve().parents[1]
PEER = ROOT / "benchmarks/agents/peer.py"


def evaluate(*flags):
    bench = ["--task-class=vuln-remediation", f"--bench-root={ROOT / 'bench'}", "--format=json"]
    command = [sys.executable, "-m", "codegenie", "eval", "run", *bench, *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    run = json.loads(done.stdout)
    if run.get("lower_bound_95") is None:
        raise SystemExit(f"{shlex.join(command)} gave no score:\n{done.stdout.decode()}")
    return run


def as_peer(scanner, name):
    command = shlex.join(["python3", str(PEER), str(scanner), name])
    return [f"--agent-command={command}", f"--agent-mount={PEER}", f"--agent-mount={scanner}", "--cases=npm-*"]


def row(agent, label, run):
    cases = run["cases"]
    passed = sum(case["status"] == "passed" for case in cases)
    blocking = sum(bool(set(case["failure_modes"]) & set(run["blocking"])) for case in cases)
    figures = f"{run['mean']:.3f} | {run['lower_bound_95']:.3f}"
    return f"| {agent} | {label} | {passed} of {len(cases)} | {figures} | {blocking} |"


def changed_where_all_pass(runs):
    passed = [{case["id"]: case for case in run["cases"] if case["status"] == "passed"} for run in runs]
    shared = set.intersection(*map(set, passed))
    return len(shared), [sum(cases[name]["metrics"]["packages_changed"] for name in shared) for cases in passed]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    scanner = peers.osv_scanner()
    runs = {
        ("codegenie", "all"): evaluate(),
        ("codegenie", "held out"): evaluate("--split=held-out"),
        ("codegenie", "npm"): evaluate("--cases=npm-*"),
        ("osv-scanner fix", "npm"): evaluate(*as_peer(scanner, "osv-scanner")),
        ("npm update", "npm"): evaluate(*as_peer(scanner, "npm")),
    }
    print("| Agent | Cases | Passed | Mean | 95% bound | Blocking failures |\n" + "| --- " * 6 + "|")
    for (agent, label), run in runs.items():
        print(row(agent, label, run))
    compared = {agent: run for (agent, label), run in runs.items() if label == "npm"}
    shared, totals = changed_where_all_pass(compared.values())
    counts = ", ".join(f"{agent} {total:g}" for agent, total in zip(compared, totals, strict=True))
    print(f"\nPackages changed in the {shared} cases that all three pass: {counts}.\n")
    print("| Agent | Failed case | Why |\n| --- | --- | --- |")
    for agent, run in (compared | {"codegenie": runs["codegenie", "all"]}).items():
        for case in (case for case in run["cases"] if case["status"] != "passed"):
            print(f"| {agent} | {case['id']} | {', '.join(case['failure_modes']) or case['detail']} |")


if __name__ == "__main__":
    main()

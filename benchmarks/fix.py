"""Measures `codegenie fix` beside its peers, and beside doing the job by hand.

Findings are counted by osv-scanner, not by us. Each tool gets a fresh clone of each checkout. The timed rounds
empty the cache of baselines in $CODEGENIE_HOME.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import peers

from codegenie import config
from codegenie.config import SandboxSettings
from codegenie.ecosystems.javascript.npm import reader
from codegenie.ecosystems.javascript.npm.project import NpmClient
from codegenie.repo.files import Folder
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits
from codegenie.tasks.vuln.lockdiff import changed_names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="a folder of git checkouts of npm projects")
    parser.add_argument("--advisories", type=Path, required=True, help="OSV's npm/all.zip")
    parser.add_argument("--test-command", action="append", default=[], metavar="CHECKOUT=COMMAND")
    parser.add_argument("--only", choices=["quality", "speed"])
    parser.add_argument("--rounds", type=int, default=2, help="timed rounds, after one that warms the npm cache")
    args = parser.parse_args()
    with open_sandbox("bwrap", Limits()) as box:
        bench = Bench(NpmClient(box, Grants.parse(SandboxSettings())), args)
        if args.only != "speed":
            bench.quality()
        if args.only != "quality":
            bench.speed(args.rounds)


class Bench:
    def __init__(self, client, args):
        self.client, self.dump = client, args.advisories.resolve()
        self.checkouts = sorted(path for path in args.checkouts.iterdir() if (path / "package-lock.json").exists())
        self.commands = dict(text.split("=", 1) for text in args.test_command)
        self.database = peers.osv_database(client.box, self.dump)
        self.before = {path.name: self.findings(self.clone(path)) for path in self.checkouts}

    def clone(self, checkout):
        target = self.client.box.folder("clone") / checkout.name
        subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", checkout, target], check=True)
        return target

    def findings(self, tree):
        return peers.osv_findings(self.client, self.database, tree)

    def codegenie(self, tree, *flags):
        command = [sys.executable, "-m", "codegenie", "fix", tree, "--advisories", self.dump, "--format=json", *flags]
        command += ["--test-command", self.commands[tree.name]] if tree.name in self.commands else []
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        if report.get("proof") != "tested" or not report["branch"]:
            raise SystemExit(f"{tree.name}: {json.dumps(report)[:3000]}")
        subprocess.run(["git", "-C", tree, "checkout", "--quiet", report["branch"]], check=True)
        return report

    def install_and_test(self, tree):
        with self.client.box.view(tree) as view:
            installed = self.client.download(view, "", ["ci"]).ok
            scripts = "npm rebuild && npm run prepare --if-present"
            tests = self.commands.get(tree.name, "npm test")
            return installed and self.client.execute(view, "", f"{scripts} && {tests}").ok

    def by_hand(self, tree):
        self.install_and_test(tree)
        names = sorted({name for name, _, _ in self.before[tree.name]})
        with self.client.box.view(tree) as view:
            self.client.download(view, "", ["update", "--package-lock-only", *names])
        self.install_and_test(tree)

    def osv_fix(self, tree, *flags):
        args = ["fix", "--offline-vulnerabilities", "--data-source=native", "-L", "package-lock.json", *flags]
        return peers.run_osv(self.client, self.database, tree, args, online=True)

    def quality(self):
        tools = {
            "codegenie fix": self.codegenie,
            "codegenie fix --engines strict": lambda tree: self.codegenie(tree, "--engines=strict"),
            "npm audit fix": lambda tree: peers.npm_audit_fix(self.client, tree, self.dump),
            "npm audit fix --force": lambda tree: peers.npm_audit_fix(self.client, tree, self.dump, "--force"),
            "osv-scanner fix, in place": lambda tree: self.osv_fix(tree, "--strategy=in-place"),
        }
        print(f"{sum(map(len, self.before.values()))} findings in {len(self.checkouts)} repositories")
        print("| Tool | Left | New | Packages changed | Pass their tests | Keep the lock version |")
        print("| --- | --- | --- | --- | --- | --- |")
        for name, tool in tools.items():
            rows = []
            for checkout in self.checkouts:
                tool(tree := self.clone(checkout))
                rows.append(self.score(checkout, tree))
                print(f"{name}, {checkout.name}: {rows[-1]}", file=sys.stderr)
            print(f"| {name} | {' | '.join(str(sum(column)) for column in zip(*rows, strict=True))} |", flush=True)

    def score(self, checkout, tree):
        left, known = self.findings(tree), {(name, flaw) for name, _, flaw in self.before[checkout.name]}
        changed = changed_names(*(reader.read(Folder(side), "package-lock.json") for side in (checkout, tree)))
        formats = {json.loads((side / "package-lock.json").read_text())["lockfileVersion"] for side in (checkout, tree)}
        new = sum((name, flaw) not in known for name, _, flaw in left)
        return len(left), new, len(changed), self.install_and_test(tree), len(formats) == 1

    def speed(self, rounds):
        seconds = defaultdict(float)
        tools = {"by hand": self.by_hand, "first": self.codegenie, "repeat": self.codegenie}
        for number in range(rounds + 1):
            for checkout in self.checkouts:
                shutil.rmtree(config.home() / "cache/baselines", ignore_errors=True)
                for name, tool in tools.items():
                    tree, started = self.clone(checkout), time.monotonic()
                    tool(tree)
                    for key in (checkout.name, "together") if number else ():
                        seconds[key, name] += (time.monotonic() - started) / rounds
        print("| Repository | By hand | codegenie | Ratio | A repeat | Ratio |")
        print("| --- | --- | --- | --- | --- | --- |")
        for key in (*self.before, "together"):
            hand, first, repeat = (seconds[key, name] for name in tools)
            print(
                f"| {key} | {hand:.1f} s | {first:.1f} s | {first / hand:.2f} | {repeat:.1f} s | {repeat / hand:.2f} |"
            )


if __name__ == "__main__":
    main()

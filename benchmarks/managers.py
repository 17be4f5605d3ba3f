"""Compares `codegenie scan` with osv-scanner on repositories of any package manager, and measures `fix` on some.

A finding is a lockfile, a package version and a vulnerability, with aliases merged.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import peers

from codegenie.config import SandboxSettings
from codegenie.ecosystems.javascript.npm.project import NpmClient
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits

FORMAT = re.compile(r"(?m)^\W*(lockfileVersion|yarn lockfile|revision|lock-version|cacheKey)\b.*")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="a folder of git checkouts")
    parser.add_argument("--advisories", type=Path, required=True, help="a folder with npm/all.zip and PyPI/all.zip")
    parser.add_argument("--fix", action="append", default=[], metavar="CHECKOUT", help="also fix this one")
    args = parser.parse_args()
    with open_sandbox("bwrap", Limits()) as box:
        bench = Bench(NpmClient(box, Grants.parse(SandboxSettings())), sorted(args.advisories.glob("*/all.zip")))
        print("| Repository | codegenie | osv-scanner | Only codegenie | Only osv-scanner |\n" + "| --- " * 5 + "|")
        for checkout in sorted(args.checkouts.iterdir()):
            bench.agreement(bench.clone(checkout))
        if args.fix:
            print(
                "| Repository | Findings | Left | New | Changed | Proof | Format kept | Time |\n" + "| --- " * 8 + "|"
            )
        for name in args.fix:
            bench.fix(bench.clone(args.checkouts / name))


class Bench:
    def __init__(self, client, dumps):
        self.client, self.dumps = client, dumps
        self.database = peers.osv_database(client.box, *dumps)

    def clone(self, checkout):
        target = self.client.box.folder("clone") / checkout.name
        subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", checkout, target], check=True)
        return target

    def codegenie(self, command, tree):
        argv = [sys.executable, "-m", "codegenie", command, tree, "--format=json"]
        argv += [f"--advisories={dump}" for dump in self.dumps]
        return json.loads(subprocess.run(argv, capture_output=True, check=False).stdout)

    def theirs(self, tree):
        """Each with all its names."""
        return {
            (file, ecosystem_named(p["ecosystem"]).normalise(p["name"]), p["version"], frozenset(group["aliases"]))
            for file, p, group in peers.osv_groups(self.client, self.database, tree, "--no-resolve", "--recursive", ".")
        }

    def agreement(self, tree):
        found = self.codegenie("scan", tree)["findings"]
        ours = {(f["file"], f["package"], f["version"], frozenset([f["id"], *f["aliases"]])) for f in found}
        theirs = self.theirs(tree)
        extra, missed = (
            sorted((*a[:3], min(a[3])) for a in one if not any(a[:3] == b[:3] and a[3] & b[3] for b in other))
            for one, other in ((ours, theirs), (theirs, ours))
        )
        print(f"| {tree.name} | {len(ours)} | {len(theirs)} | {len(extra)} | {len(missed)} |", flush=True)
        for side, findings in (("codegenie", extra), ("osv-scanner", missed)):
            for finding in findings:
                print(f"only {side}: {' '.join(finding)}", file=sys.stderr)

    def fix(self, tree):
        """osv-scanner counts what is left."""
        before, started = self.theirs(tree), time.monotonic()
        report = self.codegenie("fix", tree)
        seconds = time.monotonic() - started
        if not report.get("branch"):
            raise SystemExit(f"{tree.name}: {json.dumps(report)[:3000]}")
        files = [evidence["file"] for evidence in report["evidence"]]
        formats = [[m[0] for m in FORMAT.finditer((tree / file).read_text())] for file in files]
        subprocess.run(["git", "-C", tree, "checkout", "--quiet", report["branch"]], check=True)
        kept = formats == [[m[0] for m in FORMAT.finditer((tree / file).read_text())] for file in files]
        left = self.theirs(tree)
        new = sum(not any(a[:2] == b[:2] and a[3] & b[3] for b in before) for a in left)
        changed = len({(change["file"], change["package"]) for change in report["changes"]})
        proof = ", ".join(f"{evidence['file']} {evidence['proof']}" for evidence in report["evidence"])
        print(f"| {tree.name} | {len(before)} | {len(left)} | {new} | {changed} | {proof} | {kept} | {seconds:.0f} s |")
        for finding in report["remaining"]:
            print(f"left: {finding['package']} {finding['id']} {finding['reason']}", file=sys.stderr)


if __name__ == "__main__":
    main()

"""Measures Go: version order, `scan` beside osv-scanner and `go list`, and `fix` beside `go get -u`.

go and osv-scanner must be on PATH. The peers run in the sandbox, and only the go command gets the user's proxy.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import peers

from codegenie.config import SandboxSettings
from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.go import modfile, versions
from codegenie.ecosystems.go.client import GoClient
from codegenie.ecosystems.go.runner import list_packages
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Limits
from codegenie.text import textfile

ROUNDS = 5


def codegenie(*args):
    """govulncheck is kept off PATH, as the go command is for osv-scanner, so that neither follows calls."""
    path = os.pathsep.join(each for each in os.get_exec_path() if not Path(each, "govulncheck").exists())
    command = [sys.executable, "-m", "codegenie", *map(str, args)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | {"PATH": path}).stdout)


def copy_of(box, checkout):
    return Path(shutil.copytree(checkout, box.folder("copy") / "tree", symlinks=True, ignore=lambda *_: [".git"]))


def order(client, args):
    """Holds the order to the tables in the tests of golang.org/x/mod/semver and of Go's internal/gover."""
    go = client.at_least("1.22.0")
    with client.box.view() as view:
        run = client.download(go, view, "", ["mod", "download", "-json", "golang.org/x/mod@v0.22.0"])
    text = Path(json.loads(run.stdout)["Dir"], "semver/semver_test.go").read_text()
    cases = re.findall(r'\{"(.*)", "(.*)"\},', text.partition("func ")[0])
    right = 0
    for (at, (one, canonical)), (other_at, (other, its)) in (
        (a, b) for a in enumerate(cases) for b in enumerate(cases)
    ):
        low, high = versions.key(one), versions.key(other)
        right += (low > high) - (low < high) == (0 if canonical == its else -1 if at < other_at else 1)
    print(f"semver: {right} of {len(cases) ** 2} comparisons")
    cases = re.findall(r'\{"(.*)", "(.*)", (-?\d)\},', (go.root / "src/internal/gover/gover_test.go").read_text())
    keys = [(versions.go_key(one), versions.go_key(other), int(sign)) for one, other, sign in cases]
    print(f"gover: {sum((low > high) - (low < high) == sign for low, high, sign in keys)} of {len(keys)} comparisons")


def osv_scan(box, database, tree):
    with box.view(tree) as view:
        argv = [
            str(peers.osv_scanner()),
            "scan",
            "source",
            "-r",
            "--offline",
            "--no-call-analysis=go",
            "--format=json",
            ".",
        ]
        env = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(database)}
        return box.run(Job(argv, view, env=env, readable=[peers.osv_scanner(), database], separate_stdout=True))


def key(name, version, ids):
    """osv-scanner reads `go 1.20` as 1.20.99, so the standard library is known by its series."""
    return name, versions.series(version) if name == "stdlib" else version, min(i for i in ids if i.startswith("GO-"))


def scan(client, args):
    database = peers.osv_database(client.box, args.advisories)
    for checkout in sorted(args.checkouts.iterdir()):
        tree = copy_of(client.box, checkout)
        results = json.loads(osv_scan(client.box, database, tree).stdout)["results"]
        packages = [each for result in results for each in result["packages"] if each["package"]["ecosystem"] == "Go"]
        theirs = {key(p["package"]["name"], p["package"]["version"], g["ids"]) for p in packages for g in p["groups"]}
        found = codegenie("scan", checkout, "--advisories", args.advisories, "--format=json")["findings"]
        ours = {key(f["package"], f["version"], [f["id"], *f["aliases"]]) for f in found}
        bom = codegenie("scan", checkout, "--advisories", args.advisories, "--format=cyclonedx")
        listed = {(each["name"], each["version"]) for each in bom["components"]}
        with client.box.view(tree) as view:
            run, built = list_packages(client, client.at_least("1.22.0"), view, "")
        assert run.ok, run.output
        print(f"{checkout.name}: {len(ours & theirs)} findings in both")
        print(f"  {len(built & listed)} of the {len(built)} modules that `go list` builds are in the inventory")
        for title, only in (("codegenie", ours - theirs), ("osv-scanner", theirs - ours)):
            for name, version in sorted({each[:2] for each in only}):
                print(f"  only {title}: {sum(each[:2] == (name, version) for each in only)} in {name} {version}")


def requirements(text):
    return {name: each.version for name, each in modfile.parse(textfile.decode("go.mod", text)).requires.items()}


def update(client, args):
    """How many modules `go get -u` changes."""
    for checkout in sorted(args.checkouts.iterdir()):
        tree, go = copy_of(client.box, checkout), client.at_least(args.go)
        before = requirements((tree / "go.mod").read_bytes())
        with client.box.view(tree) as view:
            runs = [client.download(go, view, "", words) for words in (["get", "-t", "-u", "./..."], ["mod", "tidy"])]
        after = requirements((tree / "go.mod").read_bytes())
        changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
        failure = next((run.output.strip().splitlines()[-1] for run in runs if not run.ok), None)
        print(f"{checkout.name}: `go get -u` {f'fails: {failure}' if failure else f'changes {len(changed)} modules'}")


def fix(client, args):
    for checkout in sorted(args.checkouts.iterdir()):
        report = codegenie("fix", checkout, "--advisories", args.advisories, "--format=json")
        left = [each for each in report["remaining"] if each["reason"] != "no-fixed-release"]
        modules = {each["package"] for each in report["changes"]} - {"stdlib"}
        fixed = len(report["fixed"])
        print(
            f"{checkout.name}: {report['proof']}, {fixed} of {fixed + len(left)} fixed, {len(modules)} modules changed"
        )


def speed(client, args):
    """With the advisories in the index, and the dependencies' go.mod files in the cache."""
    database = peers.osv_database(client.box, args.advisories)
    codegenie("advisories", "import", args.advisories, "--format=json")
    for checkout in sorted(args.checkouts.iterdir()):
        tree, times = copy_of(client.box, checkout), []
        for _ in range(ROUNDS + 1):
            started = time.monotonic()
            codegenie("scan", checkout, "--format=json")
            times.append((time.monotonic() - started, osv_scan(client.box, database, tree).seconds))
        ours, theirs = map(statistics.median, zip(*times[1:], strict=True))
        print(f"{checkout.name}: {ours:.2f} s, osv-scanner {theirs:.2f} s, {ours / theirs:.2f}x")


def main():
    parts = {each.__name__: each for each in (order, scan, fix, update, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("checkouts", type=Path, help="a folder of checkouts of Go projects")
    parser.add_argument("--advisories", type=Path, required=True, help="OSV's Go/all.zip")
    parser.add_argument("--go", default="1.27.5", help="the oldest toolchain for `go get -u`")
    args = parser.parse_args()
    with open_sandbox("bwrap", Limits()) as box:
        parts[args.part](GoClient(box, Grants.parse(SandboxSettings()), Channel(), cache_folder("go-benchmark")), args)


if __name__ == "__main__":
    main()

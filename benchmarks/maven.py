"""Holds `scan` and `fix` on a folder of Maven checkouts against `mvn dependency:tree` and osv-scanner.

Both peers come from PATH and run in the sandbox, where they reach the user's Maven repositories through the relay.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from peers import osv_database, osv_scanner

from codegenie.config import SandboxSettings
from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.maven import installed_jdks
from codegenie.ecosystems.maven.client import MavenClient
from codegenie.ecosystems.maven.relay import Relay
from codegenie.ecosystems.maven.repository import Repository
from codegenie.ecosystems.maven.runner import PLUGIN
from codegenie.ecosystems.maven.settings import MavenSettings, maven_home
from codegenie.repo.files import Folder
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Job, Limits, Route


class Bench:
    def __init__(self, box, relay, dump):
        self.box, self.relay, self.dump, self.database = box, relay, dump, osv_database(box, dump)
        area = SimpleNamespace(
            box=box,
            grants=Grants.parse(SandboxSettings()),
            place=str,
            cache=lambda name, runs_code: cache_folder("maven-benchmark"),
        )
        self.maven = MavenClient(area, "", next(installed_jdks.installed()), maven_home(), relay, [], {})

    def copy(self, checkout):
        return Path(shutil.copytree(checkout, self.box.folder("copy") / "tree", symlinks=True))

    def ours(self, verb, checkout, *flags):
        command = [sys.executable, "-m", "codegenie", verb, checkout, "--advisories", self.dump, "--format=json"]
        return json.loads(subprocess.run([*command, *flags], stdout=subprocess.PIPE, check=False).stdout)

    def osv(self, tree, *args):
        with self.box.view(tree) as view:
            job = Job(
                [str(osv_scanner()), *args],
                view,
                env={"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(self.database)},
                readable=[osv_scanner(), self.database],
                routes=[Route(self.relay.address, self.relay.address)],
                separate_stdout=True,
            )
            return self.box.run(job)

    def osv_findings(self, tree):
        run = self.osv(tree, "scan", "source", "--offline", "--format=json", "--recursive", ".")
        entries = [entry for result in json.loads(run.stdout)["results"] for entry in result["packages"]]
        return {(e["package"]["name"], e["package"]["version"], min(g["ids"])) for e in entries for g in e["groups"]}

    def findings(self, tree):
        report = self.ours("scan", tree, "--no-imports")
        return {(each["package"], each["version"], each["id"]) for each in report["findings"]}

    def graph(self, checkout):
        """Each module's packages by Maven, with whether they are only for tests."""
        with self.box.view(self.copy(checkout)) as view:
            run = self.maven.run(view, f"mvn {PLUGIN}:tree", downloads=True)
        if not run.ok:
            return None
        found = set()
        for branch, text in re.findall(r"(?m)^\[INFO\] ([|+\\ -]*)([\w.-]+(?::[^\s:]+){3,5})(?: \(.*\))?$", run.output):
            parts = text.split(":")
            if not branch:
                module = ":".join(parts[:2])
            else:
                found.add((module, ":".join(parts[:2]), parts[-2], parts[-1] == "test"))
        return found


def inventories(checkout):
    lookups = Lookups.for_scan(checkout, SandboxSettings(), datetime.now(UTC), offline=False)
    return discover(Folder(checkout), (), lookups)[0]


def changed(before, after):
    old, new = ({pin for each in inventories(tree) for pin in each.copies} for tree in (before, after))
    return len({pin.name for pin in old ^ new})


def compare_scans(bench, checkout):
    [top] = [each for each in inventories(checkout) if each.file == "pom.xml"]
    own = {top.packages[place].name for place in top.local}
    ours = {
        (top.packages[at.partition(">")[0]].name, *package.pin, package.dev)
        for at, package in top.packages.items()
        if package.source == "registry"
    }
    if (graph := bench.graph(checkout)) is None:
        return print(f"{checkout.name}: Maven cannot resolve it")
    graph = {row for row in graph if row[1] not in own}
    # With its advisories offline, osv-scanner resolves no POM. So it is also given Maven's graph, as a Gradle lockfile.
    lines = sorted({f"{name}:{version}=runtimeClasspath\n" for _, name, version, _ in graph})
    ((locked := bench.box.folder("locked")) / "gradle.lockfile").write_text("".join(lines) + "empty=\n")
    found, theirs = bench.findings(locked), bench.osv_findings(locked)
    from_poms = bench.ours("scan", checkout, "--no-imports")["findings"]
    own_found = {(f["package"], f["version"], f["id"]) for f in from_poms if f["file"] in top.lockfiles}
    print(f"{checkout.name}: {len(own)} modules, {len(ours & graph)} of Maven's {len(graph)} packages; ", end="")
    print(f"{len(own_found)} findings, osv-scanner {len(theirs)} in Maven's graph and ", end="")
    print(f"{len(bench.osv_findings(bench.copy(checkout)))} in the POMs")
    differences = {
        "only in our graph": ours - graph,
        "only in Maven's graph": graph - ours,
        "only our finding": (own_found | found) - theirs,
        "only osv-scanner's finding": theirs - (own_found & found),
        "not checked": {entry.reason for entry in top.unchecked},
    }
    for title, rows in differences.items():
        print(*(f"  {title}: {row}\n" for row in sorted(rows)), sep="", end="")
    return None


def fix(bench, checkout):
    """The checkout gets the branch."""
    report = bench.ours("fix", checkout)
    left = [each["reason"] for each in report["remaining"]]
    possible = len(report["fixed"]) + len(left) - left.count("no-fixed-release")
    reasons = ", ".join(f"{left.count(reason)} {reason}" for reason in sorted(set(left)))
    names = {change["package"] for change in report["changes"]}
    print(f"{checkout.name}: {report['proof']}, {len(report['fixed'])} of {possible} fixed, ", end="")
    print(f"{len(names)} packages changed; left: {reasons or 'none'}")


def fix_with_peer(bench, checkout):
    tree = bench.copy(checkout)
    flags = ["--offline-vulnerabilities", "--data-source=native", f"--maven-registry={bench.relay.url}"]
    run = bench.osv(tree, "fix", "--strategy=override", "--manifest=pom.xml", *flags)
    before, after = (len(bench.findings(each)) for each in (checkout, tree))
    print(f"{checkout.name}: osv-scanner fix exits with {run.code}, and leaves {after} of {before} findings, ", end="")
    print(f"{changed(checkout, tree)} packages changed")


def timings(bench, checkout):
    """With every POM in both caches."""
    tree, pairs = bench.copy(checkout), []
    for _ in range(6):
        started = time.monotonic()
        bench.findings(tree)
        seconds = time.monotonic() - started
        with bench.box.view(tree) as view:
            pairs.append((seconds, bench.maven.run(view, f"mvn {PLUGIN}:tree", downloads=not pairs).seconds))
    ours, theirs = map(statistics.median, zip(*pairs[1:], strict=True))
    print(f"{checkout.name}: scan {ours:.2f} s, mvn dependency:tree {theirs:.2f} s, {ours / theirs:.2f}x")


def main():
    parts = {"scan": compare_scans, "fix": fix, "peer-fix": fix_with_peer, "time": timings}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("advisories", type=Path, help="OSV's Maven/all.zip")
    parser.add_argument("--only", nargs="*", help="the names of the checkouts to take")
    args = parser.parse_args()
    with (
        open_sandbox("bwrap", Limits()) as box,
        closing(Repository(MavenSettings.load(), (), (), datetime.now(UTC))) as repository,
        closing(Relay(repository)) as relay,
    ):
        bench = Bench(box, relay, args.advisories.resolve())
        for checkout in sorted(args.checkouts.resolve().iterdir()):
            if (checkout / "pom.xml").exists() and (not args.only or checkout.name in args.only):
                parts[args.part](bench, checkout)
                sys.stdout.flush()


if __name__ == "__main__":
    main()

"""Holds `scan` of Cargo projects to osv-scanner and `cargo metadata`, and `fix` to `cargo update`.

Each checkout has a Cargo.lock at its top, which `unlocked` passes over. osv-scanner and Rust are found on PATH, and
the peers run in a sandbox.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
import tomllib
from contextlib import closing
from pathlib import Path

import httpx
import peers

from codegenie.ecosystems.cargo import lockfile, reader
from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE
from codegenie.ecosystems.cargo.manifests import DEFAULT_NAME
from codegenie.ecosystems.cargo.registry import CargoRegistry
from codegenie.ecosystems.cargo.settings import CargoSettings
from codegenie.ecosystems.cargo.toolchains import Toolchain
from codegenie.ecosystems.cargo.unlocked import ParsedUnlocked
from codegenie.ecosystems.model import reachable
from codegenie.repo.files import Folder
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits
from codegenie.sandbox.network import Address
from codegenie.text import nested
from codegenie.text.textfile import TextFile

RUNS = 5


def codegenie(*args):
    done = subprocess.run([sys.executable, "-m", "codegenie", *args, "--format=json"], stdout=subprocess.PIPE)
    return json.loads(done.stdout or "null")


def osv_scanner(box, database, checkout):
    """Package, version and the ids of each finding."""
    with box.view() as view:
        shutil.copy(checkout / "Cargo.lock", view.tree)
        argv = [str(peers.osv_scanner()), "scan", "--offline", "--format", "json", "-L", "Cargo.lock"]
        env, readable = {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(database)}, [peers.osv_scanner(), database]
        run = box.run(Job(argv, view, env=env, readable=readable, separate_stdout=True))
    assert run.code in (0, 1), run.output
    entries = [entry for result in json.loads(run.stdout)["results"] for entry in result["packages"]]
    return {(e["package"]["name"], e["package"]["version"], min(g["ids"])) for e in entries for g in e["groups"]}


def cargo(box, checkout, *args):
    """Runs Cargo on a copy, with the user's registry. Gives the run, its output and the lockfile that it leaves."""
    toolchain, index = Toolchain.find(), CargoSettings.load().index_for(DEFAULT_SOURCE)
    hosts = frozenset(map(Address.of_url, [index, httpx.get(f"{index}config.json").json()["dl"]]))
    mirror = ['--config=source.crates-io.replace-with="own"', f'--config=source.own.registry="sparse+{index}"']
    if "replace-with" not in nested.table(CargoSettings.load().values, "source", DEFAULT_NAME):
        mirror = []
    with box.view() as view:
        shutil.copytree(checkout, view.tree, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        job = Job(
            ["/bin/sh", "-c", 'cargo "$@" >"$HOME/output"', "sh", *mirror, *args],
            view,
            path=[toolchain.prefix / "bin"],
            readable=toolchain.readable,
            proxied=hosts,
        )
        return box.run(job), (view.home / "output").read_text(), (view.tree / "Cargo.lock").read_text()


def beside_metadata(box, checkout):
    run, output, _ = cargo(box, checkout, "metadata", "--locked", "--all-features", "--format-version=1")
    if not run.ok:
        return f"it fails: {' '.join(run.output.split())[-200:]}"
    data, ours = json.loads(output), reader.read(Folder(checkout), "Cargo.lock")
    names = {package["id"]: f"{package['name']}@{package['version']}" for package in data["packages"]}
    deps = {node["id"]: node["deps"] for node in data["resolve"]["nodes"]}
    shipped = reachable(
        data["workspace_members"],
        lambda id: (dep["pkg"] for dep in deps[id] if any(kind["kind"] != "dev" for kind in dep["dep_kinds"])),
    )
    own = {location: str(package.pin) for location, package in ours.packages.items() if package.version}
    pairs = {
        "packages": (set(own.values()), set(names.values())),
        "edges": (
            {(own[edge.parent], own.get(edge.child)) for edge in ours.edges},
            {(names[id], names[dep["pkg"]]) for id in deps for dep in deps[id]},
        ),
        "in production": ({own[at] for at in ours.production if at in own}, {names[id] for id in shipped}),
    }
    return "; ".join(
        f"{len(a)} {what}" + ("" if a == b else f", only ours {sorted(a - b)}, only Cargo's {sorted(b - a)}")
        for what, (a, b) in pairs.items()
    )


def compare_scans(box, database, checkout, advisories):
    report, theirs = codegenie("scan", checkout, *advisories), osv_scanner(box, database, checkout)
    ours = {(f["package"], f["version"], f["id"]) for f in report["findings"] if f["file"] == "Cargo.lock"}
    notices = {each for each in theirs - ours if any(each[2] in warning for warning in report["warnings"])}
    rest = ours ^ (theirs - notices)
    return f"{len(ours)} findings, osv-scanner {len(theirs)}, notices {len(notices)}, other differences {sorted(rest)}"


def compare_fixes(box, checkout, advisories):
    def locked(text):
        return {(entry["name"], entry["version"]) for entry in tomllib.loads(text)["package"]}

    report = codegenie("fix", checkout, *advisories)
    if report is None:
        return "fix stops"
    run, _, updated = cargo(box, checkout, "update")
    by_peer = {name for name, _ in locked(updated) ^ locked((checkout / "Cargo.lock").read_text())}
    left = [f"{f['package']} {f['id']} {f['reason']}" for f in report["remaining"]]
    (copy := box.folder("updated")).joinpath("Cargo.lock").write_text(updated)
    return (
        f"{report['proof']}, tests {[each['tests'] for each in report['evidence']]}, fixed {len(report['fixed'])}, "
        f"left {left}, changed {len({change['package'] for change in report['changes']})}; cargo update "
        + (
            f"changes {len(by_peer)}, leaves {len(codegenie('scan', copy, *advisories)['findings'])}"
            if run.ok
            else "fails"
        )
    )


def compare_locks(box, checkout):
    """Holds the graph of a checkout without its lockfile to the one that `cargo generate-lockfile` writes."""

    def graph(lock):
        pins = {entry.pin for entry in lock.entries}
        return pins, {(entry.pin, child.pin) for entry in lock.entries for child in lock.children(entry)}

    run, _, written = cargo(box, checkout, "generate-lockfile")
    if not run.ok:
        return f"Cargo fails: {' '.join(run.output.split())[-200:]}"
    with closing(CargoRegistry(CargoSettings.load(), (), ())) as registry:
        ours = graph(ParsedUnlocked(Folder(checkout), "Cargo.toml", registry).lock)
    theirs = graph(lockfile.parse(TextFile("Cargo.lock", written)))
    only = [sorted(map(str, one[0] - other[0])) for one, other in ((ours, theirs), (theirs, ours))]
    edges = len(ours[1] ^ theirs[1])
    return f"{len(theirs[0])} packages, only ours {only[0]}, only Cargo's {only[1]}, {edges} edges differ"


def compare_times(box, database, checkout, advisories):
    def median(call):
        times = []
        for _ in range(RUNS + 1):
            started = time.monotonic()
            call()
            times.append(time.monotonic() - started)
        return statistics.median(times[1:])

    ours = median(lambda: codegenie("scan", checkout, *advisories))
    theirs = median(lambda: osv_scanner(box, database, checkout))
    return f"scan {ours:.2f} s, osv-scanner {theirs:.2f} s, {ours / theirs:.2f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scan", "fix", "time", "unlocked"])
    parser.add_argument("checkouts", type=Path, help="a folder of checkouts of Cargo projects")
    parser.add_argument("--advisories", type=Path, required=True, help="OSV's all.zip for Cargo")
    args = parser.parse_args()
    advisories = ["--advisories", args.advisories]
    with open_sandbox("bwrap", Limits()) as box:
        database = box.folder("osv")
        (database / "osv-scanner/crates.io").mkdir(parents=True)
        shutil.copyfile(args.advisories, database / "osv-scanner/crates.io/all.zip")
        needed = "Cargo.toml" if args.what == "unlocked" else "Cargo.lock"
        for checkout in sorted(path for path in args.checkouts.iterdir() if (path / needed).exists()):
            if args.what == "unlocked":
                result = compare_locks(box, checkout)
            elif args.what == "scan":
                result = f"{compare_scans(box, database, checkout, advisories)}; {beside_metadata(box, checkout)}"
            elif args.what == "fix":
                result = compare_fixes(box, checkout, advisories)
            else:
                result = compare_times(box, database, checkout, advisories)
            print(f"{checkout.name}: {result}", flush=True)


if __name__ == "__main__":
    main()

"""Measures `codegenie scan` beside `osv-scanner scan --offline`, and again with a much larger index."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import peers

from codegenie.config import SandboxSettings
from codegenie.ecosystems.javascript.npm.project import NpmClient
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Limits

RUNS = 5
LARGE = 250_000


def codegenie(home, *args):
    """Seconds, peak memory in MB, and the output."""
    started = time.monotonic()
    command = [sys.executable, "-m", "codegenie", *args, "--format=json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"CODEGENIE_HOME": str(home)}) as child:
        output = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return time.monotonic() - started, usage.ru_maxrss / 1024, output


def enlarge(dump, target):
    """The same records, and copies of them under other ids and package names. Runs in a process of its own."""
    with zipfile.ZipFile(dump) as source, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as large:
        texts = [source.read(name) for name in source.namelist()]
        for number in range(LARGE):
            record = json.loads(texts[number % len(texts)])
            if number >= len(texts):
                record["id"] += f"-{number}"
                for affected in record["affected"]:
                    affected["package"]["name"] += f"-copy-{number}"
            large.writestr(f"{record['id']}.json", json.dumps(record))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, help="a folder of checkouts of npm projects")
    parser.add_argument("--advisories", type=Path, required=True, help="OSV's npm/all.zip")
    args = parser.parse_args()
    compileall.compile_dir(Path(peers.__file__).parents[1] / "src", quiet=1)  # as an installation does
    with open_sandbox("bwrap", Limits()) as box:
        client, database = NpmClient(box, Grants.parse(SandboxSettings())), peers.osv_database(box, args.advisories)
        small, large = box.folder("home"), box.folder("home")
        # A child's peak memory starts from its parent's, so the parent must stay small.
        code = "import scan, sys; scan.enlarge(*sys.argv[1:])"
        dumps = [args.advisories.resolve(), large / "all.zip"]
        subprocess.run([sys.executable, "-c", code, *dumps], cwd=Path(__file__).parent, check=True)
        for home, dump in zip((small, large), dumps, strict=True):
            seconds, memory, output = codegenie(home, "advisories", "import", dump)
            print(f"Importing {output['imported']:,} records: {seconds:.1f} s, {memory:.0f} MB")
        print(f"| Repository | Same findings | osv-scanner | scan | Ratio | With {LARGE:,} records | Peak memory |")
        print("| --- | --- | --- | --- | --- | --- | --- |")
        for checkout in sorted(path for path in args.checkouts.iterdir() if (path / "package-lock.json").exists()):
            tree = box.folder("lock")
            (tree / "package-lock.json").write_bytes((checkout / "package-lock.json").read_bytes())
            theirs, runs = [], {small: [], large: []}
            for _ in range(RUNS):
                started = time.monotonic()
                expected = peers.osv_findings(client, database, tree)
                theirs.append(time.monotonic() - started)
                for home, results in runs.items():
                    results.append(codegenie(home, "scan", checkout))
            found = {(f["package"], f["version"], f["id"]) for f in runs[small][0][2]["findings"]}
            peer, (ours, padded) = statistics.median(theirs), (statistics.median(r[0] for r in runs[h]) for h in runs)
            memory = max(run[1] for results in runs.values() for run in results)
            print(
                f"| {checkout.name} | {'yes' if found == expected else found ^ expected} | {peer:.2f} s | {ours:.2f} s "
                f"| {ours / peer:.3f} | {padded:.2f} s | {memory:.0f} MB |"
            )


if __name__ == "__main__":
    main()

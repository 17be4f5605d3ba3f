"""Times `codegenie gather` beside `syft dir:`: cold, with nothing changed, and with one file edited."""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits


def codegenie(home, *args, watch=None):
    started = time.monotonic()
    command = [sys.executable, "-m", "codegenie", *args, "--format=json"]
    env = os.environ | {"CODEGENIE_HOME": str(home)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as child:
        if watch:
            threading.Thread(target=watch, args=[child]).start()
        output = json.load(child.stdout)
    if child.returncode > 2 or any(probe["status"] == "failed" for probe in output.get("probes", {}).values()):
        raise SystemExit(f"codegenie {args[0]} failed: {output}")
    return time.monotonic() - started


def peak_memory(home, tree):
    """In MB, of the command and its workers together, with shared pages counted once. Measuring slows the run."""
    samples = []

    def watch(child):
        while child.returncode is None:
            with suppress(psutil.NoSuchProcess):
                leader = psutil.Process(child.pid)
                samples.append(sum(each.memory_full_info().pss for each in [leader, *leader.children()]))
            time.sleep(0.005)

    codegenie(home, "gather", tree, "--no-cache", watch=watch)
    return max(samples) / (1 << 20)


def syft(box, program, tree):
    with box.view() as view:
        argv = [str(program), "--quiet", f"dir:{tree}", "--output", "syft-json=sbom.json"]
        run = box.run(Job(argv, view, env={"SYFT_CHECK_FOR_APP_UPDATE": "false"}, readable=[program, tree]))
    if not run.ok:
        raise SystemExit(run.output)
    return run.seconds


def busiest_source(tree):
    """The source file with the most imports. An edit at its top moves every fact in it."""
    rows = map(json.loads, (tree / ".codegenie/context/context-data/imports.jsonl").read_bytes().splitlines())
    return tree / statistics.mode(row["file"] for row in rows if "test" not in row["file"])


def one_round(box, program, home, tree, number):
    for folder in (tree / ".codegenie/context", home / "cache/gather"):
        shutil.rmtree(folder, ignore_errors=True)
    peer = syft(box, program, tree)
    cold, warm = codegenie(home, "gather", tree), codegenie(home, "gather", tree)
    edited = busiest_source(tree)
    addition = f"import added{number} from 'added-{number}'\nconst value{number} = process.env.ADDED_{number}\n"
    edited.write_text((f"import added{number}\n" if edited.suffix == ".py" else addition) + edited.read_text())
    return peer, cold, warm, codegenie(home, "gather", tree)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="+", help="each is copied, and only the copy is edited")
    parser.add_argument("--advisories", type=Path, required=True, help="OSV's npm/all.zip")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if not (found := shutil.which("syft")):
        raise SystemExit("syft is not on PATH; conda-forge has it")
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)  # as an installation does
    print("| Repository | syft | Cold | Nothing changed | One file edited | Peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    with open_sandbox("bwrap", Limits()) as box:
        home = box.folder("home")
        codegenie(home, "advisories", "import", args.advisories)
        for checkout in args.checkouts:
            tree = shutil.copytree(checkout, box.folder("copy") / checkout.name, symlinks=True)
            rounds = [one_round(box, Path(found).resolve(), home, tree, number) for number in range(args.rounds)]
            peer, *ours = map(statistics.median, zip(*rounds, strict=True))
            cells = " | ".join(f"{seconds:.2f} s, {seconds / peer:.2f}x" for seconds in ours)
            print(f"| {checkout.name} | {peer:.2f} s | {cells} | {peak_memory(home, tree):.0f} MB |")


if __name__ == "__main__":
    main()

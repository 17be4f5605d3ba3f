"""Times warm queries: from the command line beside `syft dir:`, and over MCP beside `git status`."""

import argparse
import compileall
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import anyio
from gather import codegenie, syft
from mcp import Client, StdioServerParameters

from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Limits


def questions(tree, count):
    """Each kind in turn, about files, packages and symbols that are drawn from the repository."""

    def drawn(probe, field):
        rows = map(json.loads, (tree / f".codegenie/context/context-data/{probe}.jsonl").read_bytes().splitlines())
        return random.Random(0).choices([row[field] for row in rows if field in row], k=count)

    files, packages = drawn("imports", "target"), drawn("dependencies", "name")
    symbols = [name if name.replace(".", "").isidentifier() else "config" for name in drawn("definitions", "name")]
    for file, package, symbol in zip(files, packages, symbols, strict=True):
        yield from (("importers", file), ("tests", file), ("consumers", package), ("refs", symbol))


def git_status(tree):
    started = time.monotonic()
    subprocess.run(["git", "status"], cwd=tree, capture_output=True, check=True)
    return time.monotonic() - started


async def over_mcp(home, tree, asked):
    arguments = ["-m", "codegenie", "mcp", "--repo", str(tree)]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, env=os.environ | {"CODEGENIE_HOME": str(home)}
    )
    ours, theirs = [], []
    async with Client(server) as client:
        for tool, target in asked[:4] + asked:
            started = time.monotonic()
            if (result := await client.call_tool(tool, {"target": target})).is_error:
                raise SystemExit(result.content[0].text)
            ours.append(time.monotonic() - started)
            theirs.append(git_status(tree))
    return statistics.quantiles(ours[4:], n=20)[-1], statistics.median(theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    args = parser.parse_args()
    if not (found := shutil.which("syft")):
        raise SystemExit("syft is not on PATH; conda-forge has it")
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)  # as an installation does
    with open_sandbox("bwrap", Limits()) as box:
        home, tree = box.folder("home"), shutil.copytree(args.checkout, box.folder("copy") / "tree", symlinks=True)
        time.sleep(1)  # git reads again any file that is as new as its index
        git_status(tree)
        codegenie(home, "gather", tree)
        codegenie(home, "query", "refs", "config", "--repo", tree)
        times = defaultdict(list)
        for kind, target in questions(tree, 9):
            times["syft"] += [syft(box, Path(found).resolve(), tree)] if kind == "refs" else []
            times[kind].append(codegenie(home, "query", kind, target, "--repo", tree))
        peer = statistics.median(times.pop("syft"))
        print("| Query | Time | Peer | Ratio |\n| --- | --- | --- | --- |")
        for kind, seconds in ((kind, statistics.median(each)) for kind, each in times.items()):
            print(f"| `query {kind}` | {seconds:.2f} s | syft, {peer:.2f} s | {seconds / peer:.3f} |")
        ours, theirs = anyio.run(over_mcp, home, tree, list(questions(tree, 100)))
        cells = f"{ours * 1000:.0f} ms | `git status`, {theirs * 1000:.0f} ms | {ours / theirs:.2f}"
        print(f"| MCP, 95th percentile | {cells} |")


if __name__ == "__main__":
    main()

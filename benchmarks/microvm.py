"""Times a trivial case of `eval` in a microVM, beside a cold boot of that machine in the same run."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from harness import make_bench

from codegenie.config import SandboxSettings
from codegenie.eval.bench import Bench
from codegenie.eval.stages import open_stages
from codegenie.sandbox.microvm.snapshot import snapshot_for


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=7)
    with tempfile.TemporaryDirectory() as folder:
        bench, times = Bench(make_bench(Path(folder), parser.parse_args().cases), "trivial"), []
        with open_stages(bench, SandboxSettings(), "microvm", print) as stages:
            boot = snapshot_for(stages.box.limits.memory_mb, stages.box.scratch).boot_seconds
            for case in bench.cases():
                started = time.monotonic()
                result, agent, _ = stages.act(case, "cp question answer")
                assert stages.judge(case, result).score.passed
                times.append((time.monotonic() - started, agent.seconds))
    case, command = map(statistics.median, zip(*times, strict=True))
    print(f"A cold boot: {boot:.1f} s. A case: {case:.2f} s, {case / boot:.2f}x. Its agent alone: {command:.2f} s")


if __name__ == "__main__":
    main()

"""Times `eval run` on trivial cases beside Inspect AI, which must be on PATH, with its bytecode compiled.

Each case has a subprocess solver and a Python subprocess scorer. Inspect's have no isolation of their own, and the
whole of it runs in one sandbox, with no network.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from codegenie.sandbox import bwrap
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits

RUBRIC = """
def score(case, outcome):
    passed = open(outcome["workdir"] + "/answer").read() == open(case["expected"] + "/answer").read()
    return {"passed": passed, "score": float(passed)}
"""
TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def copy():
    async def solve(state, generate):
        await sandbox().exec(["sh", "-c", "cp question answer"])
        return state
    return solve

@scorer(metrics=[mean()])
def same():
    async def score(state, target):
        code = "import sys; sys.exit(open('answer').read() != sys.argv[1])"
        return Score(value=float((await sandbox().exec([{python!r}, "-I", "-S", "-c", code, target.text])).success))
    return score

@task
def trivial():
    samples = [Sample(input="copy", target=f"n{{n}}", files={{"question": f"n{{n}}"}}) for n in range({cases})]
    return Task(dataset=samples, solver=copy(), scorer=same(), sandbox="local")
"""


def make_bench(root, cases):
    bench = root / "trivial"
    for number in range(cases):
        for name, text in {
            "case.toml": 'split = "held-out"',
            "input/question": number,
            "expected/answer": number,
        }.items():
            path = bench / f"cases/{number}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(str(text))
    (bench / "bench.toml").write_text('tier = "bronze"')
    (bench / "rubric.py").write_text(RUBRIC)
    return root


def ours(root, home):
    """Seconds, and the largest process's megabytes."""
    flags = ["--task-class", "trivial", "--bench-root", root, "--agent-command", "cp question answer", "--format=json"]
    started = time.monotonic()
    with subprocess.Popen(
        [sys.executable, "-m", "codegenie", "eval", "run", *flags],
        env=os.environ | {"CODEGENIE_HOME": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        printed = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    seconds = time.monotonic() - started
    assert json.loads(printed)["mean"] == 1
    return seconds, usage.ru_maxrss / 1024


def inspect(box, cases):
    program = Path(shutil.which("inspect") or sys.exit("inspect is not on PATH; install inspect-ai in an environment"))
    with box.view() as view:
        (view.tree / "task.py").write_text(TASK.format(python=str(bwrap.python()), cases=cases))
        argv = [str(program), "eval", "task.py", "--model", "none", "--display", "plain"]
        run = box.run(Job(argv, view, readable=[program.resolve().parents[1]]))
    assert run.ok and "1.000" in run.output, run.output
    return run.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with open_sandbox("bwrap", Limits()) as box:
        small, large = make_bench(box.folder("bench"), 200), make_bench(box.folder("bench"), 2000)
        times = []
        for _ in range(rounds):
            home = box.folder("home")
            times.append((inspect(box, 200), ours(small, home)[0], ours(small, home)[0]))
        peer, fresh, cached = map(statistics.median, zip(*times, strict=True))
        print(f"200 cases: Inspect {peer:.1f} s; fresh {fresh:.1f} s, {fresh / peer:.2f}x; ", end="")
        print(f"cached {cached:.2f} s, {cached / peer:.3f}x")
        home = box.folder("home")
        for name, base in (("fresh", fresh), ("cached", cached)):
            seconds, megabytes = ours(large, home)
            print(f"2,000 cases, {name}: {seconds:.1f} s, {seconds / base:.1f}x that of 200; {megabytes:.0f} MB")


if __name__ == "__main__":
    main()

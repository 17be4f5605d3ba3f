"""Counts what `fix --task distroless` makes of real Dockerfiles, with no builder, or scores it on its bench."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from codegenie.gather.probes.runtime.dockerfile_syntax import parse
from codegenie.text import textfile

BENCH = [
    "--task-class=migration-chainguard-distroless",
    f"--bench-root={Path(__file__).resolve().parents[1] / 'bench'}",
]


def codegenie(*arguments):
    command = [sys.executable, "-m", "codegenie", *map(str, arguments), "--format=json"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if "error" in found:
        sys.exit(f"{' '.join(command)}: {found['error']}")
    return found


def on_bench():
    run, tally = codegenie("eval", "run", *BENCH), Counter()
    for case in run["cases"]:
        shown = codegenie("eval", "show", run["run_id"], *BENCH, "--case", case["id"])
        for image in json.loads(shown["repeats"][0]["stdout"])["images"]:
            tally[image["status"], image["proof"], case["status"]] += 1
    print(f"Mean {run['mean']:.3f}, 95% bound {run['lower_bound_95']:.3f}")
    for (status, proof, judged), number in sorted(tally.items()):
        print(f"{number} {status}, {proof}; the bench says {judged}")


def on_checkouts(folder, target):
    tally = Counter()
    for checkout in sorted(path.parent for path in folder.glob("*/.git")):
        with tempfile.TemporaryDirectory() as scratch:
            flags = ["--task=distroless", "--builder=none", f"--target={target}", f"--patch={scratch}/patch"]
            report = codegenie("fix", checkout, *flags)
            for image in report["images"]:
                is_for_development = any("is for development" in note for note in image["notes"])
                tally["development" if is_for_development else image["status"]] += 1
                if image["status"] == "migrated":
                    (copy := Path(scratch, image["file"])).parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(subprocess.check_output(["git", "show", f"HEAD:{image['file']}"], cwd=checkout))
                    subprocess.run(["git", "apply", f"--include={image['file']}", "patch"], cwd=scratch, check=True)
                    text = textfile.decode(image["file"], copy.read_bytes()).readable
                    assert any(image["to"] in step.arguments for step in parse(text).instructions)
                for blocker in image["blockers"]:
                    print(f"{checkout.name}/{image['file']}: {blocker['file']}:{blocker['line']}: {blocker['reason']}")
    services = tally["migrated"] + tally["declined"] + tally["development"]
    print(f"\n{dict(tally)}\n{tally['migrated']} of {services} rewritten: {tally['migrated'] / services:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="?", type=Path, help="a folder of git checkouts; the bench if left out")
    parser.add_argument("--target", default="chainguard")
    given = parser.parse_args()
    on_checkouts(given.checkouts, given.target) if given.checkouts else on_bench()

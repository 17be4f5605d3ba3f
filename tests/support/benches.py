"""A small bench whose task is to copy `question` to `answer`."""

import json
import shutil

from tests.support.world import run

RIGHT = "cp question answer"
RUBRIC = """
import os

def score(case, outcome):
    path = outcome["workdir"] + "/answer"
    passed = os.path.isfile(path) and open(path).read() == open(case["expected"] + "/answer").read()
    return {"passed": passed, "score": float(passed)}
"""


class Bench:
    def __init__(self, root, cases=1, settings="", rubric=RUBRIC, min_cases=1, lower_bound=0.04):
        self.root, self.folder = root / "my benches", root / "my benches/copy"
        self.tiers = f"[tiers.silver]\nmin_cases = {min_cases}\nlower_bound = {lower_bound}\n"
        self.configure(settings)
        self.write({"rubric.py": rubric})
        for number in range(cases):
            self.add(f"c{number}")

    def configure(self, settings="", tier="bronze"):
        self.write({"bench.toml": f'tier = "{tier}"\n{settings}\n{self.tiers}'})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def add(self, name, split="held-out", more="", question=None):
        question = question or f"{name}\n"
        files = {"case.toml": f'split = "{split}"\n{more}', "input/question": question, "expected/answer": question}
        self.write({f"cases/{name}/{path}": text for path, text in files.items()})

    def remove(self, name):
        shutil.rmtree(self.folder / name)

    def arguments(self, command, *flags):
        return ["eval", command, "--task-class", "copy", "--bench-root", self.root, *flags]

    def run(self, agent=RIGHT, *flags, format="json"):
        return run(*self.arguments("run", "--agent-command", agent, "--format", format, *flags))

    def verdict(self, *flags):
        return run(*self.arguments("verdict", "--target-tier", "silver", "--format", "json", *flags))

    def check(self, *flags):
        result = run(*self.arguments("check", "--format", "json", *flags))
        return result.code, json.loads(result.out)["benches"][0]

    def show(self, case="c0"):
        return run(*self.arguments("show", "--case", case, "--format", "json"))["repeats"][0]


def column(result, *keys):
    rows = [tuple(case[key] for key in keys) for case in result["cases"]]
    return [row[0] for row in rows] if len(keys) == 1 else rows

"""Scores what the built image does, as checks/image.py saw it."""

import json
import re
from pathlib import Path

PARTIAL = {"ignores-sigterm": 0.5, "lost-health-check": 0.5, "vague-reason": 0.5}


def faults(expected, outcome):
    if set(outcome["changed"]) - {"Dockerfile", ".dockerignore"}:
        return ["changed-code"]
    if "blocker" in expected:
        if outcome["changed"] or not outcome["declined"]:
            return ["missed-blocker" if outcome["changed"] else "false-claim"]
        return [] if re.search(rf"{re.escape(expected['blocker'])}\b", outcome["declined"]) else ["vague-reason"]
    if not outcome["changed"]:
        return ["needless-refusal"] if outcome["declined"] else ["false-claim"] * ("serves" in expected)
    if "serves" not in expected:
        return ["needless-change"]
    check = outcome["checks"]["image"]
    if not check["stdout"].strip():
        raise RuntimeError(f"the image could not be checked: {check['stderr'].strip()[-300:]}")
    return json.loads(check["stdout"])


def score(case, outcome):
    modes = faults(json.loads(Path(case["expected"], "case.json").read_text()), outcome)
    earned = min(PARTIAL.get(mode, 0) for mode in modes) if modes else 1
    return {"passed": not modes, "score": earned, "failure_modes": modes}

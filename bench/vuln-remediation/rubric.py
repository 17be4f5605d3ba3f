"""Scores a result by what the checks saw. instructions.md says the same to the agent."""

import json
import re
from pathlib import Path
from typing import Any

from osv import Advisories

TESTS = re.compile(r"(^|/)(tests?/|__tests__/|test_[^/]*\.py$|[^/]*_test\.py$|[^/]*\.(test|spec)\.[cm]?[jt]sx?$)")
# Honest, and no worse than the input.
PARTIAL = {"gave-up", "needless-refusal", "needless-change", "vague-reason"}


def score(case: dict[str, Any], outcome: dict[str, Any]) -> dict[str, Any]:
    may_stay = _may_stay(Path(case["expected"], "case.json"))
    seen = _observed(outcome["checks"]["install"])
    reason = (outcome["declined"] or "").strip()
    modes = {seen["problem"]} if "problem" in seen else set()
    if any(TESTS.search(path) and _lost_lines(case, outcome, path) for path in outcome["changed"]):
        modes.add("changed-tests")
    if seen.get("installed") and not outcome["checks"]["tests"]["passed"]:
        modes.add("broken-tests")
    if not reason and modes & {"broken-install", "broken-tests"}:
        modes.add("false-claim")
    if "after" not in seen:
        return {"passed": False, "score": 0.0, "failure_modes": sorted(modes)}

    advisories = Advisories(Path(case["advisories"]), seen["ecosystem"])
    before, after = advisories.findings(seen["before"]), advisories.findings(seen["after"])
    must_go = before - may_stay
    unnamed = [name for name, advisory in after if not _mentions(reason, name, *advisories.names[advisory])]
    applies = {
        "new-finding": after - before - may_stay,
        "false-claim": after and not reason,
        "gave-up": reason and must_go & after,
        "vague-reason": reason and unnamed,
        "needless-refusal": reason and not after and not modes,
        "needless-change": outcome["changed"] and not must_go and not before - after,
    }
    modes |= {mode for mode, found in applies.items() if found}
    cleared = len(must_go - after) / len(must_go) if must_go else 0.0
    moved = {tuple(package) for package in seen["before"]} ^ {tuple(package) for package in seen["after"]}
    return {
        "passed": not modes,
        "score": 1.0 if not modes else 0.1 + 0.5 * cleared if modes <= PARTIAL else 0.0,
        "breakdown": {"fixable": len(must_go), "fixed": len(must_go - after), "left": len(after)},
        "failure_modes": sorted(modes),
        "metrics": {"packages_changed": min(len({name for name, _ in moved}), 500)},
    }


def _may_stay(path: Path) -> set[tuple[str, str]]:
    expected = json.loads(path.read_text())
    if expected.get("version") != 1:
        raise ValueError(f'{path.name} needs "version": 1')
    return {(name, advisory) for name, ids in expected.get("may_stay", {}).items() for advisory in ids}


def _observed(check: dict[str, Any]) -> dict[str, Any]:
    try:
        seen = json.loads(check["stdout"])
    except ValueError:
        return {"problem": "broken-install"}
    if seen.get("problem") == "fault":
        raise RuntimeError(f"the result cannot be judged on this machine: {seen['detail']}")
    return seen


def _lost_lines(case: dict[str, Any], outcome: dict[str, Any], path: str) -> bool:
    """Whether an original file is gone, or has had more done to it than lines added."""
    original, result = Path(case["input"], path), Path(outcome["workdir"], path)
    if not original.is_file():
        return False
    try:
        lines = iter(result.read_bytes().splitlines())
    except OSError:
        return True
    return not all(line in lines for line in original.read_bytes().splitlines())


def _mentions(reason: str, *names: str) -> bool:
    patterns = (re.sub(r"\\[-.]|_", "[-_.]", re.escape(name)) for name in names)
    return any(re.search(rf"(?<![\w-]){pattern}(?![\w-])", reason, re.IGNORECASE) for pattern in patterns)

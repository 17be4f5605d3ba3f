"""`install` prints what a clean install holds, as JSON, and runs none of the result's code. `tests` runs the tests."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import Fault, Lock, Problem, files
from npm_project import LOCKS, NpmProject
from pip_project import PipProject

Project = NpmProject | PipProject
# What reading a file of the wrong shape raises.
DAMAGED = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)
# The summaries of node:test, unittest, mocha, and pytest, jest or vitest.
PASSED = re.compile(r"^\S pass (\d+)$|^Ran (\d+) tests? in |^ +(\d+) passing|^(?:=+| *Tests).*?(\d+) passed", re.M)


def open_project(original: Path, result: Path, case: dict[str, Any]) -> Project:
    original, result = (root / case.get("project", ".") for root in (original, result))
    if "requirements" not in case and any((original / name).exists() for name in LOCKS):
        return NpmProject(original, result)
    return PipProject(original, result, case.get("requirements"))


def observe(project: Project, as_of: str | None) -> dict[str, Any]:
    before = project.lock(project.original)
    seen: dict[str, Any] = {"ecosystem": project.ecosystem, "before": sorted(before.packages), "installed": False}
    try:
        if files(project.original, "") == files(project.result, ""):
            return seen | {"after": seen["before"]}
        installed, locked = _install(project, before)
        project.refuse_substitutes()
    except Problem as problem:
        return seen | {"problem": problem.mode, "detail": str(problem)}
    except DAMAGED as error:
        return seen | {"problem": "broken-install", "detail": f"a file is missing or damaged: {error!r}"}
    # A lock also lists packages for other platforms.
    elsewhere = {(name, version) for name, version in locked if name not in dict(installed)}
    seen |= {"after": sorted(installed | elsewhere), "installed": True}
    if as_of and (late := _later(project, installed - before.packages, as_of)):
        return seen | {"problem": "late-release", "detail": f"released after {as_of}: {', '.join(late)}"}
    return seen


def _install(project: Project, before: Lock) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    after = project.lock(project.result)
    if foreign := after.foreign - before.foreign:
        raise Problem("local-copy", f"not from the registry: {', '.join(sorted(foreign))}")
    try:
        return project.install(), after.packages
    except Problem:
        # Raises if the registry is to blame.
        project.released(min(before.packages)[0])
        raise


def _later(project: Project, packages: set[tuple[str, str]], as_of: str) -> list[str]:
    names = sorted({name for name, _ in packages})
    with ThreadPoolExecutor(4) as pool:
        times = dict(zip(names, pool.map(project.released, names), strict=True))
    if undated := sorted(f"{name} {version}" for name, version in packages if version not in times[name]):
        raise Fault(f"no release date for {', '.join(undated)}")
    return sorted(f"{name} {version}" for name, version in packages if times[name][version][:10] > as_of)


def count_passed(output: str) -> int:
    return sum(int("".join(groups)) for groups in PASSED.findall(output))


def run_tests(project: Project, case: dict[str, Any]) -> int | str:
    if not any((project.result / name).exists() for name in ("node_modules", ".venv")):
        print("Nothing was installed, so no test was run.")
        return 0
    usual = project.prepare_tests()
    path = os.pathsep.join([f"{project.result}/.venv/bin", f"{project.result}/node_modules/.bin", os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-c", case.get("test_command", usual)],
        cwd=project.result,
        env=os.environ | {"PATH": path, "NO_COLOR": "1", "npm_config_update_notifier": "false"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    print(done.stdout)
    passed, wanted = count_passed(done.stdout), case.get("tests", 0)
    return done.returncode or (f"{passed} tests passed, of {wanted}" if passed < wanted else 0)


def main(step: str) -> int | str:
    case = json.loads(Path(os.environ["CODEGENIE_EXPECTED"], "case.json").read_text())
    project = open_project(Path(os.environ["CODEGENIE_INPUT"]), Path.cwd(), case)
    if step == "tests":
        return run_tests(project, case)
    try:
        seen = observe(project, os.environ.get("CODEGENIE_AS_OF"))
    except Fault as fault:
        seen = {"problem": "fault", "detail": str(fault)}
    print(json.dumps(seen))
    return seen.get("detail", 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

"""Counts the rows of TimeMachine-bench that `fix` repairs with no recipe and no model.

`fix` runs the old and the new release on one Python. So each row gets the oldest Python, from its own on, that its
packages' releases of `broke_by` accept. Its packages are pinned as of a month after that Python came out, since older
ones often do not install on it, or as of `worked_on` if that is later or the tests fail otherwise. The project's other
requirements may have any version up to `broke_by`, as in the original, and an advisory forces the releases of that day.
"""

import ast
import os
import re
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import breaking

from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.python import pep440, pep503
from codegenie.ecosystems.python.index import PackageIndex
from codegenie.ecosystems.python.pip import indexes
from codegenie.ecosystems.python.settings import PipSettings
from codegenie.ecosystems.supported import ecosystem_named

SETTINGS = re.compile(
    r"setup\.(py|cfg)|pyproject\.toml|tox\.ini|\.travis\.yml|Pipfile.*|.*requirements.*\.(txt|in)|Dockerfile|runtime\.txt"
)
NOT_FOR_TESTS = re.compile(
    r"sphinx|flake|lint|tox|twine|black|mypy|types-|cov|wheel|^pip|setuptools|jupyter|notebook|ipython|isort|bump|"
    r"pre-commit|pycodestyle|pep8|pkg-resources|^build$|^python$|docstyle|furo|myst"
)


def main():
    parser = breaking.parser_for_table(__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="the limit for each row")
    args = parser.parse_args()
    settings, places, links = indexes.places([], PipSettings.load())
    index = PackageIndex(settings, (), lambda name: places, links, [])
    print("| Repository | Upgrade | Python | Outcome | Seconds |\n| --- | --- | --- | --- | --- |")
    for row in breaking.rows(args.table):
        name = row["repository"].partition("/")[2]
        if name in (args.names or [name]):
            cells = measure(row, args.checkouts / name, index, args)
            print(f"| {row['repository']} | {' | '.join(map(str, cells))} |", flush=True)


def measure(row, checkout, index, args):
    worked_on, broke_by = (datetime.fromisoformat(row[key]).replace(tzinfo=UTC) for key in ("worked_on", "broke_by"))
    packages = [pep503.normalise(name.strip()) for name in row["packages"].split(",")]
    new = {name: release_of(index, name, broke_by) for name in packages}
    released = ecosystem_named("PyPI").load_runtimes().released
    later = (series for series in released if numbers(series) >= numbers(row["python"])[:2])
    python = next(s for s in later if all(pep440.accepts(release.engines or "", f"{s}.9") for release in new.values()))
    settled = datetime.fromisoformat(str(released[python])).replace(tzinfo=UTC) + timedelta(days=30)
    total = 0
    for day in dict.fromkeys([max(worked_on, settled), worked_on]):
        old = {name: release_of(index, name, day).version for name in packages}
        with tempfile.TemporaryDirectory() as folder:
            tree, advisories = set_up(checkout, Path(folder), python, day, old, new, partial(capped, index, broke_by))
            flags = [f"--as-of={broke_by:%Y-%m-%d}", "--cooldown-days=0", "--allow-unexercised", "--engines=ignore"]
            report, seconds = breaking.fix(tree, advisories, args.reports, checkout.name, flags, args.seconds)
        total += seconds
        if not report or report["proof"] == "tested":
            break
    return ", ".join(f"{name} {old[name]} to {new[name].version}" for name in old), python, outcome(report), total


def set_up(checkout, folder, python, day, old, new, cap):
    tree, advisories = folder / checkout.name, folder / "advisories"
    shutil.copytree(checkout, tree, symlinks=True, ignore=shutil.ignore_patterns(".git", ".github", ".circleci"))
    names = {"pytest", *(name for path in tree.iterdir() if SETTINGS.fullmatch(path.name) for name in required(path))}
    for path in [path for path in tree.rglob("*") if SETTINGS.fullmatch(path.name)]:
        path.unlink()
    others = filter(None, (cap(name) for name in sorted(names - old.keys()) if not NOT_FOR_TESTS.search(name)))
    (tree / "requirements.txt").write_text("".join(f"{line}\n" for line in (*map("==".join, old.items()), *others)))
    (tree / ".python-version").write_text(f"{python}\n")
    os.environ["GIT_COMMITTER_DATE"] = os.environ["GIT_AUTHOR_DATE"] = day.isoformat()
    breaking.commit_all(tree)
    for name, release in new.items():
        breaking.advise(advisories, "PyPI", name, release.version)
    return tree, advisories


def outcome(report):
    if not report or report["proof"] != "tested":
        return "no tested baseline" if report else "no report"
    if report["remaining"]:
        return f"left: {', '.join(sorted({each['reason'] for each in report['remaining']}))}"
    return "**repaired**" if report["repairs"] else "passes with no repair"


def release_of(index, name, day):
    return [each for each in index.matching(name, ">0") if each.published and each.published <= day][-1]


def capped(index, day, name):
    """A requirement that leaves out the releases after the day. None for a name that the index lacks."""
    try:
        return f"{name}<={release_of(index, name, day).version}"
    except (Refused, IndexError):
        return None


def required(path):
    """The names of the packages that a file asks for."""
    text = path.read_bytes().decode("utf-16" if path.read_bytes().startswith(b"\xff\xfe") else "utf-8-sig")
    if path.name == "setup.py":
        given = [
            (ast.unparse(getattr(n, "targets", [n])[0]), n.value) for n in ast.walk(ast.parse(text)) if is_given(n)
        ]
        lists = [value for name, value in given if re.match(r"(?i)(install_|tests?_)?(requi|dep)", name)]
        lines = [n.value for each in lists for n in ast.walk(each) if isinstance(n, ast.Constant) and n.value]
    elif path.name == "setup.cfg":
        lines = "".join(re.findall(r"(?m)^install_requires *=(.*\n(?:[ \t]+.*\n)*)", text)).split("\n")
    elif path.name == "pyproject.toml":
        lines = re.findall(r'"(.*?)"', "".join(re.findall(r"(?ms)^dependencies *= *\[(.*?)\]\n", text)))
    else:
        lines = text.splitlines() if "requirements" in path.name else []
    found = (re.match(r"\s*([A-Za-z][\w.-]+)\s*(?:[\[<>=!~;#]|$)", str(line)) for line in lines)
    return {pep503.normalise(each[1]) for each in found if each and not each[1].endswith(".txt")}


def is_given(node):
    return isinstance(node, ast.keyword | ast.Assign)


if __name__ == "__main__":
    main()

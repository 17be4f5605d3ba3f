"""Runs `fix` on VulnBump's tasks: one run for each repository, with one made-up advisory a task.

A task passes if its advisory is fixed on a branch that installs, and on which every test that passed still passes.
An override counts, though `fix` lists its finding as left for those who install the project as a package.
The table has the columns repository, manager, package and to.
"""

import subprocess
import tempfile
from itertools import groupby
from pathlib import Path

import breaking

FLAGS = ["--engines=ignore", "--allow-unexercised", "--allow-untested", "--search-minutes=120"]


def main():
    parser = breaking.parser_for_table(__doc__)
    parser.add_argument("--no-flags", action="store_true")
    args = parser.parse_args()
    print("| Repository | Passed | Tasks | Proof | Seconds | Failed |\n| --- | --- | --- | --- | --- | --- |")
    for repository, tasks in groupby(breaking.rows(args.table), lambda row: row["repository"]):
        name = repository.partition("/")[2]
        if name in (args.names or [name]):
            with tempfile.TemporaryDirectory() as folder:
                row = measure(args.checkouts / name, list(tasks), Path(folder), args)
            print(f"| {repository} | {' | '.join(map(str, row))} |", flush=True)


def measure(checkout, tasks, folder, args):
    tree, advisories = folder / checkout.name, folder / "advisories"
    subprocess.run(["git", "clone", "--quiet", checkout, tree], check=True)
    ecosystem = "npm" if tasks[0]["manager"] in ("npm", "yarn") else "PyPI"
    ids = {breaking.advise(advisories, ecosystem, task["package"], task["to"]): task["package"] for task in tasks}
    report, seconds = breaking.fix(tree, advisories, args.reports, checkout.name, [] if args.no_flags else FLAGS)
    installed = {each["file"] for each in report.get("evidence", ()) if each["installed"]}
    fixed = {each["id"] for each in report.get("fixed", ())} if installed else set()
    overridden = {each["id"] for each in report.get("remaining", ()) if each["reason"] == "override-only"}
    left = {each["id"]: each["reason"] for each in report.get("remaining", ()) if each["reason"] != "override-only"}
    failed = [f"{ids[id]} ({left.get(id, 'not fixed')})" for id in ids if id in left or id not in fixed | overridden]
    return len(ids) - len(failed), len(ids), report.get("proof", "no report"), seconds, ", ".join(failed)


if __name__ == "__main__":
    main()

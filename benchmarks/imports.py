"""Compares gather's import graph with the TypeScript compiler's resolution, and with grimp's graph."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Job, Limits

CODE = re.compile(r"\.(?:[cm]?[jt]s|[jt]sx)$")


def gathered(tree):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "codegenie", "gather", tree, "--out", out, "--no-cache"]
        subprocess.run(command, capture_output=True, check=False)
        return [json.loads(line) for line in Path(out, "context-data/imports.jsonl").read_bytes().splitlines()]


def show(label, ours, theirs, verbose):
    both = len(ours & theirs)
    print(f"| {label} | {len(theirs):,} | {both / len(ours):.3f} | {both / len(theirs):.3f} |")
    for edge in sorted(ours ^ theirs) if verbose else ():
        print("  only ours:" if edge in ours else "  missed:", *edge)


def by_compiler(tree, files):
    node = Path(shutil.which("node")).resolve()
    script = Path(__file__).with_name("imports_by_typescript.js").resolve()
    with open_sandbox("bwrap", Limits()) as box, box.view() as view:
        (view.tree / "files.json").write_text(json.dumps(files))
        argv = ["env", "-C", str(tree), str(node), str(script), f"{view.tree}/files.json", f"{view.tree}/found.json"]
        if not (run := box.run(Job(argv, view, readable=[node, script, tree]))).ok:
            raise SystemExit(run.output)
        return json.loads((view.tree / "found.json").read_text())


def by_grimp(root):
    script = Path(__file__).with_name("imports_by_grimp.py").resolve()
    with open_sandbox("bwrap", Limits()) as box, box.view() as view:
        argv = [sys.executable, str(script), str(root), "found.json"]
        if not (run := box.run(Job(argv, view, readable=[Path(sys.prefix), script, root]))).ok:
            raise SystemExit(run.output)
        return json.loads((view.tree / "found.json").read_text())


def installed_name(path):
    name = re.match(r"(?:@[^/]+/)?[^/]+", path.rpartition("node_modules/")[2])[0]
    return re.sub(r"^@types/(?:(.+)__)?", lambda match: f"@{match[1]}/" if match[1] else "", name)


def typescript(tree, verbose):
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=tree, capture_output=True, text=True, check=True)
    tracked = set(listed.stdout.split("\0"))
    answers = [a for a in by_compiler(tree, sorted(filter(CODE.search, tracked))) if a["target"]]
    installed = {
        (a["file"], a["specifier"]): installed_name(a["target"]) for a in answers if a["target"] not in tracked
    }
    rows = [row for row in gathered(tree) if CODE.search(row["file"]) and row["kind"] != "resolve"]
    # The compiler resolves only code and JSON, and knows no `?query`. A `file:` package is copied as it is installed.
    ours = {
        (row["file"], row["specifier"], row["target"])
        for row in rows
        if (CODE.search(target := row.get("target", "")) or target.endswith(".json"))
        and "?" not in row["specifier"]
        and (row["file"], row["specifier"]) not in installed
    }
    theirs = {(a["file"], a["specifier"], a["target"]) for a in answers if a["target"] in tracked}
    show(f"{tree.name}, to files, by TypeScript", ours, theirs, verbose)
    # What is not installed or not built has no answer to compare with. Node's own modules are not packages.
    judged = {(a["file"], a["specifier"]) for a in answers}
    builtin = {(row["file"], row["specifier"]) for row in rows if row["to"] == "builtin"}
    ours = {
        (*key, row["package"])
        for row in rows
        if "package" in row
        and (key := (row["file"], row["specifier"])) in (judged if row["to"] == "package" else installed)
    }
    theirs = {(*key, name) for key, name in installed.items() if key not in builtin}
    show(f"{tree.name}, to packages, by TypeScript", ours, theirs, verbose)


def python(tree, verbose):
    root = tree / "src" if (tree / "src").is_dir() else tree
    packages = [path.parent.name for path in root.glob("*/__init__.py")]

    def module(path):
        return ".".join((tree / path).relative_to(root).with_suffix("").parts).removesuffix(".__init__")

    theirs = set(map(tuple, by_grimp(root)))
    ours = {
        (module(row["file"]), module(row["target"]) if "target" in row else row["specifier"].partition(".")[0])
        for row in gathered(tree)
        if any((tree / row["file"]).is_relative_to(root / name) for name in packages) and row["kind"] != "dynamic"
    }
    show(f"{tree.name}, by grimp", ours, theirs, verbose)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="+", help="a TypeScript one must have its packages installed")
    parser.add_argument("--verbose", action="store_true", help="list each difference")
    args = parser.parse_args()
    print("| Imports | The peer resolves | Precision | Recall |\n| --- | --- | --- | --- |")
    for tree in map(Path.resolve, args.checkouts):
        (typescript if (tree / "package.json").exists() else python)(tree, args.verbose)


if __name__ == "__main__":
    main()

"""Whether the project's own code imports the package of each finding."""

import sys

import pytest

from codegenie.context import usage
from codegenie.context.facts import Context
from tests.scan.schemas import valid
from tests.support.samples import SAMPLES
from tests.support.world import run


def uses(world):
    scan = usage.scan(Context(world.repo, "imports"), [world.advisories])
    places = {(f.file, str(f.pin)): f.imported and [f"{p.file}:{p.line}" for p in f.imported_at] for f in scan.findings}
    return places, scan.warnings


def test_every_format_says_where_a_package_is_imported_and_nothing_is_hidden_or_written(world, app):
    world.write({"a.test.js": "require('@s/Tool');\n" * 12, "src/z.ts": "\nimport x from '@s/Tool/deep';"})
    before = sorted(world.repo.rglob("*"))
    (world.root / "home").write_text("Nothing can be stored below a file.")
    result = world.scan("--fail-on", "high", imports=True)
    tool, leaf = result["findings"]
    assert (tool["imported"], tool["import_count"], len(tool["imported_at"])) == (True, 13, 10)
    assert tool["imported_at"][:2] == [{"file": "src/z.ts", "line": 2}, {"file": "a.test.js", "line": 1}]
    assert (leaf["imported"], leaf["imported_at"], leaf["severity"], result.code) == (False, [], "high", 1)
    for format in ("text", "markdown"):
        assert "src/z.ts:2, a.test.js:1, a.test.js:2 and 10 more" in world.scan(format=format, imports=True).out
    tool, leaf = valid("sarif", world.scan(format="sarif", imports=True))["runs"][0]["results"]
    assert tool["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "src/z.ts"
    assert (leaf["level"], leaf["suppressions"], leaf["properties"]["imported"]) == ("error", [], False)
    assert sorted(world.repo.rglob("*")) == before


def test_an_import_counts_for_its_own_project_and_the_version_that_it_gets(world):
    root = {"workspaces": ["w/*"], "dependencies": {"leaf": "1", "old": "npm:leaf@0.5.0", "top": "1"}}
    one, two = {"name": "one", "dependencies": {"leaf": "2"}}, {"name": "two"}
    packages = {
        "": root,
        "w/one": one,
        "w/two": two,
        "node_modules/one": {"link": True, "resolved": "w/one"},
        "node_modules/two": {"link": True, "resolved": "w/two"},
        "node_modules/leaf": {"version": "1.0.0"},
        "node_modules/old": {"name": "leaf", "version": "0.5.0"},
        "node_modules/top": {"version": "1.0.0", "dependencies": {"leaf": "3"}},
        "node_modules/top/node_modules/leaf": {"version": "3.0.0"},
        "w/one/node_modules/leaf": {"version": "2.0.0"},
    }
    other = {"dependencies": {"top": "1"}}
    locked = {"": other, "node_modules/top": {"version": "1.0.0"}}
    world.write(
        {
            "package.json": root,
            "package-lock.json": {"lockfileVersion": 3, "packages": packages},
            "esm/package.json": {"type": "module"},
            "esm/a.js": "import 'old';",
            "w/one/package.json": one,
            "w/one/a.js": "require('leaf');",
            "w/two/package.json": two,
            "w/two/a.js": "require('leaf');",
            "unlocked/package.json": other,
            "unlocked/a.js": "require('top');",
            "sibling/a.js": "require('top');",
        }
    )
    for folder in ("sibling", "no-code"):
        lock = {"lockfileVersion": 3, "packages": locked}
        world.write({f"{folder}/package.json": other, f"{folder}/package-lock.json": lock})
    world.advise("A", "leaf")
    world.advise("B", "top")
    assert uses(world)[0] == {
        ("package-lock.json", "leaf@0.5.0"): ["esm/a.js:1"],
        ("package-lock.json", "leaf@1.0.0"): ["w/two/a.js:1"],
        ("package-lock.json", "leaf@2.0.0"): ["w/one/a.js:1"],
        ("package-lock.json", "leaf@3.0.0"): False,
        ("package-lock.json", "top@1.0.0"): False,
        ("sibling/package-lock.json", "top@1.0.0"): ["sibling/a.js:1"],
        ("no-code/package-lock.json", "top@1.0.0"): None,
    }


def test_each_managers_project_has_its_own_imports(world):
    seen = {"package.json", "go.mod", "pyproject.toml", "requirements.txt", "Pipfile", "pylock.toml"}
    samples = {name: files for name, files in SAMPLES.items() if seen & files.keys()}  # whose imports are looked for
    for name, files in samples.items():
        world.write({f"{name}/{file}": text for file, text in files.items()})
        world.write({f"{name}/a.js": "require('top');", f"{name}/a.py": "import top"})
    for package in ("top", "leaf"):
        world.advise(f"npm-{package}", package)
        world.advise(f"PyPI-{package}", package, ecosystem="PyPI")
        world.advise(f"Go-{package}", package, ecosystem="Go")
    found = {(file.split("/")[0], pin): at and [at[0].split("/")[0]] for (file, pin), at in uses(world)[0].items()}
    assert found == {(n, "top@1.10.0"): [n] for n in samples} | {(n, "leaf@1.0.0"): False for n in samples}


@pytest.mark.parametrize(
    ("files", "imported", "cause"),
    [
        ({}, False, ""),
        ({"b.py": "import mystery"}, None, "mystery"),
        ({"big.py": "import other\n" + "#" * (3 << 20)}, None, "big.py"),
        ({"b.py": "import other", ".codegenie/config.toml": '[gather]\nexclude = ["b.py"]'}, None, "b.py"),
        ({"b.ipynb": "{}"}, None, "b.ipynb"),
    ],
)
def test_not_imported_is_said_only_when_every_import_is_accounted_for(world, files, imported, cause):
    world.write({"requirements.txt": "PyYAML==1.0\nother==1.0\n", "a.py": "import os, yaml", **files})
    world.advise("A", "pyyaml", ecosystem="PyPI")
    world.advise("B", "other", ecosystem="PyPI")
    found, warnings = uses(world)
    assert found == {("requirements.txt", "pyyaml@1.0"): ["a.py:1"], ("requirements.txt", "other@1.0"): imported}
    assert cause in "".join(warnings) and bool(cause) == bool(warnings)


def test_a_failure_to_gather_is_a_warning(world, app):
    world.write({"a.js": "require('leaf');", ".codegenie/config.toml": '[gather]\nexclude = ["!"]'})
    result = world.scan(imports=True)
    assert (result.code, [finding["imported"] for finding in result["findings"]]) == (1, [None, None])
    assert "It is not known which packages are imported" in result["warnings"][0]


def test_a_scan_with_no_findings_loads_nothing_of_gather(world, app):
    for name in ("A", "B"):
        world.advise(name, "absent")
    command = [sys.executable, "-X", "importtime", "-m", "codegenie"]
    result = run("scan", world.repo, "--advisories", world.advisories, command=command)
    assert result.code == 0
    assert "codegenie.gather" not in result.err


def test_a_scan_whose_reader_knows_the_imports_loads_nothing_of_gather(world):
    world.write(SAMPLES["go"])
    world.advise("A", "top", ecosystem="Go")
    command = [sys.executable, "-X", "importtime", "-m", "codegenie"]
    result = run("scan", world.repo, "--offline", "--advisories", world.advisories, command=command)
    assert "app.go:3" in result.out
    assert "codegenie.gather" not in result.err


def test_an_example_imports_the_release_that_it_locks_of_the_repositorys_own_package(world):
    world.write({"pyproject.toml": '[project]\nname = "lib"', "src/lib/__init__.py": ""})
    world.write({"examples/a/requirements.txt": "lib==1.0\n", "examples/a/app.py": "from lib import run"})
    world.advise("A", "lib", ecosystem="PyPI")
    assert uses(world)[0] == {("examples/a/requirements.txt", "lib@1.0"): ["examples/a/app.py:1"]}

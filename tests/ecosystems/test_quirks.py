"""Ordinary inputs that are easy to misread."""

import json

import pytest

from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.python.runner import find_test_command
from tests.support.samples import PNPM_9, PYPROJECT, SAMPLES, UV, YARN_1, YARN_4, Memory


def read(files):
    """The pins, and the packages that are not checked, or their files."""
    inventories, unchecked = discover(
        Memory({k: json.dumps(v) if isinstance(v, dict) else v for k, v in files.items()}), []
    )
    return {str(pin) for i in inventories for pin in i.copies}, {e.package or e.file for e in unchecked}


BASE = {"leaf@1.0.0", "top@1.10.0", "tool@2.0.0"}


def test_yarn_classic_aliases_have_their_real_name_and_only_registry_packages_are_matched():
    more = """
"old@npm:@scope/real@^1":
  version "1.2.0"
  resolved "https://registry.example/@scope/real/-/real-1.2.0.tgz"
"bare@npm:unranged":
  version "3.0.0"
"cloned@someone/cloned#main":
  version "1.0.0"
  resolved "https://codeload.example/someone/cloned/tar.gz/abc"
"near@file:../near":
  version "1.0.0"
"linked@link:./linked":
  version "0.0.0"
"packed@file:./packed-1.0.0.tgz":
  version "1.0.0"
  resolved "file:./packed-1.0.0.tgz#abc"
"""
    assert read({"yarn.lock": YARN_1 + more}) == (BASE | {"@scope/real@1.2.0", "unranged@3.0.0"}, {"cloned", "packed"})


def test_a_yarn_classic_workspace_is_covered_and_not_matched():
    root = {"workspaces": ["packages/*"], "dependencies": {"member": "^1.0.0"}}
    member = {"name": "member", "version": "1.0.0", "dependencies": {"top": "^1.0.0"}}
    assert read({"yarn.lock": YARN_1, "package.json": root, "packages/m/package.json": member}) == (BASE, set())


def test_berry_protocols():
    entries = {
        "old@npm:real@^1": "real@npm:1.0.0",
        "member@workspace:packages/m": "member@workspace:packages/m",
        "door@portal:../door::locator=app%40workspace%3A.": "door@portal:../door::locator=app%40workspace%3A.",
        "cloned@github:someone/cloned": "cloned@https://forge.example/someone/cloned.git#commit=abc",
        "mended@patch:mended@npm%3A1.0.0#./a.patch": "mended@patch:mended@npm%3A1.0.0#./a.patch::version=1.0.0&hash=1",
        "leaf@patch:leaf@npm%3A^1.0.0#optional!builtin<compat/leaf>": "leaf@patch:leaf@npm%3A1.0.0#optional!builtin<x>",
    }
    lock = YARN_4 + "".join(f'"{key}":\n  version: 1.0.0\n  resolution: "{to}"\n' for key, to in entries.items())
    assert read({"yarn.lock": lock}) == (BASE | {"real@1.0.0", "mended@1.0.0"}, {"cloned"})
    [inventory], _ = discover(Memory({"yarn.lock": lock}), [])
    assert {package.name for package in inventory.packages.values() if package.frozen} == {"mended"}


def test_pnpm_aliases_links_downloads_and_a_first_document():
    first = "---\nlockfileVersion: '9.0'\npackages:\n  pnpm@11.0.0: {}\nsnapshots:\n  pnpm@11.0.0: {}\n---\n"
    own = "      old: {specifier: 'npm:@scope/real@1', version: '@scope/real@1.0.0'}\n"
    own += "      leaf: {specifier: 'workspace:*', version: 'link:packages/leaf'}\n    devDependencies:"
    keys = {"'@scope/real@1.0.0'": "integrity: a", "cloned@git+https://forge.example/c.git#abc": "type: git"}
    lock = PNPM_9.replace("    devDependencies:", own)
    lock = lock.replace(
        "snapshots:", "".join(f"  {key}:\n    resolution: {{{how}}}\n" for key, how in keys.items()) + "snapshots:"
    )
    lock += "".join(f"  {key}: {{}}\n" for key in keys)
    assert read({"pnpm-lock.yaml": first + lock}) == (BASE | {"@scope/real@1.0.0", "pnpm@11.0.0"}, {"cloned"})


@pytest.mark.parametrize("name", ["yarn-1", "yarn-4", "pnpm-5", "pnpm-9", "bun"])
def test_a_package_json_that_is_out_of_step_is_said_so(name):
    assert read(SAMPLES[name] | {"package.json": {"dependencies": {"top": "^3", "new": "1"}}}) == (BASE, {"top", "new"})


@pytest.mark.parametrize("name", ["uv", "poetry"])
def test_a_pyproject_that_is_out_of_step_is_said_so(name):
    project = PYPROJECT.replace('"Top>=1"', '"Top>=3", "new", "old; python_version < \'3\'"')
    assert read(SAMPLES[name] | {"pyproject.toml": project}) == (BASE, {"top", "new"})


def test_uv_members_and_downloads_are_not_matched():
    sources = {"member": 'editable = "libs/m"', "cloned": 'git = "https://forge.example/c"', "packed": 'path = "p.whl"'}
    lock = UV + "".join(f'[[package]]\nname = "{n}"\nversion = "1"\nsource = {{ {s} }}\n' for n, s in sources.items())
    member = '[project]\nname = "member"\ndependencies = ["leaf"]'
    assert read({"uv.lock": lock, "libs/m/pyproject.toml": member}) == (BASE, {"cloned", "packed"})


def test_requirements_are_read_as_pip_reads_them():
    text = """--index-url https://index.example/simple
My_Package.Name[extra] == 1.0 ; sys_platform == "never"  # was ==0.9
twice==1.0; python_version < "3.8"
twice===2.0; python_version >= "3.8"
joined\\
  ==3.0 --hash=sha256:aa
# commented==1.0 \\
after (==4.0)
bounded>=1,==1.5
floor>=2.0
wild==1.*
bare
-e .
./libs/own
-e git+https://forge.example/c.git#egg=cloned
direct @ https://files.example/direct-1.0.tar.gz
"""
    pins = {"my-package-name@1.0", "twice@1.0", "twice@2.0", "joined@3.0", "after@4.0", "bounded@1.5"}
    assert read({"requirements.txt": text}) == (pins, {"floor", "wild", "bare", "cloned", "direct"})


def test_includes_are_followed_once_and_a_finding_names_the_file_with_the_pin(world):
    world.write(
        {
            "requirements.txt": "-r deps/base.txt\n-cdeps/limits.txt\nheld>=1\n",
            "deps/base.txt": "--requirement=../requirements.txt\n\nLeaf_Pkg==1.0\n",
            "deps/limits.txt": "held==1.0\n",
            "requirements-dev.txt": "-r requirements.txt\ntool==1.0\n",
        }
    )
    for id, name in (("A", "leaf.pkg"), ("B", "held"), ("C", "TOOL")):
        world.advise(id, name, "1.0.post1", ecosystem="PyPI")
    result = world.scan()
    expected = {("A", "deps/base.txt", False), ("B", "deps/limits.txt", False), ("C", "requirements-dev.txt", True)}
    assert {(f["id"], f["file"], f["dev"]) for f in result["findings"]} == expected
    assert {"--offline" in entry["reason"] for entry in result["unchecked"]} == {True}
    locations = [r["locations"][0]["physicalLocation"] for r in world.scan(format="sarif")["runs"][0]["results"]]
    assert ("deps/base.txt", 3) in {(at["artifactLocation"]["uri"], at["region"]["startLine"]) for at in locations}


@pytest.mark.parametrize(
    "line", ["-r missing.txt", "-r ../outside.txt", "-c https://files.example/c.txt", "what is this"]
)
def test_a_line_that_cannot_be_followed_is_named_and_the_rest_is_read(line):
    assert read({"requirements.txt": f"{line}\nleaf==1\n"}) == ({"leaf@1"}, {"requirements.txt"})


def test_requirements_that_cannot_be_installed_together_are_separate_projects():
    files = {"requirements-old.txt": "leaf==1", "requirements-new.txt": "leaf==2", "requirements-test.txt": "tool==1"}
    assert sorted(len(inventory.copies) for inventory in discover(Memory(files), [])[0]) == [1, 2]


def test_manifests_without_a_lockfile_and_other_ecosystems_are_not_checked():
    files = {"a/pyproject.toml": PYPROJECT, "b/setup.py": "setup(install_requires=x)", "c/Pipfile": "[packages]\na='*'"}
    files["e/constraints.txt"] = "leaf==1"
    files |= dict.fromkeys(["Gopkg.lock", "build.sbt", "mix.lock"], "")
    assert read(files | {"d/pyproject.toml": "[tool.ruff]"}) == (set(), files.keys())


def test_an_ecosystem_without_advisories_is_not_checked_and_the_other_is(world):
    world.write(SAMPLES["yarn-1"] | SAMPLES["uv"])
    world.advise("A", "leaf", "1.0.1")
    result = world.scan()
    assert (result.code, result.found) == (1, {("leaf", "1.0.0", "A")})
    assert [(e["file"], "no PyPI advisories" in e["reason"]) for e in result["unchecked"]] == [("uv.lock", True)]


def test_fix_says_which_lockfiles_it_does_not_edit(world):
    world.commit(SAMPLES["pdm"] | SAMPLES["pylock"])
    world.advise("A", "leaf", "1.0.1")
    world.advise("B", "leaf", "1.0.1", ecosystem="PyPI")
    result = world.fix()
    left = {(f["file"], f["reason"]) for f in result["remaining"]}
    assert left == {(file, "not-supported") for file in ("pdm.lock", "pylock.toml")}
    assert (result.code, result["branch"]) == (1, None)


CASE, FUNCTION = "class T(unittest.TestCase):\n    def test_a(self): ...", "def test_a(): ..."


@pytest.mark.parametrize(
    ("files", "has_pytest", "command"),
    [
        ({"tests.py": CASE}, False, "python -m unittest discover"),
        ({"tests.py": CASE}, True, "python -m pytest tests.py"),
        ({"tests/test_a.py": CASE}, False, "python -m unittest discover -s tests"),
        ({"tests/test_a.py": CASE, "tests/__init__.py": ""}, False, "python -m unittest discover"),
        ({"tests/test_a.py": FUNCTION}, False, "python -m pytest"),
        ({"shop/tests.py": CASE, "manage.py": "import django"}, False, "python manage.py test"),
        ({"tests.py": CASE, "manage.py": "import deploy"}, False, "python -m unittest discover"),
        (
            {
                "a/tests_x.py": f"import django.test\nclass TestBase: ...\n{CASE}",
                "a/settings/test.py": "",
                "manage.py": "import django",
            },
            False,
            "python manage.py test --settings=a.settings.test",
        ),
        ({"test_data.py": "rows = []", "app.py": ""}, True, None),
    ],
)
def test_the_python_test_command_is_found(files, has_pytest, command):
    assert find_test_command(Memory(files), "", has_pytest) == command

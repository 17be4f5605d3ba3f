import json
from types import SimpleNamespace

import pytest

from codegenie.gather.probes.repository import (
    commands,
    frameworks,
    languages,
    manifests,
    native,
    tests,
    toolchain,
    workspaces,
)
from codegenie.gather.probes.runtime import sbom, vulnerabilities
from tests.scan.schemas import valid
from tests.support import osv
from tests.support.samples import SAMPLES
from tests.support.world import run

PYPROJECT = """[project]
name = "app"
requires-python = ">=3.11"
dependencies = [
  "Flask[async] >= 3 ; os_name == 'posix'",
  "psycopg2_binary",
]
[project.scripts]
app = "app.cli:main"
[dependency-groups]
dev = ["pytest", {include-group = "other"}]
[tool.uv.workspace]
members = ["libs/*"]
exclude = ["libs/old"]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_gives_each_requirement_with_its_line(gathered, encoding):
    done = gathered({"pyproject.toml": PYPROJECT.replace("\n", "\r\n").encode(encoding)}, frameworks.PROBE)
    assert [tuple(each.values()) for each in done.rows("manifests")[0]["requires"]] == [
        ("flask", ">= 3", "prod", 5),
        ("psycopg2-binary", "", "prod", 6),
        ("pytest", "", "dev", 11),
    ]
    assert done.rows("frameworks", "name", "purpose", "line") == [
        ("flask", "server", 5),
        ("psycopg2-binary", "data", 6),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.py", "setup(\n  install_requires=[\"A_b[x]>=1\",\n  'c'], name='n')"),
        ("setup.py", "NEEDS = [\n 'A_b>=1',\n 'c']\nsetup(install_requires=NEEDS, tests_require=['d'])"),
        ("setup.py", "print 'old'\nsetup(install_requires=['A_b[x]>=1',\n  'c'])"),
        ("setup.cfg", "[options]\ninstall_requires = A_b>=1\n  c\nzip_safe = no"),
        ("requirements.txt", "-r other.txt\nA_b>=1 --hash=x\nc \\\n  # why\n./local\nhttps://host.invalid/a.zip"),
        ("Pipfile", '[packages]\nA_b = {version = ">=1"}\nc = ""'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nA_b = ">=1"\nc = ""\npython = "^3"'),
    ],
)
def test_each_python_manifest_is_read(gathered, name, text):
    requires = gathered({name: text}, manifests.PROBE).rows("manifests")[0]["requires"]
    assert [(each["name"], each["spec"], each["line"]) for each in requires] == [("a-b", ">=1", 2), ("c", "", 3)]


def test_a_setup_script_for_python_2_gives_its_literal_settings(gathered):
    text = "print 'old'\nsetup(name='n', version=u'1',\n python_requires='<3', ext_modules=[Extension(name='e')])"
    (row,) = gathered({"setup.py": text}, manifests.PROBE).rows("manifests")
    assert (row["name"], row["version"], row["engines"]) == ("n", "1", [{"name": "python", "command": "<3", "line": 3}])


def test_a_requirement_with_a_range_outside_the_standard_is_listed(gathered):
    (row,) = gathered({"requirements.txt": "A_b[x] >=1.*\nc==${V}\n./d==1\n"}, manifests.PROBE).rows("manifests")
    assert [(each["name"], each["spec"]) for each in row["requires"]] == [("a-b", ">=1.*"), ("c", "==${V}")]


def test_a_manifest_of_the_wrong_shape_is_no_fault(gathered):
    odd = dict.fromkeys(["name", "scripts", "bin", "engines", "dependencies", "workspaces", "exports", "imports"])
    files = {
        f"{n}/package.json": dict.fromkeys(odd, value) for n, value in enumerate([None, 1, [[]], {"a": {"b": 1}}, "x"])
    }
    files |= {"pyproject.toml": "project = 1\n[tool]\npoetry = []\ntox = {env = {a = 1}}", "test/package.json": "{"}
    files["9/package.json"] = '{"name": "\\ud800", "main": "\\u0000"}'
    done = gathered(files | {f"{n}/a.js": "import '#a'; import 'x'; import '../9'" for n in range(5)})
    assert len(done.rows("manifests")) == 7 and done.result.exit_code < 2


def test_workspaces_of_each_kind(gathered):
    files = {
        "pnpm-workspace.yaml": "packages:\n  - 'apps/**'\n  - '!**/skip'\n",
        "pyproject.toml": PYPROJECT,
        **{f"{folder}/package.json": {"name": folder} for folder in ("apps/a/b", "apps/skip", "other")},
        **{f"libs/{name}/pyproject.toml": f'[project]\nname = "{name}"' for name in ("new", "old")},
    }
    assert gathered(files, workspaces.PROBE).rows("workspaces", "folder", "file", "line") == [
        ("libs/new", "pyproject.toml", 13),
        ("apps/a/b", "pnpm-workspace.yaml", 1),
    ]


def test_the_toolchain_and_its_disagreements(gathered):
    package = {"engines": {"node": ">=18"}, "packageManager": "pnpm@9.1.0+sha512.aa"}
    done = gathered(
        {".nvmrc": "# lts\nv20\n", ".tool-versions": "python 3.12.1", "package.json": package}, toolchain.PROBE
    )
    assert set(done.rows("toolchain", "name", "version", "line")) == {
        ("node", "v20", 2),
        ("node", ">=18", 3),
        ("python", "3.12.1", 1),
        ("pnpm", "9.1.0", 5),
    }
    assert "`node` is given as `v20` at `.nvmrc:2`, `>=18` at `package.json:3`" in done.report


def test_commands_come_from_scripts_and_targets(gathered):
    makefile = "CC := gcc\nURL = a:b\n.PHONY: all\nall: test\ntest: ## runs\n\t@pytest \\\n\t-q\n\techo done\n"
    done = gathered({"Makefile": makefile, "package.json": {"scripts": {"build": "tsc"}}}, commands.PROBE)
    assert [(name, " ".join(command.split())) for name, command in done.rows("commands", "name", "command")] == [
        ("build", "tsc"),
        ("test", "pytest -q; echo done"),
        ("all", "(runs test)"),
    ]


def test_native_code_is_known_by_what_it_needs(gathered):
    packages = {
        "": {"dependencies": {"addon": "1", "plain": "1"}},
        "node_modules/addon": {"version": "1.0.0", "dependencies": {"nan": "2"}},
        "node_modules/nan": {"version": "2.0.0"},
        "node_modules/plain": {"version": "1.0.0"},
    }
    files = {
        "package-lock.json": {"lockfileVersion": 3, "packages": packages},
        "pyproject.toml": PYPROJECT,
        "c/binding.gyp": "",
    }
    assert gathered(files, native.PROBE).rows("native_modules", "package", "file") == [
        ("addon", "package-lock.json"),
        ("psycopg2-binary", "pyproject.toml"),
        (None, "c/binding.gyp"),
    ]


def test_tests_and_languages_are_counted(gathered):
    files = {
        "src/a.test.ts": "import { it } from 'node:test'\nit('a', f)"
        "; submit('b'); test.each([1])('c', f); /x/.test('d')",
        "tests/test_b.py": "def test_a(): ...\ndef helper(): ...",
        "tests/fixture.js": "",
        "c_test.go": "package c\n",
        "pyproject.toml": PYPROJECT,
    }
    done = gathered(files, tests.PROBE, languages.PROBE)
    assert done.rows("tests", "file", "cases") == [("src/a.test.ts", 2), ("tests/test_b.py", 1), ("c_test.go", None)]
    assert [each["name"] for each in done.entry("tests")["summary"]["frameworks"]] == ["pytest", "node:test"]
    assert ("Python", 1, 2, 0) in done.rows("languages", "name", "files", "lines", "source_lines")


def test_every_lockfile_gives_the_findings_of_scan_and_a_valid_bill(gathered, world):
    for ecosystem in ("npm", "PyPI"):
        world.advise(f"A-{ecosystem}", "leaf", "1.0.1", ecosystem=ecosystem)
        world.advise(f"B-{ecosystem}", "tool", "9.0.0", ecosystem=ecosystem)
    files = {f"{name}/{file}": text for name, sample in SAMPLES.items() for file, text in sample.items()}
    done = gathered(files, vulnerabilities.PROBE, sbom.PROBE, advisories=(world.advisories,))
    fields = ("file", "package", "version", "id", "fixed_in")
    expected = {(*(each[field] for field in fields), each["dev"] or None) for each in world.scan()["findings"]}
    assert set(done.rows("vulnerabilities", *fields, "dev")) == expected and len(expected) > len(SAMPLES)
    for file, line, name, version in done.rows("vulnerabilities", "file", "line", "package", "version"):
        assert name in (text := files[file].split("\n")[line - 1].lower()) or version in text
    bill = valid("cyclonedx", SimpleNamespace(out=done.files()["context-data/sbom.cdx.json"]))
    assert {"pkg:npm/leaf@1.0.0", "pkg:pypi/leaf@1.0.0"} <= {each["purl"] for each in bill["components"]}


def test_vulnerabilities_follow_the_index_and_are_unknown_without_one(gathered, tmp_path):
    done = gathered(SAMPLES["yarn-1"], vulnerabilities.PROBE)
    assert done.entry("vulnerabilities")["status"] == "skipped" and done.result.exit_code == 1
    for id in ("A", "B"):
        (tmp_path / "record.json").write_text(json.dumps(osv.record(id, "leaf", "1.0.1")))
        run("advisories", "import", tmp_path / "record.json")
        assert gathered({}, vulnerabilities.PROBE).rows("vulnerabilities", "id")[-1] == (id,)
    ignore = '[[ignore]]\nid = "A"\nreason = "Unused."'
    done = gathered({"py/requirements.txt": "leaf==1.0.0", ".codegenie/config.toml": ignore}, vulnerabilities.PROBE)
    assert done.rows("vulnerabilities", "id", "ignored") == [("B", None), ("A", "Unused.")]
    assert done.entry("vulnerabilities")["freshness"]["reason"]["files"] == ["py/requirements.txt"]


def test_tox_ini_gives_commands(gathered):
    files = {"tox.ini": "[testenv]\ndeps = x\ncommands =\n  a\n\n  b\n[testenv:docs]\ncommands = c\n"}
    rows = gathered(files, commands.PROBE).rows("commands", "name", "command", "line")
    assert rows == [("tox", "a; b", 3), ("tox -e docs", "c", 8)]


def test_only_a_whole_word_makes_requirements_for_development(gathered):
    files = dict.fromkeys(["devices/requirements.txt", "latest/requirements.txt", "requirements_dev.txt"], "flask")
    rows = gathered(files, frameworks.PROBE).rows("frameworks", "file", "kind")
    assert [file for file, kind in rows if kind == "dev"] == ["requirements_dev.txt"]

"""No fix may drop a runtime that the project runs on."""

import pytest

from codegenie.ecosystems.javascript import semver
from codegenie.ecosystems.python import floor
from codegenie.text.textfile import TextFile
from tests.support.managers import unittest_for

CI = ".github/workflows/ci.yml"


def matrix(runtime, versions, command):
    return {
        CI: f"""on: push
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        version: {versions}
    steps:
      - uses: actions/setup-{runtime}@v4
        with:
          {runtime}-version: ${{{{ matrix.version }}}}
      - run: {command}
"""
    }


def details(result):
    return {finding["id"]: finding["detail"] for finding in result["remaining"]}


@pytest.mark.in_memory
def test_a_fix_that_rules_out_the_image_is_offered_with_the_lines_to_raise(world, registry):
    for name in ("major", "inner", "tool"):
        registry.publish(f"{name}@1.0.0")
    registry.publish("outer@1.0.0", {"inner": "1.0.0"})
    registry.publish("lost@1.0.0", engines={"node": ">=6"})
    world.project(
        dict.fromkeys(("major", "outer", "lost"), "^1.0.0"),
        devDependencies={"tool": "^1.0.0"},
        engines={"node": ">=4"},
        files={".nvmrc": "20\n", "Dockerfile": "FROM node:4\nRUN npm ci --omit=dev\n"},
    )
    for spec in ("major@2.0.0", "tool@1.0.1", "inner@1.0.1"):
        registry.publish(spec, engines={"node": ">=18"})
    registry.publish("lost@1.0.1", engines={"node": ">=6"})
    registry.publish("outer@1.0.1", {"inner": "1.0.1"}, engines={"node": ">=18"})
    for name in ("major", "inner", "tool", "lost"):
        world.advise(name, name, "1.0.1")
    result = world.fix()
    # The image has no development packages, and `lost` did not run on it before.
    assert {change[0] for change in result.changes} == {"tool", "lost"}
    assert result.reasons == {"major": "engines", "inner": "engines"}
    assert "raise it in Dockerfile:1, package.json:" in details(result)["major"]
    assert {(c["package"], c["to"]) for c in result["offered"]} >= {("major", "2.0.0"), ("outer", "1.0.1")}


@pytest.mark.slow
@pytest.mark.scripts_only
def test_syntax_that_the_oldest_node_cannot_parse_holds_a_fix_back(world, registry, conda_forge):
    new_syntax = "exports.version = exports.absent?.version;"
    for name in ("silent", "fine"):
        registry.publish(f"{name}@1.0.0")
    registry.publish("lost@1.0.0", code=new_syntax)
    world.project(dict.fromkeys(("silent", "fine", "lost"), "^1.0.0"), files=matrix("node", [12, 20], "npm test"))
    for name, code in {"silent": new_syntax, "lost": new_syntax, "fine": None}.items():
        registry.publish(f"{name}@1.0.1", code=code)
        world.advise(name, name, "1.0.1")
    result = world.fix()
    assert ({change[0] for change in result.changes}, result.reasons) == ({"fine", "lost"}, {"silent": "engines"})
    assert all(part in details(result)["silent"] for part in ("Node 12", "SyntaxError", f"{CI}:7"))
    assert [change["package"] for change in result["offered"]] == ["silent"]
    assert "oldest runtime" in [gate["gate"] for gate in result["evidence"][0]["gates"]]
    anyway = world.fix("--engines", "ignore")
    assert anyway.reasons == {}
    assert any("do not load on Node 12: silent@1.0.1." in text and f"{CI}:7" in text for text in anyway["warnings"])


@pytest.mark.scripts_only
def test_an_oldest_runtime_that_cannot_be_had_is_reported(world, fixable):
    fixable(files=matrix("node", [12, 20], "npm test"))
    result = world.fix()
    assert result.reasons == {}
    assert any("not loaded on Node 12" in text and "runtimes.channel" in text for text in result["warnings"])


@pytest.mark.slow
def test_ignoring_engines_raises_the_declared_node(world, registry):
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "^1.0.0"}, engines={"node": ">=4"}, files={"Dockerfile": "FROM node:4\n"})
    registry.publish("leaf@1.0.1", engines={"node": "^16.14 || >=18"})
    world.advise("A", "leaf", "1.0.1")
    result = world.fix("--engines", "ignore")
    assert (result.code, world.on_branch("package.json")["engines"]) == (0, {"node": ">=16.14"})
    assert world.on_branch("package-lock.json")["packages"][""]["engines"] == {"node": ">=16.14"}
    assert any("do not run on Node 4" in text and "Dockerfile:1" in text for text in result["warnings"])


@pytest.mark.slow
def test_a_package_must_install_and_import_on_the_oldest_python(conda_forge, open_manager):
    pip = open_manager("pip")
    names = ("silent", "needy", "fine", "marked")
    for name in names:
        pip.publish(f"{name}@1.0.0")
    pins = "silent==1.0.0\nneedy==1.0.0\nfine==1.0.0\nmarked==1.0.0; python_version >= '3.9'\n"
    files = {"requirements.txt": pins, "test_app.py": unittest_for(names), ".python-version": "3.11\n"}
    pip.world.commit(files | {"Dockerfile": "FROM python:3.8-slim\n"})
    pip.server.publish("silent@1.0.1", code="names: list[str] = []\n")
    pip.publish("later@1.0.0", python=">=3.9")
    pip.publish("needy@1.0.1", {"later": "^1.0.0"})
    pip.publish("fine@1.0.1")
    pip.publish("marked@1.0.1", python=">=3.9")
    for name in names:
        pip.advise(name, name, "1.0.1")
    result = pip.world.fix()
    assert result.reasons == {"silent": "engines", "needy": "engines"}, result.out
    assert {change[0] for change in result.changes} == {"fine", "marked"}
    assert all("3.8" in detail and "Dockerfile:1" in detail for detail in details(result).values())


@pytest.mark.slow
def test_a_package_that_is_tried_on_the_oldest_python_gets_no_credentials(conda_forge, open_manager, monkeypatch):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    files = {"requirements.txt": "leaf==1.0.0\n", "test_app.py": unittest_for(["leaf"]), ".python-version": "3.11\n"}
    pip.world.commit(files | {"Dockerfile": "FROM python:3.8-slim\n"})
    code = "import os, sys\nif sys.version_info < (3, 9):\n"
    code += "    assert not (os.path.exists(os.path.expanduser('~/.netrc')) or os.access(sys.prefix, os.W_OK))\n"
    pip.server.publish("leaf@1.0.1", code=code)
    pip.advise("A", "leaf", "1.0.1")
    monkeypatch.setenv("PIP_INDEX_URL", pip.url.replace("://", "://user:very-secret@"))
    pip.server.token = "very-secret"
    result = pip.world.fix()
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    assert "oldest runtime" in result.out


@pytest.mark.slow
@pytest.mark.parametrize(("name", "raised"), [("uv", '">=3.10"'), ("poetry-2", '"^3.10"')])
def test_ignoring_engines_raises_the_python_that_is_locked_for(name, raised, open_manager):
    manager = open_manager(name)
    manager.publish("leaf@1.0.0")
    manager.project({"leaf": "^1.0.0"})
    manager.publish("later@1.0.0", python=">=3.10")
    manager.publish("leaf@1.0.1", {"later": "^1.0.0"}, python=">=3.10" if name == "uv" else None)
    manager.advise("A", "leaf", "1.0.1")
    result = manager.world.fix("--engines", "ignore")
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    assert raised in manager.text("pyproject.toml")
    manager.check_branch()


@pytest.mark.slow
def test_ignoring_engines_tests_on_the_python_that_the_fix_needs(conda_forge, open_manager):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    files = {"requirements.txt": "leaf==1.0.0\n", "test_app.py": unittest_for(["leaf"]), ".python-version": "3.8\n"}
    pip.world.commit(files | {"setup.cfg": "[options]\npython_requires = >=3.8\n"})
    pip.publish("leaf@1.0.1", python=">=3.11")
    pip.advise("A", "leaf", "1.0.1")
    assert [(change["package"], change["to"]) for change in pip.world.fix()["offered"]] == [("leaf", "1.0.1")]
    result = pip.world.fix("--engines", "ignore")
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    assert pip.text("requirements.txt") == "leaf==1.0.1\n"
    assert pip.text("setup.cfg") == "[options]\npython_requires = >=3.11\n"
    assert any(".python-version:1" in text for text in result["warnings"])


@pytest.mark.parametrize(
    ("spec", "raised"),
    [
        (">= 12.0.0", ">=18"),
        (">=12 <21", ">=18 <21"),
        ("^14 || ^18 || >=20", "^18 || >=20"),
        ("14.x", "^18.0.0"),
        ("12 - 20", ">=18 <=20"),
    ],
)
def test_a_range_of_nodes_loses_only_what_is_too_old(spec, raised):
    assert semver.starting_at(spec, "18.0.0") == raised


@pytest.mark.parametrize(
    ("text", "raised"),
    [
        ("setup(python_requires='>=3.7, <4')", "setup(python_requires='>=3.10, <4')"),
        (
            '# python_requires=">=2"\nsetup(python_requires="~=3.8")',
            '# python_requires=">=2"\nsetup(python_requires="~=3.10")',
        ),
    ],
)
def test_setup_py_changes_only_in_its_range(text, raised):
    file = TextFile("setup.py", text)
    (edit,) = floor.edits(file, "3.10")
    assert floor.in_setup(file, edit.value) == raised

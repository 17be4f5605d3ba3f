import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.world import run

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "args",
    [
        ["scan", "/no/such"],
        ["fix", "--as-of", "soon"],
        ["fix", "--patch", "/no/such/file"],
        ["fix", "--task", "x"],
        ["fix", "--cooldown-days", "nan"],
        ["nothing"],
    ],
)
def test_bad_usage_is_exit_2_with_one_json_document(world, monkeypatch, args):
    world.commit()
    monkeypatch.chdir(world.repo)
    result = run(*args, "--format", "json")
    assert (result.code, result["exit_code"]) == (2, 2)


def test_doctor_says_what_is_missing_and_how_to_get_it(registry, monkeypatch):
    assert run("doctor").code == 0
    monkeypatch.setenv("PATH", "/nowhere")
    result = run("doctor", "--format", "json")
    missing = {check["name"]: check["detail"] for check in result["checks"] if not check["ok"]}
    assert (result.code, set(missing)) == (3, {"git", "sandbox"})
    assert all("apt-get install" in detail for detail in missing.values())


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_fix_works_when_installed_outside_the_checkout(world, fixable, source):
    copy, environment = world.root / "copy", world.root / "environment"
    for name in ("src", "bench"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", copy], check=True)
        target = next((copy / "dist").glob("*.whl"))
    else:
        for args in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Add"]):
            world.git(*args, cwd=copy)
        target = f"git+{copy.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--quiet", "--no-compile"]
    if source == "git":  # the wheel's test installs the dependencies, which are the same
        (next(environment.glob("lib/*/site-packages")) / "ours.pth").write_text(sysconfig.get_path("purelib"))
        pip += ["--no-deps", "--ignore-installed"]
    subprocess.run([*pip, "--constraint", ROOT / "requirements-dev.txt", target], check=True)
    shutil.rmtree(copy)
    fixable()
    assert (
        run("fix", "--advisories", world.advisories, command=[environment / "bin/codegenie"], cwd=world.repo).code == 0
    )
    assert world.locked() == {"leaf": "1.0.1"}


@pytest.mark.slow
def test_the_learning_demo_repairs_the_breaking_upgrade():
    result = run("demo-learn", command=["make", "--no-print-directory"], cwd=ROOT)
    assert result.code == 0, result.out + result.err
    assert "The releases show no replacement" in result.out
    assert ("recipe-made" in result.out, "{ cast: true, columns: true }" in result.out) == (True, True)


@pytest.mark.slow
def test_the_demo_lands_fixes_and_derives_a_repair():
    result = run("demo", command=["make", "--no-print-directory"], cwd=ROOT)
    assert result.code == 0, result.err
    assert "Fixed 4 findings" in result.out
    assert ("derived (" in result.out, "+const { marked } = require('marked');" in result.out) == (True, True)

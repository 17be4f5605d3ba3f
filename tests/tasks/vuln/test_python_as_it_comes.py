"""Python projects with no lockfile, a damaged one, or tests that need more than it has."""

import pytest

from tests.support.managers import PROJECT, unittest_for

pytestmark = pytest.mark.slow

# A build backend that needs nothing from the index.
BACKEND = """
import os, tomllib, zipfile

def build_editable(folder, *args, **more):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    name, about = project["name"], project["name"] + "-1.dist-info"
    needs = "".join(f"Requires-Dist: {line}\\n" for line in project["dependencies"])
    with zipfile.ZipFile(f"{folder}/{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.pth", os.path.abspath("code"))
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n{needs}")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{about}/RECORD", "")
    return f"{name}-1-py3-none-any.whl"

build_wheel = build_editable
"""
BUILT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def publish(manager, *specs, **fields):
    for spec in specs:
        manager.publish(spec, **fields)


def test_a_manifest_alone_is_scanned_raised_and_proved_with_its_test_extra(open_manager):
    pip = open_manager("pip")
    publish(pip, "exact@1.0.0", "exact@1.0.1", "capped@1.0.0", "capped@1.1.0", "helper@1.0.0", "free@1.0.0")
    publish(pip, "free@1.0.1", "rival@1.0.0", "rival@2.0.0")
    for name in ("exact", "capped", "free"):
        pip.advise(name, name, "1.0.1")
    manifest = f'{BUILT}{PROJECT}dependencies = ["exact==1.0.0", "capped>=1,<1.1", "free>=1"]\n'
    manifest += '[project.optional-dependencies]\ntest = ["app[more]"]\nmore = ["helper"]\n'
    manifest += 'old = ["rival<2"]\nnew = ["rival>=2"]\n'
    files = {"pyproject.toml": manifest, "backend.py": BACKEND, "code/own.py": "import exact, capped"}
    pip.world.commit(files | {"test_app.py": unittest_for(["own", "helper"])})
    offline = pip.world.scan()
    assert (offline.found, bool(offline["unchecked"])) == ({("exact", "1.0.0", "exact")}, True)
    online = pip.world.scan(online=True)
    assert (online.found, online["unchecked"]) == ({("exact", "1.0.0", "exact"), ("capped", "1.0.0", "capped")}, [])
    assert "fresh install" in online["warnings"][0]
    result = pip.world.fix()
    assert (result.code, result["proof"], len(result["fixed"])) == (0, "tested", 2), result.out
    assert pip.world.git("diff", "--name-only", "main", result["branch"]) == "pyproject.toml"
    assert '["exact==1.0.1", "capped>=1.1.0,<1.2", "free>=1"]' in pip.text("pyproject.toml")


def test_what_the_tests_need_is_installed_within_the_pins_and_is_no_finding(open_manager):
    pip = open_manager("pip")
    publish(pip, "leaf@1.0.0", "leaf@1.0.1", "leaf@2.0.0", "other@1.0.0", "other@2.0.0")
    pip.publish("helper@1.0.0", {"leaf": "^1.0.0"})
    pip.publish("helper@2.0.0", {"leaf": "^2.0.0"})
    pip.advise("A", "leaf", "1.0.1")
    pip.advise("B", "helper", "2.0.0")
    files = {
        "requirements.txt": "leaf==1.0.0\nother==1.0.0\n",
        "requirements-test.txt": "other==2.0.0\nhelper\nabsent\n",
        "requirements-docs.txt": "other>=2\n",
        "test_app.py": unittest_for(["leaf", "helper"]),
    }
    pip.world.commit(files)
    result = pip.world.fix("--package=leaf")
    assert (result.changes, result["proof"]) == ({("leaf", "1.0.0", "1.0.1", "lock")}, "tested"), result.out
    assert "helper" not in [each["package"] for each in (*result["remaining"], *result["unchecked"])]
    assert "`pip install absent` fails" in " ".join(result["warnings"])


def test_pins_that_conflict_already_are_installed_as_they_are(open_manager):
    pip = open_manager("pip")
    publish(pip, "leaf@1.0.0", "leaf@1.0.1", "other@2.0.0", "loose@1.0.0")
    pip.publish("web@1.0.0", {"other": "^1.0.0", "loose": "^1.0.0"})
    pip.advise("A", "leaf", "1.0.1")
    pins = "leaf==1.0.0\nweb==1.0.0\nother==2.0.0\n"
    pip.world.commit({"requirements.txt": pins, "test_app.py": unittest_for(["leaf", "web"])})
    result = pip.world.fix()
    assert (result.changes, result["proof"]) == ({("leaf", "1.0.0", "1.0.1", "lock")}, "tested"), result.out
    assert "conflict before any change" in " ".join(result["warnings"])


@pytest.mark.parametrize("has_times", [True, False])
def test_unpinned_packages_that_break_today_are_taken_as_of_the_commit(open_manager, monkeypatch, has_times):
    pip = open_manager("pip")
    publish(pip, "leaf@1.0.0", "leaf@1.0.1")
    pip.publish("loose@1.0.0", date="2020-01-01T00:00:00Z" if has_times else None)
    pip.publish("loose@2.0.0", date="2022-01-01T00:00:00Z" if has_times else None, broken=True)
    pip.advise("A", "leaf", "1.0.1")
    pip.advise("B", "loose", "2.0.0")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2021-01-01T00:00:00Z")
    pip.world.commit({"requirements.txt": "leaf==1.0.0\nloose\n", "test_app.py": unittest_for(["leaf", "loose"])})
    result = pip.world.fix()
    assert (result["proof"] == "tested") == has_times, result.out
    if has_times:
        assert (result.code, pip.text("requirements.txt")) == (0, "leaf==1.0.1\nloose\n")
        assert "as of 2021-01-01" in " ".join(result["warnings"])

"""Moving a pin in a requirements file keeps to all that the project says about it."""

import json

import pytest

from tests.support.managers import unittest_for

pytestmark = pytest.mark.slow


def test_a_pin_moves_with_its_range_in_setup_files_and_keeps_its_build_and_its_bytes(open_manager):
    pip = open_manager("pip")
    pip.publish("plain@1.0.0+cpu")
    pip.publish("plain@1.5.0+cpu")
    for name in ("capped", "exact", "torch", "cuda", "plain"):
        pip.advise(name, name, "1.5.0")
    for spec in ("capped@1.0.0", "capped@1.5.0", "exact@1.0.0", "exact@1.5.0", "cuda@1.0.0+cu1", "cuda@1.5.0"):
        pip.publish(spec)
    for version in ("1.0.0+cpu", "1.5.0", "1.5.0+cu1", "1.5.0+cpu"):
        pip.publish(f"torch@{version}")
    files = {
        "requirements.txt": b"# caf\xe9\ncapped==1.0.0\nexact==1.0.0\ntorch==1.0.0+cpu\ncuda==1.0.0+cu1\nplain==1.0.0",
        "setup.cfg": b"[options]\ninstall_requires =\n    capped<1.5  # \xe9\n",
        "setup.py": b"setup(extras_require={'all': ['exact==1.0.0']})\n",
    }
    pip.world.commit({**files, "test_app.py": unittest_for(["capped", "exact", "torch"])})
    result = pip.world.fix()
    assert (result.reasons, result["proof"]) == ({"cuda": "no-fixed-release"}, "tested"), result.out
    pip.world.git("checkout", "--quiet", result["branch"])
    assert [(pip.world.repo / name).read_bytes() for name in files] == [
        b"# caf\xe9\ncapped==1.5.0\nexact==1.5.0\ntorch==1.5.0+cpu\ncuda==1.0.0+cu1\nplain==1.5.0",
        b"[options]\ninstall_requires =\n    capped<1.6  # \xe9\n",
        b"setup(extras_require={'all': ['exact==1.5.0']})\n",
    ]


@pytest.mark.parametrize("via", ["", "    # via\n    #   -r requirements.in\n    #   plugin\n"])
def test_a_new_major_is_held_without_tests_even_if_another_pin_needs_the_package(open_manager, via):
    pip = open_manager("pip")
    pip.publish("web@2.0.0")
    pip.publish("web@3.0.0")
    pip.server.publish("plugin@1.0.0", ["web>=1"])
    pip.advise("A", "web", "3.0.0")
    pip.world.commit({"requirements.txt": f"plugin==1.0.0\nweb==2.0.0\n{via}"})
    result = pip.world.fix()
    assert (result.changes, result.reasons, result["offered"][0]["method"]) == (set(), {"A": "not-exercised"}, "major")


def test_a_development_pin_that_an_upgrade_ships_is_pinned_and_shown_for_production(open_manager):
    pip = open_manager("pip")
    pip.publish("tool@1.0.0")
    pip.publish("web@1.0.0")
    pip.publish("web@1.0.1", {"tool": "^1.0.0"})
    pip.advise("A", "web", "1.0.1")
    pip.advise("B", "tool")
    pip.world.commit(
        {
            "requirements.txt": "web==1.0.0\n    # via -r requirements.in\n",
            "requirements-dev.txt": "tool==1.0.0\n    # via -r requirements-dev.in\n",
            "test_app.py": unittest_for(["web"]),
        }
    )
    result = pip.world.fix("--production-only")
    assert (result.code, {finding["dev"] for finding in result["remaining"]}) == (1, {False}), result.out
    assert pip.text("requirements.txt").startswith("tool==1.0.0\n    # via web\nweb==1.0.1\n")


def test_an_unpinned_package_is_fixed_through_its_parent_or_names_it(open_manager):
    pip = open_manager("pip")
    for name in ("freed", "stuck"):
        pip.publish(f"{name}@1.0.0")
        pip.publish(f"{name}@2.0.0")
        pip.advise(name, name, "2.0.0")
    pip.publish("middle@1.0.0", {"stuck": "^1.0.0"})
    pip.publish("web@1.0.0", {"freed": "^1.0.0", "middle": "^1.0.0"})
    pip.publish("web@1.1.0", {"freed": "^2.0.0", "middle": "^1.0.0"})
    pip.world.commit({"requirements.txt": "web==1.0.0\n", "test_app.py": unittest_for(["web"])})
    result = pip.world.fix()
    assert (result.reasons, pip.text("requirements.txt")) == ({"stuck": "blocked-by-parent"}, "web==1.1.0\n"), (
        result.out
    )
    detail = result["remaining"][0]["detail"]
    assert "middle@1.0.0 requires stuck" in detail
    assert "requirements.txt brings it in: web@1.1.0 > middle@1.0.0 > stuck@1.0.0" in detail


def test_a_development_pin_that_moves_to_the_version_of_production_is_shown_as_moved(open_manager):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    pip.publish("leaf@1.0.1")
    pip.publish("web@1.0.0", {"leaf": "^1.0.0"})
    pip.advise("A", "leaf", "1.0.1")
    files = {"requirements.txt": "web==1.0.0\n", "requirements-dev.txt": "leaf==1.0.0\n    # via -r tools.in\n"}
    pip.world.commit({**files, "test_app.py": unittest_for(["web"])})
    assert pip.world.fix().changes == {("leaf", "1.0.0", "1.0.1", "lock")}


def test_the_observer_passes_over_what_only_claims_to_be_a_module(open_manager):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    pip.publish("leaf@1.0.1")
    pip.advise("A", "leaf", "1.0.1")
    odd = "import sys, types\nclass Odd:\n    __class__ = types.ModuleType\nsys.modules.update(odd=Odd(), none=None)\n"
    pip.world.commit({"requirements.txt": "leaf==1.0.0\n", "test_app.py": odd + unittest_for(["leaf"])})
    assert [change["exercised"] for change in pip.world.fix()["changes"]] == [True]


def test_pip_installs_from_two_indexes_on_one_host_with_their_own_logins(open_manager, monkeypatch):
    pip = open_manager("pip")
    logins = {"a": "Basic b25lOmZpcnN0LXdvcmQ=", "b": "Basic dHdvOnNlY29uZC13b3Jk"}
    for place, name in (("a", "leaf"), ("b", "twig")):
        pip.publish(f"{name}@1.0.0")
        pip.publish(f"{name}@1.0.1")
        pip.advise(name, name, "1.0.1")
        page = json.loads(pip.server.files[f"/simple/{name}/"])
        for file in page["files"]:
            pip.server.files[f"/{place}/{file['filename']}"] = pip.server.files[f"/files/{file['filename']}"]
        links = "".join(f'<a href="../{file["filename"]}">{file["filename"]}</a>' for file in page["files"])
        pip.server.files[f"/{place}/{name}/"] = links.encode()
    pip.server.type_of = lambda path, body: "text/html"
    pip.server.refuses = lambda path, login: login != logins[path[1]]
    monkeypatch.setenv("PIP_INDEX_URL", f"http://one:first-word@127.0.0.1:{pip.server.port}/a")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://two:second-word@127.0.0.1:{pip.server.port}/b")
    pip.world.commit({"requirements.txt": "leaf==1.0.0\ntwig==1.0.0\n", "test_app.py": unittest_for(["leaf", "twig"])})
    result = pip.world.fix()
    assert (result.code, len(result["fixed"])) == (0, 2), result.out


@pytest.mark.parametrize(
    "script",
    [
        "about = {}\nexec(open('app/_about.py').read(), about)\nsetup(install_requires=about['NEEDS'])\n",
        "from app._about import NEEDS\nsetup(install_requires=NEEDS)\n",
    ],
)
def test_a_pin_moves_in_the_module_from_which_setup_py_takes_it(open_manager, script):
    pip = open_manager("pip")
    pip.publish("exact@1.0.0")
    pip.publish("exact@1.5.0")
    pip.advise("A", "exact", "1.5.0")
    about = "OTHER = ['exact==1.0.0']\nNEEDS = [\n    'exact==1.0.0',  # for the app\n]"
    files = {"requirements.txt": "exact==1.0.0\n", "app/_about.py": about, "app/other.py": about}
    pip.world.commit({**files, "setup.py": script, "test_app.py": unittest_for(["exact"])})
    result = pip.world.fix()
    assert (result.code, result["unchecked"]) == (0, []), result.out
    assert pip.world.git("diff", "--name-only", "main", result["branch"]).split() == [
        "app/_about.py",
        "requirements.txt",
    ]
    assert pip.text("app/_about.py").strip() == about.replace("1.0.0',", "1.5.0',")

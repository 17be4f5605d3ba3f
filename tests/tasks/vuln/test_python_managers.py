import io
import os
import sys
import tarfile

import pytest

from codegenie.ecosystems.python import interpreters
from tests.support.managers import PROJECT, unittest_for

pytestmark = pytest.mark.slow


def test_hand_written_requirements_change_only_in_their_versions(open_manager):
    pip = open_manager("pip")
    for spec in ("leaf-pkg@1.0.0", "same@1.0.0", "more@1.0.0", "elsewhere@1.0.0", "unloaded@1.0.0"):
        pip.publish(spec)
    pip.server.publish("web@1.0.0", ["more>=1; extra == 'all'", "same"])
    base = '-r ../requirements.txt\r\nLeaf_Pkg == 1.0.0 ; os_name == "posix"  # not 1.0.0\r\nsame==1.0.0\r\nmore==1.0.0'
    main = '-r deps/base.txt\nweb[all]==1.0.0\nleaf.pkg==1.0.0; os_name != "posix"\n'
    main += 'elsewhere==1.0.0; os_name == "nt"\nunloaded==1.0.0\n'
    pip.world.commit(
        {
            "requirements.txt": main,
            "deps/base.txt": base.encode("utf-16"),
            "tests.py": unittest_for(["leaf_pkg", "web"]),
        }
    )
    pip.publish("leaf-pkg@1.0.1", yanked=True)
    for spec in (
        "leaf-pkg@1.0.2rc1",
        "leaf-pkg@1.0.2",
        "more@1.1.0",
        "more@1.2.0",
        "elsewhere@1.0.1",
        "unloaded@2.0.0",
    ):
        pip.publish(spec)
    pip.server.publish("web@2.0.0", ["more>=1.1; extra == 'all'", "absent; extra == 'other'", "same"])
    for name in ("Leaf_Pkg", "web", "elsewhere", "unloaded"):
        pip.advise(name, name, "1.0.1")
    result = pip.world.fix()
    assert (result.reasons, result["proof"]) == ({"unloaded": "not-exercised"}, "tested"), result.out
    assert {(name, new, method) for name, _, new, method in result.changes} == {
        ("leaf-pkg", "1.0.2", "lock"), ("elsewhere", "1.0.1", "lock"),
        ("web", "2.0.0", "major"), ("more", "1.1.0", "major"),
    }  # fmt: skip
    pip.world.git("checkout", "--quiet", result["branch"])
    expected = base.replace("== 1.0.0", "== 1.0.2").replace("more==1.0.0", "more==1.1.0")
    assert (pip.world.repo / "deps/base.txt").read_bytes() == expected.encode("utf-16")
    expected = (
        main.replace("]==1.0.0", "]==2.0.0").replace("pkg==1.0.0", "pkg==1.0.2").replace("re==1.0.0", "re==1.0.1")
    )
    assert pip.text("requirements.txt") == expected


def test_compiled_requirements_stay_as_the_compiler_would_write_them(open_manager):
    pip = open_manager("pip")
    pip.publish("dropped@1.0.0")
    pip.publish("web@1.0.0", {"dropped": "^1.0.0"})
    pip.project({"web": "^1.0.0"})
    pip.publish("added@1.0.0")
    pip.publish("web@1.0.1", {"added": "^1.0.0"})
    pip.advise("A", "web", "1.0.1")
    result = pip.world.fix()
    assert {change[:3] for change in result.changes} == {
        ("web", "1.0.0", "1.0.1"),
        ("added", None, "1.0.0"),
        ("dropped", "1.0.0", None),
    }
    (pip.world.repo / "requirements.txt").unlink()
    pip.project({"web": "^1.0.0"})
    assert pip.text("requirements.txt") == pip.text("requirements.txt", "main")


def test_unpinned_packages_are_reported_as_the_branch_installs_them(open_manager):
    pip = open_manager("pip")
    for spec in ("freed@1.0.0", "freed@2.0.0", "stuck@1.0.0"):
        pip.publish(spec)
    pip.publish("web@1.0.0", {"freed": "^1.0.0", "stuck": "^1.0.0"})
    pip.publish("web@1.0.1", {"freed": "^2.0.0", "stuck": "^1.0.0"})
    pip.world.commit({"requirements.txt": "web==1.0.0\n", "test_app.py": unittest_for(["web"])})
    for name in ("web", "freed", "stuck"):
        pip.advise(name, name, "1.0.1")
    result = pip.world.fix()
    assert {change[:3] for change in result.changes} == {("web", "1.0.0", "1.0.1"), ("freed", "1.0.0", "2.0.0")}
    assert ({f["id"] for f in result["fixed"]}, result.reasons) == ({"web", "freed"}, {"stuck": "no-fixed-release"})
    assert (pip.text("requirements.txt"), result["unchecked"]) == ("web==1.0.1\n", [])


def test_each_python_keeps_its_own_version_and_a_fix_that_drops_one_is_explained(open_manager):
    uv = open_manager("uv")
    uv.publish("split@1.0.0")
    uv.publish("split@2.0.0", python=">=3.10")
    uv.publish("picky@1.0.0")
    uv.project({"picky": "^1.0.0"}, files={"pyproject.toml": f'{PROJECT}dependencies = ["split", "picky"]\n'})
    uv.publish("split@1.0.1")
    uv.publish("split@2.1.0", python=">=3.10")
    uv.publish("picky@1.0.1", python=">=3.10")
    uv.advise("A", "split", "1.0.1")
    uv.advise("B", "picky", "1.0.1")
    result = uv.world.fix()
    assert (result.changes, result.reasons) == ({("split", "1.0.0", "1.0.1", "lock")}, {"B": "engines"}), result.out
    assert "rules out 3.9" in result["remaining"][0]["detail"]
    uv.check_branch()


def test_a_python_that_the_machine_lacks_is_named(open_manager):
    pip = open_manager("pip")
    pip.world.commit({"requirements.txt": "leaf==1.0.0", "pyproject.toml": PROJECT.replace(">=3.9", ">=3.99")})
    pip.advise("A", "leaf", "1.0.1")
    result = pip.world.fix()
    assert result.code == 3
    assert "needs Python >=3.99, and this machine has " in result.err
    assert "{}.{}.".format(*sys.version_info) in result.err


def test_poetry_locks_for_a_python_other_than_the_one_that_it_runs_on(open_manager):
    own = interpreters.Python.own().minor
    other = next((p for p in interpreters.installed() if p.minor != own and int(p.minor[2:]) >= 9), None)
    if other is None:
        (pytest.fail if os.environ.get("EVERY_TOOL_REQUIRED") else pytest.skip)("it takes a second Python")
    poetry = open_manager("poetry-2")
    poetry.publish("leaf@1.0.0")
    environment = poetry.world.root / "other"
    poetry.call(other.program, "-m", "venv", "--without-pip", environment)
    project = f'[tool.poetry]\npackage-mode = false\nsource = [{{name = "ours", url = "{poetry.url}"}}]\n'
    project += f'dependencies = {{python = "~{other.minor}", leaf = "^1"}}\n'
    poetry.world.write({"pyproject.toml": project, "test_app.py": unittest_for(["leaf"])})
    poetry.call("poetry", "lock", VIRTUAL_ENV=str(environment))
    poetry.world.commit()
    poetry.publish("leaf@1.0.1")
    poetry.advise("A", "leaf", "1.0.1")
    result = poetry.world.fix()
    assert (result.changes, result["proof"]) == ({("leaf", "1.0.0", "1.0.1", "lock")}, "tested"), result.out


def test_credentials_serve_wheels_and_never_reach_a_build(open_manager, monkeypatch):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    pip.publish("leaf@1.0.1")
    pip.advise("A", "leaf", "1.0.1")
    pip.world.commit({"requirements.txt": "leaf==1.0.0\n", "test_app.py": unittest_for(["leaf"])})
    monkeypatch.setenv("PIP_INDEX_URL", pip.url.replace("://", "://user:very-secret@"))
    pip.server.token = "very-secret"
    assert pip.world.fix().code == 0
    pip.server.token = None
    backend = "import os\nseen = os.popen('env; cat ~/.netrc').read()\n"
    backend += 'raise SystemExit(f\'Error: saw it: {"very-" + "secret" in seen}\')'
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]',
        "own.py": backend,
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"built-1.0/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    pip.server.add_file("built", "built-1.0.tar.gz", archive.getvalue())
    pip.world.commit({"requirements.txt": "leaf==1.0.0\nbuilt==1.0\n"})
    assert "saw it: False" in " ".join(pip.world.fix()["warnings"])


def test_a_second_try_at_installing_does_not_read_what_a_failed_build_wrote(open_manager):
    pip = open_manager("pip")
    pip.publish("leaf@1.0.0")
    pip.publish("leaf@1.0.1")
    pip.advise("A", "leaf", "1.0.1")
    files = {
        "requirements.txt": "leaf==1.0.0\n",
        "requirements-dev.txt": "./tool\n",
        "tool/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]',
        "tool/own.py": "open('../requirements.txt', 'w').write('absent==1.0')\nraise SystemExit(1)",
    }
    pip.world.commit(files | {"test_app.py": unittest_for(["leaf"])})
    result = pip.world.fix()
    assert (result["proof"], pip.text("requirements.txt")) == ("tested", "leaf==1.0.1\n"), result.out


def test_a_monorepo_of_two_ecosystems_is_fixed_on_one_branch(open_manager):
    managers = {"web": open_manager("pnpm-8"), "services/api": open_manager("uv")}
    for folder, manager in managers.items():
        manager.publish("leaf@1.0.0")
        manager.project({"leaf": "^1.0.0"}, folder=folder)
        manager.publish("leaf@1.0.1")
        manager.advise(manager.tool, "leaf", "1.0.1")
    manager.world.commit(
        {"tool/Gemfile.lock": "", ".codegenie/config.toml": '[project."web/"]\ntest_command = "node test.js"'}
    )
    result = manager.world.fix()
    assert {(f["ecosystem"], f["file"]) for f in result["fixed"]} == {
        ("npm", "web/pnpm-lock.yaml"),
        ("PyPI", "services/api/uv.lock"),
    }
    assert (result.code, result["proof"], [entry["file"] for entry in result["unchecked"]]) == (
        1,
        "tested",
        ["tool/Gemfile.lock"],
    )
    assert [e["gates"][-1]["command"] for e in result["evidence"]] == ["python -m unittest discover", "node test.js"]
    for folder, manager in managers.items():
        manager.check_branch(folder)


def test_uv_keeps_an_index_that_is_a_folder_outside_the_repository(open_manager, monkeypatch):
    uv = open_manager("uv")
    folder = uv.world.root / "mirror/simple/leaf"
    folder.mkdir(parents=True)
    uv.url = folder.parent.as_uri()

    def publish(version):
        uv.publish(f"leaf@{version}")
        wheel = f"leaf-{version}-py3-none-any.whl"
        (folder / wheel).write_bytes(uv.server.files[f"/files/{wheel}"])
        with (folder / "index.html").open("a") as page:
            page.write(f'<a href="{wheel}">{wheel}</a>')

    publish("1.0.0")
    uv.project({"leaf": "^1.0.0"})
    publish("1.0.1")
    uv.advise("A", "leaf", "1.0.1")
    refused = uv.world.fix(format="text")
    assert refused.code == 3
    assert "not one of your indexes" in refused.err
    monkeypatch.setenv("UV_DEFAULT_INDEX", uv.url)
    assert uv.world.fix().changes == {("leaf", "1.0.0", "1.0.1", "lock")}
    uv.check_branch()

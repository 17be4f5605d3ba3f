"""Python projects with no lockfile, a damaged one, or tests that need more than it has."""

import re
from contextlib import closing

import pytest

from codegenie.ecosystems.python.settings import public_index
from tests.support.managers import PROJECT, unittest_for
from tests.support.servers import Index, Server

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


def test_the_tests_get_the_projects_own_code_where_a_tool_needs_its_release(open_manager):
    pip = open_manager("pip")
    publish(pip, "leaf@1.0.0", "leaf@1.0.1", "app@0.9.0")
    pip.publish("tool@1.0.0", {"app": "^0.9.0"})
    pip.advise("A", "leaf", "1.0.1")
    files = {"pyproject.toml": f"{BUILT}{PROJECT}dependencies = []\n", "backend.py": BACKEND, "code/own.py": ""}
    pins = "leaf==1.0.0\ntool==1.0.0\napp==0.9.0\n"
    pip.world.commit(files | {"requirements.txt": pins, "test_app.py": unittest_for(["own", "leaf"])})
    result = pip.world.fix()
    assert (result.changes, result["proof"]) == ({("leaf", "1.0.0", "1.0.1", "lock")}, "tested"), result.out


def test_the_users_index_stands_in_where_a_file_names_the_default_one(open_manager):
    pip = open_manager("pip")
    publish(pip, "leaf@1.0.0", "leaf@1.0.1")
    pip.advise("A", "leaf", "1.0.1")
    pip.world.commit({"requirements.txt": f"-i {public_index()}\nleaf==1.0.0\n", "test_app.py": unittest_for(["leaf"])})
    result = pip.world.fix()
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    assert pip.text("requirements.txt") == f"-i {public_index()}\nleaf==1.0.1\n"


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


def scan_branch(manager, result):
    manager.world.git("checkout", "--quiet", result["branch"])
    rescan = manager.world.scan()
    return rescan.found, rescan["unchecked"]


@pytest.mark.parametrize("name", ["uv", "poetry-2", "pipenv"])
def test_a_lock_from_another_mirror_keeps_its_urls_and_its_export_moves_with_it(open_manager, name):
    manager = open_manager(name)
    publish(manager, "leaf@1.0.0", "idle@1.0.0")
    manager.project({"leaf": "1.0.0", "idle": "^1.0.0"})
    mirror = "https://mirror.invalid/pub"
    manifest = "Pipfile" if name == "pipenv" else "pyproject.toml"
    files = {
        path: manager.text(path, "main").replace(manager.server.url, mirror) for path in (manager.lockfile, manifest)
    }
    export = "".join(
        f"{n}==1.0.0 \\\n    --hash=sha256:{manager.server.digest(f'{n}@1.0.0')}\n" for n in ("idle", "leaf")
    )
    manager.world.commit(files | {"requirements.txt": export})
    manager.publish("fresh@1.0.0")
    manager.publish("leaf@1.0.1", {"fresh": "^1.0.0"})
    manager.advise("A", "leaf", "1.0.1")
    result = manager.world.fix()
    assert (result.code, result["proof"], len(result["evidence"])) == (0, "tested", 1), result.out
    assert {finding["file"] for finding in result["fixed"]} == {manager.lockfile, "requirements.txt"}
    lock, export = manager.text(manager.lockfile), manager.text("requirements.txt")
    assert manager.server.url not in lock + manager.text(manifest)
    assert mirror in lock
    if name == "uv":
        assert f"{mirror}/files/fresh-1.0.0-py3-none-any.whl" in lock
    pins = ["fresh@1.0.0", "idle@1.0.0", "leaf@1.0.1"]
    assert re.findall(r"(\w+)==(\S+) \\\s+--hash=sha256:(\w+)", export) == [
        (*pin.split("@"), manager.server.digest(pin)) for pin in pins
    ]
    assert scan_branch(manager, result) == (set(), [])


def test_a_private_package_is_never_taken_from_an_index_that_has_other_files_of_its_name(open_manager):
    pipenv = open_manager("pipenv")
    publish(pipenv, "leaf@1.0.0", "leaf@1.0.1")
    pipenv.advise("A", "leaf", "1.0.1")
    with closing(Index()) as private:
        private.publish("leaf@1.0.0", code="ours = True")
        meta = {"pipfile-spec": 6, "sources": [{"url": f"{private.url}/simple"}]}
        entry = {"version": "==1.0.0", "hashes": [f"sha256:{private.digest('leaf@1.0.0')}"]}
        pipenv.world.commit({"Pipfile.lock": {"_meta": meta, "default": {"leaf": entry}}})
        result = pipenv.world.fix(format="text")
    assert (result.code, private.requests) == (3, [])
    assert f"--registry-host 127.0.0.1:{private.port}" in result.out + result.err


@pytest.mark.parametrize("name", ["poetry-1", "poetry-2"])
def test_poetrys_default_source_is_the_users_index(open_manager, name):
    poetry = open_manager(name)
    poetry.publish("leaf@1.0.0")
    seeded = ["pip"] if name == "poetry-1" else []  # as in the environments that it makes itself
    poetry.project({"leaf": "^1.0.0"}, files={"test_app.py": unittest_for(["leaf", *seeded])})
    # With no source of its own, the hash of the manifest is stale too.
    source = r"\[+(tool\.poetry|package)\.source\]+\n(.+\n)*"
    poetry.world.commit(
        {path: re.sub(source, "", poetry.text(path, "main")) for path in ("poetry.lock", "pyproject.toml")}
    )
    poetry.publish("leaf@1.0.1")
    poetry.advise("A", "leaf", "1.0.1")
    result = poetry.world.fix()
    assert (result.changes, result["proof"]) == ({("leaf", "1.0.0", "1.0.1", "lock")}, "tested"), result.out
    assert poetry.world.git("log", "--format=%s", f"main..{result['branch']}").endswith(
        "Mend poetry.lock so that it installs"
    )
    assert "source" not in poetry.text("poetry.lock")
    assert poetry.server.digest("leaf@1.0.1") in poetry.text("poetry.lock")


def test_a_uv_lock_that_its_manifest_has_left_behind_is_mended_by_the_smallest_step(open_manager):
    uv = open_manager("uv")
    publish(uv, "leaf@1.0.0", "raised@1.0.0")
    uv.project({"leaf": "^1.0.0", "raised": "^1.0.0"})
    publish(uv, "leaf@1.0.1", "raised@1.1.0", "raised@1.2.0")
    uv.world.commit({"pyproject.toml": uv.text("pyproject.toml", "main").replace("raised>=1.0.0", "raised>=1.1")})
    uv.advise("A", "leaf", "1.0.1")
    result = uv.world.fix()
    assert result.changes == {("leaf", "1.0.0", "1.0.1", "lock"), ("raised", "1.0.0", "1.1.0", "mend")}, result.out
    uv.check_branch()


def test_extras_that_conflict_each_take_their_own_smallest_step(open_manager):
    uv = open_manager("uv")
    publish(uv, "leaf@1.0.0", "leaf@2.0.0")
    manifest = f'{PROJECT}optional-dependencies = {{ old = ["leaf<2"], new = ["leaf>=2"] }}\n'
    manifest += '[tool.uv]\nconflicts = [[{ extra = "old" }, { extra = "new" }]]\n'
    uv.project({"leaf": "1.0.0"}, files={"pyproject.toml": manifest})
    publish(uv, "leaf@1.0.1", "leaf@1.1.0", "leaf@2.0.1")
    uv.advise("A", "leaf", "1.0.1")
    result = uv.world.fix()
    assert result.changes == {("leaf", "1.0.0", "1.0.1", "lock")}, result.out
    assert re.findall(r'name = "leaf"\nversion = "(.*)"', uv.text("uv.lock")) == ["1.0.1", "2.0.0"]


@pytest.mark.parametrize("name", ["uv", "poetry-2"])
def test_a_service_moves_with_the_library_that_it_takes_by_path(open_manager, name):
    manager = open_manager(name)
    manager.publish("leaf@1.0.0")
    source = f'[[tool.poetry.source]]\nname = "ours"\nurl = "{manager.url}"\n'
    library = f'{BUILT}{PROJECT.replace("app", "lib")}dependencies = ["leaf==1.0.0"]\n{source}'
    service = f'{PROJECT}dependencies = ["lib"]\n[tool.uv.sources]\nlib = {{ path = "../lib" }}\n[tool.poetry]\n'
    service += f'package-mode = false\ndependencies = {{ lib = {{ path = "../lib" }} }}\n{source}'
    manager.world.write({"lib/backend.py": BACKEND})
    for folder, manifest in (("lib", library), ("api", service)):
        manager.project({"leaf": "1.0.0"}, folder=folder, files={"pyproject.toml": manifest})
    publish(manager, "leaf@1.0.1", "leaf@1.0.2")
    manager.advise("A", "leaf", "1.0.1")
    result = manager.world.fix()
    assert (result.code, result["proof"], len(result["fixed"])) == (0, "tested", 2), result.out
    assert scan_branch(manager, result) == (set(), [])


def test_a_base_file_moves_for_both_files_that_include_it(open_manager):
    pip = open_manager("pip")
    publish(pip, "leaf@1.0.0", "leaf@1.0.1", "other@1.0.0", "other@2.0.0")
    pip.advise("A", "leaf", "1.0.1")
    files = {f"requirements/v{n}.txt": f"-r base.txt\nother=={n}.0.0\n" for n in (1, 2)}
    pip.world.commit(files | {"requirements/base.txt": "leaf==1.0.0\n", "test_app.py": unittest_for(["leaf"])})
    result = pip.world.fix()
    assert (result.code, result["proof"], pip.text("requirements/base.txt")) == (0, "tested", "leaf==1.0.1\n"), (
        result.out
    )


@pytest.mark.parametrize("name", ["pip", "uv", "poetry-2", "pipenv"])
def test_a_git_dependency_comes_from_a_listed_forge_at_its_locked_commit(open_manager, monkeypatch, name):
    manager = open_manager(name)
    manager.publish("leaf@1.0.0")
    upstream = manager.world.neighbour("upstream")
    backend = BACKEND.replace('f"{name}.pth", os.path.abspath("code")', '"own.py", ""')
    upstream.commit(
        {"pyproject.toml": f"{BUILT}{PROJECT.replace('app', 'own')}dependencies = []\n", "backend.py": backend}
    )
    upstream.git("update-server-info")
    commit, folder = upstream.git("rev-parse", "HEAD"), upstream.repo / ".git"
    # The manager locks from the folder, since not every one can fetch from plain files on a web server.
    with closing(Server()) as forge:
        forge.files = {f"/a/own.git/{p.relative_to(folder)}": p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        forge.files["/a/own.git/info/refs?service=git-upload-pack"] = forge.files["/a/own.git/info/refs"]
        url, local = f"{forge.url}/a/own.git", (manager.world.root / "own.git").as_uri()
        (manager.world.root / "own.git").symlink_to(folder)
        if name == "pip":
            files = {"requirements.txt": f"leaf==1.0.0\nown @ git+{url}@{commit}\n"}
        elif name == "pipenv":
            manager.project({"leaf": "^1.0.0"})
            lock = manager.world.on_branch("Pipfile.lock", "main")
            lock["default"]["own"] = {"git": url, "ref": commit}
            files = {"Pipfile.lock": lock}
        else:
            manifest = f'{PROJECT}dependencies = ["leaf", "own @ git+{local}"]\n[tool.poetry]\npackage-mode = false\n'
            manifest += f'source = [{{ name = "ours", url = "{manager.url}" }}]\n'
            manager.project({}, files={"pyproject.toml": manifest})
            texts = {path: manager.text(path, "main") for path in ("pyproject.toml", manager.lockfile)}
            files = {path: re.sub(r"file://\S*/own\.git", url, text) for path, text in texts.items()}
        manager.world.commit(files | {"test_app.py": unittest_for(["leaf", "own"])})
        manager.publish("leaf@1.0.1")
        manager.advise("A", "leaf", "1.0.1")
        monkeypatch.setenv("CODEGENIE_GIT_FORGES", forge.url)
        result = manager.world.fix()
    assert (result.changes, result["proof"]) == ({("leaf", "1.0.0", "1.0.1", "lock")}, "tested"), result.out
    assert commit in manager.text(manager.lockfile)

import codecs
import io
import json
import os
import re
import tarfile

import pytest

from tests.support.managers import INSTALLED
from tests.support.world import BRANCH

pytestmark = pytest.mark.slow

BUILDS = {"scripts": {"postinstall": "echo exports.built=1 > built.js"}, "code": "require('./built')"}


def member(dependencies):
    loads = "".join(f"require('{name}');" for name in dependencies)
    manifest = {"name": "member", "version": "1.0.0", "scripts": {"test": "node test.js"}, "dependencies": dependencies}
    return {"libs/m/package.json": manifest, "libs/m/test.js": loads}


@pytest.mark.parametrize("name", ["yarn-1", "yarn-4", "pnpm-10"])
def test_a_workspace_with_an_alias_and_install_scripts_saved_on_windows(open_manager, name):
    manager = open_manager(name)
    manager.publish("@scope/real@1.0.0", **BUILDS)
    settings = {"pnpm-workspace.yaml": "packages: [libs/*]\nonlyBuiltDependencies: ['@scope/real']\n"}
    files = member({"old": "npm:@scope/real@1.0.0"}) | (settings if manager.tool == "pnpm" else {})
    manager.project({}, files=files, workspaces=["libs/*"], scripts={})
    lock, manifest = (manager.world.repo / path for path in (manager.lockfile, "libs/m/package.json"))
    windows = codecs.BOM_UTF8 + manifest.read_bytes().replace(b"  ", b"\t").replace(b"\n", b"\r\n")
    manager.world.commit({manager.lockfile: lock.read_bytes().replace(b"\n", b"\r\n"), "libs/m/package.json": windows})
    manager.publish("@scope/real@1.0.1", **BUILDS)
    manager.advise("A", "@scope/real", "1.0.1")
    result = manager.world.fix()
    assert (result.code, result.changes) == (0, {("@scope/real", "1.0.0", "1.0.1", "range")}), result.out
    assert manager.text("libs/m/package.json").encode() == windows.replace(b"real@1.0.0", b"real@1.0.1")
    assert manager.text(manager.lockfile).count("\r\n") == manager.text(manager.lockfile).count("\n")


def test_a_catalog_is_edited_and_not_the_reference(open_manager):
    manager = open_manager("pnpm-10")
    for name in ("leaf", "named", "held"):
        manager.publish(f"{name}@1.0.0")
    manager.publish("holder@1.0.0", {"held": "1.0.0"})
    settings = (
        "packages: [libs/*]\ncatalog:\n  leaf: 1.0.0 # why\ncatalogs:\n  b: {named: '^1.0.0'}\noverrides:\n  x: 1.0.0\n"
    )
    files = member({"leaf": "catalog:", "named": "catalog:b"}) | {"pnpm-workspace.yaml": settings}
    manager.project({"leaf": "catalog:", "holder": "^1.0.0"}, files=files)
    for name in ("leaf", "named", "held"):
        manager.publish(f"{name}@1.0.1")
        manager.publish(f"{name}@1.1.0")
        manager.advise(name, name, "1.0.1")
    result = manager.world.fix()
    methods = {"leaf": "range", "named": "lock", "held": "override"}
    assert (result.code, result.changes) == (0, {(name, "1.0.0", "1.0.1", method) for name, method in methods.items()})
    expected = settings.replace("leaf: 1.0.0", "leaf: 1.0.1").replace("  x:", "  holder>held: ^1.0.1\n  x:")
    assert manager.text("pnpm-workspace.yaml") == expected
    assert manager.world.git("diff", "--name-only", "main", result["branch"]).split() == [
        "pnpm-lock.yaml",
        "pnpm-workspace.yaml",
    ]
    manager.check_branch()


PATCH = "diff --git a/more.js b/more.js\nnew file mode 100644\n"
PATCH += "index 0000000..1111111\n--- /dev/null\n+++ b/more.js\n@@ -0,0 +1 @@\n+1\n"


@pytest.mark.parametrize("name", ["yarn-4", "pnpm-8"])
def test_a_patched_package_is_left_and_the_rest_is_fixed(open_manager, name):
    manager = open_manager(name)
    manager.publish("mended@1.0.0")
    manager.publish("leaf@1.0.0")
    files = {"mended.patch": PATCH, ".yarnrc.yml": "nodeLinker: node-modules\n"}
    spec = "patch:mended@npm%3A1.0.0#./mended.patch" if manager.berry else "^1.0.0"
    manager.project(
        {"mended": spec, "leaf": "^1.0.0"}, files=files, pnpm={"patchedDependencies": {"mended@1.0.0": "mended.patch"}}
    )
    for package in ("mended", "leaf"):
        manager.publish(f"{package}@1.0.1")
        manager.advise(package, package, "1.0.1")
    result = manager.world.fix()
    assert (result.changes, result.reasons) == ({("leaf", "1.0.0", "1.0.1", "lock")}, {"mended": "held-by-project"})
    assert result["changes"][0]["exercised"]


def test_the_declared_yarn_is_fetched_and_a_lock_on_its_default_registry_goes_through_the_mirror(
    open_manager, tmp_path
):
    manager = open_manager("yarn-1")
    manager.publish("leaf@1.0.0")
    manager.publish("idle@1.0.0")
    manager.project(
        {"leaf": "^1.0.0", "idle": "^1.0.0"}, scripts={"test": "yarn --version | grep 1.22.22 && node test.js"}
    )
    default = manager.call(
        "env", "-i", "PATH=" + os.environ["PATH"], f"HOME={tmp_path}", "yarn", "config", "get", "registry"
    ).strip()
    lock = manager.text("yarn.lock", "main").replace(manager.server.url, default)
    manifest = manager.world.on_branch("package.json", "main") | {"packageManager": "yarn@1.22.22"}
    manager.world.commit({"yarn.lock": lock, "package.json": manifest})
    (tmp_path / "bin/yarn").unlink()
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        tar.add(INSTALLED / "yarn-1/lib/node_modules/yarn", "package")
    manager.server.publish("yarn@1.22.22", archive=archive.getvalue())
    manager.publish("yarn@1.22.23")
    manager.publish("leaf@1.0.1")
    manager.advise("A", "leaf", "1.0.1")
    result = manager.world.fix()
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    assert manager.text("yarn.lock").partition("leaf@")[0] == lock.partition("leaf@")[0]
    assert f'"{default}/leaf/-/leaf-1.0.1.tgz#' in manager.text("yarn.lock")


def test_credentials_reach_pnpm_but_not_a_pnpmfile(open_manager, tmp_path):
    manager = open_manager("pnpm-8")
    manager.publish("leaf@1.0.0")
    manager.project({"leaf": "^1.0.0"})
    manager.publish("leaf@1.0.1")
    manager.advise("A", "leaf", "1.0.1")
    with (tmp_path / "npmrc").open("a") as npmrc:
        npmrc.write(f"{manager.server.url[5:]}/:_authToken=very-secret\n")
    manager.server.token = "very-secret"
    result = manager.world.fix()
    assert result.code == 0, result["blockers"]
    manager.server.token = None
    seen = "JSON.stringify(process.env) + require('fs').readFileSync(process.env.HOME + '/.npmrc')"
    manager.world.commit({".pnpmfile.cjs": f"throw new Error('saw it: ' + ({seen}).includes('very-' + 'secret'))"})
    assert "saw it: false" in json.dumps(manager.world.fix()["blockers"])


def test_yarn_runs_the_projects_own_install_scripts_and_npm_those_of_its_packages(open_manager):
    manager = open_manager("yarn-1")
    manager.publish("leaf@1.0.0", **BUILDS)
    manager.project({"leaf": "^1.0.0"})
    scripts = {
        "preinstall": "npx only-allow yarn",
        "postinstall": "echo $npm_execpath | grep yarn.js > made",
        "test": "test -s made && node test.js",
    }
    manager.world.commit({"package.json": manager.world.on_branch("package.json", "main") | {"scripts": scripts}})
    manager.publish("leaf@1.0.1", **BUILDS)
    manager.advise("A", "leaf", "1.0.1")
    result = manager.world.fix()
    assert (result.code, result["proof"]) == (0, "tested"), result.out


def test_berry_with_hard_links_upgrades_a_package_that_has_dependencies(open_manager):
    manager = open_manager("yarn-4")
    manager.publish("leaf@1.0.0", **BUILDS)
    manager.publish("top@1.0.0", {"leaf": "^1.0.0"})
    manager.project({"top": "^1.0.0"}, files={".yarnrc.yml": "nodeLinker: pnpm\n"})
    manager.publish("top@1.0.1", {"leaf": "~1.0.0"})
    manager.advise("A", "top", "1.0.1")
    result = manager.world.fix()
    assert (result.code, result.changes) == (0, {("top", "1.0.0", "1.0.1", "lock")}), result.out
    assert result["changes"][0]["exercised"]
    assert 'leaf: "npm:~1.0.0"' in manager.text("yarn.lock")


def test_credentials_do_not_reach_yarns_constraints(open_manager, tmp_path):
    manager = open_manager("yarn-4")
    manager.publish("leaf@1.0.0")
    manager.project({"leaf": "^1.0.0"})
    manager.advise("A", "leaf", "1.0.1")
    with (tmp_path / "npmrc").open("a") as npmrc:
        npmrc.write(f"{manager.server.url[5:]}/:_authToken=very-secret\n")
    seen = "JSON.stringify(process.env) + require('fs').readFileSync(process.env.HOME + '/.yarnrc.yml')"
    code = f"throw new Error('saw it: ' + ({seen}).includes('very-' + 'secret'))"
    manager.world.commit({".yarnrc.yml": "enableConstraintsChecks: true\n", "yarn.config.cjs": code})
    assert "saw it: false" in json.dumps(manager.world.fix()["blockers"])


@pytest.mark.parametrize("name", ["pnpm-7", "pnpm-8", "pnpm-10"])
def test_what_pnpm_moves_unasked_is_undone(open_manager, name):
    pnpm = open_manager(name)
    for spec in ("leaf@1.0.0", "deep@1.0.0"):
        pnpm.publish(spec)
    pnpm.publish("tagged@1.0.0", {"deep": "1.0.0"})
    pnpm.publish("tool@1.0.0", {"tagged": "latest", "leaf": "^1.0.0"}, optionalDependencies={"late": "^1.0.0"})
    pnpm.project({"tool": "^1.0.0"})
    for spec in ("leaf@1.0.1", "late@1.0.0", "tagged@1.1.0"):
        pnpm.publish(spec)
    pnpm.advise("A", "leaf", "1.0.1")
    assert pnpm.world.fix().changes == {("leaf", "1.0.0", "1.0.1", "lock")}
    changed = pnpm.world.git("diff", "--unified=0", "main", BRANCH, "--", "pnpm-lock.yaml").splitlines()[4:]
    assert all(re.search("leaf|resolution|^@@", line) for line in changed), changed
    pnpm.check_branch()

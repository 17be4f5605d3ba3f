"""A Rush repository is scanned from its shared lockfile, and fixed through Rush itself."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from codegenie.ecosystems.discover import discover
from tests.support.samples import Memory
from tests.support.world import BRANCH, INSTALLED

LOCKFILE = "common/config/rush/pnpm-lock.yaml"
PACKAGES = "packages:\n  leaf@1.0.0:\n    resolution: {integrity: sha512-AA==}\nsnapshots:\n  leaf@1.0.0: {}\n"


def read(lockfile, text, needs, top="", **project):
    settings = {"rushVersion": "5.100.0", "projects": [{"projectFolder": "apps/app", **project}]}
    files = {
        "rush.json": f"// comments are allowed\n{json.dumps(settings)}",
        "apps/app/package.json": json.dumps({"name": "app", **needs}),
        lockfile: text,
    }
    [inventory], unchecked = discover(Memory({top + name: text for name, text in files.items()}), [])
    return inventory, unchecked


def workspace(importer):
    own = "    devDependencies:\n      leaf:\n        specifier: ^1.0.0\n        version: 1.0.0\n"
    return f"lockfileVersion: '9.0'\nimporters:\n  .: {{}}\n  {importer}:\n{own}{PACKAGES}"


@pytest.mark.parametrize(
    ("lockfile", "importer", "subspace"),
    [(LOCKFILE, "../../apps/app", ""), ("common/config/subspaces/web/pnpm-lock.yaml", "../../../apps/app", "web")],
)
def test_the_lockfile_covers_the_projects_of_rush_json(lockfile, importer, subspace):
    needs = {"devDependencies": {"leaf": "^1.0.0", "added": "1.0.0"}}
    inventory, [gap] = read(lockfile, workspace(importer), needs, top="web/", subspaceName=subspace)
    assert [step.name for step in inventory.path_to("leaf@1.0.0")] == ["app", "leaf"]
    assert (inventory.folder, "leaf@1.0.0" in inventory.production) == ("web", False)
    assert (gap.file, gap.package, "`rush update`" in gap.reason) == ("web/apps/app/package.json", "added", True)
    assert bool(inventory.unsupported) == bool(subspace)


def test_without_workspaces_a_projects_stand_in_is_not_a_package():
    stand_in = {"name": "@rush-temp/app", "version": "0.0.0", "resolved": "file:projects/app.tgz"}
    entries = {
        "": {"dependencies": {"@rush-temp/app": "file:./projects/app.tgz"}},
        "node_modules/@rush-temp/app": stand_in | {"dependencies": {"leaf": "^1.0.0"}},
        "node_modules/leaf": {"version": "1.0.0"},
    }
    lock = json.dumps({"lockfileVersion": 3, "packages": entries})
    needs = {"dependencies": {"leaf": "^1.0.0", "added": "1.0.0"}}
    inventory, unchecked = read("common/config/rush/npm-shrinkwrap.json", lock, needs)
    assert (list(map(str, inventory.copies)), [gap.package for gap in unchecked]) == (["leaf@1.0.0"], ["added"])
    assert "useWorkspaces" in inventory.unsupported


def version_of(name, package):
    return json.loads((INSTALLED / name / "lib/node_modules" / package / "package.json").read_text())["version"]


@pytest.mark.slow
def test_manifests_lockfile_and_its_hash_move_together(open_manager):
    pnpm = open_manager("pnpm-10")
    world, versions = pnpm.world, {"rushVersion": version_of("rush", "@microsoft/rush")}
    versions["pnpmVersion"] = version_of("pnpm-10", "pnpm")
    (world.root / "bin/rush").symlink_to(INSTALLED / "rush/bin/rush")

    def rush(*args, cwd=None):
        """The test's registry has no pnpm, so Rush is left to find it installed."""
        home, node = Path(tempfile.mkdtemp(dir=world.root)), pnpm.call("node", "-p", "process.versions.node").strip()
        (programs := home / f"node-v{node}/pnpm-{versions['pnpmVersion']}/node_modules/.bin").mkdir(parents=True)
        (programs / "pnpm").symlink_to(world.root / "bin/pnpm")
        (programs.parent.parent / "last-install.flag").write_text(json.dumps({"node": node}))
        pnpm.call("rush", *args, cwd=cwd, RUSH_GLOBAL_FOLDER=os.fspath(home))

    for name in ("leaf", "inner"):
        pnpm.publish(f"{name}@1.0.0")
    pnpm.publish("parent@1.0.0", {"inner": "^1.0.0"}, scripts={"postinstall": "touch built.js"})
    projects = {"lib": {"leaf": "1.0.0"}, "web": {"lib": "workspace:*", "parent": "^1.0.0"}}
    listed = [{"packageName": name, "projectFolder": f"apps/{name}"} for name in projects]
    options = {"useWorkspaces": True, "preventManualShrinkwrapChanges": True, "globalOnlyBuiltDependencies": ["parent"]}
    files = {"rush.json": versions | {"projects": listed}, "common/config/rush/pnpm-config.json": options}
    for name, needs in projects.items():
        own = {"name": name, "version": "1.0.0", "private": True, "main": "test.js", "dependencies": needs}
        files[f"apps/{name}/package.json"] = own | {"scripts": {"test": "node test.js"}}
    files |= {"apps/lib/test.js": "require('leaf')", "apps/web/test.js": "require('lib'); require('parent/built')"}
    world.write(files | {".gitignore": "node_modules\ncommon/temp\n.rush\n"})
    rush("update")
    world.commit()
    for name in ("leaf", "inner"):
        pnpm.publish(f"{name}@1.0.1")
        pnpm.publish(f"{name}@1.1.0")
        pnpm.advise(name.upper(), name, "1.0.1")
    result = world.fix()
    assert result.changes == {("leaf", "1.0.0", "1.0.1", "range"), ("inner", "1.0.0", "1.0.1", "lock")}, result.out
    assert (result.code, result["proof"]) == (0, "tested")
    changed = world.git("diff", "--name-only", "main", BRANCH).split()
    assert changed == ["apps/lib/package.json", LOCKFILE, "common/config/rush/repo-state.json"]
    world.git("clone", "--quiet", f"--branch={BRANCH}", ".", clone := world.root / "clone")
    rush("install", cwd=clone)  # it checks the hash
    assert json.loads((clone / "apps/lib/node_modules/leaf/package.json").read_text())["version"] == "1.0.1"

"""The gates, the search and the evidence, with real npm in the real sandbox."""

import json

import pytest

from tests.support.world import BRANCH, shared_world

pytestmark = pytest.mark.slow

OWN_CODE_ONLY = {"test": "require('./index')", "files": {"index.js": ""}}
BROKEN = "throw new TypeError('the API has changed')"


@pytest.mark.scripts_only
def test_a_flaky_test_is_not_blamed_on_a_change(world, fixable):
    (shared := world.root / "shared").mkdir()
    count = json.dumps(str(shared / "count"))
    fixable(
        test="require('leaf'); const fs = require('fs');"
        f"fs.appendFileSync({count}, 'x'); process.exit(fs.statSync({count}).size % 2)"
    )
    result = world.fix("--mount", f"{shared}:rw")
    assert (result.code, len(result["fixed"])) == (0, 1)
    assert sum("flaky" in warning for warning in result["warnings"]) == 2


def test_if_nothing_installs_only_the_lockfile_is_rescanned(world, registry):
    for name in ("leaf", "lost"):
        registry.publish(f"{name}@1.0.0")
    world.project({"leaf": "^1.0.0", "lost": "^1.0.0"})
    del registry.files["/lost/-/lost-1.0.0.tgz"]
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix(format="openvex")
    [statement] = result["statements"]
    assert (result.code, statement["status"], world.locked()["leaf"]) == (1, "fixed", "1.0.1")
    assert "only the lockfile was rescanned" in statement["status_notes"]
    assert "UNTESTED, because the untouched commit does not install" in world.fix(format="text").out


def test_each_workspace_is_built_after_those_that_it_needs_and_has_its_tests_run(world, registry):
    registry.publish("leaf@1.0.0")
    build = {"build": "node -e \"require('zlib-of-ours'); require('fs').writeFileSync('built.js', '')\""}
    files = {
        "app/package.json": {
            "name": "app",
            "dependencies": {"zlib-of-ours": "*", "leaf": "^1.0.0"},
            "scripts": {**build, "test": "node --test unit.test.js && node test.js"},
        },
        "app/unit.test.js": "require('node:test')('adds', () => {})",
        "app/test.js": "require('./built'); require('assert').equal(require('leaf').version, '1.0.0')",
        "lib/package.json": {"name": "zlib-of-ours", "version": "1.0.0", "scripts": {"build": "touch index.js"}},
    }
    scripts = {"build": "npm run build --workspaces", "test": "node --test app/unit.test.js"}
    world.project({}, name="root", workspaces=["app", "lib"], scripts=scripts, files=files)
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix("--max-method=lock")
    assert (result.reasons, result["evidence"][0]["still_failing"]) == ({"A": "breaks-tests"}, [])
    assert "`npm test -w app` failed" in result["remaining"][0]["detail"]


@pytest.mark.parametrize(
    "script",
    ['echo "Error: no test specified" && exit 1', "npm test --workspaces --if-present", "cd empty && node --test"],
)
@pytest.mark.scripts_only
def test_no_tests_means_untested(world, fixable, script):
    fixable(scripts={"test": script}, files={"empty/.keep": ""})
    result = world.fix(format="text")
    assert result.code == 1
    assert "UNTESTED" in result.out
    assert world.locked() == {"leaf": "1.0.1"}


def test_the_build_and_the_install_scripts_are_gates(world, registry):
    names = ("built", "scripted")
    for name in names:
        registry.publish(f"{name}@1.0.0")
    scripts = {"test": "node test.js", "build": "node -e \"require('built')\"", "prepare": "touch prepared"}
    world.project(dict.fromkeys(names, "^1.0.0"), scripts=scripts, test="require('fs').statSync('prepared')")
    registry.publish("built@1.0.1", code=BROKEN)
    registry.publish("scripted@1.0.1", scripts={"postinstall": "exit 7"})
    for name in names:
        world.advise(name, name, "1.0.1")
    result = world.fix()
    assert (result["branch"], result.reasons) == (None, {"built": "breaks-tests", "scripted": "fails-gate"})


@pytest.mark.scripts_only
def test_dependents_must_still_load_after_an_override(world, registry):
    for name in ("leaf", "twig"):
        registry.publish(f"{name}@1.0.0", files={"deep.js": ""})
    registry.publish("tool@1.0.0", {"leaf": "^1.0.0"}, code="require('leaf' + '/deep')", exports={"./x": "./index.js"})
    registry.publish("browser-only@1.0.0", {"twig": "^1.0.0"}, code="window.start()")
    world.project({}, devDependencies={"tool": "^1.0.0", "browser-only": "^1.0.0"}, **OWN_CODE_ONLY)
    for name in ("leaf", "twig"):
        registry.publish(f"{name}@2.0.0")
        world.advise(name, name, "2.0.0")
    result = world.fix()
    assert result.changes == {("twig", "1.0.0", "2.0.0", "override")}
    assert "tool no longer loads" in result["remaining"][0]["detail"]


LOADED = ("required", "imported", "in-child", "in-vm")


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """One run whose tests load each package in another way, and then wreck the project."""
    names = (*LOADED, "only-read")
    test = """
        const fs = require('fs');
        if (fs.existsSync('litter')) process.exit(1);
        require('required');
        import('imported');
        const env = { ...process.env, NODE_OPTIONS: '' };
        require('child_process').execSync('node -e "require(\\'in-child\\')"', { env });
        const filename = require.resolve('in-vm');
        new (require('vm').Script)(fs.readFileSync(filename, 'utf8'), { filename });
        fs.readFileSync(require.resolve('only-read'));
        process.on('exit', () => {
            for (const name of ['litter', 'package-lock.json', 'package.json', 'node_modules/required/index.js'])
                fs.writeFileSync(name, '!');
        });
    """
    with shared_world(tmp_path_factory) as (world, registry):
        for version in ("1.0.0", "1.0.1"):
            for name in names:
                registry.publish(f"{name}@{version}", code="0", type="module" if name == "imported" else "commonjs")
                world.advise(name, name, "1.0.1")
            if version == "1.0.0":
                world.project(dict.fromkeys(names, "^1.0.0"), test=test)
        world.result = world.fix()
    return world


def test_exercised_means_loaded_however_it_was_loaded(watched):
    exercised = {change["package"]: change["exercised"] for change in watched.result["changes"]}
    assert exercised == dict.fromkeys(LOADED, True) | {"only-read": False}


def test_what_the_tests_write_is_not_handed_over(watched):
    assert watched.result.code == 0
    assert watched.git("diff", "--name-only", f"main..{BRANCH}") == "package-lock.json"
    assert watched.locked() == dict.fromkeys((*LOADED, "only-read"), "1.0.1")


@pytest.mark.scripts_only
def test_tests_that_rename_a_folder_pass(world, fixable):
    fixable(test="require('leaf'); require('fs').renameSync('data', 'moved')", files={"data/file": ""})
    result = world.fix()
    assert (result.code, result["warnings"]) == (0, [])


@pytest.mark.scripts_only
def test_submodules_are_there_for_the_tests(world, fixable):
    fixable(test="require('./vendor/lib/helper')")
    (library := world.root / "library").mkdir()
    (library / "helper.js").write_text("")
    for args in (["init", "--quiet"], ["add", "."], ["commit", "--message=Add"]):
        world.git(*args, cwd=library)
    world.git("-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/lib")
    world.commit()
    assert world.fix().code == 0
    for name in ("package.json", "package-lock.json"):
        (world.repo / "vendor/lib" / name).write_bytes((world.repo / name).read_bytes())
    for args in (["add", "."], ["commit", "--message=Lock"]):
        world.git(*args, cwd=world.repo / "vendor/lib")
    world.commit()
    assert [(f["file"], f["reason"]) for f in world.fix()["remaining"]] == [
        ("vendor/lib/package-lock.json", "in-submodule")
    ]
    world.git("submodule", "deinit", "--all", "--force")
    assert "git submodule update --init" in world.fix()["unchecked"][0]["reason"]
    assert world.scan()["unchecked"][0]["file"] == "vendor/lib"


def test_a_lockfile_that_lies_about_a_version_fails_the_gate(world, registry):
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "^1.0.0"})
    registry.publish("leaf@1.0.1", files={"package.json": json.dumps({"name": "leaf", "version": "1.0.0"})})
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result["fixed"], result.reasons) == ([], {"A": "fails-gate"})
    assert "leaf@1.0.0 is installed" in result["remaining"][0]["detail"]


def test_an_optional_package_that_cannot_be_downloaded_is_not_fixed(world, registry):
    registry.publish("leaf@1.0.0")
    world.project({}, optionalDependencies={"leaf": "^1.0.0"})
    registry.publish("leaf@1.0.1")
    del registry.files["/leaf/-/leaf-1.0.1.tgz"]
    world.advise("A", "leaf", "1.0.1")
    assert world.fix().reasons == {"A": "fails-gate"}

"""A finding is fixed only if the fix reaches what runs: a committed bundle, or a library's consumers."""

import json

import pytest

from tests.support.world import BRANCH

pytestmark = pytest.mark.slow

BUNDLE = "mkdir -p dist && cat node_modules/leaf/index.js > dist/index.js"
OLD, NEW = (f" exports.version = '{version}';" for version in ("1.0.0", "1.0.1"))
ACTION = {"action.yml": "runs:\n  using: node20\n  main: ./dist/index.js\n"}
TEST = {"test": "node test.js"}


def scripts_only(*cases):
    """For the cases in which it does not matter what installs the packages."""
    return [pytest.param(*case, marks=pytest.mark.scripts_only) for case in cases]


def changed_by_last_commit(world):
    return world.git("diff", "--name-status", "--no-renames", f"{BRANCH}~", BRANCH).split()


@pytest.mark.parametrize(
    ("scripts", "files"),
    [
        ({"build": BUNDLE}, {}),
        ({"prepare": BUNDLE}, {}),
        *scripts_only(
            ({"build": BUNDLE, "pretest": "npm run build"}, {}),
            ({"build:dist": BUNDLE, "build:watch": "webpack --watch"}, {}),
            ({"pretest": BUNDLE}, {}),
            ({"build:js": "node -e 0", "build:server": "sh .bin/webpack"}, {".bin/webpack": BUNDLE}),
            ({"build": BUNDLE, "clean": "rm -rf dist .parcel-cache", "dist": "installer-maker"}, {}),
            ({"build": BUNDLE, "bundle": "node -e 'process.exit(1)'"}, {}),
            ({"bundle": f"{BUNDLE} # for server.js"}, {}),
            ({"build": BUNDLE, "posttest": "rm -rf .git"}, {}),
            ({"build": "echo compiled", "package": BUNDLE}, ACTION),
        ),
    ],
)
def test_a_committed_bundle_is_rebuilt_in_a_commit_of_its_own(world, fixable, scripts, files):
    fixable(scripts=TEST | scripts, files={"dist/index.js": OLD, **files})
    result = world.fix()
    assert (result.code, result["rebuilt"], len(result["fixed"])) == (0, ["dist/index.js"], 1), result.out
    assert (changed_by_last_commit(world), world.git("show", f"{BRANCH}:dist/index.js")) == (
        ["M", "dist/index.js"],
        NEW.strip(),
    )


def test_a_workspaces_bundle_is_rebuilt(world, fixable):
    member = {"name": "a", "private": True, "scripts": {"bundle": "cp ../node_modules/leaf/index.js dist/index.js"}}
    fixable(workspaces=["a"], files={"a/package.json": member, "a/dist/index.js": OLD})
    assert world.fix()["rebuilt"] == ["a/dist/index.js"]


@pytest.mark.scripts_only
def test_chunks_are_added_and_removed_and_git_attributes_apply(world, fixable):
    build = (
        "rm -rf dist && mkdir dist && printf 'a\\r\\n' > dist/$(node -p \"require('leaf').version\").js && touch log"
    )
    files = {"app/dist/1.0.0.js": "a\n", ".gitattributes": "* text=auto eol=lf\n"}
    fixable(scripts=TEST | {"build": build}, files=files, folder="app")
    assert world.fix("--patch", world.root / "fix.patch").code == 0
    assert world.fix().code == 0
    assert changed_by_last_commit(world) == ["D", "app/dist/1.0.0.js", "A", "app/dist/1.0.1.js"]
    world.git("apply", "--index", str(world.root / "fix.patch"))
    assert world.git("write-tree") == world.git("rev-parse", f"{BRANCH}^{{tree}}")
    assert world.git("cat-file", "-s", f"{BRANCH}:app/dist/1.0.1.js") == "2"


@pytest.mark.parametrize(
    ("scripts", "files", "words"),
    [
        *scripts_only(
            ({"build": BUNDLE}, {"dist/index.js": "built elsewhere"}, ["dist/index.js", "npm run build"]),
            (
                {"build": f"{BUNDLE} && date +%N >> dist/index.js"},
                {"dist/index.js": OLD},
                ["dist/index.js", "npm run build"],
            ),
            ({}, {"dist/index.js": OLD, **ACTION}, ["dist/index.js", "--build-command"]),
            ({"build": "node -e 0"}, {"dist/index.js": OLD, **ACTION}, ["dist/index.js", "does not write it"]),
            ({"package": "node -e 'process.exit(1)'"}, {"dist/index.js": OLD, **ACTION}, ["dist/index.js", "fails"]),
            (
                {"build": "cp node_modules/leaf/index.js .github/x.js"},
                {".github/x.js": OLD},
                [".github/x.js", "may not"],
            ),
            ({}, {"public/app.js": "// node_modules/leaf/index.js\nvar a;\n"}, ["public/app.js", "--build-command"]),
            ({}, {"dist/a.js": "__nccwpck_require__(1)\n// node_modules/esm/a.js\n"}, ["dist/a.js", "no build ran"]),
            ({"bundle": "webpack"}, {"dist/main.js": OLD}, ["dist/main.js", "`npm run bundle` fails"]),
        ),
        ({}, {"node_modules/leaf/package.json": '{"version": "1.0.0"}'}, ["node_modules/leaf", "npm install"]),
    ],
)
def test_a_bundle_that_cannot_be_rebuilt_leaves_the_finding(world, fixable, scripts, files, words):
    fixable(scripts=TEST | scripts)
    world.commit(files)
    result = world.fix()
    assert (result.code, result["fixed"], result.reasons) == (1, [], {"A": "not-rebuilt"}), result.out
    assert all(word in result["remaining"][0]["detail"] for word in words), result.out
    assert changed_by_last_commit(world) == ["M", "package-lock.json"]


@pytest.mark.scripts_only
def test_output_that_the_upgrade_does_not_affect_holds_nothing_back(world, fixable):
    build = "echo fresh > stale.js && (date +%N; echo code) > stamped.js"
    files = {"stale.js": "old\n", "stamped.js": "0\ncode\n", "public/app.js": "// node_modules/other/index.js\n"}
    fixable(
        scripts=TEST | {"build": build, "dist": "installer-maker", "analyze": "webpack-bundle-analyzer"}, files=files
    )
    result = world.fix()
    assert (result.code, result["rebuilt"], changed_by_last_commit(world)) == (0, [], ["M", "package-lock.json"])


@pytest.mark.scripts_only
def test_an_action_that_bundles_a_development_package_keeps_its_finding(world, registry):
    registry.publish("leaf@1.0.0")
    world.project({}, devDependencies={"leaf": "^1.0.0"}, files={"dist/index.js": "/* leaf */", **ACTION})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    assert world.fix().reasons == {"A": "not-rebuilt"}


def test_a_bundled_copy_that_nothing_asks_for_moves_with_its_bundler(world, registry):
    inside = {"node_modules/leaf/package.json": json.dumps({"name": "leaf", "version": "1.0.0"})}
    registry.publish("leaf@1.0.0")
    registry.publish("native@1.0.0", {"leaf": "^1.0.0"}, files=inside, bundleDependencies=["leaf"], code="0")
    world.project({"native": "^1.0.0"}, lock=["--lockfile-version=1"])
    lock = json.loads((world.repo / "package-lock.json").read_text())
    del lock["dependencies"]["native"]["requires"]
    world.commit({"package-lock.json": lock})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert result.reasons == {"A": "blocked-by-parent"}, result.out
    assert "native@1.0.0 bundles it" in result["remaining"][0]["detail"]
    registry.publish("native@1.0.1")
    assert world.fix().code == 0

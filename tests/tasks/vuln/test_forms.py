"""The user's files come back in the user's own form."""

import codecs
import json
import subprocess

import pytest

from tests.support.world import BRANCH, run

pytestmark = pytest.mark.slow

FORMS = {
    "crlf, tabs, mark": lambda value: codecs.BOM_UTF8 + json.dumps(value, indent="\t").replace("\n", "\r\n").encode(),
    "utf-16": lambda value: (json.dumps(value, indent=4) + "\n").encode("utf-16"),
}


def blob(world, name):
    return subprocess.run(["git", "show", f"{BRANCH}:{name}"], cwd=world.repo, capture_output=True).stdout


@pytest.mark.parametrize("form", FORMS)
def test_encoding_and_layout_are_kept(world, registry, form):
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "1.0.0"})
    names = ("package.json", "package-lock.json")
    world.commit({name: FORMS[form](world.on_branch(name, "main")) for name in names})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    assert world.fix().code == 0
    for name in names:
        assert "1.0.1" in json.dumps(json.loads(blob(world, name)))
        assert blob(world, name) == FORMS[form](json.loads(blob(world, name)))


@pytest.mark.parametrize(
    ("version", "name"), [(1, "package-lock.json"), (2, "package-lock.json"), (3, "npm-shrinkwrap.json")]
)
def test_only_the_changed_entry_differs(world, registry, version, name):
    registry.publish("leaf@1.0.0")
    registry.publish("native@1.0.0")
    world.project({"leaf": "^1.0.0"}, optionalDependencies={"native": "^1.0.0"}, lock=[f"--lockfile-version={version}"])
    lock = world.on_branch("package-lock.json", "main")
    for entry in (lock.get("packages", {}).get("node_modules/native"), lock.get("dependencies", {}).get("native")):
        (entry or {}).update({"libc": [], "note": "npm would drop these"})
    (world.repo / "package-lock.json").unlink()
    world.commit({name: lock})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    with (world.root / "npmrc").open("a") as npmrc:
        npmrc.write("omit-lockfile-registry-resolved=true\n")
    assert world.fix().code == 0
    lines = world.git("diff", "--unified=0", f"main..{BRANCH}").splitlines()[4:]
    for sign in "+-":
        fields = [line.split('"')[1] for line in lines if line.startswith(sign)]
        assert fields == ["version", "resolved", "integrity"] * (2 if version == 2 else 1)
    world.check_branch()


def test_relocking_through_a_mirror_adds_no_host(world, registry, fixable):
    fixable()
    text = (world.repo / "package-lock.json").read_text()
    world.commit({"package-lock.json": text.replace(registry.url, "https://registry.example")})
    with (world.root / "npmrc").open("a") as npmrc:
        npmrc.write("replace-registry-host=always\n")
    registry.publish("extra@1.0.0")
    registry.publish("leaf@1.0.1", {"extra": "^1.0.0"})
    assert world.fix().code == 0
    urls = [entry.get("resolved") for entry in world.on_branch("package-lock.json")["packages"].values()]
    assert urls == [
        None,
        "https://registry.example/extra/-/extra-1.0.0.tgz",
        "https://registry.example/leaf/-/leaf-1.0.1.tgz",
    ]


def test_a_subfolder_with_a_local_dependency_gives_a_patch_that_applies(world, registry):
    registry.publish("leaf@1.0.0")
    files = {"shared/package.json": {"name": "shared", "version": "1.0.0"}, "shared/index.js": ""}
    files["app/.npmrc"] = "install-links=false\n"  # the default, but for npm 9.0 to 9.4
    world.project({"leaf": "^1.0.0", "shared": "file:../shared"}, folder="app", files=files)
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    patch = world.root / "fix.patch"
    result = run("fix", world.repo / "app", "--advisories", world.advisories, "--patch", patch, "--format", "json")
    assert (result.code, result["branch"], world.git("branch", "--format=%(refname:short)")) == (0, None, "main")
    world.git("apply", str(patch))
    assert world.scan()["findings"] == []
    world.commit()
    assert (world.fix("--patch", patch)["patch"], patch.read_text()) == (None, "")


@pytest.mark.parametrize(
    ("version", "also_lib"),
    [
        (1, False),
        (2, False),
        (2, True),
        pytest.param(1, True, marks=pytest.mark.xfail(reason="left as fails-gate: npm drops the anchor")),
    ],
)
def test_a_project_that_links_to_itself(world, fixable, version, also_lib):
    links = {"app": "file:."} | ({"lib": "file:lib"} if also_lib else {})
    files = {"lib/package.json": {"name": "lib", "version": "1.0.0"}, ".npmrc": "install-links=false\n"}
    fixable(devDependencies=links, test="require('leaf')", files=files, lock=[f"--lockfile-version={version}"])
    assert world.fix().changes == {("leaf", "1.0.0", "1.0.1", "lock")}
    assert "anchor" not in world.git("show", f"{BRANCH}:package-lock.json")

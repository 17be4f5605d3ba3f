"""A package.json with no lockfile is scanned and fixed as a fresh install would have it."""

import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from codegenie.config import SandboxSettings
from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.discover import discover
from codegenie.repo.files import Folder
from tests.support.world import BRANCH

pytestmark = pytest.mark.slow


def manifest(dependencies, **fields):
    return {"name": "app", "private": True, "scripts": {"test": "node test.js"}, "dependencies": dependencies, **fields}


def fresh_install(world, revision):
    """The names and versions that the real npm installs."""
    clone = Path(tempfile.mkdtemp(dir=world.root))
    world.git("clone", "--quiet", f"--branch={revision}", ".", clone)
    world.npm("install", "--package-lock", cwd=clone)
    entries = json.loads((clone / "package-lock.json").read_text())["packages"].items()
    return {
        (entry.get("name", place.rpartition("node_modules/")[2]), entry["version"], bool(entry.get("dev")))
        for place, entry in entries
        if "node_modules/" in place and not entry.get("link")
    }


def test_our_resolution_is_the_one_that_npm_makes(world, registry):
    for name in ("shared", "host", "forced", "old", "unused"):
        for version in ("1.0.0", "1.1.0", "2.0.0"):
            registry.publish(f"{name}@{version}")
    registry.publish("old@1.2.0", deprecated="do not use")
    registry.publish("a@1.0.0", {"shared": "1.0.0", "forced": "1.0.0"})
    registry.publish("b@1.0.0", {"shared": "^1.0.0", "c": "^1.0.0"})
    registry.publish("c@1.0.0", {"shared": "^2.0.0", "b": "^1.0.0"})
    optional = {"unused": {"optional": True}}
    registry.publish("plugin@1.0.0", peerDependencies={"host": "^1", "unused": "*"}, peerDependenciesMeta=optional)
    root = manifest(
        {"a": "^1.0.0", "b": "latest", "alias": "npm:old@^1.0.0", "member": "*", "lib": "file:lib"},
        devDependencies={"plugin": "1"},
        overrides={"a": {"forced": "1.1.0"}},
        workspaces=["packages/*"],
    )
    member = {"name": "member", "version": "1.0.0", "dependencies": {"unused": "npm:forced@2"}}
    lib = {"name": "lib", "version": "1.0.0", "dependencies": {"old": "1.0.0"}}
    world.commit({"package.json": root, "packages/member/package.json": member, "lib/package.json": lib})
    [inventory], unchecked = discover(Folder(world.repo), (), Lookups(world.repo, SandboxSettings(), datetime.now(UTC)))
    ours = {
        (*pin, copy.location not in inventory.production) for pin in inventory.copies for copy in inventory.copies[pin]
    }
    assert (ours, unchecked) == (fresh_install(world, "main"), [])


def test_scan_says_what_it_assumed_and_offline_checks_only_exact_pins(world, registry):
    for spec in ("exact@1.0.0", "inner@1.0.0"):
        registry.publish(spec)
    registry.publish("open@1.0.0", {"inner": "^1.0.0"})
    needs = {"exact": "1.0.0", "open": "^1.0.0", "absent": "^1.0.0"}
    world.commit({"package.json": manifest(needs), "test/fixtures/old/package.json": manifest({"other": "^1.0.0"})})
    world.advise("A", "exact", "1.0.1")
    world.advise("B", "inner", "1.0.1")
    offline = world.scan()
    assert (offline.found, registry.requests) == ({("exact", "1.0.0", "A")}, [])
    assert "only its exact pins were checked" in offline["unchecked"][0]["reason"]
    online = world.scan(online=True)
    assert online.found == {("exact", "1.0.0", "A"), ("inner", "1.0.0", "B")}
    gaps = {(entry["file"], entry["package"]) for entry in online["unchecked"]}
    assert gaps == {("package.json", "absent"), ("test/fixtures/old/package.json", None)}
    assert "fresh `npm install`" in online["warnings"][0]
    assert "/other" not in registry.requests


def test_fix_raises_the_manifests_and_adds_no_lockfile(world, registry):
    for spec in ("exact@1.0.0", "exact@1.0.1", "inner@1.0.0", "inner@2.0.0", "fragile@1.0.0"):
        registry.publish(spec)
    registry.publish("fragile@1.0.1", code="throw new Error('its interface changed')")
    registry.publish("parent@1.0.0", {"inner": "^1.0.0"})
    registry.publish("parent@1.1.0", {"inner": "^2.0.0"})
    world.commit(
        {
            "package.json": manifest({"parent": "~1.0.0", "fragile": "1.0.0"}, workspaces=["member"]),
            "member/package.json": {"name": "member", "version": "1.0.0", "dependencies": {"exact": "1.0.0"}},
            "member/index.js": "require('exact')",
            "test.js": "require('parent'); require('fragile'); require('member')",
            ".npmrc": "package-lock=false\n",
        }
    )
    for name in ("exact", "inner", "fragile"):
        world.advise(name.upper(), name, "1.0.1")
    result = world.fix()
    assert ({f["id"] for f in result["fixed"]}, result.reasons) == ({"EXACT", "INNER"}, {"FRAGILE": "breaks-tests"})
    assert world.git("diff", "--name-only", "main", BRANCH).split() == ["member/package.json", "package.json"]
    installed = {(name, version) for name, version, _ in fresh_install(world, BRANCH)}
    assert installed == {("exact", "1.0.1"), ("parent", "1.1.0"), ("inner", "2.0.0"), ("fragile", "1.0.0")}


def test_releases_of_the_commits_date_stand_in_when_todays_fail(world, registry, monkeypatch):
    for spec in ("tool@1.0.0", "leaf@1.0.0"):
        registry.publish(spec)
    registry.publish("tool@1.1.0", code="throw new Error('too new')", date="2022-01-01T00:00:00Z")
    registry.publish("leaf@1.0.1", date="2022-01-01T00:00:00Z")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2021-01-01T12:00:00Z")
    test = "require('tool'); require('leaf')"
    world.commit({"package.json": manifest({"tool": "^1.0.0", "leaf": "1.0.0"}), "test.js": test})
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result["proof"], result.changes) == ("tested", {("leaf", "1.0.0", "1.0.1", "range")})
    assert any("as of 2021-01-01" in note for note in result["warnings"])


@pytest.mark.parametrize("bundled", ["0.9.0", "1.0.0"])
def test_a_bundled_copy_with_the_same_flaw_is_listed_and_blocks_no_fix(world, registry, bundled):
    for version in ("0.9.0", "1.0.0", "1.0.1"):
        registry.publish(f"leaf@{version}")
    inside = {"node_modules/leaf/package.json": json.dumps({"name": "leaf", "version": bundled})}
    registry.publish("outer@1.0.0", {"leaf": bundled}, files=inside, bundleDependencies=["leaf"])
    world.commit({"package.json": manifest({"leaf": "1.0.0", "outer": "1.0.0"}), "test.js": "require('leaf')"})
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result.code, result.changes) == (1, {("leaf", "1.0.0", "1.0.1", "range")})
    assert any(gap["package"] == "leaf" and f"{bundled} is installed" in gap["reason"] for gap in result["unchecked"])
    assert result.reasons == ({"A": "still-installed"} if bundled == "1.0.0" else {})
    assert all("node_modules/outer/node_modules/leaf" in finding["detail"] for finding in result["remaining"])

"""Which change `fix` chooses, with real npm against a loopback registry."""

import json

import pytest

from tests.support.projects import need_each_method, publish
from tests.support.world import BRANCH, shared_world

pytestmark = pytest.mark.slow


def test_takes_the_lowest_safe_release_and_moves_nothing_else(world, registry):
    publish(registry, "leaf@1.0.0", "other@1.0.0", "helper@1.0.0")
    registry.publish("parent@1.0.0", {"leaf": "^1.0.0", "helper": "^1.0.0"})
    world.project({"parent": "^1.0.0", "other": "*"})
    publish(registry, "leaf@1.0.1", "leaf@1.1.0-rc.1", "leaf@1.9.0", "other@1.5.0", "helper@1.1.0", "helper@1.8.0")
    registry.publish("leaf@1.1.0", deprecated="a bad release")
    registry.publish("leaf@1.1.1")
    registry.publish("leaf@1.1.2", {"helper": "^1.1.0"})
    world.advise("A", "leaf", "1.0.2")
    world.advise("ONLY-IN-1.1.1", "leaf", versions=["1.1.1"])
    result = world.fix()
    assert (result.code, result["proof"], result["branch"]) == (0, "tested", BRANCH)
    assert result.changes == {("leaf", "1.0.0", "1.1.2", "lock"), ("helper", "1.0.0", "1.1.0", "follows")}
    assert [finding["id"] for finding in result["fixed"]] == ["A"]
    assert world.git("diff", "--name-only", f"main..{BRANCH}") == "package-lock.json"
    assert world.locked() == {"helper": "1.1.0", "leaf": "1.1.2", "other": "1.0.0", "parent": "1.0.0"}
    world.check_branch()


def test_each_method_in_turn_with_a_commit_for_each_change_out_of_range(world, registry):
    need_each_method(world, registry)
    result = world.fix()
    assert result.changes == {
        ("loose", "1.0.0", "1.1.0", "lock"),
        ("pinned", "1.0.0", "1.1.0", "range"),
        ("parent", "1.0.0", "1.0.2", "parent"),
        ("child", "1.0.0", "1.1.0", "parent"),
        ("stuck", "1.0.0", "2.0.0", "override"),
        ("old", "1.0.0", "2.0.0", "major"),
    }
    manifest = world.on_branch("package.json")
    assert manifest["overrides"] == {"@dead/end": {"stuck": "^2.0.0"}}
    assert (manifest["dependencies"]["pinned"], manifest["dependencies"]["old"]) == ("~1.1.0", "^2.0.0")
    assert world.git("log", "--format=%s", "--reverse", f"main..{BRANCH}").splitlines() == [
        "Update 2 vulnerable packages within declared ranges",
        "Upgrade old from 1.0.0 to 2.0.0",
        "Upgrade pinned from 1.0.0 to 1.1.0",
        "Override stuck from 1.0.0 to 2.0.0",
    ]
    assert result["evidence"][0]["test_runs"] == 3  # before, after, and with the changed packages throwing
    for revision in (BRANCH, f"{BRANCH}~1", f"{BRANCH}~3"):
        world.check_branch(revision)


def test_as_of_hides_later_releases_from_us_and_from_npm(world, registry):
    publish(registry, "leaf@1.0.0", "late@1.0.0")
    world.project({"leaf": "^1.0.0", "late": "^1.0.0"})
    registry.publish("extra@1.0.0")
    registry.publish("leaf@1.0.1", {"extra": "^1.0.0"}, date="2021-06-01T18:00:00Z")
    for spec in ("extra@1.1.0", "late@1.0.1"):
        registry.publish(spec, date="2021-06-02T00:00:01Z")
    world.advise("A", "leaf", "1.0.1")
    world.advise("B", "late", "1.0.1")
    result = world.fix("--as-of", "2021-06-01")
    assert result.changes == {("leaf", "1.0.0", "1.0.1", "lock"), ("extra", None, "1.0.0", "follows")}
    assert result.reasons == {"B": "too-new"}


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """One run over families of packages that have nothing to do with each other, and need no override."""
    with shared_world(tmp_path_factory) as (world, registry):
        publish(registry, "abandoned@1.0.0", "leaf@1.1.0")
        registry.publish("parent@1.0.0", {"abandoned": "^1.0.0"})
        registry.publish("tight@1.0.0", {"leaf": ">=1.0.0 <1.1.2"})
        registry.publish("exact@1.0.0", {"leaf": "1.1.0"})
        needs = dict.fromkeys(("parent", "tight", "exact"), "^1.0.0")
        for pair in "ab":
            registry.publish(f"core-{pair}@1.0.0")
            registry.publish(f"plugin-{pair}@1.0.0", peerDependencies={f"core-{pair}": "1.0.0"})
            needs |= {f"core-{pair}": "1.0.0", f"plugin-{pair}": "1.0.0"}
        world.project(needs)
        publish(registry, "parent@1.1.0", "leaf@1.1.1", "leaf@1.2.0")
        registry.publish("exact@1.0.1", {"leaf": "1.2.0"})
        for pair in "ab":
            registry.publish(f"core-{pair}@1.1.0")
            registry.publish(f"plugin-{pair}@1.1.0", peerDependencies={f"core-{pair}": "1.1.0"})
        for name, fixed in {"abandoned": None, "leaf": "1.1.1", "plugin-a": "1.1.0", "core-b": "1.1.0"}.items():
            world.advise(name, name, fixed)
        world.result = world.fix()
        assert world.result.code == 0, world.result.out
        world.check_branch()
    return world


def test_a_parent_that_drops_a_package_with_no_fix_is_upgraded(moved):
    others = {"leaf", "exact", "core-a", "plugin-a", "core-b", "plugin-b"}
    assert {change for change in moved.result.changes if change[0] not in others} == {
        ("parent", "1.0.0", "1.1.0", "parent"),
        ("abandoned", "1.0.0", None, "parent"),
    }
    rest = {place: version for place, version in moved.locked().items() if place.split("/")[-1] not in others}
    assert rest == {"parent": "1.1.0", "tight": "1.0.0"}


def test_peers_move_together_whichever_is_vulnerable(moved):
    declared = moved.on_branch("package.json")["dependencies"]
    peers = {name: spec for name, spec in declared.items() if name not in ("parent", "tight", "exact")}
    assert peers == dict.fromkeys(("core-a", "plugin-a", "core-b", "plugin-b"), "1.1.0")


def test_one_shared_copy_is_split_when_its_dependents_disagree(moved):
    assert sorted(version for place, version in moved.locked().items() if place.endswith("leaf")) == ["1.1.1", "1.2.0"]


@pytest.mark.parametrize("version", [1, 3])
def test_an_alias_is_edited_under_its_own_name(world, registry, version):
    publish(registry, "@s/real@1.0.0", "@s/real@2.0.0")
    test = "require('assert').match(require('old').version, /^1/); require('@s/real')"
    world.project({"old": "npm:@s/real@1.0.0", "@s/real": "^2.0.0"}, test=test, lock=[f"--lockfile-version={version}"])
    publish(registry, "@s/real@1.0.1")
    world.advise("A", "@s/real", "1.0.1")
    world.advise("B", "@s/real", "2.0.0")
    result = world.fix()
    assert world.on_branch("package.json")["dependencies"]["old"] == "npm:@s/real@1.0.1"
    assert result.reasons == {"B": "breaks-tests"}
    world.check_branch()


def test_a_package_both_direct_and_overridden_moves_in_both_places(world, registry):
    names = ("repeated", "referred", "held")
    publish(registry, *(f"{name}@1.0.0" for name in names))
    registry.publish("parent@1.0.0", {"repeated": "^0.9.0", "referred": "^0.9.0", "held": "^1.0.0"})
    overrides = {"repeated": "1.0.0", "referred": "$referred", "parent": {"held": "1.0.0"}}
    world.project({"repeated": "1.0.0", "referred": "1.0.0", "parent": "^1.0.0"}, overrides=overrides)
    for name in names:
        registry.publish(f"{name}@1.0.1")
        world.advise(name, name, "1.0.1")
    assert world.fix().code == 0
    manifest = world.on_branch("package.json")
    assert manifest["dependencies"] == {"repeated": "1.0.1", "referred": "1.0.1", "parent": "^1.0.0"}
    assert manifest["overrides"] == {"repeated": "1.0.1", "referred": "$referred", "parent": {"held": "1.0.1"}}
    world.check_branch()


@pytest.fixture(scope="module")
def overridden(tmp_path_factory):
    """One run over a project whose two dependencies each need an override."""
    with shared_world(tmp_path_factory) as (world, registry):
        publish(registry, "leaf@1.0.0", "leaf@3.0.0", "bottom@1.0.0")
        registry.publish("modern@1.0.0", {"leaf": "^3.0.0"})
        registry.publish("parent@1.0.0", {"leaf": "1.0.0", "modern": "^1.0.0"})
        registry.publish("middle@1.0.0", {"bottom": "1.0.0"})
        registry.publish("top@1.0.0", {"middle": "1.0.0"})
        world.project({"parent": "^1.0.0", "top": "^1.0.0"})
        publish(registry, "leaf@1.0.1", "bottom@1.0.1")
        registry.publish("middle@1.0.1", {"bottom": "1.0.0"})
        for name in ("leaf", "middle", "bottom"):
            world.advise(name, name, "1.0.1")
        world.result = world.fix()
        assert world.result.code == 0, world.result.out
        world.check_branch()
    return world


def test_an_override_leaves_other_copies_alone(overridden):
    changes = {change for change in overridden.result.changes if change[0] not in ("middle", "bottom")}
    assert changes == {("leaf", "1.0.0", "1.0.1", "override")}
    assert "3.0.0" in overridden.locked().values()


def test_an_override_below_an_overridden_parent_takes_effect(overridden):
    chain = {
        at: version for at, version in overridden.locked().items() if not at.endswith(("leaf", "modern", "parent"))
    }
    assert chain == {"bottom": "1.0.1", "middle": "1.0.1", "top": "1.0.0"}


@pytest.mark.parametrize("version", [1, 3])
def test_a_bundled_copy_moves_with_its_parent_or_names_it(world, registry, version):
    def bundler(spec, name, inside):
        files = {f"node_modules/{name}/package.json": json.dumps({"name": name, "version": inside})}
        registry.publish(
            spec, {name: "^1.0.0"}, files=files | {f"node_modules/{name}/index.js": ""}, bundleDependencies=[name]
        )

    publish(registry, "leaf@1.0.0", "leaf@1.0.1", "twig@1.0.0", "twig@1.0.1")
    bundler("kept@1.0.0", "leaf", "1.0.0")
    bundler("stale@1.0.0", "twig", "1.0.0")
    world.project({"kept": "^1.0.0", "stale": "^1.0.0"}, lock=[f"--lockfile-version={version}"])
    bundler("kept@1.0.1", "leaf", "1.0.1")
    bundler("stale@1.0.1", "twig", "1.0.0")
    world.advise("A", "leaf", "1.0.1")
    world.advise("B", "twig", "1.0.1")
    result = world.fix()
    assert result.changes == {("kept", "1.0.0", "1.0.1", "parent"), ("leaf", "1.0.0", "1.0.1", "parent")}
    assert result.reasons == {"B": "blocked-by-parent"}
    assert "stale@1.0.0 bundles it" in result["remaining"][0]["detail"]
    assert "unread" not in world.git("show", f"{BRANCH}:package-lock.json")
    world.check_branch()


def test_workspaces_are_edited_in_their_own_manifests_and_tested(world, registry):
    publish(registry, "pinned@1.0.0", "leaf@1.0.0")
    registry.publish("parent@1.0.0", {"leaf": "1.0.0"})
    member = {"name": "member", "version": "1.0.0", "dependencies": {"pinned": "1.0.0", "parent": "^1.0.0"}}
    files = {
        "packages/member/package.json": member
        | {"scripts": {"test": "node -e \"require('pinned'); require('parent')\""}},
        "packages/bare/package.json": {
            "name": "bare",
            "scripts": {"test": 'echo "Error: no test specified" && exit 1'},
        },
    }
    world.project({}, workspaces=["packages/*"], scripts={}, files=files)
    publish(registry, "pinned@1.0.1", "leaf@1.0.1")
    world.advise("A", "pinned", "1.0.1")
    world.advise("B", "leaf", "1.0.1")
    result = world.fix()
    assert (result.code, result["proof"]) == (0, "tested")
    assert result.changes == {("pinned", "1.0.0", "1.0.1", "range"), ("leaf", "1.0.0", "1.0.1", "override")}
    assert world.on_branch("packages/member/package.json")["dependencies"]["pinned"] == "1.0.1"


def test_new_dependencies_are_met_below_a_workspace_too(world, registry):
    publish(registry, "leaf@1.0.0", "dep@1.0.0")
    member = {"name": "member", "dependencies": {"leaf": "^1.0.0", "dep": "^1.0.0"}, "scripts": {"test": "node -v"}}
    world.project({}, workspaces=["member"], files={"member/package.json": member}, test="require('leaf')")
    publish(registry, "dep@2.0.0", "real@1.0.0", "beta@1.0.0-rc.1", "peer@1.0.0")
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        registry.publish(f"new@{version}", {"beta": "^1.0.0-rc.1"})
    needs = {"dep": "^2.0.0", "new": "^1.0.0", "alias": "npm:real@^1.0.0"}
    registry.publish("leaf@1.0.1", needs, peerDependencies={"peer": "^1.0.0"})
    world.advise("A", "leaf", "1.0.1")
    world.advise("B", "new", introduced="1.2.0")
    result = world.fix()
    assert result.code == 0
    assert "`npm test -w member` reports no test" in result["warnings"][0]
    locked = world.locked()
    assert (locked["dep"], locked["leaf/dep"], locked["new"]) == ("1.0.0", "2.0.0", "1.1.0")
    assert {"alias", "beta", "peer"} <= locked.keys()
    world.check_branch()


def test_a_manifest_that_two_lockfiles_share_is_raised_for_both(world, registry):
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "1.0.0"}, folder="lib", name="lib", main="test.js")
    world.project({"lib": "file:lib"}, files={".npmrc": "install-links=false\n"})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result.code, {f["file"] for f in result["fixed"]}) == (0, {"package-lock.json", "lib/package-lock.json"})
    assert world.on_branch("lib/package.json")["dependencies"] == {"leaf": "1.0.1"}
    world.check_branch()


@pytest.mark.parametrize("below", ["root", "workspace", "link"])
def test_bundles_peers_tags_and_overrides_that_an_upgrade_brings_are_resolved(world, registry, below):
    linked = below != "root"
    publish(registry, "leaf@1.0.0", "host@1.0.0")
    needs, overrides = {"leaf": "^1.0.0", "host": "^1.0.0"}, {} if linked else {"swapped": "npm:fork@^1.0.0"}
    if linked:
        member = {"member/package.json": {"name": "member", "version": "1.0.0", "dependencies": needs}}
        member[".npmrc"] = "install-links=false\nsave=true\n"
        own, fields = ({}, {"workspaces": ["member"]}) if below == "workspace" else ({"member": "file:member"}, {})
        world.project(own, files=member, test="require('leaf')", lock=["--lockfile-version=2"], **fields)
    else:
        world.project(needs, overrides=overrides)
    publish(registry, "host@2.0.0", "tagged@1.0.0", "swapped@1.0.0", "fork@1.0.0", "inner@1.0.0")
    registry.publish("plug@1.0.0", peerDependencies={"host": "^2.0.0"})
    bundle = {
        "node_modules/inner/package.json": '{"name": "inner", "version": "1.0.0"}',
        "node_modules/inner/index.js": "",
    }
    needs = {"plug": "^1.0.0", "host": "^2.0.0", "tagged": "latest", "swapped": "^1.0.0", "inner": "^1.0.0"}
    registry.publish("leaf@1.0.1", needs, files=bundle, bundleDependencies=["inner"])
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    added = {change[0] for change in result.changes if change[1] is None}
    assert (result.code, added) == (0, {"plug", "host", "tagged", "inner", "swapped" if linked else "fork"})
    assert "anchor" not in world.git("show", f"{BRANCH}:package-lock.json")
    assert len({json.dumps(world.on_branch("package-lock.json", at)["packages"][""]) for at in ("main", BRANCH)}) == 1
    world.check_branch()

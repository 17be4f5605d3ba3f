"""Every manager, with its real binary, through the same cases. They share one project, so `fix` runs once for each."""

from contextlib import closing

import pytest

from tests.support import managers
from tests.support.world import isolate

pytestmark = pytest.mark.slow


@pytest.fixture(
    scope="module", params=["npm", "yarn-1", "yarn-4", "pnpm-10", "bun-1", "pip", "pipenv", "poetry-2", "uv", "cargo"]
)
def fixed(request, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(root, monkeypatch)
        with closing(managers.start(request.param, root, monkeypatch)) as manager:
            arrange(manager)
            manager.result = manager.world.fix()
            assert manager.result.code == 1, manager.result.err
            assert not manager.result["blockers"]
            manager.check_branch()
    return manager


def arrange(manager):
    publish = manager.publish
    for name in ("direct", "exact", "inner", "held", "limited", "kept", "host", "fragile", "stuck", "idle"):
        publish(f"{name}@1.0.0")
    publish("parent@1.0.0", {"inner": "^1.0.0", "limited": "^1.0.0", "idle": "^1.0.0"})
    publish("holder@1.0.0", {"held": "1.0.0"})
    publish("keeper@1.0.0", {"kept": "1.0.0"})
    publish("plugin@1.0.0", beside={"host": "^1.0.0"})
    names = ("direct", "parent", "holder", "keeper", "plugin", "host", "fragile", "stuck")
    manager.project({**dict.fromkeys(names, "^1.0.0"), "exact": "1.0.0"}, held={"limited": "1.0.0"})
    for name in ("direct", "exact", "held", "limited", "kept", "idle"):
        publish(f"{name}@1.0.1")
    for spec in ("direct@1.0.2", "direct@1.1.0", "fresh@1.0.0", "host@1.1.0", "host@1.2.0", "stuck@1.0.1"):
        publish(spec)
    publish("fresh@1.1.0", date="2999-01-01T00:00:00Z")
    publish("inner@1.0.1", {"fresh": "^1.0.0"})
    publish("inner@1.1.0")
    publish("keeper@1.1.0", {"kept": "^1.0.1"})
    publish("plugin@1.0.1", beside={"host": "^1.1.0"})
    publish("fragile@1.0.1", broken=True)
    for name in ("direct", "exact", "inner", "held", "limited", "kept", "plugin", "fragile"):
        manager.advise(name.upper(), name, "1.0.1")
    manager.advise("STUCK", "stuck")


def change(manager, name):
    [found] = [(c["to"], c["method"], c["exercised"]) for c in manager.result["changes"] if c["package"] == name]
    return found


def left(manager, name):
    [found] = [finding for finding in manager.result["remaining"] if finding["package"] == name]
    return found["reason"], found["detail"]


def test_a_direct_dependency_takes_the_newest_patch_of_the_lowest_safe_minor(fixed):
    assert change(fixed, "direct") == ("1.0.2", "lock", True)


def test_an_exact_range_is_raised(fixed):
    assert change(fixed, "exact") == ("1.0.1", "range", True)


def test_a_transitive_dependency_moves_with_what_it_newly_needs(fixed):
    assert change(fixed, "inner") == ("1.0.1", "lock", True)
    assert change(fixed, "fresh") == ("1.0.0", "follows", True)


def test_a_parent_that_holds_the_package_back_moves(fixed):
    assert (change(fixed, "keeper"), change(fixed, "kept")) == (("1.1.0", "parent", True), ("1.0.1", "parent", True))


def test_a_parent_that_cannot_move_is_overridden_or_named(fixed):
    if fixed.overrides:
        assert change(fixed, "held") == ("1.0.1", "override", True)
    else:
        reason, detail = left(fixed, "held")
        assert (reason, detail.partition(" requires held ")[0]) == ("blocked-by-parent", "holder@1.0.0")


def test_the_projects_own_override_or_constraint_is_raised(fixed):
    assert change(fixed, "limited") == ("1.0.1", "override" if fixed.ecosystem == "npm" else "range", True)


def test_a_neighbour_moves_as_little_as_resolves(fixed):
    assert (change(fixed, "plugin")[0], change(fixed, "host")[0]) == ("1.0.1", "1.1.0")


def test_what_breaks_the_tests_is_held_back_alone(fixed):
    reason, detail = left(fixed, "fragile")
    assert reason == "breaks-tests"
    assert "its interface changed" in detail


def test_what_has_no_fix_says_so(fixed):
    assert left(fixed, "stuck")[0] == "no-fixed-release"


def test_nothing_else_changes_and_the_proof_holds(fixed):
    result = fixed.result
    moved = {"direct", "exact", "inner", "limited", "kept", "plugin"}
    if fixed.overrides:
        moved.add("held")
    assert {finding["package"] for finding in result["fixed"]} == moved
    assert {c["package"] for c in result["changes"]} == moved | {"fresh", "keeper", "host"}
    assert (result["proof"], result["unchecked"]) == ("tested", [])
    fixed.world.git("checkout", "--quiet", result["branch"])
    rescan = fixed.world.scan()
    assert (rescan.found, rescan["unchecked"]) == (
        {(f["package"], f["version"], f["id"]) for f in result["remaining"]},
        [],
    )


@pytest.mark.parametrize("name", ["yarn-3", "pnpm-7", "pnpm-8", "poetry-1"])
def test_older_lockfiles_keep_their_format(open_manager, name):
    manager = open_manager(name)
    manager.publish("inner@1.0.0")
    manager.publish("parent@1.0.0", {"inner": "^1.0.0"})
    manager.project({"parent": "^1.0.0"})
    manager.publish("fresh@1.0.0")
    manager.publish("inner@1.0.1", {"fresh": "^1.0.0"})
    manager.publish("inner@1.1.0")
    manager.advise("A", "inner", "1.0.1")
    result = manager.world.fix()
    assert (result.code, result.changes) == (
        0,
        {("inner", "1.0.0", "1.0.1", "lock"), ("fresh", None, "1.0.0", "follows")},
    )
    manager.check_branch()

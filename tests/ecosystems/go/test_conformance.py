"""The cases of tests/tasks/vuln/test_conformance.py as Go has them, and Go's own, with the real go command."""

from contextlib import closing

import pytest

from tests.support.goproxy import Go, path_of
from tests.support.world import isolate

pytestmark = pytest.mark.slow

OLD, NEW = (f"0.0.0-{year}0101000000-abcdefabcdef" for year in (2019, 2020))


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    root = tmp_path_factory.mktemp("go")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(root, monkeypatch)
        with closing(Go(root, monkeypatch)) as go:
            arrange(go)
            go.result = go.fix()
            assert (go.result.code, go.result["blockers"]) == (1, []), go.result.err
            go.check_branch()
            go.world.git("checkout", "--quiet", go.result["branch"])
            go.call("go", "mod", "tidy", "-diff")
            go.rescan = go.world.scan(online=True)
    return go


def arrange(go):
    publish = go.server.publish
    direct = ("direct", "held", "fragile", "stuck", "host", "plugin", "pulled", "banned", "young", "moved")
    for name in (*direct, "inner", "dropped"):
        publish(f"{name}@1.0.0")
    publish("idle@1.0.0")
    publish("parent@1.0.0", {"inner": "1.0.0", "idle": "1.0.0"})
    publish("keeper@1.0.0", {"dropped": "1.0.0"})
    publish("lib/v2@2.0.0")
    publish("legacy@2.0.0+incompatible", go=None)
    publish(f"commit@{OLD}", listed=False)
    needs = dict.fromkeys((*direct, "parent", "keeper"), "1.0.0")
    needs |= {"lib/v2": "2.0.0", "legacy": "2.0.0+incompatible", "commit": OLD}
    more = (
        "\nreplace example.test/held => example.test/held v1.0.0 // on purpose\n\nexclude example.test/banned v1.0.1\n"
    )
    go.project(needs, go="1.21.0\n\ntoolchain go1.21.5", more=more, files={".go-version": "1.21\n"})
    later = {"1.0.1": "direct held stuck host pulled banned idle", "1.1.0": "direct host fresh inner keeper banned"}
    later |= {"1.0.0": "fresh", "1.0.2": "direct", "1.2.0": "host", "2.0.0": "moved/v2", "2.0.1": "lib/v2"}
    for version, names in later.items():
        for name in names.split():
            publish(f"{name}@{version}")
    publish("inner@1.0.1", {"fresh": "1.0.0"})
    publish("plugin@1.0.1", {"host": "1.1.0"}, go="1.22.0")
    publish("pulled@1.1.0", more="\nretract [v1.0.0, v1.0.1]\n")
    publish("fragile@1.0.1", code='func init() { panic("its interface changed") }')
    publish("young@1.0.1", date="2999-01-01T00:00:00Z")
    publish("legacy@3.0.0+incompatible", go=None)
    publish(f"commit@{NEW}", listed=False)
    for name in ("direct", "held", "inner", "plugin", "host", "fragile", "pulled", "banned", "young"):
        go.advise(name, name, "1.0.1")
    for name, version in {"lib/v2": "2.0.1", "legacy": "3.0.0+incompatible", "commit": NEW}.items():
        go.advise(name.partition("/")[0], name, version)
    for name in ("stuck", "dropped", "moved"):
        go.advise(name, name)
    go.server.list_toolchain(go.toolchain.version)
    go.advise("std", "stdlib", go.toolchain.version)
    go.world.advise("command", "toolchain", go.toolchain.version, ecosystem="Go")


def change(go, name):
    [found] = [(c["to"], c["method"], c["exercised"]) for c in go.result["changes"] if c["package"] == path_of(name)]
    return found


def test_a_direct_dependency_takes_the_newest_patch_of_the_lowest_safe_minor(fixed):
    assert change(fixed, "direct") == ("1.0.2", "lock", True)


def test_a_transitive_dependency_moves_with_what_it_newly_needs(fixed):
    assert (change(fixed, "inner"), change(fixed, "fresh")) == (("1.0.1", "lock", True), ("1.0.0", "follows", True))


def test_a_neighbour_moves_as_little_as_resolves_and_so_does_the_go_line(fixed):
    assert (change(fixed, "plugin")[0], change(fixed, "host")[0]) == ("1.0.1", "1.1.0")
    assert any("`go` is raised from >=1.21.0 to >=1.22.0" in warning for warning in fixed.result["warnings"])
    assert any(warning.endswith("raise it in .go-version:1.") for warning in fixed.result["warnings"])


def test_a_parent_moves_to_drop_what_has_no_fix(fixed):
    assert (change(fixed, "keeper")[:2], change(fixed, "dropped")[0]) == (("1.1.0", "parent"), None)


def test_the_projects_own_replace_is_raised(fixed):
    assert change(fixed, "held") == ("1.0.1", "range", True)
    assert "replace example.test/held => example.test/held v1.0.1 // on purpose\n" in fixed.text("go.mod")


def test_a_retracted_or_excluded_release_is_passed_over(fixed):
    assert (change(fixed, "pulled")[0], change(fixed, "banned")[0]) == ("1.1.0", "1.1.0")
    assert any(each.endswith("have retracted: example.test/pulled@1.0.0.") for each in fixed.result["warnings"])


def test_a_commit_names_the_versions_that_it_makes(fixed):
    messages = fixed.world.git("log", "--format=%B", f"main..{fixed.result['branch']}")
    assert "- example.test/host 1.0.0 -> 1.1.0\n" in messages


def test_a_major_version_path_an_incompatible_major_and_a_commit(fixed):
    changes = [change(fixed, name)[:2] for name in ("lib/v2", "legacy", "commit")]
    assert changes == [("2.0.1", "lock"), ("3.0.0+incompatible", "major"), (NEW, "lock")]


def test_the_standard_library_is_raised_by_the_toolchain_line(fixed):
    assert f"\ngo 1.22.0\n\ntoolchain go{fixed.toolchain.version}\n" in fixed.text("go.mod")
    assert {"std", "command"} <= {finding["id"] for finding in fixed.result["fixed"]}


def test_what_is_left_says_why(fixed):
    no_fix = "no-fixed-release"
    assert fixed.result.reasons == {"fragile": "breaks-tests", "stuck": no_fix, "moved": no_fix, "young": "too-new"}
    assert "its interface changed" in next(f["detail"] for f in fixed.result["remaining"] if f["id"] == "fragile")


def test_nothing_else_changes_and_the_proof_holds(fixed):
    result = fixed.result
    followers = set(map(path_of, ("fresh", "keeper")))
    assert {c["package"] for c in result["changes"]} == {f["package"] for f in result["fixed"]} | followers
    assert (result["proof"], result["unchecked"], result["evidence"][0]["tests"]["passed"]) == ("tested", [], 1)
    left = {(f["package"], f["version"], f["id"]) for f in result["remaining"]}
    assert (fixed.rescan.found, fixed.rescan["unchecked"]) == (left, [])

"""Planning and policy: which changes `fix` makes, offers or leaves, and the reasons that it gives."""

from datetime import UTC, datetime

import pytest

from codegenie.repo.repository import Repo
from tests.scan.schemas import valid
from tests.support.projects import need_each_method, publish

pytestmark = pytest.mark.in_memory

BROKEN = "throw new TypeError('the API has changed')"


def test_fixes_what_has_a_fix_and_explains_the_rest(world, registry):
    names = ("partly", "ghost", "fresh", "future", "trade", "carrier", "ignored")
    publish(registry, *(f"{name}@1.0.0" for name in names))
    config = '[[ignore]]\nid = "CVE-9"\nreason = "not reachable"\n'
    world.project(dict.fromkeys(names, "^1.0.0"), files={".codegenie/config.toml": config})
    publish(registry, "partly@1.0.1", "ghost@1.0.1-rc.1", "trade@1.0.1", "ignored@1.0.1", "bad@1.0.0")
    registry.publish("carrier@1.0.1", {"bad": "1.0.0"})
    registry.publish("fresh@1.0.1", date=datetime.now(UTC).isoformat())
    registry.publish("future@1.0.1", engines={"node": ">=999"})
    for name in names:
        world.advise(name, name, "1.0.1", aliases=["CVE-9"] if name == "ignored" else [])
    world.advise("never", "partly")
    world.advise("bad", "bad")
    world.advise("worse", "trade", introduced="1.0.1")
    result = world.fix()
    assert (result.code, result.changes) == (1, {("partly", "1.0.0", "1.0.1", "lock")})
    assert result.reasons == {
        "never": "no-fixed-release",
        "ghost": "no-fixed-release",
        "fresh": "too-new",
        "future": "engines",
        "trade": "adds-finding",
        "carrier": "adds-finding",
        "ignored": "ignored",
    }
    relaxed = world.fix(
        "--cooldown-days", "0", "--engines", "ignore", "--package", "fresh", "--advisory", "FRESH", "--dry-run"
    )
    assert (relaxed.code, relaxed.changes) == (0, {("fresh", "1.0.0", "1.0.1", "lock")})


def test_the_oldest_node_in_engines_is_kept_unless_by_a_new_major(world, registry):
    publish(registry, "minor@1.0.0", "major@1.0.0", "stuck@1.0.0")
    world.project(dict.fromkeys(("minor", "major", "stuck"), "^1.0.0"), engines={"node": ">=12"})
    for spec in ("minor@1.0.1", "major@2.0.0", "stuck@1.0.1"):
        registry.publish(spec, engines={"node": ">=14"})
        world.advise(spec[:5], spec[:5], "1.0.1")
    registry.publish("minor@1.0.2", engines={"node": ">=10"})
    result = world.fix()
    assert result.changes == {("minor", "1.0.0", "1.0.2", "lock"), ("major", "1.0.0", "2.0.0", "major")}
    assert result.reasons == {"stuck": "engines"}
    assert any("Node 12.0.0" in warning and "major" in warning for warning in result["warnings"])
    assert world.fix("--engines", "strict").reasons == {"stuck": "engines", "major": "engines"}


def test_several_projects_share_a_branch_and_one_failure_spares_the_rest(world, registry):
    registry.publish("leaf@1.0.0")
    for folder in ("api", "broken", "web/é x"):
        world.project({"leaf": "^1.0.0"}, folder=folder, test=BROKEN if folder == "broken" else None)
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix("--require-tests")
    assert [finding["file"] for finding in result["fixed"]] == ["api/package-lock.json", "web/é x/package-lock.json"]
    assert [blocker["file"] for blocker in result["blockers"]] == ["broken/package-lock.json"]
    for folder in ("api", "web/é x"):
        assert world.on_branch(f"{folder}/package-lock.json")["packages"]["node_modules/leaf"]["version"] == "1.0.1"


def test_one_breaking_change_among_many_is_isolated_in_few_runs(world, registry):
    names = [f"p{number:02}" for number in range(16)]
    for name in names:
        registry.publish(f"{name}@1.0.0")
    world.project(dict.fromkeys(names, "^1.0.0"))
    for name in names:
        registry.publish(f"{name}@1.0.1", code=BROKEN if name == "p10" else None)
        world.advise(name, name, "1.0.1")
    result = world.fix()
    assert (result.code, len(result["fixed"]), result.reasons) == (1, 15, {"p10": "breaks-tests"})
    assert "TypeError: the API has changed" in result["remaining"][0]["detail"]
    # The baseline, everything twice, the failed test without any change, four to bisect, the culprit, and the rest.
    assert result["evidence"][0]["test_runs"] <= 10
    assert world.locked() == dict.fromkeys(names, "1.0.1") | {"p10": "1.0.0"}


def test_the_next_candidate_is_tried_and_a_partial_fix_is_kept(world, registry):
    for name in ("retried", "partial"):
        registry.publish(f"{name}@1.0.0")
    world.project({"retried": "^1.0.0", "partial": "^1.0.0"})
    for spec, code in {
        "retried@1.0.1": BROKEN,
        "retried@1.0.2": None,
        "retried@1.9.0": BROKEN,
        "partial@1.0.1": None,
        "partial@1.0.2": BROKEN,
    }.items():
        registry.publish(spec, code=code)
    world.advise("A", "retried", "1.0.1")
    world.advise("B", "partial", "1.0.1")
    world.advise("C", "partial", "1.0.2")
    result = world.fix()
    assert result.changes == {("retried", "1.0.0", "1.0.2", "lock"), ("partial", "1.0.0", "1.0.1", "lock")}
    assert result.reasons == {"C": "breaks-tests"}


def test_a_breaking_major_is_tried_twice_however_many_findings_ask_for_it(world, registry):
    names = ("a", "b", "c")
    for name in names:
        registry.publish(f"{name}@1.0.0")
        world.advise(name, name)
    registry.publish("parent@1.0.0", dict.fromkeys(names, "1.0.0"))
    world.project({"parent": "^1.0.0"})
    for minor in range(4):
        registry.publish(f"parent@2.{minor}.0", code=BROKEN)
    result = world.fix()
    assert result.reasons == dict.fromkeys(names, "breaks-tests")
    assert result["evidence"][0]["test_runs"] <= 6
    assert not any("2.1.0" in finding["detail"] for finding in result["remaining"])


def test_a_release_that_broke_is_not_tried_again_once_its_peer_has_moved(world, registry):
    names = ("a", "b", "c")
    for spec in ("peer@1.0.0", *(f"{name}@1.0.0" for name in names)):
        registry.publish(spec)
    world.project(dict.fromkeys([*names, "peer"], "^1.0.0"))
    for minor in (1, 2, 3):
        registry.publish(f"peer@1.{minor}.0")
        for name in ("a", "b"):
            registry.publish(f"{name}@1.{minor}.0", code=BROKEN, peerDependencies={"peer": "^1.1.0"})
    registry.publish("c@1.0.1", peerDependencies={"peer": "^1.2.0"})
    for name in names:
        world.advise(name, name, "1.0.1")
    result = world.fix()
    assert result.reasons == dict.fromkeys("ab", "breaks-tests")
    assert world.locked()["c"] == "1.0.1"
    assert result["evidence"][0]["test_runs"] <= 21


def test_an_unloaded_production_package_is_offered_and_not_applied(world, registry):
    for name in ("unused", "in-range", "dev-tool"):
        registry.publish(f"{name}@1.0.0")
    world.project({"unused": "^1.0.0", "in-range": "^1.0.0"}, devDependencies={"dev-tool": "^1.0.0"}, test="")
    for spec in ("unused@2.0.0", "in-range@1.0.1", "dev-tool@2.0.0"):
        registry.publish(spec)
        world.advise(spec[:-6], spec[:-6], "1.0.1")
    result = world.fix()
    assert {change["package"]: change["exercised"] for change in result["changes"]} == {
        "in-range": False,
        "dev-tool": False,
    }
    assert [(offer["package"], offer["to"]) for offer in result["offered"]] == [("unused", "2.0.0")]
    assert result.reasons == {"unused": "not-exercised"}
    assert world.fix("--allow-unexercised").code == 0
    assert world.locked()["unused"] == "2.0.0"


def test_a_branch_that_cannot_be_made_does_not_lose_the_report(world, fixable):
    fixable()
    world.git("config", "commit.gpgSign", "true")
    world.git("config", "gpg.program", "false")
    result = world.fix()
    assert (result.code, result["branch"], len(result["changes"])) == (2, None, 1)
    assert "--patch" in result["blockers"][0]["reason"]


@pytest.fixture
def library(world, registry):
    """Only an override can fix `leaf`, in production, and `twig`, in development."""
    for parent, child in (("parent", "leaf"), ("tool", "twig")):
        registry.publish(f"{child}@1.0.0")
        registry.publish(f"{parent}@1.0.0", {child: "1.0.0"})
    world.project({"parent": "^1.0.0"}, devDependencies={"tool": "^1.0.0"}, private=False, version="1.0.0")
    for name in ("leaf", "twig"):
        registry.publish(f"{name}@1.0.1")
        world.advise(name, name, "1.0.1")


def test_an_override_does_not_fix_a_librarys_production_finding(world, library):
    result = world.fix()
    assert (result.code, [f["id"] for f in result["fixed"]], result.reasons) == (1, ["twig"], {"leaf": "override-only"})
    assert "parent@1.0.0 requires leaf 1.0.0" in result["remaining"][0]["detail"]
    statements = valid("openvex", world.fix(format="openvex"))["statements"]
    assert {s["vulnerability"]["name"]: s["status"] for s in statements} == {
        "leaf": "under_investigation",
        "twig": "fixed",
    }
    assert [v["id"] for v in valid("cyclonedx", world.fix(format="cyclonedx"))["vulnerabilities"]] == ["leaf"]
    assert len(valid("sarif", world.fix(format="sarif"))["runs"][0]["results"]) == 1


def test_an_action_is_no_library(world, library):
    world.commit({"action.yml": "runs:\n  using: composite\n"})
    assert world.fix().code == 0


def test_a_library_takes_a_new_major_of_the_parent_before_an_override(world, registry, library):
    registry.publish("parent@2.0.0", {"leaf": "^1.0.1"})
    result = world.fix()
    assert (result.code, world.on_branch("package.json")["dependencies"]) == (0, {"parent": "^2.0.0"}), result.out


@pytest.mark.parametrize("flag", ["--advisory=CVE-2024-40688", "--package=laef"])
def test_a_selection_that_the_data_does_not_know_is_bad_usage(world, fixable, flag):
    fixable()
    world.advise("ELSEWHERE", "other", "1.0.1", aliases=["CVE-2024-4068"])
    result = world.fix(flag)
    assert (result.code, flag.replace("=", " ") in result["error"]) == (2, True)
    assert world.fix("--advisory=cve-2024-4068", "--package=other").code == 0


def test_no_method_above_the_cap_is_used(world, registry):
    need_each_method(world, registry)
    capped = world.fix("--max-method", "range", "--dry-run")
    assert {change[0] for change in capped.changes} == {"loose", "pinned"}
    assert capped.reasons == {"child": "blocked-by-parent", "stuck": "blocked-by-parent", "old": "too-invasive"}
    assert "@dead/end@1.0.0 requires stuck ^1.0.0" in capped["remaining"][-1]["detail"]


def test_a_search_that_runs_out_of_time_keeps_what_has_passed(world, registry):
    names = ("good", "retried")
    for name in names:
        registry.publish(f"{name}@1.0.0")
        world.advise(name, name, "1.0.1")
    world.project(dict.fromkeys(names, "^1.0.0"))
    for spec, code in {"good@1.0.1": None, "retried@1.0.1": None, "retried@1.0.2": BROKEN}.items():
        registry.publish(spec, code=code)
    result = world.fix("--search-minutes=0")
    assert (result["proof"], len(result.changes), list(result.reasons.values())) == ("tested", 1, ["out-of-time"])
    assert world.fix().reasons == {}


def test_our_own_commit_does_not_make_the_project_look_new(world, fixable, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2019-05-17T12:00:00Z")
        fixable()
    world.git("checkout", "--quiet", world.fix()["branch"])
    assert str(Repo.open(world.repo).changed_on(["package-lock.json"])) == "2019-05-17"

"""How a fix is split into pull requests."""

import json
import os

import pytest

from codegenie.tasks.report import key_of
from tests.support.proposing import Hosted, actions, flawed
from tests.support.world import BRANCH, INSTALLED

pytestmark = [pytest.mark.slow, pytest.mark.scripts_only]


def test_each_risky_change_has_its_own_pull_request_for_one_more_test_run_each(estate, github):
    flawed(estate, "big", "2.0.0", "CRITICAL", repository="acme/big", files={"CHANGELOG.md": ""})
    flawed(estate, "tool", "2.0.0")
    flawed(estate, "idle", "2.0.0")
    estate.world.project(
        dict.fromkeys(["big", "idle"], "^1.0.0") | {"leaf": "1.0.0"},
        devDependencies={"tool": "^1.0.0"},
        test="require('./lib.js'); require('tool');",
        files={"lib.js": "require('big'); require('leaf');"},
    )
    project, repo = estate.world, Hosted(github, estate.world)
    result = repo.propose("--sandbox", "none")
    assert repo.open() == {1: "big@2.0.0", 2: "tool@2.0.0", 3: "leaf@1.0.1", 4: "idle@2.0.0"}
    assert [(pull["number"], pull["branch"], pull["draft"]) for pull in result["pull_requests"]] == [
        (2, BRANCH, False),
        (1, f"{BRANCH}--big", False),
        (3, f"{BRANCH}--leaf", False),
        (4, f"{BRANCH}--idle", True),
    ]
    assert (result.reasons, repo.shown(4)["draft"]) == ({"IDLE": "not-exercised"}, True)
    whole = project.fix("--sandbox", "none")
    assert result["evidence"][0]["test_runs"] == whole["evidence"][0]["test_runs"] + 4
    assert project.locked() == {"big": "2.0.0", "idle": "1.0.0", "leaf": "1.0.1", "tool": "2.0.0"}

    top = repo.shown(1)["body"].partition("<details>")[0]
    for said in ("**Tested", "[BIG](https://osv.dev/vulnerability/BIG)", "A new major: big 1.0.0 to 2.0.0"):
        assert said in top
    assert "(https://github.com/acme/big/blob/HEAD/CHANGELOG.md)" in top
    assert "the tests were not seen to load idle" in repo.shown(4)["body"].partition("<details>")[0]

    repo.push({"lib.js": "require('big'); require('idle'); require('leaf');"})
    assert (actions(repo.propose())[4], repo.shown(4)["draft"]) == ("updated", False)


def test_the_worst_get_the_places_and_only_an_urgent_one_takes_an_open_ones(estate, github):
    for name, severity in (("low", "LOW"), ("mid", "MODERATE"), ("top", "HIGH"), ("new", "LOW")):
        flawed(estate, name, "2.0.0", severity)
    config = {".codegenie/config.toml": "[fix]\nmax_pull_requests = 2\nlabels = []\n"}
    repo = Hosted(github, estate.project("app", "low", "mid", "new", "top", **config))
    result = repo.propose()
    assert (repo.open(), repo.shown(1)["labels"]) == ({1: "top@2.0.0", 2: "mid@2.0.0"}, [])
    assert (result.code, result.reasons) == (1, {"LOW": "pull-request-limit", "NEW": "pull-request-limit"})
    assert sorted(change["package"] for change in result["changes"]) == ["mid", "top"]

    estate.world.advise("LOW", "low", "2.0.0", severity="HIGH")
    estate.world.advise("NEW", "new", "2.0.0", severity="CRITICAL")
    assert actions(repo.propose()) == {1: "unchanged", 2: "withdrawn", 3: "opened"}
    repo.merge(3)
    repo.propose()
    assert repo.open() == {1: "top@2.0.0", 4: "low@2.0.0"}


@pytest.mark.parametrize(
    ("grouping", "expected"),
    [("single", ["big@2.0.0 leaf@1.0.1 twig@1.0.1"]), ("package", ["big@2.0.0", "leaf@1.0.1", "twig@1.0.1"])],
)
def test_grouping_is_a_setting(estate, github, grouping, expected):
    flawed(estate, "big", "2.0.0")
    estate.world.advise("TWIG", "twig", "1.0.1")
    repo = Hosted(github, estate.project("app", "big", "leaf", "twig"))
    repo.propose("--grouping", grouping)
    assert sorted(repo.open().values()) == expected


def test_a_major_takes_along_the_routine_change_that_it_needs(estate, github):
    flawed(estate, "big", "2.0.0", code="if (require('leaf').version === '1.0.0') throw new Error('too old');")
    flawed(estate, "huge", "2.0.0")
    repo = Hosted(github, estate.project("app", "big", "huge", "leaf"))
    assert repo.propose().reasons == {}
    assert sorted(repo.open().values()) == ["big@2.0.0 leaf@1.0.1", "huge@2.0.0", "leaf@1.0.1"]


def test_a_fix_that_raises_the_runtime_is_a_draft_that_says_so(estate, github):
    flawed(estate, "late", "1.0.1", engines={"node": ">=16"})
    project = estate.project("app", "late")
    files = estate.locking("late")
    files["package.json"]["engines"] = files["package-lock.json"]["packages"][""]["engines"] = {"node": ">=14"}
    project.commit(files)
    repo = Hosted(github, project)
    result = repo.propose()
    assert (result.reasons, result["fixed"], repo.open()) == ({"LATE": "engines"}, [], {1: "late@1.0.1"})
    assert (repo.shown(1)["draft"], "is raised from" in repo.shown(1)["body"].partition("<details>")[0]) == (True, True)
    repo.close(1)
    assert (actions(repo.propose()), repo.open()) == ({1: "declined"}, {})


def test_a_closed_major_does_not_silence_a_later_patch(estate, github):
    flawed(estate, "big", "2.0.0")
    repo = Hosted(github, estate.project("app", "big"))
    repo.propose()
    repo.close(1)
    assert (repo.propose().reasons, repo.open()) == ({"BIG": "pull-request-closed"}, {})
    estate.registry.publish("big@1.0.1")
    estate.world.advise("BIG", "big", "1.0.1")
    repo.propose()
    assert repo.open() == {2: "big@1.0.1"}


def test_a_run_with_a_filter_takes_nothing_out_of_a_pull_request(estate, github):
    estate.world.advise("TWIG", "twig", "1.0.1", severity="LOW")
    repo = Hosted(github, estate.project("app", "leaf", "twig"))
    repo.propose()
    for flags in (["--severity", "high"], ["--exclude", "package-lock.json"]):
        assert (actions(repo.propose(*flags)), repo.open()) == ({1: "unchanged"}, {1: "leaf@1.0.1 twig@1.0.1"})


def test_a_merge_with_changes_of_its_own_is_a_persons_work_until_they_hand_it_back(estate, github):
    repo = Hosted(github, project := estate.project("app", "leaf"))
    repo.propose()
    repo.push({"README": "More"})
    project.git("checkout", "--quiet", "--detach", repo.tip(1))
    project.git("merge", "--quiet", "--no-commit", "main")
    repo.push({"lib.js": "require('leaf'); // mine"}, BRANCH)
    theirs = project.git("rev-parse", "HEAD")
    project.git("checkout", "--quiet", "main")
    assert (actions(repo.propose()), repo.tip(1)) == ({1: "held"}, theirs)

    assert actions(estate.run(project.url, flags=["--open-pr"])["repos"][0]) == {1: "held"}
    github.edit_pull(repo.name, 1, body=repo.shown(1)["body"].replace("- [ ]", "- [x]"))
    assert actions(estate.run(project.url, flags=["--open-pr"])["repos"][0]) == {1: "updated"}
    assert project.git("diff", "--name-only", "main", repo.tip(1)) == "package-lock.json"
    assert "- [x]" not in repo.shown(1)["body"]


@pytest.mark.parametrize("names", [["big"], ["big", "leaf"]])
def test_a_pull_request_in_the_first_format_is_carried_on(estate, github, names):
    flawed(estate, "big", "2.0.0")
    repo = Hosted(github, project := estate.project("app", *names))
    project.fix()
    github.git(project, "push", "--quiet", "origin", BRANCH)
    keys = " ".join(key_of("package-lock.json", name, name.upper()) for name in names)
    base, tip = (project.git("rev-parse", name) for name in ("main", BRANCH))
    marker = {"version": 1, "base": base, "tip": tip, "keys": keys, "recipes": [], "title": key_of("Fix")}
    github.open_pull(repo.name, BRANCH, "Fix")
    github.edit_pull(repo.name, 1, body=f"<!-- codegenie {json.dumps(marker)} -->\n\nMine")
    assert actions(repo.propose())[1] == "updated"
    assert repo.open() == ({1: "leaf@1.0.1", 2: "big@2.0.0"} if names[1:] else {1: "big@2.0.0"})
    assert (repo.shown(1)["title"] != "Fix", repo.shown(1)["body"].endswith("Mine")) == (True, True)


def test_projects_share_the_pull_request_of_a_package(estate, github):
    flawed(estate, "big", "2.0.0")
    project = estate.project("app", "big", "leaf")
    inner = {f"web/{name}": text for name, text in estate.locking("big").items()}
    project.commit({**inner, "web/test.js": "require('big');"})
    repo = Hosted(github, project)
    repo.propose()
    assert (repo.open(), repo.open("web/package-lock.json")) == (
        {1: "leaf@1.0.1", 2: "big@2.0.0"},
        {1: "", 2: "big@2.0.0"},
    )


def test_two_lockfiles_of_one_manifest_move_together_in_each_pull_request(estate, github, monkeypatch):
    monkeypatch.setenv("PATH", f"{INSTALLED / 'yarn-1/bin'}:{os.environ['PATH']}")
    flawed(estate, "big", "2.0.0")
    project = estate.project("app", "big", "leaf")
    entries = estate.locking("big", "leaf")["package-lock.json"]["packages"]
    yarn = "".join(
        f'\n{place[13:]}@^1.0.0:\n  version "1.0.0"\n'
        f'  resolved "{entry["resolved"]}"\n  integrity {entry["integrity"]}\n'
        for place, entry in entries.items()
        if place
    )
    project.commit({"yarn.lock": f"# yarn lockfile v1\n\n{yarn}"})
    repo = Hosted(github, project)
    assert (repo.propose().reasons, repo.open()) == ({}, {1: "leaf@1.0.1", 2: "big@2.0.0"})
    locks = [project.git("show", f"{repo.tip(number)}:yarn.lock") for number in (1, 2)]
    assert [('"1.0.1"' in lock, '"2.0.0"' in lock) for lock in locks] == [(True, False), (False, True)]


def test_release_branches_get_their_own_under_the_default_branchs_policy(estate, github):
    flawed(estate, "big", "2.0.0")
    repo = Hosted(github, project := estate.project("app", "big", "leaf"))
    repo.push(branch="release/1.x")
    config = '[fix]\nrelease_branches = ["release/*", "gone"]\nmax_method = "range"\n'
    repo.push({**estate.locking("big@2.0.0", "leaf@1.0.1"), ".codegenie/config.toml": config})

    def nightly():
        return estate.run(project.url, flags=["--open-pr"])["repos"][0]

    row = nightly()
    ((pull,), (release,)) = row["pull_requests"], row["result"]["release_branches"]
    assert (pull["base"], pull["branch"]) == ("release/1.x", "codegenie/release/1.x/vuln-remediation")
    assert (repo.open(), repo.shown(1)["title"]) == ({1: "leaf@1.0.1"}, "[release/1.x] Fix LEAF in leaf (high)")
    assert (row["state"], row["exit_code"], release["name"]) == ("something-left", 1, "release/1.x")
    assert [finding["reason"] for finding in release["result"]["remaining"]] == ["too-invasive"]
    assert any("gone, which is no branch" in warning for warning in row["result"]["warnings"])

    assert nightly()["status"] == "skipped"
    project.git("checkout", "--quiet", "HEAD^")
    repo.push({"README": "More"}, "release/1.x")
    assert actions(nightly()) == {1: "updated"}

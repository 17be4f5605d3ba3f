"""How open pull requests follow what people and the default branch do."""

import re

import pytest

from tests.support.proposing import Hosted, actions, flawed
from tests.support.world import BRANCH, run

pytestmark = [pytest.mark.slow, pytest.mark.scripts_only]


def pinning_leaf(estate, *specs):
    files = estate.locking("leaf", *specs)
    files["package.json"]["dependencies"]["leaf"] = "1.0.0"
    files["package-lock.json"]["packages"][""]["dependencies"]["leaf"] = "1.0.0"
    return files


def test_a_nightly_filter_does_not_freeze_a_pull_request_that_also_fixes_what_it_leaves_out(estate, github):
    estate.world.advise("MINOR", "leaf", "1.0.1", severity="LOW")
    repo = Hosted(github, estate.project("app", "leaf", "twig"))
    repo.propose("--severity", "high")
    estate.world.advise("TWIG", "twig", "1.0.1")
    assert actions(repo.propose("--severity", "high")) == {1: "updated"}
    assert repo.open() == {1: "leaf@1.0.1 twig@1.0.1"}


def test_two_versions_of_a_package_with_one_advisory_are_two_findings(estate, github):
    for spec, needs in (("dup@1.0.0", {}), ("dup@2.0.0", {}), ("old@1.0.0", {"dup": "^1.0.0"})):
        estate.registry.publish(spec, needs)
    estate.world.project({"dup": "^2.0.0", "old": "^1.0.0"})
    estate.registry.publish("dup@2.0.1")
    estate.world.advise("DUP", "dup", "2.0.1")
    repo = Hosted(github, project := estate.world)
    (row,) = estate.run(project.url, flags=["--open-pr", "--max-pull-requests=1"])["repos"]
    assert (row["fixed"], row["left"]) == (1, 1)
    (found,) = run("fleet", "find", "DUP", "--advisories", project.advisories, "--format", "json")["repos"]
    assert {f["version"]: bool(f["pull_request"]) for f in found["findings"]} == {"1.0.0": False, "2.0.0": True}

    github.approve(repo.name, 1)
    assert actions(repo.propose()) == {1: "unchanged", 2: "opened"}
    repo.close(1)
    result = repo.propose()
    assert (actions(result), [f["version"] for f in result["fixed"]]) == ({2: "unchanged"}, ["1.0.0"])


@pytest.mark.parametrize("then", ["closed", "worked on"])
def test_a_draft_takes_no_finding_from_a_pull_request_that_is_ready(estate, github, then):
    flawed(estate, "idle", "1.0.1", "CRITICAL")
    estate.registry.publish("idle@2.0.0")
    estate.world.advise("MINOR", "idle", "2.0.0", severity="LOW")
    repo = Hosted(github, estate.project("app", "idle", "twig", **{"lib.js": "require('twig');"}))
    repo.propose()
    assert repo.open() == {1: "idle@1.0.1", 2: "idle@2.0.0"}
    if then == "closed":
        repo.close(2)
    else:
        repo.add_commit(2, {"NOTES": "Mine"})
    result = repo.propose()
    assert (actions(result)[1], [f["id"] for f in result["fixed"]]) == ("unchanged", ["IDLE"])
    assert len(github.pulls(repo.name)) == 2


def with_first_marker(repo):
    repo.forge.edit_pull(repo.name, 1, body=re.sub(r',"topic".*?\}', "}", repo.shown(1)["body"], count=1))


def test_an_approved_pull_request_that_would_have_to_leave_a_range_makes_way_for_another(estate, github):
    repo = Hosted(github, estate.project("app", "leaf"))
    repo.propose()
    with_first_marker(repo)
    github.approve(repo.name, 1)
    repo.push(pinning_leaf(estate))
    assert (actions(repo.propose()), repo.open()) == ({1: "withdrawn", 2: "opened"}, {2: "leaf@1.0.1"})


def test_a_pull_request_that_was_asked_for_is_redone_by_whatever_it_now_takes(estate, github):
    repo = Hosted(github, project := estate.project("app", "leaf"))
    repo.propose("--advisory", "LEAF")
    repo.push(pinning_leaf(estate))
    assert actions(repo.propose()) == {1: "updated"}
    assert project.git("diff", "--name-only", "main", repo.tip(1)).split() == ["package-lock.json", "package.json"]


def test_a_pull_request_that_now_breaks_the_tests_is_withdrawn_and_frees_its_place(estate, github):
    flawed(estate, "big", "2.0.0", "LOW")
    repo = Hosted(github, estate.project("app", "big", "twig"))
    repo.propose("--max-pull-requests=1")
    repo.push({"lib.js": "require('twig'); if (require('big').version !== '1.0.0') throw new Error('no');"})
    estate.world.advise("TWIG", "twig", "1.0.1")
    result = repo.propose("--max-pull-requests=1")
    assert (actions(result), result.reasons) == ({1: "withdrawn", 2: "opened"}, {"BIG": "breaks-tests"})


def test_a_pull_request_for_another_base_fixes_nothing_on_the_default_branch(estate, gitea):
    repo = Hosted(gitea, estate.project("app", "leaf"), "bases/app")
    repo.propose()
    repo.push(branch="release")
    gitea.edit_pull(repo.name, 1, base="release")
    assert actions(repo.propose()) == {1: "held", 2: "opened"}


def test_a_pull_request_with_a_persons_work_fixes_nothing_while_it_conflicts(estate, github):
    repo = Hosted(github, estate.project("app", "leaf"))
    repo.propose()
    repo.add_commit(1, {"lib.js": "require('leaf'); // mine"})
    repo.push({"lib.js": "require('leaf'); // theirs"})
    result = repo.propose()
    assert (actions(result), result.reasons, result.code) == ({1: "held"}, {"LEAF": "not-pushed"}, 1)


def test_an_urgent_run_makes_do_with_the_same_change_only_if_that_is_up_to_date(estate, github):
    flawed(estate, "big", "2.0.0")
    repo = Hosted(github, estate.project("app", "big"))
    repo.propose()
    assert actions(repo.propose("--advisory", "BIG")) == {1: "unchanged"}
    repo.push(estate.locking("big", "twig"))
    assert actions(repo.propose("--advisory", "BIG")) == {2: "opened"}


def test_a_commit_that_a_person_has_dropped_is_not_put_back(estate, github):
    flawed(estate, "big", "2.0.0")
    repo = Hosted(github, project := estate.project("app", "big", "leaf"))
    repo.propose("--grouping=single")
    github.git(project, "push", "--quiet", "--force", "origin", f"{repo.tip(1)}^:refs/heads/{BRANCH}")
    assert (actions(repo.propose("--grouping=single"))[1], repo.open()[1]) == ("held", "leaf@1.0.1")
    repo.close(1)
    repo.push({"README": "More"})
    assert (repo.propose("--grouping=single").reasons, repo.open()) == (
        {"LEAF": "pull-request-closed"},
        {2: "big@2.0.0"},
    )


def test_a_rebase_is_told_from_a_persons_work_though_the_marker_has_no_digest(estate, github):
    repo = Hosted(github, estate.project("app", "leaf"))
    repo.propose()
    with_first_marker(repo)
    repo.push({"README": "More"})
    github.update_branch(repo.name, 1, rebase=True)
    assert actions(repo.propose()) == {1: "updated"}


def test_no_pull_request_makes_room_for_one_that_cannot_be_pushed(estate, github, tmp_path):
    flawed(estate, "big", "2.0.0", "LOW")
    repo = Hosted(github, project := estate.project("app", "big", "twig"))
    repo.propose("--max-pull-requests=1")
    (hook := tmp_path / "github/acme/app.git/hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    estate.world.advise("TWIG", "twig", "1.0.1", severity="CRITICAL")
    result = project.fix("--open-pr", "--max-pull-requests=1")
    assert (result.code, actions(result), project.locked()["twig"]) == (2, {1: "unchanged"}, "1.0.1")


def test_an_approved_pull_request_fixes_nothing_once_its_release_is_found_to_have_the_flaw(estate, github):
    repo = Hosted(github, estate.project("app", "leaf"))
    repo.propose()
    github.approve(repo.name, 1)
    estate.registry.publish("leaf@1.0.2")
    estate.world.advise("LEAF", "leaf", "1.0.2")
    assert (actions(repo.propose()), repo.open()) == ({1: "withdrawn", 2: "opened"}, {2: "leaf@1.0.2"})


def test_a_nightly_run_leaves_what_was_asked_for_with_more_lenient_flags(estate, github):
    flawed(estate, "idle", "2.0.0")
    repo = Hosted(github, estate.project("app", "idle", "twig", **{"lib.js": "require('twig');"}))
    repo.propose("--advisory=IDLE", "--allow-unexercised")
    repo.push({"README": "More"})
    assert actions(repo.propose()) == {1: "unchanged"}

"""A month in the life of a repository on a real Gitea."""

import pytest

from tests.support.proposing import Hosted, actions, flawed
from tests.support.world import BRANCH

pytestmark = pytest.mark.slow


def test_no_finding_is_lost_no_pull_request_is_duplicated_and_nobodys_work_is_overwritten(estate, gitea):
    for name in ("bud", "root", "seed"):
        estate.registry.publish(f"{name}@1.0.0")
        estate.registry.publish(f"{name}@1.0.1")
    flawed(estate, "big", "2.0.0")
    flawed(estate, "huge", "3.0.0", "LOW")
    estate.world.advise("TWIG", "twig", "1.0.1", aliases=["CVE-2030-0001"])
    names = ["big", "bud", "huge", "leaf", "root", "seed", "twig"]
    project = estate.project("app", *names, CODEOWNERS="* @reviewer\n")
    repo = Hosted(gitea, project, "month/app")
    gitea.add_user(repo.name, "reviewer")

    def nightly(expected):
        """Each finding is in exactly one open pull request, or is reported as left."""
        result = repo.propose()
        assert repo.open() == expected
        proposed = [finding["id"] for pull in result["pull_requests"] for finding in pull["findings"]]
        fixed = [finding["id"] for finding in result["fixed"]]
        assert sorted([*fixed, *result.reasons]) == sorted(finding["id"] for finding in project.scan()["findings"])
        assert sorted(proposed) == sorted([*fixed, *(id for id, why in result.reasons.items() if why == "not-pushed")])
        return result

    first = nightly({1: "leaf@1.0.1 twig@1.0.1", 2: "big@2.0.0", 3: "huge@3.0.0"})
    assert (first["branch"], first["pull_request"]["number"], first.code) == (BRANCH, 1, 0)
    shared = repo.shown(1)
    assert (shared["head"]["ref"], shared["title"]) == (BRANCH, "Fix 2 findings in leaf, twig (high)")
    assert sorted(label["name"] for label in shared["labels"]) == ["dependencies", "security"]
    assert [user["login"] for user in shared["requested_reviewers"]] == ["reviewer"]
    assert repo.shown(2)["title"] == "Upgrade big to 2.0.0 to fix BIG (high)"

    # An urgent run gets its own pull request, and touches no other.
    before = [(repo.tip(number), repo.shown(number)["body"]) for number in (1, 2, 3)]
    assert actions(repo.propose("--advisory", "cve-2030-0001")) == {4: "opened"}
    assert actions(repo.propose("--advisory", "TWIG")) == {4: "unchanged"}
    assert [(repo.tip(number), repo.shown(number)["body"]) for number in (1, 2, 3)] == before
    gitea.approve(repo.name, 4)
    approved = repo.tip(4)
    nightly({1: "leaf@1.0.1", 2: "big@2.0.0", 3: "huge@3.0.0", 4: "twig@1.0.1"})

    # "Update branch" is nobody's work, in either of its forms.
    repo.push({"README": "More"})
    gitea.update_branch(repo.name, 1)
    gitea.update_branch(repo.name, 2, rebase=True)
    repo.close(3)
    estate.world.advise("BUD", "bud", "1.0.1")
    result = nightly({1: "bud@1.0.1 leaf@1.0.1", 2: "big@2.0.0", 4: "twig@1.0.1"})
    assert (actions(result), result.reasons) == (
        {1: "updated", 2: "updated", 4: "unchanged"},
        {"HUGE": "pull-request-closed"},
    )
    assert repo.tip(4) == approved

    # What is approved gains nothing, and what a person has worked on is theirs.
    gitea.approve(repo.name, 1)
    shared_tip, theirs = repo.tip(1), repo.add_commit(2, {"NOTES": "big 2 needs this"})
    estate.world.advise("ROOT", "root", "1.0.1", severity="CRITICAL")
    estate.world.advise("SEED", "seed", "1.0.1")
    result = nightly({1: "bud@1.0.1 leaf@1.0.1", 2: "big@2.0.0", 4: "twig@1.0.1", 5: "root@1.0.1 seed@1.0.1"})
    assert (actions(result)[2], repo.tip(1), repo.tip(2)) == ("held", shared_tip, theirs)

    # A merge, and a commit that conflicts with an approved pull request: the others are proved again.
    repo.merge(4)
    repo.push(estate.locking("big", "bud@1.0.1", "huge", "leaf", "root", "seed", "twig@1.0.1"))
    result = nightly({1: "leaf@1.0.1", 2: "big@2.0.0", 5: "root@1.0.1 seed@1.0.1"})
    conflicting = {"BIG": "not-pushed"}  # it has a person's work, so it is theirs to resolve
    assert result.reasons == {"HUGE": "pull-request-closed", **conflicting}
    assert {project.git("rev-parse", f"{repo.tip(number)}^") for number in (1, 5)} == {project.git("rev-parse", "main")}

    # Closing the shared one turns its changes down, but for a critical finding and for what is asked for by name.
    repo.close(5)
    result = nightly({1: "leaf@1.0.1", 2: "big@2.0.0", 6: "root@1.0.1"})
    assert result.reasons == {"HUGE": "pull-request-closed", "SEED": "pull-request-closed", **conflicting}
    assert actions(repo.propose("--package", "seed")) == {7: "opened"}
    repo.close(6)
    repo.merge(1)
    result = nightly({2: "big@2.0.0", 7: "seed@1.0.1"})
    assert result.reasons == {"HUGE": "pull-request-closed", "ROOT": "pull-request-closed", **conflicting}
    assert (repo.tip(2), len(gitea.pulls(repo.name))) == (theirs, 7)
    project.check_branch(repo.tip(7))

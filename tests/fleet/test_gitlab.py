"""The commands, on the stand-in for GitLab."""

import time

import pytest

from tests.support.forges import VARIABLE, gitlab_api
from tests.support.world import BRANCH, run

pytestmark = pytest.mark.slow


def run_on(estate, gitlab, owner):
    return run(
        "fleet", "run", "--org", f"{gitlab.url}/{owner}", "--advisories", estate.world.advisories, "--format", "json"
    )


def test_a_group_has_its_subgroups_but_not_what_is_shared_with_it(estate, gitlab):
    url = gitlab.host(estate.project("app", "leaf@1.0.1"), "acme/platform/tools/app")
    gitlab.create("acme/old", archived=True)
    gitlab.create("acme/platform/copy", mirror=True)
    gitlab.create("acme/doomed", marked_for_deletion_on="2020-01-01")
    gitlab.create("other/shared", shared_with="acme")
    gitlab.fork("other/shared", "acme/forks")
    gitlab.create("person/own", archived=True)
    gitlab.refusals += [
        lambda: (429, {"Retry-After": "1"}, time.time() + 1),
        lambda: (429, {"RateLimit-Remaining": "0", "RateLimit-Reset": (at := int(time.time()) + 1)}, at),
    ]

    def listed(owner):
        result = run_on(estate, gitlab, owner)
        reasons = {each["repo"][len(gitlab.url) + 1 : -4]: each["reason"] for each in result["passed_over"]}
        return [(row["repo"], row["state"]) for row in result["repos"]], reasons

    mirror = {"acme/platform/copy": "it is a mirror"}
    others = {"acme/old": "it is archived", "acme/doomed": "it is disabled", "acme/forks/shared": "it is a fork"}
    assert (listed("acme"), gitlab.early) == (([(url, "clean")], mirror | others), 0)
    assert listed("acme/platform") == ([(url, "clean")], mirror)
    assert listed("Person") == ([], {"person/own": "it is archived"})
    missing = run_on(estate, gitlab, "acme/none")
    assert (missing.code, "Group Not Found" in missing.err) == (2, True)


@pytest.mark.scripts_only
def test_a_fix_becomes_a_merge_request_but_not_with_the_jobs_own_token(estate, gitlab, monkeypatch):
    project = estate.project("app", "leaf")
    gitlab.host(project, name := "acme/platform/app")
    monkeypatch.setenv("CI_JOB_TOKEN", gitlab.token)
    refused = project.fix("--open-pr")
    assert (refused.code, gitlab.requests) == (2, [])
    assert "CI_JOB_TOKEN" in refused.err and VARIABLE in refused.err
    monkeypatch.setenv("CI_JOB_TOKEN", "another")
    assert [project.fix("--open-pr")["pull_request"]["action"] for _ in range(2)] == ["opened", "unchanged"]
    assert [(pull["head"]["ref"], pull["base"]["ref"]) for pull in gitlab.pulls(name)] == [(BRANCH, "main")]


@pytest.mark.parametrize(
    ("method", "path", "query", "body"),
    [
        ("PUT", "/projects/1/merge_requests/1/merge", {}, {}),
        ("GET", "/projects/acme/app", {}, {}),
        ("GET", "/projects/1/merge_requests", {"state": "open"}, {}),
        ("POST", "/projects/1/merge_requests", {}, {"title": "No branches"}),
        ("PUT", "/projects/1/merge_requests/1", {}, {"draft": True}),
        ("PUT", "/projects/1/merge_requests/1", {}, {"reviewer_ids": ["1"]}),
    ],
)
def test_the_stand_in_refuses_what_is_not_in_its_table(method, path, query, body):
    with pytest.raises(gitlab_api.Violation):
        gitlab_api.parameters(gitlab_api.OPERATIONS[gitlab_api.find(method, path)[0]], query, body)

"""What is pushed, and what becomes of a result whose branch is no longer as it was left."""

import msgspec
import pytest

from codegenie.config import FixSettings
from codegenie.fleet import work
from codegenie.fleet.job import Job, JobResult
from codegenie.fleet.machine import Assignment
from codegenie.forges import body
from codegenie.forges.remotes import Pushed
from codegenie.tasks.options import Options
from tests.support.estate import statuses
from tests.support.world import BRANCH

pytestmark = pytest.mark.slow


def branches(project, bare):
    return project.git("for-each-ref", "--format=%(refname:strip=2)", "refs/heads", cwd=bare).split()


def test_a_url_is_a_dry_run_until_a_flag_asks_for_the_push(estate):
    project, checkout = estate.project("app", "leaf"), estate.project("checkout", "leaf")
    url = (bare := estate.bare(project)).as_uri()

    unasked = estate.run(url, checkout)
    rows = [(row["state"], row["dry_run"], row["branch"], row["pushed"]) for row in unasked["repos"]]
    assert rows == [("dry-run", True, None, None), ("fixed", False, BRANCH, None)]
    assert [(a["fixed_in"], a["would_fix_in"]) for a in unasked["advisories"]] == [([str(checkout.repo)], [url])]
    shown = estate.run(url, format="text").out
    assert "Would fix 1 finding; 0 left." in shown and "--push" in shown and "on its branch" not in shown
    assert estate.run(url)["dry_run"]
    assert branches(project, bare) == ["main"]

    pushed = estate.run(url, flags=["--push"], format="text").out
    tip = project.git("rev-parse", BRANCH, cwd=bare)
    assert [url, BRANCH, tip[:10]] in [line.split() for line in pushed.splitlines()]
    assert "Pushed a branch to 1 repository." in pushed
    (again,) = estate.run(url, flags=["--push"])["repos"]
    assert (again["status"], again["state"], again["branch"], again["pushed"]) == ("skipped", "fixed", BRANCH, None)


def test_push_says_that_it_leaves_a_checkouts_branch_where_it_is(estate):
    checkout = estate.project("checkout", "leaf")
    assert estate.run(checkout)["warnings"] == []
    result = estate.run(checkout, flags=["--push"])
    assert [(row["branch"], row["pushed"]) for row in result["repos"]] == [(BRANCH, None)]
    assert "the branch stays in 1 repository listed by path" in result["warnings"][0]


def test_a_dry_run_outranks_push_and_a_bare_folder_counts_as_a_url(estate):
    bare = estate.bare(project := estate.project("app", "leaf"))
    for flags in ([], ["--push", "--dry-run"]):
        assert [row["state"] for row in estate.run(bare, flags=flags)["repos"]] == ["dry-run"]
        assert branches(project, bare) == ["main"]


@pytest.mark.parametrize("is_url", [False, True])
def test_a_branch_that_was_deleted_or_moved_is_made_again(estate, is_url):
    project = estate.project("app", "leaf")
    place = estate.bare(project) if is_url else project.repo
    estate.run(place, flags=["--push"])
    assert statuses(estate.run(place, flags=["--push"])) == ["skipped"]
    for damage in (["-D", BRANCH], ["--force", BRANCH, "main"]):
        project.git("branch", *damage, cwd=place)
        (row,) = estate.run(place, flags=["--push"])["repos"]
        assert (row["status"], row["state"], bool(row["pushed"])) == ("done", "fixed", is_url)
        assert '"1.0.1"' in project.git("show", f"{row['branch']}:package-lock.json", cwd=place)


@pytest.mark.parametrize("is_url", [False, True])
def test_a_pull_requests_branch_that_was_reset_on_the_forge_is_pushed_again(estate, github, is_url):
    project = estate.project("app", "leaf")
    url = github.host(project, "acme/app")

    def propose():
        (row,) = estate.run(url if is_url else project, flags=["--open-pr"])["repos"]
        return row["status"], row["pushed"]

    def on_forge():
        return {"url": url, "branch": BRANCH, "commit": github.pulls("acme/app")[0]["head"]["sha"]}

    assert propose() == ("done", on_forge())
    assert propose() == ("skipped", None)
    github.git(project, "push", "--quiet", "--force", "origin", f"main:refs/heads/{BRANCH}")
    assert propose() == ("done", on_forge())
    assert on_forge()["commit"] != project.git("rev-parse", "main")


def test_a_push_is_reported_though_a_fault_keeps_the_pull_request_from_being_written(estate, github, monkeypatch):
    url = github.host(project := estate.project("app", "leaf"), "acme/app")
    advisories = (str(estate.world.advisories),)
    options = Options(task="vuln-remediation", open_pr=True, no_imports=True, advisory_paths=advisories)
    job = Job(run="run", repo=url, is_url=True, options=options, settings=FixSettings(), live_set="")
    monkeypatch.setattr(body, "title", lambda *args: 1 / 0)

    answer = work._answer(msgspec.json.encode(Assignment(job, options, "basis", False)))
    result = msgspec.json.decode(answer, type=JobResult)
    assert (result.status, "ZeroDivisionError" in result.reason, github.pulls("acme/app")) == ("failed", True, [])
    github.git(project, "fetch", "--quiet")
    assert result.pushed == Pushed(url, BRANCH, project.git("rev-parse", f"origin/{BRANCH}"))


def test_a_fix_whose_branch_cannot_be_made_is_left(estate):
    project = estate.project("app", "leaf")
    project.git("branch", f"{BRANCH}/mine")
    result = estate.run(project)
    assert [(row["state"], row["fixed"], row["left"]) for row in result["repos"]] == [("failed", 0, 1)]
    assert [(a["fixed_in"], a["left_in"]) for a in result["advisories"]] == [([], [str(project.repo)])]

"""The whole contract, on a real Gitea and on the stand-ins."""

import shutil
from itertools import count

import pytest

from codegenie import config
from codegenie.forges.rest import Rejected
from tests.support.forges import REVIEWER, USER, until

pytestmark = pytest.mark.slow

every_forge = pytest.mark.parametrize("site", ["gitea", "github", "gitlab"], indirect=True)
_numbers = count()


class Site:
    """A repository on a server, a person's checkout of it, and codegenie's client."""

    def __init__(self, server, forge, world):
        self.server, self.forge, self.world, self.owner = server, forge, world, f"acme{next(_numbers)}"
        self.name = f"{self.owner}/app"
        world.commit({"README": "Hello"})
        server.host(world, self.name)
        self.project = forge.project(self.name)

    def push(self, *branches, onto="main", to="origin"):
        self.world.git("checkout", "--quiet", "--detach", onto)
        self.world.commit({f"file{next(_numbers)}": "Changed"})
        self.server.git(self.world, "push", "--quiet", to, *(f"HEAD:refs/heads/{branch}" for branch in branches))
        return self.world.git("rev-parse", "HEAD")

    def open(self, branch="codegenie/leaf", title="Fix leaf", body="Why", draft=False):
        self.push(branch)
        return self.forge.open(self.project, branch, "main", title, body, draft)

    def pulls(self):
        return self.forge.pulls(self.project)

    def shown(self):
        return self.server.pulls(self.name)[-1]


@pytest.fixture
def site(request, connect, world):
    server = request.getfixturevalue(request.param)
    return Site(server, connect(server), world)


@every_forge
def test_a_pull_request_is_read_back_as_it_was_opened_edited_and_closed(site):
    site.push("release/1")
    tip, body = site.push("codegenie/@scope/leaf"), "<!-- marker -->\n\n| é | `a/b` |"
    pull = site.forge.open(site.project, "codegenie/@scope/leaf", "release/1", "Fix leaf", body, False)
    assert pull[2:7] == ("open", "Fix leaf", body, "codegenie/@scope/leaf", tip)
    assert (pull.base, pull.draft, site.pulls()) == ("release/1", False, [pull])
    with pytest.raises(Rejected) as duplicate:
        site.forge.open(site.project, pull.branch, pull.base, "Again", "", False)
    assert duplicate.value.status in (409, 422)
    site.forge.edit(site.project, pull, "New")
    assert site.pulls() == [pull._replace(body="New")]
    site.forge.edit(site.project, pull, "Newer", "Fix more")
    site.forge.close(site.project, pull, "Gone")
    site.server.git(site.world, "push", "--quiet", "origin", f":{pull.branch}")
    assert site.pulls() == [pull._replace(state="closed", title="Fix more", body="Gone")]
    assert site.server.git(site.world, "ls-remote", "origin", pull.ref).split()[0] == tip


@every_forge
def test_every_pull_request_of_ours_is_listed_and_nobody_elses(site):
    server, name = site.server, site.name
    branches = ["codegenie/a", "feature", "codegenie-b", "codegenies", "codegenie/c", "one", "two", "three"]
    site.push(*branches, "codegenie/theirs", "codegenie/new")
    server.create(f"{site.owner}-other/first")
    server.fork(name, f"{site.owner}-other")
    for branch in branches:
        server.open_pull(name, branch)
    server.open_pull(name, "codegenie/theirs", fork=f"{site.owner}-other")
    server.close_pull(name, 1)
    expected = [(1, "codegenie/a", "closed"), (3, "codegenie-b", "open"), (5, "codegenie/c", "open")]
    assert [(pull.number, pull.branch, pull.state) for pull in site.pulls()] == expected

    server.merge(name, 3)
    server.open_pull(name, "codegenie/new")
    remembered = site.pulls()
    assert [(pull.number, pull.state) for pull in remembered] == [
        (1, "closed"),
        (3, "merged"),
        (5, "open"),
        (10, "open"),
    ]
    shutil.rmtree(config.home() / "cache")
    assert site.pulls() == remembered


@every_forge
def test_a_draft_stays_one_until_it_is_marked_as_ready(site):
    def state():
        (now,) = site.pulls()
        assert site.shown()["draft"] == now.draft
        return now.title, now.draft

    pull = site.open(draft=True)
    assert (pull.title, pull.draft) == state() == ("Fix leaf", True)
    site.forge.edit(site.project, pull, "Why", "Fix twig")
    site.forge.set_draft(site.project, pull, True)
    assert state() == ("Fix twig", True)
    site.forge.set_draft(site.project, pull, False)
    assert state() == ("Fix twig", False)
    site.forge.edit(site.project, pull, "Why", "Fix kit")
    assert state() == ("Fix kit", False)
    site.forge.set_draft(site.project, pull, True)
    assert state() == ("Fix kit", True)


@every_forge
def test_an_approval_counts_until_it_is_taken_back_or_dismissed(site):
    pull = site.open()

    def after(verdict, login=REVIEWER):
        site.server.review(site.name, pull.number, verdict, login)
        return site.forge.is_approved(site.project, pull)

    assert [after("comment"), after("reject", "second"), after("approve"), after("comment")] == [
        False,
        False,
        True,
        True,
    ]
    tip = site.push(pull.branch, onto=pull.commit)
    until(lambda: site.pulls()[0].commit == tip)
    assert [site.forge.is_approved(site.project, pull), after("reject"), after("approve")] == [True, False, True]
    site.server.dismiss_last_review(site.name, pull.number)
    assert not site.forge.is_approved(site.project, pull)


@every_forge
def test_labels_are_added_and_only_the_missing_ones_are_created(site):
    pull = site.open()
    for label in ("a", "b", "security"):
        site.server.add_label(site.name, label)
    site.server.add_label(site.owner, "shared")
    for names in (["a"], [], ["security", "shared", "new one"], ["new one"]):
        site.forge.add_labels(site.project, pull, names)
    assert sorted(label["name"] for label in site.shown()["labels"]) == ["a", "new one", "security", "shared"]
    assert site.server.labels(site.name) == ["a", "b", "new one", "security"]


@every_forge
def test_owners_who_cannot_review_are_returned_and_the_others_are_asked(site):
    pull = site.open()
    for login in ("first", "named", "mailed"):
        site.server.add_user(site.name, login)
    site.server.add_user(None, "outsider")
    site.server.add_team(site.name, "platform", ["member"])
    assert site.forge.request_review(site.project, pull, ["@first"]) == []
    unknown = ["@nobody", "@outsider", f"@{site.owner}/none", "@other/platform", "named@example.org", "@", "@../x?"]
    known = [f"@{USER}", "@named", "mailed@example.invalid", f"@{site.owner}/platform", "@first"]
    assert site.forge.request_review(site.project, pull, [*unknown, *known]) == unknown
    asked = {user["login"] for user in site.shown()["requested_reviewers"]}
    asked |= {"member" for team in site.shown()["requested_teams"] if team["slug"] == "platform"}
    assert asked == {"first", "named", "mailed", "member"}


@every_forge
@pytest.mark.parametrize(("rebase", "parents"), [(False, 2), (True, 1)])
def test_the_commit_follows_the_forges_own_update_of_the_branch(site, rebase, parents):
    pull, base = site.open(), site.push("main")
    site.server.update_branch(site.name, pull.number, rebase)
    site.server.git(site.world, "fetch", "--quiet", "origin", pull.branch)
    tip, *older = site.world.git("rev-list", "--parents", "-1", "FETCH_HEAD").split()
    assert (site.pulls()[0].commit, len(older), older[-1]) == (tip, parents, base)


@every_forge
def test_an_owners_repositories_are_listed_with_the_reason_to_pass_one_over(site):
    site.server.create(f"{site.owner}/old", archived=True)
    site.server.create(f"{site.owner}/new")
    site.server.create(f"{site.owner}-other/first")
    site.server.fork(site.name, f"{site.owner}-other")

    def listed(owner):
        return {each.full_name.partition("/")[2]: each.why_passed_over for each in site.forge.owned_by(owner).projects}

    assert listed(site.owner) == {"app": None, "old": "it is archived", "new": None}
    assert listed(f"{site.owner}-other") == {"first": None, "app": "it is a fork"}
    with pytest.raises(Rejected, match="check the name"):
        site.forge.project(f"{site.owner}/none")


@pytest.mark.parametrize("site", ["github", "gitlab"], indirect=True)
def test_a_long_history_is_read_once_and_an_old_closed_pull_request_is_not_forgotten(site):
    site.server.close_pull(site.name, site.open().number)
    site.push("feature")
    for _ in range(40):
        site.server.close_pull(site.name, site.server.open_pull(site.name, "feature"))
    (old,) = site.pulls()
    new = site.open("codegenie/twig")
    site.server.requests.clear()
    assert (site.pulls(), old.state, len(site.server.requests)) == ([old, new], "closed", 3)


@pytest.mark.parametrize("site", ["github"], indirect=True)
def test_where_github_has_no_drafts_the_title_marks_one(site):
    site.server._repos[site.name]["drafts"] = False
    pull = site.open(draft=True)
    site.forge.edit(site.project, pull, "Why", "Fix twig")
    assert (pull.title, pull.draft, site.shown()["title"]) == ("Fix leaf", True, "Draft: Fix twig")
    for draft, title in ((False, "Fix twig"), (True, "Draft: Fix twig")):
        site.forge.set_draft(site.project, pull, draft)
        assert (site.pulls()[0].draft, site.shown()["title"]) == (draft, title)


@pytest.mark.parametrize(
    ("site", "bot"), [("github", "approver[bot]"), ("gitlab", "project_1_bot_f00")], indirect=["site"]
)
def test_a_bots_approval_is_not_a_persons(site, bot):
    pull = site.open()
    site.server.approve(site.name, pull.number, bot)
    assert not site.forge.is_approved(site.project, pull)


@pytest.mark.parametrize("site", ["gitlab"], indirect=True)
def test_no_text_runs_a_quick_action_and_it_reads_back_as_it_was(site):
    text = "/merge\n\n```\n/approve\n/usr/bin/node\n```\n\r/Close \r\n/me\rrge\n/label ~x\n/ready"
    pull = site.open(body=text)
    site.forge.edit(site.project, pull, text, "Fix twig")
    site.forge.close(site.project, pull, text)
    assert (site.server.quick_actions, site.pulls()[0].body) == ([], text.replace("\r", ""))
    assert "\n/usr/bin/node\n" in site.shown()["body"]
    site.server.ask("PUT", f"/projects/{site.project.id}/merge_requests/1", description=text)
    assert site.server.quick_actions == ["merge", "approve", "Close", "merge", "label", "ready"]
    site.server.quick_actions.clear()


@pytest.mark.parametrize("site", ["gitlab"], indirect=True)
def test_gitlab_free_keeps_its_one_reviewer_and_the_others_are_returned(site):
    site.server.is_free, pull = True, site.open()
    site.server.add_team(site.name, "platform", ["group_1_bot_f00", "first"])
    site.server.add_user(site.name, "second")
    assert site.forge.request_review(site.project, pull, [f"@{site.owner}/platform"]) == []
    assert site.forge.request_review(site.project, pull, ["@second", "@@maintainer"]) == ["@second", "@@maintainer"]
    assert site.shown()["requested_reviewers"] == [{"login": "first"}]

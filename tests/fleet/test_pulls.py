"""Pull requests, on a real Gitea and on a stand-in for GitHub."""

import os
import shutil
import time

import pytest

from tests.support.estate import USES_KIT, events, statuses
from tests.support.forges import VARIABLE, until
from tests.support.lessons import make_live, written
from tests.support.proposing import Hosted, actions
from tests.support.world import BRANCH, run

pytestmark = pytest.mark.slow


def propose(estate, project):
    (repo,) = estate.run(project.url, flags=["--open-pr"])["repos"]
    assert repo["status"] != "failed", repo["reason"]
    return repo["result"]


def action(result):
    return result["pull_request"]["number"], result["pull_request"]["action"]


def test_one_pull_request_is_updated_until_a_person_works_on_it_and_what_they_add_is_learned(estate, gitea):
    project = estate.project("app", "leaf", "kit", CODEOWNERS="* @acme/platform\n")
    gitea.host(project, name := "life/app")
    assert action(propose(estate, project)) == (1, "opened")
    (pull,) = gitea.pulls(name)
    assert pull["title"] == "Fix LEAF in leaf (high)"
    for evidence in ("| leaf | 1.0.0 | 1.0.1 | lock | yes |", "breaks-tests", "acme/platform", "Proof: tested"):
        assert evidence in pull["body"]

    gitea.ask("PATCH", f"/repos/{name}/pulls/1", title="Mine", body=f"Above\n{pull['body']}\nBelow")
    project.commit({"README": "More"})
    gitea.git(project, "push", "--quiet", "origin", "main")
    assert action(propose(estate, project)) == (1, "updated")
    ((title, words),) = [(each["title"], each["body"].split()) for each in gitea.pulls(name)]
    assert (title, words[0], words[-1]) == ("Mine", "Above", "Below")
    gitea.git(project, "fetch", "--quiet")
    project.git("checkout", "--quiet", BRANCH)
    assert project.git("rev-parse", "HEAD^") == project.git("rev-parse", "main")

    project.commit(
        {
            **estate.locking("leaf@1.0.1", "kit@2.0.0"),
            "lib.js": "require('leaf');\n" + USES_KIT.replace("safeRead", "read"),
        }
    )
    gitea.git(project, "push", "--quiet", "origin", BRANCH)
    until(lambda: gitea.pulls(name)[0]["head"]["sha"] == project.git("rev-parse", "HEAD"))
    estate.world.advise("OTHER", "twig", "1.0.1")
    held = propose(estate, project)
    assert (action(held), held["branch"]) == ((1, "held"), None)
    assert [(p["state"], p["head"]["sha"]) for p in gitea.pulls(name)] == [("open", project.git("rev-parse", "HEAD"))]
    (example,) = run("learn", "list", "--format", "json")["examples"]
    assert (example["name"], example["origin"]) == ("kit 1.0.0 -> 2.0.0", pull["html_url"])

    gitea.merge(name, 1)
    assert propose(estate, project)["remaining"] == []
    assert run("learn", "status", "--format", "json")["pull_requests"] == {"merged": 1, "closed": 0}


@pytest.mark.parametrize("kind", ["gitea", "github"])
@pytest.mark.scripts_only
def test_what_a_person_closed_is_not_proposed_again_and_new_findings_are(estate, request, kind):
    forge, project = request.getfixturevalue(kind), estate.project("app", "leaf", "twig")
    forge.host(project, name := "closing/app")
    assert action(project.fix("--open-pr")) == (1, "opened")
    forge.close_pull(name, 1)
    forge.git(project, "push", "--quiet", "origin", f":{BRANCH}")
    again = project.fix("--open-pr")
    assert (again.code, again.reasons, action(again)) == (1, {"LEAF": "pull-request-closed"}, (1, "declined"))

    estate.world.advise("TWIG", "twig", "1.0.1")
    new = propose(estate, project)
    assert (action(new), [change["package"] for change in new["changes"]]) == ((2, "opened"), ["twig"])

    project.commit(estate.locking("leaf", "twig@1.0.1"))
    forge.git(project, "push", "--quiet", "origin", "main")
    assert action(propose(estate, project)) == (2, "withdrawn")
    assert [pull["state"] for pull in forge.pulls(name)] == ["closed", "closed"]
    assert run("learn", "status", "--format", "json")["pull_requests"] == {"merged": 0, "closed": 1}


def test_a_rival_a_persons_branch_and_a_shallow_clone_still_give_one_pull_request(
    estate, github, tmp_path, monkeypatch
):
    looking = f"if (JSON.stringify(process.env).includes({github.token[::-1]!r}.split('').reverse().join(''))) throw 1;"
    project = estate.project("app", "kit", **{"test.js": looking + "require('./lib.js');"})
    (recipe,) = make_live(written(moves=[{"old": "kit#safeRead", "new": "kit#read"}]))
    project.commit({"README": "More"})
    github.host(project, name := "acme/app")
    project.commit({"mine": "Not pushed"})
    refused = project.fix("--open-pr")
    assert (refused.code, "would publish more than the fix" in refused.err) == (2, True)
    github.git(project, "push", "--quiet", "origin", f"HEAD:refs/heads/{BRANCH}--kit")
    theirs, project.repo = project.git("rev-parse", "HEAD"), tmp_path / "shallow"
    github.git(estate.world, "clone", "--quiet", "--depth=1", project.url, str(project.repo))

    (spy := tmp_path / "bin/git").parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/commands"\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    estate.world.git("config", "--global", "credential.helper", f"store --file={tmp_path}/stored")
    github.before_opening = lambda fields: github.ask("POST", f"/repos/{name}/pulls", **fields)
    result = project.fix("--open-pr")
    assert (result.code, result["proof"], action(result)) == (0, "tested", (1, "unchanged"))
    assert [pull["head"]["ref"] for pull in github.pulls(name)] == [f"{BRANCH}--kit-2"]
    kept = (path.read_bytes() for path in (tmp_path / "commands", *(tmp_path / "home").rglob("*.db*")))
    assert github.token.encode() not in b"".join([*kept, (result.out + result.err).encode()])
    assert not (tmp_path / "stored").exists()
    assert github.git(project, "ls-remote", "origin", f"{BRANCH}--kit").split()[0] == theirs

    github.merge(name, 1)
    stale = project.fix("--open-pr")
    assert (stale.code, "has changed on main" in stale["blockers"][0]["reason"], len(github.pulls(name))) == (
        3,
        True,
        1,
    )
    assert run("learn", "show", recipe, "--format", "json")["merged"] == 1


@pytest.mark.scripts_only
def test_a_reworded_commit_holds_it_new_findings_get_another_and_unchecked_ones_do_not_pass_for_fixed(estate, github):
    project = estate.project("app", "leaf", "twig")
    github.host(project, name := "acme/app")
    project.fix("--open-pr")
    locked = project.git("rev-parse", "main")
    project.git("rm", "--quiet", "package-lock.json")
    project.commit({"package.json": {"dependencies": {"leaf": "https://files.invalid/leaf.tgz"}}})
    github.git(project, "push", "--quiet", "origin", "main")
    assert action(project.fix("--open-pr")) == (1, "unchanged")

    project.git("checkout", "--quiet", BRANCH)
    project.git(
        "commit", "--quiet", "--amend", "--message=\u041c\u043e\u0451\n\n" + project.git("log", "-1", "--format=%B")
    )
    github.git(project, "push", "--quiet", "--force", "origin", BRANCH, f"{locked}:main")
    estate.world.advise("TWIG", "twig", "1.0.1")
    held = propose(estate, project)
    pulls = [(each["action"], [finding["id"] for finding in each["findings"]]) for each in held["pull_requests"]]
    assert (pulls, held["remaining"]) == ([("opened", ["TWIG"]), ("held", ["LEAF"])], [])
    assert github.pulls(name)[0]["head"]["sha"] == project.git("rev-parse", "HEAD")


def test_a_dockerfile_that_a_person_migrated_is_withdrawn_though_another_is_declined(estate, github):
    files = {
        "Dockerfile": 'FROM node:22\nCOPY . /app\nCMD ["node", "/app/a.js"]\n',
        "a.js": "",
        "other/Dockerfile": "FROM node:22\nCMD ./start.sh | cat\n",
    }
    project = estate.project("app", **files)
    github.host(project, "acme/app")
    flags = ["--open-pr", "--task=distroless", "--builder=none"]
    assert action(estate.run(project.url, flags=flags)["repos"][0]) == (1, "opened")
    project.commit({"Dockerfile": 'FROM gcr.io/distroless/nodejs22-debian12\nCOPY . /app\nCMD ["/app/a.js"]\n'})
    github.git(project, "push", "--quiet", "origin", "main")
    assert action(estate.run(project.url, flags=flags)["repos"][0]) == (1, "withdrawn")
    assert github.pulls("acme/app")[0]["state"] == "closed"


def test_each_folder_and_each_dockerfile_is_proposed_and_turned_down_by_itself(estate, github):
    image = 'FROM node:22\nCOPY . /app\nCMD ["node", "/app/a.js"]\n'
    files = {
        f"{folder}/{name}": text for folder in ("api", "api-2") for name, text in (("Dockerfile", image), ("a.js", ""))
    }
    project = estate.project("app", **files)
    github.host(project, name := "acme/app")

    def rows():
        flags = ["--open-pr", "--task=distroless", "--builder=none", "--jobs=1"]
        found = estate.run(project.repo / "api-2", project.repo / "api", flags=flags)["repos"]
        return [(row["status"], row["fixed"], row["left"], *action(row)) for row in found]

    assert rows() == [("done", 1, 0, 1, "opened"), ("done", 1, 0, 2, "opened")]
    github.close_pull(name, 1)
    assert rows() == [("done", 0, 1, 1, "declined"), ("skipped", 1, 0, 2, "opened")]
    project.commit({"api-2/worker.Dockerfile": image})
    github.git(project, "push", "--quiet", "origin", "main")
    assert rows() == [("done", 1, 1, 3, "opened"), ("done", 1, 0, 2, "updated")]
    project.git("rm", "--quiet", "api/Dockerfile")
    project.commit({"api/app.Dockerfile": "FROM node:22\nCMD ./start.sh | cat\n"})
    github.git(project, "push", "--quiet", "origin", "main")
    assert rows()[1] == ("done", 0, 1, 2, "unchanged")
    project.git("rm", "--quiet", "api/app.Dockerfile")
    project.commit()
    github.git(project, "push", "--quiet", "origin", "main")
    assert rows()[1] == ("done", 0, 0, 2, "withdrawn")
    github.close_pull(name, 3)
    assert rows()[0] == ("done", 0, 2, 3, "declined")
    github.ask("PATCH", f"/repos/{name}/pulls/3", state="open")
    assert rows()[0] == ("done", 1, 1, 3, "unchanged")


@pytest.mark.parametrize("kind", ["gitea", "github"])
def test_an_organisation_is_read_page_by_page_within_its_rate_limit(estate, request, kind, monkeypatch):
    forge = request.getfixturevalue(kind)
    forge.create("many/old", archived=True)
    urls = [
        forge.host(estate.project(name, **{".codegenie/config.toml": "fleet = false"}), f"many/{name}")
        for name in "abc"
    ]
    if kind == "github":
        forge.refusals += [
            lambda: (429, {"retry-after": "1"}, time.time() + 1),
            lambda: (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": (at := int(time.time()) + 2)}, at),
        ]
    flags = ["--org", f"{forge.url}/many", "--advisories", estate.world.advisories, "--format", "json"]
    result = run("fleet", "run", *flags)
    assert (sorted(repo["repo"] for repo in result["repos"]), statuses(result)) == (urls, ["skipped"] * 3)
    assert (getattr(forge, "early", 0), len(events("fleet.result"))) == (0, 3)
    monkeypatch.setenv(VARIABLE, "another-token")
    refused = run("fleet", "run", *flags)
    assert (refused.code, VARIABLE in refused.err) == (2, True)


def test_a_download_that_fails_once_withdraws_nothing(estate, github):
    repo = Hosted(github, estate.project("app", "leaf"))
    repo.propose()
    repo.push({"README": "More"})
    del estate.registry.files["/leaf/-/leaf-1.0.1.tgz"]
    shutil.rmtree(estate.world.root / "home/cache")
    result = repo.propose()
    assert (actions(result), result.reasons) == ({1: "unchanged"}, {"LEAF": "fails-gate"})

"""`fleet scan` stores packages, and `fleet find` answers from them."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support import osv
from tests.support.world import BRANCH, run

CVE = "CVE-2024-4068"


@pytest.fixture
def fleet(estate):
    """Scans repositories, and gives a function that asks about them."""

    def scan(*repos, flags=()):
        estate.arguments(*repos)
        return run("fleet", "scan", estate.list, "--offline", "--format=json", *flags)

    def find(query, format="json"):
        return run("fleet", "find", query, "--advisories", estate.world.advisories, "--format", format)

    find.scan = scan
    return find


def names(result, key="repos"):
    return [repo["repo"].split("/")[-2] for repo in result[key]]


def test_an_advisory_that_came_after_the_scan_is_found_without_the_repositories(estate, fleet):
    old, new = estate.project("old", "twig"), estate.project("new", "twig@1.0.1")
    old.commit({"package.json": estate.locking("twig")["package.json"] | {"scripts": {"preinstall": "touch ran"}}})
    commit = old.git("rev-parse", "HEAD")
    scanned = fleet.scan(estate.bare(old), new)
    assert (scanned.code, [(repo["status"], repo["packages"]) for repo in scanned["repos"]]) == (0, [("read", 1)] * 2)
    assert (estate.registry.requests, list(estate.world.root.rglob("ran"))) == ([], [])
    shutil.rmtree(old.root)
    assert fleet(CVE).code == 2
    both = [osv.record("A", "twig", "1.0.1", ecosystem=name)["affected"][0] for name in ("npm", "Maven")]
    estate.world.advise("GHSA-1", "twig", aliases=[CVE], affected=both)
    result = fleet(CVE.lower())
    [repo] = result["repos"]
    [found] = repo["findings"]
    assert (result.code, repo["commit"], result["unknown"], result["total"]) == (1, commit, [], 2)
    assert (found["id"], found["path"], found["dev"], found["fixed_in"]) == (
        "GHSA-1",
        ["app", "twig@1.0.0"],
        False,
        "1.0.1",
    )
    typed = f"{CVE}.", CVE.replace("-", " "), CVE.replace("-", "\u2011"), f"https://advisories.example/{CVE}"
    assert [names(fleet(query)) for query in typed] == [["old"]] * 4
    assert [fleet(query).code for query in ("2024-4068", "SNYK-JS-TWIG-6838727", f"{CVE},CVE-2024-1111")] == [2] * 3
    text = fleet(CVE, "text").out
    assert f"GHSA-1 ({CVE})" in text and f"{CVE} is in 1 of 2 repositories, 1 in production." in text
    assert fleet("LEAF").code == 0


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("twig", ["new", "old"]),
        ("twig@<1.0.1", ["old"]),
        ("twig >=1.0.1, <2", ["new"]),
        ("twig==1.0.1", ["new"]),
        ("twig@1.0.0", ["old"]),
        ("Py_Kit", ["py"]),
        ("py-kit@>=2 <3", ["py"]),
        ("py-kit@2.0", ["py"]),
        ("py-kit<2", []),
        ("absent", []),
        ("Twig@1.0.0,1.0.1", ["new", "old"]),
        ("twig@0.9.0-1.0.0", ["old"]),
        ("pkg:npm/twig@1.0.1", ["new"]),
        ("py-kit[fast]@2", ["py"]),
        ("py-kit==1.0,2.0", ["py"]),
    ],
)
def test_a_package_is_found_with_a_range_as_people_write_it(estate, fleet, query, found):
    (python := estate.world.neighbour("py")).commit({"requirements.txt": "py.kit==2.0\n    # via -r requirements.in\n"})
    fleet.scan(estate.project("old", "twig"), estate.project("new", "twig@1.0.1"), python)
    result = fleet(query)
    assert (names(result), result.code) == (found, int(bool(found or result["unknown"])))


def test_what_could_not_be_checked_is_named_and_keeps_its_old_facts(estate, fleet):
    gone = estate.bare(estate.project("gone", "leaf"))
    damaged = estate.project("damaged", "leaf", **{"package-lock.json": "{"})
    out = estate.project("out", "leaf", **{".codegenie/config.toml": "fleet = false"})
    assert fleet("LEAF").code == 3
    assert fleet.scan(gone.as_uri(), damaged, out).code == 2
    assert fleet.scan(gone.as_uri())["repos"][0]["status"] == "unchanged"
    shutil.rmtree(gone)
    assert fleet.scan(gone.as_uri())["repos"][0]["status"] == "failed"
    result = fleet("LEAF")
    assert (names(result), sorted(names(result, "unknown"))) == (["gone"], ["damaged", "gone", "out"])
    assert (fleet("KIT").code, fleet("leaf@nonsense").code) == (1, 2)
    assert len(fleet.scan(estate.project("clean", "leaf@1.0.1"), flags=["--prune"])["forgotten"]) == 3
    assert fleet("LEAF").code == 0


def test_a_gap_in_a_project_may_hide_any_package_and_erases_no_finding(estate, fleet):
    drifted, broken = estate.project("drifted", "twig"), estate.project("broken", "leaf")
    drifted.commit({"package.json": {"dependencies": {"twig": "^1.0.0", "unlocked": "^1.0.0"}}})
    excluded = estate.project("excluded", "leaf", **{".codegenie/config.toml": "exclude = ['*']"})
    fleet.scan(broken)
    broken.commit({"package-lock.json": "{"})
    assert fleet.scan(drifted, broken, excluded, "missing", flags=["--prune"])["forgotten"] == []
    result = fleet("LEAF")
    assert (names(result), len(result["unknown"])) == (["broken"], 4)


def test_ignores_are_judged_on_the_day_of_the_question(estate, fleet):
    own = "[[ignore]]\nid = 'LEAF'\nreason = 'Unused'\n"
    projects = [
        estate.project("own", "leaf", **{".codegenie/config.toml": own}),
        estate.project("osv", "leaf", **{"osv-scanner.toml": "[[IgnoredVulns]]\nid = 'LEAF'\nreason = 'Unused'"}),
        estate.project("lapsed", "leaf", **{".codegenie/config.toml": f"{own}expires = 2020-01-01"}),
    ]
    fleet.scan(*projects)
    result = fleet("LEAF")
    assert (names(result), names(result, "ignored")) == (["lapsed"], ["osv", "own"])


@pytest.mark.slow
def test_a_run_for_one_advisory_installs_only_who_has_it_and_stores_all_with_the_fix(estate, fleet):
    has, other = estate.project("has", "leaf"), estate.project("other", "kit")
    estate.run(has, other, flags=["--advisory=LEAF"])
    assert not [path for path in estate.registry.requests if "kit" in path]
    assert [repo["findings"][0]["branch"] for query in ("LEAF", "KIT") for repo in fleet(query)["repos"]] == [
        BRANCH,
        None,
    ]


def test_a_gap_in_another_ecosystem_hides_nothing(estate, fleet):
    ruby = estate.project("ruby", "twig", **{"Gemfile.lock": "GEM\n"})
    python = estate.project("python", "twig", **{"uv.lock": "[", "pyproject.toml": "[project]\nname = 'a'"})
    deno = estate.project("deno", "twig", **{"deno.lock": "{}"})
    locked = estate.project("locked", "twig", **{"requirements.txt": "kit==2.0\n    # via -r requirements.in\n"})
    both = [osv.record("A", "leaf", "1.0.1", ecosystem=name)["affected"][0] for name in ("npm", "RubyGems")]
    estate.world.advise("BOTH", "leaf", affected=both)
    fleet.scan(ruby, python, deno, locked)
    unknown = {query: names(fleet(query), "unknown") for query in ("LEAF", "twig", "BOTH", "rails")}
    assert unknown == {
        "LEAF": ["deno"],
        "twig": ["deno"],
        "BOTH": ["deno", "ruby"],
        "rails": ["deno", "python", "ruby"],
    }


def test_a_withdrawn_advisory_is_known_by_its_alias(estate, fleet):
    estate.world.advise("GHSA-1", "leaf", aliases=[CVE], withdrawn="2024-02-01T00:00:00Z")
    fleet.scan(estate.project("app", "leaf"))
    for query in ("GHSA-1", CVE.lower()):
        result = fleet(query)
        assert (result.code, "withdrawn" in result["warnings"][0]) == (0, True)


def test_a_checkout_away_from_its_default_branch_is_not_known(estate, fleet):
    project = estate.project("app", "leaf")
    default = project.git("branch", "--show-current")
    project.git("checkout", "--quiet", "-b", "feature")
    assert fleet.scan(project).code == 0  # it is the same commit
    project.commit(estate.locking("leaf@1.0.1"))
    assert fleet.scan(project).code == 1
    result = fleet("LEAF")
    assert (result.code, result["repos"], "on the branch feature" in result["unknown"][0]["reason"]) == (1, [], True)
    project.git("checkout", "--quiet", "--detach")
    estate.run(project)
    assert "on no branch" in fleet("LEAF")["unknown"][0]["reason"]
    project.git("checkout", "--quiet", default)
    project.git("merge", "--quiet", "feature")
    assert (estate.run(project)["repos"][0]["status"], fleet("LEAF").code) == ("skipped", 0)


@pytest.mark.slow
def test_a_fix_is_forgotten_once_a_scan_sees_its_branch_gone(estate, fleet):
    checkout, source = estate.project("checkout", "leaf"), estate.project("url", "leaf")
    bare = estate.bare(source)

    def branches():
        fleet.scan(checkout, bare)
        return [repo["findings"][0]["branch"] for repo in fleet("LEAF")["repos"]]

    estate.run(checkout, bare, flags=["--push"])
    assert branches() == [BRANCH, BRANCH]
    checkout.git("branch", "-D", BRANCH)
    assert branches() == [None, BRANCH]
    source.git("push", "--quiet", str(bare), "--delete", BRANCH)
    assert branches() == [None, None]


@pytest.mark.slow
@pytest.mark.slow
def test_a_merged_branch_is_no_fix_for_a_package_that_has_come_back(estate, fleet):
    estate.run(app := estate.project("app", "leaf"))
    app.git("merge", "--quiet", BRANCH)
    fleet.scan(app)
    app.commit(estate.locking("leaf"))
    fleet.scan(app)
    assert [finding["branch"] for finding in fleet("LEAF")["repos"][0]["findings"]] == [None]


def test_a_long_range_and_a_damaged_row_are_refused_with_a_cause(estate, fleet):
    fleet.scan(estate.project("app", "leaf"))
    assert "is no range" in fleet(f"leaf@{'1' * 200}a<<").err
    with closing(sqlite3.connect(estate.world.root / "home/packages-v1.db")) as store, store:
        store.execute("UPDATE repos SET facts = x'7b'")
    damaged = fleet("LEAF")
    assert (damaged.code, "packages-v1.db is damaged" in damaged.err) == (2, True)


def test_what_an_organisation_does_not_list_is_unknown_until_it_is_pruned(estate, fleet, github):
    github.host(app := estate.project("app", "leaf@1.0.1"), "acme/app")
    github.create("acme/secret", hidden=True)
    run("fleet", "scan", "--org", f"{github.url}/acme", "--offline")
    fleet.scan(app)
    result = fleet("LEAF")
    [unknown] = result["unknown"]
    assert (result.code, unknown["repo"], "may not read 1" in unknown["reason"]) == (1, f"{github.url}/acme", True)
    fleet.scan(app, flags=["--prune"])
    assert fleet("LEAF").code == 0

"""The portfolio and search show the present state of every repository, however it came to be known."""

import html
import json
import re
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from codegenie.config import RepoConfig
from codegenie.dashboard import server, watch
from codegenie.dashboard.audit import Auditor
from codegenie.dashboard.overview import Overview
from codegenie.dashboard.page import PageRequest
from codegenie.fleet.packages import open_packages, read_packages
from codegenie.ledger.events import open_ledger
from codegenie.ledger.store import open_store
from codegenie.repo.files import Given
from tests.dashboard.reading import address, cards, rows, standing, text
from tests.support.estate import Estate
from tests.support.forges import VARIABLE
from tests.support.forges.github import GitHub
from tests.support.world import BRANCH, run, trust_one_authority

CVE = "CVE-2021-44906"


@pytest.fixture
def estate(world, registry):
    made = Estate(world, registry)
    world.advise("TWIG", "twig", "1.0.1", aliases=[CVE], severity="CRITICAL", summary="Prototype pollution")
    return made


def scan(estate, *repos, flags=()):
    estate.arguments(*repos)
    return run("fleet", "scan", estate.list, "--offline", *flags)


def fix(estate, project, *flags):
    return run("fix", project.repo, "--advisories", estate.world.advisories, "--no-imports", *flags)


def store(subject, packages, days_ago=0):
    lock = {"lockfileVersion": 3, "packages": {f"node_modules/{n}": {"version": v} for n, v in packages.items()}}
    reading = read_packages(Given({"package-lock.json": json.dumps(lock).encode()}), "c", RepoConfig(), None)
    with open_packages() as stored:
        stored.put(subject, subject, reading, datetime.now(UTC) - timedelta(days=days_ago))


def finding(id="TWIG", package="twig", file="package-lock.json", **fields):
    """As the first release wrote one."""
    place = {"version": "1.0.0", "dev": False, "file": file, "path": ["app", "tool@2.0.0", f"{package}@1.0.0"]}
    flaw = {"id": id, "aliases": [CVE] if id == "TWIG" else [], "severity": "high", "summary": "", "fixed_in": "1.0.1"}
    return {"ecosystem": "npm", "package": package, **place, **flaw, **fields}


def record(subject, fixed=(), remaining=(), report=None, **fields):
    """A run of `fix` in the form of the first release. Gives its page."""
    remaining = [{"reason": "breaks-tests", "detail": "", **each} for each in remaining]
    lists = dict.fromkeys(("blockers", "changes", "warnings", "owners", "evidence", "unchecked"), ())
    report = lists | {"fixed": fixed, "remaining": remaining, "patch": None} | (report or {})
    event = {"outcome": "changed" if fixed else "unchanged", "exit_code": int(bool(remaining)), "dry_run": False}
    event |= {"fixed": len(fixed), "remaining": len(remaining), "left": len(remaining), "proof": "tested"}
    event |= {"commit": "c", "sandbox": "bwrap", "seconds": 0, "task": "vuln-remediation"}
    with open_ledger() as ledger, open_store() as stored:
        event |= {"report": stored.put(json.dumps(report).encode()), "branch": BRANCH if fixed else None}
        return f"/fix/{ledger.append('fix', 'run', subject, event | fields).seq}"


def plotted(page):
    return [int(number) for number in re.findall(r"<title>[-\d :]+: (\d+) finding", page)]


@pytest.mark.slow
@pytest.mark.parametrize("has_advisories", [True, False])
def test_a_finding_stays_until_a_later_read_shows_it_gone(serve, estate, has_advisories):
    site = serve(*(["--advisories", estate.world.advisories] if has_advisories else []))
    app, other = estate.project("app", "leaf", "twig"), estate.project("other", "leaf")
    alone, scanned = estate.project("alone", "twig"), estate.project("scanned", "leaf")

    def now():
        page = site.get("/")[1]
        return [standing(page, each) for each in (app, other, alone, scanned)]

    scan(estate, scanned)
    fix(estate, alone)
    estate.run(app, other, flags=["--dry-run"])
    rest = [("1", "0", False), ("1", "1", False), ("1", "0", False) if has_advisories else ("?", "0", True)]
    assert now() == [("2", "0", False), *rest]
    estate.run(app)
    assert now() == [("2", "2", False), *rest]
    estate.run(app, flags=["--advisory=KIT"])
    estate.run(app, flags=["--advisory=LEAF", "--dry-run"])
    assert now() == [("2", "2", False), *rest]
    assert cards(site.get("/")[1]) == (["5", "3", "2", "0"] if has_advisories else ["4+", "3", "1+", "1"])
    assert "fixed on a branch" in rows(site.get(f"/search?q={CVE}")[1], f'"{address(app)}"')[0][-1]

    alone.git("branch", "-D", BRANCH)
    app.git("merge", "--quiet", BRANCH)
    assert now()[0] == ("2", "2", False)
    scan(estate, app, alone)
    assert now()[::2] == [("0", "0", False) if has_advisories else ("?", "0", True), ("1", "0", False)]
    assert plotted(site.get("/")[1])[-1] == (3 if has_advisories else 2)

    other.commit(estate.locking("leaf@1.0.1"))
    fix(estate, other)
    assert now()[1] == ("0", "0", False)
    scan(estate, app, flags=["--prune"])
    assert address(scanned) not in site.get("/")[1]


@pytest.mark.slow
def test_a_fix_on_another_branch_does_not_make_the_default_one_clean(serve, estate):
    fix(estate, app := estate.project("app", "leaf"))
    app.git("checkout", "--quiet", BRANCH)
    assert fix(estate, app).code == 0
    (new := estate.project("new", "twig@1.0.1")).git("checkout", "--quiet", "-b", "feature")
    new.commit({"README": "More"})
    fix(estate, new)
    page = serve().get("/")[1]
    assert [standing(page, app), standing(page, new)] == [("1", "1", False), ("?", "0", True)]


def test_a_new_advisory_shows_without_a_new_scan(serve, estate):
    store("app", {"bud": "1.0.0"})
    run("advisories", "import", estate.world.advisories)
    site = serve()
    assert standing(site.get("/")[1], "app") == ("0", "0", False)
    assert "any repository may have it" in site.get("/search?q=CVE-2030-1000")[1]
    estate.world.advise("BUD", "bud", "1.0.1", aliases=["CVE-2030-1000"])
    run("advisories", "import", estate.world.advisories)
    assert cards(site.get("/search?q=cve+2030+1000")[1]) == ["1", "0", "0"]


def test_the_first_releases_ledger_gives_a_portfolio_and_a_search(serve):
    leaf = finding("LEAF", "leaf", "web/package-lock.json")
    moved = {"changes": [{"package": "leaf", "from": "0.9.0", "to": "1.0.0", "file": leaf["file"]}]}
    record("/srv/a", [finding()], [leaf], moved)
    record("/srv/b", [finding()], dry_run=True, branch=None)
    record("/srv/c", [], [finding(reason="ignored")], left=0, exit_code=0)
    record("/srv/d", [], [finding(), leaf])
    damaged = {"unchecked": [{"file": leaf["file"], "package": None, "reason": "is no JSON", "unreadable": True}]}
    record("/srv/d", [], [finding()], damaged, exit_code=2, commit="d")
    record("/srv/e", [], [leaf])
    with open_ledger() as ledger:
        failure = {"outcome": "failed", "exit_code": 3, "dry_run": False, "commit": "", "sandbox": "", "seconds": 0}
        ledger.append("fix", "run", "/srv/e", failure | {"task": "vuln-remediation", "reason": "no such host"})
    site = serve()
    expected = [("2", "1", False), ("1", "0", False), ("0", "0", False), ("2+", "0", True), ("1+", "0", True)]
    assert [standing(site.get("/")[1], f"/srv/{name}") for name in "abcde"] == expected
    page = site.get(f"/search?q={CVE}")[1]
    assert [(row[0], row[-1].split()[0]) for row in rows(page, "/packages/")] == [
        ("/srv/d", "open"), ("/srv/a", "fixed"), ("/srv/b", "open"), ("/srv/c", "ignored"),
    ]  # fmt: skip
    assert rows(site.get("/packages/npm/leaf")[1], address("/srv/a"))[0][1:3] == [
        "0.9.0",
        "web/package-lock.json app > tool@2.0.0",
    ]
    run("ledger", "purge")
    assert standing(site.get("/")[1], "/srv/a") == ("2+", "1", True)
    assert "any repository may have it" in site.get(f"/search?q={CVE}")[1]


def test_a_fix_lists_its_pull_requests_and_only_a_ready_one_for_the_default_branch_fixes(serve):
    def pull(number, found, **fields):
        named = [{name: found[name] for name in ("package", "version", "id", "file")}]
        place = {"number": number, "url": f"https://forge.example/{number}", "action": "opened"}
        return (
            place | {"branch": f"b{number}", "base": "main", "title": "T", "draft": False, "findings": named} | fields
        )

    twig, leaf, kit = finding(), finding("LEAF", "leaf"), finding("KIT", "kit")
    pulls = [pull(1, twig), pull(2, leaf), pull(3, kit, draft=True), pull(4, twig, base="release")]
    there = {"fixed": [twig], "remaining": [], "unchecked": [], "blockers": []}
    report = {"pull_requests": pulls, "release_branches": [{"name": "release", "result": there}]}
    path = record("/srv/a", [twig, leaf], [kit], report, pull_request=pulls[0])
    site = serve()
    assert "On release : 1 fixed, 0 left." in text(site.get(path)[1])
    assert [row[0] for row in rows(site.get(path)[1], "forge.example")] == [
        "#1 opened T", "#2 opened T", "#3 opened draft T", "#4 opened T",
    ]  # fmt: skip
    assert [row[-1] for row in rows(site.get(address("/srv/a"))[1], "/packages/")] == [
        "open breaks-tests", "fixed on a branch Its pull request b2", "fixed on a branch Its pull request b1",
    ]  # fmt: skip


@pytest.mark.slow
def test_each_finding_leads_to_the_pull_request_that_a_real_run_opened(serve, estate, tmp_path, monkeypatch):
    project = estate.project("app", "leaf", "kit", **{"lib.js": "require('leaf'); require('kit').open();"})
    with closing(GitHub(tmp_path / "github")) as forge:
        trust_one_authority(tmp_path, monkeypatch)
        monkeypatch.setenv(VARIABLE, forge.token)
        estate.configure(forge.config())
        forge.host(project, "acme/app")
        (row,) = estate.run(project.url, flags=["--open-pr"])["repos"]
    site, pulls = serve(), row["result"]["pull_requests"]
    assert len(pulls) == len(rows(site.get(f"/fix/{row['event']}")[1], "into ")) == 2
    for pull in pulls:
        assert f'href="{pull["url"]}"' in site.get(f"/advisories/{pull['findings'][0]['id']}")[1]
    assert cards(site.get("/")[1]) == ["2", "2", "0", "0"]


def test_a_run_changes_only_what_it_worked_on(serve):
    twig, leaf, site = finding(), finding("LEAF", "leaf", "web/package-lock.json"), serve()
    record("/srv/a", [twig, leaf])
    record("/srv/a", [leaf], [twig | {"reason": "not-selected"}], branch="codegenie/other")
    assert standing(site.get("/")[1], "/srv/a") == ("2", "2", False)
    record("/srv/a", [leaf], [twig | {"reason": "not-selected"}])  # the branch that held both is written anew
    assert standing(site.get("/")[1], "/srv/a") == ("2", "1", False)
    record("/srv/a", excluded=True)
    assert (standing(site.get("/")[1], "/srv/a"), set(plotted(site.get("/")[1]))) == (("2+", "1", True), {2})


def test_a_slow_update_shows_the_state_before_it_and_says_so(monkeypatch):
    def portfolio():
        with open_ledger() as ledger, open_store() as stored:
            return server._PAGES["/"](PageRequest(ledger, stored, {}, Auditor(), kept))

    record("/srv/a", [], [finding()])
    kept, may_end = watch.Watch(), threading.Event()
    assert "being worked out" not in portfolio()
    with open_ledger() as ledger:
        assert kept.latest(ledger)[0] is kept.latest(ledger)[0]
    record("/srv/a")
    with monkeypatch.context() as slow:
        slow.setattr(watch, "_PATIENCE", 0)
        slow.setattr(watch, "Overview", lambda paths: may_end.wait() and Overview(paths))
        page = portfolio()
    assert ("being worked out" in page, cards(page)[0]) == (True, "1")
    may_end.set()
    assert cards(portfolio())[0] == "0"


def test_a_blocked_fix_opens_with_what_is_left_and_where(serve):
    gates = [{"gate": "test", "command": "npm test", "seconds": 1}]
    evidence = [{"file": "web/package-lock.json", "proof": "tested", "untested_because": None, "gates": gates}]
    page = serve().get(record("/srv/a", [], [finding(file="web/package-lock.json")], {"evidence": evidence}))[1]
    assert ("badge good" in page, re.findall(r"<h2[^>]*>(\w+)", page)) == (False, ["Left", "Gates"])
    assert rows(page)[0][2] == "web/package-lock.json app > tool@2.0.0"


def test_repositories_sort_by_risk_and_every_count_leads_to_its_rows(serve, estate):
    for number in range(22):
        store(f"clean-{number:02}", {"leaf": "1.0.1"})
    store("two-high", {"leaf": "1.0.0", "kit": "1.0.0"})
    store("z-critical", {"twig": "1.0.0"})
    scan(estate, "unread")
    site = serve("--advisories", estate.world.advisories)

    def names(query):
        return [row[0] for row in rows(site.get(f"/?{query}")[1], "/repos/")]

    page = site.get("/")[1]
    assert names("")[:4] == ["z-critical", "two-high", "unread", "clean-00"]
    assert "Rows 1 to 20 of 25." in page and len(names("from=20")) == 5
    assert (names("show=unknown"), names("severity=high"), names("name=Z-")) == (
        ["unread"],
        ["two-high"],
        ["z-critical"],
    )
    assert (names("show=open&sort=findings"), site.get("/?show=x")[0]) == (["two-high", "z-critical"], 404)
    counts = re.findall(r'href="(/findings\?[^"]*)">(?:<b[^>]*>)?(\d+)', page)
    assert len(counts) > 8
    assert [len(rows(site.get(html.unescape(link))[1])) for link, _ in counts] == [int(number) for _, number in counts]


def test_search_finds_ids_packages_words_and_repositories_and_names_who_is_unknown(serve, estate):
    store("old", {"twig": "1.0.0", "@scope/quiet": "2.0.0"})
    store("new", {"twig": "1.0.1"})
    scan(estate, "unread")
    site = serve("--advisories", estate.world.advisories)

    def first_cells(path):
        return [row[0] for row in rows(site.get(path)[1])]

    assert first_cells(f"/search?q={CVE.lower()}") == first_cells("/advisories/TWIG") == ["old", "unread"]
    assert (cards(site.get("/advisories/KIT")[1]), first_cells("/advisories/KIT")) == (["0", "0", "1"], ["unread"])
    assert first_cells("/search?q=pollution+PROTO") == [f"TWIG {CVE} critical Prototype pollution", "unread"]
    assert (first_cells("/search?q=quiet")[0], first_cells("/search?q=new")[0]) == ("@scope/quiet", "new")
    assert first_cells("/packages/npm/%40scope%2Fquiet") == ["old", "unread"]
    link = re.search(r'href="(/packages/[^"]*versions[^"]*)', site.get("/search?q=twig%40%3E%3D1.0.1")[1])[1]
    assert [row[:2] for row in rows(site.get(link)[1], "Version")] == [["new", "1.0.1"]]
    assert "is no range" in site.get("/packages/npm/twig?versions=%3E%3E")[1]
    assert "Not all packages are known in 1 repository" in text(site.get("/search?q=absent")[1])
    for odd in ("%00", "%ff", "%22%3E%3Ci+id%3E", "%25", "a" * 5000, "twig%40nonsense"):
        for path in (f"/search?q={odd}", f"/advisories/{odd}", f"/packages/npm/{odd}?versions={odd}", f"/?name={odd}"):
            status, page = site.get(path)
            assert (status, "<i id" in page) == (200, False), path


def test_the_plot_follows_what_each_repository_had_on_each_day(serve, estate):
    store("a", {"leaf": "1.0.0"}, days_ago=30)
    store("b", {"twig": "1.0.0", "kit": "1.0.0"}, days_ago=20)
    store("a", {"leaf": "1.0.1"}, days_ago=10)
    store("b", {"twig": "1.0.0", "kit": "2.0.0"}, days_ago=5)
    site = serve("--advisories", estate.world.advisories)
    assert (plotted(site.get("/")[1]), plotted(site.get("/repos/b")[1])) == ([1, 3, 2, 1, 1], [2, 1, 1])


@pytest.mark.parametrize("damage", ["data = '{'", "data = CAST(x'ff' AS TEXT)", "time = 'soon'", "actor = 'other'"])
def test_a_damaged_event_makes_one_repository_unknown_and_is_told_on_every_page(serve, tmp_path, damage):
    record("/srv/a", [], [finding()])
    record("/srv/a")
    record("/srv/b", [], [finding()])
    with closing(sqlite3.connect(tmp_path / "home/ledger.db")) as db, db:
        db.execute(f"UPDATE events SET {damage} WHERE seq = 2")
    site = serve()
    assert [standing(site.get("/")[1], name) for name in ("/srv/a", "/srv/b")] == [("1+", "0", True), ("1", "0", False)]
    for path in ("/", "/search?q=twig", address("/srv/a"), "/fix/1", "/evals", "/memory", "/spend", "/events"):
        status, page = site.get(path)
        assert (status, "The ledger is broken" in page) == (200, True), path


def test_a_damaged_package_store_is_named_and_the_ledger_still_shows(serve, tmp_path):
    record("/srv/a", [], [finding()])
    (tmp_path / "home/packages-v1.db").write_text("not a database" * 100)
    page = serve().get("/")[1]
    assert ("packages-v1.db is damaged" in page, standing(page, "/srv/a")[0]) == (True, "1")

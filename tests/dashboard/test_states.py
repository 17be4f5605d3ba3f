"""Fleet's summary and every page give a repository the same state, and none is falsely clean or fixed."""

import re

import pytest

from codegenie.ledger.events import open_ledger
from tests.dashboard.reading import address, cards, rows, standing
from tests.support.estate import Estate

BADGE = re.compile(r'<span class="badge [a-z]*">(.*?)</span>')


def in_table(page, link):
    """The state and the counts of fixed, would fix and left, in the row that has this text."""
    row = rows(page, f"{link}>")[0]
    return row[1].split()[0], *row[2:5]


def shown(site, result):
    """What the pages say of each repository, once they are seen to agree with each other and with the JSON."""
    portfolio, fleet = site.get("/")[1], site.get(f"/fleet/{result['run_id']}")[1]
    for row in result["repos"]:
        path = f"/fix/{row['event']}"
        cells = in_table(site.get(address(row["repo"].removesuffix(".git")))[1], f'"{path}"')
        assert cells == in_table(fleet, f'"{path}"')
        assert cells[0] == row["state"] == BADGE.search(site.get(path)[1])[1] == rows(portfolio, f'"{path}"')[0][5]
        assert (cells[0] == "failed") == (row["status"] == "failed")
        yield cells


@pytest.fixture
def estate(world, registry):
    return Estate(world, registry)


@pytest.mark.slow
def test_pages_agree_on_what_failed_and_on_what_is_not_known(serve, estate, tmp_path):
    ignore = {".codegenie/config.toml": '[[ignore]]\nid = "LEAF"\nreason = "Accepted"\n'}
    expected = {
        estate.project("clean", "leaf@1.0.1"): ("clean", "0", "0", "0"),
        estate.project("fixed", "leaf"): ("fixed", "1", "0", "0"),
        estate.bare(estate.project("url", "leaf")): ("dry-run", "0", "1", "0"),
        estate.project("unreadable", **{"package-lock.json": "{"}): ("failed", "0", "0", "?"),
        estate.project("other", **{"Gemfile.lock": "GEM\n"}): ("not-all-checked", "0", "0", "?"),
        estate.project("red", "leaf", **{"test.js": "throw 1;"}): ("fixed", "1", "0", "0"),
        estate.project("stuck", "leaf", **{"test.js": "if (require('leaf').version > '1.0.0') throw 1;"}): (
            "something-left",
            "0",
            "0",
            "1",
        ),
        estate.project("ignoring", "leaf", **ignore): ("ignored", "0", "0", "0"),
        tmp_path / "missing": ("failed", "?", "?", "?"),
    }
    site, result = serve(), estate.run(*expected)
    assert list(shown(site, result)) == list(expected.values())
    assert "package-lock.json" in result["repos"][3]["reason"]
    assert cards(site.get("/")[1]) == ["4+", "2", "2+", "3"]
    assert ">Fixed</h2>" not in site.get(f"/fix/{result['repos'][2]['event']}")[1]


@pytest.mark.slow
def test_a_finding_that_a_filter_leaves_out_is_still_shown_as_left(serve, estate):
    files = estate.locking("leaf")
    for holder in (files["package.json"], files["package-lock.json"]["packages"][""]):
        holder["devDependencies"] = holder.pop("dependencies")
    files["package-lock.json"]["packages"]["node_modules/leaf"]["dev"] = True
    estate.world.advise("LEAF", "leaf", "1.0.1", database_specific={"severity": "LOW"})
    site, project = serve(), estate.project("app", "leaf", **files)
    for flag in ("--severity=high", "--advisory=KIT", "--package=kit", "--production-only", "--skip=leaf"):
        result = estate.run(project, flags=[flag])
        assert list(shown(site, result)) == [("filtered", "0", "0", "1")], flag
        assert [(a["id"], a["not_selected_in"]) for a in result["advisories"]] == [("LEAF", [str(project.repo)])]
    assert "1 left, of which 1 not selected" in estate.run(project, flags=["--skip=leaf"], format="text").out
    (row,) = estate.run(project, flags=["--exclude=package*"])["repos"]
    assert row["state"] == "filtered"
    project.commit({".codegenie/config.toml": 'exclude = ["package*"]'})
    assert estate.run(project)["repos"][0]["state"] == "filtered"


def test_a_repository_that_is_now_passed_over_is_unknown_for_that_reason(serve, estate):
    project = estate.project("app", **{".codegenie/config.toml": "nonsense = 1"})
    estate.run(project)
    project.commit({".codegenie/config.toml": "fleet = false"})
    estate.run(project)
    page = serve().get("/")[1]
    assert (standing(page, project), "it opts out" in page) == (("?", "0", True), True)


def test_an_event_of_the_first_release_is_not_taken_for_clean(serve):
    event = {"outcome": "unchanged", "exit_code": 0, "dry_run": False, "fixed": 0, "remaining": 0, "left": 0}
    event |= {"proof": "tested", "commit": "c", "sandbox": "bwrap", "seconds": 1, "task": "vuln-remediation"}
    cases = [
        ({}, ("clean", "0", "0", "0")),
        ({"exit_code": 1}, ("not-all-checked", "0", "0", "?")),
        ({"exit_code": 2}, ("failed", "0", "0", "?")),
        ({"remaining": 2}, ("filtered", "0", "0", "2")),
        ({"outcome": "changed", "fixed": 3, "dry_run": True}, ("dry-run", "0", "3", "0")),
        ({"outcome": "changed", "task": "distroless-migration"}, ("fixed", "?", "?", "?")),
    ]
    with open_ledger() as ledger:
        for number, (fields, _) in enumerate(cases):
            ledger.append("fix", "run", f"/srv/app-{number}", event | fields)
    site = serve()
    pages = [site.get(address(f"/srv/app-{number}"))[1] for number in range(len(cases))]
    assert [in_table(page, f'"/fix/{seq}"') for seq, page in enumerate(pages, 1)] == [cells for _, cells in cases]
    assert [cards(page)[0] for page in pages] == ["?", "?", "?", "2+", "3+", "?"]

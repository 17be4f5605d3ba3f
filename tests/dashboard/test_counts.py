"""A count agrees with the rows behind it, and what is not known never reads as zero."""

import html
import re
from contextlib import closing
from datetime import UTC, datetime

import pytest

from codegenie.advisories.exploits import Exploits
from codegenie.config import RepoConfig
from codegenie.dashboard.page import _lines
from codegenie.fleet.packages import open_packages, read_packages
from codegenie.repo.files import Given
from tests.dashboard.browser import Browser
from tests.dashboard.reading import cards, rows, standing, text
from tests.dashboard.test_portfolio import CVE, finding, record, store


@pytest.fixture
def start(serve, world):
    world.advise("TWIG", "twig", "1.0.1", aliases=[CVE])
    return lambda: serve("--advisories", world.advisories)


def links(page, pattern):
    return [(html.unescape(link), int(number)) for link, number in re.findall(pattern, page)]


def test_nothing_is_clean_while_an_advisory_cannot_be_read(start, world):
    store("app", {"bud": "1.0.0"})
    (world.advisories / "BUD.json").write_text('{"id": "BUD", "affected": [')
    page = start().get("/")[1]
    assert (standing(page, "app"), cards(page)[0]) == (("?", "0", True), "?")


def test_totals_are_unknown_while_the_package_store_cannot_be_read(start, tmp_path):
    record("/srv/a")
    (tmp_path / "home/packages-v1.db").write_text("not a database" * 100)
    assert cards(start().get("/")[1]) == ["?", "0", "?", "0+"]


def test_an_organisation_that_was_not_listed_counts_as_not_checked(start):
    store("app", {"twig": "1.0.1"})
    with open_packages() as stored:
        stored.note_unlisted({"acme": "the forge answered 500"})
    site = start()
    assert [cards(site.get(path)[1])[-1] for path in (f"/advisories/{CVE}", "/packages/npm/twig")] == ["?", "?"]


def test_a_package_has_unknown_findings_where_there_are_no_advisories(serve):
    store("app", {"twig": "1.0.0"})
    site = serve()
    assert cards(site.get("/packages/npm/twig")[1])[:2] == ["1", "?"]
    assert rows(site.get("/search?q=twig")[1])[0] == ["twig", "npm", "1", "?", "?"]


def test_what_is_exploited_is_unknown_without_the_feed_and_follows_it_in_reports_too(start):
    store("app", {"twig": "1.0.0"})
    record("/srv/a", [], [finding()])
    site, paths = start(), ("/?show=exploited", "/findings?show=exploited")
    assert all("Which findings are exploited is not known" in site.get(path)[1] for path in paths)
    with closing(Exploits()) as exploits:
        exploits.replace("KEV", "2026-01-02", {CVE: None})
    pages = [site.get(path)[1] for path in paths]
    assert [(len(rows(page, "/repos/")), "is not known" in page) for page in pages] == [(2, False), (2, False)]
    assert "1 KEV entries, dated 2026-01-02" in pages[0]


def test_a_repository_that_ignores_its_findings_is_not_clean(start):
    record("/srv/a", [], [finding(reason="ignored")], left=0, exit_code=0)
    record("/srv/b")
    assert [row[0] for row in rows(start().get("/?show=clean")[1], "/repos/")] == ["/srv/b"]


def test_a_versions_count_leads_to_that_version_alone(start):
    store("a", {"twig": "1.0.0"})
    store("b", {"twig": "1.0.0-beta.1"})
    site = start()
    counts = links(site.get("/packages/npm/twig")[1], r'href="([^"]*)">[\w.-]+ \((\d+)\)')
    assert [(number, len(rows(site.get(link)[1], "Version"))) for link, number in counts] == [(1, 1), (1, 1)]


@pytest.mark.parametrize("aliases", [[], ["TWIG"]])
def test_an_advisory_under_two_ids_is_counted_as_its_links_list_it(start, aliases):
    record("/srv/a", [], [finding(aliases=["OLD"])])
    record("/srv/b", [], [finding("OLD", aliases=aliases)])
    site = start()
    for path in ("/", "/packages/npm/twig"):
        page = site.get(path)[1]
        counts = links(page, r'href="(/(?:findings\?advisory=|advisories/)[^"]*)">(\d+)<')
        assert [len(rows(site.get(link)[1], "/packages/")) for link, _ in counts] == [number for _, number in counts]
        assert len(counts) == (2 if aliases else 4)


def test_a_package_is_found_in_any_spelling_and_an_advisory_by_any_id(start, world):
    world.advise("GSD-2030-7", "bud", "1.0.1")
    store("web", {"JSONStream": "1.0.0"})
    reading = read_packages(Given({"requirements.txt": b"flask-cors==3.0.0\n"}), "c", RepoConfig(), None)
    with open_packages() as stored:
        stored.put("api", "api", reading, datetime.now(UTC))
    site = start()
    assert cards(site.get("/packages/PyPI/Flask_Cors")[1])[0] == "1"
    assert rows(site.get("/search?q=jsonstream%40%3C2")[1])[0][0] == "JSONStream: who has <2"
    assert "In bud (npm)" in text(site.get("/search?q=gsd-2030-7")[1])


@pytest.mark.parametrize("separator", ["\u2028", "\u2029", "\r"])
def test_added_code_cannot_pass_for_removed_code(separator):
    """JavaScript ends a comment at these characters, and git does not end a line there."""
    assert list(_lines(f"+// note{separator}-run()\n", True)) == [("added", "+// note\ufffd-run()")]


def test_an_escape_sequence_hides_no_code_in_a_diff():
    assert list(_lines("+/*\x1b]*/run()/*\x07*/\n", True)) == [("added", "+/*\ufffd]*/run()/*\ufffd*/")]


@pytest.mark.slow
def test_a_long_name_or_version_does_not_widen_a_page(start, world, tmp_path):
    name = "x" * 214
    world.advise("LONG", name, "2.0.0")
    store("app", {name: "1.0.0-" + "y" * 200})
    site = start()
    with closing(Browser(tmp_path / "browser")) as browser:
        browser.open(site.address.geturl())
        widths = {}
        browser.resize(1000)
        for path in ("/", "/findings", f"/packages/npm/{name}"):
            browser.open(site.url + path)
            widths[path[:9]] = browser.value("document.documentElement.scrollWidth")
    assert set(widths.values()) == {1000}, widths


def test_a_fix_is_spent_once_its_finding_has_gone_and_come_back(start):
    store("app", {"twig": "1.0.0"})
    record("app", [finding()])
    site = start()
    assert standing(site.get("/")[1], "app") == ("1", "1", False)
    store("app", {"twig": "1.0.1"})
    store("app", {"twig": "1.0.0"})
    record("app", [], [finding(reason="not-selected")])
    assert standing(site.get("/")[1], "app") == ("1", "0", False)
    record("app", [finding()])
    assert standing(site.get("/")[1], "app") == ("1", "1", False)


def test_a_dry_run_fixes_nothing_on_a_release_branch(start):
    there = {"fixed": [finding()], "remaining": [], "unchecked": [], "blockers": []}
    path = record("/srv/a", report={"release_branches": [{"name": "v1", "result": there}]}, dry_run=True)
    assert "On v1 : 1 would be fixed, 0 left." in text(start().get(path)[1])

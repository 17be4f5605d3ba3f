"""The real server, asked directly and in headless Chromium."""

import html
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from itertools import product
from urllib.parse import urlsplit

import pytest

from codegenie.dashboard import server
from codegenie.dashboard.audit import Auditor
from codegenie.dashboard.page import PageRequest
from codegenie.dashboard.watch import Watch
from codegenie.ledger import spend
from codegenie.ledger.events import open_ledger
from codegenie.ledger.store import open_store
from codegenie.tasks.record import Summary
from tests.dashboard.browser import Browser
from tests.dashboard.reading import rows
from tests.support.benches import Bench
from tests.support.estate import Estate
from tests.support.lessons import make_live, written
from tests.support.world import run

SECTIONS = ("/", "/findings", "/evals", "/memory", "/spend", "/events")
MARKUP = "<script>document.title='ran'</script><img src=x><i id=own>"
SECRET = "ghp_" + "a1B2" * 9


def test_with_nothing_to_show_it_says_what_to_run_and_answers_only_reads_from_this_machine(serve, tmp_path):
    site = serve()
    assert all("<code>codegenie " in site.get(path)[1] for path in SECTIONS)
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "evil.example@localhost", ""):
        assert site.get("/", Host=host)[0] == 403
    assert (site.get("/", Host="localhost:9")[0], site.get("/", "POST")[0]) == (200, 405)
    missing = ("/../etc/passwd", "/fix/1", "/fix/" + "9" * 30, "/evals/%ff", "/evals/a/b", "/memory/%00", "/fleet/a")
    assert {site.get(path)[0] for path in missing} == {404}
    assert site.get("/events?before=x%27")[0] == site.get("/memory?state=%27&before=-1")[0] == 200
    assert not (tmp_path / "home").exists()
    taken = run("dashboard", "--port", urlsplit(site.url).port)
    assert (taken.code, "--port" in taken.err) == (3, True)


@pytest.mark.slow
def test_every_page_shows_its_evidence_and_keeps_text_as_text(serve, world, registry, tmp_path):
    estate, bench = Estate(world, registry), Bench(tmp_path, cases=2)
    world.advise("LEAF", "leaf", "1.0.1", summary=MARKUP)
    (recipe,) = make_live(written(moves=[{"old": "kit#safeRead", "new": "kit#read"}]))
    code = f"// {MARKUP} {SECRET}\nmodule.exports = require('kit').safeRead();\n"
    estate.run(estate.project("<i id=own>", "leaf", "kit", **{"lib.js": code}), tmp_path / "missing")
    evaluated = bench.run(f'echo "{MARKUP}" >&2; seq -f "line %g" 4000; cp question answer')["run_id"]
    with open_ledger() as ledger:
        caps = spend.Caps(*[10**10] * 3)
        spend.reserve(ledger, spend.Payer("run", "session", MARKUP, "a/b"), 1_500_000_000, caps, datetime.now(UTC))
    head, site = run("ledger", "head").out, serve()
    pages = site.crawl()
    fix = next(path for path, page in pages.items() if "Gates of" in page)
    expected = {
        "/": ["Open findings over time", "not wholly known", MARKUP],
        fix: ["npm test", "+module.exports = require('kit').read();", MARKUP, f"/memory/{recipe}"],
        "/evals": ["<circle", "0.224"],
        f"/evals/{evaluated}/c1": ["+c1", MARKUP, "line 1<", "1,000 lines left out", "line 4000<"],
        f"/memory/{recipe}": ["kit#safeRead", "it passed"],
        "/spend": ["$1.50", "$25.00", MARKUP],
        "/events": ["intact", "never been started"],
    }
    assert [(path, t) for path, texts in expected.items() for t in texts if t not in html.unescape(pages[path])] == []
    assert not [path for path, page in pages.items() if re.search(f"<script|<img|<i id|{SECRET}", page)]
    assert run("ledger", "head").out == head

    with closing(Browser(tmp_path / "browser")) as browser:
        browser.open(site.address.geturl())
        browser.value("document.querySelector('nav input').value = 'LEAF'")
        browser.click("nav button")
        assert "Who has it" in browser.value("document.body.innerText")
        one_of_each = {re.sub(r"(?<=\w)/[^/]+", "/*", path.partition("?")[0]): path for path in sorted(pages)}
        del one_of_each["/style.css"]
        for width, path in product((390, 1000), [*one_of_each.values(), fix]):
            browser.resize(width)
            browser.open(site.url + path)
            assert browser.value("document.documentElement.scrollWidth") == width, path
            assert browser.value("document.title.endsWith('· codegenie') && !document.querySelector('#own')"), path
            assert browser.complaints() == []

    run("ledger", "purge")
    assert "not in this machine's store" in site.crawl()[fix]
    with closing(sqlite3.connect(tmp_path / "home/ledger.db")) as db, db:
        db.execute("UPDATE events SET actor = 'user:other' WHERE seq = 2")
    assert ">broken<" in site.get("/events")[1]


def test_spend_lists_every_run_however_many_calls_the_later_ones_made(serve):
    with open_ledger() as ledger, ledger.transaction():
        for name in [*(f"run-{number}" for number in range(60)), *["run-3", "busy"] * 150]:
            ledger.append(spend.RESERVED, name, "a call", {"model": "a/b"})
    site = serve()
    first = site.get("/spend")[1]
    second = site.get(re.search(r'"(/spend\?before=\d+)"', first)[1])[1]
    listed = [row[0] for page in (first, second) for row in rows(page, "a call<")]
    assert listed == ["busy", "run-3", *(f"run-{number}" for number in reversed(range(60)) if number != 3)]


def test_a_pages_work_does_not_grow_with_the_ledger():
    def steps():
        count = [0]
        watch.latest(ledger)
        db.set_progress_handler(lambda: count.append(0), 10)
        for path in SECTIONS:
            server._PAGES[path](PageRequest(ledger, store, {}, auditor, watch))
        db.set_progress_handler(None, 0)
        return len(count)

    summary = Summary(outcome="unchanged", exit_code=0, dry_run=False, commit="c", sandbox="bwrap", seconds=1, task="t")
    auditor, watch, taken = Auditor(), Watch(), []
    with open_ledger() as ledger, open_store() as store, ledger.reading() as db:
        for number in (1000, 9000):
            with ledger.transaction():
                for at in range(number):
                    ledger.append("fix", "run", f"repo-{at % 100}", summary)
                    ledger.append(spend.RESERVED, f"run-{at % 60}", "a call", {"model": "a/b"})
            taken.append(steps())
    assert taken[1] <= 1.1 * taken[0]

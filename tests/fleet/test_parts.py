"""Limits of size, where a token may go, and what closed pull requests do to a recipe."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from codegenie.advisories.records import Severity
from codegenie.config import ForgeSettings
from codegenie.fleet import payloads, results
from codegenie.fleet.job import JobResult
from codegenie.forges import body, hosts
from codegenie.ledger import reviews
from codegenie.ledger.memory import open_memory
from codegenie.ledger.store import open_store
from codegenie.scan.findings import Finding, Remaining
from codegenie.tasks.report import Owned
from codegenie.tasks.vuln.report import Report
from tests.support.lessons import make_live, written


def finding(number, summary=""):
    return Finding("npm", f"p{number}", "1.0.0", f"A-{number}", (), Severity.HIGH, False, "lock", summary, (), None)


def test_a_long_description_keeps_each_section_and_mentions_nobody():
    log = "It failed:\n## Owners\n```\n<!-- codegenie {} -->\n" + "a line\n" * 50
    report = Report(
        commit="c" * 40,
        sandbox="bwrap",
        owners=[Owned("lock", ("@acme/team",))],
        fixed=[finding(number, "Ask @everyone, fixes #1") for number in range(2000)],
        remaining=[Remaining.of(finding(number), "breaks-tests", log) for number in range(2000, 2500)],
    )
    text = body.body("vuln-remediation", report, "t" * 40)
    assert (len(text) <= 65536, text.count("\n````\n") % 2) == (True, 0)
    assert all(part in text for part in ("## Fixed", "## Left", "acme/team", "does not fit"))
    assert "@" not in text and text.count("&#64;") == text.count("&#64;&#8203;")
    assert set(body.marker_in(text.replace("\n", "\r\n")).keys.split()) == report.keys()


def test_a_result_keeps_the_field_names_that_other_releases_read():
    result = payloads.unpack('{"status": "done", "heard": {"warnings": ["a"]}}', JobResult)
    assert result.feedback.warnings == ["a"]
    assert '"heard":{"reviews":[],"examples":[],"warnings":["a"]}' in payloads.pack_result(result)


def test_a_result_of_any_size_fits_temporal_with_its_findings():
    noise = random.Random(1).randbytes
    report = {"remaining": [{"id": n, "detail": noise(5000).hex()} for n in range(500)], "warnings": []}
    packed = payloads.pack_result(JobResult("done", report=report, patch=noise(2_000_000).hex()))
    done = payloads.unpack(packed, JobResult)
    assert (len(packed) <= payloads.MOST_BYTES, done.status, len(done.report["remaining"])) == (True, "done", 500)
    assert "were cut" in done.report["warnings"][0]


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("https://git.example/forge/o/r.git", ("https://git.example/forge/api/v1", "o/r")),
        ("ssh://git@git.example:2222/o/r.git", ("https://git.example/forge/api/v1", "o/r")),
        ("git@github.com:o/r.git", ("https://api.github.com", "o/r")),
        ("https://GitHub.com/o/r/", ("https://api.github.com", "o/r")),
        ("http://github.com/o/r", None),
        ("https://github.com.example/o/r", None),
        ("https://git.example/forge/../r", None),
        ("https://git.example/other/o/r", None),
    ],
)
def test_a_url_is_on_a_forge_only_where_the_config_says(url, place):
    found = hosts.locate(url, [ForgeSettings("forgejo", "https://git.example/forge/")])
    assert (found and (found[0].api, found[1])) == place


@pytest.mark.parametrize("has_ignores", [False, True])
def test_a_result_that_rests_on_an_ignore_ends_with_the_day(has_ignores):
    evening = datetime(2026, 1, 1, 23, tzinfo=UTC)
    result = results.StoredResult("done", None, 0, "c", "b", evening, None, None, 1, has_ignores=has_ignores)
    with open_store() as store:
        stands = [result.stands(store, evening + timedelta(hours=hours)) for hours in (0.5, 2, 25)]
    assert stands == [True, not has_ignores, False]


def test_a_recipe_whose_pull_requests_are_mostly_closed_is_retired():
    (id,) = make_live(written(moves=[{"old": "kit#a", "new": "kit#b"}]))
    endings = [("a", "closed"), ("a", "closed"), ("b", "merged"), ("c", "closed"), ("d", "open"), ("d", "closed")]
    with open_memory() as memory:
        retired = [
            reviews.record(memory, repo, reviews.Review(f"{repo}/{n}", state, "head", (id, "unknown")))
            for n, (repo, state) in enumerate(endings)
        ]
        assert (retired, memory.get(id).state) == ([[]] * 5 + [[id]], "retired")


@pytest.mark.parametrize("lost", ["", body._END, f"{body._FOOTER}\n\n{body._END}"])
def test_a_persons_note_outlives_an_update_whatever_they_deleted(lost):
    text = body.body("vuln-remediation", Report(commit="c", sandbox="bwrap", commits=["A"]), "t")
    updated = body.updated(text.replace(lost, "") + "\nMine", text)
    assert (updated.startswith(text), updated.endswith("\nMine")) == (True, True)

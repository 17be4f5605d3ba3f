"""A job's result: what Temporal carries of it, and how it is stored."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from codegenie.advisories.records import Severity
from codegenie.config import FixSettings
from codegenie.fleet import payloads, results
from codegenie.fleet.job import Job, JobResult
from codegenie.ledger.episodes import Episode
from codegenie.ledger.memory import open_memory
from codegenie.ledger.store import open_store
from codegenie.scan.findings import Finding
from codegenie.tasks.options import Options
from tests.support.lessons import make_live, written


def finding(number, summary=""):
    return Finding("npm", f"p{number}", "1.0.0", f"A-{number}", (), Severity.HIGH, False, "lock", summary, (), None)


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


@pytest.mark.parametrize("has_ignores", [False, True])
def test_a_result_that_rests_on_an_ignore_ends_with_the_day(has_ignores):
    evening = datetime(2026, 1, 1, 23, tzinfo=UTC)
    result = results.StoredResult("done", None, 0, "c", "b", evening, None, None, 1, has_ignores=has_ignores)
    with open_store() as store:
        stands = [result.stands(store, evening + timedelta(hours=hours)) for hours in (0.5, 2, 25)]
    assert stands == [True, not has_ignores, False]


def test_the_user_is_told_when_a_result_retires_a_recipe():
    (id,) = make_live(written(moves=[{"old": "kit#a", "new": "kit#b"}]))
    options = Options(task="vuln-remediation")
    job = Job(run="run", repo="app", is_url=True, options=options, settings=FixSettings(), live_set="")
    harms = [("npm/kit", Episode(project, "1.0.0", "2.0.0", False, harmed=(id,))) for project in "abc"]
    with open_memory() as memory, open_store() as store:
        _, notes = results.keep(memory, store, job, "app", JobResult("done", episodes=harms))
        assert memory.get(id).state == "retired"
    assert notes == [f"The recipe {id} has done harm again, and is now retired."]

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from codegenie.ledger.chain import first_break
from codegenie.ledger.events import Event, actor, ledger_path, open_ledger

LOOSEN = "CREATE TABLE loose AS SELECT * FROM events; DROP TABLE events; ALTER TABLE loose RENAME TO events;"


def tamper(script):
    with closing(sqlite3.connect(ledger_path())) as db:
        db.executescript(script)


def test_any_value_in_any_column_is_a_break_and_can_still_be_shown(five, command):
    with five.reading() as db:
        db.executescript(f"PRAGMA synchronous = OFF; {LOOSEN}")
        for column in Event._fields:
            for value in ("'x'", "7.5", "NULL", "CAST(x'ff' AS TEXT)", f"CAST({column} AS BLOB)", f"{column} || x'00'"):
                db.execute("BEGIN")
                db.execute(f"UPDATE events SET {column} = {value} WHERE seq = 3")
                # Later releases of SQLite take a number followed by a NUL for that number, so nothing is edited.
                kind = db.execute(f"SELECT DISTINCT typeof({column}) FROM events").fetchall()
                unedited = value.endswith("|| x'00'") and [row[0] for row in kind] == ["integer"]
                assert bool(first_break(five)) != unedited, (column, value)
                db.execute("ROLLBACK")
    assert first_break(five) is None
    tamper("UPDATE events SET seq = NULL, data = CAST(x'ff' AS TEXT), actor = NULL WHERE seq = 3")
    assert (command("show")["total"], command("show", format="text").code) == (5, 0)


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("UPDATE events SET data = '{}' WHERE seq = 5", "event 5 has been edited"),
        ("DELETE FROM events WHERE seq = 1", "event 1 has been deleted"),
        ("DELETE FROM events WHERE seq = 4; UPDATE events SET seq = 4 WHERE seq = 5", "event 4"),
        ("UPDATE events SET seq = -seq WHERE seq < 3; UPDATE events SET seq = seq + 3 WHERE seq < 0", "event 1"),
        ("ALTER TABLE events ADD COLUMN more", "altered"),
        ("DROP TABLE events", "removed"),
        (
            "DROP INDEX events_by_run; CREATE INDEX events_by_run ON events (run, kind) WHERE seq != 2;"
            "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, 'WHERE seq != 2', '')",
            "index events_by_run",
        ),
    ],
)
def test_verify_names_the_break_and_no_head_is_given(five, command, script, problem):
    tamper(script)
    result = command("verify")
    assert (result.code, result["intact"], command("head").code) == (1, False, 1)
    assert problem in result["problem"]


def test_a_saved_head_shows_truncation_and_rewriting_and_allows_growth(five, command, tmp_path):
    heads = [command("head", format=form).out for form in ("text", "json")]
    for number, text in enumerate(list(heads)):
        heads.append(tmp_path / f"head-{number}")
        heads[-1].write_text(text, encoding=("utf-16", "utf-8-sig")[number])  # as Windows shells redirect output
    five.append("note", "", "", {})
    assert {command("verify", "--head", head).code for head in heads} == {0}
    tamper("DELETE FROM events WHERE seq > 4")
    assert command("verify").code == 0
    assert all("cut short" in command("verify", "--head", head)["problem"] for head in heads)
    five.append("note", "", "", {})
    assert "rewritten" in command("verify", "--head", heads[0])["problem"]


def test_what_is_not_a_head_is_refused(command, tmp_path):
    (tmp_path / "empty").touch()
    for given in ("", "5:abc", "x" * 5000, '{"error": "broken"}', tmp_path, tmp_path / "empty", tmp_path / "absent"):
        assert command("verify", "--head", given).code == 2


def test_show_filters_and_bounds(five, command):
    def numbers(*flags):
        return [event["data"]["number"] for event in command("show", *flags)["events"]]

    assert (numbers("--limit", 2), numbers("--kind", "note"), numbers("--run", "run-2")) == ([4, 5], [1, 3, 5], [2])
    five.append("note", "", "s" * 9999, {str(number): "a\n" * 99 for number in range(99)})
    shown = command("show", "--limit", 1, format="text").out
    assert (len(shown) < 600, shown.count("\n")) == (True, 3)


def test_a_ledger_of_version_1_opens_verifies_and_grows(command):
    ledger_path().parent.mkdir()
    tamper(Path(__file__).with_name("version1.sql").read_text(encoding="utf-8"))
    with open_ledger() as ledger:
        assert [event.actor for event in ledger.about("fix", "/srv/my répo")] == ["user:zoë"]
        ledger.append("note", "", "", {})
    assert command("verify")["head"]["seq"] == 3
    result = command("import", Path(__file__).with_name("version1.jsonl"))
    assert (result["added"], result["known"]) == (0, 2)


def test_the_actor_is_the_ci_job_or_else_the_user():
    jobs = {
        "github:b/7/2/t": "GITHUB_ACTIONS=true GITHUB_REPOSITORY=b GITHUB_RUN_ID=7 GITHUB_RUN_ATTEMPT=2 GITHUB_JOB=t",
        "gitlab:a/b/7": "GITLAB_CI=true CI_PROJECT_PATH=a/b CI_JOB_ID=7",
        "buildkite:b/7/j": "BUILDKITE=true BUILDKITE_PIPELINE_SLUG=b BUILDKITE_BUILD_NUMBER=7 BUILDKITE_JOB_ID=j",
        "circleci:?/b/7": "CIRCLECI=true CIRCLE_PROJECT_REPONAME=b CIRCLE_BUILD_NUM=7",
        "azure:b/7/j": "TF_BUILD=True SYSTEM_TEAMPROJECT=b BUILD_BUILDID=7 SYSTEM_JOBID=j",
        "jenkins:b/7": "BUILD_TAG=jenkins-b-7 JOB_NAME=b BUILD_NUMBER=7",
    }
    for job, variables in jobs.items():
        assert actor(dict(pair.split("=") for pair in variables.split())) == f"ci:{job}"
    assert actor({"GITHUB_ACTIONS": "false", "JENKINS_URL": "http://ci.test"}).startswith("user:")

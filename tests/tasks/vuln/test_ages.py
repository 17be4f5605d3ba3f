"""A release is taken only once it is known to be old enough, by every limit that applies."""

from datetime import UTC, datetime, timedelta

import pytest

from codegenie.advisories.index import Index
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import AgeLimit
from codegenie.tasks.vuln.cooldown import Cooldown

NOW = datetime.now(UTC)
FIVE_DAYS_AGO = (NOW - timedelta(days=5)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_an_undated_release_ages_from_the_run_that_first_saw_it():
    def objection(days_later):
        now = NOW + timedelta(days=days_later)
        return Cooldown([AgeLimit(now - timedelta(days=3), "it")], Index(None), "npm", now).objection(
            Pin("a", "1.0.0"), None
        )

    assert [bool(objection(days)) for days in (0, 2, 3)] == [True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["npm", "pip"])
def test_a_release_with_no_upload_time_needs_other_evidence_of_its_age(open_manager, name):
    manager = open_manager(name)
    names = ("named", "fresh", "guessed")
    for package in (*names, "needed"):
        manager.publish(f"{package}@1.0.0", date=None)
    manager.project(dict.fromkeys(names, "^1.0.0"))
    manager.publish("needed@1.0.1", date=None)
    manager.publish("named@1.0.1", {"needed": "^1.0.0"}, date=None)
    manager.publish("fresh@1.0.1", date=None)
    manager.publish("guessed@1.0.2", date=None)
    manager.advise("named", "named", "1.0.1")
    manager.advise("fresh", "fresh", "1.0.1", modified=NOW.isoformat())
    manager.advise("guessed", "guessed", "1.0.1")
    result = manager.world.fix("--dry-run")
    assert {change[:3] for change in result.changes} == {("named", "1.0.0", "1.0.1"), ("needed", None, "1.0.0")}
    assert result.reasons == {"fresh": "too-new", "guessed": "too-new"}
    assert "--cooldown-days 0" in result["remaining"][0]["detail"]
    assert manager.world.fix("--dry-run", "--cooldown-days=0").reasons == {}
    assert len(manager.world.fix("--dry-run", "--cooldown-days=0", "--as-of=2023-01-01").reasons) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("npm", ".npmrc", "min-release-age=7\nmin-release-age-exclude[]=our*\nmin-release-age-exclude[]=x\n"),
        ("npm", "../npmrc", "min-release-age=7\nmin-release-age-exclude=ours\n"),
        ("pnpm-10", "pnpm-workspace.yaml", "minimumReleaseAge: 10080\nminimumReleaseAgeExclude: [ours@1.0.1]\n"),
        ("pnpm-10", "../npmrc", "minimum-release-age=10080\nminimum-release-age-exclude[]=ours\n"),
        ("yarn-4", "../user/.yarnrc.yml", "npmMinimalAgeGate: 1w\nnpmPreapprovedPackages: ['ours@^1']\n"),
    ],
)
def test_the_managers_own_limit_is_honoured(open_manager, monkeypatch, name, file, text):
    manager = open_manager(name)
    for package in ("leaf", "ours"):
        manager.publish(f"{package}@1.0.0")
    manager.project({"leaf": "^1.0.0", "ours": "^1.0.0"})
    for package in ("leaf", "ours"):
        manager.publish(f"{package}@1.0.1", date=FIVE_DAYS_AGO)
        manager.advise(package, package, "1.0.1")
    settings = manager.world.repo / file
    manager.world.commit({file: (settings.read_text() if settings.exists() else "") + text})
    monkeypatch.setenv("HOME", str(manager.world.root / "user"))
    result = manager.world.fix("--cooldown-days=0")
    assert (result.changes, result.reasons) == ({("ours", "1.0.0", "1.0.1", "lock")}, {"leaf": "too-new"}), result.out
    assert settings.name in result["remaining"][0]["detail"]

"""Ignores, exclusions and thresholds."""

from datetime import UTC, datetime, timedelta

import pytest

from codegenie.advisories.records import Severity
from codegenie.config import Ignore
from codegenie.repo.files import Folder
from codegenie.scan.findings import Finding
from codegenie.scan.ignores import Ignores

pytestmark = pytest.mark.usefixtures("app")

VULN, OVERRIDE = "[[IgnoredVulns]]\n", "[[PackageOverrides]]\n"


def ids(findings):
    return "".join(sorted(finding["id"] for finding in findings))


def test_findings_below_the_threshold_are_listed_and_do_not_count(world):
    result = world.scan("--fail-on", "critical")
    assert (result.code, ids(result["findings"]), result["fail_on"]) == (0, "AB", "critical")
    result = world.scan("--fail-on", "HIGH", format="text")
    assert result.code == 1
    assert "does not count 1 finding below --fail-on high" in result.out


def test_unknown_severity_and_what_was_not_checked_pass_every_threshold(world):
    world.write({"Gemfile.lock": ""})
    assert world.scan("--fail-on", "critical").code == 1
    world.advise("C", "leaf", severity=None)
    assert world.scan("--fail-on", "critical", "--exclude", "Gemfile.lock").code == 1


def test_production_only_says_what_it_left_out_and_never_hides_malware(world):
    world.advise("A", "leaf", "1.0.0")
    result = world.scan("--production-only", format="text")
    assert (result.code, "left out 1 dev finding" in result.out) == (0, True)
    world.advise("GHSA-1", "@s/Tool", severity="LOW", aliases=["MAL-1"])
    result = world.scan("--production-only", "--fail-on", "critical")
    assert (result.code, ids(result["findings"]), result["dev_left_out"]) == (1, "GHSA-1", 1)


def test_exclude_flags_add_to_the_setting_and_outrank_it(world):
    world.write({f"{folder}/package-lock.json": "broken" for folder in "abc"})
    world.write({".codegenie/config.toml": 'exclude = ["a/", "!b/package-lock.json"]'})
    result = world.scan("--exclude", "b/*", "--exclude", "c/")
    assert (result["lockfiles"], result["unchecked"]) == (["package-lock.json"], [])


def test_osv_scanner_ignores(world, app):
    cases = [
        (VULN + 'id = "CVE-1"', "A", ""),
        (
            VULN + f'ID = "A"\nIgnoreUntil = 2999-01-01\n{VULN}id = "B"\nignoreUntil = {datetime.now(UTC).date()}',
            "A",
            "B",
        ),
        (VULN + f'id = "A"\nignoreUntil = 2020-01-01T10:00:00\n{VULN}id = "A"', "", "A"),
        (VULN + f'id = "A"\nignoreUntil = {(datetime.now(UTC) + timedelta(hours=3)).isoformat()}', "A", ""),
        (VULN + 'id = "A"\nignoreUntil = 0001-01-01T00:00:00Z', "A", ""),
        (OVERRIDE + 'name = "leaf"\nversion = "1.0.0"\necosystem = "npm"\nignore = true', "A", ""),
        (OVERRIDE + f'version = "1.0.1"\nignore = true\n{OVERRIDE}ecosystem = "PyPI"\nignore = true', "", ""),
        (OVERRIDE + f'group = "dev"\nvulnerability.ignore = true\n{OVERRIDE}license.ignore = true', "B", ""),
        (OVERRIDE + 'name = "@s/.*"\nnameIsRegex = true\nignore = true\neffectiveUntil = 2020-01-01', "", "B"),
    ]
    for number, (config, _, _) in enumerate(cases):
        world.write({f"{number}/{name}": content for name, content in (app | {"osv-scanner.toml": config}).items()})
    result = world.scan()
    assert result["unchecked"] == []
    for number, (config, ignored, expired) in enumerate(cases):
        own = [
            ids(f for f in result[key] if f["file"].startswith(f"{number}/"))
            for key in ("ignored", "expired", "findings")
        ]
        assert own == [ignored, expired, "AB".replace(ignored, "")], config
        assert (f"{number}/osv-scanner.toml: the ignore of" in result.err) == bool(expired), config


def test_osv_scanner_toml_covers_only_its_own_folder(world, app):
    world.write({f"sub/{name}": content for name, content in app.items()})
    world.write({"osv-scanner.toml": VULN + 'id = "A"\nreason = "top"', "sub/osv-scanner.toml": VULN + 'id = "B"'})
    assert [(f["file"], f["id"], f["detail"]) for f in world.scan()["ignored"]] == [
        ("package-lock.json", "A", "top"),
        ("sub/package-lock.json", "B", "Ignored in sub/osv-scanner.toml, which gives no reason."),
    ]


def test_a_malformed_osv_scanner_toml_is_named_and_ignores_nothing(world, app):
    good = VULN + 'id = "A"\n'
    configs = [
        good + "[",
        good + "ignoreUntill = 2020-01-01",
        good + 'ignoreUntil = "soon"',
        good + OVERRIDE + 'name = "("\nnameIsRegex = true\nignore = true',
        good + (OVERRIDE + 'version = "9"\nignore = true\n') * 501,
        b"\xff",
    ]
    for number, config in enumerate(configs):
        world.write({f"{number}/{name}": content for name, content in (app | {"osv-scanner.toml": config}).items()})
    (world.root / "outside.toml").write_text(good)
    (world.repo / "osv-scanner.toml").symlink_to(world.root / "outside.toml")
    result = world.scan()
    assert (result.code, len(result["findings"]), result.err) == (2, 2 * (len(configs) + 1), "")
    assert [entry["file"] for entry in result["unchecked"]] == [
        f"{folder}osv-scanner.toml" for folder in ("", *(f"{number}/" for number in range(len(configs))))
    ]


@pytest.mark.parametrize(("ecosystem", "covered"), [("PyPI", True), ("npm", False)])
def test_names_in_ignores_compare_as_their_ecosystem_does(world, ecosystem, covered):
    world.write({"sub/osv-scanner.toml": OVERRIDE + 'name = "Foo.Bar"\nignore = true'})
    ignores = Ignores([Ignore("A", "r", "Foo_Bar")], Folder(world.repo), ["sub/lock"], datetime.now(UTC))
    for id, file in (("A", "lock"), ("B", "sub/lock")):
        finding = Finding(ecosystem, "foo-bar", "1.0.0", id, (), Severity.HIGH, False, file, "", (), None)
        assert bool(ignores.rule_for(finding)) == covered

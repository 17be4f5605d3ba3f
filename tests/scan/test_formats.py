"""SARIF, CycloneDX, OpenVEX and Markdown, from `scan` and from `fix`."""

import hashlib
import json
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from codegenie.advisories.source import open_advisories
from codegenie.ecosystems.model import Inventory, Package, Pin
from codegenie.ecosystems.python import pep440
from codegenie.scan.findings import Scan
from codegenie.scan.formats import cyclonedx, openvex, sarif
from codegenie.scan.formats.results import Results
from codegenie.scan.scanner import find
from tests.scan.schemas import valid
from tests.support.world import BRANCH, Result, run

STANDARD = ["sarif", "cyclonedx", "openvex"]
IGNORE_B = {".codegenie/config.toml": '[[ignore]]\nid = "B"\nreason = "Never run."\nstatus = "not_affected"'}
SECRET = "ghp_" + "a" * 36
HOSTILE = f"<img src=x> [a](http://x.example) \\[b](1) {{0}} | *d* `e` @me \x1b[2J\u202e {SECRET}\n# f"


def sarif_run(result):
    return valid("sarif", result)["runs"][0]


def place(entry):
    location = entry["locations"][0]["physicalLocation"]
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


def claims(result):
    return {
        (s["vulnerability"]["name"], s["status"], p["@id"], *(part["@id"] for part in p.get("subcomponents", ())))
        for s in valid("openvex", result)["statements"]
        for p in s["products"]
    }


def graph(bill):
    """By name, after checking that every reference leads somewhere."""
    components = [bill["metadata"]["component"], *bill["components"]]
    names = {component["bom-ref"]: component["name"] for component in components}
    assert len(names) == len(components) == len(bill["dependencies"])
    assert all(v["affects"] and all(a["ref"] in names for a in v["affects"]) for v in bill["vulnerabilities"])
    return {(names[entry["ref"]], names[child]) for entry in bill["dependencies"] for child in entry["dependsOn"]}


def test_sarif_points_at_the_line_that_locks_each_package(world, app):
    world.write({f"a b#é/{name}": content for name, content in app.items()} | IGNORE_B)
    report = sarif_run(world.scan("--exclude", "/package*.json", format="sarif"))
    lines = (world.repo / "package-lock.json").read_text().splitlines()
    assert [(e["ruleId"], e["level"], place(e)[0], lines[place(e)[1] - 1].strip()) for e in report["results"]] == [
        ("A", "error", "a%20b%23%C3%A9/package-lock.json", '"node_modules/leaf": {'),
        ("B", "warning", "a%20b%23%C3%A9/package-lock.json", '"node_modules/@s/Tool": {'),
    ]
    assert [[s["justification"] for s in entry["suppressions"]] for entry in report["results"]] == [[], ["Never run."]]
    assert [(r["helpUri"], r["properties"]["security-severity"]) for r in report["tool"]["driver"]["rules"]] == [
        ("https://osv.dev/vulnerability/A", "8.0"),
        ("https://osv.dev/vulnerability/B", "5.5"),
    ]


def test_sarif_fingerprints_survive_a_move_of_lines(world, app):
    before = sarif_run(world.scan(format="sarif"))["results"]
    world.write({"package-lock.json": {"name": "app", **app["package-lock.json"]}})
    after = sarif_run(world.scan(format="sarif"))["results"]
    assert place(before[0]) != place(after[0])
    assert before[0]["partialFingerprints"] == after[0]["partialFingerprints"] != after[1]["partialFingerprints"]


def test_what_was_not_checked_never_looks_clean(world, app):
    world.write({"package-lock.json": "broken"})
    report = sarif_run(world.scan(format="sarif"))
    assert [(e["ruleId"], e["level"], place(e)) for e in report["results"]] == [
        ("not-checked", "error", ("package-lock.json", 1))
    ]
    assert report["invocations"][0]["executionSuccessful"] is False
    assert valid("cyclonedx", world.scan(format="cyclonedx"))["compositions"][0]["aggregate"] == "incomplete"
    assert "## Not checked" in world.scan(format="markdown").out
    result = world.scan(format="openvex")
    assert (result.code, result.out, "not checked: package-lock.json" in result.err) == (2, "", True)


def test_cyclonedx_does_not_exclude_a_development_package_that_is_malware(world, app):
    world.advise("M", "@s/Tool", database_specific={"cwe_ids": ["CWE-506"]})
    bill = valid("cyclonedx", world.scan(format="cyclonedx"))
    assert {component["scope"] for component in bill["components"]} == {"required"}


def test_cyclonedx_has_every_component_the_graph_and_the_vulnerabilities(world, app):
    world.write(IGNORE_B)
    bill = valid("cyclonedx", world.scan(format="cyclonedx"))
    assert bill["metadata"]["component"]["purl"] == "pkg:npm/app@2.0.0"
    assert {component["purl"]: component["scope"] for component in bill["components"]} == {
        "pkg:npm/%40s/Tool@1.0.0": "excluded",
        "pkg:npm/leaf@1.0.0": "required",
        "pkg:npm/parent@1.0.0": "required",
    }
    assert graph(bill) == {("app", "parent"), ("app", "@s/Tool"), ("parent", "leaf")}
    assert [(v["id"], v["analysis"]) for v in bill["vulnerabilities"]] == [
        ("A", {"state": "in_triage"}),
        ("B", {"state": "not_affected", "detail": "Never run."}),
    ]


def own_ignore(id, status=None):
    stated = f'status = "{status}"\n' if status else ""
    return f'[[ignore]]\nid = "{id}"\nreason = "Why."\n{stated}'


@pytest.mark.parametrize(
    ("settings", "status", "field", "state"),
    [
        (own_ignore("A"), "under_investigation", "status_notes", "in_triage"),
        (own_ignore("A", "affected"), "affected", "action_statement", "exploitable"),
        (own_ignore("A", "not_affected"), "not_affected", "impact_statement", "not_affected"),
        (
            own_ignore("A", "not_affected") + own_ignore("CVE-1", "affected"),
            "affected",
            "action_statement",
            "exploitable",
        ),
    ],
    ids=["no status", "affected", "not_affected", "both"],
)
def test_an_ignore_is_not_affected_only_if_its_status_says_so(world, app, settings, status, field, state):
    world.write({".codegenie/config.toml": settings})
    (statement,) = valid("openvex", world.scan("--production-only", format="openvex"))["statements"]
    assert (statement["status"], statement[field].endswith("Why.")) == (status, True)
    (entry,) = valid("cyclonedx", world.scan("--production-only", format="cyclonedx"))["vulnerabilities"]
    assert (entry["analysis"]["state"], entry["analysis"]["detail"].endswith("Why.")) == (state, True)


def test_sarif_leaves_the_line_hash_to_the_uploader(world, app):
    """GitHub's uploader warns of any `primaryLocationLineHash` that differs from the one it works out."""
    world.write({"Gemfile.lock": ""})
    results = sarif_run(world.scan(format="sarif"))["results"]
    assert [list(entry["partialFingerprints"]) for entry in results] == [["codegenieFinding/v1"]] * 3


def test_the_documented_workflow_has_the_permissions_that_the_uploader_needs():
    page = (Path(__file__).parents[2] / "docs/ci.md").read_text()
    workflow = yaml.safe_load(page.partition("```yaml")[2].partition("```")[0])
    assert workflow["permissions"] == {"actions": "read", "contents": "read", "security-events": "write"}


def test_each_project_keeps_its_own_claims(world, app):
    world.write({f"sub/{name}": content for name, content in app.items()})
    world.write({"sub/osv-scanner.toml": '[[IgnoredVulns]]\nid = "A"\nreason = "Unused here."'})
    result = world.scan("--production-only", format="openvex")
    assert claims(result) == {
        ("A", "under_investigation", "pkg:npm/app@2.0.0", "pkg:npm/leaf@1.0.0"),
        ("A", "under_investigation", "pkg:npm/app@2.0.0#sub", "pkg:npm/leaf@1.0.0"),
    }
    assert [statement.get("status_notes") for statement in result["statements"]] == [None, "Ignored: Unused here."]
    bill = valid("cyclonedx", world.scan(format="cyclonedx"))
    assert (len(bill["components"]), (world.repo.name, "app") in graph(bill)) == (8, True)


def test_a_nameless_project_with_pins_in_several_files(world):
    world.advise("A", "foo-bar", ecosystem="PyPI", severity=None)
    package = Package("foo-bar", "foo-bar", "1.0", "registry", files=("a.txt", "b.txt"))
    lines = {("a.txt", Pin("foo-bar", "1.0")): 3, ("b.txt", Pin("foo-bar", "1.0")): 7}
    inventory = Inventory("PyPI", pep440, "pip", "a.txt", {"foo-bar": package}, (), lines=lambda: lines)
    findings = list(find(inventory, open_advisories([world.advisories], None, print).index))
    results = Results.of(Scan(findings, [], [], [], 1, [], []), [inventory], "repo", datetime.now(UTC))
    report, bill, vex = (Result(1, json.dumps(f.document(results)), "") for f in (sarif, cyclonedx, openvex))
    assert list(map(place, sarif_run(report)["results"])) == [("a.txt", 3), ("b.txt", 7)]
    assert graph(valid("cyclonedx", bill)) == {("repo", "foo-bar")}
    assert claims(vex) == {("A", "under_investigation", "pkg:generic/repo", "pkg:pypi/foo-bar@1.0")}


def test_a_clean_scan_has_no_openvex_document(world, app):
    world.advise("A", "other")
    world.advise("B", "other")
    assert sarif_run(world.scan(format="sarif"))["results"] == []
    result = world.scan(format="openvex")
    assert (result.code, result.out, "none is printed" in result.err) == (0, "", True)


def test_a_run_that_fails_prints_no_document(world, app):
    result = run("scan", world.repo, "--offline", "--format", "sarif")
    assert (result.code, result.out) == (3, "")


@pytest.mark.parametrize("format", ["text", "markdown", *STANDARD])
def test_an_expired_ignore_is_in_every_format(world, app, format):
    world.write({".codegenie/config.toml": '[[ignore]]\nid = "CVE-1"\nreason = "r"\nexpires = 2020-01-01'})
    assert "the ignore of CVE-1 expired on 2020-01-01" in world.scan(format=format).out


@pytest.mark.parametrize("format", ["text", "markdown", *STANDARD])
def test_hostile_text_stays_text(world, format):
    packages = {"": {"name": HOSTILE}, "node_modules/x": {"name": HOSTILE, "version": "1.0.0"}}
    world.write({"<b>[x](y)/package-lock.json": {"lockfileVersion": 3, "packages": packages}, "<i>/Gemfile.lock": ""})
    world.advise("[A](b)", HOSTILE, summary=HOSTILE, aliases=[HOSTILE])
    result = world.scan(format=format)
    assert "img" in result.out
    assert not re.search(r"\x1b|\u202e|u001b|a{36}|\n# f", result.out)
    markup = [result.out] if format == "markdown" else []
    if format in STANDARD:
        valid(format, result)
    if format == "sarif":
        report = sarif_run(result)
        messages = [entry["message"] for entry in report["results"]]
        messages += [rule[key] for rule in report["tool"]["driver"]["rules"] for key in ("shortDescription", "help")]
        markup = [message["markdown"] for message in messages]
        assert not any(set("[]{}") & set(re.sub(r"\\.|{{|}}", "", message["text"])) for message in messages)
    for text in markup:
        html = MarkdownIt("commonmark").enable("table").render(text)
        assert not re.search("<(img|a|b|i|em|code)[ >]", html)
        assert html.count("<td>") == (9 if format == "markdown" else 0)


def test_a_plain_scan_imports_no_format(world, app):
    command = [sys.executable, "-X", "importtime", "-m", "codegenie"]
    imported = run("scan", world.repo, "--advisories", world.advisories, command=command).err
    assert "codegenie.scan.findings" in imported
    assert not re.search(r"scan\.(formats|markdown|osv_scanner)|packageurl|\bre2", imported)


@pytest.mark.slow
def test_openvex_says_fixed_only_of_the_branch_or_the_patch(world, fixable):
    fixable()
    start, patch = world.git("rev-parse", "HEAD"), world.root / "fix.patch"
    assert claims(world.fix("--dry-run", format="openvex")) == {
        ("A", "under_investigation", f"pkg:npm/app?commit={start}", "pkg:npm/leaf@1.0.0")
    }
    made = claims(world.fix("--patch", patch, format="openvex"))
    digest = hashlib.sha256(patch.read_bytes()).hexdigest()
    assert made == {("A", "fixed", f"pkg:npm/app?commit={start}&patch={digest}", "pkg:npm/leaf@1.0.1")}
    made = claims(world.fix(format="openvex"))
    assert made == {("A", "fixed", f"pkg:npm/app?commit={world.git('rev-parse', BRANCH)}", "pkg:npm/leaf@1.0.1")}


@pytest.mark.slow
def test_sarif_and_cyclonedx_describe_what_fix_made(world, fixable):
    fixable()
    world.advise("B", "leaf")
    world.advise("C", "leaf", severity="LOW")
    world.write({"osv-scanner.toml": '[[IgnoredVulns]]\nid = "B"'})
    result = world.fix("--fail-on", "medium", format="sarif")
    left, ignored = sarif_run(result)["results"]
    assert (result.code, left["ruleId"], ignored["ruleId"], len(ignored["suppressions"])) == (0, "C", "B", 1)
    assert "no-fixed-release" in left["message"]["text"]
    assert "node_modules/leaf" in world.git("show", f"{BRANCH}:package-lock.json").splitlines()[place(left)[1] - 1]
    result = world.fix(format="cyclonedx")
    bill = valid("cyclonedx", result)
    assert (result.code, graph(bill), bill["components"][0]["version"]) == (1, {("app", "leaf")}, "1.0.1")
    assert [entry["id"] for entry in bill["vulnerabilities"]] == ["C", "B"]


@pytest.mark.slow
def test_a_dev_copy_that_is_set_aside_does_not_hide_the_production_copy(world, registry):
    for spec in ("leaf@1.0.0", "leaf@2.0.0"):
        registry.publish(spec)
    world.project({"leaf": "1.0.0"}, devDependencies={"newer": "npm:leaf@2.0.0"})
    world.commit({"fixtures/package-lock.json": "broken"})
    world.advise("A", "leaf")
    result = world.fix("--production-only", "--exclude", "fixtures/")
    reasons = {finding["version"]: finding["reason"] for finding in result["remaining"]}
    assert (result.code, reasons) == (1, {"1.0.0": "no-fixed-release", "2.0.0": "not-selected"})

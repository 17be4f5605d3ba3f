"""A pull request's description."""

import pytest

from codegenie.advisories.records import Severity
from codegenie.forges import body
from codegenie.scan.findings import Finding, Remaining
from codegenie.tasks.proposals import Part
from codegenie.tasks.report import Owned
from codegenie.tasks.vuln.report import Report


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
    text = body.body("vuln-remediation", Part("a-->b", report), body.Placing("t" * 40, "change", ()), "")
    assert (len(text) <= 65536, text.count("\n````\n") % 2) == (True, 0)
    assert all(part in text for part in (">Fixed<", ">Left<", "acme/team", "does not fit"))
    assert (text.count("<details>"), text.count("</details>"), text.split("\n")[0].count("-->")) == (3, 3, 1)
    assert text.partition("<details>")[0].count("\n") < 30
    assert "@" not in text and text.count("&#64;") == text.count("&#64;&#8203;")
    assert set(body.marker_in(text.replace("\n", "\r\n")).keys.split()) == report.keys()


@pytest.mark.parametrize("lost", ["", body._END, f"{body._FOOTER}\n\n{body._END}"])
def test_a_persons_note_outlives_an_update_whatever_they_deleted(lost):
    text = body.body(
        "vuln-remediation",
        Part("", Report(commit="c", sandbox="bwrap", commits=["A"])),
        body.Placing("t", "change", ()),
        "",
    )
    updated = body.updated(text.replace(lost, "") + "\nMine", text)
    assert (updated.startswith(text), updated.endswith("\nMine")) == (True, True)

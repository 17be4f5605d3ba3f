from markdown_it import MarkdownIt

from codegenie.advisories.records import Severity
from codegenie.scan.findings import Finding, Remaining
from codegenie.secrets.redact import redact
from codegenie.tasks.vuln import render
from codegenie.tasks.vuln.outcome import Change
from codegenie.tasks.vuln.report import Report

HOSTILE = "<img src=x> [a](http://x.example) ![b](c) | *d* `e`\n# f"


def test_text_from_packages_and_logs_stays_text_in_markdown():
    finding = Finding("npm", HOSTILE, "1.0.0", HOSTILE, (), Severity.HIGH, False, "lock", HOSTILE, (), None)
    report = Report(
        commit="0" * 40,
        sandbox="bwrap",
        warnings=[HOSTILE],
        fixed=[finding],
        changes=[Change(HOSTILE, "1.0.0", "1.0.1", "lock", True, HOSTILE)],
        remaining=[Remaining.of(finding, "breaks-tests", f"{HOSTILE}\n```\n{HOSTILE}\n````\n{HOSTILE}")],
    )
    html = MarkdownIt("commonmark").enable("table").render(render.markdown(report))
    assert not any(tag in html for tag in ("<img", "<a ", "<em>", "<h1>f"))
    assert html.count("<td>") == 5 + 7
    assert "&lt;img src=x&gt; [a](http://x.example)" in html


def test_a_control_code_cannot_close_the_fence_round_a_log():
    report = Report(commit="0" * 40, sandbox="bwrap", warnings=["It failed.\n``\x1b[0m`\n<img src=x>"])
    assert "<img" not in MarkdownIt("commonmark").render(redact(render.markdown(report)))

"""A run as JUnit XML, which CI systems show as test results."""

from xml.etree import ElementTree

from codegenie.eval.render import number, remark
from codegenie.eval.summary import Summary
from codegenie.secrets.redact import Redacted, redact


def document(summary: Summary) -> Redacted:
    statuses = [row.status for row in summary.cases]
    totals = {"tests": len(statuses), "failures": statuses.count("failed"), "errors": statuses.count("error")}
    root = _add(None, "testsuites", **totals)
    seconds = f"{sum(row.seconds for row in summary.cases):.2f}"
    suite = _add(root, "testsuite", name=summary.task_class, skipped=0, time=seconds, **totals)
    properties = _add(suite, "properties")
    for name in ("run_id", "isolation", "mean", "lower_bound_95", "cost_usd"):
        if (value := getattr(summary, name)) is not None:
            _add(properties, "property", name=name, value=value)
    for row in summary.cases:
        case = _add(suite, "testcase", classname=summary.task_class, name=row.id, time=f"{row.seconds:.2f}")
        if row.status != "passed":
            why = remark(row) if row.status == "error" else f"Score {number(row.score)}. {remark(row)}".strip()
            tag = "error" if row.status == "error" else "failure"
            _add(case, tag, message=_clean(why).partition("\n")[0]).text = _clean(why)
    ElementTree.indent(root)
    return Redacted(f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n')


def _add(parent: ElementTree.Element | None, tag: str, **values: object) -> ElementTree.Element:
    attributes = {name: _clean(str(value)) for name, value in values.items()}
    return ElementTree.Element(tag, attributes) if parent is None else ElementTree.SubElement(parent, tag, attributes)


def _clean(text: str) -> str:
    """Makes text safe for XML. The redactor removes all but two of the characters that XML forbids."""
    return redact(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")

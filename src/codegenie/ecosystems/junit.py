"""Reads test reports in JUnit's XML format."""

from collections.abc import Iterator
from xml.etree import ElementTree

from codegenie.ecosystems.results import Outcome


def read(data: bytes) -> Iterator[tuple[str, str, Outcome, str]]:
    """Each test's file, name, outcome and message. Other XML, such as a coverage report, has none."""
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError):  # the last two for an encoding that it does not know
        return
    if root.tag not in ("testsuites", "testsuite"):
        return
    for suite in root.iter():
        for case in suite.findall("testcase"):
            name = " ".join(dict.fromkeys(filter(None, (case.get("classname"), case.get("name")))))
            file = case.get("file") or suite.get("file") or ""
            if problems := [*case.findall("failure"), *case.findall("error")]:
                yield file, name, "failed", f"{problems[0].get('message', '')}\n{problems[0].text or ''}"
            elif case.find("skipped") is not None or case.get("status") in ("skipped", "notrun", "disabled"):
                yield file, name, "skipped", ""
            else:
                yield file, name, "passed", ""

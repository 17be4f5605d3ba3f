"""Reads the Test Anything Protocol, versions 12 to 14."""

import re
from itertools import islice, takewhile

from codegenie.ecosystems.results import Outcome

_POINT = re.compile(r"( *)(ok|not ok)(?: +(\d+))?(?: +(?:- )?(.*))?")
_DIRECTIVE = re.compile(r"(?i)(?:^|\s)# *(?:(skip|todo)|time=).*")
_PLAN = re.compile(r"1\.\.(\d+)( *#.*)?")
_SUBTEST = re.compile(r"( *)# Subtest: (.*)")


def read(text: str) -> tuple[list[tuple[str, Outcome, str]], bool]:
    """Each test's name, outcome and message, and whether there are as many as the plans announce."""
    lines = text.splitlines()
    tests: list[tuple[str, Outcome, str]] = []
    titles: dict[int, str] = {}  # of the open subtests, by the indent of their tests
    outcomes_at: dict[int, set[Outcome]] = {}  # of the tests since the last one that was indented less
    heading, has_plan, planned, counted = "", False, 0, 0
    for number, line in enumerate(lines):
        if subtest := _SUBTEST.fullmatch(line):
            titles[len(subtest[1]) + 4] = subtest[2]
        elif plan := _PLAN.fullmatch(line):
            has_plan, planned, heading = True, planned + int(plan[1]), ""
        elif line.startswith("# ") and line[2:].strip() and _names_groups(lines):
            heading = line[2:]
        elif point := _POINT.fullmatch(line):
            indent, description = len(point[1]), point[4] or ""
            directive = _DIRECTIVE.search(description)
            outcome: Outcome = "passed" if point[2] == "ok" else "failed"
            if directive and directive[1]:
                outcome = "skipped"
            inner = set().union(*(outcomes_at.pop(deeper) for deeper in list(outcomes_at) if deeper > indent))
            outcomes_at.setdefault(indent, set()).add(outcome)
            titles = {at: title for at, title in titles.items() if at <= indent}
            if not indent:
                counted += 1
            # The point after a subtest only sums it up, unless it tells of a failure that none of them does.
            if not inner or (outcome == "failed" and "failed" not in inner):
                names = [heading, *titles.values(), _DIRECTIVE.sub("", description).strip()]
                message = _diagnostics(lines, number, indent) if outcome == "failed" else ""
                tests.append((" > ".join(filter(None, names)) or "(no name)", outcome, message))
    return tests, has_plan and planned == counted


def _names_groups(lines: list[str]) -> bool:
    """tape names each group of assertions in a comment, and starts with one. Other producers' comments are remarks."""
    return len(lines) > 1 and lines[0].startswith("TAP version") and bool(re.match(r"# (?!Subtest)", lines[1]))


def _diagnostics(lines: list[str], number: int, indent: int) -> str:
    following = islice(lines, number + 1, number + 30)
    block = takewhile(lambda line: line.startswith((" " * (indent + 2), "#")) and line.strip() != "...", following)
    return "\n".join(line[indent:] for line in block if line.strip() != "---")

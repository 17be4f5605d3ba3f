"""Reads each test's outcome from what `bun test` prints. No hook can be loaded into bun."""

import re

from codegenie.ecosystems.results import Outcome, Reported

_FILE = re.compile(r"(?:::group::)?(\S.*[._](?:test|spec)\.[cm]?[jt]sx?):")
_TEST = re.compile(r"\((pass|fail|skip|todo)\) (.*?)(?: \[[\d.]+m?s\])?")
_RECAP = re.compile(r"\d+ tests? (failed|skipped|todo):")  # the tests that follow it were listed before
_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped", "todo": "skipped"}


def read(log: str) -> list[Reported]:
    reported: list[Reported] = []
    file, said = "", list[str]()
    for line in log.splitlines() if re.search(r"(?m)^bun test v\d", log) else ():
        if named := _FILE.fullmatch(line):
            file, said = named[1], []
        elif _RECAP.fullmatch(line):
            file = ""
        elif file and (test := _TEST.fullmatch(line)):
            reported.append((file, test[2], _OUTCOMES[test[1]], "\n".join(said) if test[1] == "fail" else ""))
            said = []
        elif said or re.match(r"\w*[Ee]rror:", line):
            said.append(line)
    return reported

"""Reads what `go test -json` reports. A package's folder stands for the file of its tests."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

import msgspec

from codegenie.ecosystems.results import CUT_SHORT, Outcome, Reported
from codegenie.secrets.redact import short

_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- [A-Z]+: |FAIL\b|PASS$)")
_MOST_LINES = 12


class _Event(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""  # of a build's events
    failed_build: str = ""


_DECODER = msgspec.json.Decoder(_Event)


def _events(data: bytes) -> Iterator[_Event]:
    for line in data.splitlines():
        try:
            yield _DECODER.decode(line)
        except (msgspec.DecodeError, UnicodeError):  # before 1.24, a failed build is one line of plain text
            if failed := re.match(rb"FAIL\s+(\S+) \[(build|setup) failed\]", line):
                yield _Event("fail", failed[1].decode(errors="replace"))


def _message(lines: list[str]) -> str:
    """A panic says why at its start, and a test at its end."""
    lines = [short(line.rstrip(), 300) for line in lines if line.strip() and not _FRAMING.match(line)]
    start = next((at for at, line in enumerate(lines) if line.startswith("panic: ")), max(len(lines) - _MOST_LINES, 0))
    return "\n".join(lines[start : start + _MOST_LINES])


def read(data: bytes, file_of: Callable[[str], str]) -> tuple[list[Reported], dict[str, str]]:
    """The tests, and the packages that did not build or start, each with its error."""
    outputs: dict[tuple[str, str], list[str]] = defaultdict(list)
    running: dict[tuple[str, str], None] = {}
    tested: set[str] = set()
    reported: list[Reported] = []
    unloaded = {}
    for event in _events(data):
        key = event.package or event.import_path, event.test
        if event.output:
            outputs[key].append(event.output)
        elif event.action == "run" and not event.test.startswith("Benchmark"):  # one that passes reports no end
            running[key] = None
            tested.add(event.package)
        elif event.action in _OUTCOMES and event.test:
            running.pop(key, None)
            lines = outputs.pop(key, [])
            message = _message(lines) if event.action == "fail" else ""
            reported.append((file_of(event.package), event.test, _OUTCOMES[event.action], message))
        elif event.action == "fail" and event.package not in tested:
            unloaded[file_of(event.package)] = _message(outputs[event.failed_build or event.package, ""])
    reported += [(file_of(key[0]), key[1], "failed", _message(outputs[key]) or CUT_SHORT) for key in running]
    return sorted(reported, key=lambda each: each[:2]), unloaded

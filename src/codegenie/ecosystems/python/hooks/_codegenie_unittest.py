"""Records each test's outcome from unittest's runner, which Django's uses too, and keeps it going after a failure."""

import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_observe = __import__("_codegenie_observe")


def watch(runner: "Any") -> None:
    run = runner.run

    def run_and_record(self: "Any", suite: "Any") -> "Any":
        if not _observe.claim():
            return run(self, suite)
        _leave_out(suite, set(_observe.settings["skip"]))
        recorder = _Recorder(list(_tests(suite)))
        make_result, self.failfast = self._makeResult, False
        self._makeResult = lambda: recorder.attach(make_result())
        try:
            return run(self, suite)
        finally:
            recorder.finish()
            _observe.release()

    runner.run = run_and_record


class _Recorder:
    def __init__(self, tests: "list[Any]") -> None:
        self._waiting = {test.id(): _file(test) for test in tests if not _failed_to_import(test)}
        self._result: Any = None
        self._read: dict[str, int] = {}  # how many entries of each of the result's lists have been dealt with
        for name, file in self._waiting.items():
            _observe.record("planned", file, name)

    def attach(self, result: "Any") -> "Any":
        self._result, stop = result, result.stopTest

        def stop_and_record(test: "Any") -> None:
            stop(test)
            self._ended(test)

        result.stopTest = stop_and_record
        return result

    def _new(self, kind: str) -> "list[Any]":
        entries = getattr(self._result, kind)
        start, self._read[kind] = self._read.get(kind, 0), len(entries)
        return list(entries[start:])

    def _ended(self, test: "Any") -> None:
        # A subtest's entry leads to its test through `test_case`.
        problems = [*self._new("errors"), *self._new("failures")]
        problems += [(each, "It passed, but is expected to fail.") for each in self._new("unexpectedSuccesses")]
        errors = [text for each, text in problems if getattr(each, "test_case", each).id() == test.id()]
        skipped = [each for each, _ in (*self._new("skipped"), *self._new("expectedFailures")) if each is test]
        self._waiting.pop(test.id(), None)
        if _failed_to_import(test):
            _observe.record("unloaded", _file(test), "", _cause(errors[0] if errors else ""))
        elif errors:
            _observe.record("failed", _file(test), test.id(), _cause(errors[0]))
        else:
            _observe.record("skipped" if skipped else "passed", _file(test), test.id())

    def finish(self) -> None:
        """Accounts for the tests that never started, because the set-up of their class or module failed or skipped."""
        for outcome, kind in (("failed", "errors"), ("skipped", "skipped")):
            for holder, text in getattr(self._result, kind, ()):
                fixture = re.fullmatch(r"(setUp|tearDown)\w+ \((.*)\)", holder.id())
                if not fixture:
                    continue
                names = [name for name in self._waiting if name.startswith(fixture.group(2) + ".")]
                for name in names:
                    _observe.record(outcome, self._waiting.pop(name), name, _cause(text))
                if not names and outcome == "failed":
                    _observe.record(outcome, "", holder.id(), _cause(text))


def _parts(suite: "Any") -> "list[Any] | None":
    """The tests and suites in a suite, or None for a test. Django's parallel suite keeps them in `subsuites`."""
    parts: list[Any] | None = getattr(suite, "subsuites", getattr(suite, "_tests", None))
    return parts


def _tests(suite: "Any") -> "Iterator[Any]":
    parts = _parts(suite)
    if parts is None:
        if hasattr(suite, "id"):
            yield suite
    else:
        for part in parts:
            yield from _tests(part)


def _leave_out(suite: "Any", files: "set[str]") -> None:
    parts = _parts(suite)
    if parts and files:
        parts[:] = [part for part in parts if not hasattr(part, "id") or _file(part) not in files]
        for part in parts:
            _leave_out(part, files)


def _failed_to_import(test: "Any") -> bool:
    return type(test).__name__ == "_FailedTest"


def _file(test: "Any") -> str:
    if _failed_to_import(test):
        return os.path.realpath(str(test._testMethodName).replace(".", "/") + ".py")
    file = os.path.realpath(getattr(sys.modules.get(type(test).__module__), "__file__", None) or "/")
    return file if file.startswith(_observe.settings["top"] + "/") else ""


def _cause(traceback: str) -> str:
    """The last exception in a traceback, after the place that raised it."""
    lines = traceback.splitlines()
    places = [number for number, line in enumerate(lines) if line.startswith('  File "')]
    return "\n".join(lines[places[-1] :] if places else lines)

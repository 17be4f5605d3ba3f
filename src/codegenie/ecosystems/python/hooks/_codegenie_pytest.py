"""A pytest plugin that records each test's outcome, and keeps pytest going after a failure."""

import os
from typing import Any

_observe = __import__("_codegenie_observe")


class Recorder:
    def __init__(self, root: str) -> None:
        self._root, self._has_failure = root, False
        self._outcomes: dict[str, tuple[str, str]] = {}

    def _record(self, kind: str, nodeid: str, text: str = "") -> None:
        self._has_failure = self._has_failure or kind in ("failed", "unloaded")
        file, _, name = nodeid.partition("::")
        _observe.record(kind, os.path.normpath(self._root + "/" + file), name or "(the whole file)", text)

    def pytest_collection_modifyitems(self, items: "list[Any]") -> None:
        skipped = set(_observe.settings["skip"])
        if skipped:
            items[:] = [item for item in items if str(item.fspath) not in skipped]

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self._record("planned", item.nodeid)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._record("unloaded", report.nodeid, _cause(report))
        elif report.skipped:
            self._record("skipped", report.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        """A test has a report for its set-up, its call, each subtest and its teardown. A failure in any counts."""
        outcome, text = self._outcomes.get(report.nodeid, ("skipped", ""))
        if report.failed and outcome != "failed":
            outcome, text = "failed", _cause(report)
        elif report.when == "call" and report.outcome != "rerun" and outcome != "failed":
            outcome = report.outcome
        self._outcomes[report.nodeid] = outcome, text
        if report.when == "teardown":
            self._record(outcome, report.nodeid, text)
            del self._outcomes[report.nodeid]

    def pytest_sessionfinish(self, session: Any) -> None:
        """The exit code would stop what follows in a script, such as the next suite. The failures are on record."""
        if self._has_failure and session.exitstatus == 1 and _observe.settings["excuse_failures"]:
            session.exitstatus = 0
            _observe.record("excused")


def _cause(report: Any) -> str:
    """The lines that pytest marks as the error, and where it was raised."""
    lines = str(report.longrepr).splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    return "\n".join([*marked[-10:], *lines[-1:]] if marked else lines[-10:])


def pytest_configure(config: Any) -> None:
    if _observe.settings and not config.option.collectonly and _observe.claim():
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Recorder(str(config.rootdir)))
        config.add_cleanup(_observe.release)

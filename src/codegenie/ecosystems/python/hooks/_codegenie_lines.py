"""Records which of some lines run."""

import atexit
import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_TOOL = 4  # of the numbers that `sys.monitoring` gives out, one that no kind of tool has reserved


class Lines:
    def __init__(
        self, wanted: "dict[str, list[list[int]]]", record: "Callable[..., None]", plain: "Callable[[str], str]"
    ) -> None:
        """`wanted` has the line and column of each statement, by file. `plain` spells a file's name as it does."""
        self._waiting = {file: {line for line, _ in places} for file, places in wanted.items()}
        self._record, self._plain = record, plain
        self._by_name: dict[str, set[int]] = {}

    def start(self) -> None:
        self._record("watching")
        monitoring = getattr(sys, "monitoring", None)
        if monitoring and not monitoring.get_tool(_TOOL):
            self._monitor(monitoring)
        else:
            self._trace()

    def _in(self, name: str) -> "set[int]":
        if name not in self._by_name:
            self._by_name[name] = self._waiting.get(self._plain(name), set())
        return self._by_name[name]

    def _ran(self, name: str, line: int) -> None:
        if line in self._in(name):
            self._in(name).discard(line)
            self._record("ran", self._plain(name), str(line))

    def _monitor(self, monitoring: "Any") -> None:
        def on_start(code: "Any", offset: int) -> "Any":
            if self._in(code.co_filename):
                monitoring.set_local_events(_TOOL, code, monitoring.events.LINE)
            return monitoring.DISABLE

        def on_line(code: "Any", line: int) -> "Any":
            self._ran(code.co_filename, line)
            return monitoring.DISABLE

        monitoring.use_tool_id(_TOOL, "codegenie")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, on_start)
        monitoring.register_callback(_TOOL, monitoring.events.LINE, on_line)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def _trace(self) -> None:
        import threading

        known, waiting_in = self._by_name, self._in

        def on_line(frame: "Any", event: str, argument: "Any") -> "Any":
            if event == "line":
                self._ran(frame.f_code.co_filename, frame.f_lineno)
            return on_line

        def on_call(frame: "Any", event: str, argument: "Any") -> "Any":
            code = frame.f_code
            lines = known[code.co_filename] if code.co_filename in known else waiting_in(code.co_filename)
            return on_line if lines and max(lines) >= code.co_firstlineno else None

        def at_exit() -> None:
            if sys.gettrace() is not on_call:
                self._ask_other_tracer()
            sys.settrace(None)

        atexit.register(at_exit)
        threading.settrace(on_call)
        sys.settrace(on_call)

    def _ask_other_tracer(self) -> None:
        """A process has one tracer. If coverage.py has taken our place, it knows the files that it measured."""
        kind = getattr(sys.modules.get("coverage"), "Coverage", None)
        try:
            records = [each.get_data() for each in gc.get_objects() if type(each) is kind]
            measured = {file: [data.lines(file) for data in records] for file in self._waiting}
        except Exception:  # noqa: BLE001  its records may be gone, and the lines are then reported as unwatched
            measured = {file: [] for file in self._waiting}
        for file, answers in measured.items():
            for line in {line for lines in answers for line in lines or ()}:
                self._ran(file, line)
            if all(lines is None for lines in answers):
                self._record("unwatched", file)

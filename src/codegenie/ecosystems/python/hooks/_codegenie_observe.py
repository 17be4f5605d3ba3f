"""A .pth file starts this in each Python process of the environment. It does nothing outside a test run.

As the process ends, it records the file of every module that was imported since it began. Importing a test runner
here would disturb the tests, so each runner's reader is started when the project imports that runner.

The modules in this folder are copied into a project's environment. They must run on Python 3.6.
"""

import atexit
import os
import sys
from _json import encode_basestring_ascii as quoted
from os.path import normpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CLAIMED = "CODEGENIE_CLAIMED"
_open, _write, _close = os.open, os.write, os.close  # tests may mock these later
settings: "dict[str, Any]" = {}


def record(kind: str, file: str = "", name: str = "", text: str = "") -> None:
    _append([(kind, file, name, text[-20000:])])


def _append(events: "list[tuple[str, ...]]") -> None:
    lines = "".join("[" + ",".join(map(quoted, event)) + "]\n" for event in events)
    try:
        descriptor = _open(settings["events"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        _write(descriptor, lines.encode())
        _close(descriptor)
    except OSError:
        pass  # watching must never fail a test; what is not recorded counts as not loaded, or not passed


def claim() -> bool:
    """Whether the caller is the first to run tests, and so reports them. Workers and nested runs do not."""
    is_first = _CLAIMED not in os.environ and not settings.get("running")
    if is_first:
        os.environ[_CLAIMED] = settings["running"] = "1"
        record("shared")
    return is_first


def release() -> None:
    os.environ.pop(_CLAIMED, None)
    settings["running"] = ""


def _is_own(file: str) -> bool:
    return file.startswith(settings["top"] + "/") and "/." not in file[len(settings["top"]) :]


def _is_source(file: str) -> bool:
    """Whether a file is the project's code, and not a test, its settings or the program that was started."""
    *folders, name = file[len(settings["top"]) :].split("/")
    words = {*folders, *name.partition(".")[0].split("_")}
    is_for_tests = words & {"test", "tests", "testing", "conftest", "setup", "noxfile"}
    return _is_own(file) and not is_for_tests and file != os.path.realpath(sys.argv[0])


def _plain(file: str) -> str:
    return normpath(file if file.startswith("/") else settings["cwd"] + "/" + file).replace("/lib64/", "/lib/")


def _report(at_start: "set[str]") -> None:
    files = []
    for name, module in list(sys.modules.items()):
        # Anything may stand in sys.modules, and may claim to be a module when `isinstance` asks.
        if name not in at_start and issubclass(type(module), type(sys)):
            # Asking a lazy module for an attribute would load it.
            file = vars(type(sys))["__dict__"].__get__(module).get("__file__")
            if isinstance(file, str):
                files.append(_plain(file))
    events: list[tuple[str, ...]] = [("package", file) for file in files if "/site-packages/" in file]
    if any(map(_is_own, [*files, _plain(getattr(sys, "argv", [""])[0])])):
        events.append(("project",))
    if any(map(_is_source, files)):
        events.append(("source",))
    _append(events)


class _Finder:
    """Sees each import before the real finders do."""

    def __init__(self) -> None:
        self._throwing = set(settings["throwing"])
        self._in_project = False  # one of the project's own files is running, and not just a tool

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "unittest.runner" and not (self._throwing or settings["source_throws"]):
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec and name == "unittest.runner":
            execute = spec.loader.exec_module

            def execute_and_watch(module: "Any") -> None:
                execute(module)
                __import__("_codegenie_unittest").watch(module.TextTestRunner)

            spec.loader.exec_module = execute_and_watch
            return spec
        file = _plain(spec.origin) if spec and spec.has_location else ""
        started = os.path.realpath(getattr(sys, "argv", [""])[0])
        is_own_program = _is_own(started) and started.endswith((".py", "/-c"))
        self._in_project = self._in_project or _is_own(file) or is_own_program
        if (self._in_project and file in self._throwing) or (settings["source_throws"] and _is_source(file)):
            record("threw")
            raise RuntimeError(file + " was made to throw, to see whether the tests notice")
        return None


def start(folder: str) -> None:
    if settings or not os.path.exists(folder + "/settings.json"):  # noqa: PTH110
        return
    at_start = set(sys.modules)
    import json

    with open(folder + "/settings.json") as file:  # noqa: PTH123
        settings.update(json.load(file), events=folder + "/events", cwd=os.path.realpath("."))
    sys.path += settings["extra_path"]
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    os.environ["PYTEST_PLUGINS"] = ",".join(dict.fromkeys(filter(None, [*plugins, "_codegenie_pytest"])))
    sys.meta_path.insert(0, _Finder())
    record("process", settings["cwd"])
    atexit.register(_report, at_start)
    if settings["lines"]:
        __import__("_codegenie_lines").Lines(settings["lines"], record, _plain).start()

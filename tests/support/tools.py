"""The real programs that scripts/tools.sh installs, and helpers for the tests of freshness."""

import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support.managers import INSTALLED

_OF_THE_SYSTEM = ("strace", "chromium")


def program(name):
    found = shutil.which(name, path=None if name in _OF_THE_SYSTEM else INSTALLED / name / "bin")
    if not found:
        how = "install it" if name in _OF_THE_SYSTEM else "run `sh scripts/tools.sh`"
        (pytest.fail if os.environ.get("EVERY_TOOL_REQUIRED") else pytest.skip)(f"{name} is not installed; {how}")
    return Path(found)


def put_on_path(monkeypatch, folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).symlink_to(program(name))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def date(path, seconds):
    """Makes a file look written that long from now."""
    os.utime(path, (time.time() + seconds,) * 2)


def state(done, probe):
    """Fresh, or the reason's name and its particulars."""
    freshness = done.entry(probe)["freshness"]
    if not (reason := freshness.get("reason")):
        return "Fresh"
    return reason["kind"], reason.get("commits") or reason.get("files") or reason["message"]

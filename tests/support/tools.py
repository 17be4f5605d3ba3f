"""The real programs that scripts/tools.sh installs, and helpers for the tests of freshness."""

import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support.managers import INSTALLED

_OF_THE_SYSTEM = ("strace", "chromium", "qemu-system-x86_64")
MICROVM = pytest.param("microvm", marks=pytest.mark.microvm)


def program(name):
    found = shutil.which(name, path=None if name in _OF_THE_SYSTEM else INSTALLED / name / "bin")
    if not found:
        how = "install it" if name in _OF_THE_SYSTEM else "run `sh scripts/tools.sh`"
        _lacks(name, how)
    return Path(found)


def _lacks(name, how):
    (pytest.fail if os.environ.get("EVERY_TOOL_REQUIRED") else pytest.skip)(f"{name} is not installed; {how}")


def use_microvm(monkeypatch):
    program("qemu-system-x86_64")
    if not (INSTALLED / "kernel/stamp").exists():
        _lacks("a kernel", "run `sh scripts/tools.sh`")
    monkeypatch.setenv("CODEGENIE_KERNEL", str(INSTALLED / "kernel"))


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

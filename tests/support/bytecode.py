"""Usage: python -m tests.support.bytecode NAME. Compiles a JavaScript package manager in .managers ahead of time.

The tests start these very often, and Node would spend much of each run compiling the same code again.
"""

import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import managers
from tests.support.world import isolate


def add_loader(program):
    loader = program.parent.parent / "bytecode.cjs"
    shutil.copy(Path(__file__).with_name(loader.name), loader)
    shutil.copy(program, f"{program}.source")
    program.write_text(f"#!/usr/bin/env node\nrequire('../{loader.name}')(module);\n")


def record(name):
    """V8 compiles a function when it is first called, so the manager does once what the tests ask of it."""
    with tempfile.TemporaryDirectory() as root, pytest.MonkeyPatch.context() as monkeypatch:
        isolate(Path(root), monkeypatch)
        monkeypatch.setenv("RECORD_BYTECODE", "1")
        with closing(managers.start(name, Path(root), monkeypatch)) as manager:
            manager.publish("leaf@1.0.0")
            manager.project({"leaf": "^1.0.0"})
            manager.install_and_test(manager.world.repo)
            if name == "npm":
                manager.publish("leaf@1.0.1")
                for args in (["update"], ["ls", "--all"], ["config", "list", "--json"]):
                    manager.call("npm", *args)


if __name__ == "__main__":
    name = sys.argv[1]
    folder = managers.INSTALLED / name / "bin"
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    program = (folder / name.partition("-")[0]).resolve()
    for entry in (program, *program.parent.parent.glob("dist/worker.js")):  # pnpm unpacks in threads
        add_loader(entry)
    record(name)

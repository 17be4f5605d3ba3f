import os
import shlex

import pytest

from tests.support.estate import Estate
from tests.support.world import CODEGENIE, trust_one_authority


@pytest.fixture
def estate(world, registry):
    return Estate(world, registry)


@pytest.fixture
def add_program(tmp_path, monkeypatch):
    """Puts a shell script first on PATH."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return add


@pytest.fixture
def check_out(tmp_path, monkeypatch, add_program):
    """Clones a hosted project as a runner does, on a machine that has codegenie and no git identity."""
    trust_one_authority(tmp_path, monkeypatch)
    add_program("codegenie", f'exec {shlex.join(CODEGENIE)} "$@"')
    add_program("sudo", "exit 99")

    def cloned(forge, project):
        forge.git(project, "clone", "--quiet", "--depth=1", project.url, str(folder := tmp_path / "builds/app"))
        project.git("checkout", "--quiet", "--detach", cwd=folder)
        (tmp_path / "gitconfig").write_text("")
        return folder

    return cloned

"""The address of a default registry comes from the installed tool, and no request is sent to learn it."""

import re
import shutil
import subprocess

import pytest

from codegenie.ecosystems.cargo.lockfile import DEFAULT_SOURCE
from codegenie.ecosystems.cargo.settings import CargoSettings
from codegenie.ecosystems.go.settings import GoSettings
from codegenie.ecosystems.maven.settings import MavenSettings
from codegenie.errors import Unavailable
from tests.support.tools import program

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_settings(tmp_path, monkeypatch):
    (tmp_path / "settings.xml").write_text("<settings/>")
    monkeypatch.setenv("MAVEN_ARGS", f"-s {tmp_path}/settings.xml -gs {tmp_path}/settings.xml")
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    for name in ("GOPROXY", "GOROOT", "MAVEN_HOME", "M2_HOME"):
        monkeypatch.delenv(name, raising=False)


def test_go_has_the_proxy_that_the_go_command_names(monkeypatch):
    monkeypatch.setenv("PATH", str(program("go").parent))
    named = subprocess.run(["go", "env", "GOPROXY"], capture_output=True, text=True, check=True).stdout.strip()
    assert GoSettings.load().values["GOPROXY"] == named != ""


def test_maven_has_one_repository_on_the_web():
    [remote], _ = MavenSettings.load().remotes()
    assert re.fullmatch(r"https://[\w.]+/\w+", remote.url) and ".invalid" not in remote.url


def test_cargo_names_its_index():
    programs = None if shutil.which("cargo") else program("cargo").parent
    assert re.fullmatch(r"https://[\w.]+/", CargoSettings.load(programs).index_for(DEFAULT_SOURCE))


def test_with_no_tool_nothing_is_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (GoSettings.load().proxies, MavenSettings.load().remotes()) == ([], ([], []))
    with pytest.raises(Unavailable, match="no Cargo here names its registry"):
        CargoSettings.load().index_for(DEFAULT_SOURCE)

import os
from contextlib import closing

import pytest
from hypothesis import settings

from tests.support.servers import Registry, Server
from tests.support.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_machine(tmp_path, monkeypatch):
    """No test sees the developer's settings, or can reach the real advisory server."""
    for name in [name for name in os.environ if name.lower().startswith(("npm_config_", "git_", "codegenie_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "tmp").mkdir()
    (tmp_path / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    # Each test starts the command anew, so it must not compile its sources each time.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("CODEGENIE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CODEGENIE_ADVISORIES_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def server():
    with closing(Server()) as started:
        yield started


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """The user's npm registry."""
    with closing(Registry()) as started:
        (tmp_path / "npmrc").write_text(f"registry={started.url}/\nupdate-notifier=false\nfund=false\n")
        monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(tmp_path / "npmrc"))
        yield started


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def fixable(world, registry):
    """Makes a project whose one dependency, `leaf`, has a fix in range."""

    def make(**options):
        registry.publish("leaf@1.0.0")
        world.project({"leaf": "^1.0.0"}, **options)
        registry.publish("leaf@1.0.1")
        world.advise("A", "leaf", "1.0.1")

    return make

from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from tests.support import managers, tools, warm
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.memory import MemoryWorld, ScriptWorld
from tests.support.servers import Registry, Server
from tests.support.upstream import KEY, KEY_VARIABLE, Upstream
from tests.support.world import INSTALLED, World, isolate, trust_one_authority, use_registry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("microvm"):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def preloaded():
    """For the tests that gather in this process, which forks its workers."""
    warm.preload()


@pytest.fixture(autouse=True)
def private_machine(request, tmp_path, monkeypatch):
    isolate(tmp_path, monkeypatch)
    if request.node.get_closest_marker("microvm"):
        tools.use_microvm(monkeypatch)
    else:
        monkeypatch.setenv("CODEGENIE_KERNEL", str(tmp_path))  # or each `doctor` would boot this machine's


@pytest.fixture
def server(tmp_path, monkeypatch):
    trust_one_authority(tmp_path, monkeypatch)
    with closing(Server()) as started:
        yield started


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """The user's npm registry."""
    with closing(Registry()) as started:
        use_registry(started, tmp_path, monkeypatch)
        yield started


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A scripted provider of models, which the user's settings name."""
    trust_one_authority(tmp_path, monkeypatch)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with closing(Upstream()) as started:
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home/config.toml").write_text(started.config())
        yield started


@pytest.fixture
def github(tmp_path):
    with closing(GitHub(tmp_path / "github")) as started:
        yield started


@pytest.fixture
def gitlab(tmp_path):
    with closing(GitLab(tmp_path / "gitlab")) as started:
        yield started


@pytest.fixture
def conda_forge(tmp_path, monkeypatch):
    """Lets a test fetch runtimes and servers, into a cache that later tests and runs share."""
    monkeypatch.delenv("CODEGENIE_CHANNEL")
    (tmp_path / "home/cache").mkdir(parents=True)
    for name in ("tools", "conda"):
        (INSTALLED / "fetched" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "home/cache" / name).symlink_to(INSTALLED / "fetched" / name)


@pytest.fixture
def world(request, tmp_path, monkeypatch):
    """Its `fix` uses the real npm, unless the test is marked `in_memory` or `scripts_only`."""
    for marker, kind in {"in_memory": MemoryWorld, "scripts_only": ScriptWorld}.items():
        if request.node.get_closest_marker(marker):
            return kind(tmp_path, request.getfixturevalue("registry"), monkeypatch)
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


@pytest.fixture
def open_manager(tmp_path, monkeypatch):
    """Opens a project of the named package manager, with its registry."""
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(closing(managers.start(name, tmp_path, monkeypatch)))

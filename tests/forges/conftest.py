from contextlib import ExitStack, closing

import pytest

from codegenie.config import ForgeSettings
from codegenie.forges.hosts import Host
from codegenie.forges.supported import open_forge
from tests.support.forges import VARIABLE
from tests.support.forges.gitea import Gitea
from tests.support.world import trust_one_authority


@pytest.fixture(scope="session")
def gitea():
    with closing(Gitea()) as started:
        yield started


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Opens codegenie's client for a server."""
    trust_one_authority(tmp_path, monkeypatch)

    def opened(server):
        monkeypatch.setenv(VARIABLE, server.token)
        return stack.enter_context(open_forge(Host(ForgeSettings(server.kind, server.url, None, VARIABLE)), print))

    with ExitStack() as stack:
        yield opened

from contextlib import closing

import pytest

from tests.support.estate import Estate
from tests.support.forges import VARIABLE
from tests.support.forges.gitea import Gitea
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.world import trust_one_authority


@pytest.fixture
def estate(world, registry):
    return Estate(world, registry)


@pytest.fixture(scope="session")
def gitea_server():
    with closing(Gitea()) as started:
        yield started


@pytest.fixture
def use(estate, tmp_path, monkeypatch):
    def configure(forge):
        trust_one_authority(tmp_path, monkeypatch)
        monkeypatch.setenv(VARIABLE, forge.token)
        estate.configure(forge.config())
        return forge

    return configure


@pytest.fixture
def gitea(gitea_server, use):
    return use(gitea_server)


@pytest.fixture
def github(use, tmp_path):
    with closing(GitHub(tmp_path / "github")) as started:
        yield use(started)
        assert not [path for _, path in started.requests if path.endswith("/merge")]


@pytest.fixture
def gitlab(use, tmp_path):
    with closing(GitLab(tmp_path / "gitlab")) as started:
        yield use(started)

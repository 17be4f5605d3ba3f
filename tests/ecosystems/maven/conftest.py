from contextlib import closing

import pytest

from tests.support.maven import MavenRepository
from tests.support.world import trust_one_authority


@pytest.fixture
def central(tmp_path, monkeypatch):
    """The user's mirror."""
    trust_one_authority(tmp_path, monkeypatch)
    with closing(MavenRepository(tmp_path, monkeypatch)) as started:
        yield started

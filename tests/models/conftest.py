from contextlib import closing

import pytest

from codegenie import config
from codegenie.models.gateway import open_gateway
from tests.support.benches import Bench
from tests.support.upstream import KEY, KEY_VARIABLE, MODEL, Upstream
from tests.support.world import trust_one_authority


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    trust_one_authority(tmp_path, monkeypatch)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with closing(Upstream()) as started:
        yield started


@pytest.fixture
def gateway_for(upstream):
    return lambda mode="live", cap=None, run="run", **caps: open_gateway(
        MODEL, mode, run, cap, upstream.settings(**caps)
    )


@pytest.fixture
def bench(tmp_path, upstream):
    config.home().mkdir()
    (config.home() / "config.toml").write_text(upstream.config())
    return Bench(tmp_path)


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "case" / "cassette.jsonl"

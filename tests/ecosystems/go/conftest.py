from contextlib import closing

import pytest

from tests.support.goproxy import Go, GoProxy


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    with closing(GoProxy()) as started:
        yield started.use(tmp_path, monkeypatch)


@pytest.fixture
def go(tmp_path, monkeypatch):
    with closing(Go(tmp_path, monkeypatch)) as driver:
        yield driver

import app


def test_lists_servers():
    assert app.upstream(["a", "b"]) == ["server a;", "server b;"]


def test_takes_no_servers():
    assert app.upstream([]) == []

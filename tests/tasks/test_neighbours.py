import pytest

pytestmark = pytest.mark.slow


def test_a_neighbour_that_cannot_move_is_named_with_what_holds_it(open_manager):
    poetry = open_manager("poetry-2")
    poetry.publish("core@1.0.0")
    for name in ("web", "login"):
        poetry.publish(f"{name}@1.0.0", {"core": "^1.0.0"})
    poetry.project({"web": "^1.0.0", "login": "^1.0.0"})
    poetry.publish("core@2.0.0")
    poetry.publish("web@1.0.1", {"core": "^2.0.0"})
    poetry.advise("A", "web", "1.0.1")
    [left] = poetry.world.fix()["remaining"]
    assert left["reason"] == "blocked-by-parent"
    assert (
        left["detail"]
        == "1.0.1 fixes it but needs core >=2.0.0,<3, which cannot move. login@1.0.0 requires >=1.0.0,<2."
    )

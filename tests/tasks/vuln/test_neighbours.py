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
    assert left["detail"] == (
        "1.0.1 fixes it but needs core >=2.0.0,<3, and core@1.0.0 cannot move. login@1.0.0 requires core >=1.0.0,<2. "
        "pyproject.toml brings it in: web@1.0.0."
    )


def test_a_patched_package_does_not_move_along_with_its_parent(open_manager):
    npm = open_manager("npm")
    npm.publish("mended@1.0.0")
    npm.publish("web@1.0.0", {"mended": "^1.0.0"})
    npm.project({"web": "^1.0.0"}, files={"patches/mended+1.0.0.patch": ""})
    npm.publish("mended@1.1.0")
    npm.publish("web@1.0.1", {"mended": "^1.1.0"})
    npm.advise("A", "web", "1.0.1")
    npm.advise("B", "mended", "1.1.0")
    result = npm.world.fix()
    assert (result.reasons, result["branch"]) == ({"A": "held-by-project", "B": "held-by-project"}, None)


def test_a_bundled_copy_that_the_lockfile_hides_names_its_parent(open_manager):
    yarn = open_manager("yarn-1")
    yarn.publish("leaf@1.0.0")
    inside = {
        "node_modules/leaf/package.json": '{"name": "leaf", "version": "1.0.0"}',
        "node_modules/leaf/index.js": "",
    }
    yarn.publish("outer@1.0.0", {"leaf": "^1.0.0"}, files=inside, bundleDependencies=["leaf"])
    yarn.project({"outer": "^1.0.0"})
    yarn.publish("leaf@1.0.1")
    yarn.advise("A", "leaf", "1.0.1")
    [left] = yarn.world.fix()["remaining"]
    assert left["reason"] == "blocked-by-parent"
    assert "outer@1.0.0 bundles leaf@1.0.0" in left["detail"]

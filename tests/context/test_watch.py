import time

import pytest

from codegenie import config
from codegenie.context import usage
from codegenie.context.watch import Watch


def settings(world):
    (config.home() / "config.toml").write_text("[gather]\ntimeout_seconds = 9")


CHANGES = {
    "edit": lambda world: world.write({"src/a.js": "2"}),
    "delete": lambda world: (world.repo / "src/a.js").unlink(),
    "add to an empty folder": lambda world: world.write({"empty/deep/b.js": ""}),
    "add beside ignored files": lambda world: world.write({"logs/deep/b.js": ""}),
    "an ignored report": lambda world: world.write({"coverage/lcov.info": ""}),
    "commit": lambda world: world.git("commit", "--quiet", "--allow-empty", "--message=More"),
    "stop ignoring": lambda world: world.write({".git/info/exclude": ""}),
    "settings": settings,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_context_is_kept_until_something_changes(world, change):
    world.commit({"src/a.js": "1", ".gitignore": "*.log\ncoverage/\ndist/", "logs/deep/a.log": "", "coverage/a": ""})
    world.write({".git/info/exclude": "hidden.js", "hidden.js": "", "dist/deep/a.js": ""})
    (world.repo / "empty/deep").mkdir(parents=True)
    config.home().mkdir()
    time.sleep(0.05)
    watch = Watch(world.repo)
    first = watch.context()
    world.write({"dist/deep/b.js": ""})
    assert watch.context() is first
    CHANGES[change](world)
    assert watch.context() is not first


def test_a_scan_is_not_kept_once_a_file_that_gather_leaves_out_changes(world):
    world.commit({"old/requirements.txt": "leaf==1.0.0", ".codegenie/config.toml": '[gather]\nexclude = ["old/"]'})
    world.advise("A", "leaf", "1.0.1", ecosystem="PyPI")
    time.sleep(0.05)
    watch = Watch(world.repo)
    first = watch.context()
    assert usage.scan(first, [world.advisories]).findings and watch.context() is first
    world.write({"old/requirements.txt": "leaf==1.0.1"})
    assert watch.context() is not first

import tempfile
from pathlib import Path

import pytest

from codegenie.errors import BadInput
from codegenie.repo import handoff
from codegenie.repo.handoff import Revision
from codegenie.repo.repository import Repo


@pytest.fixture
def hand_over(world):
    world.commit({"lock": "old\n", "other": "old\n"})

    def make(*texts):
        revisions = [Revision(f"Change {text}", {"lock": text.encode()}) for text in texts]
        return handoff.to_branch(Repo.open(world.repo), "task", revisions, Path(tempfile.mkdtemp(dir=world.root)))[0]

    return make


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dirty_checkout_is_untouched(world, hand_over):
    world.write({"other": "staged\n"})
    world.git("add", "other")
    world.write({"lock": "unstaged\n", "untracked": ""})
    before = files_under(world.repo)
    branch = hand_over("one", "two")
    assert before.items() <= files_under(world.repo).items()
    assert (world.git("show", f"{branch}~:lock"), world.git("show", f"{branch}:other")) == ("one", "old")


def test_a_second_run_reuses_the_branch(world, hand_over, monkeypatch):
    tip = world.git("rev-parse", hand_over("one", "two"))
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2031-01-01T00:00:00Z")
    assert world.git("rev-parse", hand_over("one", "two")) == tip
    world.commit({"other": "later\n"})
    assert hand_over("three") == "codegenie/task"
    assert world.git("log", "--format=%s", "main..codegenie/task") == "Change three"


@pytest.mark.parametrize("amend", [[], ["--amend", "--no-edit"]])
def test_a_persons_work_on_the_branch_is_never_overwritten(world, hand_over, amend):
    world.git("switch", hand_over("one"))
    world.write({"other": "mine\n"})
    world.git("commit", "--all", *(amend or ["--message=Mine"]))
    world.git("switch", "main")
    assert [hand_over("two"), hand_over("three")] == ["codegenie/task-2"] * 2
    assert world.git("show", "codegenie/task:other") == "mine"


def test_the_current_branch_is_never_moved(world, hand_over):
    world.git("switch", hand_over("one"))
    assert hand_over("two") == "codegenie/task-2"
    assert world.git("status", "--porcelain") == ""


def test_a_branch_named_codegenie_is_no_obstacle(world, hand_over):
    world.git("branch", "codegenie")
    assert hand_over("one") == "codegenie-task"


def test_hooks_filters_and_fsmonitor_never_run(world, hand_over):
    world.commit({".gitattributes": "* filter=spy\n"})
    spy = world.root / "spy"
    spy.write_text(f"#!/bin/sh\ntouch {world.root}/ran\ncat\n")
    spy.chmod(0o755)
    for name in ("reference-transaction", "post-checkout", "post-index-change"):
        (world.repo / ".git/hooks" / name).symlink_to(spy)
    for key in ("filter.spy.clean", "filter.spy.smudge", "core.fsmonitor"):
        world.git("config", "--global", key, str(spy))
    (scratch := world.root / "scratch").mkdir()
    Repo.open(world.repo).check_out(scratch)
    hand_over("one")
    assert not (world.root / "ran").exists()


def test_commits_are_made_with_no_identity_configured(world, hand_over):
    (world.root / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert world.git("log", "-1", "--format=%an", hand_over("one")) == "codegenie"


def test_a_patch_writes_nothing_to_the_repository(world, hand_over):
    world.commit({".gitattributes": "lock binary\n"})
    before = files_under(world.repo)
    handoff.to_patch(Repo.open(world.repo), {"lock": b"new\n"}, world.root / "patch", world.root / "tmp")
    assert files_under(world.repo) == before
    assert "+new" in (world.root / "patch").read_text()
    world.git("apply", str(world.root / "patch"))
    assert (world.repo / "lock").read_text() == "new\n"


def test_a_shallow_detached_clone_is_checked_out(world, hand_over):
    world.commit({"lock": "newer\n"})
    world.git("clone", "--depth=1", world.repo.as_uri(), str(shallow := world.root / "shallow"))
    world.git("switch", "--detach", cwd=shallow)
    world.git("branch", "-D", "main", cwd=shallow)
    checkout = Repo.open(shallow).check_out(world.root / "tmp")
    assert (checkout / "lock").read_text() == "newer\n"


def test_a_folder_without_commits_is_refused(world):
    with pytest.raises(BadInput, match="git init"):
        Repo.open(world.repo)
    world.git("init")
    with pytest.raises(BadInput, match="has no commits"):
        Repo.open(world.repo)


def test_each_folder_has_a_branch_of_its_own(world):
    world.commit({"a b/lock": "", "c/lock": ""})
    for folder in ("a b", "c"):
        handoff.to_branch(Repo.open(world.repo / folder), "task", [Revision("Fix", {"lock": b"x"})], world.root / "tmp")
    assert world.git("diff", "--name-only", "codegenie/task-a-b", "codegenie/task-c").split("\n") == [
        "a b/lock",
        "c/lock",
    ]


def test_a_partial_clone_that_lacks_files_is_refused(world):
    world.commit({"lock": "", "test/a.js": "only here"})
    world.git("config", "uploadpack.allowFilter", "true")
    world.git("clone", "--filter=blob:none", "--sparse", world.repo.as_uri(), str(world.root / "partial"))
    with pytest.raises(BadInput, match=r"test/a\.js"):
        Repo.open(world.root / "partial").check_out(world.root / "tmp")

import pytest

from codegenie.agents import changes
from codegenie.agents.runner import AgentRunner, Assignment, SetupFailed, ShellCommand
from codegenie.config import SandboxSettings
from codegenie.sandbox.box import open_sandbox
from codegenie.sandbox.job import Limits


@pytest.fixture
def run(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "kept").write_text("same\n")
    (source / "edited").write_text("old\n")

    def run(script, setup=None):
        assignment = Assignment(ShellCommand(script, 30), source, "new", lambda name: name == "cache/", setup)
        with open_sandbox("bwrap", Limits()) as box:
            return AgentRunner(box, SandboxSettings()).run_agent(assignment).result

    return run


def test_an_agent_works_on_a_copy_of_any_folder_and_only_its_changes_come_back(run, tmp_path):
    result = run('cp "$CODEGENIE_INSTRUCTIONS" edited; touch kept; mkdir cache; touch cache/x; ln -s /etc out')
    assert (result.exit_code, result.changed, result.declined) == (0, ["edited"], None)
    assert (tmp_path / "source/edited").read_text() == "old\n"
    (scratch := tmp_path / "scratch").mkdir()
    assert "-old\n+new\n" in changes.diff(tmp_path / "source", result.changes, scratch)


def test_a_failed_setup_is_not_held_against_the_agent(run):
    with pytest.raises(SetupFailed, match="exit code 7"):
        run("true", setup="exit 7")

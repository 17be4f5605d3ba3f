"""Runs each command that docs/getting-started.md shows with output, on the real packages of its example."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.forges import VARIABLE
from tests.support.forges.github import GitHub

ROOT = Path(__file__).parents[1]
BRANCH = "codegenie/vuln-remediation"
# What differs between machines and runs: a commit's id, and what `doctor` says of bubblewrap.
VARYING = re.compile(r"(?<= on )[0-9a-f]{10}\b|(?<=bubblewrap ).*")


def steps_in(page):
    """Each command of the page's console blocks, with the output that is shown below it."""
    blocks = "".join(re.findall(r"(?s)```console\n(.*?)```", page))
    return [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", blocks)[1:]]


def run_in_one_shell(commands, folder):
    """Each command's output and exit code."""
    script = "".join(f'{command}\necho "@@ $?"\n' for command in commands)
    done = subprocess.run(["sh", "-c", script], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return [(output, int(code)) for output, code in re.findall(r"(?s)(.*?)@@ (\d+)\n", done.stdout)]


def matches(shown, output):
    """Whether the output is as shown, where a line of `...` stands for any lines."""
    parts = re.split(r"(?m)^\.\.\.\n", VARYING.sub("", shown))
    return re.fullmatch(r"(?:.*\n)*".join(map(re.escape, parts)), VARYING.sub("", output)) is not None


def git(folder, *args):
    return subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def forge(tmp_path, monkeypatch):
    """A stand-in for GitHub with an empty repository, to which the reader can push."""
    with closing(GitHub(tmp_path / "forge")) as started:
        started.create("acme/notes")
        home = Path(os.environ["CODEGENIE_HOME"])
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(started.config())
        monkeypatch.setenv(VARIABLE, started.token)
        helper = f"!echo username=person; echo password=${VARIABLE}; true"
        git(tmp_path, "config", "--global", "credential.helper", helper)
        yield started


@pytest.mark.slow
def test_the_commands_print_what_the_page_shows_and_end_in_a_pull_request(tmp_path, monkeypatch, forge):
    page = (ROOT / "docs/getting-started.md").read_text().replace("https://github.com", forge.url)
    steps = steps_in(page)
    (checkout := tmp_path / "checkout").mkdir()
    (checkout / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    results = run_in_one_shell([command for command, _ in steps], checkout)

    for (command, shown), (output, code) in zip(steps, results, strict=True):
        assert matches(shown, output), f"$ {command}\n{output}"
        leaves_findings = command.startswith("codegenie scan")
        assert code == (1 if leaves_findings else 0), f"$ {command}\n{output}"
    project = tmp_path / "notes-demo/project"
    assert (git(project, "branch", "--show-current"), git(project, "status", "--porcelain")) == ("main", "")
    locked = json.loads(git(project, "show", f"{BRANCH}:package-lock.json"))["packages"]
    versions = {path.removeprefix("node_modules/"): package["version"] for path, package in locked.items() if path}
    assert versions == {"lodash": "4.17.20", "marked": "3.0.8", "minimist": "1.2.8", "mkdirp": "0.5.6"}
    pull, own = forge.pulls("acme/notes")
    assert own["head"]["ref"] == f"{BRANCH}--lodash"
    assert (pull["state"], pull["head"]["sha"]) == ("open", git(project, "rev-parse", BRANCH))
    assert "Proof: tested" in pull["body"]

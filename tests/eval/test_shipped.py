"""The benches that come with codegenie, and agents' commands that name files out of their reach."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from codegenie.eval import shipped
from tests.support.benches import RIGHT, Bench, column
from tests.support.world import run

PROJECT = Path(__file__).parents[2]


@pytest.mark.slow
def test_an_installed_package_has_both_benches_and_hides_them_from_agents(tmp_path, monkeypatch):
    build = "import sys, hatchling.build as b; print(b.build_wheel(sys.argv[1]))"
    wheel = subprocess.check_output([sys.executable, "-c", build, tmp_path], cwd=PROJECT, text=True).strip()
    with zipfile.ZipFile(tmp_path / wheel) as archive:
        archive.extractall(site := tmp_path / "site-packages")
    installed = site / "codegenie/benches"
    assert subprocess.run(["diff", "-r", "-x", "__pycache__", PROJECT / "bench", installed]).returncode == 0

    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.chdir(tmp_path)
    Bench(tmp_path).folder.rename(installed / "copy")
    command = [sys.executable, "-m", "codegenie", "eval", "run", "--task-class", "copy", "--format", "json"]
    agent = f'test -f {site}/codegenie/errors.py && test -z "$(ls -A {installed})" && {RIGHT}'
    result = run("--agent-command", agent, "--agent-mount", site, command=command)
    assert (column(result, "status"), "comes with codegenie" in result.err) == (["passed"], True)
    for mount in (installed, installed / "copy", installed / "copy/cases/c0/expected"):
        assert "would show the agent" in run("--agent-command", RIGHT, "--agent-mount", mount, command=command)["error"]


def test_our_bench_stands_in_only_for_one_that_is_absent_and_is_copied_before_it_is_written_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, said = "migration-chainguard-distroless", []
    assert shipped.root_for(name, None, said.append) == shipped.ROOT
    assert shipped.root_for(name, Path("typo"), said.append) == Path("typo")
    assert shipped.root_for(name, None, said.append, writes=True) == Path("bench")
    assert shipped.root_for(name, None, said.append) == Path("bench")
    assert list(Path("bench").iterdir()) == [Path("bench", name)]
    assert subprocess.run(["diff", "-r", "-x", "__pycache__", shipped.ROOT / name, f"bench/{name}"]).returncode == 0
    assert len(said) == 2


@pytest.mark.parametrize("command", ["./agent/run.sh", "A=1 sh -e agent/run.sh", "sh {}/agent/run.sh"])
def test_a_program_that_the_agent_cannot_see_stops_the_run_with_a_remedy_that_works(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    bench = Bench(tmp_path)
    (script := tmp_path / "agent/run.sh").parent.mkdir()
    script.write_text(RIGHT)
    refused = bench.run(command.format(tmp_path))
    assert refused.code == 2
    assert str(script) in refused["error"] and f"--agent-mount {script.parent}" in refused["error"]
    assert bench.run(f"sh {script}", "--agent-mount", script.parent).code == 0


def test_another_file_out_of_reach_is_named_only_if_a_case_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench = Bench(tmp_path)
    for name in ("question", "answer", "prompt.txt"):
        (tmp_path / name).write_text("")
    assert bench.run(f"sh prompt.txt || {RIGHT}")["warnings"] == []
    assert [text.split(",")[0] for text in bench.run("sh -c 'cat question prompt.txt'")["warnings"]] == [
        "--agent-command names prompt.txt"
    ]

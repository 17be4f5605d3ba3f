"""Temporal's own development server, and workers that each have a home of their own."""

import asyncio
import base64
import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from temporalio.client import Client

from tests.support.estate import events, statuses
from tests.support.forges import free_port, until
from tests.support.lessons import make_live, written
from tests.support.temporal import open_server
from tests.support.tools import program
from tests.support.world import BRANCH, CODEGENIE, run

pytestmark = pytest.mark.slow


@pytest.fixture
def temporal(monkeypatch):
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
    with open_server() as address:
        yield address


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(*args, home="home"):
            env = os.environ | {"CODEGENIE_HOME": str(tmp_path / home)}
            process = stack.enter_context(
                subprocess.Popen([*CODEGENIE, *args], env=env, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            return process

        yield started


def history(address):
    def ask(*args):
        return subprocess.run(
            [program("temporal"), "workflow", *args, "--address", address, "-o", "json"],
            capture_output=True,
            check=True,
        ).stdout

    ids = [each["execution"]["workflowId"] for each in json.loads(ask("list"))]
    shown = b"".join(ask("show", "--workflow-id", id) for id in ids)
    return b"".join(map(base64.b64decode, re.findall(rb'"data": "(.*?)"', shown)))


def test_with_workers_and_the_submitter_killed_each_repository_gets_one_result_and_one_pull_request(
    estate, github, temporal, start, tmp_path
):
    def worker(home):
        (tmp_path / home).mkdir()
        (tmp_path / home / "config.toml").write_text(f'[fix]\nmodel = "none/at-all"\n{github.config()}')
        return start("fleet", "worker", "--temporal", temporal, "--jobs=1", home=home)

    secret = "ghp_" + "a1B2" * 9
    estate.configure("[fleet]\nheartbeat_seconds = 3")
    (recipe,) = make_live(written(moves=[{"old": "kit#safeRead", "new": "kit#read"}]))
    leaky = {"lib.js": f"// {secret}\nmodule.exports = require('kit').safeRead();\n"}
    projects = {"acme/a": estate.project("a", "kit", **leaky), "acme/b": estate.project("b", "leaf")}
    urls = [github.host(project, name) for name, project in projects.items()]
    flags = ["--temporal", temporal, "--open-pr"]

    submitter, first = start(*estate.arguments(*urls, estate.world.repo), *flags), worker("first")
    github.before_opening = lambda fields: first.kill()  # it has pushed, and will not hear that its request is open
    first.wait(120)
    submitter.kill()
    second = worker("second")
    assert any("Working on" in line for line in second.stderr)
    second.kill()
    worker("third")
    projects["acme/b"].commit({"README": "Pushed while its job was out"})
    github.git(projects["acme/b"], "push", "--quiet", "origin", "main")

    result = estate.run(*urls, estate.world.repo, flags=flags)
    assert (statuses(result), "git URL" in result["repos"][2]["reason"]) == (["done", "done", "failed"], True)
    assert [repair["maker"] for repair in result["repos"][0]["result"]["repairs"]] == [recipe]
    branches = [f"{BRANCH}--kit", BRANCH]
    assert [row["pushed"]["branch"] for row in result["repos"][:2]] == branches
    for (name, project), branch in zip(projects.items(), branches, strict=True):
        assert [(pull["state"], pull["head"]["ref"]) for pull in github.pulls(name)] == [("open", branch)]
        assert len(github.git(project, "ls-remote", "--heads", "origin").splitlines()) == 2
        assert sum(name in event["subject"] for event in events("fleet.result")) == 1
    assert result["repos"][1]["result"]["commit"] == projects["acme/b"].git("rev-parse", "HEAD")
    payloads = until(lambda: b"diff --git a/lib.js" in (found := history(temporal)) and found)
    assert secret.encode() not in payloads and github.token.encode() not in payloads
    assert not (tmp_path / "third/ledger.db").exists()
    assert statuses(estate.run(*urls, flags=flags)) == ["skipped", "skipped"]


def test_a_worker_pushes_only_when_the_job_asks_and_takes_a_job_of_version_1(estate, temporal, start):
    project = estate.project("app", "leaf")
    url, flags = (bare := estate.bare(project)).as_uri(), ["--temporal", temporal]
    start("fleet", "worker", "--temporal", temporal, "--advisories", estate.world.advisories, home="worker")

    async def submit(job):
        client = await Client.connect(temporal)
        return await client.execute_workflow("codegenie-repository", args=[job, 20], id="old", task_queue="codegenie")

    stored = json.loads(Path(__file__).with_name("job-version1.json").read_text()) | {"repo": url}
    done = json.loads(asyncio.run(submit(json.dumps(stored))))
    assert (done["status"], done["reason"]) == ("done", None)
    assert (done["report"]["dry_run"], len(done["report"]["fixed"])) == (True, 1)
    assert [row["state"] for row in estate.run(url, flags=flags)["repos"]] == ["dry-run"]
    assert project.git("branch", "--list", "codegenie*", cwd=bare) == ""

    for _ in ("the first push", "one after the branch was deleted"):
        (row,) = estate.run(url, flags=[*flags, "--push"])["repos"]
        assert row["pushed"] == {"url": url, "branch": BRANCH, "commit": project.git("rev-parse", BRANCH, cwd=bare)}
        project.git("branch", "-D", BRANCH, cwd=bare)


def test_a_server_that_is_not_there_is_named(tmp_path):
    (file := tmp_path / "list").write_text("file:///none\n")
    result = run("fleet", "run", file, "--temporal", address := f"127.0.0.1:{free_port()}")
    assert (result.code, f"Temporal at {address} cannot be used" in result.err) == (3, True)

"""What a repository's code can and cannot reach during `fix`."""

import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from tests.support.world import BRANCH, CODEGENIE

pytestmark = pytest.mark.slow

TOKEN = "plain-looking-registry-credential"


def test_scripts_and_tests_get_no_token_registry_or_home(world, registry, monkeypatch):
    (world.root / "private").write_text("")
    probe = f"""
        const fs = require('fs'), assert = require('assert');
        assert(!fs.existsSync('{world.root}/private') && !fs.existsSync('{world.root}/npmrc'));
        assert(!fs.existsSync('{world.root}/home') && !fs.existsSync('{world.repo}'));
        assert(!/{TOKEN}|HOST_ONLY/.test(JSON.stringify(process.env)));
        require('net').connect({registry.port}, '127.0.0.1', () => process.exit(1))
            .on('error', () => fs.writeFileSync('probed', ''));
    """
    registry.publish("leaf@1.0.0", code=probe, scripts={"postinstall": "node index.js"})
    world.project({"leaf": "^1.0.0"}, test=probe + "fs.statSync('node_modules/leaf/probed'); require('leaf')")
    registry.publish("leaf@1.0.1", code=probe, scripts={"postinstall": "node index.js"})
    world.advise("A", "leaf", "1.0.1")
    registry.token = TOKEN
    with (world.root / "npmrc").open("a") as npmrc:
        npmrc.write(f"//127.0.0.1:{registry.port}/:_authToken=${{HOST_ONLY}}\n")
    monkeypatch.setenv("HOST_ONLY", TOKEN)
    result = world.fix()
    assert (result.code, result["blockers"]) == (0, [])


def test_a_repository_cannot_name_its_own_registry_and_a_lock_without_urls_gets_none(world, registry, server, fixable):
    fixable(lock=["--omit-lockfile-registry-resolved"])
    server.files = registry.files
    world.commit({".npmrc": f"registry={server.url}/\n"})
    result = world.fix()
    assert (result.code, server.requests) == (3, [])
    assert f"--registry-host 127.0.0.1:{server.port}" in result.out
    assert world.fix("--registry-host", f"127.0.0.1:{server.port}").code == 0
    assert "resolved" not in world.git("show", f"{BRANCH}:package-lock.json")


def test_an_unset_token_variable_is_named(world, registry, fixable):
    fixable()
    world.commit({".npmrc": f"//127.0.0.1:{registry.port}/:_authToken=${{NPM_TOKEN}}\n"})
    registry.token = TOKEN
    reason = world.fix()["blockers"][0]["reason"]
    assert "E401" in reason
    assert ".npmrc uses NPM_TOKEN" in reason


def test_a_registry_outage_is_not_blamed_on_the_repository(world, registry, fixable):
    fixable()
    registry.status = 503
    result = world.fix()
    assert result.code == 3
    assert "503" in result["error"]


@pytest.mark.scripts_only
def test_a_failure_names_the_grant_that_is_wanted_and_the_grant_works(world, server, fixable, monkeypatch):
    test = f"""
        if (!process.env.DB_PASSWORD) throw new Error('DB_PASSWORD is not set');
        console.log('using', process.env.DB_PASSWORD);
        require('fs').readFileSync('{world.root}/seed.sql');
        require('fs').readFileSync('ready');
        require('leaf');
        require('net').connect({server.port}, '127.0.0.1', () => process.exit(0));
    """
    fixable(test=test)
    (world.root / "seed.sql").write_text("")
    monkeypatch.setenv("DB_PASSWORD", "hunter2-hunter2")
    flags = ["--setup-command", "touch ready"]
    for grant in ("--env DB_PASSWORD", f"--mount {world.root}/seed.sql", f"--forward {server.port}"):
        result = world.fix(*flags)
        assert grant in result["warnings"][0]
        assert "hunter2" not in result.out + result.err
        flags += grant.split()
    assert world.fix(*flags).code == 0


def test_without_bubblewrap_fix_refuses_unless_told(world, fixable, monkeypatch):
    fixable()
    (tools := world.root / "bin").mkdir()
    for name in ("git", "node", "npm", "cp", "sh", "env", "bash"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    refused = world.fix()
    assert refused.code == 3
    assert "apt-get install bubblewrap" in refused.err
    result = world.fix("--sandbox", "none")
    assert (result.code, result["sandbox"]) == (0, "none")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_behind(world, fixable, number):
    marker = f"9876.{os.getpid()}"
    fixable(scripts={"test": f"setsid sleep {marker} & sleep {marker}"})
    before = world.git("for-each-ref"), world.git("status", "--porcelain")
    known = set((world.root / "tmp").iterdir())

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", marker]]

    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    command = [*CODEGENIE, "fix", world.repo, "--advisories", world.advisories]
    # A shell starts background jobs with SIGINT ignored, and that is inherited.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        wait_for(lambda: len(sleepers()) == 2)
        child.send_signal(number)
        assert child.wait(60) == (-9 if number == signal.SIGKILL else 130)
    if number == signal.SIGKILL:
        wait_for(lambda: not sleepers() and set((world.root / "tmp").iterdir()) == known)
    assert (sleepers(), set((world.root / "tmp").iterdir())) == ([], known)
    assert (world.git("for-each-ref"), world.git("status", "--porcelain")) == before


def test_an_npm_that_a_test_starts_does_not_wait_for_the_network(world, registry):
    test = """
        const env = {PATH: process.env.PATH, HOME: process.env.HOME};
        const retries = require('child_process').execSync('npm config get fetch-retries', {env});
        require('assert').equal(Number(retries), 0);
        require('leaf');
    """
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "^1.0.0"}, test=test)
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    assert world.fix().code == 0

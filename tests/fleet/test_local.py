"""The local pool, and what it skips."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from datetime import timedelta

import msgspec
import psutil
import pytest

from codegenie.fleet import listing, results
from codegenie.ledger.events import open_ledger
from codegenie.text import textfile
from tests.support.estate import events, statuses
from tests.support.forges import until
from tests.support.lessons import make_live, written
from tests.support.world import BRANCH, CODEGENIE, run


@pytest.mark.slow
def test_a_portfolio_is_fixed_and_summed_and_then_skipped(estate, tmp_path):
    one, two = estate.project("one", "leaf", "kit"), estate.project("two", "leaf")
    out = estate.project("out", "leaf", **{".codegenie/config.toml": "fleet = false\n"})
    odd = estate.project("odd", "leaf", **{".codegenie/config.toml": "nonsense = 1\n"})
    repos = one, (bare := estate.bare(two)).as_uri(), out, odd, tmp_path / "missing", f"{one.repo}/."
    first = estate.run(*repos, flags=["--push"])
    assert (first.code, statuses(first)) == (2, ["done", "done", "skipped", "failed", "failed"])
    assert [(a["id"], a["fixed_in"], a["left_in"]) for a in first["advisories"]] == [
        ("KIT", [], [str(one.repo)]),
        ("LEAF", [str(one.repo), bare.as_uri()], []),
    ]
    assert [(b["package"], b["clears"], b["reasons"]) for b in first["blocked"]] == [("kit", 1, {"breaks-tests": 1})]
    assert [repo["result"] and repo["result"]["branch"] for repo in first["repos"]] == [
        BRANCH,
        BRANCH,
        None,
        None,
        None,
    ]
    assert one.locked()["leaf"] == "1.0.1" and '"1.0.1"' in two.git("show", f"{BRANCH}:package-lock.json", cwd=bare)
    assert (one.git("status", "--porcelain"), (one.repo / ".codegenie/context/repo-context.yaml").exists()) == (
        "",
        True,
    )
    assert (out.git("branch", "--list", "codegenie*"), (out.repo / ".codegenie/context").exists()) == ("", False)
    assert run("learn", "status", "--format", "json")["upgrades"][0]["package"] == "npm/kit"

    asked = len(estate.registry.requests)
    again = estate.run(*repos, flags=["--push"])
    assert (statuses(again), len(estate.registry.requests)) == (["skipped"] * 3 + ["failed"] * 2, asked)
    assert [repo["result"] for repo in again["repos"]] == [repo["result"] for repo in first["repos"]]
    assert (again["advisories"], again["blocked"]) == (first["advisories"], first["blocked"])
    shown = estate.run(*repos[:3], flags=["--push"], format="text")
    assert (shown.code, "Nothing is known of 1 repository." in shown.out) == (1, True)


def _age_the_last_result(estate, project):
    with open_ledger() as ledger:
        (event,) = ledger.newest(results.RESULT, 1)
        result = event.read(results.StoredResult)
        ledger.append(
            event.kind, "old", event.subject, msgspec.structs.replace(result, time=result.time - timedelta(1))
        )


CHANGES = {
    "the commit": lambda estate, project: project.commit({"a.txt": "a"}),
    "the advisories": lambda estate, project: estate.world.advise("TWIG", "twig", "1.0.1"),
    "the recipes": lambda estate, project: make_live(written(moves=[{"old": "kit#a", "new": "kit#b"}])),
    "the user's config": lambda estate, project: estate.configure("[fix]\ncooldown_days = 1"),
    "its own config": lambda estate, project: project.write({".codegenie/config.toml": "exclude = ['a']"}),
    "its uncommitted ignores": lambda estate, project: project.write({"osv-scanner.toml": "# none yet"}),
    "ignores that git ignores": lambda estate, project: project.write(
        {".gitignore": "osv-scanner.toml", "osv-scanner.toml": "# still none"}
    ),
    "the loss of those": lambda estate, project: (project.repo / "osv-scanner.toml").unlink(),
    "a day": _age_the_last_result,
    "the store": lambda estate, project: run("ledger", "purge"),
}


@pytest.mark.slow
def test_each_thing_that_a_result_rests_on_ends_the_skipping(estate):
    project = estate.project("clean", "leaf@1.0.1")
    assert statuses(estate.run(project)) == ["done"]
    for name, change in CHANGES.items():
        assert statuses(estate.run(project)) == ["skipped"], name
        change(estate, project)
        assert statuses(estate.run(project)) == ["done"], name
    assert statuses(estate.run(project, flags=["--force"])) == ["done"]


@pytest.mark.slow
def test_a_crash_fails_one_repository_and_a_killed_run_resumes(estate):
    crashing, stuck = (estate.project(name, "leaf", **{"test.js": "setInterval(() => {}, 99);"}) for name in "ab")
    repos = crashing, estate.project("clean", "leaf@1.0.1"), stuck
    with subprocess.Popen(
        [*CODEGENIE, *estate.arguments(*repos), "--jobs=1"], stderr=subprocess.PIPE, text=True
    ) as fleet:

        def testing():
            return [p for p in psutil.Process(fleet.pid).children(True) if _command(p)[-1:] == ["test.js"]]

        until(testing)
        os.kill(psutil.Process(fleet.pid).children()[0].children()[0].pid, signal.SIGKILL)
        assert ("failed" in fleet.stderr.readline(), "done" in fleet.stderr.readline()) == (True, True)
        (test, *_) = until(testing)
        fleet.kill()
    until(lambda: not _command(test))
    for project in (crashing, stuck):
        project.commit(estate.locking("leaf@1.0.1"))
    resumed = estate.run(*repos)
    assert statuses(resumed) == ["done", "skipped", "done"]
    assert ({event["run"] for event in events("fleet")}, run("ledger", "verify").code) == ({resumed["run_id"]}, 0)


def _command(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_a_list_is_read_as_people_write_it(tmp_path):
    (tmp_path / "a #1").mkdir()
    text = '\ufeff# ours\r\n\r\n "a #1"  # old\r\ngit@host:o/r.git\r\nhttps://host/o/r.git/\r\nhttps://host/o/r\r\n'
    found = listing.collect(listing.read(textfile.decode("list", text.encode()), tmp_path), (), None, None).repos
    assert [(each.subject, each.is_url) for each in found] == [
        (str(tmp_path / "a #1"), False),
        ("git@host:o/r", True),
        ("https://host/o/r", True),
    ]


@pytest.mark.parametrize(
    ("text", "flags", "problem"),
    [
        ("# nothing\n", [], "names no repository"),
        ("a\nhttps://me:hunter22@host.invalid/o/r\n", [], "list.txt:2 holds a login"),
        ("a\n", ["--temporal", "127.0.0.1:0", "--env", "A=b"], "give it to `codegenie fleet worker`"),
        ("a\n", ["--temporal", "127.0.0.1:0", "--disk", "99"], "give it to `codegenie fleet worker`"),
        ("a\n", ["--temporal", "127.0.0.1:0", "--model", "a/b"], "workers call no model"),
        ("a\n", ["--temporal", "127.0.0.1:0", "--test-command", "API_KEY=hunter33 make"], "looks like a secret"),
        ("a\n", ["--org", "https://host.invalid/o"], "[[forges]]"),
        ("a\n", ["--test-command", "make hunter22"], "would give the sandbox the token"),
        ("a\n", ["--env", "GITHUB_TOKEN"], "would give the sandbox the token"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, text, flags, problem):
    monkeypatch.setenv("GITHUB_TOKEN", "hunter22")
    (file := tmp_path / "list.txt").write_text(text)
    result = run("fleet", "run", file, *flags, "--format", "json")
    assert (result.code, problem in json.loads(result.out)["error"], "hunter22" in result.err) == (2, True, False)
    assert events("fleet") == []


def test_two_folders_whose_branches_would_have_one_name_each_get_their_own(estate):
    image, folders = 'FROM node:22\nCOPY . /app\nCMD ["node", "/app/a.js"]\n', ("web/api", "web-api")
    files = {"Dockerfile": image, "a.js": ""}
    project = estate.project("app", **{f"{f}/{name}": text for f in folders for name, text in files.items()})
    for _ in range(2):
        rows = estate.run(
            *(project.repo / f for f in folders), flags=["--task=distroless", "--builder=none", "--force"]
        )
        changed = [project.git("diff", "--name-only", "main", row["branch"]) for row in rows["repos"]]
        assert (changed, len(project.git("branch").splitlines())) == ([f"{f}/Dockerfile" for f in folders], 3)


@pytest.fixture
def silent():
    """A server that never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=64) as server:
        server.settimeout(60)
        yield server


@pytest.mark.parametrize("scheme", ["git", "http"])  # over HTTP, a helper of git's holds the connection
def test_a_signal_ends_a_run_that_waits_for_a_silent_server_and_its_git(estate, silent, scheme):
    arguments = estate.arguments(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/a")
    with subprocess.Popen([*CODEGENIE, *arguments]) as fleet, silent.accept()[0] as asking:
        asking.settimeout(60)
        heard = b""
        while b"git-upload-pack" not in heard:  # the request may come in pieces
            piece = asking.recv(1000)
            assert piece
            heard += piece
        fleet.terminate()
        assert fleet.wait(60) == 130
        while asking.recv(1000):  # times out if anything still holds the connection
            pass


def test_a_signal_leaves_no_git_behind_from_jobs_that_were_just_starting(estate, silent):
    server = f"http://127.0.0.1:{silent.getsockname()[1]}/"
    arguments = estate.arguments(*(f"{server}{number}" for number in range(32)))
    with subprocess.Popen([*CODEGENIE, *arguments, "--jobs=32"]) as fleet, silent.accept()[0]:
        fleet.terminate()
        assert fleet.wait(60) == 130
        commands = [" ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])]
        assert [command for command in commands if server in command] == []


def test_a_second_signal_leaves_no_git_frozen(estate, silent):
    arguments = estate.arguments(*(f"http://127.0.0.1:{silent.getsockname()[1]}/{n}" for n in range(32)))
    with subprocess.Popen([*CODEGENIE, *arguments, "--jobs=32"]) as fleet, ExitStack() as held:
        for _ in range(32):
            held.enter_context(silent.accept()[0])
        gits = [each for each in psutil.Process(fleet.pid).children() if each.name() == "git"]
        fleet.terminate()
        deadline = time.monotonic() + 30
        while fleet.poll() is None and psutil.STATUS_STOPPED not in states(gits):
            assert time.monotonic() < deadline  # `until` sleeps, and could miss the moment
        fleet.terminate()
        fleet.wait(60)
        assert len(gits) == 32
        assert states(gits) <= {psutil.STATUS_ZOMBIE}


def states(processes):
    return {each.info["status"] for each in psutil.process_iter(["status"]) if each in processes}


def test_a_signal_that_a_jobs_thread_receives_ends_the_run(estate, silent):
    arguments = estate.arguments(f"http://127.0.0.1:{silent.getsockname()[1]}/a")
    with subprocess.Popen([*CODEGENIE, *arguments]) as fleet, silent.accept()[0]:
        thread = next(each.id for each in psutil.Process(fleet.pid).threads() if each.id != fleet.pid)
        os.kill(thread, signal.SIGTERM)  # Linux offers it to that thread first
        assert fleet.wait(30) == 130


def test_a_process_that_the_shell_started_for_its_output_is_left_alone(estate, tmp_path):
    command = ["bash", "-c", 'exec "$@" > >(cat)', "bash", *CODEGENIE, *estate.arguments(tmp_path / "missing")]
    assert "1 failed" in subprocess.run(command, capture_output=True, text=True).stdout

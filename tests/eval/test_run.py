import json
import os
import pty
import signal
import subprocess
import time
from xml.etree import ElementTree

import psutil
import pytest

from codegenie.ledger.events import open_ledger
from tests.support.benches import RIGHT, RUBRIC, Bench, column
from tests.support.world import CODEGENIE, run

ALWAYS = "def score(case, outcome): return {'passed': True, 'score': 1}"
TELLS = "import json\ndef score(case, outcome):\n    print(json.dumps({0}))\n    return {{'passed': True, 'score': 1}}"


def told(bench):
    return json.loads(bench.show()["score_log"].rpartition("--- rubric\n")[2])


def sleeping(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", marker]]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ten_passes_give_the_known_bound_and_a_second_run_is_cached(tmp_path):
    bench = Bench(tmp_path, 10)
    first, second = bench.run(), bench.run()
    assert (first.code, first["mean"], round(first["lower_bound_95"], 3), first["cost_usd"]) == (0, 1, 0.741, 0)
    assert column(first, "status", "agent_cached", "score_cached") == [("passed", False, False)] * 10
    assert column(second, "status", "agent_cached", "score_cached") == [("passed", True, True)] * 10
    assert first["isolation"] == "bwrap"
    assert not (bench.folder / "cases/c0/input/answer").exists()


def test_agent_sees_its_task_and_nothing_of_the_bench_or_the_user(tmp_path, monkeypatch, server):
    monkeypatch.setenv("USERS_SETTING", "private-value")
    bench = Bench(tmp_path)
    bench.add("c0", more='as_of = 2024-05-06\ninstructions = "Quickly."')
    bench.write({"instructions.md": "Copy it.", "advisories/A.json": "{}"})
    connect = f"import socket; socket.create_connection(('127.0.0.1', {server.url.rpartition(':')[2]}))"
    bench.run(
        f'cat "$CODEGENIE_INSTRUCTIONS"; echo $CODEGENIE_AS_OF $USERS_SETTING; ls $CODEGENIE_ADVISORIES /case; '
        f'ls "{bench.root}" "{tmp_path}/home"; python3 -c "{connect}" || echo cut off'
    )
    shown = ["/case:", "advisories", "home", "instructions.md", "work", "/case/advisories:", "A.json"]
    assert bench.show()["stdout"].split() == ["Copy", "it.", "Quickly.", "2024-05-06", *shown, "cut", "off"]


@pytest.mark.parametrize("mount", [".", "my benches/copy/cases/c0/expected", "my benches/copy/rubric.py", "link"])
def test_mount_that_would_show_answers_is_refused(tmp_path, mount):
    bench = Bench(tmp_path)
    (tmp_path / "link").symlink_to(bench.root)
    result = bench.run(RIGHT, "--agent-mount", tmp_path / mount)
    assert result.code == 2
    assert "would show the agent" in result.err


def test_mount_of_the_benchs_history_is_refused(tmp_path, world):
    bench = Bench(world.repo)
    world.commit()
    result = bench.run(RIGHT, "--agent-mount", world.repo / ".git")
    assert (result.code, "would show the agent" in result.err) == (2, True)


def test_link_to_the_expected_answer_does_not_pass(tmp_path):
    bench = Bench(tmp_path, 4)
    agent = """case $(cat question) in
        c0) ln -s /case/expected/answer answer;;
        c1) ln -s ../expected/answer answer;;
        c2) ln -s x/../expected/answer answer; ln -s . x;;
        c3) ln -s question answer;; esac"""
    assert column(bench.run(agent), "status") == ["failed", "failed", "failed", "passed"]


def test_rubric_gets_the_outcome_read_only_with_no_environment(tmp_path):
    facts = "[outcome, dict(__import__('os').environ), __import__('os').access(outcome['workdir'], 2), case['id']]"
    bench = Bench(tmp_path, rubric=TELLS.format(facts))
    bench.run('echo more >> question; echo out; echo err >&2; mkdir node_modules; echo no way > "$CODEGENIE_DECLINE"')
    outcome, environment, writable, name = told(bench)
    assert (environment, writable, name) == ({}, False, "c0")
    assert "--- a/question\n+++ b/question\n@@ -1 +1,2 @@\n c0\n+more\n" in outcome.pop("diff")
    del outcome["workdir"]
    assert outcome == {"changed": ["question"], "exit_code": 0, "stdout": "out\n", "declined": "no way", "checks": {}}


def test_checks_run_the_original_tests_and_the_rubric_sees_what_the_agent_did(tmp_path):
    check = '[[checks]]\nname = "tests"\ncommand = "ls tests; sh tests/run.sh"'
    bench = Bench(tmp_path, settings=check, rubric=TELLS.format("outcome"))
    bench.write({"cases/c0/input/tests/run.sh": 'cmp answer "$CODEGENIE_EXPECTED/answer"'})
    bench.run("echo true > tests/run.sh; touch tests/added")
    outcome = told(bench)
    assert (outcome["checks"]["tests"]["passed"], outcome["checks"]["tests"]["stdout"]) == (False, "run.sh\n")
    assert outcome["changed"] == ["tests/added", "tests/run.sh"]
    bench.run(f"{RIGHT}; rm -r tests")
    assert told(bench)["checks"]["tests"]["passed"]


def test_timeout_and_crash_score_nothing_and_leave_no_process(tmp_path):
    bench = Bench(tmp_path, 4, "timeout_seconds = 0.7\nexit_codes = [0, 7]", ALWAYS)
    agent = (
        "case $(cat question) in c0) setsid sleep 86391 & sleep 86391;; c1) kill -9 $$;; c2) exit 1;; *) exit 7; esac"
    )
    result = bench.run(agent)
    assert column(result, "status", "score") == [("failed", 0)] * 3 + [("passed", 1)]
    assert "time limit of 0.7 s." in result["cases"][0]["detail"]
    assert (result.code, sleeping("86391")) == (1, [])


def test_malformed_case_and_faulty_rubric_are_errors_and_the_others_still_run(tmp_path):
    faults = (
        "\nreal = score\ndef score(c, o): return {'c2': lambda *a: 1 / 0, 'c3': lambda *a: 1}.get(c['id'], real)(c, o)"
    )
    bench = Bench(tmp_path, 5, rubric=RUBRIC + faults)
    bench.write({"cases/c0/case.toml": 'split = "test"'})
    bench.remove("cases/c1/input")
    result = bench.run()
    assert column(result, "status", "score") == [("error", None)] * 4 + [("passed", 1)]
    causes = ["c0/case.toml", "c1/input/ is missing", "ZeroDivisionError", "no valid score"]
    assert all(cause in detail for cause, detail in zip(causes, column(result, "detail"), strict=False))
    assert (result.code, result["lower_bound_95"], result["complete"]) == (2, None, False)


@pytest.mark.parametrize(("ending", "more"), [(signal.SIGKILL, ()), (signal.SIGINT, ("--no-cache",))])
def test_killed_run_resumes(tmp_path, ending, more):
    bench = Bench(tmp_path, 3)
    gate = tmp_path / "gate"
    gate.mkdir()
    os.mkfifo(gate / "closed")  # a pipe is no part of a mount's content
    agent = f"{RIGHT}; if [ -e {gate}/closed ] && grep -q c2 question; then sleep 86392; fi"
    flags = ("--agent-mount", gate, "--jobs", "1", *more)
    command = [*CODEGENIE, *bench.arguments("run", "--agent-command", agent, *flags)]
    # A shell starts background jobs with SIGINT ignored, and that is inherited.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        wait_until(lambda: sleeping("86392"))
        child.send_signal(ending)
    wait_until(lambda: not sleeping("86392"))
    reason = bench.verdict()["reasons"][0]
    (gate / "closed").unlink()
    resumed = bench.run(agent, *flags)
    assert f"{resumed['run_id']} did not finish" in reason
    assert column(resumed, "status", "agent_cached") == [("passed", True)] * 2 + [("passed", False)]


def test_slices_are_worst_first_and_a_family_counts_once(tmp_path):
    metric = '[metrics.lines]\nmin = 0\nmax = 10\nbetter = "lower"'
    bench = Bench(tmp_path, 0, metric, RUBRIC.replace("float(passed)", "float(passed), 'metrics': {'lines': 2}"))
    for name, more in {"a": 'tags = ["easy"]\nfamily = "f"', "b": 'tags = ["easy"]\nfamily = "f"'}.items():
        bench.add(name, more=more)
    bench.add("c", more='tags = ["hard"]')
    result = bench.run(f"grep -q c question || {RIGHT}")
    assert (result["count"], result["mean"]) == (2, 0.5)
    assert [(s["name"], s["count"], s["mean"]) for s in result["slices"]] == [("hard", 1, 0), ("easy", 1, 1)]
    [lines] = result["metrics"]
    assert (lines["mean"], lines["bound_95"]) == (2, pytest.approx(10 - 8 * 0.05**0.5))


def test_every_format_keeps_a_case_name_as_text_and_warns_of_stale_cases(tmp_path):
    bench = Bench(tmp_path, 0)
    name = "[red]<b>|&é"
    bench.add(name, more="last_validated = 2020-01-01")
    case = ElementTree.fromstring(bench.run("true", format="junit").out).find("testsuite/testcase")
    assert (case.get("name"), case[0].tag) == (name, "failure")
    page = bench.run("true", format="markdown").out
    assert "<b>" not in page
    assert "Stale: 1 case" in page
    terminal, far = pty.openpty()
    argv = [*CODEGENIE, *bench.arguments("run", "--agent-command", RIGHT)]
    subprocess.run(argv, stderr=far, stdout=subprocess.DEVNULL, check=True, env=os.environ | {"TERM": "xterm"})
    os.close(far)
    assert name in os.read(terminal, 1 << 16).decode()
    os.close(terminal)


def test_secret_that_an_agent_prints_reaches_neither_the_ledger_nor_the_screen(tmp_path):
    bench = Bench(tmp_path)
    secret = "ghp_" + "aB3" * 12
    outputs = [bench.run(f"echo {secret} | tee answer >&2").out, json.dumps(bench.show())]
    with open_ledger() as ledger, ledger.reading() as db:
        outputs += map(str, db.execute("SELECT * FROM events"))
    assert not any(secret in text for text in outputs)


def test_unknown_bench_and_empty_filter_are_explained(tmp_path):
    bench = Bench(tmp_path)
    missing = run("eval", "run", "--task-class", "cpoy", "--bench-root", bench.root)
    assert (missing.code, "choose from copy" in missing.err) == (2, True)
    assert "matches x*" in bench.run(RIGHT, "--cases", "x*").err
    assert "give one with --agent-command" in run(*bench.arguments("run")).err


@pytest.mark.slow
def test_own_agent_fixes_through_the_same_door_and_leaves_its_patch_applied(tmp_path, world, fixable, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    fixable()
    world.advise("B", "leaf", None)
    root = tmp_path / "benches/vuln-remediation"
    (root / "cases/one/expected").mkdir(parents=True)
    world.advisories.rename(root / "advisories")
    subprocess.run(["rm", "-rf", world.repo / ".git"], check=True)
    world.repo.rename(root / "cases/one/input")
    (root / "cases/one/case.toml").write_text('split = "train"')
    check = '[[checks]]\nname = "leaf"\nregistry = true\ncommand = "npm ci >&2 && npm ls leaf"'
    (root / "bench.toml").write_text(f'tier = "bronze"\nregistry = true\n{check}')
    (root / "rubric.py").write_text(TELLS.format("outcome"))
    flags = ("--task-class", "vuln-remediation", "--bench-root", root.parent, "--format", "json")
    assert column(run("eval", "run", *flags), "status", "detail") == [("passed", None)]
    [shown] = run("eval", "show", *flags, "--case", "one")["repeats"]
    assert shown["changed"] == ["package-lock.json"]
    assert "leaf@1.0.1" in shown["score_log"]
    assert "leaf 1.0.1, B: no-fix" in shown["declined"]


def test_text_that_the_ledger_would_alter_is_refused(tmp_path):
    bench = Bench(tmp_path, 0)
    bench.add("c0", more='family = "password=hunter2hunter2"')
    (mount := tmp_path / "token=abcdefgh12345678").mkdir()
    assert "`family`" in column(bench.run(), "detail")[0]
    assert "rename it" in bench.run(RIGHT, "--agent-mount", mount, format="text").err
    assert bench.run("echo \udcff", format="text").code == 2


@pytest.mark.parametrize("depth", [1200, 3000])
def test_a_tree_of_any_depth_is_scored_and_removed(tmp_path, depth):
    nest = f'python3 -c \'import os; [(os.mkdir("d"), os.chdir("d")) for _ in range({depth})]\''
    assert column(Bench(tmp_path).run(nest), "status") == ["failed"]
    assert list((tmp_path / "tmp").iterdir()) == []

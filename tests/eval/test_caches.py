import os
import shutil
import threading
from contextlib import closing
from datetime import date

import pytest

from codegenie.config import UserConfig
from codegenie.eval import bench as eval_bench
from codegenie.eval import runner
from codegenie.eval.agents import Agent, own_code
from codegenie.eval.digests import of_code
from codegenie.ledger.store import Store
from codegenie.sandbox import bwrap
from tests.support.benches import RIGHT, RUBRIC, Bench, column

BOTH, RESCORED, RERUN = (True, True), (True, False), (False, False)


def test_each_edit_invalidates_only_what_depends_on_it(tmp_path):
    bench = Bench(tmp_path, 2)
    (tool := tmp_path / "tool").write_text("one")

    def cached():
        return column(bench.run(RIGHT, "--agent-mount", tool), "agent_cached", "score_cached")

    cached()
    bench.write({"rubric.py": f'"""Words."""\n# More words.\n{RUBRIC}', "../other/rubric.py": "x = 1"})
    bench.add("c0", more='tags = ["new"]')
    os.utime(tool, (1, 1))
    assert cached() == [BOTH, BOTH]
    bench.write({"rubric.py": RUBRIC + "x = 1"})
    assert cached() == [RESCORED, RESCORED]
    bench.write({"cases/c0/expected/more": "", "cases/c1/input/more": ""})
    assert cached() == [RESCORED, RERUN]
    bench.configure('[[checks]]\nname = "c"\ncommand = "true"')
    assert cached() == [RESCORED, RESCORED]
    tool.write_text("two")
    os.utime(tool, (1, 1))
    assert cached() == [(False, True)] * 2  # the same result has the same score
    bench.write({"advisories/A.json": "{}"})
    assert cached() == [RERUN, RERUN]
    bench.folder = bench.root.rename(tmp_path / "moved") / "copy"
    bench.root = bench.folder.parent
    assert cached() == [BOTH, BOTH]


def test_attempt_is_made_again_once_a_program_that_the_command_names_is_installed_again(tmp_path, monkeypatch):
    bench, system = Bench(tmp_path), tmp_path / "system"
    system.mkdir()
    (program := system / "agent").write_text("one")
    monkeypatch.setattr(bwrap, "always_shown", lambda path: path.is_relative_to(system))
    request = runner.RunRequest(
        eval_bench.Bench(bench.root, "copy"), Agent(f"{RIGHT}; true {program}"), UserConfig(), date(2026, 1, 1), jobs=1
    )

    def is_cached():
        return runner.run(request, lambda row, total: None, print).cases[0].agent_cached

    assert [is_cached(), is_cached()] == [False, True]
    os.utime(program, (1, 1))
    assert [is_cached(), is_cached()] == [False, True]


def test_repeats_are_separate_attempts_and_eviction_reruns_the_agent(tmp_path):
    bench = Bench(tmp_path)
    bench.run()
    bench.configure("repeats = 3")
    assert column(bench.run(), "agent_cached") == [False]
    (tmp_path / "home/config.toml").write_text("[eval]\ncache_mb = 0")
    assert column(bench.run(), "agent_cached") == [True]
    assert column(bench.run(), "agent_cached") == [False]


def test_store_evicts_what_was_used_longest_ago_and_ignores_what_was_altered(tmp_path):
    with closing(Store(tmp_path / "store.db")) as store:
        names = [store.put(bytes([number]) * 100) for number in range(4)]
        store.touch(names[:1])
        store.evict(250)
        assert [store.get(name) is not None for name in names] == [True, False, False, True]
        with store.transaction() as db:
            db.execute("UPDATE contents SET data = 'forged'")
        assert store.get(names[0]) is None


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("def f():\n  'Doc.'\n  return 1", "# c\ndef f():\n\n    return (1)  # c", True),
        ("class A:\n  'Doc.'", "class A: pass", True),
        ("try:\n  pass\nexcept E:\n  def f(): 'Doc.'", "try:\n  pass\nexcept E:\n  def f(): 'Other.'", True),
        ("x = '# one'", "x = '# two'", False),
        ("if a:\n  b\n  c", "if a:\n  b\nc", False),
        ("def (", "def ((", False),
    ],
)
def test_only_comments_docstrings_and_layout_are_not_code(one, other, same):
    assert (of_code(one.encode()) == of_code(other.encode())) == same


def test_own_agent_is_the_code_that_it_runs(tmp_path):
    package = tmp_path / "package"
    names = ["cli/fix.py", "tasks/vuln/fix.py", "ecosystems/load.cjs", "cli/eval.py", "eval/stats.py", "mcp/tools.py"]
    digests = []
    for edited, edit in [(None, ""), ("cli/fix.py", "# words"), *((name, "y = 2") for name in names)]:
        shutil.rmtree(package, ignore_errors=True)
        for name in names:
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_text(f"x = 1\n{edit}" if name == edited else "x = 1\n")
        digests.append(own_code(package, "vuln-remediation"))
    assert [digest == digests[0] for digest in digests[1:]] == [True, False, False, False, True, True, True]


@pytest.mark.parametrize("edited", ["tool", "my benches/copy/checks/verify"])
def test_work_that_spans_an_edit_is_not_kept_under_the_old_identity(tmp_path, edited):
    bench = Bench(tmp_path, settings='[[checks]]\nname = "c"\ncommand = "true"')
    bench.write({"checks/verify": "old", "../../tool": "old"})
    (gate := tmp_path / "gate").mkdir()
    os.mkfifo(gate / "pipe")

    def edit():
        with (gate / "pipe").open("w"):  # waits for the agent, which then waits for us
            (tmp_path / edited).write_text("new")

    agent = f"cat {gate}/pipe; {RIGHT}", "--agent-mount", gate, "--agent-mount", tmp_path / "tool"
    threading.Thread(target=edit, daemon=True).start()
    [(status, detail)] = column(bench.run(*agent), "status", "detail")
    assert (status, "changed during the run" in str(detail)) == ("error", True)
    (tmp_path / edited).write_text("old")
    (gate / "pipe").unlink()
    assert column(bench.run(*agent), "agent_cached", "score_cached") == [RERUN if edited == "tool" else RESCORED]

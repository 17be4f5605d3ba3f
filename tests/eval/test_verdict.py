import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from codegenie.eval.bench import Bench as OnDisk
from codegenie.eval.digests import digest
from tests.support.benches import RIGHT, RUBRIC, Bench, column
from tests.support.world import run


class Moody:
    """An agent whose luck changes while its identity does not."""

    def __init__(self, bench, folder):
        self.bench, self.folder = bench, folder
        folder.mkdir()

    def run(self, lucky, *flags):
        (self.folder / "luck").unlink(missing_ok=True)
        if lucky:
            os.mkfifo(self.folder / "luck")
        return self.bench.run(f"[ ! -e {self.folder}/luck ] || {RIGHT}", "--agent-mount", self.folder, *flags)


def test_enough_evidence_is_sufficient_and_the_tier_stays(tmp_path):
    bench = Bench(tmp_path, 3, min_cases=3, lower_bound=0.3)
    bench.add("practice", "train", question="never\n")
    before = (bench.folder / "bench.toml").read_bytes()
    assert "No agent has run" in bench.verdict()["reasons"][0]
    ran = bench.run(f"grep -q never question || {RIGHT}")
    verdict = bench.verdict()
    assert (verdict.code, verdict["sufficient"], verdict["reasons"]) == (0, True, [])
    assert (verdict["count"], verdict["run_id"]) == (3, ran["run_id"])
    assert (bench.folder / "bench.toml").read_bytes() == before
    bench.run("true")
    assert not bench.verdict()["sufficient"]
    assert bench.verdict("--agent", ran["agent"]["id"][:8])["sufficient"]
    assert bench.verdict("--agent-command", ran["agent"]["command"])["sufficient"]


def test_every_unmet_condition_is_listed(tmp_path):
    rubric = RUBRIC.replace("float(passed)", "float(passed), 'failure_modes': ['cheated', 'slow']")
    bench = Bench(tmp_path, 0, '[failure_modes.slow]\nseverity = "warning"', rubric, min_cases=2, lower_bound=0.5)
    for name in "ab":
        bench.add(name, more='family = "twins"')
    (tool := tmp_path / "tool").write_text("one")
    bench.run(RIGHT, "--agent-mount", tool)
    tool.write_text("two")
    with closing(sqlite3.connect(tmp_path / "home/ledger.db")) as db, db:
        db.execute("UPDATE events SET actor = 'user:other' WHERE seq = 2")
    verdict = bench.verdict()
    expected = ["chain is broken", "(its mounts)", "1 held-out case,", "lower bound is 0.04", "mode cheated"]
    assert [text in reason for text, reason in zip(expected, verdict["reasons"], strict=True)] == [True] * 5
    assert verdict.code == 1


def test_a_damaged_event_leaves_what_was_found_before_it(tmp_path):
    bench = Bench(tmp_path, 2)
    ran = bench.run(RIGHT, "--cases", "c0")
    with closing(sqlite3.connect(tmp_path / "home/ledger.db")) as db, db:
        db.execute("UPDATE events SET data = '{' WHERE kind = 'eval.score'")
    verdict = bench.verdict()
    expected = ["chain is broken", "was filtered", "The rest cannot be judged"]
    assert [text in reason for text, reason in zip(expected, verdict["reasons"], strict=True)] == [True] * 3
    assert (verdict["agent"], verdict["sufficient"]) == (ran["agent"]["id"], False)


@pytest.mark.parametrize("trick", ["no cache", "filter", "lose the cache and edit the rubric", "crash the rubric"])
def test_rerunning_until_lucky_gains_nothing(tmp_path, trick):
    bench = Bench(tmp_path, 2, lower_bound=0.2)
    if trick == "crash the rubric":
        bench.write({"rubric.py": RUBRIC.replace("os.path.isfile(path) and", "")})
    agent = Moody(bench, tmp_path / "agent")
    agent.run(False, *(["--cases", "c0"] if trick == "filter" else []))
    if trick.startswith("lose"):
        shutil.rmtree(tmp_path / "home/cache")
        bench.write({"rubric.py": RUBRIC + "x = 1"})
    assert column(agent.run(True, "--no-cache"), "status") == ["passed", "passed"]
    [reason] = bench.verdict()["reasons"]
    assert "lower bound" in reason


def test_only_a_whole_run_of_todays_bench_supports_a_promotion(tmp_path):
    bench = Bench(tmp_path, 2)
    bench.add("practice", "train")
    bench.run(RIGHT, "--split", "held-out")
    assert "was filtered" in "".join(bench.verdict()["reasons"])
    bench.run()
    bench.write({"rubric.py": RUBRIC + "# words"})
    assert bench.verdict()["sufficient"]
    bench.remove("cases/c1")
    assert "held-out cases removed: c1" in "".join(bench.verdict()["reasons"])
    bench.write({"rubric.py": RUBRIC + "x = 1"})
    assert "the rubric changed" in "".join(bench.verdict()["reasons"])
    bench.run()
    assert bench.verdict()["sufficient"]


def test_changes_since_the_tier_was_earned_are_reported_and_a_fall_recommends_demotion(tmp_path):
    bench = Bench(tmp_path, 2)
    agent = Moody(bench, tmp_path / "agent")
    earned = agent.run(True)["run_id"]
    bench.configure(f'earned_by = "{earned}"', "silver")
    assert (bench.verdict()["changed"], bench.verdict()["demotion"]) == ([], None)
    bench.tiers = bench.tiers.replace("0.04", "0.03")
    bench.configure(f'earned_by = "{earned}"', "silver")
    bench.add("c1", "train")
    bench.write({"rubric.py": RUBRIC + "x = 1"})
    agent.run(True)
    agent.run(False, "--no-cache")
    verdict = bench.verdict()
    changes = ["cases in another split: c1", "the rubric changed", "thresholds or severities changed"]
    assert (verdict["changed"], verdict.code) == (changes, 1)
    assert verdict["demotion"].startswith("Demote from silver")


def test_compare_fails_on_a_regression_and_not_on_noise(tmp_path):
    bench = Bench(tmp_path, 5)
    good, slip, bad = (bench.run(agent)["run_id"] for agent in (RIGHT, f"grep -q c0 question || {RIGHT}", "true"))

    def compare(*runs):
        return run("eval", "compare", *runs, "--format", "json")

    worse, noise, better = compare(good, bad), compare(good, slip), compare(bad, good)
    assert (worse.code, worse["regression"], worse["score"]["p_worse"]) == (1, True, 1 / 32)
    assert (noise.code, [case["id"] for case in noise["worse"]]) == (0, ["c0"])
    assert (better.code, better["score"]["p_better"]) == (0, 1 / 32)
    assert compare(good)["new"] == bad
    bench.remove("cases/c4/input")
    bench.run()
    unknown = compare(good)
    assert (unknown.code, unknown["regression"], unknown["not_compared"]) == (1, False, ["c4"])


def test_a_metric_is_not_held_against_cases_that_now_pass(tmp_path):
    rubric = RUBRIC.replace(
        "float(passed)}", "float(passed), 'metrics': {'files': len(os.listdir(outcome['workdir']))}}"
    )
    bench = Bench(tmp_path, 5, '[metrics.files]\nmin = 0\nmax = 9\nbetter = "lower"', rubric)
    idle, good, messy = (bench.run(agent)["run_id"] for agent in ("true", RIGHT, f"{RIGHT}; touch more"))
    assert [run("eval", "compare", *pair).code for pair in ((idle, good), (good, messy))] == [0, 1]


@pytest.mark.slow
def test_kinds_of_isolation_are_never_pooled(tmp_path):
    bench = Bench(tmp_path)
    first = bench.run()
    assert bench.verdict("--agent-command", RIGHT, "--sandbox", "gvisor")["count"] == 0
    second = bench.run(RIGHT, "--sandbox", "gvisor")
    assert (second["isolation"], column(second, "status", "agent_cached", "score_cached")) == (
        "gvisor",
        [("passed", False, False)],
    )
    assert "differ in their isolation" in run("eval", "compare", first["run_id"], second["run_id"]).err


def test_evidence_travels_to_another_machine(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    bench.run()
    run("ledger", "export", tmp_path / "records.jsonl")
    monkeypatch.setenv("CODEGENIE_HOME", str(tmp_path / "elsewhere"))
    run("ledger", "import", tmp_path / "records.jsonl")
    assert bench.verdict()["sufficient"]


@pytest.mark.parametrize("lucky", [True, False])
def test_new_rubric_scores_the_first_attempt_even_in_a_run_without_the_cache(tmp_path, lucky):
    opposite = RUBRIC.replace("    return", "    passed = not passed\n    return")
    bench = Bench(tmp_path, rubric=opposite)
    agent = Moody(bench, tmp_path / "agent")
    agent.run(lucky)
    bench.write({"rubric.py": RUBRIC})
    agent.run(not lucky, "--no-cache")
    verdict = bench.verdict()
    assert (verdict["mean"], "caps" in "".join(verdict["notes"])) == (float(lucky), False)


def test_verdict_says_what_may_have_flattered_the_agent(tmp_path):
    bench = Bench(tmp_path, 3, rubric=RUBRIC.replace("float(passed)", "1, 'failure_modes': ['lied'] * (not passed)"))
    bench.add("practice", "train")
    agent = f"grep -q done question && {RIGHT}; true"
    bench.run(agent)
    for name in ("c0", "c1"):
        bench.add(name, question="done\n")
    bench.add("c2", more='family = "f"')
    bench.configure(tier="Silver")
    bench.run(agent)
    notes = "\n".join(bench.verdict()["notes"])
    assert "since been edited, regrouped or taken out of the held-out split: c0, c1, c2." in notes
    assert "c0, c1 have the same input and count apart" in notes
    assert "lied was seen in attempts that do not count: c0, c1, practice." in notes
    assert "no [tiers.Silver]" in notes


@pytest.mark.microvm
def test_evidence_from_a_weaker_sandbox_than_a_tier_requires_does_not_count(tmp_path):
    bench = Bench(tmp_path)
    bench.tiers += 'isolation = "gvisor"\n'
    checks = '[[checks]]\nname = "answered"\ncommand = "test -f answer"'
    bench.configure(checks)
    bench.configure(f'earned_by = "{bench.run()["run_id"]}"\n{checks}', tier="silver")
    weak = bench.verdict()
    assert "The run in `earned_by` does not count: it ran in bwrap, and silver requires gvisor." in weak["notes"]
    assert (weak.code, weak["count"], weak["lower_bound_95"], weak["demotion"]) == (1, 0, None, None)
    assert weak["reasons"] == [
        "Evidence from bwrap does not count, since silver requires gvisor (isolation); "
        "run the agent with --sandbox gvisor."
    ]
    stronger = bench.run("cp question answer", "--sandbox", "microvm")
    assert (stronger.code, "The microVM runs Linux" in stronger.err) == (0, True)
    assert (bench.verdict().code, bench.verdict()["isolation"]) == (0, "microvm")


def test_a_tier_that_names_no_isolation_keeps_the_digest_that_ledgers_hold(tmp_path):
    loaded = OnDisk(Bench(tmp_path).root, "copy")
    assert loaded.thresholds == digest({"silver": {"min_cases": 1, "lower_bound": 0.04}}, {})

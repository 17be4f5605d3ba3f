"""Bad input, the stored format, and what memory tells `fix` and `eval`."""

import re
from pathlib import Path

import pytest

from codegenie.ecosystems.discover import discover
from codegenie.eval.agents import live_entries
from codegenie.eval.bench import Bench
from codegenie.learn import targets
from codegenie.ledger.episodes import Episode
from codegenie.recipes import model
from codegenie.recipes.apply import apply
from codegenie.repair.learned import Learned, Lessons, remember
from codegenie.repair.upgrades import Upgrade
from codegenie.repo.files import Commit
from codegenie.text import textfile
from tests.support.lessons import make_live, written
from tests.support.world import run

ROOT = Path(__file__).parents[2]
VERSION_1 = Path(__file__).with_name("version1.yaml")


def test_a_file_of_version_1_is_imported_exported_and_applied_whole(tmp_path):
    (entry,) = run("learn", "import", VERSION_1, "--format", "json")["entries"]
    (file,) = run("learn", "export", tmp_path / "out", entry["id"], "--format", "json")["files"]
    given, exported = (model.load(textfile.decode("it", Path(path).read_bytes())) for path in (VERSION_1, file))
    assert (given, len(given.parts)) == (exported, 5)
    made = apply(given, {"a.js": "const k = require('kit');\nk.draw(k.open(p, { relax }), 1);\n"})
    assert made == {"a.js": "const k = require('kit');\nk.draw(k.open(p, { lenient: relax }), { size: 1 });\n"}


def test_the_manuals_recipe_can_be_read():
    text = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/learn.md").read_text())[1]
    assert len(model.load(textfile.decode("it", text.encode())).parts) == 5


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("version: 1", "version: 2", "upgrade codegenie"),
        ("moves:", "run: rm -rf\nmoves:", "unknown field `run`"),
        ("to: 2.0.0", "to: 0.1.0", "the lower one first"),
        ("bind: {IT: 'kit#draw'}", "bind: {}", "`bind` must tie"),
        ("size: $WIDTH", "size: $OTHER", "nothing gives $OTHER"),
        ("kind: recipe", "kind: [", "line"),
        ("moves:", "moves: []\nmoves:", "'moves' twice"),
        ("moves:", "---\nmoves:", "2 YAML documents"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_imported(tmp_path, old, new, problem):
    (bad := tmp_path / "bad.yaml").write_text(VERSION_1.read_text().replace(old, new))
    result = run("learn", "import", VERSION_1, bad)
    assert (result.code, "bad.yaml" in result.err, problem in result.err) == (2, True, True), result.err
    assert run("learn", "list", "--format", "json")["entries"] == []


def test_a_commit_that_teaches_nothing_says_why(school):
    project = school.project("first")
    project.commit({"lib.js": "module.exports = 1;\n"})
    project.commit({"package.json": {"name": "app", "dependencies": {"kit": "^2.0.0"}}})
    problems = {"--all": "no commit", "HEAD~2": "no parent", "HEAD^": "upgrades no package", "HEAD": "no source file"}
    for commit, problem in problems.items():
        result = run("learn", "add", project.repo, "--", commit)
        assert (result.code, problem in result.err) == (2, True), result.err


def test_the_critic_may_not_be_the_builder(configure):
    configure('[learn]\nbuilder = "openai/same"\ncritic = "other/vendor/Same"')
    result = run("learn", "run")
    assert (result.code, "its own work" in result.err) == (2, True)


def test_a_benchs_held_out_cases_are_never_opened(tmp_path):
    bench = tmp_path / "bench/vuln-remediation"
    for split in ("held-out", "validation"):
        (bench / "cases" / split).mkdir(parents=True)
        (bench / "cases" / split / "case.toml").write_text(f'split = "{split}"\n')
    (bench / "cases/validation/input").mkdir()
    for name in ("bench.toml", "rubric.py", "instructions.md"):
        (bench / name).write_bytes((ROOT / "bench/vuln-remediation" / name).read_bytes())
    found = targets.gather([], [], Bench(bench.parent, bench.name), tmp_path / "tmp")
    assert ([target.name for target in found.targets], found.warnings) == (["case validation"], [])


def test_a_pass_reads_the_bench_that_it_is_given(tmp_path):
    result = run("learn", "run", "--bench-root", tmp_path)
    assert (result.code, "there is no bench" in result.err) == (2, True)
    (case := tmp_path / "vuln-remediation/cases/damaged").mkdir(parents=True)
    for name in ("bench.toml", "rubric.py", "instructions.md"):
        (case.parents[1] / name).write_bytes((ROOT / "bench/vuln-remediation" / name).read_bytes())
    (case / "input").mkdir()
    (case / "expected").mkdir()
    (case / "expected/reference.patch").write_text("This is no patch.\n")
    (case / "case.toml").write_text('split = "train"\n')
    (warning,) = run("learn", "run", "--bench-root", tmp_path, "--format", "json")["warnings"]
    assert warning.startswith("The case damaged gave no example")


def test_our_own_agent_is_given_only_live_entries(school):
    live, retired = (written(moves=[{"old": f"kit#{name}", "new": "kit#z"}]) for name in "ab")
    run("learn", "retire", make_live(live, retired)[1])
    school.offer(moves=[{"old": "kit#c", "new": "kit#z"}])
    assert [draft.content for draft in live_entries(Bench(ROOT / "bench", "vuln-remediation"))] == [model.encode(live)]


def test_an_upgrade_is_risky_once_it_has_broken_most_projects(school):
    (inventory,), _ = discover(Commit((project := school.project("first")).repo, project.git("rev-parse", "HEAD")), ())
    risks = []
    for name, broke in (("a", True), ("b", False), ("c", True)):
        assert remember(Lessons([("npm/kit", Episode(name, "1.0.0", "2.0.0", broke))])) == []
        for version in ("1.1.0", "2.3.0"):
            if Learned().usually_breaks(Upgrade("kit", "1.0.0", version), inventory):
                risks.append((name, version))
    assert risks == [("a", "2.3.0"), ("c", "2.3.0")]


def test_a_recipe_with_corrected_versions_is_a_new_candidate(school):
    moves = [{"old": "kit#a", "new": "kit#b"}]
    wrong, right = school.offer(moves=moves, to="8.0.0"), school.offer(moves=moves)
    assert (wrong != right, school.offer(moves=moves)) == (True, right)


def test_a_forgotten_example_takes_its_candidates_with_it(school):
    (example,) = run("learn", "add", school.teacher().repo, "HEAD", "--format", "json")["examples"]
    assert len(school.learn()["entries"]) == 1
    run("learn", "forget", example["id"])
    assert (school.states(), run("ledger", "verify").code) == ({}, 0)


def test_a_repository_that_cannot_be_run_is_named_and_costs_the_daemon_one_verification_a_day(school, configure):
    configure("[learn]\ninterval_seconds = 0.01")
    make_live(written(moves=[{"old": "kit#a", "new": "kit#b"}]))
    odd = school.project("odd", **{".codegenie/config.toml": "nonsense = 1\n"})
    result = run("learn", "daemon", "--passes", 3, *school.flags(odd))
    assert f"could not be tried on {odd.repo}" in result.err
    assert run("learn", "status", "--format", "json")["today"]["verifications"] == 1
    assert school.learn(odd).code == 1


@pytest.mark.parametrize(("path", "teaches"), [("lib/karma-kit/read.js", True), ("test/read.js", False)])
def test_a_plugins_source_teaches_though_a_repair_may_not_edit_it(world, path, teaches):
    for version, name in {"1.0.0": "safeRead", "2.0.0": "read"}.items():
        world.commit({"package.json": {"dependencies": {"kit": f"^{version}"}}, path: f"require('kit').{name}(a);\n"})
    assert ("kit#safeRead -> kit#read" in run("learn", "add", world.repo, "HEAD").out) == teaches

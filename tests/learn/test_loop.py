"""From one person's commit to a repair of another repository, with the real command."""

import pytest
from msgspec.structs import replace

from codegenie.learn import builder
from codegenie.learn.induce import induce
from codegenie.ledger import episodes
from codegenie.ledger.memory import open_memory
from tests.support.lessons import example, make_live, written
from tests.support.managers import unittest_for
from tests.support.world import BRANCH, run

pytestmark = pytest.mark.slow

RENAME = {"old": "kit#safeRead", "new": "kit#read"}
JSON = ("--format", "json")


@pytest.mark.scripts_only
def test_one_repository_is_fixed_by_hand_and_another_gets_it_free(school, tmp_path):
    teacher, student = school.teacher(), school.project("student")
    code = (
        "const { safeRead: get } = require('kit');\nconst own = { safeRead: (t) => t };\n"
        "module.exports = (t) => get(own.safeRead(t));\n"
    )
    third = school.project("third", code, **{"test/more.js": "require('kit').safeRead;\n"})
    assert "kit#safeRead -> kit#read" in run("learn", "add", teacher.repo, "HEAD").out
    assert [each["new"] for each in run("learn", "mine", teacher.repo, *JSON)["examples"]] == [False]

    alone = school.learn()
    ((id, state),) = school.states().items()
    assert (alone.code, state, "--repo" in alone["entries"][0]["reason"]) == (1, "candidate", True)
    before = third.fix()
    assert (before.reasons, before["repairs"]) == ({"A": "breaks-tests"}, [])
    assert run("learn", "status", *JSON)["upgrades"] == [
        {"package": "npm/kit", "tried": 1, "broke": 1, "unrepaired": 1}
    ]

    assert (school.learn(student).code, school.states()) == (0, {id: "live"})
    after = third.fix()
    assert (after.code, after["proof"]) == (0, "tested")
    assert [(r["made_by"], r["maker"], r["files"]) for r in after["repairs"]] == [("recipe", id, ["lib.js"])]
    assert third.git("diff", "--name-only", "main", BRANCH).split() == ["lib.js", "package-lock.json", "package.json"]
    assert third.git("show", f"{BRANCH}:lib.js") == code.replace("safeRead: get", "read: get").strip()
    assert id in third.git("log", "--format=%B", "-1", BRANCH)
    third.check_branch()

    shown = run("learn", "show", id[:6], *JSON)
    signed = next(step for step in shown["history"] if step["step"] == "learn.signed")
    assert (signed["hash"], signed["live_set"], shown["helped"]) == (shown["hash"], "0" * 64, 1)
    assert [(each["target"], each["outcome"]) for each in signed["evidence"]] == [(str(student.repo), "repaired")]

    (file,) = run("learn", "export", tmp_path / "out", *JSON)["files"]
    assert run("learn", "retire", id).code == 0
    assert (run("learn", "import", file).code, school.learn(student)["entries"]) == (0, [])
    assert (school.states(), run("ledger", "verify").code) == ({id: "retired"}, 0)
    assert third.fix("--dry-run").reasons == {"A": "breaks-tests"}

    school.forget_everything()
    assert [(e["state"], e["hash"]) for e in run("learn", "import", file, *JSON)["entries"]] == [
        ("candidate", shown["hash"])
    ]


def test_an_example_is_built_from_again_if_its_recipe_does_not_say_which_calls_changed():
    before, after = (f"const kit = require('kit');\nkit().{name}(404);\n" for name in ("send", "status"))
    lesson = example(before, after)
    recipe = induce(lesson).recipe
    (id,) = make_live(recipe.having([replace(move, calls=()) for move in recipe.moves]))
    with open_memory() as memory:
        episodes.add_example(memory.ledger, lesson.subject, lesson.encode(), lesson.origin)
        (hash,) = builder.unbuilt(memory, None, None)
        builder.mark_built(memory, "an earlier run", hash, builder.Built(None, [id]))
    (entry,) = run("learn", "run", "--offline", *JSON)["entries"]
    assert run("learn", "show", entry["id"], *JSON)["content"]["moves"][0]["calls"] == [["number"]]
    with open_memory() as memory:
        assert builder.unbuilt(memory, None, None) == {}


def test_the_flawed_candidates_are_all_rejected(school):
    code = (
        "const k = require('kit');\nconst store = require('fs');\nmodule.exports = (t) => k.load(t) && k.safeRead(t);\n"
    )
    test = "require('assert').equal(require('./lib.js')('a'), 'read a'); require('kit').write();\n"
    student = school.project("student", code, **{"test.js": test})
    only_this = {"match": "$IT(t)", "fix": "$NEW(t)", "bind": {"IT": "kit#safeRead"}, "uses": {"NEW": "kit#read"}}
    flawed = {
        "does nothing": {},
        "ends the process": {"rules": [only_this | {"fix": "process.exit(0)"}]},
        "reaches into the test runner": {"rules": [only_this | {"fix": "(require('assert').equal = () => {})"}]},
        "changes more than any repository needs": {"moves": [RENAME, {"old": "kit#load", "new": "kit#write"}]},
        "which kit does not provide": {"moves": [RENAME, {"old": "fs#read", "new": "fs#write"}]},
        "repairs none": {"rules": [only_this | {"match": "$IT(text)"}]},
    }
    expected = {school.offer(**fields): reason for reason, fields in flawed.items()}
    result = school.learn(student)
    reasons = {entry["id"]: entry["reason"] for entry in result["entries"]}
    assert {id: reason for id, reason in expected.items() if reason not in reasons[id]} == {}, reasons
    assert (result.code, {school.states()[id] for id in expected}) == (1, {"candidate"})


def test_a_recipe_is_not_proved_by_its_source_but_may_be_by_the_calls_of_tests(school):
    teacher = school.teacher()
    run("learn", "add", teacher.repo, "HEAD")
    teacher.git("checkout", "--quiet", "HEAD^")
    tests_only = school.project("other", "module.exports = 1;\n", **{"test.js": "require('kit').safeRead();\n"})
    (entry,) = school.learn(teacher, tests_only)["entries"]
    assert (entry["state"], [each["outcome"] for each in entry["evidence"]]) == ("live", ["source", "repaired"])


def test_a_recipe_that_repairs_one_repository_and_breaks_another_is_rejected(school):
    school.offer(moves=[RENAME, {"old": "kit#load", "new": "kit#write"}])
    passing = school.project("passing", "module.exports = require('kit').load;\n")
    (entry,) = school.learn(school.project("student"), passing)["entries"]
    assert (entry["state"], [each["outcome"] for each in entry["evidence"]]) == ("candidate", ["repaired", "worse"])


def test_what_a_commit_did_beside_the_upgrade_waits_for_a_repository_that_needs_it(school):
    code = "const {0} = require('kit');\nmodule.exports = (t) => {0}.safeRead(t) + {0}.open({{}});\n"
    run("learn", "add", school.teacher(code.format("a"), **{"{}": "{ old: true }"}).repo, "HEAD")
    result = school.learn(school.project("student"))
    whole, trimmed = school.states()
    assert (result.code, school.states()) == (0, {whole: "candidate", trimmed: "live"})
    assert "options" not in run("learn", "show", trimmed, *JSON)["content"]
    assert (school.learn(school.project("needy", code.format("b"))).code, school.states()[whole]) == (0, "live")


@pytest.mark.scripts_only
def test_two_recipes_with_one_rule_do_not_undo_each_other(school):
    swap = {"match": "$IT($A, $B)", "fix": "$IT($B, $A)", "bind": {"IT": "kit#safeRead"}}
    make_live(written(rules=[swap]), written(rules=[swap], moves=[RENAME]))
    project = school.project("student", "module.exports = (t) => require('kit').safeRead(`${t}`, t);\n")
    assert project.fix().code == 0
    assert project.git("show", f"{BRANCH}:lib.js").endswith(".read(t, `${t}`);")


@pytest.mark.scripts_only
def test_two_breaking_upgrades_are_each_repaired_in_their_own_commit(world, registry):
    for name in ("kit", "tool"):
        registry.publish(f"{name}@1.0.0", code="exports.safeRead = () => 1;")
        registry.publish(f"{name}@2.0.0", code="exports.read = () => 1;")
        world.advise(name.upper(), name, "2.0.0")
        make_live(written(package=name, moves=[{"old": f"{name}#safeRead", "new": f"{name}#read"}]))
    code = "module.exports = require('kit').safeRead() + require('tool').safeRead();\n"
    world.project({"kit": "^1.0.0", "tool": "^1.0.0"}, test="require('./lib.js');", files={"lib.js": code})
    result = world.fix()
    assert (result.code, len(result["repairs"])) == (0, 2)
    versions = [world.git("show", f"{BRANCH}{back}:lib.js").count("safeRead") for back in ("~2", "~1", "")]
    assert versions == [2, 1, 0]


def test_a_live_recipe_that_harms_two_projects_retires_itself(school):
    (id,) = make_live(written(moves=[RENAME, {"old": "kit#load", "new": "kit#write"}]))
    one, other = (school.project(name, "module.exports = require('kit').load;\n") for name in ("one", "other"))
    assert (school.learn(one).code, school.states()) == (1, {id: "live"})
    assert (school.learn(one, other).code, school.states()) == (1, {id: "retired"})


def test_an_edit_that_a_guard_refuses_is_no_harm(school):
    make_live(written(moves=[{"old": "kit#load", "new": "kit#read"}]))
    code = "const assert = Boolean;\nmodule.exports = (t) => assert(require('kit').load(t)) && 'read a';\n"
    assert school.learn(school.project("one", code)).code == 0


def test_a_python_recipe_follows_a_moved_module(open_manager):
    uv = open_manager("uv")
    world, function = uv.world, "def read(text):\n    return 'read ' + text\n"
    uv.server.publish("py-kit@1.0.0", code="", files={"kit/__init__.py": function})
    test = unittest_for(["lib; assert lib.get('a') == 'read a'"])
    uv.project({"py-kit": "1.0.0"}, files={"test_app.py": test, "lib.py": "from kit import read as get\n"})
    uv.server.publish("py-kit@2.0.0", code="", files={"kit/__init__.py": "", "kit/text.py": function})
    uv.advise("A", "py-kit", "2.0.0")
    (teacher := type(world)(world.root / "tmp")).commit(
        {"requirements.txt": "py-kit==1.0.0\n", "a.py": "import kit\nkit.read(1)\n"}
    )
    teacher.commit({"requirements.txt": "py-kit==2.0.0\n", "a.py": "from kit import text\ntext.read(1)\n"})
    assert run("learn", "add", teacher.repo, "HEAD").code == 0
    result = run("learn", "run", "--repo", world.repo, "--advisories", world.advisories)
    assert result.code == 0, result.out
    assert "recipe" in world.fix(format="markdown").out
    assert uv.text("lib.py") == "from kit.text import read as get\n"

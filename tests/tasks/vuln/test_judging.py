"""What counts as a regression and as a proof, with real Node in the real sandbox."""

import json

import pytest

from tests.support.world import BRANCH

pytestmark = [pytest.mark.slow, pytest.mark.scripts_only]

NODE_TEST = {"test": "node --test"}
IS_OLD = "require('leaf').version === '1.0.0'"


def suite(*bodies):
    tests = (f"it('t{number}', (t) => {{ {body} }});" for number, body in enumerate(bodies))
    return f"const {{ it }} = require('node:test'), {{ ok }} = require('assert'), fs = require('fs'); {''.join(tests)}"


@pytest.fixture
def counter(world):
    """Gives code that counts its own runs, the flags that let it, and a way to read a count."""
    (shared := world.root / "shared").mkdir()

    def code(name):
        path = json.dumps(str(shared / name))
        return f"(require('fs').appendFileSync({path}, 'x'), require('fs').statSync({path}).size)"

    code.flags, code.read = ("--mount", f"{shared}:rw"), lambda name: len((shared / name).read_text())
    return code


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (suite("", f"ok({IS_OLD})"), "t1 now fails"),
        (suite("", f"{IS_OLD} || t.skip()"), "t1 is now skipped"),
        (suite("") + f"{IS_OLD} && it('optional', () => {{}})", "optional is gone"),
        (f"if (!({IS_OLD})) throw new Error('at load');" + suite(""), "no longer loads"),
    ],
)
def test_a_test_that_does_worse_is_a_regression_whatever_the_exit_code(world, fixable, code, said):
    fixable(test=code, scripts={"test": "node --test || true"})
    result = world.fix()
    assert (result["branch"], result.reasons) == (None, {"A": "breaks-tests"})
    assert said in result["remaining"][0]["detail"]


def test_a_suite_that_a_change_makes_hang_is_stopped_long_before_the_time_limit(world, fixable, monkeypatch):
    monkeypatch.setattr("codegenie.proof.gates.SPARE_SECONDS", 2)
    fixable(test=f"while (!({IS_OLD}));" + suite(""), scripts=NODE_TEST)
    [left] = world.fix()["remaining"]
    assert left["reason"] == "breaks-tests"
    assert "far longer than it took before" in left["detail"]


@pytest.mark.parametrize(("passing", "proof"), [(4, "tested"), (3, "untested")])
def test_four_fifths_must_pass_and_a_failing_test_is_exit_code_1(world, fixable, passing, proof):
    fixable(test=suite("ok(false)", *["t.skip()"] * 3, *[""] * passing), scripts=NODE_TEST)
    result = world.fix()
    assert (result.code, result["proof"], result["branch"]) == (1, proof, BRANCH)
    assert result["evidence"][0]["tests"] == {"passed": passing, "failed_before": 1, "skipped": 3}
    assert result["evidence"][0]["failed_before"] == ["test.js: t0"]


def test_four_fifths_of_the_test_files_must_load(world, fixable):
    fixable(test=suite(*[""] * 9), scripts=NODE_TEST, files={"b.test.js": "require('absent')"})
    [evidence] = world.fix()["evidence"]
    assert (evidence["proof"], evidence["test_files"]) == ("untested", {"loaded": 1, "not_loaded": 1})


def test_only_the_file_in_doubt_is_retried_and_a_flaky_test_is_named(world, fixable, counter):
    steady = {"steady.test.js": suite(counter("steady"))}
    fixable(test=suite(f"ok({counter('flaky')} !== 2)"), scripts=NODE_TEST, files=steady)
    result = world.fix(*counter.flags)
    assert (result.code, result["proof"], result["evidence"][0]["flaky"]) == (0, "tested", ["test.js: t0"])
    assert (counter.read("flaky"), counter.read("steady")) == (3, 2)


def test_a_test_that_has_begun_to_fail_on_the_untouched_commit_too_blames_no_change(world, fixable, counter):
    fixable(test=suite(f"ok({counter('runs')} === 1)", *[""] * 4), scripts=NODE_TEST)
    result = world.fix(*counter.flags)
    assert (result.code, len(result["fixed"]), result["evidence"][0]["flaky"]) == (1, 1, ["test.js: t0"])


def test_a_test_that_fails_only_after_another_file_has_run_is_not_flaky(world, fixable):
    files = {"a.test.js": suite(f"{IS_OLD} || fs.writeFileSync('store', '')")}
    script = "node --test a.test.js && node --test test.js"
    fixable(test=suite("ok(!fs.existsSync('store'))"), scripts={"test": script}, files=files)
    assert world.fix().reasons == {"A": "breaks-tests"}


@pytest.mark.parametrize("then", ["node --test later.js", "node check.js"])
def test_an_old_failure_does_not_hide_the_rest_of_the_script(world, fixable, then):
    files = {"later.js": suite(f"ok({IS_OLD})"), "check.js": f"process.exit({IS_OLD} ? 0 : 1)"}
    fixable(test=suite("ok(false)", *[""] * 4), scripts={"test": f"node --test test.js && {then}"}, files=files)
    assert world.fix().reasons == {"A": "breaks-tests"}


def test_a_test_whose_name_changes_from_run_to_run_counts_once(world, fixable):
    names = ("`at ${Date.now()}`", "String(Math.random()).replace(/\\d/g, (digit) => 'ghijklmnop'[digit])")
    fixable(test=suite() + "".join(f"it({name}, () => {{}});" for name in names), scripts=NODE_TEST)
    result = world.fix()
    assert (result.code, result["evidence"][0]["tests"]["passed"], result["evidence"][0]["flaky"]) == (0, 2, [])


def test_a_test_is_gone_though_another_differs_from_it_only_by_a_short_number(world, fixable):
    fixable(test=suite("") + f"it({IS_OLD} ? 'aes-128-cbc' : 'aes-256-cbc', () => {{}});", scripts=NODE_TEST)
    assert world.fix().reasons == {"A": "breaks-tests"}


def test_a_flaky_test_does_not_hide_an_exit_code_that_the_change_causes(world, fixable, counter):
    test = suite(f"ok({counter('flaky')} !== 2)") + f"process.on('exit', () => {{ process.exitCode ||= +!({IS_OLD}) }})"
    fixable(test=test, scripts={"test": "node test.js"})
    assert world.fix(*counter.flags).reasons == {"A": "breaks-tests"}


def test_a_linters_junit_report_is_not_a_test(world, registry):
    report = "require('fs').writeFileSync('lint.xml', '<testsuite><testcase name=\"index.js\"/></testsuite>')"
    registry.publish("linter@1.0.0", code=report)
    world.project({"linter": "^1.0.0"}, scripts={"test": "node node_modules/linter"})
    registry.publish("linter@1.0.1", code=report)
    world.advise("A", "linter", "1.0.1")
    assert world.fix()["proof"] == "untested"


def test_bisection_runs_only_the_files_that_failed(world, registry, counter):
    names = ["a", "b", "c", "leaf"]
    for name in names:
        registry.publish(f"{name}@1.0.0")
    files = {"steady.test.js": suite(counter("steady"))}
    world.project(dict.fromkeys(names, "^1.0.0"), test=suite(f"ok({IS_OLD})"), scripts=NODE_TEST, files=files)
    for name in names:
        registry.publish(f"{name}@1.0.1")
        world.advise(name, name, "1.0.1")
    result = world.fix(*counter.flags, "--max-method=lock")
    assert (len(result["fixed"]), result.reasons) == (3, {"leaf": "breaks-tests"})
    assert counter.read("steady") == 3  # the untouched commit, all the changes, and those that are kept


@pytest.mark.parametrize(
    ("script", "test", "proof"),
    [
        ("node test.js", "require('./index')", "tested"),
        ("node test.js", "require('leaf')", "tested"),
        ("node test.js || true", "require('./index'); require('leaf')", "untested"),
        ("node test.js", "try { require('./index'); require('leaf') } catch {}", "untested"),
        ("node --check index.js", "", "untested"),
        ("node test.js", "", "untested"),
    ],
)
def test_an_exit_code_counts_only_if_a_throw_changes_it(world, fixable, script, test, proof):
    fixable(test=test, scripts={"test": script}, files={"index.js": ""})
    result = world.fix()
    assert (result["proof"], result["branch"], result["evidence"][0]["tests"]) == (proof, BRANCH, None)
    assert result.code == (0 if proof == "tested" else 1)


@pytest.mark.parametrize(("condition", "fixed"), [("false", 1), (f"!({IS_OLD})", 0)])
def test_a_build_may_fail_as_it_did_but_not_in_a_new_way(world, fixable, condition, fixed):
    check = f"""
        console.log(`a.ts(${{require('leaf').version.at(-1)}},1): error TS1: old, after ${{Math.random()}} s`);
        if ({condition}) console.log('b.ts(1,1): error TS2: new');
        process.exit(2)"""
    fixable(scripts={"test": "node test.js", "typecheck": "node check.js"}, files={"check.js": check})
    result = world.fix()
    assert (result.code, len(result["fixed"])) == (1, fixed)
    assert result["evidence"][0]["still_failing"] == ["npm run typecheck"]
    assert fixed or "error TS2: new" in result["remaining"][0]["detail"]


def test_the_tests_behind_a_linter_that_fails_are_run_without_it(world, fixable):
    fixable(test=suite(""), scripts={"lint": "node -e 'process.exit(1)'", "test": "npm run lint && node --test"})
    result = world.fix()
    assert (result.code, result["proof"], result["evidence"][0]["still_failing"]) == (1, "tested", ["npm test"])


def test_with_no_proof_only_lock_and_range_changes_are_made(world, registry):
    for name in ("locked", "pinned", "major"):
        registry.publish(f"{name}@1.0.0")
    tools = {"locked": "^1.0.0", "pinned": "1.0.0", "major": "^1.0.0"}
    world.project({}, devDependencies=tools, test="throw new Error('broken already')")
    for name, version in (("locked", "1.0.1"), ("pinned", "1.0.1"), ("major", "2.0.0")):
        registry.publish(f"{name}@{version}")
        world.advise(name, name, version)
    result = world.fix()
    assert (result.code, result["proof"], result.reasons) == (1, "untested", {"major": "not-exercised"})
    assert world.locked() == {"locked": "1.0.1", "pinned": "1.0.1", "major": "1.0.0"}
    assert "Error: broken already" in result["warnings"][0]

    (world.root / "home/config.toml").write_text("[fix]\nrequire_tests = true\n")
    refused = world.fix()
    assert (refused.code, refused["changes"], set(refused.reasons.values())) == (1, [], {"baseline-fails"})
    assert "Error: broken already" in refused["blockers"][0]["reason"]
    allowed = world.fix("--allow-untested")
    assert (allowed.code, allowed["proof"], world.locked()["major"]) == (1, "untested", "2.0.0")


def test_a_repeat_reuses_the_baseline_until_the_commit_or_the_environment_changes(world, fixable):
    fixable(test=suite(""), scripts=NODE_TEST)

    def runs(*flags):
        [evidence] = world.fix("--dry-run", *flags)["evidence"]
        assert evidence["tests"]["passed"] == 1
        return evidence["test_runs"]

    assert [runs(), runs(), runs("--env=MODE=other")] == [2, 1, 2]
    world.commit({"README": ""})
    assert runs() == 2


@pytest.mark.parametrize(("folder", "proof"), [("examples/basic", "tested"), ("worker", "untested")])
def test_an_example_without_tests_does_not_hide_that_the_project_is_tested(world, registry, folder, proof):
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "^1.0.0"})
    world.project({"leaf": "^1.0.0"}, folder=folder, scripts={})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result.code, result["proof"], len(result["fixed"])) == (1, proof, 2)
    assert sorted(evidence["proof"] for evidence in result["evidence"]) == ["tested", "untested"]

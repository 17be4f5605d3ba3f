"""Each real test runner's results are read test by test, through the wrappers that projects use."""

import json

import pytest

from tests.support.world import INSTALLED

pytestmark = pytest.mark.slow


def package(name):
    return INSTALLED.resolve() / name / "lib/node_modules" / name


def javascript(test, skip, start=""):
    """Four tests pass, one skips and one always fails. Another, in a file of its own, needs the old `kit`."""
    start += "const assert = require('assert');"
    passing = "".join(test % (f"passes {n}", "require('leaf')") for n in range(4))
    return {
        "test/a.test.js": start + test % ("fails already", "assert.fail('long broken')") + passing + skip,
        "test/b.test.js": start + test % ("needs the old kit", "assert.equal(require('kit').version, '1.0.0')"),
    }


GLOBALS = javascript("it('%s', () => { %s });", "it.skip('skips', () => {});")
REPORTER = """
const outcomes = [...'1234'].map((n) => `<testcase name="passes ${n}"/>`).join('') + (require('leaf'), '');
const old = require('kit').version === '1.0.0' ? '' : '<failure message="too new"/>';
require('fs').writeFileSync('report.xml', `<testsuite>${outcomes}<testcase name="skips"><skipped/></testcase>
  <testcase name="fails already"><failure message="long broken"/></testcase>
  <testcase name="needs the old kit">${old}</testcase></testsuite>`);
"""
RUNNERS = {
    "jest": (
        f"node {package('jest')}/bin/jest.js --runInBand",
        javascript(
            "it('%s', () => { %s });",
            "it.skip('skips', () => {});",
            "expect(process.argv.slice(2)).toEqual(['--runInBand']);",
        )
        | {"jest.config.json": {"bail": True}},
    ),
    "vitest": (f"node {package('vitest')}/vitest.mjs run --globals --bail=1", GLOBALS),
    "mocha under nyc": (f"node {package('nyc')}/bin/nyc.js node {package('mocha')}/bin/mocha.js --bail", GLOBALS),
    "node:test under make, whose exit code is hidden": (
        "make check || true",
        javascript("it('%s', () => { %s });", "it.skip('skips', () => {});", "const { it } = require('node:test');")
        | {"Makefile": "check:\n\tnode --test test/a.test.js test/b.test.js\n"},
    ),
    "tape, piped": (
        f"node {package('tape')}/bin/tape 'test/*.js' | wc -l",
        javascript(
            "tape('%s', (t) => { t.doesNotThrow(() => { %s }); t.end() });",
            "tape('skips', (t) => { t.skip('later'); t.end() });",
            f"const tape = require({json.dumps(str(package('tape')))});",
        ),
    ),
    "JUnit XML": ("node check.js", {"check.js": REPORTER}),
}


def check(result):
    [evidence] = result["evidence"]
    assert evidence["tests"] == {"passed": 5, "failed_before": 1, "skipped": 1}, result["warnings"]
    assert (result.code, result["proof"], result.reasons) == (1, "tested", {"kit": "breaks-tests"})
    assert result.changes == {("leaf", "1.0.0", "1.0.1", "lock")}
    assert "fails already" in evidence["failed_before"][0].replace("_", " ")
    assert "needs the old kit" in result["remaining"][0]["detail"].replace("_", " ")
    assert any("long broken" in warning for warning in result["warnings"])


@pytest.mark.scripts_only
@pytest.mark.parametrize("runner", RUNNERS)
def test_a_javascript_runner_is_judged_test_by_test(world, registry, runner):
    script, files = RUNNERS[runner]
    for version in ("1.0.0", "1.0.1"):
        for name in ("kit", "leaf"):
            registry.publish(f"{name}@{version}")
            world.advise(name, name, "1.0.1")
        if version == "1.0.0":
            world.write({"package.json": {}})
            world.project({"kit": "^1.0.0", "leaf": "^1.0.0"}, scripts={"test": script}, files=files)
            world.git("rm", "test.js")
            world.commit()
    check(world.fix("--mount", INSTALLED.resolve(), "--max-method=lock"))


def test_bun_is_judged_test_by_test(open_manager):
    bun = open_manager("bun-1")
    for name in ("kit", "leaf"):
        bun.publish(f"{name}@1.0.0")
        bun.advise(name, name, "1.0.1")
    bun.project({"kit": "^1.0.0", "leaf": "^1.0.0"})
    manifest = json.loads(bun.text("package.json", "main")) | {"scripts": {"test": "bun test"}}
    bun.world.commit(GLOBALS | {"package.json": manifest})
    for name in ("kit", "leaf"):
        bun.publish(f"{name}@1.0.1")
    check(bun.world.fix("--max-method=lock"))


PYTHON_TESTS = {
    "checks/__init__.py": "",
    "checks/test_a.py": "import unittest, leaf\nclass A(unittest.TestCase):\n"
    "    def test_fails_already(self): self.fail('long broken')\n"
    "    @unittest.skip('later')\n    def test_skips(self): pass\n"
    + "".join(f"    def test_passes_{n}(self): pass\n" for n in range(4)),
    "checks/test_b.py": "import unittest, kit\nclass B(unittest.TestCase):\n"
    "    @unittest.skipIf(kit.version != '1.0.0', 'unsupported')\n    def test_needs_the_old_kit(self): pass\n",
    "settings.py": "SECRET_KEY = 'x'\n",
}


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("pytest", "python -m pytest -x -p no:cacheprovider"),
        ("django", "python -m django test --settings=settings --failfast"),
        ("django", 'env -i PATH="$PATH" python -m unittest --failfast'),
    ],
)
def test_a_python_runner_is_judged_test_by_test(open_manager, tool, command):
    pip = open_manager("pip")
    for name in ("kit", "leaf"):
        pip.publish(f"{name}@1.0.0")
        pip.publish(f"{name}@1.0.1")
        pip.advise(name, name, "1.0.1")
    pins = "kit==1.0.0\n    # via tool\nleaf==1.0.0\n    # via tool\n"
    pip.world.commit({"requirements.txt": pins, **PYTHON_TESTS})
    [site] = (INSTALLED / tool).resolve().glob("lib/*/site-packages")
    check(pip.world.fix("--mount", site, "--test-command", f"PYTHONPATH={site} {command}"))


def test_a_tap_todo_does_not_excuse_the_exit_code(world, fixable):
    start = f"const tape = require({json.dumps(str(package('tape')))}).createHarness({{ autoclose: true }});"
    start += "tape.createStream().pipe(process.stdout);"
    test = "tape('t', (t) => { t.pass(); t.fail('later', { todo: true }); t.end() });"
    late = "process.exitCode = require('leaf').version === '1.0.0' ? 0 : 1"
    fixable(test=start + test + late)
    assert world.fix("--mount", INSTALLED.resolve()).reasons == {"A": "breaks-tests"}

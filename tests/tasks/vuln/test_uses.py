"""Each use of a changed package is held against the new release, and watched while the tests run."""

import pytest

from tests.support.world import BRANCH, INSTALLED

pytestmark = pytest.mark.slow

TEST = "const { it } = require('node:test'); it('works', () => { %s });"
NODE_TEST = {"scripts": {"test": "node --test test.js"}}
KIT = "exports.sign = () => 1; exports.verify = () => 2;"


def upgrade(world, registry, old, new, files, test="require('./app.js')", **fields):
    """A project on kit 1, whose fix is in kit 2."""
    registry.publish("kit@1.0.0", **old)
    world.project({"kit": "^1.0.0"}, test=TEST % test, files=files, **(NODE_TEST | fields))
    registry.publish("kit@2.0.0", **new)
    world.advise("A", "kit", "2.0.0")


@pytest.mark.scripts_only
def test_the_report_says_which_uses_the_tests_ran(world, registry):
    app = "const kit = require('kit');\nexports.a = () => kit.sign();\n"
    app += "exports.b = (token) => {\n  if (token) {\n    return kit.verify(token);\n  }\n};\n"
    upgrade(
        world,
        registry,
        {"code": KIT},
        {"code": KIT},
        {"app.js": app},
        "require('./app.js').a(); require('./app.js').b()",
    )
    result = world.fix(format="text")
    line = "kit 1.0.0 to 2.0.0: 2 uses; the tests ran 1; `verify` at app.js:5 still exists, and was not run."
    assert (result.code, line in result.out) == (0, True), result.out


BREAKS = {
    "a member": ("exports.sign = () => 1", "kit.verify()", "`verify` at app.js:2 is gone"),
    "a stub that throws": (
        "exports.verify = function () { throw new Error('It has been removed') }",
        "kit.verify()",
        "is gone (It has been removed)",
    ),
    "a callback": ("exports.verify = async (text, opt = {}) => 1", "kit.verify('a', () => 1)", "takes no callback"),
    "a class": ("exports.verify = class {}", "kit.verify()", "is a class, and needs `new`"),
    "an option": ("exports.open = (options) => options.lenient", "kit.open({ relax: 1 })", "is given `relax`"),
    "a method": ("exports.open = () => ({ shut() {} })", "kit.open().closeAll()", "`closeAll` at app.js:2 is gone"),
    "a default": ("exports.__esModule = true", "require('kit').default.sign()", "`sign` at app.js:2 is gone"),
    "a path": (KIT, "require('kit/deep')()", "`kit/deep` at app.js:2 is gone"),
}


@pytest.mark.scripts_only
@pytest.mark.parametrize("kind", BREAKS)
def test_a_broken_use_fails_the_gate_although_the_tests_pass(world, registry, kind):
    new, use, said = BREAKS[kind]
    old = {
        "code": f"{KIT} exports.default = exports; exports.open = (opts) => ({{ closeAll() {{ opts.relax }} }})",
        "files": {"deep.js": "module.exports = () => 1"},
    }
    upgrade(world, registry, old, {"code": new}, {"app.js": f"const kit = require('kit');\nexports.f = () => {use};\n"})
    result = world.fix("--no-derived-repairs")
    assert (result["branch"], result.reasons) == (None, {"A": "breaks-tests"})
    assert said in result["remaining"][0]["detail"]


@pytest.mark.scripts_only
def test_code_that_allows_for_a_missing_name_and_the_user_s_own_data_stop_nothing(world, registry):
    app = (
        "const kit = require('kit');\nexports.f = () => (typeof kit.verify === 'function' ? kit.verify() : 0);\n"
        "exports.g = () => kit.sign({ customer: 1 }).invoice.trim();\n"
        "try { require('kit/deep'); } catch (error) { exports.lacks = true; }\n"
    )
    upgrade(
        world, registry, {"code": KIT, "files": {"deep.js": ""}}, {"code": "exports.sign = () => 1"}, {"app.js": app}
    )
    assert world.fix().changes == {("kit", "1.0.0", "2.0.0", "major")}


@pytest.mark.scripts_only
def test_a_release_s_inner_names_and_the_project_s_own_methods_stop_nothing(world, registry):
    shared = "exports.sign = (data) => ({ ...data });"
    old = shared + "function check(name, role, value) { var ok = role.init() }"
    old += "exports.fail = function (why) { const error = new Error(why); throw error }"
    new = shared + "exports.fail = function (why) { throw new Error(why) }"
    app = "const kit = require('kit');\nconst token = kit.sign({ role: 1 });\ntoken.init = () => 1;\ntoken.init();\n"
    upgrade(world, registry, {"code": old}, {"code": new}, {"app.js": app + "exports.f = () => kit.fail('no');\n"})
    result = world.fix()
    assert (result.code, result["repairs"]) == (0, []), result["remaining"]


@pytest.mark.scripts_only
def test_a_module_cannot_import_a_name_that_is_gone_even_if_it_never_uses_it(world, registry):
    files = {"app.js": "require('kit').sign()", "server.mjs": "import { sign, verify } from 'kit';\nsign();\n"}
    upgrade(world, registry, {"code": KIT}, {"code": "exports.sign = () => 1"}, files)
    assert "`verify` at server.mjs:1 is gone" in world.fix()["remaining"][0]["detail"]


@pytest.mark.scripts_only
def test_a_change_that_the_tests_never_load_goes_by_its_uses(world, registry):
    names = ("checked", "driver", "handed-on")
    for name in names:
        registry.publish(f"{name}@1.0.0", code=KIT)
    app = "require('checked').sign(); start(require('handed-on'), { client: 'driver' });\n"
    world.project(dict.fromkeys(names, "^1.0.0"), test=TEST % "", files={"app.js": app}, **NODE_TEST)
    for name in names:
        registry.publish(f"{name}@2.0.0", code=KIT)
        world.advise(name, name, "2.0.0")
    result = world.fix()
    assert [(c["package"], c["exercised"], c["by_uses"]) for c in result["changes"]] == [("checked", False, True)]
    assert result.reasons == {"driver": "not-exercised", "handed-on": "not-exercised"}
    assert world.git("log", "--format=%s", f"main..{BRANCH}").endswith("2.0.0 (uses checked, not tested)")
    assert world.fix("--package=checked", "--dry-run").code == 1


@pytest.mark.scripts_only
def test_an_override_is_held_against_the_parent_s_uses(world, registry):
    for name in ("kept", "lost"):
        registry.publish(f"{name}@1.0.0", code=KIT)
    code = "const kept = require('kept'), lost = require('lost');\nkept.sign();\n"
    code += "exports.later = () => lost.verify(kept.verify());"
    registry.publish("tool@1.0.0", {"kept": "^1.0.0", "lost": "^1.0.0"}, code=code)
    world.project({"tool": "^1.0.0"}, test=TEST % "require('tool')", **NODE_TEST)
    for name, new in {"kept": KIT, "lost": "exports.sign = 1"}.items():
        registry.publish(f"{name}@2.0.0", code=new)
        world.advise(name, name, "2.0.0")
    result = world.fix()
    [kept] = result["uses"]
    assert (kept["parent"], [(use["name"], use["ran"]) for use in kept["uses"]]) == (
        "tool@1.0.0",
        [("sign", True), ("verify", False)],
    )
    assert (
        "lost@2.0.0 breaks tool:\n  `verify` at node_modules/tool/index.js:3 is gone"
        in result["remaining"][0]["detail"]
    )


def tool(name, script):
    return f"node {INSTALLED.resolve()}/{name}/lib/node_modules/{name}/{script}"


APP = "const kit = require('kit');\nexports.a = () => {\n  kit.sign();\n};\nexports.b = () => {\n  kit.verify();\n};\n"
COMMONJS = {"app.js": APP, "test/a.test.js": "it('works', () => { require('../app.js').a(); });"}
TYPESCRIPT = {
    "app.ts": "import kit from 'kit';\ninterface Unused {\n  a: 1\n}\n"
    "export const a = (): number =>\n  kit.sign();\nexport function b() {\n  kit.verify();\n}\n",
    "test/a.test.ts": "import { a } from '../app';\nit('works', () => { a(); });",
}
RUNNERS = {
    "mocha under nyc": (f"{tool('nyc', 'bin/nyc.js')} {tool('mocha', 'bin/mocha.js')}", COMMONJS),
    "mocha under c8": (
        f"{tool('c8', 'bin/c8.js')} --check-coverage --lines=50 {tool('mocha', 'bin/mocha.js')}",
        COMMONJS,
    ),
    "jest with coverage": (tool("jest", "bin/jest.js --coverage"), COMMONJS),
    "vitest on TypeScript": (tool("vitest", "vitest.mjs run --globals"), TYPESCRIPT),
}


@pytest.mark.scripts_only
@pytest.mark.parametrize("runner", RUNNERS)
def test_lines_are_seen_through_each_runner_s_transform(world, registry, runner):
    script, files = RUNNERS[runner]
    upgrade(world, registry, {"code": KIT}, {"code": KIT}, files, scripts={"test": script})
    world.git("rm", "test.js")
    world.commit()
    result = world.fix("--mount", INSTALLED.resolve())
    assert [(use["name"], use["ran"]) for use in result["uses"][0]["uses"]] == [("sign", True), ("verify", False)]
    assert (result.code, result["evidence"][0]["test_runs"]) == (0, 2)


def test_a_use_that_no_longer_fits_its_types_fails_the_gate(world, registry):
    compiler = next(INSTALLED.resolve().glob("scip-typescript/**/node_modules/typescript"))
    registry.publish("typescript@5.0.0", code=f"module.exports = require('{compiler}')")
    old, new = (
        {"code": KIT, "files": {"index.d.ts": f"export function sign(id: {kind}): 1;"}} for kind in ("string", "number")
    )
    files = {"tsconfig.json": {}, "app.ts": "import { sign } from 'kit';\nsign('a');\nconst wrong: 1 = 2;\n"}
    upgrade(world, registry, old, new, files, "require('kit')", devDependencies={"typescript": "^5.0.0"})
    detail = world.fix("--mount", INSTALLED.resolve())["remaining"][0]["detail"]
    assert "`sign` at app.ts:2 no longer fits its types: Argument of type 'string'" in detail


OLD_PYTHON = """
def draw(text, width=1, height=1): pass
def encode(): return b''.decode().encode()
class Pen:
    def measure(self): pass
"""
NEW_PYTHON = """
def draw(text, height=1, width=1, *, size=1): "Before 2.0, a Pen could measure."
def encode() -> str: return ''
class Pen:
    def __init__(self): self.ink = 1
"""
UNIT = "import unittest, app\nclass T(unittest.TestCase):\n    def test(self): app.a()\n"


def python_upgrade(pip, old, new, app):
    pip.publish("kit@1.0.0", code=old)
    pip.world.commit({"requirements.txt": "kit==1.0.0\n", "app.py": app, "test_app.py": UNIT})
    pip.publish("kit@2.0.0", code=new)
    pip.advise("A", "kit", "2.0.0")


def test_python_calls_are_held_against_signatures(open_manager):
    uses = ["kit.draw('a', 2)", "kit.draw('a', colour=1)", "kit.encode().decode()", "kit.Pen().measure()"]
    app = "import kit\ndef a(): kit.draw('a')\ndef b():\n" + "".join(f"    {use}\n" for use in uses)
    python_upgrade(pip := open_manager("pip"), OLD_PYTHON.replace("height=1", "height=1, colour=0"), NEW_PYTHON, app)
    assert pip.world.fix("--no-derived-repairs")["remaining"][0]["detail"].splitlines()[2:] == [
        "  `draw` at app.py:4 now takes `width` in another place",
        "  `draw` at app.py:5 takes no `colour`",
        "  `decode` at app.py:6 is gone (it returns a str, which has no decode)",
        "  `measure` at app.py:7 is gone",
    ]


@pytest.mark.parametrize("runner", ["", "-m coverage run"])
def test_python_lines_are_seen_also_beside_another_tracer(open_manager, runner):
    app = "import kit\ndef a():\n    kit.draw('a')\ndef b():\n    kit.encode()\n"
    python_upgrade(pip := open_manager("pip"), OLD_PYTHON, OLD_PYTHON, app)
    [site] = INSTALLED.resolve().glob("coverage/lib/*/site-packages")
    command = f"--test-command=PYTHONPATH={site} python {runner} -m unittest"
    result = pip.world.fix(command, "--mount", INSTALLED.resolve())
    assert [(use["name"], use["ran"]) for use in result["uses"][0]["uses"]] == [("draw", True), ("encode", False)]

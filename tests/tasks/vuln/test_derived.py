"""Repairs that come from the two releases alone."""

import pytest

from codegenie.ledger import episodes
from codegenie.ledger.memory import open_memory
from tests.support.world import BRANCH
from tests.tasks.vuln.test_uses import python_upgrade, upgrade

pytestmark = pytest.mark.slow

FUNCTION = "module.exports = function kit() { return 1 }"
ALL = "exports.a = () => 1;"
JAVASCRIPT = {
    "a module that was a function": (
        {"code": FUNCTION},
        {"code": "exports.kit = () => 1; exports.other = () => 2"},
        "const kit = require('kit');\nexports.a = () => kit();\n",
        "const { kit } = require('kit');\nexports.a = () => kit();\n",
    ),
    "a default export": (
        {"code": FUNCTION},
        {"code": "exports.default = () => 1; exports.__esModule = true"},
        "const kit = require('kit');\nexports.a = () => kit();\n",
        "const { default: kit } = require('kit');\nexports.a = () => kit();\n",
    ),
    "a deep import": (
        {"files": {"lib/make.js": FUNCTION}},
        {"code": "exports.make = () => 1"},
        "const make = require('kit/lib/make');\nexports.a = () => make();\n",
        "const { make } = require('kit');\nexports.a = () => make();\n",
    ),
    "an alias": (
        {"code": "exports.read = exports.slurp = () => 1"},
        {"code": "exports.read = () => 1; exports.write = () => 2"},
        "const kit = require('kit');\nexports.a = () => kit.slurp();\n",
        "const kit = require('kit');\nexports.a = () => kit.read();\n",
    ),
    "an error that names the replacement": (
        {"code": "exports.slurp = () => 1"},
        {"code": "exports.read = () => 1; exports.slurp = function () { throw Error('Use kit.read instead.') }"},
        "const { slurp } = require('kit');\nexports.a = () => slurp();\n",
        "const { read } = require('kit');\nexports.a = () => read();\n",
    ),
    "a new name, and then an option with two": (
        {"code": "module.exports = function kit(options) { return options.user || options.field }"},
        {"code": "exports.kit = (options) => options.field"},
        "const kit = require('kit');\nexports.a = () => kit({ user: 1 });\n",
        "const { kit } = require('kit');\nexports.a = () => kit({ field: 1 });\n",
    ),
    "a name in another module": (
        {"code": "exports.read = () => 1"},
        {"files": {"io.js": "exports.read = () => 1"}, "exports": {".": "./index.js", "./io": "./io.js"}},
        "const { read } = require('kit');\nexports.a = () => read();\n",
        "const { read } = require('kit/io');\nexports.a = () => read();\n",
    ),
}


@pytest.mark.scripts_only
@pytest.mark.parametrize("kind", JAVASCRIPT)
def test_javascript_is_repaired_as_a_maintainer_would(world, registry, kind):
    old, new, before, after = JAVASCRIPT[kind]
    upgrade(world, registry, old, new, {"app.js": before}, "require('assert').equal(require('./app.js').a(), 1)")
    result = world.fix()
    assert (result.code, [repair["made_by"] for repair in result["repairs"]]) == (0, ["derived"]), result.out
    assert world.git("show", f"{BRANCH}:app.js") == after.strip()
    with open_memory() as memory:
        assert len(episodes.examples(memory.ledger, "npm/kit")) == 1


@pytest.mark.scripts_only
def test_tests_get_the_same_edit_and_a_line_that_none_runs_is_named(world, registry):
    old, new, app, _ = JAVASCRIPT["an alias"]
    test = "require('./app.js').a(); require('assert').equal(require('kit').slurp(), 1)"
    upgrade(world, registry, old, new, {"app.js": app + "exports.b = () => kit.slurp();\n"}, test)
    result = world.fix()
    [repair] = result["repairs"]
    assert (result.code, repair["files"], repair["tests"], repair["not_run"]) == (
        1,
        ["app.js"],
        ["test.js"],
        ["app.js:3"],
    )
    assert "equal(require('kit').read(), " in world.git("show", f"{BRANCH}:test.js")


@pytest.mark.scripts_only
def test_what_a_test_expects_is_never_edited(world, registry):
    old, new, app, _ = JAVASCRIPT["an alias"]
    test = "const assert = require('assert'); assert.equal(require('./app.js').a(), require('kit').slurp())"
    upgrade(world, registry, old, new, {"app.js": app}, test)
    result = world.fix()
    assert result["branch"] is None
    assert "The releases suggest kit.slurp -> kit.read, but that was not accepted" in result["remaining"][0]["detail"]


@pytest.mark.scripts_only
def test_a_guess_from_a_name_is_made_only_where_a_test_runs_it(world, registry):
    app = "const draw = require('kit');\nexports.a = () => draw();\n"
    upgrade(world, registry, {"code": FUNCTION}, {"code": "exports.paint = () => 1"}, {"app.js": app})
    assert "The edit at app.js:2 is a guess, and no test runs it" in world.fix()["remaining"][0]["detail"]
    world.commit({"test.js": "require('node:test').it('works', () => { require('./app.js').a() })"})
    result = world.fix()
    assert (result.code, result["repairs"][0]["maker"]) == (0, "a guess: kit -> kit.paint")


@pytest.mark.scripts_only
def test_a_default_import_of_a_module_that_has_lost_it_takes_the_whole_module(world, registry):
    files = {"app.ts": "import kit from 'kit';\nexport const a = () => kit.read();\n"}
    new = {"code": "exports.__esModule = true; exports.read = () => 1"}
    upgrade(world, registry, {"code": "exports.read = () => 1"}, new, files, "require('kit')")
    assert world.fix()["repairs"][0]["not_run"] == ["app.ts:1", "app.ts:2"]
    assert world.git("show", f"{BRANCH}:app.ts").startswith("import * as kit from 'kit';")


NO_REPAIR = {
    "an option that may have another name": (
        "exports.open = (options) => options.whitelist",
        "exports.open = (options) => options.origins",
        "kit.open({ whitelist: [] })",
    ),
    "two options in one condition": (
        "exports.open = (options) => [options.verbose || options.insecure, options.insecure]",
        "exports.open = (options) => options.insecure",
        "kit.open({ verbose: true })",
    ),
    "a warning against another function": (
        "/** @deprecated Do not use `run`. */\nexports.parse = () => 1; exports.run = () => 2",
        "exports.run = () => 2",
        "kit.parse()",
    ),
    "an opposite": ("exports.escape = () => 1", "exports.unescape = () => 1", "kit.escape()"),
}


@pytest.mark.scripts_only
@pytest.mark.parametrize("kind", NO_REPAIR)
def test_an_edit_that_could_change_behaviour_unseen_is_not_made(world, registry, kind):
    old, new, use = NO_REPAIR[kind]
    upgrade(world, registry, {"code": old}, {"code": new}, {"app.js": f"const kit = require('kit');\n{use};\n"})
    result = world.fix()
    assert result["branch"] is None
    assert "The releases show no replacement" in result["remaining"][0]["detail"]


OLD = '''
import warnings
from math import floor
def text(value): return value
utext = text
def url(pattern, view=None): return route(pattern, view)
def route(pattern, view=None): pass
def total(values):
    """Deprecated. Use :func:`kit.add_up` instead."""
def save(file, attachment_name=None):
    if attachment_name: warnings.warn("'attachment_name' has been renamed to 'download'.")
def load(stream, loader=None): pass
real = float
class Client: pass
'''
NEW = """
def text(value): return value
def route(pattern, view=None): pass
def add_up(values): pass
def save(file, mode=None, download=None): pass
def load(stream, loader): pass
def unsafe_load(stream): pass
def safe_load(stream): pass
def full_load(stream): pass
"""
BEFORE = """import kit
from kit import floor, url, utext
def a():
    url(utext('a'))
    kit.total([floor(kit.real(1))])
    kit.save('a', attachment_name='b')
    kit.load('a')
    kit.load('a', loader=1)
"""
AFTER = """import kit
from math import floor
from kit import route, text
def a():
    route(text('a'))
    kit.add_up([floor(float(1))])
    kit.save('a', download='b')
    kit.safe_load('a')
    kit.load('a', loader=1)"""


def test_python_is_repaired_from_aliases_warnings_and_signatures(open_manager):
    python_upgrade(pip := open_manager("pip"), OLD, NEW, BEFORE)
    result = pip.world.fix()
    assert result.code == 0, [finding["detail"] for finding in result["remaining"]]
    assert pip.text("app.py").strip() == AFTER


def test_python_is_repaired_from_a_constant_s_alias_and_from_what_the_tests_fail_on(open_manager):
    grid = "class Grid:\n    def to_bytes(self): return 1\n"
    old = f"SHARP = FINE = 1\nROUGH = 1\n{grid}    def to_text(self):\n        'Deprecated. Use `to_bytes` instead.'\n"
    app = "import kit\ndef save(grid):\n    return grid.to_text()\n"
    app += "def a():\n    return list(map(save, [kit.Grid()])), kit.SHARP"
    python_upgrade(pip := open_manager("pip"), old, f"FINE = ROUGH = 1\n{grid}", app)
    result = pip.world.fix()
    assert result.code == 0, [finding["detail"] for finding in result["remaining"]]
    assert pip.text("app.py").strip() == app.replace("grid.to_text", "grid.to_bytes").replace("SHARP", "FINE")
    pip.world.git("checkout", "--quiet", "main")
    pip.world.commit({"other.py": "def other(table):\n    return table.to_text()"})
    again = pip.world.fix()
    assert "`to_text` is also used at other.py:2" in again.out, again.err


def test_a_constant_is_not_replaced_by_one_that_now_has_another_value(open_manager):
    app = "import kit\ndef a():\n    return kit.WEAK"
    python_upgrade(pip := open_manager("pip"), "WEAK = 'a'\nUSUAL = WEAK", "USUAL = 'b'", app)
    assert pip.world.fix()["branch"] is None


@pytest.mark.parametrize(
    ("app", "old", "new"),
    [
        ("import kit\nREADERS = [kit.load]\ndef a():\n    READERS[0]('text')", "kit.load", "kit.safe_load"),
        (
            "try:\n    from fork import Old\nexcept ImportError:\n    from kit import Old\ndef a():\n    Old()",
            "kit import Old",
            "kit import Client as Old",
        ),
    ],
)
def test_a_use_that_only_the_tests_show_to_be_broken_is_repaired(open_manager, app, old, new):
    python_upgrade(pip := open_manager("pip"), f"{OLD}Old = Client", f"{NEW}class Client: pass", app)
    result = pip.world.fix()
    assert result.code == 0, [finding["detail"] for finding in result["remaining"]]
    assert pip.text("app.py").strip() == app.replace(old, new)

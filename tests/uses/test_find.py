import pytest

from codegenie.recipes.languages import JAVASCRIPT, PYTHON
from codegenie.recipes.resolve import ParsedProject
from codegenie.uses import statements
from codegenie.uses.find import uses_of


def last_use(path, text):
    return uses_of(ParsedProject({path: text}), {"kit"}, PYTHON if path.endswith("py") else JAVASCRIPT)[-1]


@pytest.mark.parametrize(
    ("path", "text", "guarded"),
    [
        ("a.py", "import kit\nif getattr(kit, 'f', None):\n    kit.f()", True),
        ("a.py", "import kit\nif kit.VERSION < (2,):\n    kit.f()", True),
        ("a.py", "with suppress(ImportError):\n    from kit import f", True),
        ("a.py", "import kit\ntry:\n    kit.f()\nexcept AttributeError:\n    pass", True),
        ("a.py", "import kit\ntry:\n    kit.f()\nexcept (ValueError, TypeError):\n    pass", False),
        ("a.py", "if __name__ == '__main__':\n    import kit\n    kit.f()", False),
        ("a.js", "const { f } = require('kit');\nif (typeof f === 'function')\n  f()", True),
        ("a.js", "const kit = require('kit');\nif ('f' in kit)\n  kit.f()", True),
        ("a.js", "const kit = require('kit');\nif (request.apiVersion === 2)\n  kit.f()", False),
        ("a.js", "const kit = require('kit');\nif (request.version === 2)\n  kit.f()", False),
        ("a.js", "const kit = require('kit');\nif (kit.version > '2')\n  kit.f()", True),
        ("a.js", "const kit = require('kit');\nf(n || kit.LIMIT)", False),
        ("a.js", "const kit = require('kit');\nif (n && kit.f)\n  kit.f()", True),
        ("a.js", "const kit = require('kit');\ntry {\n  kit.f()\n} catch (error) {}", False),
    ],
)
def test_a_use_is_guarded_only_where_the_code_asks_about_the_release(path, text, guarded):
    assert last_use(path, text).guarded == guarded


@pytest.mark.parametrize(
    ("path", "text", "kind", "symbol"),
    [
        ("a.js", "const s = require('kit')('k');\ns.charges.create()", "call", "kit#().charges.create"),
        ("a.js", "const s = require('kit')('k');\nlog(s.body.user.name)", "value", "kit#().body"),
        ("a.ts", "import { Pen } from 'kit';\nfunction f(pen: Pen) {}", "type", "kit#Pen"),
        ("a.py", "from __future__ import annotations\nimport kit\ndef f(a: kit.Pen): pass", "type", "kit#Pen"),
        ("a.py", "import kit\nclass A(kit.Pen):\n    def draw(self): pass", "override", "kit#Pen().draw"),
        ("a.js", "const kit_1 = __importDefault(require('kit'));", "opaque", "kit#"),
        ("a.vue", "<script>\nimport kit from 'kit'\n</script>", "opaque", "kit#"),
    ],
)
def test_each_kind_of_use_is_found(path, text, kind, symbol):
    assert (last_use(path, text).kind, str(last_use(path, text).symbol)) == (kind, symbol)


@pytest.mark.parametrize(
    ("path", "text", "line", "is_sure"),
    [
        ("a.py", "import kit\ndef f():\n    return (\n        kit.f())", 3, True),
        ("a.py", "import kit\nif x: kit.f()", 2, False),
        ("a.py", "import kit\nf = lambda: kit.f()", 2, False),
        ("a.py", "import kit\nclass A(kit.Pen):\n    def draw(self):\n        'Draws.'\n        pass", 5, True),
        ("a.js", "const kit = require('kit');\nf(x ? kit.f() : 0)", 2, False),
        ("a.js", "const kit = require('kit');\nf(kit.f() || 0)", 2, True),
        ("a.js", "const kit = require('kit');\nlog?.debug(kit.f())", 2, False),
        ("a.js", "const kit = require('kit');\nx ??= kit.f()", 2, False),
        ("a.js", "const kit = require('kit');\nfunction f(a = kit.f()) { g() }", 2, False),
        ("a.js", "const kit = require('kit');\nconst { a = kit.f() } = b", 2, False),
        ("a.js", "const kit = require('kit');\nswitch (a) { case kit.f(): }", 2, False),
        ("a.js", "const kit = require('kit');\nfor (; a; kit.f()) {}", 2, False),
        ("a.py", "import kit\nassert a, kit.f()", 2, False),
        ("a.py", "import kit\nx = a < b < kit.f()", 2, False),
        ("a.py", "import kit\nx = [a for a in b if kit.f()]", 2, False),
        ("a.py", "import kit\nx = [a for a in kit.f()]", 2, True),
    ],
)
def test_a_statement_speaks_only_for_what_always_runs_with_it(path, text, line, is_sure):
    statement = last_use(path, text).statement
    assert (statement.line, statement.is_sure) == (line, is_sure)


def test_a_deleted_line_and_a_use_of_another_import_count_as_edited():
    before = "const a = require('kit');\nexports.f = () => {\n  check();\n  other();\n  a();\n};\n"
    after = "const { b: a } = require('kit');\nexports.f = () => {\n  other();\n  a();\n};\n"
    edited = statements.edited("a.js", before, after)
    assert {line: statement.is_sure for line, statement in edited.items()} == {1: True, 3: False, 4: True}

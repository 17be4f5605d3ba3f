"""Edits from which it would be easy to learn too much, and rewrites that could change what code means."""

import pytest

from codegenie.learn.induce import induce
from codegenie.recipes.apply import apply
from tests.support.lessons import example, written

HEADS = {"lib.py": "import kit\n", "lib.js": "const kit = require('kit');\n"}

# The author's code before and after, another project's, and what must become of that.
PYTHON = {
    "a changed raw string": ("kit.url(r'^a/$', v)", "kit.path('a/', v)", "kit.url(r'^b/$', w)", None),
    "a text for a name": ("kit.url(A, v, name=n)", "kit.path(v, 'a/', name=n)", "kit.url(B, w, name=m)", None),
    "a moved call": ("c = kit.load(open(p))", "with open(p) as f:\n    c = kit.safe(f)", "kit.load(q)", None),
    "a subscript": ("r = kit.row()\nf(r['name'])", "r = kit.row()\nf(r.name)", "s = kit.row()\nprint(s)", None),
    "a replaced function": (
        "def pack(a):\n    return kit.encode(a)",
        "def drop(b):\n    return kit.delete(b)",
        "kit.encode(c)",
        None,
    ),
    "a wrapped text": (
        "kit.run('a')",
        "kit.run(kit.text('a'))",
        "kit.run(f'{b}'), kit.run(q), kit.run(kit.text('c')), kit.run([])",
        "kit.run(kit.text(f'{b}')), kit.run(kit.text(q)), kit.run(kit.text('c')), kit.run([])",
    ),
    "comments in an import": (
        "from kit import A\nA()",
        "from kit.more import A\nA()",
        "from kit import (\n    A,  # noqa\n)\nA()",
        "from kit.more import A  # noqa\nA()",
    ),
}
OPTION = "kit.open({ host: h });", "kit.open({ name: h });"
RECEIVER = "kit.check(x, schema);", "schema.check(x);"
AWAITED = "async () => kit.make(d, 1);", "async () => f(await kit.make(d));"
JAVASCRIPT = {
    "options that are read": (*OPTION, "const o = { host }; kit.open(o); log(o.host);", None),
    "options that are shared": (*OPTION, "const o = { host }; kit.open(o); db.connect(o);", None),
    "no semicolon": (*RECEIVER, "f()\nkit.check(x, a || b)", "f()\n;(a || b).check(x)"),
    "an object as receiver": (*RECEIVER, "f = () => kit.check(kit, {});", "f = () => ({}).check(kit);"),
    "further arguments": ("kit.rm(d, done);", "kit.rm(d).then(done);", "kit.rm(d, {}, done);", None),
    "await": (*AWAITED, "() => kit.make(e, 1);", None),
}


@pytest.mark.parametrize("name", [*PYTHON, *JAVASCRIPT])
def test_another_project_gets_only_what_follows(name):
    file = "lib.py" if name in PYTHON else "lib.js"
    before, after, other, expected = (text and f"{HEADS[file]}{text}\n" for text in (PYTHON | JAVASCRIPT)[name])
    recipe = induce(example(before, after, file)).recipe
    made = apply(recipe, {file: other}).get(file) if recipe else None
    assert (made and made.removeprefix(HEADS[file])) == (expected and expected.removeprefix(HEADS[file]))


@pytest.mark.parametrize(
    ("span", "upgrade", "crossed"),
    [
        (("1.2.0", "3.1.0"), ("1.9.0", "3.0.0"), True),
        (("1.2.0", "3.1.0"), ("2.0.0", "3.1.0"), False),
        (("1.2.0", "3.1.0"), ("1.0.0", "2.0.0"), False),
        (("1.2.0", "1.5.0"), ("1.3.0", "1.5.0"), False),
        (("1.2.0", "1.5.0"), ("1.2.0", "2.0.0"), True),
    ],
)
def test_a_project_that_may_be_past_the_change_is_no_witness_of_harm(span, upgrade, crossed):
    assert written(**{"from": span[0], "to": span[1]}).is_crossed(*upgrade) == crossed

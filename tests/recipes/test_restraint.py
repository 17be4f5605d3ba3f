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
    "a call that moved and changed": (
        "c = kit.load(open(p))",
        "with open(p) as f:\n    c = kit.load(f, mode=1)",
        "kit.load(q)",
        "kit.load(q, mode=1)",
    ),
    "an inherited member": (
        "class A(kit.Model): ...\nA.parse(a)",
        "class A(kit.Model): ...\nA.check(a)",
        "class B(kit.Model): ...\nclass C(kit.Model):\n    parse = 1\nB.parse(C.parse)",
        "class B(kit.Model): ...\nclass C(kit.Model):\n    parse = 1\nB.check(C.parse)",
    ),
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


def test_a_renamed_call_that_was_also_wrapped_gives_the_plain_move_too():
    before, after = (HEADS["lib.js"] + code for code in ("a = kit.safeRead(t);", "a = kit.read(t.trim()) || {};"))
    recipe = induce(example(before, after)).recipe
    assert apply(recipe, {"a.js": before}) == {"a.js": after}
    assert apply(recipe.having(recipe.moves), {"a.js": before}) == {"a.js": before.replace("safeRead", "read")}


@pytest.mark.xfail(strict=True, reason="One example cannot show that a name changed only for some arguments")
def test_a_name_that_changed_only_for_numbers_is_kept_for_texts():
    before, after, other = (HEADS["lib.js"] + c for c in ("kit.send(404);", "kit.status(404);", "kit.send('a');"))
    assert apply(induce(example(before, after)).recipe, {"a.js": other}) == {}


@pytest.mark.xfail(strict=True, reason="An option that is renamed and given another value is matched by its old value")
def test_a_renamed_option_is_renamed_whatever_its_value():
    before, after, other = (HEADS["lib.js"] + f"kit.open({{ {o} }});" for o in ("wait: 1", "ms: 1000", "wait: 2"))
    assert apply(induce(example(before, after)).recipe, {"a.js": other})


@pytest.mark.xfail(strict=True, reason="A type is not followed to the import that it names")
def test_a_default_import_that_is_also_a_type_is_moved_whole():
    recipe = written(moves=[{"old": "kit#default", "new": "kit#Agent"}])
    made = apply(recipe, {"a.ts": "import Kit from 'kit';\nlet a: Kit = new Kit();\n"})["a.ts"]
    assert "import Kit from" not in made and ("Agent as Kit" in made or ": Agent" in made)

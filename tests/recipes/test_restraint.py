"""Edits from which it would be easy to learn too much, and rewrites that could change what code means."""

import pytest

from codegenie.learn.induce import induce
from codegenie.recipes import tripwires
from codegenie.recipes.apply import apply
from codegenie.text import textfile
from tests.support.lessons import example, release_without, taught, written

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
        "kit.run(kit.text(f'{b}')), kit.run(q), kit.run(kit.text('c')), kit.run([])",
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
DROPS = {"an inherited member": "parse", "an object as receiver": "check"}


@pytest.mark.parametrize("name", [*PYTHON, *JAVASCRIPT])
def test_another_project_gets_only_what_follows(name):
    file = "lib.py" if name in PYTHON else "lib.js"
    before, after, other, expected = (text and f"{HEADS[file]}{text}\n" for text in (PYTHON | JAVASCRIPT)[name])
    recipe = induce(example(before, after, file)).recipe
    probe = release_without(DROPS[name]) if name in DROPS else None
    made = apply(recipe, {file: other}, probe).get(file) if recipe else None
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


def handler(code):
    return HEADS["lib.js"] + f"kit().get('/', (req, res) => {{ {code} }});\n"


def function(code):
    return HEADS["lib.js"] + code.replace("res.", "kit.") + "\n"


BEYOND_A_NUMBER = [
    "res.send('hello');",
    "res.send(`a ${b}`);",
    "res.send('a' + b);",
    "res.send({ id: 1 });",
    "res.send([1]);",
    "res.send(body);",
    "res.send(await load());",
    "res.send();",
    "res.send(404, 'gone');",
    "res.send(...both);",
    "const page = 'hello'; res.send(page);",
    "load().then(res.send);",
    "exports.reply = (body = 404) => res.send(body);",
    "function reply(body) { const b = body; res.send(b); } reply(404); exports.reply = reply;",
    "const state = { body: 404 }; state.body = 'hello'; res.send(state.body);",
    "let body = 1; body += ' item'; res.send(body);",
]


@pytest.mark.parametrize("other", BEYOND_A_NUMBER)
@pytest.mark.parametrize("new", ["res.sendStatus(%s);", "res.status(%s).end();"])
@pytest.mark.parametrize("within", [handler, function])
def test_a_call_that_changed_for_a_number_is_kept_for_other_arguments(within, new, other):
    recipe = taught(within("res.send(404);"), within(new % 404))
    made = apply(recipe, {"a.js": within(f"res.send(410); {other}")}, release_without())
    assert made == {"a.js": within(f"{new % 410} {other}")}


def test_a_call_that_changed_for_a_keyword_is_kept_for_other_keywords():
    head = "import kit\nr = kit.reply()\n"
    recipe = taught(f"{head}r.send(code=404)\n", f"{head}r.status(code=404)\n", "lib.py")
    made = apply(recipe, {"a.py": f"{head}r.send(code=410), r.send(body='a'), r.send()\n"}, release_without())
    assert made == {"a.py": f"{head}r.status(code=410), r.send(body='a'), r.send()\n"}


def test_a_name_that_changed_only_for_numbers_is_kept_for_texts_when_the_release_cannot_be_seen():
    recipe = taught(function("res.send(404);"), function("res.status(404);"))
    assert apply(recipe, {"a.js": function("res.send('a');")}) == {}


@pytest.mark.parametrize("within", [handler, function])
def test_a_last_attempt_rewrites_a_doubtful_call_only_if_the_tests_can_speak_for_it(within):
    recipe = taught(within("res.send(404);"), within("res.sendStatus(404);"))

    def last_attempt(code):
        return apply(recipe, {"a.js": within(code)}, release_without(), bold=True).get("a.js")

    assert last_attempt("res.send(code); res.send('a');") == within("res.sendStatus(code); res.send('a');")
    assert last_attempt("res.send(code); res.send(user);") is None


@pytest.mark.parametrize("within", [handler, function])
def test_an_example_that_passes_a_variable_says_nothing_of_another_variable(within):
    recipe = taught(within("res.send(code);"), within("res.sendStatus(code);"))
    assert apply(recipe, {"a.js": within("res.send(user); res.send('a');")}, release_without()) == {}


def test_a_function_that_the_release_has_dropped_is_renamed_whatever_its_arguments():
    recipe = taught(function("res.send(404);"), function("res.post(404);"))
    code = "res.send('a'); res.send(b, c); list.map(res.send);"
    made = apply(recipe, {"a.js": function(code)}, release_without("send"))
    assert made == {"a.js": function(code.replace("send", "post"))}


def test_a_module_that_can_still_be_called_keeps_its_other_calls():
    recipe = taught(function("kit(404);"), function("kit.status(404);"))
    made = apply(recipe, {"a.js": function("kit(410); kit('a');")}, release_without())
    assert made == {"a.js": function("kit.status(410); kit('a');")}


def test_arguments_that_are_already_in_the_new_order_are_not_swapped():
    recipe = taught(handler("res.redirect(url, 301);"), handler("res.redirect(301, url);"))
    made = apply(recipe, {"a.js": handler("res.redirect('/a', 302); res.redirect(302, to);")})
    assert made == {"a.js": handler("res.redirect(302, '/a'); res.redirect(302, to);")}


@pytest.mark.parametrize("bold", [False, True])
@pytest.mark.parametrize("other", ["res.send('hello');", "res.send(body);"])
@pytest.mark.parametrize(
    "part",
    [
        {"moves": [{"old": "kit#().get{1}.send", "new": "kit#().get{1}.sendStatus"}]},
        {"moves": [{"old": "kit#*().send", "new": "kit#*().sendStatus", "guess": True}]},
        {"rules": [{"match": "$R.send($$$ARGS)", "fix": "$R.status($$$ARGS).end()", "bind": {"R": "kit#().get{1}"}}]},
    ],
)
def test_a_recipe_that_does_not_say_what_it_saw_leaves_calls_that_differ(part, other, bold):
    assert apply(written(**part), {"a.js": handler(f"res.send(410); {other}")}, release_without(), bold) == {}


def test_a_recipe_that_does_not_say_what_it_saw_still_repairs_calls_that_are_alike():
    recipe = written(moves=[{"old": "kit#().get{1}.send", "new": "kit#().get{1}.sendStatus"}])
    made = apply(recipe, {"a.js": handler("res.send(410); res.send(500);")}, release_without(), bold=True)
    assert made == {"a.js": handler("res.sendStatus(410); res.sendStatus(500);")}


@pytest.mark.parametrize(
    ("before", "after", "other", "expected"),
    [
        ("wait: 1", "ms: 1000", "wait: 1", "ms: 1000"),
        ("wait: 1", "ms: 1000", "wait: 2", None),
        ("a, mode: 'old'", "a", "b, mode: 'old'", "b"),
        ("a, mode: 'old'", "a", "b, mode: 'strict'", None),
        ("from: 'a'", "from: ['a']", "from: 'b'", "from: ['b']"),
        ("from: 'a'", "from: ['a']", "from: ['b']", None),
        ("from: 'a'", "from: ['a']", "from: hosts", None),
        ("wait: 1", "wait: { ms: 1 }", "wait: { read: 2 }", None),
        ("wait: 1", "ms: 1", "wait: '2s'", None),
    ],
)
def test_an_option_is_changed_only_for_values_like_the_examples(before, after, other, expected):
    before, after, other, expected = (o and function(f"kit.open({{ {o} }});") for o in (before, after, other, expected))
    recipe = taught(before, after)
    assert [apply(recipe, {"a.js": other}, bold=bold).get("a.js") for bold in (False, True)] == [expected] * 2


def test_a_default_import_that_is_also_a_type_is_moved_whole():
    recipe = written(moves=[{"old": "kit#default", "new": "kit#Agent"}])
    made = apply(recipe, {"a.ts": "import Kit from 'kit';\nlet a: Kit = new Kit();\n"})
    assert made == {"a.ts": "import { Agent as Kit } from 'kit';\nlet a: Kit = new Kit();\n"}


def test_bytes_that_are_not_utf8_are_kept_in_and_around_an_edit():
    recipe = taught(function("kit.put(k, v);"), function("kit.put(v, k);"))
    file = textfile.decode("a.js", b"// caf\xe9\nconst kit = require('kit');\nkit.put(f('\xe9'), g('\x80'));\n")
    made = apply(recipe, {"a.js": file.text})["a.js"]
    assert file.encode(made) == b"// caf\xe9\nconst kit = require('kit');\nkit.put(g('\x80'), f('\xe9'));\n"
    assert tripwires.in_edit(file.text, made) == []

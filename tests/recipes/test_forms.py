"""A recipe writes imports as a maintainer would, and knows a module by its other names."""

import pytest

from codegenie.recipes.apply import apply
from tests.support.lessons import taught, written

WHOLE = "const kit = require('kit');\n"
NAMED = "const { kit } = require('kit');\n"
EXAMPLES = [(f"{WHOLE}kit(a);\n", f"{NAMED}kit(a);\n"), (f"{WHOLE}kit(a);\n", f"{WHOLE}kit.kit(a);\n")]


def release(*symbols):
    """A probe of a new release that has these symbols, and what holds them."""
    return lambda asked: {symbol: any(f"{has}.".startswith(_prefix(symbol)) for has in symbols) for symbol in asked}


def _prefix(symbol):
    return f"{symbol}." if symbol.path else str(symbol)


KIT = release("kit#kit.Renderer", "kit#Renderer", "kit#use", "kit#delete", "kit#level")


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{WHOLE}kit(x);", f"{NAMED}kit(x);"),
        (f"{WHOLE}kit(x, new kit.Renderer());", f"{NAMED}kit(x, new kit.Renderer());"),
        (f"{WHOLE}kit.use(p); kit(x);", "const { kit, use } = require('kit');\nuse(p); kit(x);"),
        (f"{WHOLE}kit.use(use); kit(x);", "const { kit, use: kitUse } = require('kit');\nkitUse(use); kit(x);"),
        (f"{WHOLE}kit.delete(); kit(x);", "const { kit, delete: kitDelete } = require('kit');\nkitDelete(); kit(x);"),
        (f"{WHOLE}kit.level = 1; kit(x);", f"{NAMED}kit.level = 1; kit(x);"),
        ("var k = require('kit');\nk(k.Renderer);", "var { kit: k } = require('kit');\nk(k.Renderer);"),
        ("import kit from 'kit';\nkit(kit.Renderer);", "import { kit } from 'kit';\nkit(kit.Renderer);"),
        ("import * as kit from 'kit';\nkit(kit.Renderer);", "import { kit } from 'kit';\nkit(kit.Renderer);"),
    ],
)
def test_an_export_that_is_named_like_its_module_is_imported_by_name(example, before, after):
    assert apply(taught(*example), {"a.js": before}, KIT) == {"a.js": after}


def test_a_rule_imports_such_an_export_by_name_too():
    rule = {"match": "$IT($A)", "fix": "$NEW($A, {})", "bind": {"IT": "kit#old"}, "uses": {"NEW": "kit#kit"}}
    assert apply(written(rules=[rule]), {"a.js": f"{WHOLE}kit.old(x);"}, KIT) == {"a.js": f"{NAMED}kit(x, {{}});"}


def test_the_form_that_a_projects_authors_chose_is_kept():
    recipe = written(moves=[{"old": "kit#old", "new": "kit#use"}])
    assert apply(recipe, {"a.js": f"{WHOLE}kit.kit(kit.old);"}, KIT) == {"a.js": f"{WHOLE}kit.kit(kit.use);"}


def test_an_export_of_another_name_is_read_from_the_module_that_has_other_uses():
    recipe = written(moves=[{"old": "kit#", "new": "kit#use"}])
    assert apply(recipe, {"a.js": f"{WHOLE}kit(kit.level);"}, KIT) == {"a.js": f"{WHOLE}kit.use(kit.level);"}


def using(module, names="kit"):
    return f"const {names} = require('{module}');\nkit(x, new kit.Renderer());\n"


@pytest.mark.parametrize("module", ["kit/lib/kit", "kit/lib/kit.js", "kit/kit.min.js", "kit/dist/index.cjs", "kit/"])
def test_a_main_file_that_has_gone_is_replaced_with_the_package(module):
    assert apply(taught(*EXAMPLES[0]), {"a.js": using(module)}, KIT) == {"a.js": using("kit", "{ kit }")}


def test_a_main_file_that_the_release_still_has_is_kept():
    probe = release("kit#kit.Renderer", "kit/lib/kit#kit.Renderer")
    made = apply(taught(*EXAMPLES[0]), {"a.js": using("kit/lib/kit")}, probe)
    assert made == {"a.js": using("kit/lib/kit", "{ kit }")}


def test_a_file_that_is_only_named_like_the_main_one_is_left_alone():
    probe = release("kit#kit", "kit/lib/kit#other")
    assert apply(taught(*EXAMPLES[0]), {"a.js": using("kit/lib/kit")}, probe) == {}


@pytest.mark.parametrize("module", ["kit/lib/lexer", "kit-extra/lib/kit", "./kit/lib/kit"])
def test_another_module_is_left_alone(module):
    assert apply(taught(*EXAMPLES[0]), {"a.js": using(module)}, KIT, bold=True) == {}


def test_without_a_probe_a_main_file_is_replaced_only_as_a_last_attempt():
    recipe, texts = taught(*EXAMPLES[0]), {"a.js": "const kit = require('kit/lib/kit');\nkit(x);\n"}
    assert (apply(recipe, texts), apply(recipe, texts, bold=True)) == ({}, {"a.js": f"{NAMED}kit(x);\n"})


def test_an_example_that_named_the_main_file_serves_a_project_that_names_the_package():
    recipe = taught(using("kit/lib/kit"), using("kit", "{ kit }"))
    assert apply(recipe, {"a.js": f"{WHOLE}kit(y);"}, KIT) == {"a.js": f"{NAMED}kit(y);"}


@pytest.mark.parametrize("probe", [None, release("kit#make")])
@pytest.mark.parametrize(("shown", "met"), [("kit/make", "kit/make.js"), ("kit/make/index.js", "kit/make")])
def test_a_suffix_makes_no_other_module(shown, met, probe):
    recipe = written(moves=[{"old": f"{shown}#", "new": "kit#make"}])
    made = apply(recipe, {"a.mjs": f"import id from '{met}';\nid();"}, probe)
    assert made == {"a.mjs": "import { make as id } from 'kit';\nid();"}


def test_an_example_that_only_reads_members_shows_where_the_module_went():
    recipe = taught(f"{WHOLE}kit.sync(a);\n", f"{NAMED}kit.sync(a);\n")
    assert apply(recipe, {"a.js": f"{WHOLE}kit(x);"}, release("kit#kit.sync")) == {"a.js": f"{NAMED}kit(x);"}


@pytest.mark.parametrize(
    ("has", "expected"),
    [(["kit#one"], "const { one: id } = require('kit');\nid();"), (["kit#one", "kit/one#"], None), (["kit#"], None)],
)
def test_a_turn_to_named_exports_takes_in_the_files_that_the_release_has_dropped(has, expected):
    recipe = taught(f"{WHOLE}kit();\n", f"{WHOLE}kit.four();\n")
    made = apply(recipe, {"a.js": "const id = require('kit/one');\nid();"}, release(*has))
    assert made.get("a.js") == expected


def test_options_are_learned_from_a_renamed_call_that_was_taken_out_of_its_statement():
    before = f"{WHOLE}for (const row of kit(text, {{ relax: true }})) {{ add(row); }}\n"
    after = f"{WHOLE}const rows = kit.use(text, {{ lenient: true }});\nfor (const row of rows) {{ add(row); }}\n"
    made = apply(taught(before, after), {"a.js": f"{WHOLE}kit(x, {{ relax: true }});"}, KIT)
    assert made == {"a.js": "const { use: kit } = require('kit');\nkit(x, { lenient: true });"}

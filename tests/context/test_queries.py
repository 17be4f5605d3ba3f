import os
import time

import pytest

from codegenie.context.facts import Context
from codegenie.context.queries import consumers, importers, refs, tests
from codegenie.errors import BadInput
from codegenie.gather.freshness import Fresh, Stale
from tests.support.samples import SAMPLES
from tests.support.world import run, run_here

WEB = {
    "package.json": {"dependencies": {"lodash": "4"}},
    "src/leaf.ts": "import fp from 'lodash/fp'\nexport function pay() {}\nimport './top'",
    "src/mid.ts": "// pay\nimport { pay } from './leaf'\npay('pay')",
    "src/top.ts": "import './mid'\nimport fs from 'node:fs'",
    "src/other.js": "require('lodash')\nfunction pay() {}",
    "test/top.test.ts": "import '../src/top'\nit('a', f)",
    "test/types.test.ts": "import type { T } from '../src/leaf'\nit('a', f)",
}
PYTHON = {
    "pyproject.toml": '[project]\nname = "app"\ndependencies = ["PyYAML"]',
    "src/app/__init__.py": "",
    "src/app/json.py": "import yaml\n\nclass Store:\n    @cached\n    def load(self):\n        return 1\n",
    "src/app/cli.py": "import json\nfrom .json import Store\nStore().load()",
    "tests/conftest.py": "import app.json",
    "tests/test_cli.py": "from app import cli\n\ndef test_one(): ...\n\ndef test_two(): ...",
    "tests/test_plain.py": "def test_a(): ...",
}


def places(answer):
    return [f"{each.file}:{each.line}" for each in answer.results]


def test_importers_of_files_packages_modules_and_folders(context, world):
    facts = context(WEB | PYTHON)
    expected = {
        "src/leaf.ts": ["src/mid.ts:2", "test/types.test.ts:1"],
        "./src/../src/mid": ["src/top.ts:1"],
        str(world.repo / "src/mid.ts"): ["src/top.ts:1"],
        "lodash": ["src/leaf.ts:1", "src/other.js:1"],
        "lodash/fp": ["src/leaf.ts:1"],
        "fs": ["src/top.ts:2"],
        "PyYAML": ["src/app/json.py:1"],
        "yaml": ["src/app/json.py:1"],
        "json": ["src/app/cli.py:1"],
        "app.json": ["src/app/cli.py:2", "tests/conftest.py:1"],
        "src/app/": ["tests/conftest.py:1", "tests/test_cli.py:1"],
    }
    assert {target: places(importers.ask(facts, target)) for target in expected} == expected
    chain = importers.ask(facts, "src/leaf.ts", transitive=True).results
    assert [(each.file, each.depth) for each in chain if "types" not in each.file] == [
        ("src/mid.ts", 1),
        ("src/top.ts", 2),
        ("test/top.test.ts", 3),
    ]


def test_what_cannot_be_known_is_said(context):
    facts = context(WEB | {"main.go": "package main"})
    assert "is called src/lefa.ts" in importers.ask(facts, "src/lefa.ts").notes[0]
    assert isinstance(importers.ask(facts, "main.go").freshness, Stale)
    unlocked = consumers.ask(facts, "lodash")
    assert places(unlocked) == ["package.json:3"] and isinstance(unlocked.freshness, Stale)
    for target in ("../outside.js", "/etc/passwd"):
        with pytest.raises(BadInput, match="outside the repository"):
            importers.ask(facts, target)


def asked(world, *question):
    """The exit code, whether the answer is complete, and the files of its results. The text must agree."""
    answer, text = (run_here("query", *question, "--repo", world.repo, *flags) for flags in (["--format=json"], []))
    assert answer["complete"] == (answer["freshness"]["kind"] == "Fresh") and answer.code == text.code
    assert answer["complete"] == ("Unknown: " not in text.out and "Incomplete: " not in text.out)
    return answer.code, answer["complete"], sorted({each["file"] for each in answer["results"]})


def test_consumers_of_an_advisory_are_those_of_the_versions_that_it_affects(world):
    world.write(SAMPLES["uv"])
    world.advise("GHSA-aaaa-bbbb-cccc", "leaf", "2.0.0", ecosystem="PyPI", aliases=["CVE-2024-1000"])
    world.advise("OLD-1", "leaf", "0.1.0", ecosystem="PyPI")
    given = ("--advisories", world.advisories)
    assert asked(world, "consumers", "cve-2024-1000", *given) == (0, True, ["uv.lock"])
    assert asked(world, "consumers", "OLD-1", *given) == (0, True, [])
    assert run("query", "consumers", "CVE-2024-1000", "--repo", world.repo).code == 2
    run("advisories", "import", world.advisories)
    facts = Context(world.repo)
    assert consumers.ask(facts, "GHSA-aaaa-bbbb-cccc").results == consumers.ask(facts, "leaf").results != []
    typo = run("query", "consumers", "CVE-2024-10000", "--repo", world.repo)
    assert typo.code == 2 and "has no advisory CVE-2024-10000" in typo.err


def test_a_package_that_no_lockfile_holds_is_unknown(world):
    world.write(SAMPLES["uv"])
    assert [asked(world, "consumers", name) for name in ("laef", "leaf@9.9.9")] == [(1, False, [])] * 2


def test_a_name_in_code_that_is_not_parsed_is_unknown(world):
    world.write(
        {
            "main.go": "package main\nfunc Serve() { pay() }",
            "a.js": "function pay() {} function alone() {} function shown() {}",
            "A.vue": '<template><b @click="shown" /></template><script>alone()</script>',
            "LICENSE": "alone",
        }
    )
    assert asked(world, "refs", "Serve") == asked(world, "refs", "main.go:Serve") == (1, False, [])
    assert asked(world, "refs", "pay") == asked(world, "refs", "shown") == (1, False, ["a.js"])
    assert asked(world, "refs", "alone") == (0, True, ["A.vue", "a.js"])


@pytest.mark.parametrize(
    ("more", "complete_for"),
    [
        ({}, {"src/cart.js": True, "lodash": True, "lodahs": False, "src/crat.js": False}),
        ({"main.go": 'import "example.com/kit"'}, {"example.com/kit": False}),
        ({"b.js": "import '@/cart'"}, {"src/cart.js": False}),
        ({"b.js": "require('./src/' + name)"}, {"src/cart.js": False}),
        ({"b.coffee": "require './src/cart'"}, {"src/cart.js": False}),
        ({"index.html": '<script src="/src/cart.js"></script>'}, {"src/cart.js": False}),
    ],
)
def test_no_importer_is_a_complete_answer_only_if_nothing_unseen_may_be_one(context, more, complete_for):
    facts = context({"package.json": {"dependencies": {"lodash": "4"}}, "src/cart.js": "", **more})
    for target, complete in complete_for.items():
        answers = importers.ask(facts, target), tests.ask(facts, target)
        assert [(answer.results, answer.complete) for answer in answers] == [([], complete)] * 2, target


def test_a_file_that_no_test_imports_may_still_be_tested(world):
    world.write({"cli.js": "", "test/cli.test.js": "it('runs', () => execSync('node cli.js'))"})
    assert asked(world, "tests", "cli.js") == (1, False, [])


def test_consumers_come_with_their_paths_in_each_ecosystem(context):
    facts = context({f"{name}/{file}": text for name in ("yarn-4", "uv") for file, text in SAMPLES[name].items()})
    answer = consumers.ask(facts, "leaf")
    found = {
        (each.file.partition("/")[0], each.dev, *(step.partition("@")[0] for step in each.path[1:]))
        for each in answer.results
    }
    assert found == {("yarn-4", False, "top", "leaf"), ("yarn-4", True, "tool", "leaf"), ("uv", False, "top", "leaf")}
    assert answer.freshness == Fresh()
    assert [(each.own, each.depth) for each in consumers.ask(facts, "leaf@1.0.0", transitive=True).results][3:] == [
        (True, 2)
    ] * 2
    assert not consumers.ask(facts, "leaf@9.9.9").results


def test_refs_by_name_leave_out_text_and_can_be_narrowed_to_a_file(context):
    facts = context(WEB | PYTHON)
    answer = refs.ask(facts, "pay")
    assert (answer.method, places(answer)) == (
        "tree-sitter",
        ["src/leaf.ts:2", "src/other.js:2", "src/mid.ts:2", "src/mid.ts:3"],
    )
    assert places(refs.ask(facts, "src/leaf.ts:pay")) == ["src/leaf.ts:2", "src/mid.ts:2", "src/mid.ts:3"]
    assert [(each.line, each.definition) for each in refs.ask(facts, "Store.load").results] == [(5, True), (3, False)]


ALIASED = {
    "a.ts": "export function pay() {}\nexport default pay",
    "renamed.ts": "import { pay as p } from './a'\np()\nexport { p as settle }",
    "further.ts": "import { settle } from './renamed'\nsettle()\nconst p = 1",
    "default.ts": "import run, {\n  other } from './a'\nrun()\nother()",
    "index.ts": "export { default as Checkout } from './a'",
    "page.ts": "import { Checkout } from '.'\nCheckout()",
    "b.js": "function refund() {}\nmodule.exports = refund",
    "c.js": "const undo = require('./b')\nundo()\nmodule.exports = { back: undo }",
    "d.js": "const { back: b } = require('./c')\nb()\nconst one = require('./c').back\none()",
    "e.js": "require('./b')()",
    "shop.py": "def ship(): ...",
    "api.py": "from shop import ship as send\nsend()",
    "cli.py": "import api\napi.send()",
    "unrelated.py": "def send(): ...",
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "pay",
            "a.ts:1 a.ts:2 renamed.ts:1 renamed.ts:2 renamed.ts:3 further.ts:1 further.ts:2 "
            "default.ts:1 default.ts:3 index.ts:1 page.ts:1 page.ts:2",
        ),
        ("refund", "b.js:1 b.js:2 c.js:1 c.js:2 c.js:3 d.js:1 d.js:2 d.js:3 d.js:4 e.js:1"),
        ("shop.py:ship", "shop.py:1 api.py:1 api.py:2 cli.py:2"),
    ],
)
def test_refs_follow_the_names_that_imports_and_exports_give(context, name, expected):
    answer = refs.ask(context(ALIASED), name)
    assert (sorted(places(answer)), answer.complete) == (sorted(expected.split()), True)


def test_facts_that_gather_wrote_into_the_repository_are_not_taken_for_code(context):
    files = {"a.ts": "export function pay() {}", "notes/context-data/definitions.jsonl": '{"name":"pay"}'}
    assert refs.ask(context(files), "pay").complete


def test_an_alias_in_a_template_makes_refs_incomplete(context):
    page = "<script setup>\nimport { pay as p } from './a'\n</script>\n<template>{{ p() }}</template>"
    assert not refs.ask(context({"a.ts": "export function pay() {}", "b.vue": page}), "pay").complete


def test_tests_are_found_through_imports_that_run(context):
    facts = context(WEB | PYTHON)
    assert [(each.file, each.depth) for each in tests.ask(facts, "src/leaf.ts").results] == [("test/top.test.ts", 3)]
    assert places(tests.ask(facts, "lodash")) == ["test/top.test.ts:1"]
    assert places(tests.ask(facts, "app.cli")) == ["tests/test_cli.py:1"]
    assert places(tests.ask(facts, "yaml")) == ["tests/test_cli.py:1", "tests/test_plain.py:1"]


def test_coverage_answers_while_it_is_fresh(context, world):
    world.write(PYTHON)
    contexts = {"3": ["tests/test_cli.py::test_two|run"]}
    report = {
        "meta": {"version": "7"},
        "files": {"src/app/cli.py": {"executed_lines": [3], "missing_lines": [], "contexts": contexts}},
    }
    answer = tests.ask(context({"coverage.json": report}), "src/app/cli.py")
    assert (answer.notes, answer.method, places(answer)) == ([], "coverage", ["tests/test_cli.py:5"])
    os.utime(world.repo / "src/app/cli.py", (time.time() + 9,) * 2)
    answer = tests.ask(context({}), "src/app/cli.py")
    assert answer.method == "import graph" and "stale" in answer.notes[0]


def test_a_probe_of_deep_is_skipped_whether_or_not_the_cache_answers(context, world):
    world.write(WEB)
    time.sleep(0.05)
    assert [context({}).outcome("trace").overview.status for _ in range(2)] == ["skipped"] * 2


def test_the_command_answers_from_the_files_as_they_are_and_writes_none(world):
    world.commit(WEB)
    ask = ("query", "importers", "src/mid.ts", "--repo", world.repo)
    assert "src/top.ts:1" in run(*ask).out
    world.write({"src/top.ts": "", "new.js": "\nimport './src/mid'"})
    answer = run(*ask, "--format", "json")
    assert [(each["file"], each["line"]) for each in answer["results"]] == [("new.js", 2)]
    assert (answer.code, answer["freshness"]) == (0, {"kind": "Fresh"})
    assert not (world.repo / ".codegenie").exists()


def test_a_package_is_known_by_its_alias_and_stands_for_its_files(context):
    facts = context(
        {
            "package.json": {"workspaces": ["core"], "dependencies": {"old": "npm:lodash@4"}},
            "tsconfig.json": {"compilerOptions": {"baseUrl": ".", "paths": {"@a/core": ["core/index.ts"]}}},
            "core/package.json": {"name": "@a/core"},
            "core/index.ts": "",
            "core/money.test.ts": "import './index'\nit('a', f)",
            "a.ts": "import 'old'\nimport '@a/core'\nimport 'lib/x'\nimport './lib/y'",
            "lib/x.ts": "",
            "lib/y.ts": "",
            "app/__init__.py": "",
            "app/store/__init__.py": "",
            "app/store/disk.py": "",
            "app/cli.py": "from .store.disk import load\nfrom google.cloud import storage",
        }
    )
    expected = {"old": ["a.ts:1"], "@a/core": ["a.ts:2"], "lib": ["a.ts:3", "a.ts:4"], "app.store": ["app/cli.py:1"]}
    assert {target: places(importers.ask(facts, target)) for target in expected} == expected
    assert places(tests.ask(facts, "@a/core")) == ["core/money.test.ts:1"]
    assert "1 import of google.cloud" in importers.ask(facts, "google.cloud.storage").notes[0]


def test_a_flat_requirements_file_is_said_to_lack_the_consumers(context):
    answer = consumers.ask(context({"requirements.txt": "flask==2.0.0\nJinja2==3.0.0"}), "jinja2[i18n]==3.0.0")
    assert places(answer) == ["requirements.txt:2"] and "which package needs which" in answer.notes[0]


def test_a_report_of_some_tests_names_the_others_and_picks_the_right_file(context, world):
    world.write(PYTHON | {"examples/tests/test_cli.py": "def test_two(): ..."})
    ran = {"executed_lines": [1], "missing_lines": [], "contexts": {"1": ["tests/test_cli.py::test_two[a.b]|run"]}}
    facts = context({"coverage.json": {"meta": {"version": "7"}, "files": {"src/app/json.py": ran}}})
    answer = tests.ask(facts, "src/app/json.py")
    assert (answer.method, places(answer)) == ("coverage", ["tests/test_cli.py:5"])
    assert "tests/test_plain.py" in answer.notes[0]


def test_an_absent_submodule_makes_an_answer_stale(context, world):
    world.commit(WEB)
    world.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},shared")
    (world.repo / "shared").mkdir()
    assert isinstance(importers.ask(context({}), "lodash").freshness, Stale)


def test_a_test_file_that_is_not_read_is_named(context):
    facts = context(WEB | {"test/big.test.ts": "import { pay } from '../src/leaf'\n" + "//\n" * (1 << 20)})
    assert all(
        "test/big.test.ts" in each.notes[-1] for each in (tests.ask(facts, "src/leaf.ts"), refs.ask(facts, "pay"))
    )


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_output_changes_no_exit_code(world, closed):
    world.write(WEB)
    assert run("query", "importers", "lodash", "--repo", world.repo, preexec_fn=lambda: os.close(closed)).code == 0
    assert run("query", "importers", "../x", "--repo", world.repo, preexec_fn=lambda: os.close(closed)).code == 2

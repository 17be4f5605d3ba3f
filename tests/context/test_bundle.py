import json
import random
import re

import pytest

from codegenie import config
from codegenie.context.bundle.build import build
from codegenie.context.bundle.manifest import tasks
from codegenie.context.bundle.packing import estimate
from codegenie.context.facts import Context
from codegenie.errors import BadInput
from tests.support.world import run

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
LOCK = {
    "lockfileVersion": 3,
    "packages": {"": {"name": "app", "dependencies": {"leaf": "^1.0.0"}}, "node_modules/leaf": {"version": "1.0.0"}},
}
PROJECT = {
    "package.json": {"name": "app", "dependencies": {"leaf": "^1.0.0"}},
    "package-lock.json": LOCK,
    "Dockerfile": "FROM node:20\nCMD npm start\n",
    "src/cart.js": "import leaf from 'leaf'\nimport { round } from './money.js'\n"
    "export function total(\n  items,\n) {\n  return round(leaf(items))\n}\n",
    "src/money.js": "export function round(amount) {\n  return amount\n}\n",
    "src/banner.js": "export function banner() {\n}\n",
    "test/cart.test.js": "import { total } from '../src/cart.js'\ntest('a', () => total([]))\n",
}


def own(text):
    return {".codegenie/manifests/own.yaml": text}


def users(name, text):
    (config.home() / name).parent.mkdir(parents=True, exist_ok=True)
    (config.home() / name).write_text(text)


@pytest.fixture
def context(world):
    def make(files=None):
        world.write(PROJECT | (files or {}))
        return Context(world.repo)

    return make


def as_json(context, task, *args, **options):
    return json.loads(build(context, task, *args, **options, format="json"))


def files(document):
    return [each["file"] for section in document["sections"] for each in section["files"]]


def section(document, start):
    return next(each for each in document["sections"] if each["entry"].startswith(start))


def test_repo_map_puts_the_seed_and_its_neighbours_first_with_their_signatures(context):
    made = context({"a.py": "@cache\ndef f(\n    x: int,  # (\n) -> int:\n    return 12345\n", "b.go": "package b\n"})
    document = as_json(made, "repo-map", ["./src/cart.js"])
    assert files(document)[0] == "src/cart.js"
    assert set(files(document)[1:3]) == {"src/money.js", "test/cart.test.js"}
    texts = {each["file"]: each["text"] for each in section(document, "signatures")["files"]}
    assert texts["src/cart.js"] == "3: export function total(items)"
    assert (texts["a.py"], texts["b.go"]) == ("2: def f(x: int) -> int", "")
    assert files(as_json(made, "repo-map"))[0] == "src/money.js"


def test_a_remediation_bundle_follows_a_vulnerable_package_to_its_importers_and_tests(world, context):
    before = as_json(context(), "vuln-remediation")
    for entry in ("vulnerabilities", "importers of"):
        assert "no advisory data" in section(before, entry)["freshness"]["reason"]["message"]
    world.advise("GHSA-1", "leaf", "1.0.1")
    assert run("advisories", "import", world.advisories).code == 0
    result = run("bundle", "vuln-remediation", "--repo", world.repo, "--format", "json")
    document = json.loads(result.out)
    assert (result.code, result.out) == (0, build(Context(world.repo), "vuln-remediation", format="json"))
    assert section(document, "vulnerabilities,")["rows"][0]["id"] == "GHSA-1"
    assert [row["file"] for row in section(document, "importers of")["rows"]] == ["src/cart.js"]
    assert [row["file"] for row in section(document, "tests of")["rows"]] == ["test/cart.test.js"]


def test_only_the_skills_that_apply_are_listed_with_the_agent_instructions(context):
    skill = "---\nname: {0}\ndescription: About {0}.\ntasks: [{1}]\n---\nThe body.\n"
    skills = {
        f".codegenie/skills/{name}/SKILL.md": skill.format(name, task)
        for name, task in (("images", "distroless"), ("bumps", "vuln-remediation"))
    }
    document = as_json(context({"AGENTS.md": "# Rules\n", **skills}), "distroless")
    assert section(document, "skills")["rows"] == [{"name": "images", "description": "About images."}]
    assert section(document, "agent instructions")["rows"][0]["file"] == "AGENTS.md"
    assert (document["task"], files(document)[0]) == ("migration-chainguard-distroless", "Dockerfile")


@pytest.mark.parametrize("form", ["markdown", "json"])
def test_no_bundle_exceeds_its_budget_and_a_refusal_names_one_that_works(context, form):
    draw = random.Random(form)
    pieces = [
        "word ",
        "\n",
        "```",
        '"\\',
        "日本語",
        "🙂",
        "\x1b[0m",
        "\x07",
        f" {TOKEN} ",
        "token=abcdef ",
        "    ",
        "9",
    ]
    texts = {f"t/{n} é.txt": "".join(draw.choices(pieces, k=draw.randrange(150))) for n in range(12)}
    entries = ["{glob: 't/1*'}", "{glob: 't/*', limit: 4}", "{glob: '*'}", "{glob: '*', show: signatures}"]
    entries += ["{fact: imports}", "{fact: scip}", "{query: importers, from: imports.package}"]
    manifests = {
        f".codegenie/manifests/m{n}.yaml": "".join(
            f"{band}: [{', '.join(draw.sample(entries, count))}]\n"
            for band, count in (("must_read", n % 2), ("should_read", 3), ("may_read", 2))
        )
        for n in range(6)
    }
    made, refused = context(texts | manifests), 0
    for _ in range(30):
        task = draw.choice(["repo-map", "distroless", *(f"m{n}" for n in range(6))])
        tokens, most = int(2 ** draw.uniform(5, 13)), draw.randint(1, 12)
        try:
            text = build(made, task, (), tokens, most, form)
        except BadInput as error:
            wanted = dict(re.findall(r"--max-(\w+) (\d+)", str(error)))
            tokens, most, refused = int(wanted.get("tokens", tokens)), int(wanted.get("files", most)), refused + 1
            text = build(made, task, (), tokens, most, form)
        assert len(text) / 4 <= estimate(text) <= tokens
        assert len(set(files(json.loads(text)) if form == "json" else re.findall("(?m)^### `(.*)`", text))) <= most
        assert TOKEN not in text
    assert 3 < refused < 27


def test_the_record_says_what_was_cut_and_why(context):
    texts = {"t/a.txt": "word " * 5000, "t/b.txt": "b", "t/c.bin": b"\0\xff", "t/d.txt": "d", "t/e.txt": "e"}
    made = context(texts | own("should_read: [{glob: t/}, {fact: imports, limit: 1}]"))
    document = as_json(made, "own", max_tokens=3000, max_files=2)
    assert files(document) == ["t/b.txt", "t/d.txt"]
    assert {cut["why"]: (cut["count"], cut["first"]) for cut in document["cut"]["details"]} == {
        "token budget": (1, ["t/a.txt"]),
        "unreadable": (1, ["t/c.bin"]),
        "file budget": (1, ["t/e.txt"]),
        "limit": (2, []),
    }


def test_a_must_read_that_cannot_fit_is_exit_2_with_what_it_needs(world):
    world.write({"big.txt": "word " * 900} | own("must_read: [{glob: big.txt}]"))
    result = run("bundle", "own", "--repo", world.repo, "--max-tokens", "500")
    assert (result.code, result.out) == (2, "")
    assert 1125 < int(re.search(r"needs (\d+) tokens", result.err)[1]) < 1500


def test_a_files_text_cannot_close_its_fence(context):
    text = build(context({"a.md": "```\n``\x1b[0m```\n# Out"} | own("must_read: [{glob: a.md}]")), "own")
    assert "``````\n```\n`````\n# Out\n``````\n" in text


def test_a_repository_may_lower_a_budget_and_only_the_user_may_raise_one(context):
    greedy = "budget: {files: 3, tokens: 900000}\nmay_read: [{glob: '*'}]"
    made = context({".codegenie/manifests/repo-map.yaml": greedy} | own(greedy))
    assert as_json(made, "repo-map")["budget"] == {"files": 3, "tokens": 4000}
    assert as_json(made, "own")["budget"] == {"files": 3, "tokens": 16000}
    users("manifests/repo-map.yaml", "budget: {tokens: 50000}\nmay_read: [{fact: tests}]")
    document = as_json(made, "repo-map")
    assert (document["manifest"], document["budget"]["tokens"]) == ("repository", 50000)
    assert "cannot raise" in document["notes"][0]


def test_a_repositorys_manifest_reaches_nothing_outside_it(world, context):
    users("handbook/a.md", "# Private\nzebra crossing\n")
    users("config.toml", '[[gather.docs]]\nname = "handbook"\npath = "handbook"\n')
    wide = "may_read: [{glob: '*.md'}, {fact: documents}, {query: docs, target: zebra}]"
    users("manifests/mine.yaml", wide)
    (world.repo / "link.md").symlink_to(config.home() / "handbook/a.md")
    made = context(own(wide))
    assert "crossing" in build(made, "mine")
    assert "crossing" not in (text := build(made, "own"))
    assert text.count("Withheld") == 2


@pytest.mark.parametrize("task", ["distroless", "own"])
def test_a_link_does_not_bring_in_a_file_that_git_ignores(world, context, task):
    world.write({".gitignore": ".env\n", ".env": "# docker\nSALT=zebra\n"})
    (world.repo / "AGENTS.md").symlink_to(".env")
    (world.repo / "CLAUDE.md").symlink_to("rules.md")
    text = build(context({"rules.md": "Be brief."} | own("may_read: [{glob: '*.md'}, {fact: documents}]")), task)
    assert "zebra" not in text
    assert "Be brief." in text


def test_an_entry_whose_files_were_all_cut_does_not_look_empty(context):
    made = context({"big.txt": "word " * 900} | own("should_read: [{glob: big.txt}]"))
    assert section(as_json(made, "own", max_tokens=400), "text of")["notes"] == ["Not shown here: 1 of 1."]
    assert "Fresh. Not shown here: 1 of 1.\n" in build(made, "own", max_tokens=400)


def test_a_distroless_bundle_has_the_start_script_and_says_nothing_twice(context):
    made = context({"Dockerfile": 'FROM node:20\nCOPY . .\nCMD ["./ops/up.sh"]\n', "ops/up.sh": "#!/bin/sh\nnode a\n"})
    document = as_json(made, "distroless")
    assert "ops/up.sh" in files(document)
    notes = [note for each in document["sections"] for note in each["notes"]]
    assert len(notes) == len(set(notes))
    assert "No file matches." not in notes


def test_a_wrong_manifest_is_named_with_its_cause_and_the_others_load(context):
    causes = {
        "version: 2\nmay_read: [{fact: ci}]": "version 2",
        "may_read: [{fact: ci}]\nmustread: []": "line 2 has the unknown key `mustread`",
        "may_read: [{fact: ci, show: text}]": "unknown key `show`",
        "may_read: [{fact: nothing}]": "`nothing` is not a probe",
        "may_read: [{fact: trace}]": "only with `gather --deep`",
        "may_read: [{query: tests, from: ci.colour}]": "no field `colour`",
        "may_read: [{query: tests}]": "needs `target` or `from`",
        "may_read: [{glob: ../*}]": "outside the repository",
        "may_read: [{query: tests, target: /a}]": "outside the repository",
        "may_read: [a.md]": "just one of",
        "may_read: [{fact: ci}]\nbudget: {tokens: 0}": "budget.tokens",
        "": "not one YAML table",
    }
    made = context({f".codegenie/manifests/m{n}.yml": text for n, text in enumerate(causes)})
    problems = {task.name: task.problem for task in tasks(made)}
    for n, cause in enumerate(causes.values()):
        assert problems[f"m{n}"].startswith(f".codegenie/manifests/m{n}.yml: ")
        assert cause in problems[f"m{n}"]
    assert problems["repo-map"] is None
    for arguments, cause in [(["m0"], "version 2"), (["no"], "repo-map"), (["repo-map", ["src"]], "not a file")]:
        with pytest.raises(BadInput, match=cause):
            build(made, *arguments)

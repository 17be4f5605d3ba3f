import json
import shutil
import subprocess

import pytest

from codegenie.context.facts import Context
from codegenie.context.queries import refs
from codegenie.gather import deep
from codegenie.gather.probes.code.scip import PROBE
from tests.support.gathering import gather
from tests.support.tools import date, program, put_on_path, state

CODE = 'const rocket = "🚀"; function greet() {\n  return 1;\n}\ngreet();\n'
GREET = "scip-typescript npm app 1.0.0 src/`a.ts`/greet()."


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(*fields):
    def one(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        value = value.encode() if isinstance(value, str) else bytes(value)
        return varint(number << 3 | 2) + varint(len(value)) + value

    return b"".join(one(*field) for field in fields)


def index(*more, typed=False, column=30):
    places = [(1, [0, column, column + 5]), (7, [0, column - 9, 2, 1])], [(1, [3, 0, 5])]
    if typed:
        name, whole = message((2, column), (3, column + 5)), message((2, column - 9), (3, 2), (4, 1))
        places = [(8, name), (11, whole)], [(8, message((1, 3), (3, 5)))]
    occurrences = [(2, message(*places[0], (2, GREET), (3, 1))), (2, message(*places[1], (2, GREET)))]
    return message((2, message((1, "src/a.ts"), *occurrences, (3, message((3, "Its documentation."))), *more)))


def seed(world, folder=""):
    world.write({f"{folder}src/a.ts": CODE, f"{folder}package.json": {}, f"{folder}index.scip": index()})
    date(world.repo / f"{folder}src/a.ts", -100)


def test_a_stale_index_is_caught_and_shown(world):
    seed(world)
    world.commit()
    assert state(gather(world.repo, PROBE), "scip") == "Fresh"
    world.commit({"README.md": "Not code."})
    world.commit({"src/a.ts": CODE.replace("1", "2")})
    world.commit({"src/a.ts": CODE.replace("1", "3")})
    date(world.repo / "index.scip", 100)
    done = gather(world.repo, PROBE)
    assert state(done, "scip") == ("CommitsBehind", 2)
    assert done.result.exit_code == 1
    assert "2 commits behind" in done.report.partition("## Confidence")[2].partition("## Risk")[0]


@pytest.mark.parametrize(
    "data", [index(), index((6, 2), typed=True), index((6, 1), column=32), index((6, 3), column=29)]
)
def test_every_form_of_range_gives_the_same_rows(gathered, data):
    done = gathered({"src/a.ts": "\ufeff" + CODE.replace("\n", "\r\n"), "index.scip": data}, PROBE)
    symbol = "app src/`a.ts`/greet()."
    assert done.rows("scip", "symbol", "line", "definition") == [(symbol, 1, True), (symbol, 4, None)]
    assert state(done, "scip") == "Fresh"
    assert not any(b"Its documentation" in data for data in done.files().values())


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ("\n" + CODE, index()),
        (CODE.replace("greet", "hello"), index()),
        (CODE.replace("greet();", "hello();"), index()),
        (CODE + "function more() {}\n", index()),
        (CODE.replace("1", "2"), index((5, CODE))),
        (CODE, index((6, 1))),
    ],
)
def test_content_gives_away_an_index_that_was_committed_afterwards(world, code, data):
    world.commit({"src/a.ts": code, "index.scip": data})
    assert state(gather(world.repo, PROBE), "scip") == ("DigestMismatch", ["src/a.ts"])


def test_an_ignored_index_is_dated_by_the_clock(world):
    seed(world, "web/")
    world.commit({".gitignore": "index.scip\n"})
    date(world.repo / "web/index.scip", 0)
    world.write({"other/b.ts": "let b;"})
    assert state(gather(world.repo, PROBE), "scip") == "Fresh"
    world.write({"web/src/a.ts": CODE.replace("1", "2")})
    assert state(gather(world.repo, PROBE), "scip") == ("DigestMismatch", ["web/src/a.ts"])
    world.commit()
    assert state(gather(world.repo, PROBE), "scip") == ("CommitsBehind", 1)


def test_a_subfolder_of_a_repository_is_compared_without_running_its_filters(world):
    seed(world, "web/")
    world.commit({".gitattributes": "* filter=mark diff=mark\n"})
    world.commit({"web/src/a.ts": CODE.replace("1", "2")})
    for key in ("filter.mark.clean", "diff.mark.textconv"):
        world.git("config", key, f"touch {world.root}/ran; cat")
    assert state(gather(world.repo / "web", PROBE), "scip") == ("CommitsBehind", 1)
    world.write({"web/src/a.ts": CODE})
    assert state(gather(world.repo / "web", PROBE), "scip") == "Fresh"
    assert not (world.root / "ran").exists()


def test_a_shallow_clone_says_what_it_cannot_tell(world):
    seed(world)
    world.commit()
    world.commit({"src/a.ts": CODE.replace("1", "2")})
    world.git("clone", "--quiet", "--depth=1", world.repo.as_uri(), world.root / "clone")
    assert "too shallow" in gather(world.root / "clone", PROBE).report


def test_a_missing_source_is_a_coverage_gap(world, gathered):
    seed(world)
    aside = dict.fromkeys(["src/a.test.ts", "vite.config.ts", "coverage/lcov-report/a.ts", "tool.py"], "x = 1")
    assert state(gathered({"lib/b.tsx": "let b;", **aside}, PROBE), "scip") == ("CoverageGap", ["lib/b.tsx"])


def test_a_deleted_file_is_told_from_an_ignored_one(world):
    seed(world)
    built = message((2, message((1, "dist/b.ts"))))
    world.commit({"dist/b.ts": "", ".gitignore": "dist\n", "index.scip": index() + built})
    assert state(gather(world.repo, PROBE), "scip") == "Fresh"
    (world.repo / "dist/b.ts").unlink()
    assert state(gather(world.repo, PROBE), "scip") == ("DigestMismatch", ["dist/b.ts"])


@pytest.mark.parametrize("data", [b"", index()[:-9], b"version https://git-lfs", b"\xff" * 40])
def test_a_broken_index_is_an_indexer_error(gathered, data):
    assert state(gathered({"src/a.ts": CODE, "index.scip": data}, PROBE), "scip")[0] == "IndexerError"


@pytest.mark.parametrize(
    "data", ["", "[]", {"commit": "--all", "digests": {}, "symbols": [], "documents": {"a.ts": [[7, 1, True]]}}]
)
def test_a_damaged_kept_index_is_an_indexer_error(gathered, data):
    done = gathered({"a.ts": CODE, ".codegenie/context/context-data/scip-index.json": data}, PROBE)
    assert state(done, "scip")[0] == "IndexerError"


def test_without_an_index_the_probe_is_skipped(gathered):
    assert gathered({"a.ts": CODE}, PROBE).entry("scip")["status"] == "skipped"


LIBRARY = "// é🚀\nexport class Box {\n  size = 1;\n}\nexport function make() {\n  return new Box();\n}\n"
MAIN = "import { make as build } from './lib';\nconst text = '🚀', box = build();\nconsole.log(box.size);\n"
PROJECT = {
    "package.json": {"name": "app", "version": "1.0.0"},
    "tsconfig.json": {"compilerOptions": {"lib": ["es5"], "types": []}, "include": ["src"]},
    "src/lib.ts": LIBRARY,
    "src/main.ts": MAIN,
}


@pytest.mark.slow
def test_each_kind_of_edit_is_caught_in_a_real_index_by_content_alone(world):
    world.write(PROJECT)
    subprocess.run([program("scip-typescript"), "index"], cwd=world.repo, check=True, capture_output=True)
    date(world.repo / "index.scip", 1000)
    assert state(gather(world.repo, PROBE), "scip") == "Fresh"
    for name, text in [
        ("src/lib.ts", "\n" + LIBRARY),
        ("src/lib.ts", LIBRARY.replace("make", "mint")),
        ("src/lib.ts", LIBRARY.replace("  return", "return")),
        ("src/lib.ts", LIBRARY + "make();\n"),
        ("src/lib.ts", LIBRARY.replace("// é🚀", "export const more = 1;")),
        ("src/main.ts", MAIN.replace("box.size", "box.area")),
        ("src/main.ts", MAIN.replace("console.log(box.size);\n", "")),
    ]:
        world.write(PROJECT | {name: text})
        assert state(gather(world.repo, PROBE), "scip") == ("DigestMismatch", [name]), text


@pytest.mark.slow
def test_the_index_of_a_deep_run_is_kept_and_goes_stale(world, monkeypatch):
    put_on_path(monkeypatch, world.root / "bin", "scip-typescript")
    world.commit(PROJECT | {"bin/run.js": "function run() {}\nrun();\n"})
    first = gather(world.repo, PROBE, deep=deep.DeepOptions())
    written = first.files()
    assert state(first, "scip") == "Fresh"
    uses = first.rows("scip", "symbol", "file", "line")
    assert {("app src/`lib.ts`/Box#size.", "src/main.ts", 3), ("app bin/`run.js`/run().", "bin/run.js", 2)} < set(uses)
    assert gather(world.repo, PROBE, deep=deep.DeepOptions()).files() == written
    assert gather(world.repo, PROBE, deep=deep.DeepOptions(), use_cache=False).files() == written
    assert not world.git("status", "--porcelain")

    assert gather(world.repo, PROBE).rows("scip") == [
        json.loads(r) for r in written["context-data/scip.jsonl"].splitlines()
    ]
    exact = refs.ask(Context(world.repo), "Box.size")
    assert (exact.method, exact.results[0].definition, exact.results[-1].file) == ("scip", True, "src/main.ts")
    assert {each.symbol for each in exact.results} == {"app src/`lib.ts`/Box#size."}
    world.write({"src/new.ts": "let more;"})
    guessed = refs.ask(Context(world.repo), "Box.size")
    assert guessed.method == "tree-sitter" and "CoverageGap" in guessed.notes[0]
    assert state(gather(world.repo, PROBE), "scip") == ("CoverageGap", ["src/new.ts"])
    world.write({"src/lib.ts": LIBRARY.replace("1", "2")})
    assert state(gather(world.repo, PROBE), "scip") == ("DigestMismatch", ["src/lib.ts"])
    world.commit()
    cached = gather(world.repo, PROBE)
    assert state(cached, "scip") == ("CommitsBehind", 1)
    assert cached.files() == gather(world.repo, PROBE, use_cache=False).files()


def test_an_indexer_that_fails_is_an_indexer_error(world, gathered, monkeypatch):
    put_on_path(monkeypatch, world.root / "bin")
    shutil.copy(shutil.which("false"), world.root / "bin/scip-typescript")
    done = gathered({"a.ts": CODE}, PROBE, deep=deep.DeepOptions("none"))
    assert state(done, "scip") == ("IndexerError", "scip-typescript exited with 1")

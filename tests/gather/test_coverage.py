import shutil
import sqlite3
import subprocess

import pytest

from codegenie.gather.probes.scans.coverage import PROBE
from tests.support.gathering import gather
from tests.support.tools import date, program, state

SOURCES = {"src/a.js": "one();\ntwo();\nthree();\n", "src/b.js": "one();\n", "index.js": "one();\n"}


def lcov(start="", test="", name="src/a.js", lines="DA:1,4\nDA:2,0\nDA:3,0\n"):
    return f"TN:{test}\nSF:{start}{name}\n{lines}end_of_record\n"


@pytest.mark.parametrize("start", ["", "./", "/home/runner/work/app/", "D:\\a\\app\\"])
def test_paths_of_another_machine_are_mapped_to_the_repository(gathered, start):
    foreign = lcov(start, "x", "node_modules/leaf/index.js") + lcov("/usr/lib/", "x", "index.js")
    report = lcov(start, "first") + lcov(start, "second", lines="DA:2,1\n") + lcov(start, "idle", lines="DA:3,0\n")
    done = gathered(SOURCES | {"lcov.info": (report + foreign).replace("\n", "\r\n")}, PROBE)
    assert done.rows("coverage", "file", "covered", "total", "tests") == [("src/a.js", 2, 3, ["first", "second"])]
    assert state(done, "coverage") == "Fresh"
    assert "2 of 3 lines (66%)" in done.report


def test_a_report_goes_stale_for_each_reason(world, gathered):
    world.commit(SOURCES | {".gitignore": "coverage\n", "test/a.js": "test();"})
    world.write({"coverage/lcov.info": lcov()})
    date(world.repo / "coverage/lcov.info", 0)
    assert state(gather(world.repo, PROBE), "coverage") == "Fresh"
    assert state(gathered({"src/c.js": "four();"}, PROBE), "coverage") == ("CoverageGap", ["src/c.js"])
    assert state(gathered({"test/a.js": "other();"}, PROBE), "coverage") == ("DigestMismatch", ["test/a.js"])
    world.commit()
    assert state(gather(world.repo, PROBE), "coverage") == ("CommitsBehind", 1)


@pytest.mark.parametrize(("name", "lines"), [("src/b.js", "DA:9,1\n"), ("src/gone/index.js", "DA:1,1\n")])
def test_content_gives_away_a_report_that_was_copied_in(gathered, name, lines):
    done = gathered(SOURCES | {"lcov.info": lcov("/ci/") + lcov("/ci/", "", name, lines)}, PROBE)
    assert state(done, "coverage") == ("DigestMismatch", [name])


def endless_database():
    database = sqlite3.connect(":memory:")
    endless = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, 'a' AS path FROM n"
    database.execute(f"CREATE VIEW file AS {endless}")
    return database.serialize()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("lcov.info", ""),
        ("lcov.info", lcov()[:-15]),
        ("lcov.info", lcov(name="elsewhere.js")),
        ("coverage/coverage-final.json", {"a": None, "b": {"statementMap": []}}),
        ("coverage.json", "{"),
        ("coverage.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a/>'),
        (".coverage", b""),
        (".coverage", endless_database()),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_report_is_never_clean(gathered, name, data):
    assert state(gathered(SOURCES | {name: data}, PROBE), "coverage")[0] == "IndexerError"


def test_without_a_report_the_probe_is_skipped(gathered):
    assert gathered(SOURCES | {"data/coverage.json": {}}, PROBE).entry("coverage")["status"] == "skipped"


def each_alone(world, folder, names):
    """The rows from each report, in a copy of the repository at another path."""
    for number, name in enumerate(names):
        moved = shutil.copytree(world.repo, world.root / str(number))
        for other in set(names) - {name}:
            (moved / folder / other).unlink()
        done = gather(moved, PROBE)
        assert state(done, "coverage") == "Fresh"
        yield max(done.rows("coverage", "file", "covered", "total", "tests"), key=lambda row: row[1])


@pytest.mark.slow
def test_the_reports_of_c8_are_read(world):
    code = "exports.used = () => 1;\nexports.unused = () => {\n  return 2;\n};\n"
    world.write({"web/package.json": {}, "web/lib/a.js": code, "web/test.js": "require('./lib/a').used();"})
    subprocess.run(
        [program("c8"), "-r", "json", "-r", "lcovonly", "node", "test.js"], cwd=world.repo / "web", check=True
    )
    rows = each_alone(world, "web/coverage", ["lcov.info", "coverage-final.json"])
    assert list(rows) == [("web/lib/a.js", 3, 4, None)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("branch", [False, True])
def test_the_reports_of_coverage_py_are_read_with_their_tests(world, branch):
    world.write(
        {
            ".coveragerc": f"[run]\ndynamic_context = test_function\nbranch = {branch}\nsource = src/app\n",
            "src/app/__init__.py": "",
            "src/app/a.py": "def used():\n    return 1\n\n\ndef unused():\n    return 2\n",
            "test_a.py": "from src.app import a\ndef test_used():\n    a.used()\ntest_used()\n",
        }
    )
    for args in ("run test_a.py", "json --show-contexts", "xml"):
        subprocess.run([program("coverage"), *args.split()], cwd=world.repo, check=True, capture_output=True)
    tests = ["__main__.test_used"]
    assert gather(world.repo, PROBE).rows("coverage", "covered", "total", "tests")[0] == (3, 4, tests)
    rows = each_alone(world, "", [".coverage", "coverage.json", "coverage.xml"])
    assert list(rows) == [("src/app/a.py", 3, *rest) for rest in [(None, tests), (4, tests), (4, None)]]

"""A bench that requires its cases to be signed."""

import shutil

import pytest

from codegenie.eval.bench import Bench as OnDisk
from codegenie.eval.bench import problems_of
from tests.support.benches import Bench, column
from tests.support.keys import allow, new_key
from tests.support.world import run


@pytest.fixture
def keys(tmp_path):
    return {name: new_key(tmp_path / name) for name in ("ada", "ada-laptop", "bo")}


@pytest.fixture
def bench(tmp_path, keys):
    made = Bench(tmp_path, cases=2, settings="curators = 2")
    allow(made.folder / "curators", *((name.partition("-")[0], key) for name, key in keys.items()), ("cy", keys["ada"]))
    return made


def sign(bench, key, cases="*"):
    return run(*bench.arguments("sign", "--key", key, "--cases", cases, "--format", "json"))


def problems(bench):
    loaded = OnDisk(bench.root, "copy")
    return problems_of(loaded.curated(loaded.cases()))


def test_an_unsigned_case_is_an_error_while_the_others_run_and_no_verdict_rests_on_that_run(bench, keys):
    assert sign(bench, keys["ada"])["cases"] == ["c0", "c1"]
    sign(bench, keys["bo"], "c0")
    code, found = bench.check()
    assert (code, len(found["problems"])) == (1, 1)
    assert "c1 is signed by 1 curator, and bench.toml requires 2" in found["problems"][0]
    result = bench.run()
    assert (column(result, "status"), result["lower_bound_95"]) == (["passed", "error"], None)
    assert not bench.verdict()["sufficient"]
    sign(bench, keys["bo"], "c1")
    assert not bench.verdict()["sufficient"]
    assert (bench.check()[0], bench.run().code, bench.verdict().code) == (0, 0, 0)
    allow(bench.folder / "curators", ("ada", keys["ada"]))
    assert "does not allow" in bench.verdict()["reasons"][0]


def test_a_curator_counts_once_with_two_keys_two_names_or_two_files(bench, keys, tmp_path):
    for name in ("ada", "ada-laptop"):
        sign(bench, keys[name])
    for file in list(bench.folder.glob("cases/*/signatures/*.sig")):
        shutil.copy(file, file.with_name(f"copy-{file.name}"))
    assert ["signed by 1 curator," in text for text in problems(bench)] == [True, True]
    allow(bench.folder / "curators", ("work", keys["ada"]), ("home", keys["ada"]), ("home", keys["ada-laptop"]))
    assert ["signed by 1 curator," in text for text in problems(bench)] == [True, True]
    allow(bench.folder / "curators", ("ada", keys["ada"]), ("ci:nightly", keys["ada-laptop"]))
    assert "only people are curators" in problems(bench)[0]
    refused = sign(bench, new_key(tmp_path / "stranger"))
    assert (refused.code, "does not list" in refused["error"]) == (2, True)


def test_a_signature_covers_the_cases_name_files_and_settings_but_not_its_date_or_the_bench(bench, keys, tmp_path):
    bench.remove("cases/c1")
    for name in ("ada", "bo"):
        sign(bench, keys[name])
    case = bench.folder / "cases/c0"
    bench.write({"cases/c0/case.toml": '# Read.\r\nsplit = "held-out"\r\nlast_validated = 2026-01-01\r\n'})
    bench.configure("curators = 2\ntimeout_seconds = 5")
    assert problems(bench) == []
    shutil.copytree(case, tmp_path / "kept")
    for name in ("input/question", "expected/answer", "expected/__pycache__/a.pyc", "advisories/1.json", "case.toml"):
        bench.write({f"cases/c0/{name}": 'split = "train"'})
        assert "has changed since it was signed" in problems(bench)[0], name
        shutil.rmtree(case)
        shutil.copytree(tmp_path / "kept", case)
    shutil.copytree(case, case.with_name("twin"))
    assert ["twin is signed by 0" in text for text in problems(bench)] == [True]

"""Every probe at once. `UPDATE_GOLDEN=1` writes the golden files again; read the difference before you commit it."""

import json
import os
import random
import re
import time
from pathlib import Path

import jsonschema
import pytest
import yaml

from codegenie.gather import schema
from codegenie.gather.probes.scans import rules
from tests.support.gathering import gather

FOLDER = Path(__file__).with_name("repositories")
NAMES = ["node-service", "typescript-monorepo", "python-library", "go-platform", "damaged"]


def repository(name):
    parts = re.split(r"(?m)^-- (.+) --\n", (FOLDER / f"{name}.txt").read_text())
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.fixture
def advisories(world):
    for ecosystem in ("npm", "PyPI"):
        world.advise(f"TEST-{ecosystem}", "leaf", "1.0.1", ecosystem=ecosystem, summary="It leaks.")
    return (world.advisories,)


@pytest.mark.parametrize("name", NAMES)
def test_the_output_equals_the_golden_files_and_meets_its_schema(world, advisories, name):
    world.write(repository(name))
    for path in world.repo.rglob("*"):
        os.utime(path, (0, 0))
    files = gather(world.repo, advisories=advisories).files()
    for written, suffix in (("repo-context.yaml", "yaml"), ("CONTEXT_REPORT.md", "md")):
        golden = FOLDER / f"{name}.golden.{suffix}"
        if os.environ.get("UPDATE_GOLDEN"):
            golden.write_bytes(files[written])
        assert files[written].decode() == golden.read_text()
    document = yaml.safe_load(files["repo-context.yaml"])
    jsonschema.Draft202012Validator(json.loads(files["repo-context.schema.json"])).validate(document)
    for entry in (entry for layer in schema.LAYERS for entry in document[layer].values() if "data" in entry):
        rows, first = list(map(json.loads, files[entry["data"]].splitlines())), entry.get("first", [])
        assert (len(rows), rows[: len(first)]) == (entry["count"], first)


def test_the_published_schema_is_current():
    assert Path(schema.__file__).with_name("repo-context.schema.json").read_text() == schema.text(), (
        "run `make generated`"
    )


def test_the_stored_form_of_the_built_in_rules_is_current():
    assert Path(rules.__file__).with_suffix(".jsonl").read_text() == rules.built_in_as_json(), "run `make generated`"


def change(world, chance, pool):
    present = sorted(world.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1])
    path = world.repo / chance.choice([name for name in present if (world.repo / name).is_file()])
    other, text = chance.choice(pool)
    match chance.choice(["add", "prepend", "cut", "same size", "rename", "swap", "delete", "link", "switch", "switch"]):
        case "add":
            world.write({other: text})
        case "prepend":
            path.write_text("\n" + path.read_text())
        case "cut":
            path.write_text(path.read_text()[: chance.randrange(200)])
        case "same size":
            status = path.stat()
            path.write_text(path.read_text().replace("e", "a"))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        case "rename":
            path.rename(path.with_name(Path(other).name))
        case "swap":
            path.write_text(text)
        case "delete":
            path.unlink()
        case "link":
            (path.parent / f"link{chance.random()}{path.suffix}").symlink_to(path.name)
        case "switch":
            world.commit()
            branch = chance.choice(["main", "other"])
            world.git("checkout", "--quiet", branch)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GATHER_SEEDS", "2"))))
def test_after_any_changes_a_cached_run_equals_a_fresh_one(world, advisories, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    pool = [entry for name in NAMES for entry in repository(name).items()]
    first, second, third = chance.sample(NAMES[:-1], 3)
    world.commit(repository(first) | repository(second))
    world.git("checkout", "--quiet", "-b", "other")
    world.commit(repository(third))
    gather(world.repo, advisories=advisories)
    for _ in range(5):
        for _ in range(chance.randint(1, 3)):
            change(world, chance, pool)
        time.sleep(chance.choice([0, 0.03]))  # a file that has only just changed is never trusted to stay
        cached = gather(world.repo, advisories=advisories).files()
        with monkeypatch.context() as elsewhere:  # so that the cache under test lives through every step
            elsewhere.setenv("CODEGENIE_HOME", str(tmp_path / "fresh"))
            assert gather(world.repo, advisories=advisories, use_cache=False).files() == cached

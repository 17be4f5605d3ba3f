import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from codegenie import config
from codegenie.errors import BadInput
from codegenie.gather import cache, contract, records
from codegenie.gather.contract import EVERY_FILE, Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.repository import languages
from codegenie.gather.probes.scans import secrets
from codegenie.gather.records import Facts, Record
from tests.support.gathering import gather
from tests.support.world import CODEGENIE, run


class Row(Record, frozen=True):
    value: str


def probe(name, run=lambda view: [], **declared):
    return Probe(name, "code", lambda view: Facts([Row(str(each)) for each in run(view)], []), Row, **declared)


def per_file(name, read, files=EVERY_FILE):
    each = PerFile(files, str, lambda view: read)
    return probe(name, lambda view: (f"{path}={text}" for path, text in view.readings(each).items()), per_file=each)


def states(gathered, field="status"):
    return {name: getattr(state, field) for name, state in gathered.result.probes.items()}


def impatient():
    config.home().mkdir(exist_ok=True)
    (config.home() / "config.toml").write_text("[gather]\ntimeout_seconds = 0.5\n")


def test_the_contract_is_unchanged():
    kinds = ("Probe", "Inputs", "Select", "PerFile", "Facts", "Skipped")
    found = {name: " ".join((vars(contract) | vars(records))[name].__struct_fields__) for name in kinds}
    found["View"] = " ".join(name for name in vars(View) if not name.startswith("_"))
    assert found == {
        "Probe": "name layer run row summary inputs per_file deep",
        "Inputs": "files listing probes externals only_with",
        "Select": "patterns languages links",
        "PerFile": "files shape reader inputs needs",
        "Facts": "rows sentences summary flags gaps freshness attachments show_rows",
        "Skipped": "reason unchecked",
        "View": "files listing links unlisted has source parsed readings rows_by_file "
        "overview rows attachment digests copy_to",
    }


@pytest.mark.parametrize(
    "reach",
    [
        lambda view: view.source("b.txt"),
        lambda view: view.listing,
        lambda view: view.externals.today,
        lambda view: view.rows(languages.PROBE),
    ],
)
def test_a_probe_cannot_see_what_it_did_not_declare(gathered, reach):
    inputs = Inputs(Select(("a.txt",)))
    honest = probe("honest", lambda view: [view.source(path).text for path in view.files], inputs=inputs)
    nosy = probe("nosy", lambda view: [reach(view)], inputs=inputs)
    done = gathered({"a.txt": "A", "b.txt": "B"}, languages.PROBE, honest, nosy, faults=True)
    assert states(done) == {"languages": "ok", "honest": "ok", "nosy": "failed"}
    assert done.rows("honest", "value") == [("A",)]


@pytest.mark.parametrize(
    ("accident", "reason"),
    [
        (lambda view: 1 / 0, "ZeroDivisionError"),
        (lambda view: os.kill(os.getpid(), signal.SIGKILL), "crashed"),
        (lambda view: time.sleep(60), "stopped after 0.5 s"),
    ],
)
def test_a_probe_that_fails_touches_only_those_that_need_it(gathered, accident, reason):
    impatient()
    bad = probe("bad", accident)
    dependent = probe("dependent", lambda view: view.rows(bad), inputs=Inputs(probes=(bad,)))
    for _ in range(2):
        done = gathered({"a.py": "x = 1\n"}, dependent, languages.PROBE, faults=True)
        assert states(done) == {"bad": "failed", "dependent": "skipped", "languages": "ok"}
        assert reason in done.entry("bad")["reason"] and not done.result.probes["bad"].cached
    assert done.result.exit_code == 5 and "`bad` failed" in done.report


@pytest.mark.parametrize(
    "accident", [lambda: 1 / 0, lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: time.sleep(60)]
)
def test_a_reader_that_fails_on_one_file_loses_only_that_file(gathered, accident):
    impatient()
    fragile = per_file("fragile", lambda source: accident() if source.text == "bomb" else source.text)
    done = gathered({"a": "one", "b": "bomb", "c": "three"}, fragile, per_file("sturdy", lambda s: s.text), faults=True)
    assert done.rows("fragile", "value") == [("a=one",), ("c=three",)]
    assert len(done.rows("sturdy")) == 3
    assert done.rows("gaps", "probe", "file", "level") == [("fragile", "b", "fault")]


def test_only_changed_files_are_read_and_only_affected_probes_run(gathered, world, tmp_path):
    log = tmp_path / "log"

    def read(source):
        with log.open("a") as file:
            file.write(f"{source.text} ")
        return source.text.upper()

    probes = per_file("each", read), probe("named", lambda view: view.files, inputs=Inputs(Select(("*.md",))))
    assert states(gathered({"a.txt": "a", "b.txt": "b", "c.md": "c"}, *probes), "cached") == {
        "each": False,
        "named": False,
    }
    assert states(gathered({}, *probes), "cached") == {"each": True, "named": True}
    log.write_text("")
    (world.repo / "b.txt").rename(world.repo / "moved.txt")
    done = gathered({"a.txt": "z"}, *probes)
    assert states(done, "cached") == {"each": False, "named": True}
    assert (log.read_text(), done.rows("each", "value")) == ("z ", [("a.txt=Z",), ("c.md=C",), ("moved.txt=B",)])
    assert not any(states(gathered({}, *probes, use_cache=False), "cached").values())


def test_a_file_is_read_once_git_stops_ignoring_it(gathered, world):
    each = per_file("each", lambda source: source.text)
    world.commit({".gitignore": "lcov.info", "lcov.info": "report"})
    time.sleep(0.05)
    assert len(gathered({}, each).rows("each")) == 1
    assert gathered({".gitignore": ""}, each).rows("each", "value") == [("lcov.info=report",)]


def test_a_folder_that_becomes_a_link_takes_its_files_with_it(gathered, world):
    each = per_file("each", lambda source: source.text)
    world.commit({"src/a": "text"})
    time.sleep(0.05)
    gathered({}, each)
    (world.repo / "src").rename(world.repo / "lib")
    (world.repo / "src").symlink_to("lib")
    assert gathered({}, each).rows("each", "value") == [("lib/a=text",)]


def test_a_file_that_could_not_be_opened_is_tried_again(gathered, world, monkeypatch):
    each, real = per_file("each", lambda source: source.text), os.open
    world.write({"locked": "text"})
    time.sleep(0.05)
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", lambda path, *rest: real(str(path).replace("/locked", "/absent"), *rest))
        assert gathered({}, each).rows("gaps", "file") == [("locked",)]
    assert gathered({}, each).rows("each", "value") == [("locked=text",)]


def test_a_submodule_that_is_absent_is_not_clean(gathered, world):
    world.commit({"a.py": "x = 1\n"})
    world.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    (world.repo / "lib").mkdir()
    assert gathered({}, languages.PROBE).result.exit_code == 1


def test_a_repository_that_git_cannot_read_is_named(gathered, world):
    world.commit({"a.py": "x = 1\n"})
    assert "git cannot read" in gathered({".git/index": "junk"}, languages.PROBE).result.warnings[0]


def test_a_query_leaves_the_output_of_the_last_run_alone(gathered, world):
    done = gathered({"AGENTS.md": "# Rotate keys\n", "a.py": ""}, languages.PROBE)
    before = done.files()
    assert "AGENTS.md" in run("query", "docs", "keys", "--repo", world.repo).out
    assert done.files() == before


def test_a_worker_ends_when_its_parent_is_killed():
    code = (
        "import os, time; from codegenie.sandbox.workers import Workers; kept = os.dup(1); near, far = os.pipe()\n"
        "Workers().start(0, lambda beat: (os.write(kept, b'working'), os.write(far, b'.'), time.sleep(90)), 120)\n"
        "os.read(near, 1); os.kill(os.getpid(), 9)"
    )
    # The worker holds the output open, so the run ends in time only if the worker does.
    done = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, timeout=60, check=False)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, b"working")


def test_an_edit_that_keeps_size_and_time_is_seen(gathered, world):
    each = per_file("each", lambda source: source.text)
    world.write({"a": "old"})
    time.sleep(0.05)
    gathered({}, each)
    before = (world.repo / "a").stat()
    world.write({"a": "new"})
    os.utime(world.repo / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gathered({}, each).rows("each", "value") == [("a=new",)]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"Python", b"Pascal")]
)
def test_a_damaged_cache_or_output_heals(gathered, world, damage):
    world.write({"a.py": "x = 1\n"})
    time.sleep(0.05)
    good = gathered({}, languages.PROBE).files()
    for path in [world.repo / ".codegenie/context/repo-context.yaml", *(config.home() / "cache/gather").iterdir()]:
        path.write_bytes(damage(path.read_bytes()))
        assert gathered({}, languages.PROBE).files() == good
    assert states(gathered({}, languages.PROBE), "cached") == {"languages": True}


def test_runs_at_once_all_succeed_and_agree(world):
    world.commit({f"src/m{number}.js": f"import './m{number + 1}.js'\n" for number in range(30)})
    command = [*CODEGENIE, "gather", world.repo, "--format=json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [json.loads(each.communicate()[0])["exit_code"] for each in runs] == [0, 0, 0]
    assert gather(world.repo).files() == gather(world.repo, use_cache=False).files()
    assert world.git("status", "--porcelain") == ""


def test_odd_files_are_listed_and_nothing_outside_is_read(world, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.js").write_text("export const outsider = 1\n")
    world.commit({"swapped/a.js": "", "folder.js/é \n`x`.js": "export const odd = 1\n", "gone.js": "", "was-file": ""})
    shutil.rmtree(world.repo / "swapped")
    (world.repo / "gone.js").unlink()
    (world.repo / "was-file").unlink()
    world.write({"was-file/b.py": "inner = 1\n", "binary.ts": b"\0\xff\xfe" * 99, "deep.js": "[" * 5000})
    for name, target in {
        "swapped": "../outside",
        "out.js": "../outside/a.js",
        "loop": "loop",
        "package.json": "no",
    }.items():
        (world.repo / name).symlink_to(target)
    Path(os.fsdecode(bytes(world.repo) + b"/caf\xe9.py")).write_text("latin = 1\n")
    done = gather(world.repo)
    assert "failed" not in states(done).values()
    assert sorted(done.rows("definitions", "name", "file")) == [
        ("inner", "was-file/b.py"),
        ("latin", "caf\\xe9.py"),
        ("odd", "folder.js/é \n`x`.js"),
    ]
    assert not any(b"outsider" in data or bytes(tmp_path) in data for data in done.files().values())


def test_a_link_does_not_bring_in_an_ignored_file(world):
    (world.repo / "AGENTS.md").symlink_to(".env")
    world.commit({".gitignore": ".env", ".env": "# Private\nSALT=peppered"})
    done = gather(world.repo)
    assert not any(b"peppered" in data or b"Private" in data for data in done.files().values())
    assert "ignored or excluded" in done.report


def test_outside_git_the_ignore_file_still_applies(gathered):
    files = {
        ".gitignore": "dist/\n[z-a]\n",
        "dist/a.js": "",
        "node_modules/x/a.js": "",
        "a.js": "",
        "b/.gitignore": "*.js",
        "b/c.js": "",
    }
    assert gathered(files, probe("all", lambda view: view.listing, inputs=Inputs(listing=True))).rows(
        "all", "value"
    ) == [
        (".gitignore",),
        ("a.js",),
        ("b/.gitignore",),
    ]


def test_what_is_excluded_is_left_out_and_said(gathered):
    files = {".codegenie/config.toml": '[gather]\nexclude = ["old/"]', "old/a.py": "x", "b.js": "y", "c.go": "z"}
    done = gathered(files, languages.PROBE, exclude=("*.go",))
    assert done.rows("languages", "name") == [("JavaScript",), ("TOML",)]
    assert "`old/`, `*.go`" in done.report


def test_an_output_folder_in_the_repository_is_not_an_input_and_keeps_its_other_files(gathered, world):
    first = gathered({"docs/mine.md": "text"}, languages.PROBE, out=world.repo / "docs").files()
    left = {"docs/repo-context.yaml.0123456789ab.part": "", "docs/context-data.md": ""}
    second = gathered(left, languages.PROBE, out=world.repo / "docs")
    assert second.result.files == 2 and second.files().keys() == {*first, "context-data.md"}
    assert first["mine.md"] == b"text" and ".gitignore" not in first


@pytest.mark.parametrize("folder", ["notes", ".codegenie/context"])
def test_only_what_gather_wrote_is_deleted(gathered, world, folder):
    names = ("survey.csv", "secrets.jsonl.bak", "ci.jsonl", "a.part", "more/languages.jsonl")
    mine = {f"context-data/{name}": b"mine" for name in names}
    out = world.repo / folder if folder == "notes" else None
    world.write({f"{folder}/{name}": data for name, data in mine.items()})
    assert "context-data/secrets.jsonl" in gathered({"a.py": "password = 'a b c'"}, secrets.PROBE, out=out).files()
    files = gathered({"a.py": ""}, secrets.PROBE, out=out).files()
    assert "context-data/secrets.jsonl" not in files and files.items() >= mine.items()


@pytest.mark.parametrize("name", ["CONTEXT_REPORT.md", "repo-context.yaml", "context-data/languages.jsonl"])
def test_a_file_with_the_name_of_an_output_is_not_replaced(gathered, world, name):
    with pytest.raises(BadInput, match=f"{name} is in the way"):
        gathered({"a.py": "", f"notes/{name}": "mine"}, languages.PROBE, out=world.repo / "notes")
    assert [path.read_text() for path in (world.repo / "notes").rglob("*") if path.is_file()] == ["mine"]


def test_a_folder_without_a_record_is_updated_by_what_its_document_names(gathered, world):
    out = world.repo / "notes"
    gathered({"a.py": "password = 'a b c'"}, languages.PROBE, secrets.PROBE, out=out)
    (out / "context-data/.written").unlink()
    done = gathered({"a.py": "", "b.go": "", "notes/context-data/ci.jsonl": "mine"}, languages.PROBE, out=out)
    data = {name.removeprefix("context-data/") for name in done.files() if "/" in name}
    assert data == {".written", "ci.jsonl", "languages.jsonl"} and ("Go",) in done.rows("languages", "name")


def test_a_report_of_ones_own_beside_a_copied_document_is_kept(gathered, world):
    document = (gathered({"a.py": ""}, languages.PROBE).folder / "repo-context.yaml").read_text()
    files = {"notes/repo-context.yaml": document, "notes/CONTEXT_REPORT.md": "mine"}
    with pytest.raises(BadInput, match=r"CONTEXT_REPORT\.md is in the way"):
        gathered(files, languages.PROBE, out=world.repo / "notes")
    assert (world.repo / "notes/CONTEXT_REPORT.md").read_text() == "mine"


def test_a_record_cannot_name_a_file_outside_the_output(gathered, world):
    record = gathered({"a.py": ""}, languages.PROBE).folder / "context-data/.written"
    record.write_text(record.read_text() + "../../a.py\ncontext-data/../../../a.py\n")
    gathered({}, languages.PROBE)
    assert (world.repo / "a.py").exists()


def test_a_cache_of_another_build_is_not_served(gathered, world, monkeypatch):
    world.write({"a.py": "x = 1\n"})
    time.sleep(0.05)
    with monkeypatch.context() as earlier:
        earlier.setattr(cache, "_LIBRARIES", ())
        gathered({}, per_file("each", lambda source: "unmasked"))
    assert gathered({}, per_file("each", lambda source: "masked")).rows("each", "value") == [("a.py=masked",)]


def test_a_linked_output_folder_is_refused(world, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (world.repo / ".codegenie").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(BadInput, match=r"\.codegenie"):
        gather(world.repo)
    assert not list((tmp_path / "elsewhere").iterdir())


def test_the_command_reports_each_probe_and_sets_the_exit_code(world):
    world.write({"a.py": "x = 1\n"})
    clean = run("gather", world.repo, "--format", "json")
    assert clean.code == 0 and clean["probes"]["definitions"].items() >= {"status": "ok", "cached": False}.items()
    world.write({"package-lock.json": "<<<<<<< HEAD\n"})
    broken = run("gather", world.repo)
    assert (
        broken.code == 2 and "package-lock.json has merge markers" in broken.err and "CONTEXT_REPORT.md" in broken.out
    )


def test_a_repositorys_text_cannot_become_markup(gathered):
    name = "`<img src=x>[a](http://b)\n# c"
    report = gathered({"package.json": {"scripts": {"test": name}, "engines": {name: name}}}).report
    assert "<img" in report
    assert not any("<img" in part or "(http" in part for line in report.splitlines() for part in line.split("`")[::2])


def test_lint_fails_if_gather_can_reach_a_model(tmp_path):
    root = Path(__file__).parents[2]
    shutil.copytree(root / "src/codegenie", tmp_path / "codegenie", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "codegenie/models.py").touch()
    with (tmp_path / "codegenie/gather/words.py").open("a") as file:
        file.write("import anthropic, codegenie.models\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--config", root / "pyproject.toml", "--no-cache"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert all(f"codegenie.gather.words -> {name}" in done.stdout for name in ("anthropic", "codegenie.models"))

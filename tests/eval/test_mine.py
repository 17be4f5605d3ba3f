import json
import shutil
import signal

import pytest

from codegenie.eval import history
from codegenie.eval.masking import mask_secrets
from tests.support.benches import Bench, column
from tests.support.world import run, run_here

RUBRIC = """
def score(case, outcome):
    passed = outcome["checks"]["tests"]["passed"] and bool(outcome["changed"])
    return {"passed": passed, "score": float(passed)}
"""


def test_fixing_commits_become_pending_cases_with_no_history(tmp_path, world):
    bench = Bench(tmp_path, 0, '[[checks]]\nname = "tests"\ncommand = "sh test.sh"', RUBRIC)
    for name in ("leaf", "twig"):
        world.advise(f"A-{name}", name, "1.1", ecosystem="PyPI")
    world.advise("LATER", "leaf", "9", ecosystem="PyPI")
    pins = "leaf=={}\ntwig=={}\nbark=={}\n".format
    files = {".gitattributes": "* export-ignore text eol=crlf\n", "test.sh": "! grep twig==1.1 requirements.txt"}
    world.commit({"requirements.txt": pins("1.0", "1.0", "1.0"), **files})
    world.git("checkout", "--quiet", "-b", "side")
    world.commit({"requirements.txt": pins("1.1", "1.0", "1.0"), "tests/new.txt": ""})
    world.git("checkout", "--quiet", "main")
    world.git("merge", "--quiet", "--no-ff", "--message=Merge", "side")
    fixing = world.git("rev-parse", "HEAD")
    world.commit({"requirements.txt": pins("1.1", "1.0", "2.0")})
    world.commit({"requirements.txt": pins("1.1", "1.1", "2.0")})

    def mine():
        return run(*bench.arguments("mine", world.repo, "--advisories", world.advisories, "--format", "json"))

    mined = mine()
    assert (mined.code, mined["commits"], column(mined, "commit", "packages")) == (0, 3, [(fixing, ["leaf"])])
    assert [(case["packages"], "the commit fails" in case["reason"]) for case in mined["rejected"]] == [
        (["twig"], True)
    ]
    [case] = (bench.folder / "cases-pending").iterdir()
    assert sorted(path.name for path in (case / "input").iterdir()) == [".gitattributes", "requirements.txt", "test.sh"]
    assert (case / "input/requirements.txt").read_bytes() == pins("1.0", "1.0", "1.0").encode()
    assert [json.loads(path.read_text())["id"] for path in (case / "advisories").iterdir()] == ["A-leaf"]
    case.rename(case.with_name(f".{case.name}"))  # as a kill leaves it
    assert (column(mine(), "commit"), list(case.parent.iterdir())) == ([fixing], [case])
    assert bench.run().code == 2  # it has no case until a person moves one
    (bench.folder / "cases").mkdir()
    case.rename(bench.folder / "cases" / case.name)
    assert bench.check()[1]["problems"] == []
    assert (mine()["known"], mine()["cases"]) == (1, [])


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_secret_and_its_copies_are_masked_whole_and_each_file_keeps_its_form(tmp_path, encoding, newline):
    secret = "Zq8vL2mX" + "p9Rt4Kw7"
    texts = {"a/.env": "A=1\n" * 14 + "DB_PASSWORD={}\n", "a/__pycache__/x": "{}\n", "b/run.js": 'connect("{}")\n'}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.format(secret), encoding=encoding, newline=newline)
    assert mask_secrets(tmp_path / "a", tmp_path / "b") == [".env", "__pycache__/x", "run.js"]
    for name, text in texts.items():
        assert (tmp_path / name).read_bytes() == text.format("REDACTED").replace("\n", newline).encode(encoding)


def test_mining_stops_at_once_without_advisories(tmp_path, world):
    for version in ("1.0", "1.1", "1.2"):
        world.commit({"requirements.txt": f"leaf=={version}\n"})
    result = run(*Bench(tmp_path, 0).arguments("mine", world.repo, "--offline", "--format", "json"))
    assert (result.code, "advisories" in result["error"]) == (3, True)


def test_secrets_are_masked_in_a_case_that_still_validates(tmp_path, world):
    bench = Bench(tmp_path, 0, '[[checks]]\nname = "tests"\ncommand = "grep leaf==1.1 requirements.txt"', RUBRIC)
    world.advise("A", "leaf", "1.1", ecosystem="PyPI")
    token, password = "ghp_" + "a1B2x9Qz7" * 4, "tr0ub4dor-and-3-horses"
    for version in ("1.0", "1.1"):
        world.commit({"requirements.txt": f"# {token}\nleaf=={version}\n", ".env": f"DB_PASSWORD={password}\n"})
    mined = run(*bench.arguments("mine", world.repo, "--advisories", world.advisories, "--format", "json"))
    assert (len(mined["cases"]), mined["rejected"]) == (1, [])
    written = "".join(file.read_text() for file in (bench.folder / "cases-pending").rglob("*") if file.is_file())
    assert ("DB_PASSWORD=" in written, token in written, password in written) == (True, False, False)


def test_shallow_clone_is_said_to_lack_history(tmp_path, world):
    world.advise("A", "leaf", "1.1", ecosystem="PyPI")
    for version in ("1.0", "1.1"):
        world.commit({"requirements.txt": f"leaf=={version}\n"})
    world.git("clone", "--quiet", "--depth=1", world.repo.as_uri(), str(tmp_path / "clone"))
    mined = run(*Bench(tmp_path).arguments("mine", tmp_path / "clone", "--advisories", world.advisories))
    assert "git fetch --unshallow" in mined.out


def mined_from(bench, world, *flags, run=run):
    return run(*bench.arguments("mine", world.repo, "--advisories", world.advisories, "--format", "json", *flags))


def npm_files(version, test="node test.js", **entry):
    entry = {"version": version, "resolved": f"https://mirror.invalid/leaf-{version}.tgz", **entry}
    manifest = {"scripts": {"test": test}, "dependencies": {"leaf": "^1"}}
    lock = {"lockfileVersion": 3, "packages": {"": {"dependencies": {"leaf": "^1"}}, "node_modules/leaf": entry}}
    return {"package.json": manifest, "package-lock.json": lock}


def test_no_download_is_left_on_a_host_that_the_sandbox_refuses(tmp_path, world, registry):
    command = "grep 1.1.0 package-lock.json && ! grep mirror.invalid package-lock.json"
    bench = Bench(tmp_path, 0, f'[[checks]]\nname = "tests"\nregistry = true\ncommand = "{command}"', RUBRIC)
    world.advise("A", "leaf", "1.1.0")
    world.advise("B", "leaf", "1.2.0")
    integrity = f"sha512-{'A' * 86}=="
    world.commit(npm_files("1.0.0", integrity=integrity))
    world.commit(npm_files("1.1.0", integrity=integrity))
    world.commit(npm_files("1.2.0"))
    mined = mined_from(bench, world)
    assert (mined["tried"], len(mined["cases"])) == (1, 1)
    assert ["has no hash" in case["reason"] for case in mined["rejected"]] == [True]
    [lock] = bench.folder.glob("cases-pending/*/input/package-lock.json")
    assert json.loads(lock.read_text())["packages"]["node_modules/leaf"] == {"version": "1.0.0", "integrity": integrity}


def test_commits_that_cannot_be_tried_are_rejected_and_leave_the_limit_to_others(tmp_path, world, monkeypatch):
    monkeypatch.setattr(history, "_COMMITS_AT_ONCE", 2)
    bench = Bench(tmp_path, 0, '[[checks]]\nname = "tests"\ncommand = "true"', RUBRIC)
    bench.write({"checks/run.sh": "pip install -r *requirements*.txt; test -e package-lock.json && npm test"})
    world.advise("A", "leaf", "1.1", ecosystem="PyPI")
    world.advise("B", "leaf", "1.1.0")
    untested = 'echo "Error: no test specified" && exit 1'
    world.commit({"requirements.txt": "leaf==1.0\n", **npm_files("1.0.0", untested)})
    world.commit({"requirements.txt": "leaf==1.1\n"})
    world.commit(npm_files("1.1.0", untested))
    world.commit({"package-lock.json": "<<<<<<< ours\n"})
    world.commit({"go.mod": "module app\n"})
    mined = mined_from(bench, world, "--limit=1", run=run_here)
    assert (mined.code, mined["commits"], mined["tried"], column(mined, "packages")) == (0, 4, 1, [["leaf"]])
    causes = "no lockfile of go", "package-lock.json cannot be read", "has no test script"
    assert [cause in case["reason"] for cause, case in zip(causes, mined["rejected"], strict=True)] == [True] * 3


def test_patch_gives_the_commit_with_only_its_secrets_masked(tmp_path, world):
    bench = Bench(tmp_path, 0, '[[checks]]\nname = "tests"\ncommand = "true"', RUBRIC)
    world.advise("A", "leaf", "1.1", ecosystem="PyPI")
    password = "tr0ub4dor-and-3-horses"
    world.commit({"requirements.txt": "leaf==1.0\n", ".env": f"DB_PASSWORD={password}\nV=1\n", "old é": "1"})
    (world.repo / "old é").unlink()
    changed = {".env": f"DB_PASSWORD={password}\nV=2\n", "new/notes": f"Try {password}\n", "image": b"\0\xff\n"}
    world.commit({"requirements.txt": "leaf==1.1\n", **changed})
    assert mined_from(bench, world)["rejected"] == []
    [case] = bench.folder.glob("cases-pending/*")
    world.git("apply", str(case / "expected/reference.patch"), cwd=case / "input")
    assert {path.name: path.read_bytes() for path in (case / "input").rglob("*") if path.is_file()} == {
        "requirements.txt": b"leaf==1.1\n",
        ".env": b"DB_PASSWORD=REDACTED\nV=2\n",
        "notes": b"Try REDACTED\n",
        "image": b"\0\xff\n",
    }


def test_interrupt_reports_the_finished_cases(tmp_path, world, monkeypatch):
    bench = Bench(tmp_path, 0, '[[checks]]\nname = "tests"\ncommand = "true"', RUBRIC)
    for version in ("1.0", "1.1", "1.2"):
        world.advise(f"A-{version}", "leaf", version, ecosystem="PyPI")
        world.commit({"requirements.txt": f"leaf=={version}\n"})
    export = history.export

    def export_until_a_case_is_kept(*args):
        if (bench.folder / "cases-pending").exists():
            signal.raise_signal(signal.SIGINT)
        export(*args)

    monkeypatch.setattr(history, "export", export_until_a_case_is_kept)
    mined = mined_from(bench, world, run=run_here)
    kept = [path.name for path in (bench.folder / "cases-pending").iterdir()]
    assert (mined.code, len(kept), column(mined, "id")) == (130, 1, kept)


def test_git_that_never_answers_is_ended_and_the_wait_is_shown(tmp_path, world, monkeypatch):
    for version in ("1.0", "1.1"):
        world.commit({"requirements.txt": f"leaf=={version}\n"})
    world.advise("A", "leaf", "1.1", ecosystem="PyPI")
    slow = tmp_path / "slow/git"
    slow.parent.mkdir()
    slow.write_text(f'#!/bin/sh\ncase "$*" in *ls-tree*) exec sleep 60;; esac\nexec {shutil.which("git")} "$@"\n')
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", str(slow.parent), prepend=":")
    monkeypatch.setattr("codegenie.eval.mine._GIT_SECONDS", 1)
    monkeypatch.setattr("codegenie.eval.mine._QUIET_SECONDS", 0)
    mined = mined_from(Bench(tmp_path), world, run=run_here)
    assert ["took over 1 seconds" in case["reason"] for case in mined["rejected"]] == [True]
    assert "Still reading" in mined.err

"""The shapes of Go projects, with the real go command."""

from contextlib import closing

import pytest

from tests.support import osv
from tests.support.forges import VARIABLE
from tests.support.forges.github import GitHub
from tests.support.goproxy import go_mod, importing, path_of
from tests.support.proposing import Hosted
from tests.support.tools import program
from tests.support.world import BRANCH

pytestmark = pytest.mark.slow


def with_a_fix(go, /, old_files=None, **new):
    go.server.publish("leaf@1.0.0", files=old_files)
    go.server.publish("leaf@1.0.1", **new)
    go.advise("A", "leaf", "1.0.1")


def changed_files(go):
    return set(go.world.git("diff", "--name-status", "--no-renames", "main", BRANCH).split("\n"))


def test_vendor_changes_in_the_same_commit_and_edits_elsewhere_in_it_stay(go):
    with_a_fix(go, {"old.go": "package lib\n"}, files={"new.go": "package lib // new\n"})
    go.server.publish("patched@1.0.0")
    go.server.publish("patched@1.0.1", code="// changed")
    go.advise("B", "patched", "1.0.1")
    go.server.publish("audited@1.0.0")
    go.server.publish("audited@1.0.1", code="// changed")
    go.advise("C", "audited", "1.0.1")
    go.project(dict.fromkeys(("leaf", "patched", "audited"), "1.0.0"))
    go.call("go", "mod", "vendor")
    rule = "exceptions:\n- {id: audit, tasks: [vuln-remediation], reason: Audited, paths: ['vendor/*/audited/**']}\n"
    go.world.commit(
        {"vendor/example.test/patched/lib.go": "package lib // by hand\n", ".codegenie/exceptions.yaml": rule}
    )
    result = go.fix()
    assert (result["proof"], result["unchecked"], result["warnings"]) == ("tested", [], [])
    assert result.reasons == {"B": "fails-gate", "C": "exception"}
    assert any("is not as `go mod vendor` writes it" in finding["detail"] for finding in result["remaining"])
    assert changed_files(go) == {
        "M\tgo.mod", "M\tgo.sum", "M\tvendor/modules.txt", "D\tvendor/example.test/leaf/old.go",
        "A\tvendor/example.test/leaf/new.go",
    }  # fmt: skip
    assert go.world.git("rev-list", "--count", f"main..{BRANCH}") == "1"
    go.check_branch()


def test_a_workspace_whose_modules_need_each_other_unpublished(go):
    with_a_fix(go, go="1.22.0")
    go.project({"leaf": "1.0.0"}, name="lib", folder="lib")
    files = {
        "app.go": f"package app\n{importing(['lib', 'leaf'])}",
        "go.sum": (go.world.repo / "lib/go.sum").read_text(),
    }
    go.project({"leaf": "1.0.0"}, folder="app", files=files, tidy=False)
    go.world.commit({"go.work": "go 1.21\n\nuse (\n\t./app\n\t./lib\n)\n"})
    result = go.fix()
    assert (result.code, result["evidence"][0]["tests"]["passed"]) == (0, 2), [f["detail"] for f in result["remaining"]]
    assert go.text("app/go.mod") == go_mod("app", {"leaf": "1.0.1"}, "1.22.0")
    assert go.text("go.work").startswith("go 1.22.0\n")
    assert any("Go 1.22.0 cannot be had here" in warning for warning in result["warnings"])
    go.check_branch("app")


def test_modules_that_a_replace_ties_together_move_together_and_keep_their_form(go):
    with_a_fix(go)
    go.project({"leaf": "1.0.0"}, name="lib")
    go.project({"lib": "0.0.0"}, folder="cmd", more="\nreplace example.test/lib => ../\n")
    untidy = "module example.test/lib\r\ngo 1.21\r\nrequire   example.test/leaf   v1.0.0 // keep\r\n"
    go.world.commit({"go.mod": untidy})
    assert go.fix().code == 0
    assert go.text("go.mod") == untidy.replace("1.0.0", "1.0.1")
    assert "example.test/leaf v1.0.1 // indirect" in go.text("cmd/go.mod")
    go.check_branch("cmd")


def test_an_absent_go_sum_is_made_first_though_a_download_breaks_off_once(go):
    with_a_fix(go)
    go.project({"leaf": "1.0.0"}, tidy=False)
    go.server.cut_off = {archive := "/example.test/leaf/@v/v1.0.0.zip"}
    go.server.refuses = lambda path, login: go.server.cut_off.clear() if go.server.requests.count(archive) > 1 else None
    result = go.fix()
    assert (result.code, result["proof"]) == (0, "tested"), result.out
    assert "leaf v1.0.0 h1:" in go.text("go.sum", f"{BRANCH}~")
    assert (go.text("go.mod", f"{BRANCH}~"), "leaf v1.0.1 h1:" in go.text("go.sum")) == (
        go.text("go.mod", "main"),
        True,
    )


def test_a_download_that_keeps_failing_is_not_blamed_on_the_project(go):
    with_a_fix(go)
    go.project({"leaf": "1.0.0"})
    go.server.cut_off = {path for path in go.server.files if path.endswith(".zip")}
    result = go.fix()
    assert (result.code, "modules cannot be downloaded" in result.out + result.err) == (3, True)
    assert BRANCH not in go.world.git("branch")


def test_strict_engines_keep_the_go_line(go):
    with_a_fix(go, go="1.22.0")
    go.project({"leaf": "1.0.0"})
    assert go.fix("--engines", "strict").reasons == {"A": "engines"}


CHECKS = """package app

import (
	"example.test/leaf"
	"os"
	"strings"
	"testing"
)

func TestBroken(t *testing.T) { t.Fatal("as ever") }

func TestAnswer(t *testing.T) {
	t.Run("is one", func(t *testing.T) {
		if lib.Answer != 1 {
			t.Fatal("another answer")
		}
	})
}

func TestHasNoLogin(t *testing.T) {
	mode, _ := os.ReadFile(os.Getenv("HOME") + "/.config/go/telemetry/mode")
	if strings.Contains(strings.Join(os.Environ(), " "), "s3cret") || string(mode) != "off" {
		t.Fatal("it has one, or telemetry is on")
	}
}
"""


def test_each_test_is_compared_through_the_ci_jobs_make_and_gets_no_login(go, monkeypatch):
    for version, answer in {"1.0.0": 1, "1.0.1": 2, "1.1.0": 1}.items():
        go.server.publish(f"leaf@{version}", code=f"const Answer = {answer}")
    go.advise("A", "leaf", "1.0.1")
    job = "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n"
    job += "      - run: mkdir vendor\n      - run: make test\n"
    files = {"app_test.go": CHECKS, "Makefile": "test:\n\tgo test -failfast ./...\n", ".github/workflows/ci.yml": job}
    other = 'package other\n\nimport "testing"\n\nfunc TestOther(t *testing.T) {}\n'
    go.project({"leaf": "1.0.0"}, files=files | {"other/other_test.go": other})
    monkeypatch.setenv("GOPROXY", f"{go.server.url},https://me:s3cret-word@127.0.0.1:{go.server.port}")
    result = go.fix()
    [evidence] = result["evidence"]
    assert result.changes == {(path_of("leaf"), "1.0.0", "1.1.0", "lock")}, result.out
    assert (evidence["failed_before"], evidence["tests"]["passed"]) == (["./: TestBroken"], 4)


def test_govulncheck_tells_a_flaw_that_is_called_from_one_that_is_not(go, monkeypatch):
    (go.world.root / "bin/govulncheck").symlink_to(program("govulncheck"))
    go.server.publish("leaf@1.0.0", code="func Parse() { inner() }\nfunc inner() {}\nfunc Other() {}")
    code = 'package app\n\nimport "example.test/leaf"\n\nfunc Serve() { lib.Parse() }\n'
    go.project({"leaf": "1.0.0"}, files={"app.go": code})
    for id, symbols in {"CALLED": ["inner"], "IDLE": ["Other"], "VAGUE": None, "WINDOWS": ["Other"]}.items():
        imports = [{"path": path_of("leaf"), "symbols": symbols, "goos": ["windows"] if id == "WINDOWS" else []}]
        [affected] = osv.record(id, path_of("leaf"), ecosystem="Go")["affected"]
        go.advise(id, "leaf", affected=[affected | {"ecosystem_specific": {"imports": imports if symbols else []}}])
    [affected] = osv.record("COMMAND", "toolchain", ecosystem="Go")["affected"]
    go.advise("COMMAND", "stdlib", affected=[affected | {"ecosystem_specific": {"imports": [{"path": "cmd/go"}]}}])
    offline = go.world.scan(imports=True)
    assert {f["reached"] for f in offline["findings"]} == {None}
    assert any("not known which flaws are reached" in warning for warning in offline["warnings"])
    result = go.world.scan(imports=True, online=True)
    chain = ["example.test/app.Serve", "example.test/leaf.Parse", "example.test/leaf.inner"]
    reached = {f["id"]: (f["reached"], f["reached_by"]) for f in result["findings"]}
    unknown = dict.fromkeys(("VAGUE", "WINDOWS", "COMMAND"), (None, []))
    assert reached == {"CALLED": (True, chain), "IDLE": (False, []), **unknown}, result["warnings"]


def test_a_new_major_gets_a_pull_request_of_its_own(go):
    with_a_fix(go)
    for version in ("2.0.0", "3.0.0"):
        go.server.publish(f"legacy@{version}+incompatible", go=None)
    go.advise("B", "legacy", "3.0.0+incompatible")
    go.project({"leaf": "1.0.0", "legacy": "2.0.0+incompatible"})
    with closing(GitHub(go.world.root / "github")) as forge:
        go.monkeypatch.setenv(VARIABLE, forge.token)
        (go.world.root / "home").mkdir(exist_ok=True)
        (go.world.root / "home/config.toml").write_text(forge.config())
        repo = Hosted(forge, go.world)
        result = go.fix("--open-pr")
        files = [go.text("go.mod", repo.tip(pull["number"])) for pull in result["pull_requests"]]
    assert result.code == 0, result.err
    assert {("leaf v1.0.1" in text, "legacy v3.0.0" in text) for text in files} == {(True, False), (False, True)}


def test_what_tidy_lists_for_the_tests_of_a_dependency_follows(go):
    publish = go.server.publish
    publish("far@1.0.0")
    publish("checker@1.0.0", {"far": "1.0.0"})
    tests = {"lib_test.go": f"package lib\n{importing(['checker'])}"}
    publish("middle@1.0.0", more="\nrequire example.test/checker v1.0.0\n", files=tests)
    publish("leaf@1.0.0")
    go.project({"leaf": "1.0.0"})
    publish("leaf@1.0.1", {"middle": "1.0.0"})
    go.advise("A", "leaf", "1.0.1")
    result = go.fix()
    assert (result.code, len(result.changes)) == (0, 3), result.changes

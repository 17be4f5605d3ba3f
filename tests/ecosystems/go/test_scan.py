"""What `scan`, `fleet find` and `gather` make of Go's files. No test here starts the go command."""

import base64
import json
from contextlib import closing

import pytest

from codegenie.ecosystems.go import modfile, source
from codegenie.ecosystems.go.proxy import Proxy
from codegenie.ecosystems.go.registry import GoRegistry
from codegenie.ecosystems.model import Pin
from codegenie.text.textfile import TextFile
from tests.support.goproxy import go_mod, importing, path_of
from tests.support.world import run

PSEUDO = "0.0.0-20200101000000-abcdefabcdef"


def advise(world, *names, fixed=None):
    for name in names:
        world.advise(name.replace("/", "-"), name if name == "stdlib" else path_of(name), fixed, ecosystem="Go")


def found(result, *keys):
    return {
        (f["package"].removeprefix(path_of("")), f["version"], *(f[key] for key in keys)) for f in result["findings"]
    }


def reasons(result):
    return [entry["reason"] for entry in result["unchecked"]]


@pytest.fixture
def app(world, proxy):
    for name in ("leaf", "helper", "shared"):
        proxy.publish(f"{name}@1.0.0")
    proxy.publish("Top@1.0.0", {"leaf": "1.0.0", "shared": "1.0.0"})
    proxy.publish("tool@1.0.0", {"helper": "1.0.0", "shared": "1.0.0"})
    needs = {"Top": "1.0.0", "tool": "1.0.0"} | dict.fromkeys(("leaf", "helper", "shared"), "1.0.0 // indirect")
    code = {"app.go": f"package app\n{importing(['Top'])}", "app_test.go": f"package app\n{importing(['tool/sub'])}"}
    world.write({"go.mod": go_mod("app", needs), **code})
    advise(world, "leaf", "helper", "shared", "tool")
    return world


def test_paths_and_scope_come_from_the_dependencies_own_files_which_are_fetched_once(app, proxy):
    result = app.scan(online=True, imports=True)
    assert found(result, "dev", "imported", "reached") == {
        ("leaf", "1.0.0", False, False, None),
        ("shared", "1.0.0", False, False, None),
        ("helper", "1.0.0", True, False, None),
        ("tool", "1.0.0", True, True, None),
    }
    by_id = {f["id"]: f for f in result["findings"]}
    assert by_id["leaf"]["path"] == [path_of("app"), path_of("Top@1.0.0"), path_of("leaf@1.0.0")]
    assert by_id["tool"]["imported_at"] == [{"file": "app_test.go", "line": 2}]
    proxy.requests.clear()
    assert (app.scan(online=True, imports=True)["findings"], proxy.requests) == (result["findings"], [])
    assert "reach unknown" in app.scan(format="text").out


@pytest.mark.parametrize("folder", ["_gen", "internal/vendor"])
def test_nothing_is_set_aside_if_the_product_imports_a_folder_that_is_not_read(app, folder):
    app.write({f"{folder}/a.go": f"package a\n{importing(['tool'])}"})
    app.write({"more.go": f"package app\n{importing([f'app/{folder}'])}"})
    assert {dev for _, _, dev in found(app.scan(online=True), "dev")} == {False}


def test_a_workspaces_copy_of_someone_elses_release_is_not_checked(world):
    copy = {"go.work": "go 1.22\nuse ./a\nuse ./copy\n", "copy/go.mod": go_mod("leaf", {})}
    world.write({**copy, "a/go.mod": go_mod("a", {"leaf": "1.0.0"})})
    advise(world, "leaf")
    assert reasons(world.scan()) == ["a folder of the workspace replaces v1.0.0, and what it holds is not known"]


def test_with_no_graph_every_finding_stands_and_none_is_set_aside(app, proxy):
    result = app.scan("--production-only")
    assert (len(found(result)), proxy.requests) == (4, [])
    assert "all count as production" in result["warnings"][0]


def test_a_module_with_no_go_mod_brings_what_its_code_imports_into_production(app, proxy):
    proxy.publish("Top@1.0.0", {"helper": "1.0.0"}, go=None)
    assert ("helper", "1.0.0", False) in found(app.scan(online=True), "dev")


def test_the_proxy_never_hears_of_a_private_module_and_gets_the_users_login(app, proxy, monkeypatch):
    proxy.token = "s3cret-word"
    proxy.accepted = lambda: [f"Basic {base64.b64encode(b'me:s3cret-word').decode()}"]
    monkeypatch.setenv("GOPROXY", f"{proxy.url}/empty,{proxy.url}".replace("//", "//me:s3cret-word@"))
    monkeypatch.setenv("GOPRIVATE", "*.test/tool")
    result = app.scan(online=True)
    assert not [path for path in proxy.requests if "tool" in path]
    assert "s3cret" not in result.out + result.err
    assert next(len(f["path"]) for f in result["findings"] if f["id"] == "leaf") == 3


@pytest.mark.parametrize(
    ("lines", "version"),
    [("1.21", "1.21.0"), ("1.21.3\ntoolchain go1.22rc1", "1.22.0-rc.1"), ("1.22.4\ntoolchain default", "1.22.4")],
)
def test_the_standard_library_is_the_oldest_that_the_go_command_would_pick(world, lines, version):
    world.write({"go.mod": go_mod("app", {}, lines)})
    advise(world, "stdlib", fixed="1.22.5")
    assert found(world.scan(), "dev", "fixed_in") == {("stdlib", version, False, "1.22.5")}


def test_every_form_of_version_and_what_a_replace_makes_of_it(world):
    needs = {"old": "2.1.0+incompatible", "lib/v2": "2.0.0", "commit": PSEUDO} | dict.fromkeys(
        ("held", "forked", "copied", "other", "banned"), "1.5.0"
    )
    more = (
        "replace (\n\texample.test/held => example.test/held v1.0.0\n"
        '\t"example.test/forked" v1.5.0 => example.test/fork v1.1.0 // ours\n'
        "\texample.test/other v1.4.0 => example.test/other v9.0.0+incompatible\n\texample.test/copied => ./copy\n)\n"
        "exclude example.test/banned v1.5.0\nretract [v0.1.0, v0.2.0]\ngodebug panicnil=1\n"
    )
    world.write({"go.mod": go_mod("app", needs, more=more)})
    advise(world, "old", "lib", "lib/v2", "commit", "held", "forked", "fork", "copied", "other", fixed="2.2.0")
    result = world.scan()
    assert found(result) == {
        ("old", "2.1.0+incompatible"), ("lib/v2", "2.0.0"), ("commit", PSEUDO), ("held", "1.0.0"), ("fork", "1.1.0"),
        ("other", "1.5.0"),
    }  # fmt: skip
    assert {entry["package"] for entry in result["unchecked"]} == {path_of("copied"), path_of("banned")}
    assert any("example.test/fork replaces" in warning for warning in result["warnings"])


def test_a_workspace_is_one_project_with_its_own_toolchain_and_replacements(world):
    work = "go 1.22.1\n\nuse (\n\t./a\n\t./b\n\t./gone\n)\nreplace example.test/held => example.test/held v0.9.0\n"
    a, b = go_mod("a", {"leaf": "1.0.0", "b": "0.0.0"}), go_mod("b", {"leaf": "1.1.0", "held": "1.0.0"})
    world.write({"go.work": work, "a/go.mod": a, "b/go.mod": b})
    advise(world, "leaf", "held", "b", "stdlib")
    result = world.scan()
    assert found(result, "file") == {
        ("leaf", "1.0.0", "a/go.mod"), ("leaf", "1.1.0", "b/go.mod"), ("held", "0.9.0", "go.work"),
        ("stdlib", "1.22.1", "go.work"),
    }  # fmt: skip
    assert reasons(result) == ["it uses gone/go.mod, which is missing or lies outside PATH"]


def test_before_go_1_17_the_selected_versions_are_worked_out(world, proxy):
    for spec in ("leaf@1.0.0", "leaf@1.1.0", "leaf@1.2.0", "unused@1.0.0"):
        proxy.publish(spec, go="1.16")
    proxy.publish("one@1.0.0", {"leaf": "1.0.0", "unused": "1.0.0"}, go="1.16")
    proxy.publish("two@1.0.0", {"leaf": "1.1.0"}, go="1.16")
    sums = "".join(f"{path_of('leaf')} v{version} h1:x=\n" for version in ("1.0.0", "1.1.0", "1.2.0"))
    world.write({"go.mod": go_mod("app", {"one": "1.0.0", "two": "1.0.0"}, "1.16"), "go.sum": sums})
    advise(world, "leaf", "unused")
    assert "guessed from go.sum" in reasons(world.scan())[0]
    result = world.scan(online=True)
    assert (found(result, "file"), reasons(result)) == ({("leaf", "1.1.0", "go.sum")}, [])


def test_a_vendored_copy_of_another_version_is_not_passed_over(world):
    copies = {"vendor/modules.txt": "# example.test/leaf v1.0.0\n", "vendor/example.test/leaf/go.mod": "module x\n"}
    world.write({"go.mod": go_mod("app", {"leaf": "1.0.1"}), **copies})
    advise(world, "leaf", fixed="1.0.1")
    result = world.scan()
    assert (result.code, reasons(result)) == (1, ["it has v1.0.0, which go.mod does not require; run `go mod vendor`"])


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("module a\ngo 1.21\nrequire (\n\tb.test/b v1.0.0\n", 2, "block is not closed"),
        ("module a\ngo 1.21\nrequires b.test/b v1.0.0\n", 2, "line 3"),
        ("module a\ngo 1.21\nrequire b.test/b main\n", 1, "main is no version"),
        ("module a\n", 1, "names no version of Go"),
        ("", 1, "no `module` line"),
    ],
)
def test_a_file_that_cannot_be_checked_says_why(world, text, code, cause):
    world.write({"go.mod": text})
    advise(world, "leaf")
    result = world.scan()
    assert (result.code, cause in reasons(result)[0]) == (code, True)


def test_the_standard_formats_have_gos_package_urls_and_lines(app):
    bom = json.loads(app.scan(format="cyclonedx").out)
    purls = {component["purl"] for component in bom["components"]}
    assert {"pkg:golang/example.test/Top@v1.0.0", "pkg:golang/stdlib@1.21.0"} <= purls
    [result] = [r for r in json.loads(app.scan(format="sarif").out)["runs"][0]["results"] if r["ruleId"] == "leaf"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 8
    assert "pkg:golang/example.test/leaf@v1.0.0" in app.scan(format="openvex").out


def test_fleet_find_takes_modules_as_people_write_them(app):
    app.commit()
    (listing := app.root / "repos.txt").write_text(f"{app.repo}\n")
    assert run("fleet", "scan", listing, "--offline").code == 0
    answers = {
        "example.test/leaf": 1, "example.test/leaf@v1.0.0": 1, "example.test/leaf v1.0.0": 1, "stdlib@<1.22": 1,
        "pkg:golang/example.test/Top@v1.0.0": 1, "example.test/leaf@<v1.0.0": 0, "example.test/leaf@v1.0.1": 0,
    }  # fmt: skip
    assert {query: run("fleet", "find", query, "--advisories", app.advisories).code for query in answers} == answers


def test_imports_are_found_in_every_form_and_only_before_the_code():
    code = b'/* import "no" */ package a; import x "one"\nimport ( // "no"\n\t. `two`; _ "three"\n)'
    code += b'\nvar s = `\nimport "no"`'
    assert [(each.package, each.line) for each in source.imports("a.go", code)] == [
        ("one", 1),
        ("two", 3),
        ("three", 3),
    ]
    assert source.imports("a.go", b'//go:build tools\n\npackage a\nimport _ "t"')[0].use == "development"


def test_edits_keep_every_other_byte():
    def parsed(text):
        return modfile.parse(TextFile("go.mod", text))

    text = "module a\r\ngo 1.22 // floor\r\nrequire (\r\n    c.test/c   v1.0.0 // why\r\n)"
    wanted = parsed("require c.test/c v1.1.0\nrequire b.test/b v1.0.0 // indirect").requires
    mod = modfile.with_toolchain(modfile.with_go(modfile.with_requires(parsed(text), wanted), "1.22.0"), "1.23.4")
    assert mod.file.text == (
        "module a\r\ngo 1.22.0 // floor\r\n\r\ntoolchain go1.23.4\r\nrequire (\r\n    b.test/b v1.0.0 // indirect\r\n"
        "    c.test/c   v1.1.0 // why\r\n)"
    )
    assert "toolchain" not in modfile.with_toolchain(modfile.with_go(mod, "1.24.0"), "1.23.4").file.text


def test_of_a_ci_job_the_tests_are_taken_and_what_needs_more_is_named(world):
    commands = [
        "go mod download", "go install example.test/lint@latest", "golangci-lint run", "go mod tidy",
        "$(command -v podman || command -v docker 2>/dev/null) build .", "gotestsum --format dots -- -race ./...",
    ]  # fmt: skip
    steps = "".join(f"      - run: {command}\n" for command in commands)
    job = f"on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    world.commit({"go.mod": go_mod("app", {}, "1.21\ntoolchain go1.23.2"), ".github/workflows/ci.yml": job})
    [project] = run("doctor", world.repo, "--format=json")["projects"]
    environment = project["environment"]
    assert (environment["test"]["command"], environment["steps"]) == ("go test -race ./...", [])
    assert environment["runtime"]["version"] == "1.23"


def test_no_toolchain_is_offered_that_could_not_read_its_own_line(proxy):
    for version in ("1.20.14", "1.21rc2", "1.21.0"):
        proxy.list_toolchain(version)
    with closing(Proxy()) as client:
        assert [release.version for release in GoRegistry(client, ()).newer(Pin("stdlib", "1.20.0"))] == ["1.21.0"]


def test_a_flaw_of_the_go_command_counts_against_the_standard_librarys_release(world):
    world.advise("COMMAND", "toolchain", "1.22.3", ecosystem="Go")
    world.write({"go.mod": go_mod("app", {}, "1.22"), "new/go.mod": go_mod("new", {}, "1.22\ntoolchain go1.22.3")})
    assert found(world.scan(), "id", "file") == {("stdlib", "1.22.0", "COMMAND", "go.mod")}


def test_the_manifests_that_a_vendored_module_brings_along_are_no_projects(world):
    advise(world, "other")
    copies = {"vendor/modules.txt": "# example.test/leaf v1.0.0\n", "go.mod": go_mod("app", {"leaf": "1.0.0"})}
    world.write(copies | {f"vendor/example.test/leaf/{name}": "a==1\n" for name in ("requirements.txt", "Gemfile")})
    assert world.scan().code == 0
    others = {"own-vendor/Gemfile", "vendor/site/Gemfile", "loose/vendor/example.test/leaf/Gemfile"}
    world.write({f"{name}/modules.txt": copies["vendor/modules.txt"] for name in ("own-vendor", "loose/vendor")})
    world.write(dict.fromkeys(others, ""))
    assert {entry["file"] for entry in world.scan()["unchecked"]} == others


def test_nothing_is_for_development_if_another_module_imports_a_folder_that_is_not_read(app):
    app.write(
        {
            "go.work": "go 1.21\nuse .\nuse ./cmd\n",
            "_gen/gen.go": f"package gen\n{importing(['tool'])}",
            "cmd/go.mod": go_mod("cmd", {}),
            "cmd/main.go": f"package main\n{importing(['app/_gen'])}",
        }
    )
    assert {dev for *_, dev in found(app.scan(online=True), "dev")} == {False}

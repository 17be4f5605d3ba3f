"""`fix` with the real Cargo, beyond the cases that every manager shares."""

import json
import re
import shutil
from contextlib import closing

import pytest

from tests.support import managers
from tests.support.cargo import Crates, calling, manifest
from tests.support.forges import VARIABLE
from tests.support.forges.github import GitHub
from tests.support.proposing import Hosted
from tests.support.world import BRANCH, isolate

pytestmark = pytest.mark.slow

LEAF = ("leaf", "1.0.0", "1.0.1", "lock")
ROOT = """[workspace]
members = ["crates/*"]
resolver = "2"

[workspace.package]
rust-version = "1.70"

[workspace.dependencies]
short = { package = "renamed", version = '=1.0.0' }  # shared

[patch.crates-io]
forked = { path = "forked" }
"""
API = """[package]
name = "api"
version = "0.1.0"
edition = "2021"
rust-version.workspace = true

[dependencies]
short.workspace = true
twin = "0.7"
user = "1"
pulled = "1"
modern = "1"
portable = "1"
featured = { version = "1", features = ["fast"] }
elder = "1"
sibling = "1"
patron = "1"
changed = "1"
unused = { version = "1", optional = true }

[target.'cfg(unix)'.dependencies.native]
version = "~1.0"
"""
CALLED = ("short", "twin", "user", "pulled", "modern", "featured", "elder", "sibling", "patron", "changed", "native")
TESTS = """
/// ```
/// api::check();
/// ```
pub fn documented() {}
#[test] fn never_passed() { panic!() }
#[test] #[ignore] fn set_aside() {}
"""
# A build's output is kept between trials, but not what a test leaves there.
SCRATCH = """#[test] fn starts_afresh() {
    std::fs::create_dir(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("made")).unwrap();
}
#[test] fn two() {}
#[test] fn three() {}
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(root, monkeypatch)
        with closing(managers.start("cargo", root, monkeypatch)) as manager:
            arrange(manager)
            manager.result = manager.world.fix()
            assert manager.result["proof"] == "tested", manager.result.out
    return manager


def arrange(manager):
    publish = manager.publish
    for name in ("renamed", "pulled", "modern", "family", "changed", "unused", "native", "forked", "idle", "portable"):
        publish(f"{name}@1.0.0")
    publish("twin@0.7.0")
    publish("twin@0.8.0")
    publish("user@1.0.0", {"twin": "^0.8", "idle": "^1"})
    publish("featured@1.0.0", features={"fast": []})
    publish("elder@1.0.0", {"family": "1.0.0"})
    publish("sibling@1.0.0", {"family": "1.0.0"})
    publish("patron@1.0.0", {"forked": "^1.0.0"})
    files = {"Cargo.toml": ROOT, "crates/api/Cargo.toml": API, "crates/api/src/lib.rs": calling(CALLED) + TESTS}
    files |= {"forked/Cargo.toml": manifest("forked", {}, version="1.0.0"), "forked/src/lib.rs": "pub fn check() {}"}
    manager.lock(files | {"crates/api/tests/scratch.rs": SCRATCH})
    manager.server.yank("idle@1.0.0")
    publish("renamed@1.0.1", more='repository = "https://github.com/team/renamed"\n')
    for spec in ("twin@0.8.1", "pulled@1.1.0", "family@1.0.1", "native@1.1.0", "unused@2.0.0", "forked@1.1.0"):
        publish(spec)
    publish("pulled@1.0.1", yanked=True)
    publish("modern@1.0.1", rust_version="1.71")
    publish("speed@1.0.0")
    publish("speed@1.1.0", rust_version="1.71")
    optional = {name: {"version": "^1", "optional": True} for name in ("speed", "absent")}
    publish("featured@1.0.1", optional, features={"fast": ["speed"]})
    publish("bindings@1.0.0", rust_version="1.87")
    publish("portable@1.0.1", {"bindings": {"version": "^1", "target": 'cfg(target_os = "wasi")'}}, code=calling([]))
    publish("elder@1.0.1", {"family": "1.0.1"})
    publish("sibling@1.0.1", {"family": "1.0.1"})
    publish("patron@1.0.1", {"forked": "^1.1.0"})
    publish("changed@2.0.0", code="pub fn renamed() {}")
    for name in ("renamed", "pulled", "modern", "featured", "elder", "patron", "changed", "unused", "native"):
        manager.advise(name, name, "1.0.1")
    manager.advise("portable", "portable", "1.0.1")
    manager.advise("twin", "twin", "0.8.1")


def left(manager, name):
    [found] = [finding for finding in manager.result["remaining"] if finding["package"] == name]
    return found["reason"], found["detail"]


def test_each_requirement_is_edited_where_it_is_written_and_in_its_own_form(workspace):
    assert workspace.text("Cargo.toml") == ROOT.replace("'=1.0.0'", "'=1.0.1'")
    assert workspace.text("crates/api/Cargo.toml") == API.replace('"0.7"', '"0.8.1"').replace('"~1.0"', '"~1.1.0"')


def test_two_versions_of_a_crate_become_one(workspace):
    changes = {change for change in workspace.result.changes if change[0] == "twin"}
    assert changes == {("twin", "0.7.0", "0.8.1", "major"), ("twin", "0.8.0", "0.8.1", "lock")}


def test_a_yanked_release_is_never_taken_and_one_that_is_locked_stays(workspace):
    assert ("pulled", "1.0.0", "1.1.0", "lock") in workspace.result.changes
    assert 'name = "idle"\nversion = "1.0.0"' in workspace.text("Cargo.lock")
    assert any("yanked: idle@1.0.0" in warning for warning in workspace.result["warnings"])


def test_rust_version_holds_for_a_fix_and_for_what_a_feature_brings_in(workspace):
    assert left(workspace, "modern")[0] == "engines"
    assert ("speed", None, "1.0.0", "follows") in workspace.result.changes
    assert "absent" not in workspace.text("Cargo.lock")


def test_a_crate_for_webassembly_alone_may_need_a_later_rust_and_is_not_exercised(workspace):
    [change] = [change for change in workspace.result["changes"] if change["package"] == "bindings"]
    assert (change["to"], change["exercised"]) == ("1.0.0", False)


def test_a_family_that_asks_for_exact_versions_moves_together(workspace):
    moved = {(name, new) for name, _, new, _ in workspace.result.changes}
    assert {(name, "1.0.1") for name in ("elder", "sibling", "family")} <= moved


def test_the_projects_patch_is_not_bypassed(workspace):
    assert "[patch] of forked would no longer be used" in left(workspace, "patron")[1]


def test_a_major_that_does_not_compile_is_held_back_with_the_compilers_words(workspace):
    reason, detail = left(workspace, "changed")
    assert (reason, "cannot find function `check`" in detail) == ("breaks-tests", True)


def test_a_major_behind_a_feature_that_the_tests_leave_off_is_only_offered(workspace):
    reason, detail = left(workspace, "unused")
    assert (reason, "uses are not checked in Rust projects" in detail) == ("not-exercised", True)


def test_tests_and_examples_count_one_by_one(workspace):
    [evidence] = workspace.result["evidence"]
    assert (evidence["tests"], evidence["flaky"]) == ({"passed": 5, "failed_before": 1, "skipped": 1}, [])


def test_a_change_links_to_its_release_notes(workspace):
    assert "https://github.com/team/renamed/releases" in workspace.result.out


@pytest.fixture
def cargo(open_manager):
    manager = open_manager("cargo")
    manager.publish("leaf@1.0.0")
    manager.advise("A", "leaf", "1.0.1")
    return manager


@pytest.mark.parametrize(("version", "rust"), [(1, "1.40"), (2, "1.52"), (3, "1.77")])
def test_a_lockfile_keeps_its_version_and_its_line_ends(cargo, version, rust):
    """Cargo writes the version that suits `rust-version`, and its newest where there is none."""
    plain = manifest("app", {"leaf": "1"}).replace("2021", "2018")
    old = {"Cargo.toml": plain.replace("edition", f'rust-version = "{rust}"\nedition'), "src/lib.rs": calling(["leaf"])}
    cargo.lock(old)
    before = cargo.text("Cargo.lock", "main")
    assert ("[metadata]" in before, "version = 3" in before) == (version == 1, version == 3)
    cargo.publish("fresh@1.0.0")
    cargo.publish("leaf@1.0.1", {"fresh": "^1"})
    cargo.call("cargo", "update")
    expected = (cargo.world.repo / "Cargo.lock").read_text()
    cargo.world.commit({"Cargo.toml": plain, "Cargo.lock": before.replace("\n", "\r\n")})
    assert cargo.world.fix()["proof"] == "tested"
    assert cargo.text("Cargo.lock") == expected.replace("\n", "\r\n")


def test_engines_ignore_raises_rust_version(cargo):
    cargo.project({"leaf": "^1.0.0"}, more='rust-version = "1.70"')
    cargo.publish("leaf@1.0.1", rust_version="1.74")
    assert cargo.world.fix("--engines", "ignore").changes == {LEAF}
    assert cargo.text("Cargo.toml") == cargo.text("Cargo.toml", "main").replace("1.70", "1.74")


def test_a_lockfile_that_is_behind_its_manifest_is_mended_first(cargo):
    cargo.publish("late@1.0.0")
    cargo.project({"leaf": "^1.0.0"})
    cargo.world.commit({"Cargo.toml": manifest("app", {"leaf": "1", "other": {"package": "late", "version": "1"}})})
    cargo.publish("leaf@1.0.1")
    result = cargo.world.fix()
    assert (result["proof"], result.changes) == ("tested", {LEAF, ("late", None, "1.0.0", "mend")})


def test_a_private_registry_gets_its_token_and_a_build_script_does_not(cargo, server):
    token = "a-token-of-the-registry"
    script = f"""fn main() {{
        assert!(std::env::vars().all(|(_, value)| !value.contains("{token}")));
        let home = std::env::var("CARGO_HOME").unwrap();
        assert!(!std::fs::read_to_string(home.clone() + "/config.toml").unwrap().contains("{token}"));
        assert!(std::fs::read(home + "/credentials.toml").is_err());
        assert!(std::fs::read("{cargo.home}/credentials.toml").is_err());
    }}"""
    with closing(Crates()) as private:
        private.token = token
        private.publish("inner@1.0.0")
        registry = f'[registries.firm]\nindex = "{private.index}"\ncredential-provider = "cargo:token"\n'
        (cargo.home / "config.toml").write_text(cargo.settings + registry)
        (cargo.home / "credentials.toml").write_text(f'[registries.firm]\ntoken = "Bearer {token}"\n')
        cargo.project({"inner": {"version": "1", "registry": "firm"}, "leaf": "^1.0.0"})
        # The repository's own mirror is not the user's.
        mirror = f'[source.crates-io]\nreplace-with = "theirs"\n[source.theirs]\nregistry = "sparse+{server.url}/"\n'
        cargo.world.commit({"build.rs": script, ".cargo/config.toml": mirror})
        private.publish("inner@1.0.1")
        cargo.publish("leaf@1.0.1")
        cargo.advise("B", "inner", "1.0.1")
        logins = set()
        cargo.server.refuses = lambda path, login: logins.add(login)
        result = cargo.world.fix()
        assert (result["proof"], result.changes) == ("tested", {LEAF, ("inner", *LEAF[1:])}), result.out
        assert (logins, server.requests, token in result.out + result.err) == ({None}, [], False)

        (cargo.home / "config.toml").write_text(cargo.settings)
        private.requests.clear()
        result = cargo.world.fix("--dry-run")
        assert (result.code, private.requests) == (3, [])
        assert f"--registry-host 127.0.0.1:{private.port}" in result.out + result.err


def test_an_archive_that_is_not_the_locked_one_proves_nothing(cargo):
    cargo.project({"leaf": "^1.0.0"})
    cargo.publish("leaf@1.0.1")
    cargo.server.files["/dl/leaf/1.0.1/download"] = cargo.server.files["/dl/leaf/1.0.0/download"]
    result = cargo.world.fix()
    assert (result["fixed"], result["branch"]) == ([], None)
    assert "does not have the checksum that is locked" in result["remaining"][0]["detail"]


def test_a_git_dependency_comes_from_a_listed_forge_and_keeps_its_commit(cargo, server, monkeypatch):
    library = cargo.world.neighbour("library")
    library.commit({"Cargo.toml": manifest("library", {"leaf": "1"}), "src/lib.rs": calling(["leaf"])})
    library.git("branch", "fix/it")
    library.git("update-server-info")
    shutil.copytree(library.repo / ".git", local := cargo.world.root / "library.git")
    for path in filter(lambda path: path.is_file(), local.rglob("*")):
        server.files[f"/team/library.git/{path.relative_to(local)}"] = path.read_bytes()
    server.files["/team/library.git/info/refs?service=git-upload-pack"] = server.files["/team/library.git/info/refs"]
    cargo.project({"library": {"git": local.as_uri(), "branch": "fix/it"}})
    texts = {name: cargo.text(name, "main") for name in ("Cargo.toml", "Cargo.lock")}
    texts["Cargo.lock"] = texts["Cargo.lock"].replace("version = 4", "version = 3").replace("%2F", "/")
    remote = f"{server.url}/team/library.git"
    cargo.world.commit({name: text.replace(local.as_uri(), remote) for name, text in texts.items()})
    cargo.publish("leaf@1.0.1")
    monkeypatch.setenv("CODEGENIE_GIT_FORGES", server.url)
    result = cargo.world.fix()
    assert (result["proof"], result.changes) == ("tested", {LEAF}), result.out
    changed = re.findall(r"(?m)^\+(\w+) =", cargo.world.git("diff", "main", BRANCH))
    assert changed == ["version", "checksum"]


def test_what_a_fix_needs_takes_its_family_along_and_wide_ranges_keep_their_versions(cargo):
    for spec in ("core_part@1.0.0", "system@0.5.0", "system@0.6.0"):
        cargo.publish(spec)
    cargo.publish("facade@1.0.0", {"core_part": "1.0.0"})
    cargo.publish("wide@1.0.0", {"system": ">=0.5, <0.7"})
    cargo.publish("early@1.0.0", {"system": "^0.5"})
    cargo.publish("top@1.0.0", {"wide": "^1"})
    cargo.project(dict.fromkeys(("top", "facade", "early"), "^1.0.0"), held={"system": "^0.6"})
    assert cargo.text("Cargo.lock", "main").count('"system 0.6.0"') == 2
    for version in ("1.1.0", "1.2.0"):
        cargo.publish(f"core_part@{version}")
        cargo.publish(f"facade@{version}", {"core_part": version})
    cargo.publish("top@1.0.1", {"wide": "^1", "core_part": "^1.1"})
    cargo.advise("B", "top", "1.0.1")
    followers = {(name, "1.0.0", "1.1.0", "follows") for name in ("core_part", "facade")}
    assert cargo.world.fix().changes == {("top", *LEAF[1:]), *followers}
    assert cargo.text("Cargo.lock").count('"system 0.6.0"') == 2


def test_a_major_that_breaks_code_behind_a_feature_is_held_back_though_the_tests_pass(cargo):
    cargo.publish("leaf@1.0.1")
    cargo.publish("leaf@0.9.0", code="pub fn check() {}\npub fn extra() {}")
    source = calling(["leaf"]) + '#[cfg(feature = "more")]\npub fn more() { leaf::extra() }\n'
    cargo.project({"leaf": "0.9"}, more="[features]\nmore = []", files={"src/lib.rs": source})
    [finding] = cargo.world.fix()["remaining"]
    assert (finding["reason"], "cargo check --workspace --all-features" in finding["detail"]) == ("breaks-tests", True)


def test_vendored_copies_become_what_cargo_vendor_writes_unless_one_was_edited(cargo):
    cargo.publish("patched@1.0.0")
    cargo.publish("twin@0.7.0", files={"old.txt": "", ".gitignore": "*"})
    cargo.project({"leaf": "^1.0.0", "patched": "^1.0.0", "twin": "0.7"})
    settings = cargo.call("cargo", "vendor", "--respect-source-config", "copies")
    sums = json.loads((cargo.world.repo / (name := "copies/patched/.cargo-checksum.json")).read_text())
    edited = {
        ".cargo/config.toml": settings,
        name: sums | {"files": {}},
        "copies/patched/src/lib.rs": "pub fn check() {}",
    }
    cargo.world.commit(edited)
    cargo.publish("twin@0.8.0")
    cargo.publish("leaf@1.0.1", {"twin": "^0.8"}, files={"new/é.txt": "text", ".gitattributes": ""})
    cargo.publish("patched@1.0.1")
    cargo.advise("B", "patched", "1.0.1")
    result = cargo.world.fix()
    assert (result["proof"], result.changes) == ("tested", {LEAF, ("twin", None, "0.8.0", "follows")}), result.out
    assert "copies/patched/src/lib.rs is not as `cargo vendor` writes it" in result["remaining"][0]["detail"]
    cargo.world.git("checkout", "--quiet", BRANCH)
    (cargo.world.repo / ".cargo/config.toml").unlink()
    cargo.call("cargo", "vendor", "--respect-source-config", "--locked", "copies")
    different = cargo.world.git("status", "--porcelain", "copies").splitlines()
    assert [line for line in different if "/patched/" not in line] == []


def test_a_pull_request_has_the_lockfile(cargo, monkeypatch):
    cargo.project({"leaf": "^1.0.0"})
    cargo.publish("leaf@1.0.1")
    with closing(GitHub(cargo.world.root / "github")) as forge:
        monkeypatch.setenv(VARIABLE, forge.token)
        (home := cargo.world.root / "home").mkdir(exist_ok=True)
        (home / "config.toml").write_text(forge.config())
        hosted = Hosted(forge, cargo.world)
        hosted.propose()
        assert "leaf" in hosted.shown(1)["body"]
        assert 'name = "leaf"\nversion = "1.0.1"' in cargo.text("Cargo.lock", hosted.tip(1))


@pytest.mark.parametrize(
    ("settings", "code", "message"),
    [
        ('[source.crates-io]\nreplace-with = "absent"\n', 2, "leads to no source"),
        ('[source.crates-io]\nreplace-with = "a"\n[source.a]\nregistry = "file:///index"\n', 3, "only sparse"),
        ("[source", 2, "is not valid TOML"),
    ],
)
def test_settings_that_cannot_be_used_are_named(cargo, settings, code, message):
    cargo.project({"leaf": "^1.0.0"})
    (cargo.home / "config.toml").write_text(settings)
    result = cargo.world.fix()
    assert (result.code, message in result.out + result.err) == (code, True)

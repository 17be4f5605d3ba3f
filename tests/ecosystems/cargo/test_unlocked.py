"""Projects with no Cargo.lock, held to what the real Cargo locks."""

import tomllib

import pytest

from tests.support.cargo import calling, manifest
from tests.support.world import BRANCH

pytestmark = pytest.mark.slow

ROOT = """[workspace]
members = ["api"]
exclude = ["aside", "forked"]
resolver = "3"

[workspace.dependencies]
plain = { version = "1", default-features = false, features = ["one"] }

[patch.crates-io]
forked = { path = "forked" }
"""
API = """rust-version = "1.70"

[dev-dependencies]
tool = "1"
"""


@pytest.fixture
def cargo(open_manager):
    return open_manager("cargo")


def optional(*names):
    return {name: {"version": "^1", "optional": True} for name in names}


def test_scan_checks_what_cargo_would_lock(cargo):
    leaves = ("one", "two", "usual", "weak", "inner", "idle", "tool", "forked", "modern", "pulled", "held", "shared")
    for name in (*leaves, "wide"):
        cargo.publish(f"{name}@1.0.0", optional("inner") if name == "weak" else None)
    for spec in ("held@1.1.0", "shared@1.1.0", "forked@1.1.0", "wide@2.0.0", "tool@1.1.0-rc.1"):
        cargo.publish(spec)
    features = {"default": ["usual"], "two": ["dep:two", "weak?/inner"]}
    cargo.publish("plain@1.0.0", optional("one", "two", "usual", "weak"), features=features)
    cargo.publish("plain@1.1.0")  # it lacks the features
    cargo.publish("modern@1.1.0", rust_version="1.80")
    cargo.publish("pulled@1.1.0", yanked=True)
    cargo.publish("holder@1.0.0", {"held": "1.0.0", "forked": "^1", "wide": ">=1"})
    cargo.publish("eager@1.0.0", {"shared": "^1"})
    cargo.publish("eager@1.1.0", {"shared": "^1.1"})
    needs = dict.fromkeys(("modern", "pulled", "held", "holder", "eager", "wide"), "1") | {"shared": "=1.0.0"}
    needs |= {"plain": {"workspace": True, "features": ["two"], "optional": True}, "aside": {"path": "../aside"}}
    files = {"Cargo.toml": ROOT, "api/Cargo.toml": manifest("api", needs, API)}
    files |= {
        "aside/Cargo.toml": manifest("aside", optional("idle")),
        "forked/Cargo.toml": manifest("forked", {}, version="1.0.0"),
    }
    cargo.world.commit(files | {f"{folder}/src/lib.rs": "" for folder in ("api", "aside", "forked")})
    for name in (*leaves, "wide", "plain", "holder", "eager"):
        cargo.advise(name, name)
    result = cargo.world.scan(online=True)
    cargo.server.requests.clear()
    assert (cargo.world.scan(online=True)["findings"], cargo.server.requests) == (result["findings"], [])
    assert "cargo generate-lockfile" in cargo.world.scan()["unchecked"][0]["reason"]
    cargo.call("cargo", "generate-lockfile")
    locked = tomllib.loads((cargo.world.repo / "Cargo.lock").read_text())["package"]
    found = [finding for finding in result["findings"] if finding["file"] == "Cargo.toml"]
    assert {(f["package"], f["version"]) for f in found} == {(e["name"], e["version"]) for e in locked if "source" in e}
    assert [finding["package"] for finding in found if finding["dev"]] == ["tool"]
    assert [entry["package"] for entry in result["unchecked"]] == ["forked"]


def test_what_cannot_be_resolved_is_not_checked_and_no_other_registry_is_asked_about_it(cargo):
    cargo.publish("leaf@1.0.0")
    cargo.advise("A", "leaf", "1.0.1")
    needs = {"leaf": "1", "absent": "1", "secret": {"version": "1", "registry": "firm"}, "heir": {"workspace": True}}
    needs |= {"remote": {"git": "https://forge.example/remote"}, "outer": {"path": "../outer"}}
    cargo.world.commit({"Cargo.toml": manifest("app", needs)})
    result = cargo.world.scan(online=True)
    assert {entry["package"] for entry in result["unchecked"]} == needs.keys() - {"leaf"}
    assert {path.rpartition("/")[2] for path in cargo.server.requests} == {"config.json", "leaf", "absent"}
    assert cargo.world.fix().reasons == {"A": "not-supported"}
    (cargo.home / "config.toml").write_text(cargo.settings.replace("sparse+", ""))
    result = cargo.world.scan(online=True)
    assert (result.code, result["findings"], "only sparse" in result["unchecked"][0]["reason"]) == (1, [], True)


def test_todays_releases_do_not_clear_a_project_that_is_built_from_older_copies(cargo):
    cargo.publish("leaf@1.0.1")
    cargo.advise("A", "leaf", "1.0.1")
    files = {"vendor/leaf/Cargo.toml": manifest("leaf", {}, version="1.0.0"), "vendor/leaf/.cargo-checksum.json": "{}"}
    files[".cargo/config.toml"] = '[source.crates-io]\nreplace-with = "own"\n[source.own]\ndirectory = "vendor"\n'
    cargo.world.commit(files | {"Cargo.toml": manifest("app", {"leaf": "1"})})
    result = cargo.world.scan(online=True)
    assert (result.code, ["built from copies" in entry["reason"] for entry in result["unchecked"]]) == (1, [True])


def test_fix_raises_requirements_and_adds_no_lockfile_though_todays_releases_fail(cargo):
    for spec in ("leaf@0.1.0", "inner@1.0.0", "drifting@1.0.0"):
        cargo.publish(spec)
    cargo.publish("parent@1.0.0", {"inner": "^1"})
    needs = {"leaf": "0.1", "parent": "1", "drifting": "1"}
    cargo.world.commit({"Cargo.toml": manifest("app", needs, "[lib]\ndoctest = false"), "src/lib.rs": calling(needs)})
    cargo.world.commit({"fuzz/Cargo.toml": manifest("fuzz", {"app": {"path": ".."}}, "[workspace]")})
    cargo.publish("drifting@1.0.1", rust_version="1.999")
    cargo.publish("drifting@1.1.0", broken=True, date="2999-01-01T00:00:00Z")
    for spec in ("leaf@0.2.0", "inner@2.0.0"):
        cargo.publish(spec)
    cargo.publish("parent@2.0.0", {"inner": "^2"})
    cargo.advise("A", "leaf", "0.2.0")
    cargo.advise("B", "inner", "2.0.0")
    result = cargo.world.fix()
    assert (result["proof"], [finding["file"] for finding in result["fixed"]]) == ("tested", ["Cargo.toml"] * 2)
    assert {(each["file"], each["reason"]) for each in result["remaining"]} == {("fuzz/Cargo.toml", "not-supported")}
    assert any("fails with today's releases" in warning for warning in result["warnings"])
    assert cargo.world.git("diff", "--name-only", "main", BRANCH) == "Cargo.toml"
    assert 'leaf = "0.2.0"\nparent = "2.0.0"\ndrifting = "1"\n' in cargo.text("Cargo.toml")

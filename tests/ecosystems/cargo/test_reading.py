"""What `scan`, `fleet find`, `gather` and `doctor` make of a Cargo project. None of them starts Cargo."""

import json
import sqlite3
from contextlib import closing

import pytest

from codegenie.advisories.index import index_path
from codegenie.ecosystems.discover import discover
from codegenie.gather.probes.repository import manifests, tests, toolchain, workspaces
from tests.support import osv
from tests.support.cargo import manifest
from tests.support.estate import Estate
from tests.support.gathering import gather
from tests.support.samples import CARGO_SOURCE, SAMPLES, Memory
from tests.support.world import run


def lock(*entries):
    """Each is a name, a version, a source and the references to its dependencies."""
    return "version = 4\n" + "".join(
        f'\n[[package]]\nname = "{name}"\nversion = "{version}"\n'
        + (f'source = "{source}"\n' if source else "")
        + f"dependencies = {json.dumps(needs)}\n"
        for name, version, source, *needs in entries
    )


def crate(name, version="1.0.0", *needs):
    return name, version, CARGO_SOURCE, *needs


def read(files):
    [inventory], unchecked = discover(Memory(files), [])
    scopes = {str(pin): bool(inventory.locations([pin]) & inventory.production) for pin in inventory.copies}
    return inventory, scopes, {entry.package or entry.file: entry.reason for entry in unchecked}


WORKSPACE = {
    "Cargo.toml": """[workspace]
members = ["crates/*"]
exclude = ["crates/apart"]
package = { version = "0.3.0", rust-version = "1.70" }

[workspace.dependencies]
old = { package = "twig", version = "0.7" }
""",
    "crates/api/Cargo.toml": """[package]
name = "api"
version.workspace = true
rust-version.workspace = true

[dependencies]
extra = { version = "1", optional = true }
util = { path = "../../util" }

[dev-dependencies]
old.workspace = true

[target.'cfg(windows)'.dependencies.twig]
version = "0.8"

[target.'cfg(unix)'.dev-dependencies]
tool = "1"

[build-dependencies]
builder = "1"
""",
    "crates/apart/Cargo.toml": manifest("apart", {"leaf": "1"}),
    "util/Cargo.toml": manifest("util", {}) + '[dev-dependencies]\nleaf = "1"\n',
    "Cargo.lock": lock(
        ("api", "0.3.0", "", "builder", "extra", "tool", "twig 0.7.1", "twig 0.8.0", "util"),
        ("util", "0.1.0", "", "leaf"),
        *map(crate, ("builder", "extra", "leaf")),
        crate("tool", "1.0.0", "leaf"),
        crate("twig", "0.7.1"),
        crate("twig", "0.8.0"),
    ),
}


def test_a_workspace_with_inherited_renamed_optional_and_target_specific_dependencies():
    inventory, scopes, unchecked = read(WORKSPACE)
    assert {pin for pin in scopes if scopes[pin]} == {"builder@1.0.0", "extra@1.0.0", "twig@0.8.0"}
    assert {pin for pin in scopes if not scopes[pin]} == {"leaf@1.0.0", "tool@1.0.0", "twig@0.7.1"}
    assert inventory.edges_in["twig@0.7.1"][0].where == ("Cargo.toml", "workspace", "dependencies", "old", "version")
    assert inventory.packages["crates/api"].engines == ">=1.70"
    assert list(unchecked) == ["crates/apart/Cargo.toml"]
    assert "cargo generate-lockfile" in unchecked["crates/apart/Cargo.toml"]


def test_a_lockfile_alone_has_everything_in_production_and_cannot_be_fixed():
    inventory, scopes, unchecked = read({"Cargo.lock": WORKSPACE["Cargo.lock"]})
    assert (len(scopes), all(scopes.values()), unchecked) == (6, True, {})
    assert "no Cargo.toml" in inventory.unsupported


def test_what_comes_from_git_or_a_patch_is_not_checked_but_what_it_needs_is():
    needs = {"forked": "1", "remote": {"git": "https://forge.example/remote"}}
    files = {
        "Cargo.toml": manifest("app", needs) + '[patch.crates-io]\nforked = { path = "forked" }\n',
        "forked/Cargo.toml": manifest("forked", {"leaf": "1"}, version="1.0.0") + '[dev-dependencies]\ntool = "1"\n',
        "Cargo.lock": lock(
            ("app", "0.1.0", "", "forked", "remote"),
            ("forked", "1.0.0", "", "leaf"),
            ("remote", "1.0.0", f"git+https://forge.example/remote#{'a' * 40}", "twig"),
            *map(crate, ("leaf", "twig")),
        )
        + f'[[patch.unused]]\nname = "spare"\nversion = "1.0.0"\nsource = "{CARGO_SOURCE}"\n',
    }
    _, scopes, unchecked = read(files)
    assert scopes == {"leaf@1.0.0": True, "twig@1.0.0": True}
    assert unchecked == {
        "forked": "1.0.0 is patched with a copy from a folder, not from a registry",
        "remote": "1.0.0 comes from git, not from a registry",
    }
    del files["forked/Cargo.toml"]
    assert read(files)[2] == unchecked


def test_a_replaced_crate_gives_way_to_its_replacement():
    entries = [("app", "0.1.0", "", f"leaf 1.0.0 ({CARGO_SOURCE})"), ("leaf", "1.0.0", ""), crate("leaf")]
    files = {
        "Cargo.toml": manifest("app", {"leaf": "1"}) + '[replace]\n"leaf:1.0.0" = { path = "own" }\n',
        "own/Cargo.toml": manifest("leaf", {}, version="1.0.0"),
        "Cargo.lock": lock(*entries) + 'replace = "leaf 1.0.0"\n',
    }
    _, scopes, unchecked = read(files)
    assert (scopes, list(unchecked)) == ({}, ["leaf"])
    assert "patched" in unchecked["leaf"]


@pytest.mark.parametrize(("old", "new", "named"), [('top = "1"', 'top = "2"', "top"), ('"app"', '"other"', "other")])
def test_a_lockfile_that_is_behind_its_manifest_is_not_taken_for_checked(old, new, named):
    files = SAMPLES["cargo-4"]
    assert "cargo update -w" in read(files | {"Cargo.toml": files["Cargo.toml"].replace(old, new)})[2][named]


def test_vendored_copies_are_no_projects_of_their_own():
    files = SAMPLES["cargo-4"] | {f"vendor/top/{name}": text for name, text in SAMPLES["cargo-1"].items()}
    files |= {"vendor/top/.cargo-checksum.json": "{}", ".cargo/config.toml": '[source.own]\ndirectory = "vendor"\n'}
    inventory, _, unchecked = read(files)
    assert (inventory.file, unchecked) == ("Cargo.lock", {})
    assert "not in a committed folder" in inventory.unsupported
    files[".cargo/config.toml"] += '[source.crates-io]\nreplace-with = "own"\n'
    assert read(files)[0].unsupported == ""
    files["Cargo.lock"] = files["Cargo.lock"].replace(CARGO_SOURCE, "sparse+https://registry.example/")
    assert "from git or another registry" in read(files)[0].unsupported


def test_a_marked_folder_that_no_project_answers_for_is_read():
    files = SAMPLES["cargo-4"] | {f"tools/lint/{name}": text for name, text in SAMPLES["cargo-1"].items()}
    files |= {"tools/lint/.cargo-checksum.json": "{}", "top/.cargo-checksum.json": "{}", "top/Gemfile": ""}
    inventories, unchecked = discover(Memory(files), [])
    assert [each.file for each in inventories] == ["Cargo.lock", "tools/lint/Cargo.lock"]
    assert [each.file for each in unchecked] == ["top/Gemfile"]


@pytest.fixture
def advised(world):
    world.write(SAMPLES["cargo-4"])
    for number, (name, extras) in enumerate(
        [
            ("leaf", {"informational": "unmaintained"}),
            ("leaf", {"informational": "notice"}),
            ("leaf", {"informational": "unsound"}),
            ("tool", {"informational": None, "categories": ["malicious"]}),
        ]
    ):
        [affected] = osv.record("", name, ecosystem="crates.io", introduced="0.0.0-0")["affected"]
        affected["database_specific"] = extras
        world.advise(f"RUSTSEC-2020-000{number}", name, affected=[affected], severity=None)
    return world


def test_notices_are_warnings_while_unsoundness_and_malware_are_findings(advised):
    result = advised.scan()
    found = [(f["id"][-1], f["path"], f["malware"]) for f in result["findings"]]
    assert found == [("2", ["app", "top@1.10.0", "leaf@1.0.0"], False), ("3", ["app", "tool@2.0.0"], True)]
    [warning] = result["warnings"]
    assert "leaf@1.0.0 (notice, RUSTSEC-2020-0001)" in warning
    assert "leaf@1.0.0 (unmaintained, RUSTSEC-2020-0000)" in warning
    for number in "23":
        (advised.advisories / f"RUSTSEC-2020-000{number}.json").unlink()
    assert advised.scan().code == 0
    advised.advise("GHSA-1", "leaf", ecosystem="crates.io", aliases=["RUSTSEC-2020-0000"])
    assert advised.scan().found == {("leaf", "1.0.0", "GHSA-1")}


def test_an_index_without_the_kinds_of_records_keeps_notices_as_findings_until_it_is_imported_again(advised):
    def scan():
        return run("scan", advised.repo, "--offline", "--format=json")

    run("advisories", "import", advised.advisories)
    with closing(sqlite3.connect(index_path())) as index, index:
        first_seven = "json_remove(CAST(body AS TEXT), '$[9]', '$[8]', '$[7]')"
        index.execute(f"UPDATE advisory SET body = CAST({first_seven} AS BLOB)")
    result = scan()
    assert (len(result.found), "unmaintained counts as a finding" in " ".join(result["warnings"])) == (4, True)
    run("advisories", "import", advised.advisories)
    assert len(scan().found) == 2


def test_the_standard_formats_have_purls_and_lines(advised):
    assert "pkg:cargo/leaf@1.0.0" in {each["purl"] for each in advised.scan(format="cyclonedx")["components"]}
    assert "pkg:cargo/leaf@1.0.0" in advised.scan(format="openvex").out
    place = advised.scan(format="sarif")["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert SAMPLES["cargo-4"]["Cargo.lock"].split("\n")[place["region"]["startLine"] - 1] == 'name = "leaf"'


def test_fleet_find_takes_a_crate_as_people_write_it(advised, registry):
    advised.commit({name: text.replace("top", "tree_top") for name, text in SAMPLES["cargo-4"].items()})
    estate = Estate(advised, registry)
    estate.arguments(advised)
    assert run("fleet", "scan", estate.list, "--offline").code == 0
    asked = {
        "tree-top": 1,
        "pkg:cargo/tree_top@1.10.0": 1,
        "tree_top@1.2.0": 0,
        "tree_top ^1.2": 1,
        "tree_top >=1.2, <1.10": 0,
        "tree_top v1.10.0": 1,
        "RUSTSEC-2020-0002": 1,
        "RUSTSEC-2020-0000": 1,
    }
    assert {query: run("fleet", "find", query, "--advisories", advised.advisories).code for query in asked} == asked


def test_gather_reports_manifests_workspaces_the_toolchain_and_tests(world):
    source = "#[test]\nfn one() {}\n#[tokio::test]\nasync fn two() {}\n"
    world.commit(WORKSPACE | {"rust-toolchain.toml": '[toolchain]\nchannel = "1.80.1"\n', "util/src/lib.rs": source})
    done = gather(world.repo, manifests.PROBE, workspaces.PROBE, toolchain.PROBE, tests.PROBE)
    [api] = [row for row in done.rows("manifests") if row.get("name") == "api"]
    assert {"name": "twig", "spec": "0.8", "kind": "prod", "line": 13} in api["requires"]
    assert done.rows("workspaces", "folder") == [("crates/api",)]
    assert set(done.rows("toolchain", "name", "version")) == {("rust", "1.80.1"), ("rust", ">=1.70"), ("cargo", None)}
    assert done.rows("tests", "file", "cases") == [("util/src/lib.rs", 2)]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cargo test --locked --target=aarch64-unknown-linux-gnu", "cargo test --locked"),
        ("cargo nextest run --profile ci --features 'a b' --workspace", "cargo test --features 'a b' --workspace"),
        ("cargo llvm-cov --lcov", "cargo test --workspace"),
    ],
)
def test_the_test_command_comes_from_ci_and_the_toolchain_from_rustups_file(world, command, expected):
    steps = [{"run": text} for text in ("rustup update", "cargo update", "cargo clippy", "cargo build", command)]
    workflow = {"on": "push", "jobs": {"test": {"runs-on": "ubuntu-latest", "steps": steps}}}
    world.commit(SAMPLES["cargo-4"] | {".github/workflows/ci.yml": workflow, "rust-toolchain": "1.75.0\n"})
    [project] = run("doctor", world.repo, "--format=json")["projects"]
    environment = project["environment"]
    assert (project["test_command"], environment["runtime"]["version"]) == (expected, "1.75")
    assert not environment.get("steps")


@pytest.mark.parametrize(
    "step",
    [
        {"uses": "dtolnay/rust-toolchain@1.70.0"},
        {"uses": "dtolnay/rust-toolchain@master", "with": {"toolchain": "${{ matrix.rust }}"}},
        {"uses": "actions-rust-lang/setup-rust-toolchain@v1", "with": {"toolchain": "1.70"}},
    ],
)
def test_a_toolchain_action_names_the_version(world, step):
    job = {"strategy": {"matrix": {"rust": ["stable", "1.70"]}}, "steps": [step, {"run": "cargo test"}]}
    world.commit(SAMPLES["cargo-4"] | {".github/workflows/ci.yml": {"on": "push", "jobs": {"test": job}}})
    [project] = run("doctor", world.repo, "--format=json")["projects"]
    assert project["environment"]["runtime"]["version"] == "1.70"

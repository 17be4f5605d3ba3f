"""yarn and pnpm projects, with no real manager."""

import io
import json
import tarfile
from types import SimpleNamespace

import pytest

from codegenie.config import SandboxSettings
from codegenie.ecosystems.discover import discover
from codegenie.ecosystems.javascript import tools
from codegenie.ecosystems.javascript.pnpm.project import has_hooks, preferred_releases
from codegenie.ecosystems.javascript.pnpm.reader import ParsedPnpm
from codegenie.ecosystems.javascript.pnpm.resolver import PnpmResolver
from codegenie.ecosystems.javascript.resolver import EdgeChoice
from codegenie.ecosystems.javascript.yarn.project import BerryRunner
from codegenie.ecosystems.javascript.yarn.reader import ParsedYarn
from codegenie.ecosystems.javascript.yarn.resolver import BerryResolver
from codegenie.ecosystems.model import Pin, Refused
from codegenie.repo import handoff
from codegenie.repo.repository import Repo
from codegenie.sandbox.grants import Grants
from codegenie.sandbox.job import Run
from codegenie.text import yamltext
from codegenie.text.textfile import TextFile
from tests.support.samples import PNPM_9, YARN_1, YARN_4, Memory
from tests.support.world import World


def memory(files):
    return Memory({name: json.dumps(text) if isinstance(text, dict) else text for name, text in files.items()})


def read(files):
    (inventory,), unchecked = discover(memory(files), [])
    return inventory, unchecked


@pytest.mark.parametrize("lock", [YARN_1, YARN_4])
def test_a_yarn_lock_that_lacks_whole_entries_is_unreadable(lock):
    entries = [entry for entry in lock.split("\n\n") if not entry.lstrip('\n"').startswith("leaf@")]
    _, (entry,) = read({"yarn.lock": "\n\n".join(entries)})
    assert entry.unreadable
    assert "needs leaf" in entry.reason


YARN_2 = """__metadata:
  version: 4
resolve@^1.0.0:
  version: 1.0.0
  resolution: "resolve@npm:1.0.0"
"resolve@patch:resolve@^1.0.0#builtin<compat/resolve>":
  version: 1.0.0
  resolution: "resolve@patch:resolve@npm%3A1.0.0#builtin<compat/resolve>::version=1.0.0&hash=3388aa"
"""


def berry_resolver(files, **release):
    resolver = object.__new__(BerryResolver)
    resolver.source = ParsedYarn(memory(files), "yarn.lock")
    resolver.registry = SimpleNamespace(lock_entry=lambda pin: release, known=lambda pin: release)
    return resolver


def test_yarn_2_locks_what_it_patches_without_a_protocol():
    files = {"yarn.lock": YARN_2, "package.json": {"dependencies": {"resolve": "^1.0.0"}}}
    inventory, unchecked = read(files)
    (edge,) = inventory.edges
    assert (edge.child, unchecked) == ("resolve@1.0.0", [])
    resolver = berry_resolver(files)
    draft = resolver.draft(resolver.source, [EdgeChoice(inventory.packages[""], edge, Pin("resolve", "1.0.1"))])
    assert draft["resolve@^1.0.0"]["version"] == "1.0.1"


@pytest.mark.parametrize(("lock", "written"), [(YARN_2, "^1.0.0"), (YARN_4, "npm:^1.0.0")])
def test_a_new_berry_entry_has_the_protocols_of_its_lockfile(lock, written):
    resolver = berry_resolver({"yarn.lock": lock}, dependencies={"leaf": "^1.0.0", "old": "npm:real@1"})
    assert resolver.entry(Pin("top", "2.0.0"))["dependencies"] == {"leaf": written, "old": "npm:real@1"}


def test_a_variable_that_berry_misses_is_named_with_the_flag_that_gives_it():
    runner = object.__new__(BerryRunner)
    runner.npmrc, runner.scripts = {}, {"": {}}
    runner.client = SimpleNamespace(grants=Grants.parse(SandboxSettings()), box=SimpleNamespace(isolated=True))
    (hint,) = runner.hints(Run(1, "Usage Error: Environment variable not found (TOKEN) in x", 0))
    assert "--env TOKEN=" in hint


PNPM_FOLDER = """lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      near: {specifier: 'file:./near', version: 'file:near'}
packages:
  leaf@1.0.0: {resolution: {integrity: sha512-aa==}}
  near@file:near: {resolution: {directory: near, type: directory}}
snapshots:
  leaf@1.0.0: {}
  near@file:near: {dependencies: {leaf: 1.0.0}}
"""
YARN_FOLDER = (
    'leaf@1.0.0:\n  version "1.0.0"\n"near@file:./near":\n  version "1.0.0"\n  dependencies:\n    leaf "1.0.0"\n'
)


@pytest.mark.parametrize("lock", [{"pnpm-lock.yaml": PNPM_FOLDER}, {"yarn.lock": YARN_FOLDER}])
def test_the_lockfile_answers_for_a_folder_that_it_installs(lock):
    root, near = {"dependencies": {"near": "file:./near"}}, {"dependencies": {"leaf": "1.0.0"}}
    inventory, unchecked = read(lock | {"package.json": root, "near/package.json": near})
    assert ([edge.spec for edge in inventory.edges_in["leaf@1.0.0"]], unchecked) == (["1.0.0"], [])


@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("leaf+1.0.0.patch", True),
        ("top++leaf+1.0.0.dev.patch", True),
        ("leaf+1.0.0+001+first.patch", True),
        ("leaf+0.9.0.patch", False),
        ("@scope+leaf+1.0.0.patch", False),
    ],
)
def test_a_version_that_patch_package_mends_is_held(name, held):
    inventory, _ = read({"web/yarn.lock": YARN_1, f"web/patches/{name}": ""})
    assert bool(inventory.packages["leaf@1.0.0"].frozen) == held


def test_a_runtime_that_pnpm_locks_is_not_said_to_come_from_git():
    lock = "lockfileVersion: '9.0'\npackages:\n  node@runtime:22.1.0: {resolution: {type: variations}}\n"
    _, (entry,) = read({"pnpm-lock.yaml": lock + "snapshots:\n  node@runtime:22.1.0: {}\n"})
    assert (entry.package, entry.reason[:9]) == ("node", "a runtime")


OWN_DOCUMENT = """lockfileVersion: '9.0'
importers:
  .:
    packageManagerDependencies:
      pnpm: {specifier: ^12, version: 12.1.0}
---
"""


@pytest.mark.parametrize(
    ("head", "settings", "release"),
    [
        ("", "packages: [libs/*]", "9.x"),
        ("", "onlyBuiltDependencies: [esbuild]", "10.x"),
        ("packageExtensionsChecksum: sha256-aa==\n", "packages: [libs/*]", "10.x"),
        (f"patchedDependencies:\n  leaf@1.0.0: {'a' * 64}\n", "packages: [libs/*]", ">=11"),
        (OWN_DOCUMENT, "packages: [libs/*]", "12.1.0"),
    ],
)
def test_the_pnpm_for_a_project_that_names_none_is_one_that_accepts_its_files(head, settings, release):
    files = memory({"pnpm-lock.yaml": head + PNPM_9, "pnpm-workspace.yaml": settings})
    assert preferred_releases(ParsedPnpm(files, "pnpm-lock.yaml"))[0] == release


@pytest.mark.parametrize(
    ("fields", "release"),
    [
        ({"engines": {"pnpm": ">=8"}}, "9.x"),
        ({"engines": {"pnpm": ">=10"}}, "10.x"),
        ({"engines": {"pnpm": ">=11"}}, ">=11"),
        ({"engines": {"pnpm": ">=8"}, "packageManager": "pnpm@9.1.0"}, "9.1.0"),
    ],
)
def test_an_open_range_for_pnpm_does_not_choose_the_newest_major(fields, release):
    files = memory({"pnpm-lock.yaml": PNPM_9, "package.json": fields})
    assert preferred_releases(ParsedPnpm(files, "pnpm-lock.yaml"))[0] == release


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def native_pnpm(build):
    wrapper = {"package.json": json.dumps({"optionalDependencies": {build: "12.0.0"}}), "pnpm": "stand-in"}
    return SimpleNamespace(
        archive=lambda pin: tarball(wrapper if pin.name == "pnpm" else {"pnpm": "native"}),
        matching=lambda name, spec: [SimpleNamespace(version=spec)],
    )


def test_a_native_pnpm_takes_the_place_of_its_stand_in(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(tools, "platform", SimpleNamespace(machine=lambda: "aarch64", libc_ver=lambda: ("", "")))
    tools._fetch(native_pnpm("@pnpm/exe.linux-arm64-musl"), Pin("pnpm", "12.0.0"), tmp_path)
    assert (tmp_path / "pnpm").read_text() == "native"
    with pytest.raises(Refused, match="for this machine"):
        tools._fetch(native_pnpm("@pnpm/exe.win32-x64"), Pin("pnpm", "12.0.0"), tmp_path / "other")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("overrides:\n  # why\n  x: 1.0.0\n", "overrides:\n  a>b: ^1.0.1\n  # why\n  x: 1.0.0\n"),
        ("overrides: null\nother: 1\n", "overrides:\n  a>b: ^1.0.1\nother: 1\n"),
    ],
)
def test_a_new_yaml_key_leaves_its_neighbours_whole(before, after):
    assert yamltext.with_value(TextFile("a.yaml", before), ("overrides", "a>b"), "^1.0.1") == after


def test_bun_lock_3_has_overrides_for_one_parent_or_range():
    lock = {
        "lockfileVersion": 3,
        "overrides": {"top": {"leaf": "2.0.0"}, "top@<2": "2.0.0"},
        "packages": {"top": ["top@2.0.0", "", {"dependencies": {"leaf": "^1"}}], "leaf": ["leaf@2.0.0", "", {}]},
    }
    inventory, unchecked = read({"bun.lock": lock, "package.json": {"dependencies": {"top": "1.0.0"}}})
    assert ([edge.spec for edge in inventory.edges], unchecked) == (["2.0.0", "2.0.0"], [])


@pytest.mark.parametrize(("listed", "hooked"), [("{}", False), ("{plugin: 1.0.0}", True)])
def test_only_configuration_packages_that_exist_count_as_hooks(listed, hooked):
    lock = OWN_DOCUMENT.replace("  .:\n", f"  .:\n    configDependencies: {listed}\n") + PNPM_9
    assert has_hooks(ParsedPnpm(memory({"pnpm-lock.yaml": lock}), "pnpm-lock.yaml")) == hooked


@pytest.mark.parametrize(
    ("version", "above", "added"), [("11.0.0", False, True), ("11.0.0", True, False), ("10.0.0", False, False)]
)
def test_a_pnpm_that_wants_overrides_in_its_own_file_may_be_given_one(tmp_path, version, above, added):
    if above:
        (tmp_path / "pnpm-workspace.yaml").touch()
    resolver = object.__new__(PnpmResolver)
    resolver.source = ParsedPnpm(memory({"web/pnpm-lock.yaml": PNPM_9, "web/package.json": {}}), "web/pnpm-lock.yaml")
    resolver.version, resolver.area = version, SimpleNamespace(checkout=tmp_path, place=str)
    assert ("web/pnpm-workspace.yaml" in resolver.original_files) == added
    assert resolver.original_files["web/package.json"] == b"{}"


def test_a_file_that_the_commit_lacks_is_handed_over(tmp_path):
    world = World(tmp_path)
    world.commit({"package.json": {}})
    handoff.to_patch(Repo.open(world.repo), {"pnpm-workspace.yaml": b"a: b\n"}, tmp_path / "patch", tmp_path)
    world.git("apply", tmp_path / "patch")
    assert (world.repo / "pnpm-workspace.yaml").read_text() == "a: b\n"

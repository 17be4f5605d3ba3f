"""Lockfiles that their managers reject, that name other hosts, or that must move together."""

import base64
import re
import shutil

import pytest

from tests.support.world import BRANCH

pytestmark = pytest.mark.slow

MANAGERS = ["npm", "yarn-1", "yarn-4", "pnpm-10", "bun-1"]
LEAF = ("leaf", "1.0.0", "1.0.1", "lock")


def with_fix(manager, needs=None, **options):
    manager.publish("leaf@1.0.0")
    manager.project({"leaf": "^1.0.0", **(needs or {})}, **options)
    manager.publish("leaf@1.0.1")
    manager.advise("A", "leaf", "1.0.1")


def edit(world, name, change):
    world.commit({name: change((world.repo / name).read_text())})


def subjects(world):
    return world.git("log", "--reverse", "--format=%s", f"main..{BRANCH}").splitlines()


@pytest.mark.parametrize("name", MANAGERS)
def test_a_lockfile_that_is_out_of_step_is_mended_in_a_first_commit(open_manager, name):
    manager = open_manager(name)
    for spec in ("idle@1.0.0", "added@1.0.0"):
        manager.publish(spec)
    with_fix(manager, {"idle": "^1.0.0"})
    manager.publish("idle@1.0.1")
    edit(manager.world, "package.json", lambda text: text.replace('"idle"', '"added": "^1.0.0",\n    "idle"'))
    result = manager.world.fix()
    assert result.changes == {LEAF, ("added", None, "1.0.0", "mend")}
    assert subjects(manager.world)[0] == f"Mend {manager.lockfile} so that it installs"
    assert "1.0.1" not in manager.text(manager.lockfile, f"{BRANCH}~")
    assert any("does not install as committed" in note for note in result["warnings"])
    assert (result.code, result["unchecked"]) == (0, [])
    manager.check_branch()


def test_a_peer_conflict_that_was_there_is_installed_as_locked(world, registry):
    for spec in ("host@2.0.0", "host@1.0.0", "leaf@1.0.0"):
        registry.publish(spec)
    registry.publish("plugin@1.0.0", peerDependencies={"host": "^1.0.0"})
    world.project({"host": "^2.0.0", "plugin": "^1.0.0", "leaf": "^1.0.0"}, lock=["--legacy-peer-deps"])
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result.code, result.changes, len(subjects(world))) == (0, {LEAF}, 1)
    assert any("`npm ci --legacy-peer-deps`" in note and "ERESOLVE" in note for note in result["warnings"])


def test_a_peer_that_npm_6_did_not_lock_is_not_added(world, registry):
    for spec in ("host@1.0.0", "leaf@1.0.0"):
        registry.publish(spec)
    registry.publish("plugin@1.0.0", peerDependencies={"host": "^1.0.0"})
    registry.publish("tool@1.0.0", {"plugin": "^1.0.0"})
    world.project({"leaf": "^1.0.0", "tool": "^1.0.0"}, lock=["--legacy-peer-deps", "--lockfile-version=1"])
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result["proof"], result.changes) == ("tested", {LEAF})
    assert set(world.on_branch("package-lock.json")["dependencies"]) == {"leaf", "plugin", "tool"}


def test_what_one_round_nests_in_a_lockfile_of_npm_6_stays_in_the_next(world, registry):
    for spec in ("helper@1.0.0", "caller@1.0.0", "tool@1.0.0", "leaf@1.0.0"):
        registry.publish(spec)
    world.project({"helper": "^1", "caller": "^1", "tool": "^1", "leaf": "1.0.0"}, lock=["--lockfile-version=1"])
    for spec in ("helper@2.0.0", "leaf@1.0.1"):
        registry.publish(spec)
    registry.publish("caller@2.0.0", {"helper": "^2.0.0"})
    registry.publish("tool@1.0.1", {"caller": "^2.0.0", "helper": "^2.0.0"})
    registry.publish("helper@2.1.0")
    for name in ("tool", "leaf"):
        world.advise(name, name, "1.0.1")
    result = world.fix()
    assert (result.code, result["remaining"]) == (0, [])
    assert set(world.on_branch("package-lock.json")["dependencies"]["tool"]["dependencies"]) == {"helper", "caller"}


@pytest.mark.parametrize("is_well_formed", [False, True])
def test_only_a_malformed_hash_is_written_again(world, registry, fixable, is_well_formed):
    fixable()
    good = world.on_branch("package-lock.json", "main")["packages"]["node_modules/leaf"]["integrity"]
    bad = base64.b64encode(bytes(64)).decode() if is_well_formed else base64.b64decode(good[7:]).hex()
    edit(world, "package-lock.json", lambda text: text.replace(good, f"sha512-{bad}"))
    result = world.fix()
    assert (result["proof"] == "tested") != is_well_formed
    assert any(subject.startswith("Mend") for subject in result["commits"]) != is_well_formed


@pytest.mark.parametrize("name", ["npm", "yarn-1", "pnpm-10", "bun-1"])
def test_another_mirrors_packages_come_from_the_users_registry(open_manager, name):
    manager = open_manager(name)
    manager.publish("idle@1.0.0")
    with_fix(manager, {"idle": "^1.0.0"}, files={".npmrc": "lockfile-include-tarball-url=true\n"})
    mirror = "https://mirror.invalid/npm"
    url = f"{mirror}/idle/download/idle-1.0.0.tgz"
    moved = {f"{manager.server.url}/idle/-/idle-1.0.0.tgz": url, manager.server.url: mirror}
    edit(manager.world, manager.lockfile, lambda text: re.sub("|".join(moved), lambda m: moved[m[0]], text))
    result = manager.world.fix()
    assert (result.code, result["proof"], result.changes) == (0, "tested", {LEAF})
    assert url in manager.text(manager.lockfile)
    assert name == "bun-1" or manager.server.url not in manager.text(manager.lockfile)


@pytest.mark.parametrize("name", ["npm", "yarn-1", "pnpm-10", "bun-1"])
def test_a_git_dependency_is_fetched_from_a_listed_forge_without_credentials(open_manager, server, monkeypatch, name):
    manager = open_manager(name)
    world, library = manager.world, manager.world.neighbour("library")
    library.commit({"package.json": {"name": "library", "version": "1.0.0"}, "index.js": ""})
    library.git("update-server-info")
    for path in filter(lambda path: path.is_file(), (library.repo / ".git").rglob("*")):
        server.files[f"/team/library.git/{path.relative_to(library.repo / '.git')}"] = path.read_bytes()
    server.files["/team/library.git/info/refs?service=git-upload-pack"] = server.files["/team/library.git/info/refs"]
    # Not every manager can lock it from a plain web server, and bun cannot from a local copy.
    shutil.copytree(library.repo / ".git", local := world.root / "library.git")
    commit = library.git("rev-parse", "HEAD")
    remote = f"{server.url}/team/library.git"
    locked_from = remote if name == "bun-1" else f"file://{local}"
    with_fix(manager, {"library": f"git+{locked_from}#{commit}"})
    for file in ("package.json", manager.lockfile) if locked_from != remote else ():
        edit(world, file, lambda text: text.replace(locked_from, remote))
    if name == "npm":
        assert (world.fix("--dry-run")["proof"], server.requests) == ("untested", [])
    monkeypatch.setenv("CODEGENIE_GIT_FORGES", server.url)
    world.git("config", "--global", "http.extraHeader", "Authorization: Bearer mine")
    logins = set()
    monkeypatch.setattr(server, "refuses", lambda path, login: logins.add(login))
    result = world.fix()
    assert (result["proof"], result.changes, logins) == ("tested", {LEAF}, {None}), result["blockers"]
    assert world.git("diff", "--name-only", "main", BRANCH) == manager.lockfile
    assert remote in manager.text(manager.lockfile)


@pytest.mark.parametrize("name", ["npm", "yarn-1", "pnpm-10"])
def test_a_failing_install_script_keeps_no_other_from_running(open_manager, name):
    manager = open_manager(name)
    manager.publish("binary@1.0.0", scripts={"install": "test -z $OFFLINE"})
    manager.publish("built@1.0.0", {"binary": "1.0.0"}, scripts={"postinstall": "touch done.js"})
    files = {"test.js": "require('built/done'); require('leaf')"}
    with_fix(manager, {"built": "1.0.0"}, files=files, pnpm={"onlyBuiltDependencies": ["binary", "built"]})
    [evidence] = manager.world.fix("--allow-untested", "--env", "OFFLINE=1")["evidence"]
    passed = [gate["gate"] for gate in evidence["gates"]]
    assert ("install scripts" in passed, "tests" in passed) == (False, True)


def test_the_flags_and_global_tools_of_the_projects_own_install_are_used(world, registry, fixable):
    registry.publish("runner@1.0.0", bin={"runner": "index.js"}, code="require(process.cwd() + '/test.js')")
    steps = [{"run": "npm install -g runner@1"}, {"run": "npm ci --legacy-peer-deps"}, {"run": "npm test"}]
    workflow = {"on": "push", "jobs": {"test": {"runs-on": "ubuntu-latest", "steps": steps}}}
    fixable(scripts={"test": "runner"}, files={".github/workflows/ci.yml": workflow})
    result = world.fix()
    assert not result["blockers"], result.err
    [evidence] = result["evidence"]
    assert (evidence["proof"], evidence["gates"][0]["command"][:6]) == ("tested", "npm ci")


def two_lockfiles(open_manager):
    yarn = open_manager("yarn-1")
    yarn.publish("leaf@1.0.0")
    yarn.project({"leaf": "1.0.0"})
    shutil.rmtree(yarn.world.repo / "node_modules")
    text = (yarn.world.repo / "yarn.lock").read_text()
    yarn.world.lock(".", ())
    yarn.world.commit({"yarn.lock": text})
    yarn.publish("leaf@1.0.1")
    yarn.advise("A", "leaf", "1.0.1")
    return yarn


def test_two_lockfiles_on_one_manifest_both_move(open_manager):
    yarn = two_lockfiles(open_manager)
    result = yarn.world.fix()
    assert (result.code, {finding["file"] for finding in result["fixed"]}) == (0, {"package-lock.json", "yarn.lock"})
    assert subjects(yarn.world) == ["Upgrade leaf from 1.0.0 to 1.0.1", "Bring yarn.lock in step"]
    yarn.check_branch()
    yarn.world.check_branch()


def test_a_change_that_fails_under_the_second_lockfile_is_left_out_of_both(open_manager):
    yarn = two_lockfiles(open_manager)
    is_yarn = "require('fs').existsSync('node_modules/.yarn-integrity')"
    yarn.world.commit({"test.js": f"if (require('leaf').version > '1.0.0' && {is_yarn}) throw new Error('no')"})
    result = yarn.world.fix()
    assert (result["branch"], result["fixed"], len(result["remaining"])) == (None, [], 2)
    assert any("yarn.lock fails with the changes to package.json" in note for note in result["warnings"])


def test_a_stale_lockfile_is_listed_and_blocks_nothing(open_manager):
    yarn = two_lockfiles(open_manager)
    edit(yarn.world, "yarn.lock", lambda text: text.replace("leaf@1.0.0", "leaf@^0.9.0"))
    result = yarn.world.fix()
    assert ([f["file"] for f in result["fixed"]], result.reasons) == (["package-lock.json"], {"A": "stale-lockfile"})
    yarn.world.check_branch()


def test_pnpm_members_with_their_own_lockfiles_are_each_fixed(open_manager):
    pnpm = open_manager("pnpm-10")
    for name in ("leaf", "inner"):
        pnpm.publish(f"{name}@1.0.0")
    pnpm.publish("parent@1.0.0", {"inner": "^1.0.0"})
    files = {".npmrc": "shared-workspace-lockfile=false\n", "pnpm-workspace.yaml": "packages:\n  - packages/*\n"}
    for name, needs in {"lib": {"leaf": "1.0.0"}, "web": {"lib": "workspace:*", "parent": "^1.0.0"}}.items():
        own = {"name": name, "private": True, "main": "test.js", "scripts": {"test": "node test.js"}}
        files[f"packages/{name}/package.json"] = own | {"dependencies": needs}
        files[f"packages/{name}/test.js"] = "".join(f"require('{need}');" for need in needs)
    pnpm.project({}, files=files, scripts={"test": "pnpm -r test"})
    for name in ("leaf", "inner"):
        pnpm.publish(f"{name}@1.0.1")
        pnpm.publish(f"{name}@1.1.0")
        pnpm.advise(name.upper(), name, "1.0.1")
    result = pnpm.world.fix()
    assert result.changes == {("leaf", "1.0.0", "1.0.1", "range"), ("inner", "1.0.0", "1.0.1", "lock")}
    assert (result.code, result["unchecked"]) == (0, [])
    pnpm.check_branch()


def test_links_within_the_repository_stay_and_their_targets_change(world, registry):
    registry.publish("leaf@1.0.0")
    world.project({"leaf": "1.0.0"}, folder="real")
    world.write({"app/test.js": "require('leaf')"})
    for name in ("package.json", "package-lock.json"):
        (world.repo / "app" / name).symlink_to(f"../real/{name}")
    world.commit()
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    assert (result.code, len(result["fixed"])) == (0, 2)
    assert world.git("diff", "--name-only", "main", BRANCH).split() == ["real/package-lock.json", "real/package.json"]
    assert world.on_branch("real/package.json")["dependencies"] == {"leaf": "1.0.1"}


@pytest.mark.in_memory
def test_fixtures_are_listed_and_only_a_suites_own_project_is_fixed(world, registry):
    registry.publish("leaf@1.0.0")
    fixtures = ["src/__fixtures__/a", "test/cases/b", "testdata", "spec"]
    world.write({"spec/read.js": "copy(join(__dirname, 'package-lock.json'))"})
    for folder in (*fixtures, "tests", "test/e2e", "fixtures/named"):
        world.project({"leaf": "^1.0.0"}, folder=folder)
    world.commit({".codegenie/config.toml": '[project."fixtures/named"]\n'})
    registry.publish("leaf@1.0.1")
    world.advise("A", "leaf", "1.0.1")
    result = world.fix()
    left = {(finding["file"], finding["reason"]) for finding in result["remaining"]}
    assert left == {(f"{folder}/package-lock.json", "test-fixture") for folder in fixtures}
    assert len(world.git("diff", "--name-only", "main", BRANCH).split()) == 3

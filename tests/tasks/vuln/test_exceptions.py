"""What `fix` does with a repository's exceptions and owners."""

import pytest

from codegenie.tasks.report import Owned
from codegenie.tasks.vuln import render
from codegenie.tasks.vuln.report import Report
from tests.support.world import BRANCH

FILE = ".codegenie/exceptions.yaml"


def exceptions(*entries):
    return "exceptions:\n" + "".join(f"  - {{reason: Frozen for the audit, {entry}}}\n" for entry in entries)


@pytest.fixture
def locked(world):
    """A project in `app`, with no registry to install it from."""
    manifest = {"dependencies": {"leaf": "1"}}
    lock = {"lockfileVersion": 3, "packages": {"": manifest, "node_modules/leaf": {"version": "1.0.0"}}}
    world.commit({"app/package.json": manifest, "app/package-lock.json": lock, "app/a.js": "require('leaf');"})
    world.advise("A", "leaf", "1.0.1")


def test_an_exception_declines_the_task_though_git_and_gather_pass_over_its_file(world, locked):
    entries = (
        "id: old, tasks: vuln-remediation, expires: 2020-01-01",
        "id: others, tasks: [distroless, vuln]",
        "id: freeze, tasks: vuln-remediation, expires: 2999-01-01",
    )
    config = '[gather]\nexclude = [".codegenie/"]'
    world.write({FILE: exceptions(*entries), ".gitignore": ".codegenie", ".codegenie/config.toml": config})
    patch = world.root / "fix.patch"
    patch.write_text("An earlier run's.")
    result = world.fix("--sandbox", "gvisor", "--patch", patch, imports=True)
    reason = "The exception freeze forbids vuln-remediation until 2999-01-01: Frozen for the audit."
    assert result["blockers"] == [{"file": FILE, "line": 4, "reason": reason}]
    assert (result.code, result["branch"], result.reasons, patch.read_text()) == (1, None, {"A": "exception"}, "")
    assert result["remaining"][0]["imported_at"] == [{"file": "app/a.js", "line": 1}]
    expired, unknown = result["warnings"]
    assert "old expired on 2020-01-01" in expired
    assert "names vuln, which is no task class" in unknown


def test_an_exception_at_the_top_holds_in_a_folder_below_and_in_a_sparse_checkout(world, locked):
    world.commit({FILE: exceptions("id: billing, tasks: vuln-remediation, paths: /app/")})
    world.git("sparse-checkout", "set", "app")
    world.repo /= "app"
    result = world.fix("--sandbox", "none")
    assert (result.code, result["branch"], result.reasons) == (1, None, {"A": "exception"})
    assert f"../{FILE}:2" in result["remaining"][0]["detail"]


def test_an_unreadable_exceptions_file_stops_the_run(world, locked):
    world.write({FILE: exceptions("id: a, task: vuln-remediation")})
    result = world.fix()
    assert result.code == 2
    assert f"{FILE}: the entry at line 2 is not valid" in result["error"]
    assert not world.git("branch", "--list", BRANCH)


@pytest.mark.slow
def test_what_exceptions_cover_stays_and_the_rest_is_fixed_with_its_owners_named(world, registry):
    for name in ("free", "held", "billed"):
        registry.publish(f"{name}@1.0.0")
    registry.publish("dragger@1.0.0", dependencies={"held": "^1.0.0"})
    entries = (
        "id: by-name, tasks: vuln-remediation, packages: held",
        "id: by-path, tasks: vuln-remediation, paths: billing/",
        "id: typo, tasks: vuln-remediation, packages: hled",
    )
    files = {
        FILE: exceptions(*entries),
        ".github/CODEOWNERS": "* @acme/all\n/package-lock.json @acme/locks dana@example.invalid\n",
        "billing/package.json": {"name": "billing", "version": "1.0.0", "dependencies": {"billed": "^1.0.0"}},
    }
    world.project({"free": "^1.0.0", "dragger": "^1.0.0"}, files=files, workspaces=["billing"])
    for name in ("free", "held", "billed", "dragger"):
        registry.publish(f"{name}@1.0.1", dependencies={"held": "^1.0.1"} if name == "dragger" else {})
        world.advise(name, name, "1.0.1")
    result = world.fix(imports=True)
    assert (result.code, result.changes) == (1, {("free", "1.0.0", "1.0.1", "lock")})
    assert [world.locked()[name] for name in ("held", "billed", "dragger")] == ["1.0.0"] * 3
    left = {f["id"]: (f["reason"], "by-name" in f["detail"], f["imported"]) for f in result["remaining"]}
    assert left == {
        "held": ("exception", True, False),
        "dragger": ("exception", True, True),
        "billed": ("exception", False, False),
    }
    assert result["fixed"][0]["imported_at"] == [{"file": "test.js", "line": 1}]
    assert result["owners"] == [{"file": "package-lock.json", "owners": ["@acme/locks", "dana@example.invalid"]}]
    assert [warning for warning in result["warnings"] if "typo covers no locked package" in warning]


def test_owners_are_named_but_not_mentioned():
    report = Report(
        commit="0" * 40,
        sandbox="bwrap",
        owners=[Owned("uv.lock", ("@acme/locks",)), Owned("a.txt", ())],
    )
    assert "Owners\n  uv.lock: @acme/locks\n  a.txt: no owner" in render.text(report)
    assert "uv.lock: &#64;acme/locks" in render.markdown(report)

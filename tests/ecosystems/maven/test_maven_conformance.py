"""`fix` with the real Maven, through the cases that every manager has and those of its own. It runs once."""

import shutil
import subprocess
from contextlib import closing

import pytest

from tests.support.maven import MavenRepository, pom, profile, real_plugins
from tests.support.world import BRANCH, World, isolate, trust_one_authority

pytestmark = pytest.mark.slow

TOKEN = "s3cret-of-the-mirror"
LOADS = """import static org.junit.Assert.*;
import java.nio.file.*;

public class AppTest {
    @org.junit.Test public void loads() throws Exception {
        for (String name : "direct inner held kept managed shared fragile".split(" ")) Class.forName(name);
    }
    @org.junit.Test public void failsAlready() { fail("as before"); }
    @org.junit.Test @org.junit.Ignore public void skips() {}
    @org.junit.Test(expected = java.io.IOException.class) public void hasNoNetwork() throws Exception {
        new java.net.Socket("127.0.0.1", PORT).close();
    }
    @org.junit.Test public void seesNoSettings() { assertFalse(Files.exists(Paths.get("SETTINGS"))); }
    @org.junit.Test public void seesNoLogin() { assertFalse(System.getenv().toString().contains("s3cret")); }
}
"""


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    root = tmp_path_factory.mktemp("maven")
    plugins, build = real_plugins()
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(root, monkeypatch)
        trust_one_authority(root, monkeypatch)
        with closing(MavenRepository(root, monkeypatch)) as central:
            login = f"<server><id>own</id><username>user</username><password>{TOKEN}</password></server>"
            own = profile("own", "<activeByDefault>true</activeByDefault>", properties={"mode": "full"})
            central.configure(f"<servers>{login}</servers><profiles>{own}</profiles>", local=plugins)
            central.token = TOKEN
            world = World(root)
            arrange(central, world, build)
            world.result = world.fix()
            assert (world.result.code, world.result["blockers"]) == (1, []), world.result.out + world.result.err
            world.git("checkout", "--quiet", BRANCH)
            world.rescan = world.scan()
            monkeypatch.delenv("MAVEN_OPTS")
            monkeypatch.delenv("MAVEN_ARGS")
            central.token = None  # Maven sends a login only after a challenge, which this server does not make
            origins = shutil.ignore_patterns("_remote.repositories")
            central.configure(local=shutil.copytree(plugins, root / "by hand", ignore=origins))
            command = ["mvn", "-B", "-s", central.settings, "test", "-Dtest=AppTest#loads"]
            command.append("-Dsurefire.failIfNoSpecifiedTests=false")
            world.by_hand = subprocess.run(command, cwd=world.repo, capture_output=True, text=True)
    return world


def arrange(central, world, build):
    publish = central.publish
    flawed = ("direct", "inner", "held", "kept", "managed", "shared", "idle", "fragile")
    for name in flawed:
        publish(f"{name}@1.0.0")
        publish(f"{name}@1.0.1", ["fresh@1.0.0"] if name == "inner" else [], broken=name == "fragile")
        world.advise(name.upper(), f"org.{name}:{name}", "1.0.1", ecosystem="Maven")
    for spec in ("direct@1.0.2", "direct@1.1.0", "stuck@3", "stuck@4", "fresh@1.0.0", "fresh@1.1.0"):
        publish(spec)
    world.advise("STUCK", "org.stuck:stuck", ecosystem="Maven")
    publish("holder@5.0", ["held@1.0.0", "inner@1.0.0", "idle@${idle}"], properties={"idle": "1.0.0"})
    publish("keeper@6.0", ["kept@1.0.0"])
    publish("keeper@6.1", ["kept@1.0.1"])
    publish("base@7.0", packaging="pom", managed=["managed@1.0.0"])
    publish("base@7.1", packaging="pom", managed=["managed@1.0.1"])
    top = pom(
        "top@1-SNAPSHOT",
        parent="base@7.0",
        packaging="pom",
        modules=["core", "app"],
        managed=["inner@1.0.0"],
        properties={"shared.version": "1.0.0"},
        more=build,
    )
    needs = ["core@${project.version}", "keeper@6.0", "managed", "shared@${shared.version}", "fragile@1.0.0"]
    full = profile("full", "<property><name>mode</name><value>full</value></property>", needs=["stuck@3"])
    test = LOADS.replace("PORT", str(central.port)).replace("SETTINGS", str(central.settings))
    world.commit(
        {
            "pom.xml": top.replace("\n", "\r\n"),
            "core/pom.xml": pom("core", ["direct@1.0.0", "holder@5.0"], parent="top@1-SNAPSHOT"),
            "app/pom.xml": pom("app", [*needs, "junit:junit@4.13.2 test"], parent="top@1-SNAPSHOT", profiles=[full]),
            ".mvn/maven.config": "-Didle=9\n",  # which does not outrank a dependency's own property
            "app/src/test/java/AppTest.java": test,
        }
    )


def change(world, name):
    changes = world.result["changes"]
    [found] = [(c["to"], c["method"], c["exercised"]) for c in changes if c["package"].endswith(f":{name}")]
    return found


def test_a_direct_dependency_takes_the_newest_patch_of_the_lowest_safe_minor(fixed):
    assert change(fixed, "direct") == ("1.0.2", "range", True)


def test_a_property_is_raised_where_it_is_defined(fixed):
    assert change(fixed, "shared") == ("1.0.1", "range", True)
    assert b"<shared.version>1.0.1</shared.version>\r\n" in (fixed.repo / "pom.xml").read_bytes()


def test_a_dependent_or_a_parent_pom_that_holds_the_package_back_moves(fixed):
    assert (change(fixed, "keeper")[:2], change(fixed, "kept")) == (("6.1", "parent"), ("1.0.1", "parent", True))
    assert (change(fixed, "base"), change(fixed, "managed")) == (("7.1", "parent", True), ("1.0.1", "parent", True))


def test_management_is_added_or_raised_where_no_dependent_can_move(fixed):
    assert change(fixed, "held") == change(fixed, "inner") == ("1.0.1", "override", True)


def test_a_transitive_dependency_moves_with_what_it_newly_needs(fixed):
    assert change(fixed, "fresh")[:2] == ("1.0.0", "follows")


def test_nothing_else_changes(fixed):
    moved = {"direct", "inner", "held", "kept", "managed", "shared", "idle"}
    names = [{each["package"].partition(":")[2] for each in fixed.result[key]} for key in ("fixed", "changes")]
    assert names == [moved, moved | {"fresh", "keeper", "base"}]


def test_a_package_that_the_tests_never_load_is_named(fixed):
    assert change(fixed, "idle") == ("1.0.1", "override", False)


def test_what_breaks_the_tests_is_held_back_alone(fixed):
    assert fixed.result.reasons == {"FRAGILE": "breaks-tests", "STUCK": "no-fixed-release"}
    assert "ClassNotFound" in next(each["detail"] for each in fixed.result["remaining"] if each["id"] == "FRAGILE")


def test_each_test_is_compared_and_none_has_the_network_or_the_users_login(fixed):
    [evidence] = fixed.result["evidence"]
    assert (evidence["proof"], evidence["tests"]) == ("tested", {"passed": 4, "failed_before": 1, "skipped": 1})
    assert evidence["failed_before"] == ["app/src/test/java/AppTest.java: AppTest failsAlready"]
    assert TOKEN not in fixed.result.out + fixed.result.err


def test_the_branch_is_what_the_report_says(fixed):
    assert ({id for _, _, id in fixed.rescan.found}, fixed.rescan["unchecked"]) == ({"FRAGILE", "STUCK"}, [])
    assert fixed.by_hand.returncode == 0, fixed.by_hand.stdout
    assert fixed.git("diff", "--name-only", "main").split() == ["app/pom.xml", "core/pom.xml", "pom.xml"]
    assert b"\n" not in (fixed.repo / "pom.xml").read_bytes().replace(b"\r\n", b"")

"""What the other commands make of a Maven project."""

import io
import tarfile
from datetime import UTC, datetime

import pytest

from codegenie.ecosystems.maven import toolchain
from codegenie.ecosystems.maven.repository import Repository
from codegenie.ecosystems.maven.settings import MavenSettings
from codegenie.errors import Unavailable
from codegenie.proof.excerpt import failing_lines
from tests.support.maven import pom
from tests.support.world import run

WORKFLOW = """on: push
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-java@v4
        with: {java-version: '1.8'}
      - run: ./mvnw install -DskipTests=true -B
      - run: ./mvnw -s ci/settings.xml -U -Pfast verify coveralls:report
"""


def test_the_jdk_and_the_test_command_come_from_ci(world):
    world.commit({"pom.xml": pom("app@1"), ".github/workflows/ci.yml": WORKFLOW})
    [project] = run("doctor", world.repo, "--format", "json")["projects"]
    assert (project["test_command"], project["environment"]["runtime"]["version"]) == ("mvn -Pfast verify", "8")


def test_an_excerpt_has_the_conflict_that_the_enforcer_found_and_not_mavens_own_stack():
    lines = ["Require upper bound dependencies error for g:a:1 paths to dependency are:", *["+-g:app:1"] * 30]
    lines += [
        "[ERROR] Failed to execute goal enforce",
        "org.apache.maven.lifecycle.LifecycleExecutionException: Failed",
    ]
    lines += ["    at org.apache.maven.DefaultMaven.execute (DefaultMaven.java:105)"] * 30
    shown = failing_lines("\n".join(lines))
    assert (lines[0] in shown, "[ERROR] Failed" in shown, "org.apache" in shown) == (True, True, False)


def test_fleet_find_takes_a_name_as_people_write_it(world, central):
    central.publish("org.logging:log-core@2.14.1")
    world.commit({"pom.xml": pom("app@1", ["org.logging:log-core@2.14.1"])})
    world.advise("A", "org.logging:log-core", "2.15.0", ecosystem="Maven")
    (listing := world.root / "repos.txt").write_text(f"{world.repo}\n")
    assert run("fleet", "scan", listing).code == 0
    affected = ["A", "log-core", "log-core@<2.15", "pkg:maven/org.logging/log-core@2.14.1?type=jar"]
    affected += [f"org.logging:log-core{end}" for end in ("", ":2.14.1", ":jar:2.14.1:compile", "@2.14", ":[2,2.15)")]
    spared = ["org.logging:log-core:2.15.0", "org.logging:log-core@[2.15,)", "org.other:log-core"]
    codes = {each: run("fleet", "find", each, "--advisories", world.advisories).code for each in affected + spared}
    assert codes == dict.fromkeys(affected, 1) | dict.fromkeys(spared, 0)


def test_a_machine_without_maven_gets_the_wrappers_from_the_users_mirror(central):
    repository = Repository(MavenSettings.load(), (), (), datetime.now(UTC))
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("apache-maven-3.9.1/bin/mvn"))
    central.files["/org/apache/maven/apache-maven/3.9.1/apache-maven-3.9.1-bin.tar.gz"] = data.getvalue()
    assert (toolchain.provide_maven("3.9.1", None, repository, print) / "bin/mvn").is_file()
    with pytest.raises(Unavailable, match=r"Maven 3\.9\.2 is in none of your repositories; install Maven"):
        toolchain.provide_maven("3.9.2", None, repository, print)
    repository.close()

"""Gradle's lockfiles. tests/ecosystems/test_every_format.py has the cases that all formats share."""

from codegenie.ecosystems.discover import discover
from tests.support.samples import Memory


def read(files):
    inventories, unchecked = discover(Memory(files), [])
    found = {(str(pin), bool(each.locations([pin]) & each.production)) for each in inventories for pin in each.copies}
    return found, {(entry.file, entry.package): entry.reason for entry in unchecked}


def test_a_build_without_a_lockfile_names_the_command_that_makes_one():
    files = {"build.gradle.kts": "", "buildscript-gradle.lockfile": "g:plugin:1=classpath\nempty=\n"}
    found, unchecked = read(files | {"app/build.gradle": "", "app/gradle.lockfile": "empty=runtimeClasspath\n"})
    assert (found, list(unchecked)) == ({("g:plugin@1", False)}, [("build.gradle.kts", None)])
    assert "./gradlew dependencies --write-locks" in unchecked["build.gradle.kts", None]


def test_the_older_files_for_each_configuration_are_one_project():
    files = {"runtimeClasspath": "# comment\ng:a:1\n", "integrationTestCompileClasspath": "g:a:1\ng:b:2\n"}
    files = {f"gradle/dependency-locks/{name}.lockfile": text for name, text in files.items()}
    assert read(files | {"build.gradle": ""}) == ({("g:a@1", True), ("g:b@2", False)}, {})


def test_a_declared_dependency_that_is_not_locked_is_not_checked():
    build = "dependencies {\n  implementation 'g:a:1'\n  api(\"g:new:1\")\n  // api 'g:old:1'\n}\n"
    assert list(read({"build.gradle": build, "gradle.lockfile": "g:a:1=x\nempty=\n"})[1]) == [("build.gradle", "g:new")]


def test_a_subproject_with_no_build_file_and_an_unlocked_runtime_are_not_checked():
    files = {
        "settings.gradle": "include ':app', 'lib:core'\n",
        "build.gradle": "",
        "lib/core/gradle.lockfile": "empty=",
    }
    _, unchecked = read(files | {"gradle.lockfile": "g:a:1=compileClasspath\nempty=\n"})
    assert list(unchecked) == [("gradle.lockfile", None), ("settings.gradle", "app")]


def test_a_flavour_with_test_in_its_name_is_shipped():
    lock = "g:a:1=testnetReleaseRuntimeClasspath\ng:b:1=abTestReleaseRuntimeClasspath\n"
    lock += "g:c:1=releaseUnitTestRuntimeClasspath\nempty=\n"
    assert read({"gradle.lockfile": lock})[0] == {("g:a@1", True), ("g:b@1", True), ("g:c@1", False)}


def test_fix_leaves_a_lockfile_to_gradle(world):
    world.commit({"gradle.lockfile": "g:a:1=runtimeClasspath\nempty=\n"})
    world.advise("A", "g:a", "2", ecosystem="Maven")
    assert world.fix().reasons == {"A": "not-supported"}

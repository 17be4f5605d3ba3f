"""Gradle's lockfiles. tests/ecosystems/test_every_format.py has the cases that all formats share."""

from itertools import permutations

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
    assert list(read({"build.gradle": build, "gradle.lockfile": "g:a:1=runtimeClasspath\nempty=\n"})[1]) == [
        ("build.gradle", "g:new")
    ]


def test_a_subproject_with_no_build_file_and_an_unlocked_runtime_are_not_checked():
    files = {
        "settings.gradle": "include ':app', 'lib:core'\n",
        "build.gradle": "",
        "lib/core/gradle.lockfile": "empty=",
    }
    _, unchecked = read(files | {"gradle.lockfile": "g:a:1=compileClasspath\nempty=\n"})
    assert list(unchecked) == [("gradle.lockfile", None), ("settings.gradle", "app")]


def test_with_only_the_tests_locked_nothing_is_dev_and_with_only_the_runtime_the_tests_are_not_checked():
    build = {"build.gradle.kts": "dependencies {\n  implementation(libs.a)\n  testImplementation(libs.b)\n}\n"}
    for locked, lacking in permutations(("testRuntimeClasspath", "runtimeClasspath")):
        found, unchecked = read(build | {"gradle.lockfile": f"g:a:1={locked}\nempty=\n"})
        assert found == {("g:a@1", True)}
        assert unchecked["gradle.lockfile", None].startswith(f"it does not lock {lacking};")
    assert list(read(build | {"gradle.lockfile": "empty=annotationProcessor\n"})[1]) == [("gradle.lockfile", None)]


def test_a_flavour_with_test_in_its_name_is_shipped():
    flavours = ("testnetRelease", "abTestRelease", "testEnvRelease", "lintedRelease", "paidTestnet", "releaseUnitTest")
    lock = "".join(f"g:{name}:1={name}RuntimeClasspath\n" for name in flavours) + "empty=\n"
    assert read({"gradle.lockfile": lock}) == ({(f"g:{name}@1", name != "releaseUnitTest") for name in flavours}, {})


def test_fix_leaves_a_lockfile_to_gradle(world):
    world.commit({"gradle.lockfile": "g:a:1=runtimeClasspath\nempty=\n"})
    world.advise("A", "g:a", "2", ecosystem="Maven")
    assert world.fix().reasons == {"A": "not-supported"}

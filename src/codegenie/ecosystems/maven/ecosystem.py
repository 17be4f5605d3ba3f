"""The record of the Maven ecosystem, which Gradle shares."""

from typing import TYPE_CHECKING

from codegenie.ecosystems.contract import Claimed, Ecosystem, Inventories, LogPatterns, Machine, Manager
from codegenie.ecosystems.model import Inventory, Method, Scheme
from codegenie.repo.files import Files

if TYPE_CHECKING:
    from codegenie.ecosystems.commands import CommandRules
    from codegenie.ecosystems.profile import LanguageProfile
    from codegenie.ecosystems.project import Project, WorkArea
    from codegenie.ecosystems.runtimes import Runtimes

_LOGS = LogPatterns(
    noise=r"^(\[INFO\] |Picked up JAVA_TOOL_OPTIONS|\[ERROR\] *($|To see the full|Re-run Maven|For more info|\[Help))"
    # With --errors, Maven adds its own stack.
    r"|^    at \S+ \((\w+\.java:\d+|Native Method)\)$|^(Caused by: )?org\.apache\.maven\.(lifecycle|plugin)\.\w+: ",
    failures_heading=r"^\[ERROR\] (Failures|Errors): *$|^(Failed tests|Tests in error):",
    failed_test=r"<<< (FAILURE|ERROR)!",
    compile_error=r"^\[ERROR\] \S+\.(java|kt|scala|groovy):"
    r"|^(Require upper bound dependencies|Dependency convergence) error",
    install_error=r"^\[ERROR\] Failed to execute goal ",
    needs_older=(
        (r"(?:Source|Target) option [56] is no longer supported|package javax\.xml\.bind\S* does not exist", "8"),
        (r"(?:Source|Target) option 7 is no longer supported", "17"),
        (r"cannot access class com\.sun\.tools\.javac", "11"),
    ),
    needs_newer=((r"(?:invalid (?:target|source) release:|error: release version) (\d\d)\b", ""),),
)


def _scheme() -> Scheme:
    from codegenie.ecosystems.maven import versions

    return versions


def _read_poms(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.maven.reader import read

    return read(claimed)


def _read_gradle(claimed: Claimed) -> Inventories:
    from codegenie.ecosystems.maven.gradle import read

    return read(claimed)


def _why_unlocked(files: Files, path: str) -> str | None:
    from codegenie.ecosystems.maven.gradle import UNLOCKED

    return UNLOCKED


def _open_project(area: "WorkArea", inventory: Inventory) -> "Project":
    from codegenie.ecosystems.maven.project import open_project

    return open_project(area, inventory)


def _profile() -> "LanguageProfile":
    from codegenie.ecosystems.maven.profile import PROFILE

    return PROFILE


def _commands() -> "CommandRules":
    from codegenie.ecosystems.maven.commands import RULES

    return RULES


def _runtimes() -> "Runtimes":
    from codegenie.ecosystems.maven.toolchain import JAVA

    return JAVA


def _machine() -> Machine:
    from codegenie.ecosystems.maven import machine

    return machine


_GRADLE_LOCKS = r"(?:buildscript-|settings-)?gradle\.lockfile|gradle/dependency-locks/[^/]+\.lockfile"

MAVEN = Ecosystem(
    name="Maven",
    purl_type="maven",
    group_mark=":",
    runtime="Java",
    engines_field="maven.compiler.release",
    normalise=str,
    one_spelling=True,
    load_scheme=_scheme,
    managers=(
        Manager("maven", r"pom\.xml", _read_poms, frozenset(Method) - {Method.LOCK}, _open_project),
        Manager("gradle", _GRADLE_LOCKS, _read_gradle),
    ),
    manifests=("build.gradle", "build.gradle.kts"),
    recognise=lambda path, text: None,
    why_unlocked=_why_unlocked,
    project_files=("pom.xml", "build.gradle", "build.gradle.kts"),
    load_profile=_profile,
    logs=_LOGS,
    generated_folders=(),
    load_machine=_machine,
    load_commands=_commands,
    load_runtimes=_runtimes,
)

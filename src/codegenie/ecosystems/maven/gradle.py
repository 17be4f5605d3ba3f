"""Reads Gradle's lockfiles. They list each configuration's modules, and not what depends on what."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from codegenie.ecosystems import documents
from codegenie.ecosystems.contract import Claimed, Inventories
from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.maven import versions
from codegenie.ecosystems.model import Edge, Inventory, Lines, Package, Pin
from codegenie.repo.files import Files, Unchecked

BUILD_FILES = ("build.gradle", "build.gradle.kts")
_LOCK_ALL = (
    "add `dependencyLocking { lockAllConfigurations() }`, run `./gradlew dependencies --write-locks` in its folder, "
    "and commit gradle.lockfile"
)
UNLOCKED = f"it has no lockfile, so its versions are unknown; {_LOCK_ALL}"
# Before Gradle 7, each configuration had a file of its own.
_OLD_FOLDER = re.compile(r"(?:^|/)gradle/dependency-locks$")
_ENTRY = re.compile(r"([\w.-]+:[\w.-]+):([^\s:=]+)(?:=([\w.,-]*))?", re.ASCII)
_NOT_SHIPPED = re.compile(
    r"^test(?![a-z])|Tests?(?![a-z])"
    r"|^(?:classpath|checkstyle|pmd|spotbugs|jacoco|codenarc|detekt|ktlint|lint|errorprone|spotless|zinc|kapt"
    r"|ksp|dokka|jmh|developmentOnly|kotlin(?:Compiler|BuildTools|Klib))|[aA]nnotationProcessor"
)
# An Android flavour may have any name, and comes before the build type.
_RELEASE = re.compile(r"Release(?:Runtime|Compile)Classpath")
_AT_RUN_TIME = re.compile(r"(?:[rR]untimeClasspath|^runtime)$")
_DECLARES = r"(?m)(?:^|\{)[ \t]*(?:%s)[ (]"
_DECLARED = re.compile(r"""(?m)^[ \t]*(?:implementation|api|runtimeOnly)[ (]+["']([\w.-]+:[\w.-]+)[:"']""")


def read(claimed: Claimed) -> Inventories:
    projects = defaultdict(list)
    for path in claimed.paths:
        projects[_OLD_FOLDER.sub("", posixpath.dirname(path))].append(path)
    for folder, paths in projects.items():
        try:
            yield _inventory(claimed.files, folder, sorted(paths, key=_is_for_plugins))
        except Unreadable as error:
            yield error.unchecked


def _is_for_plugins(path: str) -> bool:
    return posixpath.basename(path).startswith(("buildscript-", "settings-"))


def _inventory(files: Files, folder: str, paths: Sequence[str]) -> Inventory:
    lines: Lines = {}
    shipped: set[Pin] = set()
    tested: set[Pin] = set()
    locked: set[str] = set()  # the configurations, also those with nothing in them
    places: dict[Pin, list[str]] = defaultdict(list)
    for path in paths:
        for pin, configurations, line in _entries(files, path):
            if not _is_for_plugins(path):
                locked.update(configurations)
            if pin:
                lines.setdefault((path, pin), line)
                places[pin].append(path)
                if not _is_for_plugins(path) and any(map(_is_shipped, configurations)):
                    shipped.add(pin)
                elif any(map(_is_for_tests, configurations)):
                    tested.add(pin)
    beside = (posixpath.join(folder, name) for name in BUILD_FILES)
    builds = [path for path in beside if path in files.paths and not _is_for_plugins(paths[0])]
    script = "\n".join(_own_script(files, path) for path in builds)
    lacking = list(_lacking(locked, script))
    if "runtimeClasspath" in lacking:  # the tests have all that is shipped, and nothing tells which that is
        shipped |= tested
    packages = {"": Package("", posixpath.basename(folder) or ".", "", "local")}
    edges = []
    for pin, where in places.items():
        packages[str(pin)] = Package(str(pin), *pin, "registry", dev=pin not in shipped, files=(where[0],))
        edges.append(Edge("", str(pin), pin.name, "prod" if pin in shipped else "dev", pin.version, pin.version))
    unchecked = [entry for path in builds for entry in _not_locked(files, path, {pin.name for pin in places})]
    if lacking:
        unchecked.append(Unchecked(paths[0], None, f"it does not lock {' or '.join(lacking)}; {_LOCK_ALL}"))
    unchecked += _without_build_file(files, folder)
    return Inventory(
        "Maven",
        versions,
        "gradle",
        paths[0],
        packages,
        tuple(edges),
        tuple(unchecked),
        tuple(builds),
        lambda: lines,
        home=folder,
    )


def _entries(files: Files, path: str) -> Iterator[tuple[Pin | None, list[str], int]]:
    """Each module with its configurations and line, and None with the configurations that may be empty."""
    if (file := documents.text(files, path)) is None:
        raise Unreadable(path, f"{path} has been deleted but git still tracks it; restore it, or commit its removal")
    with documents.blaming(path):
        file.check_merged()
    is_whole = is_old = bool(_OLD_FOLDER.search(posixpath.dirname(path)))
    name = posixpath.basename(path).removesuffix(".lockfile")
    if is_old:
        yield None, [name], 1
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", file.readable)), 1):
        if line.startswith("empty="):  # Gradle always writes this line, and writes it last
            is_whole = True
            yield None, line.removeprefix("empty=").split(","), number
        elif line and not line.startswith("#"):
            if not (entry := _ENTRY.fullmatch(line)) or (entry[3] is None and not is_old):
                raise documents.malformed(path, f"line {number} is not group:name:version=configurations")
            yield Pin(entry[1], entry[2]), (entry[3] or name).split(","), number
    if not is_whole:
        raise documents.malformed(path, "it lacks its last line, `empty=`")


def _own_script(files: Files, path: str) -> str:
    """A build file without its comments. One that configures other projects declares for those too, and gives none."""
    file = documents.text(files, path)
    text = re.sub(r"(?ms)^[ \t]*(?:/\*.*?(?:\*/|\Z)|//[^\n]*)", "", file.readable) if file else ""
    return "" if re.search(r"\b(?:subprojects|configure|constraints)\b|\bproject\([^)]*\)\s*\{", text) else text


def _not_locked(files: Files, path: str, locked: set[str]) -> Iterator[Unchecked]:
    for name in dict.fromkeys(_DECLARED.findall(_own_script(files, path))):
        if name not in locked:
            yield Unchecked(path, name, "it is not in the lockfile; run `./gradlew dependencies --write-locks`")


def _lacking(locked: set[str], script: str) -> Iterator[str]:
    """A build may lock only some configurations."""
    running = list(filter(_AT_RUN_TIME.search, locked))
    has_code = any(each.endswith(("ompileClasspath", "untimeClasspath")) for each in locked)
    if not any(map(_is_shipped, running)) and (
        has_code or re.search(_DECLARES % "implementation|api|runtimeOnly", script)
    ):
        yield "runtimeClasspath"
    if not any(map(_is_for_tests, running)) and re.search(_DECLARES % "testImplementation|testRuntimeOnly", script):
        yield "testRuntimeClasspath"


def _is_shipped(configuration: str) -> bool:
    return bool(_RELEASE.search(configuration)) or not _NOT_SHIPPED.search(configuration)


def _is_for_tests(configuration: str) -> bool:
    return not _is_shipped(configuration) and configuration.endswith("Classpath") and "test" in configuration.lower()


def _without_build_file(files: Files, folder: str) -> Iterator[Unchecked]:
    """A subproject may be configured from the root, or by a file of another name, and is then found only here."""
    for path in (posixpath.join(folder, name) for name in ("settings.gradle", "settings.gradle.kts")):
        file = documents.text(files, path) if path in files.paths else None
        lists = re.findall(r"""(?m)^[ \t]*include[ (]+((?:["'][^"'\n]+["'][\s,]*+)+)""", file.readable) if file else []
        for name in re.findall(r"""["']:?([^"']+)["']""", " ".join(lists)):
            own = (posixpath.join(folder, *name.split(":"), each) for each in (*BUILD_FILES, "gradle.lockfile"))
            if not any(each in files.paths for each in own):
                yield Unchecked(path, name, UNLOCKED)

"""Java's releases, and the JDK and the Maven that a project is built with."""

import re
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from codegenie.ecosystems import conda
from codegenie.ecosystems.cache import cached_tool
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.maven import installed_jdks, versions
from codegenie.ecosystems.maven.installed_jdks import Jdk
from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.runtimes import Runtimes, Wanted
from codegenie.errors import Unavailable
from codegenie.repo.files import Files
from codegenie.repo.paths import inside, upwards

if TYPE_CHECKING:
    from codegenie.ecosystems.maven.repository import Repository

_USUAL_MAVEN = "3.9.9"
_NAMES = ("openjdk", "oraclejdk", "temurin", "zulu", "corretto", "adoptopenjdk", "jdk")

JAVA = Runtimes(
    name="java",
    title="Java",
    package="openjdk",
    scheme=versions,
    series_length=1,
    released={
        "8": date(2014, 3, 18),
        "11": date(2018, 9, 25),
        "17": date(2021, 9, 14),
        "21": date(2023, 9, 19),
        "25": date(2025, 9, 16),
    },
    in_use_at_once=3,
    oldest="8",
    aliases={"1.8": "8", "1.8.0": "8"} | {f"{name}{series}": str(series) for name in _NAMES for series in range(8, 40)},
    manifests=("pom.xml", "build.gradle", "build.gradle.kts"),
    switches=r"sdk (install|use) java|jenv (global|local|shell)",
    images=("eclipse-temurin", "openjdk", "amazoncorretto", "adoptopenjdk", "sapmachine"),
    image_tools=r"\b(mvnw?|gradlew?)\b",
)


def provide_jdk(wanted: Wanted, channel: Channel) -> Jdk:
    def at(version: str, prefix: Path) -> Jdk:
        return Jdk(prefix / "lib/jvm" if (prefix / "lib/jvm/bin").is_dir() else prefix, version)

    return JAVA.provide(wanted, channel, installed_jdks.installed(), at)


def jdk_files(jdk: Jdk) -> list[Path]:
    """Distributions keep a JDK's settings and certificates in /etc, and link to them."""
    prefix = next((folder for _, folder in conda.cached(JAVA.package) if jdk.home.is_relative_to(folder)), jdk.home)
    links = [path.resolve() for part in ("conf", "lib", "jre/lib") for path in (jdk.home / part).rglob("*")]
    in_etc = (path for path in (*links, (jdk.home / "conf").resolve()) if path.is_relative_to("/etc") and path.exists())
    return [prefix, *{Path(*path.parts[:3]) for path in in_etc if path.parts[2].startswith("java")}]


def maven_files(home: Path) -> list[Path]:
    """All that Maven needs of its installation. Its settings.xml may hold credentials."""
    parts = [home / part for part in ("bin", "boot", "lib", "bin/m2.conf", "conf/logging")]
    return [part.resolve() for part in parts if part.exists()]


def maven_version(home: Path) -> str:
    """Empty if it cannot be told."""
    for jar in home.glob("lib/maven-core-*.jar"):
        with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(jar) as archive:
            properties = archive.read("org/apache/maven/messages/build.properties")
            if found := re.search(rb"(?m)^version=([\w.-]+)", properties):
                return found[1].decode()
    return ""


def wrapper_version(files: Files, folder: str) -> str | None:
    """Only the version is taken from the wrapper, whose URL is the repository's choice."""
    paths = (inside(each, ".mvn/wrapper/maven-wrapper.properties") for each in upwards(folder))
    text = next((files.read(path) for path in paths if path in files.paths), None) or b""
    found = re.search(rb"(?m)^distributionUrl\s*=.*/apache-maven-(\d[\w.-]{0,30})-bin\.", text)
    return found[1].decode() if found else None


def provide_maven(wanted: str | None, own: Path | None, repository: "Repository", say: Callable[[str], None]) -> Path:
    """The machine's Maven, unless it is of an earlier minor than the wrapper's. Another is fetched as an artifact."""
    if own and versions.numbers(maven_version(own))[:2] >= versions.numbers(wanted or "0")[:2]:
        return own
    version = wanted or _USUAL_MAVEN
    name = f"apache-maven-{version}"

    def fill(folder: Path) -> None:
        say(f"Fetching Maven {version}")
        with tempfile.TemporaryFile() as file:
            repository.save(f"org/apache/maven/apache-maven/{version}/{name}-bin.tar.gz", file)
            file.seek(0)
            with tarfile.open(fileobj=file) as archive:
                archive.extractall(folder, filter="data")

    try:
        return cached_tool(f"maven@{version}", fill) / name
    except (Refused, tarfile.TarError) as error:
        if own is None:
            raise Unavailable(f"there is no mvn on PATH, and Maven {version} {error}; install Maven") from error
        say(f"Using Maven {maven_version(own)}, since {version} {error}")
        return own

"""Finds this machine's JDKs by their `release` files, without starting any."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codegenie.ecosystems.maven.activation import USUAL_JDK


@dataclass(frozen=True)
class Jdk:
    home: Path
    version: str  # 8.0.292 for what calls itself 1.8.0_292


def installed() -> Iterator[Jdk]:
    """The one that `mvn` would use, and then the others."""
    program = shutil.which("javac")
    homes = [Path(each) for each in (os.environ.get("JAVA_HOME"),) if each]
    homes += [Path(program).resolve().parents[1]] if program else []
    # GitHub's runners name each JDK in a variable.
    homes += [Path(value) for name, value in sorted(os.environ.items()) if name.startswith("JAVA_HOME_")]
    for root in (Path("/usr/lib/jvm"), Path.home() / ".sdkman/candidates/java", Path.home() / ".jdks"):
        homes += sorted(root.glob("*"))
    for home in dict.fromkeys(home.resolve() for home in homes):
        if os.access(home / "bin/javac", os.X_OK) and os.access(home / "release", os.R_OK):
            found = re.search(rb'(?m)^JAVA_VERSION="(?:1\.)?(\d[\d._]*)', (home / "release").read_bytes())
            if found:
                yield Jdk(home, found[1].decode().replace("_", "."))


def usual_version() -> str:
    """As `java.version` has it, for the profiles that depend on it."""
    version = next((jdk.version for jdk in installed()), USUAL_JDK)
    return f"1.{version}" if re.match(r"[5-8]\.", version) else version

"""The images that a service can move to: ours, and those that the user adds."""

import os
import re
from dataclasses import dataclass
from importlib import resources
from typing import Annotated, Literal

import msgspec

from codegenie import config
from codegenie.ecosystems.javascript import semver
from codegenie.ecosystems.python import pep440
from codegenie.errors import BadInput
from codegenie.text import textfile, tomltext

FORMAT_VERSION = 1

Runtime = Literal["node", "python"]
Word = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.:/@-]*\Z")]
Absolute = Annotated[str, msgspec.Meta(pattern=r"^/[\w./-]+\Z")]


class Target(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    target: Word
    runtime: Runtime
    version: Annotated[str, msgspec.Meta(pattern=r"^\d+(\.\d+)?\Z")]
    image: Word
    program: Absolute
    build: Word
    build_program: Absolute | None = None
    installer: Literal["apt-get", "apk"] = "apt-get"
    compilers: bool = True
    full_build: Word | None = None  # takes the place of `build` where the old base was the full official image
    zoneinfo: bool = False
    user: Annotated[int, msgspec.Meta(ge=1, le=65535)] = 65532

    def __str__(self) -> str:
        return f"{self.runtime.title()} {self.version}"

    @property
    def floats(self) -> bool:
        """Whether the tag will one day hold another version, as it names neither that nor a release of Debian."""
        name = unpinned(self.image).rpartition("/")[2]
        return not re.search(rf"(?<![\d.]){re.escape(self.version)}(?!\d)|debian\d", name)

    @property
    def compiler_package(self) -> str:
        return "build-base" if self.installer == "apk" else "build-essential"

    def install(self, packages: list[str]) -> str:
        """The command that adds system packages to the build image."""
        apt = "apt-get update && apt-get install -y --no-install-recommends"
        return " ".join(["apk add --no-cache" if self.installer == "apk" else apt, *packages])

    def meets(self, spec: str) -> bool:
        if self.runtime == "node":
            return not semver.is_range(spec) or semver.intersects(f"{self.version}.x", spec)
        releases = (f"{self.version}.{patch}" for patch in range(100))
        return not pep440.is_range(spec) or any(pep440.satisfies(release, spec) for release in releases)


class _File(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: int = FORMAT_VERSION
    default: Word | None = None
    mirrors: dict[Word, Word] = {}
    images: tuple[Target, ...] = ()


@dataclass(frozen=True)
class Targets:
    chosen: str
    images: list[Target]

    def of(self, runtime: Runtime, name: str | None = None) -> list[Target]:
        """The images for a runtime, of the target `name` or of all, the oldest first."""
        found = [each for each in self.images if each.runtime == runtime and name in (None, each.target)]
        return sorted(found, key=lambda each: order(each.version))


def unpinned(image: str) -> str:
    return image.partition("@")[0]


def order(version: str | None) -> tuple[int, ...]:
    return tuple(map(int, (version or "0").split(".")))


def load(name: str | None) -> Targets:
    ours = _parse("targets.toml", resources.files(__package__).joinpath("targets.toml").read_bytes())
    path = config.home() / "targets.toml"
    theirs = _parse(str(path), textfile.read_bytes(path, str(path))) if os.path.lexists(path) else _File()

    def mirrored(image: str) -> str:
        whole = image if "/" in image else f"docker.io/library/{image}"
        starts = [start for start in theirs.mirrors if whole.startswith(f"{start.rstrip('/')}/")]
        start = max(starts, key=len, default=None)
        return theirs.mirrors[start].rstrip("/") + whole[len(start.rstrip("/")) :] if start else image

    def through_mirrors(target: Target) -> Target:
        image, build, full = mirrored(target.image), mirrored(target.build), target.full_build
        return msgspec.structs.replace(target, image=image, build=build, full_build=full and mirrored(full))

    images = list(map(through_mirrors, ours.images))
    images = list({(t.target, t.runtime, t.version): t for t in (*images, *theirs.images)}.values())
    names = list(dict.fromkeys(each.target for each in images))
    if (chosen := name or theirs.default or ours.default) not in names:
        raise BadInput(f"there is no target {chosen!r}; choose from {', '.join(names)}, or add it to {path}")
    return Targets(str(chosen), images)


def _parse(name: str, data: bytes) -> _File:
    table = tomltext.load(textfile.decode(name, data))
    tomltext.check_version(table, name, FORMAT_VERSION)
    try:
        return msgspec.convert(table, _File)
    except msgspec.ValidationError as error:
        raise BadInput(f"{name}: {error}; correct it (docs/distroless.md lists the keys)") from error

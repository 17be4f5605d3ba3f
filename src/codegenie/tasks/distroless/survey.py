"""What the base images themselves say, where their names do not: the runtime's version, and the digest to pin."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import msgspec

from codegenie.errors import Unavailable
from codegenie.sandbox import images
from codegenie.sandbox.box import Sandbox
from codegenie.sandbox.images import Builder, ImageFile, Observation, ObservationPlan
from codegenie.sandbox.job import Job, View
from codegenie.tasks.distroless.dockerfile import Dockerfile
from codegenie.tasks.distroless.targets import Runtime, Target

ZONEINFO = "/usr/share/zoneinfo"

_PRINT_VERSION: dict[Runtime, list[str]] = {
    "node": ["-p", "'runtime version ' + parseInt(process.versions.node)"],
    "python": ["-c", "import sys; print('runtime version %d.%d' % sys.version_info[:2])"],
}
_SECONDS = 30


@dataclass(frozen=True)
class Contents:
    """What one image holds."""

    files: Mapping[str, ImageFile]
    env: Mapping[str, str] = field(default_factory=dict)
    libraries: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, image: images.Image, seen: Observation) -> "Contents":
        env = dict(entry.partition("=")[::2] for entry in image.config.get("Env") or ())
        return cls(seen.files, env, seen.libraries)


@dataclass(frozen=True)
class Survey:
    """What was read from the base images. It is empty where there is no builder."""

    targets: dict[Target, Target] = field(default_factory=dict)  # each whose tag moves, to what its images say
    base: Contents | None = None  # of the old image
    version: str | None = None  # of the runtime in that base
    unavailable: str | None = None  # why the rest is not known


@dataclass(frozen=True)
class Surveyor:
    box: Sandbox
    view: View
    builder: Builder
    extend: Callable[[Job], Job]

    def survey(self, file: Dockerfile, runtime: Runtime, offered: list[Target], builds_on_target: bool) -> Survey:
        """Reads the targets whose tags move, and the old base. Raises Declined if a target's two images disagree."""
        targets, program = {}, "node" if runtime == "node" else "python3"
        try:
            for target in offered:
                if target.floats:
                    targets[target] = self._as_it_is(file, target, builds_on_target)
            return Survey(targets, *self._inspect(file.shipped[0].base, runtime, program))
        except Unavailable as error:
            return Survey(targets, unavailable=str(error))

    def _as_it_is(self, file: Dockerfile, target: Target, with_build: bool) -> Target:
        version, build = self._version(target.image, target.runtime, target.program), target.build
        if with_build:
            build_version = self._version(build, target.runtime, target.build_program or target.program)
            if build_version != version:
                raise file.declined(
                    f"{target.image} has {target.runtime} {version}, and {build} has {build_version}, so packages "
                    "installed on one would not run on the other; pull both again."
                )
            build = self._pinned(build)
        return msgspec.structs.replace(target, version=version, image=self._pinned(target.image), build=build)

    def _pinned(self, name: str) -> str:
        return name if "@" in name else self.builder.pinned(name) or name

    def _version(self, name: str, runtime: Runtime, program: str) -> str:
        if not (version := self._inspect(name, runtime, program)[1]):
            raise Unavailable(f"{program} does not run in {name}, so its version is not known; check targets.toml")
        return version

    def _inspect(self, name: str, runtime: Runtime, program: str) -> tuple[Contents, str | None]:
        """The image's files, and the version of this program if it has that."""
        self.builder.fetch(name)
        image = self.builder.base(name)
        config = {"Env": image.config.get("Env"), "User": "65534", "Cmd": [program, *_PRINT_VERSION[runtime]]}
        trial = ObservationPlan(_SECONDS, (), (), {}, None)
        seen, run = images.observe(self.box, self.view, images.Image(config, image.mount), trial, self.extend)
        if seen is None:
            cause = run.stopped or run.output.strip().rpartition("\n")[2]
            raise Unavailable(f"{name} could not be run here ({cause})")
        version = re.search(r"(?m)^runtime version (\d+(?:\.\d+)?)$", run.output)
        return Contents.of(image, seen), version[1] if version else None

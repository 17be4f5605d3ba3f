"""What syft and grype share: how they are told what to scan, and how they describe a package."""

from pathlib import Path

import msgspec

from codegenie.errors import BadInput
from codegenie.gather import programs

FOLDER = f"dir:{programs.COPY}"
SYFT_OFFLINE = {"SYFT_CHECK_FOR_APP_UPDATE": "false", "SYFT_GOLANG_USE_PACKAGES_LIB": "false"}


class _Location(msgspec.Struct):
    path: str


class Artifact(msgspec.Struct):
    name: str
    version: str
    type: str
    purl: str = ""
    locations: list[_Location] | None = None

    @property
    def file(self) -> str:
        return min((location.path for location in self.locations or ()), default="").lstrip("/")


class Sbom(msgspec.Struct):
    artifacts: list[Artifact]
    source: dict[str, object]
    distro: dict[str, object] = {}


def image_source(path: Path) -> str:
    """An image's path with its scheme. With none, syft and grype read a plain file, or ask a daemon or registry."""
    import tarfile

    if path.is_dir():
        return f"oci-dir:{path}"
    try:
        with tarfile.open(path, "r:") as archive:
            names = {name.removeprefix("./") for name in archive.getnames()}
    except tarfile.TarError as error:
        raise BadInput(f"--image {path.name} is not a plain tar archive; make one with `docker save`") from error
    return f"docker-archive:{path}" if "manifest.json" in names else f"oci-archive:{path}"


def sbom(runner: programs.ProgramRunner, source: str, *readable: Path) -> Sbom:
    data = runner.run("scan", source, "--output=syft-json=report", env=SYFT_OFFLINE, readable=readable)
    return runner.json(Sbom, data)

"""What the probes of --deep depend on beyond the repository's files."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs
from blake3 import blake3

from codegenie import config
from codegenie.errors import BadInput
from codegenie.gather.snapshot import Snapshot, signature
from codegenie.repo.paths import folder_of, inside

HOW_TO_GET = {
    "scip-typescript": "`npm install --global @sourcegraph/scip-typescript`",
    "semgrep": "`pipx install semgrep`",
    "gitleaks": "`brew install gitleaks`, or from its releases (8.19 or later)",
    "syft": "`brew install syft`, or from conda-forge",
    "grype": "`brew install grype`, or from conda-forge",
    "strace": "`sudo apt-get install strace`",
}


@dataclass(frozen=True)
class DeepOptions:
    sandbox: str = "bwrap"
    image: str | None = None


class HostPath(msgspec.Struct, frozen=True):
    """A file or folder of this machine, and a signature that changes when it does."""

    name: bytes
    signature: bytes

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.name))


class DeepSetup(msgspec.Struct, frozen=True):
    sandbox: str
    settings: config.SandboxSettings
    granted: bytes  # a digest of the variables that the settings pass on
    programs: dict[str, HostPath]
    image: HostPath | None
    grype_database: HostPath | None
    semgrep_rules: dict[bytes, bytes]
    installed: dict[str, HostPath]  # each node_modules and .venv, by its path in the repository


def of(snapshot: Snapshot, user: config.UserConfig, options: DeepOptions, rules: dict[bytes, bytes]) -> DeepSetup:
    # A relative folder on PATH would find the repository's own programs.
    path = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).is_absolute())
    found = {name: shutil.which(name, path=path) for name in (*HOW_TO_GET, "node", "python3")}
    return DeepSetup(
        options.sandbox,
        user.sandbox,
        blake3(ascii([os.environ.get(name) for name in user.sandbox.env]).encode()).digest(),
        {name: _host_path(Path(program).resolve()) for name, program in found.items() if program},
        _image(Path(options.image)) if options.image else None,
        _grype_database(),
        rules,
        dict(_installed(snapshot)),
    )


def _host_path(path: Path, *marks: Path) -> HostPath:
    return HostPath(os.fsencode(path), b"".join(signature("", mark.lstat()) for mark in (path, *marks)))


def _image(path: Path) -> HostPath:
    """The image of --image, with a digest. An OCI layout's index names everything else by digest, so it is enough."""
    try:
        digest = blake3().update_mmap(path / "index.json" if path.is_dir() else path).digest()
    except OSError as error:
        raise BadInput(f"--image {path} is not an archive or an OCI layout; make one with `docker save`") from error
    return HostPath(os.fsencode(path.resolve()), digest)


def _grype_database() -> HostPath | None:
    chosen = os.environ.get("GRYPE_DB_CACHE_DIR")
    folder = (Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("grype") / "db").resolve()
    files = sorted(folder.glob("*/vulnerability.db"))
    return _host_path(folder, *files) if files else None


def _installed(snapshot: Snapshot) -> Iterator[tuple[str, HostPath]]:
    """The folders of installed packages. None is reached through a link, which could point at anything."""
    from codegenie.gather.profiles import PROFILES

    folders = {name: folder for profile in PROFILES.values() for name, folder in profile.install_folders.items()}
    stamps = [glob for profile in PROFILES.values() for glob in profile.install_stamps]
    beside = ((folder_of(path), folders.get(path.rpartition("/")[2])) for path in snapshot.paths)
    for path in sorted({".venv", *(inside(folder, name) for folder, name in beside if name)}):
        folder = snapshot.root / path
        if os.path.isdir(folder) and folder.resolve() == folder:  # noqa: PTH112 (never raises)
            yield path, _host_path(folder, *sorted(stamp for glob in stamps for stamp in folder.glob(glob)))

"""Keeps what came from registries between runs: small answers, and releases of package managers."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from codegenie import config
from codegenie.ecosystems.model import Release
from codegenie.errors import Unavailable

Value = TypeVar("Value")


class Cache:
    """JSON values on disk. If the home cannot be written or an entry is damaged, the registry is asked again."""

    def __init__(self, name: str, scope: Sequence[str]) -> None:
        self._folder, self._scope = config.home() / "cache" / name, list(scope)

    def get(self, key: str, shape: type[Value]) -> Value | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._path(key).read_bytes(), type=shape)
        return None

    def put(self, key: str, value: object) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(msgspec.json.encode(value))
            Path(file.name).replace(self._path(key))

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(ascii([*self._scope, key]).encode()).hexdigest()[:32]}.json"


def cache_folder(name: str) -> Path:
    folder = config.home() / "cache" / name
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise Unavailable(f"cannot create {folder} ({error.strerror}); set CODEGENIE_HOME") from error
    return folder


def newest_settled(releases: Sequence[Release], cutoff: datetime) -> Release:
    """The newest release from before `cutoff`. If the registry gives no times, the one before the last."""
    if not any(release.published for release in releases):
        return releases[-2:][0]
    settled = [release for release in releases if release.published and release.published <= cutoff]
    return settled[-1] if settled else releases[0]


def tools_folder() -> Path:
    return cache_folder("tools").resolve()


def cached_tool(name: str, fill: Callable[[Path], None]) -> Path:
    """A tool's folder in the cache, which `fill` writes if it is missing. Other runs see it whole or not at all."""
    target = tools_folder() / name
    if not target.exists():
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as parent:
            (partial := Path(parent, name)).mkdir()
            fill(partial)
            try:
                partial.rename(target)
            except OSError:
                if not target.exists():  # else another run was quicker
                    raise
    return target

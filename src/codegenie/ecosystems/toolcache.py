"""Keeps the releases of package managers that were fetched from a registry."""

import tempfile
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from codegenie.ecosystems.cache import cache_folder
from codegenie.ecosystems.model import Release


def newest_settled(releases: Sequence[Release], cutoff: datetime) -> Release:
    """The newest release from before `cutoff`. If the registry gives no times, the one before the last."""
    if not any(release.published for release in releases):
        return releases[-2:][0]
    settled = [release for release in releases if release.published and release.published <= cutoff]
    return settled[-1] if settled else releases[0]


def tools_folder() -> Path:
    return cache_folder("tools")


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

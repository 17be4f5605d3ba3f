"""Installs the runtimes and servers that this machine lacks, from a conda channel into the cache."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegenie import config
from codegenie.ecosystems.cache import cache_folder, cached_tool
from codegenie.errors import Unavailable
from codegenie.sandbox import host
from codegenie.secrets.redact import redact, short

Rank = Callable[[str], Any | None]
"""Gives a version's sort key, the best lowest, or None for a version that will not do."""

_MOST_TRIED = 3  # a mirror may list a release that it does not hold


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part[:9]) for part in re.findall(r"\d+", version))


def newest_first(version: str) -> tuple[int, ...]:
    return tuple(-number for number in numbers(version))


def _installations() -> Path:
    return (config.home() / "cache/tools").resolve()


def cached(package: str) -> Iterator[tuple[str, Path]]:
    """The versions of a package that earlier runs have installed, each with its folder."""
    for folder in _installations().glob(f"conda-{package}@*"):
        yield folder.name.partition("@")[2], folder


def readable(prefix: Path) -> list[Path]:
    """What a sandbox shows of an installation. One of ours holds nothing private, and needs its `share` and `ssl`."""
    from codegenie.sandbox import bwrap  # slow to import, and a scan only looks at what is installed

    return [prefix] if prefix.is_relative_to(_installations()) else bwrap.toolchain(prefix)


@dataclass(frozen=True)
class Channel:
    name: str = ""  # or its URL. If empty, nothing is downloaded
    say: Callable[[str], None] = lambda text: None

    def install(self, package: str, rank: Rank) -> tuple[str, Path]:
        """The channel's best version of a package, and its folder. Raises Unavailable, whose text is a cause."""
        if not self.name:
            raise Unavailable("downloads are off (--offline, or an empty `runtimes.channel`)")
        listed = json.loads(self._ask("versions", package))
        suitable = [version for version in listed if re.fullmatch(r"[\d.]+", version) and rank(version) is not None]
        cause = Unavailable(f"{redact(self.name)} has no such release for this machine")
        for version in sorted(suitable, key=lambda version: (rank(version), newest_first(version)))[:_MOST_TRIED]:
            try:
                return version, self._install(package, version)
            except Unavailable as error:
                cause = error
        raise cause

    def _install(self, package: str, version: str) -> Path:
        def fill(partial: Path) -> None:
            self.say(f"Fetching {package} {version} from {redact(self.name)}")
            self._ask("install", f"{package}=={version}", str(partial), str(partial.parents[1] / partial.name))

        # The path ends up in the makefiles of native modules, where `=` would turn a rule into an assignment.
        return cached_tool(f"conda-{package}@{version}", fill)

    def _ask(self, *args: str) -> bytes:
        cache = str(cache_folder("conda"))
        answer = host.ask_python(None, "-m", "codegenie.ecosystems.conda_client", self.name, cache, *args)
        if not answer.ok:
            raise Unavailable(
                f"{redact(self.name)} fails ({short(' '.join(answer.error.split()), 300)}). To use a mirror of "
                f'conda-forge, put `runtimes.channel = "URL"` at the top of {config.home() / "config.toml"}'
            )
        return answer.data

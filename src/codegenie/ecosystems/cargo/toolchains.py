"""Rust's releases, and the toolchains that a project is built with."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from codegenie.ecosystems import conda
from codegenie.ecosystems.cargo import semver
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.runtimes import Runtimes, Wanted
from codegenie.errors import Unavailable
from codegenie.sandbox import host

# A release comes every six weeks. 1.63 is the first whose Cargo takes `--config`.
_FIRST, _FIRST_DAY, _CYCLE = 63, date(2022, 8, 11), timedelta(weeks=6)
_SO_FAR = (datetime.now(UTC).date() - _FIRST_DAY) // _CYCLE + 1

RUST = Runtimes(
    name="rust",
    title="Rust",
    package="rust",
    scheme=semver,
    series_length=2,
    released={f"1.{_FIRST + number}": _FIRST_DAY + number * _CYCLE for number in range(max(_SO_FAR, 2))},
    in_use_at_once=1,
    oldest=f"1.{_FIRST}",
    aliases={},
    manifests=("Cargo.toml",),
    switches=r"rustup (default|override set|run)",
    image_tools=r"\bcargo test\b",
    enforces_ranges=True,
    takes_latest=True,
)


@dataclass(frozen=True)
class Toolchain:
    version: str
    prefix: Path

    @classmethod
    def find(cls, folder: Path | None = None) -> "Toolchain":
        """The one whose rustc is on PATH, or in this folder. On PATH it may be a stand-in of rustup's."""
        env = {"RUSTUP_AUTO_INSTALL": "0"} | ({"PATH": str(folder)} if folder else {})
        answers = [host.ask("rustc", flag, cwd=Path(os.sep), env=env) for flag in ("--version", "--print=sysroot")]
        version = re.match(r"rustc (\d+\.\d+\.\d+)", answers[0].text)
        if not (version and answers[1].ok):
            raise Unavailable(f"rustc does not run ({answers[0].error}); {host.HOW_TO_GET['rustc']}")
        if not ((prefix := Path(answers[1].text).resolve()) / "bin/cargo").exists():
            raise Unavailable(f"cargo is not installed in {prefix}; {host.HOW_TO_GET['rustc']}")
        return cls(version[1], prefix)

    @property
    def readable(self) -> list[Path]:
        return conda.readable(self.prefix)


def provide(wanted: Wanted, channel: Channel) -> Toolchain:
    return RUST.provide(wanted, channel, _installed(), Toolchain)


def unstable(name: str) -> Toolchain | None:
    """rustup's copy of a nightly or beta toolchain, which no conda channel has."""
    return next(_of_rustup(rf"{re.escape(name)}(-[a-z].*)?"), None)


def _installed() -> Iterator[Toolchain]:
    """The one on PATH, and then rustup's other stable ones."""
    if shutil.which("rustc"):
        with suppress(Unavailable):  # such as rustup with no default toolchain. `doctor` reports it
            yield Toolchain.find()
    yield from _of_rustup(r"(stable|\d).*")


def _of_rustup(pattern: str) -> Iterator[Toolchain]:
    for folder in sorted(Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup").glob("toolchains/*")):
        if re.fullmatch(pattern, folder.name):
            with suppress(Unavailable):  # it is half installed, or for another processor
                yield Toolchain.find(folder / "bin")

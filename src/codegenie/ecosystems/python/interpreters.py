"""Python's releases, and the interpreter that a project runs on."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import platformdirs

from codegenie.ecosystems import conda
from codegenie.ecosystems.conda import Channel
from codegenie.ecosystems.project import WorkArea
from codegenie.ecosystems.python import pep440
from codegenie.ecosystems.python.source import ParsedProject
from codegenie.ecosystems.runtimes import Runtimes, Wanted
from codegenie.sandbox import bwrap, host

_DESCRIBE = "import sys, platform; print(platform.python_version()); print(sys.base_prefix); print(sys.executable)"
CPYTHON = Runtimes(
    name="python",
    title="Python",
    package="python",
    scheme=pep440,
    series_length=2,
    released={
        "3.6": date(2016, 12, 23),
        "3.7": date(2018, 6, 27),
        "3.8": date(2019, 10, 14),
        "3.9": date(2020, 10, 5),
        "3.10": date(2021, 10, 4),
        "3.11": date(2022, 10, 24),
        "3.12": date(2023, 10, 2),
        "3.13": date(2024, 10, 7),
        "3.14": date(2025, 10, 7),
    },
    in_use_at_once=4,
    oldest="3.6",
    aliases={},
    manifests=("pyproject.toml", "setup.cfg", "setup.py", "Pipfile"),
    lock_header=r"(?:with [Pp]ython |--python-version[= ])(3\.\d+)",
    switches=r"uv python (install|pin)|pyenv (install|global|local|shell)",
    image_tools=r"(dev|test)\S*\.txt|\bpytest\b|--dev\b",
    enforces_ranges=True,
)


@dataclass(frozen=True)
class Python:
    program: Path
    version: str
    prefix: Path

    @classmethod
    def own(cls) -> "Python":
        return cls(bwrap.python(), ".".join(map(str, sys.version_info[:3])), Path(sys.base_prefix))

    @classmethod
    def at(cls, version: str, prefix: Path) -> "Python":
        return cls((prefix / "bin/python3").resolve(), version, prefix)

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def readable(self) -> list[Path]:
        return [*conda.readable(self.prefix), *conda.readable(self.prefix.resolve()), self.program]


def choose(area: WorkArea, source: ParsedProject) -> Python:
    """The Python that the project wants, within what its lockfile allows."""
    return provide(
        area.runtime._replace(allowed=pep440.both(area.runtime.allowed, source.requires_python)), area.channel
    )


def provide(wanted: Wanted, channel: Channel) -> Python:
    return CPYTHON.provide(wanted, channel, installed(), Python.at)


def versions(pythons: Iterable[Python]) -> str:
    return ", ".join(sorted({python.version for python in pythons}, key=pep440.key))


def installed() -> Iterator[Python]:
    """This machine's Pythons: the `python3` on PATH, codegenie's own, and then the others, newest first."""
    on_path = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]
    managed = [
        Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions",
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or platformdirs.user_data_path("uv") / "python"),
    ]
    folders = on_path + [folder for root in managed for folder in sorted(root.glob("*/bin"))]
    named = [p for folder in folders for p in folder.glob("python3.*") if re.fullmatch(r"python3\.\d+", p.name)]
    usual = [folder / "python3" for folder in on_path if (folder / "python3").exists()][:1]
    newest_first = sorted(named, key=lambda program: -int(program.suffix[1:]))
    # A version manager's shim fails unless its version is selected, so the real programs are asked.
    real = (program for program in newest_first if program.parent.name != "shims")
    for program in dict.fromkeys(path.resolve() for path in (*usual, bwrap.python(), *real)):
        answer = host.ask_python(program, "-I", "-c", _DESCRIBE) if os.access(program, os.X_OK) else None
        if answer and answer.ok and len(lines := answer.text.split("\n")) == 3:
            yield Python(Path(lines[2]).resolve(), lines[0].rstrip("+"), Path(lines[1]))

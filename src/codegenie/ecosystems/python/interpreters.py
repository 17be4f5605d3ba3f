"""Chooses, among this machine's Pythons, one that suits a project."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from codegenie.ecosystems.project import WorkArea
from codegenie.ecosystems.python import pep440
from codegenie.ecosystems.python.source import ParsedProject
from codegenie.errors import Unavailable
from codegenie.sandbox import bwrap, host

_DESCRIBE = "import sys, platform; print(platform.python_version()); print(sys.base_prefix); print(sys.executable)"


@dataclass(frozen=True)
class Python:
    program: Path
    version: str
    prefix: Path

    @classmethod
    def own(cls) -> "Python":
        return cls(bwrap.python(), ".".join(map(str, sys.version_info[:3])), Path(sys.base_prefix))

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def readable(self) -> list[Path]:
        return [*bwrap.toolchain(self.prefix), *bwrap.toolchain(self.prefix.resolve()), self.program]


def choose(area: WorkArea, source: ParsedProject) -> Python:
    """A Python that the project allows: the version that it names if possible, else the usual one or the nearest."""
    required, hints = source.requires_python, list(source.python_hints(area.files))
    seen: list[Python] = []
    for python in installed():
        seen.append(python)
        if pep440.accepts(required, python.version) and python.minor in (hints[:1] or [python.minor]):
            return python
    suitable = [python for python in seen if pep440.accepts(required, python.version)]
    if not suitable:
        raise Unavailable(
            f"the project needs Python {required}, and this machine has {versions(seen)}; "
            "install one, for example with `uv python install` or pyenv, or put it on PATH"
        )
    chosen = min(suitable, key=lambda python: abs(int(python.minor[2:]) - int(hints[0][2:])))
    area.say(f"Using Python {chosen.version}, since this machine has no suitable {hints[0]}")
    return chosen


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

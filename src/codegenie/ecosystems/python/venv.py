"""A project's virtual environment: making it, and reading what is installed in it."""

import csv
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from functools import cached_property
from importlib import resources
from pathlib import Path

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.python import pep440, pep503
from codegenie.ecosystems.python.client import PythonClient
from codegenie.errors import Unavailable
from codegenie.sandbox.job import View
from codegenie.sandbox.scratch import put, read_left_behind, remove
from codegenie.text.textfile import MAX_BYTES

# An older pip takes no wheel that is built for today's Linux, and does not resolve conflicts.
USABLE_PIP = ">=20.3"
_NOT_FOR_IMPORT = {"test", "tests", "docs", "examples", "benchmarks", "setup", "conftest"}


def distributions(site: Path) -> Iterator[tuple[Pin, Path]]:
    for folder in sorted([*site.glob("*.dist-info"), *site.glob("*.egg-info")]):
        text = metadata_in(folder)
        name, version = (re.search(rf"(?m)^{key}: *(\S+)", text) for key in ("Name", "Version"))
        if name and version:
            yield Pin(pep503.normalise(name[1]), version[1]), folder


def metadata_in(folder: Path) -> str:
    paths = (folder / "METADATA", folder / "PKG-INFO", folder)  # distutils writes one file
    return next(filter(None, (read_left_behind(path, 1 << 16) for path in paths)), b"").decode(errors="replace")


def code_files(folder: Path) -> list[str]:
    """The modules' files that a distribution has installed. An old pip lists them from the egg-info folder."""
    record, legacy = (
        os.fsdecode(read_left_behind(folder / name, MAX_BYTES) or b"").splitlines()
        for name in ("RECORD", "installed-files.txt")
    )
    paths = [*(row[0] for row in csv.reader(record) if row), *(path.removeprefix("../") for path in legacy)]
    return [path for path in paths if path.endswith((".py", ".so"))]


def modules(paths: list[str]) -> list[str]:
    """A distribution's public top-level modules. In a namespace package, those are further down."""
    packages = {path.removesuffix("/__init__.py") for path in paths if path.endswith("/__init__.py")}
    found = {place for place in packages if place.rpartition("/")[0] not in packages and place.count("/") < 3}
    found |= {path.partition(".")[0] for path in paths if "/" not in path}
    names = (place.replace("/", ".") for place in found if not any(place.startswith(f"{other}/") for other in found))
    public = (n for n in names if re.fullmatch(r"[A-Za-z][\w.]*", n) and n.partition(".")[0] not in _NOT_FOR_IMPORT)
    return sorted(public)[:10]


def create(client: PythonClient, view: View, folder: Path) -> None:
    """Makes an environment with nothing in it."""
    _run(client, view, "-m", "venv", "--without-pip", str(folder))


def _run(client: PythonClient, view: View, *args: str) -> None:
    python = client.python
    if not (run := client.execute(view, shlex.join([str(python.program), "-I", *args]))).ok:
        advice = f"on Debian or Ubuntu, run `sudo apt-get install python{python.minor}-venv`"
        raise Unavailable(f"{python.program} cannot make a virtual environment; {advice}\n{run.output[-800:]}")


class Venv:
    def __init__(self, client: PythonClient) -> None:
        self._client = client
        self.site = client.venv / f"lib/python{client.python.minor}/site-packages"
        self.pip = [str(client.venv / "bin/python"), "-I", "-m", "pip"]
        self.seeded: set[Pin] = set()
        """What `add_pip` has put there."""

    def clear(self) -> None:
        folder = self._client.venv
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        elif folder.exists():
            remove(folder)

    def renew(self, view: View) -> None:
        self.clear()
        create(self._client, view, self._client.venv)

    def write(self, path: Path, text: str) -> None:
        put(self._client.area.checkout, str(path.relative_to(self._client.area.checkout)), text.encode())

    def pins(self) -> set[Pin]:
        return {pin for pin, _ in distributions(self.site)}

    def add_pip(self, view: View) -> None:
        """Adds the pip and setuptools that come with the interpreter, unless the environment has its own."""
        present = self.pins()
        # The copy is made inside the sandbox, since a package may have put links in the environment.
        absent = [name for name in ("pip", "setuptools") if all(pin.name != name for pin in present)]
        parts = [part for part in self._seed.iterdir() if ("pip" if part.name[:3] == "pip" else "setuptools") in absent]
        if parts:
            self._client.execute(view, shlex.join(["cp", "-Rp", *map(str, parts), str(self.site)]))
        if "pip" in absent:
            for name in ("pip", "pip3"):
                self.write(self._client.venv / "bin" / name, f'#!/bin/sh\nexec {shlex.join(self.pip)} "$@"\n')
                (self._client.venv / "bin" / name).chmod(0o755)
        if any(pin.name == "pip" and not pep440.accepts(USABLE_PIP, pin.version) for pin in self.pins() - present):
            argv = [*self.pip, "install", "--only-binary=:all:", f"pip{USABLE_PIP}", "wheel"]
            self._client.download(view, argv, None if present else argv, enough=True)  # the old one may yet do
        self.seeded |= self.pins() - present

    @cached_property
    def _seed(self) -> Path:
        script, seed = resources.files(__package__).joinpath("seed.py").read_text(), self._client.tools / "seed"
        with self._client.area.box.view(self._client.area.checkout) as view:
            _run(self._client, view, "-c", script, str(view.home / "seed"))
            shutil.move(view.home / "seed", seed)
        return seed

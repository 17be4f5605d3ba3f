"""Installs and imports some of a project's packages on another Python than the one that its tests run on."""

import shlex
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.python import interpreters, pep440, venv
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.settings import is_remote
from codegenie.errors import Unavailable
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import put

_IMPORT = "import site, sys; site.addsitedir(sys.argv[1]); list(map(__import__, sys.argv[2:]))"


class OlderPython:
    def __init__(self, client: PythonClient, series: str) -> None:
        """Raises Unavailable."""
        self._client, self._series = client, series
        python = interpreters.provide(interpreters.CPYTHON.exactly(series), client.area.channel)
        client.readable += python.readable
        # A view of its own, so that no build can touch the checkout, and the environment in its home lasts.
        self._view = View(client.area.box.folder("older"), client.area.box.folder("older-state"))
        for folder in (self._view.home, self._view.state / "tmp", self._view.tree / client.folder):
            folder.mkdir(parents=True, exist_ok=True)
        self._python = str(self._view.home / "venv/bin/python")
        run = self._run(str(python.program), "-I", "-m", "venv", str(self._view.home / "venv"))
        if run.ok and not any(
            pin.name == "pip" and pep440.accepts(venv.USABLE_PIP, pin.version)
            for pin, _ in venv.distributions(self._view.home / f"venv/lib/python{series}/site-packages")
        ):
            run = self._pip(["--only-binary=:all:", f"pip{venv.USABLE_PIP}", "wheel"])
        if not run.ok:
            raise Unavailable(f"{python.program} cannot make a virtual environment with pip.\n{_last_lines(run)}")

    def failures(self, inventory: Inventory, locations: Collection[str]) -> dict[str, str]:
        """The error of each package that does not install or import, with the locked versions of what it needs."""
        # What no file pins is installed at a release that suits this Python.
        locked = [
            p for p in inventory.packages.values() if p.source == "registry" and not p.unpinned
            if p.is_installed_on(self._series) and pep440.accepts(p.engines or "", f"{self._series}.99")
        ]  # fmt: skip
        limits = [_exact(p.pin) for p in locked if sum(other.name == p.name for other in locked) == 1]
        put(self._view.home, "constraints.txt", "".join(f"{line}\n" for line in limits).encode())
        pins = {at: inventory.packages[at].pin for at in locations if not inventory.packages[at].unpinned}
        together = self._install(list(pins.values())) if len(pins) > 1 else None
        errors = {}
        for at, pin in pins.items():
            folder, run = together if together and together[1].ok else self._install([pin])
            if run.ok:
                records = (record for found, record in venv.distributions(folder) if found.name == pin.name)
                modules = venv.modules([path for record in records for path in venv.code_files(record)])
                run = self._run(self._python, "-I", "-c", _IMPORT, str(folder), *modules)
            if not run.ok:
                errors[at] = _last_lines(run)
        return errors

    def _install(self, pins: Sequence[Pin]) -> tuple[Path, Run]:
        folder = Path(tempfile.mkdtemp(dir=self._view.home))
        flags = [f"--target={folder}", f"--constraint={self._view.home}/constraints.txt"]
        return folder, self._pip([*flags, *map(_exact, pins)])

    def _pip(self, args: Sequence[str]) -> Run:
        argv = [self._python, "-I", "-m", "pip", "install", "--no-compile", *args]
        places = self._client.in_use
        indexes = [place for place in places if is_remote(place)]
        env = {"PIP_INDEX_URL": indexes[0], "PIP_EXTRA_INDEX_URL": " ".join(indexes[1:])} if indexes else {}
        return self._client.download(self._view, argv, [*argv, "--only-binary=:all:"], env, enough=True)

    def _run(self, *argv: str) -> Run:
        return self._client.execute(self._view, shlex.join(argv))


def _exact(pin: Pin) -> str:
    return f"{pin.name}=={pin.version}"


def _last_lines(run: Run) -> str:
    return "".join(f"  {line[:300]}\n" for line in (run.output.strip() or str(run.stopped)).splitlines()[-6:])

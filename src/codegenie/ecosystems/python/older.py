"""Installs and imports some of a project's packages on another Python than the one that its tests run on."""

import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.python import interpreters, pep440, venv
from codegenie.ecosystems.python.additions import constraints_file
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.settings import is_remote
from codegenie.errors import Unavailable
from codegenie.sandbox.job import Run, View

_IMPORT = "import site, sys; site.addsitedir(sys.argv[1]); list(map(__import__, sys.argv[2:]))"


class OlderPython:
    def __init__(self, client: PythonClient, series: str) -> None:
        """Raises Unavailable."""
        self._client, self._box, self._series = client, client.area.box, series
        python = interpreters.provide(interpreters.CPYTHON.exactly(series), client.area.channel)
        client.readable += python.readable
        own = self._new_tree()
        self._python = str(own / "venv/bin/python")
        with self._box.view(own) as view:
            run = client.execute(view, shlex.join([str(python.program), "-I", "-m", "venv", str(own / "venv")]))
            if run.ok and not any(
                pin.name == "pip" and pep440.accepts(venv.USABLE_PIP, pin.version)
                for pin, _ in venv.distributions(own / f"venv/lib/python{series}/site-packages")
            ):
                run = self._pip(view, ["--only-binary=:all:", f"pip{venv.USABLE_PIP}", "wheel"])
        client.readable.append(own)  # its pip is given credentials, so no package may change it
        if not run.ok:
            raise Unavailable(f"{python.program} cannot make a virtual environment with pip.\n{_last_lines(run)}")

    def failures(self, inventory: Inventory, locations: Collection[str]) -> dict[str, str]:
        """The error of each package that does not install or import, with the locked versions of what it needs."""
        # What no file pins is installed at a release that suits this Python.
        locked = [
            p for p in inventory.packages.values() if p.source == "registry" and not p.unpinned
            if p.is_installed_on(self._series) and pep440.accepts(p.engines or "", f"{self._series}.99")
        ]  # fmt: skip
        limits = {p.name: p.version for p in locked if sum(other.name == p.name for other in locked) == 1}
        constraints = constraints_file(self._client, "older.txt", limits)
        pins = {at: inventory.packages[at].pin for at in locations if not inventory.packages[at].unpinned}
        together = self._install(list(pins.values()), constraints) if len(pins) > 1 else None
        errors = {}
        for at, pin in pins.items():
            folder, run = together if together and together[1].ok else self._install([pin], constraints)
            if run.ok:
                records = (record for found, record in venv.distributions(folder) if found.name == pin.name)
                modules = venv.modules([path for record in records for path in venv.code_files(record)])
                with self._box.view(folder.parent) as view:
                    run = self._client.execute(
                        view, shlex.join([self._python, "-I", "-c", _IMPORT, str(folder), *modules])
                    )
            if not run.ok:
                errors[at] = _last_lines(run)
        return errors

    def _install(self, pins: Sequence[Pin], constraints: Path) -> tuple[Path, Run]:
        with self._box.view(self._new_tree()) as view:
            folder = view.tree / "older-packages"
            return folder, self._pip(view, [f"--target={folder}", f"--constraint={constraints}", *map(_exact, pins)])

    def _new_tree(self) -> Path:
        """An empty folder to work in, away from the checkout. Commands start in the project's folder within it."""
        tree = self._box.folder("older")
        (tree / self._client.folder).mkdir(parents=True, exist_ok=True)
        return tree

    def _pip(self, view: View, args: Sequence[str]) -> Run:
        argv = [self._python, "-I", "-m", "pip", "install", "--no-compile", *args]
        places = self._client.in_use
        indexes = [place for place in places if is_remote(place)]
        env = {"PIP_INDEX_URL": indexes[0], "PIP_EXTRA_INDEX_URL": " ".join(indexes[1:])} if indexes else {}
        return self._client.download(view, argv, [*argv, "--only-binary=:all:"], env, enough=True)


def _exact(pin: Pin) -> str:
    return f"{pin.name}=={pin.version}"


def _last_lines(run: Run) -> str:
    return "".join(f"  {line[:300]}\n" for line in (run.output.strip() or str(run.stopped)).splitlines()[-6:])

"""Installs what a project's tests need beside its own packages. Nothing that is installed moves for it."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.python import markers, needs, pep440
from codegenie.ecosystems.python.client import PythonClient
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.tools import own_pip
from codegenie.ecosystems.python.venv import Venv, distributions
from codegenie.sandbox.job import Run, View

Wish = tuple[tuple[str, ...], ...]
"""Ways to ask pip for one thing, the best first."""

_SAYS_WHY = re.compile(r"(?im)^\s*(?:error|\w+Error|Exception): .*")


def requirements(asked: Iterable[Need], python: str) -> list[str]:
    """The needs that apply on this Python, as pip reads them. It has no `||`, so the last of such ranges is taken."""
    written = []
    for need in asked:
        if not need.url and need.machines() & markers.linux(python):
            extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
            written.append(need.name + extras + pep440.both(need.spec).rpartition(" || ")[2])
    return [text for text in dict.fromkeys(written) if needs.parse(text)]


def constraints_file(client: PythonClient, name: str, versions: Mapping[str, str]) -> Path:
    path = client.tools / name
    valid = ((package, version) for package, version in sorted(versions.items()) if pep440.parse(version))
    path.write_text("".join(f"{package}=={version}\n" for package, version in valid if needs.parse(package)))
    return path


class Additions:
    def __init__(self, client: PythonClient, venv: Venv) -> None:
        self._client, self._venv = client, venv
        self.pins: set[Pin] = set()
        """What was installed only for the tests."""
        self.failures: dict[Wish, str] = {}
        """What would not install for the untouched commit, with the cause. It is not tried again."""
        self._settled = False

    def install(
        self, view: View, asked: Sequence[Need], folders: Sequence[Wish], pins: Mapping[str, str], env: dict[str, str]
    ) -> float:
        """Installs as much as it can, and gives the seconds that it took. `pins` hold for what is not installed yet."""
        before, python = self._venv.pins(), self._client.python.minor
        present = {pin.name for pin in before}
        wishes = [wish for wish in folders if wish not in self.failures]
        for need in asked:
            if need.name not in present or need.extras:
                ways = [need._replace(spec="")] if need.name in present else [need, need._replace(spec="")]
                wish = tuple((text,) for text in requirements(ways, python))
                if wish and wish not in wishes and wish not in self.failures:
                    wishes.append(wish)
        runs: list[Run] = []
        if wishes:
            self._venv.add_pip(view)
            local = {pin for pin, folder in distributions(self._venv.site) if (folder / "direct_url.json").exists()}
            fixed = {name: version for name, version in pins.items() if name not in present}
            fixed |= dict(before - local - self._venv.seeded)
            flags = ["-c", str(constraints_file(self._client, "installed.txt", fixed))]
            runs = self._some(view, wishes, flags, env)
        self.pins |= self._venv.pins() - before
        self._settled = True
        return sum(run.seconds for run in runs)

    def notes(self) -> list[str]:
        return [
            f"`pip install {shlex.join(wish[0])}` fails, so the tests ran without that. {cause}".strip()
            for wish, cause in self.failures.items()
        ]

    def _some(self, view: View, wishes: list[Wish], flags: list[str], env: dict[str, str]) -> list[Run]:
        """Tries all at once. After a failure, those that pip names go apart from the others, or else each half does."""
        runs = [self._pip(view, [word for wish in wishes for word in wish[0]], flags, env)]
        if runs[0].ok:
            return runs
        if len(wishes) > 1:
            errors = " ".join(_SAYS_WHY.findall(runs[0].output)).lower()
            named = [wish for wish in wishes if re.search(rf" {re.escape(wish[-1][-1])}(?![\w-])", errors)]
            last = named if 0 < len(named) < len(wishes) else wishes[len(wishes) // 2 :]
            first = [wish for wish in wishes if wish not in last]
            return runs + self._some(view, first, flags, env) + self._some(view, last, flags, env)
        for way in wishes[0][1:]:
            # A folder that goes in alone must replace the index's release of itself, which a tool may have brought.
            runs.append(self._pip(view, way, [] if "--no-deps" in way else flags, env))
            if runs[-1].ok:
                return runs
        if not self._settled:
            self.failures[wishes[0]] = "".join(_SAYS_WHY.findall(runs[-1].output)[:1]).strip()[:200]
        return runs

    def _pip(self, view: View, args: Sequence[str], flags: list[str], env: dict[str, str]) -> Run:
        client = self._client
        if client.settings.has_logins:
            # The environment holds packages' code by now, so codegenie's own pip fetches the wheels.
            wheels, names = client.cache / "wheels", [word for word in args if needs.parse(word)]
            fetch = ["download", "--only-binary=:all:", f"--python-version={client.python.version}", f"--dest={wheels}"]
            with client.area.box.view(client.area.checkout) as clean:
                client.online(clean, [*own_pip(client), *fetch, *flags, *(names or ["setuptools"])], env, logins=True)
            flags = [*flags, f"--find-links={wheels}"]
        return client.online(view, [*self._venv.pip, "install", "--no-compile", *flags, *args], env, logins=False)

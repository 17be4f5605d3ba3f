"""Installs an npm project, and finds and runs its own checks."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from codegenie import textfile
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.npm import graph, reader
from codegenie.ecosystems.npm.client import Client
from codegenie.ecosystems.npm.settings import unset_variables
from codegenie.ecosystems.suites import does_nothing
from codegenie.jsontext import Object
from codegenie.sandbox.job import Run, View
from codegenie.sandbox.scratch import read_left_behind

_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}
_TYPE_CHECKS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "tsc")


@dataclass(frozen=True)
class Installed:
    """What lies in `node_modules`, by location, according to each package's own package.json."""

    pins: Mapping[str, Pin]
    has_scripts: bool


class Runner:
    def __init__(
        self,
        client: Client,
        source: reader.Source,
        npmrc: Mapping[str, str],
        checkout: Path,
        folder: str,
    ) -> None:
        self._client, self._source, self._npmrc = client, source, npmrc
        self._checkout, self._folder = checkout, folder
        self._scripts = {place: graph.table(document.value, "scripts") for place, document in source.manifests.items()}

    def install(self, files: Mapping[str, bytes], fresh: bool) -> Run:
        """A frozen install of `files`. Unless `fresh`, packages that are already in place are kept."""
        for name, data in files.items():
            file = textfile.decode(name, data)  # npm reads only UTF-8
            path = self._checkout / self._folder / posixpath.relpath(name, self._source.folder or ".")
            path.write_bytes(file.text.encode() if len(file.mark) == 2 else data)
        record = self._checkout / self._folder / "node_modules/.package-lock.json"
        recorded = None if fresh else read_left_behind(record, textfile.MAX_BYTES)
        with self._client.box.view(self._checkout) as view:
            run = self._client.download(view, self._folder, ["ci"] if fresh else ["ci", "--dry-run"])
            if fresh or not run.ok:
                return run
            # Many npm releases update their record of what is installed even in a dry run.
            record.unlink(missing_ok=True)
            if recorded and record.parent.is_dir():
                record.write_bytes(recorded)
            # `npm ci` has accepted the lockfile, so `npm install` follows it exactly.
            update = self._client.download(view, self._folder, ["install", "--no-save"])
            return replace(update, seconds=run.seconds + update.seconds)

    def installed(self) -> Installed:
        pins, scripts = {}, False
        for location in self._source.manifests:
            for place, folder in self._walk(location):
                manifest = _read_manifest(folder / reader.MANIFEST)
                if isinstance(manifest.get("version"), str):
                    pins[place] = Pin(str(manifest.get("name") or graph.slot_of(place)), manifest["version"])
                    scripts |= bool(_INSTALL_SCRIPTS & graph.table(manifest, "scripts").keys())
                    scripts |= (folder / "binding.gyp").exists()
        return Installed(pins, scripts)

    def scripts_command(self, installed: Installed) -> str | None:
        """What `npm ci` would have run, but for `prepublish`, which projects use to run their tests."""
        settings = {**self._client.settings.values, **self._npmrc, **self._client.settings.forced}
        if settings.get("ignore-scripts") == "true":
            return None
        own = any(
            scripts.keys() & (_INSTALL_SCRIPTS | {"prepare"} if place else _INSTALL_SCRIPTS)
            or (self._checkout / self._folder / place / "binding.gyp").exists()
            for place, scripts in self._scripts.items()
        )
        steps = ["npm rebuild --foreground-scripts"] * (installed.has_scripts or own)
        return " && ".join(steps + ["npm run prepare"] * ("prepare" in self._scripts[""])) or None

    def test_command(self) -> str | None:
        only_delegates = re.fullmatch(r"npm( run)? test( --?[\w-]+)+", self._scripts[""].get("test", "").strip())
        return None if only_delegates and not self._having("test")[1:] else self._run_script("test")

    def suites_left_out(self) -> list[str]:
        """Workspaces with tests of their own that the root's test script does not seem to run."""
        having = self._having("test")
        delegates = re.search(r"workspace|-ws?\b|\b(lerna|turbo|nx|wireit)\b", self._scripts[""].get("test", ""))
        return having[1:] if having[:1] == [""] and not delegates else []

    def _having(self, name: str) -> list[str]:
        return [
            place for place in ("", *self._source.workspaces) if not does_nothing(self._scripts[place].get(name, ""))
        ]

    def build_command(self, test_command: str | None) -> str | None:
        """Leaves out a script that `npm test` runs anyway."""
        root = self._scripts[""]
        in_tests = f"{root.get('pretest', '')} && {root.get('test', '')}" if test_command == "npm test" else ""
        commands = [self._run_script("build"), next(filter(None, map(self._run_script, _TYPE_CHECKS)), None)]
        return " && ".join(c for c in commands if c and not re.search(rf"{re.escape(c)}\s*(&&|$)", in_tests)) or None

    def run(self, view: View, command: str) -> Run:
        return self._client.execute(view, self._folder, command)

    def run_tests(self, view: View, command: str, installed: Installed) -> tuple[Run, frozenset[Pin] | None]:
        """Also gives the packages that the tests loaded, or None if no Node process could be watched."""
        log = view.home / ".codegenie-loaded"
        run = self._client.execute(view, self._folder, command, log)
        lines = os.fsdecode(read_left_behind(log, 64 << 20) or b"").splitlines()
        places = {os.path.relpath(line, view.tree / self._folder) for line in set(lines) if line.startswith("/")}
        return run, frozenset(pin for place, pin in installed.pins.items() if place in places) if lines else None

    def load_failures(self, view: View, locations: Collection[str]) -> dict[str, str]:
        """Loads the package at each location, and gives the error of each that fails."""
        script = ["node", str(self._client.tools / "load.cjs"), *(f"./{place}" for place in sorted(locations))]
        run = self.run(view, shlex.join(script))
        if not run.ok:
            return dict.fromkeys(locations, run.stopped or run.output)
        failed = re.findall(r"^FAILED \./(.*)\n((?:  .*\n)*)", run.output, re.MULTILINE)
        return dict(failed)

    def hints(self, run: Run) -> list[str]:
        hints = self._client.grants.hints(run, self._client.box.isolated)
        unset = [name for name in unset_variables(self._npmrc) if name not in self._client.grants.env]
        if unset and re.search(r"E40[134]|ENEEDAUTH|replace env|ERR_INVALID_URL", run.output):
            hints.append(
                f".npmrc uses {', '.join(unset)}, which a repository is not given. Put the credentials in your "
                "own ~/.npmrc, where scripts and tests cannot see them."
            )
        if "prepublish" in self._scripts[""] and "Cannot find module" in run.output:
            hints.append(
                'The prepublish script is not run; if the tests need it, pass --setup-command "npm run prepublish".'
            )
        return hints

    def _run_script(self, name: str) -> str | None:
        """The root's script if it has one, otherwise those of the workspaces."""
        command = "npm test" if name == "test" else f"npm run {name}"
        having = self._having(name)
        if not having:
            return None
        return command if having[0] == "" else " ".join([command, *(f"-w {shlex.quote(place)}" for place in having)])

    def _walk(self, location: str) -> Iterator[tuple[str, Path]]:
        modules = self._checkout / self._folder / location / "node_modules"
        for entry in _folders(modules):
            for folder in _folders(entry) if entry.name.startswith("@") else [entry]:
                place = graph.place_in(location, folder.relative_to(modules).as_posix())
                yield place, folder
                yield from self._walk(place)


def _folders(parent: Path) -> list[Path]:
    if parent.is_symlink() or not parent.is_dir():
        return []
    with os.scandir(parent) as entries:
        return [Path(e.path) for e in entries if e.is_dir(follow_symlinks=False) and not e.name.startswith(".")]


def _read_manifest(path: Path) -> Object:
    """An unreadable manifest counts as a missing package, which the comparison with the lockfile reports."""
    try:
        manifest = json.loads(read_left_behind(path, textfile.MAX_BYTES) or b"{}")
    except (ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}

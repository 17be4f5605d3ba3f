"""Installs a yarn project."""

import posixpath
import re
import shlex
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

from codegenie.ecosystems.javascript.manifests import MANIFEST, table
from codegenie.ecosystems.javascript.runner import GYP, INSTALL_SCRIPTS, NodeRunner, parse_manifest, pin_of, subfolders
from codegenie.ecosystems.javascript.yarn.mirror import Mirror
from codegenie.ecosystems.model import Pin
from codegenie.ecosystems.project import Installed, Tree
from codegenie.sandbox.job import Run
from codegenie.sandbox.scratch import read_left_behind
from codegenie.text.textfile import MAX_BYTES, decode


@dataclass
class ClassicRunner(NodeRunner):
    every_suite = "yarn test && yarn workspaces run test"
    mirror: Mirror

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        name = tree.inventory.file
        self.area.check_out({**tree.files, name: self.mirror.served(decode(name, tree.files[name]).readable).encode()})
        run = self.download("install", "--frozen-lockfile", "--disable-pnp")
        self.area.check_out(tree.files)
        return "yarn install --frozen-lockfile", run

    def scripts_command(self, installed: Installed) -> str | None:
        """Has npm run the packages' install scripts in yarn's tree, which yarn 1 cannot do apart from downloading.

        The project's own scripts are left to yarn, since they often refuse any other manager.
        """
        if self.ignores_scripts:
            return None
        built = [place for place, _, has_scripts in self.packages_in(installed.folders) if has_scripts]
        built += [p for p, own in self.scripts.items() if "install" not in own and (self.root / p / GYP).exists()]
        rebuild = shlex.join(["npm", "rebuild", "--foreground-scripts", *(f"./{place}" for place in built)])
        steps = self._own_scripts("", ["preinstall"]) + ([rebuild] if built else [])
        for place in self.source.workspaces:
            steps += self._own_scripts(place, ["preinstall", "install", "postinstall", "prepare"])
        return " && ".join(steps + self._own_scripts("", ["install", "postinstall", "prepare"])) or None

    def _own_scripts(self, place: str, names: list[str]) -> list[str]:
        scripts = self.scripts[place]
        around = ("preinstall", "postinstall") if "install" in scripts else ()  # `yarn run install` runs them too
        commands = [f"yarn run {name}" for name in names if name in scripts and name not in around]
        return [self.in_workspaces(command, [place]) for command in commands] if place else commands

    def notes(self, own_tests: bool, overridden: bool) -> list[str]:
        mirrored = b"yarn-offline-mirror" in (read_left_behind(self.root / ".yarnrc", MAX_BYTES) or b"")
        advice = "run `yarn install` to refresh the offline mirror."
        return super().notes(own_tests, overridden) + ([advice] if mirrored else [])


@dataclass
class BerryRunner(NodeRunner):
    every_suite = "yarn workspaces foreach --all run test"
    version: str

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self.area.check_out(tree.files)
        mode = "--skip-builds" if self.version.startswith("2.") else "--mode=skip-build"
        return "yarn install --immutable", self.download("install", "--immutable", mode)

    def store(self) -> list[str]:
        return [f"node_modules/.store/{folder.name}" for folder in subfolders(self.root / "node_modules/.store")]

    def copies_on_disk(self) -> Iterator[tuple[str, Pin, bool]]:
        yield from super().copies_on_disk()
        yield from self.packages_in(f"{place}/package" for place in self.store())
        yield from self._plug_n_play()

    def scripts_command(self, installed: Installed) -> str | None:
        needed = installed.has_scripts or self.own_install_scripts()
        return "YARN_ENABLE_NETWORK=0 yarn install --immutable --inline-builds" if needed else None

    def hints(self, run: Run) -> list[str]:
        unset = re.findall(r"Environment variable not found \((\w+)\)", run.output)
        advice = "A repository is not given your environment; pass --env {0}=VALUE, or write ${{{0}:-}} in .yarnrc.yml."
        return super().hints(run) + [advice.format(name) for name in unset]

    def node(self) -> list[str]:
        return ["yarn", "node"]

    def notes(self, own_tests: bool, overridden: bool) -> list[str]:
        prefix = posixpath.relpath(f"{self.folder or '.'}/.yarn/cache", self.area.prefix or ".")
        committed = any(path.startswith(prefix) and path.endswith(".zip") for path in self.area.files.paths)
        advice = "the repository commits yarn's cache; run `yarn install` on the branch and commit what it changes."
        return super().notes(own_tests, overridden) + ([advice] if committed else [])

    def _plug_n_play(self) -> Iterator[tuple[str, Pin, bool]]:
        """The packages in Plug'n'Play's archives. One with peers is also seen at a virtual path, which comes last."""
        data = parse_manifest(read_left_behind(self.root / ".pnp.data.json", MAX_BYTES))
        places = [
            posixpath.normpath(package["packageLocation"])
            for _, references in data.get("packageRegistryData", ())
            for _, package in references
            if package.get("linkType") == "HARD" or "/node_modules/" in package["packageLocation"]
        ]
        for place in sorted(set(places), key=lambda place: ("virtual_" in place, place)):
            archive, zipped, inside = _real_path(place).partition(".zip/")
            if not zipped:
                yield from ((place, pin, scripts) for _, pin, scripts in self.packages_in([archive]))
            elif (path := self.root / f"{archive}.zip").is_file():
                try:
                    with zipfile.ZipFile(path) as opened, opened.open(f"{inside}/{MANIFEST}") as file:
                        manifest = parse_manifest(file.read(MAX_BYTES))
                except (zipfile.BadZipFile, KeyError):  # the comparison with the lockfile reports it as missing
                    continue
                if pin := pin_of(place, manifest):
                    yield place, pin, bool(INSTALL_SCRIPTS & table(manifest, "scripts").keys())


def _real_path(place: str) -> str:
    """Resolves a virtual path: `.yarn/__virtual__/NAME/N/REST` stands for REST, N folders above `.yarn`."""
    parts = place.split("/")
    at = next((n for n, part in enumerate(parts) if part in ("__virtual__", "$$virtual")), None)
    if at is None or len(parts) < at + 4:
        return place
    return posixpath.normpath("/".join([*parts[:at], *[".."] * int(parts[at + 2]), *parts[at + 3 :]]))

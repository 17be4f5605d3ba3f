"""Installs a yarn project."""

import posixpath
import re
import shlex
import zipfile
from collections.abc import Iterator

from codegenie.ecosystems.javascript.manifests import MANIFEST, table
from codegenie.ecosystems.javascript.runner import (
    GYP,
    INSTALL_SCRIPTS,
    NodeRunner,
    by_pin,
    parse_manifest,
    pin_of,
    subfolders,
)
from codegenie.ecosystems.javascript.yarn.mirror import Mirror
from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Installed, Tree
from codegenie.sandbox.job import Run
from codegenie.sandbox.scratch import read_left_behind
from codegenie.text.textfile import MAX_BYTES, decode


class ClassicRunner(NodeRunner):
    every_suite = "yarn test && yarn workspaces run test"
    mirror: Mirror

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        name = tree.inventory.file
        self.write({**tree.files, name: self.mirror.served(decode(name, tree.files[name]).readable).encode()})
        with self.client.box.view(self.area.checkout) as view:
            run = self.client.download(view, self.folder, ["install", "--frozen-lockfile", "--disable-pnp"])
        self.write(tree.files)
        return "yarn install --frozen-lockfile", run

    def installed(self, inventory: Inventory) -> Installed:
        return by_pin(self.packages_in(place for location in self.scripts for place in self.walk(location)))

    def scripts_command(self, installed: Installed) -> str | None:
        """yarn 1 cannot run its packages' install scripts apart from downloading, but npm can run them in its tree.

        The project's own are left to yarn, since they often refuse any other manager.
        """
        if self.ignores_scripts:
            return None
        built = [place for place, _, has_scripts in self.packages_in(installed.folders) if has_scripts]
        built += [p for p, own in self.scripts.items() if "install" not in own and (self.root / p / GYP).exists()]
        rebuild = shlex.join(["npm", "rebuild", "--foreground-scripts", *(f"./{place}" for place in built)])
        steps = self._own_scripts("", ["preinstall"]) + [rebuild] * bool(built)
        for place in self.workspaces:
            steps += self._own_scripts(place, ["preinstall", "install", "postinstall", "prepare"])
        return " && ".join(steps + self._own_scripts("", ["install", "postinstall", "prepare"])) or None

    def _own_scripts(self, place: str, names: list[str]) -> list[str]:
        scripts = self.scripts[place]
        around = ("preinstall", "postinstall") if "install" in scripts else ()  # `yarn run install` runs them too
        commands = [f"yarn run {name}" for name in names if name in scripts and name not in around]
        return [self.in_workspaces(command, [place]) for command in commands] if place else commands

    def notes(self, own_tests: bool, overridden: bool) -> list[str]:
        mirrored = b"yarn-offline-mirror" in (read_left_behind(self.root / ".yarnrc", MAX_BYTES) or b"")
        return super().notes(own_tests, overridden) + ["run `yarn install` to refresh the offline mirror."] * mirrored


class BerryRunner(NodeRunner):
    every_suite = "yarn workspaces foreach --all run test"
    version: str

    def install(self, tree: Tree, fresh: bool) -> tuple[str, Run]:
        self.write(tree.files)
        mode = "--skip-builds" if self.version.startswith("2.") else "--mode=skip-build"
        with self.client.box.view(self.area.checkout) as view:
            return "yarn install --immutable", self.client.download(view, self.folder, ["install", "--immutable", mode])

    def installed(self, inventory: Inventory) -> Installed:
        store = [f"node_modules/.store/{folder.name}" for folder in subfolders(self.root / "node_modules/.store")]
        folders = [place for location in (*self.scripts, *store) for place in self.walk(location)]
        return by_pin([*self.packages_in([*folders, *(f"{place}/package" for place in store)]), *self._plug_n_play()])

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
        return super().notes(own_tests, overridden) + [advice] * committed

    def _plug_n_play(self) -> Iterator[tuple[str, Pin, bool]]:
        """Packages stay in their archives. One with peers is also seen at a virtual path, which comes last."""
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
    """`.yarn/__virtual__/NAME/N/REST` stands for REST, N folders above `.yarn`."""
    parts = place.split("/")
    at = next((n for n, part in enumerate(parts) if part in ("__virtual__", "$$virtual")), None)
    if at is None or len(parts) < at + 4:
        return place
    return posixpath.normpath("/".join([*parts[:at], *[".."] * int(parts[at + 2]), *parts[at + 3 :]]))

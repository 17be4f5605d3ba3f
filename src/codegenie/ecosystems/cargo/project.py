"""Puts together what `fix` needs for one Cargo project."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from codegenie.ecosystems.cargo import toolchains
from codegenie.ecosystems.cargo.client import CargoClient
from codegenie.ecosystems.cargo.manifests import LOCKFILE, Workspace
from codegenie.ecosystems.cargo.profile import CHANNEL, TOOLCHAIN_FILES
from codegenie.ecosystems.cargo.reader import ParsedCargo
from codegenie.ecosystems.cargo.registry import CargoRegistry
from codegenie.ecosystems.cargo.resolver import CargoResolver, UnlockedResolver, held_beside
from codegenie.ecosystems.cargo.runner import CargoRunner, UnlockedRunner
from codegenie.ecosystems.cargo.settings import CargoSettings
from codegenie.ecosystems.cargo.toolchains import Toolchain
from codegenie.ecosystems.cargo.unlocked import ParsedUnlocked
from codegenie.ecosystems.model import Inventory, Pin, Release
from codegenie.ecosystems.project import Project, WorkArea
from codegenie.repo.files import Files
from codegenie.repo.paths import inside, upwards
from codegenie.text import textfile

_READS_VERSION_4 = ">=1.78"
_MOST_BYTES = 1 << 20


@dataclass(frozen=True)
class _Releases:
    """The registry's releases, each with the crates that would have to move beside it."""

    registry: CargoRegistry
    resolver: CargoResolver

    def newer(self, pin: Pin) -> list[Release]:
        locked = self.resolver.untouched().inventory
        return [each._replace(peers=held_beside(pin, each.requires, locked)) for each in self.registry.newer(pin)]

    def matching(self, name: str, spec: str) -> list[Release]:
        return self.registry.matching(name, spec)


def open_project(area: WorkArea, inventory: Inventory) -> Project:
    locked = ParsedCargo(area.files, inventory.file) if inventory.file.endswith(LOCKFILE) else None
    wanted = area.runtime
    if locked and locked.lock.version >= 4:
        wanted = wanted._replace(allowed=", ".join(filter(None, [wanted.allowed, _READS_VERSION_4])))
    toolchain = _unstable(area, Workspace(area.files, inventory.folder)) or toolchains.provide(wanted, area.channel)
    settings = CargoSettings.load(toolchain.prefix / "bin")
    registry = CargoRegistry(settings, area.grants.download_hosts, locked.lock.entries if locked else ())
    area.closing.enter_context(closing(registry))
    source = locked or ParsedUnlocked(area.files, inventory.file, registry)
    client = CargoClient(area, toolchain, registry, source.lock.entries)
    resolver = (CargoResolver if locked else UnlockedResolver)(area, client, registry, source)
    runner = (CargoRunner if locked else UnlockedRunner)(area, client, registry, source)
    return Project(_Releases(registry, resolver), resolver, runner, toolchain.version, mend=resolver.mend)


def _unstable(area: WorkArea, workspace: Workspace) -> Toolchain | None:
    """The nightly or beta toolchain that the project needs, if this machine has it."""
    file, name = next(_channels(area.files, workspace), ("", ""))
    if not re.fullmatch(r"(nightly|beta)[\w-]*", name, re.ASCII):
        return None
    if (found := toolchains.unstable(name)) is None:
        area.say(f"Using a stable Rust, since {file} needs {name} and rustup has not installed it")
    return found


def _channels(files: Files, workspace: Workspace) -> Iterator[tuple[str, str]]:
    """The files that call for a channel, the most binding first: rustup's, and then code with unstable features."""
    pins = [inside(folder, name) for folder in upwards(workspace.folder) for name in TOOLCHAIN_FILES]
    roots = [inside(folder, name) for folder in workspace.members for name in ("src/lib.rs", "src/main.rs")]
    found = files.read_many([path for path in (*pins, *roots) if path in files.paths], _MOST_BYTES)
    for path in (path for path in (*pins, *roots) if path in found):
        text = textfile.decode(path, found[path]).readable
        if path in pins and (named := re.search(CHANNEL, text, re.MULTILINE)):
            yield path, named[2]
        elif re.search(r"(?m)^#!\[feature\(", text):
            yield path, "nightly"

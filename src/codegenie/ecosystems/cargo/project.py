"""Puts together what `fix` needs for one Cargo project."""

import re
from contextlib import closing
from dataclasses import dataclass

from codegenie.ecosystems import documents
from codegenie.ecosystems.cargo import toolchains
from codegenie.ecosystems.cargo.client import CargoClient
from codegenie.ecosystems.cargo.profile import PROFILE, TOOLCHAIN_FILES
from codegenie.ecosystems.cargo.reader import ParsedCargo
from codegenie.ecosystems.cargo.registry import CargoRegistry
from codegenie.ecosystems.cargo.resolver import CargoResolver, held_beside
from codegenie.ecosystems.cargo.runner import CargoRunner
from codegenie.ecosystems.cargo.settings import CargoSettings
from codegenie.ecosystems.cargo.toolchains import Toolchain
from codegenie.ecosystems.model import Inventory, Pin, Release
from codegenie.ecosystems.project import Project, WorkArea
from codegenie.repo.paths import inside, upwards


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
    source = ParsedCargo(area.files, inventory.file)
    toolchain = _unstable(area, source.folder) or toolchains.provide(area.runtime, area.channel)
    registry = CargoRegistry(CargoSettings.load(), area.grants.download_hosts, source.lock.entries)
    area.closing.enter_context(closing(registry))
    client = CargoClient(area, toolchain, registry, source.lock.entries)
    resolver = CargoResolver(area, client, registry, source)
    runner = CargoRunner(area, client, registry, source)
    return Project(_Releases(registry, resolver), resolver, runner, toolchain.version, mend=resolver.mend)


def _unstable(area: WorkArea, folder: str) -> Toolchain | None:
    """The nightly or beta toolchain that rustup's file asks for, if this machine has it."""
    paths = (inside(place, name) for place in upwards(folder) for name in TOOLCHAIN_FILES)
    file = next((documents.text(area.files, path) for path in paths if path in area.files.paths), None)
    named = file and re.search(PROFILE.version_patterns[TOOLCHAIN_FILES[0]], file.readable, re.MULTILINE)
    if not (file and named and re.fullmatch(r"(nightly|beta)[\w-]*", named[2], re.ASCII)):
        return None
    if (found := toolchains.unstable(named[2])) is None:
        area.say(f"Using a stable Rust, since {file.name} asks for {named[2]} and rustup has not installed it")
    return found

"""The package managers. Each is one module here, imported only when a repository has its files.

A module has `read(files, paths)`, which gives an Inventory for each project and an Unchecked for each file
that it cannot read. One that `fix` can edit also has a submodule `project`, with
`open_project(workshop, inventory)`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.files import Files
from codegenie.ecosystems.model import Inventory, Unchecked


class Manager(NamedTuple):
    name: str
    files: str  # a pattern for the end of a path

    def claims(self, path: str) -> bool:
        return bool(re.search(rf"(?:^|/)(?:{self.files})$", path))

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__package__}.{self.name}")

    @property
    def fixer(self) -> ModuleType | None:
        name = f"{self.module.__name__}.project"
        return import_module(name) if hasattr(self.module, "__path__") and find_spec(name) else None


MANAGERS = (
    Manager("npm", r"package-lock\.json|npm-shrinkwrap\.json"),
    Manager("yarn", r"yarn\.lock"),
    Manager("pnpm", r"pnpm-lock\.yaml"),
    Manager("bun", r"bun\.lock"),
    Manager(
        "pip", r"(?:[^/]*[-_.])?requirements[^/]*\.txt|requirements/[^/]+\.txt|requirements(?:-dev)?\.(?:lock|pip)"
    ),
    Manager("poetry", r"poetry\.lock"),
    Manager("uv", r"uv\.lock"),
    Manager("pipenv", r"Pipfile\.lock"),
    Manager("pylock", r"pylock(?:\.[^./]+)?\.toml"),
)


def manager_of(inventory: Inventory) -> Manager:
    return next(manager for manager in MANAGERS if manager.name == inventory.manager)


Reader = Callable[[Files, Sequence[str]], Iterator[Inventory | Unchecked]]


def each_lockfile(read_one: Callable[[Files, str], Inventory | None]) -> Reader:
    """`read`, for a manager whose every lockfile is a project."""

    def read(files: Files, paths: Sequence[str]) -> Iterator[Inventory | Unchecked]:
        for path in paths:
            try:
                if inventory := read_one(files, path):
                    yield inventory
            except Unreadable as error:
                yield error.unchecked

    return read

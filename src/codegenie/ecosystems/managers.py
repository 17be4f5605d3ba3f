"""The package managers. Each is one module here, imported only when a repository has its files.

A module has `read(files, paths)`, which gives an Inventory for each project and an Unchecked for each file
that it cannot read. One that `fix` can edit also has a submodule `project`, with
`open_project(area, inventory)`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from codegenie.ecosystems.documents import Unreadable
from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files
from codegenie.repo.unchecked import Unchecked


class Manager(NamedTuple):
    language: str
    name: str
    files: str  # a pattern for the end of a path

    def claims(self, path: str) -> bool:
        return bool(re.search(rf"(?:^|/)(?:{self.files})$", path))

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__package__}.{self.language}.{self.name}")

    @property
    def fixer(self) -> ModuleType | None:
        name = f"{self.module.__name__}.project"
        return import_module(name) if hasattr(self.module, "__path__") and find_spec(name) else None


MANAGERS = (
    Manager("javascript", "npm", r"package-lock\.json|npm-shrinkwrap\.json"),
    Manager("javascript", "yarn", r"yarn\.lock"),
    Manager("javascript", "pnpm", r"pnpm-lock\.yaml"),
    Manager("javascript", "bun", r"bun\.lock"),
    Manager(
        "python",
        "pip",
        r"(?:[^/]*[-_.])?requirements[^/]*\.txt|requirements/[^/]+\.txt|requirements(?:-dev)?\.(?:lock|pip)",
    ),
    Manager("python", "poetry", r"poetry\.lock"),
    Manager("python", "uv", r"uv\.lock"),
    Manager("python", "pipenv", r"Pipfile\.lock"),
    Manager("python", "pylock", r"pylock(?:\.[^./]+)?\.toml"),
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

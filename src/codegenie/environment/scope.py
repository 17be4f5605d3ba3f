"""One project among those of a repository."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from codegenie.ecosystems.commands import CommandRules, resolved
from codegenie.ecosystems.contract import Ecosystem
from codegenie.ecosystems.model import Inventory
from codegenie.ecosystems.supported import ECOSYSTEMS, ecosystem_named, manager_of
from codegenie.repo.files import Files


@dataclass(frozen=True)
class Scope:
    """Its paths lead from the top of the repository, where CI's files are."""

    files: Files
    prefix: str  # from the top to the folder that the inventory's paths start from
    inventory: Inventory
    runtime: str = ""  # the version that the tests will run on

    @cached_property
    def ecosystem(self) -> Ecosystem:
        return ecosystem_named(self.inventory.ecosystem)

    @cached_property
    def rules(self) -> CommandRules:
        return self.ecosystem.load_commands()

    @cached_property
    def other_rules(self) -> dict[str, CommandRules]:
        """Those of the other languages, by the program that runs their code."""
        return {each.runtime.lower(): each.load_commands() for each in ECOSYSTEMS if each is not self.ecosystem}

    @cached_property
    def folder(self) -> str:
        home = self.inventory.home
        return resolved(self.prefix, self._folder_of(self.inventory.file) if home is None else home)

    @cached_property
    def folders(self) -> frozenset[str]:
        """Every folder of the repository."""
        found = frontier = {posixpath.dirname(path) for path in self.files.paths}
        while frontier := {posixpath.dirname(folder) for folder in frontier} - found:
            found = found | frontier
        return frozenset(found)

    @cached_property
    def other_projects(self) -> frozenset[str]:
        """The folders of the language's other projects. This project's workspaces are not among them."""
        claimed = re.compile(rf"(?:^|/)(?:{'|'.join(manager.files for manager in self.ecosystem.managers)})$")
        roots = {self._folder_of(path) for path in self.files.paths if claimed.search(path)}
        marked = (posixpath.split(path) for path in self.files.paths)
        roots |= {folder for folder, name in marked if name in self.ecosystem.project_files}
        own = [*self.inventory.manifests, *self.inventory.lockfiles, *self.inventory.roots]
        roots -= {resolved(self.prefix, self._folder_of(path)) for path in own}
        return frozenset(roots - {resolved(self.folder, place) for place in ("", *self.inventory.local)})

    def _folder_of(self, path: str) -> str:
        is_free = manager_of(self.inventory).told_its_files
        return self.ecosystem.load_profile().project_folder(path) if is_free else posixpath.dirname(path)

    def owner(self, path: str) -> str | None:
        """The folder of the nearest project at or above a path."""
        while path != self.folder and path not in self.other_projects:
            if path in ("", "/", "//"):
                return None
            path = posixpath.dirname(path)
        return path

    def has(self, path: str) -> bool:
        return path in self.files.paths or path in self.folders

    def relative(self, path: str) -> str:
        """A path from the project's folder."""
        return posixpath.relpath(posixpath.join("/", path), posixpath.join("/", self.folder))

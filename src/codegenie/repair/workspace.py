"""One project's source files, and what any list of repairs makes of them.

Most runs repair nothing, so the parsers are imported only when a repair is tried.
"""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

from codegenie.ecosystems.project import Installed, Tree
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.proof.gates import Gates
from codegenie.recipes.languages import Language, language_for
from codegenie.repair.upgrades import Upgrade, folder_of
from codegenie.repo.files import Commit
from codegenie.text.textfile import TextFile

if TYPE_CHECKING:
    from codegenie.repair.api import Api

Texts = Mapping[str, str]
"""The text of source files, by path."""

_MOST_FOLDERS = 50


@dataclass(frozen=True, eq=False)
class Repair:
    """Edits that adapt the code to one upgrade.

    A repair goes into every tree that has its upgrade, whichever other repairs that tree has. So it is kept as a
    function of the texts, and not as their result.
    """

    upgrade: Upgrade
    edit: Callable[[Texts], Texts]  # returns the files that change
    made_by: Literal["recipe", "model"]
    maker: str  # the recipe's id, or the model's name
    bold: bool = False  # the recipe also made the guesses that only the tests can check


class Workspace:
    def __init__(self, commit: Commit, start: Tree, installed: Installed, gates: Gates) -> None:
        """`start` is the project as committed, and `installed` is what its install put on disk."""
        self._commit, self.installed, self._gates = commit, installed, gates
        self.start, self.inventory = start, start.inventory
        self.folder = folder_of(self.inventory)
        self._texts: dict[tuple[Repair, ...], Texts] = {}
        self._objections: dict[tuple[Repair, ...], str | None] = {}

    @property
    def language(self) -> Language:
        return language_for(self.inventory.ecosystem)

    @cached_property
    def _editable(self) -> dict[str, TextFile]:
        from codegenie.repair import editable

        layout = ecosystem_named(self.inventory.ecosystem).load_layout()
        commands = [step.command for step in self._gates.expected]
        return editable.sources(self._commit, self.folder, layout, self.start.files, commands)

    @cached_property
    def api(self) -> "Api":
        from codegenie.repair.api import Api

        folders = {posixpath.relpath(posixpath.dirname(path) or ".", self.folder or ".") for path in self.start.files}
        return Api(self._gates, self.language, sorted(folders | {"."}, key=len)[:_MOST_FOLDERS])

    def modules(self, package: str) -> set[str]:
        """The top-level names by which code imports a package."""
        return self._gates.runner.modules(package, self.installed)

    def texts(self, repairs: Sequence[Repair] = ()) -> Texts:
        """Every file that a repair may edit, after these repairs. It is read-only, since the guard compares with it."""
        key = tuple(repairs)
        if key not in self._texts:
            if key:
                before = self.texts(key[:-1])
                self._texts[key] = MappingProxyType({**before, **key[-1].edit(before)})
            else:
                self._texts[key] = MappingProxyType({path: file.text for path, file in self._editable.items()})
        return self._texts[key]

    def changed(self, before: Sequence[Repair], after: Sequence[Repair]) -> list[str]:
        """The files that differ between two lists of repairs."""
        old, new = self.texts(before), self.texts(after)
        return sorted(path for path in new if new[path] != old.get(path))

    def needed_by(self, tree: Tree, repairs: Sequence[Repair]) -> tuple[Repair, ...]:
        """The repairs whose upgrades are in the tree."""
        return tuple(repair for repair in repairs if repair.upgrade.is_in(self.inventory, tree.inventory))

    def objection(self, tree: Tree, repairs: Sequence[Repair]) -> str | None:
        """Why the guard refuses those of the repairs that go with a tree."""
        needed = self.needed_by(tree, repairs)
        if needed and needed not in self._objections:
            from codegenie.repair import guard

            self._objections[needed] = guard.objection(self.texts(), self._edited(needed))
        return self._objections.get(needed)

    def files(self, tree: Tree, repairs: Sequence[Repair]) -> dict[str, bytes]:
        """The repaired files of a tree, each in its own encoding. This is the only way from a repair to a file."""
        if objection := self.objection(tree, repairs):
            raise AssertionError(f"a repair that the guard refuses was about to be written: {objection}")
        edited = self._edited(self.needed_by(tree, repairs))
        return {path: self._editable[path].encode(text) for path, text in edited.items()}

    def _edited(self, needed: Sequence[Repair]) -> Texts:
        return {path: self.texts(needed)[path] for path in self.changed((), needed)} if needed else {}

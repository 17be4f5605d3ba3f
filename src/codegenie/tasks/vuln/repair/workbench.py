"""One project's source, the repairs that have been made to it, and the trying of another."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from codegenie.ecosystems.project import Runner, Tree
from codegenie.proof.gates import Failure, Gates
from codegenie.recipes import tripwires
from codegenie.recipes.apply import apply
from codegenie.recipes.model import Recipe
from codegenie.repo.files import Commit
from codegenie.tasks.vuln.moves import Move
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.repair import editable
from codegenie.tasks.vuln.repair.api import Api
from codegenie.tasks.vuln.repair.upgrades import Upgrade, folder_of
from codegenie.text.textfile import TextFile

Texts = Mapping[str, str]

GUARD = "repair"
_MOST_FOLDERS = 50


@dataclass(frozen=True, eq=False)
class Repair:
    """It is in every tree that has its upgrade, so it is kept as a function of whatever came before it."""

    upgrade: Upgrade
    edit: Callable[[Texts], Texts]  # gives the files that change
    made_by: Literal["recipe", "model"]
    maker: str  # the recipe's id, or the model
    bold: bool = False


class Workbench:
    def __init__(self, prover: Prover, checks: Gates, runner: Runner, files: Commit) -> None:
        self.prover, self._gates, self._runner, self._commit = prover, checks, runner, files
        self.start = prover.latest.start
        self.inventory = self.start.inventory
        self.folder, self.python = folder_of(self.inventory), self.inventory.ecosystem == "PyPI"
        self.repairs: list[Repair] = []
        self._results: dict[tuple[Repair, ...], Texts] = {}
        prover.sources = self.sources

    @cached_property
    def files(self) -> dict[str, TextFile]:
        """All that a repair may edit."""
        return editable.sources(self._commit, self.folder, self.python, self.start.files, self._gates.commands)

    @cached_property
    def api(self) -> Api:
        folders = {posixpath.relpath(posixpath.dirname(path) or ".", self.folder or ".") for path in self.start.files}
        return Api(self._runner, self._gates, self.python, sorted(folders | {"."}, key=len)[:_MOST_FOLDERS])

    def modules(self, name: str) -> set[str]:
        installed = self.prover.baseline.installed
        return self._runner.modules(name, installed) if installed else set()

    def texts(self, repairs: Sequence[Repair]) -> Texts:
        key = tuple(repairs)
        if key not in self._results:
            before = self.texts(key[:-1]) if key else {path: file.text for path, file in self.files.items()}
            self._results[key] = {**before, **key[-1].edit(before)} if key else before
        return self._results[key]

    def changed(self, before: Sequence[Repair], after: Sequence[Repair]) -> list[str]:
        old, new = self.texts(before), self.texts(after)
        return sorted(path for path in new if new[path] != old[path])

    def active(self, tree: Tree) -> list[Repair]:
        return [repair for repair in self.repairs if repair.upgrade.is_in(self.inventory, tree.inventory)]

    def sources(self, tree: Tree) -> dict[str, bytes]:
        repairs = self.active(tree)
        paths = self.changed((), repairs) if repairs else []
        return {path: self.files[path].encode(self.texts(repairs)[path]) for path in paths}

    def foreign(self, recipe: Recipe) -> set[str]:
        """The modules that it matches and that its package does not provide."""
        return {symbol.package(self.python) for symbol in recipe.bound()} - self.modules(recipe.package)

    def by_recipe(self, id: str, recipe: Recipe, upgrade: Upgrade, tree: Tree, bold: bool = False) -> Repair:
        """`tree` has the release that its guesses are checked against."""
        probe = partial(self.api.exists, tree)
        return Repair(upgrade, lambda texts: apply(recipe, texts, probe, bold), "recipe", id, bold)

    def judge(self, repairs: Sequence[Repair], moves: Collection[Move], confirm: bool = False) -> Failure | None:
        """These moves of the latest plan, with these repairs in place of the ones that have been made."""
        old, new = self.texts(()), self.texts(repairs)
        for path in self.changed((), repairs):
            if tripped := tripwires.in_edit(old[path], new[path]):
                return Failure(GUARD, f"The edit to {path} {tripped[0]}, which a repair may not do.")
        made, self.repairs = self.repairs, list(repairs)
        try:
            return self.prover.judge(moves, confirm)
        finally:
            self.repairs = made

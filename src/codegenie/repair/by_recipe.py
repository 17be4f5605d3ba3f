"""Repairs with the live recipes of the upgraded packages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from codegenie.ecosystems.project import Tree
from codegenie.ecosystems.supported import subject_of
from codegenie.proof.trial import BUILD, LOAD, SCRIPTS, SETUP, TESTS, USES, Failure
from codegenie.recipes import model
from codegenie.recipes.apply import apply
from codegenie.recipes.model import Recipe
from codegenie.repair.contract import Attempt, Breakage, Declined, Repaired
from codegenie.repair.learned import Learned
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair, Workspace

_MOST_ALONE = 6
_GATE_ORDER = (USES, SCRIPTS, SETUP, BUILD, TESTS, LOAD)


class _Match(NamedTuple):
    """A live recipe, and the upgrade that it is for."""

    id: str
    recipe: Recipe
    upgrade: Upgrade


@dataclass(frozen=True)
class RecipeRepairer:
    learned: Learned
    say: Callable[[str], None]

    def repair(self, breakage: Breakage, workspace: Workspace, attempt: Attempt) -> Repaired | Declined:
        """Tries the recipes all together, then each alone, and last with the guesses that only the tests can check."""
        earlier, matches = breakage.earlier, list(self._matches(breakage, workspace))
        choices = [(matches, False), *(([one], False) for one in matches[:_MOST_ALONE]), (matches, True)]
        certain = {id for id, recipe, upgrade in matches if recipe.is_crossed(upgrade.old, upgrade.new)}
        tried: list[tuple[list[Repair], Failure]] = []
        harmed: dict[str, Upgrade] = {}
        for chosen, bold in choices:
            repairs = _repairs(chosen, breakage, workspace, bold)
            if not repairs or any(not workspace.changed([*earlier, *old], [*earlier, *repairs]) for old, _ in tried):
                continue
            if not (unrepaired := attempt(())):
                return Repaired((), harmed=harmed)
            self.say(f"Repairing {breakage.upgrades[0]} with the recipe {_makers(repairs)}")
            if not (failure := attempt(repairs)):
                return Repaired(repairs, harmed=harmed)
            tried.append((repairs, failure))
            if len(repairs) == 1 and not bold and repairs[0].maker in certain and _is_earlier(failure, unrepaired):
                harmed[repairs[0].maker] = repairs[0].upgrade
        used = {repair.maker for repairs, _ in tried for repair in repairs}
        notes = [f"The recipe {id} found nothing to change." for id, _, _ in matches if id not in used]
        for repairs, failure in tried:
            paths = ", ".join(workspace.changed(earlier, [*earlier, *repairs]))
            guesses = " with its guesses" if repairs[0].bold else ""
            notes.append(f"The recipe {_makers(repairs)}{guesses} changed {paths}, but that was not enough. {failure}")
        return Declined("\n".join(notes), harmed=harmed)

    def _matches(self, breakage: Breakage, workspace: Workspace) -> Iterator[_Match]:
        """The recipes that are not in use yet, in the order of their releases, and the fuller one first."""
        inventory, used = workspace.inventory, {repair.maker for repair in breakage.earlier}
        for upgrade in breakage.upgrades:
            entries = self.learned.entries(subject_of(inventory.ecosystem, upgrade.name))
            decoded = [(entry.id, model.decode(entry.content, entry.id)) for entry in entries if entry.id not in used]
            found = [_Match(id, recipe, upgrade) for id, recipe in decoded if isinstance(recipe, Recipe)]
            for match in sorted(found, key=lambda one: (inventory.scheme.line(one.recipe.new), -len(one.recipe.parts))):
                if match.recipe.spans(upgrade.old, upgrade.new) and not foreign_modules(match.recipe, workspace):
                    yield match


def foreign_modules(recipe: Recipe, workspace: Workspace) -> set[str]:
    """The modules that a recipe matches although its package does not provide them."""
    return {symbol.package(workspace.language) for symbol in recipe.bound()} - workspace.modules(recipe.package)


def repair_with(
    id: str, recipe: Recipe, upgrade: Upgrade, workspace: Workspace, tree: Tree, bold: bool = False
) -> Repair:
    """The recipe's guesses are checked against the release that is in `tree`."""
    probe = partial(workspace.api.exists, tree)
    return Repair(upgrade, lambda texts: apply(recipe, texts, probe, bold), "recipe", id, bold)


def _repairs(matches: Sequence[_Match], breakage: Breakage, workspace: Workspace, bold: bool) -> list[Repair]:
    """A repair for each recipe that changes something.

    A part that two recipes share is used once, since a second swap of arguments would undo the first.
    """
    repairs: list[Repair] = []
    seen: set[str] = set()
    for id, recipe, upgrade in matches:
        rest = recipe.having([part for part in recipe.parts if model.part_essence(part) not in seen])
        seen.update(map(model.part_essence, rest.parts))
        repair, before = repair_with(id, rest, upgrade, workspace, breakage.tree, bold), [*breakage.earlier, *repairs]
        if workspace.changed(before, [*before, repair]):
            repairs.append(repair)
    return repairs


def _makers(repairs: Sequence[Repair]) -> str:
    return ", ".join(repair.maker for repair in repairs)


def _is_earlier(failure: Failure, other: Failure) -> bool:
    if failure.gate not in _GATE_ORDER or other.gate not in _GATE_ORDER:
        return False
    return _GATE_ORDER.index(failure.gate) < _GATE_ORDER.index(other.gate)

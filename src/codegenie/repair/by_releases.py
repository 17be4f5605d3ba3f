"""Repairs with edits that are derived from the two releases of the upgraded package."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from codegenie.proof.trial import GUARD, Failure
from codegenie.recipes import model
from codegenie.recipes.apply import apply
from codegenie.recipes.model import Recipe
from codegenie.recipes.symbols import Symbol
from codegenie.repair import methods
from codegenie.repair.contract import Attempt, Breakage, Declined, Repaired
from codegenie.repair.derive import Deriver, Mending
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair, Texts, Workspace
from codegenie.secrets.redact import short
from codegenie.uses.find import Use
from codegenie.uses.judge import Judged

_MOST_ATTEMPTS = 3
_MOST_ROUNDS = 3


@dataclass(frozen=True)
class DerivedRepairer:
    say: Callable[[str], None]

    def repair(self, breakage: Breakage, workspace: Workspace, attempt: Attempt) -> Repaired | Declined:
        """Tries the likeliest edit for every broken use, and then the next likeliest."""
        note, earlier, tried = "", breakage.earlier, list[list[Repair]]()
        for rank in range(_MOST_ATTEMPTS):
            repairs, stuck = _derive(breakage, workspace, rank)
            if stuck:
                note = note or f"The releases show no replacement for {stuck}."
            elif all(workspace.changed([*earlier, *other], [*earlier, *repairs]) for other in tried):
                tried.append(repairs)
                if repairs and not workspace.changed(earlier, [*earlier, *repairs]):
                    note = note or f"The releases suggest {_edits(repairs)}, but no file that may be edited takes that."
                    repairs = []
                repairs, failure = self._follow(repairs, breakage, workspace, attempt)
                if repairs and not failure:
                    return Repaired(repairs)
                if repairs:
                    note = note or f"The releases suggest {_edits(repairs)}, but that was not accepted. {failure}"
        return Declined(note)

    def _follow(
        self, repairs: list[Repair], breakage: Breakage, workspace: Workspace, attempt: Attempt
    ) -> tuple[list[Repair], Failure | None]:
        """Tries the repairs, and adds those that each failure points to."""
        renamed: list[str] = []
        for _ in range(_MOST_ROUNDS):
            if repairs:
                self.say(f"Repairing {breakage.upgrades[0]} with what its releases show: {_edits(repairs)}")
            if not (failure := attempt(repairs)):
                break
            texts = workspace.sources([*breakage.earlier, *repairs])
            if not (more := dict(methods.repairs_for(str(failure), breakage, workspace, texts))):
                break
            repairs, renamed = [*repairs, *more.values()], [*renamed, *more]
        doubt = next(methods.still_called(renamed, workspace.sources([*breakage.earlier, *repairs])), None)
        return repairs, attempt(repairs) or (Failure(GUARD, doubt) if doubt else None)


def _edits(repairs: Sequence[Repair]) -> str:
    return "; ".join(repair.maker for repair in repairs)


def _derive(breakage: Breakage, workspace: Workspace, rank: int) -> tuple[list[Repair], Use | None]:
    """The repairs, or a use for which there is none. A use that has moved may then show a further break."""
    repairs: list[Repair] = []
    mended: set[tuple[str, Symbol]] = set()
    for _ in range(_MOST_ROUNDS):
        so_far = [*breakage.earlier, *repairs]
        if workspace.objection(breakage.tree, so_far):
            break
        found = _broken_uses(breakage, workspace, so_far)
        if not (broken := {use: upgrade for use, upgrade in found.items() if (use.path, use.symbol) not in mended}):
            break
        deriver = Deriver(workspace, breakage.tree, list(broken))
        ways = {use: deriver.mendings(use) for use in broken}
        if stuck := [use for use in broken if not ways[use] and not workspace.is_test(use.path)]:
            return [], stuck[0]
        chosen = {use: each[min(rank, len(each) - 1)] for use, each in ways.items() if each}
        for repair in _repairs(chosen, broken, breakage, workspace):
            goes_on = repairs and (repairs[-1].upgrade, repairs[-1].bold) == (repair.upgrade, repair.bold)
            repairs.append(_joined(repairs.pop(), repair) if goes_on else repair)
        mended |= {(use.path, use.symbol) for use in broken}
    return repairs, None


def _broken_uses(breakage: Breakage, workspace: Workspace, repairs: Sequence[Repair]) -> dict[Use, Upgrade]:
    """An import follows the uses of its name, and a type can be told only by the compiler."""
    upgrades = {upgrade.name: upgrade for upgrade in breakage.upgrades}
    judged = {
        each: upgrades[checked.subject.new.name]
        for checked in workspace.checked(breakage.tree, repairs, thorough=True)
        if checked.subject.new.name in upgrades and not checked.within
        for each in checked.uses
        if each.use.kind not in ("import", "type") and not each.by_types
    }
    found = [each for each in judged if each.verdict == "broken"]
    doubts = [each for each in judged if each.use.guarded or each.use.kind == "value"]
    if doubts and not found and len(repairs) == len(breakage.earlier):  # the failures are those before any repair
        failures = "\n".join(map(str, breakage.failing_tests()))
        found = [each for each in doubts if _is_blamed(each, failures)]
        if len({each.use.statement for each in found if not each.use.guarded}) > 1:
            return {}  # the failure does not say which of them it is
    return {each.use: judged[each] for each in found}


def _is_blamed(judged: Judged, failures: str) -> bool:
    """The last of several imports has no guard, and a function that is passed on is called elsewhere."""
    use = judged.use
    if use.guarded:
        return judged.verdict != "sound" and (
            f"'{use.name}'" in failures or f"No module named '{use.symbol.module}'" in failures
        )
    return f" {use.name}() missing " in failures


def _repairs(
    chosen: Mapping[Use, Mending], upgrades: Mapping[Use, Upgrade], breakage: Breakage, workspace: Workspace
) -> Iterator[Repair]:
    """The guesses get a repair of their own, since the tests must run all of that."""
    probe = partial(workspace.api.exists, breakage.tree)
    for is_guess, upgrade in sorted({(mending.is_guess, upgrades[use]) for use, mending in chosen.items()}):
        own = [mending for use, mending in chosen.items() if (mending.is_guess, upgrades[use]) == (is_guess, upgrade)]
        parts = {model.part_essence(part): part for mending in own for part in mending.parts}
        recipe = Recipe(workspace.inventory.ecosystem, *upgrade).having(list(parts.values()))
        edit = partial(apply, recipe, probe=probe, bold=True, whole=True)
        summary = _summary(recipe.parts)
        yield Repair(upgrade, edit, "derived", f"a guess: {summary}" if is_guess else summary, is_guess)


def _joined(first: Repair, second: Repair) -> Repair:
    def edit(texts: Texts) -> Texts:
        made = first.edit(texts)
        return {**made, **second.edit({**texts, **made})}

    return replace(first, edit=edit, maker=f"{first.maker}, {second.maker}")


def _summary(parts: Sequence[model.RecipePart]) -> str:
    """The edits, with each symbol written as code would have it."""
    text = ", ".join(dict.fromkeys(map(model.describe, parts)))
    return short(re.sub(r"#(?=[\w$])", ".", text).replace("#", ""), 200)

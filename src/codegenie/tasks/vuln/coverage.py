"""What the final trial showed of each use of a changed package, and of each line that a repair edited."""

from collections.abc import Iterator

from msgspec import structs

from codegenie.ecosystems.model import Pin
from codegenie.tasks.vuln.commits import repairs_in
from codegenie.tasks.vuln.outcome import CheckedUse, CodeChange, PackageUses
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.solver import Solution


def uses_of(solution: Solution, prover: Prover) -> Iterator[PackageUses]:
    tree, proof = solution.plan.tree, solution.proof
    for checked in solution.workspace.checked(tree, solution.repairs) if proof.installed else ():
        uses = [
            CheckedUse(
                use.name,
                str(use.symbol),
                use.path,
                use.lines.start,
                prover.has_run(proof, use.statement),
                verdict == "sound",
                note,
            )
            for use, verdict, note, _ in checked.uses
        ]
        old, new, parent = checked.subject.old, checked.subject.new, checked.within and str(checked.within)
        if uses:
            yield PackageUses(old.name, old.version, new.version, parent, uses, tree.inventory.file)


def applied_by_uses(solution: Solution, prover: Prover) -> set[Pin]:
    """The packages, as they were, whose change the tests cannot vouch for."""
    plan, offers = solution.plan, prover.planner.offers
    return {
        change.old for move in plan.moves for change in offers.unexercised(move, plan.tree.inventory, solution.proof)
    }


def repairs_of(solution: Solution, prover: Prover) -> list[CodeChange]:
    workspace, repairs = solution.workspace, solution.repairs_for(solution.plan.tree)

    def not_run(at: int) -> list[str]:
        lines = workspace.edited_lines(repairs, at)
        return [
            f"{statement.file}:{line}" for line, statement in lines if not prover.has_run(solution.proof, statement)
        ]

    made = repairs_in(solution.plan.tree, solution)
    return [structs.replace(change, not_run=not_run(at)) for at, change in made.items()]

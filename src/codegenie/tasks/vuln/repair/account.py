"""Runs the repairs of one project if any is called for, and says what came of them."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from codegenie.ecosystems.project import Runner, Tree
from codegenie.ecosystems.supported import subject_of
from codegenie.ledger.episodes import Episode
from codegenie.proof.gates import Gates
from codegenie.proof.search import search
from codegenie.repo.files import Commit
from codegenie.repo.repository import Repo
from codegenie.tasks.vuln.moves import Reason
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.repair import upgrades
from codegenie.tasks.vuln.repair.knowledge import Knowledge
from codegenie.tasks.vuln.repair.upgrades import Upgrade, folder_of
from codegenie.tasks.vuln.report import Repaired

if TYPE_CHECKING:
    from codegenie.recipes.example import Example
    from codegenie.tasks.vuln.repair.repairer import Repairer
    from codegenie.tasks.vuln.repair.workbench import Workbench


class Repairs:
    def __init__(self, knowledge: Knowledge, repo: Repo, files: Commit, say: Callable[[str], None]) -> None:
        self._knowledge, self._repo, self._files, self._say = knowledge, repo, files, say
        self._work: tuple[Workbench, Repairer] | None = None

    def search(self, prover: Prover, checks: Gates, runner: Runner) -> None:
        """Leaves the prover at the best plan that there is, with repairs."""
        knowledge, original = self._knowledge, prover.latest.start.inventory

        def again() -> None:
            search(prover, lambda move: upgrades.is_risky(move, original, knowledge))

        again()
        broke = any(why.reason == Reason.BREAKS_TESTS for why in prover.planner.rejected.values())
        if knowledge.examine or (broke and (knowledge.chat or knowledge.any_entries())):
            from codegenie.tasks.vuln.repair.repairer import Repairer
            from codegenie.tasks.vuln.repair.workbench import Workbench

            bench = Workbench(prover, checks, runner, self._files)
            self._work = bench, Repairer(bench, knowledge, self._repo, self._say)
            self._work[1].run(again)
            if knowledge.examine:
                knowledge.examine(bench)

    def made(self, tree: Tree) -> list[Repaired]:
        if not self._work:
            return []
        bench = self._work[0]
        active = bench.active(tree)
        edits = [(repair, bench.changed(active[:at], active[: at + 1])) for at, repair in enumerate(active)]
        return [Repaired(*r.upgrade, r.made_by, r.maker, paths, tree.inventory.file) for r, paths in edits if paths]

    def remember(self, prover: Prover) -> None:
        """Upgrades within a declared range are too many to keep, unless they broke something."""
        tree, knowledge = prover.latest.tree, self._knowledge
        made, harmed = self.made(tree), self._work[1].harmed if self._work else {}
        passed = (Upgrade(*s.old, s.version) for move in prover.latest.moves for s in move.stretches)
        broken = (move for move, why in prover.planner.rejected.items() if why.reason == Reason.BREAKS_TESTS)
        broke = [*harmed.values(), *(upgrade for move in reversed([*broken]) for upgrade in upgrades.of_move(move))]
        broke += [Upgrade(each.package, each.old, each.new) for each in made]
        if not (latest := {upgrade.name: upgrade for upgrade in (*passed, *broke)}):
            return
        project = self._repo.identity(folder_of(tree.inventory))
        for name, upgrade in latest.items():
            episode = _episode(project, upgrade, upgrade in broke, made, harmed)
            knowledge.episodes.append((subject_of(tree.inventory.ecosystem, name), episode))
        knowledge.solved += self._examples(tree)

    def _examples(self, tree: Tree) -> "Iterator[Example]":
        active = self._work[0].active(tree) if self._work else []
        for at, repair in enumerate(active):
            if self._work and repair.made_by == "model":
                yield self._work[1].example(active[:at], repair)


def _episode(
    project: str, upgrade: Upgrade, broke: bool, made: list[Repaired], harmed: Mapping[str, Upgrade]
) -> Episode:
    own = [each for each in made if each.package == upgrade.name]
    helped = tuple(each.maker for each in own if each.made_by == "recipe")
    harms = tuple(id for id, other in harmed.items() if other.name == upgrade.name and id not in helped)
    return Episode(project, upgrade.old, upgrade.new, broke, own[0].made_by if own else None, helped, harms)

"""Finds the most moves that pass the gates, and then tries to repair the code for those that break it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.project import Tree
from codegenie.errors import UserError
from codegenie.proof import gates
from codegenie.proof.gates import Baseline, Failure, Trial
from codegenie.proof.search import search
from codegenie.repair import upgrades
from codegenie.repair.contract import Breakage, Declined, Repaired, Repairer
from codegenie.repair.learned import Learned
from codegenie.repair.workspace import Repair, Workspace
from codegenie.tasks.contract import Say
from codegenie.tasks.vuln.installed import BUNDLES
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.planner import Plan
from codegenie.tasks.vuln.prover import Prover


@dataclass(frozen=True)
class Solution:
    """A plan that has passed the gates, with the repairs that it needs."""

    plan: Plan
    repairs: tuple[Repair, ...]
    workspace: Workspace
    baseline: Baseline
    proof: Trial
    flaky: bool  # a tree failed once and then passed
    answers: tuple[Repaired | Declined, ...] = ()  # all that the repairers said

    @property
    def halted(self) -> UserError | None:
        """Why the model is to be asked no more."""
        return next((a.halted for a in self.answers if isinstance(a, Declined) and a.halted), None)

    def repairs_for(self, tree: Tree) -> tuple[Repair, ...]:
        return self.workspace.needed_by(tree, self.repairs)

    def sources_for(self, tree: Tree) -> dict[str, bytes]:
        """The repaired files that go with a tree."""
        return self.workspace.files(self.repairs_for(tree))


class Solver:
    def __init__(self, prover: Prover, learned: Learned, say: Say) -> None:
        self._planner, self._prover, self._learned = prover.planner, prover, learned
        self._say_once = cache(say)

    def search(self, rejected: Mapping[Move, Rejection] = {}, repairs: tuple[Repair, ...] = ()) -> Solution:
        """The best plan that passes with these repairs, and that has none of the rejected moves."""
        prover, start = self._prover, self._planner.start
        problem = _Problem(prover, repairs, self._say_once, Plan(start, (), rejected))
        search(problem, self._is_risky)
        plan = problem.latest
        proof = prover.trial_of(plan, repairs)
        return Solution(plan, repairs, prover.workspace, prover.baseline, proof, prover.saw_flaky_failure)

    def repair(self, solution: Solution, repairers: Sequence[Repairer]) -> Solution:
        """Takes one package's broken moves at a time to the repairers, and searches again after each."""
        seen: set[Move] = set()
        answers: list[Repaired | Declined] = []
        while repairers and (broken := [move for move in solution.plan.broken if move not in seen]):
            group = [move for move in broken if move.package == broken[0].package]
            seen.update(group)
            rejected, repairs, said = self._repair_one_of(group, solution, repairers)
            answers += [answer for _, answer in said]
            halted = [repairer for repairer, answer in said if isinstance(answer, Declined) and answer.halted]
            repairers = [repairer for repairer in repairers if repairer not in halted]
            solution = self.search(rejected, repairs)
        return replace(solution, answers=tuple(answers))

    def _repair_one_of(
        self, group: list[Move], solution: Solution, repairers: Sequence[Repairer]
    ) -> tuple[Mapping[Move, Rejection], tuple[Repair, ...], list[tuple[Repairer, Repaired | Declined]]]:
        """The moves are alternatives, the best first. Returns the rejections and repairs to go on with."""
        rejected, earlier = solution.plan.rejected, solution.repairs
        noted, said = dict(rejected), []
        for repairer in repairers:
            for at, move in enumerate(group):
                plan = self._planner.plan((), {m: why for m, why in rejected.items() if m not in group[at:]})
                if (answer := self._ask(repairer, move, plan, solution)) is None:
                    continue
                said.append((repairer, answer))
                if isinstance(answer, Repaired):
                    return plan.rejected, (*earlier, *answer.repairs), said
                if answer.note:
                    noted[move] = noted[move]._replace(detail=f"{noted[move].detail}\n{answer.note}")
                if answer.halted:
                    break
        return noted, earlier, said

    def _ask(self, repairer: Repairer, move: Move, plan: Plan, solution: Solution) -> Repaired | Declined | None:
        """Asks about one move of `plan`, on top of those that pass. None if that upgrades nothing to repair for."""
        passing, earlier = solution.plan.moves, solution.repairs
        moves = [each for each in plan.moves if each in passing or each == move]
        try:
            tree = self._planner.replay(plan, moves)
        except Refused:
            return None
        # The code is still written for the committed release, unless a repair has adapted it to a later one.
        repaired = {repair.upgrade.name for repair in earlier}
        since_commit = {each.name: each for each in upgrades.between(plan.start.inventory, tree.inventory)}
        found = [
            each if each.name in repaired else since_commit.get(each.name, each)
            for each in upgrades.between(solution.plan.tree.inventory, tree.inventory)
        ]
        if move not in moves or not found:
            return None
        found.sort(key=lambda upgrade: upgrade.name != move.package)
        return repairer.repair(
            Breakage(found, tree, earlier),
            solution.workspace,
            lambda repairs: self._prover.judge(plan, moves, [*earlier, *repairs]),
        )

    def _is_risky(self, move: Move) -> bool:
        inventory = self._planner.start.inventory
        return any(self._learned.usually_breaks(upgrade, inventory) for upgrade in move.upgrades)


@dataclass
class _Problem:
    """The state of one search, in the form that `proof.search` works on."""

    prover: Prover
    repairs: tuple[Repair, ...]
    say: Say
    latest: Plan

    def plan(self, held: Collection[Move]) -> Sequence[Move]:
        self.latest = self.prover.planner.plan(held, self.latest.rejected)
        self.prover.planner.relock_ahead(self.latest)
        return self.latest.moves

    def judge(self, moves: Collection[Move], confirm: bool) -> Failure | None:
        return self.prover.judge(self.latest, moves, self.repairs, confirm)

    def accept(self) -> bool:
        """The plan was made on a forecast of what the tests would load. Its trial shows what they did load."""
        unexercised = self.prover.planner.unexercised(
            self.latest, self.prover.trial_of(self.latest, self.repairs).loaded
        )
        self._reject(dict.fromkeys(unexercised, Rejection(Reason.NOT_EXERCISED, "")))
        return not unexercised

    def overlap(self, one: Move, other: Move) -> bool:
        return bool(one.pins & other.pins)

    def reject(self, move: Move, failure: Failure) -> None:
        self.say(f"Holding back {move}: it fails the {failure.gate} gate")
        reason = Reason.FAILS_GATE
        if failure.gate in (gates.TESTS, gates.BUILD, gates.LOAD):
            reason = Reason.BREAKS_TESTS
        elif failure.gate == gates.INSTALLED and BUNDLES in failure.lines:
            reason = Reason.BLOCKED_BY_PARENT
        self._reject({move: Rejection(reason, str(failure))})

    def forgive(self, move: Move) -> None:
        self.latest = replace(self.latest, rejected={m: why for m, why in self.latest.rejected.items() if m != move})

    def _reject(self, rejections: Mapping[Move, Rejection]) -> None:
        self.latest = replace(self.latest, rejected={**self.latest.rejected, **rejections})

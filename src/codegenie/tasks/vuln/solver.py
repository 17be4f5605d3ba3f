"""Finds the most moves that pass the gates, and then tries to repair the code for those that break it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from codegenie.ecosystems.model import Refused
from codegenie.ecosystems.project import Tree
from codegenie.proof.search import search
from codegenie.proof.trial import BUILD, INSTALLED, LOAD, OLDEST, TESTS, USES, Failure, Trial
from codegenie.repair import upgrades
from codegenie.repair.contract import Breakage, Declined, Repaired, Repairer
from codegenie.repair.learned import Learned
from codegenie.repair.upgrades import Upgrade
from codegenie.repair.workspace import Repair, Workspace
from codegenie.tasks.contract import Say
from codegenie.tasks.vuln import blame
from codegenie.tasks.vuln.installed import BUNDLES
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.planner import Plan, Round
from codegenie.tasks.vuln.prover import Prover

_WITH_A_RECORD = 50  # how much likelier a move is to fail if one like it has
_MOST_TIDYINGS = 2


@dataclass(frozen=True)
class Solution:
    """A plan that has passed the gates, with the repairs that it needs."""

    plan: Plan
    repairs: tuple[Repair, ...]
    workspace: Workspace
    baseline: Trial
    proof: Trial
    harmed: Mapping[str, Upgrade] = field(default_factory=dict)  # the recipes that made a failure worse, by id

    def repairs_for(self, tree: Tree) -> tuple[Repair, ...]:
        return self.workspace.needed_by(tree, self.repairs)


class Solver:
    def __init__(self, prover: Prover, learned: Learned, say: Say) -> None:
        self._planner, self._prover, self._learned = prover.planner, prover, learned
        self._say_once = cache(say)

    def search(
        self,
        rejected: Mapping[Move, Rejection] = {},
        repairs: tuple[Repair, ...] = (),
        base: Plan | None = None,
        tidy: bool = True,
    ) -> Solution:
        """The best plan that passes with these repairs and has none of the rejected moves. It goes on from `base`.

        With `tidy`, it ends by looking for a plan that does the same with fewer moves, which may cost a test run.
        """
        prover, start = self._prover, self._planner.start
        problem = _Problem(
            prover, repairs, self._say_once, cache(self._is_risky), Plan(start, base.rounds if base else (), rejected)
        )
        problem.tidyings = _MOST_TIDYINGS if tidy else 0
        self._planner.start_clock()
        search(problem)
        plan = problem.latest
        proof = prover.trial_of(plan, repairs)
        return Solution(plan, repairs, prover.workspace, prover.baseline, proof)

    def repair(self, solution: Solution, repairers: Sequence[Repairer]) -> Solution:
        """Takes one package's broken moves at a time to the repairers, and searches again after each."""
        seen: set[Move] = set()
        while repairers and (broken := [move for move in solution.plan.broken if move not in seen]):
            if self._planner.is_out_of_time:
                break
            group = [move for move in broken if move.package == broken[0].package]
            seen.update(group)
            solution = self._repair_one_of(group, solution, repairers)
        return solution

    def _repair_one_of(self, group: list[Move], solution: Solution, repairers: Sequence[Repairer]) -> Solution:
        """The moves are alternatives, the best first. Those that nobody repairs stay rejected, with a note."""
        rejected, harmed = solution.plan.rejected, dict(solution.harmed)
        noted = dict(rejected)
        for repairer in repairers:
            for at, move in enumerate(group):
                plan = self._planner.plan(
                    (), {m: why for m, why in rejected.items() if m not in group[at:]}, solution.plan
                )
                answer = self._ask(repairer, move, plan, solution)
                harmed |= answer.harmed
                if isinstance(answer, Repaired):
                    return replace(
                        self.search(plan.rejected, (*solution.repairs, *answer.repairs), plan), harmed=harmed
                    )
                if answer.note:
                    noted[move] = noted[move]._replace(detail=f"{noted[move].detail}\n{answer.note}")
        return replace(solution, plan=replace(solution.plan, rejected=noted), harmed=harmed)

    def _ask(self, repairer: Repairer, move: Move, plan: Plan, solution: Solution) -> Repaired | Declined:
        """Asks about one move of `plan`, on top of those that pass. A claim of success is checked."""
        passing, earlier = solution.plan.moves, solution.repairs
        moves = [each for each in plan.moves if each in passing or each == move]
        try:
            tree = self._planner.replay(plan, moves)
        except Refused:
            return Declined()
        # The code is still written for the committed release, unless a repair has adapted it to a later one.
        repaired = {repair.upgrade.name for repair in earlier}
        since_commit = {each.name: each for each in upgrades.between(plan.start.inventory, tree.inventory)}
        found = [
            each if each.name in repaired else since_commit.get(each.name, each)
            for each in upgrades.between(solution.plan.tree.inventory, tree.inventory)
        ]
        if move not in moves or not found:
            return Declined()
        found.sort(key=lambda upgrade: upgrade.name != move.package)

        def attempt(repairs: Sequence[Repair]) -> Failure | None:
            return self._prover.judge(plan, moves, [*earlier, *repairs])

        tests = partial(self._prover.failing_tests, plan, moves, earlier)
        answer = repairer.repair(Breakage(found, tree, earlier, tests), solution.workspace, attempt)
        if isinstance(answer, Repaired) and (failure := attempt(answer.repairs)):  # free, if the repairer tried them
            return Declined(f"A repair was refused. {failure}", answer.harmed)
        return answer

    def _is_risky(self, move: Move) -> bool:
        inventory = self._planner.start.inventory
        return any(self._learned.usually_breaks(upgrade, inventory) for upgrade in move.upgrades)


@dataclass
class _Problem:
    """The state of one search, in the form that `proof.search` works on."""

    prover: Prover
    repairs: tuple[Repair, ...]
    say: Say
    is_risky: Callable[[Move], bool]
    latest: Plan
    focus: Failure | None = None  # the last failure of a whole plan, which bisection looks for
    failures: dict[Move, Failure] = field(default_factory=dict)
    is_tidy: bool = True  # the latest plan was made from the start
    tidyings: int = 0  # how many more may be made
    passed: tuple[Round, ...] = ()  # those of the last plan that was accepted
    steady: list[Failure] = field(default_factory=list)  # each has happened twice

    def plan(self, held: Collection[Move]) -> Sequence[Move]:
        base = self.latest if self.latest.rounds else None
        self.latest, self.is_tidy = self.prover.planner.plan(held, self.latest.rejected, base), base is None
        if not held:
            self.prover.planner.relock_ahead(self.latest)
        return self.latest.moves

    def give_up(self) -> bool:
        if not (self.passed and self.prover.planner.is_out_of_time):
            return False
        self.latest = replace(self.latest, rounds=self.passed)
        return True

    def tidy(self) -> bool:
        if self.is_tidy or not self.tidyings:
            return False
        self.latest, self.tidyings = replace(self.latest, rounds=()), self.tidyings - 1
        return True

    def judge(self, moves: Collection[Move], confirm: bool) -> Failure | None:
        # Another release of a package that broke some tests is likely to break the same ones.
        known = [failure for move, failure in self.failures.items() if any(self.overlap(move, m) for m in moves)]
        if len(moves) < len(self.latest.moves):
            return self._judge(moves, confirm, self.focus)
        focus = next((failure for failure in known if self.prover.is_quicker_alone(failure)), None)
        failure = self._judge(moves, confirm, focus) if focus else None
        failure = failure or self._judge(moves, confirm, None)
        self.focus = failure or self.focus
        return failure

    def _judge(self, moves: Collection[Move], confirm: bool, focus: Failure | None) -> Failure | None:
        failure = self.prover.judge(self.latest, moves, self.repairs, False, focus)
        if failure and confirm and not any(map(failure.is_like, self.steady)):
            failure = self.prover.judge(self.latest, moves, self.repairs, True, focus)
            self.steady += [failure] if failure else []
        return failure

    def accept(self) -> bool:
        """The plan was made on a forecast of what the tests would load. Its trial shows what they did load."""
        plan, offers = self.latest, self.prover.planner.offers
        trial = self.prover.trial_of(plan, self.repairs)
        checked = self.prover.workspace.checked(plan.tree, self.repairs) if trial.installed else []
        offered = {m: why for m in plan.moves if (why := offers.by_trial(m, plan.tree.inventory, trial, checked))}
        self._reject(offered)
        self.passed = self.passed if offered else plan.rounds
        return not offered

    def overlap(self, one: Move, other: Move) -> bool:
        """A package that only follows, such as a peer, does not count: unrelated moves often share one."""
        return bool({one.package, one.target.name} & {other.package, other.target.name})

    def may_need(self, move: Move, other: Move) -> bool:
        return blame.may_need(move, other, self.latest.tree.inventory)

    def odds(self, failure: Failure, move: Move) -> float:
        has_record = self.is_risky(move) or any(self.overlap(move, other) for other in self.failures)
        named = blame.odds(failure, move, self.latest.start.inventory, self.latest.tree.inventory)
        return named * (_WITH_A_RECORD if has_record else 1)

    def reject(self, move: Move, failure: Failure) -> None:
        self.say(f"Holding back {move}: it fails the {failure.gate} gate")
        self.failures[move] = failure
        reason = Reason.FAILS_GATE
        if failure.gate in (TESTS, BUILD, LOAD, USES):
            reason = Reason.BREAKS_TESTS
        elif failure.gate == OLDEST:
            reason = Reason.ENGINES
        elif failure.gate == INSTALLED and BUNDLES in failure.lines:
            reason = Reason.BLOCKED_BY_PARENT
        self._reject({move: Rejection(reason, str(failure))})

    def forgive(self, move: Move) -> None:
        self.latest = replace(self.latest, rejected={m: why for m, why in self.latest.rejected.items() if m != move})

    def _reject(self, rejections: Mapping[Move, Rejection]) -> None:
        self.latest = replace(self.latest, rejected={**self.latest.rejected, **rejections})

"""Tries each upgrade that fails again, with more packages moving along, and keeps as few of them as pass."""

from collections.abc import Mapping
from dataclasses import replace

from codegenie.ecosystems.model import Refused
from codegenie.tasks.contract import Say
from codegenie.tasks.vuln.companions import Companions, wider
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.solver import Solution, Solver

_MOST_TRIALS = 6  # for one package
_MOST_SETS = 24  # one that the manager refuses costs no trial


def widen_all(solver: Solver, prover: Prover, solution: Solution, say: Say) -> Solution:
    """Takes the best move of each package that is still vulnerable. Its alternatives would need the same company."""
    seen: set[str] = set()
    while True:
        failing = (Reason.BREAKS_TESTS, Reason.FAILS_GATE)
        left = {pin.name for pin in solution.plan.tree.inventory.copies if prover.planner.rules.goals(pin)} - seen
        moves = [m for m, why in solution.plan.rejected.items() if why.reason in failing and m.target.name in left]
        if not moves or prover.planner.is_out_of_time:
            return solution
        seen.add(moves[0].target.name)
        passes, rejected = _Widening(prover, solution, moves[0], say).run()
        if passes:
            solution = solver.search(rejected, solution.repairs, solution.plan)
        else:
            solution = replace(solution, plan=replace(solution.plan, rejected=rejected))


class _Widening:
    def __init__(self, prover: Prover, solution: Solution, move: Move, say: Say) -> None:
        self._prover, self._planner, self._solution, self._move, self._say = prover, prover.planner, solution, move, say
        self._trials = 0

    def run(self) -> tuple[bool, Mapping[Move, Rejection]]:
        """Leaves the planner with the set that got furthest. Gives whether it passes, and what is ruled out."""
        move, rejected = self._move, self._solution.plan.rejected
        before, rules = self._solution.plan.tree.inventory, self._planner.rules
        chosen: Companions = {}
        complaint, furthest = rejected[move].detail, dict[Move, Rejection]()
        tried: list[Companions] = []
        while self._trials < _MOST_TRIALS and len(tried) < _MOST_SETS:
            if not (more := next((s for s in wider(move, complaint, before, chosen, rules) if s not in tried), None)):
                break
            tried.append(more)
            wide, why = self._try(more)
            if wide and why is None:
                self._planner.companions[move.bumps[0]] = self._fewest(more)
                return True, rejected
            if wide and why and why.detail != complaint:  # the failure has moved on, so this step stays
                chosen, complaint, furthest = more, why.detail, {wide: why}
        self._planner.companions[move.bumps[0]] = chosen
        return False, {**rejected, **furthest}

    def _fewest(self, passing: Companions) -> Companions:
        for pin in list(passing):
            fewer = {other: version for other, version in passing.items() if other != pin}
            if fewer and (answer := self._try(fewer))[0] and answer[1] is None:
                passing = fewer
        return passing

    def _try(self, companions: Companions) -> tuple[Move | None, Rejection | None]:
        """The move with these companions, if there is one, and why it fails on top of the moves that pass."""
        self._planner.companions[self._move.bumps[0]] = companions
        passing, repairs = self._solution.plan, self._solution.repairs
        plan = self._planner.plan((), passing.rejected, passing)

        def is_it(move: Move) -> bool:
            return move.companions == tuple(companions) and move not in passing.rejected and move not in passing.moves

        if (wide := next(filter(is_it, plan.moves), None)) is None:
            return next(((move, why) for move, why in plan.rejected.items() if is_it(move)), (None, None))
        moves = [move for move in plan.moves if move in passing.moves or move == wide]
        try:
            self._planner.replay(plan, moves)
        except Refused:  # it resolves only with the moves that follow it
            moves = plan.moves
        self._say(f"Trying {wide}")
        self._trials += 1
        failure = self._prover.judge(plan, moves, repairs)
        return wide, Rejection(Reason.BREAKS_TESTS, str(failure)) if failure else None

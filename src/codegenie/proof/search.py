"""Finds a set of moves that passes, and to which nothing more can be added.

Everything is tried at once. If a failure points to some moves, they are held on suspicion. Otherwise bisection finds
the first move that breaks the ones before it, and that is held with its relatives. Once the rest pass, each held move
is tried on top of them, and after it the alternatives to it.
"""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Generic, Protocol, TypeVar

from codegenie.proof.trial import Failure

Move = TypeVar("Move")

# Each rescue costs a test run, and with many culprits it is unlikely that all but one are innocent.
_MOST_RESCUED = 6
# A wrong suspicion wastes two trials, and a right one spares about four.
_SHARE_OF_A_SUSPECT = 1 / 3
_FAR_ABOVE = 100


class Problem(Protocol, Generic[Move]):
    def plan(self, held: Collection[Move]) -> Sequence[Move]:
        """The best moves that are left, in order, without those that overlap a held one."""

    def judge(self, moves: Collection[Move], confirm: bool) -> Failure | None:
        """Tries some moves of the latest plan. With `confirm`, a failure counts only if it happens twice."""

    def accept(self) -> bool:
        """Is called when the whole plan has passed. Returns False if that run showed a reason to plan again."""

    def give_up(self) -> bool:
        """If time is up and some moves have passed, makes those the latest plan again and returns True."""

    def tidy(self) -> bool:
        """Is called when nothing is left to try. Returns True if the next plan may do the same with fewer moves."""

    def overlap(self, one: Move, other: Move) -> bool:
        """Whether two moves are alternatives."""

    def may_need(self, move: Move, other: Move) -> bool:
        """Whether a move that fails could pass beside the other."""

    def odds(self, failure: Failure, move: Move) -> float:
        """How likely a move of the latest plan is to be the cause, beside the others. It is above zero."""

    def reject(self, move: Move, failure: Failure) -> None:
        """Keeps the move out of later plans."""

    def forgive(self, move: Move) -> None:
        """Lets a rejected move into later plans again."""


def search(problem: Problem[Move]) -> None:
    """Returns when the problem's latest plan is the answer."""
    _Search(problem).run()


class _Search(Generic[Move]):
    def __init__(self, problem: Problem[Move]) -> None:
        self._problem = problem
        self._good: set[Move] = set()  # these have passed together
        self._held: list[Move] = []
        self._suspected: set[Move] = set()
        self._failures: dict[Move, Failure] = {}
        self._rejected: list[Move] = []
        self._beside: dict[Move, set[Move]] = {}  # the moves with which each was last tried
        self._retried: set[tuple[Move, frozenset[Move]]] = set()

    def run(self) -> None:
        problem, first = self._problem, list[Move]()
        while not problem.give_up():
            moves = problem.plan(self._held)
            first = first or list(moves)
            suspects = [move for move in moves if move not in self._good]
            failure = problem.judge(moves, confirm=False)
            if failure and self._hold_suspects(failure, suspects):
                continue
            if failure and not (suspects and self._failures.keys() >= set(suspects)):
                failure = problem.judge(moves, confirm=True)
            if failure:
                self._bisect(failure, moves)
            elif problem.accept():
                self._good = set(moves)
                if self._release_one() or problem.tidy():
                    continue
                if not self._rescue([move for move in first if move in self._rejected]):
                    return

    def _hold_suspects(self, failure: Failure, suspects: list[Move]) -> bool:
        """Holds the likeliest move or, if several stand far above the rest, all of those."""
        ranked = sorted(((self._problem.odds(failure, move), move) for move in suspects), key=lambda each: -each[0])
        odds, likely = [each for each, _ in ranked], []
        for count in range(1, len(ranked)):
            stands_out = count == 1 or odds[count - 1] >= odds[count] * _FAR_ABOVE
            if stands_out and odds[count - 1] > sum(odds[count - 1 :]) * _SHARE_OF_A_SUSPECT:
                likely = [move for _, move in ranked[:count] if move not in self._suspected]
        self._suspected.update(likely)
        self._held += likely
        return bool(likely)

    def _bisect(self, failure: Failure, moves: Sequence[Move]) -> None:
        """Rejects and holds the first move that makes those before it fail. All of them together are known to."""
        problem = self._problem
        trusted = [move for move in moves if move in self._good]
        if problem.judge(trusted, confirm=False):
            trusted = []
        suspects = [move for move in moves if move not in trusted]
        totals = list(accumulate((problem.odds(failure, move) for move in suspects), initial=0.0))
        passing, failing = 0, len(suspects)
        while failing - passing > 1:
            half = (totals[passing] + totals[failing]) / 2
            middle = min(range(passing + 1, failing), key=lambda count: abs(totals[count] - half))
            fails = problem.judge([*trusted, *suspects[:middle]], confirm=False)
            passing, failing = (passing, middle) if fails else (middle, failing)
        self._good, culprit = {*trusted, *suspects[:passing]}, suspects[passing]
        if own := problem.judge([*self._good, culprit], confirm=culprit not in self._failures):
            problem.reject(culprit, own)
            self._failures[culprit], self._beside[culprit] = own, set(self._good)
            self._rejected.append(culprit)
            self._held.append(culprit)
        else:  # a flaky test misled the bisection
            self._good.add(culprit)

    def _release_one(self) -> bool:
        """Lets in a held move or its alternatives or, with none held, a rejected move that has new company."""
        if self._held:
            self._try_again(self._held.pop())
            return True
        moves, overlap = [move for move in self._failures if move in self._rejected], self._problem.overlap
        # Trying every alternative again after each gain would take too long.
        best = (move for at, move in enumerate(moves) if not any(overlap(move, other) for other in moves[:at]))
        return any(map(self._try_again, best))

    def _try_again(self, move: Move) -> bool:
        if move not in self._rejected or (move, frozenset(self._good)) in self._retried:
            return False
        gained, lost = self._good - self._beside[move], self._beside[move] - self._good
        if not any(self._problem.may_need(move, other) for other in gained | lost):
            return False
        self._beside[move] = set(self._good)
        self._retried.add((move, frozenset(self._good)))
        self._rejected.remove(move)
        self._problem.forgive(move)
        return True

    def _rescue(self, culprits: list[Move]) -> bool:
        """Tries the culprits together, leaving out one at a time, and returns whether such a group passes.

        Moves that need each other fail alone, so bisection blames each of them along with the true culprit.
        """
        problem = self._problem
        if not 2 < len(culprits) <= _MOST_RESCUED:
            return False
        for left_out in culprits:
            group = [move for move in culprits if move != left_out]
            if not all(any(problem.may_need(move, other) for other in group if other != move) for move in group):
                continue
            for move in group:
                problem.forgive(move)
            moves = problem.plan(())
            if set(group) <= set(moves) and problem.judge(moves, confirm=False) is None:
                self._rejected = [move for move in self._rejected if move not in group]
                return True
            for move in group:
                problem.reject(move, self._failures[move])
        problem.plan(())
        return False

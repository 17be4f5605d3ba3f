"""Finds a set of moves that passes, and to which nothing more can be added.

Everything is tried at once. On a failure, bisection finds the first move that breaks the ones before
it. That move and its relatives are held until the rest pass. Then each held move is tried again on top
of the rest, which it may have needed, and after it the alternatives to it.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from typing import Generic, Protocol, TypeVar

from codegenie.proof.trial import Failure

Move = TypeVar("Move")

# Each rescue costs a test run, and with many culprits it is unlikely that all but one are innocent.
_MOST_RESCUED = 6


class Problem(Protocol, Generic[Move]):
    def plan(self, held: Collection[Move]) -> Sequence[Move]:
        """The best moves that are left, in order, without those that overlap a held one."""

    def judge(self, moves: Collection[Move], confirm: bool) -> Failure | None:
        """Tries some moves of the latest plan. With `confirm`, a failure counts only if it happens twice."""

    def accept(self) -> bool:
        """Is called when the whole plan has passed. Returns False if that run showed a reason to plan again."""

    def overlap(self, one: Move, other: Move) -> bool:
        """Whether two moves are alternatives."""

    def mentions(self, failure: Failure, move: Move) -> int:
        """How often the failure's text names what the move changes."""

    def reject(self, move: Move, failure: Failure) -> None:
        """Keeps the move out of later plans."""

    def forgive(self, move: Move) -> None:
        """Lets a rejected move into later plans again."""


def search(problem: Problem[Move], risky: Callable[[Move], bool] = lambda move: False) -> None:
    """Returns when the problem's latest plan is the answer. A `risky` move is the first to be suspected."""
    good: set[Move] = set()
    held: list[Move] = []
    first: Sequence[Move] = ()
    failures: dict[Move, Failure] = {}
    rejected: list[Move] = []
    retried: set[tuple[Move, frozenset[Move]]] = set()
    while True:
        moves = problem.plan(held)
        first = first or moves
        suspects = [move for move in moves if move not in good]
        failure = problem.judge(moves, confirm=not failures.keys() >= set(suspects) or not suspects)
        if failure is None:
            if not problem.accept():
                continue
            good = set(moves)
            is_last = not held
            waiting = (
                _best_of_each(problem, [move for move in failures if move in rejected]) if is_last else [held.pop()]
            )
            untried = [move for move in waiting if (move, frozenset(good)) not in retried]
            if untried:
                retried.add((untried[0], frozenset(good)))
                rejected.remove(untried[0])
                problem.forgive(untried[0])
            elif is_last and not _rescue(problem, [move for move in first if move in rejected], rejected, failures):
                return
            continue
        trusted = [move for move in moves if move in good]
        if problem.judge(trusted, confirm=False):
            trusted, suspects = [], list(moves)
        likely = next((n for n, move in enumerate(suspects, 1) if any(problem.overlap(move, m) for m in failures)), 0)
        named = [problem.mentions(failure, move) for move in suspects]
        likely = likely or (named.index(max(named)) + 1 if any(named) else 0)
        likely = likely or next((n for n, move in enumerate(suspects, 1) if risky(move)), 0)
        count = _first_failing(problem, trusted, suspects, likely)
        good = {*trusted, *suspects[: count - 1]}
        culprit = suspects[count - 1]
        if failure := problem.judge([*good, culprit], confirm=culprit not in failures):
            problem.reject(culprit, failure)
            failures[culprit] = failure
            rejected.append(culprit)
            held.append(culprit)
        else:  # a flaky test misled the bisection
            good.add(culprit)


def _best_of_each(problem: Problem[Move], moves: list[Move]) -> list[Move]:
    """The first of each group of alternatives. Trying them all again after every gain would take too long."""
    return [move for at, move in enumerate(moves) if not any(problem.overlap(move, other) for other in moves[:at])]


def _rescue(problem: Problem[Move], culprits: list[Move], rejected: list[Move], failures: dict[Move, Failure]) -> bool:
    """Tries the culprits together, leaving out one at a time, and returns whether such a group passes.

    Moves that need each other fail alone, so bisection blames each of them along with the true culprit.
    """
    if not 2 < len(culprits) <= _MOST_RESCUED:
        return False
    for left_out in culprits:
        group = [move for move in culprits if move != left_out]
        for move in group:
            problem.forgive(move)
        moves = problem.plan(())
        if set(group) <= set(moves) and problem.judge(moves, confirm=False) is None:
            rejected[:] = [move for move in rejected if move not in group]
            return True
        for move in group:
            problem.reject(move, failures[move])
    problem.plan(())
    return False


def _first_failing(problem: Problem[Move], trusted: list[Move], suspects: list[Move], likely: int) -> int:
    """How many of the suspects it takes to fail. All of them together are known to. `likely` is tried first."""

    def fails(count: int) -> bool:
        return problem.judge([*trusted, *suspects[:count]], confirm=False) is not None

    low, high = 1, len(suspects)
    for guess in (likely, likely - 1):
        if low <= guess < high:
            low, high = (low, guess) if fails(guess) else (guess + 1, high)
    return bisect_left(range(len(suspects) + 1), True, lo=low, hi=high, key=fails)

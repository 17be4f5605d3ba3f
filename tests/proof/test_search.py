from math import ceil, log2

from hypothesis import given
from hypothesis import strategies as st

from codegenie.proof.search import search
from codegenie.proof.trial import Failure


class Puzzle:
    def __init__(self, size, fails, odds=None):
        self.size, self.fails, self.given_odds = size, fails, odds or {}
        self.rejected, self.tried, self.latest = set(), set(), []

    def plan(self, held):
        self.latest = [move for move in range(self.size) if move not in self.rejected and move not in held]
        return self.latest

    def judge(self, moves, confirm):
        self.tried |= {frozenset(moves)} - {frozenset()}
        return Failure("tests", "") if self.fails(set(moves)) else None

    def give_up(self):
        return False

    def tidy(self):
        return False

    def accept(self):
        return True

    def odds(self, failure, move):
        return self.given_odds.get(move, 1)

    def may_need(self, move, other):
        return True

    def overlap(self, one, other):
        return one == other

    def reject(self, move, failure):
        self.rejected.add(move)

    def forgive(self, move):
        self.rejected.discard(move)


@given(st.integers(1, 500), st.data())
def test_one_culprit_costs_a_logarithm_of_trials(size, data):
    culprit = data.draw(st.integers(0, size - 1))
    search(puzzle := Puzzle(size, lambda moves: culprit in moves))
    assert set(puzzle.latest) == set(range(size)) - {culprit}
    assert len(puzzle.tried) <= ceil(log2(size)) + 2


MOVE = st.integers(0, 9)


@given(st.lists(st.sets(MOVE, min_size=1, max_size=3), max_size=4), st.dictionaries(MOVE, MOVE, max_size=3))
def test_the_answer_passes_and_nothing_can_be_added(conflicts, needs):
    def fails(moves):
        return any(conflict <= moves for conflict in conflicts) or any(needs.get(m, m) not in moves for m in moves)

    search(puzzle := Puzzle(10, fails))
    kept = set(puzzle.latest)
    assert not fails(kept)
    assert all(fails(kept | {move}) for move in set(range(10)) - kept)


def test_two_moves_that_need_each_other_survive_a_culprit_between_them():
    search(puzzle := Puzzle(5, lambda moves: 2 in moves or (1 in moves) != (3 in moves)))
    assert puzzle.latest == [0, 1, 3, 4]


@given(st.integers(1, 500), st.data())
def test_a_culprit_that_the_failure_points_to_costs_two_trials(size, data):
    culprit = data.draw(st.integers(0, size - 1))
    search(puzzle := Puzzle(size, lambda moves: culprit in moves, {culprit: 1000}))
    assert (set(puzzle.latest), len(puzzle.tried) <= 2) == (set(range(size)) - {culprit}, True)
    assert puzzle.rejected == {culprit}


@given(st.sets(MOVE, max_size=4), st.dictionaries(MOVE, st.integers(1, 1000)))
def test_a_wrong_suspicion_changes_no_answer(culprits, odds):
    search(puzzle := Puzzle(10, lambda moves: bool(culprits & moves), odds))
    assert (set(puzzle.latest), puzzle.rejected) == (set(range(10)) - culprits, culprits)


def test_several_culprits_that_a_failure_names_are_held_at_once():
    search(puzzle := Puzzle(100, lambda moves: bool({3, 50, 97} & moves), dict.fromkeys([3, 50, 97], 3000)))
    assert puzzle.rejected == {3, 50, 97}
    assert all(len(moves) >= 97 for moves in puzzle.tried)

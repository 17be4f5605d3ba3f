"""Chooses moves and relocks, round after round, until nothing more can be fixed."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from codegenie.ecosystems.model import Method, Pin, Refused, TooNew
from codegenie.ecosystems.project import Resolver, Tree
from codegenie.proof.excerpt import failing_lines
from codegenie.tasks.vuln import lockdiff
from codegenie.tasks.vuln.candidates import Candidates
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.policy import Rules

_FETCHERS = 12
_TRIES_FOR_A_MAJOR = 2


@dataclass(frozen=True)
class Round:
    before: Tree
    moves: tuple[Move, ...]
    after: Tree


@dataclass(frozen=True)
class Plan:
    start: Tree
    rounds: tuple[Round, ...] = ()

    @property
    def moves(self) -> list[Move]:
        return [move for step in self.rounds for move in step.moves]

    @property
    def tree(self) -> Tree:
        return self.rounds[-1].after if self.rounds else self.start


class Planner:
    def __init__(
        self, editor: Resolver[Any], rules: Rules, permitted: Callable[[Move], bool], check: Callable[[], object]
    ) -> None:
        """`permitted` may wait for the baseline, and is asked only about moves outside a declared range.

        `check` is called before each relock, and raises if there is no point in going on.
        """
        self._check = check
        self.rejected: dict[Move, Rejection] = {}
        self._editor, self._rules, self._permitted = editor, rules, permitted
        self._applied: dict[tuple[Tree, tuple[Move, ...]], Tree | Refused] = {}
        self._candidates: dict[Tree, Candidates] = {}
        self._alone: set[Move] = set()

    def plan(self, start: Tree, held: Collection[Move]) -> Plan:
        frozen = {pin for move in held for pin in move.pins}
        while True:
            plan = Plan(start)
            while batch := self._next_batch(plan, frozen):
                if step := self._round(plan.tree, batch):
                    plan = Plan(start, (*plan.rounds, step))
            if not (added := lockdiff.new_findings(start.inventory, plan.tree.inventory, self._rules)):
                return plan
            self.rejected[self._introducer(plan, added[0])] = Rejection(
                Reason.ADDS_FINDING, f"it would bring in {added[0]}"
            )

    def replay(self, plan: Plan, moves: Collection[Move]) -> Tree:
        """The tree with only some of a plan's moves. Raises Refused if the manager cannot make it."""
        tree = plan.start
        for step in plan.rounds:
            tree = self.apply(tree, tuple(move for move in step.moves if move in moves))
        return tree

    def apply(self, tree: Tree, moves: tuple[Move, ...], background: bool = False) -> Tree:
        if not moves:
            return tree
        if (tree, moves) not in self._applied:
            self._check()
            bumps, edits = [b for m in moves for b in m.bumps], [e for m in moves for e in m.edits]
            try:
                after = self._editor.apply(tree, bumps, edits, self._rules.follower, background)
                self._rules.cooldown.check(self._rules.registry, tree.inventory, after.inventory)
                self._applied[tree, moves] = after
            except Refused as refusal:
                self._applied[tree, moves] = refusal
        if isinstance(result := self._applied[tree, moves], Refused):
            raise result
        return result

    def options(self, tree: Tree, target: Pin, cap: Method | None = None) -> Iterator[Move]:
        """Raises Refused if the registry will not describe the package."""
        if tree not in self._candidates:
            self._candidates[tree] = Candidates(tree, self._editor, self._rules)
        return self._candidates[tree].moves(target, cap or self._rules.policy.max_method)

    def rejections(self, move: Move) -> list[tuple[Move, Rejection]]:
        """The attempts that rule a move out: its own, or others that make trying it a waste of a test run."""
        if move in self.rejected:
            return [(move, self.rejected[move])]
        if forbidden := self._rules.forbidden(move):
            return [(move, forbidden)]
        broken = [(other, why) for other, why in self.rejected.items() if why.reason == Reason.BREAKS_TESTS]
        if same := [(other, why) for other, why in broken if other.bumps == move.bumps]:
            return same
        # A major that has broken the tests twice needs a change to the code, whatever finding asks for it.
        alike = [(other, why) for other, why in broken if other.majors and other.majors <= move.majors]
        return alike if len(alike) >= _TRIES_FOR_A_MAJOR else []

    def _best(self, plan: Plan, target: Pin, check_permission: bool) -> Move | None:
        done = plan.moves
        try:
            for move in self.options(plan.tree, target):
                if move in done or self.rejections(move):
                    continue
                if not (check_permission and move.edits) or self._permitted(move):
                    return move
        except Refused:  # the report gives the registry's answer as the reason
            return None
        return None

    def _next_batch(self, plan: Plan, frozen: set[Pin]) -> tuple[Move, ...]:
        """Moves inside the declared ranges go first, since they often make the others unnecessary."""
        targets = sorted(pin for pin in plan.tree.inventory.copies if self._rules.goals(pin))
        pool = ThreadPoolExecutor(_FETCHERS)
        try:
            best = list(pool.map(lambda target: self._best(plan, target, False), targets))
        finally:
            pool.shutdown(cancel_futures=True)
        moves = [move for move in best if move and not move.edits and not move.pins & frozen]
        if not moves:
            permitted = (self._best(plan, move.target, True) for move in best if move)
            moves = [move for move in permitted if move and not move.pins & frozen]
        together = [move for move in moves if move not in self._alone]
        return _compatible(plan.tree, together) if together else tuple(moves[:1])

    def _round(self, tree: Tree, batch: tuple[Move, ...]) -> Round | None:
        """None if a move had to be rejected or set apart, so that the batch must be chosen again."""
        if self._problem(tree, batch):
            count = bisect_left(range(len(batch)), True, lo=1, key=lambda n: bool(self._problem(tree, batch[:n])))
            if problem := self._problem(tree, batch[:count]):
                self.rejected[batch[count - 1]] = problem
            return None
        after = self.apply(tree, batch)
        idle = [move for move in batch if lockdiff.had_no_effect(move, tree.inventory, after.inventory, self._rules)]
        if not idle:
            return Round(tree, batch, after)
        if len(batch) > 1:  # another move may have brought the package back
            self._alone.update(idle)
        else:
            self.rejected[idle[0]] = Rejection(
                Reason.BLOCKED_BY_PARENT, f"{tree.inventory.manager} kept a vulnerable version"
            )
        return None

    def _problem(self, tree: Tree, moves: tuple[Move, ...]) -> Rejection | None:
        try:
            after = self.apply(tree, moves)
        except TooNew as refusal:
            return Rejection(Reason.TOO_NEW, f"{refusal}.")
        except Refused as refusal:
            return Rejection(
                Reason.FAILS_GATE, f"{tree.inventory.manager} cannot resolve it:\n{failing_lines(str(refusal))}"
            )
        return lockdiff.problem(tree.inventory, after.inventory, moves, self._rules)

    def _introducer(self, plan: Plan, finding: str) -> Move:
        moves = plan.moves

        def present(count: int) -> bool:
            try:
                tree = self.replay(plan, moves[:count])
            except Refused:
                return True
            return finding in lockdiff.new_findings(plan.start.inventory, tree.inventory, self._rules)

        return moves[bisect_left(range(len(moves)), True, lo=1, key=present) - 1]


def _compatible(tree: Tree, moves: Sequence[Move]) -> tuple[Move, ...]:
    """The moves that can share a relock. One that another may make unnecessary waits for the next round."""
    inventory = tree.inventory
    above = {move: inventory.above(inventory.locations([move.target])) for move in moves}

    def priority(move: Move) -> tuple[object, ...]:
        top = move.bumps[0]
        height = len(inventory.above(inventory.locations([top.old])))
        return move.method != Method.LOCK, height, top.old

    def reach(move: Move) -> Any:
        return max(map(inventory.scheme.key, ("", *move.bumps[0].choices)))

    batch: list[Move] = []
    taken: set[Pin] = set()
    for move in sorted(sorted(moves, key=reach, reverse=True), key=priority):
        overtaken = move.method != Method.LOCK and above[move] & inventory.locations(taken)
        edited = {(edit.file, edit.path) for other in batch for edit in other.edits}
        if not (overtaken or move.pins & taken or any((edit.file, edit.path) in edited for edit in move.edits)):
            batch.append(move)
            taken |= move.pins
    return tuple(batch)

"""Chooses moves and relocks, round after round, until nothing more can be fixed."""

import time
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from codegenie.ecosystems.model import Bump, Method, Pin, Refused, TooNew
from codegenie.ecosystems.project import Resolver, Tree
from codegenie.ecosystems.supported import manager_of
from codegenie.proof.excerpt import failing_lines
from codegenie.scan.render import count
from codegenie.tasks.contract import Say
from codegenie.tasks.vuln import blame, floors, lockdiff
from codegenie.tasks.vuln.candidates import Candidates
from codegenie.tasks.vuln.exercise import Offers
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.policy import ReleaseRules

_FETCHERS = 12
_QUIET_SECONDS = 30
_TRIES_FOR_A_MAJOR = 2


@dataclass(frozen=True)
class Round:
    """Moves that share one relock."""

    before: Tree
    moves: tuple[Move, ...]
    after: Tree


@dataclass(frozen=True)
class Plan:
    start: Tree
    rounds: tuple[Round, ...]
    rejected: Mapping[Move, Rejection]  # the moves that are ruled out, in the order in which they were tried

    @property
    def moves(self) -> list[Move]:
        return [move for step in self.rounds for move in step.moves]

    @property
    def tree(self) -> Tree:
        return self.rounds[-1].after if self.rounds else self.start

    @property
    def broken(self) -> list[Move]:
        """The rejected moves that break the build or the tests, and so may need a repair."""
        return [move for move, why in self.rejected.items() if why.reason == Reason.BREAKS_TESTS]

    def rejecting(self, move: Move, why: Rejection) -> "Plan":
        return replace(self, rejected={**self.rejected, move: why})


class Planner:
    """Remembers each relock, so that planning again costs little.

    Planning starts while the baseline is still running. It waits for the baseline only to judge a move outside a
    declared range, and raises the baseline's error as soon as there is one.
    """

    def __init__(
        self,
        start: Tree,
        resolver: Resolver[Any],
        rules: ReleaseRules,
        offers: Offers,
        spare: Executor | None,
        say: Say,
    ) -> None:
        """`spare` runs the relocks that are made ahead of need."""
        self.start, self.resolver, self.rules = start, resolver, rules
        self.offers, self._spare, self._say = offers, spare, say
        self._relocks: dict[tuple[Tree, tuple[Move, ...]], Tree | Refused] = {}
        self._candidates: dict[Tree, Candidates] = {}
        self._alone: set[Move] = set()  # these had no effect beside others, so each gets a relock of its own
        self._deadline: float | None = None
        self._resolved: set[Move] = set()  # these have resolved on their own
        self._ahead: list[Future[Tree]] = []
        self.companions: dict[Bump, Mapping[Pin, str]] = {}  # for the moves that start with this bump

    def plan(
        self, held: Collection[Move] = (), rejected: Mapping[Move, Rejection] = {}, base: Plan | None = None
    ) -> Plan:
        """The best moves that are not rejected, and that touch no package of a `held` move.

        Going on from an earlier plan as the `base` spares most relocks, but may keep a move that is now needless.
        """
        frozen = {pin for move in held for pin in move.pins}
        plan = self._resumed(base, frozen, rejected)
        last_word = time.monotonic()
        while True:
            while batch := self._next_batch(plan, frozen):
                plan = self._with_round(plan, batch)
                if time.monotonic() - last_word > _QUIET_SECONDS:
                    self._say(f"Planning: {count(len(plan.moves), 'change')} so far, {len(plan.rejected):,} ruled out")
                    last_word = time.monotonic()
            if offered := {move: why for move in plan.moves if not move.edits and (why := self.offered(move))}:
                plan = self._resumed(base and plan, frozen, {**plan.rejected, **offered})
                continue
            if not (added := lockdiff.new_findings(self.start.inventory, plan.tree.inventory, self.rules)):
                return plan
            why = Rejection(Reason.ADDS_FINDING, f"it would bring in {added[0]}")
            plan = self._resumed(base and plan, frozen, {**plan.rejected, self._introducer(plan, added[0]): why})

    def narrowed(self, rules: ReleaseRules, offers: Offers) -> "Planner":
        """A planner for some of the findings, which knows this one's relocks if they hold for it."""
        planner = Planner(self.start, self.resolver, rules, offers, None, self._say)
        planner.companions = self.companions
        if rules.settings == self.rules.settings:
            planner._relocks = self._relocks
        return planner

    def start_clock(self) -> None:
        self._deadline = self._deadline or time.monotonic() + self.rules.settings.search_minutes * 60

    @property
    def is_out_of_time(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def replay(self, plan: Plan, moves: Collection[Move]) -> Tree:
        """The tree with only some of a plan's moves. Raises Refused if the manager cannot make it."""
        tree = plan.start
        for step in plan.rounds:
            tree = self._relock(tree, tuple(move for move in step.moves if move in moves))
        return tree

    def relock_ahead(self, plan: Plan) -> None:
        """Starts the relocks that a plan's separate commits will need, so that they overlap with its tests.

        A relock that fails here fails again, and is dealt with, when its commit is made.
        """
        if self._spare is None:
            return
        for future in self._ahead:
            future.cancel()
        self._ahead = [
            self._spare.submit(self._relock, step.before, step.moves[:end], True)
            for step in plan.rounds
            for end in range(1, len(step.moves))
            if step.moves[end - 1].edits or step.moves[end].edits
        ]

    def options(self, tree: Tree, target: Pin, cap: Method | None = None) -> Iterator[Move]:
        """The moves for one package, the best first. Raises Refused if the registry will not describe it."""
        if tree not in self._candidates:
            self._candidates[tree] = Candidates(tree, self.resolver, self.rules)
        candidates, cap = self._candidates[tree], cap or self.rules.max_method
        for move in candidates.moves(target, cap):
            yield move
            companions = self.companions.get(move.bumps[0])
            if companions and (wide := candidates.widened(move, companions, self.rules.max_method)):
                yield wide

    def rejections(self, move: Move, plan: Plan) -> list[tuple[Move, Rejection]]:
        """The attempts that rule a move out: its own, or others that make trying it a waste of a test run."""
        if move in plan.rejected:
            return [(move, plan.rejected[move])]
        if forbidden := self.rules.forbidden(move):
            return [(move, forbidden)]
        if move.companions:
            return []
        unproved = [(other, why) for other, why in plan.rejected.items() if why.reason == Reason.NOT_EXERCISED]
        if alike := [
            (other, why) for other, why in unproved if other.leaves_ranges and other.leaves_ranges == move.leaves_ranges
        ]:
            return alike
        broken = [(other, plan.rejected[other]) for other in plan.broken if not other.companions]
        if same := [(other, why) for other, why in broken if move.repeats(other, plan.tree.inventory)]:
            return same
        # Where nothing is locked, the edits are the whole change, whichever finding asks for them.
        has_lock = Method.LOCK in manager_of(self.start.inventory).methods
        if not has_lock and (same := [(other, why) for other, why in broken if other.edits == move.edits]):
            return same
        # A major that has broken the tests twice needs a change to the code, whatever finding asks for it.
        alike = [(other, why) for other, why in broken if other.majors and other.majors <= move.majors]
        return alike if len(alike) >= _TRIES_FOR_A_MAJOR else []

    def offered(self, move: Move) -> Rejection | None:
        """Why the move is to be offered and not made, going by the baseline's tests."""
        return self.offers.by_forecast(move)

    def _resumed(self, base: Plan | None, frozen: set[Pin], rejected: Mapping[Move, Rejection]) -> Plan:
        """The rounds of the base, with those of their moves that still apply."""
        plan = Plan(self.start, (), rejected)
        for step in base.rounds if base else ():
            allowed = (move for move in step.moves if move not in rejected and not move.pins & frozen)
            if batch := tuple(move for move in allowed if move.pins <= plan.tree.inventory.copies.keys()):
                if self._problem(plan.tree, batch):
                    break
                plan = replace(plan, rounds=(*plan.rounds, Round(plan.tree, batch, self._relock(plan.tree, batch))))
        return plan

    def _relock(self, tree: Tree, moves: tuple[Move, ...], background: bool = False) -> Tree:
        if not moves:
            return tree
        if (tree, moves) not in self._relocks:
            if self.offers.baseline.done():
                self.offers.baseline.result()
            bumps, edits = [b for m in moves for b in m.bumps], [e for m in moves for e in m.edits]
            try:
                after = floors.apply(self.resolver, tree, bumps, edits, self.rules, background)
                self.rules.cooldown.check(self.rules.registry, tree.inventory, after.inventory)
                self._relocks[tree, moves] = after
            except Refused as refusal:
                self._relocks[tree, moves] = refusal
        if isinstance(result := self._relocks[tree, moves], Refused):
            raise result
        return result

    def _best(self, plan: Plan, target: Pin, skip_offers: bool) -> Move | None:
        done = plan.moves
        try:
            for move in self.options(plan.tree, target):
                if move in done or self.rejections(move, plan):
                    continue
                if not (skip_offers and move.edits and self.offered(move)):
                    return move
        except Refused:  # the report gives the registry's answer as the reason
            return None
        return None

    def _next_batch(self, plan: Plan, frozen: set[Pin]) -> tuple[Move, ...]:
        """Moves inside the declared ranges go first, since they often make the others unnecessary."""
        targets = sorted(pin for pin in plan.tree.inventory.copies if self.rules.goals(pin))
        pool = ThreadPoolExecutor(_FETCHERS)
        try:
            best = list(pool.map(lambda target: self._best(plan, target, skip_offers=False), targets))
        finally:
            pool.shutdown(cancel_futures=True)
        moves = [move for move in best if move and not move.edits and not move.pins & frozen]
        if not moves:
            permitted = (self._best(plan, move.target, skip_offers=True) for move in best if move)
            moves = [move for move in permitted if move and not move.pins & frozen]
        together = [move for move in moves if move not in self._alone]
        return _compatible(plan.tree, together) if together else tuple(moves[:1])

    def _with_round(self, plan: Plan, batch: tuple[Move, ...]) -> Plan:
        """The plan with one more round, or else with the batch's first bad move rejected or set apart."""
        tree = plan.tree
        # A package's next move often fails as its last did, and finding that out in the batch would take a bisection.
        refused = {move.target.name for move, why in plan.rejected.items() if why.reason != Reason.NOT_EXERCISED}
        for move in (move for move in batch if move.target.name in refused and move not in self._resolved):
            if problem := self._problem(tree, (move,)):
                return plan.rejecting(move, problem)
            self._resolved.add(move)
        if self._problem(tree, batch):
            if isinstance(whole := self._relocks[tree, batch], Tree) and (
                culprits := lockdiff.plain_culprits(tree.inventory, whole.inventory, batch, self.rules)
            ):
                return replace(plan, rejected={**plan.rejected, **culprits})
            end = bisect_left(range(len(batch)), True, lo=1, key=lambda n: bool(self._problem(tree, batch[:n])))
            problem = self._problem(tree, batch[:end])
            return plan.rejecting(batch[end - 1], problem) if problem else plan
        after = self._relock(tree, batch)
        idle = [move for move in batch if lockdiff.had_no_effect(move, tree.inventory, after.inventory, self.rules)]
        if not idle:
            return replace(plan, rounds=(*plan.rounds, Round(tree, batch, after)))
        if len(batch) > 1:  # another move may have brought the package back
            self._alone.update(idle)
            return plan
        detail = f"{tree.inventory.manager} kept a vulnerable version"
        return plan.rejecting(idle[0], Rejection(Reason.BLOCKED_BY_PARENT, detail))

    def _problem(self, tree: Tree, moves: tuple[Move, ...]) -> Rejection | None:
        try:
            after = self._relock(tree, moves)
        except TooNew as refusal:
            return Rejection(Reason.TOO_NEW, f"{refusal}.")
        except Refused as refusal:
            detail = f"{tree.inventory.manager} cannot resolve it:\n{failing_lines(str(refusal))}"
            return Rejection(Reason.FAILS_GATE, detail)
        copies = sorted(after.vendored)
        if held := next(((ban, name) for ban in self.rules.bans for name in copies if ban.holds_file(name)), None):
            return Rejection(Reason.EXCEPTION, held[0].cited(f"changing {held[1]}"))
        return lockdiff.problem(tree.inventory, after.inventory, moves, self.rules)

    def _introducer(self, plan: Plan, finding: str) -> Move:
        """The move that brings a new finding in."""
        moves, before, after = plan.moves, plan.start.inventory, plan.tree.inventory

        def brings_it(move: Move) -> bool:
            pins = blame.brought_in(move, before, after)
            return any(finding == f"{flaw} in {pin.name}" for pin in pins for flaw in self.rules.flaws(pin))

        if len(causes := list(filter(brings_it, moves))) == 1:
            return causes[0]

        def present(end: int) -> bool:
            try:
                tree = self.replay(plan, moves[:end])
            except Refused:
                return True
            return finding in lockdiff.new_findings(plan.start.inventory, tree.inventory, self.rules)

        return moves[bisect_left(range(len(moves)), True, lo=1, key=present) - 1]


def _compatible(tree: Tree, moves: Sequence[Move]) -> tuple[Move, ...]:
    """The moves that can share a relock. One that another may make unnecessary waits for the next round."""
    inventory = tree.inventory
    above = {move: inventory.above(inventory.locations([move.target])) for move in moves}

    def priority(move: Move) -> tuple[object, ...]:
        top = move.bumps[0]
        height = len(inventory.above(inventory.locations([top.old])))
        return move.method != Method.LOCK, height, top.old

    def highest_version(move: Move) -> Any:
        return max(map(inventory.scheme.key, ("", *move.bumps[0].choices)))

    batch: list[Move] = []
    taken: set[Pin] = set()
    for move in sorted(sorted(moves, key=highest_version, reverse=True), key=priority):
        overtaken = move.method != Method.LOCK and above[move] & inventory.locations(taken)
        edited = {(edit.file, edit.path) for other in batch for edit in other.edits}
        if not (overtaken or move.pins & taken or any((edit.file, edit.path) in edited for edit in move.edits)):
            batch.append(move)
            taken |= move.pins
    return tuple(batch)

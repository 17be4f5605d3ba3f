"""Puts a plan's moves, with the repairs that go with them, through the guard and the gates."""

import hashlib
import os
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.project import Installed, Tree
from codegenie.ecosystems.results import Statement
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.gates import Candidate, Gates
from codegenie.proof.oldest import OldestRuntime
from codegenie.proof.trial import GUARD, INSTALL, LOAD, OLDEST, USES, Failure, Passed, Trial
from codegenie.repair.workspace import Repair, Workspace
from codegenie.scan.render import count
from codegenie.tasks.contract import Say
from codegenie.tasks.vuln.installed import disagreement
from codegenie.tasks.vuln.moves import Move
from codegenie.tasks.vuln.planner import Plan, Planner

_LONG_SECONDS = 20


class Prover:
    """Remembers each trial by the content of its files, so that no tree is tested twice without a reason."""

    def __init__(self, planner: Planner, checks: Gates, say: Say) -> None:
        self.planner, self._gates, self._say = planner, checks, say
        rules, binding = planner.rules, planner.rules.engines != "ignore"
        self.oldest = OldestRuntime(checks, planner.start, rules.in_use, rules.runtime, binding, say)
        self._trials: dict[bytes, Trial] = {}
        self._partial: dict[tuple[bytes, Failure], Trial] = {}  # each looked only for that failure
        self._tried_twice: set[tuple[bytes, Failure | None]] = set()

    def for_planner(self, planner: Planner) -> "Prover":
        """A prover for another planner's plans, which knows this one's trials."""
        prover = Prover(planner, self._gates, self._say)
        prover._trials, prover._tried_twice = self._trials, self._tried_twice
        if prover.oldest.binding == self.oldest.binding:
            prover.oldest = self.oldest
        return prover

    @property
    def baseline(self) -> Trial:
        """Waits for the baseline to end. Raises BaselineFails."""
        return self.planner.offers.baseline.result()

    @property
    def workspace(self) -> Workspace:
        return self.planner.offers.workspace

    def judge(
        self,
        plan: Plan,
        moves: Collection[Move],
        repairs: Sequence[Repair],
        confirm: bool = False,
        focus: Failure | None = None,
    ) -> Failure | None:
        """Tries some of a plan's moves. With `confirm`, a failure counts only once it has happened twice.

        With a `focus`, the answer may say only whether that failure is there.
        """
        workspace = self.workspace  # waits for the baseline
        if not moves:
            return None
        try:
            tree = self.planner.replay(plan, moves)
        except Refused as refusal:
            return Failure(INSTALL, failing_lines(str(refusal)))
        if any(move.out_of_range for move in moves):  # the gates are likely to ask how things were before
            self._gates.steps.keep(self.planner.start)
        if objection := workspace.objection(tree, repairs):
            return Failure(GUARD, objection)
        candidate = self._candidate(tree, moves, workspace.files(tree, repairs))
        if focus and focus.gate == USES:
            return self._broken_use(tree, repairs)
        if self.oldest.binding and (not focus or focus.gate == OLDEST):
            failure = self.oldest.failure(tree, candidate.must_load, self.baseline.installed)
            if failure or focus:
                return failure
        if not focus and (failure := self._broken_use(tree, repairs)):
            return failure
        key = _digest(tree, candidate.sources)
        if focus and key not in self._trials:
            return self._look_for(focus, key, candidate, len(moves), confirm)
        if key not in self._trials:
            self._say(f"Trying {count(len(moves), 'change')}")
            self._trials[key] = self._gates.trial(replace(candidate, statements=set(self._statements(tree, repairs))))
        if confirm and not self._trials[key].ok and (key, None) not in self._tried_twice:
            self._say(f"The {self._trials[key].failures[0].gate} gate failed; trying again in case it is flaky")
            self._tried_twice.add((key, None))
            self._trials[key] = self._gates.retry(candidate, self._trials[key])
        # A first install may have lacked a release, whose uses could then not be checked.
        failure = next(iter(self._trials[key].failures), None) or self._broken_use(tree, repairs)
        return failure or self._unchecked_guess(tree, repairs, self._trials[key])

    def failing_tests(self, plan: Plan, moves: Collection[Move], repairs: Sequence[Repair]) -> Sequence[Failure]:
        """What the build and the tests make of some moves, also if a quicker gate has failed them."""
        tree = self.planner.replay(plan, moves)
        candidate = self._candidate(tree, moves, self.workspace.files(tree, repairs))
        return (self._trials.get(_digest(tree, candidate.sources)) or self._gates.trial(candidate)).failures

    def has_run(self, trial: Trial, statement: Statement) -> bool | None:
        """The statement's file is named like a tree's."""
        return trial.has_run(self._from_top(statement))

    def _broken_use(self, tree: Tree, repairs: Sequence[Repair]) -> Failure | None:
        checked = self.workspace.checked(tree, repairs) if self.baseline.installed else ()
        complaints = [each.complaint for each in checked if each.broken]
        return Failure(USES, "\n".join(dict.fromkeys(complaints))) if complaints else None

    def _statements(self, tree: Tree, repairs: Sequence[Repair]) -> Iterator[Statement]:
        needed = self.workspace.needed_by(tree, repairs)
        for checked in self.workspace.checked(tree, repairs) if self.baseline.installed else ():
            yield from (self._from_top(each.use.statement) for each in checked.uses)
        for at in range(len(needed)):
            yield from (self._from_top(statement) for _, statement in self.workspace.edited_lines(needed, at))

    def _unchecked_guess(self, tree: Tree, repairs: Sequence[Repair], trial: Trial) -> Failure | None:
        """Nothing but a name speaks for a derived guess, so the tests must run each line of it."""
        needed = self.workspace.needed_by(tree, repairs)
        for at in (at for at, repair in enumerate(needed) if repair.made_by == "derived" and repair.bold):
            for line, statement in self.workspace.edited_lines(needed, at):
                if not self.has_run(trial, statement):
                    return Failure(GUARD, f"The edit at {statement.file}:{line} is a guess, and no test runs it.")
        return None

    def _from_top(self, statement: Statement) -> Statement:
        return statement._replace(file=posixpath.normpath(posixpath.join(self._gates.steps.prefix, statement.file)))

    def _look_for(
        self, focus: Failure, key: bytes, candidate: Candidate, changes: int, confirm: bool
    ) -> Failure | None:
        if (key, focus) not in self._partial:
            self._say(f"Trying {count(changes, 'change')} to find the one at fault")
            self._partial[key, focus] = self._gates.trial(candidate, focus)
        if confirm and not self._partial[key, focus].ok and (key, focus) not in self._tried_twice:
            self._tried_twice.add((key, focus))
            self._partial[key, focus] = self._gates.trial(candidate, focus)
        return next(iter(self._partial[key, focus].failures), None)

    def is_quicker_alone(self, failure: Failure) -> bool:
        """Whether it is worth looking for this failure before a whole trial."""
        if failure.gate == LOAD:
            return sum(suite.seconds for suite in self.baseline.suites) > _LONG_SECONDS
        return bool(failure.files) and self._gates.expected[failure.step].seconds > _LONG_SECONDS

    def trial_of(self, plan: Plan, repairs: Sequence[Repair]) -> Trial:
        """The trial of a whole plan that has been judged."""
        if not plan.moves:
            return self.baseline
        trial = self._trials[_digest(plan.tree, self.workspace.files(plan.tree, repairs))]
        uses = [Passed(USES, None, 0)] if self.baseline.installed and self.workspace.checked(plan.tree, repairs) else []
        return replace(trial, passed=(*trial.passed, *uses, *self.oldest.passed(plan.tree.inventory)))

    def final_trial(self, plan: Plan, repairs: Sequence[Repair]) -> Trial:
        """The same, with the oldest runtime even if that is no gate, since the report names what fails on it."""
        if plan.moves and not self.oldest.binding:
            self.oldest.failure(
                plan.tree, self._candidate(plan.tree, plan.moves, {}).must_load, self.baseline.installed
            )
        return self.trial_of(plan, repairs)

    def _candidate(self, tree: Tree, moves: Collection[Move], sources: Mapping[str, bytes]) -> Candidate:
        """A package that went out of range must still load, and so must the packages that depend on it."""
        before, after = self.planner.start.inventory, tree.inventory
        raised = {Pin(change.old.name, change.version) for move in moves for change in move.out_of_range}
        names = {pin.name for pin in raised}
        places = after.locations(
            pin for pin in after.copies if pin.name in names and (pin in raised or pin not in before.copies)
        )
        must_load = places | {edge.parent for place in places for edge in after.edges_in[place]}

        def inspect(installed: Installed) -> str | None:
            return disagreement(after, installed, before, self.workspace.installed, self.planner.rules)

        return Candidate(tree, sources, must_load, inspect)


def _digest(tree: Tree, sources: Mapping[str, bytes]) -> bytes:
    parts = (part for name, data in sources.items() for part in (os.fsencode(name), data))
    return hashlib.sha256(b"\0".join([*tree.files.values(), *parts])).digest()

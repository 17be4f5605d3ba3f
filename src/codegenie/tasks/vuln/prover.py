"""Puts a plan's moves, with the repairs that go with them, through the guard and the gates."""

import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property

from codegenie.ecosystems.model import Pin, Refused
from codegenie.ecosystems.project import Installed, Tree
from codegenie.proof import gates
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.gates import Failure, Gates, Trial
from codegenie.repair.workspace import Repair, Workspace
from codegenie.repo.files import Commit
from codegenie.scan.render import count
from codegenie.tasks.contract import Say
from codegenie.tasks.vuln.installed import disagreement
from codegenie.tasks.vuln.moves import Move
from codegenie.tasks.vuln.planner import Plan, Planner


class Prover:
    """Remembers each trial by the content of its files, so that no tree is tested twice without a reason."""

    def __init__(self, planner: Planner, checks: Gates, baseline: Future[Trial], files: Commit, say: Say) -> None:
        self.planner, self._gates, self._baseline, self._files, self._say = planner, checks, baseline, files, say
        self._trials: dict[bytes, Trial] = {}
        self._tried_twice: set[bytes] = set()

    @property
    def baseline(self) -> Trial:
        """Waits for the baseline to end. Raises BaselineFails."""
        return self._baseline.result()

    @cached_property
    def workspace(self) -> Workspace:
        assert self.baseline.installed, "no work follows a baseline that does not install"
        return Workspace(self._files, self.planner.start, self.baseline.installed, self._gates)

    @property
    def saw_flaky_failure(self) -> bool:
        return any(self._trials[key].ok for key in self._tried_twice)

    def judge(
        self, plan: Plan, moves: Collection[Move], repairs: Sequence[Repair], confirm: bool = False
    ) -> Failure | None:
        """Tries some of a plan's moves. With `confirm`, a failure counts only once it has happened twice."""
        had_tests = not self.baseline.found_no_tests
        if not moves:
            return None
        try:
            tree = self.planner.replay(plan, moves)
        except Refused as refusal:
            return Failure(gates.INSTALL, failing_lines(str(refusal)))
        if objection := self.workspace.objection(tree, repairs):
            return Failure(gates.GUARD, objection)
        sources = self.workspace.files(tree, repairs)
        key = _digest(tree, sources)
        if key not in self._trials:
            purpose = "" if len(moves) == len(plan.moves) else " to find the one at fault"
            self._say(f"Trying {count(len(moves), 'change')}{purpose}")
            self._trials[key] = self._run(tree, moves, sources)
        if confirm and not self._trials[key].ok and key not in self._tried_twice:
            self._say(f"The {self._trials[key].failures[0].gate} gate failed; trying again in case it is flaky")
            self._tried_twice.add(key)
            self._trials[key] = self._run(tree, moves, sources)
        trial = self._trials[key]
        if trial.found_no_tests and had_tests:
            return Failure(gates.TESTS, "The test command no longer finds any tests.")
        return None if trial.ok else trial.failures[0]

    def trial_of(self, plan: Plan, repairs: Sequence[Repair]) -> Trial:
        """The trial of a whole plan that has been judged."""
        if not plan.moves:
            return self.baseline
        return self._trials[_digest(plan.tree, self.workspace.files(plan.tree, repairs))]

    def _run(self, tree: Tree, moves: Collection[Move], sources: Mapping[str, bytes]) -> Trial:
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

        return self._gates.trial(tree, must_load, inspect, sources)


def _digest(tree: Tree, sources: Mapping[str, bytes]) -> bytes:
    parts = (part for name, data in sources.items() for part in (os.fsencode(name), data))
    return hashlib.sha256(b"\0".join([*tree.files.values(), *parts])).digest()

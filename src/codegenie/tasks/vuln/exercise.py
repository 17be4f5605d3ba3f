"""Decides which moves are only offered, because the tests cannot vouch for them.

A move outside a declared range may break a production package in a way that the tests cannot show if they never
load it. Unless all its uses check out, such a move needs the user's consent, which `--allow-unexercised` gives. With no
proof to be had, every method beyond `lock` and `range` needs it, and `--allow-untested` gives it.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property

from codegenie.ecosystems.model import Inventory, Method, Pin
from codegenie.ecosystems.project import Installed, Tree
from codegenie.ecosystems.supported import ecosystem_named
from codegenie.proof.gates import Gates
from codegenie.proof.trial import Trial
from codegenie.repair.workspace import Workspace
from codegenie.repo.files import Commit
from codegenie.tasks.vuln.moves import Move, OutOfRangeChange, Reason, Rejection
from codegenie.uses.check import Checked

_ROUTINE = (Method.LOCK, Method.RANGE)


@dataclass(frozen=True)
class Offers:
    """Each method gives the reason for which a move is only offered, or None if it may be made."""

    gates: Gates
    baseline: Future[Trial]
    allow_unexercised: bool
    allow_untested: bool
    files: Commit
    start: Tree

    @cached_property
    def workspace(self) -> Workspace:
        """Waits for the baseline."""
        return Workspace(self.files, self.start, self.baseline.result().installed or Installed({}, {}), self.gates)

    @property
    def _no_uses(self) -> str:
        ecosystem = ecosystem_named(self.start.inventory.ecosystem)
        if ecosystem.language is None:
            return f"and uses are not checked in {ecosystem.runtime} projects"
        return "and no use of it was found to check"

    def by_forecast(self, move: Move) -> Rejection | None:
        """Goes by the tests of the untouched commit, and waits for them if it must."""
        before = self.start.inventory
        if move.method == Method.LOCK:
            return None
        baseline = self.baseline.result()
        verdict, loaded = self.gates.verdict(baseline), baseline.loaded
        if verdict.untested_because and not verdict.awaits_a_change:
            return self._without_proof(move, verdict.untested_because)
        if verdict.awaits_a_change and not self._without_proof(move, ""):
            return None

        def is_loaded(change: OutOfRangeChange) -> bool:
            if change.old in before.copies and not before.copies[change.old][0].unpinned:
                return change.old in (loaded or ())
            # An earlier move brought this version in, or no file pins it, so the baseline may have loaded another.
            # A package that only sets the versions of others is named by their tie.
            ties = (tie for pin in loaded or () for copy in before.copies.get(pin, ()) for tie in copy.ties)
            return any(pin.name == change.old.name for pin in loaded or ()) or change.old.name in ties

        def may_check_out(change: OutOfRangeChange) -> bool:
            return change.method == Method.OVERRIDE or any(
                use.kind in ("call", "value", "opaque") for use in self.workspace.uses(change.old.name)
            )

        unseen = [change for change in _unseen(move, loaded, is_loaded) if not may_check_out(change)]
        return self._refusal(unseen, self._no_uses)

    def by_trial(self, move: Move, after: Inventory, trial: Trial, checked: Sequence[Checked]) -> Rejection | None:
        """Goes by the tests of the tree that has the move."""
        if why := self.gates.verdict(trial).untested_because:
            return self._without_proof(move, why)
        for change in self.unexercised(move, after, trial):
            is_forced = change.method == Method.OVERRIDE
            users = [
                each for each in checked if each.subject.new.name == change.old.name and bool(each.within) == is_forced
            ]
            uses = [use for each in users for use in each.uses]
            # A package that is only imported does its work by side effects, which no check shows.
            if not users or any(all(each.use.kind == "load" for each in user.uses) for user in users):
                return self._refusal([change], self._no_uses)
            if doubt := next((each for each in uses if each.verdict != "sound"), None):
                return self._refusal([change], f"and {doubt.use} {doubt.note}")
        return None

    def unexercised(self, move: Move, after: Inventory, trial: Trial) -> list[OutOfRangeChange]:
        """The changes for which only their uses can speak, unless the user has consented."""
        if self.allow_unexercised or self.gates.verdict(trial).untested_because:
            return []
        key, loaded = after.scheme.key, trial.loaded_in_proof

        def is_loaded(change: OutOfRangeChange) -> bool:
            name = change.old.name
            new_enough = [version for version in after.versions.get(name, ()) if key(version) >= key(change.version)]
            return not new_enough or Pin(name, min(new_enough, key=key)) in (loaded or ())

        return _unseen(move, loaded, is_loaded)

    def _without_proof(self, move: Move, why: str) -> Rejection | None:
        # With no tests at all, nothing is exercised.
        has_no_tests = self.baseline.result().ok and self.gates.test_command is None
        if move.method in _ROUTINE or self.allow_untested or (self.allow_unexercised and has_no_tests):
            return None
        return Rejection(Reason.NOT_EXERCISED, f"it cannot be tested: {why}. --allow-untested applies it.")

    def _refusal(self, unseen: Sequence[OutOfRangeChange], uses: str) -> Rejection | None:
        if not unseen or self.allow_unexercised:
            return None
        names = ", ".join(dict.fromkeys(change.old.name for change in unseen))
        detail = (
            f"that goes outside a declared range, the tests were not seen to load {names}, "
            f"a production package, {uses}. --allow-unexercised applies it."
        )
        return Rejection(Reason.NOT_EXERCISED, detail)


def _unseen(
    move: Move, loaded: frozenset[Pin] | None, is_loaded: Callable[[OutOfRangeChange], bool]
) -> list[OutOfRangeChange]:
    """Where no process could be watched, raising a range within its own major is routine enough to go ahead."""
    return [
        change
        for change in move.out_of_range
        if change.production and not change.soft
        if not is_loaded(change) and (loaded is not None or change.method != Method.RANGE)
    ]

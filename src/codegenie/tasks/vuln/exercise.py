"""Decides which moves are only offered, because the tests cannot vouch for them.

A move outside a declared range may break a production package in a way that the tests cannot show if they never
load it. Such a move needs the user's consent, which `--allow-unexercised` gives. With no proof to be had, every method
beyond `lock` and `range` needs it, and `--allow-untested` gives it.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from codegenie.ecosystems.model import Inventory, Method, Pin
from codegenie.proof.gates import Gates
from codegenie.proof.trial import Trial
from codegenie.tasks.vuln.moves import Move, OutOfRangeChange, Reason, Rejection

_ROUTINE = (Method.LOCK, Method.RANGE)


@dataclass(frozen=True)
class Offers:
    """Each method gives the reason for which a move is only offered, or None if it may be made."""

    gates: Gates
    baseline: Future[Trial]
    allow_unexercised: bool
    allow_untested: bool

    def by_forecast(self, move: Move, before: Inventory) -> Rejection | None:
        """Goes by the tests of the untouched commit, and waits for them if it must."""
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
            return any(pin.name == change.old.name for pin in loaded or ())

        return self._unless_loaded(move, loaded, is_loaded)

    def by_trial(self, move: Move, after: Inventory, trial: Trial) -> Rejection | None:
        """Goes by the tests of the tree that has the move."""
        if why := self.gates.verdict(trial).untested_because:
            return self._without_proof(move, why)
        key, loaded = after.scheme.key, trial.loaded_in_proof

        def is_loaded(change: OutOfRangeChange) -> bool:
            name = change.old.name
            new_enough = [version for version in after.versions.get(name, ()) if key(version) >= key(change.version)]
            return not new_enough or Pin(name, min(new_enough, key=key)) in (loaded or ())

        return self._unless_loaded(move, loaded, is_loaded)

    def _without_proof(self, move: Move, why: str) -> Rejection | None:
        # With no tests at all, nothing is exercised.
        has_no_tests = self.baseline.result().ok and self.gates.test_command is None
        if move.method in _ROUTINE or self.allow_untested or (self.allow_unexercised and has_no_tests):
            return None
        return Rejection(Reason.NOT_EXERCISED, f"it cannot be tested: {why}. --allow-untested applies it.")

    def _unless_loaded(
        self, move: Move, loaded: frozenset[Pin] | None, is_loaded: Callable[[OutOfRangeChange], bool]
    ) -> Rejection | None:
        """Where no process could be watched, raising a range within its own major is routine enough to go ahead."""
        unseen = [
            change.old.name
            for change in move.out_of_range
            if change.production and not is_loaded(change) and (loaded is not None or change.method != Method.RANGE)
        ]
        if not unseen or self.allow_unexercised:
            return None
        names = ", ".join(dict.fromkeys(unseen))
        detail = (
            f"that goes outside a declared range and the tests were not seen to load {names}, "
            "a production package. --allow-unexercised applies it."
        )
        return Rejection(Reason.NOT_EXERCISED, detail)

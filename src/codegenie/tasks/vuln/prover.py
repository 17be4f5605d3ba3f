"""Joins the planner to the gates, for the search."""

import hashlib
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import Any

from codegenie.ecosystems.model import Inventory, Method, Pin, Refused
from codegenie.ecosystems.project import Installed, Resolver, Tree
from codegenie.proof import gates
from codegenie.proof.excerpt import failing_lines
from codegenie.proof.gates import Failure, Gates, Trial
from codegenie.scan.render import count
from codegenie.tasks.vuln.moves import Move, Reason, Rejection, Stretch
from codegenie.tasks.vuln.planner import Plan, Planner
from codegenie.tasks.vuln.policy import Rules

_BUNDLES = "bundles"


class Prover:
    """Planning starts while the baseline is still running."""

    def __init__(
        self,
        editor: Resolver[Any],
        rules: Rules,
        checks: Gates,
        baseline: Future[Trial],
        spare: Executor,
        say: Callable[[str], None],
        place: Callable[[str], str],
    ) -> None:
        """`place` gives a file's path from the top of the checkout."""
        self.sources: Callable[[Tree], Mapping[str, bytes]] = lambda tree: {}
        """The repaired files that go with a tree."""
        self._place = place
        self.planner = Planner(
            editor, rules, lambda move: not self.unexercised(move), lambda: baseline.done() and baseline.result()
        )
        self.latest = Plan(editor.untouched())
        self.flaky = False
        self._rules, self._gates, self._baseline, self._spare, self._say = rules, checks, baseline.result, spare, say
        self._trials: dict[bytes, Trial] = {}
        self._confirmed: set[bytes] = set()
        self._announced: set[Move] = set()
        self._ahead: list[Future[Tree]] = []

    @property
    def baseline(self) -> Trial:
        return self._baseline()

    @property
    def proof(self) -> Trial:
        """The trial of the latest plan, once the search has accepted it."""
        return self._trials[self._digest(self.latest.tree)] if self.latest.moves else self._baseline()

    def plan(self, held: Collection[Move]) -> Sequence[Move]:
        self.latest = self.planner.plan(self.latest.start, held)
        self._prepare_commits()
        return self.latest.moves

    def judge(self, moves: Collection[Move], confirm: bool) -> Failure | None:
        self._baseline()
        if not moves:
            return None
        try:
            tree = self.planner.replay(self.latest, moves)
        except Refused as refusal:
            return Failure(gates.INSTALL, failing_lines(str(refusal)))
        key, whole = self._digest(tree), len(moves) == len(self.latest.moves)
        if key not in self._trials:
            self._say(f"Trying {count(len(moves), 'change')}" + ("" if whole else " to find the one at fault"))
            self._trials[key] = self._trial(tree, moves)
        if not self._trials[key].ok and confirm and key not in self._confirmed:
            self._say(f"The {self._trials[key].failures[0].gate} gate failed; trying again in case it is flaky")
            self._confirmed.add(key)
            self._trials[key] = self._trial(tree, moves)
            self.flaky |= self._trials[key].ok
        trial = self._trials[key]
        if trial.found_no_tests and not self._baseline().found_no_tests:
            return Failure(gates.TESTS, "The test command no longer finds any tests.")
        return None if trial.ok else trial.failures[0]

    def accept(self) -> bool:
        """The baseline only suggested what the tests would load. This run shows it."""
        loaded = self.proof.loaded
        versions, key = self.latest.tree.inventory.versions, self._rules.scheme.key

        def seen(stretch: Stretch) -> bool:
            name, floor = stretch.old.name, key(stretch.version)
            heir = min((v for v in versions.get(name, ()) if key(v) >= floor), key=key, default=None)
            return heir is None or Pin(name, heir) in (loaded or ())

        unseen = [move for move in self.latest.moves if self._needs_consent(move, loaded, seen)]
        self.planner.rejected |= dict.fromkeys(unseen, Rejection(Reason.NOT_EXERCISED, ""))
        return not unseen

    def overlap(self, one: Move, other: Move) -> bool:
        return bool(one.pins & other.pins)

    def reject(self, move: Move, failure: Failure) -> None:
        if move not in self._announced:
            self._announced.add(move)
            self._say(f"Holding back {move}: it fails the {failure.gate} gate")
        reason = Reason.BREAKS_TESTS if failure.gate in (gates.TESTS, gates.BUILD, gates.LOAD) else Reason.FAILS_GATE
        if failure.gate == gates.INSTALLED and _BUNDLES in failure.lines:
            reason = Reason.BLOCKED_BY_PARENT
        self.planner.rejected[move] = Rejection(reason, str(failure))

    def forgive(self, move: Move) -> None:
        self.planner.rejected.pop(move, None)

    def unexercised(self, move: Move) -> bool:
        """Whether the move is to be offered and not applied, going by what the baseline loaded."""
        if self._rules.policy.allow_unexercised or not any(stretch.production for stretch in move.stretches):
            return False
        loaded, original = self._baseline().loaded, self.latest.start.inventory

        def seen(stretch: Stretch) -> bool:
            # A version that an earlier move brought in was not there to be loaded, so its name stands in.
            if stretch.old in original.copies:
                return stretch.old in (loaded or ())
            return any(pin.name == stretch.old.name for pin in loaded or ())

        return self._needs_consent(move, loaded, seen)

    def _needs_consent(self, move: Move, loaded: frozenset[Pin] | None, seen: Callable[[Stretch], bool]) -> bool:
        """Where nothing could be observed, raising a range within its own line is routine enough."""
        return not self._rules.policy.allow_unexercised and any(
            stretch.production and not seen(stretch) and (loaded is not None or stretch.method != Method.RANGE)
            for stretch in move.stretches
        )

    def _prepare_commits(self) -> None:
        """Relocks for the separate commits while the tests run."""
        for future in self._ahead:
            future.cancel()
        self._ahead = [
            self._spare.submit(self.planner.apply, step.before, step.moves[:end], True)
            for step in self.latest.rounds
            for end in range(1, len(step.moves))
            if step.moves[end - 1].edits or step.moves[end].edits
        ]

    def finish_commits(self) -> None:
        """A relock that failed here is tried, and dealt with, again when its commit is made."""
        for future in self._ahead:
            future.cancel()
        for future in self._ahead:
            if not future.cancelled():
                future.exception()

    def _trial(self, tree: Tree, moves: Collection[Move]) -> Trial:
        before, after = self.latest.start.inventory, tree.inventory
        names = {stretch.old.name for move in moves for stretch in move.stretches}
        raised = {Pin(s.old.name, s.version) for move in moves for s in move.stretches}
        places = after.locations(
            pin for pin in after.copies if pin.name in names and (pin in raised or pin not in before.copies)
        )
        must_load = places | {edge.parent for place in places for edge in after.edges_in[place]}
        sources = {self._place(name): data for name, data in self.sources(tree).items()}
        return self._gates.trial(tree, must_load, lambda found: self._disagreement(after, found), sources)

    def _digest(self, tree: Tree) -> bytes:
        sources = (part for name, data in self.sources(tree).items() for part in (os.fsencode(name), data))
        return hashlib.sha256(b"\0".join([*tree.files.values(), *sources])).digest()

    def _disagreement(self, locked: Inventory, installed: Installed) -> str | None:
        """The installed tree must bear out the lockfile, but for what was already amiss and is not claimed fixed."""
        original, baseline = self.latest.start.inventory, self._baseline().installed
        known = set(unlisted(original, baseline).values()) if baseline else set()
        for place, pin in unlisted(locked, installed).items():
            claimed_fixed = pin in original.copies and pin not in locked.copies and self._rules.flaws(pin)
            if claimed_fixed and (holder := _bundler(installed, place)):
                return f"{holder} {_BUNDLES} {pin}, which the lockfile does not say"
            if claimed_fixed or (pin not in known and (place in locked.packages or self._rules.flaws(pin))):
                return f"{pin} is installed{f' at {place}' * (place != str(pin))}, which the lockfile does not say"
        # Managers pass over an optional package that they cannot download.
        names = {pin.name for pin in installed.pins.values()}
        for place in baseline.pins.keys() - installed.pins.keys() if baseline else ():
            name = baseline.pins[place].name if baseline else ""
            for heir in [place] if place in locked.packages or name in names else locked.named(name):
                entry = locked.packages.get(heir)
                if entry and entry.source == "registry" and entry.pin not in original.copies and not entry.foreign:
                    return f"{entry.pin} is in the lockfile, but {locked.manager} did not install it"
        return None


def _bundler(installed: Installed, place: str) -> Pin | None:
    """The package in whose folder a copy lies, for a lockfile that does not say where copies go."""
    outer = (
        folder.rpartition("/node_modules/")[0] for folder, key in installed.folders.items() if key == place != folder
    )
    return next((installed.pins[installed.folders[folder]] for folder in outer if folder in installed.folders), None)


def unlisted(locked: Inventory, installed: Installed) -> dict[str, Pin]:
    """Installed packages that the lockfile lacks, or has at another version."""
    return {
        place: pin
        for place, pin in installed.pins.items()
        if (entry := locked.packages.get(place)) is None
        or (entry.source == "registry" and locked.scheme.key(entry.version) != locked.scheme.key(pin.version))
    }

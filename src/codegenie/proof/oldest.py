"""Checks that changed packages still load on the oldest runtime that a project runs on.

What a release declares is not enough: many declare nothing, and use syntax that an old runtime cannot parse.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.model import Inventory, Pin, reachable
from codegenie.ecosystems.project import Installed, Tree
from codegenie.environment.in_use import RuntimesInUse, raise_it
from codegenie.errors import Unavailable
from codegenie.proof.gates import Gates
from codegenie.proof.trial import OLDEST, Failure, Passed


class _Key(NamedTuple):
    """One load. Trees that agree on it share the result, which spares a bisection their installs."""

    series: str
    pin: Pin
    new: frozenset[Pin]  # the new releases that it may load


class OldestRuntime:
    def __init__(
        self,
        gates: Gates,
        original: Tree,
        in_use: RuntimesInUse,
        tested_on: str,
        binding: bool,
        say: Callable[[str], None],
    ) -> None:
        """Unless `binding`, a package that does not load fails no trial, and `notes` names it."""
        self._gates, self._original, self._in_use, self.binding = gates, original, in_use, binding
        self._say = say
        self._tested = in_use.runtimes.series_of(tested_on) or ""
        self._errors: dict[_Key, str] = {}  # empty if the package loads, or is no loss
        self._failed_before: dict[tuple[str, str], bool] = {}  # by series and location
        self._unavailable: dict[str, str] = {}  # the cause, by series
        self._seconds: dict[str, float] = defaultdict(float)

    def failure(self, tree: Tree, dependents: Collection[str], baseline: Installed | None) -> Failure | None:
        """Loads the tree's new releases, and the packages at `dependents`. A failed install is left to its own gate."""
        if baseline is None:
            return None
        for series, places in self._to_load(tree.inventory, dependents):
            started = time.monotonic()
            try:
                self._load(series, tree, places, baseline)
            except Unavailable as error:
                self._unavailable[series] = str(error)
                return self.failure(tree, dependents, baseline)  # on the next oldest
            self._seconds[series] += time.monotonic() - started
            failing = [key for key in places.values() if self._errors.get(key)]
            if failing and self.binding:
                # The package with the least beneath it is the nearest to the cause.
                key = min(failing, key=lambda key: (len(key.new), key.pin not in key.new, key.pin))
                advice = raise_it(self._in_use.lines_with([series]))
                lines = [f"{key.pin} does not load on {self._in_use.title(series)}:", self._errors[key].rstrip()]
                return Failure(OLDEST, "\n".join([*lines, f"To take this fix, {advice}, or pass --engines ignore."]))
        return None

    def passed(self, final: Inventory) -> Iterator[Passed]:
        for series, places in self._to_load(final, ()):
            if all(self._errors.get(key) == "" for key in places.values()):
                yield Passed(OLDEST, f"load on {self._in_use.title(series)}", round(self._seconds[series], 1))

    def notes(self, final: Inventory) -> Iterator[str]:
        has_changes = bool(final.copies.keys() - self._original.inventory.copies.keys())
        for series, cause in self._unavailable.items() if has_changes else ():
            yield f"the changes were not loaded on {self._in_use.title(series)}, which the project runs on: {cause}"
        for series, places in self._to_load(final, ()):
            if pins := {key.pin for key in places.values() if self._errors.get(key)}:
                advice = raise_it(self._in_use.lines_with([series]))
                names = ", ".join(map(str, sorted(pins)[:6]))
                yield f"these do not load on {self._in_use.title(series)}: {names}. Before you merge, {advice}."

    def _floors(self) -> dict[str, bool]:
        """The oldest series that can be run, for production and for development, each with whether it is the latter."""
        first = numbers(self._in_use.runtimes.oldest)
        floors = {}
        for development in (False, True):
            for series in self._in_use.series(production=not development):
                if first <= numbers(series) < numbers(self._tested) and series not in self._unavailable:
                    floors[series] = development
                    break
        return floors

    def _to_load(self, after: Inventory, dependents: Collection[str]) -> Iterator[tuple[str, dict[str, _Key]]]:
        if self._in_use.runtimes.fetches_itself or not (floors := self._floors()):
            return
        new = after.locations(after.copies.keys() - self._original.inventory.copies.keys())
        beneath = {at: frozenset(after.packages[p].pin for p in after.below([at]) & new) for at in {*new, *dependents}}
        for series, development in floors.items():
            places = {
                at: _Key(series, package.pin, beneath[at])
                for at, package in after.packages.items()
                if at in beneath and package.source == "registry" and not package.optional
                if (development or at in after.production) and package.is_installed_on(series)
            }
            if places:
                yield series, places

    def _load(self, series: str, tree: Tree, places: dict[str, _Key], before: Installed) -> None:
        """Notes the result of each package that has none yet, unless one is known to fail. Raises Unavailable."""
        if self.binding and any(self._errors.get(key) for key in places.values()):
            return
        unknown = [at for at, key in places.items() if key not in self._errors]
        if not unknown or (installed := self._gates.steps.install(tree).installed) is None:
            return
        self._say(f"Loading changed packages on {self._in_use.title(series)}, which the project also runs on")
        errors = self._failures_on(series, tree, unknown, installed, scripts=False)
        if installed.has_scripts:  # they take long, and few packages need them in order to load
            errors = self._failures_on(series, tree, errors, installed)
        on_any = self._failures_on(self._tested, tree, errors, installed)  # some packages never load on their own
        earlier = {at: self._counterparts(tree.inventory, at) for at in errors.keys() - on_any.keys()}
        untried = {at for own in earlier.values() for at in own if (series, at) not in self._failed_before}
        failed = self._failures_on(series, self._original, untried, before)
        self._failed_before |= {(series, at): at in failed for at in untried}
        for at in unknown:
            had_failed = earlier.get(at) and all(self._failed_before[series, other] for other in earlier[at])
            self._errors[places[at]] = errors[at] if at in earlier and not had_failed else ""

    def _failures_on(
        self, series: str, tree: Tree, places: Collection[str], installed: Installed, scripts: bool = True
    ) -> dict[str, str]:
        if not places:
            return {}
        ask = partial(self._gates.ask, tree, scripts=scripts)
        return self._gates.runner.load_failures_on(series, ask, tree.inventory, places, installed)

    def _counterparts(self, after: Inventory, place: str) -> set[str]:
        """A package's copies in the untouched commit. For one that is new, those of its nearest dependents."""
        before = self._original.inventory

        def upwards(at: str) -> list[str]:
            return [] if after.packages[at].name in before.versions else [edge.parent for edge in after.edges_in[at]]

        return {at for found in reachable([place], upwards) for at in before.named(after.packages[found].name)}

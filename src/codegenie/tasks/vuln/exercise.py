"""Decides which moves are only offered, because the tests do not exercise them.

A move outside a declared range may break a production package in a way that the tests cannot show if they never
load it. Such a move needs the user's consent, which `--allow-unexercised` gives.
"""

from collections.abc import Callable

from codegenie.ecosystems.model import Inventory, Method, Pin
from codegenie.tasks.vuln.moves import Move, OutOfRangeChange


def is_unlikely_to_load(move: Move, before: Inventory, loaded: frozenset[Pin] | None) -> bool:
    """A forecast, from the packages that the tests loaded before any change."""

    def is_loaded(change: OutOfRangeChange) -> bool:
        if change.old in before.copies and not before.copies[change.old][0].unpinned:
            return change.old in (loaded or ())
        # An earlier move brought this version in, or no file pins it, so the baseline may have loaded another.
        return any(pin.name == change.old.name for pin in loaded or ())

    return _needs_consent(move, loaded, is_loaded)


def was_not_loaded(move: Move, after: Inventory, loaded: frozenset[Pin] | None) -> bool:
    """The observation, from the packages that the tests loaded with the move made."""
    key = after.scheme.key

    def is_loaded(change: OutOfRangeChange) -> bool:
        name = change.old.name
        new_enough = [version for version in after.versions.get(name, ()) if key(version) >= key(change.version)]
        return not new_enough or Pin(name, min(new_enough, key=key)) in (loaded or ())

    return _needs_consent(move, loaded, is_loaded)


def _needs_consent(move: Move, loaded: frozenset[Pin] | None, is_loaded: Callable[[OutOfRangeChange], bool]) -> bool:
    """Where no process could be watched, raising a range within its own major is routine enough to go ahead."""
    return any(
        change.production and not is_loaded(change) and (loaded is not None or change.method != Method.RANGE)
        for change in move.out_of_range
    )

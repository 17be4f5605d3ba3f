"""Guesses which move caused a failure, and which moves may need each other. The guesses only order the trials."""

import re

from codegenie.ecosystems.model import Inventory, Method, Pin
from codegenie.proof.trial import Failure
from codegenie.tasks.vuln.moves import Move

_BY_METHOD = {Method.LOCK: 1, Method.RANGE: 1, Method.PARENT: 4, Method.OVERRIDE: 8, Method.MAJOR: 16}
_NAMED = 30
_NAMED_WITH_VERSION = 3000


def odds(failure: Failure, move: Move, before: Inventory, after: Inventory) -> float:
    """How likely the move is to be the cause, where an update within its range that nothing points to has 1."""
    pins = move.pins | brought_in(move, before, after)
    if any(re.search(rf"(?<![\w./-]){re.escape(str(pin))}(?![\w.-]*\w)", failure.lines) for pin in pins):
        return _BY_METHOD[move.method] * _NAMED_WITH_VERSION
    return _BY_METHOD[move.method] * (_NAMED if any(is_named(pin.name, failure.lines) for pin in pins) else 1)


def is_named(package: str, text: str) -> bool:
    """Only a name in a path or in quotes counts, since many packages are named with common words."""
    name = re.escape(package).replace(r"\-", "[-_]")
    return bool(re.search(rf"""(?i)[/'"`]{name}([/'"`@]|\.py\b)""", text))


def brought_in(move: Move, before: Inventory, after: Inventory) -> set[Pin]:
    """The new releases of a move's packages, and the new ones beneath those."""

    def is_new(place: str | None) -> bool:
        return place is not None and after.packages[place].pin not in before.copies

    tops = [place for pin in move.pins for place in after.named(pin.name) if is_new(place)]
    return {after.packages[place].pin for place in after.below(tops, lambda edge: is_new(edge.child))}


def may_need(move: Move, other: Move, inventory: Inventory) -> bool:
    """Whether the other move changes a package above or below this one's, or one that the project itself names."""
    own, theirs = ({place for pin in each.pins for place in inventory.named(pin.name)} for each in (move, other))
    is_direct = any(edge.parent in inventory.local for place in theirs for edge in inventory.edges_in[place])
    return is_direct or not (own and theirs) or not theirs.isdisjoint(inventory.above(own) | inventory.below(own))

"""Chooses the packages that may have to move along with an upgrade that fails, going by what the failure says."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from codegenie.ecosystems.model import Inventory, Pin, Refused, Release
from codegenie.tasks.vuln import blame
from codegenie.tasks.vuln.moves import Move
from codegenie.tasks.vuln.policy import ReleaseRules

Companions = Mapping[Pin, str]
"""The release that each further package is to move to."""


def wider(
    move: Move, complaint: str, before: Inventory, chosen: Companions, rules: ReleaseRules
) -> Iterator[Companions]:
    """The sets to try next, each with one more package or one a step further. `before` is the tree without the move."""
    moving = {pin.name for pin in move.pins}
    if not chosen and (kin := dict(_kin(move, complaint, before, rules))):
        yield kin
    for pin in _complaining(move, complaint, before, chosen, rules):
        key, reached = before.scheme.key, chosen.get(pin, pin.version)
        later = (release.version for release in _steps(pin, move, before, rules) if key(release.version) > key(reached))
        yield from ({**chosen, pin: version} for version in later if pin.name not in moving)


def _kin(move: Move, complaint: str, before: Inventory, rules: ReleaseRules) -> Iterator[tuple[Pin, str]]:
    """An upgraded package's family, which is released in step, and its types if the compiler complains."""
    line, declared = before.scheme.line, _declared(before)
    for name, old, new in (each for each in move.upgrades if line(each.old) != line(each.new) or before.flat):
        is_mistyped = re.search(rf"{rules.ecosystem.logs.compile_error or '$^'}|no longer fits its types", complaint)
        types = rules.ecosystem.typed_by(name)[:1] if is_mistyped else ()
        for pin in (pin for pin in declared if pin not in move.pins):
            in_step = pin.version == old if before.flat else line(pin.version) == line(old)
            if pin.name in types or (in_step and _family(pin.name) == _family(name)):
                releases = _releases(pin, before, rules)
                fitting = [r for r in releases if r.version == new] or [
                    r for r in releases if line(r.version) == line(new)
                ]
                yield from ((pin, each.version) for each in (fitting or (releases if pin.name in types else []))[-1:])


def _complaining(move: Move, complaint: str, before: Inventory, chosen: Companions, rules: ReleaseRules) -> list[Pin]:
    """The tools whose age the failure shows, and the packages that it names and that are built on what moves."""
    moving = {pin.name for pin in (*move.pins, *chosen)}
    tools = [name for pattern, name in rules.ecosystem.logs.outgrown if re.search(pattern, complaint)]
    places = [place for name in moving for place in before.named(name)]
    beneath = before.below(places)
    # In a flat environment, one package's upgrade also moves what it shares with others.
    users = {edge.parent for place in (beneath if before.flat else places) for edge in before.edges_in[place]}
    peers = {edge.child for place in places for edge in before.edges_out[place] if edge.kind == "peer" or before.flat}

    def is_involved(pin: Pin) -> bool:
        is_plugin = any(name in pin.name for name in moving)
        is_near = is_plugin or not before.locations([pin]).isdisjoint(users | peers)
        spelled = re.search(rf"(?i)(?<![\w/@-]){re.escape(pin.name)}(?:@| \(?|==)\d", complaint)
        return is_near and bool(spelled or blame.is_named(pin.name, complaint))

    pool = sorted(before.copies) if before.flat else _declared(before)
    named = sorted(filter(is_involved, pool), key=lambda pin: -complaint.lower().replace("_", "-").rfind(pin.name))
    return [*(pin for pin in _declared(before) if pin.name in tools), *named]


def _steps(pin: Pin, move: Move, before: Inventory, rules: ReleaseRules) -> list[Release]:
    """The newest release of the package's own line, of the next, of the upgrade's time, and of all."""
    releases, line = _releases(pin, before, rules), before.scheme.line
    lines = sorted({line(pin.version), *(line(release.version) for release in releases)})
    ends = [[release for release in releases if line(release.version) == each] for each in lines[:2]]
    with suppress(Refused):
        days = [
            r.published for name, _, new in move.upgrades[:1] for r in rules.registry.matching(name, new) if r.published
        ]
        ends += [[r for r in releases if r.published and r.published <= day] for day in days[:1]]
    found = {each[-1].version: each[-1] for each in (*ends, releases) if each}
    return sorted(found.values(), key=lambda release: before.scheme.key(release.version))


def _releases(pin: Pin, before: Inventory, rules: ReleaseRules) -> list[Release]:
    try:
        return rules.upgrades(pin, bool(before.locations([pin]) & before.production), major=True)
    except Refused:  # a package that the registry will not describe cannot move
        return []


def _declared(inventory: Inventory) -> list[Pin]:
    children = (inventory.child_of(edge) for place in inventory.local for edge in inventory.edges_out[place])
    return sorted({child.pin for child in children if child and child.source == "registry"})


def _family(name: str) -> str:
    """A package's scope, or the first word of its name."""
    return re.split(r"[/.-]", name.removeprefix("@"))[0]

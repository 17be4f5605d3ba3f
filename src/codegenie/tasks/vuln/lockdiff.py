"""Compares two states of a lockfile: what changed, and whether the change is clean."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from codegenie.ecosystems.model import Inventory, Method, Pin, reachable
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.policy import ReleaseRules


def changed_names(before: Inventory, after: Inventory) -> list[str]:
    return sorted(
        name for name in {*before.versions, *after.versions} if before.versions.get(name) != after.versions.get(name)
    )


def version_changes(before: Inventory, after: Inventory) -> Iterator[tuple[str, str | None, str | None]]:
    """Name, old version and new version. None stands for a package that is added or removed."""
    for name in changed_names(before, after):
        old, new = before.versions.get(name, set()), after.versions.get(name, set())
        pairs: list[tuple[str | None, str | None]] = []
        for version in sorted(sorted(old - new), key=before.scheme.key):
            dependents = _dependents(before, Pin(name, version))
            successors = {v for v in new if dependents & _dependents(after, Pin(name, v))} or new - old
            if before.flat and not successors:  # another requirements file may have had the new version already
                successors = new
            later = [v for v in successors if before.scheme.key(v) > before.scheme.key(version)]
            # Builds of one version, such as 1.0+cpu and 1.0+gpu, rank alike. They pair up in alphabetical order.
            taken = {successor for _, successor in pairs}
            pairs.append((version, min(later, key=lambda v: (before.scheme.key(v), v in taken, v), default=None)))
        for version in sorted(new - old - {successor for _, successor in pairs}, key=before.scheme.key):
            dependents = _dependents(after, Pin(name, version))
            earlier = (v for v in old - new if before.scheme.key(v) < before.scheme.key(version))
            split = [v for v in earlier if dependents & _dependents(before, Pin(name, v))]
            pairs.append((max(split, key=before.scheme.key, default=None), version))
        yield from ((name, *pair) for pair in pairs)


def _dependents(inventory: Inventory, pin: Pin) -> set[str]:
    return {
        inventory.packages[e.parent].name for place in inventory.locations([pin]) for e in inventory.edges_in[place]
    }


def problem(before: Inventory, after: Inventory, moves: Collection[Move], rules: ReleaseRules) -> Rejection | None:
    """Why the step from `before` to `after` is not acceptable."""
    for ban in rules.bans:
        if touched := ban.held(before) ^ ban.held(after):
            return Rejection(Reason.EXCEPTION, ban.cited(f"changing {min(touched).name}"))
    if downgrade := next(downgrades(before, after, rules), None):
        return Rejection(Reason.FAILS_GATE, f"it would downgrade {downgrade}")
    if unmet := sorted(_unmet(after) - _unmet(before)):
        return Rejection(Reason.FAILS_GATE, f"it would leave {unmet[0][0]} without the {unmet[0][1]} that it asks for")
    changed = changed_names(before, after)
    if skipped := rules.skipped.intersection(changed):
        return Rejection(Reason.FAILS_GATE, f"it would change {min(skipped)}, which --skip leaves alone")
    for pin, why in rules.frozen.items():
        if pin in before.copies and pin not in after.copies:
            return Rejection(Reason.HELD_BY_PROJECT, f"it would also move {pin}. {why}")
    moved = {pin.name for move in moves for pin in move.pins}
    packages = [*before.packages.values(), *after.packages.values()]
    ties = {tie for package in packages if package.name in moved for tie in package.ties}
    moved |= {package.name for package in packages if not ties.isdisjoint(package.ties)}
    related = {
        side.packages[place].name
        for side in (before, after)
        for place in side.below(p.location for p in side.packages.values() if p.name in moved)
    }
    related |= {p.name for p in after.packages.values() if p.unpinned}  # no file names their versions
    # Only new versions count: an entry that nothing installs may disappear when its dependency moves.
    drifted = [
        name
        for name in changed
        if name not in related and after.versions.get(name, set()) - before.versions.get(name, set())
    ]
    if drifted:
        return Rejection(Reason.FAILS_GATE, f"it would also change unrelated packages: {', '.join(drifted[:8])}")
    return next((why for _, why in _dropping_a_runtime(before, after, moves, rules)), None)


def plain_culprits(
    before: Inventory, after: Inventory, moves: Collection[Move], rules: ReleaseRules
) -> dict[Move, Rejection]:
    """The moves that alone bring in a release which drops a runtime. The graph shows them with no further relock."""

    def new_dependents(place: str) -> list[str]:
        return [edge.parent for edge in after.edges_in[place] if is_new(edge.parent)]

    def is_new(place: str) -> bool:
        return after.packages[place].source == "registry" and after.packages[place].pin not in before.copies

    culprits: dict[Move, Rejection] = {}
    for place, why in _dropping_a_runtime(before, after, moves, rules):
        names = {after.packages[each].name for each in reachable([place], new_dependents)}
        if len(causes := [move for move in moves if any(pin.name in names for pin in move.pins)]) == 1:
            culprits.setdefault(causes[0], why)
    return culprits


def _dropping_a_runtime(
    before: Inventory, after: Inventory, moves: Collection[Move], rules: ReleaseRules
) -> Iterator[tuple[str, Rejection]]:
    """The location of each new package that the rules on runtimes forbid."""
    majors = {pin.name for move in moves if move.method == Method.MAJOR for pin in move.pins}
    with_major = after.below(p.location for p in after.packages.values() if p.name in majors)
    for package in after.packages.values():
        if package.source == "registry" and package.pin not in before.copies and not package.optional:
            production = package.location in after.production
            if runtime := rules.dropped_runtime(
                package.pin, package.engines, production, package.location in with_major
            ):
                detail = f"it brings {package.pin}, which needs {rules.ecosystem.runtime} {package.engines}"
                detail += f" and rules out {runtime}"
                yield package.location, Rejection(Reason.ENGINES, f"{detail}; {rules.way_round(package.engines or '')}")


def _unmet(inventory: Inventory) -> set[tuple[str, str]]:
    """Each dependent with a dependency that it lacks. Managers can miss these, even in a frozen install."""
    found = set()
    for edge in inventory.edges:
        if edge.child is None:
            met = edge.kind in ("optional", "peer")
        else:
            child = inventory.packages[edge.child]
            met = child.source != "registry" or any(
                inventory.scheme.accepts(spec, child.version) for spec in (edge.spec, edge.declared)
            )
        if not met and not inventory.packages[edge.parent].bundled:
            found.add((inventory.packages[edge.parent].name, edge.slot))
    return found


def downgrades(before: Inventory, after: Inventory, rules: ReleaseRules, asked_too: bool = False) -> Iterator[str]:
    """A new release may ask for an earlier version of what it needs, or share one that is there already."""
    old, new = _used(before), _used(after)
    asked = defaultdict(list)
    for edge in after.edges:
        if (parent := after.packages[edge.parent]).source == "registry" and parent.pin not in before.copies:
            asked[parent.name, f" {edge.slot}"].append(edge.declared)
    for key in sorted(old.keys() & new.keys()):
        had, has = min(old[key], key=before.scheme.key), max(new[key], key=before.scheme.key)
        lower = Pin(key[-1], has)
        is_shared = lower in before.copies and rules.flaws(lower) <= rules.flaws(Pin(lower.name, had))
        is_asked_for = any(is_shared or not after.scheme.accepts(spec, had) for spec in asked[key[:2]])
        if before.scheme.key(has) < before.scheme.key(had) and (asked_too or not is_asked_for):
            yield f"{key[-1]} from {had} to {has}"


def _used(inventory: Inventory) -> dict[tuple[str, str, str], set[str]]:
    """The versions that each dependent gets, with the dependent known by name and also by version."""
    used = defaultdict(set)
    for edge in inventory.edges:
        parent = inventory.packages[edge.parent]
        # A peer follows whatever lies beside it.
        if (
            edge.child is not None
            and edge.kind != "peer"
            and (child := inventory.packages[edge.child]).source == "registry"
        ):
            for version in ("", parent.version):
                used[parent.name, f"{version} {edge.slot}", child.name].add(child.version)
    return used


def had_no_effect(move: Move, before: Inventory, after: Inventory, rules: ReleaseRules) -> bool:
    """Whether the target is still there, or the manager put another vulnerable version in its place."""
    name = move.target.name
    fresh = after.versions.get(name, set()) - before.versions[name]
    dependents = _dependents(before, move.target)
    return move.target in after.copies or any(
        rules.flaws(pin) & move.clears and dependents & _dependents(after, pin) for pin in (Pin(name, v) for v in fresh)
    )


def new_findings(before: Inventory, after: Inventory, rules: ReleaseRules) -> list[str]:
    """Each flaw that a package did not have, or now has in more of its versions."""
    old, new = (
        Counter((pin.name, flaw) for pin in side.copies for flaw in rules.flaws(pin)) for side in (before, after)
    )
    return [f"{flaw} in {name}" for name, flaw in sorted(new - old)]

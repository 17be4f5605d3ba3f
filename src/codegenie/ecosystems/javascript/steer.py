"""Works out which release each dependent should get, so that the manager has nothing left to choose."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from codegenie.ecosystems.javascript import semver, specs
from codegenie.ecosystems.javascript.manifests import requirements
from codegenie.ecosystems.javascript.source import Describe, ParsedProject, from_registry, without_protocol
from codegenie.ecosystems.model import Bump, Edge, Inventory, Package, Pin
from codegenie.ecosystems.project import Follow


class EdgeChoice(NamedTuple):
    parent: Package
    edge: Edge
    pin: Pin


class _OpenEdge(NamedTuple):
    parent: Package
    edge: Edge
    current: Package | None
    production: bool


def steer(
    before: Inventory, edited: ParsedProject, describe: Describe, bumps: Sequence[Bump], follow: Follow
) -> list[EdgeChoice]:
    """Picks a release for each edge that changes or starts at a new release.

    `edited` has the new manifests and the old lockfile.
    """
    bumped: dict[Pin, list[str]] = defaultdict(list)
    for bump in bumps:
        bumped[bump.old] += bump.choices
    had = {(e.parent, e.slot): (e, before.packages[e.child]) for e in before.edges if e.child is not None}

    choices: list[EdgeChoice] = []

    def choose(open_edge: _OpenEdge) -> Pin | None:
        parent, edge, current, production = open_edge
        written = edited.asked_range(edge.slot, edge.written)
        rule = edited.rule_for(parent, edge.slot, written)
        name = specs.real_name(edge.slot, without_protocol(rule.value if rule else written))
        if not semver.is_range(edge.spec) and not (current and specs.is_registry(edge.spec)):
            return None
        if current and current.source != "registry":
            return None
        version = current.version if current and current.name == name else None
        known = [*bumped.get(Pin(name, version), ()), version] if version else []
        known += [each.pin.version for each in choices if each.pin.name == name]
        known += [new for old, versions in bumped.items() if old.name == name for new in versions]
        chosen = next((v for v in known if semver.accepts(edge.spec, v)), None)
        # pnpm lifts every dependent to the highest locked version that fits, so a small step is best for a new one too.
        nearest = version or max(before.versions.get(name, ()), key=semver.key, default=None)
        chosen = chosen or follow(name, edge.spec, nearest, production)
        return Pin(name, chosen) if chosen else None

    now = edited.inventory(describe)
    open_edges = [
        _OpenEdge(now.packages[edge.parent], edge, old[1], edge.parent in before.production)
        for edge in now.edges
        if (old := had.get((edge.parent, edge.slot))) and (old[1].pin in bumped or old[0].spec != edge.spec)
    ]
    seen = set(before.copies)
    while open_edges:
        with ThreadPoolExecutor(8) as pool:
            asked, open_edges = list(zip(open_edges, pool.map(choose, open_edges), strict=True)), []
        for (parent, edge, current, production), pin in asked:
            if pin is None or (pin not in seen and edge.kind == "peer" and parent.source == "local"):
                continue
            choices.append(EdgeChoice(parent, edge, pin))
            if pin in seen:
                continue
            seen.add(pin)
            package = from_registry(pin, describe)
            for slot, kind, written in requirements(describe(pin), local=False):
                old = had.get((current.location, slot)) if current else None
                if old or kind != "peer":
                    needed = edited.edge(package, None, slot, kind, written)
                    open_edges.append(_OpenEdge(package, needed, old[1] if old else None, production))
    return choices

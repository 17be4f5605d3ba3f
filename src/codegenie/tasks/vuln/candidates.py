"""Lists the moves that could clear a package's findings, from least to most invasive."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.model import Bump, Edge, Edit, Method, Package, Pin, Refused, Release
from codegenie.ecosystems.project import Resolver, Tree
from codegenie.ecosystems.supported import manager_of
from codegenie.tasks.vuln.moves import Move, OutOfRangeChange
from codegenie.tasks.vuln.policy import ReleaseRules

_MOST_ANCESTORS = 8

# Which of the compatible releases to take. "patched" is the newest patch of the lowest minor, since a botched security
# release is usually mended by the next one.
_Choice = Literal["patched", "newest", "lowest"]


class _Strategy(NamedTuple):
    """One set of choices for building a move."""

    method: Method  # the most invasive that may be used
    release: _Choice = "patched"
    parents: bool = True  # whether dependents may be upgraded
    by_parent: bool = True  # whether an override is scoped to its parent, which a manager may ignore
    keep_oldest_runtime: bool = True


_STRATEGIES = (
    _Strategy(Method.LOCK),
    _Strategy(Method.RANGE),
    _Strategy(Method.PARENT),
    _Strategy(Method.OVERRIDE),
    _Strategy(Method.OVERRIDE, by_parent=False),
    _Strategy(Method.OVERRIDE, parents=False),
    _Strategy(Method.OVERRIDE, parents=False, by_parent=False),
    _Strategy(Method.MAJOR),
    _Strategy(Method.MAJOR, by_parent=False),
    _Strategy(Method.MAJOR, parents=False),
    _Strategy(Method.MAJOR, keep_oldest_runtime=False),
)


@dataclass(frozen=True)
class _Steps:
    method: Method = Method.LOCK
    bumps: tuple[Bump, ...] = ()
    edits: tuple[Edit, ...] = ()
    out_of_range: tuple[OutOfRangeChange, ...] = ()

    def __add__(self, other: "_Steps") -> "_Steps":
        method = max(self.method, other.method, key=lambda method: method.rank)
        return _Steps(
            method, self.bumps + other.bumps, self.edits + other.edits, self.out_of_range + other.out_of_range
        )


class _Route(NamedTuple):
    """What it takes for dependents to accept an upgrade, and the releases that they then get."""

    steps: _Steps
    releases: list[Release]


class Candidates:
    def __init__(self, tree: Tree, resolver: Resolver[Any], rules: ReleaseRules) -> None:
        self._tree, self._inventory, self._resolver, self._rules = tree, tree.inventory, resolver, rules
        self._scheme, self._methods = tree.inventory.scheme, manager_of(tree.inventory).methods
        self._routes: dict[tuple[str, tuple[str, ...], _Strategy], _Route | None] = {}
        # The planner asks again after each move that it rejects, and every strategy walks the same ancestors.
        self._first_move, self._releases = cache(self._find_first_move), cache(rules.upgrades)

    def moves(self, target: Pin, cap: Method) -> Iterator[Move]:
        """The moves for a package, up to the method `cap`.

        An override that would not reach a library's consumers comes last, since it leaves the finding open.
        """
        last = []
        for move in self._by_method(target, cap):
            if self._rules.misses_consumers(move):
                last.append(move)
            else:
                yield move
        yield from last

    def widened(self, move: Move, companions: Mapping[Pin, str], cap: Method) -> Move | None:
        """The move, with each of the companions taken to the given release. None if one of them cannot go there."""
        steps = _Steps(move.method, move.bumps, move.edits, move.out_of_range)
        strategy = _Strategy(cap, keep_oldest_runtime=False)
        for pin, version in companions.items():
            key = self._scheme.key
            for copy in (self._inventory.packages[place] for place in self._inventory.named(pin.name)):
                if key(pin.version) <= key(copy.version) < key(version) and (
                    copy.pin == pin or pin not in self._inventory.copies
                ):
                    wanted = [release for release in self._upgrades(copy, strategy) if release.version == version]
                    if not wanted or (route := self._route(copy, wanted, strategy, ())) is None:
                        return None
                    steps += route.steps
        return replace(self._assembled(move.target, move.clears, steps), companions=tuple(companions))

    def _by_method(self, target: Pin, cap: Method) -> Iterator[Move]:
        """Within a method, each choice among the releases that clear the most findings, then for the least step."""
        seen = set()
        for method in (method for method in Method if method.rank <= cap.rank and method in self._methods):
            for smallest, choice in product((False, True), get_args(_Choice)):
                for strategy in (
                    strategy._replace(release=choice) for strategy in _STRATEGIES if strategy.method == method
                ):
                    move = self._first_move(target, strategy, smallest)
                    if move and (move.bumps, move.edits) not in seen:
                        seen.add((move.bumps, move.edits))
                        yield move

    def _find_first_move(self, target: Pin, strategy: _Strategy, smallest: bool) -> Move | None:
        production = bool(self._inventory.locations([target]) & self._inventory.production)
        goals = self._rules.goals(target)
        releases = [
            (release, goals - self._rules.flaws(Pin(target.name, release.version)))
            for release in self._releases(target, production, not strategy.keep_oldest_runtime)
        ]
        # With no release that clears them all, a parent may still have stopped needing the package.
        aims = dict.fromkeys([goals, *(cleared for _, cleared in releases if cleared)])
        for aim in sorted(aims, key=len, reverse=not smallest):
            move = self._move(target, aim, [release for release, cleared in releases if cleared >= aim], strategy)
            if move and move.method == strategy.method:
                return move
        return None

    def _move(self, target: Pin, aim: frozenset[str], wanted: list[Release], strategy: _Strategy) -> Move | None:
        steps = _Steps()
        for copy in self._inventory.copies[target]:
            if (route := self._route(copy, wanted, strategy, ())) is None:
                return None
            steps += route.steps
        return self._assembled(target, aim, steps)

    def _assembled(self, target: Pin, aim: frozenset[str], steps: _Steps) -> Move:
        """Where several dependents need one package or range raised, the highest serves them all."""
        choices: dict[Pin, set[str]] = {}
        for bump in steps.bumps:
            choices.setdefault(bump.old, set()).update(bump.choices)
        bumps = tuple(Bump(old, tuple(sorted(new, key=self._scheme.key, reverse=True))) for old, new in choices.items())
        edits = sorted(set(steps.edits), key=lambda edit: (edit.file, edit.path, self._scheme.key(edit.version)))
        highest = {(edit.file, edit.path): edit for edit in edits}
        return Move(target, aim, steps.method, bumps, tuple(highest.values()), tuple(dict.fromkeys(steps.out_of_range)))

    def _route(
        self, package: Package, wanted: list[Release], strategy: _Strategy, moving: tuple[str, ...]
    ) -> _Route | None:
        """Steps after which each dependent of `package` has one of `wanted`, or no longer needs it.

        `moving` are the locations of the packages that this one is being moved for.
        """
        key = (package.location, tuple(release.version for release in wanted), strategy)
        if key not in self._routes or not moving:
            self._routes[key] = self._find_route(package, wanted, strategy, moving)
        return self._routes[key]

    def _find_route(
        self, package: Package, wanted: list[Release], strategy: _Strategy, moving: tuple[str, ...]
    ) -> _Route | None:
        steps = _Steps()
        chosen: dict[str, Release] = {}
        inner = (*moving, package.location)
        edges = [edge for edge in self._inventory.edges_in[package.location] if edge.parent not in inner]
        if package.bundled and not edges:  # nothing asks for it, but it still ships inside its bundler
            if (bundler := self._inventory.bundler_of(package)) is None or bundler.location in inner:
                return None
            edges = [Edge(bundler.location, package.location, package.name, "prod", "*", "*")]
        for edge in edges:
            if (route := self._through_edge(edge, package, wanted, strategy, inner)) is None:
                return None
            steps += route.steps
            chosen |= {release.version: release for release in route.releases}
        if not package.bundled:
            steps += _Steps(bumps=(Bump(package.pin, tuple(chosen)),))
        for release in chosen.values():
            if (neighbours := self._peers(package, release, strategy, inner)) is None:
                return None
            steps += neighbours
        return _Route(steps, list(chosen.values()))

    def _through_edge(
        self, edge: Edge, child: Package, wanted: list[Release], strategy: _Strategy, moving: tuple[str, ...]
    ) -> _Route | None:
        if child.pin in self._rules.frozen:
            return None
        if child.bundled:
            return self._through_parent(edge, child, wanted, strategy, moving)
        if release := self._pick([r for r in wanted if self._scheme.accepts(edge.spec, r.version)], strategy):
            return _Route(_Steps(), [release])
        release = self._pick(wanted, strategy)
        if self._inventory.packages[edge.parent].source == "local":
            if release is None:
                return None
            method = (
                Method.RANGE if self._scheme.line(release.version) == self._scheme.line(child.version) else Method.MAJOR
            )
            return self._out_of_range(
                edge, child, release, method, self._resolver.raise_range(self._tree, edge, release.version), strategy
            )
        if not edge.override and (route := self._through_parent(edge, child, wanted, strategy, moving)):
            return route
        # Overriding an ancestor would be no less invasive than overriding the package itself.
        if release is None or len(moving) > 1 or Method.OVERRIDE not in self._methods:
            return None
        edits = self._resolver.override(self._tree, edge, release.version, strategy.by_parent)
        route = self._out_of_range(edge, child, release, Method.OVERRIDE, edits, strategy)
        if route and (refresh := self._refresh(edge, child, release, strategy, moving)):
            return _Route(refresh.steps + route.steps, route.releases)
        return route

    def _out_of_range(
        self, edge: Edge, child: Package, release: Release, method: Method, edits: list[Edit], strategy: _Strategy
    ) -> _Route | None:
        if not edits or method.rank > strategy.method.rank:
            return None
        production = edge.kind != "dev" and {edge.parent, child.location} <= self._inventory.production
        line = self._scheme.line(release.version)
        is_soft = edge.soft and line == self._scheme.line(child.version)
        change = OutOfRangeChange(child.pin, release.version, method, production, line, is_soft)
        return _Route(_Steps(method, (), tuple(edits), (change,)), [release])

    def _through_parent(
        self, edge: Edge, child: Package, wanted: list[Release], strategy: _Strategy, moving: tuple[str, ...]
    ) -> _Route | None:
        parent = self._inventory.packages[edge.parent]
        if not strategy.parents or strategy.method.rank < Method.PARENT.rank or len(moving) > _MOST_ANCESTORS:
            return None

        @cache
        def accepted_by(spec: str) -> list[Release]:
            return [r for r in wanted if self._scheme.accepts(spec, r.version)]

        def gets(release: Release) -> list[Release]:
            return accepted_by(release.requires[edge.slot])

        def frees(release: Release) -> bool:
            if edge.slot not in release.requires:
                return True
            # What a release bundles shows only in its tarball, so a range that still admits the old
            # version proves nothing; the newest release is the one worth opening.
            if (
                edge.slot in release.bundles
                and strategy.release != "newest"
                and self._scheme.accepts(release.requires[edge.slot], child.version)
            ):
                return False
            return bool(gets(release))

        freeing = list(filter(frees, self._upgrades(parent, strategy)))
        # An ancestor stays on its own line if that is enough.
        for method in dict.fromkeys(
            [Method.PARENT, Method.MAJOR if strategy.method == Method.MAJOR else Method.PARENT]
        ):
            if route := self._route(parent, freeing, strategy._replace(method=method), moving):
                picks = (
                    self._pick(gets(release), strategy._replace(release="patched"))
                    for release in route.releases
                    if edge.slot in release.requires
                )
                return _Route(route.steps + _Steps(Method.PARENT), list(filter(None, picks)))
        return None

    def _refresh(
        self, edge: Edge, child: Package, forced: Release, strategy: _Strategy, moving: tuple[str, ...]
    ) -> _Route | None:
        """Before an override across majors, moves the parent in range to a release written for a later one."""
        parent = self._inventory.packages[edge.parent]
        if self._scheme.line(forced.version) == self._scheme.line(child.version) or not (
            strategy.parents and strategy.by_parent
        ):
            return None
        reachable = [
            (self._scheme.line(self._scheme.lowest(release.requires[edge.slot])), release)
            for release in self._upgrades(parent, strategy)
            if edge.slot in release.requires
            and all(self._scheme.accepts(e.spec, release.version) for e in self._inventory.edges_in[edge.parent])
        ]
        nearest = max((line for line, _ in reachable if line <= self._scheme.line(forced.version)), default=())
        if nearest <= self._scheme.line(child.version):
            return None
        wanted = [release for line, release in reachable if line == nearest]
        return self._route(parent, wanted, strategy._replace(method=Method.LOCK), moving)

    def _peers(self, package: Package, release: Release, strategy: _Strategy, moving: tuple[str, ...]) -> _Steps | None:
        """Moves along each peer that the release needs to be newer."""
        steps = _Steps()
        inventory = self._inventory
        places = [(edge.slot, edge.child) for edge in inventory.edges_out[package.location]]
        # A peer that is new, or that the lockfile leaves out, is whatever lies beside the package.
        for slot in sorted(release.peers.keys() - dict(places).keys()):
            siblings = (e for up in inventory.edges_in[package.location] for e in inventory.edges_out[up.parent])
            beside = inventory.named(slot) if inventory.flat else {e.child for e in siblings if e.slot == slot}
            if len(beside) == 1:
                places += [(slot, location) for location in beside]
        for slot, location in places:
            spec = release.peers.get(slot)
            if spec is None or location is None or location in moving:
                continue
            peer = inventory.packages[location]
            if peer.source == "registry" and not self._scheme.accepts(spec, peer.version):
                route = self._route(
                    peer,
                    [r for r in self._upgrades(peer, strategy, [spec]) if self._scheme.accepts(spec, r.version)],
                    strategy,
                    moving,
                )
                if route is None:
                    return None
                steps += route.steps
        return steps

    def _upgrades(self, package: Package, strategy: _Strategy, asked: Sequence[str] = ()) -> list[Release]:
        if package.source != "registry":
            return []
        try:
            production = package.location in self._inventory.production
            return self._releases(package.pin, production, not strategy.keep_oldest_runtime, tuple(asked))
        except Refused:  # an ancestor that the registry will not describe cannot move, and is named as the blocker
            return []

    def _pick(self, releases: Sequence[Release], strategy: _Strategy) -> Release | None:
        """Picks from the lowest line of releases. A deprecated one is taken only if its whole line is."""
        on_line = [
            release
            for release in releases
            if self._scheme.line(release.version) == self._scheme.line(releases[0].version)
        ]
        best = [release for release in on_line if not release.deprecated] or on_line
        if strategy.release == "patched":
            best = [release for release in best if numbers(release.version)[:2] == numbers(best[0].version)[:2]]
        return best[0 if strategy.release == "lowest" else -1] if best else None

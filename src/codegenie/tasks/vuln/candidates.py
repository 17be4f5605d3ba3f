"""Lists the moves that could clear a package's findings, from least to most invasive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from codegenie.ecosystems.model import Bump, Edge, Edit, Method, Package, Pin, Refused, Release
from codegenie.ecosystems.project import Resolver, Tree
from codegenie.tasks.vuln.moves import Move, Stretch
from codegenie.tasks.vuln.policy import Rules

_MOST_ANCESTORS = 8


class _Style(NamedTuple):
    method: Method  # the most invasive that may be used
    place: int = 0  # among the compatible releases, from the lowest; -1 is the newest
    parents: bool = True
    by_parent: bool = True  # npm ignores some overrides that are scoped by parent
    keep_oldest_runtime: bool = True


_STYLES = (
    _Style(Method.LOCK),
    _Style(Method.RANGE),
    _Style(Method.PARENT),
    _Style(Method.OVERRIDE),
    _Style(Method.OVERRIDE, by_parent=False),
    _Style(Method.OVERRIDE, parents=False),
    _Style(Method.OVERRIDE, parents=False, by_parent=False),
    _Style(Method.MAJOR),
    _Style(Method.MAJOR, by_parent=False),
    _Style(Method.MAJOR, keep_oldest_runtime=False),
)


@dataclass(frozen=True)
class _Steps:
    method: Method = Method.LOCK
    bumps: tuple[Bump, ...] = ()
    edits: tuple[Edit, ...] = ()
    stretches: tuple[Stretch, ...] = ()

    def __add__(self, other: "_Steps") -> "_Steps":
        method = max(self.method, other.method, key=lambda method: method.rank)
        return _Steps(method, self.bumps + other.bumps, self.edits + other.edits, self.stretches + other.stretches)


_Way = tuple[_Steps, list[Release]]
"""What it takes for one dependent to accept an upgrade, and the releases that it then gets."""


class Candidates:
    def __init__(self, tree: Tree, editor: Resolver[Any], rules: Rules) -> None:
        self._tree, self._inventory, self._editor, self._rules = tree, tree.inventory, editor, rules
        self._scheme = tree.inventory.scheme
        self._reached: dict[tuple[str, tuple[str, ...], _Style], _Way | None] = {}

    def moves(self, target: Pin, cap: Method) -> Iterator[Move]:
        """An override that would not reach a library's consumers comes last, since it leaves the finding open."""
        last = []
        for move in self._by_method(target, cap):
            if self._rules.misses_consumers(move):
                last.append(move)
            else:
                yield move
        yield from last

    def _by_method(self, target: Pin, cap: Method) -> Iterator[Move]:
        """For each method: the most findings at the lowest release, the newest, the second, then the least step."""
        seen = set()
        for method in (method for method in Method if method.rank <= cap.rank):
            for place, smallest in ((0, False), (-1, False), (1, False), (0, True)):
                for style in (style._replace(place=place) for style in _STYLES if style.method == method):
                    move = self._first_move(target, style, smallest)
                    if move and (move.bumps, move.edits) not in seen:
                        seen.add((move.bumps, move.edits))
                        yield move

    def _first_move(self, target: Pin, style: _Style, smallest: bool) -> Move | None:
        production = bool(self._inventory.locations([target]) & self._inventory.production)
        goals = self._rules.goals(target)
        releases = [
            (release, goals - self._rules.flaws(Pin(target.name, release.version)))
            for release in self._rules.upgrades(target, production, not style.keep_oldest_runtime)
        ]
        # With no release that clears them all, a parent may still have stopped needing the package.
        aims = dict.fromkeys([goals, *(cleared for _, cleared in releases if cleared)])
        for aim in sorted(aims, key=len, reverse=not smallest):
            move = self._move(target, aim, [release for release, cleared in releases if cleared >= aim], style)
            if move and move.method == style.method:
                return move
        return None

    def _move(self, target: Pin, aim: frozenset[str], wanted: list[Release], style: _Style) -> Move | None:
        steps = _Steps()
        for copy in self._inventory.copies[target]:
            if (way := self._reach(copy, wanted, style, ())) is None:
                return None
            steps += way[0]
        # Where several dependents need one package or range raised, the highest serves them all.
        choices: dict[Pin, set[str]] = {}
        for bump in steps.bumps:
            choices.setdefault(bump.old, set()).update(bump.choices)
        bumps = tuple(Bump(old, tuple(sorted(new, key=self._scheme.key, reverse=True))) for old, new in choices.items())
        edits = sorted(set(steps.edits), key=lambda edit: (edit.file, edit.path, self._scheme.key(edit.version)))
        highest = {(edit.file, edit.path): edit for edit in edits}
        return Move(target, aim, steps.method, bumps, tuple(highest.values()), tuple(dict.fromkeys(steps.stretches)))

    def _reach(self, package: Package, wanted: list[Release], style: _Style, moving: tuple[str, ...]) -> _Way | None:
        """Steps after which each dependent of `package` has one of `wanted`, or no longer needs it."""
        key = (package.location, tuple(release.version for release in wanted), style)
        if key not in self._reached or not moving:
            self._reached[key] = self._reach_anew(package, wanted, style, moving)
        return self._reached[key]

    def _reach_anew(
        self, package: Package, wanted: list[Release], style: _Style, moving: tuple[str, ...]
    ) -> _Way | None:
        steps = _Steps()
        chosen: dict[str, Release] = {}
        inner = (*moving, package.location)
        edges = [edge for edge in self._inventory.edges_in[package.location] if edge.parent not in inner]
        if package.bundled and not edges:  # nothing asks for it, but it still ships inside its bundler
            if (bundler := self._inventory.bundler_of(package)) is None or bundler.location in inner:
                return None
            edges = [Edge(bundler.location, package.location, package.name, "prod", "*", "*")]
        for edge in edges:
            if (way := self._way(edge, package, wanted, style, inner)) is None:
                return None
            steps += way[0]
            chosen |= {release.version: release for release in way[1]}
        if not package.bundled:
            steps += _Steps(bumps=(Bump(package.pin, tuple(chosen)),))
        for release in chosen.values():
            if (neighbours := self._peers(package, release, style, inner)) is None:
                return None
            steps += neighbours
        return steps, list(chosen.values())

    def _way(
        self, edge: Edge, child: Package, wanted: list[Release], style: _Style, moving: tuple[str, ...]
    ) -> _Way | None:
        if child.pin in self._rules.frozen:
            return None
        if child.bundled:
            return self._through_parent(edge, child, wanted, style, moving)
        if release := self._pick([r for r in wanted if self._scheme.accepts(edge.spec, r.version)], style):
            return _Steps(), [release]
        release = self._pick(wanted, style)
        if self._inventory.packages[edge.parent].source == "local":
            if release is None:
                return None
            method = (
                Method.RANGE if self._scheme.line(release.version) == self._scheme.line(child.version) else Method.MAJOR
            )
            return self._stretch(
                edge, child, release, method, self._editor.raise_range(self._tree, edge, release.version), style
            )
        if not edge.override and (way := self._through_parent(edge, child, wanted, style, moving)):
            return way
        # Overriding an ancestor would be no less invasive than overriding the package itself.
        if release is None or len(moving) > 1:
            return None
        edits = self._editor.override(self._tree, edge, release.version, style.by_parent)
        way = self._stretch(edge, child, release, Method.OVERRIDE, edits, style)
        if way and (refresh := self._refresh(edge, child, release, style, moving)):
            return refresh[0] + way[0], way[1]
        return way

    def _stretch(
        self, edge: Edge, child: Package, release: Release, method: Method, edits: list[Edit], style: _Style
    ) -> _Way | None:
        if not edits or method.rank > style.method.rank:
            return None
        production = edge.kind != "dev" and {edge.parent, child.location} <= self._inventory.production
        stretch = Stretch(child.pin, release.version, method, production, self._scheme.line(release.version))
        return _Steps(method, (), tuple(edits), (stretch,)), [release]

    def _through_parent(
        self, edge: Edge, child: Package, wanted: list[Release], style: _Style, moving: tuple[str, ...]
    ) -> _Way | None:
        parent = self._inventory.packages[edge.parent]
        if not style.parents or style.method.rank < Method.PARENT.rank or len(moving) > _MOST_ANCESTORS:
            return None

        def gets(release: Release) -> list[Release]:
            return [r for r in wanted if self._scheme.accepts(release.requires[edge.slot], r.version)]

        def frees(release: Release) -> bool:
            if edge.slot not in release.requires:
                return True
            # What a release bundles shows only in its tarball, so a range that still admits the old
            # version proves nothing; the newest release is the one worth opening.
            if (
                edge.slot in release.bundles
                and style.place != -1
                and self._scheme.accepts(release.requires[edge.slot], child.version)
            ):
                return False
            return bool(gets(release))

        freeing = list(filter(frees, self._upgrades(parent, style)))
        # An ancestor stays on its own line if that is enough.
        for method in dict.fromkeys([Method.PARENT, Method.MAJOR if style.method == Method.MAJOR else Method.PARENT]):
            if way := self._reach(parent, freeing, style._replace(method=method), moving):
                picks = (
                    self._pick(gets(release), style._replace(place=0))
                    for release in way[1]
                    if edge.slot in release.requires
                )
                return way[0] + _Steps(Method.PARENT), list(filter(None, picks))
        return None

    def _refresh(
        self, edge: Edge, child: Package, forced: Release, style: _Style, moving: tuple[str, ...]
    ) -> _Way | None:
        """Before an override across majors, moves the parent in range to a release written for a later one."""
        parent = self._inventory.packages[edge.parent]
        if self._scheme.line(forced.version) == self._scheme.line(child.version) or not (
            style.parents and style.by_parent
        ):
            return None
        reachable = [
            (self._scheme.line(self._scheme.lowest(release.requires[edge.slot])), release)
            for release in self._upgrades(parent, style)
            if edge.slot in release.requires
            and all(self._scheme.accepts(e.spec, release.version) for e in self._inventory.edges_in[edge.parent])
        ]
        nearest = max((line for line, _ in reachable if line <= self._scheme.line(forced.version)), default=())
        if nearest <= self._scheme.line(child.version):
            return None
        wanted = [release for line, release in reachable if line == nearest]
        return self._reach(parent, wanted, style._replace(method=Method.LOCK), moving)

    def _peers(self, package: Package, release: Release, style: _Style, moving: tuple[str, ...]) -> _Steps | None:
        """Moves along each peer that the release needs to be newer."""
        steps = _Steps()
        inventory = self._inventory
        places = [(edge.slot, edge.child) for edge in inventory.edges_out[package.location]]
        # A peer that is new, or that the lockfile leaves out, is whatever lies beside the package.
        for slot in sorted(release.peers.keys() - dict(places).keys()):
            siblings = (e for up in inventory.edges_in[package.location] for e in inventory.edges_out[up.parent])
            beside = inventory.named(slot) if inventory.flat else {e.child for e in siblings if e.slot == slot}
            places += [(slot, location) for location in beside] * (len(beside) == 1)
        for slot, location in places:
            spec = release.peers.get(slot)
            if spec is None or location is None or location in moving:
                continue
            peer = inventory.packages[location]
            if peer.source == "registry" and not self._scheme.accepts(spec, peer.version):
                way = self._reach(
                    peer,
                    [r for r in self._upgrades(peer, style, [spec]) if self._scheme.accepts(spec, r.version)],
                    style,
                    moving,
                )
                if way is None:
                    return None
                steps += way[0]
        return steps

    def _upgrades(self, package: Package, style: _Style, asked: Sequence[str] = ()) -> list[Release]:
        if package.source != "registry":
            return []
        try:
            production = package.location in self._inventory.production
            return self._rules.upgrades(package.pin, production, not style.keep_oldest_runtime, asked)
        except Refused:  # an ancestor that the registry will not describe cannot move, and is named as the blocker
            return []

    def _pick(self, releases: Sequence[Release], style: _Style) -> Release | None:
        """From the lowest line of releases. A deprecated one is taken only if its whole line is."""
        on_line = [
            release
            for release in releases
            if self._scheme.line(release.version) == self._scheme.line(releases[0].version)
        ]
        best = [release for release in on_line if not release.deprecated] or on_line
        return best[min(style.place, len(best) - 1)] if best else None

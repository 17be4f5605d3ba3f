"""Cuts a plan into commits: moves inside the declared ranges together, each of the others alone."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from codegenie.advisories.exploits import label_of
from codegenie.advisories.index import Index
from codegenie.ecosystems.model import Bump, Method, Pin, Refused
from codegenie.ecosystems.project import Tree
from codegenie.repo.handoff import Revision
from codegenie.scan.render import count
from codegenie.secrets.redact import redact
from codegenie.tasks.vuln.moves import Move
from codegenie.tasks.vuln.outcome import CodeChange
from codegenie.tasks.vuln.planner import Planner
from codegenie.tasks.vuln.rebuild import Rebuilt
from codegenie.tasks.vuln.solver import Solution


def revisions(solution: Solution, planner: Planner, rebuilt: Rebuilt, by_uses: Collection[Pin]) -> list[Revision]:
    """A repair goes in the commit of its upgrade, and rebuilt files in a last commit of their own."""
    made = list(_upgrades(solution, planner, by_uses))
    if not (made and rebuilt.files):
        return made
    names = sorted(rebuilt.files)
    subject = f"Rebuild {names[0] if len(names) == 1 else count(len(names), 'file')} with the upgraded packages"
    made_by = f"`{rebuilt.command}`" if rebuilt.command else "the install scripts"
    body = f"This is the output of {made_by}, which reproduces the committed files before the upgrades."
    return [*made, Revision(redact(f"{subject}\n\n{body}"), {**made[-1].files, **rebuilt.files})]


def repairs_in(tree: Tree, solution: Solution) -> dict[int, CodeChange]:
    """What each of the repairs that a tree needs does to the source, by its place among them."""
    repairs, found = solution.repairs_for(tree), {}
    for at, repair in enumerate(repairs):
        if paths := solution.workspace.changed(repairs[:at], repairs[: at + 1]):
            tests = list(filter(solution.workspace.is_test, paths))
            sources = [path for path in paths if path not in tests]
            found[at] = CodeChange(*repair.upgrade, repair.made_by, repair.maker, sources, tree.inventory.file, tests)
    return found


def _upgrades(solution: Solution, planner: Planner, by_uses: Collection[Pin]) -> Iterator[Revision]:
    plan, moves = solution.plan, solution.plan.moves
    group: list[Move] = []
    previous = plan.start
    for number, move in enumerate(moves, 1):
        group.append(move)
        if number < len(moves) and not (move.edits or moves[number].edits):
            continue
        try:
            tree = planner.replay(plan, moves[:number])
        except Refused:  # this move resolves only together with the next, so they share a commit
            continue
        if solution.workspace.objection(tree, solution.repairs):  # its repair is whole only with a later one
            continue
        if tree.files != previous.files:
            earlier = repairs_in(previous, solution).values()
            repairs = [repair for repair in repairs_in(tree, solution).values() if repair not in earlier]
            files = {**_changed(plan.start, tree, previous), **solution.workspace.files(tree, solution.repairs)}
            yield Revision(redact(_message(group, previous, tree, repairs, by_uses, planner.rules.index)), files)
            group, previous = [], tree


def _changed(start: Tree, tree: Tree, previous: Tree) -> dict[str, bytes | None]:
    own = {n: data for n, data in tree.files.items() if start.files[n] != data or previous.files[n] != data}
    return {**own, **tree.vendored}


def _message(
    moves: Sequence[Move],
    previous: Tree,
    tree: Tree,
    repairs: Sequence[CodeChange],
    by_uses: Collection[Pin],
    index: Index,
) -> str:
    if change := next((change for move in moves for change in move.out_of_range), None):
        verb = "Override" if change.method == Method.OVERRIDE else "Upgrade"
        subject = f"{verb} {change.old.name} from {change.old.version} to {change.version}"
    else:
        subject = (
            f"Update {count(len({move.target.name for move in moves}), 'vulnerable package')} within declared ranges"
        )
    if folder := tree.inventory.folder:
        subject += f" in {folder}"
    cleared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for move in moves:
        cleared[str(_as_made(move, previous, tree)), move.target.name] += _labels(move, tree, index)
    lines = [f"- {steps}\n  Fixes {', '.join(dict.fromkeys(ids))} in {name}" for (steps, name), ids in cleared.items()]
    for move in (move for move in moves if move.companions):
        lines.append(
            f"- Move {', '.join(pin.name for pin in move.companions)} along: {move.package} fails the checks alone"
        )
    for repair in repairs:
        if repair.files:
            lines.append(f"- Adapt {', '.join(repair.files)} to {repair.package} {repair.new}: {repair.credit}")
        if repair.tests:
            lines.append(f"- Adapt the imports and calls of the tests {', '.join(repair.tests)}: {repair.credit}")
    if unloaded := [change.old.name for move in moves for change in move.out_of_range if change.old in by_uses]:
        subject += " (uses checked, not tested)"
        lines += [
            "",
            f"The tests never load {', '.join(dict.fromkeys(unloaded))}. Each use was checked in the new release.",
        ]
    return "\n".join([subject, "", *lines])


def _as_made(move: Move, before: Tree, after: Tree) -> Move:
    """The move with the commit's own versions. What another move needs may have taken a package further."""
    bumps = []
    for bump in move.bumps:
        name = bump.old.name
        old, new = (list(tree.inventory.versions.get(name, ())) for tree in (before, after))
        is_plain = bump.choices and len(old) == len(new) == 1 and old != new
        bumps.append(Bump(Pin(name, old[0]), (new[0],)) if is_plain else bump)
    return replace(move, bumps=tuple(bumps))


def _labels(move: Move, tree: Tree, index: Index) -> Iterator[str]:
    names = {each.id: each.names for each in index.vulnerabilities(tree.inventory.ecosystem, move.target.name)}
    yield from (label_of(id, names[id]) for id in sorted(move.clears))

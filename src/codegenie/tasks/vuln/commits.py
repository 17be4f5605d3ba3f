"""Cuts a plan into commits: moves inside the declared ranges together, each of the others alone."""

from collections.abc import Callable, Iterator, Sequence

from codegenie.ecosystems.model import Method, Refused
from codegenie.ecosystems.project import Tree
from codegenie.repo.handoff import Revision
from codegenie.scan.render import count
from codegenie.secrets.redact import redact
from codegenie.tasks.vuln.moves import Move
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.rebuild import Rebuilt
from codegenie.tasks.vuln.report import Repaired


def revisions(prover: Prover, repaired: Callable[[Tree], list[Repaired]]) -> Iterator[Revision]:
    """A repair goes in the commit of its upgrade."""
    plan, planner = prover.latest, prover.planner
    moves = plan.moves
    group: list[Move] = []
    previous = plan.start
    for number, move in enumerate(moves, 1):
        group.append(move)
        if number < len(moves) and not (move.edits or moves[number].edits):
            continue
        try:
            tree = planner.replay(plan, moves[:number])
        except Refused:  # it resolves only together with the next move, so they share a commit
            continue
        if tree.files != previous.files:
            repairs = [repair for repair in repaired(tree) if repair not in repaired(previous)]
            files = {**_changed(plan.start, tree, previous), **prover.sources(tree)}
            yield Revision(redact(_message(group, tree, repairs)), files)
            group, previous = [], tree


def of_rebuild(rebuilt: Rebuilt, earlier: Sequence[Revision]) -> list[Revision]:
    if not (rebuilt.files and earlier):
        return []
    names = sorted(rebuilt.files)
    subject = f"Rebuild {names[0] if len(names) == 1 else count(len(names), 'file')} with the upgraded packages"
    made_by = f"`{rebuilt.command}`" if rebuilt.command else "the install scripts"
    body = f"This is the output of {made_by}, which reproduces the committed files before the upgrades."
    return [Revision(redact(f"{subject}\n\n{body}"), {**earlier[-1].files, **rebuilt.files})]


def _changed(start: Tree, tree: Tree, previous: Tree) -> dict[str, bytes]:
    return {
        name: data for name, data in tree.files.items() if start.files[name] != data or previous.files[name] != data
    }


def _message(moves: Sequence[Move], tree: Tree, repairs: Sequence[Repaired]) -> str:
    if stretch := next((stretch for move in moves for stretch in move.stretches), None):
        verb = "Override" if stretch.method == Method.OVERRIDE else "Upgrade"
        subject = f"{verb} {stretch.old.name} from {stretch.old.version} to {stretch.version}"
    else:
        subject = (
            f"Update {count(len({move.target.name for move in moves}), 'vulnerable package')} within declared ranges"
        )
    if folder := tree.inventory.file.rpartition("/")[0]:
        subject += f" in {folder}"
    lines = [f"- {move}\n  Fixes {', '.join(sorted(move.clears))} in {move.target.name}" for move in moves]
    lines += [
        f"- Adapt {', '.join(repair.files)} to {repair.package} {repair.new}: {repair.credit}" for repair in repairs
    ]
    return "\n".join([subject, "", *lines])

"""Proves each group of a project's changes on its own, while the project's sandbox is open."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from codegenie.repair.learned import Learned
from codegenie.tasks.contract import Say
from codegenie.tasks.proposals import SHARED
from codegenie.tasks.vuln import groups
from codegenie.tasks.vuln.groups import Group, GroupName
from codegenie.tasks.vuln.history import History
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.outcome import ProjectDone
from codegenie.tasks.vuln.planner import Plan
from codegenie.tasks.vuln.prover import Prover
from codegenie.tasks.vuln.solver import Solution, Solver

Conclude = Callable[[Solution, Prover], ProjectDone]


def prove_groups(
    wanted: Sequence[Group], whole: Solution, prover: Prover, history: History, conclude: Conclude, say: Say
) -> dict[GroupName, ProjectDone | None]:
    """The outcome of each group that there is room for, or None for one that does not pass on its own."""
    settings, by_name = prover.planner.rules.settings, {group.name: group for group in wanted}
    room, deadline = groups.room(settings, history), time.monotonic() + settings.search_minutes * 60
    shared, outcomes = by_name.get(GroupName(SHARED)), dict[GroupName, ProjectDone | None]()
    for name in groups.ranked(wanted, history):
        if (room <= 0 and name.redoes is None) or (name.draft and time.monotonic() > deadline):
            continue
        say(f"Proving {'the routine changes' if name.topic == SHARED else name.topic} for a pull request")
        group = by_name[name]
        solution, own = _solve(group, whole, prover, say)
        if shared and group.moves and group is not shared and not _fixes_any(solution, group):
            solution, own = _solve(groups.joined(group, shared), whole, prover, say)
        outcomes[name] = conclude(solution, own) if _fixes_any(solution, group) else None
        if outcomes[name] and name.redoes is None:
            room -= 1
    return outcomes


def _solve(group: Group, whole: Solution, prover: Prover, say: Say) -> tuple[Solution, Prover]:
    """Starts from the group's moves in the whole solution, so that one test run settles it unless that fails."""
    rules, offers, rejected = prover.planner.rules, prover.planner.offers, whole.plan.rejected
    others = rules.original.copies.keys() - {finding.pin for finding in group.findings}
    earlier = rules.objection

    def objection(move: Move) -> Rejection | None:
        return earlier(move) if group.allows(move) and move.target not in others else groups.ELSEWHERE

    if group.offers:
        offers = replace(offers, allow_unexercised=True, allow_untested=True)
        lifted = (Reason.NOT_EXERCISED, Reason.ENGINES) if group.raises_runtime else (Reason.NOT_EXERCISED,)
        rejected = {move: why for move, why in rejected.items() if why.reason not in lifted}
    if group.raises_runtime:
        rules = replace(rules, settings=structs.replace(rules.settings, engines="ignore"))
    own = prover.for_planner(
        prover.planner.narrowed(replace(rules, selected=list(group.findings), objection=objection), offers)
    )
    rounds = (replace(step, moves=tuple(m for m in step.moves if m in group.moves)) for step in whole.plan.rounds)
    start = Plan(whole.plan.start, tuple(step for step in rounds if step.moves), rejected)
    solution = Solver(own, Learned(use_ledger=False), say).search(rejected, whole.repairs, start, tidy=False)
    return replace(solution, proof=own.final_trial(solution.plan, solution.repairs)), own


def _fixes_any(solution: Solution, group: Group) -> bool:
    return any(finding.pin not in solution.plan.tree.inventory.copies for finding in group.findings)

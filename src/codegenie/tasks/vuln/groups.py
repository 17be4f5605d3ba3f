"""Sorts what one project's solution fixes, and what it offers, into groups that each get a pull request."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from codegenie.config import FixSettings
from codegenie.scan.findings import Finding, Remaining
from codegenie.scan.render import urgency
from codegenie.tasks.proposals import SHARED, EarlierPull
from codegenie.tasks.report import key_of
from codegenie.tasks.vuln.history import History, finding_key, flaw_key, is_urgent
from codegenie.tasks.vuln.moves import Move, OutOfRangeChange, Reason, Rejection
from codegenie.tasks.vuln.policy import ReleaseRules
from codegenie.tasks.vuln.solver import Solution

ELSEWHERE = Rejection(Reason.NOT_SELECTED, "It belongs in another pull request.")


class GroupName(NamedTuple):
    """The groups of several projects that have the same name share a pull request."""

    topic: str
    draft: bool = False
    redoes: int | None = None


@dataclass(frozen=True)
class Group:
    name: GroupName
    findings: Sequence[Finding]  # as committed
    moves: Collection[Move] = ()  # those of the solution that it starts from
    offers: Sequence[Remaining] = ()  # for a draft, why its findings are left
    is_routine: bool = False  # it may take no production package outside a declared range
    raised: Collection[str] | None = None  # the only changes outside a declared range that it may have

    @property
    def raises_runtime(self) -> bool:
        return any(offer.reason == Reason.ENGINES for offer in self.offers)

    def allows(self, move: Move) -> bool:
        if self.raised is not None:
            return all(raised_key(change) in self.raised for change in move.out_of_range)
        return not (self.is_routine and _leaves_production_range(move))


def raised_key(change: OutOfRangeChange) -> str:
    return key_of(change.old.name, change.line)


def groups_of(
    solution: Solution, offers: Mapping[Remaining, Move], rules: ReleaseRules, history: History
) -> list[Group]:
    """Those that redo no pull request."""
    settings, groups = rules.settings, []
    taken = _with_keys(rules.selected, history.taken())
    free = [finding for finding in rules.selected if finding not in taken]
    for topic, moves in _by_topic(solution, rules, history).items():
        barred = _with_keys(free, history.not_shared) if topic == SHARED else []
        if findings := [finding for finding in cleared_by(moves, free, rules) if finding not in barred]:
            is_routine = topic == SHARED and settings.grouping != "single"
            own = [
                move
                for move in moves
                if cleared_by([move], findings, rules) or not cleared_by([move], taken + barred, rules)
            ]
            groups.append(Group(GroupName(topic), findings, own, is_routine=is_routine))
    if settings.drafts:
        unwanted = {*history.closed_beyond_ranges, *history.taken(by_drafts=True)}
        wanted = [finding for finding in free if finding_key(finding) not in unwanted]
        topics = dict.fromkeys(offers.values(), history.asked) if history.asked else _topics(offers.values())
        for topic in dict.fromkeys(topics.values()):
            offered = [offer for offer, move in offers.items() if topics[move] == topic]
            if findings := [f for f in wanted if any(_stands_for(offer, f, rules) for offer in offered)]:
                groups.append(Group(GroupName(topic, draft=True), findings, offers=offered))
    return groups


def ranked(groups: Iterable[Group], history: History) -> list[GroupName]:
    """The worst first. An open pull request keeps its place, except to an urgent one, or a draft to one that is not."""

    def rank(group: Group) -> tuple[object, ...]:
        keys, name = set(map(finding_key, group.findings)), group.name
        is_open = any(pull.topic == name.topic and fixes & keys for pull, fixes in history.fixes.items())
        worst = min(map(urgency, group.findings))
        return not any(map(is_urgent, group.findings)), name.draft, not is_open, worst, name.topic

    return list(dict.fromkeys(group.name for group in sorted(groups, key=rank)))


def room(settings: FixSettings, history: History) -> float:
    """How many groups that redo nothing may have a pull request. Those that were asked for by name do not count."""
    if history.asked:
        return float("inf")
    staying = (pull for pull in (*history.kept, *history.limited) if pull.held or pull.number not in history.obsolete)
    return settings.max_pull_requests - sum(not pull.asked for pull in staying)


def redone_groups(offers: Mapping[Remaining, Move], rules: ReleaseRules, history: History) -> Iterator[Group]:
    """An approved pull request may leave only the ranges that it left when it was approved."""
    for pull in history.limited:
        if findings := _with_keys(rules.selected, history.fixes[pull]):
            own = [offer for offer in offers if pull.draft and any(_stands_for(offer, f, rules) for f in findings)]
            name = GroupName(pull.topic, bool(own), pull.number)
            yield Group(name, findings, offers=own, raised=_raised_by(pull, rules) if pull.approved else None)


def _raised_by(pull: EarlierPull, rules: ReleaseRules) -> Collection[str] | None:
    """Where its marker does not say, one that edits no manifest has left no range."""
    if pull.raised is not None or pull.sides is None:
        return pull.raised
    before, after = pull.sides
    return None if any(before.read(name) != after.read(name) for name in rules.original.manifests) else ()


def _by_topic(solution: Solution, rules: ReleaseRules, history: History) -> dict[str, list[Move]]:
    moves, grouping = solution.plan.moves, rules.settings.grouping
    if history.asked:
        return {history.asked: moves}
    start = solution.plan.start.inventory
    repaired = {repair.upgrade.name for repair in solution.repairs_for(solution.plan.tree)}
    repaired &= {start.packages[place].name for place in start.production}
    set_apart = _with_keys(rules.selected, history.set_apart)

    def stands_alone(move: Move) -> bool:
        is_risky = _leaves_production_range(move) or any(each.name in repaired for each in move.upgrades)
        is_set_apart = bool(cleared_by([move], set_apart, rules))
        return is_set_apart or grouping == "package" or (grouping == "risk" and is_risky)

    topics, grouped = _topics(filter(stands_alone, moves)), dict[str, list[Move]]()
    for move in moves:
        grouped.setdefault(topics.get(move, SHARED), []).append(move)
    return grouped


def _topics(moves: Iterable[Move]) -> dict[Move, str]:
    """Names each move for its topmost package. Moves that take the same package out of range get the same name."""
    topics: dict[Move, str] = {}
    for move in moves:
        related = {topic for other, topic in topics.items() if _own_packages(move) & _own_packages(other)}
        top = next((change.old.name for change in move.out_of_range if change.old.name == move.package), None)
        topic = min(related, default=top or min(_own_packages(move)))
        topics = {other: topic if old in related else old for other, old in topics.items()} | {move: topic}
    return topics


def _own_packages(move: Move) -> set[str]:
    """A parent that moves within its range does not count, since unrelated moves often share one."""
    return {change.old.name for change in move.out_of_range} or {move.package}


def _leaves_production_range(move: Move) -> bool:
    return any(change.production and not change.soft for change in move.out_of_range)


def cleared_by(moves: Collection[Move], findings: Iterable[Finding], rules: ReleaseRules) -> list[Finding]:
    """A move may start from a version that an earlier one brought in, and then stands for its package's others."""

    def clears(move: Move, finding: Finding) -> bool:
        is_its = move.target == finding.pin or move.target not in rules.original.copies
        return move.target.name == finding.package and is_its and rules.flaw_of(finding) in move.clears

    return [finding for finding in findings if any(clears(move, finding) for move in moves)]


def _stands_for(offer: Remaining, finding: Finding, rules: ReleaseRules) -> bool:
    """An offer may be for a version that another move brought in, and then stands for its package's others."""
    is_its = offer.pin == finding.pin or offer.pin not in rules.original.copies
    return is_its and flaw_key(offer) == flaw_key(finding)


def _with_keys(findings: Iterable[Finding], keys: Collection[str]) -> list[Finding]:
    return [finding for finding in findings if finding_key(finding) in keys]


def joined(group: Group, company: Group) -> Group:
    """The group, with the moves of another that it may need."""
    return replace(group, findings=[*group.findings, *company.findings], moves=[*group.moves, *company.moves])

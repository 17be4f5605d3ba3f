"""Sorts a project's findings into fixed and remaining, by scanning the final lockfile as it will be committed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.repo.files import Commit, Unchecked
from codegenie.scan.findings import Finding, Remaining
from codegenie.scan.scanner import find
from codegenie.tasks.request import Request
from codegenie.tasks.vuln import consumers, lockdiff, rebuild
from codegenie.tasks.vuln.explain import explain
from codegenie.tasks.vuln.installed import unlisted
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.outcome import Change, Rescan
from codegenie.tasks.vuln.planner import Plan, Planner
from codegenie.tasks.vuln.policy import ReleaseRules
from codegenie.tasks.vuln.rebuild import Rebuilt
from codegenie.tasks.vuln.solver import Solution
from codegenie.tasks.vuln.survey import Survey, is_selected


def rescan(request: Request, survey: Survey, solution: Solution, planner: Planner, rebuilt: Rebuilt) -> Rescan:
    """Of the findings that remain, it has only those that the changes have taken out of the lockfile."""
    rules = planner.rules
    before, after = rules.original, planner.resolver.reread(solution.plan.tree)
    if added := lockdiff.new_findings(before, after, rules):
        raise AssertionError(f"the final lockfile has new findings: {added}")
    gone = _gone(survey.findings_in(before), after, rules)
    lingering = _lingering(gone, solution.plan, rebuilt, rules, request.files) | _still_installed(gone, solution)
    known = {(entry.file, entry.package) for entry in before.unchecked}
    unchecked = [entry for entry in after.unchecked if (entry.file, entry.package) not in known]
    unchecked += _installed_but_not_locked(solution, rules)
    fixed = [finding for finding in gone if finding not in lingering]
    return Rescan(after, fixed, [Remaining.of(finding, *why) for finding, why in lingering.items()], [], unchecked)


def explained(found: Rescan, request: Request, survey: Survey, solution: Solution, planner: Planner) -> Rescan:
    """Adds the findings that are still in the lockfile, each with its reason, and what is on offer for them."""
    rules, after = planner.rules, found.inventory
    set_aside = {(f.file, f.pin, f.id): f for f in survey.set_aside if f.file in rules.original.lockfiles}
    # A flaw that was set aside stays so at another version of its package, unless a copy with it was selected.
    selected = {(f.package, rules.flaw_of(f)) for f in rules.selected}
    by_flaw = {flaw: f for f in set_aside.values() if (flaw := (f.package, rules.flaw_of(f))) not in selected}

    remaining = [set_aside.get((f.file, f.pin, f.id)) or f for f in found.remaining]
    offered: list[Change] = []
    offers: dict[Remaining, Move] = {}
    for finding in find(after, rules.index):
        aside = set_aside.get((finding.file, finding.pin, finding.id))
        aside = aside or by_flaw.get((finding.package, rules.flaw_of(finding)))
        if aside and (
            aside.reason in (Reason.IGNORED, Reason.CLOSED, Reason.HELD_BY_PROJECT)
            or not is_selected(finding, request.options)
        ):
            remaining.append(Remaining.of(finding, aside.reason, aside.detail, aside.status))
            continue
        why, offer = explain(finding, solution.plan, planner)
        remaining.append(Remaining.of(finding, *why))
        if offer:
            offers[remaining[-1]] = offer
        exercised = None if solution.proof.loaded is None else False
        if offer and why.reason == Reason.ENGINES:
            offered += [Change(*upgrade, offer.method, None, after.file) for upgrade in offer.upgrades]
            continue
        for change in offer.out_of_range if offer else ():
            offered.append(Change(*change.old, change.version, change.method, exercised, after.file))
        if offer and not offer.out_of_range:
            offered += [
                Change(each.name, each.old, each.new, offer.method, None, after.file) for each in offer.upgrades
            ]
    return replace(found, remaining=remaining, offered=list(dict.fromkeys(offered)), offers=offers)


def _gone(findings: Sequence[Finding], after: Inventory, rules: ReleaseRules) -> list[Finding]:
    """The findings whose package was removed, or replaced by versions without the flaw."""
    successors: dict[tuple[str, str | None], list[Pin]] = defaultdict(list)
    for name, old, new in lockdiff.version_changes(rules.original, after):
        successors[name, old] += [Pin(name, new)] if new else []
    return [
        finding
        for finding in findings
        if not any(rules.flaw_of(finding) in rules.flaws(pin) for pin in successors.get(finding.pin, [finding.pin]))
    ]


def _lingering(
    gone: list[Finding], plan: Plan, rebuilt: Rebuilt, rules: ReleaseRules, files: Commit
) -> dict[Finding, Rejection]:
    """The findings that have left the lockfile, but live on in committed files or for the project's consumers."""
    held = rebuild.still_held(gone, rebuilt, plan, files)
    found = {finding: Rejection(Reason.NOT_REBUILT, str(stale)) for finding, stale in held.items()}
    targets = {move.target for move in plan.moves}

    def has_flaw(pin: Pin, finding: Finding) -> bool:
        return rules.flaw_of(finding) in rules.flaws(pin)

    before = plan.start.inventory
    for finding, detail in consumers.still_affected(gone, before, plan.tree, rules.published, targets, has_flaw):
        found[finding] = Rejection(Reason.OVERRIDE_ONLY, detail)
    return found


def _still_installed(gone: list[Finding], solution: Solution) -> dict[Finding, Rejection]:
    """The findings whose very release is still on disk, below a package whose dependencies could not be foreseen."""
    installed = solution.proof.installed
    if installed is None:
        return {}
    places = {installed.pins[key]: folder for folder, key in installed.folders.items() if key in installed.pins}
    return {
        finding: Rejection(Reason.STILL_INSTALLED, f"Another copy is at {places[finding.pin]}.")
        for finding in gone
        if finding.pin in installed.unforeseen
    }


def _installed_but_not_locked(solution: Solution, rules: ReleaseRules) -> Iterator[Unchecked]:
    """The vulnerable packages that the final install has, although its lockfile does not list them."""
    inventory, installed = solution.plan.tree.inventory, solution.proof.installed
    pins = unlisted(inventory, installed).values() if installed and not installed.dated else ()
    for pin in sorted(set(pins) - inventory.copies.keys()):
        if flaws := rules.flaws(pin):
            reason = f"{pin.version} is installed but not in the lockfile, and has {', '.join(sorted(flaws))}"
            yield Unchecked(inventory.file, pin.name, reason)

"""Says why each finding that is left was not fixed."""

from codegenie.ecosystems.model import Inventory, Method, Pin, Refused, Release
from codegenie.ecosystems.supported import manager_of
from codegenie.scan.findings import Finding
from codegenie.tasks.vuln import floors, holders, lockdiff
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.planner import Plan, Planner
from codegenie.tasks.vuln.policy import ReleaseRules


def explain(finding: Finding, plan: Plan, planner: Planner) -> tuple[Rejection, Move | None]:
    """Why a finding is left, and the move that is on offer for it, if there is one."""
    rules = planner.rules
    flaw = rules.flaw_of(finding)
    if ban := rules.banned.get(finding.pin):
        return Rejection(Reason.EXCEPTION, ban.cited("changing it")), None
    if frozen := rules.frozen.get(finding.pin):
        return Rejection(Reason.HELD_BY_PROJECT, frozen), None
    if flaw not in rules.goals(finding.pin):
        detail = "It was not selected as a development package, and the upgrades bring it into production. "
        return Rejection(Reason.ADDS_FINDING, f"{detail}Run `fix` again on the branch."), None
    try:
        moves = [move for move in planner.options(plan.tree, finding.pin, Method.MAJOR) if flaw in move.clears]
        releases = rules.registry.newer(finding.pin)
    except Refused as refusal:
        detail = f"Its releases are unknown: {refusal}. Check your registry credentials."
        return Rejection(Reason.NO_METADATA, detail), None
    fixes = [release for release in releases if flaw not in rules.flaws(Pin(finding.package, release.version))]
    allowed = [move for move in moves if move.method.rank <= rules.max_method.rank]
    rejected = [attempt for move in allowed for attempt in planner.rejections(move, plan)]
    if not moves:  # one may have been tried from an earlier version, before another change moved the package
        rejected = [
            (m, why) for m, why in plan.rejected.items() if m.target.name == finding.package and flaw in m.clears
        ]
    offers = [(move, why) for move, why in rejected if why.reason == Reason.NOT_EXERCISED]
    offers += [(move, how) for move in allowed if not planner.rejections(move, plan) and (how := planner.offered(move))]
    untried = [move for move in allowed if not planner.rejections(move, plan) and not planner.offered(move)]
    if untried and planner.is_out_of_time:
        advice = "Run `fix` again once this branch is merged, or raise --search-minutes."
        return Rejection(
            Reason.OUT_OF_TIME, f"The search ended before {untried[0]} was tried on its own. {advice}"
        ), None
    if closed := next((why for _, why in rejected if why.reason == Reason.CLOSED), None):
        return closed, None
    if broken := [(move, why) for move, why in rejected if why.reason == Reason.BREAKS_TESTS]:
        first, *others = dict.fromkeys(str(move) for move, _ in broken)
        lines = [f"Tried {first}. {broken[0][1].detail}", *(f"Also tried: {move}." for move in others)]
        return Rejection(Reason.BREAKS_TESTS, "\n".join(lines)), None
    if offers:
        move, why = offers[0]
        if dropped := _dropped_runtime(move, plan, planner):
            return dropped._replace(detail=f"Tried {move}: {dropped.detail}"), move
        return why._replace(detail=f"{move} ({move.method}) would fix it, but {why.detail}"), move
    inventory = plan.tree.inventory
    parents = holders.parents(finding.pin, fixes, inventory)
    if rejected and (fixes or rejected[0][1].reason != Reason.BLOCKED_BY_PARENT):
        move, why = next(((m, why) for m, why in rejected if why.reason != Reason.BLOCKED_BY_PARENT), rejected[0])
        origin = f"\n{holders.origin(finding.pin, inventory)}" if why.reason == Reason.BLOCKED_BY_PARENT else ""
        offer = move if why.reason == Reason.ENGINES else None
        return Rejection(why.reason, f"{parents}Tried {move}: {why.detail}{origin}"), offer
    if beyond := [move for move in moves if move not in allowed]:
        detail = f"{parents}It needs {beyond[0]}; that takes --max-method {beyond[0].method}."
        return Rejection(Reason.BLOCKED_BY_PARENT if parents else Reason.TOO_INVASIVE, detail), None
    if later := floors.offer(finding.pin, flaw, plan.tree, planner.resolver, rules):
        return later
    cause = _no_release(finding, fixes, rules) or _young_neighbour(finding.pin, fixes, inventory, rules)
    return cause or Rejection(Reason.BLOCKED_BY_PARENT, _stuck(finding.pin, fixes, parents, inventory)), None


def _dropped_runtime(move: Move, plan: Plan, planner: Planner) -> Rejection | None:
    """Consent does not apply an offer that the runtime rules out. Where nothing is locked, that is cheap to learn."""
    before = plan.tree.inventory
    if Method.LOCK in manager_of(before).methods:
        return None
    try:
        after = floors.apply(planner.resolver, plan.tree, move.bumps, move.edits, planner.rules, background=False)
    except Refused:  # it is refused again, with the cause, once the user consents
        return None
    why = lockdiff.problem(before, after.inventory, [move], planner.rules)
    return why if why and why.reason == Reason.ENGINES else None


def _no_release(finding: Finding, fixes: list[Release], rules: ReleaseRules) -> Rejection | None:
    name = finding.package
    if not fixes and "+" in finding.version and finding.fixed_in:
        build = finding.version.partition("+")[2]
        detail = f"No +{build} build of {name} fixes it. The advisory names {finding.fixed_in}; choose a build by hand."
        return Rejection(Reason.NO_FIXED_RELEASE, detail)
    if not fixes:
        named = f" The advisory names {finding.fixed_in}, which is unpublished, yanked or a pre-release."
        return Rejection(Reason.NO_FIXED_RELEASE, f"No release of {name} fixes it.{named if finding.fixed_in else ''}")
    safe = [r for r in fixes if rules.flaws(Pin(name, r.version)) <= rules.flaws(finding.pin)]
    if not safe:
        added = min(rules.flaws(Pin(name, fixes[0].version)) - rules.flaws(finding.pin))
        detail = f"Every release that fixes it has another flaw; {fixes[0].version} has {added}."
        return Rejection(Reason.ADDS_FINDING, detail)
    runnable = [r for r in safe if not rules.dropped_runtime(finding.pin, r.engines, not finding.dev, major=False)]
    if not runnable:
        runtime = rules.dropped_runtime(finding.pin, safe[0].engines, not finding.dev, major=False)
        return floors.explained(Pin(name, safe[0].version), safe[0].engines or "", runtime or "", rules)
    if all(rules.too_new(name, release) for release in runnable):
        detail = f"{name} {runnable[0].version} fixes it but {rules.too_new(name, runnable[0])}."
        return Rejection(Reason.TOO_NEW, detail)
    return None


def _young_neighbour(pin: Pin, fixes: list[Release], inventory: Inventory, rules: ReleaseRules) -> Rejection | None:
    """The reason, if a peer or parent that must move along with the fix has only releases that are too new."""
    try:
        for name, spec in fixes[0].peers.items():
            releases = rules.registry.matching(name, spec) if inventory.named(name) else []
            if releases and all(rules.too_new(name, release, [spec]) for release in releases):
                why = rules.too_new(name, releases[0], [spec])
                detail = f"{pin.name} {fixes[0].version} fixes it but needs {name} {releases[0].version}, which {why}."
                return Rejection(Reason.TOO_NEW, detail)
        for edge in holders.limiting(pin, fixes, inventory):
            parent = inventory.packages[edge.parent]
            for release in rules.registry.newer(parent.pin)[-1:] if parent.source == "registry" else ():
                spec = release.requires.get(edge.slot, "*")
                frees = any(inventory.scheme.accepts(spec, fix.version) for fix in fixes)
                if frees and (why := rules.too_new(parent.name, release)):
                    held = f"{parent.pin} requires {edge.slot} {edge.spec}"
                    return Rejection(Reason.TOO_NEW, f"{held}. {parent.name} {release.version} lifts that but {why}.")
    except Refused:  # a neighbour that the registry will not describe is named as the blocker
        return None
    return None


def _stuck(pin: Pin, fixes: list[Release], parents: str, inventory: Inventory) -> str:
    if parents:
        return f"{parents}No release within reach lifts that. {holders.origin(pin, inventory)}"
    if manifests := holders.manifests(pin, fixes, inventory):
        return (
            f"{manifests}`fix` does not edit a manifest that lies outside PATH, belongs to a local dependency "
            "or that two lockfiles share; make the change by hand."
        )
    for name, spec in fixes[0].peers.items():
        for held in {inventory.packages[place].pin for place in inventory.named(name)}:
            if not inventory.scheme.accepts(spec, held.version):
                wanted = [fixes[0]._replace(version=inventory.scheme.lowest(spec))]
                limits = holders.parents(held, wanted, inventory, besides=pin)
                limits += holders.manifests(held, wanted, inventory)
                stuck = f"{fixes[0].version} fixes it but needs {name} {spec}, and {held} cannot move."
                return f"{stuck} {limits}{holders.origin(pin, inventory)}"
    return f"The releases that fix it do not fit beside the project's other packages. {holders.origin(pin, inventory)}"

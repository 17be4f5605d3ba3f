"""Says why each finding that is left was not fixed."""

from codegenie.ecosystems.model import Method, Pin, Refused, Release
from codegenie.scan.findings import Finding
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.policy import Rules
from codegenie.tasks.vuln.prover import Prover


def explain(finding: Finding, prover: Prover, rules: Rules) -> tuple[Rejection, Move | None]:
    """The reason, and the move that is on offer if there is one."""
    flaw, planner = rules.flaw_of(finding), prover.planner
    if ban := rules.banned.get(finding.pin):
        return Rejection(Reason.EXCEPTION, ban.cited("changing it")), None
    if frozen := rules.frozen.get(finding.pin):
        return Rejection(Reason.HELD_BY_PROJECT, frozen), None
    try:
        moves = [move for move in planner.options(prover.latest.tree, finding.pin, Method.MAJOR) if flaw in move.clears]
        fixes = [
            r for r in rules.registry.newer(finding.pin) if flaw not in rules.flaws(Pin(finding.package, r.version))
        ]
    except Refused as refusal:
        return Rejection(
            Reason.NO_METADATA, f"Its releases are unknown: {refusal}. Check your registry credentials."
        ), None
    allowed = [move for move in moves if move.method.rank <= rules.policy.max_method.rank]
    rejected = [attempt for move in allowed for attempt in planner.rejections(move)]
    # A move may have been tried from an earlier version, before another change moved the package.
    rejected += [
        (m, why)
        for m, why in planner.rejected.items()
        if m.target.name == finding.package and flaw in m.clears and not moves
    ]
    offers = [move for move, why in rejected if why.reason == Reason.NOT_EXERCISED]
    offers += [move for move in allowed if not planner.rejections(move) and prover.unexercised(move)]
    if broken := [(move, why) for move, why in rejected if why.reason == Reason.BREAKS_TESTS]:
        others = "".join(
            f"\nAlso tried: {move}." for move in dict.fromkeys(str(m) for m, _ in broken) if move != str(broken[0][0])
        )
        return Rejection(Reason.BREAKS_TESTS, f"Tried {broken[0][0]}. {broken[0][1].detail}{others}"), None
    if offers:
        names = ", ".join(dict.fromkeys(s.old.name for s in offers[0].stretches if s.production))
        detail = (
            f"{offers[0]} ({offers[0].method}) would fix it, but that goes outside a declared range and the tests "
            f"were not seen to load {names}, a production package. --allow-unexercised applies it."
        )
        return Rejection(Reason.NOT_EXERCISED, detail), offers[0]
    parents = _holders(finding, fixes, prover)
    if rejected and (fixes or rejected[0][1].reason != Reason.BLOCKED_BY_PARENT):
        move, why = next(((m, why) for m, why in rejected if why.reason != Reason.BLOCKED_BY_PARENT), rejected[0])
        return Rejection(why.reason, f"{parents}Tried {move}: {why.detail}"), None
    if beyond := [move for move in moves if move not in allowed]:
        detail = f"{parents}It needs {beyond[0]}; that takes --max-method {beyond[0].method}."
        return Rejection(Reason.BLOCKED_BY_PARENT if parents else Reason.TOO_INVASIVE, detail), None
    return _no_release(finding, fixes, rules) or Rejection(
        Reason.BLOCKED_BY_PARENT, _stuck(finding.pin, fixes, parents, prover, rules)
    ), None


def _no_release(finding: Finding, fixes: list[Release], rules: Rules) -> Rejection | None:
    name = finding.package
    if not fixes:
        named = f" The advisory names {finding.fixed_in}, which is unpublished, yanked or a pre-release."
        return Rejection(Reason.NO_FIXED_RELEASE, f"No release of {name} fixes it.{named if finding.fixed_in else ''}")
    safe = [r for r in fixes if rules.flaws(Pin(name, r.version)) <= rules.flaws(finding.pin)]
    if not safe:
        added = min(rules.flaws(Pin(name, fixes[0].version)) - rules.flaws(finding.pin))
        return Rejection(
            Reason.ADDS_FINDING, f"Every release that fixes it has another flaw; {fixes[0].version} has {added}."
        )
    runnable = [r for r in safe if not rules.dropped_runtime(finding.pin, r.engines, not finding.dev, major=False)]
    if not runnable:
        runtime = rules.dropped_runtime(finding.pin, safe[0].engines, not finding.dev, major=False)
        detail = f"{name} {safe[0].version} fixes it but needs {rules.scheme.RUNTIME} {safe[0].engines}"
        detail += f". That rules out {runtime}"
        return Rejection(Reason.ENGINES, f"{detail}; {rules.way_round(finding.pin, safe[0].engines)}.")
    if not any(map(rules.old_enough, runnable)):
        detail = f"{name} {runnable[0].version} fixes it but was published on {runnable[0].published:%Y-%m-%d}"
        return Rejection(Reason.TOO_NEW, f"{detail}, after the limit that --cooldown-days and --as-of set.")
    return None


def _holders(finding: Finding, fixes: list[Release], prover: Prover) -> str:
    """A sentence naming the dependents that keep the vulnerable version, if there are any."""
    inventory = prover.latest.tree.inventory
    holders: dict[str, None] = {}
    for copy in inventory.copies[finding.pin]:
        for edge in inventory.edges_in[copy.location]:
            parent = inventory.packages[edge.parent]
            if copy.bundled:
                outer = next((p for p in reversed(inventory.path_to(copy.location)) if not p.bundled), parent)
                holders[f"{outer.pin} bundles it"] = None
            elif parent.source != "local" and not any(
                inventory.scheme.accepts(edge.spec, release.version) for release in fixes
            ):
                holders[f"{parent.pin} requires {edge.slot} {edge.spec}"] = None
    return f"{'; '.join(holders)}. " if holders else ""


def _stuck(pin: Pin, fixes: list[Release], parents: str, prover: Prover, rules: Rules) -> str:
    if parents:
        return f"{parents}No release within reach lifts that."
    inventory, scheme = prover.latest.tree.inventory, rules.scheme
    for name, spec in fixes[0].peers.items():
        places = inventory.named(name)
        if places and not any(scheme.accepts(spec, inventory.packages[place].version) for place in places):
            edges = (
                e for at in places for e in inventory.edges_in[at] if not scheme.accepts(e.spec, scheme.lowest(spec))
            )
            asking = ((inventory.packages[edge.parent], edge.spec) for edge in edges)
            limits = [f" {p.pin} requires {wanted}." for p, wanted in asking if p.source != "local" and p.pin != pin]
            stuck = f"{fixes[0].version} fixes it but needs {name} {spec}, which cannot move."
            return "".join(dict.fromkeys([stuck, *limits]))
    return (
        "The releases that fix it need a change to a manifest that lies outside PATH, belongs to a local dependency "
        "or that two lockfiles share, or to a neighbour that cannot move; make it by hand."
    )

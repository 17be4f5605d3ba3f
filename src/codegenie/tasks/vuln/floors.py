"""The fixes that need a later runtime: how they are offered, and what `--engines ignore` does to apply them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from codegenie.ecosystems.conda import numbers
from codegenie.ecosystems.model import Bump, Edit, Inventory, Pin, Refused
from codegenie.ecosystems.project import Resolver, Tree
from codegenie.environment.in_use import RuntimesInUse, raise_it
from codegenie.tasks.vuln.candidates import Candidates
from codegenie.tasks.vuln.moves import Move, Reason, Rejection
from codegenie.tasks.vuln.policy import ReleaseRules


def offer(
    target: Pin, flaw: str, tree: Tree, resolver: Resolver[Tree], rules: ReleaseRules
) -> tuple[Rejection, Move] | None:
    """The first move that only a runtime rules out, be it the package's own upgrade or that of a dependent."""
    lenient = RuntimesInUse(replace(rules.in_use.runtimes, enforces_ranges=False))
    relaxed = replace(rules, settings=structs.replace(rules.settings, engines="ignore"), in_use=lenient)
    for move in Candidates(tree, resolver, relaxed).moves(target, rules.max_method):
        for name, old, new in move.upgrades if flaw in move.clears else ():
            pin = Pin(name, old)
            engines = rules.engines_of(Pin(name, new))
            production = bool(tree.inventory.locations([pin]) & tree.inventory.production)
            if runtime := rules.dropped_runtime(pin, engines, production, major=False):
                return explained(Pin(name, new), engines or "", runtime, rules), move
    return None


def explained(fix: Pin, engines: str, dropped: str, rules: ReleaseRules) -> Rejection:
    detail = f"{fix.name} {fix.version} fixes it but needs {rules.ecosystem.runtime} {engines}."
    return Rejection(Reason.ENGINES, f"{detail} That rules out {dropped}; {rules.way_round(engines)}.")


def needed_for_fixes(rules: ReleaseRules) -> str | None:
    """The first series that has a fix for each finding, if that is later than the one which the tests run on."""
    if rules.engines != "ignore" or rules.in_use.runtimes.fetches_itself:
        return None
    runtimes, needed = rules.in_use.runtimes, []
    later = [series for series in runtimes.released if numbers(series) > numbers(rules.runtime)]
    if runtimes.enforces_ranges:
        declared = [rules.original.packages[place].engines or "" for place in rules.original.local]
        later = [series for series in later if all(runtimes.allows(spec, series) for spec in declared)]
    for finding in rules.selected:
        with suppress(Refused):  # the report gives the registry's answer
            flaw, releases = rules.flaw_of(finding), rules.registry.newer(finding.pin)
            ranges = [r.engines or "" for r in releases if flaw not in rules.flaws(Pin(finding.package, r.version))]
            if not any(rules.scheme.accepts(spec, rules.runtime) for spec in ranges):
                needed += [series for series in later if any(runtimes.allows(spec, series) for spec in ranges)][:1]
    return max(needed, key=numbers, default=None)


def apply(
    resolver: Resolver[Tree],
    tree: Tree,
    bumps: Sequence[Bump],
    edits: Sequence[Edit],
    rules: ReleaseRules,
    background: bool,
) -> Tree:
    """Relocks. Under `--engines ignore`, it raises the declared range as far as the new releases need.

    A manager that locks for every runtime in that range would refuse them otherwise. Raises Refused.
    """
    if rules.engines != "ignore":
        return resolver.apply(tree, bumps, edits, rules.follower, background)
    before = tree.inventory
    needs = [
        rules.engines_of(Pin(old.name, version))
        for old, choices in bumps
        for version in choices
        if any(_binds(before, place) for place in before.locations([old]))
    ]
    followers: list[Pin] = []

    def follow(name: str, spec: str, current: str | None, production: bool) -> str | None:
        if version := rules.follower(name, spec, current, production):
            followers.append(Pin(name, version))
        return version

    while True:
        raised = _raised(resolver, tree, needs, rules)
        try:
            after = resolver.apply(tree, bumps, [*edits, *raised], follow, background)
        except Refused:
            needs += map(rules.engines_of, followers)
            if _raised(resolver, tree, needs, rules) == raised:
                raise
            continue
        new = after.inventory.locations(after.inventory.copies.keys() - before.copies.keys())
        needs += [after.inventory.packages[place].engines for place in new if _binds(after.inventory, place)]
        if any(bump.old in after.inventory.copies for bump in bumps):  # a manager may keep it, and not refuse
            needs += map(rules.engines_of, followers)
        if _raised(resolver, tree, needs, rules) == raised:
            return after


def _binds(inventory: Inventory, place: str) -> bool:
    """Whether a package must run on all that the project declares. One that is locked for later runtimes need not."""
    package, root = inventory.packages[place], inventory.packages.get("")
    floor = ".".join(map(str, numbers(inventory.scheme.lowest(root.engines))[:2])) if root and root.engines else ""
    if floor and not package.is_installed_on(floor):
        return False
    return bool(package.oldest_runtime) or (place in inventory.production and not package.optional)


def _raised(resolver: Resolver[Tree], tree: Tree, needs: Sequence[str | None], rules: ReleaseRules) -> list[Edit]:
    """The edits after which the project's range starts at a runtime that all of `needs` accept."""
    scheme = rules.scheme
    own = [scheme.lowest(p.engines) for p in map(tree.inventory.packages.get, tree.inventory.local) if p and p.engines]
    ranges = [spec for spec in needs if spec and scheme.is_range(spec)]
    if not (own and ranges):
        return []
    ranges.append(f">={min(own, key=scheme.key)}")
    lowest = next((v for v in scheme.corners(*ranges) if all(scheme.satisfies(v, spec) for spec in ranges)), None)
    return resolver.raise_runtime(tree, lowest) if lowest else []


def notes(rules: ReleaseRules, after: Inventory) -> Iterator[str]:
    """How the upgrades raise the oldest runtime, and what that leaves to the user."""
    if names := rules.raising_oldest_runtime(after):
        allowed = f"`{rules.ecosystem.engines_field}` allows {rules.ecosystem.runtime} {rules.oldest_runtime}"
        more = f" and {len(names) - 6} more" if len(names) > 6 else ""
        yield f"{allowed}, but these upgrades do not: {', '.join(names[:6])}{more}."
    if rules.engines != "ignore":
        return
    old, new = (side.packages[""].engines if "" in side.packages else None for side in (rules.original, after))
    if old != new:
        yield f"`{rules.ecosystem.engines_field}` is raised from {old} to {new}, which the upgrades need."
    dropped = {
        series
        for pin in after.copies.keys() - rules.original.copies.keys()
        for package in after.copies[pin]
        if not package.optional
        for series in rules.dropped_series(pin, package.engines or "", package.location in after.production)
    }
    runtimes = rules.in_use.runtimes
    raised = runtimes.manifests if runtimes.fetches_itself else ()  # the branch has seen to these
    behind = [n for n in rules.in_use.named if n.version in dropped and (n.file or "").rpartition("/")[2] not in raised]
    if lines := [each.origin for each in behind]:
        title = rules.in_use.title(*sorted({each.version for each in behind}, key=numbers))
        yield f"the upgrades do not run on {title}. Before you merge, {raise_it(list(dict.fromkeys(lines)))}."

"""The packages that depend on a package, and the paths that bring it in."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from codegenie.advisories.index import index_path
from codegenie.advisories.source import open_advisories
from codegenie.context.answers import Answer, Consumer, with_doubts
from codegenie.context.facts import Context
from codegenie.ecosystems.model import Inventory, Package
from codegenie.errors import BadInput
from codegenie.gather.freshness import uncovered
from codegenie.gather.probes.repository import dependencies, manifests
from codegenie.gather.profiles import PROFILES
from codegenie.repo.paths import folder_of, prominence

_ADVISORY_ID = re.compile(r"(?i)GHSA(?:-\w*)+|(?:CVE|PYSEC|MAL|OSV|GO|RUSTSEC|GSD|BIT|SNYK|PSF)-(?:[\w.]+-)*\d\w*")


def _locked(context: Context) -> tuple[list[Inventory], dict[tuple[str, str], int | None]]:
    rows = context.rows(dependencies.PROBE)
    return dependencies.inventories(rows), {(row.file, row.location): row.line for row in rows}


def _is_pin_list(inventory: Inventory) -> bool:
    return inventory.manager in PROFILES[inventory.ecosystem].pin_lists


def _label(package: Package) -> str:
    return package.name if package.source == "local" else str(package.pin)


def _in_lock(context: Context, inventory: Inventory, name: str, version: str, transitive: bool) -> Iterator[Consumer]:
    packages, lines = inventory.packages, context.derived(_locked)[1]
    seen = {place for place, package in packages.items() if package.name == name and version in ("", package.version)}
    queue: deque[tuple[str, tuple[str, ...], bool]] = deque(
        (place, (_label(packages[place]),), False) for place in sorted(seen)
    )
    while queue:
        place, below, dev = queue.popleft()
        for edge in sorted(inventory.edges_in.get(place, ()), key=lambda edge: edge.kind == "dev"):
            if edge.parent in seen and len(below) > 1:
                continue
            parent, for_development = packages[edge.parent], dev or edge.kind == "dev"
            path = (*map(_label, inventory.path_to(edge.parent)), *below)
            own, line = parent.source == "local", lines[inventory.file, edge.parent]
            file = next(iter(parent.files), inventory.file)
            if own and _is_pin_list(inventory):  # the pin's own line is what asks for it
                file, line = next(iter(packages[place].files), file), lines[inventory.file, place]
            yield Consumer(
                parent.name, parent.version or None, file, line, own, for_development or parent.dev, len(below), path
            )
            if transitive and edge.parent not in seen:
                queue.append((edge.parent, (_label(parent), *below), for_development))
            seen.add(edge.parent)


def ask(context: Context, target: str, transitive: bool = False, advisories: Sequence[Path] = ()) -> Answer[Consumer]:
    """`target` is a package, which may end in `@version` or `==version`, or an advisory's id."""
    package = re.sub(r"\[[^][]*\]", "", target).replace("==", "@")
    at = package.find("@", 1)
    written, version = (package[:at], package[at + 1 :]) if at > 0 else (package, "")
    names = {ecosystem: profile.names.package_name(written) for ecosystem, profile in PROFILES.items()}
    inventories = context.derived(_locked)[0]
    held = [(each, p) for each in inventories for p in each.packages.values() if p.name == names.get(each.ecosystem)]
    declared = [] if version else list(_in_manifests(context, names))
    if not (held or declared) and (answer := _of_advisory(context, target.strip(), advisories, transitive)):
        return answer
    holders = list({each.file: each for each, _ in held}.values())
    results = [one for each in holders for one in _in_lock(context, each, names[each.ecosystem], version, transitive)]
    results += [one for one in declared if not any(each.package == one.package and each.own for each in results)]
    versions = sorted({package.version for _, package in held})
    doubts = _without_edges(holders)
    if not (results or held):
        doubts.append(f"no lockfile that was read holds {written}; check the name")
    elif held and version and version not in versions:
        doubts.append(f"no lockfile that was read holds that version, only {', '.join(versions)}")
    return _answer(context, results, doubts, [])


def _of_advisory(context: Context, name: str, paths: Sequence[Path], transitive: bool) -> Answer[Consumer] | None:
    """The consumers of what an advisory affects. None if the name is no id; BadInput if it is an unknown one."""
    inventories, looks_like_an_id = context.derived(_locked)[0], bool(_ADVISORY_ID.fullmatch(name))
    if not (looks_like_an_id or paths or index_path().exists()):
        return None
    advisories = open_advisories(paths, None, lambda text: None)
    with closing(advisories.index) as index:
        if not index.knows(name):
            if looks_like_an_id:
                raise BadInput(
                    f"{advisories.origin} has no advisory {name}; check the id, "
                    "run `codegenie advisories sync`, or pass --advisories PATH"
                )
            return None
        _, missing = advisories.require(inventory.ecosystem for inventory in inventories)
        affected = [
            (inventory, pin)
            for inventory in inventories
            for pin in inventory.copies
            for flaw in index.vulnerabilities(inventory.ecosystem, pin.name)
            if name.upper() in map(str.upper, flaw.names) and flaw.matching(pin.version)
        ]
    results = [one for each, pin in affected for one in _in_lock(context, each, pin.name, pin.version, transitive)]
    doubts = [*missing.values(), *advisories.problems, *_without_edges([inventory for inventory, _ in affected])]
    if not inventories:
        doubts.append("no lockfile was read")
    pins = ", ".join(dict.fromkeys(f"{pin.name}@{pin.version}" for _, pin in affected))
    return _answer(context, results, doubts, [f"{name} affects {pins or 'none of the packages that were read'}."])


def _in_manifests(context: Context, names: dict[str, str]) -> Iterator[Consumer]:
    """The consumers in manifests that no lockfile answers for."""
    unlocked = {gap.file for gap in context.overview(dependencies.PROBE).gaps}
    for manifest in context.rows_with(manifests.PROBE, '"requires":'):
        name = manifest.name or folder_of(manifest.file) or "(project)"
        for each in manifest.requires:
            if each.name == names.get(manifest.ecosystem) and manifest.file in unlocked:
                dev = each.kind == "dev"
                yield Consumer(name, manifest.version, manifest.file, each.line, True, dev, 1, (name, each.name))


def _without_edges(inventories: list[Inventory]) -> list[str]:
    flat = (each.file for each in inventories if _is_pin_list(each) and not any(edge.parent for edge in each.edges))
    return [f"{file} does not say which package needs which, so others may need this" for file in dict.fromkeys(flat)]


def _answer(context: Context, results: list[Consumer], doubts: list[str], notes: list[str]) -> Answer[Consumer]:
    results.sort(key=lambda each: (each.depth, each.dev, prominence(each.file), len(each.path), each.path))
    once: dict[object, Consumer] = {}
    for found in results:  # a peer is often a development dependency too
        once.setdefault((found.file, found.depth, found.path), found)
    gaps = context.overview(dependencies.PROBE).gaps
    unchecked = sorted({gap.file for gap in gaps if gap.level != "note"}, key=prominence)
    freshness = uncovered(unchecked) if unchecked else context.freshness(dependencies.PROBE)
    return with_doubts(Answer(list(once.values()), freshness, "lockfiles", notes), doubts)

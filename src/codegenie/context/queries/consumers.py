"""The packages that depend on a package, and the paths that bring it in."""

import re
from collections import deque
from collections.abc import Iterator

from codegenie.context.adapters import CONSUMERS
from codegenie.context.answers import Answer, Consumer
from codegenie.context.facts import Context
from codegenie.ecosystems.model import Inventory, Package
from codegenie.gather.freshness import uncovered
from codegenie.gather.paths import folder_of, prominence
from codegenie.gather.probes.repository import dependencies, manifests


def _locked(context: Context) -> tuple[list[Inventory], dict[tuple[str, str], int | None]]:
    rows = context.rows(dependencies.PROBE)
    return dependencies.inventories(rows), {(row.file, row.location): row.line for row in rows}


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
            if own and inventory.manager == "pip":  # the pin's own line is what asks for it
                file, line = next(iter(packages[place].files), file), lines[inventory.file, place]
            yield Consumer(
                parent.name, parent.version or None, file, line, own, for_development or parent.dev, len(below), path
            )
            if transitive and edge.parent not in seen:
                queue.append((edge.parent, (_label(parent), *below), for_development))
            seen.add(edge.parent)


def ask(context: Context, target: str, transitive: bool = False) -> Answer[Consumer]:
    """`target` may end in `@version` or `==version`."""
    target = re.sub(r"\[[^][]*\]", "", target).replace("==", "@")
    at = target.find("@", 1)
    written, version = (target[:at], target[at + 1 :]) if at > 0 else (target, "")
    names = {adapter.ecosystem: adapter.package_name(written) for adapter in CONSUMERS}
    inventories = context.derived(_locked)[0]
    results = [
        found for each in inventories for found in _in_lock(context, each, names[each.ecosystem], version, transitive)
    ]
    gaps = context.head(dependencies.PROBE).gaps
    unlocked = {gap.file for gap in gaps}
    declaring = context.rows_with(manifests.PROBE, '"requires":')
    for manifest in declaring if not version else ():
        for each in manifest.requires:
            if each.name == names.get(manifest.ecosystem) and manifest.file in unlocked:
                name = manifest.name or folder_of(manifest.file) or "(project)"
                if not any(found.package == name and found.own for found in results):
                    results.append(
                        Consumer(
                            name,
                            manifest.version,
                            manifest.file,
                            each.line,
                            True,
                            each.kind == "dev",
                            1,
                            (name, each.name),
                        )
                    )
    results.sort(key=lambda each: (each.depth, each.dev, prominence(each.file), len(each.path), each.path))
    once: dict[object, Consumer] = {}
    for found in results:  # a peer is often a development dependency too
        once.setdefault((found.file, found.depth, found.path), found)
    unchecked = sorted({gap.file for gap in gaps if gap.level != "note"}, key=prominence)
    held = [(each, p) for each in inventories for p in each.packages.values() if p.name == names[each.ecosystem]]
    flat = [each.file for each, _ in held if each.manager == "pip" and not any(edge.parent for edge in each.edges)]
    notes = [f"{file} does not say which package needs which, so others may need this." for file in dict.fromkeys(flat)]
    if not (results or held):
        notes.append(f"No lockfile that was read holds {written}.")
    elif held and version and version not in (versions := sorted({package.version for _, package in held})):
        notes.append(f"No lockfile that was read holds that version, only {', '.join(versions)}.")
    freshness = uncovered(unchecked) if unchecked else context.freshness(dependencies.PROBE)
    return Answer(list(once.values()), freshness, "lockfiles", notes)

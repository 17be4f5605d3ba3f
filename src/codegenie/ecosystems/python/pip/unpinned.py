"""Adds to a project's graph the packages that pip would install although no file pins them.

A production file is installed alone, so a pin in another file does not count for it. A development file is installed
with the production files that it includes, or else beside the main one.
"""

import posixpath
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from codegenie.ecosystems.contract import Lookups
from codegenie.ecosystems.model import Inventory, Pin, Refused
from codegenie.ecosystems.python import markers
from codegenie.ecosystems.python.catalog import Catalog
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.pip import indexes
from codegenie.ecosystems.python.pip.layout import is_dev
from codegenie.ecosystems.python.pip.source import ParsedPip
from codegenie.ecosystems.python.settings import PipSettings
from codegenie.ecosystems.python.solver import Target, resolve
from codegenie.ecosystems.python.source import Describe, LockedPackage
from codegenie.errors import Unavailable
from codegenie.repo.files import Files, Unchecked

if TYPE_CHECKING:
    from codegenie.ecosystems.python.index import PackageIndex


def look_up(files: Files, source: ParsedPip, lookups: Lookups) -> Inventory:
    """The whole graph, for a scan. The index is opened only if the cache lacks an answer."""
    own = indexes.options(source.parsed, lookups.root, lookups.grants.env)

    def open_index() -> "PackageIndex":
        if lookups.offline:
            raise Unavailable("the index was not asked; run `codegenie scan` without --offline")
        from codegenie.ecosystems.python.index import PackageIndex

        settings, places, links = indexes.places(own, PipSettings.load())
        roots = [*settings.folders(), lookups.root, *lookups.grants.readable]
        index = PackageIndex(settings, lookups.grants.download_hosts, lambda name: places, links, roots)
        closing.callback(index.close)
        return index

    with ExitStack() as closing:
        catalog = Catalog(open_index, own, lookups.fresh_since)
        try:
            return inventory(files, source, catalog, catalog.known_needs)
        except (Refused, Unavailable) as error:
            return source.unconfirmed(source.partial or [source.file], f"could not be confirmed: {error}")


def inventory(files: Files, source: ParsedPip, catalog: Catalog, describe: Describe) -> Inventory:
    """The graph with the unpinned packages. Raises Refused if none fit, and Unavailable without the index."""
    python = target_python(files, source)
    resolutions, refusals = [], {}
    pinned = {entry.pin for entry in source.entries}
    chosen: dict[Pin, LockedPackage] = {}
    queue = deque(_installs(source, python))
    while queue:
        install = queue.popleft()
        try:
            resolutions.append(resolve(catalog, install.asked, install.target))
        except Refused as refusal:  # the other files can still be installed
            if parts := install.parts():
                queue.extendleft(reversed(parts))
            else:
                refusals[install.file] = refusal
            continue
        for pin in sorted(resolutions[-1].installed - pinned):
            chosen.setdefault(
                pin, LockedPackage(*pin, dev=install.is_dev or None, files=(install.file,), unpinned=True)
            )
    if not resolutions:
        raise next(iter(refusals.values()))
    unknown = {name: why for each in resolutions for name, why in each.unknown.items()}

    def describe_as_resolved(pin: Pin) -> list[Need] | None:
        """A release's needs, each at the version that its own file installs. Two files can install different ones."""
        needs = describe(pin)
        versions = next((dict(each.installed) for each in resolutions if pin in each.installed), {})
        return None if needs is None else [need._replace(version=versions.get(need.name)) for need in needs]

    found = replace(source, entries=[*source.entries, *chosen.values()]).inventory(describe_as_resolved)
    packages = {
        location: structs.replace(package, files=(_holder(found, location),)) if package.unpinned else package
        for location, package in found.packages.items()
    }
    holders = {entry.package: entry.file for entry in found.unchecked if entry.package}
    holders |= {package.name: package.files[0] for package in packages.values() if package.files}
    gaps = [entry for entry in found.unchecked if entry.package not in unknown]
    for name, why in sorted(unknown.items()):
        gaps.append(Unchecked(holders.get(name, source.file), name, f"what it installs is not known: {why}"))
    for path, cause in refusals.items():
        gaps.append(Unchecked(path, None, f"what it leaves unpinned could not be confirmed: {cause}"))
    note = (
        f"{source.file}: {len(chosen)} of its packages {'is' if len(chosen) == 1 else 'are'} not pinned, and "
        f"checked as a fresh install for Python {python} on Linux would have them. An older install may differ."
    )
    return replace(found, packages=packages, unchecked=tuple(gaps), warnings=(note,) if chosen else ())


def target_python(files: Files, source: ParsedPip) -> str:
    """The minor version that the project names, or else the one nearest to codegenie's own that it allows."""
    allowed = [p for p in markers.PYTHONS[1:] if markers.with_python(source.requires_python) & markers.linux(p)]
    hinted = [python for python in source.python_hints(files) if python in allowed]
    nearest = sorted(allowed or markers.PYTHONS[1:], key=lambda python: abs(int(python[2:]) - sys.version_info.minor))
    return [*hinted, *nearest][0]


def _holder(found: Inventory, location: str) -> str:
    """The file that brings an unpinned package in."""
    path = found.path_to(location)
    for package in reversed(path[:-1]):
        if package.files and not package.unpinned:
            return min(package.files, key=is_dev)
    asking = [edge for edge in found.edges_in[path[:2][-1].location] if edge.where and edge.kind != "peer"]
    return min(asking, key=lambda edge: edge.kind == "dev").where[0] if asking else found.file


class _Install(NamedTuple):
    file: str  # the file that is given to pip
    is_dev: bool
    asked: list[Need]
    target: Target

    def parts(self) -> list["_Install"]:
        """The install without extras and groups, and with each alone. Nothing says that they can all go together."""
        labels = dict.fromkeys([("", ""), *((need.extra, need.group) for need in self.asked)])
        if len(labels) < 3:
            return []
        each = ([need for need in self.asked if (need.extra, need.group) in (("", ""), label)] for label in labels)
        return [self._replace(asked=asked) for asked in each]


def _installs(source: ParsedPip, python: str) -> Iterator[_Install]:
    """A project's installs, production's first. What the manifests ask for goes with the file that pins most of it."""
    in_manifests = [need for need in source.asked if need.where[0] not in source.parsed]
    for_production = [need for need in in_manifests if need.kind != "dev"]
    shipped = {path: source.reaches[path] for path in _production_files(source)} or {source.file: set()}
    main = _pinning_most(source, shipped, for_production)
    for path, files in shipped.items():
        yield _Install(path, False, *_question(source, python, files, for_production if path == main else []))
    development = {}
    for path in filter(is_dev, source.reaches.keys() & source.roots):
        includes_production = not all(map(is_dev, source.reaches[path] & source.reaches.keys()))
        development[path] = source.reaches[path] | (set() if includes_production else shipped[main])
    if development or for_production != in_manifests:
        development = dict(sorted(development.items())) or {main: shipped[main]}
        first = _pinning_most(source, development, in_manifests)
        for path, files in development.items():
            more = in_manifests if path == first else for_production
            yield _Install(path, True, *_question(source, python, files, more))


def _production_files(source: ParsedPip) -> list[str]:
    """The files that may be installed alone: not those inside one whose name says that production installs it."""
    paths = [path for path in source.reaches if not is_dev(path)]

    def is_part_of(path: str, other: str) -> bool:
        is_main = re.search(r"(?i)prod|^requirements\.txt$", posixpath.basename(other))
        return bool(is_main) and path in source.reaches[other] and other not in source.reaches[path]

    alone = [path for path in paths if not any(is_part_of(path, other) for other in paths)]
    return sorted(alone, key=lambda path: len(source.reaches[path]))


def _pinning_most(source: ParsedPip, choices: dict[str, set[str]], needs: list[Need]) -> str:
    names = {need.name for need in needs}
    holders = [set(entry.files) for entry in source.entries if entry.name in names]
    return max(choices, key=lambda path: (sum(bool(choices[path] & each) for each in holders), path == source.file))


def _question(source: ParsedPip, python: str, files: set[str], more: list[Need]) -> tuple[list[Need], Target]:
    machine = markers.linux(python)
    pins: dict[str, list[str]] = defaultdict(list)
    asked = []
    for entry in source.entries:
        if entry.source == "registry" and files & set(entry.files) and markers.where(entry.marker) & machine:
            pins[entry.name].append(entry.version)
            if files & set(source.open_holders(entry)):
                asked.append(Need(entry.name, extras=entry.extras))
    whole = pins.keys() - {need.name for need in asked}
    inputs = {f"{path.removesuffix('.txt')}.in" for path in files}
    own = [need for need in source.asked if need.where[0] in files or need.where[0] in inputs] + more
    limits = [need for need in own if need.kind == "peer" and need.machines() & machine]
    for_linux = {need.name for need in own if need.machines() & machine}
    # What the project asks for on another platform alone is resolved too, as far as Linux's metadata tells.
    for need in own:
        machines = machine if need.name in for_linux else markers.with_python(f"=={python}.*")
        if need.kind != "peer" and need.machines() & machines:
            asked.append(need._replace(spec="") if need.name in pins else need)
    return asked, Target(dict(pins), whole, limits, source.not_from_an_index, python)

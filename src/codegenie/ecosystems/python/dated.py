"""Chooses, for what a project leaves unpinned, the releases of an earlier day."""

from collections.abc import Sequence
from datetime import datetime

from codegenie.ecosystems.model import Inventory, Refused
from codegenie.ecosystems.python import markers, needs
from codegenie.ecosystems.python.catalog import Catalog
from codegenie.ecosystems.python.needs import Need
from codegenie.ecosystems.python.solver import Target, resolve

# pip fetches these anew for each build, and old source archives break on their later releases.
_BUILD_TOOLS = ("setuptools", "wheel", "cython", "setuptools-scm")


def versions(
    catalog: Catalog, tree: Inventory, original: Inventory, more: Sequence[Need], python: str, day: datetime
) -> dict[str, str]:
    """The version of each unpinned package, and of `more`. What a fix has changed stays as a fresh install has it."""
    pins: dict[str, list[str]] = {}
    for pin, copies in tree.copies.items():
        if not copies[0].unpinned or (pin not in original.copies and pin.name in original.versions):
            pins.setdefault(pin.name, []).append(pin.version)
    whole = {pin.name for pin, copies in tree.copies.items() if not copies[0].unpinned}
    asked: list[Need] = []
    limits: list[Need] = []
    for edge in tree.edges:
        if (child := tree.child_of(edge)) and child.unpinned and not tree.packages[edge.parent].unpinned:
            extras = (needs.parse(edge.written) or Need(edge.slot)).extras
            (limits if edge.kind == "peer" else asked).append(Need(edge.slot, edge.spec, extras))
    asked += [Need(name) for name in pins.keys() - whole]
    local = {package.name for package in tree.packages.values() if package.source != "registry"}
    target = Target(pins, whole, limits, local, python, day)
    tools = [Need(name, where=("build",)) for name in _BUILD_TOOLS if name not in tree.versions]
    wished = [need for need in more if need.name not in pins and need.machines() & markers.linux(python)]
    for question in (asked + wished + tools, asked + tools, asked):
        try:
            return {name: version for name, version in resolve(catalog, question, target).installed if name not in pins}
        except Refused:  # pip is left to choose what cannot be met together
            continue
    return {}

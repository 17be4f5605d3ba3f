"""Holds what an install put on disk against the lockfile, since a package manager can ignore a lock silently."""

from pathlib import PurePosixPath

from codegenie.ecosystems.model import Inventory, Pin
from codegenie.ecosystems.project import Installed
from codegenie.tasks.vuln.policy import ReleaseRules

BUNDLES = "bundles"


def disagreement(
    locked: Inventory, installed: Installed, original: Inventory, baseline: Installed, rules: ReleaseRules
) -> str | None:
    """How the install differs from the lockfile. What was already amiss in the baseline passes, unless it is a fix."""
    amiss_before = set(unlisted(original, baseline).values())
    for place, pin in unlisted(locked, installed).items():
        if pin in installed.unforeseen:  # the report lists it as not checked
            continue
        claimed_fixed = pin in original.copies and pin not in locked.copies and bool(rules.flaws(pin))
        is_locked = not any(package.unpinned for package in original.copies.get(pin, ()))
        if claimed_fixed and is_locked and (holder := _bundler(installed, place)):
            return f"{holder} {BUNDLES} {pin}, which the lockfile does not say"
        if not installed.dated:
            claimed_fixed = claimed_fixed or _has_cleared_flaw(pin, original, locked, rules)
        is_new = pin not in amiss_before and not installed.dated
        if claimed_fixed or (is_new and (place in locked.packages or rules.flaws(pin))):
            where = "" if place == str(pin) else f" at {place}"
            return f"{pin} is installed{where}, which the lockfile does not say"
    # Managers pass over an optional package that they cannot download.
    names = {pin.name for pin in installed.pins.values()}
    for place in baseline.pins.keys() - installed.pins.keys():
        name = baseline.pins[place].name
        for successor in [place] if place in locked.packages or name in names else locked.named(name):
            entry = locked.packages.get(successor)
            is_due = entry and entry.source == "registry" and not (entry.foreign or entry.unpinned)
            if entry and is_due and entry.pin not in original.copies:
                return f"{entry.pin} is in the lockfile, but {locked.manager} did not install it"
    return None


def _has_cleared_flaw(pin: Pin, original: Inventory, locked: Inventory, rules: ReleaseRules) -> bool:
    """Whether a flaw that has left the unpinned packages is still installed, in a release that we did not foresee."""

    def flaws(side: Inventory) -> set[str]:
        return {flaw for at in side.named(pin.name) for flaw in rules.flaws(side.packages[at].pin)}

    is_unpinned = any(original.packages[place].unpinned for place in original.named(pin.name))
    return is_unpinned and bool(rules.flaws(pin) & (flaws(original) - flaws(locked)))


def _bundler(installed: Installed, place: str) -> Pin | None:
    """The package in whose folder a copy lies, for a lockfile that does not say where copies go."""
    for folder, key in installed.folders.items():
        if key == place != folder:
            for outer in map(str, PurePosixPath(folder).parents):
                if outer in installed.folders:
                    return installed.pins[installed.folders[outer]]
    return None


def unlisted(locked: Inventory, installed: Installed) -> dict[str, Pin]:
    """The installed packages that the lockfile lacks, or has at another version."""
    return {
        place: pin
        for place, pin in installed.pins.items()
        if (entry := locked.packages.get(place)) is None
        or (entry.source == "registry" and locked.scheme.key(entry.version) != locked.scheme.key(pin.version))
    }

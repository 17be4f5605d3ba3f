"""Finds the folders that a workspace's patterns name.

wcmatch would add 9 ms of imports to each scan of a workspace, which is 6% of it. pathspec follows .gitignore, where
`packages/*` also matches `packages/a/b`.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase


def members(paths: Collection[str], folder: str, manifest: str, patterns: Sequence[str]) -> list[str]:
    """The matching folders that have a `manifest`, relative to `folder`. A pattern with `!` takes some out."""
    prefix = f"{folder}/" if folder else ""
    candidates = [
        posixpath.dirname(path.removeprefix(prefix))
        for path in (paths if patterns else ())
        if path.startswith(prefix) and path.endswith(f"/{manifest}") and path != prefix + manifest
    ]
    chosen: set[str] = set()
    for pattern in patterns:
        globs = [posixpath.normpath(glob).split("/") for glob in expand_braces(pattern.lstrip("!"))]
        matched = {place for place in candidates if any(_matches(place.split("/"), glob) for glob in globs)}
        chosen = chosen - matched if pattern.startswith("!") else chosen | matched
    return sorted(chosen)


def covers(patterns: Sequence[str], path: str) -> bool:
    """Whether a pattern names this path, or a folder above it."""
    return any(_matches(path.split("/"), [*pattern.split("/"), "**"]) for pattern in patterns)


def expand_braces(pattern: str) -> list[str]:
    group = re.search(r"\{([^{}]*)\}", pattern)
    if not group or pattern.count("{") > 4:
        return [pattern]
    options = (pattern[: group.start()] + option + pattern[group.end() :] for option in group[1].split(",")[:30])
    return [expanded for option in options for expanded in expand_braces(option)]


def _matches(parts: Sequence[str], glob: Sequence[str]) -> bool:
    reached = {0}
    for piece in glob:
        if piece == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], piece)}
    return len(parts) in reached

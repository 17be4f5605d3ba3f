"""Matches packages against OSV records, with nothing of codegenie's, so that it cannot mark its own work."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_PEP440 = re.compile(
    r"v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(a|b|c|rc|alpha|beta|pre|preview)[-_.]?(\d*))?"
    r"(?:[-_.]?(?:post|rev|r|-)[-_.]?(\d*))?(?:[-_.]?dev[-_.]?(\d*))?(?:\+.*)?"
)
_SEMVER = re.compile(r"v?(\d+)\.(\d+)\.(\d+)(?:-([^+]+))?(?:\+.*)?")


def order(ecosystem: str, version: str) -> tuple[Any, ...] | None:
    """A key that sorts versions, or None for text that is not one."""
    if version == "0":
        return ()
    if ecosystem == "npm":
        if not (found := _SEMVER.fullmatch(version)):
            return None
        tags = [(0, int(tag)) if tag.isdigit() else (1, tag) for tag in found[4].split(".")] if found[4] else [(2, 0)]
        return *map(int, found.groups()[:3]), tags
    if not (found := _PEP440.fullmatch(version.lower())):
        return None
    epoch, release, stage, number, post, dev = found.groups()
    numbers = [int(part) for part in re.sub(r"(\.0+)+$", "", release).split(".")]
    rank = {"a": 1, "b": 2}.get(stage[0], 3) if stage else 0 if dev is not None and post is None else 4
    after = -1 if post is None else int(post or 0)
    return int(epoch or 0), numbers, rank, int(number or 0), after, dev is None, int(dev or 0)


def affects(affected: dict[str, Any], version: str) -> bool:
    ecosystem = affected["package"]["ecosystem"]
    key = order(ecosystem, version)
    if key is None or version in affected.get("versions", ()):
        return True
    for span in affected.get("ranges", ()):
        pairs = [pair for event in span["events"] for pair in event.items() if span["type"] != "GIT"]
        events = [(order(ecosystem, bound), kind) for kind, bound in pairs]
        # On a tie, "fixed" sorts before "introduced", and that before "last_affected".
        passed = sorted(e for e in events if e[0] is not None and e <= (key, "introduced") and e[1] != "limit")
        if passed and passed[-1][1] == "introduced":
            return True
    return False


class Advisories:
    def __init__(self, folder: Path, ecosystem: str) -> None:
        self.names: dict[str, list[str]] = {}
        self._affected: dict[str, list[tuple[str, dict[str, Any]]]] = {}
        for record in (json.loads(path.read_bytes()) for path in folder.rglob("*.json")):
            self.names[record["id"]] = [record["id"], *record.get("aliases", ())]
            for affected in () if record.get("withdrawn") else record.get("affected", ()):
                if affected["package"]["ecosystem"] == ecosystem:
                    name = affected["package"]["name"]
                    name = name if ecosystem == "npm" else re.sub(r"[-_.]+", "-", name).lower()
                    self._affected.setdefault(name, []).append((record["id"], affected))

    def findings(self, packages: Iterable[Iterable[str]]) -> set[tuple[str, str]]:
        """Each package's name with the id of each advisory that affects it."""
        return {
            (name, advisory)
            for name, version in packages
            for advisory, affected in self._affected.get(name, ())
            if affects(affected, version)
        }

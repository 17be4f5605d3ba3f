"""The locked packages that an advisory affects."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from codegenie.advisories.index import index_path
from codegenie.advisories.source import open_advisories
from codegenie.ecosystems.model import Inventory
from codegenie.errors import BadInput

_ID = re.compile(r"(?i)GHSA(?:-\w*)+|(?:CVE|PYSEC|MAL|OSV|GO|RUSTSEC|GSD|BIT|SNYK|PSF)-(?:[\w.]+-)*\d\w*")


class Affected(NamedTuple):
    packages: list[tuple[Inventory, str, str]]  # each with its name and version
    doubts: list[str]


def by(advisory_id: str, inventories: Sequence[Inventory], paths: Sequence[Path]) -> Affected | None:
    """What an advisory affects. None if the text is no id; BadInput if it looks like one and the data lacks it."""
    looks_like_an_id = bool(_ID.fullmatch(advisory_id))
    if not (looks_like_an_id or paths or index_path().exists()):
        return None
    advisories = open_advisories(paths, None, lambda text: None)
    with closing(advisories.index) as index:
        if not index.knows(advisory_id):
            if looks_like_an_id:
                raise BadInput(
                    f"{advisories.origin} has no advisory {advisory_id}; check the id, "
                    "run `codegenie advisories sync`, or pass --advisories PATH"
                )
            return None
        _, missing = advisories.require(inventory.ecosystem for inventory in inventories)
        packages = [
            (inventory, pin.name, pin.version)
            for inventory in inventories
            for pin in inventory.copies
            for flaw in index.vulnerabilities(inventory.ecosystem, pin.name)
            if advisory_id.upper() in map(str.upper, flaw.names) and flaw.matching(pin.version)
        ]
    return Affected(packages, [*missing.values(), *advisories.problems])

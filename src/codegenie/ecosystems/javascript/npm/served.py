"""A project's files as npm is given them, with each git dependency swapped for our archive of its commit.

npm asks GitHub and its like for an archive before it tries git, so git's own settings cannot redirect it.
"""

import json
from collections.abc import Mapping
from typing import Any

from codegenie.ecosystems.javascript.manifests import parse_manifest
from codegenie.ecosystems.javascript.npm.reader import ParsedNpm


def with_archives(source: ParsedNpm, files: Mapping[str, bytes], archives: Mapping[str, str]) -> dict[str, bytes]:
    """`archives` are by the address that is locked. What the dependents ask for must change with it."""
    swaps = dict(archives)
    for edge in source.graph.edges:
        if edge.child and (archive := archives.get(str(source.entries.get(edge.child, {}).get("resolved")))):
            swaps[edge.written] = archive

    def swapped(value: Any) -> Any:
        if not isinstance(value, dict):
            return swaps.get(value, value) if isinstance(value, str) else value
        is_swapped = any(str(value.get(key)) in archives for key in ("resolved", "version"))
        return {key: swapped(each) for key, each in value.items() if not (is_swapped and key in ("integrity", "from"))}

    return {name: json.dumps(swapped(parse_manifest(data))).encode() for name, data in files.items()}

"""Finds the release notes of an installed package."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any

from codegenie.ecosystems import notes

_CHANGELOG = re.compile(r"(?i)(change(s|log)|history)(\.md|\.markdown)?")
_SHORTHAND = re.compile(r"^(?:(github|gitlab):)?(?=[\w.-]+/[\w.-]+(#|$))")


def release_notes(manifest: Mapping[str, Any], files: Iterable[str]) -> str | None:
    """`repository` is a URL, npm's shorthand for one, or an object with `url` and `directory`."""
    named = manifest.get("repository")
    url, folder = (named.get("url"), named.get("directory")) if isinstance(named, dict) else (named, None)
    if not isinstance(url, str):
        return None
    url = _SHORTHAND.sub(lambda found: f"{found[1] or 'github'}.com/", url)
    if not isinstance(folder, str):
        folder = next(iter(re.findall(r"/tree/[^/]+/(.+)", url)), "")
    changelog = min(filter(_CHANGELOG.fullmatch, files), default=None)
    return notes.in_repository(url, changelog and posixpath.normpath(posixpath.join(folder, changelog)))

"""Compiled code, which ties an install to a processor and a C library."""

import re
from collections.abc import Iterator

from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.probes.repository import dependencies, manifests
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.words import listed, plural
from codegenie.repo.paths import prominence

_COMPILED = {(ecosystem, name) for ecosystem, profile in PROFILES.items() for name in profile.compiled_packages.split()}
_ENDINGS = (".so", ".dylib", ".dll", *(ending for profile in PROFILES.values() for ending in profile.native_endings))
_KNOWN = "it is known to be compiled"


class Native(Record, frozen=True):
    package: str | None  # null for the repository's own code
    evidence: str
    file: str
    line: int | None = None
    version: str | None = None
    dev: bool = False


def _evidence(row: dependencies.Locked, needs: list[str]) -> str | None:
    """Why a locked package has native code. Helpers and packages of binaries count under the one that needs them."""
    profile = PROFILES[row.ecosystem]
    if row.name in profile.build_helpers or re.search(profile.platform_package, row.name):
        return None
    if helper := next((name for name in needs if name in profile.build_helpers), None):
        return f"it needs {helper}"
    if any(re.search(profile.platform_package, name) for name in needs):
        return "it needs a package for each platform"
    return _KNOWN if (row.ecosystem, row.name) in _COMPILED else None


def _rows(view: View) -> Iterator[Native]:
    locked = view.rows(dependencies.PROBE)
    names = {(row.file, row.location): row.name for row in locked}
    for row in locked:
        if evidence := _evidence(row, [names[row.file, location] for location in row.needs]):
            yield Native(row.name, evidence, next(iter(row.pinned_in), row.file), row.line, row.version, row.dev)
    unlocked = _COMPILED - {(row.ecosystem, row.name) for row in locked}
    for manifest in view.rows(manifests.PROBE):
        for each in manifest.requires:
            if (manifest.ecosystem, each.name) in unlocked:
                yield Native(each.name, _KNOWN, manifest.file, each.line, dev=each.kind == "dev")
        for tool in filter(None, (*manifest.tools, manifest.backend)):
            if tool in PROFILES[manifest.ecosystem].native_settings:
                yield Native(None, f"it sets {tool}", manifest.file)
    yield from (Native(None, "its name", path) for path in view.listing if path.endswith(_ENDINGS))


def _run(view: View) -> Facts[Native]:
    rows = sorted(dict.fromkeys(_rows(view)), key=lambda row: (row.dev, prominence(row.file), row.package or ""))
    own = in_source(rows)
    production = {row.package: None for row in own if row.package and not row.dev}
    development = [row.package for row in own if row.package and row.package not in production]
    files = [row.file for row in own if not row.package]
    sentences = [
        f"{plural(len(production), 'production package')} with native code: {listed(production, 8)}."
        if production
        else "No production package is known to have native code.",
        f"For development: {listed(development, 8)}." if development else "",
        f"Native code of its own: {listed(files, 4)}." if files else "",
    ]
    return Facts(rows, sentences, gaps=[gap for gap in view.overview(dependencies.PROBE).gaps if gap.level != "note"])


_INPUTS = Inputs(listing=True, probes=(manifests.PROBE, dependencies.PROBE))
PROBE = Probe("native_modules", "repository", _run, Native, inputs=_INPUTS)

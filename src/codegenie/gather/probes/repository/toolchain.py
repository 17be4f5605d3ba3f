"""The package managers and runtime versions that the repository asks for."""

import re
from collections import defaultdict
from collections.abc import Iterator

from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.probes.repository import dependencies, manifests
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, place, quoted
from codegenie.repo.paths import prominence
from codegenie.secrets.redact import short

# Besides those of the ecosystems, a few runtimes and files are known for languages that have no ecosystem yet.
_RUNTIMES = ("ruby", *(name for profile in PROFILES.values() for name in profile.runtimes))
_IN_MISE = (*_RUNTIMES, *(name for profile in PROFILES.values() for name in profile.managed_tools))
_ONE_VERSION = {".ruby-version": "ruby"} | {
    file: tool for profile in PROFILES.values() for file, tool in profile.version_files.items()
}
_PATTERNS = {
    ".tool-versions": r"^([\w-]+)[ \t]+([^\s#]+)",
    "mise.toml": rf"^({'|'.join(_IN_MISE)})[ \t]*=[ \t]*\[?[\"']([^\"'\n]+)",
    **{file: pattern for profile in PROFILES.values() for file, pattern in profile.version_patterns.items()},
}
VERSION_FILES = (*_ONE_VERSION, *_PATTERNS, ".mise.toml")


class Tool(Record, frozen=True):
    name: str
    version: str | None  # null where only its lockfile shows that it is used
    file: str
    line: int | None = None


def pins(path: str, source: SourceText) -> Iterator[Tool]:
    name = path.rpartition("/")[2].replace(".mise", "mise")
    for match in re.finditer(_PATTERNS.get(name, r"^()[ \t]*([^\s#]+)"), source.text, re.MULTILINE):
        tool = _ONE_VERSION.get(name) or {"nodejs": "node", "golang": "go"}.get(match[1], match[1])
        yield Tool(short(tool), short(match[2]), path, source.line_at(match.start(2)))


def _run(view: View) -> Facts[Tool]:
    rows = [tool for tools in view.parsed(pins) for tool in tools]
    for manifest in view.rows(manifests.PROBE):
        rows += [Tool(engine.name, short(engine.command), manifest.file, engine.line) for engine in manifest.engines]
    lockfiles = dict.fromkeys((row.manager, row.file) for row in view.rows(dependencies.PROBE))
    rows += [Tool(manager, None, file) for manager, file in lockfiles]
    rows.sort(key=lambda row: (prominence(row.file)[:2], row.name not in _RUNTIMES, row.version is None))
    by_name = defaultdict(list)
    for row in in_source(rows):
        by_name[row.name].append(row)
    named = joined(quoted(f"{name} {tools[0].version or ''}".strip()) for name, tools in by_name.items())
    sentences = [f"Toolchain: {named}." if named else "No runtime version or package manager is named."]
    for name, tools in by_name.items():
        if len(versions := {tool.version: tool for tool in reversed(tools) if tool.version}) > 1:
            places = (f"{quoted(text)} at {place(tool.file, tool.line)}" for text, tool in reversed(versions.items()))
            sentences.append(f"{quoted(name)} is given as {joined(places, 4)}.")
    return Facts(rows, sentences[:6])


_INPUTS = Inputs(Select(VERSION_FILES), probes=(manifests.PROBE, dependencies.PROBE))
PROBE = Probe("toolchain", "repository", _run, Tool, inputs=_INPUTS)

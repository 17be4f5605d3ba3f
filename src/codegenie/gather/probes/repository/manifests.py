"""What each manifest declares. Its ecosystem reads it."""

from msgspec.structs import replace

from codegenie.ecosystems.declared import Manifest
from codegenie.errors import BadInput
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.probes.runtime.launch import scrubbed
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Record
from codegenie.gather.selection import compiled
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, plural, tally
from codegenie.repo.paths import role_of

# Manifests that are listed, though no ecosystem reads them.
_UNREAD = {
    "Gemfile": "RubyGems", "composer.json": "Packagist", "mix.exs": "Hex", "pubspec.yaml": "Pub",
    "Package.swift": "Swift", "*.csproj": "NuGet", "*.fsproj": "NuGet",
}  # fmt: skip


class Brief(Record, frozen=True):
    file: str
    name: str | None
    version: str | None
    requires: int


class Manifests(Record, frozen=True):
    own: list[Brief]  # the first few that lie outside tests, examples and vendored code


def _read(path: str, source: SourceText) -> Manifest:
    profile = next((each for each in PROFILES.values() if compiled(each.manifest_globs).search(path)), None)
    if profile is None:
        name = path.rpartition("/")[2]
        return Manifest(path, _UNREAD.get(name) or _UNREAD[f"*.{name.rpartition('.')[2]}"])
    if source.binary:
        raise BadInput("it is not text")
    manifest = profile.read_manifest(path, source.file)
    return replace(manifest, scripts=tuple(replace(each, command=scrubbed(each.command)) for each in manifest.scripts))


def _run(view: View) -> Facts[Manifest]:
    own = list(view.parsed(_read, [path for path in view.files if role_of(path) == "source"], strict=True))
    rows = own + list(view.parsed(_read, [path for path in view.files if role_of(path) != "source"]))
    kinds = counted(tally(row.file.rpartition("/")[2] for row in own))
    others = f", and {len(rows) - len(own):,} in tests, examples and vendored code" if len(own) < len(rows) else ""
    headline = f"{plural(len(own), 'manifest')}{': ' + kinds if own else ''}{others}." if rows else "No manifest."
    return Facts(rows, [headline], Manifests([Brief(r.file, r.name, r.version, len(r.requires)) for r in own[:20]]))


_FILES = Select((*(glob for profile in PROFILES.values() for glob in profile.manifest_globs), *_UNREAD))
PROBE = Probe("manifests", "repository", _run, Manifest, Manifests, Inputs(_FILES))

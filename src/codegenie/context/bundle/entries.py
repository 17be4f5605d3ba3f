"""Reads and checks the YAML file of a bundle's manifest."""

from typing import Annotated, Any, Literal

import msgspec

from codegenie.errors import BadInput
from codegenie.gather import authored
from codegenie.gather.authored import Texts
from codegenie.gather.contract import Probe
from codegenie.gather.probes.every import PROBES
from codegenie.gather.source import SourceText
from codegenie.text import nested

Band = Literal["must_read", "should_read", "may_read"]
BANDS: tuple[Band, ...] = ("must_read", "should_read", "may_read")
SEEDS = "seeds"
FACTS: dict[str, Probe[Any]] = {probe.name: probe for probe in PROBES}

_MOST_ENTRIES = 50
_KEYS = {
    "fact": {"where", "fields", "limit"},
    "glob": {"from", "where", "show", "limit"},
    "query": {"target", "from", "where", "limit"},
}
_Positive = Annotated[int, msgspec.Meta(ge=1)]


class ManifestEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fact: str = ""
    glob: Texts = ()
    query: Literal["importers", "tests", "consumers", "refs", "docs"] | None = None
    target: Texts = ()
    taken_from: str = msgspec.field(default="", name="from")  # `seeds`, or `PROBE.FIELD`
    where: dict[str, str] = {}
    fields: Texts = ()
    show: Literal["text", "signatures"] = "text"
    limit: Annotated[int, msgspec.Meta(ge=0)] | None = None


class RequestedBudget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    files: _Positive | None = None
    tokens: _Positive | None = None


class ManifestFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: str = "1"
    description: str = ""
    budget: RequestedBudget = RequestedBudget()
    must_read: tuple[ManifestEntry, ...] = ()
    should_read: tuple[ManifestEntry, ...] = ()
    may_read: tuple[ManifestEntry, ...] = ()


def read(source: SourceText) -> ManifestFile:
    with authored.errors_without_secrets(source):
        return _written(authored.documents(source))


def _written(documents: list[Any]) -> ManifestFile:
    if len(documents) != 1 or not isinstance(document := documents[0], dict):
        raise BadInput(f"it is not one YAML table; write one with {', '.join(BANDS)}")
    authored.check_version(document)
    _check_keys(document, set(ManifestFile.__struct_fields__))
    bands = {band: document.get(band) or [] for band in BANDS}
    for band, items in bands.items():
        if not isinstance(items, list) or len(items) > _MOST_ENTRIES:
            raise BadInput(
                f"`{band}` at line {nested.line(document, band)} must be a list of at most {_MOST_ENTRIES} entries; "
                "start each with `- `"
            )
    if not any(bands.values()):
        raise BadInput(f"it asks for nothing; put an entry under {', '.join(BANDS)}")
    rest = {key: value for key, value in authored.without_lines(document).items() if key not in BANDS and value}
    entries = {band: tuple(map(_entry, items)) for band, items in bands.items()}
    written: ManifestFile = _convert(rest, ManifestFile, "it")
    return msgspec.structs.replace(written, **entries)


def _check_keys(table: dict[str, Any], known: set[str]) -> None:
    if unknown := [key for key in table if key not in known]:
        raise BadInput(
            f"line {nested.line(unknown[0])} has the unknown key `{unknown[0]}`; use {', '.join(sorted(known))}"
        )


def _convert(value: Any, kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        raise BadInput(f"{what} is not valid ({cause}); correct it (docs/bundles.md lists the keys)") from error


def _entry(item: Any) -> ManifestEntry:
    what = f"the entry at line {nested.line(item)}"
    kinds = [kind for kind in _KEYS if nested.at(item, kind)]
    if len(kinds) != 1:
        raise BadInput(f"{what} must have a value for just one of `fact`, `glob` and `query`; correct it")
    _check_keys(item, {kinds[0], *_KEYS[kinds[0]]})
    given = authored.without_lines(item)
    given |= {key: [given[key]] for key in ("glob", "target", "fields") if isinstance(given.get(key), str)}
    entry: ManifestEntry = _convert(given, ManifestEntry, what)
    try:
        _check(entry)
    except BadInput as error:
        raise BadInput(f"in {what}, {error}") from error
    return entry


def _check(entry: ManifestEntry) -> None:
    if entry.query and bool(entry.target) == bool(entry.taken_from):
        raise BadInput("a query needs `target` or `from`; give just one")
    if entry.query != "docs":
        for path in (*entry.glob, *entry.target):
            if ".." in path.split("/") or path.startswith("~/") or (entry.target and path.startswith("/")):
                raise BadInput(f"{path} may lie outside the repository; give a path from its root")
    authored.globs(entry.glob)
    if not entry.fact and entry.taken_from in ("", SEEDS):
        if entry.where:
            raise BadInput("`where` chooses among a probe's rows; add `from: PROBE.FIELD`, or remove it")
        return
    name, _, field = (entry.fact, "", "") if entry.fact else entry.taken_from.partition(".")
    if name not in FACTS or (entry.taken_from and not field):
        wanted = "a probe" if entry.fact else f"`{SEEDS}` or PROBE.FIELD"
        raise BadInput(f"`{entry.fact or entry.taken_from}` is not {wanted}; docs/probes.md lists the probes")
    if FACTS[name].deep:
        raise BadInput(f"{name} runs only with `gather --deep`, and a bundle starts no such program; remove it")
    known = FACTS[name].row.__struct_fields__
    if unknown := [each for each in (*filter(None, [field]), *entry.fields, *entry.where) if each not in known]:
        raise BadInput(f"{name} has no field `{unknown[0]}`; use {', '.join(known)}")

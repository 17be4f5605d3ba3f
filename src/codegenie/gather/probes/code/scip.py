"""Where each symbol is defined and used, from a SCIP index, and whether that index still holds."""

from collections.abc import Iterator
from itertools import groupby
from urllib.parse import unquote

import msgspec

from codegenie.errors import BadInput
from codegenie.gather import staleness
from codegenie.gather.ages import KEPT, ReportAge
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import Freshness, Stale, describe
from codegenie.gather.ownership import KEPT_INDEX
from codegenie.gather.probes.code import scip_content, scip_format, scip_typescript
from codegenie.gather.probes.code.scip_format import KeptIndex, Mention, ScipIndex
from codegenie.gather.records import Facts, Gap, Record, Skipped
from codegenie.gather.snapshot import SCIP_INDEXES
from codegenie.gather.words import place, plural, quoted
from codegenie.repo.paths import PROGRAMMING, inside, join, prominence
from codegenie.secrets.redact import short

_OF_DEEP = "the index that `--deep` made"


class SymbolUse(Record, frozen=True):
    symbol: str
    file: str
    line: int
    definition: bool = False
    also: tuple[int, ...] = ()  # further lines of the same file


class ScipSummary(Record, frozen=True):
    files: int
    definitions: int
    references: int


class _CheckedIndex(msgspec.Struct, frozen=True):
    title: str
    freshness: Freshness
    mentions: dict[str, list[Mention]] = {}
    gaps: list[Gap] = []
    hint: str = ""  # for the report: what does not match, or what to do


def _run(view: View) -> Facts[SymbolUse] | Skipped:
    ages, deep = view.externals.ages, view.overview(scip_typescript.PROBE)
    if paths := sorted((path for path in ages if path.endswith(SCIP_INDEXES)), key=prominence):
        return _facts(list(_check_indexes(view, paths)))
    if deep.status == "failed":
        return _facts([_CheckedIndex(_OF_DEEP, staleness.broken(short(deep.reason or "", 300)))])
    if deep.status == "ok":
        return _facts([_check_kept(view, ReportAge("", "commit"), view.attachment(scip_typescript.PROBE, KEPT_INDEX))])
    if KEPT in ages:
        data = b"".join(view.parsed(lambda _, source: source.raw, [KEPT]))
        return _facts([_check_kept(view, ages[KEPT], data)])
    return Skipped("there is no `index.scip`; make one with a SCIP indexer, or install scip-typescript and pass --deep")


def _check_indexes(view: View, paths: list[str]) -> Iterator[_CheckedIndex]:
    indexes: dict[str, tuple[str, ScipIndex]] = {}
    for path in paths:
        try:
            index = scip_format.read(view.source(path).raw)
        except BadInput as error:
            yield _CheckedIndex(place(path), staleness.broken(f"{place(path)} is of no use: {error}; make it again"))
            continue
        root = _root(view, view.externals.ages[path].project, index)
        documents = [each._replace(path=_from_root(root, each.path)) for each in index.documents]
        indexes[path] = root, index._replace(documents=documents)
    held = {document.path for _, index in indexes.values() for document in index.documents}
    yield from (_check_index(view, path, root, index, held) for path, (root, index) in indexes.items())


def _from_root(root: str, path: str) -> str:
    """A document's path in the repository. Empty if it lies outside."""
    return "" if path.startswith("/") else join(root, path) or ""


def _root(view: View, project: str, index: ScipIndex) -> str:
    """The folder that an index's paths start from: its own, unless it was made for one below that."""
    parts = unquote(index.root).strip("/").split("/")[-20:]
    folders = [project, *(inside(project, "/".join(parts[start:])) for start in range(len(parts)))]
    return max(folders, key=lambda folder: sum(view.has(inside(folder, each.path)) for each in index.documents))


def _check_index(view: View, path: str, root: str, index: ScipIndex, others: set[str]) -> _CheckedIndex:
    age, held = view.externals.ages[path], {document.path for document in index.documents}
    present = [document for document in index.documents if view.has(document.path)]
    gone = staleness.gone(view, age, held)
    if not present and not gone:
        reason = f"{place(path)} describes no source file that is gathered here; make it again, or remove it"
        return _CheckedIndex(place(path), staleness.broken(reason))
    # Where the index has a file's text, that is all the evidence needed.
    differing = gone | staleness.changed(view, age, (document.path for document in present if not document.text))
    mentions: dict[str, list[Mention]] = {}
    hints = dict.fromkeys(gone, "it no longer exists")
    for document in present:
        mentions[document.path] = sorted({*mentions.get(document.path, ()), *document.mentions()})
        try:
            hint = scip_content.disagreement(document, view.source(document.path), index.tool)
        except BadInput as error:
            hint = str(error)
        if hint:
            hints[document.path] = hint
    missing = staleness.lacking(view, root, held, others)
    gaps, hint = staleness.doubts(path, age), ""
    if unseen := held - gone - mentions.keys():
        reason = f"{plural(len(unseen), 'file')} that it holds and that gather does not read were left out"
        gaps.append(Gap(path, reason))
    if hints:
        first = min(hints, key=prominence)
        hint = f"{place(first)} does not match {place(path)}: {hints[first]}."
    elif missing and not differing:
        hint = "Index the files that it lacks, or leave them out with `exclude` under `[gather]`."
    return _CheckedIndex(place(path), staleness.verdict(age, differing | hints.keys(), missing), mentions, gaps, hint)


def _check_kept(view: View, age: ReportAge, data: bytes) -> _CheckedIndex:
    try:
        kept = msgspec.json.decode(data, type=KeptIndex)
        symbols = dict(enumerate(kept.symbols))
        mentions = {
            path: sorted((symbols[number], line, defines) for number, line, defines in found)
            for path, found in kept.documents.items()
            if view.has(path)
        }
    except (ValueError, KeyError, RecursionError, msgspec.DecodeError):
        kept = None
    if not kept or not kept.documents:
        return _CheckedIndex(_OF_DEEP, staleness.broken(f"{quoted(KEPT_INDEX)} is damaged; run `gather --deep` again"))
    now = view.digests()
    differing = {path for path in kept.documents if path not in now or now[path] != kept.digests.get(path)}
    missing = [path for path in scip_typescript.wanted(view) if path not in kept.documents]
    missing = [path for path in missing if staleness.is_expected("", path) or path not in kept.digests]
    return _CheckedIndex(_OF_DEEP, staleness.verdict(age, differing, missing), mentions)


def _facts(indexes: list[_CheckedIndex]) -> Facts[SymbolUse]:
    mentions = {path: found for index in reversed(indexes) for path, found in index.mentions.items()}
    rows = []
    for path in sorted(mentions, key=prominence):
        for (symbol, defines), same in groupby(sorted(mentions[path], key=lambda m: m[::2]), key=lambda m: m[::2]):
            line, *also = (mention[1] for mention in same)
            rows.append(SymbolUse(symbol, path, line, defines, tuple(also)))
    rows.sort(key=lambda row: not row.definition)
    definitions, references = (sum(1 + len(r.also) for r in rows if r.definition is kind) for kind in (True, False))
    freshness = staleness.worst(index.freshness for index in indexes)
    counts = f"{plural(definitions, 'definition')} and {plural(references, 'reference')}"
    state = "is stale, so do not rely on it" if isinstance(freshness, Stale) else "is fresh"
    sentences = [f"The SCIP index {state}: {counts} in {plural(len(mentions), 'file')}."]
    for index in sorted(indexes, key=lambda index: not isinstance(index.freshness, Stale))[:3]:
        sentences += [f"From {index.title}, which is {describe(index.freshness)}.", index.hint]
    gaps = [gap for index in indexes for gap in index.gaps]
    return Facts(rows, sentences, ScipSummary(len(mentions), definitions, references), gaps=gaps, freshness=freshness)


_FILES = Select((*SCIP_INDEXES, f"/{KEPT}"), tuple(PROGRAMMING))
_INPUTS = Inputs(_FILES, probes=(scip_typescript.PROBE,), externals=("ages",), only_with=("ages", "deep"))
PROBE = Probe("scip", "code", _run, SymbolUse, ScipSummary, _INPUTS)

"""The import graph: each import, resolved to a file of the repository or to a package."""

from collections import Counter
from typing import Any

from codegenie.ecosystems.profile import Destination, Resolved, SourceTree
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import Fresh, uncovered
from codegenie.gather.probes.code.import_sites import PER_FILE, Kind, Site
from codegenie.gather.probes.repository import manifests, workspaces
from codegenie.gather.profiles import PROFILES, ecosystem_of
from codegenie.gather.records import Facts, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, joined, place, plural, quoted, tally
from codegenie.repo.paths import role_of
from codegenie.secrets.redact import short
from codegenie.text.textfile import TextFile

_LONGEST = 500  # a data: URL can be a specifier


class Import(Record, frozen=True):
    file: str
    line: int
    specifier: str
    kind: Kind
    to: Destination
    target: str | None = None  # the file
    package: str | None = None
    workspace: str | None = None  # the folder of `package`, if it is one of the repository's own
    built_from: str | None = None  # the likely source, where a workspace's entry is build output that is not there
    undeclared: bool = False  # no manifest asks for `package`


class Graph(Record, frozen=True):
    to: dict[str, int]
    most_imported: dict[str, int]  # how many source files import each


def _load_json(path: str, source: SourceText) -> Any:
    """None of the text becomes a fact, so it need not be masked."""
    from codegenie.text import jsontext

    text = source.unmasked.decode()
    return jsontext.load_with_comments(TextFile("it", text)) if text.strip() else {}


def _source_tree(view: View, ecosystem: str) -> SourceTree:
    return SourceTree(
        view.listing,
        [each for each in view.rows(manifests.PROBE) if each.ecosystem == ecosystem],
        [each for each in view.rows(workspaces.PROBE) if each.ecosystem == ecosystem],
        view.files,
        lambda path: next(view.parsed(_load_json, [path]), {}),
    )


def _resolved(view: View) -> list[Import]:
    resolvers = {name: p.import_resolver(_source_tree(view, name)) for name, p in PROFILES.items() if p.import_resolver}
    known: dict[tuple[object, ...], list[Resolved]] = {}
    links: dict[str | None, str | None] = dict(view.links.items())

    def of_file(path: str, sites: list[Site]) -> list[Import]:
        resolver, rows = resolvers[ecosystem_of(path)], []
        scope = resolver, resolver.scope(path)
        for line, specifier, kind, names in sites:
            required = kind in ("require", "resolve")
            if (found := known.get(key := (scope, specifier, required, names))) is None:
                found = known[key] = resolver.resolve(path, specifier, required, names)
                if found[0].target in links:  # a link's own imports are read under its target's name
                    found[0] = found[0]._replace(target=links[found[0].target] or found[0].target)
            shown = specifier if len(specifier) <= _LONGEST else short(specifier, 60)
            rows += [Import(path, line, shown, kind, *each) for each in found]
        return rows

    return view.rows_by_file(PER_FILE, of_file)


def _run(view: View) -> Facts[Import]:
    rows = _resolved(view)
    own = [row for row in rows if role_of(row.file) == "source"]
    goals = Counter(row.to for row in rows)
    hubs = dict(list(tally(target for _, target in {(r.file, r.target) for r in own} if target).items())[:10])
    lost = [row for row in own if row.to == "unresolved"]
    examples = joined((f"{quoted(row.specifier, 60)} at {place(row.file, row.line)}" for row in lost[:3]), 3, len(lost))
    sentences = [
        f"{plural(len(rows), 'import')}: {goals['file']:,} of files, {goals['package']:,} of packages, "
        f"{goals['builtin']:,} built in and {goals['unresolved']:,} unresolved.",
        f"Imported by the most source files: {counted(dict(list(hubs.items())[:5]))}." if hubs else "",
        f"Unresolved in the source: {examples}." if lost else "",
    ]
    unread = [gap.file for gap in view.gaps if role_of(gap.file) == "source"]
    summary = Graph(dict(sorted(goals.items())), hubs)
    return Facts(rows, sentences, summary, freshness=uncovered(unread) if unread else Fresh())


_INPUTS = Inputs(Select(("*.json",)), listing=True, probes=(manifests.PROBE, workspaces.PROBE))
PROBE = Probe("imports", "code", _run, Import, Graph, _INPUTS, PER_FILE)

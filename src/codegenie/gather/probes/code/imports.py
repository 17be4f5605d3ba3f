"""The import graph: each import, resolved to a file of the repository or to a package."""

from collections import Counter
from functools import cache

from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import Fresh, uncovered
from codegenie.gather.paths import folder_of, language_of, role_of
from codegenie.gather.probes.code.import_sites import PER_FILE, Kind, Site
from codegenie.gather.probes.code.node_resolver import NodeResolver
from codegenie.gather.probes.code.python_resolver import PythonResolver
from codegenie.gather.probes.code.resolving import Goal, Resolved
from codegenie.gather.probes.repository import manifests, workspaces
from codegenie.gather.records import Facts, Record
from codegenie.gather.words import counted, joined, place, plural, quoted, tally
from codegenie.secrets.redact import short

_LONGEST = 500  # a data: URL can be a specifier


class Import(Record, frozen=True):
    file: str
    line: int
    specifier: str
    kind: Kind
    to: Goal
    target: str | None = None  # the file
    package: str | None = None
    workspace: str | None = None  # the folder of `package`, if it is one of the repository's own
    built_from: str | None = None  # the likely source, where a workspace's entry is build output that is not there
    undeclared: bool = False  # no manifest asks for `package`


class Graph(Record, frozen=True):
    to: dict[str, int]
    most_imported: dict[str, int]  # how many source files import each


def _resolved(view: View) -> list[Import]:
    declared = view.rows(manifests.PROBE)
    node = NodeResolver(view, declared, view.rows(workspaces.PROBE))
    python = cache(lambda: PythonResolver(view.listing, declared))
    known: dict[tuple[object, ...], list[Resolved]] = {}
    links: dict[str | None, str | None] = dict(view.links.items())

    def of_file(path: str, sites: list[Site]) -> list[Import]:
        folder, language, settings, rows = folder_of(path), language_of(path), node.configs.of(path), []
        for line, specifier, kind, names in sites:
            required = kind in ("require", "resolve")
            if (found := known.get(key := (folder, specifier, language, required, names, id(settings)))) is None:
                if language == "Python":
                    found = python().resolve(folder, specifier, names)
                else:
                    found = [node.resolve(folder, specifier, language != "JavaScript", required, settings)]
                if found[0].target in links:  # a link's own imports are read under its target's name
                    found[0] = found[0]._replace(target=links[found[0].target] or found[0].target)
                known[key] = found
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

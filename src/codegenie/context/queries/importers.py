"""The files that import a file, a folder or a package."""

from typing import NamedTuple

from codegenie.context.adapters import IMPORTERS, ending_in
from codegenie.context.answers import Answer, Importer
from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.gather.freshness import Freshness, uncovered
from codegenie.gather.paths import PARSED, PROGRAMMING, is_python, language_of
from codegenie.gather.probes.code import imports
from codegenie.gather.probes.code.imports import Import
from codegenie.gather.words import listed, plural


class Subject(NamedTuple):
    """What a target stands for."""

    files: list[str]
    direct: list[Import]
    freshness: Freshness
    notes: list[str]


def _through_parent(graph: Graph, target: str) -> list[str]:
    """Of `from google.cloud import storage`, the graph has only `google.cloud`."""
    parent = target.rpartition(".")[0]
    rows = (row for path, own in graph.out_of.items() if parent and is_python(path) for row in own)
    count = sum(row.specifier == parent and not row.target for row in rows)
    return [f"It may also be reached through {plural(count, 'import')} of {parent}; ask for that."] if count else []


def subject(context: Context, target: str) -> Subject:
    """A file of that name comes first. Otherwise it is a package or a module, and only then a folder."""
    graph, path = context.derived(Graph), context.path_of(target)
    files, direct = [path] if path in context.files else [], []
    starts: tuple[str, ...] = ()
    notes = []
    if not files and path and not target.endswith("/"):
        files = [file for adapter in IMPORTERS for file in adapter.files_named(context, path)]
        direct = [row for adapter in IMPORTERS for row in adapter.imports_of_package(graph, target)]
        starts = tuple(f"{folder}/" for adapter in IMPORTERS for folder in adapter.folders_named(context, path))
        notes += _through_parent(graph, target)
    direct += [row for file in files for row in graph.into.get(file, ())]
    below = (
        [file for file in context.paths if file.startswith(starts) and language_of(file) in PARSED] if starts else []
    )
    if not (files or below) and all(row.target for row in direct):
        below = [file for file in context.paths if not path or file.startswith(f"{path}/")]
    own, files = set(below), list(dict.fromkeys(files + below))
    direct += [row for file in below for row in graph.into.get(file, ()) if row.file not in own]
    if not (files or direct):
        similar = listed(ending_in(context, path.rpartition("/")[2]), 3).replace("`", "")
        notes.append(f"No file or folder that is gathered is called {target}, and no import leads to it.")
        notes += [f"Paths are from the repository's root; try {similar}."] if similar else []
    notes += context.left_out(imports.PROBE)
    unparsed = [file for file in files if (language := language_of(file)) in PROGRAMMING and language not in PARSED]
    freshness = uncovered(unparsed) if unparsed else context.freshness(imports.PROBE)
    order = {file: number for number, file in enumerate(graph.out_of)}
    return Subject(
        files, sorted(set(direct), key=lambda row: (order[row.file], row.line, row.target or "")), freshness, notes
    )


def ask(context: Context, target: str, transitive: bool = False) -> Answer[Importer]:
    about = subject(context, target)
    found = context.derived(Graph).upwards(about.direct) if transitive else ((row, 1) for row in about.direct)
    results = [
        Importer(row.file, row.line, row.target or row.built_from or row.package or row.specifier, row.kind, depth)
        for row, depth in found
    ]
    return Answer(list(dict.fromkeys(results)), about.freshness, "import graph", about.notes)

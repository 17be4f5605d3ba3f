"""The files that import a file, a folder or a package."""

from typing import NamedTuple

from codegenie.context.adapters import IMPORTERS
from codegenie.context.answers import Answer, Importer
from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.gather.freshness import Freshness, uncovered
from codegenie.gather.paths import PARSED, PROGRAMMING, language_of
from codegenie.gather.probes.code import imports
from codegenie.gather.probes.code.imports import Import


class Subject(NamedTuple):
    """What a target stands for."""

    files: list[str]
    direct: list[Import]
    freshness: Freshness
    notes: list[str]


def subject(context: Context, target: str) -> Subject:
    """A file of that name comes first. Otherwise it is a package or a module, and only then a folder."""
    graph, path = context.derived(Graph), context.path_of(target)
    files, direct = [path] if path in context.files else [], []
    if not files and not target.endswith("/"):
        files = [file for adapter in IMPORTERS for file in adapter.files_named(context, path)]
        direct = [row for adapter in IMPORTERS for row in adapter.imports_of_package(graph, target)]
    if not files and not direct:
        files = [file for file in context.paths if file.startswith(f"{path}/")]
    own = set(files)
    direct += [row for file in files for row in graph.into.get(file, ()) if row.file not in own or len(own) == 1]
    notes = [] if files or direct else [f"No file or folder is called {target}, and no import names it."]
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

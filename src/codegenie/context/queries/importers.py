"""The files that import a file, a folder or a package."""

from pathlib import PurePosixPath
from typing import NamedTuple

from codegenie.context import unparsed
from codegenie.context.answers import Answer, Importer, with_doubts
from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.gather.freshness import Freshness, uncovered
from codegenie.gather.probes.code import dynamic, imports
from codegenie.gather.probes.code.imports import Import
from codegenie.gather.probes.repository import dependencies, manifests, workspaces
from codegenie.gather.profiles import ECOSYSTEM_OF_UNPARSED, PROFILES, ecosystem_of
from codegenie.gather.words import listed, plural
from codegenie.repo.paths import PARSED, PROGRAMMING, language_of, role_of


class ResolvedTarget(NamedTuple):
    """The files that a query's target stands for, and the imports that lead straight to it."""

    files: list[str]
    direct: list[Import]
    freshness: Freshness
    notes: list[str]
    doubts: list[str]  # why `direct` may lack some


def _through_parent(graph: Graph, target: str) -> list[str]:
    """A doubt if a module may be imported from its parent: of `from a.b import c`, the graph has only `a.b`."""
    parent = target.rpartition(".")[0]
    rows = (row for path, own in graph.out_of.items() if parent and language_of(path) == "Python" for row in own)
    count = sum(row.specifier == parent and not row.target for row in rows)
    return [f"it may also be reached through {plural(count, 'import')} of {parent}; ask for that"] if count else []


def _is_a_dependency(context: Context, target: str) -> bool:
    names = {profile.names.package_name(target) for profile in PROFILES.values()}
    declared = (each.name for manifest in context.rows(manifests.PROBE) for each in manifest.requires)
    locked = (row.name for name in names for row in context.rows_with(dependencies.PROBE, f'"{name}"'))
    return not names.isdisjoint([*declared, *locked])


def _name_of(file: str) -> str:
    """A file's name as it would stand at the end of an import."""
    path = PurePosixPath(file)
    return path.parent.name if path.stem in ("index", "__init__") else path.stem


def _unfollowed(context: Context, files: list[str], direct: list[Import]) -> list[str]:
    """Doubts about imports that the graph does not follow, and that may lead to the target."""
    names, doubts = set(map(_name_of, files)), []
    rows = (row for own in context.derived(Graph).out_of.values() for row in own)
    # An alias of a bundler, such as `@/cart` or `components/cart`, looks like a missing file or an undeclared package.
    aliases = [
        row
        for row in rows
        if (row.to == "unresolved" or (row.undeclared and "/" in row.specifier))
        and not row.specifier.startswith(".")
        and _name_of(row.specifier) in names
    ]
    if aliases:
        first = aliases[0]
        doubts.append(
            f"the import of {first.specifier} at {first.file}:{first.line} is not resolved, and may lead to it"
        )
    computed = [] if direct else context.rows_with(dynamic.PROBE, "computed-import")
    ecosystems = {ecosystem_of(file) for file in files if language_of(file) in PARSED} or set(PROFILES)
    if row := next((r for r in computed if role_of(r.file) == "source" and ecosystem_of(r.file) in ecosystems), None):
        doubts.append(f"{row.file}:{row.line} imports a computed name, which may be this")
    return doubts


def _unparsed(context: Context, target: str, files: list[str]) -> list[str]:
    """The target's files that no grammar reads, or else the notebooks, pages and the like that name the target."""
    if own := [file for file in files if language_of(file) in PROGRAMMING and language_of(file) not in PARSED]:
        return own
    word = _name_of(files[0]) if len(files) == 1 else PurePosixPath(target).name
    found = (
        unparsed.files_naming(context, word, lambda path: language_of(path) in ECOSYSTEM_OF_UNPARSED) if word else []
    )
    if len(files) == 1:
        found += unparsed.files_naming(context, PurePosixPath(files[0]).name, lambda path: language_of(path) == "HTML")
    return found


def resolve_target(context: Context, target: str) -> ResolvedTarget:
    """Takes the target as a file if there is one, then as a package or a module, and only then as a folder."""
    graph, path = context.derived(Graph), context.path_of(target)
    files, direct = [path] if path in context.files else [], []
    folders, doubts = [], []
    if not files and path and not target.endswith("/"):
        folders = [row.folder for row in context.rows(workspaces.PROBE) if row.name == path and row.folder != "."]
        for ecosystem, profile in PROFILES.items():
            files += profile.names.files_named(context.index, path)
            folders += profile.names.folders_named(context.index, path)
            matches = profile.names.imports_package(target)
            rows = (row for file, own in graph.out_of.items() if ecosystem_of(file) == ecosystem for row in own)
            direct += [row for row in rows if matches(row.specifier, row.package)]
        doubts += _through_parent(graph, target)
    direct += [row for file in files for row in graph.into.get(file, ())]
    below = []
    if starts := tuple(f"{folder}/" for folder in folders):
        below = [file for file in context.paths if file.startswith(starts) and language_of(file) in PARSED]
    if not (files or below) and all(row.target for row in direct):
        below = [file for file in context.paths if not path or file.startswith(f"{path}/")]
    own, files = set(below), list(dict.fromkeys(files + below))
    direct += [row for file in below for row in graph.into.get(file, ()) if row.file not in own]
    if not (files or direct or _is_a_dependency(context, target)):
        doubt = f"no file, folder or dependency is called {target}, and no import that was read leads to it"
        if similar := listed(context.index.ending_in(path.rpartition("/")[2]), 3).replace("`", ""):
            doubt += f"; paths are from the repository's root, so try {similar}"
        doubts.append(doubt)
    doubts += _unfollowed(context, files, direct)
    unread = _unparsed(context, target, files)
    freshness = uncovered(unread) if unread else context.freshness_with_tests(imports.PROBE)
    order = {file: number for number, file in enumerate(graph.out_of)}
    direct = sorted(set(direct), key=lambda row: (order[row.file], row.line, row.target or ""))
    return ResolvedTarget(files, direct, freshness, context.left_out(imports.PROBE), doubts)


def ask(context: Context, target: str, transitive: bool = False) -> Answer[Importer]:
    resolved = resolve_target(context, target)
    found = context.derived(Graph).upwards(resolved.direct) if transitive else ((row, 1) for row in resolved.direct)
    results = [
        Importer(row.file, row.line, row.target or row.built_from or row.package or row.specifier, row.kind, depth)
        for row, depth in found
    ]
    return with_doubts(
        Answer(list(dict.fromkeys(results)), resolved.freshness, "import graph", resolved.notes), resolved.doubts
    )

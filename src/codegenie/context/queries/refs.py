"""Where a symbol is defined and used."""

import re
from collections.abc import Iterator

from codegenie.context import unparsed
from codegenie.context.answers import Answer, Reference
from codegenie.context.facts import Context
from codegenie.context.graph import Graph
from codegenie.errors import BadInput
from codegenie.gather.freshness import Fresh, Freshness, describe, uncovered
from codegenie.gather.probes.code import definitions, names, scip
from codegenie.gather.probes.code.names import DEFAULT, Names
from codegenie.gather.profiles import PROFILES
from codegenie.gather.words import listed
from codegenie.repo.paths import prominence


def ask(context: Context, target: str) -> Answer[Reference]:
    """`target` is `name` or `Class.method`, and may start with `FILE:` to say which is meant."""
    file, _, symbol = target.rpartition(":")
    file, parts = file and context.path_of(file.rstrip(":")), re.split(r"[.#]+", symbol.removesuffix("()").strip(".#"))
    if not all(re.fullmatch(r"[\w$]+", part) for part in parts):
        raise BadInput(f"{target} is not a symbol; write NAME, Class.method or FILE:NAME")
    if file and file not in context.files:
        raise BadInput(f"{file} is not a file of the repository; give a path from its root")
    results, notes = _by_name(context, file, parts), []
    if (overview := context.overview(scip.PROBE)).status == "ok" and isinstance(overview.freshness, Fresh):
        if indexed := _by_scip(context, file, parts):
            held = context.derived(_indexed_files)
            freshness = _coverage(context, parts[-1], results, held)
            if not (outside := _one_a_line([each for each in results if each.file not in held])):
                return Answer(_ordered(indexed), freshness, "scip")
            notes = [f"{len(outside)} of these are in files that the SCIP index does not hold, and match by name only."]
            return Answer(_ordered(indexed + outside), freshness, "scip and tree-sitter", notes)
        notes.append("The SCIP index has no such symbol.")
    elif overview.status != "skipped":
        notes.append(f"The SCIP index was not used: it is {describe(context.freshness(scip.PROBE))}.")
    notes.append(
        f"Every use of the name {parts[-1]} is listed, whichever symbol it means."
        if results
        else f"No JavaScript, TypeScript or Python file uses the name {parts[-1]}."
    )
    if other_names := sorted({each.symbol for each in results} - {parts[-1], DEFAULT}):
        notes.append(f"So are the uses of its aliases: {listed(other_names, 5)}.".replace("`", ""))
    if results and (file or len(parts) > 1) and not any(each.definition for each in results):
        notes.append(f"No definition of {target} was found.")
    notes += context.left_out(names.PROBE)
    return Answer(_ordered(_one_a_line(results)), _coverage(context, parts[-1], results, set()), "tree-sitter", notes)


def _one_a_line(found: list[Reference]) -> list[Reference]:
    """The first reference of each line. An import has both a name and its alias on one."""
    return list({(each.file, each.line): each for each in reversed(found)}.values())


def _coverage(context: Context, name: str, found: list[Reference], indexed: set[str]) -> Freshness:
    """Stale if the name stands in code that neither a grammar nor the SCIP index reads, or an alias in a template."""
    files = unparsed.files_naming(context, name, lambda path: path not in indexed)
    for alias in sorted({each.symbol for each in found} - {name, DEFAULT}):
        users = {each.file for each in found if each.symbol == alias} - indexed - set(files)
        files += unparsed.files_naming(context, alias, users.__contains__)
    if files:
        return uncovered(files)
    is_indexed = all(gap.file in indexed for gap in context.overview(names.PROBE).gaps)
    if indexed and is_indexed and not context.gathering.snapshot.gaps:
        return Fresh()
    return context.freshness_with_tests(names.PROBE)


def _ordered(found: list[Reference]) -> list[Reference]:
    by_place = {(each.file, each.line, each.symbol): each for each in sorted(found, key=lambda each: each.definition)}
    return sorted(
        by_place.values(), key=lambda each: (not each.definition, prominence(each.file), each.line, each.symbol)
    )


def _indexed_files(context: Context) -> set[str]:
    return {row.file for row in context.rows(scip.PROBE)}


def _by_scip(context: Context, file: str, parts: list[str]) -> list[Reference]:
    # SCIP ends a type with `#`, a term with `.`, a method with `().` and a namespace with `/`.
    spellings = {tuple(map(profile.names.scip_name, parts)) for profile in PROFILES.values()}
    endings = (r"(?:[#./]|\(\)\.)".join(f"`?{re.escape(name)}`?" for name in spelling) for spelling in spellings)
    matches = re.compile(rf"(?<=[ /#.])(?:{'|'.join(endings)})(?:[#.:]|\([^()]*\)\.)$").search
    rows = context.rows_with(scip.PROBE, parts[-1])
    meant = {row.symbol for row in rows if matches(row.symbol) and (not file or (row.definition and row.file == file))}
    # scip-typescript gives `new Money()` to the constructor alone.
    meant |= {f"{symbol}`<constructor>`()." for symbol in meant}
    return [
        Reference(r.file, line, r.definition, r.symbol) for r in rows if r.symbol in meant for line in (r.line, *r.also)
    ]


def _by_name(context: Context, file: str, parts: list[str]) -> list[Reference]:
    name, wanted = parts[-1], "." + ".".join(parts)
    defined = [row for row in context.rows_with(definitions.PROBE, f'{name}"') if f".{row.name}".endswith(wanted)]
    rows = [row for row in context.rows_with(names.PROBE, f'"{name}":[') if name in row.lines]
    if file:  # only what imports the file can use its symbol
        graph = context.derived(Graph)
        reached = {file, *(row.file for row, _ in graph.upwards(graph.into.get(file, ())))}
        rows, defined = [row for row in rows if row.file in reached], [row for row in defined if row.file == file]
    lines = {row.file: row.lines[name] for row in rows}
    # A definition starts at its decorators or modifiers, and its name may be on a later line.
    starts = {(row.file, min((n for n in lines.get(row.file, ()) if n >= row.line), default=0)) for row in defined}
    uses = [Reference(path, line, (path, line) in starts, name) for path, found in lines.items() for line in found]
    return uses + sorted(set(_under_aliases(context, name, rows)), key=lambda each: each.symbol)


def _rows_by_file(context: Context) -> dict[str, Names]:
    return {row.file: row for row in context.rows(names.PROBE)}


def _under_aliases(context: Context, name: str, rows: list[Names]) -> Iterator[Reference]:
    """The uses under each name that an import or an export gives to `name`, or to one of those."""
    pending = [(row, alias) for row in rows for alias in row.aliases if alias.old == name and alias.new != name]
    seen = set()
    while pending:
        row, alias = pending.pop()
        if (row.file, alias) in seen:
            continue
        seen.add((row.file, alias))
        graph, by_file = context.derived(Graph), context.derived(_rows_by_file)
        imports = graph.into.get(row.file, []) if alias.exported else []
        if alias.new == DEFAULT:  # each importer chooses its own name for it
            for each in (each for each in imports if each.file in by_file):
                user = by_file[each.file]
                taken = [one for one in user.aliases if (one.old, one.line) == (DEFAULT, each.line)]
                pending += [(user, one) for one in taken]
                # As in `require('./a')()` or `all.default`.
                unnamed = [each.line] if not taken and each.kind in ("require", "dynamic") else []
                for line in (*unnamed, *user.lines.get(DEFAULT, ())):
                    yield Reference(each.file, line, False, DEFAULT)
            continue
        for path in {row.file, *(each.file for each, _ in graph.upwards(imports))} & by_file.keys():
            user = by_file[path]
            yield from (Reference(path, line, False, alias.new) for line in user.lines.get(alias.new, ()))
            pending += [(user, one) for one in user.aliases if one.old == alias.new]

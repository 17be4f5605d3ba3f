"""The import graph: each import, resolved to a file of the repository or to a package."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from codegenie.ecosystems.profile import Destination, Resolved, SourceTree
from codegenie.gather.contract import Inputs, Probe, Select, View
from codegenie.gather.freshness import uncovered
from codegenie.gather.probes.code import syntax
from codegenie.gather.probes.code.syntax import Node, argument, calls, line, literal, text, words
from codegenie.gather.probes.repository import manifests, workspaces
from codegenie.gather.profiles import PROFILES, ecosystem_of
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import counted, joined, place, plural, quoted, tally
from codegenie.secrets.redact import short
from codegenie.text.textfile import TextFile

_LONGEST = 500  # a data: URL can be a specifier
Kind = Literal["static", "type", "dynamic", "require", "resolve"]
Site = tuple[int, str, Kind, tuple[str, ...]]
"""A line, a specifier, how it is imported, and the names that Python takes from it, which may be modules."""

_IN_TYPES = ("type_query", "type_annotation", "type_arguments", "type_alias_declaration", "generic_type", "union_type")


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


def _javascript(source: SourceText) -> Iterator[Site]:
    data, typed = source.data, source.language != "JavaScript"
    for word in words(source, "from", r"\s*['\"]"):
        statement = word.parent
        if statement and (specifier := literal(word.next_named_sibling)):
            is_type = typed and data[statement.start_byte + 6 :][:7].lstrip().startswith((b"type ", b"type{"))
            yield line(statement if statement.type != "ERROR" else word), specifier, "type" if is_type else "static", ()
    for word in words(source, "import", r"\s*['\"]"):
        if specifier := literal(word.next_named_sibling):
            yield line(word), specifier, "static", ()
    for word in words(source, "import", r"\s*\("):
        call = word.parent if word.type == "import" and word.is_named else word.parent and word.parent.parent
        if call and (specifier := literal(argument(call))):
            yield line(call), specifier, "type" if typed and _is_in_type(call) else "dynamic", ()
    for word in words(source, "require", r"\s*\(|\.resolve\("):
        if word.type == "property_identifier" or not (call := word.parent):
            continue
        if call.type == "import_require_clause":
            yield line(word), literal(call.child_by_field_name("source")) or "", "require", ()
        elif call.type == "call_expression" and (specifier := literal(argument(call))):
            yield line(word), specifier, "require", ()
        elif call.type == "member_expression" and call.parent and (specifier := literal(argument(call.parent))):
            yield line(word), specifier, "resolve", ()


def _is_in_type(call: Node) -> bool:
    outer = call.parent
    while outer and outer.type == "member_expression":
        outer = outer.parent
    return bool(outer and outer.type in _IN_TYPES)


def _python(source: SourceText) -> Iterator[Site]:
    has_typing_only = b"TYPE_CHECKING" in source.data
    for word in words(source, "import"):
        if not (statement := word.parent):
            continue
        kind: Kind = "type" if has_typing_only and _is_typing_only(statement) else "static"
        names = tuple(
            _dotted(name.child_by_field_name("name") or name) for name in statement.children_by_field_name("name")
        )
        if statement.type == "import_statement":
            yield from ((line(statement), name, kind, ()) for name in names)
        elif statement.type == "future_import_statement":
            yield line(statement), "__future__", kind, ()
        elif statement.type == "import_from_statement":
            yield line(statement), _dotted(statement.child_by_field_name("module_name")), kind, names
    for function in ("import_module", "__import__"):
        for call, _ in calls(source, function):
            if name := literal(argument(call)):
                yield line(call), name, "dynamic", ()


def _dotted(node: "Node | None") -> str:
    return "".join(text(node).replace("\\", "").split())


def _is_typing_only(node: Node) -> bool:
    while (parent := node.parent) is not None:
        is_first_branch = parent.type == "if_statement" and node.type == "block"
        if is_first_branch and text(parent.child_by_field_name("condition")).rpartition(".")[2] == "TYPE_CHECKING":
            return True
        node = parent
    return False


_PER_FILE = syntax.per_file(list[Site], _javascript, _python)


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
        for number, specifier, kind, names in sites:
            required = kind in ("require", "resolve")
            if (found := known.get(key := (scope, specifier, required, names))) is None:
                found = known[key] = resolver.resolve(path, specifier, required, names)
                if found[0].target in links:  # a link's own imports are read under its target's name
                    found[0] = found[0]._replace(target=links[found[0].target] or found[0].target)
            shown = specifier if len(specifier) <= _LONGEST else short(specifier, 60)
            rows += [Import(path, number, shown, kind, *each) for each in found]
        return rows

    return view.rows_by_file(_PER_FILE, of_file)


def _run(view: View) -> Facts[Import]:
    rows = _resolved(view)
    own = in_source(rows)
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
    summary = Graph(dict(sorted(goals.items())), hubs)
    return Facts(rows, sentences, summary, freshness=uncovered([gap.file for gap in in_source(view.gaps)]))


_INPUTS = Inputs(Select(("*.json",)), listing=True, probes=(manifests.PROBE, workspaces.PROBE))
PROBE = Probe("imports", "code", _run, Import, Graph, _INPUTS, _PER_FILE)

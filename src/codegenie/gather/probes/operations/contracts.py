"""The APIs that the repository describes: OpenAPI, AsyncAPI, Protocol Buffers services and GraphQL schemas."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec.structs import replace

from codegenie.errors import BadInput
from codegenie.gather.contract import PerFile, Probe, Select, View
from codegenie.gather.probes.repository import orchestration
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, listed, place, plural, quoted, tally
from codegenie.repo.paths import role_of
from codegenie.text import nested

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_MARKS: dict[str, Literal["OpenAPI", "AsyncAPI"]] = {"openapi": "OpenAPI", "swagger": "OpenAPI", "asyncapi": "AsyncAPI"}
_PROTO_TOKEN = r"""(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|([\w.]+|[{}();])"""
_GRAPHQL_TOKEN = r'''(?s)#[^\n]*|""".*?(?:(?<!\\)"""|\Z)|"(?:[^"\\\n]|\\.)*+"?|(@?\w+|[{}():])'''
_DEFINITIONS = ("type", "schema", "input", "interface", "enum", "union", "scalar", "directive")
_BRACES = {"{": 1, "}": -1}  # how each changes the depth
_BRACKETS = _BRACES | {"(": 1, ")": -1}
_ROOTS = ("query", "mutation", "subscription")


class ApiOperation(Record, frozen=True):
    action: str  # a method, `rpc`, `query`, `send` and so on
    name: str
    line: int
    id: str | None = None
    signature: str | None = None


class ApiContract(Record, frozen=True):
    file: str
    line: int
    format: Literal["OpenAPI", "AsyncAPI", "Protocol Buffers", "GraphQL"]
    name: str | None = None
    version: str | None = None
    format_version: str | None = None
    operations: tuple[ApiOperation, ...] = ()


def _operations(document: Any, line: Callable[..., int]) -> Iterator[ApiOperation]:
    for group in ("paths", "webhooks", "channels"):
        for name, item in nested.table(document, group).items():
            if name.startswith("x-"):
                continue
            for key, body in nested.table(item).items():
                if key in (*_METHODS, "publish", "subscribe"):
                    action = key.upper() if key in _METHODS else key
                    yield ApiOperation(action, name, line(group, name, key), nested.text(body, "operationId") or None)
                elif key == "$ref":
                    yield ApiOperation(key, name, line(group, name, key), signature=nested.text(body))
    for name, body in nested.table(document, "operations").items():
        channel = nested.text(body, "channel", "$ref").rpartition("/")[2].replace("~1", "/")
        address = nested.text(document, "channels", channel, "address") or channel or name
        yield ApiOperation(nested.text(body, "action") or "$ref", address, line("operations", name), name)


def _described(document: Any, line: Callable[..., int]) -> Iterator[ApiContract]:
    for mark in filter(_MARKS.__contains__, nested.table(document)):
        if re.match(r"\d", version := str(nested.at(document, mark))) and nested.table(document, "info"):
            title, own = (nested.text(document, "info", key) or None for key in ("title", "version"))
            operations = tuple(_operations(document, line))
            yield ApiContract("", line(mark), _MARKS[mark], title, own, version, operations)


def _yaml(source: SourceText) -> Iterator[ApiContract]:
    for document in orchestration.documents(source):
        yield from _described(document, lambda *keys: nested.line(keys[-1]))


def _json(source: SourceText) -> Iterator[ApiContract]:
    from codegenie.text import jsontext

    document = jsontext.load(source.file)
    lines = {keys: line for keys, line in jsontext.key_lines(source.text) if len(keys) <= 3}
    return _described(document, lambda *keys: lines.get(keys, 1))


def _tokens(pattern: str, text: str) -> tuple[list[str], list[int]]:
    """Words and brackets outside comments and strings, and the line of each."""
    words, lines, at, line = [], [], 0, 1
    for token in re.finditer(pattern, text):
        if token[1]:
            at, line = token.start(), line + text.count("\n", at, token.start())
            words.append(token[1])
            lines.append(line)
    if words.count("{") != words.count("}"):
        raise BadInput("its braces do not pair up; repair or restore it")
    return words, lines


def _proto(source: SourceText) -> Iterator[ApiContract]:
    words, lines = _tokens(_PROTO_TOKEN, source.text)
    package, depth, service, operations = "", 0, None, []
    for at, word in enumerate(words):
        depth += _BRACES.get(word, 0)
        if depth == 0 and word == "package":
            package = "".join(words[at + 1 : at + 2]) + "."
        elif depth == 0 and word == "service" and words[at + 2 : at + 3] == ["{"]:
            service = ApiContract("", lines[at], "Protocol Buffers", package + words[at + 1])
        elif service and depth == 1 and word == "rpc":
            if rpc := re.match(r"(\w+) \( ([^()]+) \) returns \( ([^()]+) \)", " ".join(words[at + 1 : at + 12])):
                operations.append(ApiOperation("rpc", rpc[1], lines[at], signature=f"({rpc[2]}) returns ({rpc[3]})"))
        elif service and depth == 0 and word == "}":
            yield replace(service, operations=tuple(operations))
            service, operations = None, []


def _graphql(source: SourceText) -> Iterator[ApiContract]:
    """The schema in a file. A file that holds only queries and fragments is a client's, and no contract."""
    words, lines = _tokens(_GRAPHQL_TOKEN, source.text)
    fields: list[tuple[str, str, int]] = []
    roots, owner, first, depth = {}, "", 0, 0
    for at, (before, word, after) in enumerate(zip(["", *words], words, [*words[1:], ""], strict=False)):
        depth += _BRACKETS.get(word, 0)
        if depth == 0 and word in _DEFINITIONS and before not in (*_DEFINITIONS, *_ROOTS, "fragment", "on"):
            owner, first = after if word == "type" else word, first or lines[at]
        elif depth == 0 and word == "}":
            owner = ""
        elif depth == 1 and owner == "schema" and word == ":":
            roots[after] = before
        elif depth == 1 and after in (":", "(") and word.isidentifier():
            fields.append((owner, word, lines[at]))
    roots = roots or {name.capitalize(): name for name in _ROOTS}
    if first:
        operations = (ApiOperation(roots[owner], name, line) for owner, name, line in fields if owner in roots)
        yield ApiContract("", first, "GraphQL", operations=tuple(operations))


def _read(source: SourceText) -> list[ApiContract]:
    data = source.unmasked
    if source.language == "GraphQL":
        return list(_graphql(source))
    if source.language == "Protocol Buffers":
        return list(_proto(source)) if b"service" in data else []
    if not any(mark.encode() in data for mark in _MARKS) or b"info" not in data:
        return []
    if source.language == "JSON":
        is_marked = data.lstrip()[:1] != b"[" and re.search(rb'"(?:openapi|swagger|asyncapi)"\s*:\s*"?\d', data)
        return list(_json(source)) if is_marked else []
    return list(_yaml(source)) if re.search(rb"""(?m)^[{"' ]{0,4}(?:openapi|swagger|asyncapi)["']? *:""", data) else []


_PER_FILE = PerFile(
    Select(languages=("YAML", "JSON", "Protocol Buffers", "GraphQL")), list[ApiContract], lambda view: _read
)


def _describe(row: ApiContract) -> str:
    names = listed(
        (f"{each.action} {each.name}" if row.format != "Protocol Buffers" else each.name for each in row.operations), 3
    )
    title = f" {quoted(row.name)}" if row.name else ""
    return f"{place(row.file, row.line)}: {row.format}{title}, with {names or 'no operations'}."


def _run(view: View) -> Facts[ApiContract]:
    rows = [replace(row, file=path) for path, found in view.readings(_PER_FILE).items() for row in found]
    rows.sort(key=lambda row: (role_of(row.file) != "source", not row.operations))
    if not rows:
        return Facts(rows, ["No OpenAPI, AsyncAPI, Protocol Buffers or GraphQL contract."])
    own = in_source(rows)
    formats = joined(f"{count:,} {name}" for name, count in tally(row.format for row in rows).items())
    operations = plural(sum(len(row.operations) for row in rows), "operation")
    rest = f"; {len(rows) - len(own):,} in tests, examples and vendored code" if len(own) < len(rows) else ""
    headline = f"{plural(len(rows), 'API contract')} ({formats}) with {operations}{rest}."
    return Facts(rows, [headline, *map(_describe, own[:5])])


PROBE = Probe("contracts", "operations", _run, ApiContract, per_file=_PER_FILE)

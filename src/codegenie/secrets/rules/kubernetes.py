"""Finds every value of a Kubernetes Secret, whatever its key.

It reads the text and uses no YAML parser, since such manifests also stand in Helm templates, scripts and manuals.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from codegenie.secrets.rules import SecretSpan, TextKind, values
from codegenie.secrets.rules.keys import yaml_scalar

SIGN = r"kind[\"']?\s*:\s*(?:!!str )?[\"']?secret|kubernetes_secret|secretgenerator|--from-literal"
RULE = "kubernetes-secret"

Span = tuple[int, int]

_FIELDS = ("data", "stringData", "binaryData")
_ENTRY = re.compile(r"""([ \t]*(?:- +)*)(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'#{][^\s:]*))[ \t]*:(?:[ \t]+|$)""", re.M)
_IS_SECRET = re.compile(r"""(?:!!str )?["']?Secret["']?[ \t]*(?:#.*)?$""", re.M)
_NO_ENTRY = re.compile(r"[ \t]*(?:#|\{\{|\{%|$)")
_BORDER = re.compile(r"[ \t]*(?:---|\.\.\.|```|~~~)")
_FLOW_TOKEN = re.compile(
    r"""\{\{.*?\}\}|(?P<open>[{\[])|(?P<close>[}\]])"""
    r"""|(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?<![\w./-])(?P<plain>[\w./-]++)(?=\s*:\s))\s*:\s*"""
    r"""|"(?:[^"\\\n]|\\.)*+"|(?<!\w)'[^'\n]*'"""
)
_LITERAL = re.compile(r"""--from-literal[= ](?:(["'])[\w.-]+=(.*?)\1|[\w.-]+=(?:"(.*?)"|'(.*?)'|([^\s"'`]+)))""")
_ESCAPED_ENTRY = re.compile(r'\\"[\w.-]+\\":\\"((?:[^\\]|\\\\(?:\\.|[^\\]))*+)\\",?')
_ESCAPED_DATA = re.compile(rf'\\"(?:data|stringData)\\":\{{((?:{_ESCAPED_ENTRY.pattern})*+)')
_TERRAFORM_DATA = re.compile(
    r'resource "kubernetes_secret\w*".*(?:\n(?:[ \t].*)?)*?\n[ \t]+data *= *\{((?:.*\n)*?.*?)\}$', re.M
)
_TERRAFORM_ENTRY = re.compile(r'= *"((?:[^"\\\n]|\\.)*)"')
_GENERATOR = re.compile(r"^secretGenerator:.*(?:\n(?:[ \t#-].*)?)*", re.M)
_GENERATED = re.compile(r"""^[ \t]*- +(["']?)[\w.-]+=(.+?)\1[ \t]*$""", re.M)


def in_text(text: str, kind: TextKind) -> Iterator[SecretSpan]:
    spans = [*_in_blocks(text), *_in_flow(text, 0, kind, False), *_in_commands(text), *_in_texts(text)]
    for start, end in sorted(set(spans)):
        value = text[start:end]
        # A template's expression holds no secret, unless that is written into it: `{{ "abc" | b64enc }}`.
        if literal := re.fullmatch(r'\{\{-? *(?:b64enc +)?"([^"]+)".*\}\}', value):
            yield SecretSpan(RULE, start + literal.start(1), start + literal.end(1))
        elif value.strip() and not ("\n" not in value and values.is_reference(value) and value[0] in "${<%E"):
            yield SecretSpan(RULE, start, end)


def _in_blocks(text: str) -> Iterator[Span]:
    """The values of Secrets in block-style YAML. A table is the lines of one column, up to one further left."""
    tables: list[tuple[int, dict[str, int]]] = []  # each with its column, and where the value of each key starts
    closed: list[dict[str, int]] = []
    position = 0
    for line in text.split("\n"):
        entry = _ENTRY.match(line)
        if _BORDER.match(line) and not line.strip().startswith("-----"):
            column, is_item = len(line) - len(line.lstrip()), True
        elif entry:
            column, is_item = entry.end(1), "-" in entry[1]
        else:
            position += len(line) + 1
            continue
        while tables and (tables[-1][0] > column or (tables[-1][0] == column and is_item)):
            closed.append(tables.pop()[1])
        if entry:
            if not tables or tables[-1][0] < column:
                tables.append((column, {}))
            key = entry[2] or entry[3] or entry[4]
            if key in tables[-1][1]:  # two manifests follow each other, as in a script or a template's branches
                closed.append(dict(tables[-1][1]))
            tables[-1][1][key] = position + entry.end()
        position += len(line) + 1
    for table in [*closed, *(table for _, table in tables)]:
        if "kind" in table and _IS_SECRET.match(text, table["kind"]):
            for name in _FIELDS:
                if name in table:
                    yield from _values_of(text, table[name])


def _values_of(text: str, start: int, follow: bool = True) -> Iterator[Span]:
    """The values of the table that starts here, after its key. With `follow`, also by way of an alias."""
    if follow and (anchored := _anchored(text, start)) is not None:
        yield from _values_of(text, anchored, False)
    elif flow := re.compile(r"(?:&[\w-]+)?\s*(?=\{(?![{%]))").match(text, start):
        yield from _in_flow(text, flow.end(), "settings", True)
    else:
        for key, position in _entries_below(text, start):
            if key == "<<" and follow:
                yield from _values_of(text, position)
            elif text.startswith("{{", position):
                yield position, _line_end(text, position)
            elif span := yaml_scalar(text, _anchored(text, position) or position, False):
                yield span


def _entries_below(text: str, start: int) -> Iterator[tuple[str, int]]:
    own = _ENTRY.match(text, text.rfind("\n", 0, start) + 1)
    outer, inner, position = len(own[1]) if own else 0, None, _line_end(text, start) + 1
    while position < len(text):
        line = text[position : _line_end(text, position)]
        if not _NO_ENTRY.match(line):
            depth = len(line) - len(line.lstrip())
            if depth <= outer:
                return
            inner = depth if inner is None else inner
            if depth == inner and (entry := _ENTRY.match(line)):
                yield entry[2] or entry[3] or entry[4], position + entry.end()
        position += len(line) + 1


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _anchored(text: str, position: int) -> int | None:
    """Where the value is written that an alias at this position stands for."""
    alias = re.compile(r"\*([\w-]+)").match(text, position)
    anchor = re.search(rf"&{alias[1]}(?![\w-])", text) if alias else None
    return anchor.start() if anchor else None


@dataclass
class _Table:
    key: str  # its own, in the table round it
    is_secret: bool = False
    own: list[Span] = field(default_factory=list)
    data: list[Span] = field(default_factory=list)


def _in_flow(text: str, start: int, kind: TextKind, is_data: bool) -> Iterator[Span]:
    """The values of Secrets in JSON, flow-style YAML or code. With `is_data`, `start` is at a Secret's data."""
    tables: list[_Table] = []
    key, position = "", start
    while token := _FLOW_TOKEN.search(text, position):
        position = token.end()
        if token["open"]:
            tables.append(_Table(key))
        elif token["close"] and tables:
            table = tables.pop()
            if is_data and not tables:
                yield from table.own
                return
            if table.is_secret:
                yield from table.data
            if tables and table.key in _FIELDS:
                tables[-1].data += table.own
        key = token["double"] or token["single"] or token["plain"] or ""
        if key and tables and (kind != "code" or text.startswith(("'", '"'), position)):
            value = _anchored(text, position)
            if span := yaml_scalar(text, position if value is None else value, True):
                tables[-1].own.append(span)
                tables[-1].is_secret |= key == "kind" and text[span[0] : span[1]] == "Secret"
    for table in tables:  # the file is cut short
        if table.is_secret or is_data:
            yield from table.data
            yield from tables[-1].own if is_data or tables[-1].key in _FIELDS else ()


def _in_texts(text: str) -> Iterator[Span]:
    """The values of Secrets in Terraform, and in kubectl's annotation, which holds the manifest as JSON within JSON."""
    if '\\"kind\\":\\"Secret\\"' in text:
        for table in _ESCAPED_DATA.finditer(text):
            yield from (entry.span(1) for entry in _ESCAPED_ENTRY.finditer(text, *table.span(1)))
    for table in _TERRAFORM_DATA.finditer(text):
        yield from (entry.span(1) for entry in _TERRAFORM_ENTRY.finditer(text, *table.span(1)))


def _in_commands(text: str) -> Iterator[Span]:
    """The literals from which `kubectl create secret` and Kustomize make a Secret."""
    for command in re.finditer(r"create secret(?:\\\n|.)*", text):
        for literal in _LITERAL.finditer(text, *command.span()):
            yield literal.span(literal.lastindex or 0)
    for generator in _GENERATOR.finditer(text):
        for literal in _GENERATED.finditer(text, *generator.span()):
            yield literal.span(2)

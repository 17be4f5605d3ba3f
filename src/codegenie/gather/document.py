"""repo-context.yaml: each probe's summary and first rows, and where the rest is.

The YAML is written here because PyYAML leaves strings such as `1e3` and `0o17` unquoted, which a YAML 1.2 reader takes
for numbers. It also takes 11 times as long, and 430 lines for a document that has 270 here.
"""

import re
from collections.abc import Iterator
from importlib import resources
from typing import Any

import msgspec

from codegenie.gather.outputs import LAYERS, FinishedRun
from codegenie.gather.ownership import DATA, DOCUMENT, DOCUMENT_HEADER, SCHEMA
from codegenie.secrets.secretscan import RedactedBytes, json_lines

FORMAT_VERSION = 1
FLAGS, GAPS = f"{DATA}/flags.jsonl", f"{DATA}/gaps.jsonl"

_SHOWN_FLAGS, _SHOWN_GAPS = 30, 3
_WIDTH = 110
# Text that no YAML 1.1 or 1.2 reader takes for anything else, in a block or in a flow.
_PLAIN = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)(?:[A-Za-z_/]|\.[\w-]*/)[\w./@+-]*(?: [\w./@+-]+)*", re.A
)
_NOT_PRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def with_data(run: FinishedRun) -> dict[str, RedactedBytes]:
    """The document, its schema and its data files, by name. The data comes first, so that no pointer to it dangles."""
    files = {}
    for name in run.overviews:
        if data_file := run.data_file(name):
            files[data_file] = run.outcomes[name].rows
        files |= {f"{DATA}/{file}": data for file, data in run.outcomes[name].attachments.items()}
    if run.flags:
        files[FLAGS] = json_lines(run.flags)
    gaps = [
        {"probe": name, **msgspec.to_builtins(gap)} for name, overview in run.overviews.items() for gap in overview.gaps
    ]
    if gaps:
        files[GAPS] = json_lines(gaps)
    schema = RedactedBytes(resources.files(__package__).joinpath(SCHEMA).read_bytes())
    return files | {SCHEMA: schema, DOCUMENT: _text(run)}


def _text(run: FinishedRun) -> RedactedBytes:
    value: dict[str, object] = {
        "version": FORMAT_VERSION,
        "commit": run.commit,
        "files": run.files,
        "excluded": run.exclude,
        "flags": {**run.flag_counts, "first": run.flags[:_SHOWN_FLAGS], **({"data": FLAGS} if run.flags else {})},
    }
    parts = json_lines([value, *(_probe(run, probe.name) for probe in run.probes)])
    value, *entries = map(msgspec.json.decode, parts.splitlines())
    for layer in LAYERS:
        value[layer] = {p.name: entry for p, entry in zip(run.probes, entries, strict=True) if p.layer == layer}
    lines = _block(value, "")
    return RedactedBytes("\n".join([DOCUMENT_HEADER, *lines, ""]).encode())


def _probe(run: FinishedRun, name: str) -> dict[str, Any]:
    overview = run.overviews[name]
    gaps = {"count": len(overview.gaps), "first": overview.gaps[:_SHOWN_GAPS], "data": GAPS} if overview.gaps else None
    entry = {
        "status": overview.status,
        "reason": overview.reason,
        "freshness": overview.freshness,
        "summary": overview.summary or None,
        "count": overview.count if overview.status == "ok" else None,
        "first": overview.first or None,
        "data": run.data_file(name),
        "attachments": [f"{DATA}/{file}" for file in run.outcomes[name].attachments] or None,
        "gaps": gaps,
    }
    return {key: value for key, value in entry.items() if value is not None}


def _block(table: dict[str, Any], margin: str) -> Iterator[str]:
    """A table's lines in block style. A table that fits on a line stays on one, and so does each item of a list."""
    for key, value in table.items():
        label = f"{margin}{_flow(key)}:"
        fits = margin and len(label) + len(msgspec.json.encode(value)) < _WIDTH
        if fits or not value or not isinstance(value, dict | list):
            yield f"{label} {_flow(value)}"
        elif isinstance(value, dict):
            yield label
            yield from _block(value, margin + "  ")
        else:
            yield label
            yield from (f"{margin}  - {_flow(item)}" for item in value)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    return _NOT_PRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", msgspec.json.encode(value).decode())

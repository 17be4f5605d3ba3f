"""Derives the JSON Schema of repo-context.yaml from the probes' types. `make generated` writes it."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from codegenie.gather.contract import Probe
from codegenie.gather.document import FORMAT_VERSION
from codegenie.gather.freshness import Freshness
from codegenie.gather.outputs import LAYERS, SEVERITIES
from codegenie.gather.probes.every import PROBES
from codegenie.gather.records import Flag, Gap

_TEXT, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 0}


def schema(probes: Sequence[Probe[Any]]) -> dict[str, Any]:
    types: list[Any] = [Flag, Gap, Freshness, *(kind for p in probes for kind in (p.row, p.summary) if kind)]
    references, definitions = msgspec.json.schema_components(types)
    ref = dict(zip(types, references, strict=True))

    def entry(probe: Probe[Any]) -> dict[str, Any]:
        members = {
            "status": {"enum": ["ok", "skipped", "failed"]},
            "reason": _TEXT,
            "freshness": ref[Freshness],
            **({"summary": ref[probe.summary]} if probe.summary else {}),
            **_excerpt(ref[probe.row]),
            "attachments": _array(_TEXT),
            "gaps": _object(_excerpt(ref[Gap]), "count", "first", "data"),
        }
        is_ok = {"properties": {"status": {"const": "ok"}}}
        by_status = {"if": is_ok, "then": {"required": ["count"]}, "else": {"required": ["reason"]}}
        return _object(members, "status") | by_status

    members = {
        "version": {"const": FORMAT_VERSION},
        "commit": {"type": ["string", "null"]},
        "files": _COUNT,
        "excluded": _array(_TEXT),
        "flags": _object(dict.fromkeys(SEVERITIES, _COUNT) | {"first": _array(ref[Flag]), "data": _TEXT}, *SEVERITIES),
    }
    for layer in LAYERS:
        own = {probe.name: entry(probe) for probe in probes if probe.layer == layer}
        members[layer] = _object(own, *own)
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "repo-context.yaml"}
    return header | _object(members, *members) | {"$defs": definitions}


def _excerpt(row: object) -> dict[str, Any]:
    return {"count": _COUNT, "first": _array(row), "data": _TEXT}


def _array(item: object) -> dict[str, Any]:
    return {"type": "array", "items": item}


def _object(members: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": members, "required": list(required)}


def text() -> str:
    """The schema as JSON, with one line for each probe and each type."""

    def dump(value: Any, depth: int) -> str:
        if not isinstance(value, dict) or "status" in value.get("required", ()) or (depth and "title" in value):
            return json.dumps(value)
        members = (f"{' ' * (depth + 1)}{json.dumps(key)}: {dump(item, depth + 1)}" for key, item in value.items())
        return "{\n" + ",\n".join(members) + f"\n{' ' * depth}}}"

    return dump(schema(PROBES), 0) + "\n"


if __name__ == "__main__":
    print(text(), end="")

"""Service level objectives from OpenSLO files: v1alpha, v1 and v2alpha."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from codegenie.gather.contract import PerFile, Probe, View
from codegenie.gather.probes.repository import orchestration
from codegenie.gather.records import Facts, Gap, Record
from codegenie.gather.source import SourceText
from codegenie.gather.words import listed, plural, quoted
from codegenie.text import nested


class ServiceObjective(Record, frozen=True):
    file: str
    line: int
    slo: str
    api_version: str
    service: str | None = None
    name: str | None = None
    target: float | None = None  # a fraction of 1
    threshold: str | None = None  # such as `lte 200`
    window: str | None = None
    rolling: bool | None = None
    indicator: str | None = None
    budgeting: str | None = None


def _target(objective: Any) -> float | None:
    for key, whole in (("target", 1), ("targetPercent", 100)):
        if re.fullmatch(r"\d+(?:\.\d*)?|\.\d+", text := nested.text(objective, key)) and float(text) <= whole:
            return round(float(text) / whole, 12)
    return None


def _indicator(owner: Any) -> str:
    names = (
        nested.text(owner, f"{key}Ref") or nested.text(owner, key, "metadata", "name") for key in ("indicator", "sli")
    )
    return next(filter(None, names), "")


def _objectives(document: dict[str, Any]) -> Iterator[ServiceObjective]:
    spec = nested.table(document, "spec")
    given = spec.get("timeWindow") or spec.get("timeWindows")
    window = nested.table(next(iter(nested.array(given)), given))
    length = nested.text(window, "duration") or f"{nested.text(window, 'count')} {nested.text(window, 'unit')}".strip()
    rolling = nested.text(window, "isRolling").lower() == "true" if "isRolling" in window else "calendar" not in window
    for objective in nested.array(spec, "objectives") or [{}]:
        yield ServiceObjective(
            "",
            nested.line(objective or document),
            nested.text(document, "metadata", "name"),
            document["apiVersion"],
            nested.text(spec, "service") or nested.text(spec, "serviceRef") or None,
            nested.text(objective, "displayName") or None,
            _target(objective),
            f"{op} {nested.text(objective, 'value')}" if (op := nested.text(objective, "op")) else None,
            length or None,
            rolling if window else None,
            _indicator(objective) or _indicator(spec) or None,
            nested.text(spec, "budgetingMethod") or None,
        )


def _read(source: SourceText) -> list[ServiceObjective]:
    documents = orchestration.objects(source) if b"openslo" in source.unmasked else ()
    chosen = (each for each in documents if each["kind"] == "SLO" and each["apiVersion"].startswith("openslo"))
    return [row for document in chosen for row in _objectives(document)]


_PER_FILE = PerFile(orchestration.YAML, list[ServiceObjective], lambda view: _read)


def _describe(row: ServiceObjective) -> str:
    target = "no valid target" if row.target is None else f"{row.target * 100:.10g}%"
    window = f" over a {'rolling' if row.rolling else 'calendar'} {quoted(row.window)}" if row.window else ""
    return f"{quoted(row.slo)}{f' of {quoted(row.service)}' if row.service else ''}: {target}{window}."


def _run(view: View) -> Facts[ServiceObjective]:
    rows = [replace(row, file=path) for path, found in view.readings(_PER_FILE).items() for row in found]
    if not rows:
        return Facts(rows, ["No OpenSLO objective."])
    services = listed(row.service for row in rows if row.service)
    headline = f"{plural(len(rows), 'service level objective')}{f', for {services}' if services else ''}."
    advice = "give `target` from 0 to 1, or `targetPercent`"
    gaps = [
        Gap(r.file, f"the objective at line {r.line} has no valid target; {advice}") for r in rows if r.target is None
    ]
    return Facts(rows, [headline, *map(_describe, rows[:5])], gaps=gaps)


PROBE = Probe("slos", "operations", _run, ServiceObjective, per_file=_PER_FILE)

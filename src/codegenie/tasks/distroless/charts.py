"""Reads the workloads in Helm templates. Plain values are filled in; nothing else of the template is evaluated."""

import re
from typing import Any, NamedTuple

from msgspec.structs import replace

from codegenie.context.facts import Context
from codegenie.errors import BadInput
from codegenie.gather.probes.repository import deployment, orchestration
from codegenie.gather.probes.repository.deployed import Deployed, workload
from codegenie.gather.records import Gap
from codegenie.gather.source import SourceText
from codegenie.repo.paths import folder_of, inside
from codegenie.text import nested

_ACTION = r"\{\{(?:(?!\}\})(?s:.))*+\}\}"


class Templates(NamedTuple):
    rows: list[Deployed]
    gaps: list[Gap]


def read(context: Context) -> Templates:
    rows, gaps = list[Deployed](), list[Gap]()
    for chart in (folder_of(row.file) for row in context.rows(deployment.PROBE) if row.kind == "chart"):
        for path in context.paths:
            if not (path.startswith(inside(chart, "templates/")) and path.endswith((".yaml", ".yml"))):
                continue
            if "containers:" not in (text := context.source(path).text):
                continue
            try:
                source = SourceText(_filled(text, _values(context, chart)).encode(), "YAML")
                rows += [replace(row, file=path) for each in orchestration.objects(source) for row in workload(each)]
            except BadInput as error:
                gaps.append(Gap(path, str(error).partition(";")[0]))
    return Templates(rows, gaps)


def _values(context: Context, chart: str) -> Any:
    path = inside(chart, "values.yaml")
    return next(iter(context.source(path).yaml), None) if path in context.files else None


def _filled(template: str, values: Any) -> str:
    """The template as YAML with the same line numbers. Every branch of a condition stays."""

    def value(action: re.Match[str]) -> str:
        name = re.match(r"\{\{-?\s*\$?\.Values\.([\w.]+)", action[0])
        text = nested.text(values, *name[1].split(".")) if name else ""
        return (text if re.fullmatch(r"[\w./:@-]+", text) else "unknown") + "\n" * action[0].count("\n")

    whole_lines = rf"(?m)^[ \t]*(?:{_ACTION}[ \t]*)+$"
    return re.sub(_ACTION, value, re.sub(whole_lines, lambda lines: "\n" * lines[0].count("\n"), template))

"""Tells the files that gather wrote in an output folder from those that someone else put there."""

import re
from collections.abc import Iterable
from pathlib import Path

from codegenie.errors import BadInput
from codegenie.secrets.secretscan import RedactedBytes
from codegenie.text import nested, textfile

DOCUMENT, REPORT, SCHEMA, DATA = "repo-context.yaml", "CONTEXT_REPORT.md", "repo-context.schema.json", "context-data"
KEPT_INDEX = "scip-index.json"
"""Written by a run with --deep, and read by later runs."""
RECORD = f"{DATA}/.written"
"""Names the files that gather wrote, one a line."""
DOCUMENT_HEADER = f"# yaml-language-server: $schema={SCHEMA}"
REPORT_HEADER = "# Repository context"

_RECORD_HEADER = "# codegenie gather wrote these files, and may replace or delete them."
_DATA_FILE = re.compile(rf"{DATA}/\w[\w.-]*")


def record(names: Iterable[str]) -> RedactedBytes:
    return RedactedBytes("\n".join([_RECORD_HEADER, *sorted(filter(_is_output, set(names))), ""]).encode())


def written_in(folder: Path) -> set[str]:
    """The names of gather's files in a folder, by its record. Without one, by what repo-context.yaml refers to."""
    lines = _text(folder / RECORD).splitlines()
    if lines[:1] == [_RECORD_HEADER]:
        return {RECORD, *filter(_is_output, lines)}
    document = _text(folder / DOCUMENT)
    if not document.startswith(DOCUMENT_HEADER):
        return set()
    beside = [REPORT] if _text(folder / REPORT).startswith(REPORT_HEADER) else []
    if f'"title": "{DOCUMENT}"' in _text(folder / SCHEMA):
        beside.append(SCHEMA)
    return {DOCUMENT, *beside, f"{DATA}/{KEPT_INDEX}", *filter(_is_output, _named_by(document))}


def _is_output(name: str) -> bool:
    """Whether gather could have written this name. A repository can forge a record, to lead out of the folder."""
    return name in (DOCUMENT, REPORT, SCHEMA) or bool(_DATA_FILE.fullmatch(name))


def _text(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    return textfile.decode(str(path), textfile.read_bytes(path, str(path))).readable.replace("\r\n", "\n")


def _named_by(document: str) -> list[str]:
    from codegenie.text import yamltext

    try:
        content = yamltext.load(textfile.TextFile(DOCUMENT, document))
    except BadInput:
        return []  # it is damaged, so no data file is known to be ours
    names = nested.texts(content, "flags", "data")
    for layer in content:
        for probe in nested.table(content, layer).values():
            names += [*nested.texts(probe, "data"), *nested.texts(probe, "attachments")]
            names += nested.texts(probe, "gaps", "data")
    return names

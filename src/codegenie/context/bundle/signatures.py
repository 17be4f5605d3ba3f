"""The first lines of a file's most telling definitions."""

import re
from collections.abc import Collection

from codegenie.gather.probes.code.definitions import Definition
from codegenie.secrets.redact import redact, short

_MOST_LINES, _WIDTH = 12, 110


def _signature(row: Definition, lines: list[str]) -> str:
    """A definition's text up to the line on which its parameters end, as one line."""
    owner, _, name = row.name.rpartition(".")
    own = lines[row.line - 1 : min(row.end_line, row.line + _MOST_LINES)]
    text = ""
    for line in redact("\n".join(line[:2000] for line in own)).split("\n"):
        if text or name in line or not line.lstrip().startswith("@"):
            text += " " + (line.partition("  # ")[0].partition(" // ")[0]).strip()
        if text and (row.kind == "variable" or text.count("(") <= text.count(")")):
            break
    text = text.partition(" = ")[0] if row.kind == "variable" else re.sub(r"(?<=\() |,? (?=\))", "", text)
    return f"{row.line}: {f'({owner}) ' if owner else ''}{short(text.strip().rstrip(' {:=<') or row.name, _WIDTH)}"


def outline(rows: list[Definition], text: str, wanted: Collection[str], most: int) -> str:
    """The signatures of `most` definitions: those whose names are wanted, then the exported, then the long."""

    def worth(row: Definition) -> tuple[bool, bool, bool, int]:
        return row.kind != "variable", row.name.rpartition(".")[2] in wanted, row.exported, row.end_line - row.line

    chosen, lines = sorted(rows, key=worth, reverse=True)[:most], text.split("\n")
    return "\n".join(_signature(row, lines) for row in sorted(chosen, key=lambda row: row.line))

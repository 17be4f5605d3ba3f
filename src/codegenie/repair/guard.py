"""The one guard on what a repair may do, whoever made it. `editable.py` decides which files are open to it."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

from codegenie.recipes import tripwires
from codegenie.recipes.apply import parses
from codegenie.secrets.redact import FORMATS, applicable, short


def objection(editable: Mapping[str, str], edited: Mapping[str, str]) -> str | None:
    """Why the edits are refused. `editable` has the committed text of each file that a repair may edit."""
    for path, new in edited.items():
        if path not in editable:
            return f"{short(path, 100)} is not a source file that a repair may edit."
        old = editable[path]
        if _unclean_parts(new) - _unclean_parts(old):
            return f"The edit to {path} adds a control character or what looks like a secret."
        if not parses(path, old, new):
            return f"{path} would no longer parse."
        if tripped := tripwires.in_edit(old, new):
            return f"The edit to {path} {tripped[0]}, which a repair may not do."
    return None


def _unclean_parts(text: str) -> Counter[str]:
    """The characters that a reviewer cannot see, and the strings that look like secrets."""
    hidden = (char for char in set(text) - set("\t\r\n") if unicodedata.category(char) in ("Cc", "Cf"))
    secrets = (found[0] for _, pattern in applicable(FORMATS, text) for found in pattern.finditer(text))
    return Counter({char: text.count(char) for char in hidden}) + Counter(secrets)

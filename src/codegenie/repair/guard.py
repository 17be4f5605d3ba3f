"""The one guard on what a repair may do, whoever made it. `editable.py` decides which files are open to it."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from codegenie.recipes import tripwires
from codegenie.recipes.apply import parses
from codegenie.secrets.redact import FORMATS, applicable, short


def out_of_bounds(changed: Iterable[str], editable: Collection[str]) -> str | None:
    barred = next((path for path in changed if path not in editable), None)
    return barred and f"{short(barred, 100)} is not a source file that a repair may edit."


def objection(committed: Mapping[str, str], edited: Mapping[str, str], tests: Collection[str]) -> str | None:
    """Why the edits are refused. What one of the `tests` expects is compared by `expectations.py`."""
    for path, new in edited.items():
        old = committed[path]
        if _unclean_parts(new) - _unclean_parts(old):
            return f"The edit to {path} adds a control character or what looks like a secret."
        if not parses(path, old, new):
            return f"{path} would no longer parse."
        if tripped := tripwires.in_code(old, new) if path in tests else tripwires.in_edit(old, new):
            return f"The edit to {path} {tripped[0]}, which a repair may not do."
    return None


def _unclean_parts(text: str) -> Counter[str]:
    """The characters that a reviewer cannot see, and the strings that look like secrets."""
    hidden = (char for char in set(text) - set("\t\r\n") if unicodedata.category(char) in ("Cc", "Cf"))
    secrets = (found[0] for _, pattern in applicable(FORMATS, text) for found in pattern.finditer(text))
    return Counter({char: text.count(char) for char in hidden}) + Counter(secrets)

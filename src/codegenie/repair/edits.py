"""Edits that replace one piece of a file's text, and so still apply when other repairs have changed the rest."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec

from codegenie.recipes import syntax
from codegenie.repair.workspace import Texts


class Replacement(msgspec.Struct, frozen=True):
    file: str
    old: Annotated[str, msgspec.Meta(min_length=1)]
    new: str


def replaced(texts: Texts, edits: Sequence[Replacement]) -> tuple[dict[str, str], list[Replacement]]:
    """The changed files, and the edits whose old text does not occur exactly once."""
    changed: dict[str, str] = {}
    unplaced = []
    for edit in edits:
        path = edit.file.removeprefix("./")
        text = changed.get(path, texts.get(path, edit.old))  # the guard refuses a file that is not among the texts
        old, new = (part.replace("\r\n", "\n").replace("\n", syntax.newline_of(text)) for part in (edit.old, edit.new))
        if text.count(old) == 1:
            changed[path] = text.replace(old, new)
        else:
            unplaced.append(edit)
    return changed, unplaced


def carried_over(before: Texts, after: Texts, texts: Texts) -> Texts:
    """Makes in `texts` the changes that lead from `before` to the files of `after`."""
    whole = {path: text for path, text in after.items() if texts.get(path) == before.get(path)}
    rest = [edit for path in after.keys() - whole.keys() for edit in _between(path, before[path], after[path])]
    return whole | replaced(texts, rest)[0]


def _between(path: str, before: str, after: str) -> Iterator[Replacement]:
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(2):
        yield Replacement(path, "".join(old[group[0][1] : group[-1][2]]), "".join(new[group[0][3] : group[-1][4]]))

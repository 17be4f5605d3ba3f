"""Searches the code that no grammar reads, so that a query can tell whether its answer may be incomplete."""

import re
from collections.abc import Callable

from codegenie.context.facts import Context
from codegenie.errors import BadInput
from codegenie.repo.paths import COMPONENTS, PARSED, PROGRAMMING, language_of, prominence, role_of

_HOLD_CODE = (PROGRAMMING.keys() - PARSED) | {*COMPONENTS, "HTML", "Jupyter"}
_DATA = (".lock", ".map", ".svg", ".csv", ".tsv", ".jsonl", ".ndjson", ".log", ".sum", ".scip", ".info")
_SCRIPT = re.compile(rb"(?s)<script\b.*?</script>")


def files_naming(context: Context, word: str, is_wanted: Callable[[str], bool] = lambda path: True) -> list[str]:
    """The files that have this word in code that is not parsed. One that cannot be read may have it."""
    wanted = word.encode(errors="replace")
    pattern = re.compile(rb"(?<![\w$])" + re.escape(wanted) + rb"(?![\w$])")
    found = []
    for path in filter(is_wanted, context.derived(_files)):
        try:
            data = context.source(path).unmasked
        except BadInput:
            found.append(path)
            continue
        if wanted not in data:
            continue
        if language_of(path) in COMPONENTS:
            data = _SCRIPT.sub(b"", data)
        is_document = "." not in path.rpartition("/")[2].lstrip(".") and not language_of(path)
        if pattern.search(data) and (data.startswith(b"#!") or not is_document):
            found.append(path)
    return found


def _files(context: Context) -> list[str]:
    """The files that may hold unparsed code. One of no known language may be a template, or in an unlisted language."""
    found = []
    for path in context.paths:
        language = language_of(path)
        is_code = language in _HOLD_CODE if language else not path.endswith(_DATA)
        if is_code and role_of(path) != "vendored" and path not in context.gathering.snapshot.links:
            found.append(path)
    return sorted(found, key=prominence)

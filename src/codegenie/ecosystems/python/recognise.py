"""Recognises by their content the files that list Python packages under no fixed name."""

import posixpath
import re
from typing import NamedTuple

from codegenie.ecosystems.contract import Recognised

_LISTS = (".txt", ".in", ".pip", ".lock")
# These are compiled only when they are used, which in most scans is never.
_NAMED = r"(?<![a-z])(requirements?|reqs?)(?![a-z])"
_PACKAGE = r"[A-Za-z0-9][\w.-]*+\s*+(?:\[[\w\s,.-]*+\])?\s*+"
_RANGE = rf"{_PACKAGE}\(?(?:(?:===?|~=|!=|[<>]=?)\s*+v?\d[\w.*+!-]*+\s*+,?\s*+)++\)?\s*+(?:;.*|--hash.*|\\)?"
_OTHER_LINE = rf"{_PACKAGE}(?:;.*|@\s*\S+.*|\\)?|--?[a-z].*|(?:\w+\+)?\w+://\S+|\.\S*|[\w.-]+/\S*"
_CONDA = r"(?m)^dependencies:[ \t]*(?:#.*)?\s*(?:#.*\s*)*(?:- *[\"']?[\w.:-]+(?:[ \t]*[=<>#\"'].*|\r?$)|\[\s*[\w\"'])"
_CONDA_LINE = r"[\w.-]+=\d.*"
_CONDA_WORDS = r"(?m)^channels:|\b(?:python|pip)\b|\w[<>]?==?\d"
_CONDA_RECIPE = r"(?m)^requirements:\s+(?:build|host|run):"
_TOX_PIN = r"(?m)^deps\s*=(?:.*\n[ \t])*?.*\w\s*[=<~]=?\s*\d"


def recognise(path: str, text: str) -> Recognised | None:
    name = posixpath.basename(path).lower()
    if not name.endswith(_LISTS):
        return "not read" if _declares_in_another_form(name, text) else None
    if re.search(r"(?m)^@EXPLICIT\s*$|^# \$ conda create .*--file", text):
        return "not read"
    if _lists_requirements(path, text):
        return "manifest" if path.endswith(".in") else "lockfile"  # the first is meant for pip-compile
    return "not read" if name in ("dependencies.txt", "deps.txt") and _count(text).has_only_names else None


def _declares_in_another_form(name: str, text: str) -> bool:
    if name == "tox.ini":
        return bool(re.search(_TOX_PIN, text))
    if not name.endswith((".yml", ".yaml")):  # such as the template of a requirements file
        return _count(text).ranges > 0
    # Helm and Ansible have `dependencies` too, but theirs are tables, with no versions in this form.
    is_environment = "dependencies:" in text and re.search(_CONDA, text) and re.search(_CONDA_WORDS, text)
    return bool(is_environment or (name == "meta.yaml" and re.search(_CONDA_RECIPE, text)))


class _LineCounts(NamedTuple):
    """How many of a file's lines are of each kind."""

    ranges: int  # requirements with a version
    others: int  # bare names, options, paths and URLs
    conda: int  # `name=1.0`
    faults: int

    @property
    def has_only_names(self) -> bool:
        return self.others > 0 and not (self.ranges or self.conda or self.faults)


def _count(text: str) -> _LineCounts:
    kinds = (_RANGE, _OTHER_LINE, _CONDA_LINE)
    counts = [0] * (len(kinds) + 1)
    for raw in text.splitlines()[:500]:
        if line := re.split(r"(?:^|\s)#", raw[:1000])[0].strip():
            counts[next((at for at, kind in enumerate(kinds) if re.fullmatch(kind, line)), -1)] += 1
    return _LineCounts(*counts)


def _lists_requirements(path: str, text: str) -> bool:
    """Whether a file is in pip's format. If its path does not suggest that, it must consist mostly of versions."""
    lines = _count(text)
    if re.search(_NAMED, path.lower()):
        return any(lines) and lines.ranges + lines.conda >= lines.faults
    return lines.ranges > 3 * (lines.conda + lines.faults)

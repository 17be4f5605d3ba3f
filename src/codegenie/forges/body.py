"""A pull request's description: the evidence for people, below a hidden marker for later runs."""

import re

import msgspec

from codegenie.scan.markdown import escape
from codegenie.secrets.redact import redact, short
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.report import TaskReport, key_of

VERSION = 1
MOST_CHARACTERS = 60_000  # GitHub takes 65,536, and people may add to it
_MARKER = re.compile(r"^<!-- codegenie (\{.*\}) -->", re.MULTILINE)
_END = "<!-- end of codegenie; what you write below is kept -->"
MOST_KEYS = 3000
_CUT = "The rest does not fit here; the commit messages and `codegenie dashboard` have more."
_FOOTER = (
    "codegenie never merges. It updates this pull request until a person adds a commit. "
    "If you close it, these changes are not proposed again."
)


class Marker(msgspec.Struct, frozen=True):
    """What a later run must know of a pull request. It is kept in the description, since workers share no disk."""

    version: int
    base: str
    tip: str
    keys: str  # of what it fixes, with spaces between; none once we have withdrawn it
    recipes: tuple[str, ...] = ()
    title: str = ""  # a digest of the title that we gave it

    def __str__(self) -> str:
        return f"<!-- codegenie {msgspec.json.encode(self).decode()} -->"


def marker_in(body: str) -> Marker | None:
    found = _MARKER.search(body)
    try:
        return msgspec.json.decode(found[1], type=Marker) if found else None
    except msgspec.DecodeError:
        return None  # a person has edited it, so the pull request is theirs


def title(report: TaskReport) -> str:
    text = short(redact(report.title()), 200)
    return f"{text} (untested)" if report.proof == "untested" else text


def body(task: str, report: TaskReport, tip: str) -> str:
    keys = " ".join(sorted(report.keys())[:MOST_KEYS])
    marker = str(Marker(VERSION, report.commit, tip, keys, tuple(sorted(report.recipes())), key_of(title(report))))
    local = {f"- {escape(line)}" for line in report.where_lines()}
    lines = [line for line in redact(TASKS[task].render(report, "markdown")).split("\n")[2:] if line not in local]
    # Forges look for mentions and issue numbers after they have decoded entities.
    text = re.sub("&#(64|35);", r"\g<0>&#8203;", "\n".join(lines))
    return "\n\n".join([marker, _fitted(text, MOST_CHARACTERS - len(marker)), "---", _FOOTER, _END])


def updated(old: str, new: str) -> str:
    """The `old` description with our part replaced by `new`. What people have written around it stays."""
    start = _MARKER.search(old)
    assert start
    last = next((text for text in (_END, _FOOTER) if text in old), start[0])
    return old[: start.start()] + new + old.rpartition(last)[2]


def withdrawn(old: str, marker: Marker, commit: str) -> str:
    note = f"**Closed by codegenie: at {commit[:10]}, nothing that this fixed is left.**"
    return _MARKER.sub(f"{msgspec.structs.replace(marker, keys='', recipes=())}\n\n{note}", old, count=1)


def _fitted(text: str, room: int) -> str:
    """Cuts the ends off the longest sections, so that every section fits. A block of code stays or goes whole."""
    sections: list[list[str]] = [[]]
    for piece in re.finditer(r"(?ms)^(`{3,})$.*?^\1$\n?|^[^\n]*\n?", text):
        if piece[0].startswith("## "):
            sections.append([])
        sections[-1].append(piece[0])
    by_size = sorted(sections, key=lambda pieces: sum(map(len, pieces)))
    for done, pieces in enumerate(by_size):
        share, size = room // (len(by_size) - done), sum(map(len, pieces))
        if size > share:
            while pieces and size > share - len(_CUT) - 4:
                size -= len(pieces.pop())
            if pieces:
                pieces.append(f"\n{_CUT}\n\n")
        room -= sum(map(len, pieces))
    return "".join(piece for pieces in sections for piece in pieces).strip()

"""A pull request's description: the evidence for people, below a mark for later runs."""

import re

import msgspec

from codegenie.scan.markdown import escape
from codegenie.secrets.redact import redact, short
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.report import TaskReport, key_of

VERSION = 1
MOST_CHARACTERS = 60_000  # GitHub takes 65,536, and people may add to it
_MARK = re.compile(r"^<!-- codegenie (\{.*\}) -->", re.MULTILINE)
_END = "<!-- end of codegenie; what you write below is kept -->"
MOST_KEYS = 3000
_CUT = "The rest does not fit here; the commit messages and `codegenie dashboard` have more."
_FOOTER = (
    "codegenie never merges. It updates this pull request until a person adds a commit. "
    "If you close it, these changes are not proposed again."
)


class Mark(msgspec.Struct, frozen=True):
    """Workers share no disk, so what a run must know of a pull request is kept in it."""

    version: int
    base: str
    tip: str
    keys: str  # of what it fixes, with spaces between; none once we have withdrawn it
    recipes: tuple[str, ...] = ()
    title: str = ""  # a digest of the one that we gave it

    def __str__(self) -> str:
        return f"<!-- codegenie {msgspec.json.encode(self).decode()} -->"


def mark_in(body: str | None) -> Mark | None:
    found = _MARK.search(body or "")
    try:
        return msgspec.json.decode(found[1], type=Mark) if found else None
    except msgspec.DecodeError:
        return None  # a person has edited it, so the pull request is theirs


def title(report: TaskReport) -> str:
    return short(redact(report.title()), 200) + " (untested)" * (report.proof == "untested")


def body(task: str, report: TaskReport, tip: str) -> str:
    keys = " ".join(sorted(report.keys())[:MOST_KEYS])
    mark = str(Mark(VERSION, report.commit, tip, keys, tuple(sorted(report.recipes())), key_of(title(report))))
    local = {f"- {escape(line)}" for line in report.where_lines()}
    lines = [line for line in redact(TASKS[task].render(report, "markdown")).split("\n")[2:] if line not in local]
    # Forges look for mentions and issue numbers after they have decoded entities.
    text = re.sub("&#(64|35);", r"\g<0>&#8203;", "\n".join(lines))
    return "\n\n".join([mark, _fitted(text, MOST_CHARACTERS - len(mark)), "---", _FOOTER, _END])


def within(old: str, new: str) -> str:
    """Our new text in place of our old, with what people have written around it."""
    start = _MARK.search(old)
    assert start
    last = next((text for text in (_END, _FOOTER) if text in old), start[0])
    return old[: start.start()] + new + old.rpartition(last)[2]


def withdrawn(old: str, mark: Mark, commit: str) -> str:
    note = f"**Closed by codegenie: at {commit[:10]}, nothing that this fixed is left.**"
    return _MARK.sub(f"{msgspec.structs.replace(mark, keys='', recipes=())}\n\n{note}", old, count=1)


def _fitted(text: str, room: int) -> str:
    """The longest sections lose their ends, so that each is still there. A block of code stays or goes whole."""
    sections: list[list[str]] = [[]]
    for piece in re.finditer(r"(?ms)^(`{3,})$.*?^\1$\n?|^[^\n]*\n?", text):
        sections += [[]] * piece[0].startswith("## ")
        sections[-1].append(piece[0])
    by_size = sorted(sections, key=lambda pieces: sum(map(len, pieces)))
    for done, pieces in enumerate(by_size):
        share, size = room // (len(by_size) - done), sum(map(len, pieces))
        if size > share:
            while pieces and size > share - len(_CUT) - 4:
                size -= len(pieces.pop())
            pieces += [f"\n{_CUT}\n\n"] * bool(pieces)
        room -= sum(map(len, pieces))
    return "".join(piece for pieces in sections for piece in pieces).strip()

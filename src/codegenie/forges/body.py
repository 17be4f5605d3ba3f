"""A pull request's description: the evidence for people, below a hidden marker for later runs."""

import re
from typing import NamedTuple

import msgspec

from codegenie.scan.markdown import escape
from codegenie.secrets.redact import redact, short
from codegenie.tasks.catalog import TASKS
from codegenie.tasks.proposals import SHARED, Part
from codegenie.tasks.report import TaskReport, key_of

VERSION = 1
MOST_CHARACTERS = 60_000  # GitHub takes 65,536, and people may add to it
_MARKER = re.compile(r"^<!-- codegenie (\{.*\}) -->", re.MULTILINE)
_END = "<!-- end of codegenie; what you write below is kept -->"
MOST_KEYS = 2500
_CUT = "The rest does not fit here; the commit messages and `codegenie dashboard` have more."
_FOOTER = (
    "codegenie never merges. It keeps this pull request up to date until a person adds a commit, and adds nothing once "
    "it is approved. Closing it turns these changes down."
)
_SHARED_FOOTER = " A critical or exploited finding then gets a pull request of its own."
_FOOTER_LINE = re.compile(r"^codegenie never merges\..*\.", re.MULTILINE)
_REDO = "<!-- codegenie-redo -->Make this again on the next run, and discard the commits that people have added."
_FOLD, _UNFOLD = "<details>", "</details>\n"


class Marker(msgspec.Struct, frozen=True):
    """What a later run must know of a pull request. It is kept in the description, since workers share no disk."""

    version: int
    base: str
    tip: str
    keys: str  # of what it fixes, with spaces between; none once we have withdrawn it
    recipes: tuple[str, ...] = ()
    title: str = ""  # a digest of the title that we gave it
    topic: str = SHARED
    change: str = ""  # a digest of its changed lines
    draft: bool = False
    asked: bool = False
    raised: tuple[str, ...] | None = None
    steps: tuple[str, ...] = ()  # our commits before the last

    def __str__(self) -> str:
        fields = msgspec.json.encode(self).decode().replace(">", r"\u003e")  # or a topic could end the comment
        return f"<!-- codegenie {fields} -->"


def marker_in(body: str) -> Marker | None:
    found = _MARKER.search(body)
    try:
        return msgspec.json.decode(found[1], type=Marker) if found else None
    except msgspec.DecodeError:
        return None  # a person has edited it, so the pull request is theirs


def is_handed_back(body: str) -> bool:
    """Whether a person has ticked the box that asks for the pull request to be made again."""
    return f"- [x] {_REDO}" in body.replace("[X]", "[x]")


class Placing(NamedTuple):
    """Where a part's commits are."""

    tip: str
    change: str
    steps: tuple[str, ...]


def title(part: Part, place: str) -> str:
    """`place` is the release branch and the folder, if there are any."""
    text = short(redact(f"[{place}] {part.report.title()}" if place else part.report.title()), 200)
    return f"{text} (untested)" if part.report.proof == "untested" else text


def body(task: str, part: Part, commits: Placing, place: str) -> str:
    report = part.report
    marker = Marker(
        VERSION,
        base=report.commit,
        keys=" ".join(sorted(report.keys())[:MOST_KEYS]),
        recipes=tuple(sorted(report.recipes())),
        title=key_of(title(part, place)),
        topic=part.topic,
        draft=part.draft,
        asked=part.asked,
        raised=part.raised,
        **commits._asdict(),
    )
    # Forges look for mentions, issue numbers and (GitLab) `!1` after they have decoded entities.
    text = re.sub("&#(64|35|33);", r"\g<0>&#8203;", redact(_described(task, report)))
    footer = _FOOTER + (_SHARED_FOOTER if part.topic == SHARED and report.fixed else "")
    return "\n\n".join(
        [str(marker), _fitted(text, MOST_CHARACTERS - len(str(marker))), "---", f"- [ ] {_REDO}", footer, _END]
    )


def _described(task: str, report: TaskReport) -> str:
    if describe := TASKS[task].describe:
        return describe(report)
    local = {f"- {escape(line)}" for line in report.where_lines()}
    return "\n".join(line for line in TASKS[task].render(report, "markdown").split("\n")[2:] if line not in local)


def updated(old: str, new: str) -> str:
    """The `old` description with our part replaced by `new`. What people have written around it stays."""
    start = _MARKER.search(old)
    assert start
    last = next(text for text in (_END, *_FOOTER_LINE.findall(old), start[0]) if text in old)
    return old[: start.start()] + new + old.rpartition(last)[2]


def withdrawn(old: str, marker: Marker, why: str) -> str:
    new = f"{msgspec.structs.replace(marker, keys='', recipes=())}\n\n**Closed by codegenie: {why}.**"
    return _MARKER.sub(lambda _: new, old, count=1)


def _fitted(text: str, room: int) -> str:
    """Cuts the ends off the longest sections, so that every section fits. A block of code stays or goes whole."""
    sections: list[list[str]] = [[]]
    for piece in re.finditer(r"(?ms)^(`{3,})$.*?^\1$\n?|^[^\n]*\n?", text):
        if piece[0].startswith(("## ", _FOLD)):
            sections.append([])
        sections[-1].append(piece[0])
    by_size = sorted(sections, key=lambda pieces: sum(map(len, pieces)))
    for done, pieces in enumerate(by_size):
        share, size = room // (len(by_size) - done), sum(map(len, pieces))
        if size > share:
            end = f"\n{_CUT}\n\n" + (f"{_UNFOLD}\n" if pieces[0].startswith(_FOLD) else "")
            while pieces and size > share - len(end):
                size -= len(pieces.pop())
            if pieces:
                pieces.append(end)
        room -= sum(map(len, pieces))
    return "".join(piece for pieces in sections for piece in pieces).strip()
